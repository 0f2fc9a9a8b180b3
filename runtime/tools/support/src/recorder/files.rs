//! A trace and its live file, as the process that writes them has them.

use crate::{kept_file::KeptFile, output::Output};
use clforge::layer::without_cancellation;
use clforge_cltrace::{
    Detail, Header,
    files::{check_size_limit, private_file},
    live::{self, BLOCK_SIZE, EndedBy},
    writer::Stream,
};
use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::*},
    },
};

pub struct TraceFiles {
    pub trace: Output,
    live: Option<(PathBuf, KeptFile)>,
    streams: AtomicU32,
    has_ended: AtomicBool,
    /// Room for folding, which must not allocate.
    buffer: Mutex<Vec<u8>>,
}

fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(offset + bytes.len() as u64)?;
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    match std::os::windows::fs::FileExt::seek_write(file, bytes, offset)? {
        written if written < bytes.len() => Err(io::ErrorKind::WriteZero.into()),
        _ => Ok(()),
    }
}

impl TraceFiles {
    pub fn create(detail: Detail) -> Self {
        let (trace, mut live) = (Output::create(), None);
        if trace.append(&Header::of_this_process(detail).to_bytes()) {
            let path = live::path_for(trace.path());
            let create = || {
                // The trace's name was free, so a live file of that name belongs to a trace that was removed.
                let _ = fs::remove_file(&path);
                let file = KeptFile::create(&path, private_file().read(true).clone())?;
                file.with(|file, _| write_at(file, 0, &live::RECORDING)).map(|()| file)
            };
            match without_cancellation(create) {
                Ok(file) => live = Some((path, file)),
                Err(error) => trace.fail(&error),
            }
        }
        Self { trace, live, streams: 0.into(), has_ended: false.into(), buffer: vec![0; BLOCK_SIZE].into() }
    }

    fn with_live<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let (_, live) = self.live.as_ref().ok_or(io::ErrorKind::NotFound)?;
        without_cancellation(|| live.with(|file, _| work(file)))
    }

    /// A failure stops the recording.
    pub fn new_stream(&self) -> Option<Stream> {
        let number = self.streams.fetch_add(1, Relaxed);
        let stream = self.with_live(|live| {
            write_at(live, live::block_offset(number), &Stream::empty_block(number))?;
            // SAFETY: no other stream has this number. The file is this process's own, and hidden so that nobody
            // who truncates traces comes upon it.
            unsafe { Stream::map(live, number) }
        });
        // A thread may make its first call when the end of the trace has removed the live file.
        let stream = if self.has_ended.load(SeqCst) { Stream::in_memory(number) } else { stream };
        stream.map_err(|error| self.trace.fail(&error)).ok()
    }

    /// Leaves word for readers that recording has stopped. It needs no new room on the disk.
    pub fn mark_stopped(&self) {
        let _ = self.with_live(|live| write_at(live, 0, &live::STOPPED));
    }

    /// Moves the live blocks to the trace, and ends it. The streams stay usable.
    pub fn fold(&self) {
        self.has_ended.store(true, SeqCst);
        let (Ok(mut buffer), Some((path, live))) = (self.buffer.try_lock(), &self.live) else { return };
        let append = |chunk: &[u8]| if self.trace.append(chunk) { Ok(()) } else { Err(io::ErrorKind::Other.into()) };
        match live.with(|live, _| live::fold(live, &mut buffer, EndedBy::Process, append)) {
            // Where this fails, as after dropping privileges, the command removes it, and readers ignore it.
            Ok(()) => _ = fs::remove_file(path),
            Err(error) => {
                self.trace.fail(&error);
                self.mark_stopped();
            }
        }
    }
}
