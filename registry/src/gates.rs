//! When each item must be present.
//!
//! The registry's `<require>` lists are not closed under use: an extension may use a type that
//! only another one names. So an item is present with its owners and with all of its users.

use crate::{Api, Name, Owner, Version};
use std::collections::{BTreeSet, HashMap};

/// The condition under which an item is present.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// In every selection.
    Always,
    /// When any of these is selected. It holds at most one version, which comes first.
    Any(BTreeSet<Owner>),
}

impl Gate {
    /// The gate of an item with these owners, before its users are counted.
    pub fn of(owners: &[Owner]) -> Self {
        let mut gate = if owners.is_empty() { Self::Always } else { Self::Any(BTreeSet::new()) };
        owners.iter().for_each(|owner| gate.admit(owner));
        gate
    }

    /// Whether every selection that passes `other` passes this gate too.
    pub fn covers(&self, other: &Self) -> bool {
        let mut both = self.clone();
        both.widen(other);
        both == *self
    }

    fn admit(&mut self, owner: &Owner) {
        let Self::Any(owners) = self else { return };
        match (owner, owners.first()) {
            (Owner::Core(Version::FIRST), _) => *self = Self::Always,
            // A version implies those before it, so the earliest says it all.
            (Owner::Core(new), Some(Owner::Core(old))) if old <= new => {}
            (Owner::Core(_), Some(Owner::Core(_))) => {
                owners.pop_first();
                owners.insert(owner.clone());
            }
            _ => drop(owners.insert(owner.clone())),
        }
    }

    fn widen(&mut self, other: &Self) {
        match other {
            Self::Always => *self = Self::Always,
            Self::Any(owners) => owners.iter().for_each(|owner| self.admit(owner)),
        }
    }
}

/// The gate of every type, constant, macro and command of an [`Api`].
#[derive(Debug)]
pub struct Gates<'a>(HashMap<&'a str, Gate>);

impl<'a> Gates<'a> {
    /// Closes the owners under use.
    pub fn new(api: &'a Api) -> Self {
        let items = api.items();
        let mut gates: HashMap<_, _> = items.iter().map(|item| (item.name.as_str(), Gate::of(item.owners))).collect();
        // Users come before what they use, so one pass carries every gate all the way down.
        for item in items.iter().rev() {
            let user = gates[item.name.as_str()].clone();
            for used in &item.uses {
                gates.entry(used).and_modify(|gate| gate.widen(&user));
            }
        }
        Self(gates)
    }

    /// The gate of the item with this name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Gate> {
        self.0.get(name)
    }
}

/// A type, constant, macro or command, as a node of the graph of uses.
#[derive(Clone, Debug)]
pub struct Item<'a> {
    /// Its name.
    pub name: &'a Name,
    /// What requires it by name.
    pub owners: &'a [Owner],
    /// The items that its definition mentions.
    pub uses: Vec<&'a Name>,
}

impl Api {
    /// Every item, after all that it uses.
    pub fn items(&self) -> Vec<Item<'_>> {
        let types = self.types.iter().map(|it| Item { name: &it.name, owners: &it.owners, uses: it.type_names() });
        let constants = (self.constants.iter()).map(|it| Item {
            name: &it.name,
            owners: &it.owners,
            uses: it.type_names().collect(),
        });
        let macros = (self.macros.iter()).map(|it| Item {
            name: &it.name,
            owners: &it.owners,
            uses: it.constant_names().collect(),
        });
        let commands = (self.commands.iter()).map(|it| Item {
            name: &it.name,
            owners: &it.owners,
            uses: it.type_names().collect(),
        });
        types.chain(constants).chain(macros).chain(commands).collect()
    }
}
