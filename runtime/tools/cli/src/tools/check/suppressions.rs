//! The files of `--suppress`: on each line a kind of finding, and perhaps a pattern for where or what.

use super::{super::quoted, entries::Entry};
use anyhow::{Context, Result, bail};
use clforge::printable;
use clforge_findings::{Frame, Kind, rules};
use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use wildmatch::WildMatchPattern;

/// Only `*` is special. A `?` stands for a nameless function in a report.
type Pattern = WildMatchPattern<'*', '\0'>;

struct Suppression {
    kind: Pattern,
    pattern: Option<Pattern>,
    /// Its file and line.
    source: String,
    is_used: AtomicBool,
}

#[derive(Clone)]
pub struct Suppressions(Arc<[Suppression]>);

impl Suppressions {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let mut all = Vec::new();
        for file in files {
            all.extend(parse(file, &fs::read(file).with_context(|| format!("cannot read {}", quoted(file)))?)?);
        }
        Ok(Self(all.into()))
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        let mut is_covered = false;
        for suppression in self.0.iter().filter(|it| it.kind.matches(&entry.kind)) {
            if suppression
                .pattern
                .as_ref()
                .is_none_or(|pattern| subjects(entry).any(|subject| pattern.matches(&subject)))
            {
                suppression.is_used.store(true, Relaxed);
                is_covered = true;
            }
        }
        is_covered
    }

    /// A line for each one that has covered nothing.
    pub fn unused(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(|it| !it.is_used.load(Relaxed))
            .map(|it| format!("{}: this suppression matched nothing", it.source))
    }
}

fn parse(file: &Path, bytes: &[u8]) -> Result<Vec<Suppression>> {
    if bytes.starts_with(&[0xFF, 0xFE]) || bytes.starts_with(&[0xFE, 0xFF]) || bytes.contains(&0) {
        bail!("{} is UTF-16, or no text: save it as UTF-8", quoted(file));
    }
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let mut suppressions = Vec::new();
    for (index, line) in text.split(['\n', '\r']).enumerate() {
        let (line, source) = (line.trim_start_matches('\u{feff}'), format!("{}:{}", quoted(file), index + 1));
        // A `#` that follows a word is part of an object's name.
        let starts_comment = |&(at, _): &(usize, _)| line[..at].chars().next_back().is_none_or(char::is_whitespace);
        let line = line[..line.match_indices('#').find(starts_comment).map_or(line.len(), |(at, _)| at)].trim();
        if line.contains(char::REPLACEMENT_CHARACTER) {
            bail!("{source}: this line is not UTF-8");
        } else if line.is_empty() {
            continue;
        }
        let (kind, pattern) = line.split_once(|c: char| c.is_whitespace() || c == ':').unwrap_or((line, ""));
        let (kind_pattern, pattern) = (Pattern::new(kind), pattern.trim());
        let kinds = Kind::NAMES.iter().copied().chain(rules::KINDS.iter().map(|kind| kind.0));
        if !kinds.clone().any(|known| kind_pattern.matches(known)) {
            bail!(
                "{source}: `{}` is no kind of finding. The kinds are: {}",
                printable(kind),
                kinds.collect::<Vec<_>>().join(", ")
            );
        }
        let pattern = if pattern.is_empty() { None } else { Some(Pattern::new(pattern)) };
        suppressions.push(Suppression { kind: kind_pattern, pattern, source, is_used: false.into() });
    }
    Ok(suppressions)
}

/// All that a pattern can match: the title, the command, a name in backticks, and each frame's function, file and module.
fn subjects(entry: &Entry) -> impl Iterator<Item = String> {
    let quoted_names = [&entry.title, &entry.detail].into_iter().flat_map(|text| text.split('`').skip(1).step_by(2));
    let words = [&*entry.title].into_iter().chain(entry.command.as_deref()).chain(quoted_names).map(String::from);
    words.chain(entry.stack.iter().flat_map(frame_subjects))
}

fn frame_subjects(frame: &Frame) -> Vec<String> {
    let mut subjects = Vec::new();
    if let Some(function) = &frame.function {
        subjects.extend([function, function.split('(').next().unwrap_or(function)].map(String::from));
    }
    for (path, line) in [(&frame.file, frame.line), (&frame.module, None)] {
        let Some(path) = path else { continue };
        // Any end of a path names it, as `blur.c` and `src/blur.c` do.
        for start in [0].into_iter().chain(path.match_indices(['/', '\\']).map(|(at, _)| at + 1)) {
            subjects.push(path[start..].into());
            subjects.extend(line.map(|line| format!("{}:{line}", &path[start..])));
        }
    }
    subjects
}
