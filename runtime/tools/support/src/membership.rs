//! This process's entry in the [roster](clforge_cltrace::roster), through which the command learns what it saw or lost.

use crate::{kept_file::above_standard_streams, process::PerProcess};
use clforge::{layer::without_cancellation, loading::trusted_variable, printable};
use clforge_cltrace::{
    files::Tool,
    roster::{self, MappedEntry},
};
use std::{
    ffi::OsString,
    fs::File,
    io::{self, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A forked child inherits this, so it can say that it exists even where it cannot open the roster.
static RUN: OnceLock<Run> = OnceLock::new();
static MEMBER: PerProcess<Member> = PerProcess::new();

struct Run {
    tool: Tool,
    /// The roster's path, if the command started the program.
    roster: Option<OsString>,
    /// The folder that the command gave this tool.
    folder: Option<OsString>,
    first_entry: Option<MappedEntry>,
}

pub struct Member {
    /// It is `None` without the command, and after the command has ended.
    pub entry: Option<MappedEntry>,
    has_lost: AtomicBool,
}

fn open(roster: &OsString) -> io::Result<File> {
    above_standard_streams(|| File::options().read(true).write(true).open(roster))
}

fn add_entry(roster: &OsString) -> io::Result<MappedEntry> {
    MappedEntry::append(&above_standard_streams(|| File::options().append(true).open(roster))?, &open(roster)?)
}

/// Says which tool this library is, and enters the process in its roster.
pub fn join(tool: Tool) {
    RUN.get_or_init(|| {
        let roster = trusted_variable(&roster::variable(tool));
        let first_entry = roster.as_ref().and_then(|path| open(path).and_then(|file| MappedEntry::first(&file)).ok());
        Run { tool, roster, folder: trusted_variable(&tool.folder_variable()), first_entry }
    });
    member();
}

/// The tool that this library is.
pub fn tool() -> Tool {
    RUN.get().expect("a layer calls `life::start` first").tool
}

/// The folder that the command has made for the files, if it started the program. It is as at the tool's start, since
/// a program may clear its environment before it forks.
pub fn commands_folder() -> Option<OsString> {
    RUN.get()?.folder.clone()
}

/// This process's membership, unless it is a forked child that has made no call.
pub fn member_at_exit() -> Option<&'static Member> {
    MEMBER.get_at_exit()
}

pub fn member() -> &'static Member {
    MEMBER.get_or_init(|| {
        let mut entry = None;
        if let Some(Run { roster: Some(path), first_entry, .. }) = RUN.get() {
            entry = without_cancellation(|| add_entry(path).ok());
            if let (None, Some(first_entry)) = (&entry, first_entry) {
                first_entry.unlisted.fetch_add(1, Relaxed);
            }
        }
        Member { entry, has_lost: false.into() }
    })
}

/// Reports that the tool has missed something, or could not write it. The command says the first such thing, and the
/// run fails. Without the command it goes to stderr.
pub fn lose(what: &str) {
    let member = member();
    match &member.entry {
        Some(entry) => entry.loss.set_once(what),
        None if member.has_lost.swap(true, Relaxed) => {}
        None => {
            let line = format!("clforge {}: {}\n", tool().name, printable(what));
            let _ = without_cancellation(|| io::stderr().write_all(line.as_bytes()));
        }
    }
}

/// Reports something that the tool may miss, but cannot know. The command says the first such thing.
pub fn caveat(what: &str) {
    if let Some(entry) = &member().entry {
        entry.caveat.set_once(what);
    }
}
