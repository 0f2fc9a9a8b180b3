//! An OpenCL library with a platform that fails, an empty one, and a device with a hostile name and no images.

use clforge::sys::*;
use clforge_scripted::Mock;
use std::sync::LazyLock;

static TABLE: LazyLock<&Core> = LazyLock::new(|| {
    let mock = Mock::new();
    let broken = mock.platform("Broken", "1.2");
    mock.world().object(broken).status = CL_OUT_OF_RESOURCES;
    mock.platform("Empty", "1.2");
    let device = mock.device(mock.platform("Odd", "1.2"), CL_DEVICE_TYPE_GPU, "");
    mock.answer(device, CL_DEVICE_NAME, b"a\x1b[2J\n\"b\xFF\0junk");
    mock.answer(device, CL_DEVICE_PROFILE, b"EMBEDDED_PROFILE\0");
    mock.answer(device, CL_DEVICE_IMAGE_SUPPORT, &CL_FALSE.to_ne_bytes());
    mock.answer(device, CL_DEVICE_MAX_COMPUTE_UNITS, &[1]);
    mock.library
});

forwarding_exports!(up_to = v1_2, table = || *TABLE);
