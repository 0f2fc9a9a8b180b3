//! The parts from which [`Library`](crate::Library) is built, for loaders of your own.

mod environment;
mod module;
mod search;

pub use environment::{log, trusted_variable};
pub use module::Module;
pub use search::SYSTEM_LIBRARIES;
