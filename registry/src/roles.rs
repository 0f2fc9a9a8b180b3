//! What commands and their parameters mean. These types are part of the stored model.

use crate::Name;
use serde::{Deserialize, Serialize};

/// Defines an enum that lists its variants with their docs, from which the generator writes its twin in `meta`.
macro_rules! listed_enum {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $doc:literal])* $variant:ident,)* }) => {
        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($(#[doc = $doc])* $variant,)*
        }

        impl $name {
            /// Every variant, with the lines of its documentation.
            pub const DOCUMENTED: &[(Self, &[&str])] = &[$((Self::$variant, &[$($doc),*]),)*];
        }
    };
}

listed_enum! {
    /// Something that a command does. A command may have several roles, or none.
    Role {
        /// Makes objects that the caller then owns: it returns one, or has a `NewObjects` parameter.
        Makes,
        /// Adds a reference to its only argument.
        Retains,
        /// Drops a reference to its only argument.
        Releases,
        /// Returns a new block of shared memory.
        Allocates,
        /// Frees the blocks of shared memory in its `Freed` parameter.
        Frees,
        /// Adds work to a command queue.
        Enqueues,
        /// Adds work to a command buffer, which runs when that buffer is enqueued.
        Records,
        /// Its work only orders other work, and takes no time on the device: a marker or a barrier.
        Orders,
        /// Later work on its queue waits for it, even on an out-of-order queue.
        Barrier,
        /// Its work runs a kernel, with the arguments that the kernel has at the call.
        Launches,
        /// Its work reads, writes, copies or fills memory: see its `Source` and `Destination` parameters.
        Transfers,
        /// Its work lends the host the memory of its `Mapped` parameter.
        Maps,
        /// Its work takes back the memory that a map lent.
        Unmaps,
        /// Always blocks until earlier work has ended. Other commands do so when their `Blocking` flag is set.
        Waits,
        /// Sends the work of its queue to the device, and does not wait for it. A call that blocks sends it too.
        Flushes,
        /// Sets one argument of a kernel.
        SetsArgument,
        /// Builds, compiles or links a program.
        Builds,
        /// Returns the address of the function that its string names.
        LooksUp,
        /// Works on objects of another API, such as OpenGL or Direct3D, or on memory that the system exports.
        Shares,
    }
}

listed_enum! {
    /// What a parameter is, where its type does not say.
    ParamRole {
        /// The events that the command waits for.
        WaitList,
        /// Where the command puts the event of its work. The caller owns that event.
        NewEvent,
        /// The flag that makes the command wait for its own work.
        Blocking,
        /// Where the command puts the objects that it makes.
        NewObjects,
        /// Where the command puts handles that the caller does not own, such as platforms and root devices.
        UnownedObjects,
        /// The block of shared memory that the command frees, or a list of them.
        Freed,
        /// The number of bytes that the command allocates.
        AllocationSize,
        /// Memory that the work reads: a memory object, or an address of host memory or of shared memory.
        Source,
        /// Memory that the work writes: a memory object, or an address of host memory or of shared memory.
        Destination,
        /// The memory object or the shared memory that the work maps or unmaps.
        Mapped,
        /// The address that a map returned.
        MappedAddress,
        /// Host memory that a new memory object copies, or goes on using, as its `cl_mem_flags` say.
        HostMemory,
        /// The value that a fill repeats.
        Pattern,
        /// A position in an image. It has a fourth element, the level, if that image is a mipmapped 2D array or
        /// 3D image.
        ImageOrigin,
        /// The number of the kernel argument that is set.
        ArgumentIndex,
        /// The bytes of a kernel argument. Only the kernel knows whether they are a handle.
        ArgumentBytes,
        /// A kernel argument that is an address of shared memory or of device memory.
        ArgumentAddress,
        /// The first global id in each dimension.
        GlobalOffset,
        /// The number of work-items in each dimension.
        GlobalSize,
        /// The size of a work-group in each dimension.
        LocalSize,
        /// The options of a build.
        BuildOptions,
        /// The status of each element of an input list. It is written even when the call fails.
        ElementStatus,
        /// A function that the driver calls, perhaps before the call returns or after the caller has released the
        /// object. It may still use that object.
        Callback,
        /// A function that the driver calls when the object ends. It must not use that object.
        EndCallback,
        /// An address that the driver only hands to the callback.
        UserData,
    }
}

listed_enum! {
    /// How to read the values of a type of whole numbers, where that is more than a number or a name.
    TypeRole {
        /// A major, a minor and a patch number, packed as `CL_MAKE_VERSION` does.
        Version,
        /// An element of a property list. The type's group names the keys.
        PropertyList,
    }
}

/// The part of a memory object, or of the memory at an address, that a command touches.
///
/// Each field names the parameter that holds its value. A pitch that is absent or 0 means tightly packed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Extent {
    /// A run of bytes.
    Bytes { offset: Option<Name>, size: Name },
    /// A box of bytes in linear memory.
    Rectangle { origin: Name, region: Name, row_pitch: Name, slice_pitch: Name },
    /// A box of the image's own pixels.
    Image { origin: Name, region: Name },
    /// Linear memory that holds a box of the pixels of `image`.
    Pixels { image: Name, region: Name, offset: Option<Name>, row_pitch: Option<Name>, slice_pitch: Option<Name> },
    /// One colour for `image`: a float for a depth image, and otherwise four 32-bit numbers.
    Color { image: Name },
    /// All pixels of the new image that a `cl_image_desc` describes.
    DescribedImage { format: Name, description: Name },
    /// All pixels of a new 2D or 3D image whose sizes are parameters.
    SizedImage {
        format: Name,
        width: Name,
        height: Name,
        depth: Option<Name>,
        row_pitch: Name,
        slice_pitch: Option<Name>,
    },
}

impl Extent {
    /// The parameters that it names.
    pub fn params(&self) -> Vec<&Name> {
        match self {
            Self::Bytes { offset, size } => offset.iter().chain([size]).collect(),
            Self::Rectangle { origin, region, row_pitch, slice_pitch } => vec![origin, region, row_pitch, slice_pitch],
            Self::Image { origin, region } => vec![origin, region],
            Self::Pixels { image, region, offset, row_pitch, slice_pitch } => {
                [image, region].into_iter().chain(offset).chain(row_pitch).chain(slice_pitch).collect()
            }
            Self::Color { image } => vec![image],
            Self::DescribedImage { format, description } => vec![format, description],
            Self::SizedImage { format, width, height, depth, row_pitch, slice_pitch } => {
                [format, width, height, row_pitch].into_iter().chain(depth).chain(slice_pitch).collect()
            }
        }
    }
}
