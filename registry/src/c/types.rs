use super::{Declaration, Width, literal_length, parse_declaration};
use crate::Name;
use std::{fmt, str::FromStr};

/// A type that C or its standard library defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Primitive {
    Void,
    Char,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Isize,
    Usize,
    F32,
    F64,
}

/// The first spelling of each type is the one that is printed. `long` is absent on purpose: its
/// size differs between systems.
const SPELLINGS: [(&str, Primitive); 24] = [
    ("void", Primitive::Void),
    ("char", Primitive::Char),
    ("int8_t", Primitive::I8),
    ("signed char", Primitive::I8),
    ("unsigned char", Primitive::U8),
    ("uint8_t", Primitive::U8),
    ("int16_t", Primitive::I16),
    ("short", Primitive::I16),
    ("uint16_t", Primitive::U16),
    ("unsigned short", Primitive::U16),
    ("int", Primitive::I32),
    ("int32_t", Primitive::I32),
    ("unsigned int", Primitive::U32),
    ("unsigned", Primitive::U32),
    ("uint32_t", Primitive::U32),
    ("int64_t", Primitive::I64),
    ("long long", Primitive::I64),
    ("uint64_t", Primitive::U64),
    ("unsigned long long", Primitive::U64),
    ("intptr_t", Primitive::Isize),
    ("size_t", Primitive::Usize),
    ("uintptr_t", Primitive::Usize),
    ("float", Primitive::F32),
    ("double", Primitive::F64),
];

impl Primitive {
    /// The type with this C spelling.
    pub fn from_c(spelling: &str) -> Option<Self> {
        SPELLINGS.iter().find(|(known, _)| *known == spelling).map(|(_, primitive)| *primitive)
    }

    /// The size in bits, if this is an integer type.
    pub fn integer_bits(self, width: Width) -> Option<u32> {
        match self {
            Self::Char | Self::I8 | Self::U8 => Some(8),
            Self::I16 | Self::U16 => Some(16),
            Self::I32 | Self::U32 => Some(32),
            Self::I64 | Self::U64 => Some(64),
            Self::Isize | Self::Usize => Some(width as u32),
            Self::Void | Self::F32 | Self::F64 => None,
        }
    }

    /// Whether this is an unsigned integer type.
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Usize)
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelling = SPELLINGS.iter().find(|(_, primitive)| primitive == self);
        f.write_str(spelling.ok_or(fmt::Error)?.0)
    }
}

/// A C type. It prints as C, and parses back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A built-in type.
    Primitive(Primitive),
    /// A type that the registry or the supplement defines.
    Named(Name),
    /// A data pointer.
    Pointer {
        /// What it points to.
        target: Box<Type>,
        /// Whether the target is `const`.
        is_const: bool,
    },
    /// An array.
    Array {
        /// The type of each element.
        element: Box<Type>,
        /// The number of elements, unless it is written `[]`.
        length: Option<u64>,
    },
    /// A pointer to a function.
    Callback(Box<Signature>),
}

/// The type of a callback.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// What it returns.
    pub returns: Type,
    /// Its parameters, whose names are optional.
    pub params: Vec<Declaration>,
}

impl Type {
    /// `void`.
    pub const VOID: Self = Self::Primitive(Primitive::Void);

    /// The name, if this is a bare named type.
    pub fn name(&self) -> Option<&Name> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    /// What this points to, if it is a data pointer.
    pub fn pointee(&self) -> Option<&Self> {
        if let Self::Pointer { target, .. } = self { Some(target) } else { None }
    }

    /// Every named type that this one mentions.
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Primitive(_) => Vec::new(),
            Self::Named(name) => vec![name],
            Self::Pointer { target: inner, .. } | Self::Array { element: inner, .. } => inner.names(),
            Self::Callback(signature) => (signature.params.iter().map(|param| &param.ty))
                .chain([&signature.returns])
                .flat_map(Self::names)
                .collect(),
        }
    }

    /// The C declaration of `name` with this type. An empty name gives the type alone.
    pub fn declare(&self, name: &str) -> String {
        let space = if name.is_empty() || name.starts_with('[') { "" } else { " " };
        match self {
            Self::Primitive(primitive) => format!("{primitive}{space}{name}"),
            Self::Named(ty) => format!("{ty}{space}{name}"),
            Self::Pointer { target, is_const: false } => format!("{target}*{space}{name}"),
            Self::Pointer { target, .. } if target.pointee().is_some() => {
                format!("{target} const*{space}{name}")
            }
            Self::Pointer { target, .. } => format!("const {target}*{space}{name}"),
            Self::Array { element, length: None } => element.declare(&format!("{name}[]")),
            Self::Array { element, length: Some(n) } => element.declare(&format!("{name}[{n}]")),
            Self::Callback(signature) => {
                let params: Vec<_> = signature.params.iter().map(ToString::to_string).collect();
                format!("{} (*{name})({})", signature.returns, params.join(", "))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declare(""))
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_declaration(text, &literal_length)? {
            Declaration { name: None, ty } => Ok(ty),
            Declaration { name: Some(name), .. } => Err(format!("unexpected `{name}` in a type")),
        }
    }
}

crate::stored_as_text!(Type);
