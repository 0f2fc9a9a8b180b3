//! The making of images.

use super::{
    formats,
    new_memory::{check_host_bytes, check_inherited_flags},
};
use crate::{
    Objects,
    case::{Case, broken},
    driver::Object,
    facts::empty_description,
    finding::Checked,
};
use clforge::{
    query,
    rules::{ImageGeometry, Layout, pixel_size},
    sys::{
        meta::{Extent, Handle},
        *,
    },
};
use clforge_support::memory;

/// The statuses that drivers give for a wrong image. They do not agree on which is for what.
const REFUSALS: [cl_int; 4] =
    [CL_INVALID_IMAGE_DESCRIPTOR, CL_INVALID_IMAGE_SIZE, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, CL_INVALID_VALUE];

#[inline(never)]
pub fn check(case: &Case<impl Objects>, flags: usize, host_memory: usize, extent: Extent) -> Checked {
    let (Some((format, description)), Some(context)) = (read(case, extent)?, case.argument(Handle::cl_context)) else {
        return Ok(());
    };
    let (flags, refusal) = (case.bits(flags), case.failed_with(&REFUSALS));
    let status = refusal.unwrap_or(CL_INVALID_IMAGE_DESCRIPTOR);
    let Some(geometry) = ImageGeometry::of(&description) else {
        let image_type = names::cl_mem_object_type.display(description.image_type);
        broken!(case, ImageSize, status; "image_type is {image_type}, which is no type of image");
    };
    if let Some(status) =
        case.failed_with(&[CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, CL_IMAGE_FORMAT_NOT_SUPPORTED, CL_INVALID_OPERATION])
    {
        formats::diagnose_invalid_format(case, format, status)?;
        formats::diagnose_unsupported_format(case, context, (format, description.image_type, flags), status)?;
    }

    // A plane of another image, and an image that its properties import, take their size from there.
    let storage = description.buffer.addr() as u64;
    let has_properties = !super::properties::of_call(case).is_empty();
    let may_take_its_size =
        has_properties || storage != 0 && case.memory(storage).is_none_or(|memory| memory.is_image());
    if may_take_its_size && refusal.is_none() {
        return check_storage_exists(case, storage);
    }
    check_empty_axes(case, &description, &geometry)?;
    formats::check_size(case, &geometry, &case.driver.devices_of(context))?;

    let (row_pitch, slice_pitch) = (description.image_row_pitch, description.image_slice_pitch);
    if case.bits(host_memory) == 0 && storage == 0 && (row_pitch, slice_pitch) != (0, 0) {
        broken!(case, InvalidLayout, status;
            "the pitches are {row_pitch} and {slice_pitch}, but must be 0 when host_ptr is NULL");
    }
    let layout = check_pitches(case, format, &description, &geometry, status)?;
    if storage != 0 {
        check_storage(case, context, flags, &description, layout, status)?;
    } else if description.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER {
        broken!(case, NullArgument, status; "a CL_MEM_OBJECT_IMAGE1D_BUFFER needs a buffer in its descriptor");
    }
    if let (Some(status), Extent::SizedImage { depth: Some(_), .. }, 1) = (refusal, extent, description.image_depth) {
        broken!(case, ImageSize, status; "image_depth is 1, but this command needs more");
    }
    if let Some((layout, _)) = layout {
        check_host_bytes(case, flags, host_memory, &layout)?;
    }
    check_extension_fields(case, &description)
}

/// Names the field of an axis that has no pixels, since the mistake is often to set another one.
fn check_empty_axes(case: &Case<impl Objects>, description: &cl_image_desc, geometry: &ImageGeometry) -> Checked {
    let Some(axis) = geometry.size.iter().position(|&size| size == 0) else { return Ok(()) };
    let field = match geometry.limits[axis] {
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => "image_array_size",
        _ => ["image_width", "image_height", "image_depth"][axis],
    };
    let status = case.failed_with(&[CL_INVALID_IMAGE_DESCRIPTOR, CL_INVALID_BUFFER_SIZE]);
    broken!(case, ImageSize, status.unwrap_or(CL_INVALID_IMAGE_SIZE);
        "{field} is 0, but a {} needs at least 1", names::cl_mem_object_type.display(description.image_type))
}

