//! Variables and parameters, with their attributes and initialisers.

use nom::Parser;
use nom::sequence::{delimited, separated_pair, terminated};

use super::constant::{integer, lone_decimal, small_integer, starts_symbol};
use super::failure::{expected, invalid};
use super::instruction::after_bank;
use super::token::{
    after, after_keyword, blanks, dotted, each_until, is_name_byte, list_until, symbol, take_while,
};
use super::usual::after_bytes;
use super::{Grammar, Input, MAX_DEPTH, Parsed};
use crate::ptx::ast::{Initializer, Linkage, Number, Pointee, Storage, SymbolAddress, Variable};
use crate::ptx::{Space, Span, Type};

/// Any `.extern`, `.visible`, `.weak` and `.common`. Where there are several, `.visible` yields.
pub fn linkage(mut input: Input) -> (Input, Linkage) {
    let mut linkage = Linkage::Internal;
    while let Some((rest, word)) = dotted(input) {
        linkage = match word {
            b"extern" => Linkage::Extern,
            b"visible" if linkage == Linkage::Internal => Linkage::Visible,
            b"visible" => linkage,
            b"weak" => Linkage::Weak,
            b"common" => Linkage::Common,
            _ => break,
        };
        input = rest;
    }
    (input, linkage)
}

fn space(word: &[u8]) -> Option<Space> {
    Some(match word {
        b"global" => Space::Global,
        b"shared" => Space::Shared,
        b"local" => Space::Local,
        b"const" => Space::Const,
        b"param" => Space::Param,
        _ => return None,
    })
}

fn storage(word: &[u8]) -> Option<Storage> {
    match word {
        b"reg" => Some(Storage::Register),
        b"tex" => Some(Storage::Memory(Space::Global)),
        _ => space(word).map(Storage::Memory),
    }
}

pub fn starts_declaration(word: &[u8]) -> bool {
    storage(word).is_some() || matches!(word, b"align" | b"attribute")
}

fn alignment(input: Input) -> Parsed<u32> {
    match small_integer(input)? {
        (rest, bytes) if bytes.is_power_of_two() => Ok((rest, bytes)),
        _ => Err(invalid(input, "an alignment must be a power of two")),
    }
}

/// What follows `.ptr`.
fn pointee(input: Input) -> Parsed<Pointee> {
    let named = dotted(input).and_then(|(rest, word)| Some((rest, Some(space(word)?))));
    let (input, space) = named.unwrap_or((input, None));
    match after_keyword(".align", input) {
        Some(rest) => alignment(rest).map(|(rest, n)| (rest, Pointee { space, align: Some(n) })),
        None => Ok((input, Pointee { space, align: None })),
    }
}

/// What follows `.attribute`. True if the list has `.managed`.
pub fn attributes(input: Input) -> Parsed<bool> {
    let attribute = |input| match dotted(input) {
        Some((rest, b"managed")) => Ok((rest, true)),
        Some((rest, b"unified")) => {
            let uuid = separated_pair(integer, symbol(b',', "`,`"), integer);
            delimited(symbol(b'(', "`(`"), uuid, symbol(b')', "`)`"))
                .map(|_| false)
                .parse_complete(rest)
        }
        _ => Err(expected(input, "`.managed` or `.unified`")),
    };
    let (rest, managed) = list_until(b')', symbol(b'(', "`(`")(input)?.0, attribute)?;
    Ok((rest, managed.contains(&true)))
}

/// Everything before the name, as a variable that has none yet.
fn qualifiers(mut input: Input, linkage: Linkage) -> Parsed<Variable> {
    let (mut place, mut ty, mut align, mut pointer) = (None, None, None, None);
    let (mut vector, mut managed, mut is_texture) = (1, false, false);
    while let Some((mut rest, word)) = dotted(input) {
        match word {
            b"align" => (rest, align) = alignment.map(Some).parse_complete(rest)?,
            b"attribute" => (rest, managed) = attributes(rest)?,
            b"ptr" => (rest, pointer) = pointee.map(Some).parse_complete(rest)?,
            [b'v', length @ (b'2' | b'4' | b'8')] => vector = u32::from(length - b'0'),
            _ if place.is_none() && storage(word).is_some() => {
                (place, is_texture) = (storage(word), word == b"tex");
                rest = rest.strip_prefix(b"::cta").unwrap_or(after_bank(rest));
            }
            _ if ty.is_some() => return Err(expected(input, "a name")),
            _ => match str::from_utf8(word).ok().and_then(Type::from_name) {
                None => break,
                known => ty = known,
            },
        }
        input = rest;
    }
    let storage = place.ok_or_else(|| expected(input, "a state space, such as `.param`"))?;
    let ty = ty.ok_or_else(|| expected(input, "a type, such as `.b32`"))?;
    let plain = Variable::new(Span::default(), storage, if is_texture { Type::TexRef } else { ty });
    let variable = Variable { linkage, vector, align, pointer, managed, ..plain };
    Ok((input, variable))
}

