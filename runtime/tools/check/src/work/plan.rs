//! What each command that enqueues or waits does, worked out once from its roles.

use super::order::Fence;
use clforge::{
    layer::Call,
    sys::meta::{Command, Extent, Info, Kind, ParamRole, Role, types},
};
use clforge_explain::Launch;

/// A parameter that stands for memory.
#[derive(Clone, Copy)]
pub struct Operand {
    pub position: usize,
    pub name: &'static str,
    /// Whether it is a memory object, and not an address.
    pub is_object: bool,
    pub is_written: bool,
    pub extent: Option<Extent>,
}

/// Numbers are positions of parameters.
pub enum Job {
    Launch(Launch),
    Transfer(Box<[Operand]>),
    Map {
        mapped: Operand,
        flags: usize,
    },
    Unmap {
        mapped: Operand,
        address: usize,
    },
    /// A marker or a barrier.
    Order {
        is_barrier: bool,
    },
    /// Work of which we cannot tell what it orders, or what it tells the host: a native kernel, a semaphore's signal,
    /// a command buffer, or the acquiring of another API's objects.
    Unknown,
    /// It enqueues nothing, and waits for its wait list or its queue, or else for anything.
    Wait,
}

pub struct WorkPlan {
    pub job: Job,
    pub wait_list: Option<usize>,
    pub blocking: Option<usize>,
}

impl WorkPlan {
    pub fn of(command: Command) -> Option<Self> {
        let info = command.info();
        let job = if info.has(Role::Enqueues) {
            enqueued_job(info).unwrap_or(Job::Unknown)
        } else if info.has(Role::Waits) {
            Job::Wait
        } else {
            return None;
        };
        Some(Self { job, wait_list: info.position(ParamRole::WaitList), blocking: info.position(ParamRole::Blocking) })
    }

    /// Whether the call returns only once some work has ended.
    #[inline(always)]
    pub fn waits(&self, call: &Call) -> bool {
        matches!(self.job, Job::Wait) || self.blocking.is_some_and(|flag| call.bits(flag) != 0)
    }

    #[inline(always)]
    pub fn fence(&self, has_wait_list: bool) -> Fence {
        match self.job {
            Job::Order { is_barrier } => Fence { waits_for_all: !has_wait_list, holds_later_ones: is_barrier },
            Job::Wait => Fence { waits_for_all: true, holds_later_ones: false },
            _ => Fence::default(),
        }
    }
}

fn enqueued_job(info: &Info) -> Option<Job> {
    let operand = |position: usize| {
        let param = &info.params[position];
        let (is_object, is_written) =
            (matches!(param.ty.kind, Kind::Handle(_)), param.role == Some(ParamRole::Destination));
        Operand { position, name: param.name, is_object, is_written, extent: param.extent }
    };
    Some(if info.has(Role::Launches) {
        Job::Launch(Launch::of(info)?)
    } else if info.has(Role::Transfers) {
        let positions = [ParamRole::Source, ParamRole::Destination].map(|role| info.position(role));
        Job::Transfer(positions.into_iter().flatten().map(operand).collect())
    } else if info.has(Role::Maps) {
        let flags = info.params.iter().position(|param| param.ty.name == types::cl_map_flags.name)?;
        Job::Map { mapped: operand(info.position(ParamRole::Mapped)?), flags }
    } else if info.has(Role::Unmaps) {
        let mapped = info.position(ParamRole::Mapped)?;
        Job::Unmap { mapped: operand(mapped), address: info.position(ParamRole::MappedAddress).unwrap_or(mapped) }
    } else if info.has(Role::Orders) {
        Job::Order { is_barrier: info.has(Role::Barrier) }
    } else if info.params.iter().any(|param| param.ty.name == types::cl_mem_migration_flags.name) {
        // A migration takes its place in the order, and changes no byte that a correct program reads.
        Job::Transfer(Box::default())
    } else {
        return None;
    })
}
