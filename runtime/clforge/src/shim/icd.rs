//! The handshake with an installable client driver, as `cl_khr_icd` 1.0 and 2.0 define it.

use super::{
    Platform, Rejection,
    dispatch::Object,
    platforms,
    provider::{Copies, Provider},
    slots::{self, Address},
};
use crate::{loading::log, sys::*};
use std::{ffi::CStr, mem, path::Path, ptr};

const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

/// Opens a driver, and readies its platforms for dispatch. There is at least one.
///
/// # Safety
///
/// The library's code runs, and its `cl*` exports are trusted to be OpenCL's. No other thread may be
/// opening a driver or a vendor library.
pub unsafe fn open(path: &Path) -> Result<Vec<Platform>, Rejection> {
    // SAFETY: the caller vouches for the library.
    unsafe {
        let driver = Provider::open(path, Copies::Refuse)?;
        // Another loader would read the same files, find itself, and wait for its own start-up.
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if (name.starts_with("libopencl.") || name == "opencl.dll")
            && driver.symbol(LIST_PLATFORMS).is_null()
            && driver.find(slot!(clGetPlatformIDs)).is_some()
        {
            return Err(Rejection::Loader);
        }
        shake_hands(driver)
    }
}

pub(super) unsafe fn shake_hands(driver: &'static Provider) -> Result<Vec<Platform>, Rejection> {
    let way_in = |driver: &Provider| driver.find(slot!(clGetExtensionFunctionAddress));
    if way_in(driver).is_some() && Provider::drivers().any(|earlier| way_in(earlier) == way_in(driver)) {
        return Err(Rejection::Duplicate);
    }
    driver.enlist_as_driver();
    // SAFETY: the caller vouches for the driver, so this is the function of that name.
    let ids = unsafe { platforms::listed_by(function(driver, LIST_PLATFORMS).ok_or(Rejection::NotAnIcd)?) }?;
    driver.set_platforms(&ids);

    let (mut platforms, mut flaw) = (Vec::new(), "");
    for id in ids {
        // SAFETY: the driver listed it.
        match unsafe { ready(driver, id) } {
            Ok(platform) => platforms.push(platform),
            Err(reason) => {
                log(format_args!("leaving out a platform: {reason}"));
                flaw = reason;
            }
        }
    }
    if platforms.is_empty() { Err(Rejection::BrokenPlatform(flaw)) } else { Ok(platforms) }
}

fn function(driver: &Provider, name: &CStr) -> Option<Address> {
    let present = |address: &Address| !address.is_null();
    Some(driver.extension(name)).filter(present).or_else(|| Some(driver.symbol(name)).filter(present))
}

unsafe fn ready(provider: &'static Provider, id: cl_platform_id) -> Result<Platform, &'static str> {
    // SAFETY: an ICD's platform starts with null, or the address of a table with OpenCL 1.0's slots.
    unsafe {
        let table = (*id.cast::<Object>()).table;
        if table.is_null() {
            return Err("it has no dispatch table");
        }
        let is_tagged = |slot| *table.add(slot) as isize == CL_ICD2_TAG_KHR;
        if is_tagged(slot!(clGetPlatformIDs)) {
            if !is_tagged(slot!(clUnloadCompiler)) {
                return Err("it has only one of cl_khr_icd 2.0's two tags");
            }
            give_table(provider, id).ok_or("it is tagged as cl_khr_icd 2.0, but lacks that version's functions")?;
            if (*id.cast::<Object>()).dispatch_data.is_null() {
                return Err("it did not take its dispatch data");
            }
        }
    }
    let platform = Platform { id, provider, suffix: None };
    let suffix = platform.text(CL_PLATFORM_ICD_SUFFIX_KHR).or(Err("it does not answer CL_PLATFORM_ICD_SUFFIX_KHR"))?;
    Ok(Platform { suffix: Some(suffix), ..platform })
}

/// Under `cl_khr_icd` 2.0 the loader makes the table. Ours is plain and full, like those of the other
/// loaders, because a platform keeps only the last one that any loader in the process gave it.
unsafe fn give_table(driver: &Provider, id: cl_platform_id) -> Option<()> {
    let get = function(driver, c"clIcdGetFunctionAddressForPlatformKHR")?;
    let set = function(driver, c"clIcdSetPlatformDispatchDataKHR")?;
    // SAFETY: they are the functions of those names, and the table is never freed.
    unsafe {
        let get = mem::transmute::<Address, clIcdGetFunctionAddressForPlatformKHR_fn>(get);
        let table = slots::leak_table(|slot| match get(id, slots::name(slot).as_ptr()) {
            function if function.is_null() => slots::absent(slot),
            function => function,
        });
        mem::transmute::<Address, clIcdSetPlatformDispatchDataKHR_fn>(set)(id, ptr::from_ref(table).cast_mut().cast());
    }
    Some(())
}
