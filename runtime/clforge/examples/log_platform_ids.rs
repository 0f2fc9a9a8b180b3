//! A layer that logs the arguments and the result of `clGetPlatformIDs`.

use clforge::layer::{Hooks, Next};
use clforge::sys::*;

#[derive(Default)]
struct Log;

clforge::layer! {
    impl Hooks for Log {
        unsafe fn clGetPlatformIDs(
            &self, next: &Next, num_entries: cl_uint, platforms: *mut cl_platform_id, num_platforms: *mut cl_uint,
        ) -> cl_int {
            // SAFETY: the caller's arguments are passed on unchanged.
            let status = unsafe { next.clGetPlatformIDs(num_entries, platforms, num_platforms) };
            let result = error_name(status).unwrap_or("an unknown error");
            eprintln!("clGetPlatformIDs({num_entries}, {platforms:?}, {num_platforms:?}) = {result}");
            status
        }
    }
}
