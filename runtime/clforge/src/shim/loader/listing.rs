//! Reading `.icd` and `.lay` files, each of which names one library.

use super::{Candidate, Origin};
use crate::shim::Rejection;
use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

/// Far more than a path and a comment need.
const MAX_FILE_SIZE: u64 = 64 << 10;

/// What the files of a folder name, in the order of the files' names.
pub fn folder(path: &Path, extension: &str) -> Vec<Candidate> {
    files_in(path, extension).unwrap_or_else(|error| unreadable_folder(path, error))
}

/// Likewise, for a folder that need not exist.
#[cfg(not(windows))]
pub fn optional_folder(path: &Path, extension: &str) -> Vec<Candidate> {
    match files_in(path, extension) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        files => files.unwrap_or_else(|error| unreadable_folder(path, error)),
    }
}

fn files_in(folder: &Path, extension: &str) -> io::Result<Vec<Candidate>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some(extension.as_ref())).collect();
    paths.sort_unstable();
    Ok(paths.into_iter().map(file).collect())
}

fn unreadable_folder(path: &Path, error: io::Error) -> Vec<Candidate> {
    vec![Candidate { origin: Origin::File(path.into()), library: Err(Rejection::Unreadable(error.to_string())) }]
}

/// What one file names.
pub fn file(path: PathBuf) -> Candidate {
    let library = match read(&path) {
        Ok(bytes) => library_in(&bytes).ok_or(Rejection::Empty),
        Err(error) => Err(Rejection::Unreadable(error.to_string())),
    };
    Candidate { origin: Origin::File(path), library }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_FILE_SIZE {
        return Err(io::Error::other("it is larger than 64 KiB, and should hold only a library's name"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(MAX_FILE_SIZE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first line that is neither blank nor a comment, however an editor or a shell saved it.
fn library_in(bytes: &[u8]) -> Option<PathBuf> {
    let from_utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        library_in(String::from_utf16_lossy(&units).as_bytes())
    };
    let text = match bytes {
        [0xFF, 0xFE, text @ ..] => return from_utf16(text, u16::from_le_bytes),
        [0xFE, 0xFF, text @ ..] => return from_utf16(text, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, text @ ..] | text => text,
    };
    let mut lines = text.split(|byte| matches!(byte, b'\n' | b'\r' | 0)).map(<[u8]>::trim_ascii);
    let ([b'"', name @ .., b'"'] | name) = lines.find(|line| !matches!(line, [] | [b'#', ..]))?;
    #[cfg(unix)]
    return Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into());
    #[cfg(not(unix))]
    return Some(String::from_utf8_lossy(name).into_owned().into());
}
