//! `clforge trace`, `capture`, `check` and `profile`: run a program under a layer, and then tell what it found.
//!
//! All that they say goes to stderr, because stdout is the program's.

mod capture;
mod check;
mod interpose;
mod launch;
mod processes;
mod profile;
mod signals;

use anyhow::Result;
use clap::{ArgMatches, Args};
use clforge::printable;
use clforge_cltrace::files::{FOLDER_VARIABLE, Tool};
use launch::launch;
pub use signals::serve_if_witness;
use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

/// A row for each tool: its name, the end of its files' names, the function that runs it, and its help.
/// Stacked tools are in this order too, from the program down to the driver, so that no other tool sees the queues and
/// the events that `profile` puts in the place of the program's. The layer is the package `clforge-NAME`, in a folder beside this one.
pub fn table() -> Vec<Row> {
    vec![
        Row::new(
            "trace",
            ".calls.cltrace",
            record,
            "Runs a program, and records each of its OpenCL calls with all arguments",
        ),
        Row::new(
            "capture",
            ".capture.cltrace",
            capture::run,
            "Runs a program, and records its OpenCL calls with all their data, for `replay` and `extract`",
        ),
        Row::new(
            "check",
            clforge_findings::SUFFIX,
            check::run,
            "Runs a program, explains its failed calls, and finds leaks, races and misused objects",
        ),
        Row::new(
            "profile",
            ".times.cltrace",
            profile::run,
            "Runs a program, and times its calls, kernels and transfers",
        ),
    ]
}

/// A tool's subcommand.
pub struct Row {
    pub subcommand: clap::Command,
    pub run: Box<Runner>,
}

type Runner = dyn Fn(&ArgMatches) -> Result<ExitCode>;

impl Row {
    fn new<O: Args + 'static>(
        name: &'static str,
        suffix: &'static str,
        run: fn(Tool, O) -> Result<ExitCode>,
        about: &'static str,
    ) -> Self {
        Self {
            subcommand: O::augment_args(clap::Command::new(name)).about(about),
            run: Box::new(move |matches| run(Tool { name, suffix }, O::from_arg_matches(matches)?)),
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// The folder for the files, one set for each process [default: CLFORGE_OUTPUT, or else the
    /// current folder; `check` then keeps none]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Put clforge's libOpenCL in front of an OpenCL library that loads no layers, such as a vendor's own.
    /// Name that library if it is not in CLFORGE_LIBRARY and has no loader's name
    #[arg(long, value_name = "LIBRARY", require_equals = true)]
    interpose: Option<Option<OsString>>,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Options {
    fn folder(&self) -> Option<PathBuf> {
        self.output.clone().or_else(|| env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()).map(Into::into))
    }
}

/// A closed stderr must not cost the program's exit status.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// A path as a shell would need it, and as an argument that no command takes for an option.
pub fn quoted(path: &Path) -> String {
    let path = path.strip_prefix(".").unwrap_or(path);
    let prefix = if path.as_os_str().as_encoded_bytes().starts_with(b"-") { "./" } else { "" };
    match path.to_str().filter(|text| printable(text) == *text) {
        Some(text) => shlex::try_quote(&[prefix, text].concat()).map_or_else(|_| text.into(), Into::into),
        // Only this form of quoting can hold any byte, and keep it from the terminal.
        None => format!("$'{prefix}{}'", path.as_os_str().as_encoded_bytes().escape_ascii()),
    }
}

/// Runs a tool that has no options and no report of its own, and names the traces that it wrote.
fn record(tool: Tool, options: Options) -> Result<ExitCode> {
    let run = launch(tool, &options, &options.folder().unwrap_or(".".into()), &[])?;
    for file in run.census.files() {
        say(&format!("clforge {}: to read the calls, run: clforge show {}\n", tool.name, quoted(file)));
    }
    Ok(run.finish(false))
}
