//! `clforge doctor`.

use crate::rig::{Rig, compile, driver, layer, library};
use clforge_tests::{Finished, Run, built};
use serde_json::{Value, json};
use std::{
    fs,
    time::{Duration, Instant},
};

fn doctor(rig: &Rig, arguments: &[&str]) -> Finished {
    let finished =
        rig.command(built("-p clforge-cli")).arg("doctor").args(arguments).finish_within(Duration::from_secs(60));
    assert_eq!(finished.stderr, "");
    finished
}

fn report(rig: &Rig, arguments: &[&str]) -> Value {
    let finished = doctor(rig, &[&["--json"], arguments].concat());
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(report["healthy"], finished.status.success());
    report
}

/// Each entry's kind of problem, or "ok".
fn kinds(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["problem"]["kind"].as_str().unwrap_or("ok")).collect()
}

#[test]
#[ignore = "needs a C compiler"]
fn a_healthy_machine() {
    let rig = Rig::with_drivers(&[&driver("")]);
    let report = report(&rig, &[]);
    let platforms = json!([{"name": "mock", "version": "mock", "devices": 1, "usable_devices": 1}]);
    let entry = json!({
        "origin": rig.path("0.icd"), "library": driver(""), "file": driver(""), "loader": null,
        "platforms": platforms, "problem": null, "output": [],
    });
    assert_eq!((&report["format"], &report["healthy"], &report["drivers"]), (&json!(1), &json!(true), &json!([entry])));
    assert_eq!((&report["application"]["file"], &report["application"]["platforms"]), (&json!(library()), &platforms));

    let text = doctor(&rig, &[]).stdout;
    assert!(text.contains(&format!("An application gets\n  {} (clforge libOpenCL ", library())), "{text}");
    assert!(text.ends_with(&format!("0.icd: {}\n    mock (mock), 1 device\n\nOpenCL works.\n", driver(""))), "{text}");
}

