//! One call as the rules see it, with the means to learn about its objects and to put a violation in words.

use crate::{
    Objects,
    driver::{Driver, Object},
    finding::{Checked, Kind, Violation},
};
use clforge::{
    layer::{Call, Next},
    printable,
    sys::{
        meta::{self, Handle, Info, Length, PARAM_RULES, Param, ParamRole, Requirement, Type},
        *,
    },
};
use clforge_support::memory;
use std::{cell::Cell, fmt};

/// The size of a handle, an address and a `size_t`.
pub const WORD: usize = size_of::<usize>();

/// Systems keep the addresses below this one unmapped, so a smaller number is a value in an address's place.
pub const LOWEST_ADDRESS: u64 = 1 << 16;

/// The most of a name or of a build's options that is read.
const LONGEST_TEXT: usize = 1 << 20;

/// Returns a violation from the rule that it stands in: `broken!(case, Kind, status; "text {}", value)`.
macro_rules! broken {
    ($case:expr, $kind:ident, $status:expr; $($text:tt)+) => {
        return Err($case.violation($crate::finding::Kind::$kind, $status, format_args!($($text)+)))
    };
}
pub(crate) use broken;

thread_local! {
/// The handles that this thread has named last, the newest first. A violation lists those that its text mentions.
static NAMED: Cell<[u64; 8]> = const { Cell::new([0; 8]) };
}

pub struct Case<'a, O> {
    pub call: &'a Call<'a>,
    pub driver: Driver<'a>,
    pub objects: &'a O,
    /// The call's status, once it has failed.
    pub failure: Option<cl_int>,
}

impl<'a, O: Objects> Case<'a, O> {
    #[inline(always)]
    pub fn new(next: &'a Next, objects: &'a O, call: &'a Call<'a>, failure: Option<cl_int>) -> Self {
        Self { call, driver: Driver::new(next), objects, failure }
    }

