//! Why parsing stopped, and how to tell the user.

use nom::error::{ErrorKind, ParseError};

use super::Input;
use super::token::{blanks, is_name_byte, take_while};
use crate::error::Error;
use crate::ptx::{Source, Span};

/// Enough to recognise a word, and not a whole line of rubbish.
const LONGEST_QUOTE: usize = 40;

#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// How many bytes of the text were left.
    remaining: usize,
    problem: Problem,
}

#[derive(Clone, Copy, Debug)]
enum Problem {
    /// What should have come next.
    Expected(&'static str),
    /// A whole message, about something well-formed.
    Invalid(&'static str),
}

impl<'a> ParseError<Input<'a>> for Failure {
    fn from_error_kind(input: Input<'a>, _: ErrorKind) -> Self {
        Self { remaining: input.len(), problem: Problem::Expected("something else") }
    }

    fn append(_: Input<'a>, _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

pub fn expected(input: Input, what: &'static str) -> nom::Err<Failure> {
    nom::Err::Error(Failure { remaining: input.len(), problem: Problem::Expected(what) })
}

pub fn invalid(input: Input, message: &'static str) -> nom::Err<Failure> {
    nom::Err::Failure(Failure { remaining: input.len(), problem: Problem::Invalid(message) })
}

pub fn explain(failure: nom::Err<Failure>, source: &Source) -> Error {
    let (nom::Err::Error(failure) | nom::Err::Failure(failure)) = failure else {
        unreachable!("no rule is a streaming parser");
    };
    let text = source.text();
    let stop = text.len() - failure.remaining;
    let start = text.len() - blanks(&text.as_bytes()[stop..]).len();
    let found = next_token(&text[start..]);
    let at = |start: usize, end: usize, message: String| {
        source.error(Span { start: start as u32, end: end as u32 }, message)
    };
    let at_found = |message: String| at(start, start + found.len(), message);

    if is_sass(text) {
        return at_found("this is SASS, a GPU's machine code, and not PTX".into()).with_help(
            "get the PTX with `nvcc -ptx` or `cuobjdump -ptx`, or give ptxray the binary",
        );
    }
    if text.trim().is_empty() {
        return Error::new(format!("{} is empty", source.name));
    }
    if ["Fatbin ptx code:", "Fatbin elf code:"].iter().any(|banner| banner.starts_with(text.trim()))
    {
        return at_found(
            "the file ends too soon: it is a dump, truncated in its first line".into(),
        );
    }
    // Tools end their last line, so a fault in a last line that just stops is a cut.
    let last_line_stops = !text[start..].contains('\n') && !text.ends_with(['}', ';']);
    if start == text.len() || (last_line_stops && text[..start].contains(".version")) {
        let end = text.trim_end().len();
        let message = match failure.problem {
            Problem::Expected(what) => format!("the file ends too soon: expected {what}"),
            Problem::Invalid(message) => format!("the file ends too soon: {message}"),
        };
        return at(start.min(end), end, message)
            .with_help("it looks truncated; check that it was written or copied whole");
    }
    let what = match failure.problem {
        Problem::Invalid(message) => return at_found(message.into()),
        Problem::Expected(what) => what,
    };
    if text[start..].starts_with("/*") {
        return at(start, start + 2, "this comment is never closed; is the file truncated?".into());
    }
    let message = format!("expected {what}, found `{}`", found.escape_debug());
    if what.contains(".version") && ["__global__", "__device__"].iter().any(|w| text.contains(w)) {
        return at_found(message)
            .with_help("this is CUDA C++; it is built from a file named `.cu`");
    }
    if found == "#" {
        return at_found(message).with_help("run the C preprocessor first: `cpp -P FILE`");
    }
    // A missing semicolon belongs to the line that lacks it, and not to the next statement.
    if what.contains("`;`") && text[stop..start].contains('\n') {
        return at(stop, stop, message);
    }
    at_found(message)
}

/// A word with its leading dot, or else one character.
fn next_token(text: &str) -> &str {
    let first = text.ceil_char_boundary(1);
    match text.as_bytes() {
        [byte, rest @ ..] if is_name_byte(*byte) || matches!(byte, b'.' | b'%') => {
            &text[..first + take_while(rest, is_name_byte).1.len().min(LONGEST_QUOTE)]
        }
        _ => &text[..first],
    }
}

/// Disassemblers put each instruction's address in a comment, and have no `.version`.
pub fn is_sass(text: &str) -> bool {
    !text.contains(".version")
        && ["/*0000*/", "/*0008*/", "/*0010*/"].iter().any(|a| text.contains(a))
}
