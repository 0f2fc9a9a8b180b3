//! The event watcher: it holds the events of enqueued commands, and tells a tool when each has ended.
//!
//! Events are polled where the application enqueues on their queue or waits for it. They are never waited for, which
//! could hang on a user event, and they usually get no callback, which changes how some drivers schedule. But an event
//! keeps its queue and its context alive. So when the application could notice that, because it lets go of the queue or
//! asks for a reference count, [`EventWatcher::hand_over`] gives the events that are left a callback.
//!
//! No lock is held during a call to the driver, because the driver may call the application, and the application us.
//! A thread is not cancelled in our calls, where the application has made none and the events that it holds would be lost.
//! The work for a command is constant on average, however many queues and pending commands there are.

use crate::{
    handle_map::{Entry, HandleMap},
    life, lock,
};
use clforge::{
    layer::{Next, without_cancellation},
    sys::*,
};
use rustc_hash::FxHashMap;
use std::{
    cell::Cell,
    collections::VecDeque,
    mem, panic, ptr,
    sync::{Arc, Mutex},
};

/// How many commands are enqueued between looks at the front of a queue. To ask about a command
/// that has not completed slows some drivers down.
const BATCH: u64 = 256;
/// How long a backlog must be before we look behind its front, for commands that overtook it.
const LONG_BACKLOG: usize = 8192;

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, the thread counts as inside OpenCL. A tool holds one during each call, so that
/// [`EventWatcher::collect_at_exit`] can tell an `exit` from a signal handler that has interrupted the call.
pub struct InCall {
    was_in_call: bool,
}

impl InCall {
    /// Marks the calling thread.
    #[inline(always)]
    pub fn begin() -> Self {
        Self { was_in_call: IS_IN_CALL.replace(true) }
    }
}

impl Drop for InCall {
    #[inline(always)]
    fn drop(&mut self) {
        IS_IN_CALL.set(self.was_in_call);
    }
}

/// What a tool keeps for one queue.
pub trait Observer: Send + Sync + 'static {
    /// What it keeps for one command.
    type Work: Send;

    /// Tells whether a command has ended, and if so does what the tool wants done with it.
    /// It may run on a driver's thread, in a callback, so it must not block.
    ///
    /// # Safety
    ///
    /// The event must be live.
    unsafe fn observe(&self, next: &Next, event: cl_event, work: &Self::Work) -> bool;
}

/// A watched queue, with its address.
pub type QueueRef<O> = Arc<Entry<WatchedQueue<O>>>;

/// A process's queues. One is forgotten only when its address is used again, because the
/// application can still reach a released queue through its events.
pub struct EventWatcher<O: Observer> {
    /// The queues, by their handles.
    pub queues: HandleMap<WatchedQueue<O>>,
    /// The queues that have had a command since they were last handed over, by their addresses.
    used: Mutex<FxHashMap<u64, QueueRef<O>>>,
}

/// A queue, and the events of its commands that were not yet seen to end.
pub struct WatchedQueue<O: Observer> {
    /// The tool's part.
    pub observer: O,
    /// The chain that the queue was made through, for use outside a call. Once its loader is gone, the driver may be too.
    next: &'static Next,
    backlog: Mutex<Backlog<O::Work>>,
}

/// We own one reference to each event here, which is stored as its address.
struct Backlog<Work> {
    /// The commands that are polled, oldest first.
    polled: VecDeque<(usize, Work)>,
    /// The commands that have a callback. Whoever removes one owns its reference.
    handed_over: FxHashMap<usize, Work>,
    /// How many were still running at the last look at all of them.
    survivors: usize,
    enqueued: u64,
    is_listed_as_used: bool,
    poller: Poller,
}

/// Whether a thread has taken the polled commands out, to ask about them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Poller {
    Absent,
    AtWork,
    /// The queue was handed over meanwhile, so that thread must do the same with what it has.
    MustHandOver,
}

/// How far to poll.
#[derive(Clone, Copy)]
enum Reach {
    /// Up to the first command that has not ended.
    Front,
    All,
}

impl<O: Observer> Default for EventWatcher<O> {
    fn default() -> Self {
        Self { queues: HandleMap::default(), used: Mutex::default() }
    }
}

