//! Forwarding every call to one library.

pub use super::provider::Copies;

use super::{Platform, Rejection, icd, platforms, provider::Provider};
use std::path::Path;

/// Opens a vendor library. If it has a platform, every call goes to it from now on.
///
/// # Safety
///
/// As for [`icd::open`]. No platform of another library may be used afterwards.
pub unsafe fn open(path: &Path, copies: Copies) -> Result<Vec<Platform>, Rejection> {
    // SAFETY: the caller vouches for the library.
    let provider = unsafe { Provider::open(path, copies) }?;
    let list = provider.find(slot!(clGetPlatformIDs));

    // A pure ICD exports little more than the way to its platforms, and is driven through its objects.
    if list.is_none() || provider.find(slot!(clCreateContext)).is_none() {
        // SAFETY: as above.
        match unsafe { icd::shake_hands(provider) } {
            Err(Rejection::NotAnIcd) => {}
            outcome => return outcome,
        }
    }
    let list = list.ok_or(Rejection::NotOpenCl)?;

    // Its handles need not be an ICD's objects, and it may pass them to our exports while it starts.
    Provider::set_sole(Some(provider));
    // SAFETY: it is the library's `clGetPlatformIDs`.
    let ids = unsafe { platforms::listed_by(list) }.inspect_err(|_| Provider::set_sole(None))?;
    provider.set_platforms(&ids);
    Ok(ids.into_iter().map(|id| Platform { id, provider, suffix: None }).collect())
}
