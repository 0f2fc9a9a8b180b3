//! A call that gives a device work: what the work is, and the event that will tell its time.

use crate::{
    programs::{NO_KERNEL, Programs},
    queues::{WATCHER, Work},
    recorder, timed,
};
use clforge::{
    layer::{Call, Next},
    query,
    sys::{
        meta::{Extent, Handle, Info, Length, Param, ParamRole, Role},
        *,
    },
};
use clforge_cltrace::WorkSize;
use clforge_support::{handle_map::Lookups, memory, queries::ask};
use std::{ptr, sync::atomic::Ordering::Relaxed};

/// Where a command has the parameters that matter, by their positions. Its queue is the first.
#[derive(Clone, Copy, Debug)]
pub struct Enqueue {
    event: usize,
    blocking: Option<usize>,
    kernel: Option<usize>,
    launch: Option<Launch>,
    amount: Option<Amount>,
}

#[derive(Clone, Copy, Debug)]
struct Launch {
    dimensions: usize,
    global: usize,
    local: usize,
}

/// How much memory a command moves or maps.
#[derive(Clone, Copy, Debug)]
enum Amount {
    Bytes { size: usize },
    Box { region: usize },
    Pixels { image: usize, region: usize },
}

impl Launch {
    fn of(info: &Info) -> Option<Self> {
        let (global, local) = (info.position(ParamRole::GlobalSize)?, info.position(ParamRole::LocalSize)?);
        let Length::Param(dimensions) = info.params[global].length else { return None };
        Some(Self { dimensions, global, local })
    }

    #[inline]
    fn size(&self, call: &Call) -> WorkSize {
        let mut size = WorkSize { dimensions: call.bits(self.dimensions).min(3) as u8, ..WorkSize::default() };
        for (position, sizes) in [(self.global, &mut size.global), (self.local, &mut size.local)] {
            if call.bits(position) != 0 {
                let given = memory::words(call.bits(position), size_of::<usize>(), size.dimensions.into());
                sizes.iter_mut().zip(given).for_each(|(size, given)| *size = given);
            }
        }
        size
    }
}

impl Amount {
    fn of(position: usize, param: &Param) -> Option<Self> {
        if !matches!(param.role?, ParamRole::Source | ParamRole::Destination | ParamRole::Mapped) {
            return None;
        }
        match (param.extent, param.length) {
            (Some(Extent::Bytes { size, .. }), _) | (None, Length::Param(size)) => Some(Self::Bytes { size }),
            (Some(Extent::Rectangle { region, .. }), _) => Some(Self::Box { region }),
            (Some(Extent::Image { region, .. }), _) => Some(Self::Pixels { image: position, region }),
            (Some(Extent::Pixels { image, region, .. }), _) => Some(Self::Pixels { image, region }),
            _ => None,
        }
    }

    /// The number of bytes, or for an image of pixels.
    fn units(self, call: &Call) -> u64 {
        let volume = |region| memory::words(call.bits(region), size_of::<usize>(), 3).fold(1, u64::saturating_mul);
        match self {
            Self::Bytes { size } => call.bits(size),
            Self::Box { region } | Self::Pixels { region, .. } => volume(region),
        }
    }

    /// # Safety
    ///
    /// The call must have succeeded.
    unsafe fn unit_size(self, next: &Next, call: &Call) -> u64 {
        let Self::Pixels { image, .. } = self else { return 1 };
        // SAFETY: the driver has just accepted the image.
        unsafe { ask(next, call.address(image), query::CL_IMAGE_ELEMENT_SIZE) }.unwrap_or(0) as u64
    }
}

impl Enqueue {
    /// The positions, if the command gives the device of one queue work that has an event.
    pub fn of(info: &Info) -> Option<Self> {
        if !info.has(Role::Enqueues)
            || info.has(Role::Orders)
            || info.position_of_handle(Handle::cl_command_queue)? != 0
        {
            return None;
        }
        Some(Self {
            event: info.position(ParamRole::NewEvent)?,
            blocking: info.position(ParamRole::Blocking),
            kernel: info.position_of_handle(Handle::cl_kernel),
            launch: Launch::of(info),
            amount: info.params.iter().enumerate().find_map(|(position, param)| Amount::of(position, param)),
        })
    }

    /// Makes the call, and has its command watched.
    pub fn make(&self, next: &Next, call: &mut Call) {
        let (lookups, watcher) = (Lookups::begin(), WATCHER.get());
        let queue = watcher.and_then(|watcher| watcher.queues.borrow(&lookups, call.bits(0)));
        let (Some(watcher), Some(queue)) = (watcher, queue.filter(|queue| queue.observer.is_timed.load(Relaxed)))
        else {
            timed(call);
            return;
        };
        // The driver is asked before the cell is entered, where other threads would wait for it.
        if queue.observer.device.get().is_none() {
            // SAFETY: the driver is about to get this queue anyway, and a queue keeps its device alive.
            let name = unsafe {
                let device = ask(next, call.address(0), query::CL_QUEUE_DEVICE);
                device.and_then(|device| ask(next, device, query::CL_DEVICE_NAME))
            };
            let _ = queue.observer.device.set(name.unwrap_or_default());
        }
        // All memory is read first, since a callback may free the arguments while the call blocks.
        let size = self.launch.as_ref().map_or_else(WorkSize::default, |launch| launch.size(call));
        let units = self.amount.map_or(0, |amount| amount.units(call));

        // We share the application's event with it. If it wants none, we ask for one.
        let (is_shared, mut own_event): (_, cl_event) = (call.bits(self.event) != 0, ptr::null_mut());
        if !is_shared {
            // SAFETY: the parameter is an optional `cl_event*`, and the variable outlives the call.
            unsafe { call.replace(self.event, ptr::from_mut(&mut own_event)) };
        }
        let (recorder, start) = (recorder(), recorder().clock.now());
        if call.proceed() == CL_INVALID_EVENT && !is_shared {
            // Some of Intel's queue families can make no event.
            // SAFETY: the call has failed and so done nothing, and these are the application's arguments again.
            unsafe {
                call.replace(self.event, ptr::null_mut::<cl_event>());
                if call.repeat() == CL_SUCCESS {
                    queue.observer.is_timed.store(false, Relaxed);
                }
            }
        }
        let end = recorder.clock.now();
        recorder.timing(start, end, call);
        if call.status() != Some(CL_SUCCESS) {
            return;
        }

        // A driver may refuse a released kernel or image, where the loader would crash on a query about it.
        // SAFETY: the call has succeeded.
        let (kernel, bytes) = unsafe {
            (
                self.kernel.map_or(&NO_KERNEL, |at| Programs::get().kernel(next, &lookups, call.address(at))),
                self.amount.map_or(0, |amount| units.saturating_mul(amount.unit_size(next, call))),
            )
        };
        let (command, thread) = (call.command(), recorder.thread_number());
        // SAFETY: the call has succeeded, so it has just written the event. The watcher gets the reference of our
        // own event, or one that we add to the application's.
        unsafe {
            let event = if is_shared { *call.address(self.event).cast::<cl_event>() } else { own_event };
            if !event.is_null() && (!is_shared || next.clRetainEvent(event) == CL_SUCCESS) {
                watcher.watch(next, &queue, event, Work { command, kernel, size, bytes, thread, during: (start, end) });
            }
        }
        // The application may have released the queue during the call, or have it only through an event.
        if queue.observer.references.load(Relaxed) == 0 {
            watcher.hand_over(next, &queue);
        } else if self.blocking.is_some_and(|flag| call.bits(flag) != 0) {
            watcher.collect(next, &queue);
        }
    }
}
