//! A program that works without a tool works the same under it.

use crate::{AWKWARD, Outputs, awkward_program, awkward_variables, calls_of, count_in, show};
use clforge::sys::meta;
use clforge_tests::{Run, built, c_library, cargo, root};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

const TOOLS: [&str; 4] = ["trace", "capture", "profile", "check"];

#[test]
fn wrong_pointers_and_counts_are_survived_and_marked() {
    for tool in TOOLS {
        let outputs = Outputs::new();
        assert_eq!(outputs.awkward(tool, "wrong_pointers").finish().stdout, "done\n", "under {tool}");
        if tool == "trace" {
            let text = show(&outputs.only_file(".cltrace"), &[]);
            for expected in [
                "num_events_in_wait_list=2, event_wait_list=[NULL, …]",
                "local_work_size=[…]",
                "arg_size=8, arg_value=<00…>",
                r#"options="xxx…", num_input_headers=2, input_headers=[…], header_include_names=["first", "", …]"#,
            ] {
                assert!(text.contains(expected), "{expected}");
            }
        }
    }
}

#[test]
fn inputs_are_read_before_a_callback_can_free_them() {
    for tool in TOOLS {
        let outputs = Outputs::new();
        outputs.awkward(tool, "options_freed_in_callback").succeed();
        assert!(tool != "trace" || show(&outputs.only_file(".cltrace"), &[]).contains(r#"options="-DGONE""#));
    }
}

#[test]
#[ignore = "needs the OpenCL headers"]
fn a_program_may_be_released_before_its_link_returns() {
    let build = Outputs::new();
    let driver = c_library("terse_driver.c", &build.path().join("libterse.so"), &[]);
    for tool in ["trace", "profile", "check"] {
        let outputs = Outputs::new();
        let mut command = outputs.awkward(tool, "released_in_callback");
        command.env_remove("OPENCL_LAYERS").env("OCL_ICD_VENDORS", &driver).succeed();
    }
}

/// Each case makes 40,000 calls, and itself fails if the tool has touched what is the program's.
#[test]
fn descriptors_privileges_cancellation_and_children_cost_neither_the_program_nor_the_trace() {
    let descriptors = ["reused_descriptors", "no_descriptors", "closed_stderr"];
    for case in descriptors.into_iter().chain(["dropped_privileges", "cancelled_thread", "raw_child"]) {
        for tool in TOOLS {
            let outputs = Outputs::new();
            outputs.awkward(tool, case).succeed();
            fs::set_permissions(outputs.path(), PermissionsExt::from_mode(0o700)).unwrap();
            if tool != "check" {
                assert_eq!(calls_of(&outputs.only_file(".cltrace"), "clFinish"), 40_000, "{case} under {tool}");
            }
        }
    }
}

#[test]
fn a_thread_can_be_cancelled_in_the_cheapest_calls_but_not_in_a_tools_own() {
    let layer = c_library("logging_layer.c", &Path::new(env!("CARGO_TARGET_TMPDIR")).join("liblogging.so"), &[]);
    for logged in [meta::Command::clGetMemObjectInfo, meta::Command::clSetKernelArg, meta::Command::clRetainMemObject] {
        for tool in TOOLS {
            let outputs = Outputs::new();
            let mut command = outputs.awkward(tool, "cancelled_in_driver");
            command.env("OPENCL_LAYERS", &layer).env("LOGGED_SLOT", logged.slot().unwrap().to_string());
            assert_eq!(command.finish().stdout, "done\n", "in {} under {tool}", logged.name());
        }
    }
}

#[test]
fn a_thread_is_not_cancelled_while_profile_asks_about_its_commands() {
    use meta::Command::*;
    let build = Outputs::new();
    let layer = c_library("logging_layer.c", &build.path().join("liblogging.so"), &[]);
    for logged in [clGetDeviceInfo, clGetProgramInfo, clGetKernelInfo, clGetEventProfilingInfo, clReleaseEvent] {
        let outputs = Outputs::new();
        let mut command = outputs.awkward("profile", "not_cancelled_in_driver");
        command.env("OCL_ICD_VENDORS", built("-p clforge-idle --example idle_counting"));
        command.env("OPENCL_LAYERS", &layer).env("LOGGED_SLOT", logged.slot().unwrap().to_string()).succeed();
        let summary = fs::read_to_string(outputs.only_file(".times.json")).unwrap();
        assert_eq!(count_in(&summary, "device", "step"), 300, "with a log in {}", logged.name());
    }
}

#[test]
#[ignore = "needs ocl-icd-libopencl1 and the OpenCL headers"]
fn a_tool_asks_neither_through_an_empty_slot_nor_about_an_object_that_the_driver_refuses() {
    let build = Outputs::new();
    let driver = c_library("terse_driver.c", &build.path().join("libterse.so"), &[]);
    for case in ["not_cancelled_in_driver", "refused_objects"] {
        for tool in ["trace", "profile", "capture"] {
            let outputs = Outputs::new();
            let mut command = outputs.awkward(tool, case);
            command.env_remove("LD_LIBRARY_PATH").env_remove("OPENCL_LAYERS").env("OCL_ICD_VENDORS", &driver);
            if case == "refused_objects" {
                command.env("HAS_EVENT_QUERIES", "1");
            }
            command.succeed();
        }
    }
}

#[test]
fn a_call_may_be_left_by_longjmp() {
    for tool in TOOLS {
        let outputs = Outputs::new();
        assert_eq!(outputs.awkward(tool, "jump_out_of_call").finish().stdout, "done\n", "under {tool}");
        assert!(tool == "check" || calls_of(&outputs.only_file(".cltrace"), "clFinish") == 20_000);
    }
}

#[test]
#[ignore = "needs the OpenCL headers"]
fn a_thread_that_ends_in_a_callback_cleans_up_and_keeps_its_result() {
    let build = Outputs::new();
    let driver = c_library("terse_driver.c", &build.path().join("libterse.so"), &[]);
    for tool in TOOLS {
        let outputs = Outputs::new();
        let mut command = outputs.awkward(tool, "thread_ends_in_callback");
        let finished = command.env_remove("OPENCL_LAYERS").env("OCL_ICD_VENDORS", &driver).finish();
        assert_eq!(finished.stdout, "done\n", "under {tool}: {}", finished.stderr);
    }
}

#[test]
fn exit_from_a_signal_handler_or_beside_busy_threads_leaves_a_whole_trace() {
    for case in ["exit_from_signal"; 6].into_iter().chain(["exit_beside_threads"]) {
        for tool in TOOLS {
            let outputs = Outputs::new();
            let finished = outputs.awkward(tool, case).finish_within(Duration::from_secs(120));
            // The program leaves its objects, which is a finding of check's.
            assert_eq!(
                finished.status.code(),
                Some((tool == "check").into()),
                "{case} under {tool}: {}",
                finished.stderr
            );
            if tool != "check" {
                assert_eq!(calls_of(&outputs.only_file(".cltrace"), "clCreateKernel"), 1);
            }
        }
    }
}

/// Our own loader has taken its layers out by then.
#[test]
#[ignore = "needs ocl-icd-libopencl1"]
fn a_thread_may_make_its_first_call_after_the_trace_has_ended() {
    let outputs = Outputs::new();
    outputs
        .awkward("trace", "thread_after_the_end")
        .env_remove("LD_LIBRARY_PATH")
        .env_remove("OPENCL_LAYERS")
        .succeed();
    assert_eq!(calls_of(&outputs.only_file(".cltrace"), "clFlush"), 1);
}

#[test]
fn a_look_at_memory_that_fails_leaves_errno_alone() {
    for tool in TOOLS {
        assert_eq!(Outputs::new().awkward(tool, "keeps_errno").finish().stdout, "kept\ndone\n", "under {tool}");
    }
}

/// Under `check`, about every second signal comes while the tool holds a lock.
#[test]
fn an_exit_handler_may_use_opencl_after_a_signal_has_interrupted_the_tool() {
    for tool in ["check"; 20].into_iter().chain(TOOLS) {
        let finished = Outputs::new().awkward(tool, "clean_up_after_signal").finish_within(Duration::from_secs(120));
        let is_admitted = tool == "capture" && finished.stderr.contains("a signal interrupted the tool");
        assert!(finished.status.success() || is_admitted, "under {tool}: {}", finished.stderr);
    }
}

/// Debug builds have far larger frames than those that users get.
#[test]
fn a_tool_starts_on_a_small_stack() {
    for tool in TOOLS {
        Outputs::new().awkward(tool, "small_stack").arg("128").succeed();
    }
}

/// A tool as `cargo xtask dist` builds it, on one case of tests/c/awkward.c.
fn released(tool: &str, outputs: &Outputs, case: &str) -> Command {
    static TREE: LazyLock<PathBuf> = LazyLock::new(|| {
        cargo(root()).args(["xtask", "dist"]).env("CARGO_NET_OFFLINE", "true").succeed().stdout.trim_end().into()
    });
    let mut command = Command::new(TREE.join("bin/clforge"));
    command.args([tool, "--output"]).arg(outputs.path()).arg("--").arg(&*AWKWARD).arg(case);
    command.envs(awkward_variables()).env("LD_LIBRARY_PATH", TREE.join("lib"));
    command
}

/// glibc orders its handlers by addresses on the stack, so how a thread unwinds depends on the optimiser's frames.
#[test]
#[ignore = "builds the release, and needs the OpenCL headers"]
fn the_released_tools_let_a_call_be_left_in_every_way() {
    let build = Outputs::new();
    let driver = c_library("terse_driver.c", &build.path().join("libterse.so"), &[]);
    let layer = c_library("logging_layer.c", &build.path().join("liblogging.so"), &[]);
    for tool in TOOLS {
        for case in ["jump_out_of_call", "thread_ends_in_callback"] {
            let outputs = Outputs::new();
            let mut command = released(tool, &outputs, case);
            let finished = command.env_remove("OPENCL_LAYERS").env("OCL_ICD_VENDORS", &driver).finish();
            assert_eq!(finished.stdout, "done\n", "{case} under {tool}: {}", finished.stderr);
        }
        for logged in [meta::Command::clGetMemObjectInfo, meta::Command::clRetainMemObject] {
            let outputs = Outputs::new();
            let mut command = released(tool, &outputs, "cancelled_in_driver");
            command.env("OPENCL_LAYERS", &layer).env("LOGGED_SLOT", logged.slot().unwrap().to_string());
            assert_eq!(command.finish().stdout, "done\n", "in {} under {tool}", logged.name());
        }
    }
}

#[test]
#[ignore = "builds the release"]
fn the_released_tools_start_and_report_on_the_smallest_stack() {
    let run = |tool: &str, arguments: &[&str]| released(tool, &Outputs::new(), "small_stack").args(arguments).finish();
    for tool in TOOLS {
        let finished = run(tool, &["16"]);
        assert!(finished.status.success(), "{tool}: {}", finished.stderr);
    }
    let stderr = run("check", &["16", "mistake"]).stderr;
    assert!(stderr.contains("error: handle of the wrong type") && stderr.contains("errors: 1, leaks: 0"), "{stderr}");
}

#[test]
#[ignore = "needs valgrind"]
fn a_run_that_is_clean_under_valgrind_stays_clean() {
    for tool in TOOLS {
        let outputs = Outputs::new();
        let valgrind = ["valgrind", "--quiet", "--leak-check=full", "--fullpath-after="];
        let stderr =
            outputs.tool(tool).args(valgrind).arg(&*AWKWARD).arg("threads").envs(awkward_variables()).succeed().stderr;
        // The mocks keep memory of their own. Every report has a stack, and none may lead through a tool's code.
        assert!(!stderr.contains("runtime/tools/") && !stderr.contains("libclforge_"), "{stderr}");
    }
}

#[test]
#[ignore = "needs gcc's libtsan and libasan"]
fn a_run_that_is_clean_under_a_sanitizer_stays_clean() {
    for (sanitizer, case) in [("thread", "threads"), ("address", "wrong_pointers")] {
        let program = awkward_program(sanitizer, &[&format!("-fsanitize={sanitizer}")]);
        // Older sanitizers cannot start where the kernel randomises many bits of each address.
        let run = |mut command: Command| command.arg("-R").arg(&program).arg(case).envs(awkward_variables()).finish();
        let bare = run(Command::new("setarch"));
        assert!(bare.status.success(), "{}", bare.stderr);
        for tool in TOOLS {
            let outputs = Outputs::new();
            let mut command = outputs.tool(tool);
            command.arg("setarch");
            let finished = run(command);
            assert!(
                finished.stdout == "done\n" && !finished.stderr.contains("Sanitizer"),
                "under {tool}: {}",
                finished.stderr
            );
        }
    }
}
