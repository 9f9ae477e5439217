//! A launch in progress. Only its resident blocks hold state.

use std::sync::Arc;

use super::asynchronous::{Cluster, Clusters, Landing, MbarrierStatus, Peers, Underway};
use super::event::{Interests, Observer, Pattern, Region, Resident, Unfinished};
use super::exec::{Executor, Relay};
use super::habit::Habits;
use super::memory::LocalMemory;
use super::{Block, Device, Divergence, Holds, Launch, State, Status, Warp};
use crate::error::Result;
use crate::geometry::{BlockId, Dim3, ThreadId};
use crate::lanes::LaneMask;
use crate::lanes::Row;
use crate::program::Pc;
use crate::ptx::Space;

#[derive(Clone, Debug)]
pub struct Grid {
    pub launch: Arc<Launch>,
    /// Clones of the grid share a block until it runs.
    seats: Vec<Option<triomphe::Arc<Block>>>,
    free_seats: Vec<usize>,
    /// A block that has ended, whose storage the next can use.
    spare: Option<triomphe::Arc<Block>>,
    holds: Holds,
    finished: u32,
    state: Box<GridState>,
}

/// What all the warps of a grid use. It shares no cache line with that of another host thread.
#[derive(Clone, Debug)]
#[repr(align(128))]
pub(super) struct GridState {
    pub interests: Interests,
    pub divergence: Divergence,
    /// How often anything has changed that a waiting thread could notice.
    pub changes: u64,
    /// The last step at which lanes that were not stuck began to wait, or exited.
    pub last_activity: u64,
    pub trapped: bool,
    /// The time at which the launch began, for the schedules that have no clock.
    pub start_time: u64,
    pub latest_time: u64,
    /// The words of the memory access in hand.
    pub loaded: [Row; 8],
    pub stored: [Row; 8],
    /// The accesses of the latest turn, under a schedule that has a clock.
    pub touched: Vec<Touch>,
    pub habits: Habits,
    pub clusters: Clusters,
}

/// Where the lanes of one access went, as far as that decides how long it takes.
#[derive(Clone, Debug)]
pub struct Touch {
    pub pc: Pc,
    pub space: Space,
    pub region: Region,
    pub lanes: LaneMask,
    pub offsets: Row,
    pub pattern: Pattern,
    pub size: u32,
    /// Unless it is 0, accesses with the same have the same lanes, the same distances apart.
    pub shape: u64,
}

/// What a grid runs on, lent to it for each turn.
pub struct Host<'a> {
    pub device: &'a mut Device,
    pub observer: &'a mut dyn Observer,
    pub log: &'a mut Log,
    /// The cycle of the next instruction, under a schedule that has a clock.
    pub cycle: Option<u64>,
}

/// What a run has done so far.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Warp instructions.
    pub steps: u64,
    pub thread_instructions: u64,
    pub printed: Vec<Printed>,
    pub printed_bytes: usize,
    /// Where the clock stands between launches.
    pub time: u64,
}

impl Log {
    /// For a whole run. A GPU's own buffer holds 1 MiB by default.
    pub const MAX_PRINTED_BYTES: usize = 256 << 20;
}

/// One call of `printf`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    pub text: String,
    pub block: Dim3,
    pub thread: Dim3,
    pub cycle: Option<u64>,
    pub id: ThreadId,
    /// The [`Launch::id`].
    pub launch: u64,
    pub pc: Pc,
    pub step: u64,
    /// How many times a barrier had released the whole block.
    pub phase: u32,
    /// How many times its whole warp had passed `bar.warp.sync`.
    pub warp_phase: u32,
}

/// How a warp's turn went. It ends early when the warp waits, exits or yields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    pub steps: u32,
    /// Whether lanes began to wait, exited or yielded, so that who can run may have changed.
    pub ended: bool,
    /// Whether the warp is spinning or sleeping, so that others should run.
    pub yielded: bool,
    /// The nanoseconds that it asked to sleep.
    pub slept: u32,
    pub opened_barrier: bool,
    /// In a relay, how many warps had their turns before the one that all this is about.
    pub passed: u32,
}

