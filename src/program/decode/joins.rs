//! Marks where a decoded function's lanes reconverge, and where they have nothing left to do.

use crate::program::{Action, Function, Instruction, Pc};
use crate::ptx::Space;

pub fn mark(function: &Function, code: &mut [Instruction]) {
    let code = &mut code[function.start.index()..];
    mark_finishing(function, code);
    mark_joins(function, code);
    mark_simple_bodies(function.start, code);
    for instruction in code {
        instruction.is_plain = instruction.guard.is_none() && !instruction.is_join;
    }
}

fn mark_simple_bodies(start: Pc, code: &mut [Instruction]) {
    // The first join after each instruction, while only simple ones lie between.
    let mut end = None;
    for (at, instruction) in code.iter_mut().enumerate().rev() {
        let here = Pc(start.0 + at as u32);
        if let Action::Branch { target, join } = instruction.action {
            instruction.skips_simple_body =
                join == Some(target) && end == join && target != here.next();
        }
        let is_simple =
            matches!(instruction.action, Action::Compute(_) | Action::Load(_) | Action::Store(_));
        end = if instruction.is_join { Some(here) } else { end.filter(|_| is_simple) };
    }
}

fn mark_joins(function: &Function, code: &mut [Instruction]) {
    for at in 0..code.len() - 1 {
        let is_guarded = code[at].guard.is_some();
        let may_diverge = match &code[at].action {
            Action::Branch { .. } => is_guarded,
            Action::BranchTable(_) => true,
            action => {
                // Lanes wait after a call for those still inside, and likewise for guarded waits.
                let waits = matches!(
                    action,
                    Action::Barrier(_)
                        | Action::Collective(_)
                        | Action::Aligned(_)
                        | Action::Asynchronous(_)
                );
                code[at + 1].is_join |= matches!(action, Action::Call(_)) || waits && is_guarded;
                false
            }
        };
        let is_finishing = |at: u32| code[at as usize].is_finishing;
        if may_diverge && let Some(step) = function.flow.join(at as u32, is_finishing) {
            code[step as usize].is_join = true;
            let pc = Some(Pc(function.start.0 + step));
            match &mut code[at].action {
                Action::Branch { join, .. } => *join = pc,
                Action::BranchTable(table) => table.join = pc,
                _ => {}
            }
        }
    }
}

/// Grows backwards from the returns, so that no loop is ever finishing.
fn mark_finishing(function: &Function, code: &mut [Instruction]) {
    let flow = &function.flow;
    let mut pending: Vec<usize> = (0..flow.block_count()).collect();
    while let Some(block) = pending.pop() {
        let starts_finishing =
            |code: &[Instruction], block| code[flow.steps_of(block).start as usize].is_finishing;
        if starts_finishing(code, block)
            || !flow.successors(block).all(|b| starts_finishing(code, b))
        {
            continue;
        }
        let steps = flow.steps_of(block);
        let backwards = code[steps.start as usize..steps.end as usize].iter_mut().rev();
        backwards.take_while(|i| is_unnoticeable(&i.action)).for_each(|i| i.is_finishing = true);
        if starts_finishing(code, block) {
            pending.extend(flow.predecessors(block));
        }
    }
}

fn is_unnoticeable(action: &Action) -> bool {
    match action {
        Action::Load(load) => load.semantics.is_weak(),
        Action::Store(store) => store.address.space == Some(Space::Local),
        Action::Compute(_) | Action::Pieces(_) | Action::Nothing | Action::Branch { .. } => true,
        Action::Return | Action::Exit => true,
        _ => false,
    }
}
