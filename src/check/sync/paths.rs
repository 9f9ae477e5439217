//! What the control flow says about threads that were in different places.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::check::ledger::{MOST_REMEMBERED, Spot};
use crate::program::{Action, Callee, Frame, Kernel, Pc};
use crate::ptx::ast::Position;

#[derive(Clone, Debug)]
pub struct Paths {
    kernel: Arc<Kernel>,
    relations: FxHashMap<[Spot; 2], Relation>,
    work_past: FxHashMap<[Pc; 2], Option<Pc>>,
}

/// How two places at which threads met lie to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// One place in the source, which the compiler may have copied.
    Same,
    /// Threads at the first must still pass the second, so those at the second are a meeting ahead.
    SecondIsAhead,
    FirstIsAhead,
    /// One instruction in a function of the user's, called from the two arms of a branch.
    SameCallee,
    Apart,
}

impl Paths {
    pub fn new(kernel: Arc<Kernel>) -> Self {
        Self { kernel, relations: FxHashMap::default(), work_past: FxHashMap::default() }
    }

    pub fn relation(&mut self, first: &Spot, second: &Spot) -> Relation {
        if self.relations.len() == MOST_REMEMBERED {
            self.relations.clear();
        }
        let known = self.relations.entry([first.clone(), second.clone()]);
        *known.or_insert_with(|| relation(&self.kernel, first, second))
    }

    /// Whether threads that exited after `last_work` went round `meeting` and on with the kernel,
    /// rather than out of it. If so, gives the first thing that they did beyond it.
    pub fn work_past(&mut self, meeting: &Spot, last_work: Pc) -> Option<Pc> {
        let outermost = meeting.1.calls().last().unwrap_or(meeting.0);
        let known = self.work_past.entry([outermost, last_work]);
        *known.or_insert_with(|| work_past(&self.kernel, outermost, last_work))
    }
}

/// The two instructions of one function at which two call paths part.
pub fn parting(first: &Spot, second: &Spot) -> Option<(Pc, Pc)> {
    let inwards = |(pc, stack): &Spot| {
        let outwards: Vec<Pc> = std::iter::once(*pc).chain(stack.calls()).collect();
        outwards.into_iter().rev()
    };
    inwards(first).zip(inwards(second)).find(|(one, other)| one != other)
}

fn relation(kernel: &Kernel, first: &Spot, second: &Spot) -> Relation {
    let Some((one, other)) = parting(first, second) else { return Relation::Same };
    let frames = [first, second].map(|(pc, stack)| kernel.place(*pc, stack.calls()).frames);
    let own = frames.each_ref().map(|frames| frames.iter().find(|frame| !frame.is_library()));
    let position = |frame: &Frame| (frame.file.clone(), frame.line, frame.column);
    if own[0].is_some() && frames[0].iter().map(position).eq(frames[1].iter().map(position)) {
        Relation::Same
    } else if kernel.post_dominates(other, one) {
        Relation::SecondIsAhead
    } else if kernel.post_dominates(one, other) {
        Relation::FirstIsAhead
    } else if first.0 == second.0 && own[0] == own[1] {
        Relation::SameCallee
    } else {
        Relation::Apart
    }
}

/// Looks for work that the threads did and that those at `meeting` have yet to do. What only one
/// side does belongs to an early return, and so does anything from which `meeting` can be reached.
fn work_past(kernel: &Kernel, meeting: Pc, last_work: Pc) -> Option<Pc> {
    let function = kernel.function_of(meeting);
    let code = || (function.start.0..function.end.0).map(Pc).filter(|&pc| is_work(kernel, pc));
    let mut shared = code()
        .filter(|&pc| kernel.post_dominates(pc, meeting) && kernel.dominates(pc, last_work))
        .peekable();
    shared.peek()?;
    let in_loop = function.flow.cycle_through(function.step_of(meeting));
    let is_looping =
        |pc: Pc| pc == meeting || in_loop[function.flow.block_of(function.step_of(pc))];
    let looping: Vec<Pc> = code().filter(|&pc| is_looping(pc)).collect();
    shared.find(|&pc| {
        !is_looping(pc)
            && !looping.iter().any(|&other| is_written_before(kernel, pc, other))
            && !is_merged_with_return(kernel, pc, meeting, code())
    })
}

fn is_work(kernel: &Kernel, pc: Pc) -> bool {
    let instruction = &kernel.code[pc.index()];
    let does_something = match &instruction.action {
        Action::Compute(_) | Action::Pieces(_) | Action::Nothing => false,
        Action::Branch { .. } => instruction.guard.is_some(),
        // An unoptimised build calls even empty destructors on the way out.
        Action::Call(call) => match call.callee {
            Callee::Direct(callee) => !kernel.is_finishing(kernel.functions[callee].start),
            Callee::Indirect(_) => true,
        },
        _ => true,
    };
    does_something && !instruction.is_finishing
}

/// An instruction's positions, from the kernel in through the functions that were inlined.
fn positions(kernel: &Kernel, pc: Pc) -> impl Iterator<Item = Position> {
    kernel.positions(pc).collect::<Vec<_>>().into_iter().rev()
}

/// The innermost function that holds both, as its depth of inlining and their positions in it.
fn in_one_function(kernel: &Kernel, one: Pc, other: Pc) -> Option<(usize, (Position, Position))> {
    let mut pairs = positions(kernel, one).zip(positions(kernel, other)).enumerate();
    let parted = pairs.find(|(_, (one, other))| (one.file, one.line) != (other.file, other.line));
    parted.filter(|(_, (one, other))| one.file == other.file)
}

/// The work before a `return` inside a loop looks in PTX just like that after the loop.
fn is_written_before(kernel: &Kernel, work: Pc, other: Pc) -> bool {
    in_one_function(kernel, work, other).is_some_and(|(_, (work, other))| work.line < other.line)
}

/// Whether `work` also stands for the last statement of an early return, as in
/// `if (i >= n) { out[i] = 0; return; } sync(); out[i] = v;`, where the optimiser keeps one store.
/// That has no line, or else the later one. The branch then seems to go round what cannot be
/// inside its `if`: a part of that very line, or a statement in the same column as the `if`.
fn is_merged_with_return(
    kernel: &Kernel,
    work: Pc,
    meeting: Pc,
    code: impl Iterator<Item = Pc> + Clone,
) -> bool {
    let is_before_both =
        |&pc: &Pc| pc != work && kernel.dominates(pc, meeting) && kernel.dominates(pc, work);
    let later = |one, other| if kernel.dominates(one, other) { other } else { one };
    let branch = code.clone().filter(is_before_both).reduce(later);
    let level = branch.and_then(|branch| in_one_function(kernel, branch, work));
    let goes_round_its_level = level.is_some_and(|(depth, (branch, last))| {
        let is_on_the_way =
            |&pc: &Pc| kernel.dominates(pc, meeting) || kernel.post_dominates(pc, meeting);
        let skipped = code
            .filter(is_on_the_way)
            .filter(|&pc| !kernel.dominates(pc, work) && !kernel.dominates(work, pc));
        let mut places = skipped.filter_map(|pc| positions(kernel, pc).nth(depth));
        let is_level =
            |at: Position| branch.column > 0 && [at.column, last.column] == [branch.column; 2];
        places.any(|at| {
            at.file == branch.file
                && at.line > branch.line
                && (at.line == last.line || is_level(at))
        })
    });
    kernel.is_merged(work) || goes_round_its_level
}
