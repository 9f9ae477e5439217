//! Gives each virtual register its rows.
//!
//! Most registers, and nearly all in `-G` code, are born and die in one basic block. Those share
//! rows, which keeps a warp's registers in the cache. The others have rows of their own.

use rustc_hash::FxHashMap;

use super::body::{Binding, Body};
use super::flow::Flow;
use crate::lanes::Slot;

/// Where results that are written to `_` go.
pub const SINK: Slot = Slot::register(0);
pub const CARRY: Slot = Slot::register(4);
/// The end of each lane's local memory in use.
pub const STACK_POINTER: Slot = Slot::register(5);
pub const RESERVED_ROWS: u32 = 6;
/// For a kernel and all that it calls. It bounds a warp's registers at 32 MiB.
pub const MAX_ROWS: u32 = 1 << 18;

/// Whether the opcode always overwrites its first operand without reading it. Leaving an opcode out
/// is safe: it only costs rows.
pub fn writes_first_operand(opcode: &str) -> bool {
    !matches!(
        opcode,
        "bra"
            | "brx"
            | "call"
            | "bar"
            | "barrier"
            | "nanosleep"
            | "stackrestore"
            | "wgmma"
            | "tcgen05"
            | "pmevent"
            | "setmaxnreg"
    )
}

/// Rows are counted from the start of the function's window.
pub struct Assignment {
    pub rows: Vec<u32>,
    pub row_count: u32,
    /// The virtuals that may be read before they are written, and so start as zero.
    pub cleared: Vec<u32>,
    /// For each virtual, the first step that names it.
    pub first_steps: Vec<u32>,
    /// For each virtual, whether it may be more than the ignored result of an atomic.
    pub are_read: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Life {
    first: u32,
    last: u32,
    starts_defined: bool,
    stays_in_block: bool,
    dominated: bool,
    is_read: bool,
}

fn lives(body: &Body, flow: &Flow) -> Vec<Option<Life>> {
    let mut lives: Vec<Option<Life>> = vec![None; body.virtuals.len()];
    for (at, step) in (0..).zip(&body.steps) {
        // A call's parameters are cleared by their first store, and its results are written whole.
        let fills_parameter = step.syntax.guard.is_none() && matches!(step.opcode, "st" | "call");
        for mention in body.mentions_in(step) {
            let Binding::Virtual(index) = mention.binding else { continue };
            let defines = if body.virtuals[index as usize].is_parameter() {
                fills_parameter && mention.operand == Some(0)
            } else {
                mention.defines
            };
            let life = lives[index as usize].get_or_insert(Life {
                first: at,
                last: at,
                starts_defined: true,
                stays_in_block: true,
                dominated: true,
                is_read: false,
            });
            life.starts_defined &= defines || at != life.first;
            if flow.block_of(at) != flow.block_of(life.last) {
                life.stays_in_block = false;
                life.dominated &= flow.dominates(life.first, at);
            }
            // A `wgmma` goes on using its registers until a wait.
            life.stays_in_block &= step.opcode != "wgmma";
            life.is_read |= mention.operand != Some(0) || !matches!(step.opcode, "atom" | "mov");
            life.last = at;
        }
    }
    lives
}

pub fn assign(body: &Body, flow: &Flow, share: bool) -> Assignment {
    let lives = lives(body, flow);
    let first_steps = lives.iter().map(|life| life.map_or(0, |life| life.first)).collect();
    let are_read = lives
        .iter()
        .enumerate()
        .map(|(index, life)| index < body.interface_len() || life.is_some_and(|life| life.is_read))
        .collect();
    let mut assignment = Assignment {
        rows: vec![0; lives.len()],
        row_count: 0,
        cleared: Vec::new(),
        first_steps,
        are_read,
    };
    let parameters = body.syntax.results.len()..body.interface_len();
    let mut short_lived = Vec::with_capacity(lives.len());
    for (index, life) in lives.iter().enumerate() {
        let is_inner = share && index >= body.interface_len();
        match life {
            None if is_inner => {}
            Some(life) if is_inner && life.starts_defined && life.stays_in_block => {
                short_lived.push((life.first, life.last, index));
            }
            _ => {
                assignment.rows[index] = assignment.take(body.virtuals[index].row_count());
                let is_written = life.is_some_and(|life| life.starts_defined && life.dominated);
                if !(is_inner && is_written || parameters.contains(&index)) {
                    assignment.cleared.push(index as u32);
                }
            }
        }
    }
    assignment.share(body, short_lived);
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
    fn share(&mut self, body: &Body, mut lives: Vec<(u32, u32, usize)>) {
        lives.sort_by_key(|&(first, ..)| first);
        let mut endings = lives.clone();
        endings.sort_by_key(|&(_, last, _)| last);
        let mut endings = endings.into_iter().peekable();
        let mut free: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for (first, _, index) in lives {
            while let Some((_, _, ended)) = endings.next_if(|&(_, last, _)| last < first) {
                free.entry(body.virtuals[ended].row_count()).or_default().push(self.rows[ended]);
            }
            let words = body.virtuals[index].row_count();
            let reused = free.get_mut(&words).and_then(Vec::pop);
            self.rows[index] = reused.unwrap_or_else(|| self.take(words));
        }
    }
}
