//! What `ptxas` does to PTX that changes its timing, as rules on each basic block.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::Mnemonic;
use super::lower::is_pure;
use super::operands;
use crate::alu::Unit;
use crate::lanes::Slot;
use crate::program::{Action, Address, Kernel, Origin, Pc, Transfer};
use crate::ptx::{Space, Span};

/// A branch over no more machine instructions than this becomes a guard on each.
const MAX_PREDICATED: usize = 7;
/// The most machine instructions in a loop that is unrolled.
const MAX_UNROLLED: usize = 60;
/// How many integer instructions are moved above a barrier.
const MAX_HOISTED: usize = 8;
/// How many accesses back the compiler is taken to look for neighbours and for conflicts.
const ACCESS_WINDOW: usize = 32;

pub struct Folding {
    facts: Vec<Facts>,
    is_optimised: bool,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// How its result is used.
    readers: Readers,
    is_folded: bool,
    has_absorbed: bool,
    follows_product: bool,
    multiplication: Option<Pc>,
    first_reader: Option<usize>,
    stays_in_pipe: bool,
    has_fixed_operand: bool,
    passes_stores: bool,
    may_join_vector: bool,
    is_unrolled: bool,
    hides_in_barrier: bool,
    is_predicated: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Readers {
    #[default]
    None,
    /// In the same block.
    One(usize),
    Many,
}

/// An access, with the instruction of its block that computed its base address, if any.
#[derive(Clone, Copy)]
struct Placed {
    address: Address,
    bytes: i64,
    version: Option<usize>,
    is_store: bool,
}

impl Folding {
    pub fn new(kernel: &Kernel) -> Self {
        let module = kernel.module_of(Pc(0));
        let is_optimised = module.targets.iter().all(|&word| module.text(word) != "debug");
        let mut folding = Self { facts: vec![Facts::default(); kernel.code.len()], is_optimised };
        if !is_optimised {
            return folding;
        }
        let blocks = blocks(kernel);
        for (facts, is_fixed) in folding.facts.iter_mut().zip(operands::find_fixed(kernel, &blocks))
        {
            facts.has_fixed_operand = is_fixed;
        }
        let crosses_blocks = rows_read_on_entry(kernel, &blocks);
        for block in blocks {
            folding.find_readers(kernel, block.clone(), &crosses_blocks);
            block.clone().for_each(|at| folding.fold(kernel, at));
            block.clone().for_each(|at| folding.compare_pipes(kernel, at));
            folding.relate_accesses(kernel, block.clone());
            folding.hoist_above_barriers(kernel, block.clone());
            folding.unroll(kernel, block);
        }
        (0..kernel.code.len()).for_each(|at| folding.predicate(kernel, at));
        folding
    }

    pub fn is_optimised(&self) -> bool {
        self.is_optimised
    }

    /// Whether it needs no machine instruction of its own.
    pub fn is_folded(&self, pc: Pc) -> bool {
        self.facts[pc.index()].is_folded
    }

    pub fn is_unread(&self, pc: Pc) -> bool {
        self.facts[pc.index()].readers == Readers::None
    }

    /// See [`operands::find_fixed`].
    pub fn has_fixed_operand(&self, pc: Pc) -> bool {
        self.facts[pc.index()].has_fixed_operand
    }

    pub fn passes_stores(&self, pc: Pc) -> bool {
        self.facts[pc.index()].passes_stores
    }

    pub fn may_join_vector(&self, pc: Pc) -> bool {
        self.facts[pc.index()].may_join_vector
    }

    /// The instruction that stands for all that were folded into this one.
    pub fn main_part(&self, pc: Pc) -> Pc {
        self.facts[pc.index()].multiplication.unwrap_or(pc)
    }

    /// Whether an operand is a sum that a floating-point multiplication was fused into.
    pub fn follows_product(&self, pc: Pc) -> bool {
        self.facts[pc.index()].follows_product
    }

    /// Whether what uses its result first runs on the same pipe.
    pub fn stays_in_pipe(&self, pc: Pc) -> bool {
        self.facts[pc.index()].stays_in_pipe
    }

