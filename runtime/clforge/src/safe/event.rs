use super::{
    callback::{CallbackCount, is_in_callback, refuse_in_callback, run_callback},
    future::Waiter,
    handle::{Handle, HandleType, adopt, call, object},
    platform::V1_1,
    registry::{Key, Registry},
};
use crate::{
    Context, Error, Queue, Result, Version,
    error::refuse,
    query::{self, Query, group},
    sys::*,
};
use std::{
    cell::Cell,
    mem, ptr,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
    thread,
    time::Duration,
};

/// The progress of one command. Dropping it neither waits for the command nor stops it.
///
/// It is a [`Future`] under any executor: the driver wakes the task, and no thread of ours is involved.
///
/// ```
#[doc = example_setup!()]
/// let buffer = Buffer::<u32>::zeroed(&context, Access::ReadWrite, 1024)?;
/// let filled = queue.fill(&buffer, 7, &[])?;
/// pollster::block_on(async { filled.await })?;
/// assert_eq!(queue.read_to_vec(&buffer, &[])?, [7; 1024]);
/// # Ok::<(), Error>(())
/// ```
#[doc(alias = "cl_event")]
pub struct Event {
    handle: Handle,
    pub(super) origin: Origin,
    pub(super) waiter: Waiter,
    /// These two save calls that take about a microsecond each on NVIDIA's driver.
    is_flushed: AtomicBool,
    was_waited_for: AtomicBool,
}

object!([] Event, cl_event, cl_event_info);

/// Where an event comes from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// The address of the context, which the driver keeps alive for the event.
    context: usize,
    /// It finds nothing if the queue was dropped, which flushes it, or if the event came from none of ours.
    pub queue: Key,
    is_opencl_1_0: bool,
}

impl Origin {
    #[inline]
    pub fn new(context: &Context, queue: Key) -> Self {
        Self { context: context.as_raw().expose_provenance(), queue, is_opencl_1_0: !context.platform().supports(V1_1) }
    }
}

/// When a command passed each stage, in nanoseconds on the device's clock.
///
/// ```
#[doc = example_setup!()]
/// let queue = Queue::with_options(&context, &device, QueueOptions { profiling: true, ..Default::default() })?;
/// let buffer = Buffer::<u8>::zeroed(&context, Access::ReadWrite, 1 << 20)?;
/// println!("the fill took {:?}", queue.fill(&buffer, 1, &[])?.times()?.duration());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// The host put it in the queue.
    pub queued: u64,
    /// The driver handed it to the device.
    pub submitted: u64,
    /// The device began it.
    pub started: u64,
    /// The device finished it.
    pub ended: u64,
}

impl Times {
    /// How long the device worked on the command.
    #[inline]
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.ended.saturating_sub(self.started))
    }
}

/// A closure that waits for an event's end.
struct Completion {
    event: Arc<Event>,
    callback: Box<dyn FnOnce(Result<()>) + Send>,
    /// It outlives those, so that no other object's release in the callback can delete the context.
    context: Option<Context>,
    count: Option<CallbackCount>,
}

static COMPLETIONS: Registry<Completion> = Registry::new();

thread_local! {
    /// The event whose callback this thread is in, and its status, if the driver cannot be asked for that meanwhile.
    static LOCKED_EVENT: Cell<Option<(cl_event, cl_int)>> = const { Cell::new(None) };
}

#[inline]
extern "system" fn completed(raw: cl_event, status: cl_int, key: *mut c_void) {
    let outer_event = LOCKED_EVENT.get();
    run_callback(|| {
        let Some(completion) = COMPLETIONS.remove(Key::from_user_data(key)) else { return };
        // Variables are dropped in reverse, so the context and the count go last even if the callback panics.
        let Completion { count: _count, context, event, callback } = completion;
        if context.as_ref().is_some_and(|context| context.platform().locks_event_in_callback) {
            LOCKED_EVENT.set(Some((raw, status)));
        }
        // For a command that failed, PoCL passes `CL_COMPLETE` and Intel's runtime answers the query with it.
        callback(if status < 0 { Err(event.failure(status)) } else { event.check_not_failed() });
    });
    LOCKED_EVENT.set(outer_event);
}

/// Runs the callbacks of a context's commands that have failed. PoCL 3 never does.
#[inline]
pub(super) fn complete_failed_commands(context: &Context) {
    let waiting = COMPLETIONS.collect(|key, it| it.event.is_in(context).then(|| (key, it.event.clone())));
    for (key, event) in waiting {
        if let Ok(status @ ..0) = event.status() {
            completed(event.as_raw(), status, key.as_user_data());
        }
    }
}

impl Event {
    #[inline]
    pub(super) fn wrap(handle: Handle, origin: Origin) -> Self {
        Self { handle, origin, waiter: Waiter::default(), is_flushed: false.into(), was_waited_for: false.into() }
    }