impl<O: Observer> EventWatcher<O> {
    /// Starts to watch a new queue.
    pub fn add(&self, next: &Next, queue: cl_command_queue, observer: O) {
        let backlog = Mutex::new(Backlog {
            polled: VecDeque::new(),
            handed_over: FxHashMap::default(),
            survivors: 0,
            enqueued: 0,
            is_listed_as_used: false,
            poller: Poller::Absent,
        });
        self.queues.insert(queue.addr() as u64, WatchedQueue { observer, next: next.keep(), backlog });
    }

    /// Keeps an event until its command has ended, and then releases it.
    ///
    /// # Safety
    ///
    /// The caller must own a reference to the event, and give it up.
    #[inline]
    pub unsafe fn watch(&self, next: &Next, queue: &QueueRef<O>, event: cl_event, work: O::Work) {
        let mut backlog = lock(&queue.backlog);
        backlog.polled.push_back((event.expose_provenance(), work));
        backlog.enqueued += 1;
        let is_due = backlog.enqueued.is_multiple_of(BATCH);
        // Looking at all again only when the backlog has doubled keeps the cost for each command constant.
        let is_backed_up = backlog.polled.len() >= LONG_BACKLOG + 2 * backlog.survivors;
        let was_listed = mem::replace(&mut backlog.is_listed_as_used, true);
        drop(backlog);
        if !was_listed {
            lock(&self.used).insert(queue.address, Arc::clone(queue));
        }
        if is_backed_up {
            poll(next, queue, Reach::All);
        } else if is_due {
            poll(next, queue, Reach::Front);
        }
    }

    /// Collects what has ended at the front of a queue. It suits the end of a call that has waited for that queue.
    pub fn collect(&self, next: &Next, queue: &QueueRef<O>) {
        poll(next, queue, Reach::Front);
    }

    /// Collects all that has ended on a queue, and gives each other event a callback that collects it. We then keep no
    /// object alive for longer than its commands do.
    pub fn hand_over(&self, next: &Next, queue: &QueueRef<O>) {
        let mut backlog = lock(&queue.backlog);
        if backlog.poller != Poller::Absent {
            backlog.poller = Poller::MustHandOver;
        }
        let commands = mem::take(&mut backlog.polled);
        drop(backlog);
        set_callbacks(next, queue, commands);
    }

    /// The same for every queue.
    pub fn hand_over_all(&self, next: &Next) {
        for queue in mem::take(&mut *lock(&self.used)).into_values() {
            lock(&queue.backlog).is_listed_as_used = false;
            if queue.next.is_connected() {
                self.hand_over(next, &queue);
            }
        }
    }

    /// Hands the queue over, and tells whether one of the event's references is still ours.
    pub fn holds(&self, next: &Next, queue: &QueueRef<O>, event: cl_event) -> bool {
        self.hand_over(next, queue);
        lock(&queue.backlog).handed_over.contains_key(&event.addr())
    }

    /// Collects all that has ended, from an exit handler that runs before the drivers' own. It tells whether it could:
    /// if `exit` has interrupted a call, this thread may hold a lock of ours or of the driver's.
    pub fn collect_at_exit(&self) -> bool {
        if IS_IN_CALL.get() {
            return false;
        }
        for queue in self.queues_with_commands() {
            // A callback may come too late for the trace.
            let mut backlog = lock(&queue.backlog);
            let handed_over = mem::take(&mut backlog.handed_over);
            backlog.polled.extend(handed_over);
            drop(backlog);
            poll(queue.next, &queue, Reach::All);
        }
        true
    }

    /// Shows `visit` each command that was not seen to end, unless its loader is gone. It calls no driver.
    pub fn for_each_pending(&self, mut visit: impl FnMut(&O, &O::Work)) {
        if IS_IN_CALL.get() {
            return;
        }
        for queue in self.queues_with_commands() {
            let backlog = lock(&queue.backlog);
            for work in backlog.polled.iter().map(|(_, work)| work).chain(backlog.handed_over.values()) {
                visit(&queue.observer, work);
            }
        }
    }

