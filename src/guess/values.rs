//! What each register may hold, found without regard to the order of instructions or to callers.

use std::collections::{BTreeMap, BTreeSet};

use super::steps::{Input, Source, Step, Steps, Term};
use crate::ptx::Type;

/// Compilers define before they use, so only loops and calls take a further pass each.
const MOST_PASSES: usize = 24;
/// Pointers are looked for this far into what another points to.
const FIELD_BYTES: i64 = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    /// What it is a copy of, give or take an addition.
    pub copies: BTreeSet<Source>,
    /// All that went into it.
    pub depends: BTreeSet<Source>,
    /// The constant that was added to what it copies, where that is always the same.
    pub addend: Option<i64>,
    /// How much it grows from one thread to the next, by axis; zero where that is not known.
    pub per_thread: [f64; 3],
    pub per_block: [f64; 3],
}

/// A place in a frame or in shared memory; with no offset, any place there.
type Cell = (Source, Option<i64>);

pub struct Values {
    registers: Vec<Option<Value>>,
    cells: BTreeMap<Cell, Option<Value>>,
    /// The types that the kernel loads its parameters as, by offset.
    pub parameters: BTreeMap<u32, Type>,
    address_bits: u32,
    changed: bool,
}

impl Value {
    fn of(source: Source, addend: i64) -> Self {
        let sources = BTreeSet::from([source]);
        let mut value = Self {
            copies: sources.clone(),
            depends: sources,
            addend: Some(addend),
            ..Self::default()
        };
        match source {
            Source::Thread(axis) => (value.per_thread[axis], value.addend) = (1.0, None),
            Source::Block(axis) => (value.per_block[axis], value.addend) = (1.0, None),
            Source::Contents(_) | Source::Lane | Source::Elsewhere => value.addend = None,
            _ => {}
        }
        value
    }

    pub fn constant(&self) -> Option<i64> {
        self.addend.filter(|_| self.depends.is_empty())
    }

    pub fn is_only(&self, source: Source) -> bool {
        self.depends.iter().eq([&source])
    }

    fn mix(values: &[Self]) -> Self {
        let depends = values.iter().flat_map(|value| value.depends.iter().copied()).collect();
        Self { depends, ..Self::default() }
    }

    fn merge(&self, other: &Self, addend: Option<i64>, slope: fn(f64, f64) -> f64) -> Self {
        let slopes = |a: [f64; 3], b: [f64; 3]| std::array::from_fn(|axis| slope(a[axis], b[axis]));
        Self {
            copies: &self.copies | &other.copies,
            depends: &self.depends | &other.depends,
            addend,
            per_thread: slopes(self.per_thread, other.per_thread),
            per_block: slopes(self.per_block, other.per_block),
        }
    }

    fn either(&self, other: &Self) -> Self {
        let addend = self.addend.filter(|_| self.addend == other.addend);
        self.merge(other, addend, |first, second| if first == 0.0 { second } else { first })
    }

    fn plus(&self, other: &Self) -> Self {
        let addend = self.addend.zip(other.addend).map(|(a, b)| a.wrapping_add(b));
        self.merge(other, addend, |a, b| a + b)
    }

    fn scaled(&self, factor: f64) -> Self {
        Self {
            copies: BTreeSet::new(),
            depends: self.depends.clone(),
            addend: self.constant().map(|constant| (constant as f64 * factor) as i64),
            per_thread: self.per_thread.map(|slope| slope * factor),
            per_block: self.per_block.map(|slope| slope * factor),
        }
    }

    fn times(&self, other: &Self) -> Self {
        match (self.constant(), other.constant()) {
            (_, Some(factor)) => return self.scaled(factor as f64),
            (Some(factor), _) => return other.scaled(factor as f64),
            _ => {}
        }
        // Code that flattens its indexes, as libraries do, works with one axis as well as three.
        let mut product = Self::mix(&[self.clone(), other.clone()]);
        for factor in [self, other] {
            let is_made_of = |size: fn(usize) -> Source| {
                let mut sources = factor.depends.iter();
                factor.depends.contains(&size(0)) && sources.all(|s| (0..3).any(|a| *s == size(a)))
            };
            if is_made_of(Source::BlockSize) {
                product.depends.retain(|source| !matches!(source, Source::Thread(1..)));
            } else if is_made_of(Source::GridSize) {
                product.depends.retain(|source| !matches!(source, Source::Block(1..)));
            }
        }
        product
    }
}

