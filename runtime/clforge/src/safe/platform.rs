use super::{callback::refuse_in_callback, handle::call, lock};
use crate::{
    Device, Error, Library, Result, Version,
    query::{self, Query, group},
    require_extension,
    sys::*,
};
use std::{
    fmt, ptr,
    sync::{Mutex, MutexGuard},
};

pub(super) const V1_1: Version = Version::new(1, 1);
pub(super) const V1_2: Version = Version::new(1, 2);
#[cfg(feature = "v2_0")]
pub(super) const V2_0: Version = Version::new(2, 0);
#[cfg(feature = "v2_1")]
pub(super) const V2_1: Version = Version::new(2, 1);

/// One driver's set of devices. OpenCL does not count references to it.
///
/// ```
/// for platform in clforge::Platform::all().unwrap_or_default() {
///     println!("OpenCL {} with {} devices", platform.version(), platform.devices()?.len());
/// }
/// # Ok::<(), clforge::Error>(())
/// ```
#[derive(Clone, Copy)]
#[doc(alias = "cl_platform_id")]
pub struct Platform {
    raw: cl_platform_id,
    library: &'static Library,
    version: Version,
    /// Whether its driver may hold an event's lock while the event's callback runs, so that to ask for the status there
    /// never returns. Mesa's rusticl does before 24.1.1.
    pub(super) locks_event_in_callback: bool,
}

// SAFETY: every call on a platform is thread-safe.
unsafe impl Send for Platform {}
// SAFETY: as above.
unsafe impl Sync for Platform {}

/// Drivers start up in their first listing, and PoCL tells a second thread meanwhile that it has no devices.
#[inline]
fn one_listing_at_a_time() -> MutexGuard<'static, ()> {
    static LISTING: Mutex<()> = Mutex::new(());
    lock(&LISTING)
}

impl Library {
    /// This library's platforms. With no driver installed, the list is empty.
    ///
    /// # Errors
    ///
    /// The loader fails.
    #[inline]
    pub fn platforms(&'static self) -> Result<Vec<Platform>> {
        let _listing = one_listing_at_a_time();
        // SAFETY: `count_then_list` passes room for as many as it asks for.
        let listed = query::count_then_list(ptr::null_mut(), &|room, raw, count| unsafe {
            self.clGetPlatformIDs(room, raw, count)
        });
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
    ///
    /// # Errors
    ///
    /// There is no OpenCL library.
    #[doc(alias = "clGetPlatformIDs")]
    #[inline]
    pub fn all() -> Result<Vec<Self>> {
        Library::system()?.platforms()
    }

    /// Wraps a raw handle.
    ///
    /// # Safety
    ///
    /// `raw` must be a platform of `library`.
    #[inline]
    pub unsafe fn from_raw(library: &'static Library, raw: cl_platform_id) -> Self {
        let oldest = Self { raw, library, version: Version::new(1, 0), locks_event_in_callback: false };
        Self {
            version: oldest.info(query::CL_PLATFORM_VERSION).unwrap_or_default().parse().unwrap_or(oldest.version),
            locks_event_in_callback: oldest.info(query::CL_PLATFORM_NAME).is_ok_and(|name| name == "rusticl"),
            ..oldest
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
    ///
    /// # Errors
    ///
    /// The driver does not know the query.
    #[doc(alias = "clGetPlatformInfo")]
    #[inline]
    pub fn info<A>(&self, query: Query<group::cl_platform_info, A>) -> Result<A> {
        // SAFETY: a platform lives as long as its library.
        unsafe { query.of(self.library, self.raw) }
    }

    /// The version of OpenCL that decides which calls are used. It is 1.0 if the driver gives none that can be read.
    #[inline]
    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether the functions of this version may be called. A loader exports them whatever the driver's version, and
    /// would jump through a slot that an older driver does not have.
    #[inline]
    pub(super) fn supports(&self, version: Version) -> bool {
        self.version >= version
    }

    /// Refuses a feature of a newer version than the platform's.
    #[inline]
    pub(super) fn require(&self, needed: Version, feature: &'static str) -> Result<()> {
        if self.supports(needed) { Ok(()) } else { Err(Error::Version { feature, needed, found: self.version }) }
    }

    /// The platform's devices. The list may be empty.
    ///
    /// # Errors
    ///
    /// The driver fails to start.
    #[doc(alias = "clGetDeviceIDs")]
    #[inline]
    pub fn devices(&self) -> Result<Vec<Device>> {
        self.devices_of_type(CL_DEVICE_TYPE_ALL)
    }

    /// Its devices of some types, such as `CL_DEVICE_TYPE_GPU`. The list may be empty.
    ///
    /// # Errors
    ///
    /// The driver fails to start, or knows no such type.
    #[inline]
    pub fn devices_of_type(&self, device_type: cl_device_type) -> Result<Vec<Device>> {
        let _listing = one_listing_at_a_time();
        let mut listed = self.list_devices(device_type)?;
        // Until version 3.0.17 of the specification, "all" left out custom devices. A driver that has none may refuse
        // the question.
        if device_type == CL_DEVICE_TYPE_ALL && self.supports(V1_2) {
            listed.extend(self.list_devices(CL_DEVICE_TYPE_CUSTOM).unwrap_or_default());
        }
        let mut devices = Vec::new();
        for (position, &raw) in listed.iter().enumerate() {
            if !raw.is_null() && !listed[..position].contains(&raw) {
                // SAFETY: the platform has just listed the device.
                devices.push(unsafe { Device::on(*self, raw) }?);
            }
        }
        Ok(devices)
    }

    #[inline]
    fn list_devices(&self, kind: cl_device_type) -> Result<Vec<cl_device_id>> {
        // SAFETY: `count_then_list` passes a list with as many elements as it asks for.
        query::count_then_list(ptr::null_mut(), &|capacity, list, count| unsafe {
            self.library.clGetDeviceIDs(self.raw, kind, capacity, list, count)
        })
    }

    /// Tells the driver that it may free its compiler, until the next build.
    ///
    /// # Errors
    ///
    /// The platform is older than OpenCL 1.2.
    #[doc(alias = "clUnloadPlatformCompiler")]
    #[inline]
    pub fn unload_compiler(&self) -> Result<()> {
        refuse_in_callback("unload the compiler")?;
        self.require(V1_2, "unloading the compiler")?;
        // SAFETY: the platform has the function.
        unsafe { call!(self.library, clUnloadPlatformCompiler(self.raw)) }
    }

    /// This platform's functions for an extension, such as [`KhrGlSharing`].
    ///
    /// # Errors
    ///
    /// Neither the platform nor a device of it lists the extension. Or it is beta, and one that lists it has another
    /// revision than this crate was generated from.
    #[doc(alias = "clGetExtensionFunctionAddressForPlatform")]
    pub fn extension<E: Extension>(&self) -> Result<E> {
        let beta_revision = if E::BETA { Some(Version::from_raw(E::REVISION)) } else { None };
        let _listing = one_listing_at_a_time();
        // SAFETY: the platform is the library's, and its revision of a beta extension is checked before the loading.
        unsafe {
            require_extension(self.library, self.raw, E::NAME, beta_revision)?;
            Ok(self.library.extension(self.raw))
        }
    }
}

impl PartialEq for Platform {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw && ptr::eq(self.library, other.library)
    }
}

impl Eq for Platform {}

impl std::hash::Hash for Platform {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}

impl fmt::Debug for Platform {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cl_platform_id({:p})", self.raw)
    }
}
