//! Letting `pthread_cancel`, and a `pthread_exit` in a callback, pass through a layer.
//!
//! glibc ends a cancelled thread by unwinding its stack, and aborts the process if a `catch_unwind` stops that. Every
//! hook runs inside one. So a cancellation that comes out of a driver is turned into a panic, which runs the hook's
//! destructors and is caught. The layer's entry point then takes the cancellation up again. Other C libraries do not
//! unwind, and need none of this.

pub use system::without_cancellation;
pub(super) use system::{cancellation_as_panic, is_being_cancelled, resume_if_cancelled};

#[cfg(all(target_os = "linux", target_env = "gnu", panic = "unwind"))]
mod system {
    use std::{
        cell::Cell,
        ffi::c_int,
        mem::{self, MaybeUninit},
        panic,
    };

    /// `struct _pthread_cleanup_buffer` of pthread.h: three pointers and an `int`.
    type CleanupBuffer = MaybeUninit<[usize; 4]>;

    const PTHREAD_CANCEL_DISABLE: c_int = 1;

    unsafe extern "C" {
        // Unlike the macro `pthread_cleanup_push`, this form needs no `setjmp`.
        fn _pthread_cleanup_push(
            buffer: *mut CleanupBuffer,
            handler: unsafe extern "C-unwind" fn(*mut CleanupBuffer),
            argument: *mut CleanupBuffer,
        );
        fn _pthread_cleanup_pop(buffer: *mut CleanupBuffer, execute: c_int);
        safe fn pthread_setcancelstate(state: c_int, old_state: &mut c_int) -> c_int;
    }

    thread_local! {
        static IS_CANCELLED: Cell<bool> = const { Cell::new(false) };
    }

    /// Runs `work` with the thread's cancellation disabled. A request that comes meanwhile waits.
    ///
    /// Put it around what a hook itself does that is a cancellation point, such as `open`, `write` or a sleep. The
    /// application does not expect to be cancelled there, and glibc would abort the process.
    pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
        struct Restore(c_int);
        impl Drop for Restore {
            fn drop(&mut self) {
                pthread_setcancelstate(self.0, &mut 0);
            }
        }
        let mut restore = Restore(0);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut restore.0);
        work()
    }

    /// Makes a call down the chain. If the thread is cancelled in it, this panics, with no message.
    ///
    /// # Safety
    ///
    /// `call` must not unwind for any other reason, which would leave the handler registered.
    // glibc runs the handler when it has unwound the frame that holds the buffer, and that must be before any caller's.
    #[inline(never)]
    pub unsafe fn cancellation_as_panic<T>(call: impl FnOnce() -> T) -> T {
        /// glibc also runs the handler for a `longjmp` out of the call, which must go on. Only unwinding drops this.
        struct MarkUnwinding;
        impl Drop for MarkUnwinding {
            fn drop(&mut self) {
                IS_CANCELLED.set(true);
            }
        }
        unsafe extern "C-unwind" fn handler(buffer: *mut CleanupBuffer) {
            if IS_CANCELLED.get() {
                // SAFETY: the buffer is still the thread's newest one, and its frame is still on the stack.
                unsafe { _pthread_cleanup_pop(buffer, 0) };
                panic::resume_unwind(Box::new(()));
            }
        }
        // glibc takes the frame as unwound if the buffer is at its very bottom, and would run the handler before the drop.
        let mut buffers = [CleanupBuffer::uninit(); 2];
        let buffer = &raw mut buffers[1];
        // SAFETY: the buffer is popped before this frame ends: here, by the handler, or by `longjmp`.
        unsafe {
            _pthread_cleanup_push(buffer, handler, buffer);
            let mark = MarkUnwinding;
            let result = call();
            mem::forget(mark);
            _pthread_cleanup_pop(buffer, 0);
            result
        }
    }

    /// After a panic was caught: whether it stands for a cancellation.
    pub fn is_being_cancelled() -> bool {
        IS_CANCELLED.get()
    }

    /// After a panic was caught: if it stood for a cancellation, goes on with that, and does not return.
    ///
    /// # Safety
    ///
    /// No `catch_unwind` of this layer may be on the stack.
    #[cold]
    pub unsafe fn resume_if_cancelled() {
        if IS_CANCELLED.take() {
            // SAFETY: the thread was ending already, and nothing of ours would stop that.
            unsafe { unwind_rest_of_stack() }
        }
    }

    /// Goes on as C's `pthread_cleanup_push` does. Unlike `pthread_exit`, that keeps the thread's result.
    ///
    /// # Safety
    ///
    /// The thread must be ending, and no `catch_unwind` of this layer may be on the stack.
    #[cfg(not(target_arch = "x86"))]
    #[inline(never)]
    unsafe fn unwind_rest_of_stack() -> ! {
        /// Room for `__pthread_unwind_buf_t` of pthread.h, which is a `jmp_buf` and four pointers, on any processor.
        type UnwindBuffer = [u128; 48];
        unsafe extern "C-unwind" {
            fn __pthread_register_cancel(buffer: *mut UnwindBuffer);
            fn __pthread_unregister_cancel(buffer: *mut UnwindBuffer);
            fn __pthread_unwind_next(buffer: *mut UnwindBuffer) -> !;
        }
        let mut buffer: UnwindBuffer = [0; _];
        // SAFETY: the buffer only takes the address of the application's newest one, and nothing jumps to it.
        unsafe {
            __pthread_register_cancel(&mut buffer);
            __pthread_unregister_cancel(&mut buffer);
            __pthread_unwind_next(&mut buffer)
        }
    }

    /// On 32-bit x86 those functions take their argument in a register, which Rust cannot declare. So there the
    /// thread's result is always `PTHREAD_CANCELED`.
    ///
    /// # Safety
    ///
    /// As above.
    #[cfg(target_arch = "x86")]
    unsafe fn unwind_rest_of_stack() -> ! {
        unsafe extern "C-unwind" {
            fn pthread_exit(result: isize) -> !;
        }
        // SAFETY: the thread was ending already.
        unsafe { pthread_exit(-1) }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", panic = "unwind")))]
#[allow(clippy::missing_safety_doc, reason = "the conditions are those of the functions for glibc")]
mod system {
    /// Runs `work`. With glibc, it also keeps the thread from being cancelled meanwhile.
    pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    pub unsafe fn cancellation_as_panic<T>(call: impl FnOnce() -> T) -> T {
        call()
    }

    pub fn is_being_cancelled() -> bool {
        false
    }

    pub unsafe fn resume_if_cancelled() {}
}
