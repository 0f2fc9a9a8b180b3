//! A layer's life: the handshake with each loader, and shutdown.
//!
//! A process may have several loaders, and may unload one and load it again. The layer has one state for all of them,
//! because they share the drivers and so the objects. Each loader gets a table and a [`Next`] of its own. The state is
//! made when the first loader starts the layer, and is shut down when the last one ends it, or at exit.

use super::{
    cancellation::without_cancellation,
    entry::entry_points,
    extensions,
    hooks::Layer,
    next::{MAX_LOADERS, Next, WATCHES_EVERY_CALL},
};
use crate::{
    Reply,
    base::{guard::contained, implementation::contains, keep::keep_forever},
    loading::{HAS_DESTRUCTORS, LoadedObject, at_exit},
    sys::{meta::Command, *},
};
use std::{
    ptr, slice,
    sync::{
        Mutex, MutexGuard, TryLockError,
        atomic::{AtomicPtr, Ordering::*},
    },
    thread,
    time::Duration,
};

/// The loaders that have started the layer.
struct Loaders {
    /// For each loader's index, whether it has been handed out.
    is_taken: [bool; MAX_LOADERS],
    /// For each index, whether its loader used `clInitLayer`, and so will never end the layer.
    never_ends: [bool; MAX_LOADERS],
    /// How many calls of `clDeinitLayer` are to come. That function is not told which loader calls it.
    pending_deinits: usize,
}

static LOADERS: Mutex<Loaders> = Mutex::new(Loaders::NONE);

/// The table that each loader gets.
static TABLES: [[AtomicPtr<c_void>; cl_icd_dispatch::SLOTS]; MAX_LOADERS] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; _] }; _];

impl Loaders {
    const NONE: Self = Self { is_taken: [false; _], never_ends: [false; _], pending_deinits: 0 };

    /// Gives up after some seconds. The holder may be this very thread, or be waiting for the dynamic linker's lock
    /// while this thread has that.
    fn lock() -> Option<MutexGuard<'static, Self>> {
        for _ in 0..5000 {
            match LOADERS.try_lock() {
                Ok(loaders) => return Some(loaders),
                Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
            }
        }
        None
    }

    fn is_live(&self, index: usize) -> bool {
        self.is_taken[index] && Next::of_loader(index).is_connected()
    }

    /// The index for a loader with this table: the one that it had before it was reloaded, or else a free one.
    fn index_for(&self, target: &[*mut c_void]) -> Option<usize> {
        let same_as_before =
            (0..MAX_LOADERS).find(|&index| self.is_taken[index] && Next::of_loader(index).leads_to(target));
        same_as_before.or_else(|| (0..MAX_LOADERS).find(|&index| !self.is_live(index)))
    }
}

/// `clGetLayerInfo`.
pub fn get_layer_info(layer_name: &str, query: cl_layer_info, reply: Reply) -> cl_int {
    match query {
        CL_LAYER_API_VERSION => reply.value(CL_LAYER_API_VERSION_100),
        CL_LAYER_NAME => reply.text(layer_name),
        _ => CL_INVALID_VALUE,
    }
}

/// `clInitLayerWithProperties`, or with no `properties`, `clInitLayer`.
///
/// # Safety
///
/// The arguments must be as `cl_loader_layers` describes them.
pub unsafe fn init<L: Layer>(
    slots: cl_uint,
    target: *const cl_icd_dispatch,
    slots_ret: *mut cl_uint,
    table_ret: *mut *const cl_icd_dispatch,
    properties: Option<*const cl_layer_properties>,
) -> cl_int {
    if slots == 0 || target.is_null() || slots_ret.is_null() || table_ret.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: a list has at least its terminator. No property is defined, so any key is unknown.
    if properties.and_then(|list| unsafe { list.as_ref() }).is_some_and(|&key| key != CL_LAYER_PROPERTIES_LIST_END) {
        return CL_INVALID_PROPERTY;
    }
    // SAFETY: the loader's table has at least as many slots as it says.
    let target = unsafe { slice::from_raw_parts(target.cast(), cl_icd_dispatch::SLOTS.min(slots as usize)) };
    // SAFETY: each slot is null or its command's function.
    let serve = || unsafe { serve_loader::<L>(target, properties.is_none()) };
    match without_cancellation(|| contained(serve)).unwrap_or(Err(CL_OUT_OF_HOST_MEMORY)) {
        Err(CL_SUCCESS) => CL_INVALID_OPERATION,
        Err(status) => status,
        // SAFETY: both are writable, and an `AtomicPtr` has the layout of a slot.
        Ok(index) => unsafe {
            slots_ret.write(target.len() as cl_uint);
            table_ret.write(TABLES[index].as_ptr().cast());
            CL_SUCCESS
        },
    }
}

