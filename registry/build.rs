//! Passes api.json on to the crate. The file is the generator's output, so its absence or damage
//! must not stop the generator from being built to repair it.

use std::{env, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=api.json");
    let model = fs::read_to_string("api.json").unwrap_or_default();
    Ok(fs::write(Path::new(&env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("api.json"), model)?)
}
