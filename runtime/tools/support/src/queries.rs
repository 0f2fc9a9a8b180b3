//! The questions that a tool puts to a driver for its own purposes.
//!
//! A driver may leave a slot of its dispatch table empty, and other loaders than ours call it all the same. A program
//! that never asks such a query works, so it must work under a tool too.

use crate::{life, lock, memory};
use clforge::{
    layer::Next,
    query::{ObjectGroup, Query, count_then_list},
    sys::{
        CL_ICD2_TAG_KHR, CL_INVALID_OPERATION, c_void, cl_platform_id,
        meta::{Command, Source},
    },
};
use std::{
    ptr,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::*},
    },
};

const WORD: usize = size_of::<usize>();

/// The address of a dispatch table, and a query of OpenCL 1.2 that it lacks. Nearly always there is none.
static MISSING: Mutex<Vec<(u64, Command)>> = Mutex::new(Vec::new());
static IS_ANY_MISSING: AtomicBool = AtomicBool::new(false);

/// Looks at the dispatch table of a platform that the program has been given.
pub fn note_platform(platform: u64) {
    let Some(table) = memory::word(platform, WORD) else { return };
    let function = |command: Command| memory::word(table.wrapping_add((command.slot()? * WORD) as u64), WORD);
    // With this tag, the loader finds the functions by name.
    if function(Command::clGetPlatformIDs) == Some(CL_ICD2_TAG_KHR as usize as u64) {
        return;
    }
    for &command in Command::ALL {
        let info = command.info();
        if info.query.is_some() && matches!(info.source, Source::Core { major: 1, .. }) && function(command) == Some(0)
        {
            lock(&MISSING).push((table, command));
            IS_ANY_MISSING.store(true, Relaxed);
        }
    }
}

/// Looks at the dispatch tables of all platforms, once. It suits a tool that does not follow the program's platforms.
#[inline]
pub fn note_all_platforms(next: &Next) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.load(Acquire) {
        for platform in platforms(next).unwrap_or_default() {
            note_platform(platform.expose_provenance() as u64);
        }
        IS_DONE.store(true, Release);
    }
}

/// The loader's platforms.
pub(crate) fn platforms(next: &Next) -> clforge::Result<Vec<cl_platform_id>> {
    // SAFETY: the list has the room that is passed with it.
    let list = |room, list, count| unsafe { next.clGetPlatformIDs(room, list, count) };
    life::own_calls(|| count_then_list(ptr::null_mut(), &list))
}

/// Whether the driver of an object has a command that answers queries.
#[inline]
pub fn can_ask(object: *mut c_void, command: Command) -> bool {
    !IS_ANY_MISSING.load(Relaxed)
        || memory::word(object.addr() as u64, WORD).is_none_or(|table| !lock(&MISSING).contains(&(table, command)))
}

/// The answer to a query, or why there is none. The tools below this one do not see the call.
///
/// # Safety
///
/// `object` must be live, and of the type that the query's command takes.
#[inline]
pub unsafe fn answer<G: ObjectGroup, T>(next: &Next, object: *mut c_void, query: Query<G, T>) -> clforge::Result<T> {
    if !can_ask(object, Command::ALL[G::SLOT]) {
        return Err(clforge::Error::Status(CL_INVALID_OPERATION));
    }
    // SAFETY: the object is live, and of the right type.
    life::own_calls(|| unsafe { next.info(object, query) })
}

/// The [`answer`] to a query, if the driver has one.
///
/// # Safety
///
/// As for that function.
#[inline]
pub unsafe fn ask<G: ObjectGroup, T>(next: &Next, object: *mut c_void, query: Query<G, T>) -> Option<T> {
    // SAFETY: the condition is the same.
    unsafe { answer(next, object, query) }.ok()
}
