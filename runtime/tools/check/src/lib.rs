//! The layer behind `clforge check`. It follows every object's life and every command's order, has the rules explain
//! each failed call, and stops a call only where a driver's behaviour would surely be undefined.

mod callbacks;
mod checker;
mod inspection;
mod kernel;
mod objects;
mod plan;
mod report;
mod rules;
mod work;

use checker::Checker;
use clforge::{
    layer::{Call, Hooks, Next},
    printable,
    sys::*,
};
use clforge_cltrace::files::Tool;
use clforge_support::{for_each_command, life, process::PerProcess};
use inspection::Inspection;
use plan::Plan;
use std::{ffi::CStr, ptr};

static CHECKER: PerProcess<Checker> = PerProcess::new();

struct Check {
    plans: Box<[Plan]>,
}

impl Default for Check {
    fn default() -> Self {
        Self { plans: for_each_command(Plan::of) }
    }
}

/// Notes a function that the application can call without our seeing it.
///
/// # Safety
///
/// The arguments must be those of an address query that gave `function`.
unsafe fn handed_out(next: &Next, platform: cl_platform_id, name: *const c_char, function: *mut c_void) -> *mut c_void {
    // SAFETY: a driver has answered with a function, so the name is a string and the platform is null or valid.
    unsafe {
        if !function.is_null() && !name.is_null() && next.hookable(platform, CStr::from_ptr(name)).is_none() {
            let title = format!("calls of {} cannot be seen", printable(&CStr::from_ptr(name).to_string_lossy()));
            CHECKER.get_or_init(Checker::default).lose_sight(title);
        }
    }
    function
}

clforge::layer! {
    impl Hooks for Check {
        fn start(&mut self, _: &'static Next) -> Result<(), cl_int> {
            life::start(Tool { name: "check", suffix: clforge_findings::SUFFIX });
            life::at_end(|| CHECKER.get().into_iter().for_each(Checker::finish));
            CHECKER.get_or_init(Checker::default);
            Ok(())
        }

        #[inline(never)]
        fn around(&self, next: &Next, call: &mut Call) {
            life::around(call, #[inline(always)] |call| {
                let plan = &self.plans[call.command() as usize];
                Inspection::begin(CHECKER.get_or_init(Checker::default), next, plan).check(call);
            });
        }

        unsafe fn clGetExtensionFunctionAddress(&self, next: &Next, name: *const c_char) -> *mut c_void {
            // SAFETY: the caller's argument is passed on unchanged.
            unsafe { handed_out(next, ptr::null_mut(), name, next.clGetExtensionFunctionAddress(name)) }
        }

        unsafe fn clGetExtensionFunctionAddressForPlatform(&self, next: &Next, platform: cl_platform_id, name: *const c_char) -> *mut c_void {
            // SAFETY: the caller's arguments are passed on unchanged.
            unsafe { handed_out(next, platform, name, next.clGetExtensionFunctionAddressForPlatform(platform, name)) }
        }

        unsafe fn clCreateContext(
            &self, next: &Next, properties: *const cl_context_properties, count: cl_uint, devices: *const cl_device_id,
            notify: Option<clCreateContext_pfn_notify>, data: *mut c_void, status: *mut cl_int,
        ) -> cl_context {
            let (notify, data) = callbacks::for_context(notify, data);
            // SAFETY: the callback comes with the data that it expects, and the rest is the caller's.
            unsafe { next.clCreateContext(properties, count, devices, notify, data, status) }
        }

        unsafe fn clCreateContextFromType(
            &self, next: &Next, properties: *const cl_context_properties, device_type: cl_device_type,
            notify: Option<clCreateContext_pfn_notify>, data: *mut c_void, status: *mut cl_int,
        ) -> cl_context {
            let (notify, data) = callbacks::for_context(notify, data);
            // SAFETY: the callback comes with the data that it expects, and the rest is the caller's.
            unsafe { next.clCreateContextFromType(properties, device_type, notify, data, status) }
        }

        unsafe fn clSetEventCallback(
            &self, next: &Next, event: cl_event, status: cl_int, notify: Option<clSetEventCallback_pfn_notify>, data: *mut c_void,
        ) -> cl_int {
            // SAFETY: the callback comes with the data that it expects, and the rest is the caller's.
            callbacks::for_event(event, status, notify, data, |notify, data| unsafe { next.clSetEventCallback(event, status, notify, data) })
        }
    }
}
