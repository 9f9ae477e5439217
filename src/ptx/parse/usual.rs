//! Short cuts for statements in the shapes that compilers write, which are nearly all of any module.
//!
//! Each takes only what the rules would read in the same way, as the tests check. It gives `None`
//! for anything else, and the rules then start afresh, so no error is ever found here.

use super::constant::short_decimal;
use super::statements::Statements;
use super::token::{after_name_bytes, blanks, is_name_byte};
use super::{Grammar, Input};
use crate::ptx::ast::{
    Guard, Instruction, Location, Number, Operand, OperandKind, Position, Statement, Storage,
    Variable,
};
use crate::ptx::{Space, Type};

/// What is left of the text, and what was found.
type Found<'a, T> = Option<(Input<'a>, T)>;

/// Skips at least one space or tab.
#[inline(always)]
fn gap(input: Input) -> Option<Input> {
    match input {
        [b' ', b'\t', rest @ ..] | [b' ', b' ', b'\t', rest @ ..] | [b' ' | b'\t', rest @ ..] => {
            Some(rest)
        }
        _ => None,
    }
}

/// As [`blanks`], and quick over the end of a line.
#[inline(always)]
fn next_statement(input: Input) -> Input {
    match input {
        [b'\n', b'\t', rest @ ..] | [b'\n', rest @ ..] | rest => blanks(rest),
    }
}

/// Leaves the sink `_` and the constant `WARP_SZ` to the rules.
#[inline(always)]
fn after_name(input: Input) -> Option<Input> {
    match input {
        [b'%', b'a'..=b'z' | b'A'..=b'Z', rest @ ..] => Some(after_name_bytes(rest)),
        [b'$' | b'a'..=b'z', rest @ ..] => Some(after_name_bytes(rest)),
        [b'_', second, rest @ ..] if is_name_byte(*second) => Some(after_name_bytes(rest)),
        _ => None,
    }
}

#[inline(always)]
fn after_modifiers(mut input: Input) -> Input {
    // A colon straight after the opcode makes that a label.
    let [b'.', ..] = input else { return input };
    while let [b'.', first, rest @ ..] | [b':', b':', first, rest @ ..] = input
        && is_name_byte(*first)
    {
        input = after_name_bytes(rest);
    }
    input
}

#[inline(always)]
fn signed_decimal(input: Input) -> Found<u64> {
    match input {
        [b'-', rest @ ..] => short_decimal(rest).map(|(rest, value)| (rest, value.wrapping_neg())),
        _ => short_decimal(input),
    }
}

#[inline(always)]
fn small_decimal(input: Input) -> Found<u32> {
    short_decimal(input).and_then(|(rest, value)| Some((rest, value.try_into().ok()?)))
}

fn hexadecimal<const DIGITS: usize>(input: Input) -> Found<u64> {
    let (digits, rest) = input.split_first_chunk::<DIGITS>()?;
    // The low four bits of `a` and `A` are 1, and only letters have bit 6.
    let add = |bits, digit: &u8| bits << 4 | u64::from((digit & 15) + 9 * (digit >> 6));
    let are_digits = digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit());
    are_digits.then(|| (rest, digits.iter().fold(0, add)))
}

#[inline(always)]
fn number(input: Input) -> Found<Number> {
    match input {
        [b'0', b'f', rest @ ..] => {
            hexadecimal::<8>(rest).map(|(rest, bits)| (rest, Number::Single(bits as u32)))
        }
        [b'0', b'd', rest @ ..] => {
            hexadecimal::<16>(rest).map(|(rest, bits)| (rest, Number::Double(bits)))
        }
        _ => signed_decimal(input).map(|(rest, value)| (rest, Number::Integer(value))),
    }
}

