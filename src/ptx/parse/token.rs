//! Blanks, punctuation, names, strings and lists.

use nom::Parser;
use nom::multi::separated_list1;

use super::failure::{expected, invalid};
use super::{Grammar, Input, Parsed};
use crate::ptx::Span;

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[byte as usize]
}

#[inline]
pub fn starts_name(input: Input) -> bool {
    matches!(input, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..])
}

/// The rest, and the bytes that were taken.
#[inline(always)]
pub fn take_while<'a>(input: Input<'a>, wanted: impl Fn(u8) -> bool) -> (Input<'a>, &'a [u8]) {
    let length = input.iter().position(|&byte| !wanted(byte)).unwrap_or(input.len());
    (&input[length..], &input[..length])
}

#[inline(always)]
pub fn after_name_bytes(mut input: Input) -> Input {
    // Within a chunk, no byte needs a test for the end of the text.
    while let Some((chunk, rest)) = input.split_first_chunk::<6>() {
        match chunk.iter().position(|&byte| !is_name_byte(byte)) {
            Some(length) => return &input[length..],
            None => input = rest,
        }
    }
    take_while(input, is_name_byte).0
}

/// Skips white space and comments. It stops at a comment that is never closed.
#[inline(always)]
pub fn blanks(mut input: Input) -> Input {
    loop {
        match input {
            [b'0'..=b'~', ..] => return input,
            [b' ' | b'\t' | b'\n', rest @ ..] => input = rest,
            [b'$'..=b'.', ..] => return input,
            _ => match rare_blank(input) {
                Some(rest) => input = rest,
                None => return input,
            },
        }
    }
}

/// The line markers that the C preprocessor leaves count as comments.
#[inline(never)]
fn rare_blank(input: Input) -> Option<Input> {
    match input {
        // A non-breaking space comes with text copied from a web page, and NUL with a C string.
        [b'\t'..=b'\r' | 0, rest @ ..] | [0xc2, 0xa0, rest @ ..] => Some(rest),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|end| &rest[end + 2..]),
        [b'/', b'/', ..] | [b'#', b' ', b'0'..=b'9', ..] => Some(end_of_line(input)),
        _ => input.starts_with(b"#line").then(|| end_of_line(input)),
    }
}

pub fn end_of_line(input: Input) -> Input {
    &input[memchr::memchr(b'\n', input).unwrap_or(input.len())..]
}

/// What follows `byte`, if that comes next.
#[inline(always)]
pub fn after(byte: u8, input: Input) -> Option<Input> {
    match blanks(input) {
        [first, rest @ ..] if *first == byte => Some(rest),
        _ => None,
    }
}

/// One byte of punctuation. `what` names everything that could have stood there.
#[inline]
pub fn symbol<'a>(byte: u8, what: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| after(byte, input).map(|rest| (rest, ())).ok_or_else(|| expected(input, what))
}

/// What follows `word`, if that comes next and whole.
pub fn after_keyword<'a>(word: &str, input: Input<'a>) -> Option<Input<'a>> {
    let rest = blanks(input).strip_prefix(word.as_bytes())?;
    (!rest.first().copied().is_some_and(is_name_byte)).then_some(rest)
}

pub fn keyword<'a>(word: &'static str, what: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| {
        after_keyword(word, input).map(|rest| (rest, ())).ok_or_else(|| expected(input, what))
    }
}

/// The rest and the word of `.word`, if one comes next.
#[inline]
pub fn dotted<'a>(input: Input<'a>) -> Option<(Input<'a>, &'a [u8])> {
    after(b'.', input).map(|rest| take_while(rest, is_name_byte))
}

/// One or more items with commas between. An item must follow each comma.
pub fn commas<'a, T>(
    input: Input<'a>,
    item: impl Fn(Input<'a>) -> Parsed<'a, T>,
) -> Parsed<'a, Vec<T>> {
    separated_list1(symbol(b',', "`,`"), nom::combinator::cut(item)).parse_complete(input)
}

/// Any number of items with commas between, and then the byte `close`.
#[inline]
pub fn list_until<'a, T>(
    close: u8,
    input: Input<'a>,
    item: impl Fn(Input<'a>) -> Parsed<'a, T>,
) -> Parsed<'a, Vec<T>> {
    let mut items = Vec::new();
    let (rest, ()) = each_until(close, input, |input| {
        item(input).map(|(rest, value)| (rest, items.push(value)))
    })?;
    Ok((rest, items))
}

/// The same, for a rule that keeps its items itself.
#[inline(always)]
pub fn each_until<'a>(
    close: u8,
    mut input: Input<'a>,
    mut item: impl FnMut(Input<'a>) -> Parsed<'a, ()>,
) -> Parsed<'a, ()> {
    if let Some(rest) = after(close, input) {
        return Ok((rest, ()));
    }
    loop {
        let (rest, ()) = item(input)?;
        match blanks(rest) {
            // The usual space is cheaper to skip here, where it can be predicted.
            [b',', b' ', rest @ ..] | [b',', rest @ ..] => input = rest,
            [byte, rest @ ..] if *byte == close => return Ok((rest, ())),
            _ => return Err(expected(rest, comma_or(close))),
        }
    }
}

fn comma_or(close: u8) -> &'static str {
    match close {
        b')' => "`,` or `)`",
        b']' => "`,` or `]`",
        b'}' => "`,` or `}`",
        _ => "`,` or `;`",
    }
}

/// A string in double quotes. As in Windows paths, a backslash that escapes nothing stays.
pub fn string(input: Input) -> Parsed<String> {
    let (mut rest, ()) = symbol(b'"', "a string in double quotes")(input)?;
    let mut bytes = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [b'"', tail @ ..] => return Ok((tail, String::from_utf8_lossy(&bytes).into_owned())),
            [] => return Err(expected(rest, "the end of the string")),
            [b'\n', ..] => return Err(invalid(input, "this string is never closed")),
            [b'\\', byte @ (b'\\' | b'"'), tail @ ..] => (*byte, tail),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}

impl<'a> Grammar<'a> {
    /// An identifier. `what` says what it would name.
    pub(super) fn name(self, input: Input<'a>, what: &'static str) -> Parsed<'a, Span> {
        let start = blanks(input);
        if !starts_name(start) {
            return Err(expected(input, what));
        }
        let rest = after_name_bytes(&start[1..]);
        if start[0] == b'%' && rest.len() + 1 == start.len() {
            return Err(expected(input, what));
        }
        Ok((rest, self.span(start, rest)))
    }
}
