//! `clforge check`: runs a program under the layer, and reports what all its processes found.

mod entries;
mod json_file;
mod process;
mod suppressions;
mod symbols;
mod text;
mod waits;

use super::{
    Options, launch,
    processes::{SECRET_LENGTH, set_mode, unlisted_folder},
    quoted, say,
};
use anyhow::{Context, Result};
use clforge_cltrace::files::{Tool, private_file};
use clforge_findings::{COUNTERS_VARIABLE, Severity};
use entries::{Entry, group};
use process::Process;
use serde::Serialize;
use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};
use suppressions::Suppressions;
use symbols::Symbols;
use tempfile::TempDir;
use waits::WaitWatcher;

/// The version of what `--json` writes.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct CheckOptions {
    /// Also write the findings to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Leave out the findings that this file names, with `KIND` or `KIND PATTERN` on each line. May be repeated
    #[arg(long, value_name = "FILE")]
    suppress: Vec<PathBuf>,
    /// Say what a wait waits for once it has taken this long, or 2 seconds if that is a user event
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    long_wait: u64,
    /// Run no program, and report what the layer wrote in an earlier run
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["command", "interpose", "output"])]
    read: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Default, Serialize)]
struct Summary {
    errors: u64,
    leaks: u64,
    warnings: u64,
    notes: u64,
    suppressed: u64,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    /// Whether each process was seen from its first call to its end, and nothing was lost.
    is_complete: bool,
    summary: Summary,
    findings: Vec<Entry>,
}

pub fn run(tool: Tool, options: CheckOptions) -> Result<ExitCode> {
    // What can be refused is refused before the run.
    let suppressions = Suppressions::read(&options.suppress)?;
    let cannot_write = |path: &Path| format!("cannot write {}", quoted(path));
    let inputs = options.read.iter().chain(&options.suppress).map(PathBuf::as_path);
    let inputs = inputs.chain(options.options.command.iter().map(Path::new));
    let json = options
        .json
        .as_ref()
        .map(|path| json_file::open(path, inputs).with_context(|| cannot_write(path)))
        .transpose()?;
    let conclude = |processes: &[Process], is_complete: bool| {
        let report = Report::of(processes, &suppressions, is_complete);
        report.say(processes, &suppressions);
        let mut has_failed = !report.is_complete || report.findings.iter().any(|it| it.severity == Severity::Error);
        if let (Some(mut file), Some(path)) = (json.as_ref(), &options.json) {
            let text = serde_json::to_string_pretty(&report).expect("a report is only numbers and text") + "\n";
            if let Err(error) = file.write_all(text.as_bytes()) {
                say(&format!("clforge check: {}: {error}\n", cannot_write(path)));
                has_failed = true;
            }
        }
        has_failed
    };
    if !options.read.is_empty() {
        let processes = options.read.iter().map(|file| Process::read(file)).collect::<Result<Vec<_>>>()?;
        return Ok(u8::from(conclude(&processes, true)).into());
    }

    let kept_folder = options.options.folder();
    let scratch = Scratch::create(kept_folder.as_deref())?;
    let folder = kept_folder.clone().unwrap_or(scratch.home.path().join("findings"));
    let counters = scratch.counters.to_str().context("the path of the temporary folder is not UTF-8")?;
    let watcher = WaitWatcher::start(&scratch.counters, &folder, Duration::from_secs(options.long_wait), &suppressions);
    let run = launch(tool, &options.options, &folder, &[(COUNTERS_VARIABLE, counters)])?;
    let mut long_waits = watcher.stop();

    let (mut processes, mut is_complete) = (Vec::new(), run.census.is_whole());
    for file in run.census.files() {
        let name = file.file_name().unwrap_or_default();
        match Process::read(file) {
            Ok(mut process) => {
                let keeps_file = kept_folder.is_some() && !run.census.has_survivors;
                process.complete(&scratch.counters.join(name), long_waits.remove(name).unwrap_or_default(), keeps_file);
                processes.push(process);
            }
            Err(error) => {
                say(&format!("clforge check: {error:#}\n"));
                is_complete = false;
            }
        }
    }
    if kept_folder.is_some() {
        processes.iter().for_each(|process| keep_as_text(process, &suppressions));
    }
    let has_failed = conclude(&processes, is_complete);
    // The command may end by the program's signal, and then runs no destructor.
    drop(scratch);
    Ok(run.finish(has_failed))
}

/// Writes one process's report beside its records. They hold all that it says, so a failure here loses nothing.
fn keep_as_text(process: &Process, suppressions: &Suppressions) {
    let report = Report::of(std::slice::from_ref(process), suppressions, true);
    let (path, text) = (process.file.with_extension("txt"), text::of_entries(&report.findings, true));
    let write = || {
        clforge_cltrace::files::check_size_limit(text.len() as u64)?;
        private_file().open(&path)?.write_all(text.as_bytes())
    };
    if let Err(error) = write() {
        say(&format!("clforge check: cannot write {}: {error}\n", quoted(&path)));
    }
}

impl Report {
    fn of(processes: &[Process], suppressions: &Suppressions, is_complete: bool) -> Self {
        let symbols = Symbols::default();
        let (mut findings, mut summary) =
            (group(processes.iter().flat_map(|it| it.entries(&symbols))), Summary::default());
        findings.retain(|entry| {
            let is_suppressed = suppressions.covers(entry);
            *match entry.severity {
                _ if is_suppressed => &mut summary.suppressed,
                _ if entry.leak.is_some() => &mut summary.leaks,
                Severity::Error => &mut summary.errors,
                Severity::Warning => &mut summary.warnings,
                Severity::Note => &mut summary.notes,
            } += entry.count;
            !is_suppressed
        });
        let is_complete = is_complete && processes.iter().all(|process| process.gap().is_none());
        Self { version: JSON_VERSION, is_complete, summary, findings }
    }

    fn say(&self, processes: &[Process], suppressions: &Suppressions) {
        /// A pool of workers may all have the same gap.
        const MAX_GAPS: usize = 10;
        say(&text::of_entries(&self.findings, processes.len() > 1));
        let gaps = processes.iter().filter_map(|process| Some(format!("{}: {}", process.name, process.gap()?)));
        for line in gaps.take(MAX_GAPS).chain(suppressions.unused()) {
            say(&format!("clforge check: {line}\n"));
        }
        let Summary { errors, leaks, warnings, notes, suppressed } = self.summary;
        if warnings + notes + suppressed > 0 {
            say(&format!("clforge check: warnings: {warnings}, notes: {notes}, suppressed: {suppressed}\n"));
        }
        if !processes.is_empty() {
            say(&format!("clforge check: errors: {errors}, leaks: {leaks}\n"));
        }
    }
}

/// The command's own folder for a run.
struct Scratch {
    home: TempDir,
    counters: PathBuf,
}

impl Scratch {
    /// Makes it among the temporary files, or else in the output folder.
    fn create(output: Option<&Path>) -> Result<Self> {
        let create = |parent: &Path| -> std::io::Result<_> {
            let home = unlisted_folder(parent)?;
            let counters = tempfile::Builder::new().rand_bytes(SECRET_LENGTH).tempdir_in(&home)?.keep();
            set_mode(&counters, 0o733)?;
            Ok(Self { home, counters })
        };
        let in_output =
            |error| output.map_or(Err(error), |output| fs::create_dir_all(output).and_then(|()| create(output)));
        create(&std::env::temp_dir())
            .or_else(in_output)
            .context("cannot make a temporary folder; give one with --output")
    }
}
