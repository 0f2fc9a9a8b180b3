//! What the reader asks of each system. Where a bound is not known, every read goes through the kernel.

use errno::{errno, set_errno};

/// To fail is a part of these functions' work, and the program must not see it.
fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let programs_errno = errno();
    let result = work();
    set_errno(programs_errno);
    result
}

/// Fills `into` from `address`, and tells whether all of it could be read.
pub fn copy(address: usize, into: &mut [u8]) -> bool {
    keeping_errno(|| copy_by_system(address, into))
}

/// Whether the eight bytes at `address` can be read. It takes a tenth of the time of a [`copy`].
///
/// Linux reads the set of signals before it refuses an unknown way to apply it, so the error tells, and no mask changes.
#[cfg(target_os = "linux")]
pub fn is_readable(address: usize) -> bool {
    const UNKNOWN_WAY: libc::c_long = -1;
    const SET_SIZE: usize = 8;
    keeping_errno(|| {
        // SAFETY: the kernel only reads, and reports a bad address in place of faulting.
        let result = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, UNKNOWN_WAY, address, 0_usize, SET_SIZE) };
        result == -1 && errno().0 == libc::EINVAL
    })
}

/// Android tags its heap, so there a page that can be read may still fault.
#[cfg(not(target_os = "linux"))]
pub fn is_readable(_: usize) -> bool {
    false
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn copy_by_system(address: usize, into: &mut [u8]) -> bool {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: std::ptr::with_exposed_provenance_mut(address), iov_len: into.len() };
    // The thread's own number still works after the main thread has left through `pthread_exit`.
    // SAFETY: the kernel writes only to `into`, and reports a bad address in place of faulting.
    let copied = unsafe {
        libc::syscall(
            libc::SYS_process_vm_readv,
            libc::syscall(libc::SYS_gettid),
            &local,
            1_usize,
            &remote,
            1_usize,
            0_usize,
        )
    };
    if copied < 0 && errno().0 != libc::EFAULT {
        // Sandboxes and emulators refuse this system call.
        return copy_through_pipe(address, into);
    }
    copied as usize == into.len()
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "android"))))]
use copy_through_pipe as copy_by_system;

/// A write from a bad address fails with `EFAULT` on every Unix.
#[cfg(unix)]
pub fn copy_through_pipe(address: usize, into: &mut [u8]) -> bool {
    use std::{io::Read, os::fd::AsRawFd};
    /// Any pipe takes this much without blocking.
    const PIPE_ROOM: usize = 4096;
    clforge::layer::without_cancellation(|| {
        let Ok((mut reader, writer)) = crate::kept_file::above_standard_streams(std::io::pipe) else { return false };
        into.chunks_mut(PIPE_ROOM).enumerate().all(|(index, piece)| {
            let from = std::ptr::with_exposed_provenance(address.wrapping_add(index * PIPE_ROOM));
            // SAFETY: the kernel only reads there, and reports a bad address in place of faulting.
            let written = unsafe { libc::write(writer.as_raw_fd(), from, piece.len()) };
            written as usize == piece.len() && reader.read_exact(piece).is_ok()
        })
    })
}

#[cfg(windows)]
fn copy_by_system(address: usize, into: &mut [u8]) -> bool {
    use windows_sys::Win32::System::{Diagnostics::Debug::ReadProcessMemory, Threading::GetCurrentProcess};
    let from = std::ptr::with_exposed_provenance(address);
    // SAFETY: the system writes only to `into`, and reports a bad address in place of faulting.
    unsafe {
        ReadProcessMemory(GetCurrentProcess(), from, into.as_mut_ptr().cast(), into.len(), std::ptr::null_mut()) != 0
    }
}

/// The lowest and the highest address of this thread's stack.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn stack_bounds() -> Option<(usize, usize)> {
    /// A main thread's stack with no limit is said to reach down to the heap, where coroutines' stacks may come to be.
    /// Linux keeps more than this free below it.
    const TRUSTED_DEPTH: usize = 64 << 20;
    let (mut attributes, mut lowest, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only between a successful initialisation and their destruction.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let highest = lowest.addr() + size;
    Some((highest - size.min(TRUSTED_DEPTH), highest))
}

#[cfg(target_vendor = "apple")]
pub fn stack_bounds() -> Option<(usize, usize)> {
    // SAFETY: both only look at the calling thread's description.
    let (highest, size) = unsafe {
        (
            libc::pthread_get_stackaddr_np(libc::pthread_self()).addr(),
            libc::pthread_get_stacksize_np(libc::pthread_self()),
        )
    };
    Some((highest.checked_sub(size)?, highest))
}

/// A fiber has a stack of its own, which fails the reader's test of its frame.
#[cfg(windows)]
pub fn stack_bounds() -> Option<(usize, usize)> {
    let (mut lowest, mut highest) = (0, 0);
    // SAFETY: both outputs are writable.
    unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut lowest, &mut highest) };
    Some((lowest, highest))
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
pub fn stack_bounds() -> Option<(usize, usize)> {
    None
}
