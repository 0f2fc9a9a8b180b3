use crate::loaders::example;
use clforge::{
    driver::{Driver, Object, Platform, function},
    sys::*,
};
use clforge_tests::Run;
use std::{process::Command, ptr::null_mut, sync::Arc};

#[derive(Default)]
struct Panicky;

clforge::driver! {
    exports = false;
    impl Driver for Panicky {
        fn platforms(&self) -> Vec<Platform> {
            vec![Platform::default()]
        }

        unsafe fn clFinish(&self, _: cl_command_queue) -> cl_int {
            panic!("in a command")
        }
    }
}

fn platform() -> cl_platform_id {
    let mut platform = null_mut();
    // SAFETY: the driver answers with its own functions, and the list has room for one.
    assert_eq!(unsafe { Core::load(function::<Panicky>).clGetPlatformIDs(1, &mut platform, null_mut()) }, CL_SUCCESS);
    platform
}

#[test]
fn every_slot_is_filled_and_a_missing_or_panicking_command_gives_an_error() {
    // SAFETY: an object starts with its table, and neither command reads its argument.
    unsafe {
        let table = *platform().cast::<&cl_icd_dispatch>();
        assert!((*std::ptr::from_ref(table).cast::<[usize; cl_icd_dispatch::SLOTS]>()).iter().all(|&slot| slot != 0));
        assert_eq!(table.clFlush.unwrap()(null_mut()), CL_INVALID_OPERATION);
        assert_eq!(table.clFinish.unwrap()(null_mut()), CL_OUT_OF_HOST_MEMORY);
    }
    assert!(function::<Panicky>(c"clFlush").is_null() && !function::<Panicky>(c"clFinish").is_null());
}

#[test]
fn an_object_knows_its_type_and_lives_until_its_last_release() {
    let witness = Arc::new(());
    // SAFETY: each handle is live where it is used, and each `take` has a reference to take.
    unsafe {
        let platform = Object::<Platform>::from_handle(platform()).unwrap();
        let handle = Object::new(&platform, Arc::clone(&witness)).into_handle();
        assert!(Object::<Platform>::from_handle(handle).is_none());
        let retained = Object::<Arc<()>>::from_handle(handle).unwrap();
        assert_eq!((retained.references(), retained.platform().handle()), (2, platform.handle()));
        retained.into_handle();
        for left in [2, 1] {
            Object::<Arc<()>>::take(handle);
            assert_eq!(Arc::strong_count(&witness), left);
        }
    }
}

#[test]
#[ignore = "needs clinfo"]
fn clinfo_lists_the_example_driver_under_ocl_icd() {
    let clinfo = |arguments: &[&str]| {
        Command::new("clinfo").args(arguments).env("OCL_ICD_VENDORS", example("minimal_driver")).succeed()
    };
    assert_eq!(clinfo(&["-l"]).stdout, "Platform #0: Minimal platform\n `-- Device #0: Minimal device\n");
    assert!(clinfo(&[]).stdout.contains("OpenCL 1.2 minimal"));
}
