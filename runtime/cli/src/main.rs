//! The `clforge` command. Each subcommand is a module with its `Options` and a `run`.

mod doctor;
mod info;

use clap::{Parser, Subcommand};
use std::{io, process::ExitCode};

/// Inspects OpenCL drivers, and the programs that use them.
#[derive(Parser)]
#[command(name = "clforge", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Says which OpenCL library an application gets, and why each driver does or does not load
    Doctor(doctor::Options),
    /// Lists the OpenCL platforms and their devices
    Info(info::Options),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Doctor(options) => doctor::run(options),
        Command::Info(options) => info::run(options),
    }
}

fn main() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|error| {
        // A reader such as `head` may stop early.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("clforge: {error:#}");
        ExitCode::FAILURE
    })
}