    pub fn info(&self) -> &'static Info {
        self.call.command().info()
    }

    pub fn param(&self, position: usize) -> &'static Param {
        &self.info().params[position]
    }

    #[inline(always)]
    pub fn bits(&self, position: usize) -> u64 {
        self.call.bits(position)
    }

    /// The argument at a position as a size, or 0 where the command has no such parameter.
    #[inline(always)]
    pub fn size(&self, position: impl Into<Option<usize>>) -> usize {
        position.into().map_or(0, |position| self.bits(position) as usize)
    }

    /// The call's status, if it has failed with one of these. A rule that only explains asks this first.
    #[inline(always)]
    pub fn failed_with(&self, statuses: &[cl_int]) -> Option<cl_int> {
        self.failure.filter(|status| statuses.contains(status))
    }

    /// The status for a wrong argument at this position.
    pub fn status_for(&self, position: usize) -> cl_int {
        let (command, param) = (self.call.command(), self.param(position));
        let mut rules = PARAM_RULES.iter().filter(|rule| (rule.command, rule.position) == (command, position));
        match (rules.find(|rule| rule.must == Requirement::BeValid), param.ty.kind) {
            (Some(rule), _) => rule.status,
            (None, meta::Kind::Handle(kind)) => kind.invalid(),
            (None, _) => CL_INVALID_VALUE,
        }
    }

    /// The object with this handle, if it is known, live and of this type.
    pub fn object(&self, address: u64, kind: Handle) -> Option<Object> {
        self.object_of_any_type(address).filter(|object| object.kind() == kind)
    }

    pub fn object_of_any_type(&self, address: u64) -> Option<Object> {
        // SAFETY: `Objects` lends only live objects, with their true type.
        self.objects.find(address).map(|(kind, _)| unsafe { Object::new(kind, address) })
    }

    /// The call's first argument of this type, if that is a known object.
    pub fn argument(&self, kind: Handle) -> Option<Object> {
        self.object(self.bits(self.info().position_of_handle(kind)?), kind)
    }

    /// The handle at this position, or the handles in the list there, up to the first that cannot be read.
    #[inline(always)]
    pub fn handles(&self, HandleParam { position, count, .. }: HandleParam) -> impl Iterator<Item = u64> + use<O> {
        let (single, length) = match count {
            None => (Some(self.bits(position)), 0),
            Some(_) if self.bits(position) == 0 => (None, 0),
            Some(count) => (None, self.size(count)),
        };
        single.into_iter().chain(memory::words(self.bits(position), WORD, length))
    }

    /// The handles of this type among the call's inputs that are known objects.
    pub fn arguments(&self, kind: Handle) -> Vec<Object> {
        let params = HandleParam::all(self.info()).filter(|param| param.kind == kind);
        params.flat_map(|param| self.handles(param)).filter_map(|address| self.object(address, kind)).collect()
    }

    /// The origin or the region that the argument at this position points to, unless that is null.
    pub fn triple(&self, position: usize) -> Checked<Option<[usize; 3]>> {
        if self.bits(position) == 0 {
            return Ok(None);
        }
        // SAFETY: any bytes make three sizes.
        unsafe { memory::value(self.bits(position)) }.map(Some).ok_or_else(|| self.unreadable(position))
    }

    /// The string that the argument at this position points to, if it can be read whole.
    pub fn text(&self, position: usize) -> Option<String> {
        let (bytes, is_cut) = memory::string(self.bits(position), LONGEST_TEXT);
        if is_cut || self.bits(position) == 0 { None } else { Some(String::from_utf8_lossy(&bytes).into_owned()) }
    }

    /// The name of the object with this handle. The next violation lists the object.
    #[cold]
    pub fn name(&self, address: u64) -> String {
        match self.objects.name(address) {
            Some(name) => {
                let mut named = NAMED.get();
                named.rotate_right(1);
                named[0] = address;
                NAMED.set(named);
                name
            }
            None if address == 0 => "NULL".into(),
            None => format!("{address:#x}"),
        }
    }

    /// The parameter at this position with its object, as in `src_buffer (buffer#1)`.
    #[cold]
    pub fn named_argument(&self, position: usize) -> String {
        format!("{} ({})", self.param(position).name, self.name(self.bits(position)))
    }

    /// The place of a handle in the call, as in `kernel` or `event_wait_list[2]`.
    #[cold]
    pub fn place(&self, param: HandleParam, index: usize) -> String {
        let name = self.param(param.position).name;
        if param.count.is_some() { format!("{name}[{index}]") } else { name.into() }
    }

    #[cold]
    pub fn unreadable(&self, position: usize) -> Box<Violation> {
        let (name, address) = (self.param(position).name, self.bits(position));
        let remark = if address < LOWEST_ADDRESS { "; it takes an address, and not the value itself" } else { "" };
        let text = format_args!("{name} is {address:#x}, and the memory there cannot be read{remark}");
        self.violation(Kind::UnreadableArgument, self.status_for(position), text)
    }

    #[cold]
    #[inline(never)]
    pub fn violation(&self, kind: Kind, status: cl_int, text: fmt::Arguments) -> Box<Violation> {
        let lines: Vec<_> = text.to_string().lines().map(|line| printable(&line.replace('\t', "    "))).collect();
        let (text, mut objects) = (lines.join("\n"), Vec::new());
        let is_mentioned =
            |name: String| text.split(|it: char| !it.is_alphanumeric() && !"#_".contains(it)).any(|word| word == name);
        for address in NAMED.take().into_iter().rev() {
            if !objects.contains(&address) && self.objects.name(address).is_some_and(is_mentioned) {
                objects.push(address);
            }
        }
        Box::new(Violation { kind, status, text, objects })
    }
}

/// An input that is one handle, or a list of them.
#[derive(Clone, Copy, Debug)]
pub struct HandleParam {
    /// Its position.
    pub position: usize,
    /// The type of its handles.
    pub kind: Handle,
    /// For a list, the position of its length.
    pub count: Option<usize>,
}

impl HandleParam {
    /// The parameter at this position, if it is such an input.
    pub fn at(info: &Info, position: usize) -> Option<Self> {
        let (param, count) = (&info.params[position], count_of(&info.params[position]));
        let ty = if count.is_some() { param.ty.pointee()? } else { param.ty };
        match ty.kind {
            meta::Kind::Handle(kind) if !param.is_output => Some(Self { position, kind, count }),
            _ => None,
        }
    }

    /// All such inputs of a command.
    pub fn all(info: &Info) -> impl Iterator<Item = Self> {
        (0..info.params.len()).filter_map(|position| Self::at(info, position))
    }
}

/// The position of the parameter that gives a list's length.
pub fn count_of(param: &Param) -> Option<usize> {
    if let Length::Param(count) = param.length { Some(count) } else { None }
}

/// The position of the command's first parameter of this type.
pub fn position_of_type(info: &Info, ty: &Type) -> Option<usize> {
    info.params.iter().position(|param| param.ty.name == ty.name)
}

/// Whether the parameter is one of the sizes of a launch, which have rules of their own.
pub fn is_work_size(param: &Param) -> bool {
    matches!(param.role, Some(ParamRole::GlobalOffset | ParamRole::GlobalSize | ParamRole::LocalSize))
}

/// The items, separated by commas. A long list is cut.
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const MOST_ITEMS: usize = 20;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MOST_ITEMS).map(|item| item.to_string()).collect();
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
