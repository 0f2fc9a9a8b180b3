//! The side of a probe that runs a library's code, and may not survive it.

use super::{
    first_calls::{dispatching, try_platform},
    linked_library,
    message::{Message, OpenedLibrary},
    problem::{Kind, Problem},
    report::Outcome,
};
use clforge::{
    Error, Library,
    loading::{LoadedObject, Module},
    query::{self, count_then_list},
    shim::{Rejection, icd, vendor},
    sys::*,
};
use clforge_loader::{MARKER, SkipReason, try_layer};
use std::{path::Path, ptr::null_mut};

/// What a library is opened as.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Role {
    /// The system's library, whatever is named.
    Application,
    Driver,
    Vendor,
    Layer,
}

/// How the doctor calls itself.
#[derive(clap::Args)]
#[group(id = "child")]
pub struct Options {
    #[arg(long, hide = true)]
    probe: Option<Role>,
    #[arg(long, hide = true)]
    probe_library: Vec<std::ffi::OsString>,
}

impl Options {
    /// Opens the libraries in turn, if this process is a probe.
    pub fn serve(&self) -> bool {
        let Some(role) = self.probe else { return false };
        #[cfg(unix)]
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGPIPE, libc::SIGXFSZ] {
            // Rust's handler returns from a fault that is no stack overflow, and this program ignores the signals of a
            // failed write. So a driver that raises one of them would live here, and kill an application.
            // SAFETY: the default action needs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        let mut known_platforms = Vec::new();
        for library in &self.probe_library {
            Message::Done(Box::new(open(role, library.as_ref(), &mut known_platforms))).send();
        }
        true
    }
}

/// `known_platforms` are those of the libraries that this process has opened before.
fn open(role: Role, library: &Path, known_platforms: &mut Vec<cl_platform_id>) -> Outcome {
    // SAFETY: the system or the user has named the library for this role, and only this thread opens libraries. If
    // the library is unsound, it harms only this process, whose fate is what the doctor wants to learn.
    let opened = unsafe {
        match role {
            Role::Application => return application(),
            Role::Driver => icd::open(library, MARKER).map_err(SkipReason::Rejected),
            Role::Vendor => vendor::open(library, MARKER).map_err(SkipReason::Rejected),
            Role::Layer => try_layer(library).map(|()| Vec::new()),
        }
    };
    let mut outcome = Outcome { file: file_of(library), ..Outcome::default() };
    match opened {
        // Two small libraries can be fronts for the same driver, whose platforms libOpenCL lists once.
        Ok(platforms) if !platforms.is_empty() && platforms.iter().all(|it| known_platforms.contains(&it.id())) => {
            outcome.problem = Some(Problem::of(&SkipReason::Rejected(Rejection::Duplicate), Some(library)));
        }
        Ok(platforms) => {
            for platform in platforms {
                known_platforms.push(platform.id());
                // SAFETY: the dispatch table serves each platform that has been opened.
                unsafe { try_platform(&dispatching(), platform.id(), &mut outcome) };
            }
        }
        Err(reason) => outcome.problem = Some(Problem::of(&reason, Some(library))),
    }
    outcome
}

fn application() -> Outcome {
    if let Some(problem) = linked_library::problem() {
        return Outcome::failed(problem);
    }
    let cl = match Library::system() {
        Ok(cl) => cl,
        Err(error) => {
            let reasons: Vec<_> = error.to_string().lines().map(|line| line.trim().to_string()).collect();
            return Outcome::failed(Problem::new(Kind::NotFound, reasons.join("; ").replacen("; ", ": ", 1), ""));
        }
    };
    Message::Opened(OpenedLibrary { file: file_of(cl.path()), is_our_loader: is_our_loader(cl.path()) }).send();
    let mut outcome = Outcome::default();
    // SAFETY: `count_then_list` passes room for as many as it asks for, the platforms are the library's, and the
    // loader's own function takes the queries of `cl_icdl_info`.
    unsafe {
        let ids = count_then_list(null_mut(), &|room, ids, count| cl.clGetPlatformIDs(room, ids, count));
        for &id in ids.iter().flatten() {
            try_platform(cl, id, &mut outcome);
        }
        if outcome.usable_devices() > 0 {
            // The drivers' own probes tell of any other platform that makes no context.
            outcome.problem = None;
        } else if outcome.platforms.is_empty() {
            let error = ids.err().unwrap_or(Error::Status(CL_PLATFORM_NOT_FOUND_KHR));
            outcome.problem = Some(Problem::new(Kind::NoPlatforms, format!("it finds no platform: {error}"), ""));
        }
        let info = LoaderInfo::load(|name| cl.clGetExtensionFunctionAddress(name.as_ptr()));
        outcome.loader = info.clGetICDLoaderInfoOCLICD.map(|info| {
            let ask = |name, room, value, size| info(name, room, value, size);
            [query::CL_ICDL_NAME, query::CL_ICDL_VERSION].map(|query| query.ask(ask).unwrap_or_default()).join(" ")
        });
    }
    outcome
}

/// Whether a library that is open is clforge's libOpenCL.
fn is_our_loader(library: &Path) -> bool {
    // SAFETY: it is open already, so no constructor runs.
    match (unsafe { Module::open(library) }, MARKER) {
        (Ok(module), Some(marker)) => !module.symbol(marker).is_null(),
        _ => false,
    }
}

/// Where the system found a library, if it could be opened.
fn file_of(library: &Path) -> Option<String> {
    // SAFETY: it is open already, or cannot be opened, so no constructor runs.
    let module = unsafe { Module::open(library) }.ok()?;
    let names = [c"clGetLayerInfo", c"clGetExtensionFunctionAddress", c"clGetPlatformIDs", c"loadOpenCLPointer"];
    let object = names.into_iter().find_map(|name| LoadedObject::containing(module.symbol(name)))?;
    Some(object.path()?.display().to_string())
}
