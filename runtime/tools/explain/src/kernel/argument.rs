//! What a kernel's argument has been set to.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// One argument. Setting it takes no lock: OpenCL allows that to only one thread at a time, and a program that breaks
/// that rule can only make us miss or misname an argument.
#[derive(Default)]
pub struct Argument {
    variant: AtomicU8,
    bits: AtomicU64,
    serial: AtomicU32,
    /// The number of the thread that set it, until a launch has used it, and then 0.
    pub setter: AtomicU32,
    /// If it has a value whose bits no rule cares about, the size of that, and otherwise 0.
    pub(crate) plain_size: AtomicUsize,
}

/// What an argument is set to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// No call has tried to set it.
    Never,
    /// Every call that would have set it has failed.
    Refused,
    /// A size and no value: local memory, or else a null buffer.
    SizeOnly(u64),
    /// Any other value, or a hash of it.
    Number(u64),
    /// An address of shared memory.
    Address(u64),
    /// A memory object or a sampler. A kernel does not retain it, so a later object may have its address.
    Object {
        /// Its handle.
        address: u64,
        /// What tells it from a later object.
        serial: u32,
    },
}

impl Setting {
    /// A value of which nothing more is to be said: it is neither null nor a handle.
    pub const UNKNOWN: Self = Self::Number(u64::MAX);
}

impl Argument {
    /// What it is set to.
    #[inline(always)]
    pub fn get(&self) -> Setting {
        match self.variant.load(Relaxed) {
            0 => Setting::Never,
            1 => Setting::Refused,
            2 => Setting::SizeOnly(self.bits.load(Relaxed)),
            3 => Setting::Number(self.bits.load(Relaxed)),
            4 => Setting::Address(self.bits.load(Relaxed)),
            _ => Setting::Object { address: self.bits.load(Relaxed), serial: self.serial.load(Relaxed) },
        }
    }

    /// Notes what the driver has accepted.
    #[inline(always)]
    pub fn set(&self, setting: Setting) {
        let (variant, bits) = match setting {
            Setting::Never => (0, 0),
            Setting::Refused => (1, 0),
            Setting::SizeOnly(size) => (2, size),
            Setting::Number(bits) => (3, bits),
            Setting::Address(address) => (4, address),
            Setting::Object { address, serial } => {
                self.serial.store(serial, Relaxed);
                (5, address)
            }
        };
        self.bits.store(bits, Relaxed);
        self.variant.store(variant, Relaxed);
    }

    /// Notes that a call which was to set it has failed.
    pub fn refuse(&self) {
        self.plain_size.store(0, Relaxed);
        if self.get() == Setting::Never {
            self.set(Setting::Refused);
        }
    }
}