impl Values {
    pub fn of(steps: &Steps, address_bits: u32) -> Self {
        let mut values = Self {
            registers: vec![None; steps.registers],
            cells: BTreeMap::new(),
            parameters: BTreeMap::new(),
            address_bits,
            changed: true,
        };
        for _ in 0..MOST_PASSES {
            if std::mem::take(&mut values.changed) {
                steps.list.iter().for_each(|step| values.apply(step));
            }
        }
        values
    }

    /// `None` for a register that nothing has set.
    pub fn get(&self, term: Term) -> Option<Value> {
        match term {
            Term::Register(index) => self.registers[index].clone(),
            Term::Literal(integer) => Some(Value { addend: Some(integer), ..Value::default() }),
            Term::Source(source, addend) => Some(Value::of(source, addend)),
        }
    }

    pub fn registers(&self) -> impl Iterator<Item = &Value> {
        self.registers.iter().flatten()
    }

    /// Whether the input can hold an address.
    pub fn is_wide(&self, input: Input) -> bool {
        let ty = self.parameters.get(&input.offset);
        ty.is_some_and(|ty| ty.bits() == self.address_bits && !ty.is_float())
    }

    fn apply(&mut self, step: &Step) {
        match (step.opcode, &step.outputs[..], &step.inputs[..], step.addresses.first()) {
            ("mov", &[Term::Source(to, _)], &[Term::Source(from, _)], _) => {
                for (offset, value) in self.cells_of(from) {
                    self.store((to, offset), &value);
                }
            }
            ("st", _, _, Some(&address)) => self.apply_store(step, address),
            ("ld" | "ldu", _, _, Some(&address)) => self.apply_load(step, address),
            _ => {
                // A result that something not yet set goes into would look more constant than it is.
                let inputs: Option<Vec<Value>> = step.inputs.iter().map(|&t| self.get(t)).collect();
                let Some(inputs) = inputs else { return };
                let result = compute(step, &inputs);
                step.outputs.iter().for_each(|&output| self.set(output, &result));
            }
        }
    }

    fn apply_store(&mut self, step: &Step, (base, offset): (Term, i64)) {
        let Some(address) = self.get(base) else { return };
        for (index, &input) in step.inputs.iter().enumerate() {
            let Some(value) = self.get(input) else { continue };
            let at = address.addend.map(|addend| element(addend, offset, index, step));
            for &holder in &address.copies {
                match holder {
                    Source::Frame(_) => self.store((holder, at), &value),
                    Source::Shared(_) => {
                        let (copies, depends) = (value.copies.clone(), value.depends.clone());
                        self.store((holder, None), &Value { copies, depends, ..Value::default() });
                    }
                    _ => {}
                }
            }
        }
    }

    fn apply_load(&mut self, step: &Step, (base, offset): (Term, i64)) {
        let Some(address) = self.get(base) else { return };
        for (index, &output) in step.outputs.iter().enumerate() {
            let at = element(address.addend.unwrap_or(0), offset, index, step);
            let is_exact = address.addend.is_some();
            let mut found = Vec::new();
            for &holder in &address.copies {
                match holder {
                    Source::Parameters if let (Some(ty), true) = (step.ty, is_exact) => {
                        self.parameters.entry(at as u32).or_insert(ty);
                        found.push(Value::of(Source::Input(Input::at(at as u32)), 0));
                    }
                    Source::Input(input) if self.is_wide(input) => {
                        found.push(self.loaded_through(input, at, step));
                    }
                    Source::Frame(_) => found.extend(self.reload(holder, is_exact.then_some(at))),
                    _ => {
                        found.push(Value::of(Source::Elsewhere, 0));
                        found.extend(self.reload(holder, None));
                    }
                }
            }
            if address.copies.is_empty() {
                found.push(Value::of(Source::Elsewhere, 0));
            }
            found.iter().for_each(|value| self.set(output, value));
        }
    }

