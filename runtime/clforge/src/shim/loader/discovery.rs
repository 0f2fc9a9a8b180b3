//! Which libraries to try, from the environment and from the system's lists. Nothing is opened here.

use super::listing;
use crate::{
    loading::{SYSTEM_LIBRARIES, log, trusted_variable},
    shim::{Rejection, rejection},
};
use std::{
    env,
    ffi::OsStr,
    fmt,
    path::{Path, PathBuf},
};

pub(super) const FILENAMES: &str = "OCL_ICD_FILENAMES";
const VENDOR_LIBRARY: &str = "CLFORGE_VENDOR_LIBRARY";
const DRIVERS: &str = "CLFORGE_DRIVERS";
const VENDORS: &str = "OCL_ICD_VENDORS";
const VENDOR_PATH: &str = "OPENCL_VENDOR_PATH";

/// The folder of `vendors/` and `layers/`.
const CONFIGURATION: &str = if cfg!(target_os = "android") { "/system/vendor/Khronos/OpenCL" } else { "/etc/OpenCL" };

/// Where a vendor's library is the rule, and an ICD the exception.
const VENDORS_COME_FIRST: bool = cfg!(any(target_os = "android", target_env = "ohos", target_vendor = "apple"));

/// What named a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// This environment variable.
    Variable(&'static str),
    /// This `.icd` or `.lay` file, or a folder of them.
    File(PathBuf),
    /// This list of the system's.
    System(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) | Self::System(name) => f.write_str(name),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// A library to try.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// What named it.
    pub origin: Origin,
    /// Its path or bare name, or why it is not even opened.
    pub library: Result<PathBuf, Rejection>,
}

impl Candidate {
    pub(super) fn new(origin: Origin, library: impl Into<PathBuf>) -> Self {
        Self { origin, library: Ok(library.into()) }
    }

    /// The name that `CLFORGE_DRIVERS` matches: that of its `.icd` file, or else of the library.
    pub fn file_name(&self) -> &OsStr {
        match (&self.origin, &self.library) {
            (Origin::File(path), _) | (_, Ok(path)) => path.file_name().unwrap_or_default(),
            _ => OsStr::new(""),
        }
    }

    pub(super) fn attempt<T>(&self, open: impl FnOnce(&Path) -> Result<T, Rejection>) -> Option<T> {
        let origin = &self.origin;
        let library = self.library.as_ref().inspect_err(|why| log(format_args!("{origin}: {why}"))).ok()?;
        log(format_args!("{origin}: names {}", library.display()));
        rejection::logged(library, || open(library))
    }
}

/// One way to get platforms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// ICDs, of which all that work are used.
    Drivers(Vec<Candidate>),
    /// Vendor libraries, of which the first that works is used.
    Vendors(Vec<Candidate>),
}

/// What libOpenCL tries, in order, until a stage gives a platform.
pub fn stages() -> impl Iterator<Item = Stage> {
    let named: fn() -> Stage = || Stage::Vendors(named_in(VENDOR_LIBRARY).collect());
    let drivers: fn() -> Stage = || Stage::Drivers(drivers());
    let system: fn() -> Stage = || {
        let origin = Origin::System("the usual names");
        Stage::Vendors(SYSTEM_LIBRARIES.iter().map(|name| Candidate::new(origin.clone(), name)).collect())
    };
    let is_set = |variable| trusted_variable(variable).is_some();
    let stages = if is_set(VENDOR_LIBRARY) {
        vec![named]
    } else if [DRIVERS, VENDORS, VENDOR_PATH].into_iter().any(is_set) {
        // One of the usual names may be another loader, which would bring back what the user left out.
        vec![drivers]
    } else if VENDORS_COME_FIRST && !is_set(FILENAMES) {
        vec![system, drivers]
    } else {
        vec![drivers, system]
    };
    stages.into_iter().map(|stage| stage())
}

