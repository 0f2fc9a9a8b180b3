//! Writes random pixels to 2D and 3D images, reads them in a kernel through a sampler, and compares every byte.
//!
//! It runs on the best device, or on the one whose id is its argument. `clforge info` shows the ids.

use clforge::{
    Access, Addressing, Buffer, BuildOptions, Context, Coordinates, Device, Filter, Image, ImageFormat, Kernel,
    Program, Queue, Result, Sampler, query,
    sys::{CL_BGRA, CL_FLOAT, CL_RGBA, CL_UNORM_INT8, CL_UNORM_INT16},
};
use std::process::ExitCode;

const SOURCE: &str = "
// The pixels of the edge are read from well outside the image, so that the sampler has to clamp.
int place(int axis) {
    int at = get_global_id(axis);
    return at == 0 ? -5 : at == get_global_size(axis) - 1 ? at + 5 : at;
}
size_t pixel() {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}
kernel void read2d(read_only image2d_t image, sampler_t sampler, global PIXEL* out) {
    float4 color = read_imagef(image, sampler, (int2)(place(0), place(1)));
    out[pixel()] = PACKED;
}
kernel void read3d(read_only image3d_t image, sampler_t sampler, global PIXEL* out) {
    float4 color = read_imagef(image, sampler, (int4)(place(0), place(1), place(2), 0));
    out[pixel()] = PACKED;
}";

/// Each format, the type of its pixel in a kernel, and how a colour is packed into that.
const FORMATS: [(ImageFormat, &str, &str); 4] = [
    (ImageFormat::new(CL_RGBA, CL_UNORM_INT8), "uchar4", "convert_uchar4_rte(color * 255)"),
    (ImageFormat::new(CL_BGRA, CL_UNORM_INT8), "uchar4", "convert_uchar4_rte(color.zyxw * 255)"),
    (ImageFormat::new(CL_RGBA, CL_UNORM_INT16), "ushort4", "convert_ushort4_rte(color * 65535)"),
    (ImageFormat::new(CL_RGBA, CL_FLOAT), "float4", "color"),
];

fn main() -> Result<ExitCode> {
    let preferred = std::env::args().nth(1).map(|id| id.parse()).transpose()?;
    let device = Device::choose(preferred.as_ref())?;
    println!("{}", device.name()?);
    let context = Context::new(&device)?;
    let queue = Queue::new(&context, &device)?;

    let mut passed = true;
    for (format, pixel, packed) in FORMATS {
        let source = format!("#define PIXEL {pixel}\n#define PACKED {packed}\n{SOURCE}");
        passed &= report(&context, &queue, &source, format, [512, 512])?;
        passed &= report(&context, &queue, &source, format, [64, 64, 64])?;
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints how one image fares, and returns whether that is as it should be.
fn report<const D: usize>(
    context: &Context,
    queue: &Queue,
    source: &str,
    format: ImageFormat,
    size: [usize; D],
) -> Result<bool> {
    let (passed, verdict) = if Image::<D>::supported_formats(context, Access::Read)?.contains(&format) {
        match wrong_bytes(context, queue, source, format, size)? {
            0 => (true, "ok".into()),
            wrong => (false, format!("FAILED, {wrong} bytes differ")),
        }
    } else if is_required(&context.devices()[0], format)? {
        (false, "FAILED, a required format is not supported".into())
    } else {
        (true, "skipped, an optional format is not supported".into())
    };
    println!("{D}D {format}: {verdict}");
    Ok(passed)
}

/// Images are optional, and so is BGRA in the embedded profile.
fn is_required(device: &Device, format: ImageFormat) -> Result<bool> {
    let is_full = device.info(query::CL_DEVICE_PROFILE)? == "FULL_PROFILE";
    Ok(device.info(query::CL_DEVICE_IMAGE_SUPPORT)? && (is_full || format.order != CL_BGRA))
}

fn wrong_bytes<const D: usize>(
    context: &Context,
    queue: &Queue,
    source: &str,
    format: ImageFormat,
    size: [usize; D],
) -> Result<usize> {
    let image = Image::zeroed(context, Access::Read, format, size)?;
    let bytes = size.iter().product::<usize>() * image.image_info(query::CL_IMAGE_ELEMENT_SIZE)?;
    let mut written = vec![0; bytes];
    if format.channel_type == CL_FLOAT {
        // Random bytes would make NaNs and denormals, which a device need not keep.
        written.as_chunks_mut().0.fill_with(|| (fastrand::f32() * 2000.0 - 1000.0).to_ne_bytes());
    } else {
        fastrand::fill(&mut written);
    }
    queue.write_image(&image, image.whole(), &written, &[])?;

    let out = Buffer::<u8>::zeroed(context, Access::Write, bytes)?;
    let mut kernel = Kernel::new(&Program::from_source(context, source, BuildOptions::new())?, &format!("read{D}d"))?;
    kernel.set_arg(0, &image)?;
    kernel.set_arg(1, &Sampler::new(context, Coordinates::Pixels, Addressing::ClampToEdge, Filter::Nearest)?)?;
    kernel.set_arg(2, &out)?;
    // SAFETY: the arguments are the kernel's, and each work-item writes its own pixel of `out`.
    let done = unsafe { queue.launch(&mut kernel, size, &[]) }?;

    let mut read = vec![0; bytes];
    queue.read(&out, 0, &mut read, &[&done])?;
    Ok(written.iter().zip(&read).filter(|(written, read)| written != read).count())
}
