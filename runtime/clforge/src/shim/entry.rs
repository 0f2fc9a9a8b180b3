//! The full way into the library for each command: start it if need be, then call the front table.

#![allow(missing_docs, clippy::missing_safety_doc)]

use super::{Shim, dispatch, gate::Gate, routes, slots::Address};
use crate::sys::*;
use std::{sync::OnceLock, time::Duration};

/// How long a call waits for another thread's start-up. Slow drivers need many seconds. The limit is
/// for a driver that waits in turn for the caller, which would be for ever.
const PATIENCE: Duration = Duration::from_secs(60);

static ENTRY_OF: OnceLock<fn(usize) -> Address> = OnceLock::new();

/// The entry of a slot, or null in a program that has no exports.
pub(super) fn of(slot: usize) -> Address {
    ENTRY_OF.get().map(|entry_of| entry_of(slot)).unwrap_or_default()
}

#[cold]
fn started<S: Shim>(has_object: bool) -> &'static cl_icd_dispatch {
    static GATE: Gate = Gate::new();
    // Whoever has an object before start-up is over has it from a driver, and may be that driver's thread.
    GATE.pass(if has_object { Duration::ZERO } else { PATIENCE }, super::start::<S>);
    // A call from inside start-up gets what there is so far.
    routes::front().unwrap_or(&dispatch::TABLE)
}

macro_rules! entries {
    ({} $(
        $(#[errcode $errcode:tt])?
        #[loader(slot = $slot:literal $(, object($object:ident, $invalid:ident))? $(, export $export:tt)?)]
        fn $name:ident($($param:ident: $type:ty),* $(,)?) -> $returns:ty;
    )*) => {
        $(
            pub unsafe extern "system" fn $name<S: Shim>($($param: $type),*) -> $returns {
                let front = routes::front().unwrap_or_else(|| started::<S>(false $(|| !$object.is_null())?));
                // SAFETY: a front table has no empty slot, and the caller's arguments are passed on unchanged.
                unsafe { front.$name.unwrap_unchecked()($($param),*) }
            }
        )*

        pub(super) fn prepare<S: Shim>() {
            _ = ENTRY_OF.set(|slot| match slot {
                $($slot => $name::<S> as Address,)*
                _ => std::ptr::null_mut(),
            });
        }
    };
}

with_commands!(slots => entries {});