impl<'a> Grammar<'a> {
    /// From the state space to the semicolon.
    pub(super) fn declaration(
        self,
        input: Input<'a>,
        linkage: Linkage,
        mut declare: impl FnMut(Variable),
    ) -> Parsed<'a, ()> {
        let (rest, shared) = qualifiers(input, linkage)?;
        if after(b';', rest).is_some() {
            return Err(expected(rest, "a name"));
        }
        each_until(b';', rest, |input| {
            self.declarator(input, shared.clone()).map(|(rest, variable)| (rest, declare(variable)))
        })
    }

    /// Parameters in parentheses, if there are any.
    pub(super) fn parameters(self, input: Input<'a>) -> Parsed<'a, Vec<Variable>> {
        let Some(rest) = after(b'(', input) else { return Ok((input, Vec::new())) };
        list_until(b')', rest, |input| {
            if let Some((rest, variable)) = self.usual_variable(blanks(input))
                && let [b',' | b')', ..] = blanks(rest)
            {
                return Ok((rest, variable));
            }
            let (rest, variable) = qualifiers(input, Linkage::Internal)?;
            self.declarator(rest, variable)
        })
    }

    /// A name, with its range or extents and its initialiser.
    fn declarator(self, mut input: Input<'a>, mut variable: Variable) -> Parsed<'a, Variable> {
        (input, variable.name) = self.name(input, "a name")?;
        (input, variable.range) = range(input)?;
        while let Some(rest) = after(b'[', input) {
            let (rest, extent) = match after(b']', rest) {
                Some(_) => (rest, None),
                None => self.integer_constant(rest).map(|(rest, extent)| (rest, Some(extent)))?,
            };
            if variable.dimensions.len() == MAX_DEPTH as usize {
                return Err(invalid(input, "this array has too many dimensions"));
            }
            variable.dimensions.push(extent);
            (input, ()) = symbol(b']', "`]`")(rest)?;
        }
        if let Some(rest) = after(b'=', input) {
            let (rest, initializer) = self.initializer(rest, variable.ty)?;
            (input, variable.initializer) = (rest, Some(initializer));
        }
        Ok((input, variable))
    }

    fn initializer(self, input: Input<'a>, ty: Type) -> Parsed<'a, Initializer> {
        let Some(rest) = after(b'{', input) else { return self.initial_value(input) };
        if ty.is_opaque() && after(b'{', rest).is_none() {
            let (rest, fields) = list_until(b'}', rest, |input| self.field(input))?;
            return Ok((rest, Initializer::Fields(fields)));
        }
        if matches!(ty, Type::B8 | Type::U8 | Type::S8)
            && let Some((rest, bytes)) = byte_table(rest)
        {
            return Ok((rest, Initializer::Bytes(bytes.into())));
        }
        let inner = self.deeper(input)?;
        let (rest, items) = list_until(b'}', rest, |input| match lone_decimal(blanks(input)) {
            Some((rest, value)) => Ok((rest, Initializer::Number(Number::Integer(value)))),
            None => inner.initializer(input, ty),
        })?;
        Ok((rest, Initializer::List(items)))
    }

    /// `filter_mode = nearest`.
    fn field(self, input: Input<'a>) -> Parsed<'a, (Span, Span)> {
        let (rest, name) = self.name(input, "the name of a field")?;
        let start = blanks(symbol(b'=', "`=`")(rest)?.0);
        match take_while(start, is_name_byte) {
            (_, []) => Err(expected(start, "the value of the field")),
            (rest, _) => Ok((rest, (name, self.span(start, rest)))),
        }
    }

    /// A number or an address, or one byte of either: `0xff00(value)`.
    #[inline]
    fn initial_value(self, input: Input<'a>) -> Parsed<'a, Initializer> {
        let (rest, value) = self.number_or_address(input)?;
        let (&Initializer::Number(Number::Integer(mask)), Some(rest)) = (&value, after(b'(', rest))
        else {
            return Ok((rest, value));
        };
        if !(0..8).any(|byte| mask == 0xff << (8 * byte)) {
            return Err(invalid(input, "a mask must pick one whole byte, as `0xff00` does"));
        }
        let operand = |input| self.number_or_address(input);
        let (end, mut value) = terminated(operand, symbol(b')', "`)`")).parse_complete(rest)?;
        match &mut value {
            Initializer::Address(address) => address.mask = Some(mask),
            Initializer::Number(Number::Integer(bits)) => {
                *bits = (*bits & mask) >> mask.trailing_zeros()
            }
            _ => return Err(invalid(rest, "a mask applies to an integer or an address")),
        }
        Ok((end, value))
    }

    #[inline]
    fn number_or_address(self, input: Input<'a>) -> Parsed<'a, Initializer> {
        if !starts_symbol(blanks(input)) {
            return self.constant(input).map(|(rest, number)| (rest, Initializer::Number(number)));
        }
        let generic = after_keyword("generic", input).and_then(|rest| after(b'(', rest));
        let (mut rest, name) = self.name(generic.unwrap_or(input), "a name")?;
        if generic.is_some() {
            (rest, ()) = symbol(b')', "`)`")(rest)?;
        }
        let (rest, offset) = self.offset(rest)?;
        let address = SymbolAddress {
            name,
            offset: offset.unwrap_or(0),
            generic: generic.is_some(),
            mask: None,
        };
        Ok((rest, Initializer::Address(Box::new(address))))
    }
}

/// What follows `{`, if it is nothing but decimals that fit a byte.
fn byte_table(input: Input) -> Option<(Input, Vec<u8>)> {
    let mut bytes = Vec::new();
    Some((after(b'}', after_bytes(input, &mut bytes)?)?, bytes))
}

/// The `<N>` after a name, if there is one.
pub fn range(input: Input) -> Parsed<Option<u32>> {
    let Some(rest) = after(b'<', input) else { return Ok((input, None)) };
    terminated(small_integer, symbol(b'>', "`>`")).map(Some).parse_complete(rest)
}
