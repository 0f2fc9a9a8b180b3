//! The calls that an application makes first on a platform. A probe makes them too, to meet the same fate.

use super::{
    message::announce_step,
    problem::{Kind, Problem},
    report::{Outcome, Platform},
};
use clforge::{
    Error,
    query::{self, Query, count_then_list, group},
    shim::DISPATCH_TABLE,
    sys::{meta::QUERIES, *},
};
use std::ptr::{null, null_mut};

/// The functions that [`try_platform`] needs, as libOpenCL would dispatch them.
pub fn dispatching() -> Core {
    let mut core = Core::EMPTY;
    core.clGetPlatformInfo = DISPATCH_TABLE.clGetPlatformInfo;
    core.clGetDeviceIDs = DISPATCH_TABLE.clGetDeviceIDs;
    core.clGetDeviceInfo = DISPATCH_TABLE.clGetDeviceInfo;
    core.clCreateContext = DISPATCH_TABLE.clCreateContext;
    core.clReleaseContext = DISPATCH_TABLE.clReleaseContext;
    core.clCreateCommandQueue = DISPATCH_TABLE.clCreateCommandQueue;
    core.clReleaseCommandQueue = DISPATCH_TABLE.clReleaseCommandQueue;
    core
}

/// Asks about a platform and its devices, tries each device, and adds what came of it to `outcome`.
///
/// # Safety
///
/// `platform` must be one that `cl` serves.
pub unsafe fn try_platform(cl: &Core, platform: cl_platform_id, outcome: &mut Outcome) {
    announce_step("when its platform is queried");
    for number in standard_queries("cl_platform_info") {
        // SAFETY: the platform is valid.
        _ = unsafe { Query::<group::cl_platform_info, _>::bytes(number).of(cl, platform) };
    }
    // SAFETY: the platform is valid.
    let [name, version] = [query::CL_PLATFORM_NAME, query::CL_PLATFORM_VERSION]
        .map(|query| unsafe { query.of(cl, platform) }.unwrap_or_default());

    announce_step("when its devices are listed");
    let devices_of_type = |device_type| {
        // SAFETY: the platform is valid, and `count_then_list` passes room for as many devices as it asks for.
        let list = |room, devices, count| unsafe { cl.clGetDeviceIDs(platform, device_type, room, devices, count) };
        count_then_list(null_mut(), &list).unwrap_or_default()
    };
    let devices = devices_of_type(CL_DEVICE_TYPE_ALL);
    // Most applications ask for one type, which takes another path through a driver.
    for device_type in [CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ACCELERATOR] {
        devices_of_type(device_type);
    }

    // SAFETY: the platform has just listed each device.
    let failures: Vec<_> = devices.iter().filter_map(|&device| unsafe { try_device(cl, device) }.err()).collect();
    let usable_devices = (devices.len() - failures.len()) as u32;
    if let (Some(failure), 0) = (failures.first(), usable_devices) {
        let advice = "Check that no other program has the device to itself, and that you may open its device files.";
        outcome.problem = Some(Problem::new(Kind::NoContext, format!("{name} {failure}"), advice));
    }
    outcome.platforms.push(Platform { name, version, devices: devices.len() as u32, usable_devices });
}

/// Asks a device about itself, and makes a context and a queue on it. The error says which of them failed.
///
/// # Safety
///
/// `device` must be one that `cl` serves.
unsafe fn try_device(cl: &Core, device: cl_device_id) -> Result<(), String> {
    announce_step("when a device is queried");
    for number in standard_queries("cl_device_info") {
        // SAFETY: the device is valid.
        _ = unsafe { Query::<group::cl_device_info, _>::bytes(number).of(cl, device) };
    }

    announce_step("when a context is made");
    let mut status = CL_SUCCESS;
    // SAFETY: the list has one valid device.
    let context = unsafe { cl.clCreateContext(null(), 1, &device, None, null_mut(), &mut status) };
    if context.is_null() {
        return Err(format!("cannot make a context: {}", Error::Status(status)));
    }

    announce_step("when a queue is made");
    // SAFETY: the context was made for this device. Drivers of every version have this older function.
    let queue = unsafe { cl.clCreateCommandQueue(context, device, 0, &mut status) };

    announce_step("when a queue and its context are released");
    // SAFETY: each object that was made is released once.
    unsafe {
        if !queue.is_null() {
            cl.clReleaseCommandQueue(queue);
        }
        cl.clReleaseContext(context);
    }
    if queue.is_null() { Err(format!("cannot make a queue: {}", Error::Status(status))) } else { Ok(()) }
}

/// Vendors' own queries have numbers from 0x4000, and only their own programs ask them.
fn standard_queries(group: &str) -> impl Iterator<Item = u32> {
    QUERIES.iter().filter(move |query| query.group == group && query.value < 0x4000).map(|query| query.value as u32)
}
