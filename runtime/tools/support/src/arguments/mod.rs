//! Copies a call's arguments, and what they point to. All that it knows of a command comes from `meta`.
//!
//! Inputs are read before the call: a callback may free them before it returns, and it may never return.

mod mipmaps;
mod shape;

use crate::{for_each_command, memory, process::PerProcess};
use clforge::{
    layer::Call,
    print::{Payload, nested_terminator},
    properties,
    sys::{
        CL_SUCCESS, cl_int,
        meta::{Command, Role},
    },
};
use clforge_cltrace::{CallRecord, Encoder};
use shape::{Count, Output, Shape, Terminated};
use std::{cell::Cell, ptr};

/// The most bytes that are kept of a source, an intermediate form or an answer, and of any other argument.
/// Only a wrong count makes one of the others so long, and a program may repeat that call very often.
const MAX_BULK: usize = 256 << 20;
const MAX_OTHER: usize = 1 << 20;

const POINTER: usize = size_of::<usize>();

/// Where a command's arguments point, and how far.
#[derive(Debug)]
pub struct Layout {
    /// Whether the order of its calls among other threads' must be exact. Queries and the setting of arguments are
    /// most of all calls, and a launch orders what they did.
    pub may_affect_other_threads: bool,
    inputs: Box<[Shape]>,
    outputs: Box<[Output]>,
    /// An output array, and the optional output that says how much of it was filled.
    counted: Option<(usize, usize)>,
    new_memory: Option<mipmaps::NewMemory>,
    limit: usize,
}

/// What is known of a call that has been made.
#[derive(Clone, Copy, Debug)]
pub struct Returned {
    /// Its status.
    pub status: cl_int,
    /// The count of an output array, where the application did not ask for it.
    lent_count: Option<u64>,
}

impl Layout {
    /// The layout of a command.
    pub fn of(command: Command) -> Self {
        let (info, positions) = (command.info(), 0..command.info().params.len());
        Self {
            may_affect_other_threads: info.query.is_none() && !info.has(Role::SetsArgument),
            inputs: positions.clone().map(|position| Shape::of(info, position)).collect(),
            outputs: positions.clone().filter_map(|position| Output::of(info, position)).collect(),
            counted: positions.clone().find_map(|array| Some((array, info.params[array].written?))),
            new_memory: mipmaps::NewMemory::of(info),
            limit: if info.has(Role::Makes) || info.query.is_some() { MAX_BULK } else { MAX_OTHER },
        }
    }

    /// Writes a word for each parameter, with at most `limit` bytes of what each input points to.
    #[inline(always)]
    pub fn encode_inputs(&self, call: &Call, encoder: &mut Encoder, limit: usize) -> Option<()> {
        let limit = limit.min(self.limit);
        for (shape, bits) in self.inputs.iter().zip(call.all_bits()) {
            match *shape {
                Shape::Value => encoder.word(bits),
                _ if bits == 0 => encoder.word(0),
                Shape::Array { count, size } => {
                    let wanted = count.in_call(call).saturating_mul(size);
                    memory::with(
                        bits,
                        wanted.min(limit),
                        #[inline(always)]
                        |bytes| encoder.memory(bits, Payload { bytes, is_cut: bytes.len() < wanted }),
                    )
                }
                Shape::Terminated(terminated) => {
                    let (bytes, is_cut) = terminated.read(call, bits, limit);
                    encoder.memory(bits, Payload { bytes: &bytes, is_cut })
                }
            }?;
        }
        Some(())
    }

    /// Makes the call, unless it has been made or failed. Where the application does not ask how long an answer is, this does.
    #[inline(always)]
    pub fn proceed(&self, call: &mut Call) -> Returned {
        let count = Cell::new(0_u64);
        let lent = match self.counted {
            Some((array, count)) if call.bits(array) != 0 && call.bits(count) == 0 && call.status().is_none() => {
                Some(count)
            }
            _ => None,
        };
        if let Some(position) = lent {
            // SAFETY: the parameter is an optional output of at most eight bytes, and gets its null back below.
            unsafe { call.replace(position, count.as_ptr()) };
        }
        let status = call.proceed();
        if let Some(position) = lent {
            // SAFETY: this is the application's own argument.
            unsafe { call.replace(position, ptr::null_mut::<u64>()) };
        }
        if let Some(new_memory) = self.new_memory {
            new_memory.note(call);
        }
        Returned { status, lent_count: lent.map(|_| count.get()) }
    }

    /// Writes what the call has written through its pointers, with at most `limit` bytes of each, and the end of that list.
    #[inline(always)]
    pub fn encode_outputs(&self, call: &Call, returned: Returned, encoder: &mut Encoder, limit: usize) -> Option<()> {
        for output in &self.outputs {
            let address = call.bits(output.position);
            if address != 0 && (returned.status == CL_SUCCESS || output.is_written_on_failure) {
                let wanted = returned.elements_written(call, output).saturating_mul(output.size);
                memory::with(
                    address,
                    wanted.min(limit).min(self.limit),
                    #[inline(always)]
                    |bytes| encoder.output(output.position, Payload { bytes, is_cut: bytes.len() < wanted }),
                )?;
            }
        }
        encoder.end_outputs()
    }
}

