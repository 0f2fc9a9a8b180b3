//! Times the Rust interfaces beside cl3's, on the library that `CLFORGE_LIBRARY` and cl3's
//! `OPENCL_DYLIB_PATH` name. Prints `name nanoseconds` for one call of each kind.

use clforge::{Access, Buffer, Context, Device, Kernel, Library, Program, Queue, Result, query, sys};
use std::{hint::black_box, ptr::from_ref, time::Instant};

const CALLS: u32 = 200_000;

#[inline(never)]
fn time(name: &str, mut call: impl FnMut(u32)) {
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|index| call(black_box(index)));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    println!("{name} {}", (0..10).map(round).fold(f64::MAX, f64::min));
}

fn main() -> Result<()> {
    let (table, device) = (Library::system()?, Device::choose(None)?);
    let context = Context::new(&device)?;
    let program = Program::from_source(&context, "kernel void idle(global int *buffer, uint number) {}", "")?;
    let (mut kernel, other) = (Kernel::new(&program, "idle")?, Kernel::new(&program, "idle")?);
    let buffers =
        [Buffer::from_slice(&context, Access::Read, &[0])?, Buffer::from_slice(&context, Access::Read, &[0_i32])?];
    let (raw, raw_buffers, pointer) =
        (other.as_raw(), buffers.each_ref().map(Buffer::as_raw), table.clSetKernelArg.unwrap());

    // SAFETY: the kernel takes a buffer and a number, and only this thread uses it.
    unsafe {
        time("pointer", |number| assert!(pointer(raw, 1, 4, from_ref(&number).cast()) == 0));
        time("table", |number| assert!(table.clSetKernelArg(raw, 1, 4, from_ref(&number).cast()) == 0));
        time("cl3-number", |number| cl3::kernel::set_kernel_arg(raw, 1, 4, from_ref(&number).cast()).unwrap());
        let buffer = |index: u32| from_ref(&raw_buffers[index as usize % 2]).cast();
        time("cl3-buffer", |index| {
            cl3::kernel::set_kernel_arg(raw, 0, size_of::<sys::cl_mem>(), buffer(index)).unwrap()
        });
    }
    // Until its first launch, a kernel only stores its arguments.
    kernel.set_arg(0, &buffers[0]).and(kernel.set_arg(1, 0_u32))?;
    // SAFETY: those are the kernel's arguments, and it does nothing.
    unsafe { Queue::new(&context, &device)?.launch(&mut kernel, [1], &[]) }?;
    time("safe-same", |index| kernel.set_arg(0, &buffers[(index / CALLS) as usize]).unwrap());
    time("safe-number", |number| kernel.set_arg(1, number).unwrap());
    time("safe-buffer", |index| kernel.set_arg(0, &buffers[index as usize % 2]).unwrap());
    time("safe-query", |_| _ = black_box(device.info(query::CL_DEVICE_TYPE).unwrap()));
    time("cl3-query", |_| {
        _ = black_box(cl3::device::get_device_info(device.as_raw(), sys::CL_DEVICE_TYPE).unwrap().to_ulong())
    });
    time("safe-text", |_| _ = black_box(device.info(query::CL_DEVICE_NAME).unwrap()));
    time("cl3-text", |_| {
        _ = black_box(String::from(cl3::device::get_device_info(device.as_raw(), sys::CL_DEVICE_NAME).unwrap()))
    });
    Ok(())
}
