//! What the generator writes, built as part of other projects.

use crate::{Desk, SMALL, assert_has};
use clforge_gen::{Selection, Source};
use clforge_tests::{Run, cargo, registries, root, scratch_crate};
use std::{fs, process::Command};

/// Cargo for a program, at the top of a workspace of its own, that depends on the crates in these folders.
fn program(desk: &Desk, name: &str, crates: &[&str], more: &str, main: &str) -> Command {
    let crates: String = crates.iter().map(|name| format!("{name} = {{ path = {name:?} }}\n")).collect();
    scratch_crate(&desk.path(""), name, &format!("[dependencies]\n{crates}{more}"), &[("src/main.rs", main)])
}

fn assert_quiet(command: &mut Command) {
    let finished = command.succeed();
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
}

#[test]
fn a_selection_keeps_the_dispatch_layout_and_survives_its_hosts_tools() {
    let desk = Desk::new();
    desk.generator("vendor --out few --name few --only clGetDeviceInfo,clCreateCommandBufferKHR").succeed();
    desk.generator("vendor --out old --name old --api 1.0 --extension cl_intel_sharing_format_query_gl").succeed();
    let main = r#"fn main() {
        let word = size_of::<usize>();
        assert_eq!(size_of::<few::cl_icd_dispatch>(), few::cl_icd_dispatch::SLOTS * word);
        assert_eq!(size_of::<old::cl_icd_dispatch>(), size_of::<few::cl_icd_dispatch>());
        println!("{} slots, {} at {}", old::cl_icd_dispatch::SLOTS, few::error_name(-72).unwrap(),
            core::mem::offset_of!(few::cl_icd_dispatch, clGetDeviceInfo) / word);
        assert!(few::KhrCommandBuffer::EMPTY.clCreateCommandBufferKHR.is_none());
        assert_eq!(old::names::cl_device_type.display(old::CL_DEVICE_TYPE_GPU).to_string(), "CL_DEVICE_TYPE_GPU");
    }"#;
    let host = || program(&desk, "host", &["few", "old"], "", main);
    assert_has(&host().arg("run").succeed().stdout, "150 slots, CL_MAX_SIZE_RESTRICTION_EXCEEDED at 3");
    let lints = "-Dwarnings -Wclippy::pedantic -Wclippy::nursery -Wrust_2018_idioms -Wunsafe_op_in_unsafe_fn";
    host().args(["clippy", "--workspace", "--all-targets", "--"]).args(lints.split(' ')).succeed();
    assert_quiet(host().args(["doc", "--no-deps", "--all-features", "--package", "few"]));

    desk.write("rustfmt.toml", "hard_tabs = true");
    host().args(["fmt", "--all"]).succeed();
    assert_has(&desk.read("src/main.rs"), "\tlet word");
    desk.generator("vendor --out few --check").succeed();
}

