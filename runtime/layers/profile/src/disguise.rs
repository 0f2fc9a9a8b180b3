//! Switches profiling on in every queue, and hides that from an application that did not ask for it.
//!
//! For each function, the handles and pointers must be valid for the command that it stands in for.

use crate::queues::{Queues, ask};
use clforge::{Reply, layer::Next, sys::*};
use std::{ptr, sync::atomic::Ordering::Relaxed};

/// A driver may refuse a queue only for what we added, so the application's own request is the fallback.
pub unsafe fn create_with_flags(
    next: &Next,
    is_wanted: bool,
    device: cl_device_id,
    flags: cl_command_queue_properties,
    create: impl Fn(cl_command_queue_properties) -> cl_command_queue,
) -> cl_command_queue {
    let with_profiling = || create(flags | CL_QUEUE_PROFILING_ENABLE);
    // SAFETY: the caller vouches for the device.
    unsafe { create_queue(next, is_wanted, device, flags, None, with_profiling, || create(flags)) }
}

pub unsafe fn create_with_list(
    next: &Next,
    is_wanted: bool,
    device: cl_device_id,
    list: *const cl_queue_properties,
    create: impl Fn(*const cl_queue_properties) -> cl_command_queue,
) -> cl_command_queue {
    let mut pairs: Vec<[cl_queue_properties; 2]> = Vec::new();
    // SAFETY: a queue's list is pairs, up to a key of 0.
    unsafe {
        while !list.is_null() && *list.add(2 * pairs.len()) != 0 {
            pairs.push(*list.add(2 * pairs.len()).cast());
        }
    }
    let ended = |pairs: &[[cl_queue_properties; 2]]| [pairs.as_flattened(), &[0]].concat();
    let asked = if list.is_null() { Vec::new() } else { ended(&pairs) };

    let key = CL_QUEUE_PROPERTIES.into();
    let position = pairs.iter().position(|pair| pair[0] == key).unwrap_or_else(|| {
        pairs.push([key, 0]);
        pairs.len() - 1
    });
    let flags = pairs[position][1];
    pairs[position][1] |= CL_QUEUE_PROFILING_ENABLE;
    // SAFETY: the caller vouches for the device.
    unsafe {
        create_queue(next, is_wanted, device, flags, Some(asked), || create(ended(&pairs).as_ptr()), || create(list))
    }
}

unsafe fn create_queue(
    next: &Next,
    is_wanted: bool,
    device: cl_device_id,
    flags: cl_command_queue_properties,
    list: Option<Vec<cl_queue_properties>>,
    with_profiling: impl FnOnce() -> cl_command_queue,
    as_asked: impl FnOnce() -> cl_command_queue,
) -> cl_command_queue {
    if !is_wanted {
        return as_asked();
    }
    // The host enqueues nothing on a device's own queue.
    let is_needed = flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0;
    let changed = is_needed.then(with_profiling).filter(|queue| !queue.is_null());
    let queue = changed.unwrap_or_else(as_asked);
    if !queue.is_null() {
        let is_timed = changed.is_some() || flags & CL_QUEUE_PROFILING_ENABLE != 0;
        // SAFETY: the driver has just accepted the device.
        unsafe { Queues::add(next, queue, device, is_timed, changed.is_some(), list.filter(|_| changed.is_some())) };
    }
    queue
}

/// OpenCL 1.0 could switch profiling on a live queue. Ours stays on, and only the disguise changes.
pub unsafe fn set_property(
    next: &Next,
    handle: cl_command_queue,
    flags: cl_command_queue_properties,
    enable: cl_bool,
    old: *mut cl_command_queue_properties,
) -> cl_int {
    let queue = Queues::find(handle).filter(|queue| queue.is_timed.load(Relaxed));
    let kept = if queue.is_some() && enable == CL_FALSE { CL_QUEUE_PROFILING_ENABLE } else { 0 };
    // SAFETY: the caller vouches for the arguments.
    let status = unsafe { next.clSetCommandQueueProperty(handle, flags & !kept, enable, old) };
    if let (Some(queue), CL_SUCCESS) = (queue, status) {
        // SAFETY: as above.
        if let Some(old) = unsafe { old.as_mut() }.filter(|_| queue.is_disguised.load(Relaxed)) {
            *old &= !CL_QUEUE_PROFILING_ENABLE;
        }
        if flags & CL_QUEUE_PROFILING_ENABLE != 0 {
            queue.is_disguised.store(enable == CL_FALSE, Relaxed);
        }
    }
    status
}

/// Answers a query that would give the disguise away, unless the driver refuses it anyway.
pub unsafe fn queue_info(
    next: &Next,
    handle: cl_command_queue,
    query: cl_command_queue_info,
    reply: Reply,
) -> Option<cl_int> {
    // SAFETY: the caller vouches for the queue, and `ask` for the rest.
    let driver = |room, value, size| unsafe { next.clGetCommandQueueInfo(handle, query, room, value, size) };
    match query {
        CL_QUEUE_PROPERTIES if Queues::find(handle)?.is_disguised.load(Relaxed) => {
            Some(reply.value(ask::<cl_command_queue_properties>(driver).ok()? & !CL_QUEUE_PROFILING_ENABLE))
        }
        CL_QUEUE_PROPERTIES_ARRAY => {
            let queue = Queues::find(handle)?;
            let list = queue.asked_list.as_ref()?;
            (driver(0, ptr::null_mut(), &mut 0) == CL_SUCCESS).then(|| reply.list(list))
        }
        _ => None,
    }
}

/// Leaves our own reference out of an event's count.
pub unsafe fn event_info(next: &Next, event: cl_event, query: cl_event_info, reply: Reply) -> Option<cl_int> {
    // SAFETY: the caller vouches for the event, and `ask` for the rest.
    unsafe {
        if query != CL_EVENT_REFERENCE_COUNT || !Queues::find(queue_of(next, event)?)?.holds(event) {
            return None;
        }
        let count = ask::<cl_uint>(|room, value, size| next.clGetEventInfo(event, query, room, value, size)).ok()?;
        Some(reply.value(count.saturating_sub(1).max(1)))
    }
}

/// Whether the event has times only because of us.
pub unsafe fn hides_times(next: &Next, event: cl_event) -> bool {
    // SAFETY: the caller vouches for the event.
    unsafe { queue_of(next, event) }.and_then(Queues::find).is_some_and(|queue| queue.is_disguised.load(Relaxed))
}

unsafe fn queue_of(next: &Next, event: cl_event) -> Option<cl_command_queue> {
    // SAFETY: the caller vouches for the event, and `ask` for the rest.
    let queue = ask::<usize>(|room, value, size| unsafe {
        next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, room, value, size)
    });
    queue.ok().map(ptr::with_exposed_provenance_mut)
}