    /// Whether it is moved above the barrier before it, so that its result is ready in time.
    pub fn hides_in_barrier(&self, pc: Pc) -> bool {
        self.facts[pc.index()].hides_in_barrier
    }

    pub fn is_unrolled(&self, pc: Pc) -> bool {
        self.facts[pc.index()].is_unrolled
    }

    pub fn is_predicated(&self, pc: Pc) -> bool {
        self.facts[pc.index()].is_predicated
    }

    fn find_readers(&mut self, kernel: &Kernel, block: Range<usize>, crosses_blocks: &[bool]) {
        let mut writers: FxHashMap<Slot, usize> = FxHashMap::default();
        for at in block {
            for &writer in reads(kernel, at).filter_map(|slot| writers.get(&slot)) {
                self.facts[writer].first_reader.get_or_insert(at);
                let readers = &mut self.facts[writer].readers;
                let is_only = *readers == Readers::None || *readers == Readers::One(at);
                *readers = if is_only { Readers::One(at) } else { Readers::Many };
            }
            writers.extend(kernel.info(Pc(at as u32)).writes.iter().map(|&slot| (slot, at)));
        }
        for (_, &writer) in writers.iter().filter(|(slot, _)| crosses_blocks[slot.index()]) {
            self.facts[writer].readers = Readers::Many;
        }
    }

    fn fold(&mut self, kernel: &Kernel, at: usize) {
        let (info, name) = (kernel.info(Pc(at as u32)), name(kernel, at));
        let has_literal = info.reads.len() <= info.writes.len();
        let action = &kernel.code[at].action;
        if let Action::Load(load) = action {
            // A fixed place in a constant bank is an operand of the instruction that uses it.
            self.facts[at].is_folded = load.address.base.slot.is_constant()
                && matches!(load.address.space, Some(Space::Const | Space::Param));
        }
        if !is_pure(action) {
            return;
        }
        let is_sign = matches!(name.opcode(), "neg" | "abs") && name.has_any(&["f32", "f64"]);
        if info.unit == Unit::Move || is_sign || name.opcode() == "not" {
            self.facts[at].is_folded = true;
        } else if let Readers::One(reader) = self.facts[at].readers
            && !self.facts[at].has_absorbed
            && !self.facts[reader].has_absorbed
            && absorbs(kernel, reader, at, has_literal)
        {
            self.facts[at].is_folded = true;
            self.facts[reader].has_absorbed = true;
            self.facts[reader].multiplication = (name.opcode() == "mul").then_some(Pc(at as u32));
            if let Some(user) = self.facts[reader].first_reader {
                self.facts[user].follows_product |=
                    matches!(info.unit, Unit::Single | Unit::Double);
            }
        }
    }

    fn compare_pipes(&mut self, kernel: &Kernel, at: usize) {
        let later = std::iter::successors(self.facts[at].first_reader, |&reader| {
            self.facts[reader].first_reader
        });
        let reader = later.take(4).find(|&reader| !self.facts[reader].is_folded);
        // Additions go to whichever pipe is the freer, which is mostly the other one.
        let pipe = |at: usize| {
            let main = self.main_part(Pc(at as u32));
            let (unit, opcode) = (kernel.info(main).unit, name(kernel, main.index()).opcode());
            (unit, unit == Unit::Integer && matches!(opcode, "add" | "sub"))
        };
        self.facts[at].stays_in_pipe = reader.is_some_and(|reader| pipe(reader) == pipe(at));
    }

    fn hoist_above_barriers(&mut self, kernel: &Kernel, block: Range<usize>) {
        let (mut room, mut late) = (0, FxHashSet::<Slot>::default());
        for at in block {
            let (action, info) = (&kernel.code[at].action, kernel.info(Pc(at as u32)));
            let is_simple = matches!(info.unit, Unit::Move | Unit::Integer | Unit::IntegerMultiply);
            if matches!(action, Action::Barrier(_)) {
                (room, late) = (MAX_HOISTED, FxHashSet::default());
            }
            if room > 0 && is_simple && !reads(kernel, at).any(|slot| late.contains(&slot)) {
                self.facts[at].hides_in_barrier = true;
                room -= usize::from(!self.facts[at].is_folded);
            } else if room > 0 {
                late.extend(&info.writes);
            }
        }
    }