/// The layers, innermost first.
pub fn layer_candidates() -> Vec<Candidate> {
    let installed = match paths_in("OPENCL_LAYER_PATH") {
        Some(folders) => folders.iter().flat_map(|folder| listing::folder(folder, "lay")).collect(),
        #[cfg(windows)]
        None => super::windows::layers(),
        #[cfg(not(windows))]
        None => listing::optional_folder(&Path::new(CONFIGURATION).join("layers"), "lay"),
    };
    installed.into_iter().chain(named_in("OPENCL_LAYERS")).collect()
}

fn drivers() -> Vec<Candidate> {
    let folders = paths_in(VENDOR_PATH);
    let default_folder = Path::new(CONFIGURATION).join("vendors");
    let installed = match (paths_in(VENDORS), &folders) {
        (Some(items), _) => {
            let folders = folders.unwrap_or_else(|| vec![default_folder]);
            items.iter().flat_map(|item| vendors_item(item, &folders)).collect()
        }
        (None, Some(folders)) => folders.iter().flat_map(|folder| listing::folder(folder, "icd")).collect(),
        #[cfg(windows)]
        (None, None) => super::windows::drivers(),
        #[cfg(not(windows))]
        (None, None) => listing::optional_folder(&default_folder, "icd"),
    };
    let mut drivers: Vec<_> = named_in(FILENAMES).chain(installed).collect();
    if let Some(choice) = trusted_variable(DRIVERS) {
        let names: Vec<_> =
            drivers.iter().map(|driver| driver.file_name().to_string_lossy().to_ascii_lowercase()).collect();
        let choice = choice.to_string_lossy().to_ascii_lowercase();
        for (driver, _) in drivers.iter_mut().zip(&names).filter(|(_, name)| !is_chosen(name, &names, &choice)) {
            driver.library = Err(Rejection::Excluded);
        }
    }
    drivers
}

/// An item of `OCL_ICD_VENDORS` is a folder, an `.icd` file or a library.
fn vendors_item(item: &Path, folders: &[PathBuf]) -> Vec<Candidate> {
    if let Ok(listed) = listing::files_in(item, "icd") {
        listed
    } else if listing::has_extension(item, "icd") {
        let is_bare = item.parent() == Some("".as_ref());
        let installed = folders.iter().map(|folder| folder.join(item)).find(|file| is_bare && file.exists());
        vec![listing::file(installed.unwrap_or_else(|| item.into()))]
    } else {
        vec![Candidate::new(Origin::Variable(VENDORS), item)]
    }
}

fn is_chosen(name: &str, all_names: &[String], choice: &str) -> bool {
    // A whole name means that file alone: `a.icd` is not `nvidia.icd`.
    let fits =
        |part: &str| if all_names.iter().any(|whole| whole == part) { name == part } else { name.contains(part) };
    let parts = choice.split(',').map(str::trim).filter(|part| !matches!(*part, "" | "-"));
    let (unwanted, wanted): (Vec<_>, Vec<_>) = parts.partition(|part| part.starts_with('-'));
    !unwanted.iter().any(|part| fits(&part[1..])) && (wanted.is_empty() || wanted.into_iter().any(fits))
}

/// The items of a variable that holds a list of paths, if it is set.
fn paths_in(variable: &str) -> Option<Vec<PathBuf>> {
    let value = trusted_variable(variable)?;
    let trimmed = |item: PathBuf| item.to_str().map(|text| text.trim().into()).unwrap_or(item);
    let items: Vec<_> = env::split_paths(&value).map(trimmed).filter(|item| !item.as_os_str().is_empty()).collect();
    // The other loaders take a folder whole, whatever is in its name.
    Some(if items.len() > 1 && Path::new(&value).exists() { vec![value.into()] } else { items })
}

fn named_in(variable: &'static str) -> impl Iterator<Item = Candidate> {
    paths_in(variable).into_iter().flatten().map(move |library| Candidate::new(Origin::Variable(variable), library))
}
