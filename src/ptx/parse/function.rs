//! Kernels and functions: their headers, and the statements of their bodies.

use nom::Parser;
use nom::sequence::terminated;
use rustc_hash::FxHashMap;

use super::constant::integer;
use super::declaration::{attributes, linkage, range, starts_declaration};
use super::failure::{Failure, expected, invalid};
use super::statements::Statements;
use super::token::{after, after_keyword, blanks, commas, dotted, starts_name, string, symbol};
use super::{Grammar, Input, Parsed, TOO_DEEP};
use crate::ptx::Span;
use crate::ptx::ast::{Directive, Function, Linkage, Module, Statement};

/// The directives that may follow a parameter list, and whether they take values.
const HEADER_DIRECTIVES: [(&str, bool); 13] = [
    ("maxntid", true),
    ("reqntid", true),
    ("maxnreg", true),
    ("local_maxnreg", true),
    ("minnctapersm", true),
    ("maxnctapersm", true),
    ("reqnctapercluster", true),
    ("maxclusterrank", true),
    ("abi_preserve", true),
    ("abi_preserve_control", true),
    ("noreturn", false),
    ("explicitcluster", false),
    ("blocksareclusters", false),
];

/// Scopes cost no recursion, but looking a name up may visit each of them.
const MAX_SCOPES: u32 = 1000;

/// What follows `.pragma`. Pragmas only advise the optimiser.
pub fn pragma(input: Input) -> Parsed<()> {
    symbol(b';', "`,` or `;`")(commas(input, string)?.0)
}

impl<'a> Grammar<'a> {
    /// A declaration or definition, from `.entry` or `.func` on. It is added to `module`.
    pub(super) fn function(
        self,
        input: Input<'a>,
        linkage: Linkage,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        let (input, mut function) = self.header(input, linkage)?;
        let rest = match blanks(input) {
            [b';', rest @ ..] => rest,
            [b'{', rest @ ..] => self.first_pass_over_body(rest, &mut function, module)?.0,
            // The compiler behind PTX 1 and 2 ended declarations with no semicolon.
            rest @ [b'.' | b'@', ..] if module.version.0 < 3 && !function.is_entry => rest,
            _ => return Err(expected(input, "`{`, or `;` after a declaration")),
        };
        module.functions.push(function);
        Ok((rest, ()))
    }

    /// Also reads a `.callprototype`, which is a header with `_` for a name.
    fn header(self, input: Input<'a>, linkage: Linkage) -> Parsed<'a, Function> {
        let (mut input, word) =
            dotted(input).ok_or_else(|| expected(input, "`.entry` or `.func`"))?;
        let is_entry = word == b"entry";
        if let Some(rest) = after_keyword(".attribute", input) {
            (input, _) = attributes(rest)?;
        }
        let (input, results) = if is_entry { (input, Vec::new()) } else { self.parameters(input)? };
        let (input, name) = self.name(input, "the name of the function")?;
        let (input, parameters) = self.parameters(input)?;
        let (input, directives) = self.header_directives(input)?;
        Ok((
            input,
            Function { name, linkage, is_entry, results, parameters, directives, body: None },
        ))
    }

    fn header_directives(self, mut input: Input<'a>) -> Parsed<'a, Vec<Directive>> {
        let mut directives = Vec::new();
        while let Some((rest, word)) = dotted(input) {
            if word == b"pragma" {
                (input, ()) = pragma(rest)?;
                continue;
            }
            let known = HEADER_DIRECTIVES.iter().find(|(name, _)| name.as_bytes() == word);
            let Some(&(_, has_values)) = known else { break };
            let name = self.span(&blanks(input)[1..], rest);
            let (rest, values) =
                if has_values { commas(rest, integer)? } else { (rest, Vec::new()) };
            directives.push(Directive { name, values });
            input = rest;
        }
        Ok((input, directives))
    }

    /// What follows the opening brace, up to and with its partner.
    pub(super) fn body(
        self,
        mut input: Input<'a>,
        body: &mut Statements<'a>,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        let mut open_scopes = 0u32;
        loop {
            let start = self.usual_statements(input, body);
            (input, ()) = match start {
                [b'{', ..] if open_scopes == MAX_SCOPES => return Err(invalid(start, TOO_DEEP)),
                [b'{', rest @ ..] => {
                    open_scopes += 1;
                    (rest, body.add(|| Statement::OpenScope))
                }
                [b'}', rest @ ..] if open_scopes == 0 => {
                    if body.has_branch_targets {
                        self.expand_label_ranges(&mut body.kept)?;
                    }
                    return Ok((rest, ()));
                }
                [b'}', rest @ ..] => {
                    open_scopes -= 1;
                    (rest, body.add(|| Statement::CloseScope))
                }
                [b';', rest @ ..] => (rest, ()),
                _ => self.statement(start, body, module)?,
            };
        }
    }

    /// Any but a brace.
    pub(super) fn statement(
        self,
        start: Input<'a>,
        body: &mut Statements<'a>,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        match start {
            _ if starts_name(start) => self.label_or_instruction(start, body),
            [b'@', b'@', ..] | [b'.', ..] => self.body_directive(start, body, module),
            [b'@', ..] => self.guarded_instruction(start, body),
            _ => Err(expected(start, "an instruction, a declaration or `}`")),
        }
    }

    fn body_directive(
        self,
        start: Input<'a>,
        body: &mut Statements<'a>,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        if let Some(rest) = after_keyword(".loc", start) {
            let (rest, location) = self.location(rest)?;
            body.add(|| Statement::Location(location));
            return Ok((rest, ()));
        }
        let (input, linkage) = linkage(start);
        match dotted(input) {
            Some((_, word)) if starts_declaration(word) => {
                self.declaration(input, linkage, |variable| body.declare(variable))
            }
            // Inline assembly may declare a function where it calls it.
            Some((_, b"func" | b"entry")) => {
                let (rest, function) = self.header(input, linkage)?;
                let unclosed = "a function cannot be defined inside another; is a `}` missing?";
                let rest = after(b';', rest).ok_or_else(|| invalid(start, unclosed))?;
                module.functions.push(function);
                Ok((rest, ()))
            }
            _ => self.directive_of_any_scope(input, module, "an instruction or a declaration"),
        }
    }