/// A vendor's next extension, with names that Rust keeps for itself and shapes that OpenCL has yet to use.
#[test]
fn a_new_extension_works_in_a_crate_and_in_a_module() {
    let desk = Desk::new();
    let command = "<commands><command><proto>size_t <name>clWeighACME</name></proto><param>cl_float fn</param>\
        <param>cl_pair_acme self</param><param>const char* None</param></command>";
    let pair =
        "<types><type category='struct' name='cl_pair_acme'><member>int in</member><member>float as</member></type>";
    let required = r#"<command name="clSpinGadgetACME"/>"#;
    let xml = SMALL.replace("<commands>", command).replace("<types>", pair);
    desk.write("next.xml", xml.replace(required, &format!("{required}<command name='clWeighACME'/>")));
    desk.generator("vendor --out next --name next --registry next.xml --extension cl_acme_spin").succeed();
    let selection = Selection { extensions: vec!["cl_acme_spin".into()], ..Selection::default() };
    let module = clforge_gen::module("cl", Some(&Source::Path(desk.path("next.xml"))), &selection).unwrap();
    desk.write("src/bindings.rs", module);

    let main = r#"
        mod nested { include!("bindings.rs"); }
        macro_rules! try_out { ($($path:tt)*) => {{
            use $($path)*::*;
            unsafe extern "system" fn weigh(scale: f32, pair: cl_pair_acme, _: *const c_char) -> usize {
                (scale * pair.r#as) as usize + pair.r#in as usize
            }
            let (pair, mut status) = (cl_pair_acme { r#in: 1, r#as: 4.0 }, 0);
            unsafe {
                let table = AcmeSpin::load(|name| if name == c"clWeighACME" { weigh as _ } else { 0 as _ });
                assert_eq!(table.clWeighACME(2.5, pair, 0 as _), 11);
                assert_eq!(AcmeSpin::EMPTY.clWeighACME(2.5, pair, 0 as _), 0);
                assert!(AcmeGadget::EMPTY.clCreateGadgetACME(&Default::default(), &mut status).is_null());
            }
            print!("{status} {:#x} {:?};", CL_PACK(1, 0x2002), error_name(CL_GADGET_JAMMED_ACME));
        }}}
        fn main() { try_out!(next); try_out!(nested::cl); }"#;
    let finished = program(&desk, "next-host", &["next"], "", main).arg("run").succeed();
    assert_eq!(finished.stdout, "-59 0x1002 Some(\"CL_GADGET_JAMMED_ACME\");".repeat(2));
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
}

#[test]
#[ignore = "needs PoCL and the system's libOpenCL.so"]
fn two_copies_list_pocls_platforms_beside_the_linked_library() {
    let desk = Desk::new();
    desk.generator("vendor --out one --name one --api 1.2 --extension cl_khr_icd").succeed();
    desk.generator("vendor --out two --name two --only clGetPlatformIDs").succeed();
    let readme = desk.read("one/README.md");
    let loading = readme.split("```").nth(1).unwrap().strip_prefix("rust").unwrap();
    let main = r#"fn main() { unsafe {
        use one::*;
        let (cl, mut platforms, mut count, mut linked) = (load_opencl().unwrap(), [0 as cl_platform_id; 16], 0, 0);
        assert_eq!(cl.clGetPlatformIDs(16, platforms.as_mut_ptr(), &mut count), CL_SUCCESS);
        assert_eq!((two::clGetPlatformIDs(0, 0 as _, &mut linked), linked), (CL_SUCCESS, count));
        for &platform in &platforms[..count as usize] {
            for query in [CL_PLATFORM_NAME, CL_PLATFORM_ICD_SUFFIX_KHR] {
                let mut text = [0 as c_char; 256];
                assert_eq!(cl.clGetPlatformInfo(platform, query, 256, text.as_mut_ptr().cast(), 0 as _), CL_SUCCESS);
                print!("{:?} ", std::ffi::CStr::from_ptr(text.as_ptr()));
            }
            let icd = KhrIcd::load(|name| cl.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
            println!("{}", icd.clIcdGetPlatformIDsKHR(0, 0 as _, &mut linked));
        }
    }}"#;
    let more = "two = { path = 'two', features = ['link'] }\nlibloading = '0.9'";
    let finished = program(&desk, "lister", &["one"], more, &(loading.to_owned() + main)).arg("run").succeed();
    assert_has(&finished.stdout, "\"Portable Computing Language\" \"POCL\" 0");
}

#[test]
fn a_handle_needs_no_error_code_of_its_own() {
    let desk = crate::checkout::small_checkout();
    desk.write("plain.xml", SMALL.replace("CL_INVALID_GADGET_ACME", "CL_BAD_GADGET_ACME"));
    desk.generator("gen --registry plain.xml").succeed();
    let main = "fn main() { print!(\"{}\", clforge_sys::meta::Handle::cl_gadget_acme.invalid()) }";
    let sys = "clforge-sys = { path = 'generated', features = ['meta'] }";
    assert_eq!(program(&desk, "plain-host", &[], sys, main).arg("run").succeed().stdout, "-30");
}

#[test]
#[ignore = "needs real registries"]
fn every_release_generates_a_crate_that_compiles_without_warnings() {
    let desk = Desk::new();
    desk.copy("registry/supplement");
    let mut releases = 0;
    for folder in fs::read_dir(registries()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        desk.generator("gen --registry").arg(&folder).succeed();
        for features in ["--no-default-features", "--all-features"] {
            let mut cargo = cargo(&desk.path("generated"));
            cargo.env("CARGO_TARGET_DIR", root().join("target/releases")).env("CARGO_INCREMENTAL", "0");
            let log = cargo.args(["check", "--offline", features]).succeed().stderr;
            assert!(log.contains("Checking") && !log.contains("warning"), "{}: {log}", folder.display());
        }
        releases += 1;
    }
    assert!(releases > 0);
}
