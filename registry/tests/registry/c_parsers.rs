//! The parsers of declarators and of constant expressions.

use clforge_registry::c::*;
use fastrand::Rng;
use std::{fmt::Write, fs, process::Command};

fn length(expr: &Expr) -> Result<u64, String> {
    evaluate(expr, Width::Bits64, &Literals)?.as_length()
}

fn value(text: &str, width: Width) -> Result<Number, String> {
    evaluate(&text.parse()?, width, &Literals)
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

#[test]
fn parameters_read_as_in_c() {
    for (text, normal) in [
        ("const char **strings", "const char** strings"),
        ("char const * const * x", "const char* const* x"),
        ("const unsigned  char /* bytes */ *\n b", "const unsigned char* b"),
        ("uint32_t const n", "unsigned int n"),
        ("void* pointers[]", "void** pointers"),
        ("const size_t origin[1 + 2]", "const size_t* origin"),
        ("void (CL_CALLBACK *f)(void)", "void (*f)()"),
        ("void* (*f)(cl_event, void* all[], int (*)(int))", "void* (*f)(cl_event, void** all, int (*)(int))"),
    ] {
        assert_eq!(Declaration::parse_param(text, &length).unwrap().to_string(), normal);
    }
}

#[test]
fn const_binds_to_what_is_before_it() {
    let pointer = |target, is_const| Type::Pointer { target: Box::new(target), is_const };
    let char = Type::Primitive(Primitive::Char);
    assert_eq!("const char**".parse(), Ok(pointer(pointer(char.clone(), true), false)));
    assert_eq!("char* const*".parse(), Ok(pointer(pointer(char, false), true)));
}

#[test]
fn unsupported_declarators_are_refused() {
    for (text, cause) in [
        ("long n", "the type `long` is not supported"),
        ("struct a* b", "`struct` is not supported"),
        ("int* volatile b", "`volatile` is not supported"),
        ("int a : 3", "expected the end, found `:`"),
        ("int a[0]", "from 1 to 65535"),
        ("int a[2][2]", "array of arrays"),
        ("int (*a)[2]", "expected `(`"),
        ("void (*f)(int,)", "expected a name"),
        ("int a /* b", "a comment is not closed"),
        ("int naïve", "unexpected character 'ï'"),
        ("", "found the end"),
    ] {
        let error = Declaration::parse_param(text, &length).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn expressions_have_the_values_and_types_of_c() {
    use {Number::*, Primitive::*};
    for (text, expected) in [
        ("1 + 2 * 3 << 1 | 1", Integer(15, I32)),
        ("10 - 3 - 2", Integer(5, I32)),
        ("-2147483647 - 1", Integer(-1 << 31, I32)),
        ("(0xAA << 24)", Integer(-0x5600_0000, I32)),
        ("0xFFFFFFFF", Integer(0xFFFF_FFFF, U32)),
        ("4294967295", Integer(0xFFFF_FFFF, I64)),
        ("((uint64_t)0 - 1)", Integer(u64::MAX.into(), U64)),
        ("-1 < 0U", Integer(0, I32)),
        ("010 + 0xE+1", Integer(23, I32)),
        ("1 ? -1 : 0U", Integer(0xFFFF_FFFF, U32)),
        ("+1.5e1f", Float(15.0, F32)),
        ("(float)1e50", Float(f64::INFINITY, F32)),
    ] {
        assert_eq!(value(text, Width::Bits64), Ok(expected), "{text}");
    }
    assert_eq!(value("SIZE_MAX", Width::Bits32), Ok(Integer(u32::MAX.into(), Usize)));
    for text in ["1 / 0", "1 << 32", "1 << -1", "1.0 % 2", "~1.0", "08", "0x", "1 1", "18446744073709551616", "f(1)"] {
        assert!(value(text, Width::Bits64).is_err(), "{text}");
    }
}

#[test]
fn nesting_and_length_have_limits() {
    let nested = |open: &str, core: &str, close: &str, depth| open.repeat(depth) + core + &close.repeat(depth);
    assert!(nested("(", "1", ")", MAX_DEPTH).parse::<Expr>().is_ok());
    for (open, close) in [("(", ")"), ("-", ""), ("(int)", ""), ("f(", ")"), ("1 ? 1 : ", "")] {
        assert_eq!(nested(open, "1", close, 100).parse::<Expr>(), Err("nested more than 32 deep".into()));
    }
    for (open, close) in [("", "*"), ("", "[1]"), ("int (*)(", ")")] {
        assert_eq!(nested(open, "int", close, 100).parse::<Type>(), Err("nested more than 32 deep".into()));
    }
    assert_eq!(value(&nested("1 + ", "1", "", 511), Width::Bits64), Ok(Number::Integer(512, Primitive::I32)));
    assert_eq!(nested("1 + ", "1", "", 1 << 20).parse::<Expr>(), Err("longer than 1024 tokens".into()));
}

fn random_type(rng: &mut Rng, depth: usize) -> Type {
    let mut ty: Type = pick(rng, &["char", "unsigned char", "size_t", "double", "int64_t", "cl_mem"]).parse().unwrap();
    for _ in 0..rng.usize(..4) {
        ty = Type::Pointer { target: Box::new(ty), is_const: rng.bool() };
    }
    if depth == 0 || rng.bool() {
        return ty;
    }
    let params = (0..rng.usize(..4)).map(|_| random_declaration(rng, depth - 1)).collect();
    Type::Callback(Box::new(Signature { returns: ty, params }))
}

fn random_declaration(rng: &mut Rng, depth: usize) -> Declaration {
    Declaration { name: pick(rng, &["", "a", "constant", "int_2"]).parse().ok(), ty: random_type(rng, depth) }
}

#[test]
fn any_declaration_prints_and_parses_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let mut declaration = random_declaration(&mut rng, 3);
        while !matches!(declaration.ty, Type::Callback(_)) && rng.bool() && declaration.to_string().len() < 60 {
            declaration.ty =
                Type::Array { element: Box::new(declaration.ty), length: rng.bool().then(|| rng.u64(1..99)) };
        }
        assert_eq!(parse_declaration(&declaration.to_string(), &length), Ok(declaration));
    }
}

/// Text with few brackets, so that precedence decides its meaning.
fn random_expression(rng: &mut Rng, depth: usize) -> String {
    let operators = "* / % + - << >> < <= > >= == != & ^ | && ||";
    let literals = "0 1 2 3 7 017 31 5U 9LL 3ULL 0x7FFFFFFF 0x80000000 2147483648 0xFFFFFFFFFFFFFFFF SIZE_MAX";
    let prefixes = "- + ~ ! (int8_t) (uint16_t) (unsigned) (int64_t) (size_t)";
    let mut word = |words: &str| pick(rng, &words.split(' ').collect::<Vec<_>>()).to_owned();
    let (operator, literal, prefix) = (word(operators), word(literals), word(prefixes));
    let form = if depth == 0 { 0 } else { rng.u8(..10) };
    let mut inner = || random_expression(rng, depth - 1);
    match form {
        0 => literal,
        1 => format!("({})", inner()),
        2 | 3 => format!("{prefix} {}", inner()),
        4 => format!("{} ? {} : {}", inner(), inner(), inner()),
        _ => format!("{} {operator} {}", inner(), inner()),
    }
}

#[test]
fn any_expression_prints_and_parses_back() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..3000 {
        let expr: Expr = random_expression(&mut rng, 4).parse().unwrap();
        assert_eq!(expr.to_string().parse(), Ok(expr));
    }
}

