//! The expressions of `print`, `watch` and conditions: C without assignments or calls.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while, take_while1};
use nom::character::complete::{char, hex_digit1, one_of, satisfy, space0};
use nom::combinator::{cut, map_opt, not, opt, recognize};
use nom::multi::many0_count;
use nom::number::complete::recognize_float;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::Ty;
use crate::error::{Error, Result};
use crate::ptx::Type;

/// It bounds the depth of recursion.
const MOST_BYTES: usize = 400;

#[derive(Clone, Debug)]
pub enum Expression {
    Number(u64, Type),
    Name(String),
    /// One of `- ! ~ * &`.
    Unary(char, Box<Self>),
    Binary(Operator, Box<[Self; 2]>),
    Cast(Ty, Box<Self>),
    Index(Box<[Self; 2]>),
    Member(Box<Self>, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Operator {
    Or, And, BitOr, BitXor, BitAnd,
    Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual,
    ShiftLeft, ShiftRight,
    /// gdb's `first@count`.
    Repeat,
    Add, Subtract, Multiply, Divide, Remainder,
}

/// With their precedence, and each before those that it begins with.
#[rustfmt::skip]
const OPERATORS: [(&str, Operator, u8); 19] = {
    use Operator::*;
    [
        ("||", Or, 1), ("&&", And, 2), ("|", BitOr, 3), ("^", BitXor, 4), ("&", BitAnd, 5),
        ("==", Equal, 6), ("!=", NotEqual, 6), ("<<", ShiftLeft, 8), (">>", ShiftRight, 8),
        ("<=", LessOrEqual, 7), (">=", GreaterOrEqual, 7), ("<", Less, 7), (">", Greater, 7),
        ("@", Repeat, 9), ("+", Add, 10), ("-", Subtract, 10),
        ("*", Multiply, 11), ("/", Divide, 11), ("%", Remainder, 11),
    ]
};

type Parsed<'a, T = Expression> = IResult<&'a str, T>;

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MOST_BYTES {
            return Err(Error::new(format!("an expression has at most {MOST_BYTES} characters")));
        }
        let rest = match binary(text, 0) {
            Ok((rest, expression)) if rest.trim().is_empty() => return Ok(expression),
            Ok((rest, _)) => rest.trim(),
            Err(nom::Err::Error(error) | nom::Err::Failure(error)) => error.input.trim(),
            Err(nom::Err::Incomplete(_)) => "",
        };
        Err(match rest {
            "" if text.trim().is_empty() => Error::new("an expression is needed"),
            "" => Error::new(format!("`{text}` ends too soon")),
            _ if rest.starts_with('=') => {
                Error::new("a value cannot be changed").with_help("compare with `==`")
            }
            _ => Error::new(format!("cannot read `{text}` from `{rest}` on")),
        })
    }
}

fn symbol<'a>(
    symbol: char,
) -> impl Parser<&'a str, Output = char, Error = nom::error::Error<&'a str>> {
    preceded(space0, char(symbol))
}

fn binary(input: &str, weakest: u8) -> Parsed<'_> {
    let (mut input, mut left) = unary(input)?;
    loop {
        let rest = input.trim_start();
        match OPERATORS.iter().find(|(spelling, ..)| rest.starts_with(spelling)) {
            Some(&(spelling, operator, precedence)) if precedence > weakest => {
                let (rest, right) = binary(&rest[spelling.len()..], precedence)?;
                (input, left) = (rest, Expression::Binary(operator, Box::new([left, right])));
            }
            _ => return Ok((input, left)),
        }
    }
}

fn whole(input: &str) -> Parsed<'_> {
    binary(input, 0)
}

fn unary(input: &str) -> Parsed<'_> {
    let prefixed = (one_of("-!~*&"), cut(unary)).map(|(sign, e)| Expression::Unary(sign, e.into()));
    let cast = (cast, unary).map(|(ty, operand)| Expression::Cast(ty, operand.into()));
    preceded(space0, alt((prefixed, cast, postfix))).parse(input)
}

fn cast(input: &str) -> Parsed<'_, Ty> {
    let words = take_while1(|c: char| is_word(c) || c == ' ');
    let ty = (map_opt(words, |words: &str| Ty::named(words.trim())), many0_count(symbol('*')));
    let ty = ty.map(|(ty, stars)| (0..stars).fold(ty, |ty, _| Ty::pointer_to(ty)));
    delimited(char('('), ty, symbol(')')).parse(input)
}

fn postfix(input: &str) -> Parsed<'_> {
    let name = name.map(|name| Expression::Name(name.to_owned()));
    let group = preceded(char('('), cut((whole, symbol(')')))).map(|(inner, _)| inner);
    let (mut input, mut value) = alt((group, name, number)).parse(input)?;
    loop {
        let mut index = opt(preceded(symbol('['), cut((whole, symbol(']')))));
        let mut member =
            opt(preceded((space0, alt((tag("."), tag("->")))), cut(take_while1(is_word))));
        (input, value) = if let (rest, Some((index, _))) = index.parse(input)? {
            (rest, Expression::Index(Box::new([value, index])))
        } else if let (rest, Some(member)) = member.parse(input)? {
            (rest, Expression::Member(value.into(), member.to_owned()))
        } else {
            return Ok((input, value));
        };
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

fn name(input: &str) -> Parsed<'_, &str> {
    let first = satisfy(|c| c == '%' || is_word(c) && !c.is_ascii_digit());
    recognize((first, take_while(is_word))).parse(input)
}

fn number(input: &str) -> Parsed<'_> {
    let suffix = || take_while(|c| matches!(c, 'u' | 'U' | 'l' | 'L' | 'f' | 'F'));
    let hex = map_opt(preceded(tag("0x"), (hex_digit1, suffix())), |(digits, suffix)| {
        Some(integer(u64::from_str_radix(digits, 16).ok()?, suffix, true))
    });
    let decimal = map_opt((recognize_float, suffix()), |(digits, suffix): (&str, &str)| {
        Some(match digits.parse() {
            _ if suffix.contains(['f', 'F']) => {
                Expression::Number(digits.parse::<f32>().ok()?.to_bits().into(), Type::F32)
            }
            Ok(_) if digits.starts_with('0') => {
                integer(u64::from_str_radix(digits, 8).ok()?, suffix, true)
            }
            Ok(value) => integer(value, suffix, false),
            Err(_) => Expression::Number(digits.parse::<f64>().ok()?.to_bits(), Type::F64),
        })
    });
    preceded(not(char('+')), alt((hex, decimal))).parse(input)
}

/// With the type that C gives it, which for a hexadecimal or octal one may be unsigned unasked.
fn integer(value: u64, suffix: &str, is_hex_or_octal: bool) -> Expression {
    let (is_unsigned, is_long) = (suffix.contains(['u', 'U']), suffix.contains(['l', 'L']));
    let ty = match () {
        () if !is_long && !is_unsigned && i32::try_from(value).is_ok() => Type::S32,
        () if !is_long && (is_unsigned || is_hex_or_octal) && u32::try_from(value).is_ok() => {
            Type::U32
        }
        () if !is_unsigned && i64::try_from(value).is_ok() => Type::S64,
        () => Type::U64,
    };
    Expression::Number(value, ty)
}
