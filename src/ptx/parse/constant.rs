//! Literals and constant expressions, folded by the rules of the PTX manual's section 4.5.

use std::cmp::Ordering;

use nom::Parser;
use nom::sequence::{preceded, terminated};

use super::failure::{expected, invalid};
use super::token::{after, after_keyword, blanks, is_name_byte, starts_name, symbol, take_while};
use super::{Grammar, Input, Parsed};
use crate::ptx::ast::Number;

const WARP_SIZE_NAME: &str = "WARP_SZ";
const WARP_SIZE: u64 = 32;
const NEEDS_INTEGERS: &str = "this operator needs integers";

#[derive(Clone, Copy)]
enum Value {
    Integer { bits: u64, signed: bool },
    Single(u32),
    Double(f64),
}

impl Value {
    fn truth(holds: bool) -> Self {
        Self::Integer { bits: holds.into(), signed: true }
    }
}

#[derive(Clone, Copy)]
#[rustfmt::skip]
enum Operator {
    Multiply, Divide, Remainder, Add, Subtract, ShiftLeft, ShiftRight,
    Less, Greater, AtMost, AtLeast, Equal, Unequal,
    And, Xor, Or, Both, Either,
}

/// The operator that starts the input, what follows it, and how tightly it binds.
#[inline]
fn operator(input: Input) -> Option<(Operator, Input, u8)> {
    use Operator::*;
    Some(match input {
        [b'*', rest @ ..] => (Multiply, rest, 10),
        [b'/', b'*', ..] => return None,
        [b'/', rest @ ..] => (Divide, rest, 10),
        [b'%', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_lowercase) => {
            (Remainder, rest, 10)
        }
        [b'+', rest @ ..] => (Add, rest, 9),
        [b'-', rest @ ..] => (Subtract, rest, 9),
        [b'<', b'<', rest @ ..] => (ShiftLeft, rest, 8),
        [b'>', b'>', rest @ ..] => (ShiftRight, rest, 8),
        [b'<', b'=', rest @ ..] => (AtMost, rest, 7),
        [b'>', b'=', rest @ ..] => (AtLeast, rest, 7),
        [b'<', rest @ ..] => (Less, rest, 7),
        [b'>', rest @ ..] => (Greater, rest, 7),
        [b'=', b'=', rest @ ..] => (Equal, rest, 6),
        [b'!', b'=', rest @ ..] => (Unequal, rest, 6),
        [b'&', b'&', rest @ ..] => (Both, rest, 2),
        [b'|', b'|', rest @ ..] => (Either, rest, 1),
        [b'&', rest @ ..] => (And, rest, 5),
        [b'^', rest @ ..] => (Xor, rest, 4),
        [b'|', rest @ ..] => (Or, rest, 3),
        _ => return None,
    })
}

impl Operator {
    fn apply(self, left: Value, right: Value) -> Result<Value, &'static str> {
        use Value::*;
        match (left, right) {
            (Integer { bits: a, signed }, Integer { bits: b, signed: other }) => {
                self.on_integers(a, b, signed, signed && other)
            }
            (Double(a), Double(b)) => self.on_floats(a, b),
            (Single(_), _) | (_, Single(_)) => {
                Err("a `0f` literal cannot be part of an expression")
            }
            _ => Err("a constant expression cannot mix integers with floating-point numbers"),
        }
    }

    fn on_integers(
        self,
        a: u64,
        b: u64,
        a_signed: bool,
        signed: bool,
    ) -> Result<Value, &'static str> {
        use Operator::*;
        let (bits, signed) = match self {
            Divide | Remainder if b == 0 => return Err("this divides by zero"),
            Multiply => (a.wrapping_mul(b), signed),
            Divide if signed => ((a as i64).wrapping_div(b as i64) as u64, true),
            Divide => (a / b, false),
            Remainder => (a % b, false),
            Add => (a.wrapping_add(b), signed),
            Subtract => (a.wrapping_sub(b), signed),
            ShiftLeft => (a.wrapping_shl(b as u32), a_signed),
            ShiftRight if a_signed => ((a as i64).wrapping_shr(b as u32) as u64, true),
            ShiftRight => (a.wrapping_shr(b as u32), false),
            And => (a & b, signed),
            Xor => (a ^ b, signed),
            Or => (a | b, signed),
            Both => return Ok(Value::truth(a != 0 && b != 0)),
            Either => return Ok(Value::truth(a != 0 || b != 0)),
            _ if signed => return self.on_order(Some((a as i64).cmp(&(b as i64)))),
            _ => return self.on_order(Some(a.cmp(&b))),
        };
        Ok(Value::Integer { bits, signed })
    }

    fn on_floats(self, a: f64, b: f64) -> Result<Value, &'static str> {
        Ok(Value::Double(match self {
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Add => a + b,
            Self::Subtract => a - b,
            _ => return self.on_order(a.partial_cmp(&b)),
        }))
    }

    fn on_order(self, order: Option<Ordering>) -> Result<Value, &'static str> {
        Ok(Value::truth(match self {
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
            Self::Equal => order == Some(Ordering::Equal),
            Self::Unequal => order != Some(Ordering::Equal),
            _ => return Err(NEEDS_INTEGERS),
        }))
    }
}

