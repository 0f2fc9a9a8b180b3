//! Each thread's cache of the entries that it has looked up last. All maps share it, so its entries' types are erased.

use super::{Entry, slot_of};
use std::{
    cell::Cell,
    mem::ManuallyDrop,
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
    /// The entries that have lost their slots, and may still be on loan.
    evicted: Cell<Vec<Reference>>,
    /// Whether there is something to free when its [`Lookups`] end.
    needs_tidying: Cell<bool>,
    /// Whether the thread's end will free it. Otherwise it is freed as soon as it is idle.
    lasts: bool,
    /// While it is idle, the thread's next idle cache.
    next: IdleCache,
}

/// See [`crate::at_thread_end`] for why it has no destructor.
type IdleCache = Option<ManuallyDrop<Box<Cache>>>;

thread_local! {
    /// The caches that are not in use. There is one for each depth to which `Lookups` have been nested.
    static IDLE: Cell<IdleCache> = const { Cell::new(None) };
}

/// A stretch of one thread's work, such as a call. Every entry that is looked up through it lives until it ends, so a
/// look-up need not count a reference.
///
/// It has a cache to itself. So a callback can begin another stretch inside it, and a `longjmp` out of it loses only that cache.
pub struct Lookups(ManuallyDrop<Box<Cache>>);

impl Lookups {
    /// Begins a stretch.
    #[inline(always)]
    pub fn begin() -> Self {
        let mut cache = IDLE.take().unwrap_or_else(make_cache);
        IDLE.set(cache.next.take());
        Self(cache)
    }

    /// The entry in the slot of an address, or in that slot's neighbour. It may be any entry of any map.
    #[inline(always)]
    pub(super) fn candidate(&self, address: u64, is_neighbour: bool) -> *const Entry<()> {
        self.0.slots[slot_of(address, SLOTS) ^ usize::from(is_neighbour)].entry.get()
    }

    /// Puts an entry in its slot, and keeps it alive until this stretch ends. The entry that was there moves to the
    /// neighbouring slot, so that two which share a slot can both be cached.
    pub(super) fn keep<T: Send + Sync + 'static>(&self, entry: Arc<Entry<T>>) -> *const Entry<T> {
        let (cache, index, pointer) = (&self.0, slot_of(entry.address, SLOTS), Arc::as_ptr(&entry));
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
        // SAFETY: the field is not used again.
        let cache = unsafe { ManuallyDrop::take(&mut self.0) };
        if cache.needs_tidying.get() { tidy(cache) } else { make_idle(cache) }
    }
}

#[inline(always)]
fn make_idle(mut cache: Box<Cache>) {
    cache.next = IDLE.take();
    IDLE.set(Some(ManuallyDrop::new(cache)));
}

/// Frees what nothing has on loan any longer.
#[inline(never)]
fn tidy(mut cache: Box<Cache>) {
    if cache.lasts {
        cache.evicted.get_mut().clear();
        cache.needs_tidying.set(false);
        make_idle(cache);
    }
}

/// The slots are built on the heap, since the thread may have a small stack.
#[cold]
fn make_cache() -> ManuallyDrop<Box<Cache>> {
    let lasts = crate::at_thread_end(free_idle_caches);
    let empty = |_| Slot { entry: Cell::new(&NO_ENTRY), keeps_entry_alive: Cell::new(None) };
    let Ok(slots) = (0..SLOTS).map(empty).collect::<Box<[_]>>().try_into() else { unreachable!("it has that length") };
    let cache = Cache { slots, evicted: Cell::default(), needs_tidying: Cell::new(!lasts), lasts, next: None };
    ManuallyDrop::new(Box::new(cache))
}

fn free_idle_caches() {
    crate::life::unsanitized(|| {
        while let Some(mut cache) = IDLE.take().map(ManuallyDrop::into_inner) {
            IDLE.set(cache.next.take());
        }
    });
}
