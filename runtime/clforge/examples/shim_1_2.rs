//! An OpenCL 1.2 library to ship with an application: it starts anywhere, and forwards to what the system has.
//!
//! `cargo build -p clforge --features shim --example shim_1_2`

clforge::shim! {
    up_to = v1_2,
    libraries = clforge::loading::SYSTEM_LIBRARIES,
    variable = "MY_APP_OPENCL",
}
