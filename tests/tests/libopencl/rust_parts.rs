//! The bindings, libOpenCL, a layer and a driver, all made with clforge, in one process.

use crate::rig::{Rig, artifact, on_windows, text};
use clforge_tests::Run;

fn example_library(package: &str, name: &str) -> String {
    let file = if on_windows() { format!("examples/{name}.dll") } else { format!("examples/lib{name}.so") };
    text(artifact(&format!("{package} --example {name}"), &file))
}

pub fn idle_driver() -> String {
    example_library("-p clforge-idle", "idle_icd")
}

pub fn failing_layer() -> String {
    example_library("-p clforge --features layer", "fail_nth_call")
}

/// Runs the example that adds vectors, which `rig` gives the idle driver and the failing layer.
pub fn assert_the_bindings_run(rig: &Rig) {
    let file = if on_windows() { "examples/raw_calls.exe" } else { "examples/raw_calls" };
    let mut command = rig.command(artifact("-p clforge --example raw_calls", file));
    let finished = command.env("FAIL_CALL", "clEnqueueNDRangeKernel:1:CL_INVALID_GLOBAL_OFFSET").fail();
    assert!(finished.stdout.starts_with("platform: "), "{finished:#?}");
    // Each call before the launch has succeeded, and the layer has read the launch's arguments.
    let [launch, error] = finished.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{finished:#?}") };
    assert!(launch.starts_with("fail_nth_call: clEnqueueNDRangeKernel(") && launch.contains("work_dim"), "{launch}");
    assert_eq!(error, "CL_INVALID_GLOBAL_OFFSET (-56)");
}
