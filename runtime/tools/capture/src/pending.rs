//! Transfers that end after their call has returned.
//!
//! A program can only learn that work has ended from a wait, a blocking call, a query of an event or a callback.
//! The layer sees each of those first, and records the results that are there by then, before the program can touch them.

use crate::{Process, held_event::HeldEvent, host_backed::Use, notes::Snapshot, pointer};
use clforge::{
    layer::{Call, Next},
    query,
    sys::{meta::Handle, *},
};
use clforge_capture_format::{HostSpan, RecordedCall, topic};
use clforge_support::{life, lock, memory, queries};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    collections::VecDeque,
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::*},
    },
};

/// What is to be done about a command that has not ended.
pub enum Duty {
    /// Record what a read or a map gives, once it has ended.
    Output { transfer: u64, span: HostSpan },
    /// Only know whether a map has ended. It gives no data.
    EmptyMap { transfer: u64 },
    /// Read a write's data again whenever a user event is set before the write begins.
    Input(LateInput),
    /// End these uses of host memory, once the command has ended.
    HostBacked(Vec<Use>),
}

pub struct LateInput {
    pub transfer: u64,
    pub span: HostSpan,
    pub snapshot: Snapshot,
    pub wait_list: Vec<u64>,
}

/// A moment, as the number of duties that had been added by then. It tells which of them came before a call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

/// What shows that a queue's commands have ended.
#[derive(PartialEq, Eq)]
pub enum Proof {
    /// `clFinish` has returned.
    Finish,
    /// A later command of the queue has ended, which proves nothing if the queue is out of order.
    LaterCommand,
}

struct Watched {
    event: Arc<HeldEvent>,
    duty: Duty,
    /// Its place among all duties, counted from 1.
    mark: Mark,
}

/// What it takes to ask about a command without the lock.
struct Candidate {
    event: Arc<HeldEvent>,
    mark: Mark,
    is_known_to_have_ended: bool,
    is_in_order: bool,
}

struct Queue {
    is_in_order: bool,
    commands: VecDeque<Watched>,
    /// The commands up to this mark have ended, even if their events do not say so yet.
    ended: Mark,
}

impl Queue {
    fn index_of(&self, mark: Mark) -> Option<usize> {
        self.commands.binary_search_by_key(&mark, |command| command.mark).ok()
    }
}

#[derive(Default)]
pub struct Pending {
    /// The lock is held while a result is copied, so that no other thread's wait returns before that is done.
    queues: Mutex<FxHashMap<u64, Queue>>,
    /// How many duties there are, which spares most calls the lock.
    count: AtomicUsize,
    ever_added: AtomicU64,
    unset_user_events: Mutex<FxHashSet<u64>>,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.count.load(Acquire) == 0
    }

    pub fn mark(&self) -> Mark {
        Mark(self.ever_added.load(Acquire))
    }

    pub fn note_ended(&self, queue: u64, up_to: Mark, proof: Proof) {
        if let Some(queue) = lock(&self.queues).get_mut(&queue)
            && (queue.is_in_order || proof == Proof::Finish)
        {
            queue.ended = queue.ended.max(up_to);
        }
    }

    /// A queue's first command after a mark.
    fn candidate(&self, address: u64, after: Mark) -> Option<Candidate> {
        let queues = lock(&self.queues);
        let &Queue { ref commands, ended, is_in_order } = queues.get(&address)?;
        let &Watched { ref event, mark, .. } =
            commands.get(commands.partition_point(|command| command.mark <= after))?;
        Some(Candidate { event: event.clone(), mark, is_known_to_have_ended: mark <= ended, is_in_order })
    }

    /// Notes that a user event is about to be set, and gives the writes that then have no unset one in their wait lists.
    fn writes_let_go_by(&self, user_event: u64) -> Vec<(u64, Mark, Arc<HeldEvent>)> {
        let (mut unset, mut writes) = (lock(&self.unset_user_events), Vec::new());
        unset.remove(&user_event);
        for (&address, queue) in lock(&self.queues).iter() {
            for Watched { event, duty, mark } in &queue.commands {
                if matches!(duty, Duty::Input(input) if !input.wait_list.iter().any(|event| unset.contains(event))) {
                    writes.push((address, *mark, event.clone()));
                }
            }
        }
        writes
    }

    pub fn add_user_event(&self, event: u64) {
        lock(&self.unset_user_events).insert(event);
    }

    pub fn has_user_events(&self) -> bool {
        !lock(&self.unset_user_events).is_empty()
    }

    /// Takes on a duty for the command that `call` has just enqueued.
    pub fn add(&self, next: &Next, call: &RecordedCall, duty: Duty) -> Result<(), String> {
        let address = call.handle(Handle::cl_command_queue);
        let mut event = call.new_event().map_or(ptr::null_mut(), pointer);
        // SAFETY: the driver has just accepted the queue and made the event, and the program is still inside that call.
        let (status, properties) = life::own_calls(|| unsafe {
            // Without an event, the program can only learn of the command's end from a later command on its queue,
            // and that ends after our marker.
            let status = match event.is_null() {
                true => next.clEnqueueMarker(pointer(address), &mut event),
                false => next.clRetainEvent(event),
            };
            (status, queries::answer(next, pointer(address), query::CL_QUEUE_PROPERTIES))
        });
        clforge::Error::check(status).map_err(|error| format!("its end cannot be watched: {error}"))?;
        let is_in_order = properties.is_ok_and(|properties| properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0);
        let event = Arc::new(HeldEvent { next: next.keep(), handle: event.expose_provenance() as u64 });
        let mut queues = lock(&self.queues);
        let queue = queues.entry(address).or_insert(Queue { is_in_order, commands: VecDeque::new(), ended: Mark(0) });
        queue.commands.push_back(Watched { event, duty, mark: Mark(self.ever_added.fetch_add(1, AcqRel) + 1) });
        self.count.fetch_add(1, Release);
        Ok(())
    }

    /// Takes our references out of an answer to `CL_EVENT_REFERENCE_COUNT`.
    pub fn hide_our_references(&self, call: &Call) {
        let (event, name, answer) = (call.bits(0), call.bits(1), call.address(3));
        if name != u64::from(CL_EVENT_REFERENCE_COUNT) || answer.is_null() {
            return;
        }
        let queues = lock(&self.queues);
        let ours =
            queues.values().flat_map(|queue| &queue.commands).filter(|command| command.event.handle == event).count();
        if let Some(count) = memory::word(call.bits(3), size_of::<cl_uint>()) {
            // SAFETY: the driver has just written a `cl_uint` there.
            unsafe { answer.cast::<cl_uint>().write_unaligned(count.saturating_sub(ours as u64) as cl_uint) };
        }
    }
}

