//! Lists the platforms and adds two vectors, through the generated table alone.

use clforge::{Error, Library, Result, sys::*};
use std::{
    ffi::CStr,
    process::ExitCode,
    ptr::{null, null_mut},
};

const SOURCE: &CStr = c"kernel void add(global const float *a, global const float *b, global float *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}";
const LENGTH: usize = 1024;

/// Runs a command that returns a handle and writes its status.
fn created<T>(create: impl FnOnce(*mut cl_int) -> T) -> Result<T> {
    let mut status = CL_SUCCESS;
    let handle = create(&mut status);
    Error::check(status).map(|()| handle)
}

/// Prints every platform, and returns the first device of any.
fn first_device(cl: &Core) -> Result<cl_device_id> {
    let (mut count, mut found) = (0, Err(Error::Status(CL_DEVICE_NOT_FOUND)));
    // SAFETY: each output has the room that is passed with it, and the platforms are the library's.
    unsafe {
        Error::check(cl.clGetPlatformIDs(0, null_mut(), &mut count))?;
        let mut platforms = vec![null_mut(); count as usize];
        Error::check(cl.clGetPlatformIDs(count, platforms.as_mut_ptr(), null_mut()))?;
        for platform in platforms {
            let (mut name, mut device) = ([0_u8; 256], null_mut());
            Error::check(cl.clGetPlatformInfo(
                platform,
                CL_PLATFORM_NAME,
                name.len(),
                name.as_mut_ptr().cast(),
                null_mut(),
            ))?;
            println!("platform: {}", CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy());
            let status = cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut());
            found = found.or(Error::check(status).map(|()| device));
        }
    }
    found
}

fn add(cl: &Core, device: cl_device_id, a: &[f32; LENGTH], b: &[f32; LENGTH]) -> Result<[f32; LENGTH]> {
    let mut sum = [0.0; LENGTH];
    let bytes = size_of_val(&sum);
    // SAFETY: every handle is live until its release, every buffer has `bytes` bytes, and the read blocks.
    unsafe {
        let context = created(|status| cl.clCreateContext(null(), 1, &device, None, null_mut(), status))?;
        let queue = created(|status| cl.clCreateCommandQueue(context, device, 0, status))?;
        let program = created(|status| cl.clCreateProgramWithSource(context, 1, &mut SOURCE.as_ptr(), null(), status))?;
        Error::check(cl.clBuildProgram(program, 1, &device, null(), None, null_mut()))?;
        let kernel = created(|status| cl.clCreateKernel(program, c"add".as_ptr(), status))?;

        let mut buffers = Vec::new();
        for (index, values) in (0..).zip([a, b, &sum]) {
            let values = values.as_ptr().cast_mut().cast();
            let buffer = created(|status| cl.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values, status))?;
            Error::check(cl.clSetKernelArg(kernel, index, size_of::<cl_mem>(), (&raw const buffer).cast()))?;
            buffers.push(buffer);
        }
        Error::check(cl.clEnqueueNDRangeKernel(queue, kernel, 1, null(), &LENGTH, null(), 0, null(), null_mut()))?;
        let into = sum.as_mut_ptr().cast();
        Error::check(cl.clEnqueueReadBuffer(queue, buffers[2], CL_BLOCKING, 0, bytes, into, 0, null(), null_mut()))?;

        buffers.into_iter().try_for_each(|buffer| Error::check(cl.clReleaseMemObject(buffer)))?;
        Error::check(cl.clReleaseKernel(kernel))?;
        Error::check(cl.clReleaseProgram(program))?;
        Error::check(cl.clReleaseCommandQueue(queue))?;
        Error::check(cl.clReleaseContext(context))?;
    }
    Ok(sum)
}

fn run() -> Result<bool> {
    let cl = Library::system()?;
    let (a, b) = (std::array::from_fn(|i| i as f32), std::array::from_fn(|i| 2.0 * i as f32));
    let sum = add(cl, first_device(cl)?, &a, &b)?;
    Ok((0..LENGTH).all(|i| sum[i] == a[i] + b[i]))
}

fn main() -> ExitCode {
    match run() {
        Ok(true) => {
            println!("all {LENGTH} sums are right");
            return ExitCode::SUCCESS;
        }
        Ok(false) => eprintln!("the device's sums are wrong"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::FAILURE
}
