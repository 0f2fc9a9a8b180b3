//! A layer that hooks one command and only passes it on, as tests/c/pass_through.c does.

use clforge::{
    layer::{Hooks, Next},
    sys::*,
};

#[derive(Default)]
struct PassThrough;

clforge::layer! {
    impl Hooks for PassThrough {
        unsafe fn clSetKernelArg(
            &self, next: &Next, kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void,
        ) -> cl_int {
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { next.clSetKernelArg(kernel, index, size, value) }
        }
    }
}
