//! Steps of every length, both ways. A step is always the focused thread's; its scope says who else
//! may run meanwhile.

use super::history::{Footstep, Override, Tracer, Trail, report};
use super::{Code, Direction, Ending, Line, Pace, Session, Stop};
use crate::error::{Error, Result};
use crate::geometry::ThreadId;
use crate::machine::{Both, Holds, State, Threads};
use crate::program::Pc;

/// How many steps are tried at once for threads that run alone.
const TRIAL_STEPS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// An instruction, or a whole call.
    InstructionOver,
    /// To the next source line, also in a function that this one calls.
    Into,
    Over,
    /// Out of the present function, whether it was called or inlined.
    Out,
    /// To the block's next instruction in a later cycle. With no clock, that is its very next.
    Cycle,
    /// To the moment when a barrier of the block opens.
    Barrier,
}

/// Who runs during a forward step. Any but `Everything` overrides the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Lane,
    Warp,
    Block,
    Everything,
}

/// Where a thread is in the source.
#[derive(Clone, Copy)]
struct Spot<'a> {
    depth: u32,
    lines: &'a [Line],
}

impl<'a> Spot<'a> {
    fn new(code: &'a Code, pc: Pc, depth: u32) -> Self {
        Self { depth, lines: code.lines(pc) }
    }

    /// Whether a step that began here is over at `other`.
    fn is_left_for(self, other: Self, stride: Stride) -> bool {
        let is_outside = |lines: &[Line], least: usize| {
            other.depth < self.depth
                || other.depth == self.depth
                    && (other.lines.len() < least || !other.lines.starts_with(lines))
        };
        let count = self.lines.len();
        match stride {
            Stride::Instruction => true,
            Stride::InstructionOver => other.depth <= self.depth,
            Stride::Out if count <= 1 && other.depth < self.depth => true,
            _ if other.lines.is_empty() => false,
            Stride::Out => is_outside(&self.lines[..count.saturating_sub(1)], count),
            Stride::Over if count > 0 => is_outside(self.lines, count),
            _ => other.depth != self.depth || other.lines != self.lines,
        }
    }
}

/// Follows a block's footsteps until a forward step is over.
struct Walk<'a> {
    code: &'a Code,
    thread: ThreadId,
    stride: Stride,
    start: Option<Spot<'a>>,
    /// Whether the thread has yet to run the instruction that it stood at.
    is_at_start: bool,
    start_time: Option<u64>,
    breakpoints: Vec<(Pc, u32)>,
    end: Option<(u64, Stop)>,
}

impl Walk<'_> {
    fn follow(&mut self, footstep: &Footstep) -> bool {
        let step = footstep.at.step;
        self.end = match self.stride {
            Stride::Barrier => footstep.opened_barrier.then_some((step + 1, Stop::Arrived)),
            Stride::Cycle => {
                let start = *self.start_time.get_or_insert(footstep.at.time);
                (footstep.at.time > start).then_some((step, Stop::Arrived))
            }
            _ if footstep.is_by(self.thread) => self.follow_thread(footstep),
            _ => None,
        };
        self.end.is_some()
    }

    fn follow_thread(&mut self, footstep: &Footstep) -> Option<(u64, Stop)> {
        let (step, spot) = (footstep.at.step, Spot::new(self.code, footstep.pc, footstep.depth));
        if !std::mem::take(&mut self.is_at_start) {
            if let Some(&(_, id)) = self.breakpoints.iter().find(|(pc, _)| *pc == footstep.pc) {
                return Some((step, Stop::Breakpoint(id)));
            }
            if self.start.is_none_or(|start| start.is_left_for(spot, self.stride)) {
                return Some((step, Stop::Arrived));
            }
        }
        footstep.exited.has(self.thread.lane()).then_some((step + 1, Stop::ThreadExited))
    }
}