/// The fields that only an extension allows. PoCL ends the process if one is set.
fn check_extension_fields(case: &Case<impl Objects>, description: &cl_image_desc) -> Checked {
    let (levels, samples) = (description.num_mip_levels, description.num_samples);
    if (levels, samples) != (0, 0) {
        broken!(case, ImageSize, case.failed_with(&REFUSALS).unwrap_or(CL_SUCCESS);
            "num_mip_levels is {levels} and num_samples is {samples}, but without an extension both must be 0");
    }
    Ok(())
}

/// The format and the descriptor of the image, unless an argument for them is null.
fn read(case: &Case<impl Objects>, extent: Extent) -> Checked<Option<(cl_image_format, cl_image_desc)>> {
    let (format, description) = match extent {
        Extent::DescribedImage { format, description } => {
            // SAFETY: a descriptor has only numbers and a handle, so any bytes make one.
            (format, unsafe { pointee(case, description) }?)
        }
        Extent::SizedImage { format, width, height, depth, row_pitch, slice_pitch } => {
            let description = cl_image_desc {
                image_type: if depth.is_some() { CL_MEM_OBJECT_IMAGE3D } else { CL_MEM_OBJECT_IMAGE2D },
                image_width: case.size(width),
                image_height: case.size(height),
                image_depth: case.size(depth),
                image_row_pitch: case.size(row_pitch),
                image_slice_pitch: case.size(slice_pitch),
                ..empty_description()
            };
            (format, Some(description))
        }
        _ => return Ok(None),
    };
    // SAFETY: a format is two numbers, so any bytes make one.
    Ok(unsafe { pointee(case, format) }?.zip(description))
}

/// What the argument at this position points to, unless it is null.
///
/// # Safety
///
/// Any bytes must make a `T`.
unsafe fn pointee<T: Copy>(case: &Case<impl Objects>, position: usize) -> Checked<Option<T>> {
    match case.bits(position) {
        0 => Ok(None),
        // SAFETY: the caller promises that any bytes make a `T`.
        address => unsafe { memory::value(address) }.map(Some).ok_or_else(|| case.unreadable(position)),
    }
}

/// The layout of an image's pixels in linear memory. The layers of a 1D array lie a slice pitch apart.
pub fn linear_size(image_type: cl_mem_object_type, [width, rows, slices]: [usize; 3]) -> [usize; 3] {
    if image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { [width, 1, rows] } else { [width, rows, slices] }
}