impl<'a> Grammar<'a> {
    /// Reads statements for as long as they are usual. What is left starts with no blank.
    pub(super) fn usual_statements(
        self,
        mut input: Input<'a>,
        body: &mut Statements<'a>,
    ) -> Input<'a> {
        loop {
            let start = next_statement(input);
            let rest = match start {
                [b'a'..=b'z' | b'@', ..] => self.usual_instruction(start, body),
                [b'.', b'l', b'o', b'c', rest @ ..] => self.usual_location(rest, body),
                [b'.', ..] => self.usual_declaration(start, body),
                _ => self.usual_label(start, body),
            };
            match rest {
                Some(rest) => input = rest,
                None => return start,
            }
        }
    }

    /// `@!%p1 ld.global.u32 %r1, [%rd1+4];`
    #[inline(always)]
    fn usual_instruction(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let (input, guard) = match start {
            [b'@', b'!', rest @ ..] => self.usual_guard(rest, true)?,
            [b'@', rest @ ..] => self.usual_guard(rest, false)?,
            _ => (start, None),
        };
        let [b'a'..=b'z', rest @ ..] = input else { return None };
        let after_mnemonic = after_modifiers(after_name_bytes(rest));
        body.operands.clear();
        let rest = match after_mnemonic {
            [b';', rest @ ..] => rest,
            _ => self.usual_operands(gap(after_mnemonic)?, body)?,
        };
        if body.keeps_all {
            body.kept.push(Statement::Instruction(Instruction {
                span: self.span(start, rest),
                guard,
                mnemonic: self.span(input, after_mnemonic),
                operands: self.arena.alloc_slice_copy(&body.operands),
            }));
        }
        Some(rest)
    }

    #[inline(always)]
    fn usual_guard(self, input: Input<'a>, negated: bool) -> Found<'a, Option<Guard>> {
        let rest = after_name(input)?;
        Some((gap(rest)?, Some(Guard { predicate: self.span(input, rest), negated })))
    }

    /// Up to and with the semicolon.
    #[inline(always)]
    fn usual_operands(self, mut input: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        loop {
            let rest = match input {
                [b'%', b'a'..=b'z', rest @ ..] => self.add_name(input, rest, body),
                [b'[', ..] => self.add_address(input, body)?,
                [b'{', ..] => self.add_vector(input, body)?,
                _ => self.add_scalar(input, body)?,
            };
            match rest {
                [b',', b' ', rest @ ..] | [b',', rest @ ..] => input = rest,
                [b';', rest @ ..] => return Some(rest),
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn add_scalar(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        if let Some(rest) = after_name(start) {
            return Some(self.add_name(start, rest, body));
        }
        let (rest, number) = number(start)?;
        body.add_operand(self.span(start, rest), || OperandKind::Number(number));
        Some(rest)
    }

    /// The name at `start`, which has been read up to `input`, with any selector.
    #[inline(always)]
    fn add_name(self, start: Input<'a>, input: Input<'a>, body: &mut Statements<'a>) -> Input<'a> {
        let mut rest = after_name_bytes(input);
        if let [b'.', b'x'..=b'z', tail @ ..] = rest {
            rest = tail;
        }
        let span = self.span(start, rest);
        body.add_operand(span, || OperandKind::Name(span));
        rest
    }

    /// `[name]` or `[name+-8]`.
    #[inline(always)]
    fn add_address(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let inside = &start[1..];
        let rest = after_name(inside)?;
        let name = self.span(inside, rest);
        let (end, kind) = match rest {
            [b'+', offset @ ..] => signed_decimal(offset)
                .map(|(rest, by)| (rest, OperandKind::Offset(name, by as i64)))?,
            _ => (rest, OperandKind::Name(name)),
        };
        let rest = end.strip_prefix(b"]")?;
        body.add_operand(self.span(start, rest), || {
            let item = self.arena.alloc(Operand { span: self.span(inside, end), kind });
            OperandKind::Address(std::slice::from_ref(item))
        });
        Some(rest)
    }

    /// `{a, b}`.
    fn add_vector(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let (first, mut input) = (body.operands.len(), &start[1..]);
        let rest = loop {
            match self.add_scalar(input, body)? {
                [b',', b' ', rest @ ..] | [b',', rest @ ..] => input = rest,
                [b'}', rest @ ..] => break rest,
                _ => return None,
            }
        };
        let items = &*self.arena.alloc_slice_copy(&body.operands[first..]);
        body.operands.truncate(first);
        body.add_operand(self.span(start, rest), || OperandKind::Vector(items));
        Some(rest)
    }

    /// What follows `.loc`, up to a line's end.
    #[inline(always)]
    fn usual_location(self, input: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let (mut rest, position) = usual_position(gap(input)?)?;
        let mut location = Location { position, function_name: None, inlined_at: None };
        if let Some(name) = rest.strip_prefix(b", function_name ") {
            let end = after_name(name)?;
            let (tail, caller) = usual_position(end.strip_prefix(b", inlined_at ")?)?;
            (location.function_name, location.inlined_at) =
                (Some((self.span(name, end), 0)), Some(caller));
            rest = tail;
        }
        let rest = next_statement(rest.starts_with(b"\n").then_some(rest)?);
        if let [b',', ..] = rest {
            return None;
        }
        body.add(|| Statement::Location(location));
        Some(rest)
    }

    /// A label that no list of targets follows.
    #[inline(always)]
    fn usual_label(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let end = after_name(start)?;
        let rest = blanks(end.strip_prefix(b":")?);
        if let [b'.', b'b' | b'c', ..] = rest {
            return None;
        }
        body.add(|| Statement::Label(self.span(start, end)));
        Some(rest)
    }

    fn usual_declaration(self, start: Input<'a>, body: &mut Statements<'a>) -> Option<Input<'a>> {
        let (rest, variable) = self.usual_variable(start)?;
        let rest = rest.strip_prefix(b";")?;
        body.declare(variable);
        Some(rest)
    }

    /// `.reg .b32 %r<9>` or `.param .u64 name`. The caller checks that nothing is added to that.
    #[inline(always)]
    pub(super) fn usual_variable(self, start: Input<'a>) -> Found<'a, Variable> {
        let (input, storage) = match start.strip_prefix(b".reg .") {
            Some(rest) => (rest, Storage::Register),
            None => (start.strip_prefix(b".param .")?, Storage::Memory(Space::Param)),
        };
        let rest = after_name_bytes(input);
        let ty = Type::from_name(self.slice(self.span(input, rest)))?;
        let input = gap(rest)?;
        let rest = after_name(input)?;
        let name = self.span(input, rest);
        let (rest, range) = match rest {
            [b'<', count @ ..] => {
                let (rest, count) = small_decimal(count)?;
                (rest.strip_prefix(b">")?, Some(count))
            }
            _ => (rest, None),
        };
        Some((rest, Variable { range, ..Variable::new(name, storage, ty) }))
    }
}

/// Reads lines such as `.b8 17,5`, of which DWARF is mostly made, for as long as there are any.
pub fn usual_bytes<'a>(mut input: Input<'a>, bytes: &mut Vec<u8>) -> Input<'a> {
    loop {
        let before = bytes.len();
        match input.strip_prefix(b"\n.b8 ").and_then(|items| after_bytes(items, bytes)) {
            Some(rest @ [b'\n', b'.', ..]) => input = rest,
            _ => {
                bytes.truncate(before);
                return input;
            }
        }
    }
}

/// One or more decimals that fit a byte, with commas between.
#[inline(always)]
pub fn after_bytes<'a>(mut input: Input<'a>, bytes: &mut Vec<u8>) -> Option<Input<'a>> {
    loop {
        let (rest, value) = short_decimal(input).or_else(|| short_decimal(blanks(input)))?;
        bytes.push(value.try_into().ok()?);
        match rest {
            [b',', b' ', rest @ ..] | [b',', rest @ ..] => input = rest,
            _ => return Some(rest),
        }
    }
}

