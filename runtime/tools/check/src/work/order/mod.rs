//! Which commands are known to have ended, and which are bound to run before which.
//!
//! Commands that run one after another form a *lane*: an in-order queue is one, and each command of an out-of-order
//! queue and each user event is a lane of its own. Only waits across lanes are stored, and only until the host has
//! learnt that they are over. So a program with one in-order queue costs two numbers, however far ahead it runs.

use super::Work;
use crate::report::Place;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::{collections::VecDeque, mem};

/// The most lanes and waits that are stored. A program that never tells us of its commands' ends must not fill memory.
const MAX_STORED: usize = 1 << 18;
/// The most steps of a search among the waits.
pub const SEARCH_STEPS: usize = 1024;
/// Where a search must be quick, a command is taken to be free to run unless a user event is as close as this.
pub const STEPS_TO_A_GATE: usize = 16;

/// A command, or a user event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub lane: u64,
    /// Its place among all commands, in the order of their calls.
    pub serial: u64,
}

pub type Points = SmallVec<[Point; 4]>;

/// A command queue.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    /// Its lane if it is in order, and in any case a number that no other queue has.
    pub id: u64,
    pub is_out_of_order: bool,
}

/// How a command bears on the others of an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub struct Fence {
    pub waits_for_all: bool,
    pub holds_later_ones: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UserEvent {
    pub made_at: Place,
    /// Whether the program has released it, so that it can never be set.
    pub is_abandoned: bool,
}

#[derive(Default)]
pub struct Lane {
    /// The serial numbers of its last command that is known to have ended, and of its last command.
    ended: u64,
    last: u64,
    /// Whether more commands may come.
    is_open: bool,
    /// The id of its queue. A user event has none, and so 0.
    pub queue_id: u64,
    /// Which of its commands wait for what in other lanes, oldest first.
    waits: VecDeque<(u64, Point)>,
    /// Its transfers whose host memory is watched, with the address of that memory, oldest first.
    transfers: VecDeque<(u64, u64)>,
    /// Its last launch, and the first that came when all before it were known to have ended, with their serial numbers.
    last_launch: Option<(u64, Work)>,
    first_launch: Option<(u64, Work)>,
    pub user_event: Option<UserEvent>,
    /// For a user event, whether a command has had it in its wait list.
    is_awaited: bool,
}

impl Lane {
    #[inline(always)]
    pub fn note_launch(&mut self, serial: u64, work: Work) {
        if self.last_launch.is_none_or(|(last, _)| last <= self.ended) {
            self.first_launch = Some((serial, work));
        }
        self.last_launch = Some((serial, work));
    }

    /// Its oldest launch that may not have ended, if that is known.
    pub fn oldest_unfinished_launch(&self) -> Option<Work> {
        let (serial, work) = self.first_launch?;
        if self.ended < serial { Some(work) } else { None }
    }

    /// Its last launch, if that comes no later than `point` and may not have ended.
    pub fn unfinished_launch(&self, point: Point) -> Option<Work> {
        let (serial, work) = self.last_launch?;
        if self.ended < serial && serial <= point.serial { Some(work) } else { None }
    }
}

#[derive(Default)]
struct OutOfOrder {
    barrier: Option<Point>,
    /// Every command of the queue that may not have ended is one of these, or comes before one of them.
    latest: Vec<Point>,
}

/// The end of a search.
pub enum Search<T> {
    Found(T),
    NotFound,
    GaveUp,
}

impl<T> Search<T> {
    pub fn found(self) -> Option<T> {
        if let Self::Found(found) = self { Some(found) } else { None }
    }
}

#[derive(Default)]
pub struct Order {
    /// A lane that is not here has ended.
    lanes: FxHashMap<u64, Lane>,
    out_of_order: FxHashMap<u64, OutOfOrder>,
    last_serial: u64,
    /// How many waits and transfers the lanes hold.
    stored: usize,
    unset_user_events: usize,
    has_abandoned_user_event: bool,
    /// The unset user events that forgotten commands wait for. Any later command may be behind one of those.
    forgotten_gates: FxHashSet<u64>,
}

impl Order {
    pub fn add_queue(&mut self, is_out_of_order: bool) -> Queue {
        self.last_serial += 1;
        Queue { id: self.last_serial, is_out_of_order }
    }

    /// Its commands stay until they are known to have ended.
    pub fn remove_queue(&mut self, queue: Queue) {
        self.out_of_order.remove(&queue.id);
        match self.lanes.get_mut(&queue.id) {
            Some(lane) if lane.ended < lane.last => lane.is_open = false,
            _ => _ = self.lanes.remove(&queue.id),
        }
    }

    pub fn add_user_event(&mut self, made_at: Place) -> Point {
        self.last_serial += 1;
        self.unset_user_events += 1;
        let (serial, user_event) = (self.last_serial, Some(UserEvent { made_at, is_abandoned: false }));
        self.lanes.insert(serial, Lane { last: serial, user_event, ..Lane::default() });
        Point { lane: serial, serial }
    }

