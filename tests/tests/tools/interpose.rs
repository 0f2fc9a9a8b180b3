//! `--interpose`: the tools see a program whose OpenCL library loads no layers.

use crate::{Outputs, calls_of, clforge};
use clforge_tests::{Run, built, c_program, our_loader};
use std::{ffi::OsStr, fs, path::Path, process::Command};

fn run(
    tool: &str,
    outputs: &Outputs,
    option: Option<&str>,
    program: &[&OsStr],
    variables: &[(&str, &Path)],
) -> Command {
    // The command takes the library from beside itself.
    our_loader();
    let mut command = clforge();
    command.args([tool, "--output"]).arg(outputs.path()).args(option).arg("--").args(program);
    // No other driver may stand in for the vendor's.
    command.env("OCL_ICD_VENDORS", outputs.path()).env_remove("LD_LIBRARY_PATH").envs(variables.iter().copied());
    command
}

/// Without the option the tool sees nothing, and says what to do. With it, it sees each call once.
#[track_caller]
fn is_seen_only_with(option: &str, program: &[&OsStr], variables: &[(&str, &Path)]) {
    let blind = run("trace", &Outputs::new(), None, program, variables).fail();
    assert!(blind.stderr.contains("no layer was loaded") && blind.stderr.contains("--interpose"), "{}", blind.stderr);
    for tool in ["trace", "profile", "check"] {
        let outputs = Outputs::new();
        let finished = run(tool, &outputs, Some(option), program, variables).finish();
        assert!(finished.stdout == blind.stdout && finished.stderr.contains("failed calls: 0"), "{finished:?}");
        if tool != "check" {
            assert_eq!(calls_of(&outputs.only_file(".cltrace"), "clGetDeviceIDs"), 1);
        }
    }
}

#[test]
fn a_vendors_library_is_displaced_however_the_program_finds_it() {
    let (build, vendor) = (Outputs::new(), built("-p clforge-idle --example idle_vendor"));
    let (folder, name) = (vendor.parent().unwrap(), vendor.file_name().unwrap());
    let named = format!("--interpose={}", vendor.display());
    let opener = c_program("finds_library.c", &build.path().join("opener"), &["-ldl"]);
    let linked = c_program("finds_library.c", &build.path().join("linked"), &["-DLINKED", vendor.to_str().unwrap()]);
    assert_eq!(Command::new(&linked).succeed().stdout, "devices: 1\n");

    is_seen_only_with(&named, &[linked.as_ref()], &[]);
    is_seen_only_with(&named, &[opener.as_ref(), vendor.as_ref()], &[]);
    is_seen_only_with(&named, &[opener.as_ref(), name], &[("LD_LIBRARY_PATH", folder)]);

    let subject = built("-p clforge-idle --example subject");
    let arguments = [subject.as_os_str(), "threads".as_ref(), "1".as_ref(), "1".as_ref()];
    is_seen_only_with("--interpose", &arguments, &[("CLFORGE_LIBRARY", &vendor)]);

    fs::copy(&vendor, build.path().join("libOpenCL.so.1")).unwrap();
    is_seen_only_with(
        "--interpose",
        &[opener.as_ref(), "libOpenCL.so.1".as_ref()],
        &[("LD_LIBRARY_PATH", build.path())],
    );
}

#[test]
fn a_library_that_is_missing_or_loads_layers_is_refused() {
    let refusal = |library: &Path| {
        let option = format!("--interpose={}", library.display());
        run("trace", &Outputs::new(), Some(&option), &["true".as_ref()], &[]).fail().stderr
    };
    assert!(refusal("libnone.so".as_ref()).contains("there is no library libnone.so"));
    assert!(refusal(&our_loader()).contains("loads layers by itself"));
}

#[test]
fn a_program_starts_from_a_temporary_folder_with_a_space_and_also_after_the_run() {
    let (outputs, vendor) = (Outputs::new(), built("-p clforge-idle --example idle_vendor"));
    let linked = c_program("finds_library.c", &outputs.path().join("linked"), &["-DLINKED", vendor.to_str().unwrap()]);
    let temporary = outputs.path().join("my files");
    fs::create_dir(&temporary).unwrap();
    let named = format!("--interpose={}", vendor.display());
    let script = ["sh".as_ref(), "-c".as_ref(), r#""$0" >&2 && env -0"#.as_ref(), linked.as_os_str()];
    let finished = run("trace", &outputs, Some(&named), &script, &[("TMPDIR", &temporary)]).succeed();
    assert!(finished.stderr.starts_with("devices: 1\n"), "{}", finished.stderr);

    // This is a child that the program has left behind.
    let variables = finished.stdout.split('\0').filter_map(|variable| variable.split_once('='));
    let late = Command::new(&linked).envs(variables).succeed();
    assert_eq!((&*late.stdout, &*late.stderr), ("devices: 1\n", ""));
}

#[test]
#[ignore = "needs gcc's libasan"]
fn a_program_with_address_sanitizer_starts() {
    let (outputs, vendor) = (Outputs::new(), built("-p clforge-idle --example idle_vendor"));
    let flags = ["-DLINKED", "-fsanitize=address", vendor.to_str().unwrap()];
    let linked = c_program("finds_library.c", &outputs.path().join("linked"), &flags);
    // Older sanitizers cannot start where the kernel randomises many bits of each address.
    let program = ["setarch".as_ref(), "-R".as_ref(), linked.as_os_str()];
    let named = format!("--interpose={}", vendor.display());
    assert_eq!(run("trace", &outputs, Some(&named), &program, &[]).succeed().stdout, "devices: 1\n");
}
