//! Running start-up once, in a process that is not ours.

use std::{
    cell::Cell,
    process,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::*},
    thread,
    time::{Duration, Instant},
};

/// Like [`std::sync::Once`], but it cannot hang: not on re-entry, and not in a child that was forked
/// while another thread was inside. It holds no lock that a fork could leave locked.
pub(super) struct Gate {
    /// The process in which the job began, or 0.
    began_in: AtomicU32,
    is_done: AtomicBool,
}

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

impl Gate {
    pub const fn new() -> Self {
        Self { began_in: AtomicU32::new(0), is_done: AtomicBool::new(false) }
    }

    /// Runs `job`, which must not panic, if nobody has begun it. Otherwise waits for it, if waiting
    /// can help, for at most `patience`.
    pub fn pass(&self, patience: Duration, job: fn()) {
        let here = process::id();
        match self.began_in.compare_exchange(0, here, Relaxed, Relaxed) {
            Ok(_) => {
                IS_INSIDE.set(true);
                job();
                IS_INSIDE.set(false);
                self.is_done.store(true, Release);
            }
            Err(there) if there == here && !IS_INSIDE.get() => {
                let since = Instant::now();
                while !self.is_done.load(Acquire) && since.elapsed() < patience {
                    thread::sleep((since.elapsed() / 8).clamp(Duration::from_micros(50), Duration::from_millis(5)));
                }
            }
            Err(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_waits_for_a_waiting_thread_ends() {
        static GATE: Gate = Gate::new();
        const PATIENCE: Duration = Duration::from_millis(20);
        let since = Instant::now();
        GATE.pass(PATIENCE, || thread::spawn(|| GATE.pass(PATIENCE, || unreachable!())).join().unwrap());
        assert!(since.elapsed() >= PATIENCE && GATE.is_done.load(Acquire));
    }
}
