//! Where each export jumps.
//!
//! An export finds its function through `(first argument & mask) | detour`. That is the caller's own
//! object if nothing stands between the export and the drivers, a stand-in object if a layer or a
//! vendor library does, and null before start-up. So every mode runs the same straight code.

#![allow(missing_docs)]

use super::{
    dispatch,
    provider::Provider,
    slots::{self, Address, SLOTS},
};
use crate::sys::{c_void, cl_icd_dispatch};
use std::{
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*},
};

/// The assembly in `exports.rs` reads these fields. Only one of the first two ever leaves 0.
#[repr(C)]
pub struct Route {
    mask: AtomicUsize,
    detour: AtomicPtr<*const Address>,
    /// A table that holds this address leads back to us.
    export: AtomicPtr<c_void>,
}

pub static ROUTES: [Route; SLOTS] = [const {
    Route {
        mask: AtomicUsize::new(0),
        detour: AtomicPtr::new(ptr::null_mut()),
        export: AtomicPtr::new(ptr::null_mut()),
    }
}; SLOTS];

static FRONT: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(ptr::null_mut());

/// The outermost table, once the library has started.
#[inline]
pub(super) fn front() -> Option<&'static cl_icd_dispatch> {
    // SAFETY: only tables that live for good are stored.
    unsafe { FRONT.load(Acquire).as_ref() }
}

#[inline]
pub(super) fn export(slot: usize) -> Address {
    ROUTES[slot].export.load(Relaxed)
}

pub(super) fn prepare(exports: &cl_icd_dispatch) {
    for (route, &export) in ROUTES.iter().zip(slots::addresses(exports)) {
        route.export.store(export, Relaxed);
    }
}

fn stand_in(table: *const Address) -> *mut *const Address {
    Box::into_raw(Box::new(table))
}

/// Sends calls to `front`, which has no empty slot, or past it where it only follows the rule.
pub(super) fn open(front: &'static cl_icd_dispatch) {
    FRONT.store(ptr::from_ref(front).cast_mut(), Release);
    let (functions, rule) = (slots::addresses(front), slots::addresses(&dispatch::RULE));
    let to_front = stand_in(functions.as_ptr());
    let to_vendor = Provider::sole().map(|vendor| stand_in(vendor.known_functions()));
    for (slot, route) in ROUTES.iter().enumerate() {
        match to_vendor {
            _ if functions[slot] != rule[slot] => route.detour.store(to_front, Release),
            Some(to_vendor) => route.detour.store(to_vendor, Release),
            None => route.mask.store(usize::MAX, Release),
        }
    }
}

/// Sends calls to `inner` from now on, leaving out the layers in front of it.
#[cfg(feature = "loader")]
pub(super) fn retreat(inner: &'static cl_icd_dispatch) {
    FRONT.store(ptr::from_ref(inner).cast_mut(), Release);
    let to_inner = stand_in(slots::addresses(inner).as_ptr());
    for route in ROUTES.iter().filter(|route| route.mask.load(Relaxed) == 0) {
        route.detour.store(to_inner, Release);
    }
}
