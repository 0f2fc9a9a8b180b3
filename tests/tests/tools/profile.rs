//! What `clforge profile` reports, and that the program sees no difference.

use crate::{Outputs, calls_of, clients::loaders, count_in, show};
use clforge_idle::counting::DURATION;
use clforge_tests::{Run, built, c_library, c_program, our_loader, root};
use serde_json::{Value, json};
use std::{fs, os::unix::process::ExitStatusExt, path::PathBuf, process::Command, time::Duration};

fn enqueuer() -> PathBuf {
    built("-p clforge-idle --example enqueuer")
}

fn on_counting_driver(mut command: Command) -> Command {
    command
        .env("CLFORGE_LIBRARY", our_loader())
        .env("OCL_ICD_VENDORS", built("-p clforge-idle --example idle_counting"));
    command
}

impl Outputs {
    /// profile on one case of the enqueuer, with the counting driver.
    pub fn profile(&self, case: &str) -> Command {
        let mut command = on_counting_driver(self.tool("profile"));
        command.arg(enqueuer()).arg(case);
        command
    }

    fn json(&self, suffix: &str) -> Value {
        serde_json::from_str(&fs::read_to_string(self.only_file(suffix)).unwrap()).unwrap()
    }

    fn summary(&self) -> Value {
        self.json(".times.json")
    }

    fn timed(&self, name: &str) -> u64 {
        count_in(&self.summary().to_string(), "device", name)
    }
}

/// Some members of each row of a list.
fn columns(rows: &Value, keys: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| keys.iter().map(|&key| row[key].clone()).collect::<Value>()).collect()
}

#[test]
fn host_times_come_as_a_table_and_as_json() {
    let outputs = Outputs::new();
    let stderr = outputs.subject("profile", &["threads", "2", "500"]).succeed().stderr;
    assert!(stderr.lines().any(|line| line.split_whitespace().take(2).eq(["clSetKernelArg", "1000"])), "{stderr}");
    let summary: Value = serde_json::from_str(&fs::read_to_string(outputs.only_file(".times.json")).unwrap()).unwrap();
    let row = summary["host"].as_array().unwrap().iter().find(|row| row["name"] == "clSetKernelArg").unwrap();
    let number = |key: &str| row[key].as_u64().unwrap();
    assert!(["min_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns", "total_ns"].map(number).is_sorted());
    assert_eq!((number("count"), number("mean_ns")), (1000, number("total_ns") / 1000));
}

#[test]
#[ignore = "needs a C compiler, ocl-icd-opencl-dev and pocl-opencl-icd"]
fn every_kernel_and_transfer_is_timed_and_the_program_sees_no_difference() {
    let build = Outputs::new();
    let program = c_program("queue_views.c", &build.path().join("views"), &["-lOpenCL"]);
    let unwatched = Command::new(&program).succeed().stdout;
    assert!(unwatched.contains("times -7") && unwatched.contains("times 0"));
    for loader in loaders() {
        let outputs = Outputs::new();
        assert_eq!(
            outputs.tool("profile").arg(&program).env("LD_LIBRARY_PATH", loader.path()).succeed().stdout,
            unwatched
        );
        let summary = fs::read_to_string(outputs.only_file(".times.json")).unwrap();
        let names = ["fill", "clEnqueueWriteBuffer", "clEnqueueMapBuffer", "clEnqueueUnmapMemObject"];
        assert_eq!(names.map(|name| count_in(&summary, "device", name)), [600, 6, 6, 6]);

        // On one clock, each kernel starts after the call that launches it, and none overlap on these in-order queues.
        let timeline: Value =
            serde_json::from_str(&fs::read_to_string(outputs.only_file(".perfetto.json")).unwrap()).unwrap();
        let events = timeline["traceEvents"].as_array().unwrap();
        let starts = |is_wanted: &dyn Fn(&Value) -> bool| -> Vec<f64> {
            events.iter().filter(|event| is_wanted(event)).map(|event| event["ts"].as_f64().unwrap()).collect()
        };
        let launches =
            starts(&|event| event["name"] == "clEnqueueNDRangeKernel" && event["args"]["status"] == "CL_SUCCESS");
        let (kernels, last_call) =
            (starts(&|event| event["name"] == "fill"), starts(&|event| event["cat"] == "host").pop().unwrap());
        assert_eq!((launches.len(), kernels.len()), (600, 600));
        assert!(launches.iter().zip(&kernels).all(|(launch, kernel)| launch <= kernel && *kernel < last_call));
        assert_eq!(
            events
                .iter()
                .filter(|event| event["args"]["name"].as_str().is_some_and(|name| name.starts_with("queue#1 on")))
                .count(),
            1
        );
    }
}

