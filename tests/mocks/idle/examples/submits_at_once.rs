//! A layer that says of each queued command that it is submitted, as a driver may whose device does the waiting.

use clforge::{
    layer::{Hooks, Next},
    sys::*,
};

#[derive(Default)]
struct SubmitsAtOnce;

clforge::layer! {
    impl Hooks for SubmitsAtOnce {
        unsafe fn clGetEventInfo(
            &self, next: &Next, event: cl_event, name: cl_event_info, room: usize, answer: *mut c_void, size: *mut usize,
        ) -> cl_int {
            // SAFETY: the caller's arguments are passed on, and a status that the driver has written is a `cl_int`.
            unsafe {
                let status = next.clGetEventInfo(event, name, room, answer, size);
                if (status, name) == (CL_SUCCESS, CL_EVENT_COMMAND_EXECUTION_STATUS)
                    && let Some(answer @ &mut CL_QUEUED) = answer.cast::<cl_int>().as_mut()
                {
                    *answer = CL_SUBMITTED;
                }
                status
            }
        }
    }
}
