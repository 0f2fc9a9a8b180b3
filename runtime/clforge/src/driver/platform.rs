use crate::{Reply, sys::*};

/// The revision of `cl_khr_icd` that a platform speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Icd {
    /// 1.0, which every loader accepts.
    #[default]
    V1,
    /// 2.0, where the loader asks for each function by name. Older loaders use the same table as for 1.0.
    V2,
}

/// What a platform says of itself.
#[derive(Clone, Debug)]
pub struct Platform {
    /// `CL_PLATFORM_NAME`.
    pub name: String,
    /// `CL_PLATFORM_VENDOR`.
    pub vendor: String,
    /// The major and the minor OpenCL version. The default is 1.2.
    pub version: (u32, u32),
    /// The end of the names of the vendor's extension functions.
    pub suffix: String,
    /// Each extension, with its revision as a `cl_version`. `cl_khr_icd` is always added.
    pub extensions: Vec<(String, cl_version)>,
    /// The revision of `cl_khr_icd`.
    pub icd: Icd,
}

impl Default for Platform {
    fn default() -> Self {
        let (name, vendor, suffix) = ("Unnamed".into(), "Unnamed".into(), "UNNAMED".into());
        Self { name, vendor, version: (1, 2), suffix, extensions: Vec::new(), icd: Icd::default() }
    }
}

impl Platform {
    /// Answers a platform query. A driver with its own `clGetPlatformInfo` leaves the rest to this.
    pub fn answer(&self, query: cl_platform_info, reply: Reply) -> cl_int {
        let (major, minor) = self.version;
        let icd = (CL_KHR_ICD_EXTENSION_NAME, CL_MAKE_VERSION(if self.icd == Icd::V2 { 2 } else { 1 }, 0, 0));
        let extensions = [icd].into_iter().chain(self.extensions.iter().map(|(name, version)| (&**name, *version)));
        match query {
            CL_PLATFORM_PROFILE => reply.text("FULL_PROFILE"),
            CL_PLATFORM_VERSION => reply.text(&format!("OpenCL {major}.{minor} {}", self.name)),
            CL_PLATFORM_NAME => reply.text(&self.name),
            CL_PLATFORM_VENDOR => reply.text(&self.vendor),
            CL_PLATFORM_ICD_SUFFIX_KHR => reply.text(&self.suffix),
            CL_PLATFORM_EXTENSIONS => reply.text(&extensions.map(|(name, _)| name).collect::<Vec<_>>().join(" ")),
            CL_PLATFORM_HOST_TIMER_RESOLUTION if self.version >= (2, 1) => reply.value::<cl_ulong>(0),
            CL_PLATFORM_NUMERIC_VERSION if major >= 3 => reply.value(CL_MAKE_VERSION(major, minor, 0)),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION if major >= 3 => {
                reply.list(&extensions.map(|(name, version)| name_version(name, version)).collect::<Vec<_>>())
            }
            _ => CL_INVALID_VALUE,
        }
    }
}

fn name_version(name: &str, version: cl_version) -> cl_name_version {
    let mut entry = cl_name_version { version, ..cl_name_version::default() };
    let room = &mut entry.name[..CL_NAME_VERSION_MAX_NAME_SIZE - 1];
    room.iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte as c_char);
    entry
}
