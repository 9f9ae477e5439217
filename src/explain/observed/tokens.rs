//! Numbers and words in pasted text.

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while1};
use nom::character::complete::{char, digit0, digit1, hex_digit1, one_of, satisfy};
use nom::combinator::{not, opt, recognize};
use nom::{IResult, Parser};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Number(&'a str),
    Word(&'a str),
    /// `...`, for what was left out.
    Gap,
    Mark(char),
}

/// Whether the digits at the end of `arg0` belong to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    WithDigits,
    LettersOnly,
}

pub fn tokens(text: &str, words: Words) -> Vec<Token<'_>> {
    let is_in_word =
        |c: char| c.is_alphabetic() || c == '_' || words == Words::WithDigits && c.is_ascii_digit();
    let mut token = alt((
        alt((tag("..."), tag("\u{2026}"))).map(|_| Token::Gap),
        number.map(Token::Number),
        take_while1(is_in_word).map(Token::Word),
        satisfy(|_| true).map(Token::Mark),
    ));
    let (mut rest, mut all) = (text, Vec::new());
    while let Ok((after, one)) = token.parse(rest.trim_start()) {
        rest = after;
        all.push(one);
    }
    all
}

fn number(text: &str) -> IResult<&str, &str> {
    let sign = || opt(one_of("+-"));
    let fraction = (not(tag("...")), char('.'), digit0);
    let decimal = (digit1, opt(fraction), opt((one_of("eE"), sign(), digit1)));
    let special =
        (alt((tag_no_case("nan"), tag_no_case("inf"))), not(satisfy(char::is_alphabetic)));
    let magnitude =
        alt((recognize((tag_no_case("0x"), hex_digit1)), recognize(decimal), recognize(special)));
    recognize((sign(), magnitude)).parse(text)
}

/// Of a [`Token::Number`], if it is whole and written as such.
pub fn integer(text: &str) -> Option<i128> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

pub fn float(text: &str) -> f64 {
    text.parse().ok().or(integer(text).map(|whole| whole as f64)).unwrap_or(f64::NAN)
}

/// Whether rounding on a GPU could account for the difference, where sums of the size of `scale`
/// may have cancelled. It is generous, since only what it refuses can become a proof.
pub fn is_near(one: f64, other: f64, scale: f64) -> bool {
    const TOLERANCE: f64 = 1e-3;
    (one - other).abs() <= TOLERANCE * other.abs().max(scale)
}
