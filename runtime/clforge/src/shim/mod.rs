//! The parts of an OpenCL library of your own. [`shim!`](crate::shim!) puts them together.
//!
//! A call goes from an export through the layers, if any, to the dispatch, which finds the function
//! in the one vendor library or in the table of the object's driver. Once the library has started,
//! an export takes a shortcut past every stage that has nothing to do.

#![allow(non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod slots;
#[macro_use]
mod dispatch;
#[doc(hidden)]
pub mod entry;
mod exceptions;
mod exports;
mod gate;
pub mod icd;
#[cfg(feature = "loader")]
pub mod loader;
mod platforms;
mod provider;
mod rejection;
#[doc(hidden)]
pub mod routes;
pub mod vendor;

pub use platforms::Platform;
pub use rejection::Rejection;

use crate::{
    loading::{Image, trusted_variable},
    sys::cl_icd_dispatch,
};
use std::{env, panic, path::PathBuf};

/// What a library puts behind its exports.
#[derive(Clone, Copy, Debug)]
pub enum Backend {
    /// The first usable vendor library of a list.
    Forward {
        /// Paths or bare names.
        libraries: &'static [&'static str],
        /// An environment variable whose list of paths, if it is set, replaces `libraries`.
        variable: Option<&'static str>,
    },
    /// All that libOpenCL does: ICD discovery, vendor libraries and layers.
    #[cfg(feature = "loader")]
    Loader,
}

/// One use of [`shim!`](crate::shim!). A program or a library has at most one.
#[doc(hidden)]
pub trait Shim {
    const BACKEND: Backend;

    /// The exports, at the addresses that the dynamic linker gives anyone who names them.
    const EXPORTS: &'static cl_icd_dispatch;
}

/// Opens the back end, and points the exports at it.
fn start<S: Shim>() {
    routes::set_exports(S::EXPORTS);
    entry::prepare::<S>();
    let front = panic::catch_unwind(|| {
        // Drivers and layers keep our addresses, so a `dlclose` must leave us where we are.
        if let Some(image) = Image::own() {
            image.pin();
        }
        match S::BACKEND {
            Backend::Forward { libraries, variable } => {
                let libraries: Vec<PathBuf> = match variable.and_then(trusted_variable) {
                    Some(list) => env::split_paths(&list).collect(),
                    None => libraries.iter().map(PathBuf::from).collect(),
                };
                let open = |path: &PathBuf| {
                    // SAFETY: the shim's author, or the user who runs the program, vouches for these.
                    rejection::logged(path, || unsafe { vendor::open(path, vendor::Copies::Accept) })
                };
                platforms::adopt(libraries.iter().find_map(open).unwrap_or_default(), Some(0));
                &dispatch::TABLE
            }
            #[cfg(feature = "loader")]
            Backend::Loader => loader::start(),
        }
    });
    routes::open(front.unwrap_or(&dispatch::TABLE));
}
