//! The code of docs/layers.md, built as its reader builds it.

use crate::loaders::mock;
use clforge_tests::{Run, built, our_loader, root, scratch_crate};
use std::{env::consts, fs, process::Command};

fn code_block(language: &str) -> String {
    let page = fs::read_to_string(root().join("docs/layers.md")).unwrap();
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

fn project(name: &str, source: &str, command: &str) -> clforge_tests::Finished {
    let folder = tempfile::tempdir().unwrap();
    let manifest = code_block("toml").replace("../clforge", root().to_str().unwrap());
    scratch_crate(folder.path(), name, &manifest, &[("src/lib.rs", source)]).arg(command).finish()
}

#[test]
fn the_tutorials_layer_builds_outside_the_workspace_and_runs() {
    let build = project("count_queries", &code_block("rust"), "build");
    assert!(build.status.success() && !build.stderr.contains("warning"), "{}", build.stderr);
    let layer = root().join(format!("target/scratch/debug/{}count_queries{}", consts::DLL_PREFIX, consts::DLL_SUFFIX));
    let mut program = Command::new(built("-p clforge --example raw_calls"));
    program.env("CLFORGE_LIBRARY", our_loader()).env("OCL_ICD_VENDORS", mock("idle_icd")).env("OPENCL_LAYERS", layer);
    assert!(program.fail().stderr.ends_with("\n1 platform queries\n"));
}

#[test]
fn a_wrong_name_or_signature_is_a_clear_error() {
    let errors =
        project("wrong_name", &code_block("rust").replace("fn clGetPlatformInfo", "fn clGetPlatformInfos"), "check")
            .stderr;
    assert!(errors.contains("method `clGetPlatformInfos` is not a member of trait `Hooks`"), "{errors}");
    let errors = project("wrong_type", &code_block("rust").replace("room: usize", "room: u32"), "check").stderr;
    assert!(errors.contains("method `clGetPlatformInfo` has an incompatible type for trait"), "{errors}");
}