    /// Whether a command waits for a user event that has not been set.
    pub fn is_awaited(&self, user_event: Point) -> bool {
        self.lanes.get(&user_event.lane).is_some_and(|lane| lane.is_awaited)
    }

    /// Notes that a user event can no longer be set, and tells whether it was still to be.
    pub fn abandon_user_event(&mut self, point: Point) -> bool {
        let Some(Lane { user_event: Some(user_event), .. }) = self.lanes.get_mut(&point.lane) else { return false };
        (user_event.is_abandoned, self.has_abandoned_user_event) = (true, true);
        true
    }

    /// Adds what a new command of a queue waits for, beside its wait list.
    #[inline(always)]
    pub fn add_implied_waits(&self, queue: Queue, fence: Fence, waits: &mut Points) {
        if !queue.is_out_of_order {
            if let Some(lane) = self.lanes.get(&queue.id)
                && lane.ended < lane.last
            {
                waits.push(Point { lane: queue.id, serial: lane.last });
            }
        } else if let Some(state) = self.out_of_order.get(&queue.id) {
            if fence.waits_for_all {
                waits.extend_from_slice(&state.latest);
            }
            waits.extend(state.barrier);
        }
    }

    /// Adds a command, and lends its lane.
    #[inline(always)]
    pub fn add(&mut self, queue: Queue, fence: Fence, waits: &[Point]) -> (Point, &mut Lane) {
        self.last_serial += 1;
        let serial = self.last_serial;
        let point = Point { lane: if queue.is_out_of_order { serial } else { queue.id }, serial };
        if queue.is_out_of_order || waits.iter().any(|awaited| awaited.lane != point.lane) {
            self.add_waits(queue, fence, waits, point);
        }
        let lane = self.lane_of_new_command(point);
        (lane.last, lane.is_open, lane.queue_id) = (serial, !queue.is_out_of_order, queue.id);
        (point, lane)
    }

    #[inline(always)]
    fn lane_of_new_command(&mut self, point: Point) -> &mut Lane {
        self.lanes.entry(point.lane).or_insert_with(|| Lane { ended: point.serial - 1, ..Lane::default() })
    }

    #[inline(never)]
    fn add_waits(&mut self, queue: Queue, fence: Fence, listed: &[Point], point: Point) {
        let mut waits = Points::new();
        if queue.is_out_of_order {
            self.add_implied_waits(queue, fence, &mut waits);
            let state = self.out_of_order.entry(queue.id).or_default();
            if fence.waits_for_all {
                state.latest.clear();
            } else if state.latest.len() == state.latest.capacity() {
                state.latest.retain(|earlier| self.lanes.contains_key(&earlier.lane));
                // With room for as many again, the next pass is as far away as this one was long.
                state.latest.reserve(state.latest.len() + 1);
            }
            state.latest.push(point);
            if fence.holds_later_ones {
                state.barrier = Some(point);
            }
        }
        for &awaited in listed.iter().chain(&waits) {
            if awaited.lane != point.lane
                && let Some(lane) = self.lanes.get_mut(&awaited.lane)
                && lane.ended < awaited.serial
            {
                lane.is_awaited = true;
                self.lane_of_new_command(point).waits.push_back((point.serial, awaited));
                self.stored += 1;
            }
        }
    }

    /// Has `end` tell when the latest command, a transfer, has ended.
    pub fn watch_transfer(&mut self, point: Point, address: u64) {
        self.lane_of_new_command(point).transfers.push_back((point.serial, address));
        self.stored += 1;
    }

    #[inline(always)]
    pub fn has_ended(&self, point: Point) -> bool {
        self.lanes.get(&point.lane).is_none_or(|lane| point.serial <= lane.ended)
    }

    pub fn last_serial(&self) -> u64 {
        self.last_serial
    }

    /// The id of a command's queue, unless its lane has ended.
    pub fn queue_of(&self, point: Point) -> Option<u64> {
        Some(self.lanes.get(&point.lane)?.queue_id)
    }

    /// The commands that must have ended for one to run.
    pub fn awaited_by(&self, point: Point) -> Points {
        let Some(lane) = self.lanes.get(&point.lane) else { return Points::new() };
        let waits = lane.waits.iter().take_while(|wait| wait.0 <= point.serial).map(|wait| wait.1);
        waits.chain([Point { serial: point.serial - 1, ..point }]).collect()
    }

