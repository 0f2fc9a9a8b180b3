//! The making of memory objects: host memory, sub-buffers, and what an object inherits from another.

use super::{formats::KERNEL_ACCESS, host_memory, shared_memory};
use crate::{
    Objects,
    case::{Case, broken, position_of_type},
    facts::{Memory, Queue},
    finding::Checked,
};
use clforge::{
    query,
    rules::{self, Layout, check_range},
    sys::{
        meta::{Extent, Handle, ParamRole, types},
        *,
    },
};
use clforge_support::memory;

/// The flags that tell the driver to look at `host_ptr`.
const READS_HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// The flags of the core API. Some of the others give `host_ptr` a meaning of their own.
const CORE_FLAGS: cl_mem_flags = CL_MEM_KERNEL_READ_AND_WRITE | (CL_MEM_KERNEL_READ_AND_WRITE - 1);

/// For a flag of a memory object, the flags that a part or a view of it cannot have.
const FORBIDDEN_TO_CHILD: [(cl_mem_flags, cl_mem_flags); 5] = [
    (CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY),
    (CL_MEM_READ_ONLY, CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY),
    (CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY),
    (CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY),
    (CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY),
];

/// Flags that the driver refuses and that look like a size, beside a size that looks like flags.
pub fn diagnose_swapped_flags_and_size(case: &Case<impl Objects>) -> Checked {
    const LARGEST_USUAL_FLAGS: cl_mem_flags = 2 * CL_MEM_COPY_HOST_PTR - 1;
    let Some(status) = case.failed_with(&[CL_INVALID_VALUE]) else { return Ok(()) };
    let host_memory = case.info().position(ParamRole::HostMemory).and_then(|position| case.param(position).extent);
    if let (Some(flags), Some(Extent::Bytes { size, .. })) =
        (position_of_type(case.info(), types::cl_mem_flags), host_memory)
        && let (flags, size @ ..=LARGEST_USUAL_FLAGS) = (case.bits(flags), case.bits(size))
        && flags > LARGEST_USUAL_FLAGS
        && flags & KERNEL_ACCESS == 0
        && (size & KERNEL_ACCESS).is_power_of_two()
    {
        broken!(case, InvalidFlags, status;
            "the flags are {flags}, and the size is {size}, which is {}: see whether the two have changed places",
            names::cl_mem_flags.display(size));
    }
    Ok(())
}

#[inline(never)]
pub fn check_host_memory(case: &Case<impl Objects>, flags: usize, position: usize) -> Checked {
    let (flags, param) = (case.bits(flags), case.param(position));
    let name = param.name;
    match (flags & READS_HOST_MEMORY, case.bits(position)) {
        (reads @ 1.., 0) => {
            broken!(case, HostPointer, CL_INVALID_HOST_PTR;
                "{name} is NULL, but the flags have {}", names::cl_mem_flags.display(reads))
        }
        (0, 1..) if flags & !CORE_FLAGS == 0 || case.failed_with(&[CL_INVALID_HOST_PTR]).is_some() => {
            let text = "the flags have neither CL_MEM_COPY_HOST_PTR nor CL_MEM_USE_HOST_PTR";
            broken!(case, HostPointer, CL_INVALID_HOST_PTR; "{name} is given, but {text}")
        }
        _ => match param.extent {
            Some(Extent::Bytes { size, .. }) if let Ok(layout) = Layout::new([case.size(size), 1, 1], 1, 0, 0) => {
                check_host_bytes(case, flags, position, &layout)
            }
            _ => Ok(()),
        },
    }
}

/// Checks that the host memory of a new object, at this position, has all of its bytes.
pub fn check_host_bytes(case: &Case<impl Objects>, flags: cl_mem_flags, position: usize, layout: &Layout) -> Checked {
    let address = case.bits(position);
    if flags & READS_HOST_MEMORY == 0 || flags & !CORE_FLAGS != 0 {
        return Ok(());
    }
    shared_memory::check_range(case, case.param(position).name, address, layout.bytes, CL_INVALID_BUFFER_SIZE)?;
    host_memory::check(case, position, address, layout)
}