impl Session {
    /// With no line numbers, a step by line goes by instruction. Only breakpoints that have no
    /// condition, and only when the focused thread reaches them, cut a forward step short.
    pub fn step(&mut self, stride: Stride, way: Direction, pace: &mut Pace) -> Result<Stop> {
        let stride = match stride {
            Stride::Into if self.code().files().next().is_none() => Stride::Instruction,
            Stride::Over if self.code().files().next().is_none() => Stride::InstructionOver,
            stride => stride,
        };
        self.depart();
        let (step, stop) = match way {
            Direction::Forward => self.step_forward(stride, pace)?,
            Direction::Backward => self.step_backward(stride, pace)?,
        };
        Ok(self.travel(step, stop, pace))
    }

    fn step_forward(&mut self, stride: Stride, pace: &mut Pace) -> Result<(u64, Stop)> {
        let now = self.step_number();
        if self.history.ending().is_some() {
            return Ok((now, Stop::Arrived));
        }
        self.leave_exited_thread();
        let (thread, launch) = (self.focus, self.launch_index());
        let is_thread_step = !matches!(stride, Stride::Cycle | Stride::Barrier);
        let frozen = Holds { only: None, ..self.holds() };
        if is_thread_step && frozen.held(thread.block, thread.warp()).has(thread.lane()) {
            return Err(Error::new(format!("warp {} is frozen", thread.warp()))
                .with_help("`thaw` lets it go, and `cuda warp N` moves to another"));
        }
        let program = self.programs[launch].clone();
        let strand = self.strand_of(thread);
        let mut walk = Walk {
            code: program.code(),
            thread,
            stride,
            start: strand.map(|strand| Spot::new(program.code(), strand.pc, strand.stack.depth())),
            is_at_start: strand.is_some_and(|s| matches!(s.state, State::Ready | State::Joining)),
            start_time: None,
            breakpoints: self.breakpoints.unconditional(launch),
            end: None,
        };
        if let Some(only) = self.threads_in_scope()? {
            return self.walk_alone(walk, Holds { only: Some(only), ..frozen }, pace);
        }
        let follow = &mut |footstep: &Footstep| walk.follow(footstep);
        self.history.search((launch, thread.block), now, Direction::Forward, pace, follow)?;
        let record = self.history.witness.chronicle.block(launch, thread.block);
        let last = record.filter(|record| record.has_ended).map(|record| &record.warps);
        let last = last.and_then(|warps| warps.iter().map(|warp| warp.last.step).max());
        let block_end = last.map(|last| (now.max(last + 1), Stop::ThreadExited));
        Ok(walk.end.or(block_end).unwrap_or((self.horizon().0, Stop::Arrived)))
    }

    /// Moves the focus to the nearest thread that is still running, as cuda-gdb does.
    fn leave_exited_thread(&mut self) {
        if self.thread_state(self.focus) != super::ThreadState::Exited {
            return;
        }
        let blocks = self.run().grid().into_iter().flat_map(|grid| grid.blocks());
        let live = blocks.flat_map(|block| {
            let warps = block.warps.iter().filter(|warp| !warp.live.is_empty());
            warps.map(|warp| ThreadId::new(block.common.resident.id, warp.index, warp.live.first()))
        });
        let focus = self.focus;
        let distance = |t: &ThreadId| (t.block != focus.block, t.warp() != focus.warp(), *t);
        self.focus = live.min_by_key(distance).unwrap_or(focus);
    }

    fn threads_in_scope(&self) -> Result<Option<Threads>> {
        let arch = self.launch().arch;
        let threads = match self.scope {
            Scope::Everything => return Ok(None),
            Scope::Lane if arch.is_lockstep() => {
                return Err(Error::new(format!(
                    "on {arch} a warp has one program counter, so one lane cannot step alone"
                ))
                .with_help(
                    "step the warp with `scope warp`, or model a later GPU with `--arch sm_70`",
                ));
            }
            Scope::Lane => Threads::one(self.focus),
            Scope::Warp => Threads::warp_of(self.focus),
            Scope::Block => Threads::block(self.focus.block),
        };
        if self.block(self.focus.block).is_none() {
            return Err(Error::new("the focused block is not running, so it cannot run alone")
                .with_help("with `scope all`, a step runs until it starts"));
        }
        Ok(Some(threads))
    }

