//! Writing records, inside the application.
//!
//! Each thread writes to a [`Stream`], which is one block of the [live file](crate::live). A full block is appended to
//! the trace and used again. That is several times cheaper than faulting in new pages, and a full disk is an error and
//! not a SIGBUS.

use crate::{
    Encoder, Stamp,
    chunk::{self, ChunkHeader, HEADER_SIZE, PLACE_OFFSET},
    live::{BLOCK_SIZE, block_offset},
    record::{kind, status_word},
};
use clforge::{
    print::Payload,
    sys::{cl_int, meta::Command},
};
use memmap2::{MmapMut, MmapOptions};
use std::{
    fs::File,
    io,
    sync::atomic::{self, AtomicU64, Ordering::*},
};

/// The longest record, less its stamp. It fits in an empty block, after the record that names the thread.
pub const MAX_RECORD: usize = BLOCK_SIZE - 128;

/// A block that one thread at a time fills with records.
pub struct Stream {
    block: MmapMut,
    /// How many of the stream's blocks are in the trace.
    place: u32,
    /// The length of the block's records.
    used: usize,
    /// The stamp of the block's last record.
    last: Stamp,
}

impl Stream {
    /// The bytes of a new stream's block. Writing them all makes the disk find room for the block at once.
    pub fn empty_block(number: u32) -> Vec<u8> {
        let mut block = ChunkHeader { kind: chunk::RECORDS, key: number, place: 0, length: 0 }.to_bytes().to_vec();
        block.resize(BLOCK_SIZE, 0);
        block
    }

    /// Maps the block of the stream with this number.
    ///
    /// # Safety
    ///
    /// While the stream lives, nothing else may write to the block or shorten the live file.
    pub unsafe fn map(live: &File, number: u32) -> io::Result<Self> {
        // SAFETY: the block stays in the file and is written only through this mapping, as required above.
        let block = unsafe { MmapOptions::new().offset(block_offset(number)).len(BLOCK_SIZE).map_mut(live) }?;
        Ok(Self { block, place: 0, used: 0, last: Stamp::default() })
    }

    /// A stream without a block in the live file. It suits a trace that has ended, whose records are each flushed at once.
    pub fn in_memory(number: u32) -> io::Result<Self> {
        let mut block = MmapMut::map_anon(BLOCK_SIZE)?;
        block.copy_from_slice(&Self::empty_block(number));
        Ok(Self { block, place: 0, used: 0, last: Stamp::default() })
    }

    /// Appends the record that `encode` writes, if it fits. Its stamp is taken last, so that the time of a call does
    /// not include the copying of its arguments.
    #[inline(always)]
    pub fn append(&mut self, encode: impl Fn(&mut Encoder) -> Option<()>, stamp: impl Fn() -> Stamp) -> Option<()> {
        let mut encoder = Encoder::new(&mut self.block[HEADER_SIZE..], self.used);
        encode(&mut encoder)?;
        let stamp = stamp();
        encoder.pair(stamp.order.wrapping_sub(self.last.order), stamp.time.wrapping_sub(self.last.time))?;
        (self.used, self.last) = (encoder.length(), stamp);
        self.commit();
        Some(())
    }

    /// Hands the block to `append` as a chunk, and empties it if that succeeds.
    pub fn flush(&mut self, append: impl FnOnce(&[u8]) -> bool) -> Option<()> {
        if !append(chunk::seal(&mut self.block[..HEADER_SIZE + self.used])) {
            return None;
        }
        (self.place, self.used, self.last) = (self.place + 1, 0, Stamp::default());
        self.commit();
        Some(())
    }

    /// Publishes the place and the length in one store, so that no kill falls between them.
    #[inline(always)]
    fn commit(&mut self) {
        let state = u64::from(self.place) | (self.used as u64) << 32;
        // SAFETY: the block is borrowed mutably, and it and the place's offset are multiples of eight.
        unsafe { AtomicU64::from_ptr(self.block.as_mut_ptr().add(PLACE_OFFSET).cast()) }.store(state.to_le(), Release);
        // The next record's bytes must not overtake the store that empties the block.
        atomic::compiler_fence(SeqCst);
    }
}

/// The start of each kind of record. [`Stream::append`] adds the stamp.
impl Encoder<'_> {
    /// The records from here on are this thread's. Another record must follow, whose stamp serves for both.
    pub fn thread(&mut self, thread: u32) -> Option<()> {
        self.pair(kind::THREAD, thread.into())
    }

    /// A call begins. A word for each parameter must follow.
    #[inline(always)]
    pub fn entry(&mut self, command: Command) -> Option<()> {
        self.word(kind::of_call(command as u64, kind::ENTRY))
    }

    /// The thread's innermost call returns. Its [outputs](Self::output) must follow, and [their end](Self::end_outputs).
    #[inline(always)]
    pub fn exit(&mut self, command: Command, status: cl_int, result: u64) -> Option<()> {
        self.pair(kind::of_call(command as u64, kind::EXIT), status_word(status))?;
        self.word(result)
    }

    /// What a call wrote through the parameter at `position`.
    #[inline(always)]
    pub fn output(&mut self, position: usize, payload: Payload) -> Option<()> {
        self.memory(position as u64 + 1, payload)
    }

    /// No more outputs follow.
    #[inline(always)]
    pub fn end_outputs(&mut self) -> Option<()> {
        self.word(0)
    }

    /// A whole call, without its arguments.
    #[inline(always)]
    pub fn timing(&mut self, command: Command, status: cl_int, duration: u64) -> Option<()> {
        self.pair(kind::of_call(command as u64, kind::TIMING), status_word(status))?;
        self.word(duration)
    }

    /// A fact that is no call. See [`Note`](crate::Note).
    pub fn note(&mut self, topic: &str, numbers: &[u64], bytes: &[u8]) -> Option<()> {
        self.word(kind::NOTE)?;
        self.text(numbers.len() as u64, topic.as_bytes())?;
        numbers.iter().try_for_each(|&number| self.word(number))?;
        self.memory(0, Payload::whole(bytes))
    }
}