    /// A small loop of one block is unrolled if it counts in literal steps, and nothing forbids it.
    fn unroll(&mut self, kernel: &Kernel, block: Range<usize>) {
        let Some(last) = block.clone().last() else { return };
        let (Action::Branch { target, .. }, Some(guard)) =
            (&kernel.code[last].action, kernel.code[last].guard)
        else {
            return;
        };
        let info = |at: usize| kernel.info(Pc(at as u32));
        let writer = |slot: &Slot| block.clone().rfind(|&at| info(at).writes.contains(slot));
        let is_step = |at: usize| {
            name(kernel, at).opcode() == "add" && info(at).reads[..] == info(at).writes[..]
        };
        let is_counted = writer(&guard.predicate).is_some_and(|test| {
            let mut changing = info(test).reads.iter().filter_map(writer).peekable();
            changing.peek().is_some() && changing.all(is_step)
        });
        let size = block.clone().filter(|&at| !self.facts[at].is_folded).count();
        if target.index() == block.start
            && is_counted
            && size <= MAX_UNROLLED
            && !forbids_unrolling(kernel, *target)
        {
            self.facts[last].is_unrolled = true;
            self.facts[block].iter_mut().for_each(|facts| facts.passes_stores = false);
        }
    }

    fn relate_accesses(&mut self, kernel: &Kernel, block: Range<usize>) {
        let mut writers: FxHashMap<Slot, usize> = FxHashMap::default();
        let mut earlier: Vec<Placed> = Vec::new();
        let mut has_unknown_store = false;
        for at in block {
            let place = |transfer: &Transfer, is_store| Placed {
                address: transfer.address,
                bytes: transfer.data.bytes().into(),
                version: writers.get(&transfer.address.base.slot).copied(),
                is_store,
            };
            let access = match &kernel.code[at].action {
                Action::Load(load) if load.semantics.is_weak() => Some(place(load, false)),
                Action::Store(store) if store.semantics.is_weak() => Some(place(store, true)),
                Action::Barrier(_) => {
                    (has_unknown_store, earlier) = (false, Vec::new());
                    None
                }
                action => {
                    has_unknown_store |= !is_pure(action);
                    None
                }
            };
            if let Some(access) = access {
                let mut stores = earlier.iter().filter(|other| other.is_store).peekable();
                self.facts[at].passes_stores = !access.is_store
                    && !has_unknown_store
                    && stores.peek().is_some()
                    && stores.all(|store| store.is_apart_from(&access));
                self.facts[at].may_join_vector =
                    earlier.iter().any(|other| other.is_just_below(&access));
                earlier.push(access);
                if earlier.len() > ACCESS_WINDOW {
                    has_unknown_store |= earlier.remove(0).is_store;
                }
            }
            writers.extend(kernel.info(Pc(at as u32)).writes.iter().map(|&slot| (slot, at)));
        }
    }

    /// Turns `if` and `if`-`else` with short, straight arms into guards.
    fn predicate(&mut self, kernel: &Kernel, at: usize) {
        let instruction = &kernel.code[at];
        let Action::Branch { target, join } = instruction.action else { return };
        if target.index() == at + 1 {
            self.facts[at].is_predicated = true;
        }
        let (Some(_), Some(join)) = (instruction.guard, join.map(Pc::index)) else { return };
        let arms = at + 1..join;
        let stays_inside = |to: Pc, from: usize| (from + 1..=join).contains(&to.index());
        let is_simple = |inner: usize| match &kernel.code[inner].action {
            Action::Branch { target, .. } => {
                kernel.code[inner].guard.is_none() && stays_inside(*target, inner)
            }
            Action::Load(_) | Action::Store(_) => true,
            action => is_pure(action) && !is_expansion(kernel.info(Pc(inner as u32)).unit),
        };
        if !stays_inside(target, at) || !arms.clone().all(is_simple) {
            return;
        }
        let is_branch = |inner: usize| matches!(kernel.code[inner].action, Action::Branch { .. });
        let size = |arm: Range<usize>| {
            arm.filter(|&inner| !self.facts[inner].is_folded && !is_branch(inner)).count()
        };
        let sizes = [size(at + 1..target.index()), size(target.index()..join)];
        if sizes.iter().any(|&size| size > MAX_PREDICATED) {
            return;
        }
        self.facts[at..join].iter_mut().for_each(|facts| facts.is_predicated = true);
    }
}

impl Placed {
    fn has_base_of(&self, other: &Self) -> bool {
        self.address.base.slot == other.address.base.slot && self.version == other.version
    }

