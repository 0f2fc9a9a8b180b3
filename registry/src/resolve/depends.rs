//! The `depends` attribute: names joined by `+` (and) and `,` (or).

use crate::{Name, Owner, Version, c::MAX_DEPTH};
use std::collections::BTreeSet;

/// Reads `CL_VERSION_1_2` or an extension's name.
pub fn owner(name: &str) -> Result<Owner, String> {
    let name: Name = name.parse()?;
    Ok(Version::from_macro(&name).map_or(Owner::Extension(name), Owner::Core))
}

/// What every way of satisfying an expression needs.
#[derive(Default)]
struct Needs {
    version: Option<Version>,
    extensions: BTreeSet<Owner>,
}

/// The version and the extensions that every alternative of `depends` needs.
pub fn unavoidable(depends: &str) -> Result<Vec<Owner>, String> {
    let mut rest = depends;
    let needs = sequence(&mut rest, 0)?;
    if !rest.is_empty() {
        return Err(format!("unexpected {rest:?} in `depends`"));
    }
    Ok(needs.version.map(Owner::Core).into_iter().chain(needs.extensions).collect())
}

/// As in Khronos' own parser, both operators bind equally, from left to right.
fn sequence(rest: &mut &str, depth: usize) -> Result<Needs, String> {
    let mut needs = term(rest, depth)?;
    loop {
        if eat(rest, '+') {
            let other = term(rest, depth)?;
            needs.version = needs.version.max(other.version);
            needs.extensions.extend(other.extensions);
        } else if eat(rest, ',') {
            let other = term(rest, depth)?;
            needs.version = needs.version.min(other.version);
            needs.extensions.retain(|extension| other.extensions.contains(extension));
        } else {
            return Ok(needs);
        }
    }
}

fn term(rest: &mut &str, depth: usize) -> Result<Needs, String> {
    if eat(rest, '(') {
        if depth == MAX_DEPTH {
            return Err(format!("`depends` is nested more than {MAX_DEPTH} deep"));
        }
        let needs = sequence(rest, depth + 1)?;
        return if eat(rest, ')') { Ok(needs) } else { Err("a bracket in `depends` is not closed".into()) };
    }
    let (name, after) = rest.split_at(rest.find(['+', ',', '(', ')']).unwrap_or(rest.len()));
    *rest = after;
    Ok(match owner(name)? {
        Owner::Core(version) => Needs { version: Some(version), ..Needs::default() },
        extension => Needs { extensions: [extension].into(), ..Needs::default() },
    })
}

fn eat(rest: &mut &str, punct: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(punct).inspect(|after| *rest = after).is_some()
}
