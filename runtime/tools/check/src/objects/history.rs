//! What a finding says of an object, and the objects that have ended lately.

use super::{State, TrackedObject};
use crate::{
    inspection::Inspection,
    report::{Id, Place, Placed},
};
use clforge::{printable, sys::meta::Handle};
use clforge_cltrace::ObjectName;
use clforge_findings::Finding;
use clforge_support::lock;
use std::{
    collections::VecDeque,
    fmt,
    sync::{Mutex, atomic::Ordering::Relaxed},
};

/// How many ended objects are remembered.
const REMEMBERED: usize = 4096;

/// An object's name and places. It prints as the name, such as `buffer#2` or `kernel#1(blur)`.
#[derive(Clone, Copy)]
pub struct History {
    name: ObjectName,
    function: Option<&'static String>,
    created: Place,
    released: Place,
}

impl History {
    pub fn of(object: &TrackedObject) -> Self {
        let details = &object.details;
        Self {
            name: object.name,
            function: if let State::Kernel(kernel) = &details.state { Some(kernel.name) } else { None },
            created: details.created,
            released: if object.references() == 0 { Id::new(details.released.load(Relaxed)) } else { None },
        }
    }

    /// Adds where the object was created, and where it was released if it has been.
    pub fn add_to(self, finding: Finding) -> Finding {
        finding.see(format!("{self} was created"), self.created).see(format!("{self} was released"), self.released)
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function {
            Some(function) => write!(f, "{}({})", self.name, printable(function)),
            None => self.name.fmt(f),
        }
    }
}

/// It holds no reference. So an object whose address is used again, as most are soon, is freed while its memory is
/// still in the processor's cache.
struct Ended {
    kind: Option<Handle>,
    address: u64,
    serial: u32,
    history: History,
}

/// The objects that have ended lately, oldest first.
#[derive(Default)]
pub struct EndedObjects(Mutex<VecDeque<Ended>>);

impl Inspection<'_> {
    /// Leaves an object that has just ended in the tracker for a while, so that a late use is recognised, and takes the
    /// oldest such one out.
    pub fn remember_ended(&self, object: &TrackedObject) {
        let mut ended = lock(&self.ended_objects.0);
        let oldest = if ended.len() == REMEMBERED { ended.pop_front() } else { None };
        let history = History::of(object);
        ended.push_back(Ended { kind: object.kind, address: object.address, serial: object.serial, history });
        drop(ended);
        // An allocator soon gives an address out again, and this object has then replaced the old one already.
        if let Some(Ended { kind, address, serial, .. }) = oldest
            && (kind, address) != (object.kind, object.address)
        {
            self.tracker.map_for(kind).remove_if(address, |object| object.serial == serial && object.has_ended());
        }
    }

    /// An object that has ended lately, even if another has its address by now.
    pub fn history_of_ended(&self, serial: u32) -> Option<History> {
        lock(&self.ended_objects.0).iter().rfind(|ended| ended.serial == serial).map(|ended| ended.history)
    }
}
