//! Says, while the program runs, what a wait that takes long waits for. If it never ends, there is no other time to.

use super::{
    super::{say, signals},
    process::{Process, read_counters},
    suppressions::Suppressions,
    symbols::Symbols,
    text,
};
use clforge_findings::{Count, Kind};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_millis(250);
/// A user event that has not been set by now, or a flush that has not come, is more likely forgotten than late.
const PATIENCE_FOR_A_MISSING_CALL: Duration = Duration::from_secs(2);

/// For the name of a process's file: the counters of its waits that were long, and the most seconds that each lasted.
pub type LongWaits = HashMap<OsString, BTreeMap<u32, u64>>;

pub struct WaitWatcher {
    stop: mpsc::Sender<()>,
    /// It is `None` if the system has no thread to spare. Waits that never end are then still reported at the end.
    thread: Option<JoinHandle<LongWaits>>,
}

struct Watch {
    counters: PathBuf,
    findings: PathBuf,
    patience: Duration,
    suppressions: Suppressions,
    processes: HashMap<OsString, Watched>,
    ended: HashSet<OsString>,
    long_waits: LongWaits,
}

#[derive(Default)]
struct Watched {
    /// Its records, and the length of the file when they were read.
    records: Option<(u64, Process)>,
    /// For each counter with something open: its value, and since when it has had that.
    open: HashMap<u32, (Count, Instant)>,
}

impl WaitWatcher {
    pub fn start(counters: &Path, findings: &Path, patience: Duration, suppressions: &Suppressions) -> Self {
        let (counters, findings, suppressions) = (counters.into(), findings.into(), suppressions.clone());
        let (processes, ended, long_waits) = Default::default();
        let mut watch = Watch { counters, findings, patience, suppressions, processes, ended, long_waits };
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                watch.look();
            }
            watch.long_waits
        };
        Self { stop, thread: signals::with_all_blocked(|| thread::Builder::new().spawn(watch).ok()) }
    }

    pub fn stop(self) -> LongWaits {
        drop(self.stop);
        self.thread.and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}

/// Whether a process is known to be gone. Neither sign is enough alone: its pid may be of another namespace, and on an
/// overlay file system it loses its lock on the counters at once.
fn has_ended(pid: u32, counters: &Path) -> bool {
    cfg!(target_os = "linux")
        && !Path::new(&format!("/proc/{pid}")).exists()
        && File::open(counters).is_ok_and(|file| file.try_lock().is_ok())
}

impl Watch {
    fn look(&mut self) {
        for file in fs::read_dir(&self.counters).into_iter().flatten().flatten() {
            let (name, now) = (file.file_name(), Instant::now());
            if self.ended.contains(&name) {
                continue;
            }
            let Watched { records, open } = self.processes.entry(name.clone()).or_default();
            let counts = (0..).zip(read_counters(&file.path())).filter(|(_, count)| count.open() > 0);
            let since = |id, count| open.get(&id).filter(|before| before.0 == count).map_or(now, |before| before.1);
            *open = counts.map(|(id, count)| (id, (count, since(id, count)))).collect();

            // The records are read only for a counter that has stood still, and most of those count live objects.
            let path = self.findings.join(&name);
            let length = fs::metadata(&path).map_or(0, |metadata| metadata.len());
            let is_news = |(&id, &(_, since)): (&u32, &(Count, Instant))| {
                now > since && records.as_ref().is_none_or(|(read, process)| *read != length && !process.knows(id))
            };
            if open.iter().any(is_news) {
                *records = Process::read(&path).ok().map(|process| (length, process));
            }
            let Some((_, process)) = records else { continue };
            if has_ended(process.name.pid, &file.path()) {
                self.processes.remove(&name);
                self.ended.insert(name);
                continue;
            }
            for (&id, &(_, since)) in open.iter() {
                let patience = match process.kind_of_wait(id) {
                    None => continue,
                    Some(Kind::EndlessWait) => Duration::ZERO,
                    Some(Kind::UnsetUserEvent | Kind::UnflushedQueue) => self.patience.min(PATIENCE_FOR_A_MISSING_CALL),
                    Some(_) => self.patience,
                };
                if now - since <= patience {
                    continue;
                }
                let (lasted, seconds) = (self.long_waits.entry(name.clone()).or_default(), (now - since).as_secs());
                let before = lasted.insert(id, seconds.max(lasted.get(&id).copied().unwrap_or(0)));
                if before.is_none()
                    && let Some(entry) = process.wait_entry(id, seconds, &Symbols::default())
                    && !self.suppressions.covers(&entry)
                {
                    say(&format!("clforge check: {} is waiting:\n{}", process.name, text::of_entries(&[entry], false)));
                }
            }
        }
    }
}
