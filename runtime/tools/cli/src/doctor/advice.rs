//! What the separate findings mean together: which drivers an application loses, and what to do first.

use super::{
    problem::{Kind, Problem},
    report::{Entry, Outcome, Report},
};
use clforge::loading::trusted_variable;
use clforge_loader::{Origin, misnamed_files};
use std::{fs, path::Path};

/// Gives a problem to each driver or vendor library that works, but whose devices an application does not get.
pub fn mark_lost_drivers(report: &mut Report) {
    let Outcome { problem, platforms, loader, .. } = &report.application;
    let has_a_loader = problem.as_ref().is_none_or(|problem| problem.kind == Kind::NoPlatforms);
    // Whoever names one vendor's library in CLFORGE_LIBRARY wants no other driver.
    if !has_a_loader || (loader.is_none() && trusted_variable("CLFORGE_LIBRARY").is_some()) {
        return;
    }
    for entry in report.drivers.iter_mut().chain(&mut report.vendor_libraries).filter(|entry| entry.works()) {
        let mut wanted = entry.outcome.platforms.iter().filter(|platform| platform.devices > 0);
        if wanted
            .any(|platform| !platforms.iter().any(|got| got.name == platform.name && got.version == platform.version))
        {
            let (cause, advice) = why_it_is_lost(&entry.candidate.origin);
            let reason = format!("it works, but an application does not get it: {cause}");
            entry.outcome.problem = Some(Problem::new(Kind::NotLoaded, reason, advice));
        }
    }
}

/// The cause, and the advice.
fn why_it_is_lost(origin: &Origin) -> (String, &'static str) {
    const SWITCH: &str = "clforge's libOpenCL loads it: put that library's folder in LD_LIBRARY_PATH.";
    match origin {
        Origin::File(path) => match flaw_of_icd_file(path, &fs::read(path).unwrap_or_default()) {
            Some(flaw) => (
                format!("the file {flaw}, which the system's loader does not accept"),
                "Save it as NAME.icd, in plain text with Unix line ends, with only the library's path in it.",
            ),
            None => ("the system's loader skips it".into(), SWITCH),
        },
        Origin::Variable(name) => (
            format!("the system's loader does not take it from {name}"),
            "Name it in an .icd file, or put the folder of clforge's libOpenCL in LD_LIBRARY_PATH.",
        ),
        Origin::System(_) => ("the system's loader does not look for it".into(), SWITCH),
    }
}

/// What our loader forgives in an `.icd` file, and others do not. They take all of it but one last line feed.
fn flaw_of_icd_file(path: &Path, bytes: &[u8]) -> Option<&'static str> {
    let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    Some(match line {
        _ if path.extension() != Some("icd".as_ref()) => "has capitals in its extension",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "is saved as UTF-16",
        [0xEF, 0xBB, 0xBF, ..] => "starts with a byte order mark",
        _ if bytes.windows(2).any(|pair| pair == b"\r\n") => "has Windows line ends (CRLF)",
        _ if line.contains(&b'\r') => "has a carriage return (CR) as its line end",
        _ if line.contains(&b'\n') => "has more than one line",
        _ if line.trim_ascii() != line => "has spaces around the name",
        [b'"', ..] => "has quotes around the name",
        _ => return None,
    })
}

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
    } else if libraries().any(|entry| entry.outcome.has(Kind::NotLoaded) || entry.outcome.has(Kind::NoContext)) {
        "The reasons are below."
    } else if libraries().any(Entry::works) {
        "clforge's libOpenCL finds the platforms below: put its folder in LD_LIBRARY_PATH."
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

#[cfg(test)]
mod tests {
    use super::flaw_of_icd_file;

    #[test]
    fn each_way_of_saving_a_file_is_named_and_a_plain_one_has_no_flaw() {
        let flaw = |name: &str, bytes: &[u8]| flaw_of_icd_file(name.as_ref(), bytes).unwrap_or("none");
        for (bytes, word) in [
            (&b"a.so\n"[..], "none"),
            (b"a.so", "none"),
            (b"a.so\r\n", "CRLF"),
            (b"a.so\r", "(CR)"),
            (b"\xEF\xBB\xBFa.so\r\n", "byte order mark"),
            (b"\xFF\xFEa\0", "UTF-16"),
            (b"# comment\na.so\n", "more than one line"),
            (b"a.so \n", "spaces"),
            (b"\"a.so\"\n", "quotes"),
        ] {
            assert!(flaw("a.icd", bytes).contains(word), "{bytes:?}");
        }
        assert!(flaw("a.ICD", b"a.so\n").contains("capitals"));
    }
}
