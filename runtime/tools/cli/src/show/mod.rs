//! `clforge show`: a trace as lines, as a timeline or as statistics.

mod lines;
mod summary;
mod timeline;

use crate::tools::say;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clforge::{
    print::{Printer, Syntax},
    printable,
    sys::meta::Command,
};
use clforge_cltrace::{Event, FILE_MAGIC, Header, Reader, Record, ShortNames, topic};
use serde_json::json;
use std::{
    collections::BTreeSet,
    env,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};
pub use summary::Summary;
use timeline::Timeline;

/// How much output is gathered before it is written.
const OUTPUT_BUFFER: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// *.cltrace files, from `clforge trace` or `clforge profile`. With `-`, or a pipe, the trace is read from there
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Text and JSON have one line for each call
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Print each command's and each kernel's statistics instead
    #[arg(long)]
    summary: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// A timeline for ui.perfetto.dev
    Perfetto,
}

#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only this command, or with a final `*`, those that start so. May be repeated
    #[arg(long = "command", value_name = "NAME")]
    commands: Vec<String>,
    /// Only the calls that failed, or never returned
    #[arg(long)]
    failed: bool,
}

impl Filter {
    /// Tells whether to keep a record.
    fn for_trace(&self, header: &Header) -> Result<impl Fn(&Record) -> bool + use<>> {
        let mut is_kept = vec![self.commands.is_empty(); header.commands.len()];
        for pattern in &self.commands {
            let fits = |name: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
            ensure!(header.commands.iter().any(|command| fits(&command.name)), "no command is named {pattern:?}");
            is_kept.iter_mut().zip(&header.commands).for_each(|(is_kept, command)| *is_kept |= fits(&command.name));
        }
        let only_failed = self.failed;
        Ok(move |record: &Record| match record {
            Record::Call(call) => is_kept[call.command] && (call.has_failed() || !only_failed),
            Record::Device(span) => is_kept[span.command] && !only_failed,
            Record::Unfinished(call) => is_kept[call.command],
            Record::Entered(_) | Record::Note(_) => false,
        })
    }
}

/// What the formats print with.
struct RecordPrinter<'a> {
    to: Printer<'a, ShortNames>,
    header: &'a Header,
    /// For each of the trace's commands, ours, if its arguments can be decoded.
    known: &'a [Option<Command>],
}

pub fn run(options: Options) -> Result<ExitCode> {
    let Options { files, format, summary, filter } = &options;
    ensure!(!(*summary && *format == Format::Perfetto), "a summary is text or JSON");
    let (mut stdout, mut is_incomplete) = (io::stdout().lock(), false);
    let mut printing = Printing::new(*format, files.len());
    for file in files {
        let damage = if *summary {
            Summary::read(file, filter).and_then(|(summary, damage)| {
                let separator = if files.len() > 1 && *format == Format::Text { "\n" } else { "" };
                write!(
                    stdout,
                    "{}{separator}",
                    if *format == Format::Text { summary.table() } else { summary.json() }
                )?;
                Ok(damage)
            })
        } else {
            printing.add(file, filter, &mut stdout)
        };
        // One bad file must not hide the others.
        match damage {
            Ok(None) => continue,
            Ok(Some(damage)) => say(&format!("clforge: {}: {damage}\n", name_of(file))),
            Err(error) if is_broken_pipe(&error) => return Err(error),
            Err(error) => say(&format!("clforge: {}\n", printable(&format!("{error:#}")))),
        }
        is_incomplete = true;
    }
    printing.end(&mut stdout)?;
    Ok(u8::from(is_incomplete).into())
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn name_of(file: &Path) -> String {
    printable(&file.to_string_lossy())
}

fn open(file: &Path) -> Result<Reader> {
    let reader = if file == Path::new("-") {
        spooled(io::stdin().lock())
    } else if file.is_file() {
        Reader::open(file)
    } else {
        File::open(file).and_then(spooled)
    };
    reader.with_context(|| name_of(file))
}

/// Merging a trace's streams needs seeking, so a pipe is copied to a temporary file first.
fn spooled(mut pipe: impl Read) -> io::Result<Reader> {
    let name_folder =
        |error: io::Error| io::Error::other(format!("no copy can be made in {}: {error}", env::temp_dir().display()));
    let (mut copy, mut start) = (tempfile::tempfile().map_err(name_folder)?, Vec::new());
    pipe.by_ref().take(FILE_MAGIC.len() as u64).read_to_end(&mut start)?;
    // What is no trace may have no end.
    if start == FILE_MAGIC {
        io::copy(&mut start.chain(pipe), &mut copy)?;
    }
    Reader::new(copy, None)
}

/// A value as JSON that cannot command a terminal.
fn json_text(value: &serde_json::Value) -> String {
    escape_json(&value.to_string())
}

/// JSON libraries leave such characters as U+009B and U+202E as they are. They can only be in strings, where any
/// character may be written as an escape.
fn escape_json(json: &str) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        if character < '\x7f' {
            escaped.push(character);
        } else {
            let mut quoted = String::new();
            Printer { out: &mut quoted, syntax: Syntax::Json, names: &mut () }.word(&character.to_string());
            escaped += quoted.trim_matches('"');
        }
    }
    escaped
}

