//! What a trace says has happened.

use crate::{
    DeviceSpan, Stored,
    words::{Argument, Decoder},
};
use clforge::print::native_number;
use clforge::sys::{
    CL_SUCCESS, cl_int,
    meta::{Command, Handle, Kind, Param, QUERIES, Type},
};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

static ANSWERS: LazyLock<FxHashMap<(&str, u64), &Type>> =
    LazyLock::new(|| QUERIES.iter().rev().map(|query| ((query.group, query.value as u64), query.answer)).collect());

/// The first word of a record.
pub(crate) mod kind {
    pub const THREAD: u64 = 0;
    pub const NOTE: u64 = 1;
    pub const DEVICE: u64 = 2;
    /// The kinds below this are kept for records that are no calls.
    const FIRST_CALL: u64 = 9;

    /// The three kinds that each command has.
    pub const ENTRY: u64 = 0;
    pub const EXIT: u64 = 1;
    pub const TIMING: u64 = 2;

    #[inline(always)]
    pub fn of_call(command: u64, part: u64) -> u64 {
        FIRST_CALL + 3 * command + part
    }

    /// The command and the part.
    #[inline]
    pub fn call_of(kind: u64) -> Option<(u64, u64)> {
        kind.checked_sub(FIRST_CALL).map(|number| (number / 3, number % 3))
    }
}

/// The topics of [`Note`]s that the trace's readers know.
pub mod topic {
    /// A new kernel. The number is its handle. The bytes are its function's name, and then each parameter's
    /// type after a NUL, if the driver tells them.
    pub const KERNEL: &str = "kernel";
    /// The program has fetched a function whose calls no layer can see. The bytes are its name.
    pub const UNSEEN: &str = "unseen";
}

/// A record's place among all those of its trace. Stamps compare by `order`, and then by `time`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// A counter that all threads share. Each call advances it as it returns, but for queries and the setting of
    /// arguments. So such a call comes before whatever the program did after it, even if the processors' clocks differ.
    pub order: u64,
    /// Nanoseconds since the recording began.
    pub time: u64,
}

