//! Reads from a program's source which parameters its kernels write through.
//!
//! Many programs do not declare their inputs `const`, and two kernels may read one buffer at the same time. No
//! preprocessor runs here, so whatever is not plain is left open, and then gives at most a warning.

use super::source::tokens;
use crate::driver::{Driver, Object};
use clforge::{query, sys::*};
use std::{collections::HashMap, sync::Arc};

/// What a command does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It only reads.
    Reads,
    /// A kernel is free to write, and its source does not show whether it does.
    MayWrite,
    /// A kernel changes it through atomic functions, and is not known to write it otherwise.
    UpdatesAtomically,
    /// It writes, and is not known to read.
    Writes,
    /// A kernel both reads and writes.
    Updates,
}

/// For the name of a kernel, what it does with each parameter.
pub type ByKernel = HashMap<String, Arc<[Access]>>;

/// What the driver says of a parameter, where there is no source to read.
pub fn as_declared(driver: Driver, kernel: Object, index: u32) -> Access {
    let qualifiers = driver.argument_info(kernel, index, query::CL_KERNEL_ARG_TYPE_QUALIFIER).unwrap_or(0);
    match driver.argument_info(kernel, index, query::CL_KERNEL_ARG_ACCESS_QUALIFIER) {
        Some(CL_KERNEL_ARG_ACCESS_READ_ONLY) => Access::Reads,
        Some(CL_KERNEL_ARG_ACCESS_WRITE_ONLY) => Access::Writes,
        _ if qualifiers & CL_KERNEL_ARG_TYPE_CONST != 0 => Access::Reads,
        _ => Access::MayWrite,
    }
}

pub fn of_source(source: &str) -> ByKernel {
    let (tokens, mut kernels) = (tokens(source), ByKernel::default());
    let mut rest = &tokens[..];
    while let Some(start) = rest.iter().position(|&token| token == "void") {
        rest = &rest[start + 1..];
        while let ["__attribute__", "(", ..] = rest {
            rest = enclosed(&rest[1..]).1;
        }
        let &[name, "(", ..] = rest else { continue };
        let parameters;
        (parameters, rest) = enclosed(&rest[1..]);
        if rest.first() != Some(&"{") {
            continue;
        }
        let body;
        (body, rest) = enclosed(rest);
        // With `#if`, we cannot tell which parameters or which definition the compiler took.
        let is_plain = !parameters.contains(&"#") && !kernels.contains_key(name);
        let is_optional = optional_tokens(parameters, body);
        let parameters = parameters.split(|&token| token == ",").filter(|_| is_plain);
        kernels.insert(name.into(), parameters.map(|parameter| access(parameter, body, &is_optional)).collect());
    }
    kernels
}

/// For tokens that start with a bracket: those inside it, and those after it.
fn enclosed<'a, 'b>(tokens: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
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

/// For each token of a body, whether a whole launch may well skip it. The compiler may never see what stands under an
/// `#if`, and a condition may be false for every work-item.
fn optional_tokens(parameters: &[&str], body: &[&str]) -> Vec<bool> {
    let (mut open_directives, mut optional_until, mut is_optional) = (0_usize, 0, Vec::new());
    for position in 0..body.len() {
        match &body[position..] {
            ["#", "if" | "ifdef" | "ifndef", ..] => open_directives += 1,
            ["#", "endif", ..] => open_directives = open_directives.saturating_sub(1),
            ["if", rest @ ..] if position >= optional_until && rest.first() == Some(&"(") => {
                let (condition, statement) = enclosed(rest);
                if may_fail_for_all(parameters, condition) {
                    optional_until = body.len() - after_statement(statement).len();
                }
            }
            _ => {}
        }
        is_optional.push(open_directives > 0 || position < optional_until);
    }
    is_optional
}

/// A test of nothing but the arguments is how a kernel makes an output optional, and a test of its data is how it reports
/// an error. Any other is taken for a test of the work-item's id, which some pass.
fn may_fail_for_all(parameters: &[&str], condition: &[&str]) -> bool {
    let is_same_for_all = |token: &&str| !token.starts_with(is_first_of_name) || parameters.contains(token);
    let mut tests = condition.chunk_by(|&first, &second| (first, second) != ("&", "&"));
    tests.any(|test| test.iter().all(is_same_for_all))
        || condition.windows(2).any(|pair| pair[1] == "[" && parameters.contains(&pair[0]))
}

/// The tokens after the statement or the block that these start with.
fn after_statement<'a, 'b>(mut tokens: &'a [&'b str]) -> &'a [&'b str] {
    loop {
        tokens = match tokens {
            [] => return tokens,
            [";", rest @ ..] => return rest,
            ["{", ..] => return enclosed(tokens).1,
            ["(", ..] => enclosed(tokens).1,
            [_, rest @ ..] => rest,
        };
    }
}

