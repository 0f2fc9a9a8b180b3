//! One object's life.

use super::Details;
use clforge::sys::meta::Handle;
use clforge_cltrace::ObjectName;
use clforge_support::handle_map::Entry;
use std::{
    iter,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::*},
    },
};

/// A tracked object, with its address.
pub type TrackedObject = Arc<Entry<Object>>;

/// What ends an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// The release of its last reference.
    Counted,
    /// Nothing: platforms and root devices are not created, and never end.
    Permanent,
}

/// An OpenCL object, or a block of shared memory. A program may hold millions, so it is kept small.
pub struct Object {
    /// Its type. A block of shared memory has none.
    pub kind: Option<Handle>,
    /// Such as `buffer#3`.
    pub name: ObjectName,
    /// Its place among all objects, in the order of creation. It tells an object from a later one at its address.
    pub serial: u32,
    /// What ends it.
    pub lifetime: Lifetime,
    /// The object that the driver keeps alive for it.
    pub parent: Option<TrackedObject>,
    /// Whether the driver may keep it alive in a way that we cannot count: a query has answered with it, or a
    /// callback will get it. A use after the application's last release is then not surely wrong.
    pub may_outlive_references: AtomicBool,
    /// Whether the application has asked to be told of its end.
    pub has_end_callback: AtomicBool,
    pub details: Details,
    /// The application's references in the lower half, and the live objects whose parent it is in the upper.
    pub(super) holds: AtomicU64,
}

pub(super) const REFERENCE: u64 = 1;
const CHILD: u64 = 1 << 32;

impl Object {
    /// How many references the application has.
    #[inline(always)]
    pub fn references(&self) -> u32 {
        self.holds.load(Acquire) as u32
    }

    /// Whether neither the application nor another object holds it.
    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        self.holds.load(Acquire) == 0
    }

    /// Whether passing it to a command may be right.
    #[inline(always)]
    pub fn is_usable(&self) -> bool {
        !self.has_ended() || self.may_outlive_references.load(Relaxed)
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = &TrackedObject> {
        iter::successors(self.parent.as_ref(), |object| object.parent.as_ref())
    }

    /// Adds a reference of the application's, and returns how many it had. An object that had ended takes hold of
    /// its parent again.
    #[inline(always)]
    pub fn retain(&self) -> u32 {
        let before = self.holds.fetch_add(REFERENCE, AcqRel);
        if before == 0 {
            self.hold_parent();
        }
        before as u32
    }

    pub(super) fn hold_parent(&self) {
        for ancestor in self.ancestors() {
            if ancestor.holds.fetch_add(CHILD, AcqRel) != 0 {
                break;
            }
        }
    }

    /// Drops a reference of the application's, unless it has none.
    #[inline(always)]
    pub fn release(&self) -> Option<Released> {
        let drop_one = |holds: u64| if holds as u32 == 0 { None } else { Some(holds - REFERENCE) };
        let left = self.holds.fetch_update(AcqRel, Acquire, drop_one).ok()? - REFERENCE;
        if left != 0 {
            return Some(Released { references: left as u32, ended: 0 });
        }
        let ends = |ancestor: &&TrackedObject| ancestor.holds.fetch_sub(CHILD, AcqRel) == CHILD;
        Some(Released { references: 0, ended: 1 + self.ancestors().take_while(ends).count() })
    }
}

/// What a release has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Released {
    /// How many references the application has left.
    pub references: u32,
    /// How many objects have ended: the released one, and then its nearest ancestors.
    pub ended: usize,
}
