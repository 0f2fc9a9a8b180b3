use super::handle::{Handle, Kind, object};
use crate::{
    Context, Error, Result,
    query::{self, Query, group},
    sys::*,
};
use std::time::Duration;

/// The progress of one command. Dropping it neither waits for the command nor stops it.
#[derive(Clone)]
pub struct Event {
    pub(super) handle: Handle,
}

object!([] Event, cl_event, cl_event_info);

/// When a command passed each stage, in nanoseconds on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// The host put it in the queue.
    pub queued: u64,
    /// The driver handed it to the device.
    pub submitted: u64,
    /// The device began it.
    pub started: u64,
    /// The device finished it.
    pub ended: u64,
}

impl Times {
    /// How long the device worked on the command.
    #[inline]
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.ended.saturating_sub(self.started))
    }
}

impl Event {
    /// Wraps a raw handle, and retains it. The caller keeps its own reference.
    ///
    /// # Safety
    ///
    /// `raw` must be a live event of `context`.
    #[inline]
    pub unsafe fn from_raw(context: &Context, raw: cl_event) -> Result<Self> {
        // SAFETY: the caller vouches for the event.
        Ok(Self { handle: unsafe { context.handle.retain_beside(Kind::cl_event, raw) }? })
    }

    /// Waits for the command. If it failed, the error is its own status.
    #[inline]
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list is this one live event.
        let waited = Error::check(unsafe { self.library().clWaitForEvents(1, &self.handle.raw) });
        waited.map_err(|error| self.is_complete().err().unwrap_or(error))
    }

    /// Whether the command is done, without waiting. If it failed, the error is its own status.
    #[inline]
    pub fn is_complete(&self) -> Result<bool> {
        match self.info(query::CL_EVENT_COMMAND_EXECUTION_STATUS)? {
            status @ ..0 => Err(Error::Status(status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    /// Asks one of the event's profiling [queries](query).
    pub fn profiling_info<A>(&self, query: Query<group::cl_profiling_info, A>) -> Result<A> {
        // SAFETY: the event is live.
        unsafe { query.of(self.library(), self.as_raw()) }
    }

    /// Waits for the command, and gives its times. Its queue must have [profiling](crate::QueueOptions) on.
    #[inline]
    pub fn times(&self) -> Result<Times> {
        self.wait()?;
        Ok(Times {
            queued: self.profiling_info(query::CL_PROFILING_COMMAND_QUEUED)?,
            submitted: self.profiling_info(query::CL_PROFILING_COMMAND_SUBMIT)?,
            started: self.profiling_info(query::CL_PROFILING_COMMAND_START)?,
            ended: self.profiling_info(query::CL_PROFILING_COMMAND_END)?,
        })
    }
}
