//! A tool never passes what it did not see.

use crate::{AWKWARD, Outputs, awkward_variables, calls_of, clforge, count_in, json_lines, show};
use clforge_tests::Run;
use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    process::Command,
};

const TOOLS: [&str; 3] = ["trace", "profile", "check"];

#[test]
fn a_run_in_which_no_layer_was_loaded_fails() {
    for tool in TOOLS {
        assert!(Outputs::new().tool(tool).arg("true").fail().stderr.contains("no layer was loaded"));
    }
}

#[test]
fn each_tool_ends_by_counting_the_calls_that_failed() {
    for tool in TOOLS {
        let stderr = Outputs::new().awkward(tool, "work").succeed().stderr;
        assert!(stderr.ends_with(&format!("clforge {tool}: failed calls: 0\n")), "{stderr}");
    }
    for tool in ["trace", "profile"] {
        let stderr = Outputs::new().awkward(tool, "details").succeed().stderr;
        assert!(stderr.ends_with(&format!("clforge {tool}: failed calls: 5\n")), "{stderr}");
    }
}

#[test]
fn a_lost_file_fails_the_run_but_not_the_program() {
    for (case, cause) in [("truncated_file", "it was truncated"), ("removed_file", "it was removed")] {
        for tool in ["trace", "profile"] {
            let outputs = Outputs::new();
            let finished = outputs.awkward(tool, case).fail();
            assert!(finished.stdout == "done\n" && finished.stderr.contains(cause), "{}", finished.stderr);
            assert!(outputs.files(".live").is_empty());
        }
    }
    assert!(Outputs::new().awkward("check", "removed_file").fail().stderr.contains("was removed"));
}

#[test]
fn a_child_that_may_not_make_its_file_is_named() {
    for tool in TOOLS {
        let outputs = Outputs::new();
        fs::set_permissions(outputs.path(), PermissionsExt::from_mode(0o700)).unwrap();
        let stderr = outputs.awkward(tool, "unprivileged_child").fail().stderr;
        fs::set_permissions(outputs.path(), PermissionsExt::from_mode(0o700)).unwrap();
        assert!(stderr.contains("): recording stopped: Permission denied"), "{stderr}");
    }
}

#[test]
fn a_child_that_clears_its_environment_writes_where_its_parent_does() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "child_without_variables").succeed();
    assert_eq!(outputs.files(".cltrace").iter().map(|file| calls_of(file, "clFinish")).sum::<u64>(), 20_000);
}

#[test]
fn a_folder_that_is_moved_during_the_run_is_followed() {
    let (outputs, moved) = (Outputs::new(), Outputs::new());
    let stderr = outputs.awkward("trace", "moved_folder").arg(moved.path()).succeed().stderr;
    let file = moved.only_file("");
    assert!(calls_of(&file, "clFinish") == 40_000 && stderr.contains(file.to_str().unwrap()), "{stderr}");
}

#[test]
fn a_daemon_that_outlives_the_run_fails_it() {
    for tool in TOOLS {
        let (outputs, reason_to_live) = (Outputs::new(), tempfile::NamedTempFile::new().unwrap());
        let stderr = outputs.awkward(tool, "leave_daemon").arg(reason_to_live.path()).fail().stderr;
        assert!(stderr.contains("a process of the program is still running"), "{stderr}");
    }
}

#[test]
fn a_process_that_execs_loses_no_call_but_has_no_end_record() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "exec_again").succeed();
    let summarize = |file| {
        let finished = clforge().args(["show", "--summary", "--format=json"]).arg(file).finish();
        (finished.status.code(), count_in(&finished.stdout, "host", "clFinish"))
    };
    let mut summaries: Vec<_> = outputs.files("").iter().map(summarize).collect();
    summaries.sort();
    assert_eq!(summaries, [(Some(0), 20_000), (Some(1), 20_000)]);
}