fn is_first_of_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn access(parameter: &[&str], body: &[&str], is_optional: &[bool]) -> Access {
    let Some((name, declaration)) = parameter.split_last() else { return Access::MayWrite };
    let pointee = declaration.split(|&token| token == "*").next().unwrap_or_default();
    let has = |word: &str| pointee.iter().any(|token| token.trim_start_matches("__") == word);
    let is_image = pointee.iter().any(|token| token.starts_with("image") && token.ends_with("_t"));
    if has("write_only") {
        Access::Writes
    } else if has("constant")
        || has("read_only")
        || is_image && !has("read_write")
        || has("const") && declaration.contains(&"*")
    {
        Access::Reads
    } else {
        in_body(name, body, is_optional)
    }
}

fn in_body(name: &str, body: &[&str], is_optional: &[bool]) -> Access {
    let (mut most, mut is_read) = (None, false);
    for position in (0..body.len()).filter(|&position| body[position] == name) {
        let (before, after) = (&body[..position], &body[position + 1..]);
        let access = match (before, after) {
            ([.., "."] | [.., "-", ">"], _) => continue,
            // A local array hides the parameter, and we do not follow scopes.
            ([.., type_name], ["[", ..]) if is_type_name(type_name) => return Access::MayWrite,
            _ => use_between(before, after),
        };
        is_read |= access == Access::Reads;
        most = most.max(Some(if is_optional[position] { access.min(Access::MayWrite) } else { access }));
    }
    match most {
        Some(Access::Writes) if is_read => Access::Updates,
        Some(access) => access,
        // A parameter that the body never names may be used by a macro.
        None => Access::MayWrite,
    }
}

/// Whether a token that stands right before a name declares it. The last word of a directive may seem to.
fn is_type_name(token: &str) -> bool {
    token.starts_with(char::is_lowercase) && !matches!(token, "else" | "endif" | "return" | "do")
}

/// What an expression does through the pointer that stands between these tokens.
fn use_between(before: &[&str], mut after: &[&str]) -> Access {
    let is_operand =
        |token: &str| token == "]" || token.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    let before = match (before, after) {
        (_, ["[", ..] | ["-", ">", ..]) => before,
        ([.., token, "*"], _) if is_operand(token) && *token != "else" => return Access::MayWrite,
        // In `*p++` it is the pointer that changes.
        ([before @ .., "*"], ["+", "+", rest @ ..] | ["-", "-", rest @ ..]) => {
            after = rest;
            before
        }
        ([before @ .., "*"], _) => before,
        _ => return use_as_argument(before),
    };
    loop {
        after = match after {
            ["[", ..] => enclosed(after).1,
            [".", _, rest @ ..] | ["-", ">", _, rest @ ..] => rest,
            _ => break,
        };
    }
    match (before, after) {
        // Tokens do not show spaces, so `a - -p[0]` and `i++ + p[0]` look much like a step.
        ([.., token, "+" | "-", "+" | "-"], _) if is_operand(token) || matches!(*token, "+" | "-" | ")") => {
            Access::MayWrite
        }
        (_, ["+" | "-", "+" | "-", token, ..]) if *token != "]" && is_operand(token) => Access::Reads,
        ([.., "+", "+"] | [.., "-", "-"], _) | (_, ["+", "+", ..] | ["-", "-", ..]) => Access::Updates,
        (_, ["=", "=", ..]) => Access::Reads,
        (_, ["=", ..]) => Access::Writes,
        (_, ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "=", ..] | ["<", "<", "=", ..] | [">", ">", "=", ..]) => {
            Access::Updates
        }
        ([.., token, "&"], _) if !is_operand(token) && *token != "&" => use_as_argument(before),
        _ => Access::Reads,
    }
}

