//! How a probe reports to the doctor: as JSON, through a pipe that stands in the place of its standard input.

use super::report::Outcome;
use serde::{Deserialize, Serialize};
use std::{
    fs::File,
    io::{self, Write},
};

/// A line of a probe's report.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// What the probe is about to do, as the end of a sentence that starts with "it crashes".
    Step(String),
    /// It has opened the application's library. That is sent at once, because the first call may crash.
    Opened(OpenedLibrary),
    /// It has finished with one library.
    Done(Box<Outcome>),
}

#[derive(Serialize, Deserialize)]
pub struct OpenedLibrary {
    pub file: Option<String>,
    pub is_our_loader: bool,
}

impl Message {
    /// A report that cannot be written shows at the other end, as a probe that did not finish.
    pub fn send(&self) {
        // No copy of the pipe is kept between messages, because some drivers close every descriptor from 3 up.
        #[cfg(unix)]
        let pipe = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let pipe = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        if let Ok(pipe) = pipe {
            _ = File::from(pipe).write_all(&serde_json::to_vec(self).unwrap_or_default());
        }
    }
}

/// Says what comes next, so that the doctor can name the step that the probe does not survive.
pub fn announce_step(step: &str) {
    Message::Step(step.into()).send();
}
