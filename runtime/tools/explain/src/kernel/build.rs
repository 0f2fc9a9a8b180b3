//! What a program was built from.

use super::{declaration::ByKernel, spir_v};
use crate::driver::{Driver, Object};
use clforge::{query, sys::*};
use clforge_support::includes;

/// One build of a program. It is noted when it starts, because it cannot be had later: included files may change, and
/// Intel's runtime answers nothing about a program that only its kernels keep alive.
pub struct Build {
    pub context: Object,
    /// One of the devices that it is for.
    pub device: Object,
    pub options: String,
    /// The source with the files that it includes, if the program was made from one.
    pub source: Option<String>,
    /// The parameters of its kernels, if the program was made from SPIR-V.
    pub declared_in_module: ByKernel,
}

impl Build {
    pub fn new(driver: Driver, program: Object, device: Object, options: String) -> Option<Self> {
        let source = driver.source_of(program).map(|source| with_includes(source, &options));
        let module = if source.is_none() { driver.info(program, query::CL_PROGRAM_IL) } else { None };
        let declared_in_module = spir_v::declarations(&module.unwrap_or_default());
        Some(Self { context: driver.context_of(program)?, device, options, source, declared_in_module })
    }

    /// The driver's account of a build that was not noted, such as a link.
    pub fn ask(driver: Driver, program: Object) -> Option<Self> {
        let is_built = |device: &Object| {
            driver.build_info(program, *device, query::CL_PROGRAM_BUILD_STATUS) == Some(CL_BUILD_SUCCESS)
        };
        let device = driver.devices_of(program).into_iter().find(is_built)?;
        Self::new(driver, program, device, driver.build_info(program, device, query::CL_PROGRAM_BUILD_OPTIONS)?)
    }
}

fn with_includes(source: String, options: &str) -> String {
    if !source.contains("include") {
        return source;
    }
    match includes::expand(source.as_bytes(), options.as_bytes(), &[]) {
        Ok(includes::Expanded { source: Some(expanded), .. }) => String::from_utf8_lossy(&expanded).into_owned(),
        _ => source,
    }
}
