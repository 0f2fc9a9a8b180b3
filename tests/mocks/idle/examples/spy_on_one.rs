//! A layer that reports one extension's calls, and its own shutdown.

use clforge::{
    layer::{Hooks, Next},
    sys::*,
};

#[derive(Default)]
struct Spy;

clforge::layer! {
    impl Hooks for Spy {
        unsafe fn clTerminateContextKHR(&self, next: &Next, context: cl_context) -> cl_int {
            // SAFETY: the caller's argument is passed on unchanged.
            let status = unsafe { next.clTerminateContextKHR(context) };
            eprintln!("one: {status}");
            status
        }

        fn shutdown(&self, _: &Next) {
            eprintln!("one: shutdown");
        }
    }
}
