use super::{BinaryOp, Expr, Primitive, Type, UnaryOp};
use crate::Name;
use std::cmp::Ordering;

/// The size of a pointer on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Width {
    Bits32 = 32,
    Bits64 = 64,
}

/// A value with its C type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Number {
    Integer(i128, Primitive),
    Float(f64, Primitive),
}

/// The names that an expression may use.
pub trait Scope {
    /// The value of a constant.
    fn constant(&self, name: &Name, _width: Width) -> Result<Number, String> {
        Err(format!("`{name}` is not defined"))
    }

    /// The built-in type behind a typedef.
    fn primitive(&self, name: &Name) -> Result<Primitive, String> {
        Err(format!("the type `{name}` is not defined"))
    }
}

/// The scope with no names but those of `<stdint.h>`.
pub struct Literals;

impl Scope for Literals {}

impl Number {
    /// The type that C gives the value.
    pub fn primitive(self) -> Primitive {
        let (Self::Integer(_, ty) | Self::Float(_, ty)) = self;
        ty
    }

    /// The value after a C cast to `ty`.
    pub fn cast(self, ty: Primitive, width: Width) -> Result<Self, String> {
        match (ty, ty.integer_bits(width)) {
            (Primitive::F32, _) => Ok(Self::Float(f64::from(self.as_float() as f32), ty)),
            (Primitive::F64, _) => Ok(Self::Float(self.as_float(), ty)),
            (_, None) => Err(format!("a number cannot have the type `{ty}`")),
            (_, Some(bits)) => {
                let value = match self {
                    Self::Integer(value, _) => value,
                    Self::Float(value, _) => value as i128,
                };
                let spare = i128::BITS - bits;
                let wrapped = if ty.is_unsigned() { value & ((1 << bits) - 1) } else { (value << spare) >> spare };
                Ok(Self::Integer(wrapped, ty))
            }
        }
    }

    /// The value as the length of an array.
    pub fn as_length(self) -> Result<u64, String> {
        match self {
            Self::Integer(length @ 1..=0xFFFF, _) => Ok(length as u64),
            _ => Err("an array's length must be a whole number from 1 to 65535".into()),
        }
    }

    fn as_float(self) -> f64 {
        match self {
            Self::Integer(value, _) => value as f64,
            Self::Float(value, _) => value,
        }
    }

    fn is_true(self) -> bool {
        self.as_float() != 0.0
    }

    /// C's integer promotion, with pointer-sized types as their fixed-size equals.
    fn promoted(self, width: Width) -> Primitive {
        let ty = self.primitive();
        match (ty.integer_bits(width), ty.is_unsigned()) {
            (None, _) => ty,
            (Some(64), true) => Primitive::U64,
            (Some(64), false) => Primitive::I64,
            (Some(32), true) => Primitive::U32,
            _ => Primitive::I32,
        }
    }
}

/// Evaluates `expr` as a C compiler for a target of that `width` does. Signed overflow wraps.
pub fn evaluate(expr: &Expr, width: Width, scope: &dyn Scope) -> Result<Number, String> {
    let value = |expr: &Expr| evaluate(expr, width, scope);
    match expr {
        Expr::Integer(integer, ty) => Ok(Number::Integer((*integer).into(), *ty)),
        Expr::Float(float, ty) => Ok(Number::Float(*float, *ty)),
        Expr::Name(name) => standard_limit(name, width).map_or_else(|| scope.constant(name, width), Ok),
        Expr::Call(name, _) => Err(format!("a call of `{name}` is not supported in a constant")),
        Expr::Cast(Type::Primitive(ty), operand) => value(operand)?.cast(*ty, width),
        Expr::Cast(Type::Named(ty), operand) => value(operand)?.cast(scope.primitive(ty)?, width),
        Expr::Cast(ty, _) => Err(format!("a number cannot have the type `{ty}`")),
        Expr::Unary(op, operand) => unary(*op, value(operand)?, width),
        Expr::Binary(left, op, right) => binary(value(left)?, *op, value(right)?, width),
        Expr::Conditional(three) => {
            let [condition, then, otherwise] = &**three;
            let (taken, other) = if value(condition)?.is_true() { (then, otherwise) } else { (otherwise, then) };
            // The other branch has a say in the type, and may be meaningless on this target.
            let taken = value(taken)?;
            value(other).map_or(Ok(taken), |other| taken.cast(common_type(taken, other, width), width))
        }
    }
}

