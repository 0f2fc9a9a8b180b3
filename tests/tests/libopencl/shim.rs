//! The example of `shim!`, and the symbols of what is built.

use crate::{
    commands::commands,
    rig::{Rig, artifact, compile, driver, library, text},
};
use clforge_tests::Run;
use std::{collections::BTreeSet, process::Command};

fn example() -> String {
    text(artifact("-p clforge --features shim --example shim_1_2", "examples/libshim_1_2.so"))
}

pub fn readelf(option: &str, file: &str) -> String {
    Command::new("readelf").args(["--wide", option, file]).succeed().stdout
}

/// What a shared library defines, as `name` or `name@@version`.
pub fn exports(file: &str) -> BTreeSet<String> {
    let symbols = readelf("--dyn-syms", file);
    let rows = symbols.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row.len() == 8 && row[4] != "LOCAL" && row[6].parse::<u32>().is_ok())
        .map(|row| row[7].into())
        .collect()
}

pub fn assert_is_libopencl(file: &str) {
    let versioned =
        commands().into_iter().filter_map(|command| Some(format!("{}@@{}", command.name, command.export?.0)));
    let expected: BTreeSet<_> = versioned.chain(["clforge_libopencl".into()]).collect();
    assert_eq!(exports(file), expected);
    assert_eq!(expected.len(), 134 + 1);
    assert!(readelf("--dynamic", file).contains("Library soname: [libOpenCL.so.1]"));
}

#[test]
#[ignore = "needs readelf"]
fn the_debug_build_has_the_names_the_versions_and_the_soname() {
    assert_is_libopencl(&library());
}

#[test]
#[ignore = "needs readelf"]
fn a_shim_exports_nothing_above_its_ceiling() {
    let capped = commands().into_iter().filter(|command| command.export.is_some_and(|(node, _)| node <= "OPENCL_1.2"));
    let expected: BTreeSet<_> = capped.map(|command| command.name.to_string()).collect();
    assert_eq!(exports(&example()), expected);
    assert!(expected.contains("clCreateImage") && !expected.contains("clSVMAlloc"));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_shim_forwards_to_the_first_usable_library_but_never_to_itself() {
    let reopen = compile("reopen", "-ldl");
    let sum = |list: &str| Rig::with_drivers(&[&driver("ID=5")]).set("MY_APP_OPENCL", list).run(&reopen, &[&example()]);
    for vendor in ["EXPORTS PLAIN", "PIXEL", "", "ICD2"] {
        assert_eq!(sum(&format!("nowhere.so:{}:{}", example(), driver(vendor))), "3");
    }
    assert_eq!(sum(&example()), "-3003");
    // Its own list starts with libOpenCL.so.1, which is ours here.
    assert_eq!(sum(""), "15");
}

#[test]
#[ignore = "needs a C compiler"]
fn a_shim_and_a_libopencl_that_name_each_other_do_not_go_round_in_a_circle() {
    let rig = Rig::forwarding_to(&format!("{}:{}", example(), driver("EXPORTS PLAIN")));
    assert_eq!(rig.play("finish"), "1");
    assert_eq!(rig.run(&compile("reopen", "-ldl"), &[&example()]), "3");
}
