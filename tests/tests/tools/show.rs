//! What `clforge show` makes of arguments, of pipes and several files, and of files made to trouble it.

use crate::{Outputs, clforge, json_lines, show};
use clforge_cltrace::{Reader, Record};
use clforge_tests::{Run, root};
use serde_json::{Value, json};
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::PathBuf, process::Command};

fn sample(name: &str) -> PathBuf {
    root().join(format!("tests/data/format-{name}.cltrace"))
}

#[test]
fn regions_levels_numbers_and_the_facts_of_failures_are_shown() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "details").succeed();
    let file = outputs.only_file(".cltrace");
    let text = show(&file, &["--command=clSetKernelArg", "--command=clEnqueueFillImage"]) + &show(&file, &["--failed"]);
    for expected in [
        "buffer_create_info={origin=5, size=6}",
        "kernel=kernel#2(step), arg_index=0, arg_size=8, arg_value=buffer#1)",
        "arg_index=1, arg_size=4, arg_value=1.5)",
        "arg_index=1, arg_size=2, arg_value=<0000>)",
        "arg_index=2, arg_size=16, arg_value=[-1, 2, 3])",
        "arg_index=4, arg_size=4, arg_value=<0000c03f>)",
        "image=image#1, fill_color=<ffffffff020000000300000063000000>, origin=[1, 2, 3], region=[5, 6, 7]",
        "origin=[1, 2, 3, 4], region=[5, 6, 7]",
        "binary_status=[CL_INVALID_BINARY]) = CL_INVALID_BINARY",
        "size=64, alignment=0) = NULL (",
    ] {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }

    let calls = json_lines(&show(&file, &["--format=json"]));
    let argument = |is_wanted: fn(&Value) -> bool, name: &str| {
        calls.iter().map(|call| &call["arguments"]).find(|arguments| is_wanted(arguments)).unwrap()[name].clone()
    };
    // This `ulong` equals a buffer's handle.
    assert!(argument(|arguments| arguments["arg_index"] == 3, "arg_value").is_u64());
    assert!(argument(|arguments| arguments["count"] == 2, "strings") == json!(["a".repeat(3 << 20), "end"]));
}

#[test]
fn calls_that_the_program_orders_are_in_that_order_whatever_the_clocks_say() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "turns").succeed();
    let mut made = Vec::new();
    let damage = Reader::open(&outputs.only_file(".cltrace")).unwrap().read(|header, event| {
        if let Record::Call(call) = event.record
            && header.commands[call.command].name == "clCreateBuffer"
        {
            made.push((event.stamp.order, call.arguments().nth(2).unwrap().bits));
        }
        Ok(())
    });
    assert!(damage.unwrap().is_none() && made.is_sorted_by(|earlier, later| earlier.0 < later.0));
    assert!(made.iter().map(|(_, size)| *size).eq(1..=400));
}

#[test]
fn each_release_names_its_own_buffer_although_threads_reuse_addresses() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "threads").succeed();
    let mut last_made = std::collections::HashMap::new();
    let options = ["--format=json", "--command=clCreateBuffer", "--command=clReleaseMemObject"];
    for call in json_lines(&show(&outputs.only_file(".cltrace"), &options)) {
        match last_made.remove(&call["thread"].as_u64()) {
            Some(made) => assert_eq!(call["arguments"]["memobj"], made),
            None => _ = last_made.insert(call["thread"].as_u64(), call["result"].clone()),
        }
    }
}

#[test]
fn a_trace_is_read_from_a_pipe() {
    for (name, file) in [("1.calls", "-"), ("2.calls", "/dev/stdin")] {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"cat "$1" | "$0" show "$2""#]).arg(clforge().get_program()).arg(sample(name)).arg(file);
        assert_eq!(shell.succeed().stdout, show(&sample(name), &[]));
    }
    assert!(clforge().args(["show", "/dev/zero"]).fail().stderr.contains("not a clforge trace"));
    let stderr = clforge().args(["show", "/dev/zero"]).env("TMPDIR", "/absent").fail().stderr;
    assert!(stderr.contains("no copy can be made in /absent: "), "{stderr}");
}

