//! Runs one warp's instructions, with a file for each family.

mod address;
mod asynchronous;
mod atomic;
mod barrier;
mod builtin;
mod call;
mod collective;
mod control;
mod definedness;
mod exchange;
mod matrix;
mod matrix_marks;
mod propagation;
mod recall;
mod sprint;
mod surface;
mod texture;
mod transfer;
mod usual;

use std::cell::{Cell, RefCell};

pub use atomic::Update;

use super::asynchronous::Peers;
use super::block::Common;
use super::event::{Actor, Fault, Observer, UnheardReads};
use super::grid::GridState;
use super::{Device, Host, Launch, Log, Onward, State, Turn, Warp};
use crate::error::{Error, Result};
use crate::lanes::{LaneMask, Registers, Row, Slot, Vectors, with_vectors};
use crate::program::{Action, Condition, Counter, Instruction, Pc, ReadCounter};

/// What an instruction adds to its block's time under a schedule that has no clock.
const CYCLES_PER_STEP: u64 = 4;
/// Near enough to every GPU's clock rate, and cheap to convert with.
pub const CYCLES_PER_NANOSECOND: u64 = 2;

pub(super) struct Executor<'a> {
    launch: &'a Launch,
    code: &'a [Instruction],
    constants: &'a [Row],
    grid: &'a mut GridState,
    block: &'a mut Common,
    warp: &'a mut Warp,
    peers: Peers<'a>,
    device: &'a mut Device,
    log: &'a mut Log,
    /// In a cell, so that an event can borrow from the rest.
    observer: RefCell<&'a mut dyn Observer>,
    /// What the observer has said since it last heard of anything.
    unheard: Cell<Option<UnheardReads>>,
    cycle: Option<u64>,
    /// Whether anyone may want to know of a load or a store.
    is_observed: bool,
    lockstep: bool,
    /// The step at which the turn began.
    first_step: u64,
    turn: Turn,
}

/// The warps whose turns may follow at once.
pub(super) struct Relay<'a> {
    pub warps: &'a mut [Warp],
    pub onward: Onward,
}

/// What the running strand does after an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Following,
    /// The instruction has set its place and state.
    Moved,
    /// Likewise, and the turn ends so that the block or other warps can act.
    EndTurn,
}

impl<'a> Executor<'a> {
    #[inline(always)]
    pub fn new(
        launch: &'a Launch,
        grid: &'a mut GridState,
        block: &'a mut Common,
        warp: &'a mut Warp,
        peers: Peers<'a>,
        host: &'a mut Host,
    ) -> Self {
        Self {
            launch,
            code: &launch.kernel.code,
            constants: &launch.constants,
            unheard: Cell::new(None),
            is_observed: grid.interests.accesses
                | grid.interests.private_accesses
                | grid.interests.definedness
                | host.cycle.is_some(),
            lockstep: grid.divergence.is_lockstep(),
            grid,
            block,
            warp,
            peers,
            device: host.device,
            first_step: host.log.steps,
            log: host.log,
            observer: RefCell::new(host.observer),
            cycle: host.cycle,
            turn: Turn::default(),
        }
    }

    /// Gives the warp a turn, and then each of `relay`'s for as long as nothing else has to happen.
    #[inline(always)]
    pub fn run(&mut self, mut budget: u32, relay: Relay<'a>) -> Result<Turn> {
        let (mut followers, onward, mut passed) = (relay.warps.iter_mut(), relay.onward, 0);
        let ended = Vectors::detect().call(
            #[inline(always)]
            |vectors| loop {
                let ended = self.run_turn(vectors, budget)?;
                self.block.elapsed = self.elapsed();
                let Some(next) = followers.next().filter(|next| ended && self.can_pass_to(next))
                else {
                    return Ok::<_, Error>(ended);
                };
                budget = (onward.until - self.log.steps).min(onward.budget.into()) as u32;
                if budget == 0 {
                    return Ok(ended);
                }
                (self.warp, self.first_step, passed) = (next, self.log.steps, passed + 1);
            },
        )?;
        let steps = (self.log.steps - self.first_step) as u32;
        Ok(Turn { steps, ended, passed, ..self.turn })
    }

    #[inline(always)]
    fn can_pass_to(&mut self, next: &Warp) -> bool {
        next.next().is_some()
            && !self.turn.yielded
            && !self.grid.clusters.is_used
            && self.block.complete_barrier().is_none()
    }

