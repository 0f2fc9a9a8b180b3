//! Programs that use each part of OpenCL replay with the results that they had.

use crate::{Bench, assert_has, replay};
use clforge_tests::{Run, built};
use std::{fs, os::unix::fs::PermissionsExt, process::Command};

/// Each program, its scene, and how many launches and reads that has.
const SCENES: [(&str, &str, u32, u32); 28] = [
    ("memory", "transfers", 0, 3),
    ("memory", "sub_buffers", 1, 1),
    ("memory", "maps", 1, 2),
    ("memory", "host_memory", 2, 2),
    ("memory", "images", 1, 4),
    ("memory", "shared_memory", 1, 2),
    ("memory", "churn", 20, 20),
    ("memory", "padding", 0, 8),
    ("memory", "failed_calls", 2, 1),
    ("stores", "between_launches", 6, 1),
    ("stores", "late_in_a_large_buffer", 1, 21),
    ("stores", "beside_a_launch", 1, 1),
    ("stores", "for_a_clone", 1, 1),
    ("stores", "before_a_threads_first_call", 1, 1),
    ("stores", "in_an_image", 0, 1),
    ("order", "late_reads", 5, 5),
    ("order", "relay", 2, 3),
    ("order", "read_into_map", 1, 2),
    ("order", "user_events", 2, 2),
    ("order", "out_of_order", 1, 1),
    ("order", "failed_event", 0, 1),
    ("order", "blocked_thread", 0, 1),
    ("order", "threads", 400, 201),
    ("programs", "linked", 1, 1),
    ("programs", "binary", 1, 1),
    ("programs", "kernels", 4, 3),
    ("programs", "build_callback", 1, 1),
    ("mistakes", "correct", 7, 1),
];

