//! The tree that `cargo xtask dist` builds, after it is moved elsewhere.

use crate::{
    rig::{Rig, client, compile, driver, layer, text, workshop},
    shim::{assert_is_libopencl, readelf},
};
use clforge_tests::{Run, cargo, root};
use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown},
    path::Path,
    process::Command,
    sync::LazyLock,
};

/// A file of the moved tree.
pub fn installed(file: &str) -> String {
    static TREE: LazyLock<String> = LazyLock::new(|| {
        let built = cargo(root()).args(["xtask", "dist"]).env("CARGO_NET_OFFLINE", "true").succeed().stdout;
        let moved = workshop().join("moved");
        Command::new("cp").args(["-a", built.trim_end()]).arg(&moved).succeed();
        text(moved)
    });
    format!("{}/{file}", *TREE)
}

fn pkg_config(options: &[&str]) -> String {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_LIBDIR", installed("lib/pkgconfig")).args(options).arg("OpenCL").succeed().stdout
}

#[test]
#[ignore = "needs readelf"]
fn the_release_build_has_the_names_the_versions_and_the_soname() {
    assert_is_libopencl(&installed("lib/libOpenCL.so.1"));
    assert_eq!(fs::read_link(installed("lib/libOpenCL.so")).unwrap(), Path::new("libOpenCL.so.1"));
}

#[test]
#[ignore = "needs a C compiler"]
fn every_argument_arrives_through_the_release_build() {
    for (mode, rig) in Rig::each_mode("").into_iter().enumerate() {
        let rig = rig.set("LD_LIBRARY_PATH", &installed("lib"));
        rig.assert_arguments_arrive(&client(), mode == 2);
        rig.set("OPENCL_LAYERS", &layer("OLD HOOKS_ALL")).assert_arguments_arrive(&client(), mode == 2);
    }
}

#[test]
#[ignore = "needs a C compiler and pkg-config"]
fn pkg_config_finds_the_moved_library() {
    assert_eq!(pkg_config(&["--modversion"]), "3.1\n");
    let flags = pkg_config(&["--libs"]);
    assert!(flags.contains(&installed("lib")), "{flags}");
    let rig = Rig::with_drivers(&[&driver("")]).set("LD_LIBRARY_PATH", &installed("lib"));
    assert_eq!(rig.run(&compile("client", &flags), &["names"]), "mock");
}

fn static_flags() -> String {
    pkg_config(&["--libs", "--static"]).replace("-lOpenCL", "-l:libOpenCL.a")
}

#[test]
#[ignore = "needs a C compiler and pkg-config"]
fn a_program_links_the_static_library_and_starts_with_no_opencl() {
    let client = compile("client", &static_flags());
    assert!(!readelf("--dynamic", &client).contains("OpenCL"));
    assert_eq!(Rig::new().run(&client, &["names"]), "-1001 0");
    for (mode, rig) in Rig::each_mode("").into_iter().enumerate() {
        rig.assert_arguments_arrive(&client, mode == 2);
        let output = rig.set("OPENCL_LAYERS", &layer("NAME=a NEW")).run(&client, &["at_exit"]);
        assert_eq!(output, "a clInitLayerWithProperties\na clFinish\n1\na clDeinitLayer 1");
    }
}

#[test]
#[ignore = "needs a C compiler and pkg-config"]
fn a_shared_library_links_the_static_one() {
    let plugin = compile("client", &format!("-shared -fPIC {}", static_flags()));
    assert_eq!(Rig::with_drivers(&[&driver("")]).run(&compile("reopen", "-ldl"), &[&plugin]), "3");
}

#[test]
#[ignore = "needs a C compiler and pkg-config"]
fn with_no_working_icd_the_usual_names_are_tried() {
    let rig = Rig::new().unset("OCL_ICD_VENDORS");
    // The system's own drivers would be found first, so the folder of them looks empty.
    let no_folders = compile("no_folders", "-shared -fPIC");
    fs::copy(driver("EXPORTS PLAIN"), rig.path("libOpenCL.so.1")).unwrap();
    let here = rig.path("");
    let rig = rig.set("LD_LIBRARY_PATH", &here).set("LD_PRELOAD", &no_folders);
    let client = compile("client", &static_flags());
    assert_eq!(rig.run(&client, &["names"]), "mock");
    assert_eq!(rig.set("CLFORGE_DRIVERS", "-broken").run(&client, &["names"]), "-1001 0");
}

#[test]
#[ignore = "needs a C compiler, pkg-config and root"]
fn a_setgid_program_ignores_the_variables_that_name_code() {
    let rig = Rig::forwarding_to(&driver("")).file("a.icd", driver("")).set("OCL_ICD_FILENAMES", &driver(""));
    let rig = rig.file("a.lay", layer("NAME=a OLD")).set("OPENCL_LAYERS", &layer("NAME=a OLD"));
    let program = workshop().join("setgid");
    Command::new("cp").arg(compile("client", &static_flags())).arg(&program).succeed();
    assert_eq!(rig.run(&text(&program), &["names"]), "a clInitLayer\nmock");

    chown(&program, None, Some(65534)).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o2755)).unwrap();
    let output = rig.command(&program).arg("names").succeed().stdout;
    assert!(!output.contains("mock") && !output.contains("clInitLayer"), "{output}");
}

#[test]
#[ignore = "needs a C compiler"]
fn the_moved_command_examines_the_moved_library() {
    let rig = Rig::with_drivers(&[&driver("")]).set("LD_LIBRARY_PATH", &installed("lib"));
    let report = rig.run(&installed("bin/clforge"), &["doctor"]);
    assert!(report.contains(&format!("{} (clforge libOpenCL", installed("lib/libOpenCL.so.1"))), "{report}");
}
