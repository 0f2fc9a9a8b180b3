//! Each feature of the generated crate on its own, and what the gates hide.

use clforge_tests::{Run, cargo, root, scratch_crate};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    thread,
};

type Features = BTreeMap<String, Vec<String>>;

fn features() -> Features {
    let metadata = cargo(root()).args(["metadata", "--no-deps", "--offline", "--format-version=1"]).succeed().stdout;
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "clforge-sys");
    serde_json::from_value(package.unwrap()["features"].clone()).unwrap()
}

/// Type-checks the crate with warnings denied. Going around Cargo halves the time of so many builds.
fn check(features: &Features, selected: &[&str]) {
    let (mut enabled, mut waiting) = (BTreeSet::new(), selected.to_vec());
    while let Some(feature) = waiting.pop() {
        if enabled.insert(feature) {
            waiting.extend(features[feature].iter().map(String::as_str));
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "--out-dir"]).arg(folder.path());
    rustc.args(enabled.iter().map(|feature| format!("--cfg=feature={feature:?}")));
    rustc.arg(root().join("generated/src/lib.rs")).succeed();
}

#[test]
fn every_version_compiles_without_warnings() {
    let features = features();
    check(&features, &[]);
    let versions: Vec<_> = features.keys().filter(|feature| feature.starts_with('v')).collect();
    assert!(versions.len() >= 7);
    versions.iter().for_each(|version| check(&features, &[version, "link"]));
}

#[test]
#[ignore = "compiles the crate once for each extension, which takes half a minute"]
fn every_extension_compiles_alone_without_warnings() {
    let features = &features();
    let extensions: Vec<_> = features.keys().filter(|feature| feature.starts_with("cl_")).collect();
    assert!(extensions.len() >= 146);
    thread::scope(|scope| {
        for share in extensions.chunks(extensions.len().div_ceil(thread::available_parallelism().unwrap().get())) {
            scope.spawn(move || share.iter().for_each(|extension| check(features, &[extension, "link"])));
        }
    });
}

fn client(features: &str, main: &str, command: &str) -> clforge_tests::Finished {
    let folder = tempfile::tempdir().unwrap();
    let path = root().join("generated");
    let manifest =
        format!("[dependencies]\nclforge-sys = {{ path = {path:?}, default-features = false, features = {features} }}");
    let main = format!("use clforge_sys::*;\nfn main() {{ {main} }}");
    // The crates share a target folder, so each needs a program name of its own.
    let name = thread::current().name().unwrap().replace("::", "-");
    scratch_crate(folder.path(), &name, &manifest, &[("src/main.rs", &main)]).arg(command).finish()
}

#[test]
fn a_later_version_cannot_be_named() {
    let main = "let _: (Option<clSVMAlloc_fn>, _, _) = (Core::EMPTY.clSVMAlloc, Core::clSVMFree, CL_QUEUE_ON_DEVICE);";
    assert!(client(r#"["v2_0"]"#, main, "check").status.success());
    let errors = client(r#"["v1_2"]"#, main, "check").stderr;
    for name in ["`clSVMAlloc_fn`", "no field `clSVMAlloc`", "`clSVMFree`", "`CL_QUEUE_ON_DEVICE`"] {
        assert!(errors.contains(name), "{name} is not refused in:\n{errors}");
    }
}

#[test]
fn beta_extensions_are_opt_in() {
    let main = "let _ = KhrCommandBuffer::EMPTY;";
    assert!(client(r#"["default"]"#, main, "check").stderr.contains("`KhrCommandBuffer`"));
    assert!(client(r#"["beta"]"#, main, "check").status.success());
}

#[test]
fn no_feature_changes_a_layout_or_hides_an_error_name() {
    let main = r#"println!("{} {} {} {:?}", size_of::<cl_icd_dispatch>(), size_of::<Core>(),
        std::mem::offset_of!(cl_icd_dispatch, clCreateImage), error_name(-72));"#;
    let (word, full) = (size_of::<usize>(), size_of::<clforge::sys::Core>());
    let expected = format!("{} {full} {} Some(\"CL_MAX_SIZE_RESTRICTION_EXCEEDED\")\n", 150 * word, 96 * word);
    assert_eq!(client(r#"["v1_2"]"#, main, "run").stdout, expected);
}

#[test]
#[ignore = "needs ocl-icd-opencl-dev and pocl-opencl-icd"]
fn the_link_feature_binds_to_the_system_library() {
    let main = r#"let mut count = 0;
        assert_eq!(unsafe { clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) }, CL_SUCCESS);
        print!("{}", count > 0);"#;
    assert_eq!(client(r#"["link"]"#, main, "run").stdout, "true");
}