impl Process {
    /// Does the duties of the commands that have ended.
    pub fn settle(&self) {
        if self.pending.is_empty() {
            return;
        }
        let addresses: Vec<_> = lock(&self.pending.queues).keys().copied().collect();
        for address in addresses {
            let mut after = Mark(0);
            while let Some(Candidate { event, mark, is_known_to_have_ended, is_in_order }) =
                self.pending.candidate(address, after)
            {
                let status = event.status(&self.callbacks);
                // After a `clFlush`, the `clFinish` of Mesa's rusticl 22 does not wait, and the command is then still queued.
                if status <= CL_COMPLETE || is_known_to_have_ended && status < CL_QUEUED {
                    self.take_and_do_duty(address, mark, status >= CL_COMPLETE);
                } else if is_in_order {
                    break;
                }
                after = mark;
            }
        }
    }

    /// Does a duty, and tells whether it was still to do. The caller must hold its event, since to release that
    /// under the lock could run the program's callbacks.
    fn take_and_do_duty(&self, address: u64, mark: Mark, has_succeeded: bool) -> bool {
        let mut queues = lock(&self.pending.queues);
        let Some(queue) = queues.get_mut(&address) else { return false };
        let Some(command) = queue.index_of(mark).and_then(|index| queue.commands.remove(index)) else { return false };
        if queue.commands.is_empty() {
            queues.remove(&address);
        }
        self.do_duty(command.duty, has_succeeded);
        self.pending.count.fetch_sub(1, Release);
        true
    }

    fn do_duty(&self, duty: Duty, has_succeeded: bool) {
        match duty {
            Duty::Output { transfer, span } if has_succeeded => self.note_result(transfer, span),
            Duty::Output { transfer, .. } => self.notes.write(topic::NO_RESULT, &[transfer], &[]),
            Duty::HostBacked(uses) => uses.into_iter().for_each(Use::end),
            Duty::EmptyMap { .. } | Duty::Input(_) => {}
        }
    }

    /// Drops the duty of a map that is being unmapped, and tells whether it still had one.
    pub fn cancel(&self, map: u64) -> bool {
        let is_the_map = |command: &&Watched| match command.duty {
            Duty::Output { transfer, .. } | Duty::EmptyMap { transfer } => transfer == map,
            _ => false,
        };
        let found = lock(&self.pending.queues).iter().find_map(|(&address, queue)| {
            queue.commands.iter().rfind(is_the_map).map(|command| (address, command.mark, command.event.clone()))
        });
        found.is_some_and(|(address, mark, _event)| self.take_and_do_duty(address, mark, false))
    }

    /// A program may fill a write's memory after the call, as long as a user event holds the write back.
    pub fn note_late_inputs(&self, user_event: u64) {
        self.settle();
        for (address, mark, event) in self.pending.writes_let_go_by(user_event) {
            if event.status(&self.callbacks) > CL_RUNNING
                && let Some(queue) = lock(&self.pending.queues).get_mut(&address)
                && let Some(index) = queue.index_of(mark)
                && let Duty::Input(input) = &mut queue.commands[index].duty
                && let Ok(snapshot) = self.snapshot_of_input(input.span)
                && snapshot != input.snapshot
            {
                self.notes.write(topic::LATE_INPUT, &[input.transfer], &snapshot.0);
                input.snapshot = snapshot;
            }
        }
    }
}
