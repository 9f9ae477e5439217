//! Works expressions out by C's rules. An untyped register counts as signed.

use half::{bf16, f16};

use super::parse::Operator;
use super::types::Member;
use super::{Expression, Scene, Ty, Value};
use crate::check::finding::Scalar;
use crate::error::{Error, Result};
use crate::ptx::Type;
use crate::suggest;

/// More base classes and anonymous unions than any real record has. In bad DWARF they have no end.
const MOST_SEARCHED: u32 = 1000;

/// A value after C's promotions.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i128, Type),
    Float(f64, Type),
}

impl Number {
    fn new(bits: u64, ty: Type) -> Self {
        if let Some(value) = (Scalar { ty, bits }).as_float() {
            return Self::Float(value, if ty == Type::F64 { ty } else { Type::F32 });
        }
        match ty {
            Type::B32 => Self::new(bits, Type::S32),
            Type::B64 => Self::new(bits, Type::S64),
            _ => Self::Integer(wrap(bits.into(), ty), if ty.bytes() < 4 { Type::S32 } else { ty }),
        }
    }

    fn float(self) -> f64 {
        match self {
            Self::Integer(value, _) => value as f64,
            Self::Float(value, _) => value,
        }
    }

    fn bits_as(self, ty: Type) -> u64 {
        match (ty, self) {
            (Type::F16, _) => f16::from_f64(self.float()).to_bits().into(),
            (Type::Bf16, _) => bf16::from_f64(self.float()).to_bits().into(),
            (Type::F32 | Type::Tf32, _) => (self.float() as f32).to_bits().into(),
            (Type::F64, _) => self.float().to_bits(),
            (_, Self::Integer(value, _)) => value as u64,
            (_, Self::Float(value, _)) => value as i128 as u64,
        }
    }

    fn value(self) -> Value {
        let (Self::Integer(_, ty) | Self::Float(_, ty)) = self;
        Value::of_bits(self.bits_as(ty), Ty::Scalar(ty))
    }
}

fn wrap(value: i128, ty: Type) -> i128 {
    let unused = 128 - ty.bits().min(64);
    if ty.is_signed() {
        value << unused >> unused
    } else {
        ((value as u128) << unused >> unused) as i128
    }
}

fn truth(holds: bool) -> Value {
    Value::of_bits(holds.into(), Ty::Bool)
}

