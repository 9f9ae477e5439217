//! Which multiplications `ptxas` fuses into the additions that use them.
//!
//! The rule is read off what ptxas 13.0 emits. A `mul` and an `add` or `sub` fuse where neither
//! names a rounding mode, they agree in type and `.ftz`, and no branch or label parts them. The
//! product may pass through `mov` and `neg`, and may feed several sums, but any other use of it
//! keeps it whole for all. Of two products in one sum the less used is fused, else the first.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Binding, Body, Step};
use super::flow::Flow;
use super::link::Linked;
use super::mnemonic::Opcode;
use crate::alu::Modifiers;
use crate::ptx::Type;
use crate::ptx::ast::OperandKind;

/// How a product that is then added is rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fusion {
    /// Only `fma` and `mad` are fused.
    #[default]
    AsWritten,
    /// As `ptxas` assembles it, which fuses nothing for `.target debug`.
    Fused,
    /// Even `fma` rounds its product first. No GPU does so: it shows what fusion accounts for.
    Split,
}

/// An instruction's part in a fused operation. The register of a product has spare rows, in which
/// its factors stay however their own rows are used again.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    pub part: Part,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Product,
    Copy,
    Negation,
    /// With the operand that holds the product.
    Sum(usize),
}

/// By step.
pub type Roles = FxHashMap<usize, Role>;

/// The modifiers of a floating-point instruction that names no rounding mode.
#[derive(Clone, Copy, PartialEq)]
pub struct Unrounded {
    pub ty: Type,
    flushes: bool,
    saturates: bool,
}

impl Unrounded {
    pub fn of(mut modifiers: Modifiers) -> Option<Self> {
        let (flushes, saturates) = (modifiers.flag("ftz"), modifiers.flag("sat"));
        let ty = modifiers.ty().ok().filter(|ty| ty.is_float())?;
        modifiers.finish().ok().map(|()| Self { ty, flushes, saturates })
    }
}

struct Product {
    form: Unrounded,
    /// The steps that make it and pass it on, each with the register that it writes.
    carriers: Vec<(usize, Part, u32)>,
    sums: u32,
    is_needed_whole: bool,
}

struct Planner<'a> {
    body: &'a Body<'a>,
    products: Vec<Product>,
    /// Steps, with the product in each of their two operands.
    sums: Vec<(usize, [Option<usize>; 2])>,
    /// The product that each register holds.
    held: FxHashMap<u32, usize>,
}

/// Gives the registers of fused products their spare rows.
pub fn plan(linked: &Linked, body: &mut Body) -> Roles {
    if body.module.targets.iter().any(|&word| body.module.text(word) == "debug") {
        return Roles::default();
    }
    let stretches = straight_stretches(&Flow::new(linked, body), body.steps.len());
    let outliving = outliving(body, &stretches);
    let mut planner =
        Planner { body, products: Vec::new(), sums: Vec::new(), held: FxHashMap::default() };
    for stretch in stretches {
        stretch.for_each(|at| planner.visit(at));
        for (register, product) in planner.held.drain() {
            planner.products[product].is_needed_whole |= outliving.contains(&register);
        }
    }
    let Planner { mut products, sums, .. } = planner;
    let mut roles = choose(&mut products, &sums);
    for product in products.iter().filter(|product| !product.is_needed_whole && product.sums > 0) {
        for &(at, part, register) in &product.carriers {
            roles.insert(at, Role { part, ty: product.form.ty });
            let register = &mut body.virtuals[register as usize];
            register.spare_words = 2 * register.words;
        }
    }
    roles
}

/// A sum takes only one product, and then needs the other whole.
fn choose(products: &mut [Product], sums: &[(usize, [Option<usize>; 2])]) -> Roles {
    for &(_, operands) in sums {
        if let [Some(first), Some(second)] = operands
            && !(products[first].is_needed_whole || products[second].is_needed_whole)
        {
            let loser = if products[second].sums < products[first].sums { first } else { second };
            products[loser].is_needed_whole = true;
        }
    }
    let role = |operands: &[Option<usize>; 2]| {
        (1..).zip(operands).find_map(|(operand, &product)| {
            let product = Some(&products[product?]).filter(|product| !product.is_needed_whole)?;
            Some(Role { part: Part::Sum(operand), ty: product.form.ty })
        })
    };
    sums.iter().filter_map(|(at, operands)| Some((*at, role(operands)?))).collect()
}

