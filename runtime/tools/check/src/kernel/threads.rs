//! Finds a thread that launches a kernel with another thread's arguments.
//!
//! Threads may share a kernel if each holds a lock from its first argument to its launch. So the mistake is certain only
//! when a value was replaced before any launch had used it, and both threads then launch. Even that is no mistake if the
//! kernel's maker has lent it to a helper, and has joined that. We cannot see a join, but we see that the helper has ended.

use crate::report::{Place, Placed, Report};
use clforge::printable;
use clforge_findings::{Finding, Kind, Severity};
use clforge_support::{at_thread_end, life};
use std::{
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
    ptr,
    sync::{
        Arc, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// The most replacements that one kernel remembers.
const MAX_REPLACEMENTS: usize = 64;

thread_local! {
    static NUMBER: Cell<u32> = const { Cell::new(0) };
    /// See [`at_thread_end`] for why it has no destructor.
    static LIFE: ManuallyDrop<RefCell<Option<Arc<()>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Tells the calling thread from the others that live, without giving it a number.
pub fn identity() -> usize {
    NUMBER.with(|number| ptr::from_ref(number).addr())
}

/// A reference that dies when the calling thread ends.
pub fn life() -> Weak<()> {
    at_thread_end(|| life::unsanitized(|| drop(LIFE.with(|life| life.take()))));
    LIFE.with(|life| Arc::downgrade(life.borrow_mut().get_or_insert_default()))
}

/// The calling thread's number. Threads are counted from 1, in the order in which they first set an argument or launch.
#[inline(always)]
pub fn current() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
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
    pub second_threads_life: Weak<()>,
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

    /// Notes a launch by the calling thread. `maker` is the [`identity`] of the thread that made the kernel.
    pub fn note_launch(&mut self, report: &Report, kernel: &str, maker: usize, place: Place) {
        let thread = current();
        self.0.retain_mut(|it| {
            it.has_second_launched |= it.second_thread == thread;
            if it.first_thread == thread {
                it.first_launch.get_or_insert(place);
            }
            let (Some(launch), true) = (it.first_launch, it.has_second_launched) else { return true };
            let may_have_joined = identity() == maker && it.second_threads_life.strong_count() == 0;
            report.add(it.finding(kernel, may_have_joined).at(launch));
            false
        });
    }
}

impl Replacement {
    fn finding(&self, kernel: &str, may_have_joined: bool) -> Finding {
        let Self { index, first_thread: first, second_thread: second, .. } = self;
        let change = self.change.as_ref().map(|change| format!(" ({change})")).unwrap_or_default();
        let title = format!(
            "thread {first} launched kernel `{}` after thread {second} had replaced the argument {index} that thread {first} set{change}",
            printable(kernel)
        );
        let mut detail = String::from(
            "Give each thread a kernel of its own, or hold one lock from the first argument to the launch.",
        );
        let mut severity = Severity::Error;
        if may_have_joined {
            severity = Severity::Warning;
            detail +=
                &format!("\nIt is no mistake if thread {second}, which has ended, was joined and its value is meant.");
        }
        Finding::new(Kind::KernelSharedByThreads, severity, title, detail)
            .see(format!("thread {second} replaced it"), self.place)
    }
}
