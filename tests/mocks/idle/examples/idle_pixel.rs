//! The driver as Android's Pixel library: it exports no command, and must be enabled exactly once.

use clforge::sys::{c_char, c_void};
use std::{
    ffi::CStr,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

static TIMES_ENABLED: AtomicU32 = AtomicU32::new(0);

#[unsafe(export_name = "enableOpenCL")]
extern "C" fn enable() {
    TIMES_ENABLED.fetch_add(1, SeqCst);
}

#[unsafe(export_name = "loadOpenCLPointer")]
unsafe extern "C" fn load(name: *const c_char) -> *mut c_void {
    if TIMES_ENABLED.load(SeqCst) != 1 {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller passes a string.
    clforge::driver::function::<clforge_idle::Idle>(unsafe { CStr::from_ptr(name) })
}
