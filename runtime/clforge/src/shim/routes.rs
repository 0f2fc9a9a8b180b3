//! Where each export jumps.
//!
//! An export finds its table through `(first argument & mask) | detour`. That is the caller's own
//! object if nothing stands between the export and the drivers, and null before start-up. Otherwise it
//! is a variable of ours that, like an object, starts with a table's address. So every mode runs the
//! same straight code.

#![allow(missing_docs)]

use super::{
    dispatch,
    provider::Provider,
    slots::{self, Address, SLOTS},
};
use crate::sys::cl_icd_dispatch;
use std::{
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*},
};

/// The assembly in `exports.rs` reads these fields. Only one of them ever leaves 0.
#[repr(C)]
pub struct Route {
    mask: AtomicUsize,
    detour: AtomicUsize,
}

pub static ROUTES: [Route; SLOTS] = [const { Route { mask: AtomicUsize::new(0), detour: AtomicUsize::new(0) } }; SLOTS];

static FRONT: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(ptr::null_mut());
static EXPORTS: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(ptr::null_mut());

#[inline]
fn table_in(variable: &AtomicPtr<cl_icd_dispatch>) -> Option<&'static cl_icd_dispatch> {
    // SAFETY: only tables that live for good are stored.
    unsafe { variable.load(Acquire).as_ref() }
}

/// The outermost table, once the library has started. It has no empty slot.
#[inline]
pub(super) fn front() -> Option<&'static cl_icd_dispatch> {
    table_in(&FRONT)
}

pub(super) fn set_front(front: &'static cl_icd_dispatch) {
    FRONT.store(ptr::from_ref(front).cast_mut(), Release);
}

/// A driver's table that holds this address leads back to us.
#[inline]
pub(super) fn export(slot: usize) -> Address {
    table_in(&EXPORTS).map(|exports| slots::addresses(exports)[slot]).unwrap_or_default()
}

pub(super) fn set_exports(exports: &'static cl_icd_dispatch) {
    EXPORTS.store(ptr::from_ref(exports).cast_mut(), Release);
}

/// Sends calls to `front`, or past it where it only follows the rule.
pub(super) fn open(front: &'static cl_icd_dispatch) {
    set_front(front);
    let (functions, innermost) = (slots::addresses(front), slots::addresses(&dispatch::TABLE));
    for (slot, route) in ROUTES.iter().enumerate() {
        if !dispatch::FOLLOWS_RULE[slot] || functions[slot] != innermost[slot] {
            route.detour.store(FRONT.as_ptr().expose_provenance(), Release);
        } else if let Some(vendor) = Provider::sole_as_object() {
            route.detour.store(vendor.expose_provenance(), Release);
        } else {
            route.mask.store(usize::MAX, Release);
        }
    }
}
