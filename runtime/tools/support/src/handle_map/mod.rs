//! A map from handles to what a tool knows of them, in which threads that only look write no shared memory.
//!
//! A tool looks up each handle of each call. That takes 2.1 ns here, 7.6 ns in papaya and 9.9 ns in dashmap (Zen 3,
//! one thread or two). `check` looks up several for each call, so it can afford neither.

mod cache;

use crate::lock;
pub use cache::Lookups;
use rustc_hash::FxHashMap;
use std::{
    collections::hash_map::Entry::Occupied,
    marker::PhantomData,
    mem::ManuallyDrop,
    ops::Deref,
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::*},
    },
};

const SHARDS: usize = 16;

/// An entry that the thread's [`Lookups`] keep alive. It has cost no atomic operation.
pub struct Loan<'a, T>(ManuallyDrop<Arc<Entry<T>>>, PhantomData<&'a Lookups>);

impl<'a, T> Loan<'a, T> {
    /// # Safety
    ///
    /// The pointer must come from an `Arc` that lives for `'a`.
    #[inline(always)]
    unsafe fn new(entry: *const Entry<T>) -> Self {
        // SAFETY: the `Arc` outlives this copy, which is never dropped.
        Self(ManuallyDrop::new(unsafe { Arc::from_raw(entry) }), PhantomData)
    }

    /// The entry, for as long as it is kept alive.
    #[inline(always)]
    pub fn entry(&self) -> &'a Entry<T> {
        // SAFETY: its `Arc` lives for `'a`.
        unsafe { &*Arc::as_ptr(&self.0) }
    }
}

impl<T> Deref for Loan<'_, T> {
    type Target = Arc<Entry<T>>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Entry<T>> {
        &self.0
    }
}

/// A value, and the handle that it is stored under.
#[derive(Debug)]
#[repr(C)]
pub struct Entry<T> {
    /// The handle.
    pub address: u64,
    /// The identity of the map that holds it, or 0. A cache may keep an entry that was replaced or removed.
    map: AtomicUsize,
    value: T,
}

impl<T> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

type Shard<T> = Mutex<FxHashMap<u64, Arc<Entry<T>>>>;

/// A map from addresses to values.
pub struct HandleMap<T> {
    shards: Box<[Shard<T>]>,
    /// The lowest and the highest address that it has ever held. Most numbers that are no handle lie outside.
    lowest: AtomicU64,
    highest: AtomicU64,
}

impl<T> Default for HandleMap<T> {
    fn default() -> Self {
        Self { shards: (0..SHARDS).map(|_| Mutex::default()).collect(), lowest: u64::MAX.into(), highest: 0.into() }
    }
}

/// Spreads addresses over `count` slots, at most 256. A driver's objects often lie at equal distances, and with one
/// multiplication there are distances at which most of them would share a few slots.
#[inline(always)]
fn slot_of(address: u64, count: usize) -> usize {
    const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;
    let once = address.wrapping_mul(MIXER);
    ((once ^ once >> 32).wrapping_mul(MIXER) >> 56) as usize % count
}

