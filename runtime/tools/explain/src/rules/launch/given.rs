//! The sizes of a launch, read once from the program's memory.

use crate::{
    Objects,
    case::{Case, WORD},
    finding::Checked,
};
use clforge::layer::Call;
use clforge_support::memory;

/// The sizes that a call gives a launch.
pub struct WorkSizes {
    /// How many numbers of each list have been read.
    pub(super) axes: usize,
    pub(super) global: Sizes,
    pub(super) local: Sizes,
    pub(super) offset: Sizes,
}

/// One list of sizes, with a number for each axis.
#[derive(Clone, Copy)]
pub(super) enum Sizes {
    Null,
    /// The parameter at this position points to what cannot be read.
    Unreadable(usize),
    Read([usize; 3]),
}

impl Sizes {
    #[inline(always)]
    pub fn read(call: &Call, position: Option<usize>, axes: usize, for_other_axes: usize) -> Self {
        let Some(position) = position.filter(|&position| call.bits(position) != 0) else { return Self::Null };
        let (mut sizes, mut words) = ([for_other_axes; 3], memory::words(call.bits(position), WORD, axes));
        for size in &mut sizes[..axes] {
            let Some(word) = words.next() else { return Self::Unreadable(position) };
            *size = word as usize;
        }
        Self::Read(sizes)
    }

    #[inline(always)]
    pub fn checked(&self, case: &Case<impl Objects>, axes: usize) -> Checked<Option<&[usize]>> {
        match self {
            Self::Null => Ok(None),
            &Self::Unreadable(position) => Err(case.unreadable(position)),
            Self::Read(sizes) => Ok(Some(&sizes[..axes])),
        }
    }
}

impl WorkSizes {
    /// Whether the launch has no work-items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        matches!(self.global, Sizes::Null | Sizes::Read([0, _, _] | [_, 0, _] | [_, _, 0]))
    }

    /// Whether its work-items' ids do not start at 0.
    #[inline(always)]
    pub fn is_offset(&self) -> bool {
        matches!(self.offset, Sizes::Read(offset) if offset != [0; 3])
    }
}