#[test]
fn the_report_tells_builds_apart_and_gives_sizes_bandwidth_and_shares() {
    let outputs = Outputs::new();
    let table = outputs.profile("variety").succeed().stderr;
    let summary = outputs.summary();
    assert_eq!(
        columns(&summary["device"], &["name", "build", "count", "bytes", "bytes_per_second"]),
        json!([
            ["fill", 1, 3, null, null],
            ["clEnqueueReadBuffer", null, 2, 4000, 4000 * 1_000_000_000 / (2 * DURATION)],
            ["fill", 2, 2, null, null]
        ])
    );
    assert_eq!(
        columns(&summary["device"][2]["work_sizes"], &["global", "local", "count"]),
        json!([[[64, 32], [8, 4], 1], [[100], null, 1]])
    );
    assert_eq!(
        columns(&summary["builds"], &["number", "options", "count"]),
        json!([[1, "-DVALUE=1", 3], [2, "-DVALUE=2", 1]])
    );
    assert_eq!(summary["incomplete"], json!([]));
    let line = |start: &str| table.lines().rfind(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{table}"));
    assert!(line("fill (build 1)").contains(" 42.9% ") && line("fill (build 1)").ends_with(" 64x32/8x4"));
    assert!(line("fill (build 2)").ends_with(" 64x32/8x4 and others"));
    assert!(line("clEnqueueReadBuffer").ends_with(" 4.0 kB at 2.0 GB/s"));
    assert!(line("build 1 (-DVALUE=1)").contains("built 3 times") && !line("build 2 (-DVALUE=2)").contains("times"));
}

#[test]
#[ignore = "needs ocl-icd-opencl-dev and pocl-opencl-icd"]
fn each_shape_of_transfer_has_its_bytes_and_linked_programs_are_told_apart() {
    let outputs = Outputs::new();
    outputs.tool("profile").arg(c_program("transfers.c", &outputs.path().join("transfers"), &["-lOpenCL"])).succeed();
    let mut rows = columns(&outputs.summary()["device"], &["name", "build", "bytes"]);
    rows.as_array_mut().unwrap().sort_by_key(Value::to_string);
    let expected = json!([
        ["clEnqueueCopyBuffer", null, 100],
        ["clEnqueueCopyBufferToImage", null, 2 * 3 * 16],
        ["clEnqueueFillBuffer", null, 400],
        ["clEnqueueMapBuffer", null, 256],
        ["clEnqueueReadBufferRect", null, 10 * 3 * 2],
        ["clEnqueueSVMMemcpy", null, 777],
        ["clEnqueueUnmapMemObject", null, null],
        ["clEnqueueWriteImage", null, 4 * 5 * 16],
        ["k", 2, null],
        ["k", 4, null]
    ]);
    assert_eq!(rows, expected);
}

#[test]
#[ignore = "needs ocl-icd-opencl-dev, and Intel's CPU runtime in CLFORGE_INTEL_ICD"]
fn a_cancelled_launch_has_no_time_and_a_changed_header_makes_another_build() {
    let outputs = Outputs::new();
    let program = c_program("misleading_times.c", &outputs.path().join("program"), &["-lOpenCL"]);
    let intel = std::env::var_os("CLFORGE_INTEL_ICD").expect("set CLFORGE_INTEL_ICD to the path of libintelocl.so");
    outputs.tool("profile").arg(program).current_dir(outputs.path()).env("OCL_ICD_VENDORS", intel).succeed();
    assert_eq!(columns(&outputs.summary()["device"], &["name", "count"]), json!([["tuned", 1], ["tuned", 1]]));
}

#[test]
fn commands_without_a_time_are_named_or_counted() {
    let outputs = Outputs::new();
    assert!(outputs.profile("unfinished").succeed().stderr.contains("Commands that had not finished at exit\nfill "));
    let summary = outputs.summary();
    assert_eq!(columns(&summary["device"], &["name", "bytes"]), json!([["clEnqueueReadBuffer", 16]]));
    assert_eq!(summary["unfinished"], json!([{"name": "fill", "build": 1, "count": 1}]));
    assert_eq!(summary["terminated"], json!([{"name": "clEnqueueReadBuffer", "count": 1}]));
    assert_eq!(summary["incomplete"], json!([]));

    let outputs = Outputs::new();
    let finished = outputs.profile("abort").finish();
    assert_eq!((finished.status.signal(), outputs.timed("clEnqueueReadBuffer")), (Some(libc::SIGABRT), 1));
    let (_, reasons) = finished.stderr.split_once("This report is incomplete\n").unwrap();
    assert!(reasons.contains("crashed") && reasons.contains("commands with no device time: 1\n"), "{reasons}");

    let outputs = Outputs::new();
    assert!(!outputs.profile("variety").env("CLFORGE_PROFILE", "host").succeed().stderr.contains("incomplete"));
}

#[test]
fn a_queue_that_can_make_no_event_still_works() {
    let outputs = Outputs::new();
    outputs.profile("variety").env("IDLE_REFUSES_EVENTS", "1").succeed();
    assert_eq!(outputs.summary()["incomplete"], json!(["commands with no device time: 7"]));
}

#[test]
fn a_context_ends_when_its_last_command_does() {
    let outputs = Outputs::new();
    outputs.profile("context-ends").succeed();
    assert_eq!(outputs.timed("clEnqueueReadBuffer"), 1);
}

#[test]
#[ignore = "needs pocl-opencl-icd"]
fn a_real_drivers_context_ends_when_its_last_command_does() {
    let outputs = Outputs::new();
    outputs.tool("profile").arg(enqueuer()).arg("context-ends").succeed();
    assert_eq!(outputs.timed("clEnqueueReadBuffer"), 1);
}

#[test]
fn reference_counts_are_as_without_the_tool() {
    let (outputs, bare) = (Outputs::new(), on_counting_driver(Command::new(enqueuer())).arg("counts").succeed().stdout);
    assert!(bare.starts_with("queue Ok(1)\n") && bare.ends_with("events [Ok(1), Ok(1)]\n"), "{bare}");
    assert_eq!(outputs.profile("counts").succeed().stdout, bare);
    assert_eq!(outputs.timed("clEnqueueReadBuffer"), 23);
}

#[test]
fn threads_that_share_a_queue_lose_no_command() {
    let outputs = Outputs::new();
    outputs.profile("threads").succeed();
    assert_eq!(outputs.timed("clEnqueueReadBuffer"), 4 * 3000);
}

/// The bare layer of `trace`, below profile, counts the questions that profile asks the driver.
#[test]
fn a_wait_costs_the_same_however_many_commands_are_pending() {
    let [few, many] = [100, 1000].map(|pending| {
        let (outputs, mut command) = (Outputs::new(), on_counting_driver(Command::new(enqueuer())));
        let layers = ["trace", "profile"].map(|tool| format!("libclforge_{tool}.so"));
        let layers = layers.map(|layer| PathBuf::from(crate::clforge().get_program()).with_file_name(layer));
        command.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap()).env("CLFORGE_OUTPUT", outputs.path());
        command.args(["beside-pending", &pending.to_string()]).succeed();
        calls_of(&outputs.only_file(".calls.cltrace"), "clGetEventProfilingInfo")
    });
    assert!(few >= 100 && many <= 11 * few, "{few} questions grew to {many}");
}

