//! A layer under which only a launch is ever said to be complete. Mesa's rusticl 22 is that late now and then.

use clforge::{
    layer::{Hooks, Next},
    sys::*,
};

#[derive(Default)]
struct Laggard;

clforge::layer! {
    impl Hooks for Laggard {
        unsafe fn clGetEventInfo(
            &self, next: &Next, event: cl_event, name: cl_event_info, room: usize, answer: *mut c_void, size: *mut usize,
        ) -> cl_int {
            // SAFETY: the caller's arguments are passed on, and an answer that the driver has written is a `cl_int`.
            unsafe {
                let (status, mut command_type) = (next.clGetEventInfo(event, name, room, answer, size), 0);
                let output = (&raw mut command_type).cast();
                next.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, size_of::<cl_command_type>(), output, std::ptr::null_mut());
                if status == CL_SUCCESS
                    && name == CL_EVENT_COMMAND_EXECUTION_STATUS
                    && command_type != CL_COMMAND_NDRANGE_KERNEL
                    && let Some(answer) = answer.cast::<cl_int>().as_mut()
                    && *answer == CL_COMPLETE
                {
                    *answer = CL_RUNNING;
                }
                status
            }
        }
    }
}
