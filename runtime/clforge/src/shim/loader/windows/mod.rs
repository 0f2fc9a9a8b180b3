//! Where Windows lists drivers and layers.

mod adapters;
mod devices;

use super::{Candidate, Origin};
use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use std::{
    env,
    ffi::{CStr, OsString},
    mem::ManuallyDrop,
    os::windows::ffi::OsStringExt,
    path::PathBuf,
    ptr,
};
use windows_registry::{LOCAL_MACHINE, Type};
use windows_sys::{Win32::System::SystemInformation::GetSystemWow64DirectoryW, w};

const VENDORS: &str = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
const LAYERS: &str = r"HKLM\SOFTWARE\Khronos\OpenCL\Layers";

/// The drivers of the display adapters, then OpenCLOn12, then those of the registry.
pub fn drivers() -> Vec<Candidate> {
    let enabled = numbers(VENDORS).into_iter().filter(|(is_disabled, _)| *is_disabled == 0).map(|(_, library)| library);
    let sources = [
        ("a display adapter", adapters::drivers()),
        ("a display device", devices::drivers()),
        ("the Direct3D mapping layers", Vec::from_iter(opencl_on_12())),
        (VENDORS, enabled.collect()),
    ];
    let mut drivers = Vec::<Candidate>::new();
    for (source, libraries) in sources {
        for driver in libraries.into_iter().map(|library| Candidate::new(Origin::System(source), library)) {
            // The sources overlap by design.
            if drivers.iter().all(|known| known.library != driver.library) {
                drivers.push(driver);
            }
        }
    }
    drivers
}

/// The layers of the registry, by ascending priority.
pub fn layers() -> Vec<Candidate> {
    numbers(LAYERS).into_iter().map(|(_, library)| Candidate::new(Origin::System(LAYERS), library)).collect()
}

/// The DWORD values of a key with their names, which are libraries, sorted.
fn numbers(key: &str) -> Vec<(u32, PathBuf)> {
    let key = LOCAL_MACHINE.open(key.trim_start_matches(r"HKLM\"));
    let values = key.iter().flat_map(|key| key.values()).flatten().filter(|(_, value)| value.ty() == Type::U32);
    let mut numbers: Vec<_> = values.filter_map(|(name, value)| Some((value.try_into().ok()?, name.into()))).collect();
    numbers.sort_unstable();
    numbers
}

/// The value under which a display driver names its ICD for this kind of process.
fn driver_value() -> &'static str {
    // Only a 64-bit system has this folder.
    let mut folder = [0; 260];
    // SAFETY: the buffer has the room that is claimed.
    let is_wow =
        cfg!(target_pointer_width = "32") && unsafe { GetSystemWow64DirectoryW(folder.as_mut_ptr(), 260) } != 0;
    if is_wow { "OpenCLDriverNameWow" } else { "OpenCLDriverName" }
}

/// The first string of a REG_SZ or a REG_MULTI_SZ, unless it is empty.
fn first_string(units: &[u16]) -> Option<PathBuf> {
    units.split(|&unit| unit == 0).next().filter(|text| !text.is_empty()).map(|text| OsString::from_wide(text).into())
}

/// A function of a system library. These are not linked, because Wine and older releases lack some.
unsafe fn system_function<F: Copy>(library: &str, name: &CStr) -> Option<F> {
    // SAFETY: the library is the system's and stays loaded, and the caller vouches for the type.
    unsafe {
        let library = ManuallyDrop::new(Library::load_with_flags(library, LOAD_LIBRARY_SEARCH_SYSTEM32).ok()?);
        library.get::<F>(name).ok().map(|function| *function)
    }
}

/// Microsoft's OpenCL on Direct3D 12, which comes as an app package.
fn opencl_on_12() -> Option<PathBuf> {
    let family = w!("Microsoft.D3DMappingLayers_8wekyb3d8bbwe");
    let (mut count, mut length) = (0, 0);
    // SAFETY: the signatures are those of appmodel.h, each buffer has the room that is claimed, and the
    // names point into `text`.
    let folder = unsafe {
        let list: unsafe extern "system" fn(*const u16, &mut u32, *mut *mut u16, &mut u32, *mut u16) -> u32 =
            system_function("kernel32.dll", c"GetPackagesByPackageFamily")?;
        let locate: unsafe extern "system" fn(*const u16, &mut u32, *mut u16) -> u32 =
            system_function("kernel32.dll", c"GetPackagePathByFullName")?;
        list(family, &mut count, ptr::null_mut(), &mut length, ptr::null_mut());
        let (mut names, mut text) = (vec![ptr::null_mut(); count as usize], vec![0; length as usize]);
        if count == 0 || list(family, &mut count, names.as_mut_ptr(), &mut length, text.as_mut_ptr()) != 0 {
            return None;
        }
        let mut folder = vec![0; 1 << 15];
        (locate(*names.first()?, &mut (folder.len() as u32), folder.as_mut_ptr()) == 0).then_some(folder)?
    };
    let architecture = match env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    Some(first_string(&folder)?.join(architecture).join("OpenCLOn12.dll"))
}
