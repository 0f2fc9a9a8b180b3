use std::{
    env,
    ffi::OsStr,
    io::{Read, Seek},
    process::{Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

/// What a program left behind.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: ExitStatus,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
}

/// Runs a program to its end. One that hangs fails the test, and does not stall the suite.
pub trait Run {
    /// Runs the program, and panics if it takes longer than `limit`.
    fn finish_within(&mut self, limit: Duration) -> Finished;

    /// Runs the program, whatever its exit status. The limit leaves room for a build.
    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.finish_within(Duration::from_secs(600))
    }

    /// Runs the program, and panics unless it succeeds.
    #[track_caller]
    fn succeed(&mut self) -> Finished {
        let finished = self.finish();
        assert!(finished.status.success(), "{}\n{}\n{}", finished.status, finished.stdout, finished.stderr);
        finished
    }

    /// Runs the program, and panics unless it exits with a failing status and no panic.
    #[track_caller]
    fn fail(&mut self) -> Finished {
        let finished = self.finish();
        let failed = finished.status.code().is_some_and(|code| code != 0) && !finished.stderr.contains("panicked");
        assert!(failed, "{}\n{}\n{}", finished.status, finished.stdout, finished.stderr);
        finished
    }
}

impl Run for Command {
    #[track_caller]
    fn finish_within(&mut self, limit: Duration) -> Finished {
        // Files, unlike pipes, never fill up.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdin(Stdio::null()).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        let start = Instant::now();
        let status = loop {
            match child.try_wait().unwrap() {
                None if start.elapsed() > limit => _ = child.kill(),
                None => thread::sleep(Duration::from_millis(2)),
                Some(status) => break status,
            }
        };
        let [stdout, stderr] = [stdout, stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        assert!(start.elapsed() <= limit, "{self:?} took longer than {limit:?}\n{stdout}\n{stderr}");
        Finished { status, stdout, stderr }
    }
}

/// Whether this process was started by [`rerun_with`].
pub fn is_rerun() -> bool {
    env::var_os("CLFORGE_TEST_RERUN").is_some()
}

/// Runs the calling test again, and alone, in a process with these variables, and panics unless it
/// passes there. In that process it gives `None`.
#[track_caller]
pub fn rerun_with(variables: &[(&str, &OsStr)]) -> Option<Finished> {
    (!is_rerun()).then(|| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--include-ignored", "--nocapture", "--exact", thread::current().name().unwrap()]);
        let finished = child.env("CLFORGE_TEST_RERUN", "1").envs(variables.iter().copied()).succeed();
        assert!(finished.stdout.contains("1 passed"));
        finished
    })
}
