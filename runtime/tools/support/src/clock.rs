//! A clock that is cheap enough to read twice for each call: 9 ns, against the 21 ns of `Instant::now` (Zen 3).
//!
//! quanta reads as fast, but calibrates until its readings agree. On a busy machine one start in 200 took its limit of
//! 200 ms, which the program would spend in its first call. A fixed half millisecond is exact enough for us.

use std::time::{Duration, Instant};

/// Tells nanoseconds since it was made.
#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    /// The time-stamp counter at the origin, and the nanoseconds in 2⁵⁶ ticks, where it is steady.
    counter: Option<(u64, u64)>,
}

/// Measuring the counter for this long gives its rate to about one part in ten thousand.
const CALIBRATION: Duration = Duration::from_micros(500);

impl Default for Clock {
    fn default() -> Self {
        if !counter::is_steady() {
            return Self { origin: Instant::now(), counter: None };
        }
        let (origin, first) = paired_reading();
        while origin.elapsed() < CALIBRATION {
            std::hint::spin_loop();
        }
        let (end, last) = paired_reading();
        let rate = ((end - origin).as_nanos() << 56).checked_div(last.saturating_sub(first).into());
        Self { origin, counter: rate.map(|rate| (first, rate as u64)) }
    }
}

impl Clock {
    /// The time now.
    #[inline(always)]
    pub fn now(&self) -> u64 {
        match self.counter {
            // This is ticks × rate / 2⁵⁶. The ticks are shifted up by 8 bits first, so that the answer is the upper word
            // of the product, which takes no further instruction.
            Some((first, rate)) => {
                ((u128::from(counter::read().saturating_sub(first) << 8) * u128::from(rate)) >> 64) as u64
            }
            None => self.origin.elapsed().as_nanos() as u64,
        }
    }
}

/// Both clocks at one moment: the tightest of a few tries, since any one may be interrupted.
fn paired_reading() -> (Instant, u64) {
    let tries = [(); 5].map(|()| (counter::read(), Instant::now(), counter::read()));
    let tighter = |a: (u64, Instant, u64), b: (u64, Instant, u64)| {
        if b.2.wrapping_sub(b.0) < a.2.wrapping_sub(a.0) { b } else { a }
    };
    let (before, instant, after) = tries.into_iter().fold(tries[0], tighter);
    (instant, before.midpoint(after))
}

#[cfg(target_arch = "x86_64")]
mod counter {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    /// Whether the counter is "invariant": it keeps its rate in every power state.
    pub fn is_steady() -> bool {
        const POWER_MANAGEMENT: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
    }

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _rdtsc() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        0
    }
}
