//! `layer!` and `driver!`.

mod drivers;
mod handshake;
mod loaders;
mod tutorial;
