//! The driver as a vendor's library that exports OpenCL 1.2, and nothing later.

use clforge::{driver::function, sys::Core};
use std::sync::LazyLock;

// SAFETY: the driver answers with its own functions.
static TABLE: LazyLock<Core> = LazyLock::new(|| unsafe { Core::load(function::<clforge_idle::Idle>) });

clforge::sys::forwarding_exports!(up_to = v1_2, table = || &TABLE);