    /// Returns whether the turn ended before its budget did.
    #[inline(always)]
    fn run_turn(&mut self, vectors: Vectors, budget: u32) -> Result<bool> {
        self.grid.touched.clear();
        let end = self.first_step + u64::from(budget);
        while self.log.steps < end && self.warp.running.state == State::Ready {
            let is_watched = self.grid.interests.instructions
                || self.warp.marks.any()
                || !self.warp.loans.is_empty();
            let next = if is_watched { self.step()? } else { self.sprint(vectors, end)? };
            if next == Next::EndTurn {
                if self.grid.clusters.is_used {
                    self.land_after_turn();
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs one instruction, with all that may have to happen before it.
    #[inline(always)]
    fn step(&mut self) -> Result<Next> {
        with_vectors(
            #[inline(always)]
            || {
                let instruction = &self.code[self.warp.running.pc.index()];
                let active = self.passing(instruction, self.warp.running.lanes);
                if self.grid.interests.instructions {
                    self.announce(active);
                }
                if !self.warp.loans.is_empty() {
                    self.check_loans(active);
                }
                if self.warp.marks.any() {
                    self.propagate(instruction, active);
                }
                self.perform(instruction, active)
            },
        )
    }

    /// Those of `lanes` that pass the instruction's guard.
    #[inline(always)]
    fn passing(&self, instruction: &Instruction, lanes: LaneMask) -> LaneMask {
        match instruction.guard {
            Some(guard) => self.holds(guard) & lanes,
            None => lanes,
        }
    }

    #[inline(always)]
    fn note_work(&mut self, pc: Pc) {
        if self.warp.running.stack.is_empty() {
            self.warp.running.last_work = Some(pc);
        }
    }

    /// Runs the strand's next instruction and moves on.
    #[inline(always)]
    fn perform(&mut self, instruction: &'a Instruction, active: LaneMask) -> Result<Next> {
        let (pc, lanes) = (self.warp.running.pc, self.warp.running.lanes);
        let next = match &instruction.action {
            Action::Compute(op) => {
                op.run(&mut self.registers(), active);
                Next::Following
            }
            action => {
                if !instruction.is_finishing {
                    self.note_work(pc);
                }
                match action {
                    _ if active.is_empty() => Next::Following,
                    // These are most of what runs.
                    Action::Barrier(barrier) => self.barrier(barrier, active)?,
                    Action::Branch { target, join } => self.branch(*target, *join, active),
                    Action::Return if self.warp.running.stack.is_empty() => self.exit(active),
                    _ => self.execute(action, active)?,
                }
            }
        };
        if next == Next::Following {
            self.warp.running.pc = pc.next();
        }
        if self.warp.has_joins() || next == Next::EndTurn || self.warp.running.state != State::Ready
        {
            self.settle();
        }
        self.log.steps += 1;
        self.log.thread_instructions += u64::from(lanes.count());
        Ok(next)
    }

    #[inline(never)]
    fn execute(&mut self, action: &'a Action, active: LaneMask) -> Result<Next> {
        match action {
            Action::Compute(op) => op.run(&mut self.registers(), active),
            Action::Pieces(pieces) => {
                pieces.iter().for_each(|p| p.op.run(&mut self.registers(), active))
            }
            Action::Nothing => {}
            Action::ReadCounter(read) => self.read_counter(read, active),
            Action::Load(load) => self.load(load, active),
            Action::Store(store) => self.store(store, active),
            Action::Atomic(atomic) => self.atomic(atomic, active)?,
            Action::Branch { .. } | Action::Barrier(_) => unreachable!("`perform` runs these"),

            Action::Texture(instruction) => self.texture(instruction, active)?,
            Action::LoadMatrix(load) => self.load_matrix(load, active),
            Action::StoreMatrix(store) => self.store_matrix(store, active),
            Action::Transpose { to, from } => self.transpose(*to, *from, active),
            Action::Mma(mma) => self.multiply(mma, active),
            Action::Wgmma(wgmma) => self.wgmma(wgmma, active),
            Action::IsSpace { to, address, space } => self.is_space(*to, *address, *space, active),
            Action::Fence(fence) => self.tell(active, |observer, by| observer.fence(by, *fence)),
            Action::ActiveMask { to } => self.write(*to, active, &Row::splat(active.0)),
            Action::Alloca { to, size, align } => self.alloca(*to, *size, *align, active)?,

            Action::BranchTable(table) => return self.branch_table(table, active),
            Action::Call(call) => return self.call(call, active),
            Action::Builtin(call) => return self.builtin(call, active),
            Action::Return => return Ok(self.ret(active)),
            Action::Exit => return Ok(self.exit(active)),
            Action::Trap => return Ok(self.trap(active, &Fault::Trap)),
            Action::Sleep { nanoseconds } => return Ok(self.sleep(*nanoseconds, active)),

            Action::Collective(collective) => return Ok(self.collective(collective, active)),
            Action::Asynchronous(instruction) => return self.asynchronous(instruction, active),
            Action::Aligned(inner) => return self.aligned(inner, active),
            Action::Unsupported(error) => return Err(error.clone()),
        }
        Ok(Next::Following)
    }

    #[inline(always)]
    fn settle(&mut self) {
        let running = &self.warp.running;
        if running.state != State::Ready || self.code[running.pc.index()].is_join {
            self.warp.settle(self.code, self.lockstep);
            if self.warp.running.state != State::Ready && !self.warp.parked.is_empty() {
                self.give_up_meeting();
            }
        }
    }

    #[inline(always)]
    fn registers(&mut self) -> Registers<'_> {
        Registers { rows: &mut self.warp.rows, constants: self.constants }
    }

    #[inline(always)]
    fn row(&self, slot: Slot) -> &Row {
        slot.among(&self.warp.rows, self.constants)
    }

    #[inline(always)]
    fn write(&mut self, slot: Slot, lanes: LaneMask, row: &Row) {
        self.warp.rows[slot.index()].assign(lanes, row);
    }

    #[inline(always)]
    fn holds(&self, condition: Condition) -> LaneMask {
        let set = self.row(condition.predicate).nonzero();
        if condition.negated { !set } else { set }
    }

    #[inline(always)]
    fn tell(&self, lanes: LaneMask, event: impl FnOnce(&mut dyn Observer, &Actor)) {
        let by = Actor {
            launch: self.launch,
            memory: &self.device.memory,
            block: self.block.resident,
            warp: self.warp.index,
            lanes,
            pc: self.warp.running.pc,
            stack: &self.warp.running.stack,
            step: self.log.steps,
            cycle: self.cycle,
        };
        // Telling more than is needed does no harm, so only a leave to keep quiet is asked for again.
        self.unheard.set(self.unheard.get().filter(|unheard| !unheard.shared));
        event(&mut **self.observer.borrow_mut(), &by);
    }

    #[inline(never)]
    fn ask_what_is_unheard(&self) -> UnheardReads {
        let unheard = self.observer.borrow().unheard_reads(self.block.resident);
        self.unheard.set(Some(unheard));
        unheard
    }

    #[cold]
    fn fault(&self, lanes: LaneMask, fault: &Fault) {
        self.tell(lanes, |observer, by| observer.fault(by, fault));
    }

    #[inline(never)]
    fn announce(&mut self, active: LaneMask) {
        let lanes = self.warp.running.lanes;
        self.tell(lanes, |observer, by| observer.stepping(by, self.warp, self.block));
        let mut rows = std::mem::take(&mut self.warp.rows);
        let registers = Registers { rows: &mut rows, constants: self.constants };
        self.tell(active, |observer, by| observer.instruction(by, &registers));
        self.warp.rows = rows;
    }

    /// For what stops the whole run.
    #[cold]
    fn error(&self, message: impl Into<String>) -> Error {
        self.launch.kernel.error_at(self.warp.running.pc, message)
    }

    fn elapsed(&self) -> u64 {
        self.block.elapsed + (self.log.steps - self.first_step) * CYCLES_PER_STEP
    }

    fn read_counter(&mut self, read: &ReadCounter, active: LaneMask) {
        let cycles = self.cycle.unwrap_or(self.grid.start_time + self.elapsed());
        self.grid.latest_time = self.grid.latest_time.max(cycles);
        // Time passing can end a loop, so a thread that watches it is not plainly stuck.
        match read.counter {
            Counter::Cycles => self.grid.changes += 1,
            Counter::Nanoseconds => self.warp.running.watch.has_read_time = true,
        }
        let value = match read.counter {
            Counter::Cycles => cycles,
            Counter::Nanoseconds => cycles / CYCLES_PER_NANOSECOND,
        };
        self.write(read.rows, active, &Row::splat(value as u32));
        self.write(read.rows.word(1), active, &Row::splat((value >> 32) as u32));
        read.then.run(&mut self.registers(), active);
    }
}