impl Scene<'_> {
    pub fn holds(&self, condition: &Expression) -> Result<bool> {
        Ok(self.number(&self.evaluate(condition)?)?.float() != 0.0)
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Number(bits, ty) => Ok(Value::of_bits(*bits, Ty::Scalar(*ty))),
            Expression::Name(name) => self.lookup(name),
            Expression::Unary('!', operand) => Ok(truth(!self.holds(operand)?)),
            Expression::Unary(sign, operand) => self.unary(*sign, &self.evaluate(operand)?),
            Expression::Binary(Operator::And, both) => {
                Ok(truth(self.holds(&both[0])? && self.holds(&both[1])?))
            }
            Expression::Binary(Operator::Or, both) => {
                Ok(truth(self.holds(&both[0])? || self.holds(&both[1])?))
            }
            Expression::Binary(operator, both) => {
                self.binary(*operator, &self.evaluate(&both[0])?, &self.evaluate(&both[1])?)
            }
            Expression::Cast(Ty::Bool, operand) => Ok(truth(self.holds(operand)?)),
            Expression::Cast(ty, operand) => {
                let number = self.number(&self.evaluate(operand)?)?;
                Ok(Value::of_bits(number.bits_as(ty.scalar().unwrap_or(Type::U64)), ty.clone()))
            }
            Expression::Index(both) => {
                self.index(&self.evaluate(&both[0])?, &self.evaluate(&both[1])?)
            }
            Expression::Member(whole, name) => self.member(self.evaluate(whole)?, name),
        }
    }

    /// An array or a pointer gives its generic address.
    pub(super) fn number(&self, value: &Value) -> Result<Number> {
        match (&value.ty, value.address()) {
            (Ty::Array(..), Some(address)) => Ok(Number::new(address, Type::U64)),
            (Ty::Pointer(_), _) => {
                Ok(Number::new(self.pointee(value)?.address().unwrap_or(0), Type::U64))
            }
            _ => self.scalar(value).map(|scalar| Number::new(scalar.bits, scalar.ty)),
        }
    }

    pub fn integer(&self, value: &Value) -> Result<i64> {
        match self.number(value)? {
            Number::Integer(value, _) => Ok(value as i64),
            Number::Float(..) => {
                Err(Error::new(format!("an integer is needed, not `{}`", value.ty)))
            }
        }
    }

    /// What a pointer points to, or an array's first element.
    pub fn pointee(&self, value: &Value) -> Result<Value> {
        match &value.ty {
            Ty::Array(element, _) => Ok(value.part(0, Ty::clone(element))),
            Ty::Pointer(pointer) => {
                let bits = self.scalar(value)?.bits;
                let width = self.memory.width();
                let window = pointer.window.filter(|_| width.window_of(bits).is_none());
                let address = bits.wrapping_add(window.map_or(0, |window| width.base(window)));
                Ok(Value::at(address, pointer.target.clone()))
            }
            ty => Err(Error::new(format!("`{ty}` is not a pointer or an array"))
                .with_help("cast an address, as in `*(float*)%rd1`")),
        }
    }

    fn unary(&self, sign: char, operand: &Value) -> Result<Value> {
        match sign {
            '*' => self.pointee(operand),
            '&' => {
                let address = operand
                    .address()
                    .ok_or_else(|| Error::new("only what is in memory has an address"))?;
                Ok(Value::of_bits(address, Ty::pointer_to(operand.ty.clone())))
            }
            _ => match (sign, self.number(operand)?) {
                ('-', Number::Float(value, ty)) => Ok(Number::Float(-value, ty).value()),
                ('-', Number::Integer(value, ty)) => Ok(Number::Integer(-value, ty).value()),
                (_, Number::Integer(value, ty)) => Ok(Number::Integer(!value, ty).value()),
                (_, Number::Float(..)) => Err(Error::new("`~` needs an integer")),
            },
        }
    }

    fn index(&self, whole: &Value, index: &Value) -> Result<Value> {
        let (first, index) = (self.pointee(whole)?, self.integer(index)?);
        if let Ty::Array(_, count @ 1..) = whole.ty
            && !(0..i64::from(count)).contains(&index)
        {
            return Err(Error::new(format!("index {index} is outside `{}`", whole.ty)));
        }
        Ok(first.part(index.wrapping_mul(first.ty.size().into()), first.ty.clone()))
    }

    fn member(&self, whole: Value, name: &str) -> Result<Value> {
        let whole = if let Ty::Pointer(_) = whole.ty { self.pointee(&whole)? } else { whole };
        let Some((offset, member)) = find_member(&whole.ty, name, &mut { MOST_SEARCHED }) else {
            let known = members(&whole.ty).iter().map(|member| &*member.name);
            return Err(Error::new(format!("`{}` has no member `{name}`", whole.ty))
                .with_help(suggest::instead_of(name, "members", known.filter(|n| !n.is_empty()))));
        };
        self.field(&whole.part(offset, whole.ty.clone()), member)
    }

    pub(super) fn field(&self, record: &Value, member: &Member) -> Result<Value> {
        let value = record.part(member.offset.into(), member.ty.clone());
        let Some((lowest, width)) = member.bits else { return self.through_reference(value) };
        let scalar = self.scalar(&value)?;
        let raised = scalar.bits << (64 - lowest - width);
        let signed = (raised as i64 >> (64 - width)) as u64;
        Ok(Value::of_bits(
            if scalar.ty.is_signed() { signed } else { raised >> (64 - width) },
            value.ty,
        ))
    }

    pub(super) fn through_reference(&self, value: Value) -> Result<Value> {
        match &value.ty {
            Ty::Pointer(pointer) if pointer.is_reference => self.pointee(&value),
            _ => Ok(value),
        }
    }

    fn binary(&self, operator: Operator, left: &Value, right: &Value) -> Result<Value> {
        let points = |value: &Value| matches!(value.ty, Ty::Pointer(_) | Ty::Array(..));
        match operator {
            Operator::Repeat => {
                let count =
                    u32::try_from(self.integer(right)?).ok().filter(|_| left.address().is_some());
                let count = count
                    .ok_or_else(|| Error::new("`@` needs something in memory, and a count"))?;
                Ok(left.part(0, Ty::Array(left.ty.clone().into(), count)))
            }
            Operator::Add if points(right) && !points(left) => self.binary(operator, right, left),
            Operator::Add | Operator::Subtract if points(left) => {
                let first = self.pointee(left)?;
                let (start, size) = (self.integer(left)?, i64::from(first.ty.size().max(1)));
                let (other, sign) =
                    (self.integer(right)?, if operator == Operator::Add { 1 } else { -1 });
                Ok(if points(right) {
                    Value::of_bits((start.wrapping_sub(other) / size) as u64, Ty::Scalar(Type::S64))
                } else {
                    Value::of_bits(
                        start.wrapping_add(other.wrapping_mul(sign * size)) as u64,
                        Ty::pointer_to(first.ty),
                    )
                })
            }
            _ => match (self.number(left)?, self.number(right)?) {
                (Number::Integer(a, a_ty), Number::Integer(b, b_ty)) => {
                    let is_shift = matches!(operator, Operator::ShiftLeft | Operator::ShiftRight);
                    let rank = |ty: Type| (ty.bytes(), !ty.is_signed());
                    let ty = if is_shift || rank(a_ty) >= rank(b_ty) { a_ty } else { b_ty };
                    integers(operator, wrap(a, ty), wrap(b, ty), ty)
                }
                (a, b) => {
                    let is_double = [a, b].iter().any(|n| matches!(n, Number::Float(_, Type::F64)));
                    floats(
                        operator,
                        a.float(),
                        b.float(),
                        if is_double { Type::F64 } else { Type::F32 },
                    )
                }
            },
        }
    }
}

