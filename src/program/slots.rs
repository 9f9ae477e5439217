//! Gives each virtual register its rows.
//!
//! Most registers, and nearly all in `-G` code, are born and die in one basic block. Those share
//! rows, which keeps a warp's registers in the cache. The others have rows of their own.

use super::body::{Binding, Body, Mention, Step, Virtual};
use super::flow::Flow;
use super::mnemonic::Opcode;
use crate::lanes::Slot;

/// Where results that are written to `_` go.
pub const SINK: Slot = Slot::register(0);
pub const CARRY: Slot = Slot::register(4);
/// The end of each lane's local memory in use.
pub const STACK_POINTER: Slot = Slot::register(5);
pub const RESERVED_ROWS: u32 = 6;
/// For a kernel and all that it calls. It bounds a warp's registers at 32 MiB.
pub const MAX_ROWS: u32 = 1 << 18;

/// Rows are counted from the start of the function's window.
#[derive(Default)]
pub struct Assignment {
    pub rows: Vec<u32>,
    pub row_count: u32,
    /// The virtuals that may be read before they are written, and so start as zero.
    pub cleared: Vec<u32>,
    /// By virtual.
    pub lives: Vec<Life>,
}

#[derive(Clone, Copy)]
pub struct Life {
    /// The first step that names it, if any does.
    pub first: Option<u32>,
    last: u32,
    starts_defined: bool,
    stays_in_block: bool,
    dominated: bool,
    /// Whether it may be more than the ignored result of an atomic.
    pub is_read: bool,
}

impl Life {
    const UNNAMED: Self = Self {
        first: None,
        last: 0,
        starts_defined: true,
        stays_in_block: true,
        dominated: true,
        is_read: false,
    };
}

fn lives(body: &Body, flow: &Flow) -> Vec<Life> {
    let mut lives = vec![Life::UNNAMED; body.virtuals.len()];
    lives[..body.interface_len()].iter_mut().for_each(|life| life.is_read = true);
    for block in (0..flow.block_count()).map(|block| flow.steps_of(block)) {
        for (at, step) in block.clone().zip(&body.steps[block.start as usize..]) {
            let may_be_ignored = matches!(step.opcode, Opcode::Atom | Opcode::Mov);
            for mention in body.mentions_in(step) {
                let Binding::Virtual(index) = mention.binding else { continue };
                let life = &mut lives[index as usize];
                let first = *life.first.get_or_insert(at);
                if first == at {
                    life.starts_defined &= defines(step, mention, &body.virtuals[index as usize]);
                } else if life.last < block.start {
                    life.stays_in_block = false;
                    life.dominated &= flow.dominates(first, at);
                }
                // A `wgmma` goes on using its registers until a wait.
                life.stays_in_block &= step.opcode != Opcode::Wgmma;
                life.is_read |= !may_be_ignored || mention.operand != Some(0);
                life.last = at;
            }
        }
    }
    lives
}

/// A call's parameters are cleared by their first store, and its results are written whole.
fn defines(step: &Step, mention: &Mention, named: &Virtual) -> bool {
    if !named.is_parameter() {
        return mention.defines;
    }
    let fills = step.syntax.guard.is_none() && matches!(step.opcode, Opcode::St | Opcode::Call);
    fills && mention.operand == Some(0)
}

/// A virtual that shares rows.
#[derive(Clone, Copy)]
struct Tenant {
    index: u32,
    first: u32,
    last: u32,
    row_count: u32,
}

pub fn assign(body: &Body, flow: &Flow, share: bool) -> Assignment {
    let lives = lives(body, flow);
    let mut assignment = Assignment { rows: vec![0; lives.len()], ..Assignment::default() };
    let interface = body.interface_len();
    let parameters = body.syntax.results.len()..interface;
    let mut tenants = Vec::with_capacity(lives.len());
    for (index, (life, named)) in lives.iter().zip(&body.virtuals).enumerate() {
        let (is_inner, row_count) = (share && index >= interface, named.row_count());
        match life.first {
            None if is_inner => {}
            Some(first) if is_inner && life.starts_defined && life.stays_in_block => {
                tenants.push(Tenant { index: index as u32, first, last: life.last, row_count });
            }
            _ => {
                assignment.rows[index] = assignment.take(row_count);
                let is_written = life.starts_defined && life.dominated;
                if !(is_inner && is_written || parameters.contains(&index)) {
                    assignment.cleared.push(index as u32);
                }
            }
        }
    }
    assignment.share(tenants, body.steps.len());
    Assignment { lives, ..assignment }
}

/// With no look at the code, and so only for a kernel that will not run.
pub fn apart(body: &Body) -> Assignment {
    let lives = vec![Life::UNNAMED; body.virtuals.len()];
    let mut assignment = Assignment { lives, ..Assignment::default() };
    assignment.rows =
        body.virtuals.iter().map(|named| assignment.take(named.row_count())).collect();
    assignment
}

impl Assignment {
    fn take(&mut self, words: u32) -> u32 {
        let first = self.row_count;
        self.row_count = first.saturating_add(words);
        first
    }

    /// A linear scan. Rows come free only after their last instruction, so that an instruction's
    /// results never overwrite its operands.
    fn share(&mut self, mut tenants: Vec<Tenant>, steps: usize) {
        tenants.sort_by_key(|tenant| tenant.first);
        let widest = tenants.iter().map(|tenant| tenant.row_count as usize).max().unwrap_or(0);
        // A tenant is first in the stack for its last step, and then in that for its size.
        let mut stacks = Stacks { below: vec![None; tenants.len()] };
        let (mut leaving, mut left) = (vec![None; steps], vec![None; widest + 1]);
        for (id, tenant) in tenants.iter().enumerate().rev() {
            stacks.push(&mut leaving[tenant.last as usize], id);
        }
        let mut now = 0;
        for tenant in &tenants {
            for top in &mut leaving[now..tenant.first as usize] {
                while let Some(id) = stacks.pop(top) {
                    stacks.push(&mut left[tenants[id].row_count as usize], id);
                }
            }
            now = tenant.first as usize;
            self.rows[tenant.index as usize] =
                match stacks.pop(&mut left[tenant.row_count as usize]) {
                    Some(id) => self.rows[tenants[id].index as usize],
                    None => self.take(tenant.row_count),
                };
        }
    }
}

/// Any number of stacks in one allocation, where an item is in one at a time. The caller keeps the tops.
struct Stacks {
    below: Vec<Option<u32>>,
}

impl Stacks {
    fn push(&mut self, top: &mut Option<u32>, item: usize) {
        self.below[item] = top.replace(item as u32);
    }

    fn pop(&self, top: &mut Option<u32>) -> Option<usize> {
        let item = (*top)? as usize;
        *top = self.below[item];
        Some(item)
    }
}
