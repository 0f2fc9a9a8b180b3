use super::{
    Primitive, Type,
    declarator::{base_type, is_type_word},
    lexer::{Token, Tokens},
};
use crate::Name;
use std::{fmt, str::FromStr};

/// A C constant expression. It prints as C, and parses back.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// An integer literal, with the type that C gives it.
    Integer(u64, Primitive),
    /// A floating-point literal, with the type that C gives it.
    Float(f64, Primitive),
    /// A constant, or a macro's parameter.
    Name(Name),
    /// `name(arguments)`.
    Call(Name, Vec<Expr>),
    /// `(type) operand`.
    Cast(Type, Box<Expr>),
    /// `op operand`.
    Unary(UnaryOp, Box<Expr>),
    /// `left op right`.
    Binary(Box<Expr>, BinaryOp, Box<Expr>),
    /// `condition ? then : otherwise`.
    Conditional(Box<[Expr; 3]>),
}

/// A prefix operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum UnaryOp {
    Negate,
    Complement,
    Not,
}

/// An infix operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BinaryOp {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

const UNARY: [(&str, UnaryOp); 3] = [("-", UnaryOp::Negate), ("~", UnaryOp::Complement), ("!", UnaryOp::Not)];

/// Each operator's spelling and precedence. A higher number binds tighter.
const BINARY: [(&str, BinaryOp, u8); 18] = [
    ("*", BinaryOp::Multiply, 9),
    ("/", BinaryOp::Divide, 9),
    ("%", BinaryOp::Remainder, 9),
    ("+", BinaryOp::Add, 8),
    ("-", BinaryOp::Subtract, 8),
    ("<<", BinaryOp::ShiftLeft, 7),
    (">>", BinaryOp::ShiftRight, 7),
    ("<", BinaryOp::Less, 6),
    ("<=", BinaryOp::LessOrEqual, 6),
    (">", BinaryOp::Greater, 6),
    (">=", BinaryOp::GreaterOrEqual, 6),
    ("==", BinaryOp::Equal, 5),
    ("!=", BinaryOp::NotEqual, 5),
    ("&", BinaryOp::BitAnd, 4),
    ("^", BinaryOp::BitXor, 3),
    ("|", BinaryOp::BitOr, 2),
    ("&&", BinaryOp::And, 1),
    ("||", BinaryOp::Or, 0),
];

impl BinaryOp {
    /// The operator as C spells it.
    pub fn symbol(self) -> &'static str {
        BINARY[self as usize].0
    }

    fn precedence(self) -> u8 {
        BINARY[self as usize].2
    }
}

impl Expr {
    /// This expression and all that it contains, outermost first.
    pub fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            match part {
                Self::Integer(..) | Self::Float(..) | Self::Name(_) => {}
                Self::Call(_, arguments) => parts.extend(arguments),
                Self::Cast(_, operand) | Self::Unary(_, operand) => parts.push(operand),
                Self::Binary(left, _, right) => parts.extend([&**left, &**right]),
                Self::Conditional(three) => parts.extend(three.iter()),
            }
        }
        parts
    }

    /// Every constant or parameter that the expression names.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        (self.parts().into_iter()).filter_map(|part| if let Self::Name(name) = part { Some(name) } else { None })
    }

    /// Prints an operand, in brackets unless it binds at least as tightly as `precedence`.
    fn operand(&self, precedence: u8) -> String {
        match self {
            Self::Binary(_, op, _) if op.precedence() < precedence => format!("({self})"),
            Self::Conditional(_) => format!("({self})"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value, Primitive::U32) => write!(f, "{value}U"),
            Self::Integer(value, Primitive::I64) => write!(f, "{value}LL"),
            Self::Integer(value, Primitive::U64) => write!(f, "{value}ULL"),
            Self::Integer(value, _) => write!(f, "{value}"),
            Self::Float(value, ty) => {
                let suffix = if *ty == Primitive::F32 { "f" } else { "" };
                if value.is_finite() { write!(f, "{value:e}{suffix}") } else { write!(f, "1e999{suffix}") }
            }
            Self::Name(name) => name.fmt(f),
            Self::Call(name, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
                write!(f, "{name}({})", arguments.join(", "))
            }
            Self::Cast(ty, operand) => write!(f, "({ty}){}", operand.operand(u8::MAX)),
            Self::Unary(op, operand) => {
                write!(f, "{}{}", UNARY[*op as usize].0, operand.operand(u8::MAX))
            }
            Self::Binary(left, op, right) => {
                let (left, right) = (left.operand(op.precedence()), right.operand(op.precedence() + 1));
                write!(f, "{left} {} {right}", op.symbol())
            }
            Self::Conditional(three) => {
                let [condition, then, otherwise] = &**three;
                write!(f, "{} ? {then} : {otherwise}", condition.operand(0))
            }
        }
    }
}

