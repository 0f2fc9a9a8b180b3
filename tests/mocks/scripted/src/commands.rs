use crate::world::{Kind, Kind::*, World, call};
use clforge::{
    Reply,
    driver::{self, Driver},
    sys::*,
};
use std::{ffi::CStr, ptr::null_mut, slice, thread, time::Duration};

#[derive(Default)]
pub struct Scripted;

/// Writes the driver. Each body has the world as `$world`, may use `?`, and may trust the application's pointers.
macro_rules! scripted {
    (
        $world:ident;
        counts { $($counted:ident: $retain:ident $release:ident;)* }
        queries { $($asked:ident: $($query:ident)+;)* }
        $(fn $name:ident($($param:tt: $ty:ty),*) $([$status:ident])? -> $returns:ty $body:block)*
    ) => {
        scripted! {
            @ $world
            $(fn $retain(handle: *mut c_void) -> cl_int { $world.count($counted, handle, 1)? })*
            $(fn $release(handle: *mut c_void) -> cl_int { $world.count($counted, handle, -1)? })*
            $($(fn $query(handle: *mut c_void, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> cl_int {
                answer($world, $asked, handle, name, room, value, size)?
            })+)*
            $(fn $name($($param: $ty),*) $([$status])? -> $returns $body)*
        }
    };
    (@ $world:ident $(fn $name:ident($($param:tt: $ty:ty),*) $([$status:ident])? -> $returns:ty $body:block)*) => {
        clforge::driver! {
            exports = false;
            impl Driver for Scripted {
                fn platforms(&self) -> Vec<driver::Platform> {
                    Vec::new()
                }
                $(unsafe fn $name(&self, $($param: $ty,)* $($status: *mut cl_int)?) -> $returns {
                    let status = [$($status,)? null_mut()][0];
                    // SAFETY: the application's pointers are as the command's page describes them.
                    #[allow(clippy::needless_question_mark)]
                    unsafe { call(stringify!($name), status, |$world| Ok($body)) }
                })*
            }
        }
    };
}

type Sizes = *const usize;
type Events = *const cl_event;

scripted! {
    world;
    counts {
        Device: clRetainDevice clReleaseDevice;
        Context: clRetainContext clReleaseContext;
        Queue: clRetainCommandQueue clReleaseCommandQueue;
        Memory: clRetainMemObject clReleaseMemObject;
        Sampler: clRetainSampler clReleaseSampler;
        Program: clRetainProgram clReleaseProgram;
        Kernel: clRetainKernel clReleaseKernel;
        Event: clRetainEvent clReleaseEvent;
    }
    queries {
        Platform: clGetPlatformInfo;
        Device: clGetDeviceInfo;
        Context: clGetContextInfo;
        Memory: clGetMemObjectInfo clGetImageInfo;
        Kernel: clGetKernelInfo;
        Event: clGetEventInfo;
    }

    fn clGetPlatformIDs(room: u32, list: *mut cl_platform_id, total: *mut u32) -> cl_int {
        let platforms = world.children(Platform, null_mut());
        if platforms.is_empty() { CL_PLATFORM_NOT_FOUND_KHR } else { Reply::entries(&platforms, room, list, total) }
    }

    fn clGetDeviceIDs(platform: cl_platform_id, _: u64, room: u32, list: *mut cl_device_id, total: *mut u32) -> cl_int {
        match (world.live(Platform, platform)?.status, world.children(Device, platform)) {
            (CL_SUCCESS, devices) if devices.is_empty() => CL_DEVICE_NOT_FOUND,
            (CL_SUCCESS, devices) => Reply::entries(&devices, room, list, total),
            (status, _) => status,
        }
    }

    fn clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
        world.live(Platform, platform)?;
        driver::function::<Scripted>(CStr::from_ptr(name))
    }

    fn clCreateContext(
        _: *const isize, count: u32, devices: *const cl_device_id, _: Option<clCreateContext_pfn_notify>, _: *mut c_void
    ) [status] -> cl_context {
        let context = world.create(Context, Device, *devices)?;
        let devices = slice::from_raw_parts(devices.cast(), count as usize * size_of::<cl_device_id>());
        with(world, context, CL_CONTEXT_DEVICES, devices)
    }

    fn clCreateCommandQueue(context: cl_context, _: cl_device_id, _: u64) [status] -> cl_command_queue {
        world.create(Queue, Context, context)?
    }

    fn clCreateCommandQueueWithProperties(context: cl_context, _: cl_device_id, _: *const u64) [status] -> cl_command_queue {
        world.create(Queue, Context, context)?
    }

    fn clCreateSampler(context: cl_context, _: u32, _: u32, _: u32) [status] -> cl_sampler {
        world.create(Sampler, Context, context)?
    }

    fn clCreateSamplerWithProperties(context: cl_context, _: *const u64) [status] -> cl_sampler {
        world.create(Sampler, Context, context)?
    }

    fn clCreateBuffer(context: cl_context, _: u64, size: usize, _: *mut c_void) [status] -> cl_mem {
        let buffer = world.create(Memory, Context, context)?;
        with(world, buffer, CL_MEM_SIZE, &size.to_ne_bytes())
    }

    fn clGetSupportedImageFormats(
        context: cl_context, _: u64, _: u32, room: u32, list: *mut cl_image_format, total: *mut u32
    ) -> cl_int {
        world.live(Context, context)?;
        Reply::entries(&[], room, list, total)
    }

    fn clCreateImage(
        context: cl_context, _: u64, _: *const cl_image_format, _: *const cl_image_desc, _: *mut c_void
    ) [status] -> cl_mem {
        image(world, context)?
    }

    fn clCreateImage2D(
        context: cl_context, _: u64, _: *const cl_image_format, _: usize, _: usize, _: usize, _: *mut c_void
    ) [status] -> cl_mem {
        image(world, context)?
    }

    fn clCreateImage3D(
        context: cl_context, _: u64, _: *const cl_image_format, _: usize, _: usize, _: usize, _: usize, _: usize,
        _: *mut c_void
    ) [status] -> cl_mem {
        image(world, context)?
    }

    fn clCreateProgramWithSource(context: cl_context, _: u32, _: *mut *const c_char, _: Sizes) [status] -> cl_program {
        world.create(Program, Context, context)?
    }

    fn clCreateProgramWithIL(context: cl_context, _: *const c_void, _: usize) [status] -> cl_program {
        world.create(Program, Context, context)?
    }

    fn clCreateProgramWithILKHR(context: cl_context, _: *const c_void, _: usize) [status] -> cl_program {
        world.create(Program, Context, context)?
    }

    fn clBuildProgram(
        program: cl_program, _: u32, _: *const cl_device_id, options: *const c_char,
        _: Option<clBuildProgram_pfn_notify>, _: *mut c_void
    ) -> cl_int {
        world.live(Program, program)?;
        world.options = CStr::from_ptr(options).to_string_lossy().into();
        world.objects.iter().filter(|it| it.kind == Device).map(|device| device.status).min().unwrap()
    }

    fn clGetProgramBuildInfo(
        program: cl_program, device: cl_device_id, name: u32, room: usize, value: *mut c_void, size: *mut usize
    ) -> cl_int {
        world.live(Program, program)?;
        answer(world, Device, device, name, room, value, size)?
    }

    fn clCreateKernel(program: cl_program, name: *const c_char) [status] -> cl_kernel {
        let kernel = world.create(Kernel, Program, program)?;
        with(world, kernel, CL_KERNEL_FUNCTION_NAME, CStr::from_ptr(name).to_bytes_with_nul());
        with(world, kernel, CL_KERNEL_NUM_ARGS, &4_u32.to_ne_bytes())
    }

    fn clSetKernelArg(kernel: cl_kernel, index: u32, size: usize, value: *const c_void) -> cl_int {
        world.live(Kernel, kernel)?;
        let bytes = if value.is_null() { &[] } else { slice::from_raw_parts(value.cast(), size) };
        world.arguments.push((index, size, bytes.into()));
        CL_SUCCESS
    }

    fn clEnqueueNDRangeKernel(
        queue: cl_command_queue, kernel: cl_kernel, _: u32, _: Sizes, _: Sizes, _: Sizes,
        count: u32, events: Events, event: *mut cl_event
    ) -> cl_int {
        world.live(Kernel, kernel)?;
        enqueue(world, queue, count, events, event)?
    }

    fn clEnqueueReadBuffer(
        queue: cl_command_queue, buffer: cl_mem, _: u32, _: usize, size: usize, host: *mut c_void,
        count: u32, events: Events, event: *mut cl_event
    ) -> cl_int {
        world.live(Memory, buffer)?;
        host.cast::<u8>().write_bytes(1, size);
        enqueue(world, queue, count, events, event)?
    }

    fn clEnqueueWriteBuffer(
        queue: cl_command_queue, buffer: cl_mem, _: u32, _: usize, _: usize, _: *const c_void,
        count: u32, events: Events, event: *mut cl_event
    ) -> cl_int {
        world.live(Memory, buffer)?;
        // A write is under way until it is waited for, and gives other threads time to meet it.
        if world.transfers_under_way != 0 {
            return world.misuse("two writes race");
        }
        world.transfers_under_way += 1;
        thread::sleep(Duration::from_micros(200));
        enqueue(world, queue, count, events, event)?
    }

    // It sets each byte that the specification lets it write to 1.
    fn clEnqueueReadImage(
        queue: cl_command_queue, image: cl_mem, _: u32, _: Sizes, region: Sizes, row: usize, slice: usize,
        host: *mut c_void, count: u32, events: Events, event: *mut cl_event
    ) -> cl_int {
        world.live(Memory, image)?;
        let [width, height, depth] = *region.cast::<[usize; 3]>();
        if row < width * world.pixel_size || (depth > 1 || slice != 0) && slice < row * height {
            return world.misuse("a pitch is too small");
        }
        for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            host.cast::<u8>().add(z * slice + y * row).write_bytes(1, width * world.pixel_size);
        }
        enqueue(world, queue, count, events, event)?
    }

    fn clWaitForEvents(count: u32, events: Events) -> cl_int {
        world.transfers_under_way = 0;
        let mut status = CL_SUCCESS;
        for &event in slice::from_raw_parts(events, count as usize) {
            if world.live(Event, event)?.answers[&CL_EVENT_COMMAND_EXECUTION_STATUS] != CL_COMPLETE.to_ne_bytes() {
                status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
            }
        }
        status
    }
}

