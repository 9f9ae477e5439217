//! Parses a large module on several threads.
//!
//! The text is cut where a function seems to start. That guess was right if each part ends just at
//! the next cut. If not, or if any part has an error, the caller parses the whole text in order.

use rayon::prelude::*;

use super::Grammar;
use super::bodies::Bodies;
use super::module::head;
use super::token::blanks;
use crate::ptx::ast::{Arena, Module};

/// About two milliseconds of work.
const PART_BYTES: usize = 1 << 19;
const LIKELY_STARTS: [&str; 4] = [".visible ", ".weak ", ".entry ", ".func "];

pub fn module(text: &str, bodies: Bodies) -> Option<Module> {
    (text.len() > 2 * PART_BYTES && rayon::current_num_threads() > 1)
        .then(|| in_parts(text, PART_BYTES, bodies))?
}

pub fn in_parts(text: &str, part_bytes: usize, bodies: Bodies) -> Option<Module> {
    let bytes = text.as_bytes();
    let (rest, version) = head(bytes).ok()?;
    let first = text.len() - blanks(rest).len();
    let cuts: Vec<usize> =
        std::iter::successors(Some(first), |&at| cut_after(bytes, at, part_bytes)).collect();
    let part = |bounds: &[usize]| {
        let (mut module, beyond) =
            (Module { version, ..Module::default() }, text.len() - bounds[1]);
        let arena = Arena::new();
        let grammar = Grammar { bodies, ..Grammar::new(text, &arena) };
        let (rest, ()) = grammar.items(&bytes[bounds[0]..], beyond, &mut module).ok()?;
        (blanks(rest).len() == beyond).then_some(module)
    };
    let parts: Vec<Module> = cuts.par_windows(2).map(part).collect::<Option<_>>()?;
    parts.into_iter().try_fold(Module { version, ..Module::default() }, join)
}

/// `None` after the end of the text.
fn cut_after(text: &[u8], last: usize, part_bytes: usize) -> Option<usize> {
    let from = text.len().min(last + part_bytes);
    let mut lines = memchr::memmem::find_iter(&text[from..], "\n.").map(|at| from + at + 1);
    let is_start =
        |&at: &usize| LIKELY_STARTS.iter().any(|word| text[at..].starts_with(word.as_bytes()));
    (last < text.len()).then(|| lines.find(is_start).unwrap_or(text.len()))
}

/// `None` where both have sections, since the later may continue the earlier's.
fn join(mut whole: Module, next: Module) -> Option<Module> {
    let Module {
        source: _,
        version: _,
        targets,
        address_size,
        variables,
        functions,
        aliases,
        files,
        sections,
    } = next;
    if !whole.sections.is_empty() && !sections.is_empty() {
        return None;
    }
    whole.address_size = address_size.or(whole.address_size);
    whole.targets.extend(targets);
    whole.variables.extend(variables);
    whole.functions.extend(functions);
    whole.aliases.extend(aliases);
    whole.files.extend(files);
    whole.sections.extend(sections);
    Some(whole)
}
