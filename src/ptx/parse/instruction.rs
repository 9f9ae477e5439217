//! One rule for every instruction: a guard, an opcode with modifiers, and operands.

use smallvec::SmallVec;

use super::constant::starts_symbol;
use super::failure::expected;
use super::statements::Statements;
use super::token::{after, after_keyword, blanks, each_until, is_name_byte, symbol, take_while};
use super::{Grammar, Input, Parsed};
use crate::ptx::Span;
use crate::ptx::ast::{Guard, Instruction, Operand, OperandKind, Statement};

type Operands<'a> = SmallVec<[Operand<'a>; 8]>;

impl<'a> Grammar<'a> {
    /// An instruction that starts with `@`.
    pub(super) fn guarded_instruction(
        self,
        start: Input<'a>,
        body: &mut Statements<'a>,
    ) -> Parsed<'a, ()> {
        let negation = after(b'!', &start[1..]);
        let (rest, predicate) = self.name(negation.unwrap_or(&start[1..]), "a predicate")?;
        let (rest, opcode) = self.name(rest, "an instruction")?;
        let guard = Guard { predicate, negated: negation.is_some() };
        self.instruction(start, Some(guard), opcode, rest, body)
    }

    /// What follows an opcode.
    pub(super) fn instruction(
        self,
        start: Input<'a>,
        guard: Option<Guard>,
        opcode: Span,
        input: Input<'a>,
        body: &mut Statements<'a>,
    ) -> Parsed<'a, ()> {
        let rest = modifiers(input);
        let mnemonic = Span { end: self.span(input, rest).end, ..opcode };
        let mut operands = Operands::new();
        let (rest, ()) = each_until(b';', rest, |input| {
            let (rest, operand) = match blanks(input) {
                // Only the opcode tells the list `(1)` from the constant `(1)`.
                list @ [b'(', ..] if self.slice(opcode) == "call" => {
                    self.group(list, b')', OperandKind::List)?
                }
                _ => self.operand_or_pair(input)?,
            };
            Ok((rest, operands.push(operand)))
        })?;
        body.add(|| {
            let (span, operands) =
                (self.span(start, rest), &*self.arena.alloc_slice_copy(&operands));
            Statement::Instruction(Instruction { span, guard, mnemonic, operands })
        });
        Ok((rest, ()))
    }

    fn operand_or_pair(self, input: Input<'a>) -> Parsed<'a, Operand<'a>> {
        let (rest, first) = self.operand(input)?;
        let Some(rest) = after(b'|', rest) else { return Ok((rest, first)) };
        let (rest, second) = self.operand(rest)?;
        let span = Span { start: first.span.start, end: second.span.end };
        Ok((rest, Operand { span, kind: OperandKind::Pair(self.arena.alloc([first, second])) }))
    }

    fn operand(self, input: Input<'a>) -> Parsed<'a, Operand<'a>> {
        let start = blanks(input);
        let (rest, kind) = match start {
            _ if starts_symbol(start) => self.named_operand(start)?,
            [b'[', ..] => {
                let (rest, address) = self.group(start, b']', OperandKind::Address)?;
                // `.unified` only repeats an attribute of the variable.
                return Ok((after_keyword(".unified", rest).unwrap_or(rest), address));
            }
            [b'{', ..] => return self.group(start, b'}', OperandKind::Vector),
            [sign @ (b'!' | b'-'), rest @ ..] if starts_symbol(blanks(rest)) => {
                let (rest, name) = self.selected_name(blanks(rest))?;
                (
                    rest,
                    if *sign == b'!' { OperandKind::Not(name) } else { OperandKind::Minus(name) },
                )
            }
            [b'0'..=b'9' | b'+' | b'-' | b'!' | b'~' | b'(' | b'W', ..]
            | [b'.', b'0'..=b'9', ..] => {
                let (rest, number) = self.constant(start)?;
                (rest, OperandKind::Number(number))
            }
            _ => return Err(expected(input, "an operand")),
        };
        Ok((rest, Operand { span: self.span(start, rest), kind }))
    }

    /// Operands between the bracket at `start` and `close`.
    fn group(
        self,
        start: Input<'a>,
        close: u8,
        kind: fn(&'a [Operand<'a>]) -> OperandKind<'a>,
    ) -> Parsed<'a, Operand<'a>> {
        let inner = self.deeper(start)?;
        if close != b')' && after(close, &start[1..]).is_some() {
            return Err(expected(&start[1..], "an operand"));
        }
        let mut items = Operands::new();
        let item = |input| inner.operand(input).map(|(rest, item)| (rest, items.push(item)));
        let (rest, ()) = each_until(close, &start[1..], item)?;
        let items = self.arena.alloc_slice_copy(&items);
        Ok((rest, Operand { span: self.span(start, rest), kind: kind(items) }))
    }

    #[inline]
    fn named_operand(self, start: Input<'a>) -> Parsed<'a, OperandKind<'a>> {
        let (rest, name) = self.selected_name(start)?;
        if start[0] == b'_' && name.end - name.start == 1 {
            return Ok((rest, OperandKind::Sink));
        }
        if let Some(rest) = after(b'[', rest) {
            let (rest, index) = self.deeper(rest)?.operand(rest)?;
            let (rest, ()) = symbol(b']', "`]`")(rest)?;
            return Ok((rest, OperandKind::Element(name, self.arena.alloc(index))));
        }
        let (rest, offset) = self.offset(rest)?;
        Ok((rest, offset.map_or(OperandKind::Name(name), |by| OperandKind::Offset(name, by))))
    }

    /// A name with its selectors, such as `%tid.x`.
    #[inline]
    fn selected_name(self, start: Input<'a>) -> Parsed<'a, Span> {
        let (mut rest, _) = self.name(start, "an operand")?;
        while let [b'.', b'a'..=b'z', tail @ ..] = rest {
            rest = take_while(tail, is_name_byte).0;
        }
        Ok((rest, self.span(start, rest)))
    }
}

/// Skips modifiers such as `.shared::cta`, `.2d` and the old `.const[2]`. Spaces may part them.
#[inline]
fn modifiers(mut input: Input) -> Input {
    loop {
        let start = match input {
            [b'.', rest @ ..] | [b':', b':', rest @ ..] => rest,
            _ => match input.trim_ascii_start() {
                [b'.', rest @ ..] if rest.first().is_some_and(u8::is_ascii_alphabetic) => rest,
                _ => return input,
            },
        };
        let (rest, word) = take_while(start, is_name_byte);
        input = match word {
            [] => return input,
            b"const" => after_bank(rest),
            _ => rest,
        };
    }
}

/// Skips the `[2]` of `.const[2]`: variables are found by name, so their bank does not matter.
pub fn after_bank(input: Input) -> Input {
    match input {
        [b'[', b'0'..=b'9', b']', rest @ ..] | [b'[', b'1', b'0', b']', rest @ ..] => rest,
        _ => input,
    }
}
