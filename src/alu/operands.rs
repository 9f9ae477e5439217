//! What a family's decoder may ask about the instruction in hand.

use crate::error::Result;
use crate::lanes::ops::Register;
use crate::ptx::Type;

/// The operands of one instruction, counted from 0 with the destination first.
///
/// Each call records that the instruction reads or writes that register, which is all that
/// liveness, the scoreboard and the tracking of undefined values know of it. An operand that no
/// call asks for makes the instruction unsupported. Errors that have no place get the instruction's.
pub trait Operands {
    fn count(&self) -> usize;

    /// The `NN` of the module's `.target sm_NN`. Targets before 20 round and flush differently.
    fn target(&self) -> u32;

    /// A register, a literal converted to `ty`, a special register or a variable's address.
    /// The result is as wide as `ty`; the register may be wider.
    fn source(&mut self, index: usize, ty: Type) -> Result<Register>;

    /// A predicate that may be written `!p`, and whether it is.
    fn condition(&mut self, index: usize) -> Result<(Register, bool)>;

    /// A register or `_`. The result is as wide as the register, which may be wider than `ty`.
    fn destination(&mut self, index: usize, ty: Type) -> Result<Register>;

    /// `d` or `d|p`, where `p` is a predicate.
    fn destination_pair(&mut self, index: usize, ty: Type) -> Result<(Register, Option<Register>)>;

    /// The number of elements, if the operand is `{a, b}` or a vector register.
    fn vector_length(&self, index: usize) -> Option<usize>;

    /// The elements of a vector, or a scalar as the only one.
    fn sources(&mut self, index: usize, ty: Type) -> Result<Vec<Register>>;

    fn destinations(&mut self, index: usize, ty: Type) -> Result<Vec<Register>>;

    /// The value of an integer literal, or `None` if the operand is anything else.
    fn literal(&mut self, index: usize) -> Option<u64>;

    /// What follows the dot in `%r1.b0`. The other calls ignore it once this one has been made.
    fn selector(&mut self, index: usize) -> Option<String>;

    /// Whether the operand is written `-a`. The other calls ignore that once this one has been made.
    fn minus(&mut self, index: usize) -> bool;

    /// The carry flag, which holds 0 or 1.
    fn carry_in(&mut self) -> Register;

    fn carry_out(&mut self) -> Register;
}

/// The kind of hardware that runs an instruction, for the cycle model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Copies, packing and changes of integer width.
    Move,
    /// Additions, logic, shifts, comparisons and selection.
    Integer,
    IntegerMultiply,
    IntegerDivide,
    /// `popc`, `clz`, `brev` and `bfind`.
    BitCount,
    Half,
    Single,
    /// Correctly rounded division, reciprocal and square root.
    SingleDivide,
    Double,
    DoubleDivide,
    /// The `.approx` functions.
    Special,
    Convert,
    Tensor,
    Shuffle,
    Memory,
    Control,
}
