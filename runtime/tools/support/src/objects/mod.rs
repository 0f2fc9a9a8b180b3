//! The object tracker: which objects a process has made, and which of them still live.

mod object;
mod plan;

use crate::{handle_map::HandleMap, lock};
use clforge::sys::meta::{Command, Handle};
use clforge_cltrace::Numbering;
pub use object::{Lifetime, Object, ObjectRef, Released};
pub use plan::{Action, Input, Plan, addresses};
use std::sync::Mutex;

/// A process's objects. `D` is what a tool keeps about each.
pub struct Tracker<D> {
    /// The objects that have a handle.
    pub objects: HandleMap<Object<D>>,
    /// The blocks of shared memory. One may have the address of an ended object.
    pub blocks: HandleMap<Object<D>>,
    /// The names that have been given, and the last serial number.
    numbering: Mutex<(Numbering, u32)>,
}

impl<D> Default for Tracker<D> {
    fn default() -> Self {
        let (objects, blocks, numbering) = Default::default();
        Self { objects, blocks, numbering }
    }
}

impl<D: Send + Sync + 'static> Tracker<D> {
    /// Adds an object with one reference. Without a `kind` it is a block of shared memory.
    pub fn add(
        &self,
        kind: Option<Handle>,
        address: u64,
        made_by: Command,
        lifetime: Lifetime,
        parent: Option<ObjectRef<D>>,
        details: D,
    ) -> ObjectRef<D> {
        let mut numbering = lock(&self.numbering);
        numbering.1 = numbering.1.wrapping_add(1);
        let (name, serial) = (numbering.0.next(kind, Some(made_by)), numbering.1);
        drop(numbering);
        let (may_outlive_references, has_end_callback, holds) = (false.into(), false.into(), object::REFERENCE.into());
        let object =
            Object { kind, name, serial, lifetime, parent, may_outlive_references, has_end_callback, details, holds };
        object.hold_parent();
        self.map_for(kind).insert(address, object)
    }

    /// Shows `look` each object to which the application holds a reference, as far as that needs no wait for a lock.
    pub fn for_each_held(&self, mut look: impl FnMut(&ObjectRef<D>)) {
        for map in [&self.objects, &self.blocks] {
            map.try_for_each(|object| {
                if object.lifetime == Lifetime::Counted && object.references() > 0 {
                    look(object);
                }
            });
        }
    }

    /// The map of the objects of a kind, or without one, of the blocks.
    pub fn map_for(&self, kind: Option<Handle>) -> &HandleMap<Object<D>> {
        if kind.is_some() { &self.objects } else { &self.blocks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_ends_with_its_last_child_and_is_no_leak() {
        let tracker = Tracker::default();
        let add =
            |kind, address, made_by, parent| tracker.add(Some(kind), address, made_by, Lifetime::Counted, parent, ());
        let context = add(Handle::cl_context, 8, Command::clCreateContext, None);
        let image = add(Handle::cl_mem, 16, Command::clCreateImage, Some(context.clone()));

        assert_eq!([context.release(), context.release()], [Some(Released { references: 0, ended: 0 }), None]);
        let mut held = Vec::new();
        tracker.for_each_held(|object| held.push(object.name.to_string()));
        assert_eq!(held, ["image#1"]);
        assert_eq!(image.release(), Some(Released { references: 0, ended: 2 }));
        assert!(context.has_ended() && image.retain() == 0 && !context.has_ended());
    }
}
