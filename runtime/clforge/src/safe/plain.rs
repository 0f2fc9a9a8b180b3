use crate::{Error, Result, sys::*};
use std::alloc::{Layout, alloc_zeroed};

/// Data that can be copied to and from a device: numbers, OpenCL's vectors, and arrays of them.
///
/// # Safety
///
/// Any bytes must make a valid value, and the type must have no padding and no pointers.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! plain {
    ($($ty:ident)*) => {$(
        // SAFETY: it is a number, or an array of numbers that is aligned to its own size.
        unsafe impl Plain for $ty {}
    )*};
}
// `usize` is left out, because a device's may have another size.
plain!(u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);
with_vectors!(plain);

// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// A vector of zeros. A length from a driver or a caller may be absurd, so failure is an error and not an abort.
///
/// # Safety
///
/// Zero bytes must make a valid `T`.
pub(crate) unsafe fn zeroed<T>(len: usize) -> Result<Vec<T>> {
    let out_of_memory = Error::Status(CL_OUT_OF_HOST_MEMORY);
    let Ok(layout) = Layout::array::<T>(len) else { return Err(out_of_memory) };
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is not empty, and is that of `len` elements, which zeros make valid.
    unsafe {
        let start = alloc_zeroed(layout);
        if start.is_null() { Err(out_of_memory) } else { Ok(Vec::from_raw_parts(start.cast(), len, len)) }
    }
}
