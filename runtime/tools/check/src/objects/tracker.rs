//! Which objects a process has made, and which of them still live.

use super::{Details, Lifetime, Object, TrackedObject, object::REFERENCE};
use clforge::sys::meta::{Command, Handle};
use clforge_cltrace::Numbering;
use clforge_support::{handle_map::HandleMap, lock};
use std::sync::Mutex;

/// A process's objects.
#[derive(Default)]
pub struct Tracker {
    /// The objects that have a handle.
    pub objects: HandleMap<Object>,
    /// The blocks of shared memory. One may have the address of an ended object.
    pub blocks: HandleMap<Object>,
    /// The names that have been given, and the last serial number.
    numbering: Mutex<(Numbering, u32)>,
}

impl Tracker {
    /// A new object with one reference, for its [map](Self::map_for). Without a `kind` it is a block of shared memory.
    #[inline(always)]
    pub fn new_object(
        &self,
        kind: Option<Handle>,
        made_by: Command,
        lifetime: Lifetime,
        parent: Option<TrackedObject>,
        details: Details,
    ) -> Object {
        let mut numbering = lock(&self.numbering);
        numbering.1 = numbering.1.wrapping_add(1);
        let (name, serial) = (numbering.0.next(kind, Some(made_by)), numbering.1);
        drop(numbering);
        let (may_outlive_references, has_end_callback, holds) = (false.into(), false.into(), REFERENCE.into());
        let object =
            Object { kind, name, serial, lifetime, parent, may_outlive_references, has_end_callback, details, holds };
        object.hold_parent();
        object
    }

    /// Shows `look` each object to which the application holds a reference, as far as that needs no wait for a lock.
    pub fn for_each_held(&self, mut look: impl FnMut(&TrackedObject)) {
        for map in [&self.objects, &self.blocks] {
            map.try_for_each(|object| {
                if object.lifetime == Lifetime::Counted && object.references() > 0 {
                    look(object);
                }
            });
        }
    }

    /// The map of the objects of a kind, or without one, of the blocks.
    pub fn map_for(&self, kind: Option<Handle>) -> &HandleMap<Object> {
        if kind.is_some() { &self.objects } else { &self.blocks }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::object::Released, *};

    #[test]
    fn a_parent_ends_with_its_last_child_and_is_no_leak() {
        let tracker = Tracker::default();
        let add = |kind, address, made_by, parent| {
            let object = tracker.new_object(Some(kind), made_by, Lifetime::Counted, parent, Details::default());
            tracker.objects.insert(address, object)
        };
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