/// The steps that each later warp of a relay gets, and the step at which it stops.
#[derive(Clone, Copy, Default)]
pub struct Onward {
    pub budget: u32,
    pub until: u64,
}

impl Grid {
    pub fn new(launch: Arc<Launch>, divergence: Divergence, host: &mut Host) -> Result<Self> {
        let frame = launch.kernel.functions[0].frame.as_ref();
        if frame.is_some_and(|frame| frame.size + frame.align > LocalMemory::MAX_BYTES) {
            return Err(launch
                .kernel
                .error_at(Pc(0), "a thread has at most 512 KiB of local memory"));
        }
        launch.pass_parameters(&mut host.device.memory);
        if let Some(workspace) = launch.workspace {
            host.device.memory[workspace].bytes.zero();
        }
        let state = Box::new(GridState {
            interests: host.observer.interests(),
            divergence,
            changes: 0,
            last_activity: 0,
            trapped: false,
            start_time: host.log.time,
            latest_time: host.log.time,
            loaded: Default::default(),
            stored: Default::default(),
            touched: Vec::new(),
            habits: Habits::new(launch.kernel.code.len()),
            clusters: Clusters::new(&launch),
        });
        Ok(Self {
            launch,
            seats: Vec::new(),
            free_seats: Vec::new(),
            spare: None,
            holds: Holds::default(),
            finished: 0,
            state,
        })
    }

    /// For the schedules that do not model multiprocessors.
    pub fn start_block_anywhere(&mut self, id: BlockId, host: &mut Host) -> usize {
        self.start_block(id, id.0 % self.launch.arch.multiprocessors(), host)
    }

