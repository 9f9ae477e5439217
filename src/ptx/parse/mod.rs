//! The grammar of PTX, as nom parsers over bytes.
//!
//! Every rule skips the blanks before it, chooses by the next byte and never backtracks, so the
//! first failure is the one to report.

mod constant;
mod declaration;
mod dwarf;
mod failure;
mod function;
mod instruction;
mod module;
#[cfg(test)]
mod tests;
mod token;

use self::failure::invalid;
use super::ast::Module;
use super::{Source, Span};
use crate::error::{Error, Result};

/// What is left of the text.
type Input<'a> = &'a [u8];
type Parsed<'a, T> = nom::IResult<Input<'a>, T, failure::Failure>;

/// Brackets, braces and unary operators recurse, so their depth is bounded to spare the stack.
const MAX_DEPTH: u32 = 100;
const TOO_DEEP: &str = "this is nested too deeply";

/// Parses one module, or reports its first syntax error.
pub fn parse(source: Source) -> Result<Module> {
    if u32::try_from(source.text().len()).is_err() {
        let message = format!("{} is too large: a PTX module must be under 4 GiB", source.name);
        return Err(Error::new(message));
    }
    let grammar = Grammar { text: source.text(), depth: 0 };
    match grammar.module(source.text().as_bytes()) {
        Ok((_, module)) => Ok(Module { source, ..module }),
        Err(failure) => Err(failure::explain(failure, &source)),
    }
}

/// What rules need beside their input: the whole text, to make spans, and how deep they are.
#[derive(Clone, Copy)]
struct Grammar<'a> {
    text: &'a str,
    depth: u32,
}

impl<'a> Grammar<'a> {
    /// The text that was consumed between two inputs.
    fn span(self, from: Input<'a>, to: Input<'a>) -> Span {
        let offset = |rest: Input| (self.text.len() - rest.len()) as u32;
        Span { start: offset(from), end: offset(to) }
    }

    fn slice(self, span: Span) -> &'a str {
        &self.text[span.start as usize..span.end as usize]
    }

    fn deeper(self, input: Input<'a>) -> Result<Self, nom::Err<failure::Failure>> {
        if self.depth == MAX_DEPTH {
            return Err(invalid(input, TOO_DEEP));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}
