//! A drop-in libOpenCL: ICD loader, forwarding shim and layer host in one. See `docs/libopencl.md`.

#![allow(non_snake_case, reason = "the crate's name is the library's")]

clforge::shim! {
    up_to = v3_1,
    backend = clforge::shim::Backend::Loader,
    versioned = cfg!(symbol_versions),
}

/// By this export the library knows a copy of itself, without running any of that copy's code.
#[unsafe(export_name = "clforge_libopencl")]
static MARKER: u8 = 1;