/// What the parsers accept goes into api.json as text, so it must read back the same.
fn assert_refused_or_stable(text: &str) -> usize {
    let expr = text.parse::<Expr>().inspect(|expr| {
        let _ = evaluate(expr, Width::Bits32, &Literals);
        assert_eq!(expr.to_string().parse().as_ref(), Ok(expr), "{text}");
    });
    let declaration = parse_declaration(text, &length).inspect(|declaration| {
        assert_eq!(parse_declaration(&declaration.to_string(), &length).as_ref(), Ok(declaration), "{text}");
        assert_eq!(declaration.ty.to_string().parse().as_ref(), Ok(&declaration.ty), "{text}");
    });
    usize::from(expr.is_ok() || declaration.is_ok())
}

#[test]
fn any_string_of_tokens_is_refused_or_stable() {
    let tokens = "const int unsigned long void cl_x x * * ( ) ( ) [ ] , - << ? : 1 0x 1e 1.f 9u /* */ \\ é CL_CALLBACK";
    let (tokens, mut rng): (Vec<_>, _) = (tokens.split(' ').collect(), Rng::with_seed(3));
    let mut soup = || (0..rng.usize(1..7)).map(|_| pick(&mut rng, &tokens)).collect::<Vec<_>>().join(" ");
    let accepted: usize = (0..30_000).map(|_| assert_refused_or_stable(&soup())).sum();
    assert!(accepted > 1000, "only {accepted} strings were accepted");
}

#[test]
#[ignore = "needs a C compiler"]
fn any_expression_has_the_value_that_a_c_compiler_gives_it() {
    let (mut rng, mut source, mut compared) =
        (Rng::with_seed(4), String::from("#include <stdint.h>\n#include <stddef.h>\n"), 0);
    let width = if cfg!(target_pointer_width = "64") { Width::Bits64 } else { Width::Bits32 };
    for _ in 0..5000 {
        let text = random_expression(&mut rng, 3);
        let expr: Expr = text.parse().unwrap();
        // A part with no value is one whose behaviour C leaves undefined.
        let is_defined = expr.parts().iter().all(|part| evaluate(part, width, &Literals).is_ok());
        if let (true, Ok(Number::Integer(value, ty))) = (is_defined, evaluate(&expr, width, &Literals)) {
            let same = format!("(uint64_t)({text}) == {}ULL && sizeof(+({text})) == sizeof(+({ty})0)", value as u64);
            writeln!(source, "_Static_assert({same} && (({text}) < 0) == {}, \"\");", u8::from(value < 0)).unwrap();
            compared += 1;
        }
    }
    assert!(compared > 3000);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("values.c");
    fs::write(&file, source).unwrap();
    let output = Command::new("cc").args(["-fsyntax-only", "-fwrapv", "-w"]).arg(file).output().unwrap();
    assert!(output.status.success(), "{:.3000}", String::from_utf8_lossy(&output.stderr));
}
