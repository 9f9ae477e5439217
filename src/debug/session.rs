//! One run under the debugger: where it stands, and which thread is in focus.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::breakpoints::Breakpoints;
use super::history::{History, Override};
use super::value::{Scene, Symbols};
use super::view::Ledger;
use super::{Code, Ending, KnownFinding, Pace, Scope, Touch};

use crate::error::{Error, Result};
use crate::geometry::{BlockId, ThreadId};
use crate::launch::Setup;
use crate::machine::{Block, Holds, Launch, Strand, Threads, Warp};
use crate::report::Sources;
use crate::runner::Options;
use crate::schedule::Run;

pub struct Session {
    pub(super) history: History,
    pub(super) setup: Rc<Setup>,
    pub(super) sources: Sources,
    /// For each launch.
    pub(super) programs: Vec<Rc<Decoded>>,
    pub(super) breakpoints: Breakpoints,
    pub(super) ledgers: Vec<Ledger>,
    pub(super) focus: ThreadId,
    pub(super) frame: usize,
    pub(super) stop: Stop,
    /// The focused warp at the stop before this one, and its block.
    pub(super) earlier: Option<(u64, BlockId, Warp)>,
    /// Who runs during a step.
    pub scope: Scope,
    /// Whether continuing stops at errors and warnings.
    pub stops_at_findings: bool,
}

/// What the debugger works out about a kernel, once it is needed.
pub(super) struct Decoded {
    launch: Arc<Launch>,
    code: OnceCell<Code>,
    symbols: OnceCell<Symbols>,
}

/// Why the session stands where it does.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// At step 0.
    Start,
    /// A step or a jump went as far as was asked.
    Arrived,
    Breakpoint(u32),
    Watchpoint(u32, Touch),
    /// At a site of one of [`Session::findings`].
    Finding {
        index: usize,
        site: usize,
    },
    /// At the store that [`Session::go_to_writer`] looked for.
    Writer(Touch),
    /// A breakpoint's condition could not be worked out.
    BadCondition(u32, Error),
    ThreadExited,
    /// The focused thread had run nothing before this.
    ThreadStart,
    /// The threads that were stepped alone wait for others.
    Waiting,
    End(Ending),
    Interrupted,
}

impl Decoded {
    pub fn code(&self) -> &Code {
        self.code.get_or_init(|| Code::new(self.launch.kernel.clone(), self.symbols()))
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::new(&self.launch.kernel))
    }
}

impl Session {
    /// Stands before the first instruction. Make the setup with [`Setup::for_debugging`].
    pub fn new(setup: Setup, options: &Options, sources: Sources) -> Result<Self> {
        if setup.launches.is_empty() {
            return Err(Error::new("there is no launch to debug"));
        }
        let setup = Rc::new(setup);
        let history = History::new(setup.clone(), options);
        if let Some(Ending::Failed(error)) = history.ending() {
            return Err(error.clone());
        }
        let mut programs: Vec<Rc<Decoded>> = Vec::new();
        for launch in &setup.launches {
            let known = programs.iter().find(|p| Arc::ptr_eq(&p.launch.kernel, &launch.kernel));
            programs.push(known.cloned().unwrap_or_else(|| {
                let (code, symbols) = Default::default();
                Rc::new(Decoded { launch: launch.clone(), code, symbols })
            }));
        }
        Ok(Self {
            history,
            setup,
            sources,
            programs,
            breakpoints: Breakpoints::default(),
            ledgers: Vec::new(),
            focus: ThreadId::new(BlockId(0), 0, 0),
            frame: 0,
            stop: Stop::Start,
            earlier: None,
            scope: Scope::Everything,
            stops_at_findings: true,
        })
    }

    /// How many warp instructions have run.
    pub fn step_number(&self) -> u64 {
        self.history.step()
    }

    /// The furthest step that the run has been to, and why it ends there if it does.
    pub fn horizon(&self) -> (u64, Option<&Ending>) {
        (self.history.witness.position.step, self.history.witness.ending.as_ref())
    }

