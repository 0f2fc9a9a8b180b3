//! Watches the host memory of transfers that do not block, until the program has learnt that they have ended.
//!
//! A fingerprint is taken when a transfer is enqueued, and again just before the program is told of its end. Memory
//! that the device may change meanwhile is not watched.

use super::{
    Work,
    area::Area,
    order::{Order, Point},
};
use crate::{
    objects::LARGE_BLOCK,
    report::{Placed, Report, Site},
};
use clforge_cltrace::ObjectName;
use clforge_findings::{Finding, Kind, Severity};
use clforge_support::memory;
use rustc_hash::{FxHashMap, FxHasher};
use std::{collections::BTreeMap, hash::Hasher, mem, ops::Range};

/// Up to this many bytes, all count for the fingerprint. Of more, samples do, so that watching costs a small part of
/// the transfer: each may take a system call, and a copy of the bytes between two takes twenty times as long.
const WHOLE: u64 = 4096;
const SAMPLE: u64 = 512;
const BYTES_PER_SAMPLE: u64 = 256 << 10;
const MAX_SAMPLES: u64 = 256;
/// How many of the shared ranges that start before an address are tested for holding it.
const NESTED_RANGES: usize = 8;

/// Memory of the host that a transfer reads or writes.
pub struct HostSide {
    pub area: Area,
    pub is_written: bool,
    /// The name of its parameter.
    pub parameter: &'static str,
}

struct Transfer {
    /// The addresses that it stands for. A write also stands for the earlier writes that it overlaps.
    end: u64,
    point: Point,
    work: Work,
    site: Site,
    side: HostSide,
    /// The memory object at its other end.
    object: Option<ObjectName>,
    expected: Expected,
}

/// What must hold of a transfer's memory when it is next looked at.
#[derive(Clone, Copy)]
enum Expected {
    Nothing,
    /// It is for the large destination of a read that may be running.
    Readable,
    /// A read's destination has one only while a user event holds the read back.
    Fingerprint(u64),
}

/// Memory that the host shares with devices: a block of shared memory, or that of a `CL_MEM_USE_HOST_PTR` object.
#[derive(Clone, Copy)]
pub struct Shared {
    pub end: u64,
    /// Whether it is a block, which the driver has allocated.
    pub is_block: bool,
    /// For a block that is mapped and ordered as a buffer is, its name.
    pub coarse_block: Option<ObjectName>,
}

#[derive(Default)]
pub struct HostMemory {
    /// By their first address. No two overlap.
    transfers: BTreeMap<u64, Transfer>,
    /// The first addresses of the transfers that a user event was holding back when they were enqueued.
    held_back: Vec<u64>,
    /// By their first address and their object's serial number.
    shared: BTreeMap<(u64, u32), Shared>,
    shared_starts: FxHashMap<u32, u64>,
    /// For the first address of each block, its end. No two overlap.
    blocks: BTreeMap<u64, u64>,
}

impl HostMemory {
    pub fn add_shared(&mut self, report: &Report, serial: u32, start: u64, shared: Shared) {
        self.stop_watching(report, start..shared.end);
        self.shared.insert((start, serial), shared);
        self.shared_starts.insert(serial, start);
        if shared.is_block {
            self.blocks.insert(start, shared.end);
        }
    }

    pub fn remove_shared(&mut self, serial: u32) {
        let Some(start) = self.shared_starts.remove(&serial) else { return };
        let Some(removed) = self.shared.remove(&(start, serial)) else { return };
        // Another thread may have been given the address again already.
        let mut at_start = self.shared.range((start, 0)..=(start, u32::MAX));
        if removed.is_block && !at_start.any(|(_, shared)| shared.is_block) {
            self.blocks.remove(&start);
        }
    }

    pub fn start_of_shared(&self, serial: u32) -> Option<u64> {
        self.shared_starts.get(&serial).copied()
    }

