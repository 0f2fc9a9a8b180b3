use std::{
    env,
    ffi::OsString,
    fmt,
    io::{self, Write},
};

/// A variable that names code or an output path, unless it is empty or the process is privileged.
///
/// A privileged process, such as a setuid one, has its environment from someone it must not trust.
pub fn trusted_variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty() && !is_privileged())
}

/// Writes a line to stderr if `CLFORGE_LOG` is `1`.
pub fn log(line: fmt::Arguments) {
    if env::var_os("CLFORGE_LOG").is_some_and(|value| value == "1") {
        // One write keeps the line whole among threads, and a closed stderr is not our problem.
        let _ = io::stderr().write_all(format!("clforge: {line}\n").as_bytes());
    }
}

// These are declared here so that an application does not have to compile the libc crate.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn is_privileged() -> bool {
    use std::ffi::c_ulong;
    const AT_SECURE: c_ulong = 23;
    unsafe extern "C" {
        safe fn getauxval(key: c_ulong) -> c_ulong;
    }
    getauxval(AT_SECURE) != 0
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "android"))))]
fn is_privileged() -> bool {
    unsafe extern "C" {
        safe fn issetugid() -> std::ffi::c_int;
    }
    issetugid() != 0
}

#[cfg(not(unix))]
fn is_privileged() -> bool {
    false
}
