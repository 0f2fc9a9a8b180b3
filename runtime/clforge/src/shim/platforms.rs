//! The platforms that the library offers.

use super::{
    Rejection, dispatch,
    provider::Provider,
    slots::{self, Address},
};
use crate::sys::*;
use std::{ffi::CStr, fmt, ptr, sync::OnceLock};

/// A platform of a driver or a vendor library, ready for calls.
pub struct Platform {
    pub(super) id: cl_platform_id,
    pub(super) provider: &'static Provider,
    /// How the names of its extension functions end. A vendor library is asked for every name.
    pub(super) suffix: Option<Vec<u8>>,
}

// SAFETY: OpenCL's platforms may be used from any thread.
unsafe impl Send for Platform {}
// SAFETY: as above.
unsafe impl Sync for Platform {}

impl Platform {
    /// Its handle.
    pub fn id(&self) -> cl_platform_id {
        self.id
    }

    /// The answer to a query for a string, without its NUL.
    pub fn text(&self, query: cl_platform_info) -> Result<Vec<u8>, cl_int> {
        // SAFETY: the platform is valid, and the buffer has the room that is claimed.
        unsafe {
            let ask = self.info_function();
            let ask = |room, text, size| match typed!(clGetPlatformInfo, ask)(self.id, query, room, text, size) {
                CL_SUCCESS => Ok(()),
                status => Err(status),
            };
            let mut size = 0;
            ask(0, ptr::null_mut(), &raw mut size)?;
            let mut text = vec![0_u8; size.min(MAX_TEXT)];
            ask(text.len(), text.as_mut_ptr().cast(), ptr::null_mut())?;
            text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
            Ok(text)
        }
    }

    /// Khronos' loader takes `clGetPlatformInfo` from the table, and ocl-icd from the library.
    fn info_function(&self) -> Address {
        const SLOT: usize = slot!(clGetPlatformInfo);
        // SAFETY: the platform is valid.
        let listed = unsafe { dispatch::target(self.id.cast(), SLOT) };
        if listed == slots::absent(SLOT) { self.provider.function(SLOT) } else { listed }
    }

    /// How many devices of a type it has.
    pub fn count_devices(&self, kind: cl_device_type) -> cl_uint {
        let mut count = 0;
        // SAFETY: the platform is valid, and only the count is asked for.
        let status = unsafe { dispatch!(self.id => clGetDeviceIDs(self.id, kind, 0, ptr::null_mut(), &mut count)) };
        if status == CL_SUCCESS { count } else { 0 }
    }

    /// Its library's answer for an extension function, if the name is this platform's.
    pub(super) fn extension_by_suffix(&self, name: &CStr) -> Option<Address> {
        let is_mine = self.suffix.as_ref().is_none_or(|suffix| name.to_bytes().ends_with(suffix));
        is_mine.then(|| self.provider.extension(name)).filter(|function| !function.is_null())
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Platform").field(&self.id).finish()
    }
}

// A driver that claims more is broken, and must not make us run out of memory.
const MAX_TEXT: usize = 1 << 20;
const MAX_PLATFORMS: cl_uint = 1 << 12;

/// The platforms that a `clGetPlatformIDs` or a `clIcdGetPlatformIDsKHR` lists, without null ones.
///
/// # Safety
///
/// `function` must be one of those two.
pub(super) unsafe fn listed_by(function: Address) -> Result<Vec<cl_platform_id>, Rejection> {
    // SAFETY: the caller vouches for the function, and the list has the room that is claimed.
    let list = |room, ids, count| match unsafe { typed!(clGetPlatformIDs, function)(room, ids, count) } {
        CL_SUCCESS => Ok(()),
        status => Err(Rejection::NoPlatforms(status)),
    };
    let mut count = 0;
    list(0, ptr::null_mut(), &raw mut count)?;
    let mut ids = vec![ptr::null_mut(); count.min(MAX_PLATFORMS) as usize];
    if !ids.is_empty() {
        list(ids.len() as cl_uint, ids.as_mut_ptr(), ptr::null_mut())?;
    }
    ids.retain(|id| !id.is_null());
    if ids.is_empty() { Err(Rejection::NoPlatforms(CL_SUCCESS)) } else { Ok(ids) }
}

struct Offer {
    platforms: Vec<Platform>,
    default: Option<usize>,
}

static OFFER: OnceLock<Offer> = OnceLock::new();

/// Makes these the library's platforms, of which the one at `default` stands for a null one.
pub(super) fn adopt(platforms: Vec<Platform>, default: Option<usize>) {
    if platforms.is_empty() {
        // No handle can be valid, so none is looked into.
        Provider::set_sole(Some(Provider::empty()));
    }
    _ = OFFER.set(Offer { platforms, default });
}

pub(super) fn all() -> &'static [Platform] {
    OFFER.get().map_or(&[], |offer| &offer.platforms)
}

/// `platform`, or the default one in place of null. It stays null if there is no default.
pub(super) fn or_default(platform: cl_platform_id) -> cl_platform_id {
    let default = || all().get(OFFER.get()?.default?);
    if platform.is_null() { default().map_or(platform, Platform::id) } else { platform }
}
