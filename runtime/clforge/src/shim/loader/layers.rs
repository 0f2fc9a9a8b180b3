//! Stacking layers, as `cl_loader_layers` 1.0.0 and 1.0.1 define them.

use super::{Candidate, is_on};
use crate::{
    loading::Module,
    shim::{
        Rejection, dispatch,
        provider::Provider,
        routes,
        slots::{self, Address, SLOTS},
    },
    sys::*,
};
use std::{ffi::CStr, mem, path::Path, ptr, sync::OnceLock};

/// A layer's library, which is open but not started.
struct Layer {
    info: clGetLayerInfo_fn,
    init: Init,
}

enum Init {
    /// Revision 1.0.0. The layer sees to its own end, with `atexit`.
    Plain(clInitLayer_fn),
    WithProperties(clInitLayerWithProperties_fn, Option<clDeinitLayer_fn>),
}

/// A layer that has started.
struct Stacked {
    target: &'static cl_icd_dispatch,
    deinit: Option<clDeinitLayer_fn>,
}

static STACK: OnceLock<Vec<Stacked>> = OnceLock::new();

fn wants_legacy_termination() -> bool {
    is_on("OCL_ICD_FORCE_LEGACY_TERMINATION")
}

impl Layer {
    /// Opens a library, and checks that it is a layer.
    unsafe fn open(path: &Path) -> Result<Self, Rejection> {
        unsafe fn export<F>(module: &Module, name: &CStr) -> Option<F> {
            // SAFETY: the caller names a function of type `F`, and null is `None`.
            unsafe { mem::transmute_copy::<Address, Option<F>>(&module.symbol(name)) }
        }
        // SAFETY: the caller vouches for the library, and the version has the room that is claimed.
        unsafe {
            let module = Module::open(path).map_err(Rejection::CannotOpen)?;
            let info: clGetLayerInfo_fn =
                export(&module, c"clGetLayerInfo").ok_or(Rejection::NotALayer("it has no clGetLayerInfo"))?;
            let mut version: cl_layer_api_version = 0;
            let status = info(CL_LAYER_API_VERSION, size_of_val(&version), (&raw mut version).cast(), ptr::null_mut());
            if status != CL_SUCCESS || version != CL_LAYER_API_VERSION_100 {
                return Err(Rejection::NotALayer("its CL_LAYER_API_VERSION is not 100"));
            }
            let old = export(&module, c"clInitLayer").map(Init::Plain);
            let new = export(&module, c"clInitLayerWithProperties")
                .map(|init| Init::WithProperties(init, export(&module, c"clDeinitLayer")));
            let init = if wants_legacy_termination() { old.or(new) } else { new.or(old) };
            Ok(Self { info, init: init.ok_or(Rejection::NotALayer("it has no clInitLayer"))? })
        }
    }

    /// Starts the layer in front of `target`. Returns its table, with the gaps filled from `target`.
    unsafe fn start(&self, target: &'static cl_icd_dispatch) -> Result<&'static cl_icd_dispatch, Rejection> {
        let (mut length, mut table) = (0, ptr::null());
        // SAFETY: the caller vouches for the layer, so its table has the length that it claims.
        unsafe {
            let status = match self.init {
                Init::Plain(init) => init(SLOTS as cl_uint, target, &mut length, &mut table),
                Init::WithProperties(init, _) => init(SLOTS as cl_uint, target, &mut length, &mut table, ptr::null()),
            };
            if status != CL_SUCCESS {
                return Err(Rejection::LayerFailed(status));
            }
            let length = if table.is_null() { 0 } else { length as usize };
            Ok(slots::leak_table(|slot| {
                let hook = (slot < length).then(|| *table.cast::<Address>().add(slot));
                hook.filter(|hook| !hook.is_null()).unwrap_or(slots::addresses(target)[slot])
            }))
        }
    }
}

/// Opens a layer and starts it with no driver behind it, to see whether it works.
///
/// # Safety
///
/// The library's code runs, and its exports are trusted to be what their names say.
pub unsafe fn try_layer(path: &Path) -> Result<(), Rejection> {
    // SAFETY: the caller vouches for the library.
    unsafe { Layer::open(path)?.start(&dispatch::TABLE) }.map(drop)
}

/// Puts each layer in front of the ones before it, and returns the outermost table.
pub(super) unsafe fn stack(candidates: &[Candidate], mut front: &'static cl_icd_dispatch) -> &'static cl_icd_dispatch {
    if candidates.is_empty() {
        return front;
    }
    // A vendor library that is itself a loader has started the same layers. A layer has one target, so
    // starting it again would send its calls round in a circle.
    let behind_is_loader =
        Provider::sole().is_some_and(|vendor| !vendor.extension(c"clGetICDLoaderInfoOCLICD").is_null());
    let (mut stack, mut seen) = (Vec::new(), Vec::new());
    for candidate in candidates {
        candidate.attempt(|path| {
            if behind_is_loader && Module::is_loaded(path) {
                return Err(Rejection::Duplicate);
            }
            // SAFETY: the caller vouches for the layers.
            let layer = unsafe { Layer::open(path) }?;
            if seen.contains(&(layer.info as usize)) {
                return Err(Rejection::Duplicate);
            }
            seen.push(layer.info as usize);
            let deinit = match layer.init {
                Init::WithProperties(_, deinit) => deinit,
                Init::Plain(_) => None,
            };
            // SAFETY: as above.
            let table = unsafe { layer.start(front) }?;
            stack.push(Stacked { target: mem::replace(&mut front, table), deinit });
            Ok(())
        });
    }
    if !wants_legacy_termination() && STACK.set(stack).is_ok() {
        unstack_at_exit();
    }
    front
}

/// Ends the layers, outermost first. Later calls go past them, and still reach the drivers.
extern "C" fn unstack() {
    for layer in STACK.get().into_iter().flatten().rev() {
        routes::set_front(layer.target);
        if let Some(deinit) = layer.deinit {
            // SAFETY: the layer was started through `clInitLayerWithProperties`, and this runs once.
            unsafe { deinit() };
        }
    }
}

/// A library's destructor runs after the program's exit handlers, so the layers see their calls too.
#[cfg(all(unix, not(target_vendor = "apple")))]
fn unstack_at_exit() {
    #[unsafe(link_section = ".fini_array")]
    static DESTRUCTOR: extern "C" fn() = unstack;
    // The optimizer and the linker keep only what is referred to.
    std::hint::black_box(&DESTRUCTOR);
}

#[cfg(not(all(unix, not(target_vendor = "apple"))))]
fn unstack_at_exit() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: the library is pinned, so the handler stays loaded.
    unsafe { atexit(unstack) };
}