    #[inline]
    fn label_or_instruction(self, start: Input<'a>, body: &mut Statements<'a>) -> Parsed<'a, ()> {
        let (rest, name) = self.name(start, "an instruction")?;
        let Some(rest) = after(b':', rest) else {
            return self.instruction(start, None, name, rest, body);
        };
        let (rest, statement) = self.labelled(name, rest)?;
        body.has_branch_targets |= matches!(statement, Statement::BranchTargets { .. });
        body.add(|| statement);
        Ok((rest, ()))
    }

    /// What follows `label:`.
    fn labelled(self, label: Span, input: Input<'a>) -> Parsed<'a, Statement<'a>> {
        let end = symbol(b';', "`;`");
        let names = |input| commas(input, |input| self.name_or_range(input));
        match dotted(input) {
            Some((rest, b"branchtargets")) => terminated(names, end)
                .map(|targets| Statement::BranchTargets { label, targets })
                .parse_complete(rest),
            Some((rest, b"calltargets")) => terminated(names, end)
                .map(|_| Statement::CallTargets { label })
                .parse_complete(rest),
            Some((_, b"callprototype")) => {
                let (rest, _) = self.header(input, Linkage::Internal)?;
                Ok((end(rest)?.0, Statement::CallTargets { label }))
            }
            _ => Ok((input, Statement::Label(label))),
        }
    }

    /// The whole of `name` or `name<N>`.
    fn name_or_range(self, input: Input<'a>) -> Parsed<'a, Span> {
        let (rest, _) = range(self.name(input, "a name")?.0)?;
        Ok((rest, self.span(blanks(input), rest)))
    }

    /// Replaces `L<2>` among branch targets with the spans of the labels `L0` and `L1`.
    fn expand_label_ranges(self, body: &mut [Statement]) -> Result<(), nom::Err<Failure>> {
        let labels = body.iter().filter_map(|statement| match statement {
            Statement::Label(label) => Some((self.slice(*label), *label)),
            _ => None,
        });
        let labels: FxHashMap<&str, Span> = labels.collect();
        for statement in body {
            let Statement::BranchTargets { targets, .. } = statement else { continue };
            for target in std::mem::take(targets) {
                let written = &self.text.as_bytes()[target.start as usize..];
                let (rest, prefix) = self.name(written, "a label")?;
                let Some(count) = range(rest)?.1 else {
                    targets.push(target);
                    continue;
                };
                for index in 0..count {
                    let label = labels.get(format!("{}{index}", self.slice(prefix)).as_str());
                    let missing = || invalid(written, "a label in this range is not defined");
                    targets.push(*label.ok_or_else(missing)?);
                }
            }
        }
        Ok(())
    }
}
