//! What a program learns from a command's status, which a query or a callback gives it.

use super::{Point, Schedule};
use crate::checker::Checker;
use clforge::sys::{meta::Command, *};
use clforge_support::lock;

impl Checker {
    /// Notes that the program is about to learn a command's status.
    pub fn note_status(&self, point: Point, status: cl_int) {
        let mut schedule = lock(&self.schedule);
        let Schedule { order, waits, .. } = &mut *schedule;
        match status {
            ..CL_COMPLETE => schedule.forget_commands(),
            CL_COMPLETE => schedule.end(&self.report, point),
            CL_RUNNING => order.awaited_by(point).into_iter().for_each(|awaited| schedule.end(&self.report, awaited)),
            _ if waits.count_poll(order, point) => {
                // To find a place takes a lock of the system's loader, so ours must not be held.
                drop(schedule);
                let place = self.report.site(Command::clGetEventInfo).place;
                let Schedule { order, waits, .. } = &mut *lock(&self.schedule);
                waits.begin_polling(order, &self.report, point, place);
            }
            _ => {}
        }
    }
}
