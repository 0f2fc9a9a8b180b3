//! Hooks for commands without a slot. An application gets those by name, straight from a driver,
//! so the layer answers both address queries with functions of its own.

use super::{
    Next,
    hooks::entry,
    instance::Layer,
    next::{MAX_PLATFORMS, NEXT, PLATFORMS},
};
use crate::{
    guard::contained,
    sys::{
        meta::{Command, Source},
        *,
    },
};
use std::{ffi::CStr, ptr};

pub(super) unsafe extern "system" fn address_for_platform<L: Layer>(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the caller's arguments are passed on unchanged.
    unsafe {
        wrap::<L>(platform, name, entry::clGetExtensionFunctionAddressForPlatform::<L, MAX_PLATFORMS>(platform, name))
    }
}

pub(super) unsafe extern "system" fn address<L: Layer>(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's argument is passed on unchanged.
    unsafe { wrap::<L>(ptr::null_mut(), name, entry::clGetExtensionFunctionAddress::<L, MAX_PLATFORMS>(name)) }
}

/// The layer's own function in place of `real`, if it hooks the command.
unsafe fn wrap<L: Layer>(platform: cl_platform_id, name: *const c_char, real: *mut c_void) -> *mut c_void {
    if real.is_null() || name.is_null() {
        return real;
    }
    let wrapper = contained(|| {
        // SAFETY: a driver has just accepted both the name and the platform.
        let command = unsafe { NEXT.hookable(platform, CStr::from_ptr(name)) }?;
        let entry_points = L::instance().entry_points(command).filter(|_| command.slot().is_none())?;
        let place = Next::place_of(platform)?;
        PLATFORMS[place].set(command, real);
        Some(entry_points[place])
    });
    wrapper.flatten().unwrap_or(real)
}

impl Next {
    /// The command with this name, if a layer can see calls of `platform`'s function for it.
    ///
    /// It cannot if the registry does not know the name, or if the function is of a beta extension
    /// in another revision than ours, and so may take other arguments.
    ///
    /// # Safety
    ///
    /// `platform` must be valid or null.
    pub unsafe fn hookable(&self, platform: cl_platform_id, name: &CStr) -> Option<Command> {
        let command = Command::from_name(name.to_str().ok()?)?;
        match command.info().source {
            Source::Extension { name, revision, beta: true } => {
                // SAFETY: the caller vouches for the platform.
                (unsafe { self.revision(platform, name) } == Some(revision)).then_some(command)
            }
            _ => Some(command),
        }
    }

    /// The revision of an extension on the first of a platform's devices that has it.
    unsafe fn revision(&self, platform: cl_platform_id, extension: &str) -> Option<cl_version> {
        // SAFETY: each list has the room that is passed, and the devices are the driver's own.
        unsafe {
            let mut count = 0;
            self.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, ptr::null_mut(), &mut count);
            let mut devices = vec![ptr::null_mut(); count as usize];
            self.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.as_mut_ptr(), ptr::null_mut());
            devices.into_iter().filter(|device| !device.is_null()).find_map(|device| {
                let (query, mut size) = (CL_DEVICE_EXTENSIONS_WITH_VERSION, 0);
                self.clGetDeviceInfo(device, query, 0, ptr::null_mut(), &mut size);
                let mut list = vec![cl_name_version::default(); size / size_of::<cl_name_version>()];
                self.clGetDeviceInfo(device, query, size_of_val(&*list), list.as_mut_ptr().cast(), ptr::null_mut());
                let is_named = |entry: &&cl_name_version| {
                    entry.name.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&byte| byte != 0).eq(extension.bytes())
                };
                list.iter().find(is_named).map(|entry| entry.version)
            })
        }
    }
}
