//! A module keeps no statements. Its bodies are checked or skimmed at first, and read when wanted.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::failure::expected;
use super::statements::Statements;
use super::token::blanks;
use super::{Grammar, Input, Parsed};
use crate::ptx::ast::{Arena, Body, Function, Module, Section, Statement, Storage, Variable};
use crate::ptx::{Space, Span};

/// From this version on, a `.param` in a kernel's body is the argument of a call.
const FIRST_VERSION_WITH_ABI: (u32, u32) = (2, 0);

/// Few bodies have shorter statements, on average.
const STATEMENT_BYTES: usize = 20;

/// What the first pass over a module does with bodies.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    Checked,
    /// It only looks for the closing brace.
    Skimmed,
}

impl<'a> Grammar<'a> {
    /// From after the opening brace. Notes in `function` what linking needs of its body.
    pub(super) fn first_pass_over_body(
        self,
        input: Input<'a>,
        function: &mut Function,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        if self.bodies == Bodies::Skimmed && module.version >= FIRST_VERSION_WITH_ABI {
            let rest = after_closing_brace(input).ok_or_else(|| expected(input, "`}`"))?;
            let (span, is_sound) = (self.span(input, rest), OnceLock::new());
            function.body = Some(Body { span, is_sound, globals: Vec::new() });
            return Ok((rest, ()));
        }
        let (arena, mut body) = (Arena::new(), Statements::only_checked());
        let grammar = Grammar::new(self.text, &arena);
        let (rest, ()) = grammar.body(input, &mut body, module)?;
        let span = grammar.span(input, rest);
        if body.has_branch_targets {
            // Their ranges can be checked only against the labels.
            grammar.body(input, &mut room_for(span), &mut scratch_for(module))?;
        }
        function.parameters.extend(take_parameters(&mut body.kept, function, module.version));
        let globals = body.kept.iter().filter_map(|statement| match statement {
            Statement::Declaration(variable) => variable.is_global().then(|| (**variable).clone()),
            _ => None,
        });
        function.body = Some(Body { span, is_sound: true.into(), globals: globals.collect() });
        Ok((&input[span.range().len()..], ()))
    }
}

/// A brace in a string misleads it, which reading the body then shows.
fn after_closing_brace(mut input: Input) -> Option<Input> {
    let mut open = 1usize;
    while open > 0 {
        let found = &input[memchr::memchr3(b'{', b'}', b'/', input)?..];
        input = match found {
            [b'/', b'/' | b'*', ..] => {
                Some(blanks(found)).filter(|rest| rest.len() < found.len())?
            }
            _ => &found[1..],
        };
        open = open + usize::from(found[0] == b'{') - usize::from(found[0] == b'}');
    }
    Some(input)
}

fn room_for<'a>(body: Span) -> Statements<'a> {
    Statements::all(body.range().len() / STATEMENT_BYTES)
}

/// For what a body adds to a module that has it already. `@@DWARF` lines need some section.
fn scratch_for(module: &Module) -> Module {
    let needs_section = !module.sections.is_empty();
    Module { sections: Vec::from_iter(needs_section.then(Section::default)), ..Module::default() }
}

impl Module {
    /// Those of one of its functions. A declaration has none, nor has a body that is not sound.
    pub fn statements<'a>(&'a self, function: &Function, arena: &'a Arena) -> Vec<Statement<'a>> {
        let Some(body) = &function.body else { return Vec::new() };
        let mut statements = room_for(body.span);
        if !self.read(body, &mut statements, arena) {
            return Vec::new();
        }
        take_parameters(&mut statements.kept, function, self.version);
        statements.kept
    }

    /// Whether [`super::parse`] would have given the same. It checks the bodies not yet read.
    pub fn is_sound(&self) -> bool {
        let check = |body: &Body| self.read(body, &mut room_for(body.span), &Arena::new());
        let bodies = self.functions.par_iter().filter_map(|function| function.body.as_ref());
        bodies.all(|body| body.is_sound.get().copied().unwrap_or_else(|| check(body)))
    }

    /// Returns whether the body is sound.
    fn read<'a>(&'a self, body: &Body, statements: &mut Statements<'a>, arena: &'a Arena) -> bool {
        // Where skimming was misled, the body must not run on through all that follow it.
        let text = &self.source.text()[..body.span.end as usize];
        let (grammar, input) =
            (Grammar::new(text, arena), &text.as_bytes()[body.span.start as usize..]);
        let is_checked = body.is_sound.get() == Some(&true);
        let mut added = if is_checked { scratch_for(self) } else { Module::default() };
        let parsed = grammar.body(input, statements, &mut added);
        *body.is_sound.get_or_init(|| {
            parsed.is_ok_and(|(rest, ())| grammar.span(input, rest) == body.span)
                && !statements.has_globals
                && added.functions.is_empty()
                && added.files.is_empty()
                && added.targets.is_empty()
                && added.sections.is_empty()
        })
    }
}

/// Old kernels declare their parameters in the body.
fn take_parameters(
    body: &mut Vec<Statement>,
    function: &Function,
    version: (u32, u32),
) -> Vec<Variable> {
    let mut parameters = Vec::new();
    if function.is_entry && version < FIRST_VERSION_WITH_ABI {
        body.retain(|statement| match statement {
            Statement::Declaration(variable)
                if variable.storage == Storage::Memory(Space::Param) =>
            {
                parameters.push((**variable).clone());
                false
            }
            _ => true,
        });
    }
    parameters
}

#[cfg(test)]
mod tests {
    use crate::ptx::{Source, parse, skim};

    fn source(body: &str) -> Source {
        let text =
            format!(".version 8.0 .target sm_80 .func f() {{ {body} }} .entry k() {{ ret; }}");
        Source::new("t.ptx", text)
    }

    #[test]
    fn skimming_finds_the_ends_of_bodies() {
        for body in ["", "{ mov.b64 {a, b}, 8/2; {} }", "// }\n", "/* { */ ret; /*}*//**/"] {
            let (skimmed, parsed) = (skim(source(body)).unwrap(), parse(source(body)).unwrap());
            assert!(skimmed.is_sound(), "{body}");
            assert_eq!(format!("{:?}", skimmed.functions), format!("{:?}", parsed.functions));
        }
    }

    #[test]
    fn a_skimmed_module_that_missed_anything_is_not_sound() {
        for body in [
            "mov.u32 a b;",
            "t: .branchtargets L<1>;",
            "/* ret;",
            ".global .u32 a;",
            ".const .u32 a;",
            ".func g();",
            ".file 1 \"a.cu\"",
            ".target debug",
            "@@DWARF .section .debug_info\n",
            ".pragma \"} .func g() { //\";\n",
        ] {
            assert!(!skim(source(body)).is_ok_and(|module| module.is_sound()), "{body}");
        }
    }
}
