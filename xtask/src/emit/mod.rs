//! One small emitter for each output. Emitters see only the model, and never test a command's name.

mod command_list;
mod constants;
mod docs;
mod functions;
mod manifest;
mod meta;
mod names;
mod root;
mod syntax;
mod tables;
mod types;

use crate::{File, output::MARKER};
use anyhow::{Context, Result};
use clforge_registry::{Api, Command, Gates, Owner, Types};
use proc_macro2::TokenStream;
use quote::quote;
use std::{
    collections::{BTreeMap, HashMap},
    panic, thread,
};

/// Makes some files of the crate.
type Emitter = fn(&Model) -> Result<Vec<File>>;

const EMITTERS: [Emitter; 9] = [
    manifest::emit,
    root::emit,
    types::emit,
    constants::emit,
    functions::emit,
    tables::emit,
    names::emit,
    command_list::emit,
    meta::emit,
];

/// The files of `clforge-sys`, with paths relative to the crate.
pub fn sys_crate(api: &Api) -> Result<Vec<File>> {
    let model = Model::new(api);
    let outputs = thread::scope(|scope| {
        let running = EMITTERS.map(|emitter| {
            scope.spawn({
                let model = &model;
                move || emitter(model)
            })
        });
        running.map(|thread| thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    });
    Ok(outputs.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// The model, with the indexes that emitters share.
struct Model<'a> {
    api: &'a Api,
    types: Types<'a>,
    gates: Gates<'a>,
    slots: HashMap<&'a str, usize>,
}

impl<'a> Model<'a> {
    fn new(api: &'a Api) -> Self {
        let slots = api.slots.iter().enumerate().map(|(slot, name)| (name.as_str(), slot)).collect();
        Self { api, types: Types::new(&api.types), gates: Gates::new(api), slots }
    }

    /// The command's place in the ICD dispatch table, if it has one.
    fn slot(&self, command: &Command) -> Option<usize> {
        self.slots.get(command.name.as_str()).copied()
    }
}

fn header(comment: &str) -> String {
    format!("{comment} {MARKER} from the Khronos OpenCL registry. Do not edit.\n")
}

/// A source file that is the same for every registry.
fn fixed_file(path: &str, text: &str) -> File {
    File { path: format!("src/{path}").into(), text: header("//") + text }
}

/// Formats items. What does not parse is refused here, before anything is written.
fn format(items: TokenStream) -> Result<String> {
    Ok(prettyplease::unparse(&syn::parse2(items).context("the generated code does not parse")?))
}

fn source_file(path: &str, about: &str, items: TokenStream) -> Result<File> {
    let about = format!(" {about}");
    Ok(fixed_file(path, &format(quote!(#![doc = #about] #items)).context(path.to_owned())?))
}

/// A module with a file for the core API, and one for each vendor's extensions.
fn module_by_vendor<'a>(
    module: &str,
    about: &str,
    items: impl IntoIterator<Item = (Option<&'a Owner>, TokenStream)>,
) -> Result<Vec<File>> {
    let mut vendors: BTreeMap<String, TokenStream> = BTreeMap::new();
    for (owner, item) in items {
        let file =
            owner.and_then(Owner::vendor).map_or("standard".into(), |vendor| format!("cl_{}", vendor.to_lowercase()));
        vendors.entry(file).or_default().extend(item);
    }
    let modules = vendors.keys().map(|file| syntax::ident(file));
    let index =
        source_file(&format!("{module}/mod.rs"), &format!("{about}."), quote!(#(mod #modules; pub use #modules::*;)*));
    let files = vendors.into_iter().map(|(file, items)| {
        let part = if file == "standard" { "the core API".into() } else { format!("the `{file}_*` extensions") };
        source_file(&format!("{module}/{file}.rs"), &format!("{about} of {part}."), quote!(use crate::*; #items))
    });
    files.chain([index]).collect()
}
