use super::{
    Expr, Literals, MAX_DEPTH, Primitive, Signature, Type, Width, evaluate,
    expression::expression,
    lexer::{Token, Tokens},
};
use crate::Name;
use std::fmt;

/// Words that C joins into one type name, as in `unsigned int`.
const TYPE_WORDS: [&str; 6] = ["unsigned", "signed", "char", "short", "int", "long"];
const UNSUPPORTED_WORDS: [&str; 7] = ["struct", "union", "enum", "volatile", "restrict", "const", "typedef"];

/// Gives the value of the expression between an array's brackets.
pub type ArrayLengths<'a> = &'a dyn Fn(&Expr) -> Result<u64, String>;

/// A type, and the name declared with it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// Absent in an abstract declarator, such as `void*`.
    pub name: Option<Name>,
    /// The declared type.
    pub ty: Type,
}

impl Declaration {
    /// The name and the type, where a name is a must.
    pub(crate) fn named(self) -> Result<(Name, Type), String> {
        match self.name {
            Some(name) => Ok((name, self.ty)),
            None => Err(format!("`{}` has no name", self.ty)),
        }
    }

    /// As a parameter, where C reads an array as a pointer to its first element.
    fn decayed(self, is_const: bool) -> Self {
        match self.ty {
            Type::Array { element, .. } => Self { name: self.name, ty: Type::Pointer { target: element, is_const } },
            _ => self,
        }
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ty.declare(self.name.as_deref().unwrap_or("")))
    }
}

/// What a `typedef` defines.
pub enum Typedef {
    Alias(Type),
    /// A pointer to a struct with this tag and no body.
    Handle(Name),
    /// A struct with no body.
    Opaque,
}

/// Array lengths that name no constant.
pub fn literal_length(length: &Expr) -> Result<u64, String> {
    evaluate(length, Width::Bits64, &Literals)?.as_length()
}

/// Parses one declaration, such as `const char** strings` or `char name[64]`.
pub fn parse_declaration(text: &str, lengths: ArrayLengths) -> Result<Declaration, String> {
    Tokens::parse_all(text, |tokens| Ok(declaration(tokens, lengths)?.0))
}

impl Declaration {
    /// Parses a function's parameter. An array becomes a pointer.
    pub fn parse_param(text: &str, lengths: ArrayLengths) -> Result<Self, String> {
        Tokens::parse_all(text, |tokens| param(tokens, lengths))
    }
}

/// Parses `typedef … name;`.
pub fn parse_typedef(text: &str) -> Result<(Name, Typedef), String> {
    Tokens::parse_all(text, |tokens| {
        tokens.expect("typedef")?;
        let defined = if tokens.eat("struct") {
            let tag = tokens.name()?;
            let kind = if tokens.eat("*") { Typedef::Handle(tag) } else { Typedef::Opaque };
            (tokens.name()?, kind)
        } else {
            let (name, ty) = declaration(tokens, &literal_length)?.0.named()?;
            (name, Typedef::Alias(ty))
        };
        // Khronos' headers do not align scalars, whatever the registry says, and the ABI is theirs.
        if tokens.eat("__attribute__") {
            ["(", "(", "aligned", "("].iter().try_for_each(|token| tokens.expect(token))?;
            expression(tokens)?;
            [")", ")", ")"].iter().try_for_each(|token| tokens.expect(token))?;
        }
        // Several releases lack one typedef's semicolon.
        tokens.eat(";");
        Ok(defined)
    })
}

/// Parses the members of an anonymous union.
pub fn parse_union(text: &str, lengths: ArrayLengths) -> Result<Vec<Declaration>, String> {
    // Some releases wrap the union in directives that only silence a compiler's warning.
    let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    Tokens::parse_all(&code.join("\n"), |tokens| {
        tokens.eat("__extension__");
        tokens.expect("union")?;
        tokens.expect("{")?;
        let mut members = Vec::new();
        while !tokens.eat("}") {
            members.push(declaration(tokens, lengths)?.0);
            tokens.expect(";")?;
        }
        Ok(members)
    })
}