#[test]
fn each_threads_call_that_crashed_or_hung_is_shown_with_its_arguments() {
    let (with_command, without) = (Outputs::new(), Outputs::new());
    assert_eq!(with_command.awkward("trace", "crash_beside_hang").finish().status.signal(), Some(libc::SIGABRT));
    let trace = std::path::Path::new(clforge().get_program()).with_file_name("libclforge_trace.so");
    let layers = [awkward_variables()[2].1.clone(), trace];
    let mut bare = Command::new(&*AWKWARD);
    bare.arg("crash_beside_hang").envs(awkward_variables()).env("CLFORGE_OUTPUT", without.path());
    bare.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap()).finish();

    for (outputs, cause) in [(with_command, "the process crashed"), (without, "did not exit normally")] {
        let shown = |format| clforge().args(["show", "--failed", format]).arg(outputs.only_file(".cltrace")).fail();
        let text = shown("--format=text");
        assert!(text.stderr.contains(cause), "{}", text.stderr);
        let lines: Vec<_> = text.stdout.lines().map(|line| line.split_once(' ').unwrap().1).collect();
        let [hung, outer, crashed] = lines[..] else { panic!("{lines:?}") };
        assert!(
            hung.starts_with("t2 clSetUserEventStatus(") && hung.ends_with("execution_status=-7) did not return"),
            "{hung}"
        );
        assert!(outer.starts_with("t1 clBuildProgram(program=program#1,") && outer.contains(r#"options="-DLAST""#));
        assert_eq!(crashed, "t1 clFlush(command_queue=queue#1) did not return");
        assert!(json_lines(&shown("--format=json").stdout).iter().all(|call| call["unfinished"] == true));
    }
}

#[test]
fn stacked_tools_record_only_the_programs_calls() {
    let commands = |file: &std::path::Path| -> Vec<_> {
        let calls = json_lines(&show(file, &["--format=json"])).into_iter().filter(|call| call["thread"].is_u64());
        calls.map(|call| call["command"].clone()).collect()
    };
    let alone = Outputs::new();
    alone.awkward("trace", "details").succeed();
    let expected = commands(&alone.only_file(".cltrace"));
    for [outer, inner] in [["trace", "profile"], ["profile", "trace"]] {
        let outputs = Outputs::new();
        let mut stacked = outputs.tool(outer);
        stacked.arg(clforge().get_program()).args([inner, "--"]).arg(&*AWKWARD).arg("details");
        stacked.envs(awkward_variables()).succeed();
        for suffix in [".calls.cltrace", ".times.cltrace"] {
            assert_eq!(commands(&outputs.only_file(suffix)), expected, "{suffix} of {outer} -- {inner}");
        }
    }
}

#[test]
fn stacked_tools_keep_their_files_in_their_own_folders() {
    let (outer, inner, current) = (Outputs::new(), Outputs::new(), Outputs::new());
    let mut stacked = clforge();
    // With no folder named, check's own is temporary.
    stacked.args(["check", "--"]).arg(clforge().get_program()).args(["capture", "--"]).current_dir(current.path());
    for command in [outer.tool("trace"), inner.awkward("profile", "threads")] {
        stacked.arg(command.get_program()).args(command.get_args());
    }
    let stderr = stacked.envs(awkward_variables()).finish().stderr;
    assert!(!stderr.contains("was removed") && stderr.contains("errors: 0, leaks: 0"), "{stderr}");
    for outputs in [outer, inner, current] {
        assert_eq!(calls_of(&outputs.only_file(".cltrace"), "clCreateBuffer"), 1200);
    }
}

#[test]
#[ignore = "needs ocl-icd-libopencl1"]
fn a_child_is_seen_although_ocl_icd_cuts_the_list_of_layers_short() {
    let outputs = Outputs::new();
    outputs.awkward("trace", "start_child").env_remove("LD_LIBRARY_PATH").succeed();
    assert_eq!(outputs.files(".cltrace").iter().map(|file| calls_of(file, "clFinish")).sum::<u64>(), 20_000);
}
