//! An open library that has OpenCL's functions: an ICD or a vendor library.

use super::{
    Rejection,
    slots::{self, Address, SLOTS},
};
use crate::{
    loading::{Image, Module},
    sys::cl_platform_id,
};
use std::{
    ffi::CStr,
    iter,
    path::Path,
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering::*},
    },
};

/// The export by which clforge's libOpenCL, or any copy of it, is known.
const MARKER: &CStr = c"clforge_libopencl";

/// Whether another copy of clforge's libOpenCL may stand behind this library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// It is a library like any other.
    Accept,
    /// It would only repeat this library's own search.
    Refuse,
}

type Lookup = Box<dyn Fn(&CStr) -> Address + Send + Sync>;

#[repr(C)]
pub(super) struct Provider {
    /// A dispatch table. Each function is looked up on its first use, so that start-up pays for none.
    functions: [AtomicPtr<std::ffi::c_void>; SLOTS],
    lookup: Lookup,
    /// The addresses of its platforms.
    platforms: OnceLock<Vec<usize>>,
    /// The driver that was enlisted before it.
    earlier: OnceLock<&'static Self>,
}

static SOLE: AtomicPtr<Provider> = AtomicPtr::new(ptr::null_mut());
static LAST_DRIVER: AtomicPtr<Provider> = AtomicPtr::new(ptr::null_mut());

impl Provider {
    fn leak(lookup: Lookup) -> &'static Self {
        let functions = [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS];
        Box::leak(Box::new(Self { lookup, functions, platforms: OnceLock::new(), earlier: OnceLock::new() }))
    }

    /// A library with no functions.
    pub fn empty() -> &'static Self {
        Self::leak(Box::new(|_| ptr::null_mut()))
    }

    /// # Safety
    ///
    /// The library's code runs, and its `cl*` exports are trusted to be OpenCL's.
    pub unsafe fn open(path: &Path, copies: Copies) -> Result<&'static Self, Rejection> {
        // SAFETY: the caller vouches for the library.
        let module = unsafe { Module::open(path) }.map_err(Rejection::CannotOpen)?;
        let copy = (copies == Copies::Refuse).then(|| Image::around(module.symbol(MARKER))).flatten();
        let ours = [Image::own(), copy];
        // SAFETY: as above.
        let exported = unsafe { Box::leak(Box::new(module)).enable() };
        // A search of a library also covers those that it needs, and libOpenCL may be one of them.
        let is_ours = move |address: Address| Image::around(address).is_some_and(|image| ours.contains(&Some(image)));
        let ways_in = [c"clGetExtensionFunctionAddress", c"clIcdGetPlatformIDsKHR", c"clGetPlatformIDs"];
        let mut ways_in = ways_in.into_iter().map(&exported).filter(|address| !address.is_null()).peekable();
        if ways_in.peek().is_some() && ways_in.all(is_ours) {
            return Err(Rejection::Itself);
        }
        Ok(Self::leak(Box::new(move |name| Some(exported(name)).filter(|&found| !is_ours(found)).unwrap_or_default())))
    }

    /// The vendor library that takes every call, if there is one.
    #[inline]
    pub fn sole() -> Option<&'static Self> {
        // SAFETY: providers live for good.
        unsafe { SOLE.load(Acquire).as_ref() }
    }

    /// That library, in the shape of an ICD's object: a word that holds the address of a table.
    pub fn sole_as_object() -> Option<*mut *mut Self> {
        Self::sole().map(|_| SOLE.as_ptr())
    }

    pub fn set_sole(vendor: Option<&'static Self>) {
        SOLE.store(vendor.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }

    /// The ICDs that start-up has called so far, last first.
    pub fn drivers() -> impl Iterator<Item = &'static Self> {
        // SAFETY: providers live for good.
        iter::successors(unsafe { LAST_DRIVER.load(Acquire).as_ref() }, |driver| driver.earlier.get().copied())
    }

    pub fn enlist_as_driver(&'static self) {
        if let Some(last) = Self::drivers().next() {
            _ = self.earlier.set(last);
        }
        LAST_DRIVER.store(ptr::from_ref(self).cast_mut(), Release);
    }

    /// Records its platforms, which are not null and stay valid.
    pub fn set_platforms(&self, platforms: &[cl_platform_id]) {
        _ = self.platforms.set(platforms.iter().map(|platform| platform.expose_provenance()).collect());
    }

    fn platforms(&self) -> impl Iterator<Item = cl_platform_id> {
        self.platforms.get().into_iter().flatten().map(|&address| ptr::with_exposed_provenance_mut(address))
    }

    /// The driver that a dispatch table belongs to.
    pub fn owner_of(table: *const Address) -> Option<&'static Self> {
        // SAFETY: a driver's platform starts with the address of its table.
        let has_table = |platform: cl_platform_id| unsafe { *platform.cast::<*const Address>() == table };
        Self::drivers().find(|driver| driver.platforms().any(has_table)).or_else(|| {
            let home = Image::around(table.cast())?;
            Self::drivers()
                .find(|driver| Image::around(driver.function(slot!(clGetExtensionFunctionAddress))) == Some(home))
        })
    }

    /// One of its exports, or null.
    pub fn symbol(&self, name: &CStr) -> Address {
        (self.lookup)(name)
    }

    /// Its answer to `clGetExtensionFunctionAddress`.
    pub fn extension(&self, name: &CStr) -> Address {
        // SAFETY: it is the function of that name, and the name ends in a NUL.
        unsafe {
            typed!(clGetExtensionFunctionAddress, self.function(slot!(clGetExtensionFunctionAddress)))(name.as_ptr())
        }
    }

    /// Its function for a slot, or one that fails with `CL_INVALID_OPERATION`.
    pub fn function(&self, slot: usize) -> Address {
        let mut function = self.known_function(slot);
        if function.is_null() {
            function = self.search(slot).unwrap_or(slots::absent(slot));
            self.functions[slot].store(function, Release);
        }
        function
    }

    /// Its function for a slot, if it has one.
    pub fn find(&self, slot: usize) -> Option<Address> {
        Some(self.function(slot)).filter(|&function| function != slots::absent(slot))
    }

    #[inline]
    pub fn known_function(&self, slot: usize) -> Address {
        self.functions[slot].load(Acquire)
    }

    fn search(&self, slot: usize) -> Option<Address> {
        let name = slots::name(slot);
        let usable =
            |function: Address| (!function.is_null() && Image::around(function) != Image::own()).then_some(function);
        let for_platform = |platform| {
            let ask = self.function(slot!(clGetExtensionFunctionAddressForPlatform));
            // SAFETY: it is the function of that name, and the platform is this library's.
            usable(unsafe { typed!(clGetExtensionFunctionAddressForPlatform, ask)(platform, name.as_ptr()) })
        };
        match self.symbol(name) {
            exported if !exported.is_null() => Some(exported),
            _ if slots::is_extension(slot) => {
                self.platforms().find_map(for_platform).or_else(|| usable(self.extension(name)))
            }
            _ => None,
        }
    }
}
