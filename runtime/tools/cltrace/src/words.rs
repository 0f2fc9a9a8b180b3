//! The words that records are made of.
//!
//! A word is a tag byte and as many little-endian bytes as the tag's low four bits say. Unlike a
//! LEB128 number, it is written and read without a loop.

use clforge::print::Payload;

/// Flags in a tag: a payload belongs to the word; it is only the start of what there was; it is stored out of line.
const HAS_PAYLOAD: u8 = 0x10;
const IS_CUT: u8 = 0x20;
const IS_STORED: u8 = 0x40;

/// The most bytes of a word.
const WORD_ROOM: usize = 9;
/// Room for all the words of a record, which its payloads must leave.
const ROOM_FOR_WORDS: usize = 4096;
/// The most bytes of a name that are kept.
const MAX_TEXT: usize = 4096;

/// Data that a trace holds out of line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its number in the trace.
    pub number: u32,
    /// Its length in bytes.
    pub length: u64,
}

/// An argument.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    /// Its bits, extended with zeros. In format 1 they are 0 if there is a payload.
    pub bits: u64,
    /// What it pointed to: before the call for an input, and after it for an output.
    pub payload: Option<Payload<'a>>,
    /// Where the payload's bytes are instead. The reader fetches them before it hands out a call.
    pub(crate) stored: Option<Stored>,
}

/// Puts bytes in a trace, out of line.
type Store<'a> = &'a dyn Fn(&[u8]) -> Option<Stored>;

/// Writes words. Each method gives `None` when there is no more room.
pub struct Encoder<'a> {
    /// The bytes that are still free, and how many there were in all.
    rest: &'a mut [u8],
    capacity: usize,
    store: Option<Store<'a>>,
}

impl<'a> Encoder<'a> {
    /// An encoder that goes on after the first `length` of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8], length: usize) -> Self {
        Self { capacity: bytes.len(), rest: &mut bytes[length..], store: None }
    }

    /// An encoder that hands `store` the payloads for which it has no room.
    pub fn with_store(bytes: &'a mut [u8], store: Store<'a>) -> Self {
        Self { store: Some(store), ..Self::new(bytes, 0) }
    }

    /// Appends what `encode` writes to a buffer. It runs again with more room for as long as it gives `None`.
    pub fn append_to(buffer: &mut Vec<u8>, encode: impl Fn(&mut Encoder) -> Option<()>) {
        let (start, mut room) = (buffer.len(), 256);
        loop {
            buffer.resize(start + room, 0);
            let mut encoder = Encoder::new(buffer, start);
            if encode(&mut encoder).is_some() {
                let length = encoder.length();
                return buffer.truncate(length);
            }
            room *= 4;
        }
    }

    /// How many of the bytes are used.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.capacity - self.rest.len()
    }

    /// A number.
    #[inline(always)]
    pub fn word(&mut self, value: u64) -> Option<()> {
        self.tagged(value, 0)
    }

    /// Two numbers.
    #[inline(always)]
    pub fn pair(&mut self, first: u64, second: u64) -> Option<()> {
        self.word(first)?;
        self.word(second)
    }

    /// A number, such as an address, and the memory that belongs to it.
    #[inline(always)]
    pub fn memory(&mut self, value: u64, Payload { bytes, is_cut }: Payload) -> Option<()> {
        let flags = if is_cut { HAS_PAYLOAD | IS_CUT } else { HAS_PAYLOAD };
        if let Some(store) = self.store
            && bytes.len() + ROOM_FOR_WORDS > self.rest.len()
        {
            let Stored { number, length } = store(bytes)?;
            self.tagged(value, flags | IS_STORED)?;
            return self.pair(length, number.into());
        }
        self.tagged(value, flags)?;
        self.word(bytes.len() as u64)?;
        self.raw(bytes)
    }

    /// A number, and a name that belongs to it. The name is cut long before it could fill a block.
    pub fn text(&mut self, value: u64, text: &[u8]) -> Option<()> {
        self.memory(value, Payload { bytes: &text[..text.len().min(MAX_TEXT)], is_cut: text.len() > MAX_TEXT })
    }

    /// Words that another encoder has written.
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) -> Option<()> {
        let room = self.rest.split_off_mut(..bytes.len())?;
        // Most payloads are one number, and a copy of a known size needs no call.
        match bytes.len() {
            4 => room[..4].copy_from_slice(&bytes[..4]),
            8 => room[..8].copy_from_slice(&bytes[..8]),
            _ => room.copy_from_slice(bytes),
        }
        Some(())
    }

    #[inline(always)]
    fn tagged(&mut self, value: u64, flags: u8) -> Option<()> {
        let [tag, body @ ..] = self.rest.first_chunk_mut::<WORD_ROOM>()?;
        // Most words are small. A branch lets the processor go on to the next word before it has counted this one's bytes.
        let size = match value {
            0 => 0,
            1..=0xFF => 1,
            // On plain x86-64, counting leading zeros takes AMD's processors several times as long.
            _ => 8 - value.swap_bytes().trailing_zeros() / 8,
        };
        *tag = size as u8 | flags;
        body.copy_from_slice(&value.to_le_bytes());
        self.rest.split_off_mut(..1 + size as usize)?;
        Some(())
    }
}

