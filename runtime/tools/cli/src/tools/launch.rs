//! Runs a program, unchanged, under one of our layers.

use super::{
    Options,
    interpose::interpose,
    processes::{Census, Roster},
    say, signals, table,
};
use anyhow::{Context, Result};
use clforge_cltrace::files::{FOLDER_VARIABLE, RUN_VARIABLE, Tool};
use std::{
    env::{
        self,
        consts::{DLL_PREFIX, DLL_SUFFIX},
    },
    fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
    process::{self, Command, ExitCode, ExitStatus},
};

/// A run that has ended.
pub struct Run {
    /// How the program ended. The error is a shell's status for one that could not start.
    status: Result<ExitStatus, u8>,
    tool: Tool,
    /// What its processes have reported.
    pub census: Census,
}

impl Run {
    /// Says what the tool has missed, and how many calls failed. Then ends as the program did, but with status 1 if
    /// that succeeded and there are findings, or the tool has missed something.
    pub fn finish(&self, has_findings: bool) -> ExitCode {
        let has_missed = self.status.is_ok() && self.census.report(self.tool);
        match self.status {
            Err(status) => status.into(),
            Ok(status) if status.success() => u8::from(has_findings || has_missed).into(),
            Ok(status) => signals::end_like(status),
        }
    }
}

fn library_name(tool: &str) -> String {
    format!("{DLL_PREFIX}clforge_{tool}{DLL_SUFFIX}")
}

/// The library of the package `clforge-NAME`: in an installed tree, or beside this program as Cargo builds it.
pub fn library(name: &str) -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find this program's own path")?;
    let (folder, name) = (program.parent().unwrap_or(&program), library_name(name));
    let places = [folder.with_file_name("lib").join("clforge").join(&name), folder.join(&name)];
    let found = places.iter().find(|place| place.exists()).cloned();
    found.with_context(|| {
        format!("{} is missing: `cargo xtask dist` builds the command with its layers", places[0].display())
    })
}

pub fn launch(tool: Tool, options: &Options, folder: &Path, variables: &[(&str, &str)]) -> Result<Run> {
    let (library, command) = (library(tool.name)?, &options.command);
    // Finding out now costs less than finding out after the run.
    (fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)))
        .with_context(|| format!("cannot write in {}", folder.display()))?;

    // The last layer is the outermost, so ours come after the user's, and see the calls as the program makes them.
    let theirs = env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let mut layers: Vec<_> =
        env::split_paths(&theirs).filter(|layer| !layer.as_os_str().is_empty() && *layer != library).collect();
    layers.push(library);
    let ours: Vec<_> = table().iter().map(|row| library_name(row.subcommand.get_name())).collect();
    layers.sort_by_key(|layer| ours.iter().rev().position(|name| layer.ends_with(name)));
    let layers = env::join_paths(layers).context("the path of the layer cannot go in OPENCL_LAYERS")?;
    // A tool that runs inside another adds its word to the other's.
    let word = format!("run{}", process::id());
    let words = env::var(RUN_VARIABLE).map_or(word.clone(), |outer| format!("{outer}.{word}"));
    let roster = Roster::create(folder)?;

    let mut program = Command::new(&command[0]);
    program.args(&command[1..]).envs(variables.iter().copied());
    program.env(clforge_cltrace::files::LAYERS_VARIABLE, &layers);
    program.env("OPENCL_LAYERS", layers).env(tool.folder_variable(), path::absolute(folder)?).env(RUN_VARIABLE, words);
    // A tool inside this one takes the user's folder as its default, but never a temporary one.
    if let Some(chosen) = options.folder() {
        program.env(FOLDER_VARIABLE, path::absolute(chosen)?);
    }
    program.envs([roster.variable(tool)]);
    let _links = options.interpose.as_ref().map(|given| interpose(&mut program, given.as_deref())).transpose()?;
    let status = signals::run(&mut program).map_err(|error| {
        say(&format!("clforge {}: cannot run {}: {error}\n", tool.name, command[0].display()));
        if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
    });

    Ok(Run { status, tool, census: roster.read()? })
}
