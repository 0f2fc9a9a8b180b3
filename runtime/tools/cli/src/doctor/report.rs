//! What the doctor has found. With `--json` it is printed as it is.

use super::problem::{Kind, Problem};
use clforge_loader::Candidate;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Report {
    /// The version of this layout.
    pub format: u32,
    /// Whether an application gets a device and every device that works, and nothing crashes or hangs.
    pub healthy: bool,
    /// Those that are set, of the ones that steer a loader.
    pub variables: BTreeMap<String, String>,
    pub application: Outcome,
    pub drivers: Vec<Entry>,
    pub vendor_libraries: Vec<Entry>,
    pub layers: Vec<Entry>,
    /// Drivers that work, but that nothing tells a loader of.
    pub unregistered: Vec<Outcome>,
    /// The setting that leaves out every driver that crashes or hangs.
    pub exclusion: Option<String>,
    /// Sentences about what is odd, but may be meant.
    pub remarks: Vec<String>,
}

/// A candidate, and what became of it.
#[derive(Serialize)]
pub struct Entry {
    /// The file, the variable or the list that names it.
    pub origin: String,
    /// As it is named there.
    pub library: Option<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(skip)]
    pub candidate: Candidate,
    /// What it offers in a process of its own, if it works there and repeats no other entry.
    #[serde(skip)]
    pub platforms_alone: Vec<Platform>,
    /// Whether an application loses this driver's devices, or loses devices to this layer.
    #[serde(skip)]
    pub is_a_loss: bool,
}

/// What came of opening a library.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The file that the system loaded.
    pub file: Option<String>,
    /// The name and the version, if it is a loader.
    pub loader: Option<String>,
    /// Whose it is, if it is the application's library and could be opened.
    #[serde(skip)]
    pub opened_as: Option<Loader>,
    pub platforms: Vec<Platform>,
    pub problem: Option<Problem>,
    /// The end of what it printed.
    pub output: Vec<String>,
}

/// Advice differs, because only our loader reads the `CLFORGE_` variables and forgives an odd `.icd` file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loader {
    Ours,
    Other,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Platform {
    pub name: String,
    pub version: String,
    pub devices: u32,
    /// Those that make a context and a queue.
    pub usable_devices: u32,
}

impl Outcome {
    pub fn failed(problem: Problem) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }

    pub fn devices(&self) -> u64 {
        self.platforms.iter().map(|platform| u64::from(platform.devices)).sum()
    }

    pub fn usable_devices(&self) -> u64 {
        self.platforms.iter().map(|platform| u64::from(platform.usable_devices)).sum()
    }

    pub fn is_fatal(&self) -> bool {
        self.has(Kind::Crash) || self.has(Kind::Hang)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.kind == kind)
    }
}

impl Entry {
    pub fn works(&self) -> bool {
        self.outcome.problem.is_none()
    }
}

impl Report {
    /// Whether the application's library is there, but cannot even be opened.
    pub fn has_a_broken_loader(&self) -> bool {
        self.application.opened_as.is_none() && !self.application.has(Kind::NotFound)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.drivers.iter().chain(&self.vendor_libraries).chain(&self.layers)
    }
}
