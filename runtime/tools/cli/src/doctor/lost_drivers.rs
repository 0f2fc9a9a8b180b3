//! Which drivers work, but do not reach an application, and why.

use super::{
    problem::{Kind, Problem},
    report::{Entry, Loader, Outcome, Platform},
};
use clforge::loading::trusted_variable;
use clforge_loader::Origin;
use std::{cmp::Reverse, fs, path::Path};

/// Marks each driver or vendor library that has a usable device which `application` lacks.
pub fn mark(mut libraries: Vec<&mut Entry>, application: &Outcome) {
    let Some(loader) = application.opened_as else { return };
    // Whoever names one vendor's library in CLFORGE_LIBRARY wants no other driver.
    if application.is_fatal() || (application.loader.is_none() && trusted_variable("CLFORGE_LIBRARY").is_some()) {
        return;
    }
    // Two drivers can have one name and version, so each of the application's platforms counts for only one. The
    // drivers with the most devices choose first, and among equals one with a known flaw is left to take the blame.
    libraries.sort_by_cached_key(|entry| {
        let most_devices = entry.platforms_alone.iter().map(|platform| platform.usable_devices).max();
        (Reverse(most_devices), !entry.works() || known_cause(&entry.candidate.origin, loader).is_some())
    });
    let mut unclaimed = application.platforms.clone();
    for entry in libraries {
        for wanted in entry.platforms_alone.iter().filter(|platform| platform.usable_devices > 0) {
            match unclaimed.iter().position(|platform| offers_all_of(platform, wanted)) {
                Some(position) => _ = unclaimed.remove(position),
                None => entry.is_a_loss = true,
            }
        }
        // A driver that clashes with another has its reason already.
        if entry.is_a_loss && entry.works() {
            let (cause, advice) = known_cause(&entry.candidate.origin, loader).unwrap_or_else(|| unknown_cause(loader));
            let reason = format!("it works, but an application does not get it: {cause}");
            entry.outcome.problem = Some(Problem::new(Kind::NotLoaded, reason, advice));
        }
    }
}

fn offers_all_of(platform: &Platform, wanted: &Platform) -> bool {
    platform.name == wanted.name
        && platform.version == wanted.version
        && platform.usable_devices >= wanted.usable_devices
}

const SWITCH: &str = "clforge's libOpenCL loads it: put that library's folder in LD_LIBRARY_PATH.";

/// Why a loader may miss a library that is named in this way, and the advice.
fn known_cause(origin: &Origin, loader: Loader) -> Option<(String, &'static str)> {
    if loader == Loader::Ours {
        return None;
    }
    Some(match origin {
        Origin::File(path) => {
            let flaw = flaw_of_icd_file(path, &fs::read(path).unwrap_or_default())?;
            (
                format!("the file {flaw}, which the system's loader does not accept"),
                "Save it as NAME.icd, in plain text with Unix line ends, with only the library's path in it.",
            )
        }
        Origin::Variable(name) => (
            format!("the system's loader does not take it from {name}"),
            "Name it in an .icd file, or put the folder of clforge's libOpenCL in LD_LIBRARY_PATH.",
        ),
        Origin::System(_) => ("the system's loader does not look for it".into(), SWITCH),
    })
}

fn unknown_cause(loader: Loader) -> (String, &'static str) {
    match loader {
        Loader::Ours => (
            "a device is missing when the loader starts it".into(),
            "Run an application with CLFORGE_LOG=1 to see what becomes of it.",
        ),
        Loader::Other => ("the system's loader skips it".into(), SWITCH),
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
