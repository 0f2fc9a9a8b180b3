use crate::{Run, root};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, PoisonError},
};

/// Cargo, in `folder`, without the variables that describe this test's own package.
pub fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // A build script that watches one of these would otherwise run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(folder);
    cargo
}

/// Runs `cargo build` with these arguments, once for each test program, and returns the last
/// program or shared library that it made: `built("-p clforge --example vector_add")`.
pub fn built(arguments: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let build = || {
        let build = ["build", "--offline", "--message-format=json-render-diagnostics"];
        let messages = cargo(root()).args(build).args(arguments.split(' ')).succeed().stdout;
        let artifact = |line: &str| {
            let message: Value = serde_json::from_str(line).ok()?;
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            let library = files.find(|file| file.ends_with(env::consts::DLL_SUFFIX));
            message["executable"].as_str().or(library).map(PathBuf::from)
        };
        messages.lines().rev().find_map(artifact).expect("the build made no program or shared library")
    };
    BUILT.lock().unwrap_or_else(PoisonError::into_inner).entry(arguments.into()).or_insert_with(build).clone()
}

/// Writes a crate outside the workspace, and returns Cargo for it. `manifest` follows the `[package]` table.
///
/// All such crates share one target folder and the workspace's lock file, so they build offline and fast.
pub fn scratch_crate(folder: &Path, name: &str, manifest: &str, files: &[(&str, &str)]) -> Command {
    let manifest =
        format!("[package]\nname = {name:?}\nversion = \"0.0.0\"\nedition = \"2024\"\n\n{manifest}\n[workspace]\n");
    for (path, text) in [("Cargo.toml", &*manifest)].iter().chain(files) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let mut cargo = cargo(folder);
    cargo.env("CARGO_TARGET_DIR", root().join("target/scratch")).env("CARGO_NET_OFFLINE", "true");
    cargo
}

/// Compiles `tests/c/{source}` into the program `output`.
pub fn c_program(source: &str, output: &Path, flags: &[&str]) -> PathBuf {
    let source = root().join("tests/c").join(source);
    Command::new("cc")
        .args(["-O2", "-g", "-Wall", "-Werror", "-pthread", "-o"])
        .args([output, &source])
        .args(flags)
        .succeed();
    output.into()
}

/// Compiles `tests/c/{source}` into the shared library `output`.
pub fn c_library(source: &str, output: &Path, flags: &[&str]) -> PathBuf {
    c_program(source, output, &[&["-shared", "-fPIC"], flags].concat())
}
