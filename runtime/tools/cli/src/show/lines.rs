//! One line for each call, as text or as JSON.

use super::RecordPrinter;
use clforge::{
    print::Direction,
    sys::meta::{Command, Handle, Kind, ParamRole},
};
use clforge_cltrace::{
    CallRecord, DeviceSpan, Event, Outcome, Record,
    render::{self, NumberType},
};
use std::fmt::Write;

impl RecordPrinter<'_> {
    /// `0.001234567 t1 clFinish(command_queue=queue#1) = CL_SUCCESS (120 ns)`
    pub fn text_line(&mut self, event: &Event) {
        let duration = match &event.record {
            Record::Call(call) => {
                self.text_call(event.thread, call);
                match self.decodable(call).map(|command| (command.info(), command.info().returns.kind)) {
                    Some((_, Kind::Opaque)) => {}
                    // A command with no `errcode_ret` tells the program of a failure only by its null.
                    Some((info, Kind::Handle(_) | Kind::Pointer(_)))
                        if !call.has_failed() || info.errcode.is_none() =>
                    {
                        self.to.raw(" = ");
                        self.to.scalar(info.returns, call.result, Direction::Output);
                    }
                    _ => {
                        self.to.raw(" = ");
                        self.to.status(call.status);
                    }
                }
                call.duration
            }
            Record::Unfinished(call) => {
                self.text_call(event.thread, call);
                return self.to.raw(" did not return\n");
            }
            Record::Device(span) => {
                self.decimal(span.start, 9);
                self.to.raw(" queue#");
                self.to.number(span.queue);
                self.to.raw(" ran ");
                self.work(span);
                span.duration
            }
            Record::Entered(_) | Record::Note(_) => return,
        };
        self.to.raw(" (");
        self.to.number(duration);
        self.to.raw(" ns)\n");
    }

    fn text_call(&mut self, thread: u64, call: &CallRecord) {
        self.decimal(call.start, 9);
        self.to.raw(" t");
        self.to.number(thread);
        self.to.raw(" ");
        self.command_name(call.command);
        self.to.raw("(");
        self.arguments(call);
        self.to.raw(")");
    }

    pub fn json_line(&mut self, event: &Event) {
        match &event.record {
            Record::Call(call) | Record::Unfinished(call) => {
                self.json_start(call.command, call.start, call.duration);
                self.to.raw(r#","thread":"#);
                self.to.number(event.thread);
                self.to.raw(",");
                self.json_outcome(call);
            }
            Record::Device(span) => {
                self.json_start(span.command, span.start, span.duration);
                self.to.raw(r#","queue":"#);
                self.to.number(span.queue);
                for (key, text) in [(r#","device":"#, span.device), (r#","kernel":"#, span.kernel)] {
                    if !text.is_empty() {
                        self.to.raw(key);
                        self.to.word(&String::from_utf8_lossy(text));
                    }
                }
                self.device_details(span);
            }
            Record::Entered(_) | Record::Note(_) => return,
        }
        self.to.raw("}\n");
    }

    fn json_start(&mut self, command: usize, start: u64, duration: u64) {
        self.to.raw(r#"{"command":"#);
        self.command_name(command);
        self.to.raw(r#","start_ns":"#);
        self.to.number(start);
        self.to.raw(r#","duration_ns":"#);
        self.to.number(duration);
    }

    /// The members `status`, `result` and `arguments`.
    pub fn json_outcome(&mut self, call: &CallRecord) {
        self.to.raw(r#""status":"#);
        match call.outcome {
            Outcome::Pending => self.to.raw(r#"null,"unfinished":true"#),
            Outcome::Succeeded | Outcome::Failed => self.to.status(call.status),
        }
        let has_result = |command: &Command| matches!(command.info().returns.kind, Kind::Handle(_) | Kind::Pointer(_));
        if let Some(command) = self.decodable(call).filter(has_result)
            && call.outcome != Outcome::Pending
        {
            self.to.raw(r#","result":"#);
            self.to.scalar(command.info().returns, call.result, Direction::Output);
        }
        if self.header.has_arguments {
            self.to.raw(r#","arguments":{"#);
            self.arguments(call);
            self.to.raw("}");
        }
    }

    /// The members that only some commands on a device have, each after a comma.
    pub fn device_details(&mut self, span: &DeviceSpan) {
        for (key, number) in
            [("thread", span.thread), ("delay_ns", span.delay), ("build", span.build), ("bytes", span.bytes)]
        {
            if number != 0 {
                let _ = write!(self.to.out, r#","{key}":{number}"#);
            }
        }
        if span.size.dimensions != 0 {
            let _ = write!(self.to.out, r#","work_size":"{}""#, span.size);
        }
    }

    /// What a device ran: a kernel, or else the command.
    pub fn work(&mut self, span: &DeviceSpan) {
        match span.kernel {
            [] => self.command_name(span.command),
            kernel => self.to.word(&String::from_utf8_lossy(kernel)),
        }
    }

    /// A whole number of small units, as a decimal number of units that are 10^`places` times as large.
    pub fn decimal(&mut self, number: u64, places: u32) {
        let unit = 10_u64.pow(places);
        self.to.number(number / unit);
        self.to.raw(".");
        // Behind a 1, the fraction keeps its leading zeros.
        self.to.raw(&itoa::Buffer::new().format(unit + number % unit)[1..]);
    }

    fn command_name(&mut self, command: usize) {
        match self.known[command] {
            Some(known) => self.to.identifier(known.name()),
            None => self.to.word(&self.header.commands[command].name),
        }
    }

    fn decodable(&self, call: &CallRecord) -> Option<Command> {
        self.known[call.command].filter(|_| self.header.has_arguments)
    }

    /// The type of the kernel's parameter that the call sets, if it sets one to a number whose type the trace has.
    fn parameter_type(&self, command: Command, call: &CallRecord) -> Option<NumberType> {
        let bits = |position: Option<usize>| Some(call.arguments().nth(position?)?.bits);
        let index = bits(command.info().position(ParamRole::ArgumentIndex))?;
        NumberType::named(
            self.to.names.parameter_type(bits(command.info().position_of_handle(Handle::cl_kernel))?, index)?,
        )
    }

    fn arguments(&mut self, call: &CallRecord) {
        match self.decodable(call) {
            Some(command) => {
                let parameter = self.parameter_type(command, call);
                render::arguments_with_type(&mut self.to, command, call, parameter);
            }
            None => render::plain_arguments(&mut self.to, &self.header.commands[call.command], call),
        }
    }
}
