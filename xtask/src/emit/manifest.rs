//! Cargo.toml, and the other files beside the source.

use super::{Model, header, syntax::feature};
use crate::File;
use anyhow::Result;
use clforge_registry::{Extension, Owner};
use std::fmt::Write;

/// The oldest Rust that builds the generated crate.
const RUST_VERSION: &str = "1.77";

pub fn emit(model: &Model) -> Result<Vec<File>> {
    let file = |path: &str, text: String| File { path: path.into(), text: header("#") + &text };
    Ok(vec![
        file("Cargo.toml", manifest(model)?),
        file("rustfmt.toml", "# The generator formats this crate.\ndisable_all_formatting = true\n".into()),
    ])
}

fn manifest(model: &Model) -> Result<String> {
    let api = model.api;
    let version = env!("CARGO_PKG_VERSION");
    let levels: Vec<_> = api.versions.iter().skip(1).map(|version| feature(&Owner::Core(*version))).collect();
    let mut text = format!(
        r#"[package]
name = "clforge-sys"
description = "The whole OpenCL API, generated from the Khronos registry"
version = "{version}"
edition = "2021"
rust-version = "{RUST_VERSION}"
license = "MIT OR Apache-2.0"

[package.metadata.docs.rs]
all-features = true

[features]
"#
    );
    let names = |beta: bool| -> Vec<_> {
        api.extensions.iter().filter(|it| it.beta == beta).map(|it| it.name.as_str()).collect()
    };
    let newest = levels.last().map(String::as_str);
    writeln!(text, "default = {:?}", newest.into_iter().chain(["extensions"]).collect::<Vec<_>>())?;
    writeln!(text, "# Declarations that are bound at link time, to the system's OpenCL library.\nlink = []")?;
    writeln!(text, "# A description of every command, for layers and other tools.\nmeta = [\"default\", \"beta\"]")?;
    writeln!(text, "\n# Each version implies the one before. OpenCL 1.0 is always present.")?;
    for (position, level) in levels.iter().enumerate() {
        writeln!(text, "{level} = {:?}", &levels[position.saturating_sub(1)..position])?;
    }
    writeln!(text, "\n# Every extension whose interface is final.\nextensions = {:#?}", names(false))?;
    writeln!(text, "# Every extension whose interface may still change.\nbeta = {:#?}", names(true))?;
    writeln!(text, "\n# Each extension implies the extensions that it depends on.")?;
    for Extension { name, depends, .. } in &api.extensions {
        let depends: Vec<_> = depends.iter().filter(|owner| owner.vendor().is_some()).map(feature).collect();
        writeln!(text, "{name} = {depends:?}")?;
    }
    Ok(text)
}
