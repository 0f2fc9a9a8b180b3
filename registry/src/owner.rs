use crate::Name;
use std::{cmp::Ordering, fmt, str::FromStr};

/// An OpenCL version, written `1.2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

impl Version {
    /// OpenCL 1.0, which is always present.
    pub const FIRST: Self = Self { major: 1, minor: 0 };

    /// Reads the registry's spelling, `CL_VERSION_1_2`.
    pub(crate) fn from_macro(name: &str) -> Option<Self> {
        name.strip_prefix("CL_VERSION_")?.replace('_', ".").parse().ok()
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse =
            |(major, minor): (&str, &str)| Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? });
        (text.trim().split_once('.').and_then(parse)).ok_or_else(|| format!("{text:?} is not a version such as 1.2"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

crate::stored_as_text!(Version);

/// What brings an item into the API.
///
/// Owners sort by authority: versions, then KHR, EXT and vendor extensions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// A version of the core API.
    Core(Version),
    /// An extension, by name.
    Extension(Name),
}

impl Owner {
    /// The word after `cl_` in an extension's name, such as `khr` or `intel`.
    pub fn vendor(&self) -> Option<&str> {
        match self {
            Self::Core(_) => None,
            Self::Extension(name) => name.split('_').nth(1),
        }
    }

    fn rank(&self) -> (u8, Option<Version>, Option<&Name>) {
        match (self, self.vendor()) {
            (Self::Core(version), _) => (0, Some(*version), None),
            (Self::Extension(name), Some("khr")) => (1, None, Some(name)),
            (Self::Extension(name), Some("ext")) => (2, None, Some(name)),
            (Self::Extension(name), _) => (3, None, Some(name)),
        }
    }
}

impl Ord for Owner {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Owner {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Owner {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Core).or_else(|_| text.parse().map(Self::Extension))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(version) => version.fmt(f),
            Self::Extension(name) => name.fmt(f),
        }
    }
}

crate::stored_as_text!(Owner);
