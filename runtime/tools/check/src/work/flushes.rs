//! Finds a program that waits for a command whose queue it has not flushed.
//!
//! A driver need not start such a command. Most do, so the program works until it meets one that does not, such as Mesa's.

use super::order::{Order, Point, Queue};
use crate::report::{Id, Place, Placed, Report};
use clforge_findings::{Finding, Kind, Severity, Shown};
use rustc_hash::FxHashMap;

/// The command that has not been flushed is nearly always the awaited one, or close to it.
const SEARCH_STEPS: usize = 16;
/// The most polls and callbacks that are watched at a time.
const MAX_WATCHED: usize = 16;
/// So many queries of one event, with no new command between them, show that the program waits for it.
pub const QUERIES_OF_A_WAIT: usize = 8;

/// A way to wait for a command that flushes nothing.
#[derive(Clone, Copy)]
pub enum Watch {
    Polling,
    Callback,
}

struct Flushed {
    queue_number: u32,
    /// The serial number of the latest command of any queue, when this one was last flushed.
    serial: u64,
}

#[derive(Clone, Copy)]
struct Polled {
    point: Point,
    last_serial: u64,
    queries: usize,
}

#[derive(Default)]
pub struct Flushes {
    /// By the ids of the queues that the program holds. To release one flushes it.
    queues: FxHashMap<u64, Flushed>,
    /// The first command with no flush whose status the program has asked for since it last enqueued one.
    polled: Option<Polled>,
    /// The commands that are polled or have a callback. Each one's counter stays open until it is flushed or has ended,
    /// so that `clforge check` can report a hang while it goes on.
    watched: Vec<(Point, Id)>,
    counters: FxHashMap<Place, Option<Id>>,
}

impl Flushes {
    pub fn add_queue(&mut self, queue: Queue, queue_number: u32) {
        self.queues.insert(queue.id, Flushed { queue_number, serial: 0 });
    }

    pub fn remove_queue(&mut self, queue: Queue) {
        self.queues.remove(&queue.id);
    }

    #[inline(always)]
    pub fn note_flush(&mut self, order: &Order, queue_id: u64) {
        if let Some(flushed) = self.queues.get_mut(&queue_id) {
            flushed.serial = order.last_serial();
        }
    }

    /// Stops watching the commands that need no flush any longer.
    #[inline(always)]
    pub fn settle(&mut self, order: &Order, report: &Report) {
        for index in (0..self.watched.len()).rev() {
            if self.unflushed_queue(order, &[self.watched[index].0]).is_none() {
                report.counters.end(self.watched.swap_remove(index).1);
            }
        }
    }

    /// The number of a queue that must be flushed for `points` to end.
    #[inline(never)]
    pub fn unflushed_queue(&self, order: &Order, points: &[Point]) -> Option<u32> {
        let search = order.search(points, 0, SEARCH_STEPS, |point, lane| {
            let flushed = self.queues.get(&lane.queue_id)?;
            if flushed.serial < point.serial { Some(flushed.queue_number) } else { None }
        });
        search.found()
    }

    /// Counts a query that has found a command unfinished, and tells whether that makes it a wait with no flush.
    pub fn count_poll(&mut self, order: &Order, point: Point) -> bool {
        let (needs_flush, last_serial) = (|point| self.unflushed_queue(order, &[point]).is_some(), order.last_serial());
        if !needs_flush(point) {
            return false;
        }
        let current = self.polled.filter(|polled| polled.last_serial == last_serial && needs_flush(polled.point));
        let polled = self.polled.insert(current.unwrap_or(Polled { point, last_serial, queries: 0 }));
        if polled.point != point {
            return false;
        }
        polled.queries += 1;
        polled.queries == QUERIES_OF_A_WAIT
    }

    /// Notes that the program waits for a command from `place`, if that needs a flush.
    pub fn watch(&mut self, order: &Order, report: &Report, point: Point, watch: Watch, place: Place) {
        let Some(queue_number) = self.unflushed_queue(order, &[point]) else { return };
        let counter = *self.counters.entry(place).or_insert_with(|| {
            let (found, shown) = match watch {
                Watch::Polling => (finding("the program polls an event that", queue_number), Shown::Always),
                // To flush a moment later is the usual way.
                Watch::Callback => {
                    (Finding { severity: Severity::Note, ..finding("a callback", queue_number) }, Shown::IfLong)
                }
            };
            report.counter_for(found.at(place), shown)
        });
        if let Some(counter) = counter
            && self.watched.len() < MAX_WATCHED
        {
            report.counters.begin(counter);
            self.watched.push((point, counter));
        }
    }
}

/// `waiter` is the subject of the title, such as `clFinish`.
#[cold]
pub fn finding(waiter: &str, queue_number: u32) -> Finding {
    let title = format!("{waiter} waits for a command of queue#{queue_number}, which has not been flushed");
    let detail =
        "Some drivers start no command before that. Call clFlush on that queue first, unless another thread will.";
    Finding::new(Kind::UnflushedQueue, Severity::Warning, title, detail.into())
}