fn with(world: &mut World, object: *mut c_void, query: u32, answer: &[u8]) -> *mut c_void {
    world.object(object).answers.insert(query, answer.into());
    object
}

fn image(world: &mut World, context: cl_context) -> Result<cl_mem, cl_int> {
    let image = world.create(Memory, Context, context)?;
    Ok(with(world, image, CL_IMAGE_ELEMENT_SIZE, &world.pixel_size.to_ne_bytes()))
}

/// # Safety
///
/// The last three arguments must be those of a query.
unsafe fn answer(
    world: &mut World,
    kind: Kind,
    handle: *mut c_void,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Result<cl_int, cl_int> {
    let bytes = world.live(kind, handle)?.answers.get(&name).ok_or(CL_INVALID_VALUE)?;
    // SAFETY: the caller vouches for the outputs.
    unsafe {
        let status = Reply::new(room, value, size).list(bytes);
        if !world.false_sizes.is_empty() {
            *size = world.false_sizes.remove(0);
        }
        Ok(status)
    }
}

/// # Safety
///
/// The last three arguments must be those of a `clEnqueue*` command.
unsafe fn enqueue(
    world: &mut World,
    queue: cl_command_queue,
    count: u32,
    events: Events,
    event: *mut cl_event,
) -> Result<cl_int, cl_int> {
    if (count == 0) != events.is_null() {
        return world.misuse("the wait list and its length disagree");
    }
    // SAFETY: the caller vouches for the list and the output.
    unsafe {
        world.waited_for = (0..count as usize).map(|place| (*events.add(place)).addr()).collect();
        *event = world.create(Event, Queue, queue)?;
        with(world, *event, CL_EVENT_COMMAND_EXECUTION_STATUS, &CL_COMPLETE.to_ne_bytes());
    }
    Ok(CL_SUCCESS)
}
