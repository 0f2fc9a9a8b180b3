//! The trace as a file: an old one, a damaged one, and one that cannot grow.

use crate::{Outputs, clforge, show, trace::counted_calls};
use clforge_tests::{Run, root};
use std::{fs, os::unix::process::CommandExt};

const BLOCK: usize = 64 << 10;

/// Users keep their traces. Never replace these files: add one for each new version of the format.
#[test]
fn traces_of_every_format_open() {
    for name in ["1.calls", "1.times", "2.calls", "2.times"] {
        let sample = root().join(format!("tests/data/format-{name}.cltrace"));
        assert_eq!(show(&sample, &[]), fs::read_to_string(sample.with_extension("txt")).unwrap());
    }
}

fn show_altered(alter: impl FnOnce(&mut Vec<u8>), options: &[&str]) -> clforge_tests::Finished {
    let (mut bytes, file) =
        (fs::read(root().join("tests/data/format-1.calls.cltrace")).unwrap(), tempfile::NamedTempFile::new().unwrap());
    alter(&mut bytes);
    fs::write(&file, bytes).unwrap();
    clforge().arg("show").arg(file.path()).args(options).finish()
}

#[test]
fn a_command_that_has_changed_since_the_recording_is_shown_as_numbers() {
    let rename = |bytes: &mut Vec<u8>| {
        let place = bytes.windows(8).position(|window| window == b"arg_size").unwrap();
        bytes[place] = b'A';
    };
    let text = show_altered(rename, &["--command=clSetKernelArg"]).stdout;
    assert!(text.contains("arg_index=0x1, Arg_size=0x2, arg_value=<12ab>) = CL_SUCCESS"), "{text}");
}

#[test]
fn what_is_no_trace_of_ours_is_refused_with_the_reason() {
    assert!(show_altered(Vec::clear, &[]).stderr.contains("not a clforge trace"));
    assert!(show_altered(|bytes| bytes[8] = 3, &[]).stderr.contains("has format 3"));
    assert!(show_altered(|bytes| bytes.truncate(1000), &[]).stderr.contains("header is damaged"));
}

#[test]
fn random_damage_never_gives_a_panic_or_bad_json() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..150 {
        let damage = |bytes: &mut Vec<u8>| {
            for _ in 0..random.usize(1..6) {
                let place = random.usize(BLOCK..bytes.len());
                bytes[place] = random.u8(..);
            }
        };
        let finished = show_altered(damage, &["--format=json"]);
        assert!(matches!(finished.status.code(), Some(0 | 1)), "{}", finished.stderr);
        crate::json_lines(&finished.stdout);
    }
}

/// Damage to format 2 fails its checksum and goes no further, but a chunk that the file ends in is not checked.
#[test]
fn random_records_of_format_2_never_give_a_panic_or_bad_json() {
    let (whole, mut random) =
        (fs::read(root().join("tests/data/format-2.calls.cltrace")).unwrap(), fastrand::Rng::with_seed(8));
    let records = whole[..whole.len() - 24].windows(4).rposition(|window| window == b"CLTC").unwrap() + 24;
    for _ in 0..150 {
        let damage = |bytes: &mut Vec<u8>| {
            *bytes = whole[..whole.len() - 25].to_vec();
            for _ in 0..random.usize(1..4) {
                let place = random.usize(records..bytes.len());
                bytes[place] = random.u8(..);
            }
        };
        let finished = show_altered(damage, &["--format=json"]);
        assert_eq!(finished.status.code(), Some(1), "{}", finished.stderr);
        crate::json_lines(&finished.stdout);
    }
}

#[test]
fn a_damaged_trace_gives_what_is_readable_and_says_so() {
    let outputs = Outputs::new();
    outputs.subject("trace", &["threads", "1", "10000"]).succeed();
    let file = outputs.only_file(".cltrace");
    let (whole, calls) = (fs::read(&file).unwrap(), show(&file, &[]).lines().count());

    let (middle, end_record) = (whole.len() / 2, whole.len() - 24);
    let overwritten = [&whole[..middle], &[0xFF; 4], &whole[middle + 4..]].concat();
    let with_junk = [&whole[..], &[0xFF; 100]].concat();
    for (damaged, cause, lost) in [
        (&whole[..end_record], "it is cut off before its end record", 0..1),
        (&whole[..middle], "it is cut off before its end record", calls * 4 / 10..calls * 6 / 10),
        (&overwritten, "blocks are missing (1); it is damaged at byte ", 1..calls / 2),
        (&with_junk, "it is damaged at byte ", 0..1),
    ] {
        fs::write(&file, damaged).unwrap();
        let finished = clforge().arg("show").arg(&file).fail();
        assert!(finished.stderr.contains(&format!("the trace is incomplete: {cause}")), "{}", finished.stderr);
        assert!(
            lost.contains(&(calls - finished.stdout.lines().count())) && !finished.stdout.contains("did not return")
        );
    }

    // A kill can cut the write of a block short. The command then appends the whole block, from the live file.
    let first_chunk = whole.windows(4).position(|window| window == b"CLTC").unwrap();
    fs::write(&file, [&whole[..first_chunk + 500], &whole[first_chunk..]].concat()).unwrap();
    assert_eq!(counted_calls(&file), (vec![10_000], None));

    // So can the exit, for a thread that is writing a longer copy of its block.
    let mut longer = whole[first_chunk..first_chunk + 500].to_vec();
    longer[20..24].copy_from_slice(&(BLOCK as u32).to_le_bytes());
    fs::write(&file, [whole, longer].concat()).unwrap();
    assert_eq!(counted_calls(&file), (vec![10_000], None));
}

#[test]
fn when_the_file_cannot_grow_recording_stops_with_one_message_and_the_program_goes_on() {
    let outputs = Outputs::new();
    let mut command = outputs.subject("trace", &["threads", "4", "50000"]);
    let limit = libc::rlimit { rlim_cur: 1 << 20, rlim_max: 1 << 20 };
    // SAFETY: `setrlimit` may be called after a fork.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    assert_eq!(command.fail().stderr.matches("recording stopped: file too large, while writing").count(), 1);
    let (calls, damage) = counted_calls(&outputs.only_file(".cltrace"));
    assert!(calls.iter().sum::<u64>() > 10_000 && damage.unwrap().contains("recording stopped early"));
}

#[test]
fn reading_a_trace_needs_no_layer_kit() {
    let tree = ["tree", "--offline", "--package=clforge-cli", "--edges=normal", "--prefix=none", "--format={lib} {f}"];
    let tree = clforge_tests::cargo(root()).args(tree).succeed().stdout;
    let features: Vec<_> =
        tree.lines().find_map(|line| line.strip_prefix("clforge ")).unwrap().split([',', ' ']).collect();
    assert!(features.contains(&"meta") && !features.contains(&"layer"), "{tree}");
}