pub fn has_slices(image_type: cl_mem_object_type) -> bool {
    matches!(image_type, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
}

/// Checks the pitches, and gives the layout and the size of a pixel if that is known.
fn check_pitches(
    case: &Case<impl Objects>,
    format: cl_image_format,
    description: &cl_image_desc,
    geometry: &ImageGeometry,
    status: cl_int,
) -> Checked<Option<(Layout, usize)>> {
    let Some(pixel) = pixel_size(format.image_channel_order, format.image_channel_data_type) else { return Ok(None) };
    let slice_pitch = if has_slices(description.image_type) { description.image_slice_pitch } else { 0 };
    let size = linear_size(description.image_type, geometry.size);
    match Layout::new(size, pixel, description.image_row_pitch, slice_pitch) {
        Err(problem) => broken!(case, InvalidLayout, status;
            "{problem}: a pixel of {} has {pixel} bytes", formats::format_name(format)),
        Ok(Layout { row_pitch, .. }) if !row_pitch.is_multiple_of(pixel) => {
            broken!(case, InvalidLayout, status;
                "a row pitch of {row_pitch} bytes is no multiple of a pixel's {pixel}")
        }
        Ok(Layout { row_pitch, slice_pitch, .. }) if !slice_pitch.is_multiple_of(row_pitch) => {
            broken!(case, InvalidLayout, status;
                "a slice pitch of {slice_pitch} bytes is no multiple of the row pitch of {row_pitch}")
        }
        Ok(layout) => Ok(Some((layout, pixel))),
    }
}

/// A descriptor on the stack often has fields that nobody has set.
fn check_storage_exists(case: &Case<impl Objects>, address: u64) -> Checked {
    if address != 0 && case.objects.sees_all() && case.objects.name(address).is_none() {
        broken!(case, UnknownHandle, case.failure.unwrap_or(CL_SUCCESS);
            "the descriptor's buffer is {address:#x}, which is no memory object: set unused fields to 0");
    }
    Ok(())
}

/// Checks the memory object that an image is laid over.
fn check_storage(
    case: &Case<impl Objects>,
    context: Object,
    flags: cl_mem_flags,
    description: &cl_image_desc,
    layout: Option<(Layout, usize)>,
    status: cl_int,
) -> Checked {
    let address = description.buffer.addr() as u64;
    let name = || case.name(address);
    let Some(storage) = case.memory(address) else {
        return check_storage_exists(case, address);
    };
    if let Some(other) = case.context_of(address).filter(|&other| other != context.address()) {
        broken!(case, MixedContexts, status;
            "{} belongs to {}, but context is {}", name(), case.name(other), case.name(context.address()));
    }
    // An extension lays every type of image over a buffer, so this only explains.
    if let Some(status) = case.failed_with(&[CL_INVALID_IMAGE_DESCRIPTOR, CL_INVALID_OPERATION])
        && !matches!(description.image_type, CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D)
    {
        broken!(case, WrongObject, status;
            "the descriptor's buffer is {}, but without an extension a {} cannot lie over a memory object",
            name(), names::cl_mem_object_type.display(description.image_type));
    }
    check_inherited_flags(case, flags, address, &storage)?;
    if let own @ 1.. = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR) {
        let own = names::cl_mem_flags.display(own);
        broken!(case, InvalidFlags, CL_INVALID_VALUE;
            "the flags have {own}, but the image takes its memory from {}", name());
    }
    let (Some((layout, pixel)), false) = (layout, storage.is_image()) else { return Ok(()) };
    if let Err(problem) = layout.check_fits(0, storage.size) {
        broken!(case, OutOfBounds, status; "the image does not fit in {}: {problem}", name());
    }
    if case.failure.is_some() && description.image_type == CL_MEM_OBJECT_IMAGE2D {
        diagnose_alignment(case, context, address, (layout.row_pitch as u64, pixel as u64), status)?;
    }
    Ok(())
}

/// The alignments that a 2D image over the buffer with this handle needs. The devices give them in pixels.
fn diagnose_alignment(
    case: &Case<impl Objects>,
    context: Object,
    buffer: u64,
    (row_pitch, pixel): (u64, u64),
    status: cl_int,
) -> Checked {
    let devices = case.driver.devices_of(context);
    let alignment = |query| devices.iter().filter_map(|&device| case.driver.device_number(device, query)).max();
    match alignment(CL_DEVICE_IMAGE_PITCH_ALIGNMENT) {
        Some(0) => {
            let status = case.failed_with(&[CL_INVALID_OPERATION]).unwrap_or(status);
            broken!(case, Unsupported, status;
                "no device lays a 2D image over a buffer: CL_DEVICE_IMAGE_PITCH_ALIGNMENT is 0")
        }
        Some(pixels) if !row_pitch.is_multiple_of(pixels.saturating_mul(pixel)) => {
            broken!(case, Misaligned, status;
                "a row pitch of {row_pitch} bytes is no multiple of {pixels} pixels \
                 (CL_DEVICE_IMAGE_PITCH_ALIGNMENT) of {pixel} bytes")
        }
        _ => {}
    }
    let host_memory =
        case.object(buffer, Handle::cl_mem).and_then(|buffer| case.driver.info(buffer, query::CL_MEM_HOST_PTR));
    if let (Some(start), Some(pixels @ 1..)) = (host_memory, alignment(CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT))
        && !(start.addr() as u64).is_multiple_of(pixels.saturating_mul(pixel))
    {
        broken!(case, Misaligned, status;
            "the host_ptr of {} is {start:p}, which is no multiple of {pixels} pixels \
             (CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT) of {pixel} bytes", case.name(buffer));
    }
    Ok(())
}