fn apply_sign(sign: u8, value: Value) -> Option<Value> {
    use Value::*;
    Some(match (sign, value) {
        (b'+', _) => value,
        (b'-', Integer { bits, signed }) => Integer { bits: bits.wrapping_neg(), signed },
        (b'-', Single(bits)) => Single(bits ^ 1 << 31),
        (b'-', Double(value)) => Double(-value),
        (b'!', Integer { bits, .. }) => Value::truth(bits == 0),
        (b'~', Integer { bits, .. }) => Integer { bits: !bits, signed: false },
        _ => return None,
    })
}

fn choose(condition: Value, yes: Value, no: Value) -> Result<Value, &'static str> {
    use Value::*;
    let Integer { bits: condition, .. } = condition else {
        return Err("the condition of `?` must be an integer");
    };
    match (yes, no) {
        // The manual converts both to one signedness, but ptxas keeps that of the one chosen.
        (Integer { .. }, Integer { .. }) | (Double(_), Double(_)) => {
            Ok(if condition != 0 { yes } else { no })
        }
        _ => Err("the choices of `?` must both be integers or both be floating-point numbers"),
    }
}

impl<'a> Grammar<'a> {
    #[inline]
    pub(super) fn constant(self, input: Input<'a>) -> Parsed<'a, Number> {
        if let Some((rest, value)) = lone_decimal(input) {
            return Ok((rest, Number::Integer(value)));
        }
        let (rest, value) = self.conditional(input)?;
        let number = match value {
            Value::Integer { bits, .. } => Number::Integer(bits),
            Value::Single(bits) => Number::Single(bits),
            Value::Double(value) => Number::Double(value.to_bits()),
        };
        Ok((rest, number))
    }

    pub(super) fn integer_constant(self, input: Input<'a>) -> Parsed<'a, u64> {
        if let Some(found) = lone_decimal(input) {
            return Ok(found);
        }
        match self.conditional(input)? {
            (rest, Value::Integer { bits, .. }) => Ok((rest, bits)),
            _ => Err(invalid(input, "this must be an integer")),
        }
    }

    /// `+ 8`, `+ -8` or `- 8` after a name, if there is one.
    #[inline]
    pub(super) fn offset(self, input: Input<'a>) -> Parsed<'a, Option<i64>> {
        let (rest, bits) = match blanks(input) {
            [b'+', rest @ ..] => self.integer_constant(rest)?,
            [b'-', ..] => self.integer_constant(input)?,
            _ => return Ok((input, None)),
        };
        Ok((rest, Some(bits as i64)))
    }

    fn conditional(self, input: Input<'a>) -> Parsed<'a, Value> {
        let (input, condition) = self.binary(input, 0)?;
        let Some(rest) = after(b'?', input) else { return Ok((input, condition)) };
        let inner = self.deeper(input)?;
        let choice = |input| inner.conditional(input);
        let (rest, (yes, no)) =
            (choice, preceded(symbol(b':', "`:`"), choice)).parse_complete(rest)?;
        Ok((rest, choose(condition, yes, no).map_err(|message| invalid(input, message))?))
    }

    /// Folds the operators that bind tighter than `floor`.
    fn binary(self, input: Input<'a>, floor: u8) -> Parsed<'a, Value> {
        let (mut input, mut left) = self.unary(input)?;
        while let Some((operator, rest, power)) = operator(blanks(input))
            && power > floor
        {
            let (rest, right) = self.binary(rest, power)?;
            left = operator.apply(left, right).map_err(|message| invalid(input, message))?;
            input = rest;
        }
        Ok((input, left))
    }

    fn unary(self, input: Input<'a>) -> Parsed<'a, Value> {
        match blanks(input) {
            start @ ([b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) => literal(start),
            [sign @ (b'+' | b'-' | b'!' | b'~'), rest @ ..] => {
                let (rest, value) = self.deeper(input)?.unary(rest)?;
                Ok((rest, apply_sign(*sign, value).ok_or_else(|| invalid(input, NEEDS_INTEGERS))?))
            }
            [b'(', rest @ ..] => self.deeper(input)?.cast_or_group(rest),
            _ => match after_keyword(WARP_SIZE_NAME, input) {
                Some(rest) => Ok((rest, Value::Integer { bits: WARP_SIZE, signed: true })),
                None => Err(expected(input, "a number")),
            },
        }
    }

    /// What follows an opening parenthesis.
    fn cast_or_group(self, input: Input<'a>) -> Parsed<'a, Value> {
        let close = symbol(b')', "`)`");
        let (rest, signed) = match (after_keyword(".s64", input), after_keyword(".u64", input)) {
            (Some(rest), _) => (rest, true),
            (_, Some(rest)) => (rest, false),
            _ => return terminated(|input| self.conditional(input), close).parse_complete(input),
        };
        match self.unary(close(rest)?.0)? {
            (rest, Value::Integer { bits, .. }) => Ok((rest, Value::Integer { bits, signed })),
            _ => Err(invalid(input, "only integers can be cast")),
        }
    }
}

/// A decimal that is too short to overflow. Nearly every number is one, so it has a quick path.
#[inline(always)]
pub fn short_decimal(input: Input) -> Option<(Input, u64)> {
    let (mut rest, mut value) = match input {
        [b'0', b'0'..=b'9', ..] => return None,
        [digit @ b'0'..=b'9', rest @ ..] => (rest, u64::from(digit - b'0')),
        _ => return None,
    };
    while let [digit @ b'0'..=b'9', tail @ ..] = rest {
        if value >= 10u64.pow(17) {
            return None;
        }
        (rest, value) = (tail, 10 * value + u64::from(digit - b'0'));
    }
    Some((rest, value))
}

/// A short decimal that is the whole of an expression.
#[inline(always)]
pub fn lone_decimal(input: Input) -> Option<(Input, u64)> {
    short_decimal(input).filter(|(rest, _)| matches!(rest, [b',' | b';' | b']' | b'}', ..]))
}

/// An integer literal with no sign or operator, as directives take them.
#[inline(always)]
pub fn integer(input: Input) -> Parsed<u64> {
    if let Some(found @ ([b'\n' | b' ' | b',', ..], _)) = short_decimal(blanks(input)) {
        return Ok(found);
    }
    any_integer(input)
}

fn any_integer(input: Input) -> Parsed<u64> {
    let start = blanks(input);
    if !start.first().is_some_and(u8::is_ascii_digit) {
        return Err(expected(input, "an integer"));
    }
    integer_literal(start).map(|(rest, (bits, _))| (rest, bits))
}

#[inline]
pub fn small_integer(input: Input) -> Parsed<u32> {
    let (rest, value) = integer(input)?;
    Ok((rest, value.try_into().map_err(|_| invalid(input, "this number does not fit in 32 bits"))?))
}

fn literal(input: Input) -> Parsed<Value> {
    match input {
        [b'0', b'f' | b'F', ..] => {
            let (rest, bits) = float_bits(input, 8, "a `0f` literal has 8 hexadecimal digits")?;
            Ok((rest, Value::Single(bits as u32)))
        }
        [b'0', b'd' | b'D', ..] => {
            let (rest, bits) = float_bits(input, 16, "a `0d` literal has 16 hexadecimal digits")?;
            Ok((rest, Value::Double(f64::from_bits(bits))))
        }
        _ if matches!(take_while(input, |b| b.is_ascii_digit()).0, [b'.' | b'e' | b'E', ..]) => {
            let parsed: Parsed<f64> = nom::number::complete::double(input);
            let (rest, value) = parsed.map_err(|_| invalid(input, "this is not a number"))?;
            Ok((rest, Value::Double(value)))
        }
        _ => {
            let (rest, (bits, signed)) = integer_literal(input)?;
            Ok((rest, Value::Integer { bits, signed }))
        }
    }
}

fn float_bits<'a>(input: Input<'a>, length: usize, rule: &'static str) -> Parsed<'a, u64> {
    let (rest, digits) = take_while(&input[2..], is_name_byte);
    match value_of(digits, 16) {
        Some(bits) if digits.len() == length => Ok((rest, bits)),
        _ => Err(invalid(input, rule)),
    }
}

/// The value, and whether it is signed.
#[inline]
fn integer_literal(input: Input) -> Parsed<(u64, bool)> {
    let (rest, word) = take_while(input, is_name_byte);
    let unsuffixed = word.strip_suffix(b"U");
    let value = match unsuffixed.unwrap_or(word) {
        [b'0', b'x' | b'X', digits @ ..] => value_of(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => value_of(digits, 2),
        digits @ [b'0', ..] => value_of(digits, 8),
        digits => value_of(digits, 10),
    };
    let bits = value.ok_or_else(|| invalid(input, "this is not an integer of at most 64 bits"))?;
    Ok((rest, (bits, unsuffixed.is_none() && i64::try_from(bits).is_ok())))
}

#[inline]
fn value_of(digits: &[u8], radix: u32) -> Option<u64> {
    let value = digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    });
    value.filter(|_| !digits.is_empty())
}

/// Whether a name comes next, and not the one constant that looks like a name.
#[inline]
pub fn starts_symbol(input: Input) -> bool {
    starts_name(input) && (input[0] != b'W' || after_keyword(WARP_SIZE_NAME, input).is_none())
}