#[test]
fn exit_from_a_signal_handler_never_hangs() {
    for _ in 0..30 {
        assert!(Outputs::new().profile("exit-from-signal").finish_within(Duration::from_secs(120)).status.success());
    }
}

#[test]
#[ignore = "needs ocl-icd-opencl-dev"]
fn a_loader_may_be_closed_and_opened_again() {
    let build = Outputs::new();
    let program = c_program("unloads.c", &build.path().join("unloads"), &["-ldl"]);
    for (loader, rounds) in [("libOpenCL.so.1".into(), 1), ("libOpenCL.so.1".into(), 3), (our_loader(), 3)] {
        let outputs = Outputs::new();
        on_counting_driver(outputs.tool("profile")).args([&program, &loader]).arg(rounds.to_string()).succeed();
        // A read that nobody has waited for is timed only if a loader is there at exit.
        let timed = outputs.timed("clEnqueueReadBuffer");
        let incomplete = [format!("commands with no device time: {}", 2 * rounds - timed)];
        assert!(timed >= rounds);
        assert_eq!(outputs.summary()["incomplete"], json!(incomplete[..usize::from(timed < 2 * rounds)]));
    }
}

#[test]
#[ignore = "needs ocl-icd-opencl-dev"]
fn a_command_may_end_while_a_plugin_holds_the_dynamic_linker() {
    let (outputs, source) = (Outputs::new(), "waits_in_constructor.c");
    let plugin = c_library(source, &outputs.path().join("plugin.so"), &["-DPLUGIN"]);
    let program = c_program(source, &outputs.path().join("program"), &["-rdynamic", "-lOpenCL", "-ldl"]);
    let mut command = on_counting_driver(outputs.tool("profile"));
    assert!(command.args([program, plugin]).finish_within(Duration::from_secs(60)).status.success());
    assert_eq!(outputs.timed("clEnqueueReadBuffer"), 1);
}

