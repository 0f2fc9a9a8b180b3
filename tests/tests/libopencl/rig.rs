//! Builds the mocks and the clients, and runs them under a time limit.
//!
//! `.ci/cross` runs the same tests on another target, through three variables: `CLFORGE_TEST_CC`,
//! `CLFORGE_TEST_RUNNER` (a command line) and `CLFORGE_TEST_BUILD` (Cargo's output folder for that target).

use crate::commands;
use clforge_tests::{Run, built, root};
use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, LazyLock, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};
use tempfile::TempDir;

const LIMIT: Duration = Duration::from_secs(30);

fn compiler() -> String {
    env::var("CLFORGE_TEST_CC").unwrap_or("cc".into())
}

pub fn on_windows() -> bool {
    compiler().contains("mingw")
}

/// A file of Cargo's output. On this machine's own target, it is built first.
pub fn artifact(build: &str, file: &str) -> PathBuf {
    env::var_os("CLFORGE_TEST_BUILD").map_or_else(|| built(build), |folder| Path::new(&folder).join(file))
}

/// The folder of libOpenCL, the header and all that is compiled.
pub fn workshop() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libopencl").join(compiler().replace('/', "_"));
        // Other runs of these tests wait until this process ends.
        let lock = fs::File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("libopencl.lock")).unwrap();
        Box::leak(Box::new(lock)).lock().unwrap();
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("commands.h"), commands::header(on_windows())).unwrap();
        let (file, name) = if on_windows() { ("OpenCL.dll", "OpenCL.dll") } else { ("libOpenCL.so", "libOpenCL.so.1") };
        fs::copy(artifact("-p clforge-libopencl", file), folder.join(name)).unwrap();
        folder
    });
    &FOLDER
}

pub fn library() -> String {
    text(workshop().join(if on_windows() { "OpenCL.dll" } else { "libOpenCL.so.1" }))
}

pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_str().unwrap().into()
}

/// Compiles a file of tests/c/libopencl, once for each set of flags. A flag in capitals is a `-D`.
pub fn compile(source: &str, flags: &str) -> String {
    static MADE: Mutex<BTreeMap<String, Arc<OnceLock<String>>>> = Mutex::new(BTreeMap::new());
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let job = MADE.lock().unwrap().entry(format!("{source} {flags}")).or_default().clone();
    let build = || {
        let suffix = match (flags.contains("-shared"), on_windows()) {
            (true, true) => ".dll",
            (true, false) => ".so",
            (false, true) => ".exe",
            (false, false) => "",
        };
        let output = workshop().join(format!("{source}{}{suffix}", NEXT.fetch_add(1, Ordering::Relaxed)));
        let define = |flag: &str| format!("{}{flag}", if flag.starts_with(char::is_uppercase) { "-D" } else { "" });
        Command::new(compiler())
            .args(["-Wall", "-Werror", "-Wno-unused", "-pthread", "-I", &text(workshop()), "-o", &text(&output)])
            .arg(root().join(format!("tests/c/libopencl/{source}.c")))
            .args(flags.split_whitespace().map(define))
            .args(on_windows().then_some("-static"))
            .succeed();
        text(output)
    };
    job.get_or_init(build).clone()
}

/// A mock driver with these options of driver.c.
pub fn driver(options: &str) -> String {
    compile("driver", &format!("-shared -fPIC {options}"))
}

/// A mock layer with these options of layer.c.
pub fn layer(options: &str) -> String {
    compile("layer", &format!("-shared -fPIC {options}"))
}

pub fn client() -> String {
    compile("client", &library())
}

/// A machine with no drivers and no layers but those that a test gives it.
pub struct Rig {
    pub folder: TempDir,
    variables: BTreeMap<String, String>,
}

impl Rig {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let here = text(&folder);
        let rig = Self { folder, variables: BTreeMap::new() };
        rig.set("OCL_ICD_VENDORS", &here).set("OPENCL_LAYER_PATH", &here).set("LD_LIBRARY_PATH", &text(workshop()))
    }

    /// With one `.icd` file for each of these libraries, in this order.
    pub fn with_drivers(libraries: &[&str]) -> Self {
        let add = |rig: Self, (index, library)| rig.file(&format!("{index}.icd"), format!("{library}\n"));
        libraries.iter().enumerate().fold(Self::new(), add)
    }

    pub fn forwarding_to(list: &str) -> Self {
        Self::new().set("CLFORGE_VENDOR_LIBRARY", list)
    }

    /// A driver with these options behind each back end: ICD 1, ICD 2, forwarding, and forwarding to a pure ICD.
    pub fn each_mode(options: &str) -> [Self; 4] {
        [
            Self::with_drivers(&[&driver(options)]),
            Self::with_drivers(&[&driver(&format!("ICD2 {options}"))]),
            Self::forwarding_to(&driver(&format!("EXPORTS PLAIN {options}"))),
            Self::forwarding_to(&driver(options)),
        ]
    }

    pub fn set(mut self, variable: &str, value: &str) -> Self {
        self.variables.insert(variable.into(), value.into());
        self
    }

    pub fn unset(mut self, variable: &str) -> Self {
        self.variables.remove(variable);
        self
    }

    pub fn path(&self, name: &str) -> String {
        text(self.folder.path().join(name))
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let runner = env::var("CLFORGE_TEST_RUNNER").unwrap_or_default();
        let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        let kept = env::vars().filter(|(name, _)| ["PATH", "HOME"].contains(&&**name) || name.starts_with("WINE"));
        command.args(words).env_clear().envs(kept).envs(&self.variables).current_dir(&self.folder);
        command
    }

    /// What a program prints. It must succeed in time, with nothing on stderr.
    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let finished = self.command(program).args(arguments).finish_within(LIMIT);
        assert!(finished.status.success() && finished.stderr.is_empty(), "{finished:#?}\n{:#?}", self.variables);
        finished.stdout.trim_end().replace("\r\n", "\n")
    }

    /// What a scene of client.c prints.
    #[track_caller]
    pub fn play(&self, scene: &str) -> String {
        self.run(&client(), &[scene])
    }

    /// What libOpenCL logs while it starts.
    pub fn log(&self) -> String {
        self.command(client()).arg("names").env("CLFORGE_LOG", "1").finish_within(LIMIT).stderr
    }

    /// Checks that each export's arguments reach the last platform's driver, and its result comes back.
    #[track_caller]
    pub fn assert_arguments_arrive(&self, program: &str, is_forwarding: bool) {
        let fate = |name| match name {
            // The library answers these itself.
            "clGetPlatformIDs" => "reached nothing",
            "clUnloadCompiler" if !is_forwarding => "reached nothing",
            _ => "arrived",
        };
        let exports = commands::commands().into_iter().filter(|command| command.is_exported(on_windows()));
        let expected: Vec<_> = exports.map(|command| format!("{} {}", command.name, fate(command.name))).collect();
        assert_eq!(expected.len(), if on_windows() { 124 } else { 134 });
        let output = self.run(program, &["arguments"]);
        let lines: Vec<_> = output.lines().collect();
        assert_eq!(lines.len(), 2 * expected.len());
        lines.iter().zip(expected.iter().cycle()).for_each(|(line, expected)| assert_eq!(line, expected));
    }
}
