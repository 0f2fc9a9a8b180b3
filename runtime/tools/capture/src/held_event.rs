//! A reference of ours to an event, and its status.
//!
//! Mesa's rusticl before 24.1.1 holds an event's lock while its callback runs, and a query of its status takes that lock. So we
//! never ask about an event from its own callback, nor with a lock of ours held, for which that callback may be waiting.

use crate::pointer;
use clforge::{layer::Next, query, sys::*};
use clforge_support::{life, lock, queries};
use std::{cell::Cell, sync::Mutex};

thread_local! {
    /// The event whose callback this thread has just been given, and the status that came with it.
    static OWN_CALLBACK: Cell<Option<(u64, cl_int)>> = const { Cell::new(None) };
}

/// The events whose callbacks are running on any thread, with the final status that each was given. Two callbacks that asked
/// the driver about each other's events would deadlock.
#[derive(Default)]
pub struct RunningCallbacks(Mutex<Vec<(u64, cl_int)>>);

impl RunningCallbacks {
    /// Runs our part of an event's callback.
    pub fn during(&self, event: u64, status: cl_int, work: impl FnOnce()) {
        let (outer, has_ended) = (OWN_CALLBACK.replace(Some((event, status))), status <= CL_COMPLETE);
        if has_ended {
            lock(&self.0).push((event, status));
        }
        work();
        OWN_CALLBACK.set(outer);
        lock(&self.0).retain(|&running| running != (event, status));
    }

    fn status_of(&self, event: u64) -> Option<cl_int> {
        let of_all_threads = lock(&self.0);
        let mut running = of_all_threads.iter().copied().chain(OWN_CALLBACK.get());
        running.find(|&(its_event, _)| its_event == event).map(|(_, status)| status)
    }
}

pub struct HeldEvent {
    pub next: &'static Next,
    pub handle: u64,
}

impl HeldEvent {
    /// An event that cannot be asked counts as failed.
    pub fn status(&self, callbacks: &RunningCallbacks) -> cl_int {
        callbacks.status_of(self.handle).unwrap_or_else(|| {
            // SAFETY: we hold a reference to the event.
            let answer =
                unsafe { queries::answer(self.next, pointer(self.handle), query::CL_EVENT_COMMAND_EXECUTION_STATUS) };
            answer.unwrap_or(CL_INVALID_EVENT)
        })
    }
}

impl Drop for HeldEvent {
    fn drop(&mut self) {
        // SAFETY: this is the reference that we took.
        life::own_calls(|| unsafe { self.next.clReleaseEvent(pointer(self.handle)) });
    }
}
