//! `clforge trace`, `profile`, `check` and `show`, through the command.
#![cfg(target_os = "linux")]

mod check;
mod clients;
mod files;
mod launcher;
mod profile;
mod trace;

use clforge_tests::{Run, built, our_loader};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// The command, with its layers beside it.
fn clforge() -> Command {
    let packages = "-p clforge-trace -p clforge-profile -p clforge-check -p clforge-cli";
    Command::new(built(packages).with_file_name("clforge"))
}

/// A folder for one tool's files.
struct Outputs(TempDir);

impl Outputs {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// A tool, ready for a program and its arguments.
    fn tool(&self, tool: &str) -> Command {
        let mut command = clforge();
        command.args([tool, "--output"]).arg(self.path()).arg("--");
        command
    }

    /// A tool on the subject program, with our loader and the idle driver.
    fn subject(&self, tool: &str, arguments: &[&str]) -> Command {
        let mut command = self.tool(tool);
        command.arg(built("-p clforge-idle --example subject")).args(arguments);
        command
            .env("CLFORGE_LIBRARY", our_loader())
            .env("OCL_ICD_VENDORS", built("-p clforge-idle --example idle_icd"));
        command
    }

    fn files(&self, suffix: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.to_str().unwrap().ends_with(suffix)).collect()
    }

    fn only_file(&self, suffix: &str) -> PathBuf {
        let [file] = self.files(suffix).try_into().unwrap();
        file
    }
}

fn show(file: &Path, options: &[&str]) -> String {
    clforge().arg("show").arg(file).args(options).succeed().stdout
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// How many times a summary's `side`, "host" or "device", counts `name`.
fn count_in(summary: &str, side: &str, name: &str) -> u64 {
    let summary: Value = serde_json::from_str(summary).unwrap();
    summary[side]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["name"] == name)
        .map(|row| row["count"].as_u64().unwrap())
        .sum()
}

fn calls_of(file: &Path, command: &str) -> u64 {
    count_in(&show(file, &["--summary", "--format=json"]), "host", command)
}
