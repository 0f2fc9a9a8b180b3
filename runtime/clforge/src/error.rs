use crate::{LoadError, sys};
use std::fmt;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// OpenCL returned this status. It prints as `CL_INVALID_VALUE (-30)`.
    Status(sys::cl_int),
    /// No OpenCL library could be opened.
    Load(LoadError),
}

impl Error {
    /// Turns the status of a raw call into a `Result`.
    #[inline]
    pub fn check(status: sys::cl_int) -> Result<()> {
        if status == sys::CL_SUCCESS { Ok(()) } else { Err(Self::Status(status)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(code) => write!(f, "{} ({code})", sys::error_name(*code).unwrap_or("unknown OpenCL error")),
            Self::Load(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::Load(error)
    }
}
