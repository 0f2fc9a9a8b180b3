use crate::{
    Error,
    loading::log,
    sys::{CL_SUCCESS, cl_int},
};
use std::{fmt, path::Path};

/// Why a driver, a vendor library or a layer is not used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// The file or folder that should name it cannot be read, for this reason.
    Unreadable(String),
    /// The file that should name it names nothing.
    Empty,
    /// `CLFORGE_DRIVERS` leaves it out.
    Excluded,
    /// The system cannot load it, for this reason.
    CannotOpen(String),
    /// It is this library, or a copy of it.
    Itself,
    /// It is listed as a driver, but is another loader.
    Loader,
    /// An earlier entry named the same library.
    Duplicate,
    /// It has no `clIcdGetPlatformIDsKHR`.
    NotAnIcd,
    /// It has neither `clGetPlatformIDs` nor `clIcdGetPlatformIDsKHR`.
    NotOpenCl,
    /// It lists no platform, and gave this status.
    NoPlatforms(cl_int),
    /// Its platforms break the ICD contract, the last one in this way.
    BrokenPlatform(&'static str),
    /// It breaks the layer contract in this way.
    NotALayer(&'static str),
    /// The layer's start-up gave this status.
    LayerFailed(cl_int),
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(reason) => write!(f, "it cannot be read: {reason}"),
            Self::Empty => f.write_str("it names no library"),
            Self::Excluded => f.write_str("CLFORGE_DRIVERS excludes it"),
            Self::CannotOpen(reason) => write!(f, "it cannot be loaded: {reason}"),
            Self::Itself => f.write_str("it is this library, or a copy of it"),
            Self::Loader => f.write_str("it is a loader, not a driver"),
            Self::Duplicate => f.write_str("it is already loaded"),
            Self::NotAnIcd => f.write_str("it has no ICD entry point (clIcdGetPlatformIDsKHR)"),
            Self::NotOpenCl => f.write_str("it has neither clGetPlatformIDs nor an ICD entry point"),
            Self::NoPlatforms(CL_SUCCESS) => f.write_str("it has no platforms"),
            Self::NoPlatforms(status) => write!(f, "it has no platforms: {}", Error::Status(*status)),
            Self::BrokenPlatform(flaw) => write!(f, "its platform is unusable: {flaw}"),
            Self::NotALayer(flaw) => write!(f, "it is not a usable layer: {flaw}"),
            Self::LayerFailed(status) => write!(f, "the layer refused to start: {}", Error::Status(*status)),
        }
    }
}

impl std::error::Error for Rejection {}

/// Tries a library and logs its fate. It is named first, so that the log shows one that crashes.
pub(super) fn logged<T>(path: &Path, open: impl FnOnce() -> Result<T, Rejection>) -> Option<T> {
    let path = path.display();
    log(format_args!("{path}: opening"));
    open().inspect(|_| log(format_args!("{path}: in use"))).inspect_err(|why| log(format_args!("{path}: {why}"))).ok()
}
