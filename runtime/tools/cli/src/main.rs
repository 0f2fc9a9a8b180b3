//! The `clforge` command. Each subcommand is a module with its `Options` and a `run`, or a row of `tools::table`.

mod doctor;
mod info;
mod replay;
mod show;
mod tools;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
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
    /// Runs a capture again, and compares the results with the program's or with another device's
    Replay(replay::ReplayOptions),
    /// Writes one launch of a capture as a C program with its data
    Extract(replay::ExtractOptions),
    /// Prints a recorded trace
    Show(show::Options),
}

fn run() -> anyhow::Result<ExitCode> {
    let tools = tools::table();
    let matches = Arguments::command().subcommands(tools.iter().map(|tool| tool.subcommand.clone())).get_matches();
    for tool in tools {
        if let Some(matches) = matches.subcommand_matches(tool.subcommand.get_name()) {
            return (tool.run)(matches);
        }
    }
    match Arguments::from_arg_matches(&matches)?.command {
        Command::Doctor(options) => doctor::run(options),
        Command::Info(options) => info::run(options),
        Command::Replay(options) => replay::replay(options),
        Command::Extract(options) => replay::extract(options),
        Command::Show(options) => show::run(options),
    }
}

fn main() -> ExitCode {
    tools::serve_if_witness();
    run().unwrap_or_else(|error| {
        // A reader such as `head` may stop early.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        tools::say(&format!("clforge: {error:#}\n"));
        ExitCode::FAILURE
    })
}
