//! The file that a layer writes: one for each process, readable only by its owner.

use crate::{kept_file::KeptFile, membership};
use clforge::{layer::without_cancellation, loading::trusted_variable};
use clforge_cltrace::files::{FOLDER_VARIABLE, RUN_VARIABLE, check_size_limit, private_file, program_name};
use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{self, Path, PathBuf},
    process,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::*},
};

/// A layer's file, which only grows. The first failure is reported as a loss, and nothing is written after it.
pub struct Output {
    /// The file's path, or its folder's if it could not be made.
    path: PathBuf,
    file: Option<KeptFile>,
    /// The file's length once the appends that have begun are done, and its length by those that are done.
    reserved: AtomicU64,
    written: AtomicU64,
    has_failed: AtomicBool,
}

impl Output {
    /// Makes `PROGRAM.PID.SUFFIX` in the output folder, and tells the command its name. It never replaces a file.
    pub fn create() -> Self {
        let named = membership::commands_folder().or_else(|| trusted_variable(FOLDER_VARIABLE));
        let folder = PathBuf::from(named.unwrap_or(".".into()));
        let mut output =
            Self { path: folder, file: None, reserved: 0.into(), written: 0.into(), has_failed: false.into() };
        match without_cancellation(|| create_in(&output.path)) {
            Ok((path, file)) => {
                if let (Some(entry), Some(name)) = (&membership::member().entry, path.file_name()) {
                    entry.file.set_once(&name.to_string_lossy());
                }
                (output.path, output.file) = (path, Some(file));
            }
            Err(error) => output.fail(&error),
        }
        output
    }

    /// The path that the file was made at.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether writing has stopped.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Appends bytes, and tells whether it could. It takes no lock: the system keeps each thread's bytes together.
    pub fn append(&self, bytes: &[u8]) -> bool {
        let Some(file) = self.file.as_ref().filter(|_| !self.has_failed()) else { return false };
        let (size, least_length) = (bytes.len() as u64, self.written.load(Acquire));
        let append = |mut file: &fs::File, length| {
            if length < least_length {
                return Err(io::Error::other("it was truncated"));
            }
            check_size_limit(self.reserved.fetch_add(size, Relaxed) + size)?;
            file.write_all(bytes)
        };
        match without_cancellation(|| file.with(append)) {
            Ok(()) => _ = self.written.fetch_add(size, Release),
            Err(error) => self.fail(&error),
        }
        !self.has_failed()
    }

    /// Stops all writing, and reports why if this is the first failure.
    pub fn fail(&self, error: &io::Error) {
        if !self.has_failed.swap(true, Relaxed) {
            // The cause comes first, because a report has limited room and a path can be long.
            membership::lose(&format!("recording stopped: {error}, while writing {}", self.path.display()));
        }
    }
}

fn create_in(folder: &Path) -> io::Result<(PathBuf, KeptFile)> {
    // The application may change its folder later.
    let folder = path::absolute(folder)?;
    // A daemon must not bring back a temporary folder that the command has removed.
    if membership::commands_folder().is_none() {
        fs::create_dir_all(&folder)?;
    }
    let run = trusted_variable(RUN_VARIABLE).map(|run| run.to_string_lossy().into_owned());
    let plain = |text: String| -> String {
        text.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
    };
    let parts = [Some(program_name()), run, Some(process::id().to_string())];
    let stem = parts.into_iter().flatten().map(plain).collect::<Vec<_>>().join(".");
    // `exec` keeps the process's number, and so can a later process.
    for attempt in 1.. {
        let again = if attempt == 1 { String::new() } else { format!("-{attempt}") };
        let path = folder.join(format!("{stem}{again}{}", membership::tool().suffix));
        match KeptFile::create(&path, private_file().read(true).append(true).clone()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((path, created?)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