#[test]
#[ignore = "needs a C compiler"]
fn each_failure_has_its_reason() {
    let patched = |offset: usize, byte| {
        let mut bytes = fs::read(driver("")).unwrap();
        bytes[offset] = byte;
        bytes
    };
    // The ELF header's word size, and its machine.
    let rig =
        Rig::new().file("small.so", patched(4, 1)).file("mips.so", patched(18, 8)).file("text.so", "x".repeat(100));
    let gone = compile("no_folders", "-shared -fPIC -Wl,-soname,libgone.so.7");
    let entries = [
        (driver(&format!("-Wl,--no-as-needed {gone}")), "missing_dependency"),
        (rig.path("small.so"), "wrong_architecture"),
        (rig.path("mips.so"), "wrong_architecture"),
        (rig.path("text.so"), "cannot_load"),
        ("libnowhere.so".into(), "not_found"),
        (String::new(), "bad_entry"),
        ("libc.so.6".into(), "no_entry_point"),
        (driver("PLATFORMS=0"), "no_platforms"),
        (driver("ICD2 HALF_TAGGED"), "broken_contract"),
        (library(), "is_loader"),
        (driver(""), "ok"),
        (driver(""), "duplicate"),
        (driver("CRASHES"), "excluded"),
    ];
    let rig = entries.iter().zip(10..).fold(rig, |rig, ((library, _), n)| rig.file(&format!("{n}.icd"), library));
    let layers = ["NAME=a OLD", "NAME=y NEW REFUSES", "NAME=z"].map(layer).join(":");
    let report = report(&rig.set("CLFORGE_DRIVERS", "-22").set("OPENCL_LAYERS", &layers), &[]);
    assert_eq!(kinds(&report["drivers"]), entries.map(|(_, kind)| kind));
    assert_eq!(report["drivers"][0]["problem"]["reason"], "it needs libgone.so.7, which is missing");
    assert_eq!(kinds(&report["layers"]), ["ok", "broken_contract", "no_entry_point"]);
    assert_eq!(report["healthy"], true);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_driver_that_crashes_or_hangs_is_named_and_the_setting_excludes_it() {
    let rig =
        Rig::with_drivers(&[&driver("CRASHES"), &driver("JEALOUS"), &driver("JEALOUS NAME=B"), &driver("NAME=A")]);
    let rig = rig.file("it's stuck.icd", driver("HANGS"));
    let sick = report(&rig, &["--timeout", "5"]);
    assert_eq!(kinds(&sick["drivers"]), ["crash", "ok", "crash", "ok", "hang"]);
    assert!(sick["drivers"][0]["problem"]["reason"].as_str().unwrap().contains("SIGSEGV"));
    assert!(sick["drivers"][2]["problem"]["reason"].as_str().unwrap().starts_with("it works alone"));
    assert_eq!((&sick["healthy"], &sick["application"]["problem"]["kind"]), (&json!(false), &json!("crash")));

    let command = format!("{} {} names", sick["exclusion"].as_str().unwrap(), crate::rig::client());
    assert_eq!(rig.run("sh", &["-c", &command]), "mock A");
}

#[test]
#[ignore = "needs a C compiler"]
fn what_a_driver_prints_stays_text() {
    let rig = Rig::with_drivers(&[&driver("CHATTY")]);
    assert_eq!(report(&rig, &[])["drivers"][0]["output"], json!(["{ half a line\u{1b}[2Jno device node"]));
    assert!(doctor(&rig, &[]).stdout.contains("it printed: { half a line\\u{1b}[2Jno device node\n"));
}

#[test]
#[ignore = "needs a C compiler"]
fn vendor_libraries_are_listed_up_to_the_one_in_use() {
    let rig = Rig::forwarding_to(&format!("libc.so.6:{}:{}:never.so", library(), driver("PIXEL")));
    let report = report(&rig, &[]);
    assert_eq!(kinds(&report["vendor_libraries"]), ["no_entry_point", "is_loader", "ok"]);
    assert_eq!(report["drivers"], json!([]));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_machine_without_opencl_is_told_what_to_do() {
    let advice = |rig: &Rig| {
        let finished = doctor(rig, &[]);
        assert_eq!(finished.status.code(), Some(1));
        finished.stdout
    };
    let no_folders = compile("no_folders", "-shared -fPIC");
    let bare = Rig::new().unset("OCL_ICD_VENDORS").unset("OPENCL_LAYER_PATH").set("LD_PRELOAD", &no_folders);
    assert!(advice(&bare).contains("No driver is installed."));
    let rig = Rig::with_drivers(&[&driver("")]);
    let missing = rig.path("libOpenCL.so.1");
    assert!(advice(&rig.set("CLFORGE_LIBRARY", &missing)).contains("clforge's libOpenCL finds the platforms below"));
}

#[test]
#[ignore = "needs a C compiler"]
fn missing_devices_are_noticed() {
    assert_eq!(report(&Rig::with_drivers(&[&driver("CPUS=0")]), &[])["healthy"], false);
    let report = report(&Rig::with_drivers(&[&driver("JEALOUS"), &driver("SHY")]), &[]);
    assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok", "no_devices"], &json!(false)));
}

#[test]
#[ignore = "needs a C compiler"]
fn the_tools_write_nothing_for_the_doctor() {
    let rig = Rig::with_drivers(&[&driver("")]).set("OPENCL_LAYERS", &crate::rust_parts::tools().join(":"));
    let report = report(&rig, &[]);
    assert_eq!((kinds(&report["layers"]), &report["application"]["output"]), (vec!["ok"; 3], &json!([])));
    assert_eq!(fs::read_dir(&rig.folder).unwrap().count(), 1);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_gpu_driver_without_its_icd_file_is_named() {
    let rig = Rig::new().file("lib/libnvidia-opencl.so.1", fs::read(driver("")).unwrap());
    let unregistered = |rig: &Rig| {
        let mut doctor = rig.command(built("-p clforge-cli"));
        let text = doctor.arg("doctor").env("LD_LIBRARY_PATH", rig.path("lib")).finish().stdout;
        text.contains(&format!("Installed, but not registered\n  {}\n", rig.path("lib/libnvidia-opencl.so.1")))
    };
    assert!(unregistered(&rig));
    assert!(!unregistered(&rig.file("nvidia.icd", "libnvidia-opencl.so.1")));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_driver_that_would_crash_an_application_after_it_has_loaded_is_named() {
    for (options, when, signal) in [
        ("RAISES", "while it starts", "SIGSEGV"),
        // These are CL_PLATFORM_PROFILE and CL_DEVICE_TYPE_GPU.
        ("CRASHES_ON=0x900", "when its platform is queried", "SIGSEGV"),
        ("CRASHES_ON=4", "when its devices are listed", "SIGSEGV"),
        ("CRASHES_IN=clGetDeviceInfo", "when a device is queried", "SIGSEGV"),
        ("CRASHES_IN=clCreateContext", "when a context is made", "SIGSEGV"),
        ("BREAKS_PIPE", "when a context is made", "SIGPIPE"),
        ("CRASHES_IN=clCreateCommandQueue", "when a queue is made", "SIGSEGV"),
        ("CRASHES_IN=clReleaseCommandQueue", "when a queue and its context are released", "SIGSEGV"),
    ] {
        let report = report(&Rig::with_drivers(&[&driver(""), &driver(options)]), &[]);
        assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok", "crash"], &json!(false)));
        let reason = report["drivers"][1]["problem"]["reason"].as_str().unwrap();
        assert!(reason.starts_with(&format!("it crashes {when} (")) && reason.contains(signal), "{reason}");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn opencl_works_only_if_some_device_makes_a_context() {
    let busy = driver("NAME=busy FAILS_IN=clCreateContext");
    let alone = report(&Rig::with_drivers(&[&busy]), &[]);
    assert_eq!((kinds(&alone["drivers"]), &alone["healthy"]), (vec!["no_context"], &json!(false)));
    assert_eq!(alone["drivers"][0]["problem"]["reason"], "busy cannot make a context: CL_DEVICE_NOT_AVAILABLE (-2)");
    assert_eq!(report(&Rig::with_drivers(&[&busy, &driver("")]), &[])["healthy"], true);
}

#[test]
#[ignore = "needs a C compiler and ocl-icd"]
fn a_driver_that_the_systems_loader_drops_is_named_with_the_cause() {
    let gpu = driver("NAME=gpu");
    for others in [&[&*driver("")][..], &[]] {
        let rig = Rig::with_drivers(others).file("gpu.icd", format!("{gpu}\r\n"));
        assert_eq!(report(&rig, &[])["healthy"], true);
        let finished = doctor(&rig.unset("LD_LIBRARY_PATH"), &[]);
        assert!(finished.stdout.contains("does not get it: the file has Windows line ends (CRLF)"), "{finished:#?}");
        assert!(!finished.status.success() && !finished.stdout.contains("OpenCL works."));
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_device_that_makes_no_queue_is_of_no_use() {
    let report = report(&Rig::with_drivers(&[&driver("FAILS_IN=clCreateCommandQueue")]), &[]);
    assert_eq!(report["drivers"][0]["problem"]["reason"], "mock cannot make a queue: CL_DEVICE_NOT_AVAILABLE (-2)");
    assert_eq!(report["healthy"], false);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_driver_may_close_the_descriptors_that_it_finds() {
    let report = report(&Rig::with_drivers(&[&driver("CLOSES_FILES")]), &[]);
    assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok"], &json!(true)));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_broken_loader_is_named_although_another_name_would_load() {
    let gone = compile("no_folders", "-shared -fPIC -Wl,-soname,libgone.so.7");
    let needy = fs::read(driver(&format!("-Wl,--no-as-needed {gone}"))).unwrap();
    let whole = fs::read(library()).unwrap();
    // A file that is cut after its headers is mapped, and faults when it is read.
    for (broken, kind) in [(&*needy, "missing_dependency"), (&whole[..100], "cannot_load"), (&whole[..4096], "crash")] {
        let rig = Rig::with_drivers(&[&driver("")]).file("lib/libOpenCL.so.1", broken).file("lib/libOpenCL.so", &whole);
        let (folder, file) = (rig.path("lib"), rig.path("lib/libOpenCL.so.1"));
        let report = report(&rig.set("LD_LIBRARY_PATH", &folder), &[]);
        let (application, problem) = (&report["application"], &report["application"]["problem"]);
        assert_eq!((&application["file"], &problem["kind"]), (&json!(file), &json!(kind)));
        assert!(problem["advice"].as_str().unwrap().starts_with("No application that is linked"), "{problem}");
        assert_eq!(report["healthy"], false);
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_driver_that_is_lost_to_a_clash_of_dependencies_needs_attention() {
    // Each driver brings its own libshared.so, and the one that is loaded first lacks what the second driver needs.
    let mut rig = Rig::new();
    for name in ["a", "b"] {
        let shared = compile("dependency", &format!("-shared -fPIC OFFERS=only_in_{name} -Wl,-soname,libshared.so"));
        let needy = driver(&format!("NAME={name} NEEDS=only_in_{name} -Wl,-rpath,$ORIGIN {shared}"));
        rig = rig.file(&format!("{name}/libshared.so"), fs::read(shared).unwrap());
        rig = rig.file(&format!("{name}/driver.so"), fs::read(needy).unwrap());
        let path = rig.path(&format!("{name}/driver.so"));
        rig = rig.file(&format!("{name}.icd"), path);
    }
    let report = report(&rig, &[]);
    assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok", "incompatible_dependency"], &json!(false)));
}

#[test]
#[ignore = "needs a C compiler and ocl-icd"]
fn of_two_drivers_with_one_name_the_lost_one_is_named() {
    let (twin, other_twin) = (driver(""), driver("ID=2"));
    for (ends, expected) in [(["\r\n", "\n"], ["not_loaded", "ok"]), (["\n", "\r\n"], ["ok", "not_loaded"])] {
        let rig = Rig::new().file("0.icd", twin.clone() + ends[0]).file("1.icd", other_twin.clone() + ends[1]);
        assert_eq!(report(&rig, &[])["healthy"], true);
        let report = report(&rig.unset("LD_LIBRARY_PATH"), &[]);
        assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (expected.to_vec(), &json!(false)));
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_second_front_for_one_driver_is_no_loss() {
    let front = compile("front", &format!("-shared -fPIC DRIVER={:?} -ldl", driver("")));
    let report = report(&Rig::with_drivers(&[&driver(""), &front]), &[]);
    assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok", "duplicate"], &json!(true)));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_layer_that_harms_an_application_is_named() {
    for (layers, expected) in [
        (&["OLD HIDES=A"][..], &["lost_devices"][..]),
        (&["OLD NO_CONTEXT"], &["lost_devices"]),
        (&["OLD", "OLD HIDES=A"], &["ok", "lost_devices"]),
        (&["OLD CRASHES", "OLD"], &["crash", "ok"]),
        (&["OLD NO_CONTEXT JEALOUS", "NEW NO_CONTEXT JEALOUS"], &["lost_devices", "lost_devices"]),
    ] {
        let layers: Vec<_> = layers.iter().map(|options| layer(options)).collect();
        let rig = Rig::with_drivers(&[&driver(""), &driver("NAME=A")]).set("OPENCL_LAYERS", &layers.join(":"));
        let report = report(&rig, &[]);
        assert_eq!((&*kinds(&report["layers"]), &report["healthy"]), (expected, &json!(false)));
        assert_eq!(kinds(&report["drivers"]), ["ok", "ok"]);
        let text = doctor(&rig, &[]).stdout;
        assert!(text.contains("take it out of OPENCL_LAYERS"), "{text}");
        assert!(!text.contains("hardware") && !text.contains("in LD_LIBRARY_PATH"), "{text}");
    }
    let installed = Rig::with_drivers(&[&driver("")]).file("a.lay", layer("OLD NO_CONTEXT"));
    assert!(doctor(&installed, &[]).stdout.contains("Start with the layer that is named below"));
}

#[test]
#[ignore = "needs a C compiler"]
fn a_misnamed_file_beside_a_good_one_gets_a_remark() {
    let rig = Rig::with_drivers(&[&driver("")]).file("gpu.icd.txt", driver("NAME=gpu"));
    let finished = doctor(&rig, &[]);
    assert!(finished.stdout.contains(&format!("No loader reads {}", rig.path("gpu.icd.txt"))), "{finished:#?}");
    assert!(finished.status.success());
}

#[test]
#[ignore = "needs a C compiler and ocl-icd"]
fn it_says_that_another_loader_ignores_our_variables() {
    const REMARK: &str = "Only clforge's libOpenCL reads CLFORGE_DRIVERS";
    let with_ours = || Rig::with_drivers(&[&driver(""), &driver("CRASHES")]);
    let with_ocl_icd = || with_ours().unset("LD_LIBRARY_PATH");
    assert!(!doctor(&with_ours(), &[]).stdout.contains(REMARK));
    assert!(doctor(&with_ocl_icd(), &[]).stdout.contains(REMARK));
    for (variable, value) in [("CLFORGE_DRIVERS", "-1.icd"), ("CLFORGE_VENDOR_LIBRARY", &driver(""))] {
        assert_eq!(report(&with_ours().set(variable, value), &[])["healthy"], true);
        let text = doctor(&with_ocl_icd().set(variable, value), &[]).stdout;
        assert!(text.contains(&format!("This library ignores {variable}")), "{text}");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn the_advice_fits_the_cause() {
    let with_icd_file = Rig::new().file("elsewhere/a.icd", driver(""));
    let icd_file = with_icd_file.path("elsewhere/a.icd");
    for (rig, advice) in [
        (Rig::new(), "OCL_ICD_VENDORS names no driver that works"),
        (Rig::new().unset("OCL_ICD_VENDORS").set("OPENCL_VENDOR_PATH", "."), "OPENCL_VENDOR_PATH names no driver"),
        (Rig::forwarding_to("/nope"), "No library of CLFORGE_VENDOR_LIBRARY works"),
        (Rig::new().file("a.icd.txt", driver("")), "names end in .icd. Rename "),
        (Rig::with_drivers(&[&driver("")]).set("CLFORGE_DRIVERS", "nvidia"), "CLFORGE_DRIVERS leaves no driver"),
        (with_icd_file.set("OCL_ICD_FILENAMES", &icd_file), "put the file in OCL_ICD_VENDORS"),
        (Rig::with_drivers(&["libnowhere.so"]), "is not on the library search path\n    Write its whole path"),
    ] {
        let text = doctor(&rig, &[]).stdout;
        assert!(text.contains(advice) && !text.contains("No driver is installed") && !text.contains("again"), "{text}");
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn the_time_limit_is_for_each_library_and_not_for_their_sum() {
    // Each takes 1.2 s to start.
    let drivers = ["A", "B", "C", "D"].map(|name| driver(&format!("SLOW=4 NAME={name}")));
    let report = report(&Rig::with_drivers(&drivers.each_ref().map(|it| &**it)), &["--timeout", "4"]);
    assert_eq!((kinds(&report["drivers"]), &report["healthy"]), (vec!["ok"; 4], &json!(true)));
}

#[test]
#[ignore = "needs a C compiler"]
fn it_needs_no_temporary_folder() {
    assert_eq!(report(&Rig::with_drivers(&[&driver("")]).set("TMPDIR", "/nowhere"), &[])["healthy"], true);
}

#[test]
#[ignore = "needs a C compiler"]
fn its_probes_end_with_it() {
    let rig = Rig::new().file("stuck.so", fs::read(driver("HANGS")).unwrap());
    let stuck = rig.path("stuck.so");
    let rig = rig.file("stuck.icd", &stuck);
    let wait_for_probes = |wanted: usize| {
        let has_the_driver = |process: &fs::DirEntry| {
            fs::read_to_string(process.path().join("maps")).is_ok_and(|mappings| mappings.contains(&stuck))
        };
        let since = Instant::now();
        while fs::read_dir("/proc").unwrap().flatten().filter(has_the_driver).count() != wanted {
            assert!(since.elapsed() < Duration::from_secs(25), "there are not {wanted} probes");
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    let mut doctor = rig.command(built("-p clforge-cli")).arg("doctor").spawn().unwrap();
    wait_for_probes(2);
    doctor.kill().and_then(|()| doctor.wait()).unwrap();
    wait_for_probes(0);
}
