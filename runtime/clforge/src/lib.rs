//! OpenCL for Rust, opened at run time: a program needs no SDK to build, and no driver to start.
//!
//! ```
//! match clforge::Library::system() {
//!     Ok(library) => println!("OpenCL comes from {}", library.path().display()),
//!     Err(why) => println!("{why}"),
//! }
//! ```

mod error;
mod library;
pub mod loading;
#[cfg(feature = "shim")]
pub mod shim;

pub use clforge_sys as sys;
pub use error::{Error, Result};
pub use library::{Library, LoadError};
