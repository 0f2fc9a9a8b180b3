//! The generated crate and the runtime's loader, against C, the compiler, mocks and a real driver.

mod abi;
mod features;
mod loading;
mod model;
mod names;
