//! What the names of types in a source seem to stand for.

use clforge::{rules::Parameter, sys::*};
use std::{collections::HashMap, iter};

/// A name that is defined in several ways, as under `#if`, stands for nothing.
#[derive(Default)]
pub struct TypeNames<'a> {
    /// The names that a `typedef` or a `#define` makes stand for one word.
    aliases: HashMap<&'a str, Option<&'a str>>,
    structs: HashMap<&'a str, Option<Shape>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    size: usize,
    alignment: usize,
}

impl<'a> TypeNames<'a> {
    pub fn read(tokens: &[&'a str]) -> Self {
        let mut names = Self::default();
        for position in 0..tokens.len() {
            match tokens[position..] {
                ["struct", "{", ref rest @ ..] => names.define_struct(None, rest),
                ["struct", tag, "{", ref rest @ ..] => names.define_struct(Some(tag), rest),
                ["typedef", word, name, ";", ..]
                | ["typedef", "struct", word, name, ";", ..]
                | ["#", "define", name, word, ..] => {
                    define(&mut names.aliases, name, Some(word));
                }
                _ => {}
            }
        }
        names
    }

    /// The word that a name stands for, or else the name itself.
    pub fn resolve(&self, name: &'a str) -> &'a str {
        /// Names can stand for each other in a ring.
        const LONGEST_CHAIN: usize = 8;
        iter::successors(Some(name), |name| *self.aliases.get(name)?).take(LONGEST_CHAIN).last().unwrap_or(name)
    }

    pub fn size_of_struct(&self, name: &str) -> Option<usize> {
        Some((*self.structs.get(name)?)?.size)
    }

    /// `rest` starts with the struct's first member.
    fn define_struct(&mut self, tag: Option<&'a str>, rest: &[&'a str]) {
        let Some(end) = rest.iter().position(|token| matches!(*token, "{" | "}")) else { return };
        let (shape, name) = match rest[end..] {
            ["}", ";", ..] => (self.shape_of_members(&rest[..end]), None),
            ["}", name, ";", ..] => (self.shape_of_members(&rest[..end]), Some(name)),
            _ => (None, None),
        };
        for name in tag.into_iter().chain(name) {
            define(&mut self.structs, name, shape);
        }
    }

    /// Lays out members that are numbers, vectors, known structs, or arrays of those.
    fn shape_of_members(&self, members: &[&'a str]) -> Option<Shape> {
        let (mut size, mut alignment) = (0_usize, 1);
        for member in members.split(|token| *token == ";").filter(|member| !member.is_empty()) {
            let (["unsigned" | "struct" | "const", type_name, names @ ..] | [type_name, names @ ..]) = member else {
                return None;
            };
            let element = self.shape_of(self.resolve(type_name))?;
            for name in names.split(|token| *token == ",") {
                let count = match *name {
                    [_] => 1,
                    [_, "[", count, "]"] => self.resolve(count).parse().ok()?,
                    _ => return None,
                };
                size =
                    size.checked_next_multiple_of(element.alignment)?.checked_add(element.size.checked_mul(count)?)?;
            }
            alignment = alignment.max(element.alignment);
        }
        Some(Shape { size: size.checked_next_multiple_of(alignment)?, alignment })
    }

    fn shape_of(&self, type_name: &str) -> Option<Shape> {
        match Parameter::new(type_name, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ACCESS_NONE, 0).value_size() {
            Some(size) => Some(Shape { size, alignment: size }),
            None => *self.structs.get(type_name)?,
        }
    }
}

fn define<'a, T: Copy + PartialEq>(names: &mut HashMap<&'a str, Option<T>>, name: &'a str, meaning: Option<T>) {
    let known = names.entry(name).or_insert(meaning);
    if *known != meaning {
        *known = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::tokens;

    #[test]
    fn a_plain_struct_is_laid_out_as_opencl_c_does() {
        let source = "#define N 3\ntypedef struct { char tag; float3 place; } point;\n\
                      struct path { unsigned int count, spare; point ends[2]; uchar marks[N]; };\n\
                      struct bits { int low : 3; }; struct packed { char a; int b; } __attribute__((packed));";
        let tokens = tokens(source);
        let names = TypeNames::read(&tokens);
        let sizes = ["point", "path", "bits", "packed"].map(|name| names.size_of_struct(name));
        assert_eq!(sizes, [Some(32), Some(96), None, None]);
    }
}
