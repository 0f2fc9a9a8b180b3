//! A kernel's arguments.
//!
//! A driver takes the bytes of an argument for whatever the parameter is, so a number given for a buffer is used as
//! an address, inside `clSetKernelArg`. Nothing portable tells what a parameter is. So an argument waits in its slot
//! until a launch, whose caller vouches for it. After that, others of the same class go straight to the driver.

use super::handle::{Handle, Shareable};
use crate::{Buffer, Error, Image, Plain, Result, Sampler, sys::*};
use std::{ptr, slice, sync::Arc};

/// What a kernel can take: [plain](Plain) data, [`Local`] memory, or a reference to a [`Buffer`], an [`Image`] or a
/// [`Sampler`]. `None::<&Buffer<T>>` is a null pointer.
pub trait Argument {
    #[doc(hidden)]
    fn describe(&self) -> Described<'_>;
}

/// Memory that each work-group gets for itself, for a `local` pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    bytes: usize,
}

impl Local {
    /// Room for `len` elements.
    pub const fn of<T: Plain>(len: usize) -> Self {
        Self { bytes: len.saturating_mul(size_of::<T>()) }
    }
}

/// Arguments of one class and one size can stand for each other without harm to the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Value,
    Local,
    Buffer,
    Image2D,
    Image3D,
    Sampler,
}

/// An argument, whatever its type. Only this module can make one.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    class: Class,
    /// The value, the handle, or the size of local memory.
    bytes: &'a [u8],
    object: Option<&'a Arc<Handle>>,
}

impl<'a> Described<'a> {
    /// # Safety
    ///
    /// `T` must have no padding.
    #[inline]
    unsafe fn new<T>(class: Class, value: &'a T, object: Option<&'a Arc<Handle>>) -> Self {
        // SAFETY: each of the value's bytes is initialised.
        Self { class, bytes: unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>()) }, object }
    }

    #[inline]
    fn object(class: Class, handle: &'a Shareable) -> Self {
        // SAFETY: a pointer has no padding.
        unsafe { Self::new(class, &handle.raw, Some(&handle.0)) }
    }
}

impl<T: Plain> Argument for T {
    #[inline]
    fn describe(&self) -> Described<'_> {
        // SAFETY: plain data has no padding.
        unsafe { Described::new(Class::Value, self, None) }
    }
}

impl Argument for Local {
    #[inline]
    fn describe(&self) -> Described<'_> {
        // SAFETY: a number has no padding.
        unsafe { Described::new(Class::Local, &self.bytes, None) }
    }
}

impl<T: Plain> Argument for &Buffer<T> {
    #[inline]
    fn describe(&self) -> Described<'_> {
        Described::object(Class::Buffer, &self.handle)
    }
}

impl<T: Plain> Argument for Option<&Buffer<T>> {
    #[inline]
    fn describe(&self) -> Described<'_> {
        // SAFETY: a number has no padding.
        self.as_ref().map_or(unsafe { Described::new(Class::Buffer, &0_usize, None) }, Argument::describe)
    }
}

impl<const D: usize> Argument for &Image<D> {
    #[inline]
    fn describe(&self) -> Described<'_> {
        Described::object(if D == 2 { Class::Image2D } else { Class::Image3D }, &self.handle)
    }
}

impl Argument for &Sampler {
    #[inline]
    fn describe(&self) -> Described<'_> {
        Described::object(Class::Sampler, &self.handle)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unset,
    /// The driver has not seen the argument yet.
    Waiting(Class),
    /// The driver has the argument, and a launch has vouched for its class and size.
    Sent(Class),
}

/// The argument for one parameter.
#[derive(Clone)]
pub(super) struct Slot {
    state: State,
    bytes: Vec<u8>,
    /// A kernel does not retain its arguments, so this keeps one alive. It also keeps a new object from having the same address.
    object: Option<Arc<Handle>>,
}

impl Slot {
    pub const UNSET: Self = Self { state: State::Unset, bytes: Vec::new(), object: None };

    #[inline(always)]
    pub fn set(&mut self, kernel: &Handle, index: u32, argument: Described) -> Result<()> {
        let Described { class, bytes, object } = argument;
        if let Some(object) = object {
            kernel.admit(object, "argument")?;
        }
        if self.state != State::Sent(class) || self.bytes.len() != bytes.len() {
            self.store(class, bytes, object);
            return Ok(());
        }
        let held = &mut self.bytes[..bytes.len()];
        if held == bytes {
            return Ok(());
        }
        // SAFETY: a launch has vouched that the parameter takes this class and size.
        if let Err(error) = unsafe { send(kernel, index, class, bytes) } {
            // The driver may have lost the old argument too.
            self.state = State::Waiting(class);
            return Err(error);
        }
        held.copy_from_slice(bytes);
        if class != Class::Value {
            self.object = object.cloned();
        }
        Ok(())
    }

    #[cold]
    fn store(&mut self, class: Class, bytes: &[u8], object: Option<&Arc<Handle>>) {
        self.object = object.cloned();
        self.state = State::Waiting(class);
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes);
    }

    /// Gives the driver the argument that waits, if one does.
    ///
    /// # Safety
    ///
    /// The parameter must take an argument of its class.
    #[inline]
    pub unsafe fn flush(&mut self, kernel: &Handle, index: u32) -> Result<()> {
        if let State::Waiting(class) = self.state {
            // SAFETY: the caller vouches for the class.
            unsafe { send(kernel, index, class, &self.bytes) }?;
            self.state = State::Sent(class);
        }
        Ok(())
    }

    /// Takes the argument of another kernel's slot.
    #[inline]
    pub fn copy(&mut self, other: &Self) {
        if let State::Waiting(class) | State::Sent(class) = other.state {
            self.store(class, &other.bytes, other.object.as_ref());
        }
    }
}

#[cold]
pub(super) fn no_such_parameter(index: u32, count: usize) -> Error {
    Error::Invalid(format!("there is no argument {index} in a kernel that takes {count}"))
}

/// # Safety
///
/// The parameter must take an argument of this class, and nothing else may be using the kernel.
#[inline(always)]
unsafe fn send(kernel: &Handle, index: u32, class: Class, bytes: &[u8]) -> Result<()> {
    let (size, value) = match bytes.try_into() {
        Ok(size) if class == Class::Local => (usize::from_ne_bytes(size), ptr::null()),
        _ => (bytes.len(), bytes.as_ptr()),
    };
    // SAFETY: the caller vouches for the class, and the driver copies the value.
    match unsafe { kernel.library.clSetKernelArg(kernel.raw, index, size, value.cast()) } {
        CL_SUCCESS => Ok(()),
        status => Err(Error::Argument { index, status }),
    }
}