#[test]
#[ignore = "needs PoCL, ocl-icd's headers, and Intel's CPU runtime in CLFORGE_INTEL_ICD"]
fn every_scene_replays_on_both_drivers_and_has_no_finding() {
    let bench = Bench::new();
    for (program, scene, launches, reads) in SCENES {
        let (file, counts) =
            (bench.scene(program, scene), format!("launches: {launches}, reads compared: {reads}. No difference"));
        for options in [&["--tolerance", "0"][..], &["--device", "intel"], &["--check"]] {
            let finished = bench.with_intel(&mut replay(&file, options)).finish();
            assert!(
                finished.status.success() && finished.stdout.contains(&counts),
                "{scene} {options:?}: {finished:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn included_files_are_in_the_capture() {
    let bench = Bench::new();
    let folder = bench.path("headers");
    fs::create_dir_all(folder.join("inner")).unwrap();
    fs::write(
        folder.join("more.h"),
        "\u{FEFF}#pragma once\r\n#include \"inner/a.h\"\r\nint more(void) { return MORE; }",
    )
    .unwrap();
    fs::write(folder.join("inner/a.h"), "#ifndef A\n#define A\n#include \"b.h\"\n#endif\n").unwrap();
    fs::write(folder.join("inner/b.h"), "#include \"a.h\"\n#define MORE 42 // no line break follows").unwrap();
    let file = bench.capture(|command| {
        command.arg(bench.program("programs")).arg("includes").arg(format!("-I {}", folder.display()))
    });
    fs::remove_dir_all(folder).unwrap();
    assert_has(&replay(&file, &[]).succeed().stdout, "reads compared: 1. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn a_file_that_a_macro_names_is_in_the_capture_or_fails_it() {
    let bench = Bench::new();
    let folder = bench.path("headers");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("first.h"), "#define TENS 40\n").unwrap();
    fs::write(folder.join("second.h"), "#define ONES 2\n").unwrap();
    let options = format!("-I {} -D FIRST=<first.h>", folder.display());
    let [(plain, files), (hidden, _)] = ["macro_includes", "computed_include"]
        .map(|scene| bench.capture_all(|command| command.arg(bench.program("programs")).args([scene, &options])));
    assert_eq!([plain.status.code(), hidden.status.code()], [Some(0), Some(1)], "{plain:?}");
    assert_has(&hidden.stderr, "(clBuildProgram): only the compiler can tell the file of `#include QUOTED(second.h)`");
    fs::remove_dir_all(folder).unwrap();
    assert_has(&replay(&files[0], &[]).succeed().stdout, "reads compared: 1. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn launches_of_which_nothing_is_compared_do_not_pass() {
    let bench = Bench::new();
    let file = bench.scene("stores", "never_read");
    assert_has(&replay(&file, &[]).fail().stdout, "No result came back by a read or a map");
    replay(&file, &["--against", "0"]).succeed();
}

#[test]
#[ignore = "needs PoCL, ocl-icd's headers, and Intel's CPU runtime in CLFORGE_INTEL_ICD"]
fn a_binary_without_its_source_replays_only_on_its_own_driver() {
    let bench = Bench::new();
    let mut arguments = vec![bench.program("programs"), "binary".into(), bench.path("cache")];
    Command::new(&arguments[0]).args(&arguments[1..]).succeed();
    let (captured, files) = bench.capture_all(|command| command.args(arguments.drain(..)));
    assert_has(&captured.stderr, "programs that came as binaries, and replay only on this driver: 1");
    assert_has(&replay(&files[0], &[]).succeed().stdout, "reads compared: 1. No difference");
    assert_has(
        &bench.with_intel(&mut replay(&files[0], &["--device", "intel"])).fail().stdout,
        "the capture lacks the source",
    );
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn what_cannot_be_replayed_is_named_twice_and_fails_both_runs() {
    let bench = Bench::new();
    for (scene, line) in [
        ("native_kernel", "cannot replay call 5 (clEnqueueNativeKernel): a native kernel"),
        ("linked_list", "cannot replay call 7 (clEnqueueSVMUnmap): its data holds pointers"),
        ("fine_grained", "(clSVMAlloc): the program can use fine-grained shared memory"),
        ("still_mapped", "(clEnqueueNDRangeKernel): its memory is still mapped for writing"),
    ] {
        let (captured, files) = bench.capture_all(|command| command.arg(bench.program("programs")).arg(scene));
        assert_eq!(captured.status.code(), Some(1));
        assert_has(&captured.stderr, line);
        assert_has(&replay(&files[0], &[]).fail().stdout, line);
    }
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn a_work_group_that_is_too_large_for_the_device_is_explained() {
    let bench = Bench::new();
    let file = bench.scene("programs", "large_groups");
    let on_small_device = |options| {
        let mut command = replay(&file, options);
        command.env("POCL_MAX_WORK_GROUP_SIZE", "64");
        command
    };
    let failed = on_small_device(&[]).fail().stdout;
    assert_has(&failed, "which is launch 2, kernel `add`, fails");
    assert_has(&failed, "--regroup");
    assert_has(&on_small_device(&["--regroup"]).succeed().stdout, "launches: 2, reads compared: 1. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn equal_data_is_stored_once_in_a_private_file() {
    let bench = Bench::new();
    let metadata = fs::metadata(bench.scene("memory", "equal_data")).unwrap();
    assert!(metadata.len() < 1200 << 10, "40 transfers of one random megabyte take {}", metadata.len());
    assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn an_event_has_the_references_that_it_has_without_the_tool() {
    let bench = Bench::new();
    let bare = Command::new(bench.program("order")).arg("references").succeed().stdout;
    assert_eq!(bench.capture_all(|command| command.arg(bench.program("order")).arg("references")).0.stdout, bare);
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn a_result_is_taken_in_time_although_its_event_lags_or_cannot_be_asked() {
    let (bench, layer) = (Bench::new(), built("-p clforge-idle --example old_mesa"));
    let program = bench.program("order");
    let file = bench.capture(|command| command.arg(program).arg("reads_on_old_mesa").env("OPENCL_LAYERS", layer));
    assert_has(&replay(&file, &[]).finish().stdout, "launches: 7, reads compared: 9. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn a_later_command_that_fails_does_not_prove_that_a_read_has_ended() {
    let (bench, layer) = (Bench::new(), built("-p clforge-idle --example submits_at_once"));
    let program = bench.program("order");
    let file = bench.capture(|command| command.arg(program).arg("overtaking_failure").env("OPENCL_LAYERS", layer));
    assert_has(&replay(&file, &[]).finish().stdout, "launches: 0, reads compared: 1. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn each_process_has_its_own_capture_and_a_killed_one_keeps_all_its_calls() {
    let bench = Bench::new();
    let script = r#""$0" killed; "$0" late_reads"#;
    let (_, files) = bench.capture_all(|command| command.args(["--", "sh", "-c", script]).arg(bench.program("order")));
    let mut replays: Vec<_> = files.iter().map(|file| replay(file, &[]).finish()).collect();
    replays.sort_by_key(|finished| finished.status.code());
    assert_eq!(replays.iter().map(|finished| finished.status.code().unwrap()).collect::<Vec<_>>(), [0, 1]);
    assert_has(&replays[1].stdout, "the process crashed, was killed");
    assert_has(&replays[1].stdout, "launches: 1, reads compared: 1. No difference");
}

#[test]
#[ignore = "needs PoCL and ocl-icd's headers"]
fn memory_follows_the_live_objects() {
    let bench = Bench::new();
    let [usual, long] = ["40", "400"].map(|rounds| {
        let file = bench.capture(|command| command.arg(bench.program("memory")).args(["churn", rounds]));
        // The first replay may compile, which takes more memory than all else.
        replay(&file, &[]).succeed();
        let child = replay(&file, &[]).stdout(std::process::Stdio::null()).spawn().unwrap().id();
        // SAFETY: zeros make a valid struct, both outputs are writable, and the process is our child.
        unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed());
            libc::wait4(child as libc::pid_t, &mut status, 0, &mut usage);
            assert_eq!(status, 0);
            usage.ru_maxrss
        }
    });
    assert!(long < usual + (20 << 10), "180 MB more data took {usual} kB to {long} kB");
}
