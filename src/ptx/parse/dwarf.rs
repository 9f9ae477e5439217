//! Debugging directives: `.file`, `.loc`, `.section` and the old `@@DWARF`.

use nom::Parser;

use super::constant::{integer, small_integer};
use super::failure::{expected, invalid};
use super::token::{
    after, after_keyword, blanks, commas, dotted, end_of_line, is_name_byte, starts_name, string,
    symbol, take_while,
};
use super::usual::usual_bytes;
use super::{Grammar, Input, Parsed};
use crate::ptx::Span;
use crate::ptx::ast::{Location, Position, Section, SectionReference};

/// What follows `.file`: the index and the path.
pub fn file(input: Input) -> Parsed<(u32, String)> {
    let (mut input, (index, mut path)) = (small_integer, string).parse_complete(input)?;
    // LLVM may write the folder and the name apart.
    if after(b'"', input).is_some() {
        let (rest, name) = string(input)?;
        path =
            if path.is_empty() || name.starts_with('/') { name } else { format!("{path}/{name}") };
        input = rest;
    }
    if let Some(timestamp_and_size) = after(b',', input) {
        (input, _) = commas(timestamp_and_size, integer)?;
    }
    Ok((input, (index, path)))
}

fn position(input: Input) -> Parsed<Position> {
    let (input, (file, line)) = (small_integer, small_integer).parse_complete(input)?;
    let has_column = blanks(input).first().is_some_and(u8::is_ascii_digit);
    let (input, column) = if has_column { small_integer(input)? } else { (input, 0) };
    Ok((input, Position { file, line, column }))
}

/// The size of each item after a data directive.
fn item_bytes(directive: &[u8]) -> Option<u8> {
    Some(match directive {
        b"b8" | b"byte" => 1,
        b"b16" | b"2byte" => 2,
        b"b32" | b"4byte" => 4,
        b"b64" | b"8byte" | b"quad" => 8,
        _ => return None,
    })
}

impl<'a> Grammar<'a> {
    /// What follows `.loc`.
    pub(super) fn location(self, input: Input<'a>) -> Parsed<'a, Location> {
        let (mut input, own) = position(input)?;
        let mut location = Location { position: own, function_name: None, inlined_at: None };
        while let Some(attribute) = after(b',', input) {
            if let Some(rest) = after_keyword("function_name", attribute) {
                let (rest, label) = self.section_symbol(rest)?;
                let (rest, offset) = after(b'+', rest).map_or(Ok((rest, 0)), small_integer)?;
                (input, location.function_name) = (rest, Some((label, offset)));
            } else if let Some(rest) = after_keyword("inlined_at", attribute) {
                (input, location.inlined_at) = position.map(Some).parse_complete(rest)?;
            } else {
                return Err(expected(attribute, "`function_name` or `inlined_at`"));
            }
        }
        Ok((input, location))
    }

    /// What follows `.section`.
    pub(super) fn section(self, input: Input<'a>, sections: &mut Vec<Section>) -> Parsed<'a, ()> {
        let (input, section) = self.open_section(input, sections)?;
        let (mut input, ()) = symbol(b'{', "`{`")(input)?;
        loop {
            input = match blanks(usual_bytes(input, &mut section.bytes)) {
                [b'}', rest @ ..] => return Ok((rest, ())),
                start => self.section_line(start, section)?.0,
            };
        }
    }

    /// What follows `@@DWARF`. Data goes to the section that was named last.
    pub(super) fn dwarf_line(
        self,
        input: Input<'a>,
        sections: &mut Vec<Section>,
    ) -> Parsed<'a, ()> {
        if let Some(rest) = after_keyword(".section", input) {
            let (elf_flags, _) = self.open_section(rest, sections)?;
            return Ok((end_of_line(elf_flags), ()));
        }
        let section = sections.last_mut().ok_or_else(|| expected(input, "`.section`"))?;
        self.section_line(blanks(input), section)
    }

    /// Reads a section's name and makes that section the last. A name used again continues it.
    fn open_section<'s>(
        self,
        input: Input<'a>,
        sections: &'s mut Vec<Section>,
    ) -> Parsed<'a, &'s mut Section> {
        let (rest, name) = self.section_symbol(input)?;
        let name = self.slice(name);
        let section = match sections.iter().position(|section| section.name == name) {
            Some(earlier) => sections.remove(earlier),
            None => Section { name: name.to_owned(), ..Section::default() },
        };
        Ok((rest, sections.push_mut(section)))
    }

    fn section_line(self, start: Input<'a>, section: &mut Section) -> Parsed<'a, ()> {
        if starts_name(start) {
            let (rest, label) = self.name(start, "a label")?;
            section.labels.push((label, section.bytes.len() as u32));
            return symbol(b':', "`:`")(rest);
        }
        let data = dotted(start).and_then(|(rest, word)| Some((rest, item_bytes(word)?)));
        let (mut input, bytes) =
            data.ok_or_else(|| expected(start, "data such as `.b8 1`, a label or `}`"))?;
        loop {
            let (rest, value) = self.section_item(input, bytes, section)?;
            section.bytes.extend_from_slice(&value.to_le_bytes()[..bytes.into()]);
            if u32::try_from(section.bytes.len()).is_err() {
                return Err(invalid(input, "a section must be under 4 GiB"));
            }
            match after(b',', rest) {
                Some(rest) => input = rest,
                None => return Ok((rest, ())),
            }
        }
    }

    /// A number, or the addend of a symbol, which is noted in `section`.
    #[inline]
    fn section_item(self, input: Input<'a>, bytes: u8, section: &mut Section) -> Parsed<'a, u64> {
        match blanks(input) {
            start @ [b'0'..=b'9', ..] => return integer(start),
            [b'-', rest @ ..] => return integer.map(u64::wrapping_neg).parse_complete(rest),
            _ => {}
        }
        let (rest, symbol) = self.section_symbol(input)?;
        let (rest, minus) = match after(b'-', rest) {
            Some(label) if starts_name(blanks(label)) => {
                self.name(label, "a label").map(|(rest, label)| (rest, Some(label)))?
            }
            _ => (rest, None),
        };
        let (rest, addend) = self.offset(rest)?;
        let offset = section.bytes.len() as u32;
        section.references.push(SectionReference { offset, bytes, symbol, minus });
        Ok((rest, addend.unwrap_or(0) as u64))
    }

    /// A label, or the name of a section with its dots.
    fn section_symbol(self, input: Input<'a>) -> Parsed<'a, Span> {
        match blanks(input) {
            start @ [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                let (rest, _) = take_while(start, |byte| is_name_byte(byte) || byte == b'.');
                Ok((rest, self.span(start, rest)))
            }
            _ => self.name(input, "a number, a label or the name of a section"),
        }
    }
}
