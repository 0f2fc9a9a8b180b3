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
pub mod query;
#[cfg(any(feature = "driver", feature = "layer", feature = "shim"))]
mod reply;
mod safe;
#[cfg(feature = "shim")]
pub mod shim;

pub use clforge_sys as sys;
pub use error::{BuildLog, Error, Result};
pub use library::{Library, LoadError};
#[cfg(any(feature = "driver", feature = "layer", feature = "shim"))]
pub use reply::Reply;
pub use safe::*;
