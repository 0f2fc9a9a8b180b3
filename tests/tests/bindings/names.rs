use clforge::{Error, sys::*};

#[test]
fn every_error_has_a_name_both_ways() {
    assert_eq!(ERROR_NAMES.len(), 115);
    for &(code, name) in ERROR_NAMES {
        assert_eq!(error_code(name), Some(code));
        assert_eq!(error_name(code).and_then(error_code), Some(code));
    }
    assert_eq!(error_name(0x40DD), Some("CL_ECC_RECOVERED_IMG"));
    assert_eq!(error_name(-1010), Some("CL_INVALID_DX9_MEDIA_ADAPTER_KHR"));
    assert_eq!((error_name(-20), error_code("CL_BUILD_ERROR")), (None, None));
}

#[test]
fn an_error_prints_its_name_and_its_code() {
    assert_eq!(Error::Status(-30).to_string(), "CL_INVALID_VALUE (-30)");
    assert_eq!(Error::Status(-9999).to_string(), "unknown OpenCL error (-9999)");
}

#[test]
fn a_value_is_named_within_its_group() {
    assert_eq!(names::cl_command_type.name_of(0x4040), Some("CL_COMMAND_MIGRATE_MEM_OBJECT_EXT"));
    assert_eq!(names::cl_device_info.name_of(0x4040), Some("CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD"));
    assert_eq!(names::cl_bool.name_of(1), Some("CL_TRUE"));
    assert_eq!(names::cl_device_info.name_of(CL_DEVICE_UUID_KHR), Some("CL_DEVICE_UUID"));
    assert_eq!(names::cl_build_status.name_of(-2), Some("CL_BUILD_ERROR"));
    assert_eq!(names::cl_queue_properties.value_of("CL_QUEUE_SIZE"), Some(0x1094));
    assert_eq!(names::cl_device_partition_property.name_of(0), None);
}

#[test]
fn flags_print_as_a_set() {
    let flags = |value: cl_mem_flags| names::cl_mem_flags.display(value).to_string();
    assert_eq!(flags(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR), "CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR");
    assert_eq!(flags(CL_MEM_READ_WRITE | 1 << 62), "CL_MEM_READ_WRITE | 0x4000000000000000");
    assert_eq!(flags(0), "0");
    assert_eq!(names::cl_device_type.display(CL_DEVICE_TYPE_ALL).to_string(), "CL_DEVICE_TYPE_ALL");
}

#[test]
fn version_macros_are_const() {
    const VERSION: cl_version = CL_MAKE_VERSION(3, 1, 7);
    assert_eq!([CL_VERSION_MAJOR(VERSION), CL_VERSION_MINOR(VERSION), CL_VERSION_PATCH(VERSION)], [3, 1, 7]);
}
