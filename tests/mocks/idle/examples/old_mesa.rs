//! A layer that gives any driver three habits of Mesa's rusticl 22, at their worst. Only a launch is ever said to be complete,
//! an event cannot be asked about while its callback runs, and `clFinish` does not wait after `clFlush`.

use clforge::{
    layer::{Hooks, Next},
    sys::*,
};
use std::{cell::Cell, ptr};

thread_local! {
    static EVENT_OF_CALLBACK: Cell<cl_event> = const { Cell::new(ptr::null_mut()) };
    static HAS_FLUSHED: Cell<bool> = const { Cell::new(false) };
}

type Callback = (clSetEventCallback_pfn_notify, *mut c_void);

/// # Safety
///
/// `theirs` must be a leaked box of a [`Callback`].
unsafe extern "system" fn call_back(event: cl_event, status: cl_int, theirs: *mut c_void) {
    let outer = EVENT_OF_CALLBACK.replace(event);
    // SAFETY: a driver calls each callback once, and the program's gets what the driver has given.
    unsafe {
        let (callback, data) = *Box::from_raw(theirs.cast::<Callback>());
        callback(event, status, data);
    }
    EVENT_OF_CALLBACK.set(outer);
}

#[derive(Default)]
struct OldMesa;

clforge::layer! {
    impl Hooks for OldMesa {
        unsafe fn clFlush(&self, next: &Next, queue: cl_command_queue) -> cl_int {
            HAS_FLUSHED.set(true);
            // SAFETY: the caller's argument is passed on.
            unsafe { next.clFlush(queue) }
        }

        unsafe fn clFinish(&self, next: &Next, queue: cl_command_queue) -> cl_int {
            // SAFETY: the caller's argument is passed on.
            if HAS_FLUSHED.take() { CL_SUCCESS } else { unsafe { next.clFinish(queue) } }
        }

        unsafe fn clSetEventCallback(
            &self, next: &Next, event: cl_event, status: cl_int, callback: Option<clSetEventCallback_pfn_notify>, data: *mut c_void,
        ) -> cl_int {
            let theirs: Box<Callback> = Box::new((callback.unwrap(), data));
            // SAFETY: our callback comes with the box that it takes.
            unsafe { next.clSetEventCallback(event, status, Some(call_back), Box::into_raw(theirs).cast()) }
        }

        /// Crashes where the real driver would hang.
        unsafe fn clGetEventInfo(
            &self, next: &Next, event: cl_event, name: cl_event_info, room: usize, answer: *mut c_void, size: *mut usize,
        ) -> cl_int {
            if EVENT_OF_CALLBACK.get() == event {
                std::process::abort();
            }
            // SAFETY: the caller's arguments are passed on, and a status that the driver has written is a `cl_int`.
            unsafe {
                let (status, mut command_type) = (next.clGetEventInfo(event, name, room, answer, size), 0);
                let output = (&raw mut command_type).cast();
                next.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, size_of::<cl_command_type>(), output, ptr::null_mut());
                if status == CL_SUCCESS
                    && name == CL_EVENT_COMMAND_EXECUTION_STATUS
                    && command_type != CL_COMMAND_NDRANGE_KERNEL
                    && let Some(answer) = answer.cast::<cl_int>().as_mut()
                    && *answer == CL_COMPLETE
                {
                    *answer = CL_SUBMITTED;
                }
                status
            }
        }
    }
}
