//! Computations that round otherwise than they are written; see [`Fusion`]. Each stays one step,
//! and reads and writes what it did as far as anything else can tell.

use super::Decoder;
use super::data::copy;
use crate::alu::{Family, Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::ops::{Register, map1};
use crate::lanes::{Compute, LaneMask, LaneOp, Registers};
use crate::program::fusion::{Fusion, Part, Role, Unrounded};
use crate::program::mnemonic::Opcode;
use crate::program::slots::SINK;
use crate::ptx::Type;

struct InTurn(Vec<Compute>);

impl LaneOp for InTurn {
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        self.0.iter().for_each(|op| op.run(registers, lanes));
    }
}

/// Where the register of a fused product keeps its factors.
fn factors(product: Register) -> [Register; 2] {
    let words = 1 + u32::from(product.wide);
    [1, 2].map(|nth| Register { slot: product.slot.word(nth * words), ..product })
}

fn negate(to: Register, from: Register, ty: Type) -> Compute {
    let signs = match ty {
        Type::F64 => return map1(to.slot, [from.slot], |bits: u64| bits ^ 1 << 63),
        Type::F16 | Type::Bf16 => 0x8000,
        Type::F16x2 | Type::Bf16x2 => 0x8000_8000,
        _ => 0x8000_0000,
    };
    map1(to.slot, [from.slot], move |bits: u32| bits ^ signs)
}

impl Decoder<'_> {
    /// `written` is the instruction as it stands.
    pub(super) fn apply_fusion(&mut self, written: Compute) -> Result<Compute> {
        let counted = (self.reads.len(), self.writes.len());
        let steps = match self.context.roles.get(&self.at) {
            Some(&role) => self.fused(role, written)?,
            None if self.context.fusion == Fusion::Split => match self.split()? {
                Some(steps) => steps,
                None => return Ok(written),
            },
            None => return Ok(written),
        };
        self.reads.truncate(counted.0);
        self.writes.truncate(counted.1);
        Ok(Box::new(InTurn(steps)))
    }

    fn fused(&mut self, Role { part, ty }: Role, written: Compute) -> Result<Vec<Compute>> {
        let (to, first) = (self.destination(0, ty)?, self.source(1, ty)?);
        let ([a, b], [first_a, first_b]) = (factors(to), factors(first));
        Ok(match part {
            Part::Product => vec![copy(a, first), copy(b, self.source(2, ty)?), written],
            Part::Copy => vec![copy(a, first_a), copy(b, first_b), written],
            Part::Negation => vec![negate(a, first_a, ty), copy(b, first_b), written],
            Part::Sum(product) => self.fused_sum(to, product, ty)?,
        })
    }

    fn fused_sum(&mut self, to: Register, product: usize, ty: Type) -> Result<Vec<Compute>> {
        let [a, b] = factors(self.source(product, ty)?);
        let mut operands = [to, a, b, self.source(3 - product, ty)?];
        let mut steps = Vec::new();
        if self.step.opcode == Opcode::Sub {
            let subtracted = &mut operands[if product == 1 { 3 } else { 1 }];
            let scratch = Register { slot: SINK, ..to };
            steps.push(negate(scratch, std::mem::replace(subtracted, scratch), ty));
        }
        // `mad` is `fma`, but for sm_1x, where it is all that there was.
        let opcode = if ty == Type::F32 { "mad" } else { "fma" };
        steps.push(self.on_registers(opcode, self.step.mnemonic.modifiers.all(), &operands)?);
        Ok(steps)
    }

    /// `None` for all but an `fma` that rounds to nearest, which is what compilers fuse into.
    fn split(&mut self) -> Result<Option<Vec<Compute>>> {
        let mut modifiers = self.step.mnemonic.modifiers.all();
        modifiers.flag("rn");
        let form = Unrounded::of(modifiers.clone());
        let Some(Unrounded { ty, .. }) =
            form.filter(|_| matches!(self.step.opcode, Opcode::Fma | Opcode::Mad))
        else {
            return Ok(None);
        };
        let to = self.destination(0, ty)?;
        let product = Register { slot: SINK, ..to };
        let [a, b, c] = [self.source(1, ty)?, self.source(2, ty)?, self.source(3, ty)?];
        let sum = self.on_registers("add", modifiers.clone(), &[to, product, c])?;
        modifiers.flag("sat");
        Ok(Some(vec![self.on_registers("mul", modifiers, &[product, a, b])?, sum]))
    }

    fn on_registers(
        &mut self,
        opcode: &str,
        mut modifiers: Modifiers,
        operands: &[Register],
    ) -> Result<Compute> {
        let family = Family::of(opcode, &modifiers)
            .ok_or_else(|| Error::new(format!("it has no `{opcode}` to stand for it")))?;
        self.stand_ins = operands.to_vec();
        let decoded = family.decode(opcode, &mut modifiers, self);
        self.stand_ins.clear();
        Ok(decoded?.op)
    }
}
