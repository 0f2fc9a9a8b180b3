//! How a tool's layer and the `clforge` command agree on files.

use std::{
    env,
    fs::{self, File},
    io::{self, ErrorKind},
};

/// The variable that names the folder for the files. The default is the current one.
pub const FOLDER_VARIABLE: &str = "CLFORGE_OUTPUT";
/// A word for the files' names, by which people can tell one run's files from another's.
pub const RUN_VARIABLE: &str = "CLFORGE_RUN";

/// A copy of the `OPENCL_LAYERS` that the command gave the program.
pub const LAYERS_VARIABLE: &str = "CLFORGE_LAYERS";

/// A tool, as its layer and the command both know it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// Its subcommand, and the end of its library's name.
    pub name: &'static str,
    /// The end of its files' names.
    pub suffix: &'static str,
}

impl Tool {
    /// The variable in which the command gives this tool its folder, since stacked tools may each have their own.
    pub fn folder_variable(self) -> String {
        format!("{FOLDER_VARIABLE}_{}", self.name.to_uppercase())
    }
}

/// The name of the running program's file.
pub fn program_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    path.file_name().map_or("program".into(), |name| name.to_string_lossy().into_owned())
}

/// Options that make a new file which only its owner can read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).clone()
}

/// Fails if a file may not have this length. Passing the limit would give no error, but a SIGXFSZ.
pub fn check_size_limit(length: u64) -> io::Result<()> {
    if length > file_size_limit() { Err(ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

#[cfg(unix)]
#[allow(clippy::useless_conversion, reason = "the type is narrower on some targets")]
fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the struct is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY { u64::MAX } else { limit.rlim_cur.try_into().unwrap_or(u64::MAX) }
}

#[cfg(not(unix))]
fn file_size_limit() -> u64 {
    u64::MAX
}

/// Fills `buffer` from `offset` on, as far as the file goes, and returns how many bytes that took.
pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, &mut buffer[length..], offset + length as u64);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, &mut buffer[length..], offset + length as u64);
        match read {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}
