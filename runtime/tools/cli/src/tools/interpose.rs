//! `--interpose`: puts our libOpenCL between a program and an OpenCL library that loads no layers.
//!
//! A program finds its library in one of four ways, and each is led to ours: by linking to it, by opening it by name
//! or by path, or through `CLFORGE_LIBRARY`. Ours loads the layers, and passes each call on to the library that it has displaced.

use super::launch::library;
use anyhow::{Context, Result, ensure};
use std::{
    env,
    ffi::{OsStr, OsString},
    fs, io,
    path::{self, Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const LIBRARY_VARIABLE: &str = "CLFORGE_LIBRARY";
const VENDOR_VARIABLE: &str = "CLFORGE_VENDOR_LIBRARY";

/// The variable with the folders in which the system looks for a library first.
const SEARCH_VARIABLE: &str = cfg_select! {
    windows => "PATH",
    target_vendor = "apple" => "DYLD_LIBRARY_PATH",
    _ => "LD_LIBRARY_PATH",
};

/// The names under which programs look for a loader.
const LOADER_NAMES: &[&str] = cfg_select! {
    windows => &["OpenCL.dll"],
    target_vendor = "apple" => &["libOpenCL.1.dylib", "libOpenCL.dylib"],
    _ => &["libOpenCL.so.1", "libOpenCL.so"],
};

/// Whether the dynamic linker lets a library of ours change the paths that a program opens.
const HAS_AUDITING: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Our libOpenCL: in an installed tree, or beside this program as Cargo builds it.
fn our_library() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find this program's own path")?;
    let folder = program.parent().unwrap_or(&program);
    let installed = folder.with_file_name("lib").join(LOADER_NAMES[0]);
    let found = LOADER_NAMES.iter().map(|name| folder.join(name)).chain([installed.clone()]).find(|it| it.exists());
    found.with_context(|| format!("{} is missing: `cargo xtask dist` builds it", installed.display()))
}

/// The file that a path or a bare name stands for, if it is a path or is in a folder of the search variable.
fn locate(library: &OsStr) -> Option<PathBuf> {
    let library = Path::new(library);
    if library.components().count() > 1 {
        return path::absolute(library).ok();
    }
    let found = env::split_paths(&variable(SEARCH_VARIABLE)?).map(|folder| folder.join(library)).find(|it| it.exists());
    path::absolute(found?).ok()
}

/// Behind ours, a library that loads the layers too would show each call to the tool twice.
fn loads_layers(library: &Path) -> bool {
    let variable = b"OPENCL_LAYERS";
    fs::read(library).is_ok_and(|bytes| bytes.windows(variable.len()).any(|window| window == variable))
}

/// The library that ours is to pass calls on to. Without one, ours finds the drivers in its usual way.
fn displaced_library(given: Option<&OsStr>) -> Result<Option<PathBuf>> {
    if let Some(given) = given {
        let library = locate(given).or_else(|| path::absolute(given).ok()).unwrap_or_default();
        ensure!(library.is_file(), "there is no library {}: give its path", given.display());
        ensure!(!loads_layers(&library), "{} loads layers by itself: leave out --interpose", library.display());
        return Ok(Some(library));
    }
    if variable(VENDOR_VARIABLE).is_some() {
        return Ok(None);
    }
    let library = match variable(LIBRARY_VARIABLE) {
        Some(named) => Some(locate(&named).unwrap_or(named.into())),
        // Ours is about to hide whatever the search path has under a loader's name.
        None => LOADER_NAMES.iter().find_map(|name| locate(name.as_ref())),
    };
    Ok(library.filter(|library| !loads_layers(library)))
}

fn link(original: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(original, link);
    #[cfg(not(unix))]
    fs::copy(original, link).map(drop)
}

fn prepend(program: &mut Command, name: &str, first: &Path) -> Result<()> {
    let others = variable(name).map(|list| env::split_paths(&list).collect::<Vec<_>>()).unwrap_or_default();
    let list = env::join_paths([first.to_owned()].into_iter().chain(others));
    program.env(name, list.with_context(|| format!("{} cannot go in {name}", first.display()))?);
    Ok(())
}

/// Sets the program's variables. The folder that is returned must outlive the run.
pub fn interpose(program: &mut Command, given: Option<&OsStr>) -> Result<TempDir> {
    let (ours, displaced) = (our_library()?, displaced_library(given)?);
    let folder =
        tempfile::Builder::new().prefix("clforge").tempdir().context("cannot make a folder for --interpose")?;
    let mut names: Vec<&OsStr> = LOADER_NAMES.iter().map(OsStr::new).collect();
    names.extend(given.and_then(|given| Path::new(given).file_name()).filter(|name| !names.contains(name)));
    for name in names {
        link(&ours, &folder.path().join(name))
            .with_context(|| format!("cannot write in {}", folder.path().display()))?;
    }
    prepend(program, SEARCH_VARIABLE, folder.path())?;
    // This reaches a program that is linked to a library of any name, wherever that is.
    if cfg!(all(unix, not(target_vendor = "apple"))) {
        // The link ends with the run, and a child may start later. But the dynamic linker splits this list at spaces.
        let paths = [ours.clone(), folder.path().join(LOADER_NAMES[0])];
        let preloaded = paths.iter().find(|path| !path.as_os_str().as_encoded_bytes().contains(&b' '));
        let preloaded = preloaded.context("--interpose needs a TMPDIR whose path has no space")?;
        prepend(program, "LD_PRELOAD", preloaded)?;
        // AddressSanitizer refuses to start behind any preloaded library, lest that replace `malloc`. Ours does not.
        prepend(program, "ASAN_OPTIONS", "verify_asan_link_order=0".as_ref())?;
    }
    program.env(LIBRARY_VARIABLE, ours);
    if let Some(displaced) = displaced {
        program.env(VENDOR_VARIABLE, &displaced);
        if let (true, Some(folder), Some(name)) =
            (given.is_some() && HAS_AUDITING, displaced.parent(), displaced.file_name())
        {
            prepend(program, "LD_AUDIT", &library("redirect")?)?;
            // By this spelling that library knows our own request for the vendor's.
            program.env(VENDOR_VARIABLE, folder.join("././").join(name));
        }
    }
    Ok(folder)
}
