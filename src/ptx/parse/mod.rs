//! The grammar of PTX, as nom parsers over bytes.
//!
//! Every rule skips the blanks before it, chooses by the next byte and never backtracks, so the
//! first failure is the one to report. Most statements never reach the rules: see [`usual`].

mod bodies;
mod constant;
mod declaration;
mod dwarf;
mod failure;
mod function;
mod instruction;
mod module;
mod parallel;
mod statements;
#[cfg(test)]
mod tests;
mod token;
mod usual;

use std::sync::PoisonError;

use self::bodies::Bodies;
use self::failure::invalid;
pub use self::failure::is_sass;
use super::ast::{Arena, Module};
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
    first_pass(source, Bodies::Checked)
}

/// Passes over bodies, for a caller who will read them anyway. The result is a guess: if it is an
/// error, or if [`Module::is_sound`] fails in the end, the caller must start again with [`parse`].
pub fn skim(source: Source) -> Result<Module> {
    first_pass(source, Bodies::Skimmed)
}

fn first_pass(source: Source, bodies: Bodies) -> Result<Module> {
    if u32::try_from(source.text().len()).is_err() {
        let message = format!("{} is too large: a PTX module must be under 4 GiB", source.name);
        return Err(Error::new(message));
    }
    let previewed = source.previewed.lock().unwrap_or_else(PoisonError::into_inner).take();
    let text = source.text();
    let arena = Arena::new();
    let grammar = Grammar { bodies, ..Grammar::new(text, &arena) };
    let whole = || grammar.module(text.as_bytes()).map(|(_, module)| module);
    match previewed.or_else(|| parallel::module(text, bodies)).map_or_else(whole, Ok) {
        Ok(module) => Ok(Module { source, ..module }),
        Err(failure) => Err(failure::explain(failure, &source)),
    }
}

/// Parses a module for a look at it, and saves the next [`parse`] of this source or a clone the work.
pub fn preview<T>(source: &Source, look: impl FnOnce(&Module) -> T) -> Result<T> {
    let module = parse(source.clone())?;
    let seen = look(&module);
    let kept = Module { source: Source::default(), ..module };
    *source.previewed.lock().unwrap_or_else(PoisonError::into_inner) = Some(kept);
    Ok(seen)
}

/// What rules need beside their input: the whole text, to make spans, room for operands, how
/// deep they are, and what to do with bodies.
#[derive(Clone, Copy)]
struct Grammar<'a> {
    text: &'a str,
    arena: &'a Arena,
    depth: u32,
    bodies: Bodies,
}

impl<'a> Grammar<'a> {
    fn new(text: &'a str, arena: &'a Arena) -> Self {
        Self { text, arena, depth: 0, bodies: Bodies::Checked }
    }

    /// The text that was consumed between two inputs.
    #[inline(always)]
    fn span(self, from: Input<'a>, to: Input<'a>) -> Span {
        let offset = |rest: Input| (self.text.len() - rest.len()) as u32;
        Span { start: offset(from), end: offset(to) }
    }

    fn slice(self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    fn deeper(self, input: Input<'a>) -> Result<Self, nom::Err<failure::Failure>> {
        if self.depth == MAX_DEPTH {
            return Err(invalid(input, TOO_DEEP));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}