impl<T: Send + Sync + 'static> HandleMap<T> {
    /// Stores a value, in place of any that had its address.
    pub fn insert(&self, address: u64, value: T) -> Arc<Entry<T>> {
        if !self.may_hold(address) {
            self.lowest.fetch_min(address, Relaxed);
            self.highest.fetch_max(address, Relaxed);
        }
        let entry = Arc::new(Entry { address, map: self.identity().into(), value });
        if let Some(replaced) = lock(self.shard(address)).insert(address, Arc::clone(&entry)) {
            replaced.map.store(0, Release);
        }
        entry
    }

    /// Stores a value as [`insert`](Self::insert) does, for a thread that is likely to look it up soon.
    pub fn insert_and_borrow<'a>(&'static self, lookups: &'a Lookups, address: u64, value: T) -> Loan<'a, T> {
        // SAFETY: the cache keeps the entry alive for `'a`.
        unsafe { Loan::new(lookups.keep(self.insert(address, value))) }
    }

    /// Removes an entry, unless another has taken its address.
    pub fn remove(&self, entry: &Entry<T>) {
        self.remove_if(entry.address, |current| ptr::eq(current, entry));
    }

    /// Removes the entry for an address if `is_meant` says so. It takes no place in the thread's cache.
    pub fn remove_if(&self, address: u64, is_meant: impl FnOnce(&Entry<T>) -> bool) {
        if let Occupied(current) = lock(self.shard(address)).entry(address)
            && is_meant(current.get())
        {
            current.remove().map.store(0, Release);
        }
    }

    /// The entry for an address.
    #[inline]
    pub fn get(&'static self, address: u64) -> Option<Arc<Entry<T>>> {
        self.with(address, Arc::clone)
    }

    /// Lends the entry for an address to `look`.
    #[inline(always)]
    pub fn with<R>(&'static self, address: u64, look: impl FnOnce(&Arc<Entry<T>>) -> R) -> Option<R> {
        Some(look(&*self.borrow(&Lookups::begin(), address)?))
    }

    /// The entry for an address. One that the thread has seen lately takes no lock.
    #[inline(always)]
    pub fn borrow<'a>(&'static self, lookups: &'a Lookups, address: u64) -> Option<Loan<'a, T>> {
        match self.cached(lookups, address, false) {
            None if self.may_hold(address) => self.borrow_and_cache(lookups, address),
            loan => loan,
        }
    }

    #[inline(always)]
    fn cached<'a>(&'static self, lookups: &'a Lookups, address: u64, is_neighbour: bool) -> Option<Loan<'a, T>> {
        let candidate = lookups.candidate(address, is_neighbour);
        // SAFETY: the cache keeps the entry alive for `'a`, and every entry starts as an `Entry<()>` does. A map whose
        // entries are cached lives for ever, so only this one has its identity, and it holds only `Arc<Entry<T>>`.
        unsafe {
            let is_wanted = (*candidate).address == address && (*candidate).map.load(Acquire) == self.identity();
            if is_wanted { Some(Loan::new(candidate.cast())) } else { None }
        }
    }

    #[inline(never)]
    fn borrow_and_cache<'a>(&'static self, lookups: &'a Lookups, address: u64) -> Option<Loan<'a, T>> {
        self.cached(lookups, address, true).or_else(|| {
            let entry = lock(self.shard(address)).get(&address).cloned()?;
            // SAFETY: the cache keeps the entry alive for `'a`.
            Some(unsafe { Loan::new(lookups.keep(entry)) })
        })
    }

    #[inline(always)]
    fn may_hold(&self, address: u64) -> bool {
        self.lowest.load(Relaxed) <= address && address <= self.highest.load(Relaxed)
    }

    /// A number that no other live map has.
    #[inline(always)]
    fn identity(&self) -> usize {
        self.shards.as_ptr().addr()
    }

    /// Every entry, in no order.
    pub fn entries(&self) -> Vec<Arc<Entry<T>>> {
        self.shards.iter().flat_map(|shard| lock(shard).values().cloned().collect::<Vec<_>>()).collect()
    }

    /// Shows `look` the entries, in no order, but for those that another call is changing. It never waits.
    pub fn try_for_each(&self, mut look: impl FnMut(&Arc<Entry<T>>)) {
        for shard in self.shards.iter().filter_map(|shard| shard.try_lock().ok()) {
            shard.values().for_each(&mut look);
        }
    }

    fn shard(&self, address: u64) -> &Shard<T> {
        &self.shards[slot_of(address, SHARDS)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::LazyLock;

    #[test]
    fn the_cache_gives_neither_a_stale_entry_nor_another_maps() {
        static NUMBERS: LazyLock<HandleMap<u8>> = LazyLock::new(HandleMap::default);
        static WORDS: LazyLock<HandleMap<&str>> = LazyLock::new(HandleMap::default);
        let number = || NUMBERS.with(64, |entry| ***entry);
        let first = NUMBERS.insert(64, 1);
        assert_eq!([number(), number()], [Some(1); 2]);
        assert!(WORDS.get(64).is_none());
        let second = NUMBERS.insert(64, 2);
        NUMBERS.remove(&first);
        assert_eq!(number(), Some(2));
        NUMBERS.remove(&second);
        assert_eq!(number(), None);
    }

    #[test]
    fn objects_at_any_equal_distance_are_spread_over_the_slots() {
        for distance in (16..=8192).step_by(16) {
            let slots = (0..64).map(|index| slot_of(0x55AA_1234_5000 + index * distance, cache::SLOTS));
            assert!(slots.collect::<std::collections::HashSet<_>>().len() >= 44, "{distance}");
        }
    }

    #[test]
    fn lookups_that_never_end_keep_no_later_entry_alive() {
        static NUMBERS: LazyLock<HandleMap<u8>> = LazyLock::new(HandleMap::default);
        std::mem::forget(Lookups::begin());
        let first = Arc::downgrade(&NUMBERS.insert_and_borrow(&Lookups::begin(), 64, 1));
        assert_eq!(first.strong_count(), 2);
        NUMBERS.insert_and_borrow(&Lookups::begin(), 64, 2);
        assert_eq!(first.strong_count(), 0);
    }

    #[test]
    fn entries_on_loan_outlast_their_removal_and_a_full_cache() {
        static NUMBERS: LazyLock<HandleMap<u64>> = LazyLock::new(HandleMap::default);
        let addresses = (1..4 * cache::SLOTS as u64).map(|number| number * 48);
        let entries: Vec<_> = addresses.clone().map(|address| NUMBERS.insert(address, address)).collect();
        let lookups = Lookups::begin();
        let loans: Vec<_> = addresses.clone().map(|address| NUMBERS.borrow(&lookups, address).unwrap()).collect();
        let weak: Vec<_> = entries.iter().map(Arc::downgrade).collect();
        entries.into_iter().for_each(|entry| NUMBERS.remove(&entry));
        drop(Lookups::begin());
        assert!(weak.iter().all(|entry| entry.strong_count() == 1));
        assert!(loans.iter().map(|loan| ****loan).eq(addresses));
        drop(lookups);
        assert!(weak.iter().filter(|entry| entry.strong_count() > 0).count() <= cache::SLOTS);
    }
}