/// Prints all that can be read of a trace, and returns what is missing from it, if anything is.
pub fn print(file: &Path, format: Format, filter: &Filter, output: &mut dyn Write) -> Result<Option<String>> {
    let mut printing = Printing::new(format, 1);
    let damage = printing.add(file, filter, output)?;
    printing.end(output)?;
    Ok(damage)
}

/// The printing of some traces, one after another.
struct Printing {
    format: Format,
    /// Whether each trace's lines follow one that names its process.
    has_headings: bool,
    /// The timeline of the trace that was printed last. All traces go in one document.
    timeline: Option<Timeline>,
    buffer: String,
}

impl Printing {
    fn new(format: Format, traces: usize) -> Self {
        Self { format, has_headings: traces > 1, timeline: None, buffer: String::new() }
    }

    fn add(&mut self, file: &Path, filter: &Filter, output: &mut dyn Write) -> Result<Option<String>> {
        let reader = open(file)?;
        let (is_kept, known) = (filter.for_trace(&reader.header)?, reader.header.known_commands());
        let syntax = if self.format == Format::Text { Syntax::Text } else { Syntax::Json };
        self.begin(file, &reader.header);

        let (Self { timeline, buffer, .. }, mut names, mut unseen) = (self, ShortNames::default(), BTreeSet::new());
        let damage = reader.read(|header, event: Event| {
            // Names must not depend on the filter.
            names.observe(&event, &known);
            if is_kept(&event.record) {
                let to = Printer { out: buffer, syntax, names: &mut names };
                let mut printer = RecordPrinter { to, header, known: &known };
                match (&mut *timeline, syntax) {
                    (Some(timeline), _) => timeline.add(&mut printer, &event),
                    (None, Syntax::Text) => printer.text_line(&event),
                    (None, _) => printer.json_line(&event),
                }
            } else if let Record::Note(note) = event.record
                && note.topic == topic::UNSEEN.as_bytes()
            {
                unseen.insert(printable(&String::from_utf8_lossy(note.bytes)));
            }
            if buffer.len() >= OUTPUT_BUFFER {
                output.write_all(buffer.as_bytes())?;
                buffer.clear();
            }
            Ok(())
        })?;
        output.write_all(std::mem::take(buffer).as_bytes()).and_then(|()| output.flush())?;
        if !unseen.is_empty() {
            let functions = Vec::from_iter(unseen).join(", ");
            say(&format!(
                "clforge: {}: no layer can see these functions, so any calls of them are missing: {functions}\n",
                name_of(file)
            ));
        }
        Ok(damage)
    }

    fn begin(&mut self, file: &Path, header: &Header) {
        let Header { program, pid, .. } = header;
        match self.format {
            Format::Perfetto => {
                self.buffer +=
                    if self.timeline.is_none() { "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" } else { ",\n" };
                self.timeline = Some(Timeline::begin(header, &mut self.buffer));
            }
            _ if !self.has_headings => {}
            Format::Text => self.buffer += &format!("# {} ({pid}), from {}\n", printable(program), name_of(file)),
            Format::Json => {
                self.buffer +=
                    &(json_text(&json!({"file": file.to_string_lossy(), "program": program, "pid": pid})) + "\n")
            }
        }
    }

    fn end(self, output: &mut dyn Write) -> io::Result<()> {
        if self.timeline.is_some() {
            output.write_all(b"\n]}\n")?;
        }
        output.flush()
    }
}