impl FromStr for Expr {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Tokens::parse_all(text, expression)
    }
}

crate::stored_as_text!(Expr);

pub(super) fn expression(tokens: &mut Tokens) -> Result<Expr, String> {
    let condition = binary(tokens, 0)?;
    if !tokens.eat("?") {
        return Ok(condition);
    }
    let then = tokens.nested(expression)?;
    tokens.expect(":")?;
    Ok(Expr::Conditional(Box::new([condition, then, tokens.nested(expression)?])))
}

fn binary(tokens: &mut Tokens, weakest: u8) -> Result<Expr, String> {
    let mut left = unary(tokens)?;
    while let Some(&(_, op, precedence)) =
        (BINARY.iter()).find(|(symbol, _, precedence)| *precedence >= weakest && tokens.peek().text() == *symbol)
    {
        tokens.advance();
        left = Expr::Binary(Box::new(left), op, Box::new(binary(tokens, precedence + 1)?));
    }
    Ok(left)
}

fn unary(tokens: &mut Tokens) -> Result<Expr, String> {
    if tokens.eat("+") {
        return tokens.nested(unary);
    }
    if let Some(&(_, op)) = UNARY.iter().find(|(symbol, _)| tokens.eat(symbol)) {
        return Ok(Expr::Unary(op, Box::new(tokens.nested(unary)?)));
    }
    if tokens.eat("(") {
        if starts_cast(tokens) {
            let ty = base_type(tokens)?;
            tokens.expect(")")?;
            return Ok(Expr::Cast(ty, Box::new(tokens.nested(unary)?)));
        }
        let inner = tokens.nested(expression)?;
        return tokens.expect(")").map(|()| inner);
    }
    match tokens.peek() {
        Token::Number(text) => {
            tokens.advance();
            literal(text).ok_or_else(|| format!("`{text}` is not a number of at most 64 bits"))
        }
        Token::Word(word) if !is_type_name(word) => {
            let name = tokens.name()?;
            Ok(if tokens.eat("(") { Expr::Call(name, tokens.list(expression)?) } else { Expr::Name(name) })
        }
        _ => Err(tokens.unexpected("a value")),
    }
}

/// C needs a symbol table to tell `(a) - 1` from a cast. In OpenCL only types start with `cl_`.
fn is_type_name(word: &str) -> bool {
    word.starts_with("cl_") || is_type_word(word)
}

fn starts_cast(tokens: &Tokens) -> bool {
    matches!(tokens.peek(), Token::Word(word) if is_type_name(word))
}

fn literal(text: &str) -> Option<Expr> {
    let text = text.to_ascii_lowercase();
    let hex = text.strip_prefix("0x");
    if hex.is_none() && text.contains(['.', 'e']) {
        return Some(match text.strip_suffix('f') {
            Some(single) => Expr::Float(single.parse::<f32>().ok()?.into(), Primitive::F32),
            None => Expr::Float(text.parse().ok()?, Primitive::F64),
        });
    }
    let body = hex.unwrap_or(&text);
    let (digits, suffix) = body.split_at(body.find(['u', 'l']).unwrap_or(body.len()));
    let radix = match hex {
        Some(_) => 16,
        None if digits.starts_with('0') => 8,
        None => 10,
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    // C11 6.4.4.1: the literal has the first type of its list that holds the value.
    use Primitive::{I32, I64, U32, U64};
    let candidates: &[Primitive] = match suffix {
        "" if radix == 10 => &[I32, I64, U64],
        "" => &[I32, U32, I64, U64],
        "u" => &[U32, U64],
        "l" | "ll" => &[I64, U64],
        "ul" | "lu" | "ull" | "llu" => &[U64],
        _ => return None,
    };
    let holds = |ty: &&Primitive| match ty {
        I32 => i32::try_from(value).is_ok(),
        U32 => u32::try_from(value).is_ok(),
        I64 => i64::try_from(value).is_ok(),
        _ => true,
    };
    candidates.iter().find(holds).map(|ty| Expr::Integer(value, *ty))
}
