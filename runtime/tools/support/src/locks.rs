//! The tools' locks, and whether this thread holds one.
//!
//! A signal handler may call `exit`, and an exit handler then OpenCL. If the signal came while the thread held a lock,
//! that call would wait for it for ever.

use std::{
    cell::Cell,
    ops::{Deref, DerefMut},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{Ordering::SeqCst, compiler_fence},
    },
};

thread_local! {
    static HELD_LOCKS: Cell<u32> = const { Cell::new(0) };
}

/// The guard of a mutex. Fields are dropped in order, so the lock is counted until it is free.
pub struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _counted: Counted,
}

struct Counted;

impl Drop for Counted {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        HELD_LOCKS.set(HELD_LOCKS.get() - 1);
    }
}

/// Locks a mutex, even if a hook panicked while it held it: one panic must not spoil all later calls.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    HELD_LOCKS.set(HELD_LOCKS.get() + 1);
    compiler_fence(SeqCst);
    Locked { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _counted: Counted }
}

/// At the start of a call, this shows that a signal has interrupted the tool. It holds no lock while a driver can call
/// the program back.
#[inline(always)]
pub fn is_any_held() -> bool {
    HELD_LOCKS.get() > 0
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
