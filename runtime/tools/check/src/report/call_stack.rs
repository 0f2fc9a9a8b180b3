//! Where the program's frames lie during a call. That tells whether a local variable is still there during a later one.

use super::unwinding::RawFrame;

/// The program's frames. It has none if they are not known.
#[derive(Clone, Copy, Default)]
pub struct CallStack {
    /// The lowest address of the frame of the function that called.
    pub lowest_address: u64,
    /// Innermost first, and counted from that address, so that all calls from one place can share them.
    frames: &'static [RawFrame],
}

fn counted_from_innermost(frames: &[RawFrame]) -> impl Iterator<Item = RawFrame> {
    frames
        .iter()
        .map(|&frame| RawFrame { stack_pointer: frame.stack_pointer.wrapping_sub(frames[0].stack_pointer), ..frame })
}

impl CallStack {
    /// Its memory is never freed, as a place's is not.
    pub(super) fn of_new_place(frames: &[RawFrame]) -> Self {
        Self { lowest_address: 0, frames: Vec::leak(counted_from_innermost(frames).collect()) }.moved_to(frames)
    }

    /// The stack of another call from the same place. It is not known if a frame has another size, as after `alloca`.
    pub(super) fn moved_to(self, frames: &[RawFrame]) -> Self {
        match frames.first() {
            Some(innermost) if counted_from_innermost(frames).eq(self.frames.iter().copied()) => {
                Self { lowest_address: innermost.stack_pointer as u64, ..self }
            }
            _ => Self::default(),
        }
    }

    fn frames(self) -> impl DoubleEndedIterator<Item = RawFrame> {
        let lowest = self.lowest_address as usize;
        self.frames
            .iter()
            .map(move |&frame| RawFrame { stack_pointer: frame.stack_pointer.wrapping_add(lowest), ..frame })
    }

    /// Whether this address was in the frame of a function that has returned by the time of a `later` call.
    pub fn has_gone_out_of_scope(self, address: u64, later: Self) -> bool {
        let is_above = |frame: &RawFrame| frame.stack_pointer as u64 > address;
        // Most transfers have their memory on the heap, or on another thread's stack.
        if address < self.lowest_address || !later.frames().next_back().is_some_and(|outermost| is_above(&outermost)) {
            return false;
        }
        // A function runs for as long as its caller stands at that call. An outer frame that both have shows that they are
        // of one stack, and that the later frames are known far enough out.
        let is_still_there = |frame: RawFrame| later.frames().any(|later_frame| later_frame == frame);
        let mut callers = self.frames().skip_while(|frame| !is_above(frame));
        callers.next().is_some_and(|caller| !is_still_there(caller)) && callers.any(is_still_there)
    }
}
