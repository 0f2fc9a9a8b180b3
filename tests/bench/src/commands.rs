//! The subcommands of `clforge` that read and report.

use crate::{
    calls::{Setup, tool},
    dist,
    measure::{WALL, alone, beside, heading, race, reported, rival, timed},
};
use std::{fs, process::Command};

fn clforge(arguments: &[&str]) -> Command {
    let mut clforge = Command::new(dist("bin/clforge"));
    clforge.args(arguments);
    clforge
}

pub fn run() {
    heading("The clforge command");
    for calls in [1, 1_000_000] {
        let folder = tempfile::tempdir().unwrap();
        reported(&mut Setup::idle(calls).with("OPENCL_LAYERS", tool("trace")).command(folder.path()));
        let trace = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let show = |option| race(3, [rival(|| timed(clforge(&["show", option]).arg(&trace)))])[0][WALL];
        if calls == 1 {
            alone("`show`, a trace of a hundred calls", show("--format=text"));
            continue;
        }
        // The program sets the argument twice for each launch.
        for option in ["--format=text", "--format=json", "--format=perfetto", "--summary"] {
            let each = show(option) / f64::from(3 * calls);
            beside(
                &format!("`show {option}`, for each of 3 million calls"),
                each,
                "a million a second",
                Some(&1e3),
                Some(1.0),
            );
        }
    }
    let programs = [clforge(&["info", "--json"]), clforge(&["doctor"]), Command::new("clinfo")];
    let [info, doctor, clinfo] = race(10, programs.map(|mut program| rival(move || timed(&mut program))));
    beside("`info --json`", info[WALL], "clinfo", clinfo.get(WALL), None);
    alone("`doctor`", doctor[WALL]);
}
