//! The callbacks that go through us on their way to the program.

use crate::{CHECKER, checker::Checker, objects::State, report::Placed, work::Point};
use clforge::{
    layer::without_cancellation,
    printable,
    sys::{meta::Command, *},
};
use clforge_findings::{Finding, Kind, Severity};
use clforge_support::{life, lock, memory};
use std::{cell::Cell, panic, ptr, sync::Mutex};

/// The most bytes of a driver's message that are passed on.
const MAX_MESSAGE: usize = 4096;

/// Runs our part of a callback. Nothing in it may unwind into the driver.
fn in_callback(work: impl FnOnce(&'static Checker) + panic::UnwindSafe) {
    if let Some(checker) = CHECKER.get() {
        let checker = panic::AssertUnwindSafe(checker);
        if life::unsanitized(|| without_cancellation(|| panic::catch_unwind(move || work(*checker)))).is_err() {
            life::lose("the tool failed in a callback");
        }
    }
}

/// The program's callback for a context, and its data.
type ContextCallback = (clCreateContext_pfn_notify, usize);

/// Each different one that the program has given. A driver may call one until the process ends.
static CONTEXT_CALLBACKS: Mutex<Vec<&'static ContextCallback>> = Mutex::new(Vec::new());

/// The callback and the data to make a context with, in place of the program's.
pub fn for_context(
    theirs: Option<clCreateContext_pfn_notify>,
    data: *mut c_void,
) -> (Option<clCreateContext_pfn_notify>, *mut c_void) {
    let Some(theirs) = theirs else {
        // Data without a callback is an error, which the driver must get to see.
        return (if data.is_null() { Some(on_message) } else { None }, data);
    };
    let (wanted, mut known) = ((theirs, data.expose_provenance()), lock(&CONTEXT_CALLBACKS));
    let same = known.iter().rev().find(|it| ptr::fn_addr_eq(it.0, wanted.0) && it.1 == wanted.1).copied();
    let callback = same.unwrap_or_else(|| *known.push_mut(Box::leak(Box::new(wanted))));
    (Some(on_message), ptr::from_ref(callback).cast_mut().cast())
}

/// # Safety
///
/// `data` must be what `for_context` gave.
unsafe extern "system" fn on_message(message: *const c_char, details: *const c_void, size: usize, data: *mut c_void) {
    let address = message.addr() as u64;
    in_callback(|checker| {
        let message = String::from_utf8_lossy(&memory::string(address, MAX_MESSAGE).0).into_owned();
        let mut lines = message.trim().lines().map(|line| printable(line).to_string());
        let title = format!("the driver says: {}", lines.next().unwrap_or_default());
        let finding = Finding::new(Kind::DriverMessage, Severity::Note, title, lines.collect::<Vec<_>>().join("\n"));
        checker.report.add(finding.at(checker.report.place_behind_driver(Command::clCreateContext)));
    });
    // SAFETY: the data is null or a callback that is never freed, and that gets what the driver would have given it.
    unsafe {
        if let Some(&(theirs, data)) = data.cast::<ContextCallback>().as_ref() {
            theirs(message, details, size, ptr::with_exposed_provenance_mut(data));
        }
    }
}

thread_local! {
    static IS_IN_EVENT_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running the program's callback for a command's start or end.
#[inline(always)]
pub fn is_in_event_callback() -> bool {
    IS_IN_EVENT_CALLBACK.get()
}

struct EventCallback {
    theirs: clSetEventCallback_pfn_notify,
    data: *mut c_void,
    point: Point,
}

/// Registers a callback through `register`. One for a command's start or end tells us first, since the program may act on it.
pub fn for_event(
    event: cl_event,
    status: cl_int,
    theirs: Option<clSetEventCallback_pfn_notify>,
    data: *mut c_void,
    register: impl FnOnce(Option<clSetEventCallback_pfn_notify>, *mut c_void) -> cl_int,
) -> cl_int {
    let point = CHECKER.get().and_then(|checker| {
        checker.tracker.objects.with(event.addr() as u64, |event| match event.details.state {
            State::Event(point) => Some(point),
            _ => None,
        })?
    });
    let (Some(point), Some(theirs), CL_RUNNING | CL_COMPLETE) = (point, theirs, status) else {
        return register(theirs, data);
    };
    let callback = Box::into_raw(Box::new(EventCallback { theirs, data, point }));
    let result = register(Some(on_status), callback.cast());
    if result != CL_SUCCESS {
        // SAFETY: the driver has refused the callback, so this is the only pointer to the box.
        drop(unsafe { Box::from_raw(callback) });
    }
    result
}

/// # Safety
///
/// `data` must be the box that `for_event` gave, and this must be the only call with it.
unsafe extern "system" fn on_status(event: cl_event, status: cl_int, data: *mut c_void) {
    // SAFETY: a driver calls each callback of an event once.
    let EventCallback { theirs, data, point } = life::unsanitized(|| *unsafe { Box::from_raw(data.cast()) });
    in_callback(|checker| checker.note_status(point, status));
    let was_in_callback = IS_IN_EVENT_CALLBACK.replace(true);
    // SAFETY: the program's callback gets what the driver would have given it.
    unsafe { theirs(event, status, data) };
    IS_IN_EVENT_CALLBACK.set(was_in_callback);
}