/// `1 20 3`.
#[inline(always)]
fn usual_position(input: Input) -> Found<Position> {
    let (rest, file) = small_decimal(input)?;
    let (rest, line) = small_decimal(rest.strip_prefix(b" ")?)?;
    let (rest, column) = small_decimal(rest.strip_prefix(b" ")?)?;
    Some((rest, Position { file, line, column }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::ast::{Arena, Module};

    const USUAL: [&str; 13] = [
        "ret;",
        "@!%p1 bra \t$L__BB0_2;",
        "mad.lo.s32 \t%r1, %ctaid.x, -17,0;",
        "and.b64  \t%rd1, _Z1a, 999999999999999999;",
        "ld.global.L2::128B.v2.f32 {%f1, %f2}, [%rd1+-8];",
        "st.v2.u8 [%SP], {a,1};",
        "selp.f32 %f1, 0f3F80abCD, 0d7FF0000000000001, p;",
        "$L__tmp1:\n\tret;",
        "$L:\n.loc\t1 20 3\n",
        ".loc 1 0 4294967295\n\n",
        ".loc\t2 112 3, function_name $L__info_string0, inlined_at 1 8 5\n",
        ".reg .pred \t%p<18>;",
        ".param .b64 param0;",
    ];

    /// Returns what the short cuts left.
    fn compare_with_the_rules(text: &str) -> usize {
        let arena = Arena::new();
        let grammar = Grammar::new(text, &arena);
        let (mut quick, mut slow) = (Statements::all(0), Statements::all(0));
        let left = grammar.usual_statements(text.as_bytes(), &mut quick);
        let mut input = blanks(text.as_bytes());
        while input.len() > left.len() {
            let parsed = grammar.statement(input, &mut slow, &mut Module::default());
            input = blanks(parsed.unwrap_or_else(|_| panic!("the rules refuse {text:?}")).0);
        }
        assert_eq!(input, left, "{text:?}");
        assert_eq!(format!("{:?}", quick.kept), format!("{:?}", slow.kept), "{text:?}");
        left.len()
    }

    #[test]
    fn short_cuts_take_only_what_the_rules_read_alike() {
        let mut dice = fastrand::Rng::with_seed(1);
        let words = ["", "::", "//", "WARP_SZ", ".calltargets f;", ", inlined_at 1 2 3"];
        let letters = " \n\t.,;:@!%$_<>({}[]+-*|09fxU".split_inclusive(|_| true);
        let pieces: Vec<&str> = letters.chain(words).collect();
        for usual in USUAL {
            assert_eq!(compare_with_the_rules(usual), 0, "{usual}");
            for _ in 0..2000 {
                let mut text = usual.to_owned();
                for _ in 0..dice.usize(1..3) {
                    let at = dice.usize(..=text.len());
                    let end = text.len().min(at + dice.usize(..4));
                    text.replace_range(at..end, pieces[dice.usize(..pieces.len())]);
                }
                compare_with_the_rules(&text);
            }
        }
    }
}
