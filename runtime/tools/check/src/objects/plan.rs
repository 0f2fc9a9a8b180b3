//! What each command does to objects, worked out once from its roles.

use clforge::{
    layer::Call,
    sys::{
        cl_image_desc,
        meta::{Command, Extent, Handle, Info, Kind, ParamRole, Role},
    },
};
use clforge_explain::{HandleParam, count_of};
use clforge_support::memory;
use std::{iter, mem};

const HANDLE_SIZE: usize = size_of::<usize>();

/// What a command does to objects, apart from handing out new ones. Numbers are positions of parameters.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    None,
    Retain,
    Release,
    /// It frees one block of shared memory, or with a `count`, a list of them.
    Free {
        blocks: usize,
        count: Option<usize>,
    },
    /// It answers the query `name`.
    Query {
        name: usize,
    },
}

/// How a command touches objects.
#[derive(Debug)]
pub struct Plan {
    /// The handles that it takes. What it makes belongs to the first of them.
    pub inputs: Box<[HandleParam]>,
    /// What it does to them.
    pub action: Action,
    /// The position of a callback that may use the first argument after the application has released it.
    pub callback: Option<usize>,
    /// Whether it returns a new object or a new block of shared memory.
    returns_new: bool,
    /// The role and the position of the optional output through which it hands out handles.
    pub output: Option<(ParamRole, usize)>,
    /// The position of an image's description, which may name a buffer.
    image_description: Option<usize>,
}

/// Whether references to this type of handle are counted, or it is a platform.
fn is_tracked(kind: Handle) -> bool {
    kind == Handle::cl_platform_id || kind.release().is_some()
}

fn action(info: &Info) -> Action {
    if info.has(Role::Retains) {
        Action::Retain
    } else if info.has(Role::Releases) {
        Action::Release
    } else if let Some(blocks) = info.position(ParamRole::Freed) {
        Action::Free { blocks, count: count_of(&info.params[blocks]) }
    } else if let Some(name) = info.query {
        Action::Query { name }
    } else {
        Action::None
    }
}

impl Plan {
    /// The plan for a command.
    pub fn of(command: Command) -> Self {
        let info = command.info();
        let outputs = [ParamRole::NewEvent, ParamRole::NewObjects, ParamRole::UnownedObjects];
        Self {
            inputs: HandleParam::all(info).filter(|param| is_tracked(param.kind)).collect(),
            action: action(info),
            callback: info.position(ParamRole::Callback),
            returns_new: info.has(Role::Allocates)
                || matches!(info.returns.kind, Kind::Handle(kind) if is_tracked(kind)),
            output: outputs.into_iter().find_map(|role| Some((role, info.position(role)?))),
            image_description: info.params.iter().find_map(|param| match param.extent {
                Some(Extent::DescribedImage { description, .. }) => Some(description),
                _ => None,
            }),
        }
    }

    /// Whether this call hands out handles or a block of shared memory, if it succeeds.
    #[inline(always)]
    pub fn hands_out(&self, call: &Call) -> bool {
        self.returns_new || self.output.is_some_and(|(_, output)| call.bits(output) != 0)
    }

    /// The position of an image's description, and the memory object that it lays the image over, or 0.
    #[inline(always)]
    pub fn image_storage(&self, call: &Call) -> Option<(usize, u64)> {
        let position = self.image_description?;
        let field = call.bits(position).wrapping_add(mem::offset_of!(cl_image_desc, buffer) as u64);
        Some((position, memory::word(field, HANDLE_SIZE)?))
    }
}

/// The one address at `position`, or with a `count`, the addresses in the list there. The count may be wrong, so they
/// end at the first that is null or cannot be read.
#[inline(always)]
pub fn addresses(call: &Call, position: usize, count: Option<usize>) -> impl Iterator<Item = u64> + use<> {
    let bits = call.bits(position);
    let (mut single, mut list) = match count {
        None => (Some(bits), memory::words(0, HANDLE_SIZE, 0)),
        Some(count) => (None, memory::words(bits, HANDLE_SIZE, call.bits(count) as usize)),
    };
    iter::from_fn(
        #[inline(always)]
        move || single.take().or_else(|| list.next()).filter(|&address| address != 0),
    )
}
