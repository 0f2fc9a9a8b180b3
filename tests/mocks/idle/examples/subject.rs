//! A program for the tools to watch. Its argument says what it does, on the idle driver.

use clforge::{Library, sys::*};
use std::{
    ffi::CStr,
    ptr::{null, null_mut, without_provenance},
    thread,
};

fn cl() -> &'static Library {
    Library::system().unwrap()
}

// SAFETY, for each block below: the idle driver follows no pointer but to its own objects and to outputs.

fn context() -> cl_context {
    let (mut platform, mut device) = (null_mut(), null_mut());
    // SAFETY: see above.
    unsafe {
        cl().clGetPlatformIDs(1, &mut platform, null_mut());
        cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut());
        cl().clCreateContext(
            [CL_CONTEXT_PLATFORM, platform as isize, 0].as_ptr(),
            1,
            &device,
            None,
            null_mut(),
            null_mut(),
        )
    }
}

fn kernel(name: &CStr) -> cl_kernel {
    let mut strings = [c"first and more".as_ptr(), c"second".as_ptr()];
    // SAFETY: see above.
    unsafe {
        let program = cl().clCreateProgramWithSource(context(), 2, strings.as_mut_ptr(), [5, 0].as_ptr(), null_mut());
        cl().clCreateKernel(program, name.as_ptr(), null_mut())
    }
}

/// Calls that can be counted, and told apart by their argument.
fn count_to(kernel: cl_kernel, calls: u32) {
    // SAFETY: see above.
    (0..calls)
        .for_each(|call| assert_eq!(unsafe { cl().clSetKernelArg(kernel, call, 4, (&raw const call).cast()) }, 0));
}

fn on_threads(threads: u32, calls: u32) {
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(|| count_to(kernel(c"idle"), calls))));
}

/// Arguments of many shapes, good and bad.
fn variety() {
    let (context, kernel) = (context(), kernel(c"a\"b\\\x1b[2J\n\xff"));
    // SAFETY: see above.
    unsafe {
        let buffer = cl().clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, 64, null_mut(), null_mut());
        cl().clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const buffer).cast());
        cl().clSetKernelArg(kernel, 1, 2, [0x12_u8, 0xAB].as_ptr().cast());
        let (mut platform, mut name) = (null_mut(), [0_u8; 64]);
        cl().clGetPlatformIDs(1, &mut platform, null_mut());
        cl().clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.len(), name.as_mut_ptr().cast(), null_mut());
        cl().extension::<KhrTerminateContext>(platform).clTerminateContextKHR(context);
        let list = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_ON_DEVICE, CL_QUEUE_SIZE.into(), 9, 0x7777, 5, 0];
        cl().clCreateCommandQueueWithProperties(context, null_mut(), list.as_ptr(), null_mut());
        // The driver refuses these without looking, so the tools must not follow them.
        cl().clCreateCommandQueueWithProperties(context, null_mut(), without_provenance(8), null_mut());
        cl().clCreateProgramWithIL(context, without_provenance(16), usize::MAX, null_mut());
        cl().clCreateProgramWithBuiltInKernels(context, 0, null(), without_provenance(24), null_mut());
        cl().clReleaseMemObject(buffer);
        cl().clCreateBuffer(context, 0, 8, null_mut(), null_mut());
    }
}

/// Makes and releases buffers, and then prints the most memory that the process has had, in kB.
#[cfg(target_os = "linux")]
fn churn(rounds: u32) {
    let (context, kernel) = (context(), kernel(c"idle"));
    for _ in 0..rounds {
        // SAFETY: see above.
        unsafe { cl().clReleaseMemObject(cl().clCreateBuffer(context, 0, 8, null_mut(), null_mut())) };
        count_to(kernel, 4);
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    println!("{}", status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap());
}

#[cfg(unix)]
fn fork() {
    let kernel = kernel(c"idle");
    count_to(kernel, 3);
    // SAFETY: the process has one thread.
    match unsafe { libc::fork() } {
        0 => count_to(kernel, 5000),
        child => {
            count_to(kernel, 7000);
            // SAFETY: the status is not asked for.
            unsafe { libc::waitpid(child, null_mut(), 0) };
        }
    }
}

#[cfg(unix)]
fn call_at_exit() {
    extern "C" fn late() {
        count_to(kernel(c"late"), 2);
    }
    // SAFETY: the handler is sound. It is registered first, so it runs after any of the layer's.
    unsafe { libc::atexit(late) };
    count_to(kernel(c"early"), 1);
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |position: usize| arguments[position].parse().unwrap();
    match &*arguments[0] {
        "threads" => on_threads(number(1), number(2)),
        "one-after-another" => (0..number(1)).for_each(|_| on_threads(1, 1)),
        "variety" => variety(),
        #[cfg(target_os = "linux")]
        "churn" => churn(number(1)),
        #[cfg(unix)]
        "fork" => fork(),
        #[cfg(unix)]
        "exit-handler" => call_at_exit(),
        #[cfg(unix)]
        "die" => {
            count_to(kernel(c"idle"), 12_345);
            // SAFETY: any signal may be raised.
            unsafe { libc::raise(number(1) as i32) };
        }
        other => panic!("nothing is called {other}"),
    }
}
