//! The command line: `cargo xtask` in a checkout, `clforge-gen` when installed.

use clap::{Parser, Subcommand};
use clforge_gen::{Checkout, Mode, Source};
use std::{
    io::{self, Write},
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
}

fn run(command: Command) -> anyhow::Result<String> {
    match command {
        Command::Gen { registry, check } => {
            Checkout::find()?.generate(registry, if check { Mode::Check } else { Mode::Write })
        }
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(report) => {
            // The work is done, so a reader that has gone away is no failure.
            let _ = io::stdout().write_all(report.as_bytes());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
