//! What a replay needs of programs beyond their calls: included files, binaries, and which source a binary came from.

use crate::{notes::Notes, pointer};
use clforge::{
    layer::{Call, Next},
    query::{self, Query, group},
    sys::{
        CL_PROGRAM_BINARIES, CL_PROGRAM_SOURCE,
        meta::{Command, Handle, Kind, Type},
    },
};
use clforge_capture_format::{RecordedCall, data::hash, topic};
use clforge_support::{
    includes::{self, Expanded},
    memory, queries,
};

/// Before a build, records the program's source with the files that it includes, if it includes any.
/// An error says why the build may need a file that is not in the capture.
pub fn note_source(notes: &Notes, next: &Next, build: &RecordedCall) -> Result<(), String> {
    let source_of = |program| {
        // The answer is kept as bytes, since a source need not be UTF-8.
        let question = Query::<group::cl_program_info, _>::bytes(CL_PROGRAM_SOURCE);
        // SAFETY: the program is about to pass the same handle to the driver, which treats a bad one alike in both calls.
        let mut source = unsafe { queries::answer(next, pointer(program), question) }.unwrap_or_default();
        source.retain(|&byte| byte != 0);
        source
    };
    let program = build.handle(Handle::cl_program);
    if program == 0 {
        return Ok(());
    }
    let headers: Vec<_> = header_names(build).zip(build.handles(Handle::cl_program).map(source_of)).collect();
    let Expanded { source, doubt } = includes::expand(&source_of(program), build.text(), &headers)?;
    if let Some(source) = source {
        notes.write(topic::SOURCE, &[program], &notes.snapshot_of_bytes(&source).0);
    }
    doubt.map_or(Ok(()), Err)
}

/// The names of the headers that a compilation is given as programs.
fn header_names(build: &RecordedCall) -> impl Iterator<Item = &[u8]> {
    let is_list_of_strings = |ty: &Type| {
        matches!(ty.pointee().and_then(|element| element.pointee()).map(|character| character.kind), Some(Kind::Char))
    };
    let position = build.info().params.iter().position(|param| is_list_of_strings(param.ty));
    position.and_then(|position| build.bytes(position)).unwrap_or_default().split(|&byte| byte == 0)
}

/// Records the binary of a new program. A replay has one device, so it takes that of the first.
pub fn note_binary(notes: &Notes, call: &RecordedCall) -> Result<(), String> {
    let mut lists =
        call.info().params.iter().enumerate().filter_map(|(list, param)| Some((list, param.element_lengths?)));
    let first = lists.next().and_then(|(binaries, lengths)| call.list(binaries).zip(call.list(lengths)).next());
    let snapshot = first.and_then(|(address, length)| notes.snapshot_of_run(address, length));
    notes.write(topic::INPUT, &[notes.new_transfer_number()], &snapshot.ok_or("its binary cannot be read")?.0);
    Ok(())
}

/// After a query of a program's binaries, records their hashes. A program that is later made from one has this source.
pub fn note_exports(notes: &Notes, next: &Next, call: &Call) {
    debug_assert_eq!(call.command(), Command::clGetProgramInfo);
    let (program, name, answer) = (call.bits(0), call.bits(1), call.bits(3));
    if name != u64::from(CL_PROGRAM_BINARIES) || answer == 0 {
        return;
    }
    // SAFETY: the driver has just accepted the program.
    let sizes = unsafe { queries::answer(next, pointer(program), query::CL_PROGRAM_BINARY_SIZES) }.unwrap_or_default();
    for (address, size) in memory::words(answer, size_of::<usize>(), sizes.len()).zip(sizes) {
        let mut binary = Vec::new();
        if address != 0 && size != 0 && memory::append(address, size, &mut binary) {
            let hash = hash(&binary);
            notes.write(topic::EXPORT, &[program, hash as u64, (hash >> 64) as u64], &[]);
        }
    }
}
