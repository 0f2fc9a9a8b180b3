//! What the end of one command proves about those before it.
//!
//! An event's status is not enough to tell that a read has ended. With Mesa's rusticl 22 it can still be `CL_SUBMITTED` after
//! `clFinish` has returned, and the program has then begun to change the result.

use crate::{
    Process, copy_of,
    pending::{Mark, Proof},
};
use clforge::{
    layer::Call,
    sys::{
        meta::{Command, Handle, Info, Kind, ParamRole, Role},
        *,
    },
};
use clforge_support::{lock, memory};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// A driver need not reuse its handles, so the program's events are forgotten when there are this many.
const MAX_EVENTS: usize = 1 << 16;

/// What a call of one command can prove about earlier work, worked out once. A number is the position of a parameter.
#[derive(Clone, Copy)]
pub struct Evidence {
    queue: Option<usize>,
    new_event: Option<usize>,
    /// Whether its work has ended when a call that blocks returns. OpenCL 1.2 lets a write return once it has copied its data.
    ends_if_blocking: bool,
}

impl Evidence {
    pub fn of(info: &Info) -> Self {
        let is_address = |position: usize| matches!(info.params[position].ty.kind, Kind::Pointer(_));
        Self {
            queue: info.position_of_handle(Handle::cl_command_queue),
            new_event: info.position(ParamRole::NewEvent),
            ends_if_blocking: info.has(Role::Maps) || info.position(ParamRole::Destination).is_some_and(is_address),
        }
    }
}

/// For each of the program's events that came after a pending duty: its queue, and the duties before it.
#[derive(Default)]
pub struct LaterEvents(Mutex<FxHashMap<u64, (u64, Mark)>>);

impl LaterEvents {
    /// A user event is about to fail. The commands that fail with it may overtake others, and PoCL tells their callbacks that
    /// they are complete.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

impl Process {
    /// Learns from a call that has succeeded. `before` is the mark from just before the call.
    pub fn follow_progress(&self, evidence: Evidence, call: &mut Call, before: Mark, is_blocking: bool) {
        let queue = evidence.queue.map_or(0, |position| call.bits(position));
        if let Some(event) =
            evidence.new_event.and_then(|output| memory::word(call.bits(output), size_of::<cl_event>()))
        {
            let mut events = lock(&self.later_events.0);
            if self.pending.is_empty() || events.len() == MAX_EVENTS {
                events.clear();
            } else {
                events.insert(event, (queue, before));
            }
        }
        match call.command() {
            // It may have the address of an event that is gone.
            Command::clCreateUserEvent => _ = lock(&self.later_events.0).remove(&call.result_bits()),
            _ if self.pending.is_empty() => {}
            Command::clFinish => self.pending.note_ended(queue, before, Proof::Finish),
            Command::clWaitForEvents => {
                copy_of(call).handles(Handle::cl_event).for_each(|event| self.note_complete(event))
            }
            Command::clGetEventInfo
                if call.bits(1) as cl_uint == CL_EVENT_COMMAND_EXECUTION_STATUS
                    && memory::word(call.bits(3), size_of::<cl_int>()) == Some(CL_COMPLETE as u64) =>
            {
                self.note_complete(call.bits(0))
            }
            _ if is_blocking && evidence.ends_if_blocking => {
                self.pending.note_ended(queue, before, Proof::LaterCommand)
            }
            _ => {}
        }
    }

    /// Notes that the program is about to learn that an event's command has ended without an error.
    pub fn note_complete(&self, event: u64) {
        let position = lock(&self.later_events.0).get(&event).copied();
        if let Some((queue, before)) = position {
            self.pending.note_ended(queue, before, Proof::LaterCommand);
        }
    }
}
