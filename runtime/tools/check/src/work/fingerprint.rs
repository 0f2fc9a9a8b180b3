//! A hash of some of the host's memory, which shows whether that has changed.

use super::area::Area;
use clforge_support::memory;
use rustc_hash::FxHasher;
use std::{hash::Hasher, ops::Range};

/// Up to this many bytes, all count for the fingerprint. Of more, samples do, so that watching costs a small part of
/// the transfer: each may take a system call, and a copy of the bytes between two takes twenty times as long.
const WHOLE: u64 = 4096;
const SAMPLE: u64 = 512;
const BYTES_PER_SAMPLE: u64 = 256 << 10;
const MAX_SAMPLES: u64 = 256;

/// It is `None` if the memory cannot be read.
pub fn fingerprint(area: &Area) -> Option<u64> {
    let (mut hasher, Range { start, end }) = (FxHasher::default(), area.bytes.clone());
    let rows = area.grid.as_ref().map_or(1, |grid| grid.rows());
    let row = |index| area.grid.as_ref().map_or(start..end, |grid| grid.row(index));
    if end - start <= WHOLE {
        memory::with(start, (end - start) as usize, |bytes| {
            for row in (0..rows).map(row) {
                hasher.write(bytes.get((row.start - start) as usize..(row.end - start) as usize)?);
            }
            Some(())
        })?;
    } else {
        let row_length = row(0).end - row(0).start;
        let (length, last) = (row_length.min(SAMPLE), (rows * row_length / BYTES_PER_SAMPLE).clamp(1, MAX_SAMPLES));
        for sample in 0..=last {
            let share_of = |whole: u64| (u128::from(whole) * u128::from(sample) / u128::from(last)) as u64;
            memory::with(row(share_of(rows - 1)).start + share_of(row_length - length), length as usize, |bytes| {
                hasher.write(bytes.get(..length as usize)?);
                Some(())
            })?;
        }
    }
    Some(hasher.finish())
}
