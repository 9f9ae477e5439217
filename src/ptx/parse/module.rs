//! The top level of a module.

use nom::Parser;
use nom::character::complete::{char, u32 as decimal};
use nom::sequence::{separated_pair, terminated};

use super::constant::small_integer;
use super::declaration::{linkage, starts_declaration};
use super::dwarf::file;
use super::failure::{expected, invalid};
use super::function::pragma;
use super::token::{after, after_keyword, blanks, commas, dotted, keyword, symbol};
use super::{Grammar, Input, Parsed};
use crate::ptx::ast::{Linkage, Module};

/// The version, which `.target` must follow.
pub fn head(input: Input) -> Parsed<(u32, u32)> {
    let (input, ()) = keyword(".version", "`.version`, with which PTX starts")(input)?;
    let numbers: Parsed<_> =
        separated_pair(decimal, char('.'), decimal).parse_complete(blanks(input));
    let (rest, version) = numbers.map_err(|_| expected(input, "a version such as `8.0`"))?;
    keyword(".target", "`.target`")(rest)?;
    Ok((rest, version))
}

impl<'a> Grammar<'a> {
    /// The whole text. The caller, who owns the source, puts that in.
    pub(super) fn module(self, input: Input<'a>) -> Parsed<'a, Module> {
        let (input, version) = head(input)?;
        let mut module = Module { version, ..Module::default() };
        Ok((self.items(input, 0, &mut module)?.0, module))
    }

    /// Those that start before the last `beyond` bytes of the text.
    pub(super) fn items(
        self,
        mut input: Input<'a>,
        beyond: usize,
        module: &mut Module,
    ) -> Parsed<'a, ()> {
        while blanks(input).len() > beyond {
            input = match after(b';', input) {
                Some(rest) => rest,
                None => self.item(input, module)?.0,
            };
        }
        Ok((input, ()))
    }

    fn item(self, start: Input<'a>, module: &mut Module) -> Parsed<'a, ()> {
        let (input, linkage) = linkage(start);
        let rest = match dotted(input) {
            Some((_, b"entry" | b"func")) => return self.function(input, linkage, module),
            Some((_, word)) if starts_declaration(word) => {
                self.declaration(input, linkage, |variable| module.variables.push(variable))?.0
            }
            _ if linkage != Linkage::Internal => {
                return Err(expected(input, "`.entry`, `.func` or a state space"));
            }
            Some((rest, b"address_size")) => match small_integer(rest)? {
                (rest, bits @ (32 | 64)) => {
                    module.address_size = Some(bits);
                    rest
                }
                _ => return Err(invalid(rest, "the address size must be 32 or 64")),
            },
            Some((rest, b"alias")) => {
                let name = |input| self.name(input, "the name of a function");
                let names = separated_pair(name, symbol(b',', "`,`"), name);
                let (rest, alias) = terminated(names, symbol(b';', "`;`")).parse_complete(rest)?;
                module.aliases.push(alias);
                rest
            }
            Some((rest, b"section")) => self.section(rest, &mut module.sections)?.0,
            // Out here it describes no instruction.
            Some((rest, b"loc")) => self.location(rest)?.0,
            Some((_, b"version")) => {
                return Err(invalid(input, "a module has one `.version`; give each its own file"));
            }
            _ => {
                return self.directive_of_any_scope(
                    input,
                    module,
                    "a kernel, function or variable",
                );
            }
        };
        Ok((rest, ()))
    }

    /// A directive that may stand inside or outside a function. `what` names the alternatives.
    pub(super) fn directive_of_any_scope(
        self,
        input: Input<'a>,
        module: &mut Module,
        what: &'static str,
    ) -> Parsed<'a, ()> {
        if let Some(rest) = after_keyword("@@DWARF", input) {
            return self.dwarf_line(rest, &mut module.sections);
        }
        match dotted(input) {
            Some((rest, b"pragma")) => pragma(rest),
            Some((rest, b"file")) => {
                let (rest, (index, path)) = file(rest)?;
                module.files.insert(index, path);
                Ok((rest, ()))
            }
            Some((rest, b"target")) => {
                let (rest, words) =
                    commas(rest, |input| self.name(input, "a target such as `sm_80`"))?;
                module.targets.extend(words);
                Ok((rest, ()))
            }
            _ => Err(expected(input, what)),
        }
    }
}
