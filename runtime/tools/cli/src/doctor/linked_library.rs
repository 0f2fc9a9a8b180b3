//! The library that an application is linked to.
//!
//! `Library::system` goes on to other names if the first is broken, but the dynamic linker does not.

use super::problem::{Kind, Problem, is_for_another_architecture};
use clforge::{
    Library,
    loading::{SYSTEM_LIBRARIES, trusted_variable},
};
use std::{env, path::Path};

/// Its name, unless `CLFORGE_LIBRARY` replaces it. Only glibc's reasons are known to tell broken from absent.
fn name() -> Option<&'static Path> {
    if cfg!(all(target_os = "linux", target_env = "gnu")) && trusted_variable("CLFORGE_LIBRARY").is_none() {
        Some(Path::new(SYSTEM_LIBRARIES[0]))
    } else {
        None
    }
}

/// What is wrong with it, if it is there but cannot be used. This runs its code, and so is for a probe.
pub fn problem() -> Option<Problem> {
    let name = name()?;
    // SAFETY: this is the name under which the system installs an OpenCL library.
    let error = unsafe { Library::open(name) }.err()?;
    let (_, reason) = error.candidates().first()?;
    let problem = Problem::of_loading(name, reason);
    if problem.kind == Kind::NotFound { None } else { Some(problem) }
}

/// Its file if `LD_LIBRARY_PATH` has it, or else its name. The system gives no path for a library that did not load.
pub fn likely_file() -> Option<String> {
    let name = name()?;
    let folders = trusted_variable("LD_LIBRARY_PATH").unwrap_or_default();
    let mut files = env::split_paths(&folders).map(|folder| folder.join(name));
    let file = files.find(|file| file.exists() && !is_for_another_architecture(file));
    Some(file.as_deref().unwrap_or(name).display().to_string())
}