    fn loaded_through(&self, input: Input, at: i64, step: &Step) -> Value {
        let mut value = Value::of(Source::Contents(input), 0);
        let is_wide = step.ty.is_some_and(|ty| ty.bits() == self.address_bits && !ty.is_float());
        if is_wide && input.field.is_none() && (0..FIELD_BYTES).contains(&at) {
            value.copies.insert(Source::Input(Input { field: Some(at as u32), ..input }));
        }
        value
    }

    fn reload(&self, holder: Source, at: Option<i64>) -> Vec<Value> {
        let cell = |offset| self.cells.get(&(holder, offset)).cloned().flatten();
        match at {
            Some(_) => cell(at).into_iter().chain(cell(None)).collect(),
            None => self.cells_of(holder).into_iter().map(|(_, value)| value).collect(),
        }
    }

    fn cells_of(&self, holder: Source) -> Vec<(Option<i64>, Value)> {
        let cells = self.cells.range((holder, None)..=(holder, Some(i64::MAX)));
        cells.filter_map(|(&(_, offset), value)| Some((offset, value.clone()?))).collect()
    }

    fn store(&mut self, cell: Cell, value: &Value) {
        self.changed |= widen(self.cells.entry(cell).or_default(), value);
    }

    fn set(&mut self, term: Term, value: &Value) {
        if let Term::Register(index) = term {
            self.changed |= widen(&mut self.registers[index], value);
        }
    }
}

/// Returns whether anything was learnt.
fn widen(old: &mut Option<Value>, value: &Value) -> bool {
    let mut new = old.as_ref().map_or_else(|| value.clone(), |old| old.either(value));
    // A slope that has overflowed would never equal itself.
    for slope in new.per_thread.iter_mut().chain(&mut new.per_block).filter(|s| !s.is_finite()) {
        *slope = 0.0;
    }
    old.replace(new) != *old
}

/// The offset of one element of a vector access.
fn element(addend: i64, offset: i64, index: usize, step: &Step) -> i64 {
    let size = step.ty.map_or(0, Type::bytes);
    addend.wrapping_add(offset).wrapping_add(index as i64 * i64::from(size))
}

fn compute(step: &Step, inputs: &[Value]) -> Value {
    let is_float = [step.first_type(), step.ty].into_iter().flatten().any(Type::is_float);
    let shift = || inputs.get(1).and_then(Value::constant).map(|count| (count as f64).exp2());
    match (step.opcode, inputs) {
        ("mov", [value]) => value.clone(),
        ("selp", [a, b, _]) => a.either(b),
        ("shfl", [value, ..]) => value.clone(),
        _ if !step.addresses.is_empty() => Value::of(Source::Elsewhere, 0),
        _ if is_float => Value::mix(inputs),
        ("cvt" | "cvta" | "mapa", [value, ..]) => value.clone(),
        ("add" | "or", [a, b]) => a.plus(b),
        ("sub", [a, b]) => a.plus(&b.scaled(-1.0)),
        ("mul" | "mul24", [a, b]) if !step.has("hi") => a.times(b),
        ("mad" | "mad24", [a, b, c]) if !step.has("hi") => a.times(b).plus(c),
        ("shl", [a, _]) if let Some(factor) = shift() => a.scaled(factor),
        ("shr", [a, _]) if let Some(factor) = shift() => a.scaled(1.0 / factor),
        ("div", [a, b]) if let Some(by @ 1..) = b.constant() => a.scaled(1.0 / by as f64),
        // Clearing low bits aligns an address or rounds an index.
        ("and", [a, mask]) if mask.constant().is_some_and(|mask| mask as u32 >= 0x0fff_0000) => {
            Value { addend: None, ..a.clone() }
        }
        ("and", [_, mask]) if mask.constant().is_some_and(|mask| (0..32).contains(&mask)) => {
            let mut low_bits = Value::mix(inputs);
            low_bits.depends.insert(Source::Lane);
            low_bits
        }
        _ => Value::mix(inputs),
    }
}
