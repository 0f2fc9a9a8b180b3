//! Opening libraries in a child process, under a time limit. It uses pipes, and so needs no writable folder.

use super::{
    child::Role,
    message::Message,
    problem::{Kind, Problem},
    report::{Loader, Outcome},
};
use anyhow::{Context, Result};
use clap::ValueEnum;
use std::{
    env,
    ffi::OsString,
    io::{self, PipeReader, Read},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};
use wait_timeout::ChildExt;

/// How much of the end of a library's output is kept, in bytes and in lines.
const OUTPUT_TAIL: (usize, usize) = (2048, 8);

/// The name of a folder that cannot be made, because it would be inside the program's file.
const NO_FOLDER: &str = "no-output-for-the-doctor";

/// The layers that the application's loader is told of.
#[derive(Clone, Copy)]
pub enum Layers<'a> {
    AsConfigured,
    None,
    Only(&'a Path),
}

/// What an application gets from the system's library.
pub fn application(layers: Layers, limit: Duration) -> Result<Outcome> {
    run(Role::Application, &[PathBuf::new()], layers, limit)?.pop().context("the probe gave no answer")
}

pub fn alone(role: Role, library: PathBuf, limit: Duration) -> Result<Outcome> {
    in_one_process(role, &[library], limit)?.pop().context("the probe gave no answer")
}

/// An outcome for each library, up to one that crashes or hangs.
pub fn in_one_process(role: Role, libraries: &[PathBuf], limit: Duration) -> Result<Vec<Outcome>> {
    run(role, libraries, Layers::AsConfigured, limit)
}

fn run(role: Role, libraries: &[PathBuf], layers: Layers, limit: Duration) -> Result<Vec<Outcome>> {
    let (mut child, report, output) = spawn(role, libraries, layers).context("cannot start a probe")?;
    let status = wait(&mut child, &report, limit)?;

    let (mut outcomes, mut when, mut opened) = (Vec::new(), None, None);
    for message in serde_json::Deserializer::from_slice(&report.finish()).into_iter().map_while(Result::ok) {
        match message {
            Message::Step(step) => when = Some(step),
            Message::Opened(library) => opened = Some(library),
            Message::Done(outcome) => {
                outcomes.push(*outcome);
                when = None;
            }
        }
    }
    let has_finished = outcomes.len() >= libraries.len();
    let when = if has_finished { "when the process ends" } else { when.as_deref().unwrap_or("while it starts") };
    let advice = "Update or remove it.";
    let fatal = match status {
        Some(status) if status.success() && has_finished => None,
        Some(status) => Some(Problem::new(Kind::Crash, format!("it crashes {when} ({status})"), advice)),
        None => Some(Problem::new(Kind::Hang, format!("it hangs {when} (the limit is {} s)", limit.as_secs()), advice)),
    };
    if let Some(fatal) = fatal {
        outcomes.truncate(libraries.len() - 1);
        outcomes.push(Outcome::failed(fatal));
    }
    if let Some(last) = outcomes.last_mut() {
        if let Some(library) = opened {
            last.file = library.file;
            last.opened_as = Some(if library.is_our_loader { Loader::Ours } else { Loader::Other });
        }
        let output = String::from_utf8_lossy(&output.finish()).into_owned();
        // Our own tools say that they cannot write to the folder that the probe gave them.
        let is_worth_showing = |line: &&str| !line.trim().is_empty() && !line.contains(NO_FOLDER);
        last.output = output.lines().filter(is_worth_showing).map(String::from).collect();
        last.output.drain(..last.output.len().saturating_sub(OUTPUT_TAIL.1));
    }
    Ok(outcomes)
}

/// Starts a probe. Returns it, its report, and what it prints.
fn spawn(role: Role, libraries: &[PathBuf], layers: Layers) -> Result<(Child, Collector, Collector)> {
    let program = env::current_exe()?;
    let mut command = Command::new(&program);
    command.args(["doctor", "--probe", role.to_possible_value().context("every role has a name")?.get_name()]);
    command.args(libraries.iter().map(|it| OsString::from_iter(["--probe-library=".as_ref(), it.as_os_str()])));
    // A tool's layer that is started only to see whether it works must leave no file behind.
    command.env(clforge_cltrace::files::FOLDER_VARIABLE, program.join(NO_FOLDER));
    // A folder that is not there hides the system's layers.
    match layers {
        Layers::AsConfigured => &mut command,
        Layers::None => command.env("OPENCL_LAYER_PATH", program.join(NO_FOLDER)).env_remove("OPENCL_LAYERS"),
        Layers::Only(layer) => command.env("OPENCL_LAYER_PATH", program.join(NO_FOLDER)).env("OPENCL_LAYERS", layer),
    };
    // Drivers print on both outputs, so the report goes through the one standard stream that is left.
    let ((report, report_end), (output, output_end)) = (io::pipe()?, io::pipe()?);
    command.stdin(report_end).stdout(output_end.try_clone()?).stderr(output_end);
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is a plain system call, which is allowed between `fork` and `exec`.
    unsafe {
        // A probe that hangs must not outlive a doctor that is killed. This thread waits for the probe.
        let die_with_parent = || Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL));
        std::os::unix::process::CommandExt::pre_exec(&mut command, die_with_parent);
    }
    Ok((command.spawn()?, Collector::start(report, 1 << 20), Collector::start(output, OUTPUT_TAIL.0)))
}

/// Waits while the report keeps growing. Gives `None` if the child had to be stopped.
fn wait(child: &mut Child, report: &Collector, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let (mut reported, mut since) = (0, Instant::now());
    while since.elapsed() < limit {
        if let Some(status) = child.wait_timeout(Duration::from_millis(50))? {
            return Ok(Some(status));
        }
        let length = report.so_far().len();
        if length > reported {
            (reported, since) = (length, Instant::now());
        }
    }
    // It is not waited for: a process that hangs inside a kernel driver may never go.
    child.kill().map(|()| None)
}

/// Keeps the last bytes that come through a pipe.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    /// Its sender is dropped when the pipe ends.
    has_ended: mpsc::Receiver<()>,
}

impl Collector {
    fn start(mut pipe: PipeReader, most: usize) -> Self {
        let (bytes, (sender, has_ended)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel());
        let collected = Arc::clone(&bytes);
        thread::spawn(move || {
            let (_sender, mut block) = (sender, [0; 4096]);
            while let Ok(length @ 1..) = pipe.read(&mut block) {
                let mut bytes = collected.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend_from_slice(&block[..length]);
                let excess = bytes.len().saturating_sub(most);
                bytes.drain(..excess);
            }
        });
        Self { bytes, has_ended }
    }

    fn so_far(&self) -> Vec<u8> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The wait is limited, because a daemon that a driver has started may keep the pipe open.
    fn finish(self) -> Vec<u8> {
        _ = self.has_ended.recv_timeout(Duration::from_secs(2));
        self.so_far()
    }
}
