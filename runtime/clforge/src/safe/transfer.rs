//! Copies between slices and a device's memory.

use crate::{Buffer, Event, Image, Plain, Queue, Region, Result, sys::*};
use std::{
    marker::PhantomData,
    sync::{Mutex, PoisonError},
};

/// A transfer under way. It keeps the slice borrowed, and dropping it waits for the transfer.
#[derive(Debug)]
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<'a> {
    /// `None` if there is nothing to wait for.
    event: Option<Event>,
    slice: PhantomData<&'a ()>,
}

impl Transfer<'_> {
    /// The event for other commands to wait for. The transfer of an empty slice has none.
    #[inline]
    pub fn event(&self) -> Option<&Event> {
        self.event.as_ref()
    }

    /// Waits for the transfer, and gives the slice back.
    #[inline]
    pub fn wait(mut self) -> Result<()> {
        self.event.take().map_or(Ok(()), |event| event.wait())
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(event) = &self.event {
            // A transfer that failed has let go of the slice too.
            _ = event.wait();
        }
    }
}

/// The host's side of a transfer. `P` is `*mut c_void` for a slice to fill, and `*const c_void` for one to copy.
struct Host<'a, P> {
    start: P,
    len: usize,
    bytes: usize,
    /// Whether the driver's call returns only when it is done with the slice.
    blocking: cl_bool,
    slice: PhantomData<&'a ()>,
}

fn target<T: Plain>(slice: &mut [T], blocking: cl_bool) -> Host<'_, *mut c_void> {
    Host { len: slice.len(), bytes: size_of_val(slice), start: slice.as_mut_ptr().cast(), blocking, slice: PhantomData }
}

fn source<T: Plain>(slice: &[T], blocking: cl_bool) -> Host<'_, *const c_void> {
    Host { len: slice.len(), bytes: size_of_val(slice), start: slice.as_ptr().cast(), blocking, slice: PhantomData }
}

/// Runs a transfer to its end, while no other safe one uses the same memory object.
fn in_turn<'a>(turn: &Mutex<()>, after: &[&Event], start: impl FnOnce() -> Result<Transfer<'a>>) -> Result<()> {
    // Waiting first lets other threads use the object meanwhile.
    after.iter().try_for_each(|event| event.wait())?;
    let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
    start()?.wait()
}

