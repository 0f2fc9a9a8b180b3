//! Generates an OpenCL bindings crate from the model that `clforge-registry` resolves.

mod checkout;
pub mod emit;
mod output;
mod source;

pub use checkout::{Checkout, Mode};
pub use clforge_registry as registry;
pub use output::{File, Plan};
pub use source::Source;
