//! Format 2: finding its chunks, and decoding its records.

use super::{
    calls::RawRecord,
    index::{Block, Damage, Ending, Extent, Index},
    load,
};
use crate::{
    CallRecord, DeviceSpan, Header, Note, Record, Stamp,
    chunk::{self, ChunkHeader, HEADER_SIZE},
    live,
    record::{kind, status_in},
    words::Decoder,
};
use std::{collections::BTreeMap, fs::File, io};

/// After damage, the next chunk is looked for in this many bytes, and at most this often. A failed write leaves
/// less than one chunk of debris, so this is ample, and it bounds the time that a file of junk can take.
const SEARCH_WINDOW: usize = 2 * chunk::MAX_BODY;
const MAX_SEARCHES: usize = 256;

/// Finds and checks the chunks from `offset` on, which is the end of the header.
pub fn index(file: &File, mut offset: u64, live: Option<&File>) -> io::Result<Index> {
    let (mut streams, mut pieces, mut damage) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), Damage::default());
    // The live file comes first: what a running process moves out of it meanwhile is then found in the trace.
    let mut live_blocks = Vec::new();
    if let Some(live) = live {
        (damage.ending, damage.stopped_early) = (Ending::Open, live::has_stopped(live)?);
        live::for_each_chunk(live, &mut vec![0; live::BLOCK_SIZE], |chunk| {
            live_blocks.extend(ChunkHeader::parse(chunk).map(|header| (header, chunk[HEADER_SIZE..].to_vec())));
            Ok(())
        })?;
    }

    let (file_length, mut bytes, mut searches) = (file.metadata()?.len(), Vec::new(), 0);
    let (mut flawed, mut last_cut_short) = (Vec::new(), None);
    while offset < file_length {
        load(file, offset, HEADER_SIZE, &mut bytes)?;
        let header = ChunkHeader::parse(&bytes);
        if let Some(header) = header {
            load(file, offset, header.size(), &mut bytes)?;
        }
        let body = Extent { offset: offset + HEADER_SIZE as u64, length: bytes.len().saturating_sub(HEADER_SIZE) };
        match header {
            Some(header) if bytes.len() == header.size() && chunk::is_intact(&bytes) => {
                match header.kind {
                    chunk::RECORDS => streams.entry(header.key).or_default().push((header.place, Block::InTrace(body))),
                    chunk::DATA => _ = pieces.insert((header.key, header.place), body),
                    chunk::END if damage.ending == Ending::Exited => {}
                    chunk::END => {
                        damage.ending = if header.key & chunk::EXITED != 0 { Ending::Exited } else { Ending::Abrupt };
                        damage.stopped_early = header.key & chunk::STOPPED_EARLY != 0;
                    }
                    _ => flawed.push((offset, None)),
                }
                offset += header.size() as u64;
            }
            _ => {
                let is_cut_short = header.is_some_and(|header| bytes.len() < header.size());
                searches += 1;
                load(file, offset + 1, SEARCH_WINDOW, &mut bytes)?;
                let next_chunk = bytes.windows(chunk::MAGIC.len()).position(|window| window == chunk::MAGIC);
                // The end of the process cuts short what its other threads are writing. Such a write is shorter than
                // its header says, which tells it from junk and from a chunk that was overwritten.
                let has_exited = damage.ending == Ending::Exited;
                let written = next_chunk.map_or(file_length - offset, |distance| 1 + distance as u64);
                let is_cut_by_exit = has_exited && written < header.map_or(HEADER_SIZE, |header| header.size()) as u64;
                if !is_cut_by_exit {
                    flawed.push((offset, header));
                }
                if next_chunk.is_none() && (is_cut_short || file_length - offset < HEADER_SIZE as u64) {
                    last_cut_short = Some(offset);
                }
                match (next_chunk, header) {
                    (Some(distance), _) if searches <= MAX_SEARCHES => offset += 1 + distance as u64,
                    // The file ends inside this chunk. Its records cannot be checked, but they are likely right.
                    (None, Some(header)) if is_cut_short && header.kind == chunk::RECORDS && !has_exited => {
                        streams.entry(header.key).or_default().push((header.place, Block::InTrace(body)));
                        break;
                    }
                    _ => break,
                }
            }
        }
    }
    // A trace that has its end has all of its live file too.
    if damage.ending == Ending::Open {
        for (header, records) in live_blocks {
            streams.entry(header.key).or_default().push((header.place, Block::Live(records)));
        }
    }
    // A kill or a full disk can cut a write short. That costs nothing if the same block is whole in another place.
    let has_twin = |header: ChunkHeader| {
        let is_twin =
            |(place, block): &(u32, Block)| *place == header.place && block.length() >= header.length as usize;
        header.kind == chunk::RECORDS && streams.get(&header.key).is_some_and(|blocks| blocks.iter().any(is_twin))
    };
    damage.damaged_at = flawed.into_iter().find(|(_, header)| !header.is_some_and(has_twin)).map(|(offset, _)| offset);
    damage.is_only_cut = damage.damaged_at == last_cut_short;
    Ok(Index::new(streams, pieces, damage))
}

/// The next record, and its stamp.
#[inline]
pub fn decode<'a>(
    header: &Header,
    decoder: &mut Decoder<'a>,
    last: Stamp,
    thread: &mut u64,
) -> Option<(Stamp, RawRecord<'a>)> {
    let mut kind = decoder.word()?;
    if kind == kind::THREAD {
        (*thread, kind) = (decoder.word()?, decoder.word()?);
    }
    let mut record = match kind {
        kind::NOTE => {
            let (count, topic) = decoder.text()?;
            let (numbers, argument) = (decoder.words(count)?, decoder.argument()?);
            let bytes = argument.payload.map_or(&[][..], |payload| payload.bytes);
            RawRecord::Whole(Record::Note(Note { topic, numbers, bytes, stored: argument.stored }))
        }
        kind::DEVICE => {
            let span = DeviceSpan::decode(decoder)?;
            header.command_number(span.command as u64)?;
            RawRecord::Whole(Record::Device(span))
        }
        _ => {
            let (command, part) = kind::call_of(kind)?;
            decode_call(header, decoder, header.command_number(command)?, part)?
        }
    };
    let stamp =
        Stamp { order: last.order.wrapping_add(decoder.word()?), time: last.time.wrapping_add(decoder.word()?) };
    if let RawRecord::Whole(Record::Call(call)) = &mut record {
        call.start = stamp.time.checked_sub(call.duration)?;
    }
    Some((stamp, record))
}

#[inline]
fn decode_call<'a>(header: &Header, decoder: &mut Decoder<'a>, command: usize, part: u64) -> Option<RawRecord<'a>> {
    if part == kind::ENTRY {
        let (inputs, has_stored) = decoder.arguments(header.commands[command].params.len())?;
        return Some(RawRecord::Entry { command, inputs, has_stored });
    }
    let mut call = CallRecord::entered(command, 0, &[]).returned(status_in(decoder.word()?), 0, &[]);
    if part == kind::TIMING {
        call.duration = decoder.word()?;
        return Some(RawRecord::Whole(Record::Call(call)));
    }
    call.result = decoder.word()?;
    let has_stored;
    (call.outputs, has_stored) = decoder.outputs()?;
    Some(RawRecord::Exit { call, has_stored })
}