/// C's usual arithmetic conversions.
fn common_type(left: Number, right: Number, width: Width) -> Primitive {
    use Primitive::*;
    let operand_types = [left.promoted(width), right.promoted(width)];
    [F64, F32, U64, I64, U32].into_iter().find(|ty| operand_types.contains(ty)).unwrap_or(I32)
}

fn standard_limit(name: &str, width: Width) -> Option<Number> {
    let ty = match name {
        "SIZE_MAX" | "UINTPTR_MAX" => Primitive::Usize,
        "INTPTR_MAX" => Primitive::Isize,
        "INT32_MAX" => Primitive::I32,
        "UINT32_MAX" => Primitive::U32,
        "INT64_MAX" => Primitive::I64,
        "UINT64_MAX" => Primitive::U64,
        _ => return None,
    };
    let value_bits = ty.integer_bits(width)? - u32::from(!ty.is_unsigned());
    Some(Number::Integer((1 << value_bits) - 1, ty))
}

fn truth(holds: bool) -> Number {
    Number::Integer(holds.into(), Primitive::I32)
}

fn unary(op: UnaryOp, operand: Number, width: Width) -> Result<Number, String> {
    let ty = operand.promoted(width);
    match (op, operand) {
        (UnaryOp::Not, _) => Ok(truth(!operand.is_true())),
        (UnaryOp::Negate, Number::Float(value, _)) => Ok(Number::Float(-value, ty)),
        (UnaryOp::Negate, Number::Integer(value, _)) => Number::Integer(-value, ty).cast(ty, width),
        (UnaryOp::Complement, Number::Integer(value, _)) => Number::Integer(!value, ty).cast(ty, width),
        (UnaryOp::Complement, Number::Float(..)) => Err("`~` needs a whole number".into()),
    }
}

fn binary(left: Number, op: BinaryOp, right: Number, width: Width) -> Result<Number, String> {
    use BinaryOp::*;
    if let (ShiftLeft | ShiftRight, Number::Integer(value, _), Number::Integer(count, _)) = (op, left, right) {
        let ty = left.promoted(width);
        if !(0..ty.integer_bits(width).map_or(0, i128::from)).contains(&count) {
            return Err(format!("`{ty}` cannot be shifted by {count}"));
        }
        return Number::Integer(if op == ShiftLeft { value << count } else { value >> count }, ty).cast(ty, width);
    }
    let ty = common_type(left, right, width);
    let (left, right) = (left.cast(ty, width)?, right.cast(ty, width)?);
    let order = match (left, right) {
        (Number::Integer(a, _), Number::Integer(b, _)) => Some(a.cmp(&b)),
        _ => left.as_float().partial_cmp(&right.as_float()),
    };
    let result = match (left, op, right) {
        (_, Less, _) => return Ok(truth(order.is_some_and(Ordering::is_lt))),
        (_, LessOrEqual, _) => return Ok(truth(order.is_some_and(Ordering::is_le))),
        (_, Greater, _) => return Ok(truth(order.is_some_and(Ordering::is_gt))),
        (_, GreaterOrEqual, _) => return Ok(truth(order.is_some_and(Ordering::is_ge))),
        (_, Equal, _) => return Ok(truth(order == Some(Ordering::Equal))),
        (_, NotEqual, _) => return Ok(truth(order != Some(Ordering::Equal))),
        (_, And, _) => return Ok(truth(left.is_true() && right.is_true())),
        (_, Or, _) => return Ok(truth(left.is_true() || right.is_true())),
        (Number::Integer(a, _), _, Number::Integer(b, _)) => Number::Integer(
            match op {
                Add => a + b,
                Subtract => a - b,
                Multiply => a.wrapping_mul(b),
                Divide => a.checked_div(b).ok_or("division by zero")?,
                Remainder => a.checked_rem(b).ok_or("division by zero")?,
                BitAnd => a & b,
                BitXor => a ^ b,
                _ => a | b,
            },
            ty,
        ),
        (_, Add, _) => Number::Float(left.as_float() + right.as_float(), ty),
        (_, Subtract, _) => Number::Float(left.as_float() - right.as_float(), ty),
        (_, Multiply, _) => Number::Float(left.as_float() * right.as_float(), ty),
        (_, Divide, _) => Number::Float(left.as_float() / right.as_float(), ty),
        _ => return Err(format!("`{}` needs whole numbers", op.symbol())),
    };
    result.cast(ty, width)
}