    /// The queues that have pending commands, and whose loader is still there.
    fn queues_with_commands(&self) -> Vec<QueueRef<O>> {
        let has_commands = |backlog: &Backlog<O::Work>| !backlog.polled.is_empty() || !backlog.handed_over.is_empty();
        let mut queues = self.queues.entries();
        queues.retain(|queue| has_commands(&lock(&queue.backlog)));
        queues.retain(|queue| queue.next.is_connected());
        queues
    }
}

impl<O: Observer> WatchedQueue<O> {
    /// # Safety
    ///
    /// The caller must own a reference to the event. It is given up if the result is true.
    #[inline]
    unsafe fn release_if_ended(&self, next: &Next, address: usize, work: &O::Work) -> bool {
        let event = ptr::with_exposed_provenance_mut(address);
        // SAFETY: the caller's reference keeps the event alive.
        unsafe {
            let has_ended = self.observer.observe(next, event, work);
            if has_ended {
                next.clReleaseEvent(event);
            }
            has_ended
        }
    }
}

/// Only one thread polls a queue at a time, so that its commands are observed in their order.
fn poll<O: Observer>(next: &Next, queue: &QueueRef<O>, reach: Reach) {
    let mut backlog = lock(&queue.backlog);
    if backlog.poller != Poller::Absent || backlog.polled.is_empty() {
        return;
    }
    backlog.poller = Poller::AtWork;
    let mut commands = mem::take(&mut backlog.polled);
    drop(backlog);

    // SAFETY: we own a reference to each event, and drop the entry of one that is released.
    let has_ended = |(event, work): &(usize, O::Work)| unsafe { queue.release_if_ended(next, *event, work) };
    without_cancellation(|| match reach {
        Reach::Front => {
            while commands.front().is_some_and(has_ended) {
                commands.pop_front();
            }
        }
        Reach::All => commands.retain(|command| !has_ended(command)),
    });

    let mut backlog = lock(&queue.backlog);
    backlog.survivors = match reach {
        Reach::Front => backlog.survivors.min(commands.len()),
        Reach::All => commands.len(),
    };
    if mem::replace(&mut backlog.poller, Poller::Absent) == Poller::MustHandOver {
        drop(backlog);
        return set_callbacks(next, queue, commands);
    }
    commands.append(&mut backlog.polled);
    backlog.polled = commands;
}

fn set_callbacks<O: Observer>(next: &Next, queue: &QueueRef<O>, commands: VecDeque<(usize, O::Work)>) {
    without_cancellation(|| {
        for (address, work) in commands {
            // SAFETY: we own a reference to the event, which goes with its entry in `handed_over`. The callback runs once
            // if it was set, and takes over the reference to the queue.
            unsafe {
                if queue.release_if_ended(next, address, &work) {
                    continue;
                }
                // The callback may release the entry's reference before the driver has returned from setting it.
                let event = ptr::with_exposed_provenance_mut(address);
                next.clRetainEvent(event);
                lock(&queue.backlog).handed_over.insert(address, work);
                let data = Arc::into_raw(Arc::clone(queue)).cast_mut().cast();
                if next.clSetEventCallback(event, CL_COMPLETE, Some(on_end::<O>), data) != CL_SUCCESS {
                    // It is better to miss the command than to keep its context alive.
                    on_end::<O>(event, CL_QUEUED, data);
                }
                next.clReleaseEvent(event);
            }
        }
    });
}

/// # Safety
///
/// `data` must be a reference to the event's queue, from `Arc::into_raw`, which the caller gives up.
unsafe extern "system" fn on_end<O: Observer>(event: cl_event, _: cl_int, data: *mut c_void) {
    let collect = || {
        let _in_call = InCall::begin();
        // SAFETY: the caller has given up this reference.
        let queue: QueueRef<O> = unsafe { Arc::from_raw(data.cast()) };
        let Some(work) = lock(&queue.backlog).handed_over.remove(&event.addr()) else { return };
        if !queue.next.is_connected() {
            return;
        }
        // SAFETY: the entry's reference to the event is ours now.
        unsafe {
            queue.observer.observe(queue.next, event, &work);
            queue.next.clReleaseEvent(event);
        }
    };
    let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| life::unsanitized(|| without_cancellation(collect))));
}
