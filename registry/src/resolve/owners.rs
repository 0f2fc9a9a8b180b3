//! Versions and extensions, and what each one requires.
//!
//! A `condition` or `depends` on a `<require>` only hides an item from some C programs. It is
//! ignored: a feature means that an item can be named, not that the driver has it.

use super::depends;
use crate::{
    Extension, Name, Owner, Supplement, Version,
    error::{At, Fault},
    xml::Element,
};
use roxmltree::Node;
use std::collections::{BTreeSet, HashMap, HashSet};

/// One mention of an item in a `<require>`.
struct Mention<'a> {
    owner: Owner,
    comment: &'a str,
    offset: usize,
}

/// For each name, what requires it.
#[derive(Default)]
pub struct Requirements<'a>(HashMap<&'a str, Vec<Mention<'a>>>);

impl<'a> Requirements<'a> {
    /// The owners of an item, sorted.
    pub fn owners(&self, name: &str) -> Vec<Owner> {
        let owners: BTreeSet<_> = self.mentions(name).iter().map(|mention| &mention.owner).collect();
        owners.into_iter().cloned().collect()
    }

    /// The comments of the lists that require an item. They are the only record of its group.
    pub fn comments(&self, name: &str) -> Vec<&'a str> {
        self.mentions(name).iter().map(|mention| mention.comment).collect()
    }

    /// Fails at the first mention of an item that is not among `defined`.
    pub fn check_defined(&self, defined: &HashMap<Name, usize>) -> Result<(), Fault> {
        let undefined = self.0.iter().filter(|(name, _)| !defined.contains_key(**name));
        match undefined.map(|(name, mentions)| (mentions[0].offset, name)).min() {
            Some((offset, name)) => Err(Fault::new(offset, format!("`{name}` is required, but not defined"))),
            None => Ok(()),
        }
    }

    fn mentions(&self, name: &str) -> &[Mention<'a>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, owner: &Owner, node: Node<'a, 'a>) -> Result<(), Fault> {
        for list in node.descendants().filter(|list| list.has_tag_name("require")) {
            let comment = list.optional("comment").unwrap_or_default();
            for item in ["type", "enum", "command"].into_iter().flat_map(|kind| list.elements(kind)) {
                let name = item.required("name")?;
                // Headers are required as if they were types.
                if !name.ends_with(".h") && name != "stdint" {
                    let mention = Mention { owner: owner.clone(), comment, offset: item.offset() };
                    self.0.entry(name).or_default().push(mention);
                }
            }
        }
        Ok(())
    }
}

pub fn read<'a>(
    root: Node<'a, 'a>,
    supplement: &Supplement,
    notes: &mut Vec<String>,
) -> Result<(Vec<Version>, Vec<Extension>, Requirements<'a>), Fault> {
    let mut requirements = Requirements::default();
    let mut versions = BTreeSet::new();
    for feature in root.elements("feature") {
        let api = feature.required("api")?;
        if api != "opencl" {
            return Err(feature.fault(format!("this is a registry of {api:?}, not of OpenCL")));
        }
        let version: Version = feature.required("number")?.parse().at(feature.offset())?;
        if !versions.insert(version) {
            notes.push(format!("OpenCL {version} is listed twice; both lists count"));
        }
        requirements.add(&Owner::Core(version), feature)?;
    }
    if versions.first() != Some(&Version::FIRST) {
        return Err(root.fault("this is not an OpenCL registry: it has no <feature> for OpenCL 1.0"));
    }

    let mut owners: HashSet<_> = versions.iter().copied().map(Owner::Core).collect();
    let mut extensions = Vec::new();
    for node in root.elements("extensions").flat_map(|list| list.elements("extension")) {
        let extension = extension(node, supplement)?;
        let owner = extension.owner();
        requirements.add(&owner, node)?;
        if !owners.insert(owner) {
            return Err(node.fault(format!("{} is defined twice", extension.name)));
        }
        extensions.push(extension);
    }
    extensions.sort_by_cached_key(|extension| extension.owner());
    for Extension { name, depends, .. } in &mut extensions {
        let is_foreign = |owner: &mut Owner| !owners.contains(owner) || owner.to_string() == name.as_str();
        for owner in depends.extract_if(.., is_foreign) {
            notes.push(format!("{name} depends on {owner}, which is not another part of this registry"));
        }
    }
    Ok((versions.into_iter().collect(), extensions, requirements))
}

fn extension(node: Node, supplement: &Supplement) -> Result<Extension, Fault> {
    let name: Name = node.required("name")?.parse().at(node.offset())?;
    let name = supplement.releases.rename.get(&name).cloned().unwrap_or(name);
    if !name.starts_with("cl_") {
        return Err(node.fault(format!("{name}: its name must start with `cl_`")));
    }
    if let Some(api) = node.optional("supported").filter(|api| *api != "opencl") {
        return Err(node.fault(format!("{name}: supported={api:?} is not understood")));
    }
    // Before `depends` there was `requires`, where a comma means "and".
    let requires = node.optional("requires").map(|list| list.replace(',', "+"));
    let depends = node.optional("depends").or(requires.as_deref()).filter(|depends| !depends.is_empty());
    let owner = |attribute| node.optional(attribute).map(depends::owner).transpose().at(node.offset());
    Ok(Extension {
        name,
        revision: node.optional("revision").map_or(Ok((0, 0, 0)), revision).at(node.offset())?,
        beta: ["experimental", "provisional"].iter().any(|flag| node.optional(flag) == Some("true")),
        depends: depends.map_or(Ok(Vec::new()), depends::unavoidable).at(node.offset())?,
        promoted_to: owner("promotedto")?,
        obsoleted_by: owner("obsoletedby")?,
    })
}

/// The limits are those of `cl_version`.
fn revision(text: &str) -> Result<(u16, u16, u16), String> {
    match text.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>().as_deref() {
        Ok(&[major @ ..1024, minor @ ..1024, patch @ ..4096]) => Ok((major, minor, patch)),
        _ => Err(format!("{text:?} is not a revision such as 1.0.0")),
    }
}
