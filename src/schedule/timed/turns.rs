//! Where a warp's turns end, and the short cuts that large grids take.
//!
//! A piece is a run of pure computation and the one instruction that follows it. A turn is one
//! piece, unless it is lengthened.

use super::calendar::Ticks;
use super::cost::Pipe;
use super::lower::{Op, Role, is_pure};
use super::profile::Stall;
use crate::program::{AccessKind, Action, Kernel};
use crate::ptx::Space;

/// Bounds how much of a scheduler one warp books before the others get to.
pub const MAX_TIMED_STEPS: usize = 48;

/// Whether timing must stop after this instruction, until it has run.
pub fn ends_piece(kernel: &Kernel, at: usize, role: Role) -> bool {
    role != Role::Compute
        || !is_pure(&kernel.code[at].action)
        || is_before_join(kernel, at)
        || is_last_of_most(at)
}

fn is_last_of_most(at: usize) -> bool {
    (at + 1).is_multiple_of(MAX_TIMED_STEPS)
}

fn is_before_join(kernel: &Kernel, at: usize) -> bool {
    kernel.code.get(at + 1).is_none_or(|next| next.is_join)
}

/// What is left of a piece, from one of its instructions on, taken as a whole.
#[derive(Clone, Copy, Default)]
pub struct Bundle {
    /// How many instructions come before its last.
    pub steps: u8,
    /// How long they take of the issue port, or of the busiest pipe.
    pub work: Ticks,
}

/// Lets a scheduler be booked once for each piece. With many warps to choose from, it matters how
/// much it has to do and not in which cycle.
pub fn bundle(ops: &mut [Op]) {
    let (mut steps, mut slots, mut pipes) = (0, 0, [0; Pipe::COUNT]);
    for op in ops.iter_mut().rev() {
        if op.ends_piece {
            (steps, slots, pipes) = (0, 0, [0; Pipe::COUNT]);
        }
        slots += u32::from(op.cost.slots);
        // The banks keep accesses to their rate.
        if op.cost.pipe != Pipe::Memory {
            pipes[op.cost.pipe as usize] += u32::from(op.cost.piped) * u32::from(op.cost.interval);
        }
        let cycles = pipes.into_iter().fold(slots, u32::max);
        op.bundle = Bundle { steps, work: Ticks::cycles(1.0).times(cycles) };
        steps += 1;
    }
}

/// Lets turns run on past plain loads and stores and shared reductions, as far as the next branch or
/// barrier. They stop short of a store that follows a load, so that other warps can still come
/// between the two.
pub fn lengthen(kernel: &Kernel, ops: &mut [Op]) {
    let mut later = None;
    for at in (0..ops.len()).rev() {
        if !ops[at].ends_piece {
            continue;
        }
        if let Some(next) = later.replace(at).filter(|&next| may_run_on(kernel, at, next)) {
            ops[at].run_on = u8::try_from(next - at + usize::from(ops[next].run_on)).unwrap_or(0);
        }
    }
}

/// Times a shared load inside a lengthened turn as a computation of this latency, so that it ends no
/// piece. The banks are then booked once for all the loads of a piece.
pub fn absorb_shared_loads(ops: &mut [Op], latency: u16) {
    for (at, op) in ops.iter_mut().enumerate() {
        let is_shared_load =
            matches!(op.role, Role::Memory(own) if own.is_shared && own.kind == AccessKind::Read);
        if is_shared_load && op.run_on > 0 && !is_last_of_most(at) {
            (op.ends_piece, op.cost.latency, op.stall) = (false, latency, Stall::SharedMemory);
        }
    }
}

/// From the end of one piece to the end of the next.
fn may_run_on(kernel: &Kernel, at: usize, next: usize) -> bool {
    let is_plain = |action: &Action| match action {
        Action::Load(transfer) | Action::Store(transfer) => transfer.semantics.is_weak(),
        Action::Atomic(atomic) => {
            atomic.is_result_unused && atomic.address.space == Some(Space::Shared)
        }
        _ => false,
    };
    let (first, second) = (&kernel.code[at].action, &kernel.code[next].action);
    let may_follow = match second {
        Action::Store(_) => is_plain(second) && matches!(first, Action::Store(_)),
        Action::Branch { .. } | Action::Barrier(_) | Action::Return => true,
        _ => is_plain(second),
    };
    is_plain(first) && may_follow && !is_before_join(kernel, at)
}