/// What is done through a pointer that is passed on after these tokens.
fn use_as_argument(before: &[&str]) -> Access {
    let mut depth = 0;
    for pair in before.windows(2).rev() {
        match pair {
            [function, "("] if depth == 0 && function.starts_with("vload") => return Access::Reads,
            [function, "("] if depth == 0 && function.starts_with("vstore") => return Access::Writes,
            [function, "("] if depth == 0 && is_atomic_update(function) => return Access::UpdatesAtomically,
            [_, "("] if depth > 0 => depth -= 1,
            [_, ")"] => depth += 1,
            [_, "(" | ";" | "{" | "}"] => break,
            _ => {}
        }
    }
    Access::MayWrite
}

/// Whether it is an atomic function that always writes, and takes only one pointer.
fn is_atomic_update(function: &str) -> bool {
    let operation = function.strip_prefix("atomic_").or(function.strip_prefix("atom_")).unwrap_or_default();
    let operation = operation.trim_start_matches("fetch_").trim_end_matches("_explicit");
    matches!(operation, "add" | "sub" | "inc" | "dec" | "min" | "max" | "and" | "or" | "xor" | "xchg" | "exchange")
}

#[cfg(test)]
mod tests {
    use super::{Access::*, *};

    #[test]
    fn a_body_shows_whether_it_writes() {
        let reads = [
            "x = p[i] + p[p[0]];",
            "if (p[i] == 0 || p[i] <= 2) x = *p;",
            "x = vload4(f(i), p);",
            "x = y & p[1];",
            "x = p->a; s.p = 1;",
            "x = *p++; y = p[0] - -1;",
        ];
        let writes = [
            "p[f(i)] = 1;",
            "*p = s.p;",
            "*p++ = 1;",
            "if (i < n) p[i] = 1;",
            "if (i > 0 && (i & 1) && i < n) p[i] = 1;",
            "if (n) { f(); } else p[0] = 1;",
            "if (n > 1) for (;;) x++; p[0] = 1;",
            "\n#if A\n#endif\np[0] = 1;",
            "vstore4(f(v), i, p + 4);",
        ];
        let updates =
            ["p[i].y += 2;", "x = p[0]; p[1] = x;", "if (x) *p <<= 1;", "++p[0];", "a[p[0]++] = 1;", "p->a[2]--;"];
        let open = [
            "f(p);",
            "global int* q = p + 4;",
            "q = &p[1];",
            "atomic_load(p);",
            "if (n && i == 0) p[0] = 1;",
            "if (i < 8 && n % 100 == 0) atomic_inc(p);",
            "if (p[i] < 0) *p = 1;",
            "OUT(i) = 1;",
            "x = i++ + p[0] + y - -p[1];",
            "x = (a + b) - -p[0];",
            "{ int p[2] = {1, 2}; p[0] = 1; }",
            "if (n) p[0] = 1;",
            "if (n > 1) { x = 1; if (n) {} p[0] += x; }",
            "if (n == 2) for (i = 0; i < 9; i++) p[i] = 1;",
            "\n#ifdef A\n#if B\n#endif\np[0] = 1;\n#endif\n",
            "/* p[0] = 1; */ f(p);",
        ];
        let atomic = ["atomic_inc(&p[0]);", "x = p[0]; atom_add(p + i, x);", "atomic_fetch_or_explicit(p, 1, order);"];
        for (bodies, expected) in [
            (&reads[..], Reads),
            (&writes, Writes),
            (&updates, Updates),
            (&atomic, UpdatesAtomically),
            (&open, MayWrite),
        ] {
            for body in bodies {
                let kernels = of_source(&format!("void f(int);\r\nkernel void k(int n, global T* p) {{ {body} }}"));
                assert_eq!(kernels["k"][1], expected, "{body}");
            }
        }
    }

    #[test]
    fn a_declaration_decides_before_the_body() {
        let source = "kernel void __attribute__((vec_type_hint(int))) \
                      k(__global const int* a, constant int* b, global int* const c, image2d_t d, \
                      __write_only image2d_t e) { f(a, b, c, d, e); }";
        assert_eq!(*of_source(source)["k"], [Reads, Reads, MayWrite, Reads, Writes]);
    }

    #[test]
    fn what_the_preprocessor_decides_is_left_open() {
        for source in [
            "void k(\n#if A\nint a,\n#endif\nconst int* b) {}",
            "void k(const int* a) {} void k(const int* b) {}",
            "void k() {} void k(",
        ] {
            assert!(!of_source(source)["k"].contains(&Reads), "{source}");
        }
    }
}
