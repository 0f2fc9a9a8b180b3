//! Each thread's cache of the entries that it has looked up last. All maps share it, so its entries' types are erased.

use super::{Entry, slot_of};
use std::{
    cell::Cell,
    ptr::{self, NonNull},
    sync::{Arc, atomic::AtomicUsize},
};

pub const SLOTS: usize = 256;

/// What an empty slot points to. It belongs to no map.
static NO_ENTRY: Entry<()> = Entry { address: 0, map: AtomicUsize::new(0), value: () };

type Reference = Arc<dyn Send + Sync>;

struct Slot {
    entry: Cell<*const Entry<()>>,
    keeps_entry_alive: Cell<Option<Reference>>,
}

struct Cache {
    slots: Box<[Slot; SLOTS]>,
    /// How many [`Lookups`] the thread has. A callback, or a signal handler, can begin one inside another.
    lookups: Cell<usize>,
    /// The entries that have lost their slots, and may still be on loan.
    evicted: Cell<Vec<Reference>>,
    /// Whether the thread's last [`Lookups`] has something to free when it ends.
    needs_tidying: Cell<bool>,
    /// Whether the thread's end will free it. Otherwise it is freed as soon as it is idle.
    lasts: Cell<bool>,
}

thread_local! {
    /// It is null until the first look-up, and otherwise a leaked box.
    static CACHE: Cell<*mut Cache> = const { Cell::new(ptr::null_mut()) };
}

/// A stretch of one thread's work, such as a call. Every entry that is looked up through it lives until it ends, so a
/// look-up need not count a reference.
pub struct Lookups(NonNull<Cache>);

impl Lookups {
    /// Begins a stretch.
    #[inline(always)]
    pub fn begin() -> Self {
        let lookups = Self(NonNull::new(CACHE.get()).unwrap_or_else(make_cache));
        lookups.cache().lookups.update(|count| count + 1);
        lookups
    }

    #[inline(always)]
    fn cache(&self) -> &Cache {
        // SAFETY: this value stays on its thread, whose cache is freed only while it has no such value.
        unsafe { self.0.as_ref() }
    }

    /// The entry in the slot of an address, or in that slot's neighbour. It may be any entry of any map.
    #[inline(always)]
    pub(super) fn candidate(&self, address: u64, is_neighbour: bool) -> *const Entry<()> {
        self.cache().slots[slot_of(address, SLOTS) ^ usize::from(is_neighbour)].entry.get()
    }

    /// Puts an entry in its slot, and keeps it alive until this stretch ends. The entry that was there moves to the
    /// neighbouring slot, so that two which share a slot can both be cached.
    pub(super) fn keep<T: Send + Sync + 'static>(&self, entry: Arc<Entry<T>>) -> *const Entry<T> {
        let (cache, index, pointer) = (self.cache(), slot_of(entry.address, SLOTS), Arc::as_ptr(&entry));
        let (own, neighbour) = (&cache.slots[index], &cache.slots[index ^ 1]);
        // Drivers soon use an address again, and the entry that had it must not push out a live neighbour.
        // SAFETY: a slot keeps its entry alive, and every entry starts as an `Entry<()>` does.
        if unsafe { (*own.entry.get()).address } != entry.address {
            neighbour.entry.swap(&own.entry);
            neighbour.keeps_entry_alive.swap(&own.keeps_entry_alive);
        }
        own.entry.set(pointer.cast());
        if let Some(old) = own.keeps_entry_alive.replace(Some(entry)) {
            let mut evicted = cache.evicted.take();
            evicted.push(old);
            cache.evicted.set(evicted);
            cache.needs_tidying.set(true);
        }
        pointer
    }
}

impl Drop for Lookups {
    #[inline(always)]
    fn drop(&mut self) {
        let cache = self.cache();
        cache.lookups.update(|count| count - 1);
        if cache.needs_tidying.get() {
            tidy();
        }
    }
}

/// The slots are built on the heap, since the thread may have a small stack.
#[cold]
fn make_cache() -> NonNull<Cache> {
    let lasts = crate::at_thread_end(end_cache);
    let empty = |_| Slot { entry: Cell::new(&NO_ENTRY), keeps_entry_alive: Cell::new(None) };
    let Ok(slots) = (0..SLOTS).map(empty).collect::<Box<[_]>>().try_into() else { unreachable!("it has that length") };
    let (lookups, evicted) = Default::default();
    let cache = Cache { slots, lookups, evicted, needs_tidying: Cell::new(!lasts), lasts: Cell::new(lasts) };
    let cache = NonNull::from(Box::leak(Box::new(cache)));
    CACHE.set(cache.as_ptr());
    cache
}

fn end_cache() {
    // SAFETY: only `tidy` frees the box, and it clears the pointer.
    if let Some(cache) = unsafe { CACHE.get().as_ref() } {
        cache.lasts.set(false);
        cache.needs_tidying.set(true);
        crate::life::unsanitized(tidy);
    }
}

/// Frees what nothing can have on loan any longer.
#[inline(never)]
fn tidy() {
    // SAFETY: only this function frees the box, and it clears the pointer.
    let Some(cache) = unsafe { CACHE.get().as_ref() }.filter(|cache| cache.lookups.get() == 0) else { return };
    if cache.lasts.get() {
        cache.needs_tidying.set(false);
        let mut evicted = cache.evicted.take();
        evicted.clear();
        cache.evicted.set(evicted);
    } else {
        // SAFETY: the pointer is a leaked box, and the thread has no `Lookups` that could use it.
        drop(unsafe { Box::from_raw(CACHE.replace(ptr::null_mut())) });
    }
}
