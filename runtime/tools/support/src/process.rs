//! State that a forked child must not share with its parent.

use std::{
    process, ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, AtomicU32, Ordering::*},
    },
};

/// How many forks lie between the process that loaded the layer and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Whether the layer was loaded by another process, of which this is a copy.
pub fn is_forked_child() -> bool {
    FORKS.load(Relaxed) > 0
}

/// A value that each process makes for itself, on first use, and never drops.
///
/// A child leaves its parent's value alone: its locks may be held by threads that did not survive.
pub struct PerProcess<T>(AtomicPtr<Slot<T>>);

struct Slot<T> {
    /// The value of [`FORKS`] in the process that made it, and that process's id.
    forks: u32,
    pid: u32,
    value: OnceLock<T>,
}

impl<T: Send + Sync + 'static> PerProcess<T> {
    /// No value yet.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// This process's value, if it has made one.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        Self::own(self.0.load(Acquire))?.value.get()
    }

    /// The same for an exit handler. A child of `_Fork` or `clone` has run no fork handler, so only its id, which takes a
    /// system call, shows that the value is its parent's.
    pub fn get_at_exit(&self) -> Option<&'static T> {
        Self::own(self.0.load(Acquire)).filter(|slot| slot.pid == process::id())?.value.get()
    }

    /// This process's value, which `make` gives the first time.
    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| self.own_slot().value.get_or_init(make))
    }

    #[inline(always)]
    fn own(pointer: *mut Slot<T>) -> Option<&'static Slot<T>> {
        // SAFETY: it is null, or a leaked box.
        unsafe { pointer.as_ref() }.filter(|slot| slot.forks == FORKS.load(Relaxed))
    }

    #[cold]
    fn own_slot(&self) -> &'static Slot<T> {
        loop {
            let current = self.0.load(Acquire);
            if let Some(slot) = Self::own(current) {
                return slot;
            }
            if current.is_null() {
                count_forks();
            }
            // A thread that loses this race leaks an empty slot.
            let fresh = Slot { forks: FORKS.load(Relaxed), pid: process::id(), value: OnceLock::new() };
            let fresh = Box::into_raw(Box::new(fresh));
            let _ = self.0.compare_exchange(current, fresh, AcqRel, Acquire);
        }
    }
}

#[cfg(unix)]
fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only touches an atomic, and the C library drops it if this library is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

#[cfg(not(unix))]
fn count_forks() {}
