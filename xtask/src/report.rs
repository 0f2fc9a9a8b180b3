//! The lines that `gen` and `vendor` both print.

use clforge_registry::Api;
use std::collections::HashSet;

/// Notes, and the guesses in `api` that the `known` model did not already make.
pub fn remarks(notes: &[String], api: &Api, known: Option<&Api>) -> String {
    let known: HashSet<_> = known.iter().flat_map(|api| &api.guesses).collect();
    let guesses = api.guesses.iter().filter(|guess| !known.contains(guess));
    (notes.iter().map(|note| format!("note: {note}\n")))
        .chain(guesses.map(|guess| format!("guess: {}\n", guess.escape_debug())))
        .collect()
}

/// What a crate holds, and how many files it took to bring it up to date.
pub fn summary(api: &Api, changes: usize) -> String {
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    format!(
        "{}, {}, {}; {}",
        count(api.commands.len(), "command"),
        count(api.constants.len(), "constant"),
        count(api.extensions.len(), "extension"),
        if changes == 0 { "up to date".into() } else { count(changes, "file") + " changed" },
    )
}
