//! What the checks know of a process.

use crate::{
    objects::{DispatchTables, EarlyReferences, EndedObjects, Tracker},
    report::Report,
    work::Schedule,
};
use clforge_findings::{Finding, Kind, Record, Severity};
use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[derive(Default)]
pub struct Checker {
    pub tracker: Tracker,
    pub schedule: Mutex<Schedule>,
    pub report: Report,
    pub ended_objects: EndedObjects,
    pub early_references: EarlyReferences,
    pub dispatch_tables: DispatchTables,
    /// Whether the application can make calls that we do not see.
    has_lost_sight: AtomicBool,
}

impl Checker {
    #[inline(always)]
    pub fn sees_all(&self) -> bool {
        !self.has_lost_sight.load(Relaxed)
    }

    /// `title` says how we know.
    pub fn lose_sight(&self, title: String) {
        if !self.has_lost_sight.swap(true, Relaxed) {
            self.report.write(&Record::SightLost);
            let detail =
                "From here on, a finding that an unseen call could explain is only a warning, and stops no call.";
            self.report.add(Finding::new(Kind::UnseenCalls, Severity::Note, title, detail.into()));
        }
    }

    /// Runs at the process's exit, perhaps in a signal handler that has interrupted us.
    pub fn finish(&self) {
        if let Ok(schedule) = self.schedule.try_lock()
            && self.report.is_idle()
        {
            schedule.report_unfinished(&self.report);
        }
        self.name_leaks();
        self.report.finish();
    }
}
