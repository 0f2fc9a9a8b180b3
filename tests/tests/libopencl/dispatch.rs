//! Calls reach the right function of the right driver.

use crate::{
    commands::commands,
    rig::{Rig, client, driver, layer},
};
use clforge::sys::*;

#[test]
#[ignore = "needs a C compiler"]
fn every_argument_of_every_export_arrives() {
    let (icd1, icd2, other) = (driver(""), driver("ICD2"), driver("NAME=A"));
    for rig in [
        Rig::with_drivers(&[&icd1]),
        Rig::with_drivers(&[&icd2]),
        Rig::with_drivers(&[&other, &icd2]),
        Rig::with_drivers(&[&driver("ICD2 NAME=A PLATFORMS=3"), &icd1]),
        Rig::forwarding_to(&icd1),
        Rig::forwarding_to(&icd2),
    ] {
        rig.assert_arguments_arrive(&client(), false);
    }
    for vendor in ["EXPORTS PLAIN", "EXPORTS", "PIXEL"] {
        Rig::forwarding_to(&driver(vendor)).assert_arguments_arrive(&client(), true);
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn every_argument_arrives_through_a_layers_target() {
    for (mode, rig) in Rig::each_mode("").into_iter().enumerate() {
        rig.set("OPENCL_LAYERS", &layer("OLD HOOKS_ALL")).assert_arguments_arrive(&client(), mode == 2);
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_null_handle_gives_the_error_of_its_type() {
    let expected = commands().into_iter().filter(|command| command.export.is_some()).filter_map(|command| {
        // A null platform is the default one, which `platforms_are_chosen_as_documented` covers.
        let error = match command.name {
            "clGetPlatformIDs" | "clCreateContext" | "clWaitForEvents" => CL_INVALID_VALUE,
            _ => command.invalid.filter(|&error| error != CL_INVALID_PLATFORM)?,
        };
        let status = if command.errcode.is_some() { error } else { 0 };
        Some(format!("{} {} {status}", command.name, if command.returns_status { error } else { 0 }))
    });
    let expected: Vec<_> = expected.collect();
    assert!(expected.len() > 120 && expected.contains(&"clCreateBuffer 0 -34".into()));
    for rig in Rig::each_mode("").into_iter().chain([Rig::new()]) {
        let output = rig.play("nulls");
        expected.iter().for_each(|line| assert!(output.lines().any(|got| got == line), "{line}\n{output}"));
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_missing_function_costs_only_itself() {
    for rig in Rig::each_mode("LACKS=clCreateBuffer") {
        assert_eq!(rig.play("lacking"), "0 -59 1\n0 -59 1");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn each_object_is_dispatched_by_what_its_own_table_holds_now() {
    for options in ["", "EXPORTS INTERPOSED"] {
        assert_eq!(Rig::with_drivers(&[&driver(options)]).play("other_table"), "1 -59 1");
    }
}

fn two_drivers() -> Rig {
    Rig::with_drivers(&[&driver("NAME=A"), &driver("NAME=B ID=2 ICD2")])
}

#[test]
#[ignore = "needs a C compiler"]
fn platforms_are_chosen_as_documented() {
    let with_default = |index| two_drivers().set("OCL_ICD_DEFAULT_PLATFORM", index).play("platform_rules");
    assert_eq!(two_drivers().play("platform_rules"), "-30 -30 2 7; A; 1 1 2 -32; -33 -58");
    assert_eq!(with_default("1"), "-30 -30 2 7; B; 2 2 2 -32; -33 -58");
    for none in ["2", "-1", "first"] {
        assert_eq!(with_default(none), "-30 -30 2 7; -32; -32 -32 2 -32; -33 -58");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn extension_functions_are_found_by_suffix_by_platform_or_in_the_loader() {
    assert_eq!(two_drivers().play("extensions"), "1 2 0 2 0 0 0; 1 1 1 2 0 0 0");
    let vendor = driver("EXPORTS PLAIN PLATFORMS=2");
    assert_eq!(Rig::forwarding_to(&vendor).play("extensions"), "1 1 1 1 0 0 0; 1 1 1 1 0 0 0");
    let vendor = driver("EXPORTS PLAIN PLATFORMS=2 LACKS=clRetainDeviceEXT");
    assert_eq!(Rig::forwarding_to(&vendor).play("extensions"), "1 1 1 0 0 0 0; 1 1 1 0 0 0 0");
}

#[test]
#[ignore = "needs a C compiler"]
fn the_loader_describes_itself() {
    let expected = format!("OpenCL 3.1; {}; clforge libOpenCL; clforge; -30 -30", version());
    for rig in Rig::each_mode("").into_iter().chain([Rig::new()]) {
        assert_eq!(rig.play("loader_info"), expected);
    }
}

fn version() -> String {
    let manifest = std::fs::read_to_string(clforge_tests::root().join("Cargo.toml")).unwrap();
    manifest.lines().find_map(|line| line.strip_prefix("version = ")).unwrap().trim_matches('"').into()
}
