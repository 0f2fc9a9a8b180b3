//! A layer's life: the handshake with the loader, and shutdown.

use super::{Hooks, Next, extensions, next::NEXT};
use crate::{
    Reply,
    guard::contained,
    sys::{meta::Command, *},
};
use std::{
    ffi::c_int,
    ptr, slice,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicPtr, Ordering::*},
    },
};

/// What `layer!` adds to an implementation of [`Hooks`].
pub trait Layer: Hooks {
    /// Whether the layer has the `around` hook.
    const HAS_AROUND: bool;

    /// The library's one instance.
    fn instance() -> &'static Instance<Self>;

    /// Records which hooks the layer has.
    fn install(hooked: &mut Hooked);
}

/// The hooks that a layer has.
pub struct Hooked {
    /// For each command, its C functions. There are none if it is not hooked.
    pub(super) entry_points: [&'static [*mut c_void]; Command::COUNT],
    pub(super) has_shutdown: bool,
}

// SAFETY: the pointers are addresses of functions.
unsafe impl Send for Hooked {}
// SAFETY: as above.
unsafe impl Sync for Hooked {}

/// A layer's state, and its table.
pub struct Instance<L> {
    /// Null unless the layer is running. What it pointed to is never freed.
    state: AtomicPtr<L>,
    /// Whether a loader holds the layer.
    is_claimed: AtomicBool,
    /// Whether shutdown is left to the library's destructor.
    shuts_down_at_unload: AtomicBool,
    hooked: OnceLock<Box<Hooked>>,
    table: [AtomicPtr<c_void>; cl_icd_dispatch::SLOTS],
}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
}

impl<L: Layer> Instance<L> {
    /// A layer that no loader has started.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            state: AtomicPtr::new(ptr::null_mut()),
            is_claimed: AtomicBool::new(false),
            shuts_down_at_unload: AtomicBool::new(false),
            hooked: OnceLock::new(),
            table: [const { AtomicPtr::new(ptr::null_mut()) }; cl_icd_dispatch::SLOTS],
        }
    }

    #[inline(always)]
    pub(super) fn state(&self) -> Option<&'static L> {
        // SAFETY: it is null, or a leaked box.
        unsafe { self.state.load(Acquire).as_ref() }
    }

    pub(super) fn entry_points(&self, command: Command) -> Option<&'static [*mut c_void]> {
        Some(self.hooked().entry_points[command as usize]).filter(|functions| !functions.is_empty())
    }

    fn hooked(&self) -> &Hooked {
        self.hooked.get_or_init(|| {
            let mut hooked = Box::new(Hooked { entry_points: [&[]; Command::COUNT], has_shutdown: false });
            L::install(&mut hooked);
            hooked
        })
    }

    /// `clInitLayerWithProperties`, or with no `properties`, `clInitLayer`.
    ///
    /// # Safety
    ///
    /// The arguments must be as `cl_loader_layers` describes them.
    pub unsafe fn init(
        &'static self,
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
        if properties.and_then(|list| unsafe { list.as_ref() }).is_some_and(|&key| key != CL_LAYER_PROPERTIES_LIST_END)
        {
            return CL_INVALID_PROPERTY;
        }
        // Calls carry no context, so the layer can be in only one chain at a time.
        if self.is_claimed.swap(true, AcqRel) {
            return CL_INVALID_OPERATION;
        }
        // SAFETY: the loader's table has at least as many slots as it says.
        let target = unsafe { slice::from_raw_parts(target.cast(), cl_icd_dispatch::SLOTS.min(slots as usize)) };
        let status = contained(|| self.start(target, properties.is_none())).unwrap_or(Err(CL_OUT_OF_HOST_MEMORY));
        if let Err(status) = status {
            self.is_claimed.store(false, Release);
            return if status == CL_SUCCESS { CL_INVALID_OPERATION } else { status };
        }
        // SAFETY: both are writable, and an `AtomicPtr` has the layout of a slot.
        unsafe {
            slots_ret.write(target.len() as cl_uint);
            table_ret.write(self.table.as_ptr().cast());
        }
        CL_SUCCESS
    }

    fn start(&self, target: &[*mut c_void], ends_itself: bool) -> Result<(), cl_int> {
        Next::connect(target);
        let mut state = L::default();
        state.start(&NEXT)?;

        // The loader fills a null slot from the next table, so an unhooked call never comes here.
        let hook = |command: Command, function: *mut c_void| {
            if let Some(slot) = command.slot() {
                let is_there = target.get(slot).is_some_and(|next| !next.is_null());
                self.table[slot].store(if is_there { function } else { ptr::null_mut() }, Release);
            }
        };
        let hooked = || Command::ALL.iter().filter_map(|&command| Some((command, self.entry_points(command)?[0])));
        hooked().for_each(|(command, function)| hook(command, function));
        if hooked().any(|(command, _)| command.slot().is_none()) {
            hook(Command::clGetExtensionFunctionAddress, extensions::address::<L> as _);
            hook(Command::clGetExtensionFunctionAddressForPlatform, extensions::address_for_platform::<L> as _);
        }

        // Only the first revision allows an exit handler. Under the second the loader ends the layer,
        // and the destructor covers one that never does.
        let has_destructor = cfg!(all(unix, not(target_vendor = "apple")));
        let has_shutdown = self.hooked().has_shutdown;
        self.shuts_down_at_unload.store(has_shutdown, Release);
        if has_shutdown && ends_itself && !(has_destructor && state.shuts_down_last()) {
            // SAFETY: the C library runs the handler before it unloads this library.
            unsafe { atexit(Self::at_unload) };
        }
        self.state.store(Box::into_raw(Box::new(state)), Release);
        Ok(())
    }

    /// `clDeinitLayer`. A loader may start the layer again afterwards, with a new state.
    pub fn deinit(&self) -> cl_int {
        let status = self.shut_down();
        self.is_claimed.store(false, Release);
        status
    }

    /// The exit handler, and the library's destructor.
    pub extern "C" fn at_unload() {
        if L::instance().shuts_down_at_unload.load(Acquire) {
            L::instance().shut_down();
        }
    }

    fn shut_down(&self) -> cl_int {
        // SAFETY: it is null, or a leaked box.
        let state = unsafe { self.state.swap(ptr::null_mut(), AcqRel).as_ref() };
        contained(|| state.map(|state| state.shutdown(&NEXT))).map_or(CL_OUT_OF_HOST_MEMORY, |_| CL_SUCCESS)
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

/// Whether `around` is among the names of a layer's hooks.
pub const fn has_around(mut hooks: &[&str]) -> bool {
    while let [first, rest @ ..] = hooks {
        if matches!(first.as_bytes(), b"around") {
            return true;
        }
        hooks = rest;
    }
    false
}
