//! The queues, and the events whose times are still to be read.
//!
//! Events are polled where the application enqueues or waits, never waited for: a callback would
//! change how some drivers schedule, and a wait could hang on a user event. No lock is held during
//! a call to the driver, because the driver may call the application, and the application us.

use clforge::{
    layer::Next,
    sys::{meta::Command, *},
};
use clforge_tools::{
    directory::{Cache, Directory, Entry},
    lock,
    objects::{ask_text, kernel_name},
    output::Tool,
    process::PerProcess,
    recording::{DeviceSpan, Recorder},
};
use std::{
    collections::VecDeque,
    mem, ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// How many events a queue gathers before they are first polled.
const BATCH: usize = 64;

static QUEUES: PerProcess<Queues> = PerProcess::new();

thread_local! {
    static CACHE: Cache<Queue> = const { Cache::new() };
}

/// A process's queues. One is forgotten only when its address is used again, because the
/// application can still reach a released queue through its events.
#[derive(Default)]
pub struct Queues {
    directory: Directory<Queue>,
    /// The queues that may have events pending.
    busy: Mutex<Vec<Arc<Entry<Queue>>>>,
    count: AtomicU64,
    has_finished: AtomicBool,
}

pub struct Queue {
    number: u64,
    device: String,
    /// Whether its events have times.
    pub is_timed: AtomicBool,
    /// Whether the application believes that profiling is off.
    pub is_disguised: AtomicBool,
    /// The application's property list, if we passed another.
    pub asked_list: Option<Vec<cl_queue_properties>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: VecDeque<Pending>,
    /// How many were left by the last look at all of them.
    left: usize,
    is_listed_busy: bool,
    /// What turns the device's times into the host's.
    offset: Option<i128>,
}

/// A command that was just enqueued.
pub struct Launch {
    pub command: Command,
    pub kernel: Option<cl_kernel>,
    /// When the call began and ended.
    pub during: (u64, u64),
    /// Whether the event is ours alone.
    pub is_lent: bool,
}

/// An event that we hold a reference to.
struct Pending {
    event: usize,
    command: Command,
    kernel: String,
    during: (u64, u64),
}

/// The answer to a query for one value. `query` takes a query's last three arguments.
pub fn ask<T: Default>(query: impl FnOnce(usize, *mut c_void, *mut usize) -> cl_int) -> Result<T, cl_int> {
    let mut value = T::default();
    match query(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut()) {
        CL_SUCCESS => Ok(value),
        status => Err(status),
    }
}

impl Queues {
    /// # Safety
    ///
    /// The device must be live.
    pub unsafe fn add(
        next: &Next,
        handle: cl_command_queue,
        device: cl_device_id,
        is_timed: bool,
        is_disguised: bool,
        asked_list: Option<Vec<cl_queue_properties>>,
    ) {
        let queues = QUEUES.get_or_init(Self::default);
        let queue = Queue {
            number: queues.count.fetch_add(1, Relaxed) + 1,
            // SAFETY: the caller vouches for the device, and `ask_text` for the rest.
            device: ask_text(|room, value, size| unsafe {
                next.clGetDeviceInfo(device, CL_DEVICE_NAME, room, value, size)
            }),
            is_timed: is_timed.into(),
            is_disguised: is_disguised.into(),
            asked_list,
            state: Mutex::default(),
        };
        queues.directory.insert(handle.addr() as u64, queue);
    }

    pub fn find(handle: cl_command_queue) -> Option<Arc<Entry<Queue>>> {
        QUEUES.get()?.directory.with(&CACHE, handle.addr() as u64, Arc::clone)
    }

    /// The queue at this address, if its commands are to be timed.
    #[inline]
    pub fn timed(address: u64) -> Option<Watcher> {
        let queues = QUEUES.get().filter(|queues| !queues.has_finished.load(Relaxed))?;
        let timed = |queue: &Arc<Entry<Queue>>| queue.is_timed.load(Relaxed).then(|| Arc::clone(queue));
        Some(Watcher { queues, queue: queues.directory.with(&CACHE, address, timed)?? })
    }

    /// Records what has completed at the front of each queue.
    pub fn collect(next: &Next) {
        let Some(queues) = QUEUES.get().filter(|queues| !queues.has_finished.load(Relaxed)) else { return };
        let mut busy = mem::take(&mut *lock(&queues.busy));
        busy.retain(|queue| {
            queue.collect_front(next);
            let mut state = lock(&queue.state);
            state.is_listed_busy = !state.pending.is_empty();
            state.is_listed_busy
        });
        lock(&queues.busy).append(&mut busy);
    }

    /// Records all that has completed, for the last time.
    pub fn finish(next: &Next) {
        if let Some(queues) = QUEUES.get().filter(|queues| !queues.has_finished.swap(true, Relaxed)) {
            let busy = mem::take(&mut *lock(&queues.busy));
            busy.iter().for_each(|queue| queue.collect_all(next));
        }
    }
}

/// A queue whose commands are timed.
pub struct Watcher {
    queues: &'static Queues,
    queue: Arc<Entry<Queue>>,
}

impl Watcher {
    /// Keeps an event until its command has completed.
    ///
    /// # Safety
    ///
    /// The event and the kernel must be live.
    pub unsafe fn watch(self, next: &Next, event: cl_event, launch: Launch) {
        // SAFETY: the caller vouches for the event.
        if event.is_null() || !launch.is_lent && unsafe { next.clRetainEvent(event) } != CL_SUCCESS {
            return;
        }
        // SAFETY: the caller vouches for the kernel.
        let kernel = launch.kernel.map(|kernel| unsafe { kernel_name(next, kernel) }).unwrap_or_default();
        let mut state = lock(&self.queue.state);
        state.pending.push_back(Pending {
            event: event.expose_provenance(),
            command: launch.command,
            kernel,
            during: launch.during,
        });
        // Looking again only when the backlog has doubled keeps the cost for each command constant.
        let (is_due, was_listed) =
            (state.pending.len() >= BATCH + 2 * state.left, mem::replace(&mut state.is_listed_busy, true));
        drop(state);
        if !was_listed {
            lock(&self.queues.busy).push(Arc::clone(&self.queue));
        }
        if is_due {
            self.queue.collect_all(next);
        }
    }
}

impl Queue {
    pub fn holds(&self, event: cl_event) -> bool {
        lock(&self.state).pending.iter().any(|pending| pending.event == event.addr())
    }

    fn collect_front(&self, next: &Next) {
        loop {
            let Some(first) = lock(&self.state).pending.pop_front() else { return lock(&self.state).left = 0 };
            if !self.settle(next, &first) {
                return lock(&self.state).pending.push_front(first);
            }
        }
    }

    fn collect_all(&self, next: &Next) {
        let mut pending = mem::take(&mut lock(&self.state).pending);
        pending.retain(|pending| !self.settle(next, pending));
        let mut state = lock(&self.state);
        state.left = pending.len();
        pending.append(&mut state.pending);
        state.pending = pending;
    }

    /// If the command has ended, records it and releases its event. Tells whether it has.
    fn settle(&self, next: &Next, pending: &Pending) -> bool {
        let event = ptr::with_exposed_provenance_mut(pending.event);
        // SAFETY: we hold a reference to the event until the release, and `ask` vouches for the rest.
        unsafe {
            let time = |query| {
                ask::<cl_ulong>(|room, value, size| next.clGetEventProfilingInfo(event, query, room, value, size))
            };
            match ask::<cl_int>(|room, value, size| {
                next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, room, value, size)
            }) {
                Ok(CL_COMPLETE) => {
                    let queries = [CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END];
                    if let [Ok(queued), Ok(start), Ok(end)] = queries.map(time) {
                        self.record(pending, queued, start, end);
                    }
                }
                Ok(1..) => return false,
                // The command failed, and has no times.
                Ok(_) => {}
                // A driver that has no such query can time nothing.
                Err(CL_INVALID_OPERATION) => self.is_timed.store(false, Relaxed),
                Err(_) => {}
            }
            next.clReleaseEvent(event);
        }
        true
    }

    /// A command is queued during the call that enqueues it, which bounds the offset between the
    /// clocks. It moves only when it must, so commands keep their order and drift is followed.
    fn record(&self, pending: &Pending, queued: u64, start: u64, end: u64) {
        let [earliest, latest] = [pending.during.0, pending.during.1].map(|host| i128::from(host) - i128::from(queued));
        let mut state = lock(&self.state);
        let offset = state.offset.unwrap_or(earliest).min(latest).max(earliest);
        state.offset = Some(offset);
        drop(state);
        Recorder::get(Tool::Profile).device(&DeviceSpan {
            queue: self.number,
            device: self.device.as_bytes(),
            command: pending.command as usize,
            kernel: pending.kernel.as_bytes(),
            start: (i128::from(start.max(queued)) + offset) as u64,
            duration: end.saturating_sub(start),
        });
    }
}
