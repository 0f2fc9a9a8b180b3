//! A layer that sees every call, and reports those of extensions.

use clforge::layer::{Call, Hooks, Next};

#[derive(Default)]
struct Spy;

clforge::layer! {
    impl Hooks for Spy {
        fn around(&self, _: &Next, call: &mut Call) {
            call.proceed();
            if call.command().slot().is_none() {
                eprintln!("all: {call}");
            }
        }
    }
}
