//! `gen`: regenerating the crate and the model that a clforge checkout commits.

use crate::{File, Plan, Source, emit, source::read_file};
use anyhow::{Context, Result, ensure};
use clforge_registry::{Api, Resolved, Supplement};
use std::{collections::HashSet, env, fmt::Write, path::PathBuf};

const SUPPLEMENT: &str = "registry/supplement";
const MODEL: &str = "registry/api.json";
const LOCAL_REGISTRY: &str = "registry/cl.xml";
const CRATE: &str = "generated";

/// Whether to change files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Bring the files up to date.
    Write,
    /// Change nothing, and fail unless the files are up to date.
    Check,
}

/// A checkout of clforge.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The folder that holds `registry/` and `generated/`.
    pub root: PathBuf,
}

impl Checkout {
    /// The checkout that the current folder is in.
    pub fn find() -> Result<Self> {
        let here = env::current_dir()?;
        let root = here.ancestors().find(|folder| folder.join(SUPPLEMENT).is_dir());
        Ok(Self { root: root.context("this command only works inside a checkout of clforge")?.into() })
    }

    /// Regenerates from `registry`, or else from `registry/cl.xml` or the committed model.
    /// Returns a report for the user.
    pub fn generate(&self, registry: Option<Source>, mode: Mode) -> Result<String> {
        let supplement = Supplement::read(&self.root.join(SUPPLEMENT))?;
        let model_path = self.root.join(MODEL);
        let pinned = read_file(&model_path).and_then(|json| Ok(Api::from_json(MODEL, &json)?));
        let local = Some(self.root.join(LOCAL_REGISTRY)).filter(|path| path.exists());

        let mut report = String::new();
        let (api, how) = match registry.or(local.map(Source::Path)) {
            Some(source) => {
                // A damaged model must not stand in the way of its own repair.
                let pinned = pinned.ok();
                let pin = pinned.as_ref().and_then(|api| Some((api.origin.tag.as_deref()?, &*api.origin.sha256)));
                let resolved = source.resolve(&supplement, pin)?;
                report += &news(pinned.as_ref(), &resolved);
                (resolved.api, "from cl.xml")
            }
            None => (committed(pinned, &supplement)?, "from the committed model, offline"),
        };

        let mut plan = Plan::for_folder(&self.root.join(CRATE), emit::sys_crate(&api)?)?;
        plan.add(File { path: model_path, text: api.to_json() });
        let outcome = match plan.changes() {
            0 => "up to date".into(),
            changes => format!("{changes} files changed"),
        };
        ensure!(
            mode == Mode::Write || plan.changes() == 0,
            "the generated files are not up to date:\n{plan}run the same command without --check"
        );
        plan.apply()?;
        let release = api.origin.tag.as_deref().unwrap_or("an untagged registry");
        let (commands, constants, extensions) = (api.commands.len(), api.constants.len(), api.extensions.len());
        writeln!(
            report,
            "{release} {how}: {commands} commands, {constants} constants, {extensions} extensions; {outcome}"
        )?;
        Ok(report)
    }
}

/// The committed model, unless the supplement has changed since it was made.
fn committed(pinned: Result<Api>, supplement: &Supplement) -> Result<Api> {
    let api =
        pinned.context("cannot use the committed model (`cargo xtask gen --registry PATH|TAG` makes a new one)")?;
    ensure!(
        api.origin.supplement_sha256 == supplement.sha256(),
        "{SUPPLEMENT} has changed since {MODEL} was made: run `cargo xtask gen --registry {}`",
        api.origin.tag.as_deref().unwrap_or("PATH")
    );
    Ok(api)
}

/// The registry's defects, and the guesses that the pinned model did not already make.
fn news(pinned: Option<&Api>, resolved: &Resolved) -> String {
    let known: HashSet<_> = pinned.iter().flat_map(|api| &api.guesses).collect();
    let guesses = resolved.api.guesses.iter().filter(|guess| !known.contains(guess));
    (resolved.notes.iter().map(|note| format!("note: {note}\n")))
        .chain(guesses.map(|guess| format!("guess: {guess}\n")))
        .collect()
}
