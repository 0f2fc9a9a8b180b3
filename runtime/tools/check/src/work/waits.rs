//! Says what a wait waits for.
//!
//! A thread that hangs cannot report, and a thread of our own could be noticed by the program. So what there would be
//! to say is written down before the wait, once for each place, and a counter shows the command that it is going on.

use super::{
    Work,
    flushes::{self, Flushes, QUERIES_OF_A_WAIT},
    order::{Order, Point, SEARCH_STEPS, STEPS_TO_A_GATE, Search, UserEvent},
};
use crate::report::{Id, Place, Placed, Report};
use clforge::{printable, sys::meta::Command};
use clforge_findings::{Finding, Kind, Severity, Shown};
use rustc_hash::FxHashMap;

/// What best explains a wait.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Awaited {
    UserEvent(UserEvent),
    /// The flush of another queue. It does not say which, or a program that keeps making queues would fill the map of counters.
    Flush,
    /// The last launch of a lane, and the oldest that may not have ended, if that is of another kernel.
    Launches {
        last: Launch,
        oldest: Option<Launch>,
    },
    /// Other commands, with the place of one if it has an event in the wait list.
    Commands(Place),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Launch {
    kernel: &'static str,
    place: Place,
}

impl Launch {
    fn of(work: Work) -> Option<Self> {
        Some(Self { kernel: work.kernel()?, place: work.place })
    }
}

/// A call that waits.
#[derive(Clone, Copy)]
pub struct Waiter {
    pub command: Command,
    pub place: Place,
    /// Where the last event of its wait list was made.
    pub event_place: Place,
}

impl Waiter {
    #[cold]
    pub fn in_callback(self) -> Finding {
        let title = format!("{} blocks inside an event's callback", self.command.name());
        let detail = "The callback may be on the thread that must run the command. Enqueue without blocking, or wake another thread.";
        Finding::new(Kind::WaitInCallback, Severity::Error, title, detail.into()).at(self.place)
    }
}

/// A wait that is going on.
#[derive(Clone, Copy)]
pub enum Wait {
    Counted(Id),
    /// It depends on a user event, so what it waits for can change. This is its key among those.
    HeldBack(u64),
}

struct HeldBack {
    waiter: Waiter,
    points: Vec<Point>,
    counter: Option<Id>,
}

/// A command whose status the program has asked for while a user event held it back.
#[derive(Default)]
struct Polled {
    queries: usize,
    /// Its counter, once so many queries have shown that the program waits for it.
    counter: Option<Id>,
}

#[derive(Default)]
pub struct Waits {
    polled: FxHashMap<Point, Polled>,
    counters: FxHashMap<(Place, Awaited), Option<Id>>,
    held_back: FxHashMap<u64, HeldBack>,
    last_key: u64,
}

impl Waits {
    #[inline(always)]
    pub fn begin(
        &mut self,
        order: &Order,
        flushes: &Flushes,
        report: &Report,
        waiter: Waiter,
        points: &[Point],
    ) -> Option<Wait> {
        let (awaited, counter) = counter_for(&mut self.counters, order, flushes, report, waiter, points)?;
        report.counters.begin(counter);
        if !matches!(awaited, Awaited::UserEvent(_)) {
            return Some(Wait::Counted(counter));
        }
        self.last_key += 1;
        self.held_back.insert(self.last_key, HeldBack { waiter, points: points.into(), counter: Some(counter) });
        Some(Wait::HeldBack(self.last_key))
    }

    /// Counts a query that has found a command unfinished, and tells whether that makes it a wait for a user event.
    pub fn count_poll(&mut self, order: &Order, point: Point) -> bool {
        const MOST_POLLED: usize = 16;
        if let Some(polled) = self.polled.get_mut(&point) {
            polled.queries += 1;
            return polled.queries == QUERIES_OF_A_WAIT;
        } else if self.polled.len() < MOST_POLLED && order.gate(&[point], STEPS_TO_A_GATE).is_some() {
            self.polled.insert(point, Polled::default());
        }
        false
    }

    /// It gives only a note, since the thread that asks is free to set the user event itself.
    pub fn begin_polling(&mut self, order: &Order, report: &Report, point: Point, place: Place) {
        if let Some(polled @ Polled { counter: None, .. }) = self.polled.get_mut(&point)
            && let Some(UserEvent { made_at, .. }) = order.gate(&[point], STEPS_TO_A_GATE)
        {
            let title = "the program polls an event that waits for a user event that nobody has set".into();
            let detail = "Its status changes only after a call of clSetUserEventStatus.".into();
            let finding = Finding::new(Kind::UnsetUserEvent, Severity::Note, title, detail);
            polled.counter =
                report.counter_for(finding.at(place).see("the user event was made", made_at), Shown::IfLong);
            polled.counter.into_iter().for_each(|counter| _ = report.counters.begin(counter));
        }
    }

