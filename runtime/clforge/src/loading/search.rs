//! Where each system keeps its OpenCL library. Bare names come first, because the system's own
//! search knows about namespaces and shared caches, and a path does not.

/// The libraries that may be this system's OpenCL, in the order in which to try them.
pub const SYSTEM_LIBRARIES: &[&str] = if cfg!(target_os = "android") {
    ANDROID
} else if cfg!(target_env = "ohos") {
    OPENHARMONY
} else if cfg!(target_vendor = "apple") {
    &["/System/Library/Frameworks/OpenCL.framework/OpenCL", "libOpenCL.dylib", "libOpenCL.so"]
} else if cfg!(windows) {
    &["OpenCL.dll"]
} else {
    // The name without a version usually comes only with a development package.
    &["libOpenCL.so.1", "libOpenCL.so", "/usr/local/lib/libOpenCL.so", "libGLES_mali.so", "libmali.so"]
};

/// A path through the library folder of this process's word size.
macro_rules! native {
    ($before:literal, $after:literal) => {
        if cfg!(target_pointer_width = "64") {
            concat!($before, "/lib64/", $after)
        } else {
            concat!($before, "/lib/", $after)
        }
    };
}

const ANDROID: &[&str] = &[
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libmali.so",
    native!("/vendor", "libOpenCL.so"),
    native!("/system/vendor", "libOpenCL.so"),
    native!("/system", "libOpenCL.so"),
    native!("/system/vendor", "egl/libGLES_mali.so"),
    native!("/system", "egl/libGLES_mali.so"),
    native!("/system/vendor", "libPVROCL.so"),
];

const OPENHARMONY: &[&str] = &[
    "libGLES_mali.so",
    "libhvgr_v200.so",
    "libEGL_impl.so",
    native!("/vendor", "chipsetsdk/libGLES_mali.so"),
    native!("/system", "libGLES_mali.so"),
    native!("/vendor", "chipsetsdk/libhvgr_v200.so"),
    native!("/vendor", "chipsetsdk/libEGL_impl.so"),
    native!("/vendor", "passthrough/libhvgr_v200.so"),
    native!("/vendor", "passthrough/libEGL_impl.so"),
];
