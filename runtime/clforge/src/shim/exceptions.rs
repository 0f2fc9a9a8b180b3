//! The commands that do not simply go where their first argument says.

use super::{
    Platform, entry, platforms,
    provider::Provider,
    slots::{self, Address},
};
use crate::{Reply, sys::*};
use std::{ffi::CStr, ptr, sync::OnceLock};

/// Set if the library is a loader, and so answers for itself.
pub(super) static LOADER_INFO: OnceLock<clGetICDLoaderInfoOCLICD_fn> = OnceLock::new();

pub(super) const fn applied_to(rule: cl_icd_dispatch) -> cl_icd_dispatch {
    cl_icd_dispatch {
        clGetPlatformIDs: Some(clGetPlatformIDs),
        clCreateContext: Some(clCreateContext),
        clCreateContextFromType: Some(clCreateContextFromType),
        clGetGLContextInfoKHR: Some(clGetGLContextInfoKHR),
        clWaitForEvents: Some(clWaitForEvents),
        clUnloadCompiler: Some(clUnloadCompiler),
        clGetExtensionFunctionAddress: Some(clGetExtensionFunctionAddress),
        clGetExtensionFunctionAddressForPlatform: Some(clGetExtensionFunctionAddressForPlatform),
        ..rule
    }
}

unsafe extern "system" fn clGetPlatformIDs(room: cl_uint, list: *mut cl_platform_id, count: *mut cl_uint) -> cl_int {
    let ids: Vec<_> = platforms::all().iter().map(Platform::id).collect();
    // SAFETY: the caller passes null or a list with that much room, and null or a writable count.
    unsafe { Reply::platforms(&ids, room, list, count) }
}

/// The first handle of a list, or the status to fail with.
unsafe fn first<T>(count: cl_uint, list: *const *mut T, invalid: cl_int) -> Result<*mut T, cl_int> {
    if count == 0 || list.is_null() {
        return Err(CL_INVALID_VALUE);
    }
    // SAFETY: the caller passes a list of `count` handles.
    Some(unsafe { *list }).filter(|handle| !handle.is_null()).ok_or(invalid)
}

unsafe extern "system" fn clCreateContext(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Option<clCreateContext_pfn_notify>,
    user_data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller vouches for the arguments, which are passed on unchanged.
    unsafe {
        // Apple's GL sharing takes its devices from the properties, so a vendor library is the judge.
        let device = match first(count, devices, CL_INVALID_DEVICE) {
            Ok(device) => device,
            Err(_) if !properties.is_null() && Provider::sole().is_some() => ptr::null_mut(),
            Err(error) => return fail(error, status),
        };
        dispatch!(device => clCreateContext(properties, count, devices, notify, user_data, status))
    }
}

unsafe extern "system" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    // SAFETY: the caller vouches for the arguments, which are passed on unchanged.
    unsafe {
        match first(count, events, CL_INVALID_EVENT) {
            Ok(event) => dispatch!(event => clWaitForEvents(count, events)),
            Err(error) => error,
        }
    }
}

/// The platform that context properties name, or the default one if they name none.
unsafe fn platform_in(mut properties: *const cl_context_properties) -> Option<cl_platform_id> {
    // SAFETY: the caller passes null, or pairs up to a key of 0.
    unsafe {
        while !properties.is_null() && *properties != 0 {
            if *properties == CL_CONTEXT_PLATFORM as cl_context_properties {
                let named = *properties.add(1);
                return platforms::all()
                    .iter()
                    .map(|known| known.id())
                    .find(|&id| id as cl_context_properties == named);
            }
            properties = properties.add(2);
        }
    }
    Some(platforms::or_default(ptr::null_mut())).filter(|id| !id.is_null())
}

unsafe extern "system" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: Option<clCreateContextFromType_pfn_notify>,
    user_data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller vouches for the arguments, which are passed on unchanged.
    unsafe {
        match platform_in(properties) {
            Some(platform) => {
                dispatch!(platform => clCreateContextFromType(properties, kind, notify, user_data, status))
            }
            None => fail(CL_INVALID_PLATFORM, status),
        }
    }
}

unsafe extern "system" fn clGetGLContextInfoKHR(
    properties: *const cl_context_properties,
    query: cl_gl_context_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller vouches for the arguments, which are passed on unchanged.
    unsafe {
        match platform_in(properties) {
            Some(platform) => dispatch!(platform => clGetGLContextInfoKHR(properties, query, room, value, size)),
            None => CL_INVALID_PLATFORM,
        }
    }
}

/// It is only a hint, and names no driver to give it to.
unsafe extern "system" fn clUnloadCompiler() -> cl_int {
    match Provider::sole().and_then(|vendor| vendor.find(slot!(clUnloadCompiler))) {
        // SAFETY: it is the vendor's function of this name.
        Some(function) => unsafe { typed!(clUnloadCompiler, function)() },
        None => CL_SUCCESS,
    }
}

/// The answer to an address query, if it is ours to give.
unsafe fn own_answer(name: *const c_char) -> Option<Address> {
    if name.is_null() {
        return Some(ptr::null_mut());
    }
    // SAFETY: the caller passes a string.
    let name = unsafe { CStr::from_ptr(name) };
    if name == c"clGetICDLoaderInfoOCLICD" {
        return LOADER_INFO.get().map(|&function| function as Address);
    }
    // These are between a driver and its loader. Another loader must not take us for a driver.
    if name.to_bytes().starts_with(b"clIcd") {
        return Some(ptr::null_mut());
    }
    // Through our entry the call passes the layers, and works for the objects of every driver.
    let slot = slots::of_extension(name)?;
    Provider::sole().is_none_or(|vendor| vendor.find(slot).is_some()).then(|| entry::of(slot))
}

unsafe extern "system" fn clGetExtensionFunctionAddress(name: *const c_char) -> Address {
    // SAFETY: the caller passes null, which `own_answer` answers, or a string.
    unsafe {
        own_answer(name).unwrap_or_else(|| {
            let name = CStr::from_ptr(name);
            platforms::all().iter().find_map(|platform| platform.extension_by_suffix(name)).unwrap_or_default()
        })
    }
}

unsafe extern "system" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> Address {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        own_answer(name).unwrap_or_else(|| match platforms::or_default(platform) {
            platform if platform.is_null() => ptr::null_mut(),
            platform => dispatch!(platform => clGetExtensionFunctionAddressForPlatform(platform, name)),
        })
    }
}