/// Puts the layer in front of a loader's table, starts it if it is not running, and returns the loader's index.
///
/// # Safety
///
/// Each element of `target` must be null, or the function of its slot.
unsafe fn serve_loader<L: Layer>(target: &[*mut c_void], never_ends: bool) -> Result<usize, cl_int> {
    let mut loaders = Loaders::lock().ok_or(CL_INVALID_OPERATION)?;
    // A layer that is listed twice would be put in front of itself, and see each call twice.
    let is_own = |(slot, &function): (usize, &*mut c_void)| {
        !function.is_null() && TABLES.iter().any(|table| table[slot].load(Acquire) == function)
    };
    if target.iter().enumerate().any(is_own) {
        return Err(CL_INVALID_OPERATION);
    }
    let index = loaders.index_for(target).ok_or(CL_OUT_OF_RESOURCES)?;
    WATCHES_EVERY_CALL.store(L::HAS_AROUND, Release);
    // SAFETY: the condition is the same.
    unsafe { Next::connect(index, target) };
    if L::state().load(Acquire).is_null() {
        start::<L>(Next::of_loader(index))?;
    }
    fill_table::<L>(index, target);

    if never_ends && !loaders.never_ends.contains(&true) {
        shut_down_at_exit::<L>();
    }
    (loaders.is_taken[index], loaders.never_ends[index]) = (true, never_ends);
    loaders.pending_deinits += usize::from(!never_ends);
    Ok(index)
}

fn start<L: Layer>(next: &'static Next) -> Result<(), cl_int> {
    // The state is never dropped, and drivers may hold the layer's callbacks, so `dlclose` must leave the layer loaded.
    if let Some(library) = LoadedObject::own() {
        library.pin();
    }
    Next::forget_platforms();
    // This form lets the compiler build a large state in its box, and not on a stack that may be small.
    let mut state = Box::<L>::default();
    state.start(next)?;
    L::state().store(keep_forever(state), Release);
    if HAS_DESTRUCTORS {
        L::shut_down_at_end_of_process();
    }
    Ok(())
}

/// The loader fills a null slot from the next table, so a call that is not hooked never comes to the layer.
fn fill_table<L: Layer>(index: usize, target: &[*mut c_void]) {
    let hooks_an_extension = Command::ALL.iter().any(|&command| !entry_points::<L>(command).for_platform.is_empty());
    for (slot, (entry, &command)) in TABLES[index].iter().zip(Command::ALL).enumerate() {
        let function = match extensions::address_query::<L>(command, index) {
            _ if target.get(slot).is_none_or(|next| next.is_null()) => ptr::null_mut(),
            Some(function) if hooks_an_extension => function,
            _ => entry_points::<L>(command).for_loader.get(index).copied().unwrap_or_default(),
        };
        entry.store(function, Release);
    }
}

/// Only `clInitLayer` allows an exit handler. Otherwise the loader ends the layer, and the library's destructor covers
/// a loader that never does.
fn shut_down_at_exit<L: Layer>() {
    // SAFETY: the state is null, or never freed.
    let is_left_to_the_destructor =
        HAS_DESTRUCTORS && unsafe { L::state().load(Acquire).as_ref() }.is_some_and(L::shuts_down_last);
    if contains(L::HOOKS, "shutdown") && !is_left_to_the_destructor {
        at_exit(shut_down_if_hooked::<L>);
    }
}

/// `clDeinitLayer`. After the last loader's, another may start the layer again, with a new state.
pub fn deinit<L: Layer>() -> cl_int {
    let Some(mut loaders) = without_cancellation(Loaders::lock) else { return CL_INVALID_OPERATION };
    loaders.pending_deinits = loaders.pending_deinits.saturating_sub(1);
    if loaders.pending_deinits > 0 || (0..MAX_LOADERS).any(|index| loaders.never_ends[index] && loaders.is_live(index))
    {
        return CL_SUCCESS;
    }
    *loaders = Loaders::NONE;
    shut_down::<L>()
}

/// The exit handler, and the library's destructor. A layer with no `shutdown` hook sees calls to the very end.
pub extern "C" fn shut_down_if_hooked<L: Layer>() {
    if contains(L::HOOKS, "shutdown") {
        shut_down::<L>();
    }
}

fn shut_down<L: Layer>() -> cl_int {
    // SAFETY: the state is null, or never freed.
    let Some(state) = (unsafe { L::state().swap(ptr::null_mut(), AcqRel).as_ref() }) else { return CL_SUCCESS };
    let shutdown = || {
        // Every loader is asked, so that any `Next` that the layer has kept is safe to call.
        let connected: Vec<_> = (0..MAX_LOADERS).map(Next::of_loader).filter(|next| next.is_connected()).collect();
        state.shutdown(connected.first().unwrap_or(&Next::of_loader(0)));
    };
    without_cancellation(|| contained(shutdown)).map_or(CL_OUT_OF_HOST_MEMORY, |()| CL_SUCCESS)
}
