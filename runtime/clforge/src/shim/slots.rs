//! Dispatch tables as arrays of addresses, and what is known of each slot.

use crate::sys::*;
use std::{ffi::CStr, mem, ptr};

pub(super) const SLOTS: usize = cl_icd_dispatch::SLOTS;

/// A function of any signature, or null.
pub(super) type Address = *mut c_void;

/// The number of a command's slot.
macro_rules! slot {
    ($name:ident) => {
        std::mem::offset_of!($crate::sys::cl_icd_dispatch, $name) / size_of::<usize>()
    };
}

/// An address that is not null, as a command's function.
macro_rules! typed {
    ($name:ident, $address:expr) => {
        $crate::shim::slots::cast_like(const { $crate::sys::cl_icd_dispatch::EMPTY.$name }, $address)
    };
}

/// # Safety
///
/// `address` must be a function of type `F`.
#[inline(always)]
pub(super) unsafe fn cast_like<F>(_field: Option<F>, address: Address) -> F {
    // SAFETY: the caller vouches for the type.
    unsafe { mem::transmute_copy(&address) }
}

pub(super) fn addresses(table: &cl_icd_dispatch) -> &[Address; SLOTS] {
    // SAFETY: the table is `repr(C)`, and each of its fields is a function's address or null.
    unsafe { &*ptr::from_ref(table).cast() }
}

/// A table that lives for good, since whoever we hand it to may keep its address.
///
/// # Safety
///
/// `function` must give each slot's function.
pub(super) unsafe fn leak_table(function: impl FnMut(usize) -> Address) -> &'static cl_icd_dispatch {
    let addresses: [Address; SLOTS] = std::array::from_fn(function);
    // SAFETY: the caller vouches for the functions.
    Box::leak(Box::new(unsafe { mem::transmute::<[Address; SLOTS], cl_icd_dispatch>(addresses) }))
}

pub(super) fn name(slot: usize) -> &'static CStr {
    CStr::from_bytes_until_nul(&NAMES.as_bytes()[usize::from(NAME_STARTS[slot])..]).unwrap_or_default()
}

pub(super) fn is_extension(slot: usize) -> bool {
    !IS_CORE[slot]
}

/// The slot of an extension function that a loader hands out itself.
pub(super) fn of_extension(wanted: &CStr) -> Option<usize> {
    // The slots that no loader exports are Direct3D's.
    let exists_here = |slot: usize| cfg!(windows) || IS_EXPORTED[slot];
    (0..SLOTS).find(|&slot| is_extension(slot) && exists_here(slot) && name(slot) == wanted)
}

macro_rules! membership {
    ({ $set:ident } $(
        $(#[errcode $errcode:tt])? #[loader(slot = $slot:literal $($facts:tt)*)] fn $name:ident $params:tt -> $returns:ty;
    )*) => {
        static $set: [bool; SLOTS] = {
            let mut members = [false; SLOTS];
            $(members[$slot] = true;)*
            members
        };
    };
}

with_commands!(core => membership { IS_CORE });
with_commands!(exports => membership { IS_EXPORTED });

macro_rules! names_and_stubs {
    ({} $(
        $(#[errcode($errcode:ident)])? #[loader(slot = $slot:literal $($facts:tt)*)]
        fn $name:ident($($param:ident: $type:ty),* $(,)?) -> $returns:ty;
    )*) => {
        // Tables of addresses would have to be relocated at each start, so these hold none.
        const NAMES: &str = concat!($(stringify!($name), "\0"),*);
        static NAME_STARTS: [u16; SLOTS] = {
            let (mut starts, mut next) = ([0; SLOTS], 0);
            $(
                starts[$slot] = next;
                next += stringify!($name).len() as u16 + 1;
            )*
            assert!(next as usize == NAMES.len());
            starts
        };

        /// A function that fails with `CL_INVALID_OPERATION`, in the shape of the slot's command.
        // Callers compare its addresses, so there must be one copy.
        #[inline(never)]
        pub(super) fn absent(slot: usize) -> Address {
            match slot {
                $($slot => {
                    #[allow(unused_variables)]
                    unsafe extern "system" fn absent($($param: $type),*) -> $returns {
                        // SAFETY: the caller passes null or a writable status.
                        unsafe { fail(CL_INVALID_OPERATION, [$($errcode,)? ptr::null_mut()][0]) }
                    }
                    absent as Address
                })*
                _ => ptr::null_mut(),
            }
        }
    };
}

with_commands!(slots => names_and_stubs {});
