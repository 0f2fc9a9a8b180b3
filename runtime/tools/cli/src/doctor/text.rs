//! The report, for people.

use super::{
    problem::Kind,
    report::{Entry, Outcome, Report},
};
use clforge::printable;
use std::fmt::{self, Display, Formatter};

/// A line whose text may come from a file or a driver.
fn line(f: &mut Formatter, depth: usize, text: impl Display) -> fmt::Result {
    writeln!(f, "{}{}", "  ".repeat(depth), printable(&text.to_string()))
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.variables.is_empty() {
            writeln!(f, "Variables")?;
            self.variables.iter().try_for_each(|(name, value)| line(f, 1, format_args!("{name}={value}")))?;
            writeln!(f)?;
        }
        writeln!(f, "An application gets")?;
        let Outcome { file, loader, .. } = &self.application;
        let is_missing = self.application.has(Kind::NotFound);
        let file = file.as_deref().unwrap_or(if is_missing { "no library" } else { "the system's library" });
        match loader {
            Some(loader) => line(f, 1, format_args!("{file} ({loader})"))?,
            None => line(f, 1, file)?,
        }
        outcome(f, &self.application, !self.entries().any(|entry| entry.is_a_loss))?;

        section(f, "Drivers", &self.drivers)?;
        for driver in &self.unregistered {
            writeln!(f, "\nInstalled, but not registered")?;
            line(f, 1, driver.file.as_deref().unwrap_or_default())?;
            outcome(f, driver, true)?;
            line(f, 2, "No loader finds this driver. Write its path in a new .icd file in /etc/OpenCL/vendors.")?;
        }
        section(f, "Vendor libraries", &self.vendor_libraries)?;
        section(f, "Layers", &self.layers)?;
        if !self.remarks.is_empty() {
            writeln!(f, "\nRemarks")?;
            self.remarks.iter().try_for_each(|remark| line(f, 1, remark))?;
        }
        writeln!(f, "\n{}", if self.healthy { "OpenCL works." } else { "OpenCL needs attention." })?;
        self.exclusion
            .iter()
            .try_for_each(|setting| line(f, 0, format_args!("To leave out what crashes or hangs: {setting}")))
    }
}

fn section(f: &mut Formatter, title: &str, entries: &[Entry]) -> fmt::Result {
    if !entries.is_empty() {
        writeln!(f, "\n{title}")?;
    }
    for entry in entries {
        match entry.outcome.file.as_ref().or(entry.library.as_ref()) {
            Some(library) => line(f, 1, format_args!("{}: {library}", entry.origin))?,
            None => line(f, 1, &entry.origin)?,
        }
        outcome(f, &entry.outcome, entry.works())?;
    }
    Ok(())
}

/// The hardware is blamed for a platform with no device only if no other cause is known.
fn outcome(f: &mut Formatter, outcome: &Outcome, may_blame_hardware: bool) -> fmt::Result {
    for platform in &outcome.platforms {
        let devices = match platform.devices {
            0 if may_blame_hardware => {
                "no device: check its hardware, its kernel driver and your right to its device files".into()
            }
            0 => "no device".into(),
            1 => "1 device".into(),
            count => format!("{count} devices"),
        };
        line(f, 2, format_args!("{} ({}), {devices}", platform.name, platform.version))?;
    }
    match &outcome.problem {
        None if outcome.platforms.is_empty() => line(f, 2, "it starts")?,
        None => {}
        Some(problem) => {
            let is_harmless = matches!(problem.kind, Kind::Excluded | Kind::Duplicate);
            line(f, 2, format_args!("{}: {}", if is_harmless { "skipped" } else { "problem" }, problem.reason))?;
            if !problem.advice.is_empty() {
                line(f, 2, &problem.advice)?;
            }
        }
    }
    outcome.output.iter().try_for_each(|printed| line(f, 2, format_args!("it printed: {printed}")))
}
