//! The failures of maps and unmaps that depend on earlier maps.

use crate::{
    Objects,
    case::{Case, WORD, broken, position_of_type},
    finding::Checked,
};
use clforge::{
    query,
    rules::ArgumentKind,
    sys::{
        meta::{Handle, ParamRole, Role, types},
        *,
    },
};
use clforge_support::memory;
use std::ops::Range;

/// Apart from an object's flags, only an overlap makes a map an invalid operation.
pub fn diagnose_overlapping_map(case: &Case<impl Objects>) -> Checked {
    let (Some(status), Some(object)) = (case.failed_with(&[CL_INVALID_OPERATION]), case.argument(Handle::cl_mem))
    else {
        return Ok(());
    };
    let limits_host = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS | CL_MEM_IMMUTABLE_EXT;
    if position_of_type(case.info(), types::cl_map_flags).is_some()
        && case.memory(object.address()).is_some_and(|memory| memory.flags & limits_host == 0)
        && let Some(count @ 1..) = case.driver.info(object, query::CL_MEM_MAP_COUNT)
    {
        broken!(case, ForbiddenAccess, status;
            "{} has maps already ({count}), and a map for writing must overlap no other", case.name(object.address()));
    }
    Ok(())
}

pub fn diagnose_unmap_of_shared_memory(case: &Case<impl Objects>) -> Checked {
    if let Some(status) = case.failed_with(&[CL_INVALID_VALUE])
        && case.info().has(Role::Unmaps)
        && case.info().position(ParamRole::MappedAddress).is_none()
        && let Some(address) = case.info().position(ParamRole::Mapped).map(|position| case.bits(position))
        && let Some(maps) = case.objects.maps_of(address)
        && !maps.iter().any(|map| map.start == address)
    {
        broken!(case, NotMapped, status;
            "{address:#x} was given to no map, or has been unmapped{}", remark_on_maps(&maps, address));
    }
    Ok(())
}

pub fn diagnose_unmap(case: &Case<impl Objects>) -> Checked {
    let (Some(address), Some(object)) = (case.info().position(ParamRole::MappedAddress), case.argument(Handle::cl_mem))
    else {
        return Ok(());
    };
    let (name, address) = (case.name(object.address()), case.bits(address));
    if case.memory(object.address()).is_some_and(|memory| memory.kind == ArgumentKind::Pipe) {
        broken!(case, WrongObject, CL_INVALID_MEM_OBJECT; "{name} is a pipe, which cannot be mapped");
    }
    let (Some(status), 1..) = (case.failed_with(&[CL_INVALID_VALUE]), address) else {
        return Ok(());
    };
    match case.driver.info(object, query::CL_MEM_MAP_COUNT) {
        Some(0) => {
            broken!(case, NotMapped, status; "{name} is not mapped: it never was, or each map has been unmapped")
        }
        _ => broken!(case, NotMapped, status;
            "{address:#x} is not the address that a map of {name} returned, or has been unmapped{}",
            remark_on_maps(&case.objects.maps_of(object.address()).unwrap_or_default(), address)),
    }
}

/// A line on what an address has to do with one of these maps, if anything.
fn remark_on_maps(maps: &[Range<u64>], address: u64) -> String {
    let pointee = memory::word(address, WORD);
    for &Range { start, end } in maps {
        if start < address && address <= end {
            return format!("\nit is {} bytes after {start:#x}, where a map starts", address - start);
        } else if pointee == Some(start) {
            return format!("\nit points to {start:#x}, which a map returned, and which must be passed itself");
        }
    }
    String::new()
}
