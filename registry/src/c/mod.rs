//! The little C that the registry holds: declarators, constant expressions and `#define`s.
//!
//! Errors are bare causes; the caller knows the file and the line.

mod declarator;
mod define;
mod evaluate;
mod expression;
mod lexer;
mod types;

pub use declarator::{ArrayLengths, Declaration, parse_declaration};
pub(crate) use declarator::{Typedef, literal_length, parse_typedef, parse_union};
pub(crate) use define::{Define, parse_define};
pub use evaluate::{Literals, Number, Scope, Width, evaluate};
pub use expression::{BinaryOp, Expr, UnaryOp};
pub use lexer::{MAX_DEPTH, MAX_TOKENS};
pub use types::{Primitive, Signature, Type};