#[test]
fn the_timeline_has_an_arrow_from_each_call_to_its_command() {
    let outputs = Outputs::new();
    outputs.profile("variety").succeed();
    let timeline = outputs.json(".perfetto.json");
    let events = timeline["traceEvents"].as_array().unwrap();
    let with_phase = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
    let span_at =
        |end: &Value| with_phase("X").find(|span| span["tid"] == end["tid"] && span["ts"] == end["ts"]).unwrap();
    assert_eq!(with_phase("s").count(), 7);
    for start in with_phase("s") {
        let [end] = Vec::from_iter(with_phase("f").filter(|end| end["id"] == start["id"]))[..] else {
            panic!("{start}")
        };
        let (call, command) = (span_at(start), span_at(end));
        assert_eq!(
            [&call["cat"], &command["cat"], &call["name"]],
            [&json!("host"), &json!("device"), &command["args"]["command"]]
        );
    }
}

#[test]
fn a_report_that_cannot_be_written_is_named_and_leaves_no_half_file() {
    let outputs = Outputs::new();
    let profile = outputs.profile("threads");
    // The trace fits in this many blocks of 512 bytes, and the timeline does not.
    let mut limited = on_counting_driver(Command::new("sh"));
    limited.args(["-c", r#"ulimit -f 8000; exec "$@""#, "sh"]).arg(profile.get_program()).args(profile.get_args());
    let stderr = limited.fail().stderr;
    assert!(stderr.contains(".perfetto.json: File too large") && stderr.contains("Device time"), "{stderr}");
    assert_eq!((outputs.files(".perfetto.json").len(), outputs.timed("clEnqueueReadBuffer")), (0, 12_000));
}

#[test]
fn a_profile_of_format_1_gives_its_report() {
    let file = root().join("tests/data/format-1.times.cltrace");
    let summary: Value = serde_json::from_str(&show(&file, &["--summary", "--format=json"])).unwrap();
    assert_eq!(
        columns(&summary["device"], &["name", "kind", "count", "total_ns", "p50_ns"]),
        json!([["add", "kernel", 1, 17583, 17583], ["clEnqueueReadBuffer", "transfer", 1, 1343, 1343]])
    );
    assert_eq!(summary["incomplete"], json!([]));
    assert!(!show(&file, &["--format=perfetto"]).contains(r#""ph":"s""#));
}