    /// An event that came from no queue of ours.
    #[inline]
    pub(super) fn without_queue(context: &Context, handle: Handle) -> Self {
        Self::wrap(handle, Origin::new(context, Key::default()))
    }

    /// Wraps a raw handle, and retains it. The caller keeps its own reference, and must flush the event's queue.
    ///
    /// # Safety
    ///
    /// `raw` must be a live event of `context`.
    #[inline]
    pub unsafe fn from_raw(context: &Context, raw: cl_event) -> Result<Self> {
        context.user_events().note_wrapped_event();
        // SAFETY: the event is live, and the context's.
        Ok(Self::without_queue(context, unsafe { Handle::retain(context.library(), HandleType::cl_event, raw) }?))
    }

    adopt!(context: &Context => context.library(), cl_event);

    /// Like `clone`, which panics instead.
    ///
    /// # Errors
    ///
    /// The driver has no memory to count another reference.
    #[doc(alias = "clRetainEvent")]
    #[inline]
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: the event is live.
        let handle = unsafe { Handle::retain(self.library(), HandleType::cl_event, self.as_raw()) }?;
        Ok(Self::wrap(handle, self.origin))
    }

    /// The context that it belongs to.
    ///
    /// # Errors
    ///
    /// Nothing else holds the context any more, and the driver then refuses it.
    #[inline]
    pub fn context(&self) -> Result<Context> {
        if let Some(queue) = Queue::find(self.origin.queue) {
            return Ok(queue.context().clone());
        }
        let raw = ptr::with_exposed_provenance_mut(self.origin.context);
        match Context::find(self.library(), raw) {
            Some(context) => Ok(context),
            // A new `Context` would let this thread queue commands beside the one that made the first.
            None if self.origin.is_opencl_1_0 => {
                refuse!("on OpenCL 1.0, an event has no context after that was dropped")
            }
            // SAFETY: the event keeps its context alive.
            None => unsafe { Context::from_raw(self.library(), raw) },
        }
    }

    /// Waits for the command.
    ///
    /// # Errors
    ///
    /// The command failed, and the error has its status. Or the wait itself failed, and the command may still run.
    #[doc(alias = "clWaitForEvents")]
    #[inline]
    pub fn wait(&self) -> Result<()> {
        if is_in_callback() && self.is_complete()? {
            return Ok(());
        }
        refuse_in_callback("wait")?;
        // SAFETY: the list is this one live event.
        let waited = unsafe { call!(self.library(), clWaitForEvents(1, &self.handle.raw)) };
        waited.or_else(|error| self.check_not_failed().and(Err(error)))?;
        self.was_waited_for.store(true, Release);
        Ok(())
    }

    /// Whether the command is done, without waiting. While it is not, its queue is flushed, so a loop on this ends.
    ///
    /// # Errors
    ///
    /// The command failed, and the error has its status.
    #[inline]
    pub fn is_complete(&self) -> Result<bool> {
        match self.status()? {
            status @ ..0 => Err(self.failure(status)),
            CL_COMPLETE => Ok(true),
            _ => self.flush().map(|()| false),
        }
    }

    /// Flushes the command's queue, and has `callback` run once with the command's result when that has ended.
    ///
    /// The callback runs on a thread of the driver's, or on this one before the call returns. It should be quick. A
    /// panic ends only the callback. It may drop any object, set a [`UserEvent`](crate::UserEvent), and queue a marker
    /// or a launch without SVM. A call that waits, builds, makes a context, a queue or a user event, or moves memory
    /// gives an error there, since OpenCL leaves it undefined or it could deadlock. If it drops the last of a context,
    /// that is released only when another `Context` is next made or let go.
    ///
    /// ```
    #[doc = example_setup!()]
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// queue.marker(&[])?.on_complete(move |result| _ = sender.send(result))?;
    /// receiver.recv().unwrap()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The platform is older than OpenCL 1.1, or the driver lacks resources. The callback is then dropped.
    #[doc(alias = "clSetEventCallback")]
    pub fn on_complete(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        if self.origin.is_opencl_1_0 {
            return Err(Error::Version { feature: "an event's callback", needed: V1_1, found: Version::new(1, 0) });
        }
        self.flush()?;
        let (event, context) = (Arc::new(self.try_clone()?), self.context().ok());
        let count = Queue::find(self.origin.queue).map(|queue| queue.count_callback());
        let key = COMPLETIONS.insert(Completion { event, callback: Box::new(callback), context, count });
        // SAFETY: the event is live, the platform has the function, and the callback takes any key.
        let set = unsafe {
            call!(self.library(), clSetEventCallback(self.as_raw(), CL_COMPLETE, Some(completed), key.as_user_data()))
        };
        set.inspect_err(|_| drop(COMPLETIONS.remove(key)))
    }

    /// Asks one of the event's profiling [queries](query).
    ///
    /// # Errors
    ///
    /// The command is not complete, or its queue has no profiling.
    #[doc(alias = "clGetEventProfilingInfo")]
    pub fn profiling_info<A>(&self, query: Query<group::cl_profiling_info, A>) -> Result<A> {
        // SAFETY: the event is live.
        unsafe { query.of(self.library(), self.as_raw()) }.map_err(|error| match error {
            Error::Status(status @ CL_PROFILING_INFO_NOT_AVAILABLE) => Error::Call {
                command: "clGetEventProfilingInfo",
                status,
                explanation: "only a complete command of a queue with `QueueOptions::profiling` has times".into(),
            },
            error => error,
        })
    }

    /// Waits for the command, and gives its times.
    ///
    /// # Errors
    ///
    /// The command failed, or its queue has no [profiling](crate::QueueOptions).
    #[inline]
    pub fn times(&self) -> Result<Times> {
        self.wait()?;
        Ok(Times {
            queued: self.profiling_info(query::CL_PROFILING_COMMAND_QUEUED)?,
            submitted: self.profiling_info(query::CL_PROFILING_COMMAND_SUBMIT)?,
            started: self.profiling_info(query::CL_PROFILING_COMMAND_START)?,
            ended: self.profiling_info(query::CL_PROFILING_COMMAND_END)?,
        })
    }

    #[inline]
    fn handle(&self) -> &Handle {
        &self.handle
    }

    #[inline]
    pub(super) fn is_in(&self, context: &Context) -> bool {
        self.origin.context == context.as_raw().addr() && ptr::eq(self.library(), context.library())
    }

    /// Flushes the command's queue.
    #[inline]
    pub(super) fn flush(&self) -> Result<()> {
        if !self.is_flushed.load(Acquire) {
            Queue::find(self.origin.queue).map_or(Ok(()), |queue| queue.flush())?;
            self.is_flushed.store(true, Release);
        }
        Ok(())
    }

    #[inline]
    fn status(&self) -> Result<cl_int> {
        match LOCKED_EVENT.get() {
            Some((locked, status)) if locked == self.as_raw() => Ok(status),
            _ => self.info(query::CL_EVENT_COMMAND_EXECUTION_STATUS),
        }
    }

    #[inline]
    fn failure(&self, status: cl_int) -> Error {
        let command_type = self.info(query::CL_EVENT_COMMAND_TYPE).unwrap_or(0);
        let command = names::cl_command_type.name_of(command_type).unwrap_or("a command");
        Error::Call { command, status, explanation: "it was queued, and then it or an event before it failed".into() }
    }

    /// Gives the command's failure, if it is known to have failed.
    #[inline]
    pub(super) fn check_not_failed(&self) -> Result<()> {
        match self.status() {
            Ok(status @ ..0) => Err(self.failure(status)),
            _ => Ok(()),
        }
    }

    /// Whether the command is known to have completed or failed, and so uses no memory any more.
    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.was_waited_for.load(Acquire) || self.status().is_ok_and(|status| status <= CL_COMPLETE)
    }

    /// Waits until the command uses no memory any more, and gives its result. The outer error means that it still may.
    ///
    /// A wait that fails, for lack of memory say, does not end the command. Only the event's status tells.
    #[inline]
    pub(super) fn wait_until_ended(&self) -> Result<Result<()>> {
        const MOST_UNANSWERED: u32 = 1000;
        let mut unanswered = 0;
        loop {
            let Err(error) = self.wait() else { return Ok(Ok(())) };
            match self.status() {
                Ok(status) if status <= CL_COMPLETE => return Ok(Err(error)),
                _ if is_in_callback() || unanswered == MOST_UNANSWERED => return Err(error),
                Ok(_) => unanswered = 0,
                Err(_) => unanswered += 1,
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Drops `memory` when the command has ended, or never if that cannot be known. It blocks only if the driver
    /// takes no callback.
    #[inline]
    pub(super) fn keep_until_ended(&self, memory: Arc<dyn Send + Sync>) {
        if self.has_ended() {
            return;
        }
        let kept = memory.clone();
        if self.on_complete(move |_| drop(kept)).is_err() && self.wait_until_ended().is_err() {
            mem::forget(memory);
        }
    }
}

/// Ends the process, because to return would end a borrow of memory that a command may still write.
#[inline]
pub(super) fn abort_with_memory_in_use() -> ! {
    eprintln!("clforge: it cannot be known whether an OpenCL transfer has ended, so its memory cannot be given back");
    std::process::abort()
}

impl Clone for Event {
    #[inline]
    fn clone(&self) -> Self {
        // Only a lack of memory fails a retain. To go on would release the event once too often.
        self.try_clone().expect("an OpenCL event could not be retained")
    }
}
