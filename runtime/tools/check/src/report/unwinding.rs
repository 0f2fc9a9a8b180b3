//! Finds out where in the program a call was made, in a few nanoseconds.
//!
//! The system's unwinder takes microseconds, so it runs only once for each stack. It tells where on the stack each
//! return address lies. When a later call starts at the same depth, and those words are unchanged, it has the same
//! stack. They are compared from the innermost outwards, and each one that is equal proves that the next is a word of
//! a live frame.

use clforge::sys::meta::Command;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::{cell::RefCell, hash::BuildHasher, ptr};

/// The most frames that are looked at, ours included.
const MAX_FRAMES: usize = if cfg!(debug_assertions) { 72 } else { 48 };
/// A thread that has more stacks than this starts afresh.
const MAX_KNOWN: usize = 4096;
/// Pointer authentication keeps a signature above these bits of a saved return address.
const ADDRESS_BITS: usize = usize::MAX >> if cfg!(target_pointer_width = "64") { 16 } else { 0 };

/// A frame, as the unwinder gives it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RawFrame {
    pub return_address: usize,
    /// The lowest address of the frame.
    pub stack_pointer: usize,
}

struct Known<T> {
    /// The address and the value of each word that holds a return address.
    words: Box<[(usize, usize)]>,
    meaning: T,
}

/// One thread's stacks. Those that start at one depth form a tree: where a stack differs from a known one, the
/// difference is part of the key of the next one to try.
pub struct KnownStacks<T>(RefCell<FxHashMap<u64, Known<T>>>);

impl<T: Copy> KnownStacks<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// Forgets the stacks, and frees their memory.
    pub fn clear(&self) {
        if let Ok(mut stacks) = self.0.try_borrow_mut() {
            *stacks = FxHashMap::default();
        }
    }

    /// What `interpret` has made of the calling thread's stack. It also tells how many of the frames matter.
    #[inline(always)]
    pub fn meaning_here(&self, owner: usize, command: Command, interpret: impl Fn(&[RawFrame]) -> (T, usize)) -> T {
        let marker = 0_u8;
        let depth = ptr::from_ref(&marker).expose_provenance();
        let mut key = FxBuildHasher.hash_one((owner, depth, command as usize));
        // A signal handler may have interrupted this very function.
        let Ok(mut stacks) = self.0.try_borrow_mut() else { return interpret(&unwind()).0 };
        let mut equal = 0;
        while let Some(known) = stacks.get(&key) {
            let rest = known.words.get(equal..).unwrap_or_default();
            // SAFETY: the first word is in the frame of the function that holds `marker`, which is where it was when
            // the word was found. Each later one is read only if the caller before it is the same as then.
            let Some(different) = rest.iter().position(|&(address, value)| unsafe { word_at(address) } != value) else {
                return known.meaning;
            };
            // SAFETY: this word has just been read.
            key = FxBuildHasher.hash_one((key, equal + different, unsafe { word_at(rest[different].0) }));
            equal += different;
        }
        learn(&mut stacks, key, depth, interpret)
    }
}

/// # Safety
///
/// The address must be aligned, and on the calling thread's stack.
#[inline(always)]
unsafe fn word_at(address: usize) -> usize {
    // SAFETY: the stack is mapped. The read is volatile because the word belongs to no Rust value.
    unsafe { ptr::with_exposed_provenance::<usize>(address).read_volatile() }
}

#[cold]
#[inline(never)]
fn learn<T: Copy>(
    stacks: &mut FxHashMap<u64, Known<T>>,
    key: u64,
    depth: usize,
    interpret: impl Fn(&[RawFrame]) -> (T, usize),
) -> T {
    let frames = unwind();
    let (meaning, used) = interpret(&frames);
    // The frames below `depth` are the unwinder's own, and are gone when the stack is next looked at.
    let outer = frames[..used].windows(2).filter(|pair| pair[1].stack_pointer > depth);
    let words = outer.map(|pair| word_of_return_address(pair[0], pair[1])).collect::<Option<Box<[_]>>>();
    if let Some(words) = words
        && !words.is_empty()
    {
        if stacks.len() == MAX_KNOWN {
            stacks.clear();
        }
        stacks.insert(key, Known { words, meaning });
    }
    meaning
}

/// Where the callee's frame keeps the address at which its caller goes on. On x86 that is its highest word.
fn word_of_return_address(callee: RawFrame, caller: RawFrame) -> Option<(usize, usize)> {
    /// A longer way up than any frame is a step to another stack, as after a signal.
    const LARGEST_FRAME: usize = 1 << 28;
    const WORD: usize = size_of::<usize>();
    let size = caller.stack_pointer.checked_sub(callee.stack_pointer)?;
    if size > LARGEST_FRAME || callee.stack_pointer == 0 || !caller.stack_pointer.is_multiple_of(WORD) {
        return None;
    }
    let searched = if cfg!(any(target_arch = "x86_64", target_arch = "x86")) { size.min(WORD) } else { size };
    let addresses = (1..=searched / WORD).map(|index| caller.stack_pointer - index * WORD);
    // The frame may be a signal's, which lies on two stacks, so the words are not known to be readable.
    let mut words = addresses.map_while(|at| Some((at, clforge_support::memory::word(at as u64, WORD)? as usize)));
    words.find(|(_, value)| value & ADDRESS_BITS == caller.return_address & ADDRESS_BITS)
}

/// The calling thread's frames, innermost first.
pub fn unwind() -> Vec<RawFrame> {
    let mut frames = Vec::with_capacity(MAX_FRAMES);
    let keep = |frame: &backtrace::Frame| {
        if !frame.ip().is_null() {
            frames.push(RawFrame { return_address: frame.ip().addr(), stack_pointer: frame.sp().addr() });
        }
        frames.len() < MAX_FRAMES
    };
    if cfg!(unix) {
        // SAFETY: the system's unwinder is thread-safe. Only Windows' needs the library's lock.
        unsafe { backtrace::trace_unsynchronized(keep) };
    } else {
        backtrace::trace(keep);
    }
    frames
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{cell::Cell, hint::black_box};

    type Stack = &'static [usize];

    #[inline(never)]
    fn here(stacks: &KnownStacks<Stack>, unwound: &Cell<u32>) -> Stack {
        stacks.meaning_here(0, Command::clFinish, |frames| {
            unwound.set(unwound.get() + 1);
            (&*Vec::leak(frames.iter().map(|frame| frame.return_address).collect()), frames.len())
        })
    }

    /// Each of the low bits of `path` chooses between two calls that need the same room on the stack.
    #[inline(never)]
    fn descend(path: u32, levels: u32, leaf: &dyn Fn() -> Stack) -> Stack {
        match (levels, path & 1) {
            (0, _) => black_box(leaf()),
            (_, 0) => black_box((descend(path >> 1, levels - 1, leaf), 0_u8)).0,
            _ => black_box((descend(path >> 1, levels - 1, leaf), 1_u16)).0,
        }
    }

    #[test]
    fn each_stack_is_unwound_once_and_never_taken_for_another() {
        let (stacks, unwound, mut seen) = (KnownStacks::new(), Cell::new(0), FxHashMap::default());
        for path in (0..black_box(200)).map(|round| round * 7 % 32) {
            let stack = descend(path, 5, &|| here(&stacks, &unwound));
            assert_eq!(*seen.entry(stack).or_insert(path), path);
        }
        assert_eq!((seen.len(), unwound.get()), (32, 32));
    }
}
