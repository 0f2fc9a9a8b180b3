//! Adds two vectors on the best device there is.

use clforge::{Access, Buffer, Context, Device, Kernel, Program, Queue};

const SOURCE: &str = "kernel void add(global const float* a, global const float* b, global float* sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}";

fn main() -> clforge::Result<()> {
    let device = Device::choose(None)?;
    let context = Context::new(&device)?;
    let queue = Queue::new(&context, &device)?;
    let mut kernel = Kernel::new(&Program::from_source(&context, SOURCE, "")?, "add")?;

    let sum = Buffer::<f32>::zeroed(&context, Access::Write, 4)?;
    kernel.set_arg(0, &Buffer::<f32>::from_slice(&context, Access::Read, &[1.0, 2.0, 3.0, 4.0])?)?;
    kernel.set_arg(1, &Buffer::<f32>::from_slice(&context, Access::Read, &[10.0, 20.0, 30.0, 40.0])?)?;
    kernel.set_arg(2, &sum)?;
    // SAFETY: the arguments are the kernel's three arrays of floats, each with an element for every work-item.
    let added = unsafe { queue.launch(&mut kernel, [sum.len()], &[]) }?;

    let mut result = [0.0; 4];
    queue.read(&sum, 0, &mut result, &[&added])?;
    println!("{result:?} from {}", device.name()?);
    Ok(())
}
