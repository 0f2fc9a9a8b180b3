//! Finds a thread that launches a kernel with another thread's arguments.
//!
//! Threads may share a kernel if each holds a lock from its first argument to its launch. So the mistake is certain only
//! when a value was replaced before any launch had used it, and both threads then launch.

use crate::report::{Place, Placed, Report};
use clforge::printable;
use clforge_findings::{Finding, Kind, Severity};
use std::{
    cell::Cell,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// The most replacements that one kernel remembers.
const MAX_REPLACEMENTS: usize = 64;

/// The calling thread's number. Threads are counted from 1, in the order in which they first set an argument or launch.
#[inline(always)]
pub fn current() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: Cell<u32> = const { Cell::new(0) });
    NUMBER.with(|number| {
        if number.get() == 0 {
            number.set(LAST.fetch_add(1, Relaxed) + 1);
        }
        number.get()
    })
}

/// One bit that stands for a thread's value of an argument. Other pairs share it.
#[inline(always)]
pub fn bit_for(index: usize, thread: u32) -> u64 {
    1_u64.rotate_left((index as u32).wrapping_add(thread.wrapping_mul(19)))
}

/// One thread has replaced a value that another had set, and that no launch had used.
pub struct Replacement {
    pub index: usize,
    pub first_thread: u32,
    pub second_thread: u32,
    /// Such as `buffer#1 by buffer#2`.
    pub change: Option<String>,
    pub place: Place,
    /// Where the first thread has launched since.
    pub first_launch: Option<Place>,
    pub has_second_launched: bool,
}

#[derive(Default)]
pub struct Replacements(Vec<Replacement>);

impl Replacements {
    /// The [bit](bit_for) of each value that has been replaced. A kernel that one thread hands to another keeps some for good.
    pub fn summary(&self) -> u64 {
        self.0.iter().fold(0, |bits, it| bits | bit_for(it.index, it.first_thread))
    }

    pub fn add(&mut self, replacement: Replacement) {
        if self.0.len() == MAX_REPLACEMENTS {
            self.0.remove(0);
        }
        self.0.push(replacement);
    }

    /// A thread that sets an argument again has its own value back.
    pub fn note_set(&mut self, index: usize, thread: u32) {
        self.0.retain(|it| (it.index, it.first_thread) != (index, thread) || it.first_launch.is_some());
    }

    pub fn note_launch(&mut self, report: &Report, kernel: &str, thread: u32, place: Place) {
        self.0.retain_mut(|it| {
            it.has_second_launched |= it.second_thread == thread;
            if it.first_thread == thread {
                it.first_launch.get_or_insert(place);
            }
            let (Some(launch), true) = (it.first_launch, it.has_second_launched) else { return true };
            report.add(it.finding(kernel).at(launch));
            false
        });
    }
}

impl Replacement {
    fn finding(&self, kernel: &str) -> Finding {
        let Self { index, first_thread: first, second_thread: second, .. } = self;
        let change = self.change.as_ref().map(|change| format!(" ({change})")).unwrap_or_default();
        let title = format!(
            "thread {first} launched kernel `{}` after thread {second} had replaced the argument {index} that thread {first} set{change}",
            printable(kernel)
        );
        let detail = "Give each thread a kernel of its own, or hold one lock from the first argument to the launch.";
        Finding::new(Kind::KernelSharedByThreads, Severity::Error, title, detail.into())
            .see(format!("thread {second} replaced it"), self.place)
    }
}
