//! The queues that are watched, and the recording of their commands' times.

use crate::{alignment::Alignment, disguise::Request, programs::Kernel, recorder};
use clforge::{
    Error,
    layer::Next,
    query,
    sys::{meta::Command, *},
};
use clforge_cltrace::{DeviceSpan, WorkSize, device_topic};
use clforge_support::{
    events::{EventWatcher, Observer, QueueRef},
    life,
    process::PerProcess,
    queries::{self, can_ask},
};
use std::{
    ffi::c_int,
    panic,
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};

pub static WATCHER: PerProcess<EventWatcher<Queue>> = PerProcess::new();
static QUEUE_COUNT: AtomicU64 = AtomicU64::new(0);

/// Who has switched profiling on in a queue.
pub enum Profiling {
    Off,
    ByApplication,
    /// We have, where the application asked for this.
    ByUs(Request),
}

pub struct Queue {
    number: u64,
    /// It is asked at the first command.
    pub device: OnceLock<String>,
    /// How many references the application has.
    pub references: AtomicU32,
    /// Whether its events have times.
    pub is_timed: AtomicBool,
    /// Whether the application believes that profiling is off.
    pub is_disguised: AtomicBool,
    /// What the application asked for, if we have added profiling to that.
    pub request: Option<Request>,
    alignment: Alignment,
}

/// A command that was enqueued.
pub struct Work {
    pub command: Command,
    pub kernel: &'static Kernel,
    pub size: WorkSize,
    pub bytes: u64,
    pub thread: u32,
    /// When the call began and ended.
    pub during: (u64, u64),
}

impl Work {
    /// Records that the command has no time, for the reason that `topic` gives.
    fn note(&self, topic: &str) {
        recorder().note(topic, &[self.command as u64, self.kernel.build], self.kernel.name.as_bytes());
    }
}

impl Queue {
    pub fn add(next: &Next, handle: cl_command_queue, profiling: Profiling) {
        queries::note_all_platforms(next);
        let has_times = !matches!(profiling, Profiling::Off)
            && can_ask(handle, Command::clGetEventInfo)
            && can_ask(handle, Command::clGetEventProfilingInfo);
        let queue = Self {
            number: QUEUE_COUNT.fetch_add(1, Relaxed) + 1,
            device: OnceLock::new(),
            references: 1.into(),
            is_timed: has_times.into(),
            is_disguised: matches!(profiling, Profiling::ByUs(_)).into(),
            request: if let Profiling::ByUs(request) = profiling { Some(request) } else { None },
            alignment: Alignment::default(),
        };
        WATCHER.get_or_init(start_watching).add(next, handle, queue);
    }

    /// Lends a queue to `look`. It spares the usual call the two atomic changes of [`find`](Self::find).
    #[inline(always)]
    pub fn with<R>(handle: u64, look: impl Fn(&EventWatcher<Self>, &QueueRef<Self>) -> R) -> Option<R> {
        let watcher = WATCHER.get()?;
        watcher.queues.with(handle, |queue| look(watcher, queue))
    }

    #[inline]
    pub fn find(handle: cl_command_queue) -> Option<(&'static EventWatcher<Self>, QueueRef<Self>)> {
        let watcher = WATCHER.get()?;
        Some((watcher, watcher.queues.get(handle.addr() as u64)?))
    }

    /// The queue of an event's command.
    ///
    /// # Safety
    ///
    /// The event must be one that the application is passing to the driver.
    pub unsafe fn of_event(next: &Next, event: cl_event) -> Option<(&'static EventWatcher<Self>, QueueRef<Self>)> {
        WATCHER.get()?;
        if !can_ask(event, Command::clGetEventInfo) {
            return None;
        }
        // SAFETY: the driver is about to get this handle anyway.
        Self::find(unsafe { next.info(event, query::CL_EVENT_COMMAND_QUEUE) }.ok()?)
    }
}

/// A driver has made a queue, and so has registered its exit handlers. Ours therefore runs before them.
///
/// A loader ends its layers only after those handlers, too late to ask a driver anything, so no hook can do this.
/// `cl_loader_layers` forbids `atexit` lest the handler outlive the loader, and the watcher checks for that.
fn start_watching() -> EventWatcher<Queue> {
    extern "C" fn collect_at_exit() {
        let _ = panic::catch_unwind(|| life::unsanitized(|| WATCHER.get_at_exit().map(EventWatcher::collect_at_exit)));
    }
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    // A forked child has its parent's handlers.
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        atexit(collect_at_exit);
        life::at_end(|| {
            if let Some(watcher) = WATCHER.get() {
                watcher.for_each_pending(|_, work| work.note(device_topic::UNFINISHED));
            }
        });
    });
    recorder().note(device_topic::TIMING, &[], &[]);
    EventWatcher::default()
}

impl Observer for Queue {
    type Work = Work;

    /// A query can cost as much as a microsecond, so the usual command takes only two.
    #[inline]
    unsafe fn observe(&self, next: &Next, event: cl_event, work: &Work) -> bool {
        let time = |query| {
            let mut time: cl_ulong = 0;
            // SAFETY: the event is live, and each of these queries answers with one such number.
            let status = unsafe {
                next.clGetEventProfilingInfo(
                    event,
                    query,
                    size_of_val(&time),
                    (&raw mut time).cast(),
                    std::ptr::null_mut(),
                )
            };
            if status == CL_SUCCESS { Some(time) } else { None }
        };
        // Only a command that has completed has times. It may complete between the two questions.
        let end = match time(CL_PROFILING_COMMAND_END) {
            Some(end) if end != 0 => Some(end),
            // SAFETY: the event is live.
            _ => match unsafe { next.info(event, query::CL_EVENT_COMMAND_EXECUTION_STATUS) } {
                Ok(CL_COMPLETE) => time(CL_PROFILING_COMMAND_END),
                Ok(1..) => return false,
                Ok(_) => {
                    work.note(device_topic::TERMINATED);
                    None
                }
                // A driver that has no such query can time nothing.
                Err(Error::Status(CL_INVALID_OPERATION)) => {
                    self.is_timed.store(false, Relaxed);
                    None
                }
                Err(_) => None,
            },
        };
        // Intel's runtime calls a command that a user event has failed complete, and gives it an end but no start.
        if let Some(end) = end
            && let Some(start) = time(CL_PROFILING_COMMAND_START).filter(|&start| start != 0 || end == 0)
        {
            let start_on_host = self.alignment.on_host(start, work.during, || time(CL_PROFILING_COMMAND_QUEUED));
            recorder().device(&DeviceSpan {
                queue: self.number,
                device: self.device.get().map_or(&[], |name| name.as_bytes()),
                command: work.command as usize,
                kernel: work.kernel.name.as_bytes(),
                start: start_on_host,
                duration: end.saturating_sub(start),
                thread: work.thread.into(),
                delay: start_on_host.saturating_sub(work.during.0),
                build: work.kernel.build,
                bytes: work.bytes,
                size: work.size,
            });
        }
        true
    }
}