    /// Returns the block's seat.
    pub fn start_block(&mut self, id: BlockId, multiprocessor: u32, host: &mut Host) -> usize {
        let seat = self.free_seats.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() - 1
        });
        let resident = Resident { id, seat };
        self.seats[seat] = Some(match self.spare.take() {
            Some(mut block) => {
                triomphe::Arc::make_mut(&mut block).restart(&self.launch, resident, multiprocessor);
                block
            }
            None => triomphe::Arc::new(Block::new(&self.launch, resident, multiprocessor)),
        });
        let entry = &self.launch.kernel.functions[0];
        if !entry.unset.is_empty()
            && self.state.interests.definedness
            && let Some(block) = &mut self.seats[seat]
        {
            for warp in &mut triomphe::Arc::make_mut(block).warps {
                warp.mark_unset(entry, id, self.launch.lanes_of(warp.index));
            }
        }
        if !self.holds.is_empty() {
            self.apply_holds(seat);
        }
        if self.state.clusters.is_used {
            self.state.clusters.block_started(resident, &self.launch);
        }
        host.observer.block_started(resident);
        seat
    }

    /// `None` once the block has ended, until another takes its seat.
    #[inline]
    pub fn block(&self, seat: usize) -> Option<&Block> {
        self.seats.get(seat)?.as_deref()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.seats.iter().filter_map(Option::as_deref)
    }

    pub fn seat_count(&self) -> usize {
        self.seats.len()
    }

    pub fn resident_count(&self) -> u32 {
        (self.seats.len() - self.free_seats.len()) as u32
    }

    pub fn finished_count(&self) -> u32 {
        self.finished
    }

    /// Grows whenever anything changes that a waiting thread could notice.
    pub fn changes(&self) -> u64 {
        self.state.changes
    }

    /// Other work has had the device, and may have changed what threads wait for.
    pub fn stir(&mut self, device: &mut Device) {
        self.launch.pass_parameters(&mut device.memory);
        self.state.habits.forget();
        self.state.changes += 1;
    }

    /// The latest time that a thread has seen, under a schedule that has no clock.
    pub fn time(&self) -> u64 {
        self.state.latest_time
    }

    /// How the launch ended, once every block has.
    pub fn outcome(&self) -> Option<Status> {
        let ending = if self.state.trapped { Status::Trapped } else { Status::Completed };
        (self.finished == self.launch.block_count()).then_some(ending)
    }

    pub fn interests(&self) -> Interests {
        self.state.interests
    }

    /// The accesses of the latest turn that was given a [`Host::cycle`].
    pub fn touched(&self) -> &[Touch] {
        &self.state.touched
    }

    pub fn divergence(&self) -> Divergence {
        self.state.divergence
    }

    #[inline]
    pub fn can_run(&self, seat: usize, warp: u32) -> bool {
        self.block(seat).is_some_and(|block| block.warps[warp as usize].next().is_some())
    }

    /// Makes some of `lanes` the warp's next strand, and returns that strand's lanes. There are none
    /// if all of them wait, or on a lockstep machine. There are more than were asked for where the
    /// next instruction is one that the warp must run together.
    pub fn isolate(&mut self, seat: usize, warp: u32, lanes: LaneMask) -> LaneMask {
        let divergence = self.state.divergence;
        let Some(block) = self.seats[seat].as_mut().filter(|_| !divergence.is_lockstep()) else {
            return LaneMask::NONE;
        };
        let warp = &mut triomphe::Arc::make_mut(block).warps[warp as usize];
        let isolated = warp.isolate(lanes);
        if !divergence.reconverges() {
            warp.forget_joins();
        }
        if !self.holds.is_empty() {
            self.apply_holds(seat);
        }
        isolated
    }

    /// Replaces the holds, which last until the launch ends.
    pub fn hold(&mut self, holds: &Holds) {
        self.holds = holds.clone();
        (0..self.seats.len()).for_each(|seat| self.apply_holds(seat));
    }

    fn apply_holds(&mut self, seat: usize) {
        if let Some(block) = &mut self.seats[seat] {
            self.holds.apply(triomphe::Arc::make_mut(block), self.state.divergence);
        }
    }

    /// Whether any resident thread is held back.
    pub fn is_holding(&self) -> bool {
        self.blocks().flat_map(|block| &block.warps).any(|warp| warp.held.overlaps(warp.live))
    }

    /// Runs up to `budget` instructions of one warp. One turn of `n` equals `n` turns of one.
    #[inline(always)]
    pub fn run_warp(
        &mut self,
        seat: usize,
        warp: u32,
        budget: u32,
        host: &mut Host,
    ) -> Result<Turn> {
        self.run_relay(seat, warp, budget, None, host)
    }

    /// As [`Self::run_warp`]. With `onward`, the warps after it get their turns too, for as long as
    /// each can run and the one before has ended its turn without opening a barrier or yielding.
    #[inline(always)]
    pub fn run_relay(
        &mut self,
        seat: usize,
        warp: u32,
        budget: u32,
        onward: Option<Onward>,
        host: &mut Host,
    ) -> Result<Turn> {
        let turn = self.take_turn(seat, warp, budget, onward, host)?;
        if turn.yielded {
            self.rehearse_waits(seat, warp + turn.passed, host);
        }
        Ok(turn)
    }

    pub(super) fn warp_mut(&mut self, seat: usize, warp: u32) -> Option<&mut Warp> {
        Some(&mut triomphe::Arc::make_mut(self.seats[seat].as_mut()?).warps[warp as usize])
    }

    #[inline(always)]
    pub(super) fn take_turn(
        &mut self,
        seat: usize,
        warp: u32,
        budget: u32,
        onward: Option<Onward>,
        host: &mut Host,
    ) -> Result<Turn> {
        let Some((block, peers)) = Peers::around(&mut self.seats, seat) else {
            return Ok(Turn::default());
        };
        let (warp, later) =
            block.warps[warp as usize..].split_first_mut().expect("the block has that warp");
        // Any instruction may bring held lanes to the front.
        let is_holding = !self.holds.is_empty();
        let budget = if is_holding { budget.min(warp.next().is_some().into()) } else { budget };
        let relay = match onward.filter(|_| !is_holding) {
            Some(onward) => Relay { warps: later, onward },
            None => Relay { warps: &mut [], onward: Onward::default() },
        };
        let mut turn =
            Executor::new(&self.launch, &mut self.state, &mut block.common, warp, peers, host)
                .run(budget, relay)?;
        turn.opened_barrier =
            block.release_barriers(&self.launch, self.state.divergence, host.observer);
        if block.common.live_warps == 0 {
            host.observer.block_ended(block.common.resident);
            if self.state.clusters.is_used {
                self.state.clusters.block_ended(block.common.resident.id, &self.launch);
            }
            self.spare = self.seats[seat].take();
            self.free_seats.push(seat);
            self.finished += 1;
        } else if is_holding {
            self.holds.apply(block, self.state.divergence);
        }
        if !self.state.clusters.stirred.is_empty() {
            turn.opened_barrier |= self.wake_gated(seat);
        }
        Ok(turn)
    }

    /// Returns whether it woke any lanes of the block at `own`.
    #[cold]
    fn wake_gated(&mut self, own: usize) -> bool {
        let mut has_woken = false;
        while let Some(seat) = self.state.clusters.stirred.pop() {
            if let Some(block) = &mut self.seats[seat] {
                has_woken |= triomphe::Arc::make_mut(block).wake_gated(&self.launch) && seat == own;
                if !self.holds.is_empty() {
                    self.apply_holds(seat);
                }
            }
        }
        has_woken
    }

    pub fn choose_landing(&mut self, landing: Landing) {
        self.state.clusters.landing = landing;
    }

    /// The work in flight in a block's cluster, oldest first.
    pub fn underway(&self, block: BlockId) -> Vec<Underway> {
        self.cluster_of(block).map_or_else(Vec::new, |cluster| cluster.underway(&self.launch))
    }

    /// Those of a block's whole cluster, in no order.
    pub fn mbarriers(&self, block: BlockId) -> Vec<MbarrierStatus> {
        self.cluster_of(block).map_or_else(Vec::new, Cluster::mbarrier_statuses)
    }

    fn cluster_of(&self, block: BlockId) -> Option<&Cluster> {
        self.state.clusters.by_number.get(&self.launch.cluster_of(block)).map(Arc::as_ref)
    }

    /// Whether no resident thread can ever do anything new. A stuck strand must have been round its
    /// loop since the last time that anything else happened, which might have let it out.
    pub fn is_deadlocked(&self) -> bool {
        let GridState { changes, last_activity, .. } = *self.state;
        let lockstep = self.state.divergence.is_lockstep();
        let is_hopeless = |warp: &Warp| {
            let may_run = warp.strands().take(if lockstep { 1 } else { usize::MAX });
            may_run.filter(|_| warp.next().is_some()).all(|strand| match strand.state {
                State::Ready => {
                    strand.watch.stuck_since(changes).is_some_and(|at| at >= last_activity)
                }
                State::Joining => strand.watch.stuck_since(changes).is_some(),
                _ => true,
            })
        };
        self.resident_count() > 0 && self.blocks().flat_map(|block| &block.warps).all(is_hopeless)
    }

    /// A trap ends only its own thread here, so others may wait for it in vain. On a GPU it ends all.
    pub fn stalled_status(&self) -> Status {
        if self.state.trapped { Status::Trapped } else { Status::Deadlock }
    }

    pub fn unfinished(&self) -> Vec<Unfinished> {
        self.blocks().flat_map(|block| block.unfinished(&self.launch, &self.state)).collect()
    }
}