impl Queue {
    /// Fills `into` from the buffer's elements from `start` on, and returns when it is full.
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>, start: usize, into: &mut [T], after: &[&Event]) -> Result<()> {
        // SAFETY: the transfer blocks, in the buffer's turn.
        in_turn(&buffer.turn, after, || unsafe {
            self.copy_buffer(Core::clEnqueueReadBuffer, buffer, start, target(into, CL_TRUE), after)
        })
    }

    /// Copies `from` to the buffer's elements from `start` on, and returns when they are written.
    pub fn write<T: Plain>(&self, buffer: &Buffer<T>, start: usize, from: &[T], after: &[&Event]) -> Result<()> {
        // SAFETY: the transfer blocks, in the buffer's turn.
        in_turn(&buffer.turn, after, || unsafe {
            self.copy_buffer(Core::clEnqueueWriteBuffer, buffer, start, source(from, CL_TRUE), after)
        })
    }

    /// Copies a region of the image to `into`, and returns when it is there.
    pub fn read_image<T: Plain, const D: usize>(
        &self,
        image: &Image<D>,
        region: Region<D>,
        into: &mut [T],
        after: &[&Event],
    ) -> Result<()> {
        // SAFETY: the transfer blocks, in the image's turn.
        in_turn(&image.turn, after, || unsafe {
            self.copy_image(Core::clEnqueueReadImage, image, region, target(into, CL_TRUE), after)
        })
    }

    /// Copies `from` to a region of the image, and returns when it is written.
    pub fn write_image<T: Plain, const D: usize>(
        &self,
        image: &Image<D>,
        region: Region<D>,
        from: &[T],
        after: &[&Event],
    ) -> Result<()> {
        // SAFETY: the transfer blocks, in the image's turn.
        in_turn(&image.turn, after, || unsafe {
            self.copy_image(Core::clEnqueueWriteImage, image, region, source(from, CL_TRUE), after)
        })
    }

    /// Starts a [`Queue::read`], and returns at once.
    ///
    /// # Safety
    ///
    /// The result must be dropped or waited for, never leaked. No other command may race with the transfer.
    pub unsafe fn start_read<'a, T: Plain>(
        &self,
        buffer: &Buffer<T>,
        start: usize,
        into: &'a mut [T],
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        // SAFETY: as for this function.
        unsafe { self.copy_buffer(Core::clEnqueueReadBuffer, buffer, start, target(into, CL_FALSE), after) }
    }

    /// Starts a [`Queue::write`], and returns at once.
    ///
    /// # Safety
    ///
    /// As for [`Queue::start_read`].
    pub unsafe fn start_write<'a, T: Plain>(
        &self,
        buffer: &Buffer<T>,
        start: usize,
        from: &'a [T],
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        // SAFETY: as for this function.
        unsafe { self.copy_buffer(Core::clEnqueueWriteBuffer, buffer, start, source(from, CL_FALSE), after) }
    }

    /// Starts a [`Queue::read_image`], and returns at once.
    ///
    /// # Safety
    ///
    /// As for [`Queue::start_read`].
    pub unsafe fn start_read_image<'a, T: Plain, const D: usize>(
        &self,
        image: &Image<D>,
        region: Region<D>,
        into: &'a mut [T],
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        // SAFETY: as for this function.
        unsafe { self.copy_image(Core::clEnqueueReadImage, image, region, target(into, CL_FALSE), after) }
    }

    /// Starts a [`Queue::write_image`], and returns at once.
    ///
    /// # Safety
    ///
    /// As for [`Queue::start_read`].
    pub unsafe fn start_write_image<'a, T: Plain, const D: usize>(
        &self,
        image: &Image<D>,
        region: Region<D>,
        from: &'a [T],
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        // SAFETY: as for this function.
        unsafe { self.copy_image(Core::clEnqueueWriteImage, image, region, source(from, CL_FALSE), after) }
    }

    /// # Safety
    ///
    /// No other command may race with the transfer. Unless it blocks, the result must not be leaked.
    unsafe fn copy_buffer<'a, P: Copy, T: Plain>(
        &self,
        copy: CopyBuffer<P>,
        buffer: &Buffer<T>,
        start: usize,
        host: Host<'a, P>,
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        self.handle.admit(&buffer.handle, "buffer")?;
        let offset = buffer.locate(start, host.len)?;
        // Drivers disagree on whether an empty transfer is an error.
        if host.bytes == 0 {
            return Ok(Transfer { event: None, slice: host.slice });
        }
        let (queue, buffer) = (self.as_raw(), buffer.as_raw());
        // SAFETY: the bytes lie in the buffer and in the slice, which the result borrows.
        let event = unsafe {
            self.enqueue(after, &|count, events, event| {
                copy(self.library(), queue, buffer, host.blocking, offset, host.bytes, host.start, count, events, event)
            })
        }?;
        Ok(Transfer { event: Some(event), slice: host.slice })
    }

    /// # Safety
    ///
    /// As for [`Queue::copy_buffer`].
    unsafe fn copy_image<'a, P: Copy, const D: usize>(
        &self,
        copy: CopyImage<P>,
        image: &Image<D>,
        region: Region<D>,
        host: Host<'a, P>,
        after: &[&Event],
    ) -> Result<Transfer<'a>> {
        self.handle.admit(&image.handle, "image")?;
        let at = region.check(image.size(), image.pixel_size, host.bytes)?;
        let (queue, image, origin, size) = (self.as_raw(), image.as_raw(), at.origin.as_ptr(), at.size.as_ptr());
        // SAFETY: the region lies in the image and in the slice, which the result borrows.
        let event = unsafe {
            self.enqueue(after, &|count, events, event| {
                let (library, row, slice) = (self.library(), at.row_pitch, at.slice_pitch);
                copy(library, queue, image, host.blocking, origin, size, row, slice, host.start, count, events, event)
            })
        }?;
        Ok(Transfer { event: Some(event), slice: host.slice })
    }
}

/// `clEnqueueReadBuffer` or `clEnqueueWriteBuffer`.
type CopyBuffer<P> =
    unsafe fn(&Core, cl_command_queue, cl_mem, cl_bool, usize, usize, P, u32, *const cl_event, *mut cl_event) -> cl_int;

/// `clEnqueueReadImage` or `clEnqueueWriteImage`.
type CopyImage<P> = unsafe fn(
    &Core,
    cl_command_queue,
    cl_mem,
    cl_bool,
    *const usize,
    *const usize,
    usize,
    usize,
    P,
    u32,
    *const cl_event,
    *mut cl_event,
) -> cl_int;
