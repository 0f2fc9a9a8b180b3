//! `clforge info`.

use clforge::sys::names;
use clforge_tests::{Run, built};
use serde_json::{Value, json};
use std::{collections::HashMap, env, ffi::OsString, fs, path::PathBuf, process::Command};

pub fn odd_library() -> PathBuf {
    built("-p clforge-scripted --example scripted_odd")
}

pub fn intel() -> OsString {
    env::var_os("CLFORGE_INTEL_ICD").expect("set CLFORGE_INTEL_ICD to the path of libintelocl.so")
}

fn info(arguments: &[&str]) -> Command {
    let mut command = Command::new(built("-p clforge-cli"));
    command.arg("info").args(arguments);
    command
}

#[test]
fn odd_drivers_are_shown_and_their_text_stays_text() {
    let run = |arguments| info(arguments).env("CLFORGE_LIBRARY", odd_library()).succeed().stdout;
    let text = run(&["--all"]);
    for expected in [
        "  Its devices could not be listed: CL_OUT_OF_RESOURCES (-5)\n",
        "  It has no devices.\n",
        "  Device 0: a\\u{1b}[2J\\n\"b\u{FFFD} (gpu, the default)\n    Id        v1:gpu:odd:odd:a-2j-b:::0\n",
    ] {
        assert!(text.contains(expected), "{text}");
    }
    assert!(!text.contains('\x1b') && !run(&[]).contains("CL_DEVICE_TYPE"));

    let report: Value = serde_json::from_str(&run(&["--all", "--json"])).unwrap();
    let device = &report["platforms"][2]["devices"][0];
    assert_eq!(report["platforms"][0]["error"], "CL_OUT_OF_RESOURCES (-5)");
    assert_eq!((&device["name"], &device["compute_units"]), (&json!("a\x1b[2J\n\"b\u{FFFD}"), &Value::Null));
    assert_eq!(device["queries"]["CL_DEVICE_TYPE"], json!(["CL_DEVICE_TYPE_GPU"]));
    assert!(device["queries"]["CL_DEVICE_MAX_COMPUTE_UNITS"]["error"].as_str().unwrap().contains("with 1 bytes"));
}

#[test]
fn without_opencl_it_fails_and_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments| info(arguments).env("CLFORGE_LIBRARY", folder.path().join("absent")).fail();
    assert!(run(&[]).stderr.contains("no OpenCL library could be opened"));
    let report: Value = serde_json::from_str(&run(&["--json"]).stdout).unwrap();
    assert!(report["platforms"] == json!([]) && report["error"].is_string());
}

#[test]
#[ignore = "needs PoCL, clinfo and the OpenCL headers"]
fn it_agrees_with_clinfo_on_pocl() {
    agrees_with_clinfo("/etc/OpenCL/vendors/pocl.icd".into());
}

#[test]
#[ignore = "needs clinfo, the OpenCL headers, and Intel's CPU runtime in CLFORGE_INTEL_ICD"]
fn it_agrees_with_clinfo_on_intel() {
    agrees_with_clinfo(intel());
}

fn agrees_with_clinfo(driver: OsString) {
    // PoCL otherwise takes its memory's size from what the system has at that moment.
    let run =
        |command: &mut Command| command.env("OCL_ICD_VENDORS", &driver).env("POCL_MEMORY_LIMIT", "1").succeed().stdout;
    let report: Value = serde_json::from_str(&run(&mut info(&["--all", "--json"]))).unwrap();
    let (platform, flags) = (&report["platforms"][0], header_flags());

    let mut compared = 0;
    for line in run(Command::new("clinfo").arg("--raw")).lines() {
        let line = line.strip_prefix('[').map_or(line, |line| line.split_once(']').unwrap().1).trim();
        let (name, theirs) = line.split_once(' ').map_or((line, ""), |(name, value)| (name, value.trim()));
        let ours = match name {
            _ if name.starts_with("CL_PLATFORM_") => &platform["queries"][name],
            _ if name.starts_with("CL_DEVICE_") || name.starts_with("CL_DRIVER_") => {
                &platform["devices"][0]["queries"][name]
            }
            _ => continue,
        };
        if ours.is_null() {
            // Beta extensions have renumbered some queries since clinfo's release. Nothing else may be missing.
            assert!(name.starts_with("CL_DEVICE_COMMAND_BUFFER_"), "{name} is missing");
            continue;
        }
        // clinfo shows this flag only for single precision, whatever the driver sets.
        let mut ours = ours.clone();
        if let (Some(flags), "CL_DEVICE_DOUBLE_FP_CONFIG") = (ours.as_array_mut(), name) {
            flags.retain(|flag| flag != "CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT");
        }
        assert!(agree(&ours, theirs, &flags), "{name}: {ours} against {theirs:?}");
        compared += 1;
    }
    println!("{compared} answers agree");
    assert!(compared > 100);
}

/// Whether our JSON says what clinfo's text does.
fn agree(ours: &Value, theirs: &str, flags: &HashMap<String, i128>) -> bool {
    let number = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => {
            word.parse().ok().or(flags.get(word).copied()).or(names::ALL.iter().find_map(|group| group.value_of(word)))
        }
    };
    let packed = |version: &str| {
        let parts: Vec<u32> = version.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        (parts.len() == 3).then(|| format!("{:#x}", parts[0] << 22 | parts[1] << 12 | parts[2]))
    };
    match ours {
        Value::Bool(truth) => theirs == if *truth { "CL_TRUE" } else { "CL_FALSE" },
        Value::Number(ours) => number(theirs) == ours.as_i128(),
        Value::String(text) => {
            let is_same_constant = number(text).is_some() && number(text) == number(theirs);
            text.trim() == theirs
                || *text == theirs.replace('-', "")
                || packed(text).as_deref() == Some(theirs)
                || is_same_constant
        }
        Value::Array(entries) if entries.first().is_some_and(Value::is_object) => {
            let entry = |it: &Value| {
                format!("{}:{}", it["name"].as_str().unwrap(), packed(it["version"].as_str().unwrap()).unwrap())
            };
            entries.iter().map(entry).collect::<Vec<_>>().join(" ") == theirs
        }
        Value::Array(entries) => {
            let mut theirs: Vec<_> = theirs.split([' ', '|']).filter(|word| !word.is_empty()).collect();
            // clinfo has an order of its own for flags.
            if entries.iter().any(Value::is_string) {
                let place = |word: &&str| entries.iter().position(|entry| agree(entry, word, flags));
                theirs.sort_by_key(place);
            }
            entries.len() == theirs.len() && entries.iter().zip(theirs).all(|(entry, word)| agree(entry, word, flags))
        }
        _ => false,
    }
}

/// Each `#define NAME (1 << BIT)` of the system's headers, which name some flags that the registry has since dropped.
fn header_flags() -> HashMap<String, i128> {
    let flag = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["#define", name, "(1", "<<", bit] => Some((name.into(), 1 << bit.strip_suffix(')')?.parse::<u8>().ok()?)),
        _ => None,
    };
    fs::read_to_string("/usr/include/CL/cl_ext.h").unwrap().lines().filter_map(flag).collect()
}
