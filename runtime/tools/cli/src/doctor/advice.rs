//! What to do first, given all the separate findings.

use super::{
    problem::{Kind, Problem},
    report::{Entry, Loader, Report},
};
use clforge::loading::trusted_variable;
use clforge_loader::misnamed_files;

/// What to do about an application that gets no OpenCL, given what became of each library.
pub fn for_application(report: &Report, problem: &Problem) -> String {
    if report.has_a_broken_loader() {
        let repair =
            if problem.kind == Kind::MissingDependency { &problem.advice } else { "Replace it, or remove it." };
        return format!("No application that is linked to this library can start. {repair}");
    }
    let libraries = || report.drivers.iter().chain(&report.vendor_libraries);
    let advice = if report.entries().any(|entry| entry.outcome.is_fatal()) {
        "Start with the library that is named below as crashing or hanging."
    } else if report.application.is_fatal() {
        "No library below does that alone. Try without the layers, and then with fewer drivers in OCL_ICD_VENDORS."
    } else if report.layers.iter().any(|layer| layer.is_a_loss) {
        "Start with the layer that is named below: an application gets more without it."
    } else if libraries().any(|entry| entry.is_a_loss || entry.outcome.has(Kind::NoContext)) {
        "The reasons are below."
    } else if libraries().any(Entry::works) && report.application.opened_as != Some(Loader::Ours) {
        "clforge's libOpenCL finds the platforms below: put its folder in LD_LIBRARY_PATH."
    } else if libraries().any(Entry::works) {
        "A library below works alone. Try without the layers, and then with fewer drivers in CLFORGE_DRIVERS."
    } else if trusted_variable("CLFORGE_VENDOR_LIBRARY").is_some() {
        "No library of CLFORGE_VENDOR_LIBRARY works, and while that is set no other is tried. Correct it, or unset it."
    } else if report.drivers.iter().any(|driver| driver.outcome.has(Kind::Excluded)) {
        "CLFORGE_DRIVERS leaves no driver that works. Change it, or unset it."
    } else if !report.drivers.is_empty() {
        "No driver works. The reasons are below."
    } else if let Some(file) = misnamed_files().first() {
        return format!("A loader reads only files whose names end in .icd. Rename {}.", file.display());
    } else {
        "No driver is installed. Install your GPU vendor's, or PoCL for the CPU."
    };
    advice.into()
}