    fn is_just_below(&self, other: &Self) -> bool {
        self.has_base_of(other)
            && self.is_store == other.is_store
            && self.address.offset.wrapping_add(self.bytes) == other.address.offset
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let (one, two) = (self.address, other.address);
        match (one.space.zip(two.space), one.origin, two.origin) {
            (Some((first, second)), ..) if first != second => true,
            (_, Origin::Variable(first), Origin::Variable(second)) if first != second => true,
            _ => {
                let distance = two.offset.wrapping_sub(one.offset);
                self.has_base_of(other) && (distance >= self.bytes || distance <= -other.bytes)
            }
        }
    }
}

/// The syntax tree keeps no pragmas, so this looks between the loop's label and its first instruction.
fn forbids_unrolling(kernel: &Kernel, head: Pc) -> bool {
    let label = kernel.function_of(head).labels.iter().find(|(_, pc)| *pc == head);
    label.is_some_and(|(label, _)| {
        let between = Span { start: label.end, end: kernel.info(head).span.start };
        kernel.module_of(head).text(between).contains("\"nounroll\"")
    })
}

fn is_expansion(unit: Unit) -> bool {
    matches!(unit, Unit::IntegerDivide | Unit::SingleDivide | Unit::DoubleDivide)
}

/// Whether one machine instruction does the work of `reader` and of the `writer` of its operand.
fn absorbs(kernel: &Kernel, reader: usize, writer: usize, has_literal: bool) -> bool {
    let (first, second) = (name(kernel, writer), name(kernel, reader));
    let is_float = |name: Mnemonic| name.has_any(&["f16", "f16x2", "f32", "f64"]);
    let is_rounded = |name: Mnemonic| name.has_any(&["rn", "rz", "rm", "rp"]);
    match (first.opcode(), second.opcode()) {
        ("mul", "add" | "sub") if is_float(first) => !is_rounded(first) && !is_rounded(second),
        _ if is_float(first) && first.opcode() != "setp" || is_float(second) => false,
        ("mul" | "add" | "sub" | "neg", "add" | "sub") => true,
        ("shl" | "shr", "add") => has_literal,
        ("and" | "or" | "xor" | "setp", "and" | "or" | "xor") => true,
        ("and", "setp") => second.has_any(&["eq", "ne"]),
        _ => false,
    }
}

fn name(kernel: &Kernel, at: usize) -> Mnemonic<'_> {
    Mnemonic(kernel.mnemonic(Pc(at as u32)))
}

fn reads(kernel: &Kernel, at: usize) -> impl Iterator<Item = Slot> {
    let guard = kernel.code[at].guard.map(|guard| guard.predicate);
    kernel.info(Pc(at as u32)).reads.iter().copied().chain(guard)
}

fn blocks(kernel: &Kernel) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    for function in &kernel.functions {
        let in_kernel = |step: u32| (function.start.0 + step).min(function.end.0) as usize;
        let steps = (0..function.flow.block_count()).map(|block| function.flow.steps_of(block));
        blocks.extend(steps.map(|steps| in_kernel(steps.start)..in_kernel(steps.end)));
    }
    blocks
}

/// For each row, whether some block reads it before writing it.
fn rows_read_on_entry(kernel: &Kernel, blocks: &[Range<usize>]) -> Vec<bool> {
    let mut is_read = vec![false; kernel.rows as usize];
    let mut written_in = vec![None; kernel.rows as usize];
    for (number, block) in blocks.iter().enumerate() {
        for at in block.clone() {
            for slot in reads(kernel, at) {
                is_read[slot.index()] |= written_in[slot.index()] != Some(number);
            }
            for slot in &kernel.info(Pc(at as u32)).writes {
                written_in[slot.index()] = Some(number);
            }
        }
    }
    is_read
}