/// Something that happened.
#[derive(Clone, Copy, Debug)]
pub enum Record<'a> {
    /// A call began. It has only its inputs, and comes again as one of the next two. Format 1 has none of these,
    /// and neither has a trace without arguments.
    Entered(CallRecord<'a>),
    /// A call returned.
    Call(CallRecord<'a>),
    /// A call never returned: it crashed or hung, or its thread was cancelled. Its duration runs to the last record.
    Unfinished(CallRecord<'a>),
    /// A device ran a command.
    Device(DeviceSpan<'a>),
    /// Any other fact.
    Note(Note<'a>),
}

/// A fact that a tool adds to a trace. A reader skips the topics that it does not know.
#[derive(Clone, Copy, Debug)]
pub struct Note<'a> {
    /// What the numbers and the bytes mean. See [`topic`].
    pub topic: &'a [u8],
    /// The bytes, unless they are `stored`.
    pub bytes: &'a [u8],
    /// Where the bytes are, if they were too many for a record. [`DataStore::read`](crate::DataStore::read) gives them.
    pub stored: Option<Stored>,
    pub(crate) numbers: Decoder<'a>,
}

impl<'a> Note<'a> {
    /// The numbers.
    pub fn numbers(&self) -> impl Iterator<Item = u64> + use<'a> {
        let mut decoder = self.numbers;
        std::iter::from_fn(move || decoder.word())
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It has not returned.
    Pending,
    /// It succeeded.
    Succeeded,
    /// It failed.
    Failed,
}

impl Outcome {
    /// How a call that gave this status has ended.
    #[inline]
    pub fn of(status: cl_int) -> Self {
        if status == CL_SUCCESS { Self::Succeeded } else { Self::Failed }
    }
}

/// A status as a word. Negated, the usual ones are short.
#[inline(always)]
pub(crate) fn status_word(status: cl_int) -> u64 {
    (status.wrapping_neg() as u32).into()
}

pub(crate) fn status_in(word: u64) -> cl_int {
    (word as cl_int).wrapping_neg()
}

/// A call. Times are nanoseconds since the recording began.
#[derive(Clone, Copy, Debug)]
pub struct CallRecord<'a> {
    /// The command's place in the trace's header.
    pub command: usize,
    /// When the call began.
    pub start: u64,
    /// How long it took.
    pub duration: u64,
    /// How it ended.
    pub outcome: Outcome,
    /// Its status. It is `CL_SUCCESS` until the call returns.
    pub status: cl_int,
    /// The bits of what it returned, if the trace has arguments.
    pub result: u64,
    /// A word for each parameter.
    pub(crate) inputs: Decoder<'a>,
    /// A word for each output that was written, in the parameters' order: its position plus 1, with the payload.
    pub(crate) outputs: Decoder<'a>,
}

impl<'a> CallRecord<'a> {
    /// A call that has begun. `inputs` is what an [`Encoder`](crate::Encoder) has written for its parameters.
    #[inline]
    pub fn entered(command: usize, start: u64, inputs: &'a [u8]) -> Self {
        let (inputs, outputs) = (Decoder(inputs), Decoder::default());
        Self { command, start, duration: 0, outcome: Outcome::Pending, status: CL_SUCCESS, result: 0, inputs, outputs }
    }

    /// The call, once it has returned. `outputs` is what an [`Encoder`](crate::Encoder) has written for those.
    pub fn returned(self, status: cl_int, result: u64, outputs: &'a [u8]) -> Self {
        Self { outcome: Outcome::of(status), status, result, outputs: Decoder(outputs), ..self }
    }

    /// One for each parameter, if the trace has arguments.
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let (mut inputs, mut outputs) = (self.inputs, self.outputs);
        let mut output = outputs.argument();
        (1..).map_while(move |ordinal| {
            let mut argument = inputs.argument()?;
            if let Some(written) = output.take_if(|output| output.bits == ordinal) {
                (argument.payload, output) = (written.payload, outputs.argument());
            }
            Some(argument)
        })
    }

    /// The handles that the call returned or wrote. `command` must be the record's.
    pub fn handles_out(&self, command: Command) -> impl Iterator<Item = (Handle, u64)> + use<'a> {
        let info = command.info();
        let returned = if let Kind::Handle(kind) = info.returns.kind { Some((kind, self.result)) } else { None };
        // Most commands write no handle, and their arguments need not be decoded.
        let writes_handles = |param: &Param| param.is_output && param.ty.pointee().and_then(handle_in).is_some();
        let params =
            if !self.outputs.0.is_empty() && info.params.iter().any(writes_handles) { info.params } else { &[] };
        let outputs = params.iter().zip(self.arguments()).filter(|(param, _)| param.is_output);
        let written = outputs.filter_map(|(param, argument)| handles(param.ty.pointee()?, argument));
        // A link that fails still returns a program, for its log. Outputs are only kept on success.
        returned.into_iter().chain(written.flatten()).filter(|&(_, address)| address != 0)
    }

    /// The type of the answer, if the call is a query whose type is known.
    pub fn answer_type(&self, command: Command) -> Option<&'static Type> {
        let (info, position) = (command.info(), command.info().query?);
        ANSWERS.get(&(info.params[position].ty.name, self.arguments().nth(position)?.bits)).copied()
    }

    /// The handles that the call, a query, answered with.
    pub fn handles_answered(&self, command: Command) -> impl Iterator<Item = (Handle, u64)> + use<'a> {
        let answer = command.info().params.iter().zip(self.arguments()).find(|(param, _)| param.written.is_some());
        self.answer_type(command)
            .zip(answer)
            .and_then(|(ty, (_, argument))| handles(ty, argument))
            .into_iter()
            .flatten()
    }

    /// Whether the call failed.
    pub fn has_failed(&self) -> bool {
        self.outcome == Outcome::Failed
    }
}

fn handles<'a>(ty: &Type, argument: Argument<'a>) -> Option<impl Iterator<Item = (Handle, u64)> + use<'a>> {
    let kind = handle_in(ty)?;
    Some(argument.payload?.bytes.chunks_exact(size_of::<usize>()).map(move |bytes| (kind, native_number(bytes))))
}

/// The type of the handles in a value of this type, if it is a handle or an array of them.
pub fn handle_in(ty: &Type) -> Option<Handle> {
    match ty.kind {
        Kind::Handle(kind) => Some(kind),
        Kind::Array(element, _) => handle_in(element),
        _ => None,
    }
}
