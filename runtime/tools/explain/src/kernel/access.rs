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
    /// It writes.
    Writes,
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
    while let Some(start) = rest.windows(3).position(|start| matches!(start, ["void", _, "("])) {
        let name = rest[start + 1];
        let parameters;
        (parameters, rest) = enclosed(&rest[start + 2..]);
        if rest.first() != Some(&"{") {
            continue;
        }
        let body;
        (body, rest) = enclosed(rest);
        // With `#if`, we cannot tell which parameters or which definition the compiler took.
        let is_plain = !parameters.contains(&"#") && !kernels.contains_key(name);
        let parameters = parameters.split(|&token| token == ",").filter(|_| is_plain);
        kernels.insert(name.into(), parameters.map(|parameter| access(parameter, body)).collect());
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

fn access(parameter: &[&str], body: &[&str]) -> Access {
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
        let (mut most, mut open_conditions) = (None, 0_usize);
        for position in 0..body.len() {
            match &body[position..] {
                ["#", "if" | "ifdef" | "ifndef", ..] => open_conditions += 1,
                ["#", "endif", ..] => open_conditions = open_conditions.saturating_sub(1),
                [token, after @ ..] if token == name => {
                    // The compiler may never see what stands under an `#if`.
                    let limit = if open_conditions > 0 { Access::MayWrite } else { Access::Writes };
                    most = most.max(Some(use_between(&body[..position], after).min(limit)));
                }
                _ => {}
            }
        }
        // A parameter that the body never names may be used by a macro.
        most.unwrap_or(Access::MayWrite)
    }
}

/// What an expression does through the pointer that stands between these tokens.
fn use_between(before: &[&str], mut after: &[&str]) -> Access {
    let is_operand =
        |token: &str| token == "]" || token.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    let before = match (before, after) {
        ([.., "."] | [.., "-", ">"], _) => return Access::Reads,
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
        ([.., token, "+" | "-", "+" | "-"], _) if is_operand(token) || matches!(*token, "+" | "-") => Access::MayWrite,
        (_, ["+" | "-", "+" | "-", token, ..]) if *token != "]" && is_operand(token) => Access::Reads,
        ([.., "+", "+"] | [.., "-", "-"], _) | (_, ["+", "+", ..] | ["-", "-", ..]) => Access::Writes,
        (_, ["=", "=", ..]) => Access::Reads,
        (
            _,
            ["=", ..]
            | ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "=", ..]
            | ["<", "<", "=", ..]
            | [">", ">", "=", ..],
        ) => Access::Writes,
        ([.., token, "&"], _) if !is_operand(token) && *token != "&" => use_as_argument(before),
        _ => Access::Reads,
    }
}

/// What is done through a pointer that is passed on after these tokens. Atomic functions leave it open, since they are
/// made for kernels that run at the same time.
fn use_as_argument(before: &[&str]) -> Access {
    let mut depth = 0;
    for pair in before.windows(2).rev() {
        match pair {
            [function, "("] if depth == 0 && function.starts_with("vload") => return Access::Reads,
            [function, "("] if depth == 0 && function.starts_with("vstore") => return Access::Writes,
            [_, "("] if depth > 0 => depth -= 1,
            [_, ")"] => depth += 1,
            [_, "(" | ";" | "{" | "}"] => break,
            _ => {}
        }
    }
    Access::MayWrite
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
            "x = p[0]; p[i].y += 2;",
            "*p = 1;",
            "if (x) *p <<= 1;",
            "++p[0];",
            "*p++ = 1;",
            "a[p[0]++] = 1;",
            "\n#if A\n#endif\np[0] = 1;",
            "p->a[2]--;",
            "vstore4(f(v), i, p + 4);",
        ];
        let open = [
            "f(p);",
            "global int* q = p + 4;",
            "q = &p[1];",
            "atomic_inc(&p[0]);",
            "OUT(i) = 1;",
            "x = i++ + p[0] + y - -p[1];",
            "\n#ifdef A\n#if B\n#endif\np[0] = 1;\n#endif\n",
            "/* p[0] = 1; */ f(p);",
        ];
        for (bodies, expected) in [(&reads[..], Reads), (&writes, Writes), (&open, MayWrite)] {
            for body in bodies {
                let kernels = of_source(&format!("void f(int);\r\nkernel void k(int n, global T* p) {{ {body} }}"));
                assert_eq!(kernels["k"][1], expected, "{body}");
            }
        }
    }

    #[test]
    fn a_declaration_decides_before_the_body() {
        let source = "kernel void k(__global const int* a, constant int* b, global int* const c, image2d_t d, \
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
