//! Every `clGet*Info` query, under Khronos' name. The query decides the type of the answer.
//!
//! ```no_run
//! use clforge::{Device, query};
//!
//! let device = Device::choose(None)?;
//! let units: u32 = device.info(query::CL_DEVICE_MAX_COMPUTE_UNITS)?;
//! let sizes: Vec<usize> = device.info(query::CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
//! let unknown: Vec<u8> = device.info(query::Query::bytes(0x4008))?;
//! # Ok::<(), clforge::Error>(())
//! ```
//!
//! A handle in an answer is raw, and is not retained.
#![allow(non_upper_case_globals)]

mod read;

use crate::{NameVersion, Result, Version, sys::*};
use read::Ask;
use std::{fmt, marker::PhantomData};

/// A question for the command of the [`group`] `G`, whose answer is a `T`.
pub struct Query<G, T> {
    name: u32,
    read: unsafe fn(Ask, u32) -> Result<T>,
    group: PhantomData<G>,
}

impl<G> Query<G, Vec<u8>> {
    /// The query with this number, for one that has no constant here. The answer is left as bytes.
    pub const fn bytes(name: u32) -> Self {
        Self { name, read: read::bytes, group: PhantomData }
    }
}

impl<G, T> Query<G, T> {
    /// The number that OpenCL knows the query by.
    pub const fn name(self) -> u32 {
        self.name
    }

    /// Asks through a raw command, for an object that has no safe type.
    ///
    /// `command` takes `param_name`, `param_value_size`, `param_value` and `param_value_size_ret`.
    ///
    /// # Safety
    ///
    /// `command` must pass them to the OpenCL command of the group `G`, and return its status.
    /// For `CL_PROGRAM_BINARIES`, the program must not be built again meanwhile.
    #[inline]
    pub unsafe fn ask(self, command: impl Fn(u32, usize, *mut c_void, *mut usize) -> cl_int) -> Result<T> {
        // SAFETY: the caller vouches for the command, and the registry for the shape of its answer.
        unsafe { (self.read)(&command, self.name) }
    }

    /// # Safety
    ///
    /// `object` must be one of `core`'s, live, and of the type that the group's command takes.
    #[inline]
    pub(crate) unsafe fn of(self, core: &Core, object: *mut c_void) -> Result<T>
    where
        G: Simple,
    {
        // SAFETY: this is the group's command, and the caller vouches for the object.
        unsafe { self.ask(|name, size, value, size_ret| G::COMMAND(core, object, name, size, value, size_ret)) }
    }
}

impl<G, T> Copy for Query<G, T> {}

impl<G, T> Clone for Query<G, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G, T> fmt::Debug for Query<G, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Query({:#X})", self.name)
    }
}

/// A group whose command takes only an object before the query.
pub(crate) trait Simple {
    const COMMAND: unsafe fn(&Core, *mut c_void, u32, usize, *mut c_void, *mut usize) -> cl_int;
}

macro_rules! define {
    ($($group:ident $(by $command:ident)? {
        $(#[$about:meta] $name:ident: $ty:ty = $shape:ident($number:literal)
            $(, names = $table:ident)? $(, feature = $feature:literal)?;)*
    })*) => {
        /// A type for each group of queries, so that an object takes only its own.
        #[allow(non_camel_case_types, missing_docs)]
        pub mod group {
            $(pub enum $group {})*
        }
        $($(impl Simple for group::$group {
            const COMMAND: unsafe fn(&Core, *mut c_void, u32, usize, *mut c_void, *mut usize) -> cl_int = Core::$command;
        })?)*
        $($(
            #[$about]
            $(#[cfg(feature = $feature)])?
            pub const $name: Query<group::$group, $ty> = Query { name: $number, read: read::$shape, group: PhantomData };
        )*)*
    };
}
with_queries!(define);
