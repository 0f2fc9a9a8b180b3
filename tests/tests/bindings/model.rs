//! Facts that cl.xml lacks, against the extensions' specifications and the layout of Khronos' site.

use clforge::sys::meta::{Kind, QUERIES};
use clforge_tests::root;
use std::fs;

/// The type of the answer, if `name` is a query of the commands that take a `group`.
fn answer(group: &str, name: &str) -> Option<String> {
    let answer = QUERIES.iter().find(|query| (query.group, query.name) == (group, name))?.answer;
    Some(if let Kind::Array(element, _) = answer.kind { format!("{}[]", element.name) } else { answer.name.into() })
}

#[test]
fn a_property_key_can_be_a_query_too() {
    for (group, name, expected) in [
        ("cl_command_queue_info", "CL_QUEUE_FAMILY_INTEL", "cl_uint"),
        ("cl_command_queue_info", "CL_QUEUE_INDEX_INTEL", "cl_uint"),
        ("cl_mem_info_intel", "CL_MEM_ALLOC_FLAGS_INTEL", "cl_mem_alloc_flags_intel"),
        ("cl_image_info", "CL_EGL_YUV_PLANE_INTEL", "cl_int"),
    ] {
        assert_eq!(answer(group, name).as_deref(), Some(expected), "{name}");
    }
}

#[test]
fn vendors_queries_have_the_types_that_their_texts_give() {
    for (group, name, expected) in [
        ("cl_accelerator_info_intel", "CL_ACCELERATOR_REFERENCE_COUNT_INTEL", "cl_uint"),
        ("cl_accelerator_info_intel", "CL_ACCELERATOR_CONTEXT_INTEL", "cl_context"),
        ("cl_device_info", "CL_DEVICE_ME_VERSION_INTEL", "cl_uint"),
        ("cl_device_info", "CL_DEVICE_SIMULTANEOUS_INTEROPS_INTEL", "cl_uint[]"),
        ("cl_device_info", "CL_DEVICE_AVC_ME_SUPPORTS_PREEMPTION_INTEL", "cl_bool"),
        ("cl_device_info", "CL_DEVICE_SVM_CAPABILITIES_ARM", "cl_device_svm_capabilities_arm"),
        ("cl_image_pitch_info_qcom", "CL_IMAGE_ROW_ALIGNMENT_QCOM", "cl_uint"),
        ("cl_image_info", "CL_IMAGE_VA_API_PLANE_INTEL", "cl_uint"),
        ("cl_mem_info", "CL_MEM_USES_SVM_POINTER_ARM", "cl_bool"),
    ] {
        assert_eq!(answer(group, name).as_deref(), Some(expected), "{name}");
    }
}

#[test]
fn the_docs_link_no_page_that_khronos_has_moved_or_never_had() {
    let files = fs::read_dir(root().join("generated/src/tables")).unwrap();
    let docs: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    for absent in [
        "specs/3.0-unified/",
        "sdk/3.0/docs/",
        "extensions/apple/",
        "/clGetExtensionFunctionAddress.html",
        "/clCreateFromGLTexture2D.html",
        "/clGetKernelSubGroupInfoKHR.html",
        "/clSVMFreeWithPropertiesKHR.html",
    ] {
        assert!(!docs.contains(absent), "{absent}");
    }
    assert!(docs.contains("specs/unified/refpages/man/html/clSetKernelArgDevicePointerEXT.html"));
}