impl Returned {
    /// How many elements the call has put in the command's output array, if it has one whose count it tells.
    pub fn written_count(self, call: &Call, layout: &Layout) -> usize {
        let counted = layout.outputs.iter().find(|output| output.written.is_some() && call.bits(output.position) != 0);
        counted.map_or(0, |output| self.elements_written(call, output))
    }

    #[inline(always)]
    fn elements_written(self, call: &Call, output: &Output) -> usize {
        let room = output.room.in_call(call);
        let written = match (output.written, self.lent_count) {
            (None, _) => None,
            // The driver wrote the first bytes of our variable.
            (Some((_, size)), Some(lent)) if cfg!(target_endian = "big") => Some(lent >> (64 - 8 * size)),
            (Some(_), Some(lent)) => Some(lent),
            (Some((position, size)), None) => memory::word(call.bits(position), size),
        };
        written.map_or(room, |written| room.min(written as usize))
    }
}

impl Count {
    #[inline(always)]
    fn in_call(self, call: &Call) -> usize {
        match self {
            Self::Fixed(count) => count,
            Self::Param(count) => call.bits(count) as usize,
            Self::Origin { image } => 3 + usize::from(mipmaps::has_level_as_fourth_element(call.bits(image))),
        }
    }
}

impl Terminated {
    /// The bytes as a trace holds them, and whether they are cut.
    #[inline(never)]
    fn read(self, call: &Call, address: u64, limit: usize) -> (Vec<u8>, bool) {
        match self {
            Self::String => memory::string(address, limit),
            Self::Strings { count, lengths } => {
                strings(address, call.bits(count) as usize, lengths.map_or(0, |lengths| call.bits(lengths)), limit)
            }
            Self::Properties { size } => property_list(address, size, limit.min(MAX_OTHER)),
        }
    }
}

/// The strings of a list, each with a NUL after it. A string whose length is 0 or not given ends at its own NUL.
fn strings(list: u64, count: usize, lengths: u64, limit: usize) -> (Vec<u8>, bool) {
    let mut joined = Vec::new();
    for offset in (0..count as u64).map(|index| index * POINTER as u64) {
        let length = if lengths == 0 { Some(0) } else { memory::word(lengths.wrapping_add(offset), POINTER) };
        let room = limit.saturating_sub(joined.len());
        let is_whole = match (memory::word(list.wrapping_add(offset), POINTER), length) {
            (Some(string @ 1..), Some(0)) if room > 0 => {
                let (bytes, is_cut) = memory::string(string, room);
                joined.extend(bytes);
                !is_cut
            }
            (Some(string @ 1..), Some(length)) if room > 0 => {
                memory::append(string, room.min(length as usize), &mut joined) && length as usize <= room
            }
            _ => return (joined, true),
        };
        joined.push(0);
        if !is_whole {
            return (joined, true);
        }
    }
    (joined, false)
}

/// The keys and values of a property list, without the key that ends it.
fn property_list(address: u64, size: usize, limit: usize) -> (Vec<u8>, bool) {
    let terminator = |key| nested_terminator(key, size);
    let last = properties::walk(memory::words(address, size, limit / size), terminator).last();
    let count =
        last.map_or(0, |last| last.position + 1 + last.values.len() + usize::from(terminator(last.key).is_some()));
    let is_cut = memory::word(address + (count * size) as u64, size) != Some(0);
    (memory::with(address, count * size, <[u8]>::to_vec), is_cut)
}

/// A call with its own copy of what its arguments point to, for a tool that writes no trace.
pub struct CallCopy {
    command: Command,
    inputs: Vec<u8>,
    outputs: Vec<u8>,
    returned: Option<(Returned, u64)>,
}

fn layout_of(command: Command) -> &'static Layout {
    static LAYOUTS: PerProcess<Box<[Layout]>> = PerProcess::new();
    &LAYOUTS.get_or_init(|| for_each_command(Layout::of))[command as usize]
}

impl CallCopy {
    /// Copies a call that has not been made yet, with at most `limit` bytes of what each input points to.
    pub fn of_inputs(call: &Call, limit: usize) -> Self {
        let mut inputs = Vec::new();
        Encoder::append_to(&mut inputs, |encoder| layout_of(call.command()).encode_inputs(call, encoder, limit));
        Self { command: call.command(), inputs, outputs: Vec::new(), returned: None }
    }

    /// Makes the call, unless it has been made or failed, and copies all its outputs.
    pub fn proceed(&mut self, call: &mut Call) -> cl_int {
        let layout = layout_of(self.command);
        let returned = layout.proceed(call);
        self.outputs.clear();
        Encoder::append_to(&mut self.outputs, |encoder| layout.encode_outputs(call, returned, encoder, usize::MAX));
        self.returned = Some((returned, call.result_bits()));
        returned.status
    }

    /// The command.
    pub fn command(&self) -> Command {
        self.command
    }

    /// The call, as far as it has got.
    pub fn record(&self) -> CallRecord<'_> {
        let entered = CallRecord::entered(self.command as usize, 0, &self.inputs);
        match self.returned {
            Some((returned, result)) => entered.returned(returned.status, result, &self.outputs),
            None => entered,
        }
    }
}
