//! What is checked for each command, worked out once from its roles.

use crate::{
    objects::{self, Action},
    work::WorkPlan,
};
use clforge::{
    layer::Call,
    sys::meta::{Command, Handle, Info, Kind, Length, ParamRole, QUERIES, Query, Role},
};
use clforge_cltrace::handle_in;
use clforge_explain::{self as explain, SetArgument};

/// The kinds of command that programs call most have a way of their own through the checker.
pub enum Path {
    /// It sets an argument of the kernel that it takes first.
    SetArgument(SetArgument),
    /// It retains or releases its only argument.
    Reference,
    /// It answers a query about single objects. These are the position of the query's name, and the queries that
    /// are answered with handles.
    Query {
        name: usize,
        handle_answers: Box<[HandleAnswer]>,
    },
    /// It enqueues or waits.
    Work(WorkPlan),
    Other,
}

/// A query that is answered with handles. Other numbers than its name are positions of parameters.
pub struct HandleAnswer {
    pub name: u64,
    pub kind: Handle,
    pub is_list: bool,
    pub output: usize,
    pub room: usize,
    pub written: usize,
}

impl HandleAnswer {
    fn all(info: &Info) -> Option<Box<[Self]>> {
        let group = info.params[info.query?].ty.name;
        let output = info.params.iter().position(|param| param.written.is_some())?;
        let (Length::Param(room), Some(written)) = (info.params[output].length, info.params[output].written) else {
            return None;
        };
        let answer = |query: &Query| {
            let (name, is_list) = (query.value as u64, matches!(query.answer.kind, Kind::Array(..)));
            Some(Self { name, kind: handle_in(query.answer)?, is_list, output, room, written })
        };
        Some(QUERIES.iter().filter(|query| query.group == group).filter_map(answer).collect())
    }
}

pub struct Plan {
    pub path: Path,
    pub objects: objects::Plan,
    pub rules: explain::Plan,
    /// Whether its first argument is an event.
    pub is_about_event: bool,
    /// Whether it puts a launch in a command buffer.
    pub records_launch: bool,
    /// Whether it registers a callback for its first argument's end.
    pub has_end_callback: bool,
    /// Whether it runs the compiler, which can crash on its input.
    pub builds: bool,
    /// Whether it flushes the queue that it takes first.
    pub flushes: bool,
}

impl Plan {
    pub fn of(command: Command) -> Self {
        let (info, objects) = (command.info(), objects::Plan::of(command));
        let takes_one_handle_first = matches!(*objects.inputs, [input] if input.position == 0);
        let path = match objects.action {
            _ if let Some(positions) = SetArgument::of(info) => Path::SetArgument(positions),
            Action::Retain | Action::Release if takes_one_handle_first => Path::Reference,
            Action::Query { name } if objects.inputs.iter().all(|input| input.count.is_none()) => {
                Path::Query { name, handle_answers: HandleAnswer::all(info).unwrap_or_default() }
            }
            _ => WorkPlan::of(command).map_or(Path::Other, Path::Work),
        };
        let builds = info.has(Role::Builds);
        let has_end_callback = info.position(ParamRole::EndCallback).is_some();
        Self {
            path,
            objects,
            rules: explain::Plan::of(command),
            is_about_event: info.position_of_handle(Handle::cl_event) == Some(0),
            records_launch: info.has(Role::Launches),
            has_end_callback,
            builds,
            flushes: info.has(Role::Flushes),
        }
    }

    /// Whether the call gives a callback that may use its object after the application has released that.
    #[inline(always)]
    pub fn has_callback(&self, call: &Call) -> bool {
        self.objects.callback.is_some_and(|callback| call.bits(callback) != 0)
    }
}
