//! The command line: `cargo xtask` in a checkout, `clforge-gen` when installed.

mod bench;
mod dist;

use anyhow::Context;
use clap::{Parser, Subcommand};
use clforge_gen::{Checkout, Mode, Selection, Source, Vendor, Version};
use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

/// Generates OpenCL bindings from Khronos' registry.
#[derive(Parser)]
#[command(name = "clforge-gen", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Regenerates generated/ and registry/api.json in this checkout
    Gen {
        /// A cl.xml, or a tag of KhronosGroup/OpenCL-Docs to download [default: registry/cl.xml if
        /// it exists, else the committed model]
        #[arg(long, value_name = "PATH|TAG")]
        registry: Option<Source>,
        /// Write nothing, and fail if a file is stale, missing or orphaned
        #[arg(long)]
        check: bool,
    },
    /// Lists what changed between two registries, breaking changes first
    Diff {
        /// A cl.xml, a tag of KhronosGroup/OpenCL-Docs, or a model such as registry/api.json
        old: Source,
        /// The same, for the newer side
        new: Source,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Writes a standalone crate, or refreshes one with the options that it records
    Vendor {
        /// The crate's folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// A cl.xml, or a tag of KhronosGroup/OpenCL-Docs to download [default: the generator's own model]
        #[arg(long, value_name = "PATH|TAG")]
        registry: Option<Source>,
        /// The crate's name [default: clforge-sys]
        #[arg(long, value_name = "CRATE")]
        name: Option<String>,
        /// The newest OpenCL version to include, such as 1.2 [default: all]
        #[arg(long, value_name = "VERSION")]
        api: Option<Version>,
        /// An extension to include; one * stands for any text [default: none with --api or --only, else all]
        #[arg(long = "extension", value_name = "NAME", value_delimiter = ',')]
        extensions: Vec<String>,
        /// Include only this command, with its types and their constants
        #[arg(long, value_name = "COMMAND", value_delimiter = ',')]
        only: Vec<String>,
        /// Write nothing, and fail if the crate is stale
        #[arg(long)]
        check: bool,
    },
    /// Builds libOpenCL, the layers and the clforge command into target/dist
    Dist,
    /// Times each interface beside its peers
    #[command(disable_help_flag = true)]
    Bench {
        /// The parts to run, and the paths of peers; --help lists them
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn mode(check: bool) -> Mode {
    if check { Mode::Check } else { Mode::Write }
}

fn run(command: Command) -> anyhow::Result<String> {
    match command {
        Command::Gen { registry, check } => Checkout::find()?.generate(registry, mode(check)),
        Command::Dist => dist::dist(&Checkout::find()?.root),
        Command::Bench { arguments } => bench::bench(&Checkout::find()?.root, &arguments),
        Command::Diff { old, new, json } => {
            let diff = clforge_gen::diff(&old, &new)?;
            Ok(if json { diff.to_json() } else { diff.to_string() })
        }
        Command::Vendor { out, registry, name, api, extensions, only, check } => {
            let registry = registry.or_else(|| Checkout::find().ok()?.local_registry());
            let selection = Some(Selection { api, extensions, only }).filter(|given| *given != Selection::default());
            Vendor { out, registry, name, selection }.run(mode(check))
        }
    }
}

fn print(report: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(report.as_bytes()) {
        // The work is done, so a reader that has gone away is no failure.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot print the report"),
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse().command).and_then(|report| print(&report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
