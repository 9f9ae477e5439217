//! Before the memory model, flags were passed with `.cg`, which goes past the first-level cache; the
//! CUB of CUDA 12.0 still does so. A kernel that polls in that way means such accesses as volatile.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::lanes::Slot;
use crate::program::{Action, Info, Instruction, Order};

pub fn strengthen(code: &mut [Instruction], infos: &[Info]) {
    if !polls(code, infos) {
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

/// Whether there is such a load in a loop that never changes its address.
fn polls(code: &[Instruction], infos: &[Info]) -> bool {
    let loads = loads_in_loops(code);
    let mut writers: FxHashMap<Slot, Vec<usize>> =
        loads.iter().map(|&(address, _)| (address, Vec::new())).collect();
    if !loads.is_empty() {
        for (at, info) in infos.iter().enumerate() {
            for slot in &info.writes {
                writers.entry(*slot).and_modify(|steps| steps.push(at));
            }
        }
    }
    loads.iter().any(|(address, body)| {
        let writes_before = |end: usize| writers[address].partition_point(|&at| at < end);
        writes_before(body.start) == writes_before(body.end)
    })
}

/// The address register of each such load, with the loop around it that closes first.
fn loads_in_loops(code: &[Instruction]) -> Vec<(Slot, Range<usize>)> {
    let (mut loads, mut open) = (Vec::new(), Vec::<Range<usize>>::new());
    for (at, instruction) in code.iter().enumerate().rev() {
        match &instruction.action {
            Action::Branch { target, .. } if target.index() < at => open.push(target.index()..at),
            Action::Load(load) if load.skips_first_cache => {
                while open.pop_if(|body| body.start > at).is_some() {}
                loads.extend(open.last().map(|body| (load.address.base.slot, body.clone())));
            }
            _ => {}
        }
    }
    loads
}