/// Parses a built-in or a named type, with no qualifier or pointer.
pub(super) fn base_type(tokens: &mut Tokens) -> Result<Type, String> {
    let mut words = Vec::new();
    while TYPE_WORDS.contains(&tokens.peek().text()) {
        words.push(tokens.peek().text());
        tokens.advance();
    }
    if words.is_empty() {
        let name = plain_name(tokens)?;
        return Ok(Primitive::from_c(&name).map_or(Type::Named(name), Type::Primitive));
    }
    let spelling = words.join(" ");
    let primitive = Primitive::from_c(&spelling);
    primitive.map(Type::Primitive).ok_or_else(|| format!("the type `{spelling}` is not supported"))
}

pub(super) fn is_type_word(word: &str) -> bool {
    TYPE_WORDS.contains(&word) || Primitive::from_c(word).is_some()
}

fn plain_name(tokens: &mut Tokens) -> Result<Name, String> {
    if UNSUPPORTED_WORDS.contains(&tokens.peek().text()) {
        return Err(format!("{} is not supported here", tokens.peek()));
    }
    tokens.name()
}

fn param(tokens: &mut Tokens, lengths: ArrayLengths) -> Result<Declaration, String> {
    let (declaration, is_const) = declaration(tokens, lengths)?;
    match &declaration.ty {
        Type::Array { element, .. } if matches!(**element, Type::Array { .. }) => {
            Err("a parameter that is an array of arrays is not supported".into())
        }
        _ => Ok(declaration.decayed(is_const)),
    }
}

/// Also tells whether the declared value, or each element of an array, is `const`.
fn declaration(tokens: &mut Tokens, lengths: ArrayLengths) -> Result<(Declaration, bool), String> {
    let mut is_const = tokens.eat("const");
    let mut ty = base_type(tokens)?;
    is_const |= tokens.eat("const");
    let mut depth = 0;
    let mut deeper = || {
        depth += 1;
        if depth > MAX_DEPTH { Err(format!("nested more than {MAX_DEPTH} deep")) } else { Ok(()) }
    };
    while tokens.eat("*") {
        deeper()?;
        ty = Type::Pointer { target: Box::new(ty), is_const };
        is_const = tokens.eat("const");
    }
    if tokens.eat("(") {
        return Ok((callback(tokens, ty, lengths)?, false));
    }
    let name = optional_name(tokens)?;
    let mut dimensions = Vec::new();
    while tokens.eat("[") {
        deeper()?;
        let is_open = tokens.peek() == Token::Punct("]");
        dimensions.push(if is_open { None } else { Some(lengths(&expression(tokens)?)?) });
        tokens.expect("]")?;
    }
    for length in dimensions.into_iter().rev() {
        ty = Type::Array { element: Box::new(ty), length };
    }
    Ok((Declaration { name, ty }, is_const))
}

/// Parses `CL_CALLBACK* name)(params)`.
fn callback(tokens: &mut Tokens, returns: Type, lengths: ArrayLengths) -> Result<Declaration, String> {
    let _ = tokens.eat("CL_CALLBACK") || tokens.eat("CL_API_CALL");
    tokens.expect("*")?;
    let name = optional_name(tokens)?;
    tokens.expect(")")?;
    tokens.expect("(")?;
    let mut params = tokens.list(|tokens| param(tokens, lengths))?;
    if params == [Declaration { name: None, ty: Type::VOID }] {
        params.clear();
    }
    Ok(Declaration { name, ty: Type::Callback(Box::new(Signature { returns, params })) })
}

fn optional_name(tokens: &mut Tokens) -> Result<Option<Name>, String> {
    match tokens.peek() {
        Token::Word(word) if is_type_word(word) => Err(tokens.unexpected("a name")),
        Token::Word(word) if word != "__attribute__" => plain_name(tokens).map(Some),
        _ => Ok(None),
    }
}
