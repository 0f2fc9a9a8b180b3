//! OpenCL for Rust, opened at run time: a program needs no SDK to build, and no driver to start.
//!
//! ```
//! match clforge::Library::system() {
//!     Ok(library) => println!("OpenCL comes from {}", library.path().display()),
//!     Err(why) => println!("{why}"),
//! }
//! ```

#[cfg(feature = "driver")]
pub mod driver;
mod error;
#[cfg(any(feature = "driver", feature = "layer"))]
mod guard;
#[cfg(feature = "layer")]
pub mod layer;
mod library;
pub mod loading;
#[cfg(any(feature = "driver", feature = "layer", feature = "shim"))]
mod reply;
#[cfg(feature = "shim")]
pub mod shim;

pub use clforge_sys as sys;
pub use error::{Error, Result};
pub use library::{Library, LoadError};
#[cfg(any(feature = "driver", feature = "layer", feature = "shim"))]
pub use reply::Reply;