#[test]
fn several_files_are_shown_in_turn_and_a_bad_one_hides_none() {
    let files = [sample("1.calls"), sample("none"), sample("2.calls")];
    let shown = |format| clforge().args(["show", format]).args(&files).fail();
    let lines = show(&files[0], &[]).lines().count() + show(&files[2], &[]).lines().count();
    let text = shown("--format=text");
    assert!(text.stderr.contains("format-none.cltrace: No such file"));
    assert_eq!((text.stdout.lines().count(), text.stdout.matches("), from /").count()), (lines + 2, 2));
    assert_eq!(json_lines(&shown("--format=json").stdout).iter().filter(|line| line["file"].is_string()).count(), 2);
    let timeline: Value = serde_json::from_str(&shown("--format=perfetto").stdout).unwrap();
    assert_eq!(timeline["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").count(), lines);
}

#[test]
fn the_hint_runs_as_printed_whatever_the_folders_name() {
    for folder in [&b"-dash"[..], b"caf\xe9 '\x1b"] {
        let (outputs, mut command) = (Outputs::new(), clforge());
        command.current_dir(outputs.path()).arg("trace").arg(OsStr::from_bytes(&[b"--output=", folder].concat()));
        let stderr = command.arg(&*crate::AWKWARD).arg("threads").envs(crate::awkward_variables()).succeed().stderr;
        let arguments = stderr.lines().find_map(|line| line.split_once("run: clforge ")).unwrap().1;
        let mut shell = Command::new("bash");
        shell.current_dir(outputs.path()).args(["-c", &format!("\"$0\" {arguments}")]).arg(clforge().get_program());
        assert!(shell.succeed().stdout.contains("clCreateBuffer") && !stderr.contains('\x1b'));
    }
}

#[test]
fn no_format_lets_a_files_text_command_the_terminal() {
    let (mut bytes, file) = (fs::read(sample("1.times")).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let name = bytes.windows(11).position(|window| window == br#""program":""#).unwrap() + 11;
    bytes[name..name + 5].copy_from_slice("\u{9b}\u{202e}".as_bytes());
    fs::write(&file, bytes).unwrap();
    for options in [&["--summary"][..], &["--summary", "--format=json"], &["--format=perfetto"]] {
        let text = show(file.path(), options);
        assert!(text.contains("202e") && !text.contains(['\u{9b}', '\u{202e}']), "{options:?}");
    }
}

#[test]
fn a_vast_hole_after_a_trace_is_not_read() {
    for name in ["1.calls", "2.calls"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::copy(sample(name), &file).and_then(|_| file.as_file().set_len(1 << 40)).unwrap();
        let finished = clforge().arg("show").arg(file.path()).fail();
        assert!(finished.stdout == show(&sample(name), &[]) && finished.stderr.contains("damaged at byte"));
    }
}

#[test]
fn a_kernel_that_is_named_again_and_again_keeps_one_name() {
    let (mut bytes, file) = (fs::read(sample("1.calls")).unwrap(), tempfile::NamedTempFile::new().unwrap());
    // A label is its kind, a time, the kernel's address, and its name.
    let end = bytes.windows(6).position(|window| window == b"\x01\x04idle").unwrap() + 6;
    let start = bytes[..end - 12].windows(2).rposition(|window| window == [1, 1]).unwrap();
    let (label, length_field) = (bytes[start..end].to_vec(), (64 << 10) + 12);
    bytes.splice(end..end, label.repeat(100));
    let length = u32::from_le_bytes(bytes[length_field..][..4].try_into().unwrap()) + 100 * label.len() as u32;
    bytes[length_field..][..4].copy_from_slice(&length.to_le_bytes());
    fs::write(&file, bytes).unwrap();
    assert!(show(file.path(), &[]).contains("kernel=kernel#1(idle), arg_index=0"));
}
