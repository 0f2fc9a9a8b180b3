use super::handle::enumerate;
use crate::{
    Device, Error, Library, NameVersion, Result, Version,
    query::{self, Query, group},
    sys::*,
};
use std::{
    fmt, ptr,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// One driver's set of devices. OpenCL does not count references to it.
#[derive(Clone, Copy)]
pub struct Platform {
    raw: cl_platform_id,
    library: &'static Library,
    version: Version,
}

// SAFETY: every call on a platform is thread-safe.
unsafe impl Send for Platform {}
// SAFETY: as above.
unsafe impl Sync for Platform {}

/// Drivers start up in their first listing, and PoCL tells a second thread meanwhile that it has no devices.
fn one_listing_at_a_time() -> MutexGuard<'static, ()> {
    static LISTING: Mutex<()> = Mutex::new(());
    LISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Library {
    /// This library's platforms. With no driver installed, the list is empty.
    pub fn platforms(&'static self) -> Result<Vec<Platform>> {
        let _turn = one_listing_at_a_time();
        // SAFETY: `enumerate` passes room for as many as it asks for.
        let listed = enumerate(ptr::null_mut(), &|room, raw, count| unsafe { self.clGetPlatformIDs(room, raw, count) });
        let mut platforms = Vec::new();
        for raw in listed? {
            if !raw.is_null() {
                // SAFETY: the library has just listed it.
                platforms.push(unsafe { Platform::from_raw(self, raw) });
            }
        }
        Ok(platforms)
    }
}

impl Platform {
    /// The platforms of [`Library::system`].
    pub fn all() -> Result<Vec<Self>> {
        Library::system()?.platforms()
    }

    /// Wraps a raw handle.
    ///
    /// # Safety
    ///
    /// `raw` must be a platform of `library`.
    pub unsafe fn from_raw(library: &'static Library, raw: cl_platform_id) -> Self {
        let oldest = Self { raw, library, version: Version::new(1, 0) };
        match oldest.info(query::CL_PLATFORM_VERSION).unwrap_or_default().parse() {
            Ok(version) => Self { version, ..oldest },
            Err(_) => oldest,
        }
    }

    /// The raw handle.
    #[inline]
    pub fn as_raw(&self) -> cl_platform_id {
        self.raw
    }

    /// The library through which to use the raw handle.
    #[inline]
    pub fn library(&self) -> &'static Library {
        self.library
    }

    /// Asks one of the platform's [queries](query).
    pub fn info<A>(&self, query: Query<group::cl_platform_info, A>) -> Result<A> {
        // SAFETY: a platform lives as long as its library.
        unsafe { query.of(self.library, self.raw) }
    }

    /// The version of OpenCL that decides which calls are used. It is 1.0 if the driver gives none that can be read.
    #[inline]
    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether a function of OpenCL `major.minor` may be called. A loader exports it whatever the driver's version,
    /// and would jump through a slot that an older driver does not have; an old loader lacks it altogether.
    pub(super) fn offers(&self, major: u32, minor: u32, exported: bool) -> bool {
        exported && self.version >= Version::new(major, minor)
    }

    /// The platform's devices. The list may be empty.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let _turn = one_listing_at_a_time();
        // SAFETY: `enumerate` passes room for as many as it asks for.
        let listed = enumerate(ptr::null_mut(), &|room, raw, count| unsafe {
            self.library.clGetDeviceIDs(self.raw, CL_DEVICE_TYPE_ALL, room, raw, count)
        });
        let mut devices = Vec::new();
        for raw in listed? {
            if !raw.is_null() {
                // SAFETY: the platform has just listed it.
                devices.push(unsafe { Device::on(*self, raw) }?);
            }
        }
        Ok(devices)
    }

    /// This platform's functions for an extension, such as [`KhrGlSharing`].
    ///
    /// The platform or one of its devices must list the extension. If it is beta, each that lists it must have the
    /// revision that this crate was generated from.
    pub fn extension<E: Extension>(&self) -> Result<E> {
        self.require(E::NAME, E::BETA.then_some(Version::from_raw(E::REVISION)))?;
        // SAFETY: the platform is the library's, and the revision is checked. Before 1.2 there was only one lookup.
        unsafe {
            if self.offers(1, 2, true) {
                Ok(self.library.extension(self.raw))
            } else {
                Ok(E::load(|name| self.library.clGetExtensionFunctionAddress(name.as_ptr())))
            }
        }
    }

    #[inline]
    fn require(&self, extension: &'static str, revision: Option<Version>) -> Result<()> {
        let check = |versions: &dyn Fn() -> Result<Vec<NameVersion>>| {
            let Some(ours) = revision else { return Ok(()) };
            let theirs = versions().unwrap_or_default().iter().find(|it| it.name == extension).map(|it| it.version);
            if theirs == revision { Ok(()) } else { Err(Error::Revision { extension, ours, theirs }) }
        };
        let mut found = lists(self.info(query::CL_PLATFORM_EXTENSIONS), extension);
        if found {
            check(&|| self.info(query::CL_PLATFORM_EXTENSIONS_WITH_VERSION))?;
        }
        for device in self.devices().unwrap_or_default() {
            if device.has_extension(extension) {
                check(&|| device.info(query::CL_DEVICE_EXTENSIONS_WITH_VERSION))?;
                found = true;
            }
        }
        if found { Ok(()) } else { Err(Error::Unsupported(extension)) }
    }
}

/// Whether a driver's list of extensions has this whole name.
pub(super) fn lists(extensions: Result<String>, name: &str) -> bool {
    extensions.unwrap_or_default().split_ascii_whitespace().any(|listed| listed == name)
}

impl PartialEq for Platform {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw && ptr::eq(self.library, other.library)
    }
}

impl Eq for Platform {}

impl fmt::Debug for Platform {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cl_platform_id({:p})", self.raw)
    }
}
