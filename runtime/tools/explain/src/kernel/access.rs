//! Reads from a program's source which parameters its kernels write through.
//!
//! Many programs do not declare their inputs `const`, and two kernels may read one buffer at the same time. No
//! preprocessor runs here, so whatever is not plain is left open, and then gives at most a warning.

use super::{
    certainty::Body,
    source::{enclosed, tokens},
};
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
        let body = Body::new(body);
        let parameters = parameters.split(|&token| token == ",").filter(|_| is_plain);
        kernels.insert(name.into(), parameters.map(|parameter| access(parameter, &body)).collect());
    }
    kernels
}

fn access(parameter: &[&str], body: &Body) -> Access {
    let before_brackets = parameter.split(|&token| token == "[").next().unwrap_or_default();
    let Some((name, declaration)) = before_brackets.split_last() else { return Access::MayWrite };
    let is_pointer = declaration.contains(&"*") || parameter.contains(&"[");
    let pointee = declaration.split(|&token| token == "*").next().unwrap_or_default();
    let has = |word: &str| pointee.iter().any(|token| token.trim_start_matches("__") == word);
    let is_image = pointee.iter().any(|token| token.starts_with("image") && token.ends_with("_t"));
    if has("write_only") {
        Access::Writes
    } else if has("constant") || has("read_only") || is_image && !has("read_write") || has("const") && is_pointer {
        Access::Reads
    } else if is_pointer {
        in_body(name, body)
    } else {
        // It may be a pointer behind a name, or else a number, such as the offset in `vstore4(v, 0, p + offset)`.
        in_body(name, body).min(Access::MayWrite)
    }
}

fn in_body(name: &str, body: &Body) -> Access {
    let (mut most, mut is_read, mut plain_writes, mut atomic_writes) = (None, false, Vec::new(), Vec::new());
    for position in (0..body.tokens.len()).filter(|&position| body.tokens[position] == name) {
        let (before, after) = (&body.tokens[..position], &body.tokens[position + 1..]);
        let access = match (before, after) {
            ([.., "."] | [.., "-", ">"], _) => continue,
            // A local array or pointer hides the parameter, and we do not follow scopes.
            ([.., type_name], ["[", ..]) | ([.., type_name, "*"], ["=", ..]) if is_type_name(type_name) => {
                return Access::MayWrite;
            }
            _ => use_between(before, after),
        };
        is_read |= matches!(access, Access::Reads | Access::Updates);
        most = most.max(Some(access));
        match access {
            Access::Reads | Access::MayWrite => {}
            Access::UpdatesAtomically => atomic_writes.push(position),
            Access::Writes | Access::Updates => plain_writes.push(position),
        }
    }
    match most {
        Some(Access::Reads) => Access::Reads,
        _ if body.surely_reaches(&plain_writes) => {
            if is_read {
                Access::Updates
            } else {
                Access::Writes
            }
        }
        _ if body.surely_reaches(&atomic_writes) => Access::UpdatesAtomically,
        // A parameter that the body never names may be used by a macro.
        _ => Access::MayWrite,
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
        // These two are `*(p + i)` and `((global T*)p)[i]`.
        ([before @ .., "*", "("], ["+", ..])
            if before.last().is_none_or(|&token| !is_operand(token) || token == "else")
                && let Some(closing) = after.iter().position(|&token| matches!(token, "(" | ")"))
                && after[closing] == ")" =>
        {
            after = &after[closing + 1..];
            before
        }
        ([.., "*", ")"], [")", "[", ..]) if let Some(cast) = before.iter().rposition(|&token| token == "(") => {
            after = &after[1..];
            &before[..cast.saturating_sub(1)]
        }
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
    let (mut depth, mut index) = (0, 0);
    for pair in before.windows(2).rev() {
        match (pair, index) {
            ([_, "(" | "["], _) if depth > 0 => depth -= 1,
            ([function, "("], 1) if function.starts_with("vload") => return Access::Reads,
            ([function, "("], 2) if function.starts_with("vstore") => return Access::Writes,
            ([function, "("], 0) if is_atomic_update(function) => return Access::UpdatesAtomically,
            ([_, ","], _) if depth == 0 => index += 1,
            ([_, ")" | "]"], _) => depth += 1,
            ([_, "(" | "[" | ";" | "{" | "}"], _) if depth == 0 => break,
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
            "x = *(p + i) + ((global float4*)p)[i].x;",
            "x = p->a; s.p = 1;",
            "x = *p++; y = p[0] - -1;",
        ];
        let writes = [
            "p[f(i)] = 1;",
            "*p = s.p;",
            "*p++ = 1;",
            "if (i < n) p[i] = 1;",
            "*(p + i) = 1;",
            "((global float4*)p)[i / 4] = 1;",
            "vstore4(f(v), i, p + 4);",
        ];
        let updates =
            ["p[i].y += 2;", "x = p[0]; p[1] = x;", "if (i) *p <<= 1;", "++p[0];", "a[p[0]++] = 1;", "p->a[2]--;"];
        let open = [
            "f(p);",
            "global int* q = p + 4;",
            "q = &p[1];",
            "atomic_load(p);",
            "atomic_or(q, (1 << i) & p[i]);",
            "vstore4(p ? vload4(i, p) : 0, i, q);",
            "{ int* p = t; *p = 2; }",
            "q = &((global float4*)p)[i];",
            "x = y * (p + i)[0];",
            "if (i < 8 && n % 100 == 0) atomic_inc(p);",
            "OUT(i) = 1;",
            "x = i++ + p[0] + y - -p[1];",
            "x = (a + b) - -p[0];",
            "{ int p[2] = {1, 2}; p[0] = 1; }",
            "if (n) p[0] = 1;",
            "/* p[0] = 1; */ f(p);",
        ];
        let atomic = [
            "if (n) *p = 0; atomic_inc(&p[0]);",
            "x = p[0]; atom_add(p + i, x);",
            "atomic_fetch_or_explicit(p, 1, order);",
        ];
        for (bodies, expected) in [
            (&reads[..], Reads),
            (&writes, Writes),
            (&updates, Updates),
            (&atomic, UpdatesAtomically),
            (&open, MayWrite),
        ] {
            for body in bodies {
                let kernels = of_source(&format!(
                    "void f(int);\r\nkernel void k(int n, global T* p) {{ int i = get_global_id(0); {body} }}"
                ));
                assert_eq!(kernels["k"][1], expected, "{body}");
            }
        }
    }

    #[test]
    fn a_declaration_decides_before_the_body() {
        let source = "kernel void __attribute__((vec_type_hint(int))) \
                      k(__global const int* a, constant int* b, global int* const c, image2d_t d, \
                      __write_only image2d_t e, global const int g[], global int h[4]) { f(a, b, c, d, e, g); *h = 1; }";
        assert_eq!(*of_source(source)["k"], [Reads, Reads, MayWrite, Reads, Writes, Reads, Writes]);
    }

    #[test]
    fn a_number_beside_a_pointer_is_not_written() {
        let source = "kernel void k(global int* p, uint offset) { vstore4(v, 0, p + offset); }";
        assert_eq!(*of_source(source)["k"], [Writes, MayWrite]);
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