/// Reads words. Each method gives `None` where the bytes are not what it reads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    #[inline]
    pub fn word(&mut self) -> Option<u64> {
        let (tag, rest) = self.0.split_first()?;
        let size = usize::from(tag & 0xF);
        let (body, after) = rest.split_at_checked(size).filter(|_| size <= 8)?;
        self.0 = after;
        Some(match rest.first_chunk() {
            Some(&eight) => u64::from_le_bytes(eight) & ((1_u128 << (8 * size)) - 1) as u64,
            None => body.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
        })
    }

    #[inline(always)]
    pub fn argument(&mut self) -> Option<Argument<'a>> {
        let (tag, bits) = (*self.0.first()?, self.word()?);
        if tag & HAS_PAYLOAD == 0 {
            return Some(Argument { bits, payload: None, stored: None });
        }
        let length = self.word()?;
        let (bytes, stored) = match tag & IS_STORED {
            0 => (self.0.split_off(..length.try_into().ok()?)?, None),
            _ => (&[][..], Some(Stored { number: self.word()?.try_into().ok()?, length })),
        };
        Some(Argument { bits, payload: Some(Payload { bytes, is_cut: tag & IS_CUT != 0 }), stored })
    }

    /// A number, and the name that belongs to it.
    pub fn text(&mut self) -> Option<(u64, &'a [u8])> {
        let Argument { bits, payload, .. } = self.argument()?;
        Some((bits, payload.map(|payload| &payload.bytes[..payload.bytes.len().min(MAX_TEXT)])?))
    }

    /// Skips `count` numbers, and returns a decoder for them.
    pub fn words(&mut self, count: u64) -> Option<Self> {
        let start = *self;
        (0..count).try_for_each(|_| self.word().map(drop))?;
        Some(start.up_to(*self))
    }

    /// Skips `count` arguments. Returns a decoder for them, and whether any is stored out of line.
    #[inline]
    pub fn arguments(&mut self, count: usize) -> Option<(Self, bool)> {
        let (start, mut has_stored) = (*self, false);
        for _ in 0..count {
            has_stored |= self.argument()?.stored.is_some();
        }
        Some((start.up_to(*self), has_stored))
    }

    /// The same for a call's outputs, which a word of 0 ends.
    #[inline]
    pub fn outputs(&mut self) -> Option<(Self, bool)> {
        let (start, mut has_stored) = (*self, false);
        loop {
            match self.argument()? {
                Argument { bits: 0, .. } => return Some((start.up_to(*self), has_stored)),
                output => has_stored |= output.stored.is_some(),
            }
        }
    }

    fn up_to(self, rest: Self) -> Self {
        Self(&self.0[..self.0.len() - rest.0.len()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_of_word_reads_back_and_takes_no_spare_byte() {
        for (value, size) in (0..64).map(|bit| (1_u64 << bit, 2 + bit / 8)).chain([(0, 1), (u64::MAX, 9)]) {
            let mut bytes = [0xFF; 16];
            let mut encoder = Encoder::new(&mut bytes, 0);
            encoder.word(value).unwrap();
            assert_eq!(encoder.length(), size);
            assert_eq!([size, 16].map(|end| Decoder(&bytes[..end]).word()), [Some(value); 2]);
            assert_eq!(Decoder(&bytes[..size - 1]).word(), None);
        }
    }

    #[test]
    fn a_payload_needs_room_or_a_store_and_keeps_its_mark() {
        let payload = Payload { bytes: &[7; 20], is_cut: true };
        assert_eq!(Encoder::new(&mut [0; 22], 0).memory(0, payload), None);
        let mut bytes = [0; 23];
        Encoder::new(&mut bytes, 0).memory(0, payload).unwrap();
        assert_eq!(Decoder(&bytes).argument().unwrap().payload, Some(payload));
        assert!(Decoder(&bytes[..22]).argument().is_none());

        let store = |bytes: &[u8]| Some(Stored { number: 3, length: bytes.len() as u64 });
        Encoder::with_store(&mut bytes, &store).memory(0, payload).unwrap();
        assert_eq!(Decoder(&bytes).argument().unwrap().stored, Some(Stored { number: 3, length: 20 }));
    }
}
