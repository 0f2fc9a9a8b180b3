//! Opening libraries, and calling through the tables.

use clforge::{Library, sys::*};
use clforge_idle::{Idle, TERMINATE_STATUS};
use clforge_tests::{Run, built, rerun_with};
use std::{
    env, fs,
    process::Command,
    ptr::{null, null_mut},
    thread,
};

fn platforms(cl: &Core) -> Vec<cl_platform_id> {
    let (mut list, mut count) = ([null_mut(); 4], 0);
    // SAFETY: the list has room for four.
    assert_eq!(unsafe { cl.clGetPlatformIDs(4, list.as_mut_ptr(), &mut count) }, CL_SUCCESS);
    list[..count as usize].to_vec()
}

#[test]
fn each_platform_has_its_own_extension_functions() {
    if rerun_with(&[("IDLE_PLATFORMS", "2".as_ref())]).is_some() {
        return;
    }
    // SAFETY: the mock is sound, and its function ignores its argument.
    unsafe {
        let cl = Core::load(clforge::driver::function::<Idle>);
        let load = |platform| {
            KhrTerminateContext::load(|name| cl.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()))
        };
        let tables: Vec<_> = platforms(&cl).into_iter().map(load).collect();
        let addresses: Vec<_> = tables.iter().map(|table| table.clTerminateContextKHR.unwrap() as usize).collect();
        assert_ne!(addresses[0], addresses[1]);
        assert_eq!(
            tables.iter().map(|table| table.clTerminateContextKHR(null_mut())).collect::<Vec<_>>(),
            TERMINATE_STATUS
        );
    }
}

#[test]
fn a_library_of_1_2_loads_and_later_calls_fail_in_their_own_shape() {
    // SAFETY: the mock is sound, and absent functions read none of their arguments.
    unsafe {
        let cl = Library::open(built("-p clforge-idle --example idle_vendor")).unwrap();
        let platform = platforms(cl)[0];
        assert!(cl.clCreateImage.is_some() && cl.clSVMAlloc.is_none() && cl.clCreateBufferWithProperties.is_none());

        let mut status = CL_SUCCESS;
        assert!(cl.clCreateBufferWithProperties(null_mut(), null(), 0, 8, null_mut(), &mut status).is_null());
        assert_eq!(status, CL_INVALID_OPERATION);
        assert!(cl.clCreateBufferWithProperties(null_mut(), null(), 0, 8, null_mut(), null_mut()).is_null());
        assert_eq!(cl.clSetContextDestructorCallback(null_mut(), None, null_mut()), CL_INVALID_OPERATION);
        assert!(cl.clSVMAlloc(null_mut(), 0, 8, 0).is_null());
        cl.clSVMFree(null_mut(), null_mut());

        assert_eq!(
            cl.extension::<KhrTerminateContext>(platform).clTerminateContextKHR(null_mut()),
            TERMINATE_STATUS[0]
        );
        assert_eq!(cl.extension::<KhrSemaphore>(platform).clRetainSemaphoreKHR(null_mut()), CL_INVALID_OPERATION);
    }
}

#[test]
fn a_pixel_library_is_enabled_once_though_many_threads_ask() {
    if rerun_with(&[("CLFORGE_LIBRARY", built("-p clforge-idle --example idle_pixel").as_ref())]).is_some() {
        return;
    }
    let threads: Vec<_> = (0..8).map(|_| thread::spawn(|| Library::system().unwrap())).collect();
    for thread in threads {
        let library = thread.join().unwrap();
        assert!(std::ptr::eq(library, Library::system().unwrap()));
        assert_eq!(platforms(library).len(), 1);
    }
}

#[test]
fn a_failure_can_be_retried() {
    let (vendor, folder) = (built("-p clforge-idle --example idle_vendor"), tempfile::tempdir().unwrap());
    if rerun_with(&[("CLFORGE_LIBRARY", folder.path().join("later.so").as_ref())]).is_some() {
        return;
    }
    assert_eq!(Library::system().unwrap_err().candidates().len(), 1);
    let mut count = 7;
    // SAFETY: the count is writable.
    let status = unsafe { Library::system_or_absent().clGetPlatformIDs(0, null_mut(), &mut count) };
    assert_eq!((status, count), (-1001, 0));

    fs::copy(vendor, env::var_os("CLFORGE_LIBRARY").unwrap()).unwrap();
    assert_eq!(platforms(Library::system().unwrap()).len(), 1);
}

#[test]
#[cfg(target_env = "gnu")]
fn a_failure_lists_each_candidate_with_its_reason() {
    let icd = built("-p clforge-idle --example idle_icd");
    // SAFETY: the C library and the mock are sound.
    let error = unsafe { Library::open_first(&["libnone.so", "libc.so.6", "", icd.to_str().unwrap()]) }.unwrap_err();
    let reasons = ["No such file", "no clGetPlatformIDs", "the name is empty", "needs a loader"];
    let text = error.to_string();
    assert_eq!(text.lines().count(), 1 + reasons.len());
    text.lines().skip(1).zip(reasons).for_each(|(line, reason)| assert!(line.contains(reason), "{text}"));
}

#[test]
fn the_example_says_why_there_is_no_opencl() {
    let mut example = Command::new(built("-p clforge --example raw_calls"));
    let stderr = example.env("CLFORGE_LIBRARY", "libnone.so").fail().stderr;
    assert!(stderr.starts_with("no OpenCL library could be opened\n  libnone.so: "), "{stderr}");
    assert!(example.env("CLFORGE_LOG", "1").fail().stderr.starts_with("clforge: libnone.so: opening\n"));
}

#[test]
#[ignore = "needs pocl-opencl-icd"]
fn the_example_adds_vectors_on_pocl() {
    let finished = Command::new(built("-p clforge --example raw_calls")).succeed();
    assert!(finished.stdout.contains("platform: Portable Computing Language\n"));
    assert!(finished.stdout.ends_with("all 1024 sums are right\n"));
    assert_eq!(finished.stderr, "");
}