pub(super) fn members(ty: &Ty) -> &[Member] {
    match ty {
        Ty::Record(record) => record.members.get().map_or(&[], Vec::as_slice),
        _ => &[],
    }
}

/// With the offset of the record that holds it directly.
fn find_member<'a>(ty: &'a Ty, name: &str, room: &mut u32) -> Option<(i64, &'a Member)> {
    let own = members(ty).iter().find(|member| member.name == name).map(|member| (0, member));
    let mut unnamed = members(ty).iter().filter(|m| m.name.is_empty());
    own.or_else(|| {
        unnamed.find_map(|outer| {
            *room = room.checked_sub(1)?;
            let (offset, member) = find_member(&outer.ty, name, room)?;
            Some((offset + i64::from(outer.offset), member))
        })
    })
}

fn compare(operator: Operator, order: Option<std::cmp::Ordering>) -> Result<Value> {
    Ok(truth(match operator {
        Operator::Equal => order.is_some_and(|order| order.is_eq()),
        Operator::NotEqual => order.is_none_or(|order| order.is_ne()),
        Operator::Less => order.is_some_and(|order| order.is_lt()),
        Operator::LessOrEqual => order.is_some_and(|order| order.is_le()),
        Operator::Greater => order.is_some_and(|order| order.is_gt()),
        Operator::GreaterOrEqual => order.is_some_and(|order| order.is_ge()),
        _ => return Err(Error::new("that operator needs integers")),
    }))
}

fn integers(operator: Operator, a: i128, b: i128, ty: Type) -> Result<Value> {
    let by_zero = || Error::new("division by zero");
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a.wrapping_mul(b),
        Operator::Divide => a.checked_div(b).ok_or_else(by_zero)?,
        Operator::Remainder => a.checked_rem(b).ok_or_else(by_zero)?,
        Operator::BitAnd => a & b,
        Operator::BitOr => a | b,
        Operator::BitXor => a ^ b,
        Operator::ShiftLeft => a << b.clamp(0, 64),
        Operator::ShiftRight => a >> b.clamp(0, 64),
        _ => return compare(operator, Some(a.cmp(&b))),
    };
    Ok(Number::Integer(result, ty).value())
}

fn floats(operator: Operator, a: f64, b: f64, ty: Type) -> Result<Value> {
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => return compare(operator, a.partial_cmp(&b)),
    };
    Ok(Number::Float(result, ty).value())
}
