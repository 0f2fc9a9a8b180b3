//! What a program learns from a command's status, which a query or a callback gives it.

use super::{Point, Schedule, flushes::Watch};
use crate::checker::Checker;
use clforge::sys::{meta::Command, *};
use clforge_support::lock;

impl Checker {
    /// Notes that the program is about to learn a command's status.
    pub fn note_status(&self, point: Point, status: cl_int) {
        if status > CL_RUNNING {
            return;
        }
        let schedule = &mut *lock(&self.schedule);
        match status {
            ..CL_COMPLETE => schedule.forget_commands(),
            CL_COMPLETE => schedule.end(&self.report, point),
            // It is running, so all that it waits for has ended.
            _ => schedule.order.awaited_by(point).into_iter().for_each(|awaited| schedule.end(&self.report, awaited)),
        }
        schedule.flushes.settle(&schedule.order, &self.report);
    }

    /// The same where a query has given the status. Many queries of an unfinished command are a wait.
    pub fn note_queried_status(&self, point: Point, status: cl_int) {
        if status == CL_COMPLETE && lock(&self.schedule).host.has_transfers() {
            let site = self.report.site(Command::clGetEventInfo);
            lock(&self.schedule).host.check_stack(&self.report, &site);
        }
        self.note_status(point, status);
        if status <= CL_COMPLETE {
            return;
        }
        let (waits_for_user_event, waits_for_flush) = {
            let Schedule { order, waits, flushes, .. } = &mut *lock(&self.schedule);
            (waits.count_poll(order, point), flushes.count_poll(order, point))
        };
        if waits_for_user_event || waits_for_flush {
            // To find a place takes a lock of the system's loader, so ours must not be held.
            let place = self.report.site(Command::clGetEventInfo).place;
            let Schedule { order, waits, flushes, .. } = &mut *lock(&self.schedule);
            if waits_for_user_event {
                waits.begin_polling(order, &self.report, point, place);
            }
            if waits_for_flush {
                flushes.watch(order, &self.report, point, Watch::Polling, place);
            }
        }
    }

    /// Notes that the program is about to ask for a callback at a command's end.
    pub fn note_callback_at_end(&self, point: Point) {
        let place = self.report.site(Command::clSetEventCallback).place;
        let Schedule { order, flushes, .. } = &mut *lock(&self.schedule);
        flushes.watch(order, &self.report, point, Watch::Callback, place);
    }
}