#[inline(never)]
pub fn check_sub_buffer(case: &Case<impl Objects>, flags: usize, region: usize) -> Checked {
    let Some(buffer) = case.argument(Handle::cl_mem) else { return Ok(()) };
    let Some(parent) = case.memory(buffer.address()).filter(|parent| !parent.is_image()) else { return Ok(()) };
    let name = || case.name(buffer.address());
    if parent.is_sub_buffer() {
        let whole = case.name(parent.parent);
        broken!(case, WrongObject, CL_INVALID_MEM_OBJECT;
            "{} is a sub-buffer itself: make the new one from {whole}", name());
    }
    check_inherited_flags(case, case.bits(flags), buffer.address(), &parent)?;
    if case.bits(region) == 0 {
        return Ok(());
    }
    // SAFETY: a region is two numbers, so any bytes make one.
    let Some(cl_buffer_region { origin, size }) = (unsafe { memory::value(case.bits(region)) }) else {
        return Err(case.unreadable(region));
    };
    if size == 0 {
        broken!(case, InvalidValue, CL_INVALID_BUFFER_SIZE; "the region's size is 0: a sub-buffer cannot be empty");
    } else if check_range(origin, size, parent.size, "bytes").is_err() {
        let (excess, whole) = (excess(origin, size, parent.size), parent.size);
        let text = format!(
            "origin {origin} + size {size} is {excess} bytes past the end of {}, which has {whole} bytes",
            name()
        );
        broken!(case, OutOfBounds, CL_INVALID_VALUE; "{text}");
    }
    let devices = case.driver.devices_of(buffer).into_iter();
    if let Some(bits) =
        devices.map(|device| case.driver.info(device, query::CL_DEVICE_MEM_BASE_ADDR_ALIGN)).min().flatten()
        && rules::check_sub_buffer(origin, bits).is_err()
    {
        let text = format!(
            "origin {origin} is not a multiple of {} bytes (CL_DEVICE_MEM_BASE_ADDR_ALIGN is {bits} bits)",
            bits / 8
        );
        broken!(case, Misaligned, CL_MISALIGNED_SUB_BUFFER_OFFSET; "{text}");
    }
    Ok(())
}

/// Checks the flags of a sub-buffer, or of an image that lies over another memory object.
pub fn check_inherited_flags(case: &Case<impl Objects>, flags: cl_mem_flags, address: u64, parent: &Memory) -> Checked {
    if parent.flags & CL_MEM_ACCESS_FLAGS_UNRESTRICTED_INTEL != 0 {
        return Ok(());
    }
    for (of_parent, forbidden) in FORBIDDEN_TO_CHILD {
        if parent.flags & of_parent != 0 && flags & forbidden != 0 {
            let [of_parent, forbidden] = [of_parent, flags & forbidden].map(|flags| names::cl_mem_flags.display(flags));
            broken!(case, InvalidFlags, CL_INVALID_VALUE;
                "the flags have {forbidden}, but {} was made with {of_parent}", case.name(address));
        }
    }
    Ok(())
}

/// Checks that a memory object can be used on a queue's device, which matters for a sub-buffer.
#[inline(always)]
pub fn check_alignment_for_queue(case: &Case<impl Objects>, address: u64, memory: &Memory, queue: Queue) -> Checked {
    if memory.is_sub_buffer()
        && let Err(problem) = rules::check_sub_buffer(memory.offset, queue.alignment_in_bits)
    {
        let (name, device) = (case.name(address), case.name(queue.device().address()));
        broken!(case, Misaligned, CL_MISALIGNED_SUB_BUFFER_OFFSET; "{name} cannot be used on {device}: {problem}");
    }
    Ok(())
}

/// How far a range that does not fit reaches past the end of its memory.
pub fn excess(offset: usize, size: usize, whole: usize) -> u128 {
    (offset as u128 + size as u128).saturating_sub(whole as u128)
}
