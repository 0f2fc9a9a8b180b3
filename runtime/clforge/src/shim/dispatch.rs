//! The innermost table: it takes a call to the vendor library, or to the driver of the call's object.

use super::{
    exceptions, platforms,
    provider::Provider,
    routes,
    slots::{self, Address, SLOTS},
};
use crate::sys::*;
use std::ptr;

/// Calls a command on the driver of an object that is not null.
macro_rules! dispatch {
    ($object:expr => $name:ident($($argument:expr),* $(,)?)) => {
        typed!($name, $crate::shim::dispatch::target($object.cast(), slot!($name)))($($argument),*)
    };
}

/// How each of an ICD's objects starts.
#[repr(C)]
pub(super) struct Object {
    pub table: *const Address,
    /// Only there if the table is tagged as `cl_khr_icd` 2.0. It is then the table that a loader made.
    pub dispatch_data: *const Address,
}

/// What an object's table has in a slot now. Tables are never copied: their length is unknown, a
/// driver may have several, and it may fill them late.
#[inline(always)]
unsafe fn listed(object: *const Object, slot: usize) -> Address {
    // SAFETY: the caller passes an ICD's object. Its second word is read only if the tag promises one.
    unsafe {
        let mut table = (*object).table;
        if *table as isize == CL_ICD2_TAG_KHR {
            table = (*object).dispatch_data;
            if table.is_null() {
                return ptr::null_mut();
            }
        }
        *table.add(slot)
    }
}

/// The function to call, if no search is needed. The exports' shortcut is this, in assembly.
#[inline(always)]
unsafe fn ready_target(object: *const Object, slot: usize) -> Option<Address> {
    if object.is_null() {
        return None;
    }
    let function = match Provider::sole() {
        Some(vendor) => vendor.known_function(slot),
        // SAFETY: with no vendor library, the caller's object is an ICD's.
        None => unsafe { listed(object, slot) },
    };
    (!function.is_null() && function != routes::export(slot)).then_some(function)
}

/// The function to call for an object. It is never null, and never one of our exports.
///
/// # Safety
///
/// Unless there is a vendor library, `object` must be an ICD's.
pub(super) unsafe fn target(object: *const Object, slot: usize) -> Address {
    if let Some(vendor) = Provider::sole() {
        return vendor.function(slot);
    }
    // SAFETY: the caller vouches for the object.
    let (table, function) = unsafe { ((*object).table, listed(object, slot)) };
    if function.is_null() {
        slots::absent(slot)
    } else if function == routes::export(slot) {
        // The driver named its own export, and the dynamic linker gave it ours.
        Provider::owner_of(table).map_or(slots::absent(slot), |driver| driver.function(slot))
    } else {
        function
    }
}

macro_rules! by_object {
    ([] $($command:tt)*) => {
        None
    };
    ([$object:ident $invalid:ident] [$($errcode:ident)?] $name:ident($($param:ident: $type:ty),*) -> $returns:ty) => {{
        unsafe extern "system" fn usual($($param: $type),*) -> $returns {
            // SAFETY: the caller vouches for the object, and its arguments are passed on unchanged.
            unsafe {
                match ready_target($object.cast(), slot!($name)) {
                    Some(function) => typed!($name, function)($($param),*),
                    None => unusual($($param),*),
                }
            }
        }

        // Apart, so that the usual call saves no registers and ends in a jump.
        #[cold]
        #[inline(never)]
        unsafe extern "system" fn unusual($($param: $type),*) -> $returns {
            let $object = match $invalid {
                CL_INVALID_PLATFORM => platforms::or_default($object.cast()).cast(),
                _ => $object,
            };
            // SAFETY: as above, and the caller passes null or a writable status.
            unsafe {
                if $object.is_null() {
                    return fail($invalid, [$($errcode,)? ptr::null_mut()][0]);
                }
                dispatch!($object => $name($($param),*))
            }
        }

        Some(usual)
    }};
}

macro_rules! table {
    ({} $(
        $(#[errcode($errcode:ident)])?
        #[loader(slot = $slot:literal $(, object($object:ident, $invalid:ident))? $(, export $export:tt)?)]
        fn $name:ident($($param:ident: $type:ty),* $(,)?) -> $returns:ty;
    )*) => {
        /// The rule: a command goes where its first argument, a handle, says. Other commands are null here.
        const RULE: cl_icd_dispatch = cl_icd_dispatch {
            $($name: by_object!([$($object $invalid)?] [$($errcode)?] $name($($param: $type),*) -> $returns),)*
        };
    };
}

with_commands!(slots => table {});

/// The rule and its exceptions.
pub(super) static TABLE: cl_icd_dispatch = exceptions::applied_to(RULE);

/// Whether a slot has no exception.
pub(super) static FOLLOWS_RULE: [bool; SLOTS] = {
    const fn is_filled(table: &cl_icd_dispatch, slot: usize) -> bool {
        // SAFETY: the table is an array of optional functions, and none is called.
        unsafe { (*ptr::from_ref(table).cast::<[Option<fn()>; SLOTS]>())[slot].is_some() }
    }
    let (rule, exceptions) = (RULE, exceptions::applied_to(cl_icd_dispatch::EMPTY));
    let (mut follows, mut slot) = ([false; SLOTS], 0);
    while slot < SLOTS {
        follows[slot] = !is_filled(&exceptions, slot);
        assert!(is_filled(&rule, slot) || !follows[slot], "a new command with no handle in front needs an exception");
        slot += 1;
    }
    follows
};