    /// The block that has this address, or ends there.
    pub fn block_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.blocks.range(..=address).next_back()?;
        if address <= end { Some(start..end) } else { None }
    }

    /// Shared memory that has some of these bytes, with its first address and its serial number.
    pub fn shared_at(&self, bytes: &Range<u64>) -> Option<((u64, u32), Shared)> {
        let mut before = self.shared.range(..(bytes.end, 0)).rev().take(NESTED_RANGES);
        before.find(|(_, shared)| shared.end > bytes.start).map(|(key, shared)| (*key, *shared))
    }

    #[inline(always)]
    pub fn has_transfers(&self) -> bool {
        !self.transfers.is_empty()
    }

    /// Reports it if the latest command's source is the destination of a read that is not bound to run before it. That is
    /// how data goes from one context to another.
    pub fn check_source(&self, order: &mut Order, report: &Report, point: Point, work: Work, source: &HostSide) {
        if let Some((_, read)) = self.last_overlapping(&source.area.bytes)
            && read.side.is_written
            && read.site.place.is_some()
            && read.side.area.overlaps(&source.area)
            && !order.runs_after(point, read.point)
            && !order.may_be_held_back(&[read.point, point])
        {
            let title =
                format!("{work} sends the bytes at {} while {} may still be writing them", source.parameter, read.work);
            let detail = "Nothing orders the two. Wait for the first one's event, or make it blocking.";
            let finding = Finding::new(Kind::UnorderedCommands, Severity::Error, title, detail.into());
            report.add(finding.at(work.place).see("the first was enqueued", read.work.place));
        }
    }

    /// Takes a last look at memory that a command is about to be allowed to write.
    #[inline(always)]
    pub fn before_write(&mut self, report: &Report, bytes: Range<u64>) {
        if self.has_transfers() {
            self.stop_watching(report, bytes);
        }
    }

    /// Removes the writes among these bytes, and returns the range that stands for them all.
    fn absorb_writes(&mut self, bytes: Range<u64>) -> Range<u64> {
        let mut widened = bytes.clone();
        while let Some((start, transfer)) = self.last_overlapping(&bytes) {
            widened = widened.start.min(start)..widened.end.max(transfer.end);
            self.transfers.remove(&start);
        }
        widened
    }

    fn last_overlapping(&self, bytes: &Range<u64>) -> Option<(u64, &Transfer)> {
        let (&start, transfer) = self.transfers.range(..bytes.end).next_back()?;
        if transfer.end > bytes.start { Some((start, transfer)) } else { None }
    }

    /// Takes a last look at the transfers among these bytes. Writes that may still happen there stay known.
    pub fn stop_watching(&mut self, report: &Report, mut bytes: Range<u64>) -> Writes {
        let mut writes = Writes::None;
        while let Some((&start, transfer)) = self.transfers.range_mut(..bytes.end).next_back()
            && transfer.end > bytes.start
            && !bytes.is_empty()
        {
            transfer.verify(report);
            if transfer.side.is_written {
                (transfer.expected, writes) = (Expected::Nothing, Writes::Pending);
            } else {
                self.transfers.remove(&start);
            }
            bytes.end = start;
        }
        writes
    }

    /// Starts to watch a transfer that has just been enqueued. Returns the address by which `transfer_ended` knows it.
    pub fn watch(
        &mut self,
        report: &Report,
        enqueued: Enqueued,
        side: HostSide,
        object: Option<ObjectName>,
    ) -> Option<u64> {
        let mut bytes = side.area.bytes.clone();
        if self.shared_at(&bytes).is_some() {
            return None;
        }
        let has_fingerprint = match (self.stop_watching(report, bytes.clone()), side.is_written) {
            (Writes::None, is_written) => !is_written || enqueued.is_held_back,
            (Writes::Pending, false) => return None,
            (Writes::Pending, true) => {
                bytes = self.absorb_writes(bytes);
                false
            }
        };
        if enqueued.is_held_back {
            self.held_back.push(bytes.start);
        }
        let Enqueued { point, work, site, .. } = enqueued;
        let is_large_read = site.place.is_some() && side.area.bytes.end - side.area.bytes.start >= LARGE_BLOCK;
        let expected = if has_fingerprint {
            fingerprint(&side.area).map_or(Expected::Nothing, Expected::Fingerprint)
        } else if is_large_read {
            Expected::Readable
        } else {
            Expected::Nothing
        };
        self.transfers.insert(bytes.start, Transfer { end: bytes.end, point, work, site, side, object, expected });
        Some(bytes.start)
    }

    pub fn transfer_ended(&mut self, report: &Report, point: Point, address: u64) {
        if let std::collections::btree_map::Entry::Occupied(entry) = self.transfers.entry(address)
            && entry.get().point == point
        {
            entry.remove().verify(report);
        }
    }

    /// Looks at the transfers that a user event may be about to let go: on freed memory, the driver can crash at once.
    pub fn before_user_event_is_set(&mut self, report: &Report) {
        for address in mem::take(&mut self.held_back) {
            if let Some(transfer) = self.transfers.get_mut(&address)
                && (!transfer.verify(report) || transfer.side.is_written)
            {
                transfer.expected = Expected::Nothing;
            }
        }
    }

    /// Reports a transfer whose memory was a local variable of a function that has returned, if `site` shows one.
    #[inline(always)]
    pub fn check_stack(&mut self, report: &Report, site: &Site) {
        if self.has_transfers()
            && let Some((&start, transfer)) = self.transfers.range_mut(..site.caller_frame).next_back()
            // The present caller must be one of the earlier caller's callers, and so on the same stack.
            && transfer.site.caller_frame <= start
            && site.caller_frame <= transfer.site.outermost_frame
        {
            report.add(transfer.finding(Kind::HostMemoryFreed, "went out of scope, as a local variable,"));
            (transfer.site, transfer.expected) = (Site::default(), Expected::Nothing);
        }
    }

    /// The transfers that the program has never waited for.
    pub fn unfinished(&self) -> impl Iterator<Item = (Point, Work)> {
        let transfers = self.transfers.values().filter(|transfer| transfer.site.place.is_some());
        transfers.map(|transfer| (transfer.point, transfer.work))
    }

    pub fn forget_transfers(&mut self) {
        self.transfers.clear();
        self.held_back.clear();
    }
}