    /// Notes that a command has ended, and with it all that it waited for. `transfer_ended` hears of each watched one.
    #[inline(always)]
    pub fn end(&mut self, point: Point, mut transfer_ended: impl FnMut(Point, u64)) {
        let (mut next, mut more) = (Some(point), Vec::new());
        while let Some(point) = next {
            if let Some(lane) = self.lanes.get_mut(&point.lane)
                && lane.ended < point.serial
            {
                lane.ended = point.serial;
                while let Some((_, awaited)) = lane.waits.pop_front_if(|wait| wait.0 <= point.serial) {
                    more.push(awaited);
                    self.stored -= 1;
                }
                while let Some((serial, address)) = lane.transfers.pop_front_if(|transfer| transfer.0 <= point.serial) {
                    transfer_ended(Point { serial, ..point }, address);
                    self.stored -= 1;
                }
                if !lane.is_open && lane.last <= lane.ended {
                    if lane.user_event.is_some() {
                        self.unset_user_events -= 1;
                        self.forgotten_gates.remove(&point.lane);
                    }
                    self.lanes.remove(&point.lane);
                }
            }
            next = more.pop();
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.stored + self.lanes.len() - self.unset_user_events > MAX_STORED
    }

    /// Takes every command so far for ended. That can hide a mistake, but never makes one up.
    pub fn forget_commands(&mut self) {
        self.lanes = mem::take(&mut self.lanes).into_iter().filter(|(_, lane)| lane.user_event.is_some()).collect();
        self.forgotten_gates = self.lanes.iter().filter(|(_, lane)| lane.is_awaited).map(|(&id, _)| id).collect();
        (self.out_of_order, self.stored) = Default::default();
    }

    /// Whether the latest command is bound to run after an earlier one. If the search gives up, it is taken to be.
    pub fn runs_after(&mut self, latest: Point, earlier: Point) -> bool {
        let mut steps = 0;
        let search = self.search(&[latest], earlier.serial, SEARCH_STEPS, |point, _| {
            steps += 1;
            if point.lane == earlier.lane { Some(()) } else { None }
        });
        let is_ordered = !matches!(search, Search::NotFound);
        // A short cut keeps the next search from taking the same long way.
        if is_ordered && steps > 4 {
            self.lane_of_new_command(latest).waits.push_back((latest.serial, earlier));
            self.stored += 1;
        }
        is_ordered
    }

    /// A user event that has not been set, and that one of `points` is or waits for. One that cannot be set comes first.
    #[inline(always)]
    pub fn gate(&self, points: &[Point], steps: usize) -> Option<UserEvent> {
        if self.unset_user_events == 0 { None } else { self.search_gate(points, steps) }
    }

    /// Whether one of `points` waits for a user event that has not been set, or that cannot be ruled out.
    pub fn may_be_held_back(&self, points: &[Point]) -> bool {
        let search = || self.search(points, 0, SEARCH_STEPS, |_, lane| lane.user_event);
        self.unset_user_events > 0 && (!self.forgotten_gates.is_empty() || !matches!(search(), Search::NotFound))
    }

    #[inline(never)]
    fn search_gate(&self, points: &[Point], steps: usize) -> Option<UserEvent> {
        let mut gate = None;
        self.search(points, 0, steps, |_, lane| {
            gate = Some(lane.user_event?);
            if lane.user_event?.is_abandoned == self.has_abandoned_user_event { Some(()) } else { None }
        });
        gate
    }

    /// Shows `test` the points, and then all that they wait for, as far as those may not have ended and are not older
    /// than `oldest`. A point stands for itself and all before it in its lane.
    #[inline(always)]
    pub fn search<T>(
        &self,
        points: &[Point],
        oldest: u64,
        mut steps: usize,
        mut test: impl FnMut(Point, &Lane) -> Option<T>,
    ) -> Search<T> {
        let (mut reached, mut searched_up_to) = (SmallVec::<[_; 4]>::new(), FxHashMap::<u64, u64>::default());
        macro_rules! visit {
            ($point:expr) => {
                let Some(left) = steps.checked_sub(1) else { return Search::GaveUp };
                steps = left;
                if let Some(lane) = self.lanes.get(&$point.lane)
                    && oldest.max(lane.ended + 1) <= $point.serial
                {
                    if let Some(found) = test($point, lane) {
                        return Search::Found(found);
                    } else if !lane.waits.is_empty() {
                        reached.push(($point, lane));
                    }
                }
            };
        }
        for &point in points.iter().rev() {
            visit!(point);
        }
        while let Some((point, lane)) = reached.pop() {
            let done = searched_up_to.get(&point.lane).map_or(oldest, |&done| done);
            let end = lane.waits.partition_point(|wait| wait.0 <= point.serial);
            for &(_, awaited) in lane.waits.range(..end).rev().take_while(|wait| wait.0 > done) {
                visit!(awaited);
            }
            searched_up_to.insert(point.lane, done.max(point.serial));
        }
        Search::NotFound
    }

    /// The last point of each lane that has a launch which may not have ended.
    pub fn unfinished_launches(&self) -> impl Iterator<Item = (Point, Work)> {
        self.lanes.iter().filter_map(|(&id, lane)| {
            let point = Point { lane: id, serial: lane.last_launch?.0 };
            Some((point, lane.unfinished_launch(point)?))
        })
    }
}

#[cfg(test)]
mod tests;
