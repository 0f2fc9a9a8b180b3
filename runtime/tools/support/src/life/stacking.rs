//! Keeps stacked tools from recording each other's calls.
//!
//! Each tool is a library with statics of its own. So each exports one function, through which the others mark
//! the calls that they make for themselves.

use clforge::{layer::without_cancellation, loading::trusted_variable};
use clforge_cltrace::files::{LAYERS_VARIABLE, Tool};
use std::{
    cell::Cell,
    env::{
        self,
        consts::{DLL_PREFIX, DLL_SUFFIX},
    },
    mem,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

const LAYER_LIST: &str = "OPENCL_LAYERS";

/// Takes 1 when the thread begins calls of a tool's own, and -1 when it ends them.
type Marker = extern "C" fn(i32);

static OTHER_TOOLS: OnceLock<Vec<Marker>> = OnceLock::new();
/// It spares a tool that runs alone the look at thread-local storage.
static WAS_EVER_MARKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static DEPTH: Cell<i32> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
extern "C" fn clforge_mark_own_calls(change: i32) {
    WAS_EVER_MARKED.store(true, Relaxed);
    DEPTH.set(DEPTH.get() + change);
}

/// Whether this thread is inside [`own_calls`] of a tool that is stacked with this one.
#[inline(always)]
pub fn is_own_call_of_a_tool() -> bool {
    WAS_EVER_MARKED.load(Relaxed) && DEPTH.get() > 0
}

/// Runs `calls`, and hides the OpenCL calls that it makes from the tools below this one. It suits queries: an object
/// that is made or released here is unknown to those tools, and so are the program's calls from a callback.
///
/// The thread cannot be cancelled meanwhile, since the program has made no such call.
#[inline]
pub fn own_calls<T>(calls: impl FnOnce() -> T) -> T {
    struct Marked(&'static [Marker]);
    impl Drop for Marked {
        fn drop(&mut self) {
            self.0.iter().for_each(|mark| mark(-1));
        }
    }
    let marked = Marked(OTHER_TOOLS.get().map_or(&[], Vec::as_slice));
    marked.0.iter().for_each(|mark| mark(1));
    without_cancellation(calls)
}

/// ocl-icd 2.3 writes a NUL over each colon of `OPENCL_LAYERS`, in the environment itself. The program's children and
/// any later loader would then get only the first layer. So this puts back the list that the command gave the program.
#[cold]
pub fn mend_layer_list() {
    if let (Some(now), Some(whole)) = (env::var_os(LAYER_LIST), trusted_variable(LAYERS_VARIABLE))
        && cfg!(all(target_os = "linux", target_env = "gnu"))
        && whole.as_encoded_bytes().strip_prefix(now.as_encoded_bytes()).is_some_and(|rest| rest.starts_with(b":"))
    {
        // SAFETY: the variable exists, so glibc only swaps one pointer and frees nothing. Another thread that reads the
        // environment meanwhile, and a loader that is still walking the old value, are not disturbed.
        unsafe { env::set_var(LAYER_LIST, whole) };
    }
}

/// A loader starts the layers from the driver upwards, so those below this one are loaded by now.
pub fn find_other_tools(this: Tool) {
    let own_name = format!("{DLL_PREFIX}clforge_{}{DLL_SUFFIX}", this.name);
    let layers = env::var_os(LAYER_LIST).unwrap_or_default();
    let others = env::split_paths(&layers).filter(|layer| layer.file_name().is_some_and(|name| name != &*own_name));
    let _ = OTHER_TOOLS.set(others.filter_map(|layer| marker_of(&layer)).collect());
}

/// It loads nothing. The reference that it takes to a loaded library is kept, so the function stays there.
fn marker_of(library: &Path) -> Option<Marker> {
    let name = c"clforge_mark_own_calls";
    #[cfg(unix)]
    // SAFETY: both strings end in a NUL, and a function of that name is another tool's `Marker`.
    unsafe {
        let path = std::ffi::CString::new(library.as_os_str().as_encoded_bytes()).ok()?;
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            None
        } else {
            mem::transmute::<*mut libc::c_void, Option<Marker>>(libc::dlsym(library, name.as_ptr()))
        }
    }
    #[cfg(windows)]
    // SAFETY: both strings end in a NUL, and a function of that name is another tool's `Marker`.
    unsafe {
        use std::os::windows::ffi::OsStrExt;
        use windows_sys::Win32::{
            Foundation::FARPROC,
            System::LibraryLoader::{GetModuleHandleExW, GetProcAddress},
        };
        let (path, mut module): (Vec<_>, _) =
            (library.as_os_str().encode_wide().chain([0]).collect(), std::ptr::null_mut());
        if GetModuleHandleExW(0, path.as_ptr(), &mut module) == 0 {
            None
        } else {
            mem::transmute::<FARPROC, Option<Marker>>(GetProcAddress(module, name.as_ptr().cast()))
        }
    }
}
