//! A layer that fails one call of any command, to test an application's error paths.
//!
//! `FAIL_CALL=clCreateBuffer:3` fails the third `clCreateBuffer` with `CL_OUT_OF_RESOURCES`, and
//! `FAIL_CALL=clCreateBuffer:3:CL_INVALID_BUFFER_SIZE` with that error.

use clforge::{
    layer::{Call, Hooks, Next},
    sys::{meta::Command, *},
};
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
struct FailNth {
    /// The command, which of its calls, and the error.
    plan: Option<(Command, u64, cl_int)>,
    calls: AtomicU64,
}

fn parse(plan: &str) -> Option<(Command, u64, cl_int)> {
    let mut parts = plan.split(':');
    let (command, nth) = (Command::from_name(parts.next()?)?, parts.next()?.parse().ok()?);
    Some((command, nth, parts.next().map_or(Some(CL_OUT_OF_RESOURCES), error_code)?))
}

clforge::layer! {
    impl Hooks for FailNth {
        fn start(&mut self, _: &'static Next) -> Result<(), cl_int> {
            self.plan = parse(&std::env::var("FAIL_CALL").unwrap_or_default());
            if self.plan.is_none() {
                eprintln!("fail_nth_call: set FAIL_CALL to COMMAND:N or COMMAND:N:ERROR");
                return Err(CL_INVALID_VALUE);
            }
            Ok(())
        }

        fn around(&self, _: &Next, call: &mut Call) {
            if let Some((command, nth, status)) = self.plan
                && call.command() == command
                && self.calls.fetch_add(1, Ordering::Relaxed) + 1 == nth
            {
                call.fail(status);
                eprintln!("fail_nth_call: {call}");
            }
        }
    }
}
