//! Reads what a kernel's parameters seem to be from its source.
//!
//! It runs no preprocessor, so it can be wrong. That costs a needless build or a missed mistake, and never a false one.

use super::{
    declaration::{ByKernel, Declaration},
    directives::without_skipped_branches,
    type_names::TypeNames,
};
use clforge::sys::*;
use std::collections::{HashMap, hash_map::Entry};

/// For each function that returns `void`, its first parameters, up to one that is not plain. Where a name is defined
/// more than once, as under `#if`, they are those on which the definitions agree.
pub fn presume_kernels(source: &str, options: &str) -> ByKernel {
    let source = without_skipped_branches(source, options);
    let (tokens, mut kernels) = (tokens(&source), HashMap::<&str, Vec<Declaration>>::new());
    let names = TypeNames::read(&tokens);
    for (position, start) in tokens.windows(3).enumerate() {
        let &["void", name, "("] = start else { continue };
        let parameters = plain_parameters(&tokens[position + 3..], &names);
        match kernels.entry(name) {
            Entry::Vacant(entry) => _ = entry.insert(parameters),
            Entry::Occupied(mut entry) => {
                let agreed =
                    entry.get().iter().zip(&parameters).take_while(|(a, b)| a.parameter == b.parameter).count();
                entry.get_mut().truncate(agreed);
            }
        }
    }
    kernels.into_iter().map(|(name, parameters)| (name.into(), parameters.into())).collect()
}

/// The words and the signs of a source, without its comments.
pub fn tokens(mut source: &str) -> Vec<&str> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        if let Some(comment) = source.strip_prefix("//") {
            source = comment.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some(comment) = source.strip_prefix("/*") {
            source = comment.split_once("*/").map_or("", |(_, rest)| rest);
        } else {
            let length = if is_in_word(first) { source.find(|next| !is_in_word(next)) } else { Some(first.len_utf8()) };
            let token;
            (token, source) = source.split_at(length.unwrap_or(source.len()));
            if !first.is_whitespace() {
                tokens.push(token);
            }
        }
    }
    tokens
}

/// For tokens that start with a bracket: those inside it, and those after it.
pub fn enclosed<'a, 'b>(tokens: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
    let mut depth = 0;
    for (position, &token) in tokens.iter().enumerate() {
        match token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth == 1 => return (&tokens[1..position], &tokens[position + 1..]),
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
    }
    (&[], &[])
}

fn plain_parameters(tokens: &[&str], names: &TypeNames) -> Vec<Declaration> {
    let mut parameters = Vec::new();
    for piece in tokens.split_inclusive(|token| matches!(*token, "," | "(" | ")")) {
        let Some((&end @ ("," | ")"), words)) = piece.split_last() else { break };
        let Some(parameter) = plain_parameter(words, names) else { break };
        parameters.push(parameter);
        if end == ")" {
            break;
        }
    }
    parameters
}

/// A parameter that has only qualifiers, one type, perhaps a `*`, and a name.
fn plain_parameter(words: &[&str], names: &TypeNames) -> Option<Declaration> {
    let (mut address, mut access) = (CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ACCESS_NONE);
    let (mut rest, mut is_pointer) = (Vec::new(), false);
    for &word in words {
        let word = names.resolve(word);
        match word.trim_start_matches("__") {
            "global" => address = CL_KERNEL_ARG_ADDRESS_GLOBAL,
            "constant" => address = CL_KERNEL_ARG_ADDRESS_CONSTANT,
            "local" => address = CL_KERNEL_ARG_ADDRESS_LOCAL,
            "read_only" => access = CL_KERNEL_ARG_ACCESS_READ_ONLY,
            "write_only" => access = CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            "read_write" => access = CL_KERNEL_ARG_ACCESS_READ_WRITE,
            "const" | "restrict" | "restrict__" | "volatile" | "private" | "struct" | "union" | "signed" => {}
            "*" => is_pointer = true,
            "#" | "[" | "pipe" => return None,
            _ => rest.push(word),
        }
    }
    let (type_name, name) = match rest[..] {
        ["unsigned", name] => ("uint".into(), name),
        ["unsigned", type_name, name] => (format!("u{type_name}"), name),
        [type_name, name] => (type_name.into(), name),
        _ => return None,
    };
    // Otherwise a macro hides the address space, or a `typedef` hides the `*`.
    if is_pointer == (address == CL_KERNEL_ARG_ADDRESS_PRIVATE) {
        return None;
    }
    let type_name = if is_pointer { type_name + "*" } else { type_name };
    Some(Declaration::new(&type_name, name, address, access, 0).with_size(names.size_of_struct(&type_name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn presumed(source: &str) -> Vec<String> {
        presume_kernels(source, "-D COUNT=uint")["f"].iter().map(|declaration| declaration.text.clone()).collect()
    }

    #[test]
    fn plain_parameters_are_read_through_comments_and_line_ends() {
        let source = "\u{feff}/* void f(int a) */ __kernel void\r\nf(__global const float *restrict in, // int b,\r\n\
                      local int* s, unsigned int n, __write_only image2d_t out, struct box b) {}";
        assert_eq!(
            presumed(source),
            ["global float* in", "local int* s", "uint n", "write_only image2d_t out", "box b"]
        );
    }

    #[test]
    fn a_name_for_one_word_is_resolved_unless_it_has_several() {
        let names = "#if WIDE\ntypedef double number;\n#else\ntypedef float number;\n#endif\ntypedef number real;\n\
                     #define GLOBAL global\n#define T int\n#define T char\n";
        let source = format!("{names}void f(GLOBAL real* a, real b, COUNT c, T d)");
        assert_eq!(presumed(&source), ["global float* a", "float b", "uint c", "T d"]);
    }

    #[test]
    fn reading_stops_where_the_preprocessor_could_change_the_order() {
        for rest in
            ["\n#if __A\nint b,\n#endif\nint c)", "MORE, int c)", "ARRAY(b, 2), int c)", "GLOBAL int* b)", "int b"]
        {
            assert_eq!(presumed(&format!("kernel void f(int a, {rest}")), ["int a"], "{rest}");
        }
        assert_eq!(presumed("void f(int a, int b) {} void f(int a, float b) {}"), ["int a"]);
    }
}