/// Basic blocks, each joined to the next where that is the only way from one or into the other.
fn straight_stretches(flow: &Flow, length: usize) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for block in 0..flow.block_count() {
        let steps = flow.steps_of(block);
        let end = length.min(steps.end as usize);
        match stretches.last_mut() {
            Some(last) if flow.only_follows(block, block - 1) => last.end = end,
            _ => stretches.push(steps.start as usize..end),
        }
    }
    stretches
}

/// The registers that a step names, each with its operand and whether it is overwritten.
fn registers_in(body: &Body, step: &Step) -> impl Iterator<Item = (u32, Option<u16>, bool)> {
    body.mentions_in(step).iter().filter_map(|mention| match mention.binding {
        Binding::Virtual(register) => Some((register, mention.operand, mention.defines)),
        _ => None,
    })
}

/// The registers whose value may be read after the stretch that wrote it.
fn outliving(body: &Body, stretches: &[Range<usize>]) -> FxHashSet<u32> {
    let mut outliving: FxHashSet<u32> = (0..body.interface_len() as u32).collect();
    for stretch in stretches {
        let mut written = FxHashSet::default();
        for step in &body.steps[stretch.clone()] {
            let read = registers_in(body, step).filter(|&(.., defines)| !defines);
            outliving.extend(read.map(|named| named.0).filter(|read| !written.contains(read)));
            written.extend(registers_in(body, step).filter(|named| named.2).map(|named| named.0));
        }
    }
    outliving
}

impl Planner<'_> {
    fn visit(&mut self, at: usize) {
        let (body, step) = (self.body, &self.body.steps[at]);
        let form = Unrounded::of(step.mnemonic.modifiers.all());
        let (mut summed, mut carried) = ([None; 2], None);
        for (register, operand, _) in registers_in(body, step).filter(|&(.., defines)| !defines) {
            let Some(&index) = self.held.get(&register) else { continue };
            match self.use_of(&self.products[index], step, form, operand) {
                Some(Part::Sum(operand)) => {
                    summed[operand - 1] = Some(index);
                    self.products[index].sums += 1;
                }
                Some(part) => carried = Some((index, part)),
                None => self.products[index].is_needed_whole = true,
            }
        }
        if summed != [None; 2] {
            self.sums.push((at, summed));
        }
        for (register, ..) in registers_in(body, step).filter(|&(.., defines)| defines) {
            self.held.remove(&register);
        }
        if let Some(form) = form.filter(|form| step.opcode == Opcode::Mul && !form.saturates)
            && self.result_of(step, form.ty).is_some()
        {
            carried = Some((self.products.len(), Part::Product));
            self.products.push(Product { form, carriers: vec![], sums: 0, is_needed_whole: false });
        }
        if let Some((index, part)) = carried
            && let Some(register) = self.result_of(step, self.products[index].form.ty)
        {
            self.products[index].carriers.push((at, part, register));
            self.held.insert(register, index);
        }
    }

    /// `None` for a use that needs the rounded product.
    fn use_of(
        &self,
        product: &Product,
        step: &Step,
        form: Option<Unrounded>,
        operand: Option<u16>,
    ) -> Option<Part> {
        let Unrounded { ty, flushes, .. } = product.form;
        let operand = usize::from(operand.filter(|operand| matches!(operand, 1 | 2))?);
        self.plain_register(step, operand, ty)?;
        let form = form.filter(|form| form.ty == ty);
        match step.opcode {
            Opcode::Add | Opcode::Sub if form?.flushes == flushes => Some(Part::Sum(operand)),
            Opcode::Neg if flushes || !form?.flushes => {
                form.and(self.result_of(step, ty)).map(|_| Part::Negation)
            }
            Opcode::Mov => self.result_of(step, ty).map(|_| Part::Copy),
            _ => None,
        }
    }

    /// The register that the step always writes, if it can have spare rows.
    fn result_of(&self, step: &Step, ty: Type) -> Option<u32> {
        self.plain_register(step, 0, ty).filter(|_| step.syntax.guard.is_none())
    }

    fn plain_register(&self, step: &Step, operand: usize, ty: Type) -> Option<u32> {
        let is_name = matches!(step.syntax.operands.get(operand)?.kind, OperandKind::Name(_));
        let Binding::Virtual(index) = self.body.binding_of(step, operand)? else { return None };
        let register = &self.body.virtuals[index as usize];
        let fits =
            register.declaration.vector == 1 && register.declaration.ty.bytes() == ty.bytes();
        (is_name && fits && !register.is_parameter()).then_some(index)
    }
}
