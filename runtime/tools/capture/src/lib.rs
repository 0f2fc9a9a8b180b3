//! The layer behind `clforge capture`: the trace of every call, and beside it the data that a replay needs.
//!
//! Host memory is read after its call has succeeded, when the driver has accepted its pointer and its size. Nothing
//! here waits, so a program that works without the layer cannot hang under it.

mod held_event;
mod host_backed;
mod notes;
mod pending;
mod programs;
mod progress;
mod shared_memory;
mod transfers;

use clforge::{
    layer::{Call, Hooks, Next},
    query,
    sys::{
        meta::{Command, Handle, ParamRole, Role},
        *,
    },
};
use clforge_capture_format::{RecordedCall, Treatment, topic};
use clforge_cltrace::files::Tool;
use clforge_support::{arguments::CallCopy, call_log::CallLog, for_each_command, life, process::PerProcess, queries};
use notes::Notes;
use std::{panic, ptr};

const TOOL: Tool = Tool { name: "capture", suffix: ".capture.cltrace" };

static PROCESS: PerProcess<Process> = PerProcess::new();

/// What the layer knows of one process.
#[derive(Default)]
struct Process {
    notes: Notes,
    pending: pending::Pending,
    callbacks: held_event::RunningCallbacks,
    later_events: progress::LaterEvents,
    maps: transfers::Maps,
    shared_memory: shared_memory::SharedMemory,
    host_backed: host_backed::HostBacked,
}

fn process() -> &'static Process {
    PROCESS.get_or_init(Process::default)
}

/// What the layer does for one command, beyond the trace.
#[derive(Clone, Copy)]
struct Plan {
    treatment: Treatment,
    is_followed_by_note: bool,
    /// Whether a call always lets the program learn that work has ended: it waits, or asks about an event.
    reveals_progress: bool,
    blocking_flag: Option<usize>,
    evidence: progress::Evidence,
}

struct Capture {
    log: CallLog,
    plans: Box<[Plan]>,
}

impl Default for Capture {
    fn default() -> Self {
        let plan = |command: Command| {
            let (info, treatment) = (command.info(), Treatment::of(command));
            let asks_about_event = info.query.is_some() && info.position_of_handle(Handle::cl_event).is_some();
            Plan {
                treatment,
                is_followed_by_note: treatment.is_followed_by_note(command),
                reveals_progress: info.has(Role::Waits) || asks_about_event,
                blocking_flag: info.position(ParamRole::Blocking),
                evidence: progress::Evidence::of(info),
            }
        };
        Self { log: CallLog::default(), plans: for_each_command(plan) }
    }
}

type EventCallback = unsafe extern "system" fn(cl_event, cl_int, *mut c_void);

clforge::layer! {
    impl Hooks for Capture {
        fn start(&mut self, _: &'static Next) -> Result<(), cl_int> {
            life::start(TOOL);
            process();
            Ok(())
        }

        #[inline(never)]
        fn around(&self, next: &Next, call: &mut Call) {
            life::around(call, |call| self.capture(process(), next, call));
        }

        unsafe fn clSetEventCallback(
            &self,
            next: &Next,
            event: cl_event,
            status: cl_int,
            callback: Option<EventCallback>,
            user_data: *mut c_void,
        ) -> cl_int {
            // SAFETY: either the application's arguments are passed on, or our callback with the box that it takes.
            // A driver that refuses the call never runs the callback, so the box is still ours then.
            unsafe {
                let Some(callback) = callback else { return next.clSetEventCallback(event, status, None, user_data) };
                let theirs = Box::into_raw(Box::new((callback, user_data)));
                let result = next.clSetEventCallback(event, status, Some(settle_and_call_back), theirs.cast());
                if result != CL_SUCCESS {
                    drop(Box::from_raw(theirs));
                }
                result
            }
        }
    }
}

/// A callback tells the program that work has ended, so its results are recorded before the program can change them.
///
/// # Safety
///
/// `theirs` must be a leaked box of the program's callback and its data. OpenCL calls each callback once.
unsafe extern "system" fn settle_and_call_back(event: cl_event, status: cl_int, theirs: *mut c_void) {
    let settle = || {
        let (process, event) = (process(), event.addr() as u64);
        if status == CL_COMPLETE {
            process.note_complete(event);
        }
        process.callbacks.during(event, status, || process.settle());
    };
    if panic::catch_unwind(|| life::unsanitized(settle)).is_err() {
        life::lose("the tool failed in an event's callback");
    }
    // SAFETY: the box is as required above, and the callback gets what the driver would have given it.
    unsafe {
        let (callback, user_data) = *Box::from_raw(theirs.cast::<(EventCallback, *mut c_void)>());
        callback(event, status, user_data);
    }
}

