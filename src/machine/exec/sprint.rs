//! The loop that runs nearly every instruction, where nobody watches them one by one.
//!
//! It gives the very state that [`Executor::step`] would, but keeps its counts in registers, and
//! runs the body of a simple `if` without splitting the strand.

use super::{Executor, Next};
use crate::error::Result;
use crate::lanes::{LaneMask, Vectors};
use crate::program::{Action, Instruction, Pc};

/// The lanes that went past the body that the others are in, and where they wait.
#[derive(Clone, Copy)]
struct Bypass {
    lanes: LaneMask,
    join: Pc,
}

/// Why the lanes stopped running straight on.
enum Halt<'a> {
    /// At the last step, or at a join.
    Limit,
    /// A load has given an undefined value.
    Marked,
    /// At an instruction that is not the loop's own, with the lanes that pass its guard.
    At(&'a Instruction, LaneMask),
}

/// What became of one instruction.
enum Went {
    On,
    OnMarked,
    To(Pc),
    /// It has not run.
    Nowhere,
}

impl<'a> Executor<'a> {
    /// Runs at least one step, and none from `end` on.
    #[inline(always)]
    pub(super) fn sprint(&mut self, vectors: Vectors, end: u64) -> Result<Next> {
        let (mut limit, mut bypass) = (end, None::<Bypass>);
        loop {
            let (began, lanes) = (self.log.steps, self.warp.running.lanes);
            let halt = self.run_straight(vectors, limit);
            self.log.thread_instructions += (self.log.steps - began) * u64::from(lanes.count());
            if let Some(Bypass { lanes, join }) = bypass.take() {
                self.warp.running.lanes |= lanes;
                if self.warp.running.pc != join {
                    self.warp.send_to_join(lanes, join);
                } else if matches!(halt, Halt::Limit) && self.log.steps < end {
                    limit = end;
                    continue;
                }
            }
            let Halt::At(instruction, active) = halt else {
                if self.warp.has_joins() {
                    self.settle();
                }
                return Ok(Next::Moved);
            };
            let Some(join) = self.end_of_simple_body(instruction, end) else {
                return self.perform(instruction, active);
            };
            if !instruction.is_finishing {
                self.note_work(self.warp.running.pc);
            }
            let running = &mut self.warp.running;
            limit = self.log.steps + u64::from(join.0 - running.pc.0);
            (running.pc, running.lanes) = (running.pc.next(), lanes - active);
            self.log.steps += 1;
            self.log.thread_instructions += u64::from(lanes.count());
            bypass = Some(Bypass { lanes: active, join });
        }
    }

    /// For a branch that only some lanes take, where the others will catch up before step `end`.
    #[inline(always)]
    fn end_of_simple_body(&self, instruction: &Instruction, end: u64) -> Option<Pc> {
        let Action::Branch { target, .. } = instruction.action else { return None };
        let running = &self.warp.running;
        let is_simple = instruction.skips_simple_body
            && self.grid.divergence.reconverges()
            && !self.warp.has_joins()
            && running.stack.is_empty()
            && u64::from(target.0 - running.pc.0) <= end - self.log.steps;
        is_simple.then_some(target)
    }

    /// Runs computations, loads, stores and the branches that keep the lanes together.
    #[inline(always)]
    fn run_straight(&mut self, vectors: Vectors, limit: u64) -> Halt<'a> {
        let (lanes, began) = (self.warp.running.lanes, self.log.steps);
        let mut at = self.warp.running.pc.index();
        // While the code runs straight on, the step is this plus `at`.
        let mut origin = began.wrapping_sub(at as u64);
        let halt = 'stretch: loop {
            let end = limit.wrapping_sub(origin).min(self.code.len() as u64) as usize;
            for instruction in &self.code[at..end] {
                if let (true, Action::Compute(op)) = (instruction.is_plain, &instruction.action) {
                    op.run_on(&mut self.warp.rows, self.constants, lanes);
                    at += 1;
                    continue;
                }
                let (pc, step) = (Pc(at as u32), origin.wrapping_add(at as u64));
                if instruction.is_join && self.warp.has_joins() && step != began {
                    break 'stretch Halt::Limit;
                }
                let active = self.passing(instruction, lanes);
                match self.run_plainly(vectors, instruction, (pc, step), active) {
                    Went::On => at += 1,
                    Went::To(target) => {
                        at = target.index();
                        origin = (step + 1).wrapping_sub(at as u64);
                        continue 'stretch;
                    }
                    Went::OnMarked => {
                        at += 1;
                        break 'stretch Halt::Marked;
                    }
                    Went::Nowhere => break 'stretch Halt::At(instruction, active),
                }
            }
            break Halt::Limit;
        };
        (self.warp.running.pc, self.log.steps) = (Pc(at as u32), origin.wrapping_add(at as u64));
        halt
    }

    #[inline(always)]
    fn run_plainly(
        &mut self,
        vectors: Vectors,
        instruction: &Instruction,
        (pc, step): (Pc, u64),
        active: LaneMask,
    ) -> Went {
        let went = match &instruction.action {
            Action::Compute(op) => {
                op.run_on(&mut self.warp.rows, self.constants, active);
                return Went::On;
            }
            _ if active.is_empty() => Went::On,
            Action::Load(load) => {
                (self.warp.running.pc, self.log.steps) = (pc, step);
                if self.recall_load(vectors, pc, load, active).is_none() {
                    self.load(load, active);
                }
                if self.warp.marks.any() { Went::OnMarked } else { Went::On }
            }
            Action::Store(store) => {
                (self.warp.running.pc, self.log.steps) = (pc, step);
                let this = &mut *self;
                let is_done = vectors.call(
                    #[inline(always)]
                    move |vectors| this.recall_store(vectors, pc, store, active),
                );
                if is_done.is_none() {
                    self.store(store, active);
                }
                Went::On
            }
            &Action::Branch { target, .. }
                if active == self.warp.running.lanes
                    && (target > pc || self.warp.running.watch.lets_pass()) =>
            {
                Went::To(target)
            }
            _ => return Went::Nowhere,
        };
        if !instruction.is_finishing {
            self.note_work(pc);
        }
        went
    }
}