    /// The cycle of the instruction that runs next, or else of the last, if the schedule has a clock.
    pub fn cycle(&self) -> Option<u64> {
        let (latest, step) = (self.run().stats().cycles?, self.step_number());
        let trail = &self.history.trail;
        let near = trail.get(step).or_else(|| trail.get(step.checked_sub(1)?));
        Some(near.filter(|_| step > 0).map_or(latest, |footstep| footstep.at.time))
    }

    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    pub fn run(&self) -> &Run {
        &self.history.machine.run
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The launch in progress, or the last one once all have ended.
    pub fn launch_index(&self) -> usize {
        self.history.witness.chronicle.launch_at(self.step_number())
    }

    pub fn launch(&self) -> &Launch {
        &self.setup.launches[self.launch_index()]
    }

    pub fn code(&self) -> &Code {
        self.programs[self.launch_index()].code()
    }

    /// All up to the [`Self::horizon`], so some may lie ahead. Each cause precedes its consequences.
    pub fn findings(&self) -> &[KnownFinding] {
        &self.history.witness.findings
    }

    pub fn is_checking(&self) -> bool {
        self.history.witness.checkers().is_some()
    }

    pub fn focus(&self) -> ThreadId {
        self.focus
    }

    /// Time does not move, so the thread may not have started yet, or may have exited.
    pub fn set_focus(&mut self, thread: ThreadId) -> Result<()> {
        self.check_exists(thread)?;
        (self.focus, self.frame) = (thread, 0);
        Ok(())
    }

    fn check_exists(&self, thread: ThreadId) -> Result<()> {
        let launch = self.launch();
        if thread.block.0 >= launch.block_count() {
            let (block, grid) = (thread.block.0, launch.grid);
            return Err(Error::new(format!("there is no block {block}: the grid is {grid}")));
        }
        if thread.index >= launch.threads_per_block() {
            let (thread, block) = (thread.index, launch.block);
            return Err(Error::new(format!("there is no thread {thread}: a block is {block}")));
        }
        Ok(())
    }

    /// The threads that are held back at present.
    pub fn holds(&self) -> Holds {
        self.history.holds()
    }

    /// The whole log, past and future.
    #[cfg(test)]
    pub fn overrides(&self) -> &[Override] {
        self.history.log()
    }

    /// Whether the run differs, before or after now, from what the schedule alone would give.
    pub fn is_overridden(&self) -> bool {
        !self.history.log().is_empty()
    }

    /// Holds a warp of the focused block back from now on, or lets it go. It discards the future.
    pub fn set_frozen(&mut self, warp: u32, is_frozen: bool, pace: &mut Pace) -> Result<()> {
        let warps = self.launch().warps_per_block();
        if warp >= warps {
            return Err(Error::new(format!("there is no warp {warp}: a block has {warps}")));
        }
        let threads = Threads::warp_of(ThreadId::new(self.focus.block, warp, 0));
        let mut frozen = self.holds().frozen;
        frozen.retain(|other| (other.block, other.warp) != (threads.block, threads.warp));
        frozen.extend(is_frozen.then_some(threads));
        self.hold(Holds { frozen, only: None }, pace)
    }

    pub fn thaw_all(&mut self, pace: &mut Pace) -> Result<()> {
        self.hold(Holds::default(), pace)
    }

    fn hold(&mut self, holds: Holds, pace: &mut Pace) -> Result<()> {
        if let Some(Ending::Finished(_) | Ending::Failed(_)) = self.history.ending() {
            return Err(Error::new("the run has ended").with_help("go back first"));
        }
        if holds != self.holds() {
            self.rewrite(vec![Override { step: self.step_number(), holds }], pace)?;
            self.arrive(Stop::Arrived);
        }
        Ok(())
    }

    pub(super) fn rewrite(&mut self, future: Vec<Override>, pace: &mut Pace) -> Result<()> {
        self.ledgers.clear();
        let rewritten = self.history.rewrite(future, pace);
        Ok(rewritten.inspect_err(|_| drop(self.arrive(Stop::Interrupted)))?)
    }

    /// Goes back to the first step, and forgets every override.
    pub fn restart(&mut self) -> Stop {
        self.ledgers.clear();
        self.history.restart();
        self.arrive(Stop::Start)
    }

    /// Call it before time moves.
    pub(super) fn depart(&mut self) {
        let (launch, block) = (self.launch().id, self.focus.block);
        self.earlier = self.warp_of(self.focus).map(|warp| (launch, block, warp.clone()));
    }

    pub(super) fn arrive(&mut self, stop: Stop) -> Stop {
        if self.check_exists(self.focus).is_err() {
            self.focus = ThreadId::new(BlockId(0), 0, 0);
        }
        self.frame = 0;
        self.stop = match (stop, self.history.ending()) {
            (Stop::Arrived | Stop::ThreadExited, Some(ending)) => Stop::End(ending.clone()),
            (Stop::Arrived, _) if self.step_number() == 0 => Stop::Start,
            (stop, _) => stop,
        };
        self.stop.clone()
    }

    pub(super) fn block(&self, id: BlockId) -> Option<&Block> {
        self.run().grid()?.blocks().find(|block| block.common.resident.id == id)
    }

    pub(super) fn warp_of(&self, thread: ThreadId) -> Option<&Warp> {
        self.block(thread.block)?.warps.get(thread.warp() as usize)
    }

    /// `None` before the thread's block starts and after the thread exits.
    pub(super) fn strand_of(&self, thread: ThreadId) -> Option<&Strand> {
        self.warp_of(thread)?.strands().find(|strand| strand.lanes.has(thread.lane()))
    }

    /// What the focused thread sees from the selected frame.
    pub(super) fn scene(&self) -> Scene<'_> {
        let frames = self.call_stack();
        let frame = frames.get(self.frame);
        Scene {
            launch: self.launch(),
            memory: &self.run().device.memory,
            symbols: self.programs[self.launch_index()].symbols(),
            thread: self.focus,
            block: self.block(self.focus.block).map(|block| &block.common),
            warp: self.warp_of(self.focus),
            pc: frame.filter(|frame| frame.has_registers).map(|frame| frame.pc),
            inlined: frame.map_or(0, |frame| frame.inlined),
            step: self.step_number(),
            cycle: self.cycle(),
        }
    }
}
