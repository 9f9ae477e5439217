//! Before the memory model, flags were passed with `.cg`, which goes past the first-level cache; the
//! CUB of CUDA 12.0 still does so. A kernel that polls in that way means such accesses as volatile.

use crate::program::{Action, Info, Instruction, Order};

pub fn strengthen(code: &mut [Instruction], infos: &[Info]) {
    if !(0..code.len()).any(|at| is_poll(code, infos, at)) {
        return;
    }
    for instruction in code {
        if let Action::Load(transfer) | Action::Store(transfer) = &mut instruction.action
            && transfer.skips_first_cache
            && transfer.semantics.is_weak()
        {
            transfer.semantics.order = Order::Volatile;
        }
    }
}

/// Whether it is such a load, in a loop that never changes its address.
fn is_poll(code: &[Instruction], infos: &[Info], at: usize) -> bool {
    let Action::Load(load) = &code[at].action else { return false };
    let loop_closed_by = |end: usize| match code[end].action {
        Action::Branch { target, .. } if target.index() <= at => Some(target.index()..end),
        _ => None,
    };
    load.skips_first_cache
        && (at..code.len()).find_map(loop_closed_by).is_some_and(|body| {
            infos[body].iter().all(|info| !info.writes.contains(&load.address.base.slot))
        })
}