    /// Tries the step on a copy, to learn where the override must end.
    fn walk_alone(&mut self, mut walk: Walk, holds: Holds, pace: &mut Pace) -> Result<(u64, Stop)> {
        let now = self.step_number();
        let begin = Override { step: now, holds: holds.clone() };
        let log = [self.history.past_log(), std::slice::from_ref(&begin)].concat();
        let (mut machine, mut trail) = (self.history.machine.clone(), Trail::default());
        let (step, stop) = loop {
            report(&machine, pace)?;
            let from = machine.step();
            let observer = &mut Both(&mut Tracer::new(&mut trail), &mut self.history.everything());
            let ending = machine.advance(&log, from + TRIAL_STEPS, observer);
            (from..).map_while(|step| trail.get(step)).any(|footstep| walk.follow(&footstep));
            match (walk.end.take(), ending) {
                (Some(end), _) => break end,
                (_, Some(Ending::Held)) => break (machine.step(), Stop::Waiting),
                (_, Some(_)) => break (machine.step(), Stop::Arrived),
                _ => {}
            }
        };
        if step > now {
            // Holds end with their launch, and must not be put on the next.
            let is_same_launch =
                machine.run.grid().is_some_and(|g| g.launch.id == self.launch().id);
            let frozen =
                if is_same_launch || step < machine.step() { holds.frozen } else { Vec::new() };
            self.rewrite(
                vec![begin, Override { step, holds: Holds { frozen, only: None } }],
                pace,
            )?;
        }
        Ok((step, stop))
    }

    fn step_backward(&mut self, stride: Stride, pace: &mut Pace) -> Result<(u64, Stop)> {
        let (now, thread) = (self.step_number(), self.focus);
        let program = self.programs[self.launch_index()].clone();
        let spot_of = |footstep: &Footstep| Spot::new(program.code(), footstep.pc, footstep.depth);
        let here = self.strand_of(thread).map(|s| Spot::new(program.code(), s.pc, s.stack.depth()));
        let mut earliest = None;
        let mut start_time = self.cycle();
        let found = self.search_back(now, pace, &mut |footstep| {
            let is_own = footstep.is_by(thread);
            earliest = is_own.then_some(footstep.at.step).or(earliest);
            let spot = spot_of(footstep);
            match stride {
                Stride::Barrier => footstep.opened_barrier && footstep.at.step + 1 < now,
                Stride::Cycle => footstep.at.time < *start_time.get_or_insert(u64::MAX),
                _ if !is_own => false,
                Stride::Into => !spot.lines.is_empty(),
                Stride::Over => {
                    !spot.lines.is_empty() && here.is_none_or(|h| spot.depth <= h.depth)
                }
                _ => here.is_none_or(|here| here.is_left_for(spot, stride)),
            }
        })?;
        let Some(found) = found else { return Ok((earliest.unwrap_or(now), Stop::ThreadStart)) };
        let mut step = found.at.step;
        match stride {
            Stride::Barrier => step += 1,
            Stride::Into | Stride::Over => {
                let mut line = spot_of(&found);
                if let Some(here) = here.filter(|h| stride == Stride::Over && h.depth == line.depth)
                {
                    line.lines = &line.lines[..line.lines.len().min(here.lines.len().max(1))];
                }
                // Back to the first instruction of that line.
                self.search_back(step, pace, &mut |footstep| {
                    let spot = spot_of(footstep);
                    let has_left = footstep.is_by(thread) && line.is_left_for(spot, stride);
                    if footstep.is_by(thread) && !has_left && spot.depth == line.depth {
                        step = footstep.at.step;
                    }
                    has_left
                })?;
            }
            _ => {}
        }
        Ok((step, Stop::Arrived))
    }

    /// Searches the focused block's steps before `step`.
    fn search_back(
        &mut self,
        step: u64,
        pace: &mut Pace,
        accepts: &mut dyn FnMut(&Footstep) -> bool,
    ) -> Result<Option<Footstep>> {
        let Some(last) = step.checked_sub(1) else { return Ok(None) };
        let block = (self.launch_index(), self.focus.block);
        Ok(self.history.search(block, last, Direction::Backward, pace, accepts)?)
    }
}
