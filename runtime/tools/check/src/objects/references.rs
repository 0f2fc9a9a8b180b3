//! Follows retains, releases and frees.

use super::{
    History, Lifetime, State, TrackedObject, addresses,
    handles::{Checked, Fault, misuse},
};
use crate::{inspection::Inspection, report::Id};
use clforge::{
    layer::Call,
    sys::{meta::Handle, *},
};
use clforge_findings::Kind;
use clforge_support::lock;
use std::{iter, sync::atomic::Ordering::Relaxed};

impl Inspection<'_> {
    #[inline(always)]
    pub fn retain(&self, object: &TrackedObject) {
        if object.retain() == 0
            && let Some(place) = object.details.created
        {
            self.report.counters.begin(place);
        }
    }

    /// Drops a reference, and makes the call. It counts before the driver does, because another thread may get the
    /// address as soon as the driver has freed it.
    #[inline(always)]
    pub fn release(&self, call: &mut Call, object: &TrackedObject) -> Checked {
        if object.lifetime == Lifetime::Counted {
            let ended = self.drop_reference(call, 0, object)?;
            if call.proceed() != CL_SUCCESS {
                self.retain(object);
            } else if ended > 0 {
                self.note_ended(object, ended);
            }
        }
        Ok(())
    }

    /// Frees blocks of shared memory, and makes the call.
    #[inline(never)]
    pub fn free(&self, call: &mut Call, position: usize, count: Option<usize>) -> Checked {
        let mut freed = Vec::new();
        let mut blocks = addresses(call, position, count).filter_map(|address| self.tracker.blocks.get(address));
        let checked = blocks.try_for_each(|block| {
            if self.drop_reference(call, position, &block)? > 0 {
                freed.push(block);
            }
            Ok(())
        });
        if checked.is_ok() {
            freed.iter().for_each(|block| self.check_block_is_idle(call, block));
        }
        let has_freed = checked.is_ok() && call.proceed() == CL_SUCCESS;
        freed.iter().for_each(|block| if has_freed { self.note_ended(block, 1) } else { self.retain(block) });
        checked
    }

    /// Returns how many objects end with the reference.
    #[inline(always)]
    fn drop_reference(&self, call: &Call, position: usize, object: &TrackedObject) -> Checked<usize> {
        match object.release() {
            None => self.judge_double_release(call, position, object).map(|()| 0),
            Some(released) if released.references > 0 => Ok(0),
            Some(released) => {
                self.note_last_release(call, object);
                Ok(released.ended)
            }
        }
    }

    #[cold]
    fn judge_double_release(&self, call: &Call, position: usize, object: &TrackedObject) -> Result<(), Box<Fault>> {
        let finding = misuse(Kind::DoubleRelease, call.command().info().params[position].name, History::of(object));
        self.stop_if_certain(call, finding, object, object.kind.map_or(CL_INVALID_VALUE, Handle::invalid))
    }

    #[inline(never)]
    fn note_last_release(&self, call: &Call, object: &TrackedObject) {
        object.details.released.store(self.report.site(call.command()).place.map_or(0, Id::get), Relaxed);
        if let Some(place) = object.details.created {
            self.report.counters.end(place);
        }
        match &object.details.state {
            &State::UserEvent(point) => lock(&self.schedule).release_user_event(&self.report, point),
            // Its destructor's callback tells the program that the commands which use it have ended.
            _ if iter::once(object).chain(object.ancestors()).any(|it| it.has_end_callback.load(Relaxed)) => {
                lock(&self.schedule).forget_commands();
            }
            _ => {}
        }
    }

    /// Lets go of an object that has ended, and of its ancestors that have ended with it: `count` in all.
    #[inline(never)]
    fn note_ended(&self, object: &TrackedObject, count: usize) {
        for object in iter::once(object).chain(object.ancestors()).take(count) {
            match &object.details.state {
                &State::Queue(queue) => {
                    let mut schedule = lock(&self.schedule);
                    schedule.order.remove_queue(queue);
                    schedule.flushes.remove_queue(queue);
                }
                State::Memory(memory) if memory.is_part() => {
                    lock(&self.schedule).uses.remove(memory.storage(object), Some(object.name));
                }
                state if object.kind.is_none() || matches!(state, State::Memory(_)) => {
                    let mut schedule = lock(&self.schedule);
                    schedule.uses.remove(object.serial, None);
                    schedule.host.shared.remove(object.serial);
                }
                _ => {}
            }
            self.remember_ended(object);
        }
    }
}
