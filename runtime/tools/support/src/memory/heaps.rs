//! The memory that stays mapped for as long as it lies before the end of its heap. We know such memory only with glibc.
//!
//! The executable is never unloaded, and the main heap follows it. Other threads allocate from arenas, and an arena's
//! first heap is never unmapped either. Both kinds of heap shrink only from their ends.

pub use system::Heaps;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod system {
    use super::super::{PAGE, system::copy};
    use std::{cell::Cell, ptr};

    const WORD: usize = size_of::<usize>();
    /// `HEAP_MAX_SIZE` in glibc's malloc/arena.c. Each heap of an arena starts at a multiple of it.
    const REGION: usize = if WORD == 8 { 64 << 20 } else { 1 << 20 };
    /// Where a heap's header, `heap_info`, has the heap's present size.
    const SIZE_OFFSET: usize = 2 * WORD;
    const REMEMBERED_REGIONS: usize = 8;

    /// What one thread has found out about the heaps.
    pub struct Heaps {
        executable_start: Cell<usize>,
        /// The start of each region that has been looked at, and whether it is an arena's first heap.
        regions: [Cell<(usize, bool)>; REMEMBERED_REGIONS],
    }

    impl Heaps {
        pub const fn new() -> Self {
            Self { executable_start: Cell::new(usize::MAX), regions: [const { Cell::new((0, false)) }; _] }
        }

        /// Finds out whether there is a heap around an address.
        pub fn look_around(&self, address: usize) {
            // SAFETY: any key may be asked for. The program headers are in the executable's first page.
            self.executable_start.set(unsafe { libc::getauxval(libc::AT_PHDR) } as usize / PAGE * PAGE);
            let (start, known) = self.region_of(address);
            if known.get().0 != start && self.end_of_heap_with(address).is_none() {
                known.set((start, is_first_heap_of_arena(start)));
            }
        }

        /// The present end of the heap that has an address, among those that have been looked at. The executable counts
        /// as a part of the main heap.
        #[inline(always)]
        pub fn end_of_heap_with(&self, address: usize) -> Option<usize> {
            let (start, known) = self.region_of(address);
            let heap = if known.get() == (start, true) {
                // SAFETY: the heap's header stays mapped. The read is volatile because other threads change the size.
                start..start + unsafe { ptr::with_exposed_provenance::<usize>(start + SIZE_OFFSET).read_volatile() }
            } else {
                // SAFETY: with no increment this only reads a variable of the C library.
                self.executable_start.get()..unsafe { libc::sbrk(0) }.addr()
            };
            if heap.contains(&address) { Some(heap.end) } else { None }
        }

        #[inline(always)]
        fn region_of(&self, address: usize) -> (usize, &Cell<(usize, bool)>) {
            (address / REGION * REGION, &self.regions[address / REGION % REMEMBERED_REGIONS])
        }
    }

    /// Such a heap has no earlier one, and holds its arena right after its header. A heap of another form, or another
    /// allocator's memory, fails this test, and then only takes longer to read.
    fn is_first_heap_of_arena(start: usize) -> bool {
        let mut header = [[0; WORD]; 4];
        if !copy(start, header.as_flattened_mut()) {
            return false;
        }
        let [arena, earlier_heap, size, accessible_size] = header.map(usize::from_ne_bytes);
        (start + 4 * WORD..=start + 8 * WORD).contains(&arena)
            && earlier_heap == 0
            && (PAGE..=accessible_size).contains(&size)
            && accessible_size <= REGION
            && (size | accessible_size).is_multiple_of(PAGE)
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod system {
    pub struct Heaps;

    impl Heaps {
        pub const fn new() -> Self {
            Self
        }

        pub fn look_around(&self, _: usize) {}

        pub fn end_of_heap_with(&self, _: usize) -> Option<usize> {
            None
        }
    }
}
