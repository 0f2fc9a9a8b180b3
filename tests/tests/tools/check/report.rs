//! The report: its stored form, its JSON, and suppressions.

use super::{check, findings, report};
use crate::{AWKWARD, awkward_variables};
use clforge_tests::{Finished, Run, root};
use std::{fs, path::Path};

/// Reports the stored sample, which has each kind of record.
fn sample(folder: &Path, suppressions: &[u8]) -> Finished {
    fs::write(folder.join("suppressions"), suppressions).unwrap();
    let mut command = check(folder);
    command.current_dir(folder).args(["--suppress", "suppressions", "--read"]);
    command.arg(root().join("tests/data/format-1.check.jsonl")).finish()
}

#[test]
fn the_stored_sample_reads_as_it_did() {
    let (folder, data) = (tempfile::tempdir().unwrap(), root().join("tests/data"));
    let finished = sample(folder.path(), b"");
    assert_eq!(
        (finished.status.code(), finished.stderr),
        (Some(1), fs::read_to_string(data.join("format-1.check.txt")).unwrap())
    );
    let expected: serde_json::Value =
        serde_json::from_slice(&fs::read(data.join("format-1.check.json")).unwrap()).unwrap();
    assert_eq!(report(folder.path()), expected);
}

#[test]
fn records_that_are_cut_damaged_or_newer_are_never_called_clean() {
    let folder = tempfile::tempdir().unwrap();
    let read = |records: &str| {
        fs::write(folder.path().join("records"), records).unwrap();
        check(folder.path()).arg("--read").arg(folder.path().join("records")).finish()
    };
    let (header, end) =
        (r#"{"process":{"version":1,"program":"app","pid":7}}"#, r#"{"counts":{"has_exited":true,"counts":[0]}}"#);
    assert!(read(&format!("\u{feff}{header}\r\n\r\n{end}\r\n")).status.success());
    for (records, message) in [
        (format!("{header}\n"), "leaks were not looked for"),
        (format!("{header}\n{{\"finding\":{{\"id\n{end}\n"), "line 2 of "),
        (format!("{}\n{end}\n", header.replace(":1,", ":2,")), "has version 2 of the format"),
        (format!("{header}\n{end}\n{header}\n{end}\n"), "starts a second process"),
        (String::new(), "does not start as"),
    ] {
        let finished = read(&records);
        assert!(finished.status.code() == Some(1) && finished.stderr.contains(message), "{}", finished.stderr);
    }
}

#[test]
fn a_suppression_covers_its_kind_at_its_place() {
    let folder = tempfile::tempdir().unwrap();
    for (line, suppressed) in [
        ("leak", 1001),
        ("leak:two_steps", 1000),
        ("leak  blur.c:10  # the pipeline's", 1000),
        ("leak src/blur.c", 1001),
        ("leak clCreateBuffer", 1),
        ("leak buffer#1*", 1),
        ("argument-* stage", 3),
        ("unset-user-event clFinish", 1),
        ("* app::Filter::run", 3),
        ("leak blur.c:1", 0),
        ("leak two", 0),
        ("double-release two_steps", 0),
    ] {
        let stderr = sample(folder.path(), line.as_bytes()).stderr;
        assert_eq!(report(folder.path())["summary"]["suppressed"], suppressed, "{line}");
        assert_eq!(stderr.contains("suppressions:1: this suppression matched nothing"), suppressed == 0, "{line}");
    }
}

#[test]
fn suppressions_are_read_as_people_save_them_and_only_errors_fail_the_run() {
    let folder = tempfile::tempdir().unwrap();
    for text in
        ["leak\nargument-unset\n", "\u{feff}# known\r\n\r\n  leak \t\r\nargument-unset *", "leak\rargument-unset\r"]
    {
        assert!(sample(folder.path(), text.as_bytes()).status.success(), "{text:?}");
        let severities: Vec<_> = findings(folder.path()).iter().map(|it| it["severity"].clone()).collect();
        assert_eq!(severities, ["warning", "note", "warning"]);
    }
}

#[test]
fn bad_options_are_refused_before_the_run() {
    let folder = tempfile::tempdir().unwrap();
    for (bytes, message) in [
        (&b"leak\r\n\r\nleek main"[..], "suppressions:3: `leek` is no kind of finding"),
        (b"# caf\xe9\nleak caf\xe9", "suppressions:2: this line is not UTF-8"),
        (b"\xff\xfel\0e\0a\0k\0", "is UTF-16"),
    ] {
        let finished = sample(folder.path(), bytes);
        assert!(finished.status.code() == Some(1) && finished.stderr.contains(message), "{}", finished.stderr);
    }
    for option in ["--suppress", "--json"] {
        let finished = crate::clforge().args(["check", option, "/no/such/file", "echo", "ran"]).fail();
        assert!(finished.stdout.is_empty() && finished.stderr.contains("/no/such/file"), "{}", finished.stderr);
    }
}

#[test]
fn json_replaces_neither_a_program_nor_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let run = |contents: &str, arguments: &[&str]| {
        fs::write(folder.path().join("file"), contents).unwrap();
        let mut command = crate::clforge();
        let stderr = command.current_dir(&folder).args(["check", "--json", "./file"]).args(arguments).fail().stderr;
        let is_kept = fs::read_to_string(folder.path().join("file")).unwrap() == contents;
        assert_eq!(stderr.contains("--json would replace it"), is_kept, "{stderr}");
        is_kept
    };
    assert!(run("#!/bin/sh\n", &["true"]) && run("\x7fELF", &["true"]));
    assert!(run("records", &["--read", "file"]) && run("leak", &["--suppress", "file", "true"]));
    assert!(run("the program's input", &["cat", "file"]) && !run("an older report", &["true"]));

    let in_shell = |redirected: &str| {
        fs::write(folder.path().join("file"), "earlier\n").unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(&folder).arg("-c").arg(format!(r#""$0" check --json {redirected}"#));
        shell.arg(crate::clforge().get_program()).fail();
        fs::read_to_string(folder.path().join("file")).unwrap()
    };
    assert_eq!(in_shell("file cat < file"), "earlier\n");
    assert!(in_shell("/dev/stdout echo output >> file").starts_with("earlier\noutput\n{\n"));
}

#[test]
fn the_leaks_of_a_killed_process_take_two_lines_each() {
    let folder = tempfile::tempdir().unwrap();
    let records = fs::read_to_string(root().join("tests/data/format-1.check.jsonl")).unwrap();
    fs::write(folder.path().join("records"), records.replace(r#""has_exited":true"#, r#""has_exited":false"#)).unwrap();
    let stderr = check(folder.path()).arg("--read").arg(folder.path().join("records")).finish().stderr;
    let leaks = stderr.lines().skip_while(|line| !line.starts_with("warning: leak"));
    let starts: Vec<_> = leaks.map(|line| line.split_whitespace().next().unwrap()).collect();
    assert_eq!(starts, ["warning:", "The", "at", "warning:", "at", "clforge", "clforge"], "{stderr}");
}

#[test]
fn json_says_when_nothing_was_checked_and_a_full_disk_fails_the_run() {
    let folder = tempfile::tempdir().unwrap();
    check(folder.path()).arg("true").fail();
    assert_eq!(report(folder.path())["is_complete"], false);
    let run = |json: &Path| {
        crate::clforge()
            .args(["check", "--json"])
            .args([json, &AWKWARD])
            .arg("threads")
            .envs(awkward_variables())
            .finish()
    };
    assert!(run(&folder.path().join("report.json")).status.success());
    assert_eq!(report(folder.path())["is_complete"], true);
    let full = run(Path::new("/dev/full"));
    assert!(full.status.code() == Some(1) && full.stderr.contains("cannot write /dev/full"), "{}", full.stderr);
}

#[test]
fn the_manual_names_each_kind() {
    let manual = fs::read_to_string(root().join("docs/check.md")).unwrap();
    for kind in clforge_findings::Kind::NAMES {
        assert!(manual.contains(&format!("| `{kind}` |")), "{kind}");
    }
}