    pub fn is_any_held_back(&self) -> bool {
        !self.held_back.is_empty() || !self.polled.is_empty()
    }

    pub fn end_held_back(&mut self, report: &Report, key: u64) {
        if let Some(HeldBack { counter: Some(counter), .. }) = self.held_back.remove(&key) {
            report.counters.end(counter);
        }
    }

    /// Looks again at what the waits that depend on a user event wait for, after one was set or released.
    pub fn reconsider(&mut self, order: &Order, flushes: &Flushes, report: &Report) {
        for (_, polled) in self.polled.extract_if(|&point, _| order.gate(&[point], STEPS_TO_A_GATE).is_none()) {
            polled.counter.into_iter().for_each(|counter| report.counters.end(counter));
        }
        for wait in self.held_back.values_mut() {
            let found = counter_for(&mut self.counters, order, flushes, report, wait.waiter, &wait.points);
            let now = found.map(|(_, counter)| counter);
            if now != wait.counter {
                wait.counter.into_iter().for_each(|old| report.counters.end(old));
                now.into_iter().for_each(|new| _ = report.counters.begin(new));
                wait.counter = now;
            }
        }
    }
}

/// It is `None` if there is nothing to wait for.
#[inline(always)]
fn counter_for(
    counters: &mut FxHashMap<(Place, Awaited), Option<Id>>,
    order: &Order,
    flushes: &Flushes,
    report: &Report,
    waiter: Waiter,
    points: &[Point],
) -> Option<(Awaited, Id)> {
    /// The launch that explains a wait is nearly always the last command, or close to it.
    const STEPS_TO_A_LAUNCH: usize = 16;
    let (mut unflushed_queue, mut is_unfinished) = (None, false);
    let awaited = match order.gate(points, SEARCH_STEPS) {
        Some(user_event) => Awaited::UserEvent(user_event),
        None if let Some(queue_number) = flushes.unflushed_queue(order, points) => {
            unflushed_queue = Some(queue_number);
            Awaited::Flush
        }
        None => {
            let search = order.search(points, 0, STEPS_TO_A_LAUNCH, |point, lane| {
                is_unfinished = true;
                let last = Launch::of(lane.unfinished_launch(point)?)?;
                let oldest = lane.oldest_unfinished_launch().and_then(Launch::of);
                Some(Awaited::Launches { last, oldest: oldest.filter(|oldest| oldest.kernel != last.kernel) })
            });
            match search {
                Search::Found(awaited) => awaited,
                Search::NotFound if !is_unfinished => return None,
                _ => Awaited::Commands(waiter.event_place),
            }
        }
    };
    let counter =
        counters.entry((waiter.place, awaited)).or_insert_with(|| describe(report, waiter, awaited, unflushed_queue));
    Some((awaited, (*counter)?))
}

#[cold]
fn describe(report: &Report, waiter: Waiter, awaited: Awaited, unflushed_queue: Option<u32>) -> Option<Id> {
    let command = waiter.command.name();
    let long_wait =
        |what: &str| Finding::new(Kind::LongWait, Severity::Note, format!("{command} waits for {what}"), String::new());
    let (finding, shown) = match awaited {
        Awaited::UserEvent(UserEvent { made_at, is_abandoned: true }) => {
            let title = format!("{command} waits for a user event that was released before it was set");
            let detail =
                "Unless the driver gives up, it never returns. Call clSetUserEventStatus before clReleaseEvent.".into();
            (
                Finding::new(Kind::EndlessWait, Severity::Error, title, detail).see("the user event was made", made_at),
                Shown::Always,
            )
        }
        Awaited::UserEvent(UserEvent { made_at, .. }) => {
            let title = format!("{command} waits for a user event that nobody has set");
            let detail = "It returns only if another thread or a callback calls clSetUserEventStatus.".into();
            (
                Finding::new(Kind::UnsetUserEvent, Severity::Warning, title, detail)
                    .see("the user event was made", made_at),
                Shown::IfLong,
            )
        }
        Awaited::Flush => (flushes::finding(command, unflushed_queue?), Shown::Always),
        Awaited::Launches { last, oldest: None } => {
            let finding = long_wait(&format!("kernel `{}`, or a command near it", printable(last.kernel)));
            (finding.see("the kernel was launched", last.place), Shown::IfLong)
        }
        Awaited::Launches { last, oldest: Some(oldest) } => {
            let [from, to] = [oldest, last].map(|launch| format!("kernel `{}`", printable(launch.kernel)));
            let finding = long_wait(&format!("{from}, {to}, or a command between them"));
            (
                finding.see(format!("{from} was launched"), oldest.place).see(format!("{to} was launched"), last.place),
                Shown::IfLong,
            )
        }
        Awaited::Commands(place) => {
            (long_wait("earlier commands").see("the last one in its wait list was enqueued", place), Shown::IfLong)
        }
    };
    report.counter_for(finding.at(waiter.place), shown)
}
