//! The rules of `clforge check`, through the command and on real drivers. The calls are the tables in `tests/c/rules`.
#![cfg(target_os = "linux")]

mod table;

use clforge_tests::{Finished, Run, built, c_program, root};
use serde_json::Value;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";

fn drivers() -> [String; 2] {
    [POCL.into(), env::var("CLFORGE_INTEL_ICD").expect("set CLFORGE_INTEL_ICD to the path of libintelocl.so")]
}

/// The layer that a program that uses `pretend.h` links to and runs behind.
fn pretender() -> PathBuf {
    built("-p clforge-idle --example pretender")
}

/// Without optimization, each call keeps its own line.
fn compile(name: &str, folder: &Path, layer: Option<&Path>) -> PathBuf {
    let mut flags = vec!["-O0", "-lOpenCL"];
    flags.extend(layer.and_then(Path::to_str));
    c_program(&format!("rules/{name}.c"), &folder.join(name), &flags)
}

/// Runs a program under `clforge check` in a folder of its own, and gives the findings of the rules.
fn check(driver: &str, layer: Option<&Path>, program: &Path, arguments: &[&str]) -> (Finished, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("findings.json");
    let mut command = Command::new(built("-p clforge-check -p clforge-cli").with_file_name("clforge"));
    command.arg("check").arg("--output").arg(folder.path()).arg("--json").arg(&json);
    command.current_dir(folder.path()).env("OCL_ICD_VENDORS", driver).envs(layer.map(|layer| ("OPENCL_LAYERS", layer)));
    let finished = command.arg("--").arg(program).args(arguments).finish();
    let report: Value = serde_json::from_str(&fs::read_to_string(json).unwrap()).unwrap();
    let is_of_rules = |finding: &&Value| clforge_explain::KINDS.iter().any(|(kind, _)| finding["kind"] == *kind);
    (finished, report["findings"].as_array().unwrap().iter().filter(is_of_rules).cloned().collect())
}

#[test]
#[ignore = "needs a C compiler, ocl-icd-opencl-dev, PoCL, and Intel's CPU runtime in CLFORGE_INTEL_ICD"]
fn a_program_sees_nothing_of_the_copy_that_declares_its_parameters() {
    let folder = tempfile::tempdir().unwrap();
    let program = compile("unchanged", folder.path(), None);
    for driver in drivers() {
        // PoCL's log and warnings depend on whether its cache has the program, so the first run only fills that.
        let run_bare = || Command::new(&program).env("OCL_ICD_VENDORS", &driver).succeed();
        let (_, bare, (checked, findings)) = (run_bare(), run_bare(), check(&driver, None, &program, &[]));
        assert_eq!(checked.stdout, bare.stdout);
        assert_eq!(checked.stderr.matches("generated").count(), bare.stderr.matches("generated").count());
        assert_eq!(findings[0]["kind"], "integer-for-float", "{}", checked.stderr);
    }
}

#[test]
#[ignore = "needs a C compiler, ocl-icd-opencl-dev and PoCL"]
fn a_broken_rule_is_reported_although_the_driver_dies_of_it() {
    let (folder, layer) = (tempfile::tempdir().unwrap(), pretender());
    let program = compile("fatal", folder.path(), Some(&layer));
    for (mistake, kind, text) in [
        ("local_memory", "local-memory", "CL_DEVICE_LOCAL_MEM_SIZE"),
        ("local_size", "unreadable-argument", "local_work_size is 0x8"),
        ("damaged_binary", "invalid-binary", "the driver was reading the binary of 64 bytes"),
        ("build_of_binary", "invalid-binary", "the driver was reading the binary of program#2"),
        ("room_for_binary", "unreadable-argument", "CL_PROGRAM_BINARIES takes an array"),
        ("mipmaps", "image-size", "num_mip_levels is 2"),
        ("undeclared_number", "argument-kind", "is given 0x16, which is no object"),
    ] {
        let (finished, findings) = check(POCL, Some(&layer), &program, &[mistake]);
        let is_right = |finding: &Value| finding["kind"] == kind && finding["detail"].as_str().unwrap().contains(text);
        assert!(
            !finished.status.success() && findings.len() == 1 && is_right(&findings[0]),
            "{mistake}: {}",
            finished.stderr
        );
        let (finished, findings) = check(POCL, Some(&layer), &program, &[mistake, "nearly"]);
        assert!(!finished.stdout.contains("end") && findings.is_empty(), "nearly {mistake}: {}", finished.stderr);
    }
}

#[test]
fn the_manual_lists_every_kind() {
    let manual = fs::read_to_string(root().join("docs/check-rules.md")).unwrap();
    for (kind, about) in clforge_explain::KINDS {
        assert!(manual.contains(&format!("| `{kind}` | {about} |")), "{kind}");
    }
}