/// Whether a command that may not have ended writes to some memory.
#[derive(PartialEq, Eq)]
pub enum Writes {
    None,
    Pending,
}

/// A command that has just been enqueued.
#[derive(Clone, Copy)]
pub struct Enqueued {
    pub point: Point,
    pub work: Work,
    pub site: Site,
    /// Whether it surely waits for a user event.
    pub is_held_back: bool,
}

impl Transfer {
    /// Tells whether the memory is as it was, and reports it if not.
    fn verify(&self, report: &Report) -> bool {
        match self.expected {
            Expected::Nothing => return true,
            Expected::Readable if memory::is_readable(self.side.area.bytes.start) => return true,
            Expected::Readable => report.add(self.finding(Kind::HostMemoryFreed, "were freed")),
            Expected::Fingerprint(before) => match fingerprint(&self.side.area) {
                Some(now) if now == before => return true,
                Some(_) => report.add(self.finding(Kind::HostMemoryChanged, "changed")),
                None => report.add(self.finding(Kind::HostMemoryFreed, "were freed")),
            },
        }
        false
    }

    #[cold]
    fn finding(&self, kind: Kind, what: &str) -> Finding {
        let HostSide { area, is_written, parameter } = &self.side;
        let size = area.grid.as_ref().map_or(area.bytes.end - area.bytes.start, |grid| grid.rows() * grid.region[0]);
        let direction = if *is_written { "from" } else { "to" };
        let object = self.object.map(|object| format!(" {direction} {object}")).unwrap_or_default();
        let title = format!(
            "the {size} bytes at {parameter} {what} between the non-blocking {}{object} and its completion",
            self.work
        );
        let detail =
            "Until then the program must neither change nor free them. Wait for its event first, or make it blocking.";
        Finding::new(kind, Severity::Error, title, detail.into()).at(self.work.place)
    }
}

/// It is `None` if the memory cannot be read.
fn fingerprint(area: &Area) -> Option<u64> {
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
