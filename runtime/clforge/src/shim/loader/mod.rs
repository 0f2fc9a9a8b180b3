//! What libOpenCL adds to a shim: finding drivers, vendor libraries and layers.

mod discovery;
mod layers;
mod listing;
#[cfg(windows)]
mod windows;

pub use discovery::{Candidate, Origin, Stage, layer_candidates, stages};
pub use layers::try_layer;

use super::{Platform, dispatch, exceptions, icd, platforms, vendor};
use crate::{
    Reply,
    loading::{self, log},
    sys::*,
};
use std::{cmp::Reverse, env};

/// Opens the drivers, or the vendor library, that libOpenCL would. Returns their platforms in its order.
unsafe fn open_platforms() -> Vec<Platform> {
    // SAFETY: the caller vouches for the libraries.
    let open = |stage| unsafe {
        match stage {
            Stage::Drivers(drivers) => Some(open_drivers(&drivers)).filter(|platforms| !platforms.is_empty()),
            Stage::Vendors(vendors) => {
                vendors.iter().find_map(|vendor| vendor.attempt(|path| vendor::open(path, vendor::Copies::Refuse)))
            }
        }
    };
    stages().find_map(open).unwrap_or_default()
}

unsafe fn open_drivers(drivers: &[Candidate]) -> Vec<Platform> {
    let (mut platforms, mut in_given_order) = (Vec::<Platform>::new(), 0);
    for driver in drivers {
        // SAFETY: the caller vouches for the libraries.
        for platform in driver.attempt(|path| unsafe { icd::open(path) }).into_iter().flatten() {
            // Two small libraries can be ways into the same driver.
            if platforms.iter().all(|known| known.id != platform.id) {
                platforms.push(platform);
            }
        }
        if driver.origin == Origin::Variable(discovery::FILENAMES) {
            in_given_order = platforms.len();
        }
    }
    // Counting devices wakes a driver, so a lone platform is left alone.
    let others = &mut platforms[in_given_order..];
    if others.len() > 1 && env::var("OCL_ICD_PLATFORM_SORT").ok().is_none_or(|order| order.trim() != "none") {
        let kinds = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ALL];
        others.sort_by_cached_key(|platform| Reverse(kinds.map(|kind| platform.count_devices(kind))));
    }
    platforms
}

/// Opens everything, and returns the outermost table.
pub(super) fn start() -> &'static cl_icd_dispatch {
    let debug_mask = env::var("OCL_ICD_DEBUG").ok().and_then(|mask| mask.trim().parse::<u32>().ok());
    if is_on("OCL_ICD_ENABLE_TRACE") || debug_mask.is_some_and(|mask| mask != 0) {
        loading::enable_log();
    }
    _ = exceptions::LOADER_INFO.set(clGetICDLoaderInfoOCLICD);

    // SAFETY: the system, or the user who runs the program, vouches for what is found.
    let found = unsafe { open_platforms() };
    log(format_args!("platforms: {}", found.len()));
    let default = match env::var("OCL_ICD_DEFAULT_PLATFORM").as_deref().map(str::trim) {
        Ok("") | Err(_) => Some(0),
        Ok(index) => index.parse().ok(),
    };
    platforms::adopt(found, default);
    // SAFETY: as above.
    unsafe { layers::stack(&layer_candidates(), &dispatch::TABLE) }
}

/// A flag of Khronos' loader.
fn is_on(flag: &str) -> bool {
    env::var(flag).is_ok_and(|value| matches!(value.trim(), "1" | "T" | "true" | "True"))
}

/// The last OpenCL version whose functions are all there, as its major and minor digit.
const OPENCL_VERSION: [u8; 2] = {
    macro_rules! symbol_versions {
        ({} $(
            $(#[errcode $errcode:tt])?
            #[loader(slot = $slot:literal $(, object $object:tt)?, export($node:literal, windows = $windows:tt))]
            fn $name:ident $params:tt -> $returns:ty;
        )*) => {
            const NODES: &[&str] = &[$($node),*];
        };
    }
    with_commands!(core => symbol_versions {});
    let (mut nodes, mut last) = (NODES, [0, 0]);
    while let [node, rest @ ..] = nodes {
        if let [.., major, b'.', minor] = *node.as_bytes()
            && (major > last[0] || major == last[0] && minor > last[1])
        {
            last = [major, minor];
        }
        nodes = rest;
    }
    last
};

unsafe extern "system" fn clGetICDLoaderInfoOCLICD(
    query: cl_icdl_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller passes null or that much room, and null or a writable size.
    let reply = unsafe { Reply::new(room, value, size) };
    match query {
        CL_ICDL_OCL_VERSION => {
            reply.text(&format!("OpenCL {}.{}", OPENCL_VERSION[0] as char, OPENCL_VERSION[1] as char))
        }
        CL_ICDL_VERSION => reply.text(env!("CARGO_PKG_VERSION")),
        CL_ICDL_NAME => reply.text("clforge libOpenCL"),
        CL_ICDL_VENDOR => reply.text("clforge"),
        _ => CL_INVALID_VALUE,
    }
}