impl Capture {
    fn capture(&self, process: &'static Process, next: &Next, call: &mut Call) {
        let plan = self.plans[call.command() as usize];
        // No object is asked anything before one of these.
        if matches!(plan.treatment, Treatment::Build | Treatment::MakeQueue | Treatment::MakeMemory) {
            queries::note_all_platforms(next);
        }
        let (mut unmapped, mut includes, mut uses) = (None, Ok(()), Vec::new());
        match plan.treatment {
            Treatment::Build => includes = programs::note_source(&process.notes, next, &copy_of(call)),
            Treatment::SetUserEvent => {
                if call.bits(1) as cl_int != CL_COMPLETE {
                    process.later_events.forget();
                }
                process.note_late_inputs(call.bits(0));
            }
            Treatment::Unmap => {
                unmapped = process.before_unmap(&copy_of(call));
                uses = process.begin_uses(plan.treatment, call);
            }
            Treatment::Launch | Treatment::Transfer | Treatment::Map => uses = process.begin_uses(plan.treatment, call),
            Treatment::Release(handle) => process.host_backed.release(handle, call.bits(0)),
            Treatment::Free => process.shared_memory.free(&copy_of(call)),
            _ => {}
        }

        let before = process.pending.mark();
        self.log.record(next, call);

        let is_blocking = plan.blocking_flag.is_some_and(|flag| call.bits(flag) != 0);
        if call.proceed() == CL_SUCCESS {
            if plan.is_followed_by_note {
                process.note_host_data(next, plan.treatment, &copy_with_outputs(call), is_blocking, unmapped);
            }
            if let Err(reason) = includes {
                process.notes.obstacle(call.command(), &reason);
            }
            process.follow(next, plan.treatment, call);
            process.follow_progress(plan.evidence, call, before, is_blocking);
        }
        process.watch_uses(next, call, uses, is_blocking);
        if is_blocking || plan.reveals_progress {
            process.settle();
        }
    }
}

impl Process {
    /// Learns from a call that has succeeded.
    fn follow(&self, next: &Next, treatment: Treatment, call: &mut Call) {
        match treatment {
            Treatment::Obstacle(reason) => notes::report_obstacle(call.command(), reason),
            Treatment::MakeQueue => self.note_device(next, call.result_bits()),
            Treatment::MakeUserEvent => self.pending.add_user_event(call.result_bits()),
            Treatment::SetArgument => self.shared_memory.check_argument(&self.notes, call),
            _ if call.command() == Command::clGetProgramInfo => programs::note_exports(&self.notes, next, call),
            _ if call.command() == Command::clGetEventInfo => self.pending.hide_our_references(call),
            _ => {}
        }
        self.follow_host_backed(next, treatment, call);
    }

    fn note_device(&self, next: &Next, queue: u64) {
        // SAFETY: the driver has just made the queue, and the other handles are its own answers.
        let names = life::own_calls(|| unsafe {
            let device = queries::answer(next, pointer(queue), query::CL_QUEUE_DEVICE)?;
            let platform = queries::answer(next, device, query::CL_DEVICE_PLATFORM)?;
            clforge::Result::<_>::Ok([
                queries::answer(next, platform, query::CL_PLATFORM_NAME)?,
                queries::answer(next, device, query::CL_DEVICE_NAME)?,
            ])
        });
        if let Ok(names) = names {
            self.notes.write(topic::DEVICE, &[], names.join("\0").as_bytes());
        }
    }
}

fn copy_of(call: &Call) -> RecordedCall {
    RecordedCall::new(call.command(), &CallCopy::of_inputs(call, usize::MAX).record())
}

/// The call must have been made.
fn copy_with_outputs(call: &mut Call) -> RecordedCall {
    let mut copy = CallCopy::of_inputs(call, usize::MAX);
    copy.proceed(call);
    RecordedCall::new(call.command(), &copy.record())
}

fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}
