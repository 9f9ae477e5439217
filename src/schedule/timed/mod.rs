//! The cycle model. `docs/timing.md` says what it covers and how close it comes.
//!
//! A kernel is first lowered to what `ptxas` would make of it ([`lower`]). Warps then take turns in
//! the order of their clocks. A turn is a run of pure computation, which no other warp can see,
//! and the one instruction that follows it; large grids take longer ones ([`turns`]).
//! Multiprocessors advance in rounds, a window of cycles at a time, so that one's state stays in
//! the host's cache.

mod cache;
mod calendar;
mod cost;
mod fold;
mod footprint;
mod lower;
mod memory;
mod multiprocessor;
mod operands;
mod outbox;
mod parameters;
mod profile;
mod queue;
mod turns;
mod warp;

use std::collections::VecDeque;
use std::sync::Arc;

pub use parameters::is_measured;
pub use profile::{Counts, LaunchProfile, Stall};

use super::Scheduler;
use crate::error::Result;
use crate::machine::asynchronous::{Landing, Transit};
use crate::machine::{Grid, Host, Launch, Status};
use crate::program::{Action, Builtin};
use cache::LevelTwo;
use footprint::BankPasses;
use lower::Lowered;
use multiprocessor::{Multiprocessor, Stop};
use parameters::Parameters;

/// The state of this many warps fits the host's cache, so they can afford to keep close in time.
const FEW_WARPS: u64 = 512;
const DEADLOCK_CHECK_CYCLES: u64 = 4096;

#[derive(Clone)]
pub struct Timed {
    model: Arc<Model>,
    /// Only those that the grid is large enough to use. Clones share them until they change.
    multiprocessors: Vec<Arc<Multiprocessor>>,
    level_two: Arc<LevelTwo>,
    bank_passes: BankPasses,
    /// A multiprocessor for each further block that there is room for.
    vacancies: VecDeque<usize>,
    /// Room that is kept for the next round, and the cycle at which it came free.
    deferred: Vec<(u64, usize)>,
    /// How many blocks a multiprocessor may start in this round, and how many the visited one has.
    /// It runs far ahead of the others, and must leave them their share.
    quota: u32,
    taken: u32,
    started_clusters: u32,
    /// The multiprocessor being visited, and the last cycle of the round.
    visited: usize,
    horizon: u64,
    next_deadlock_check: u64,
    /// For each instruction.
    profile: Option<Vec<Counts>>,
}

/// What stays the same for a whole launch.
struct Model {
    parameters: &'static Parameters,
    code: Lowered,
    pace: Pace,
}

/// How many cycles things may run ahead of their turn.
#[derive(Clone, Copy)]
struct Pace {
    /// A multiprocessor, of the others.
    window: u64,
    /// A warp, of the others on its multiprocessor.
    lead: u64,
    /// Those of [`turns`].
    takes_short_cuts: bool,
}

/// What all multiprocessors use, lent to one for its visit.
struct Shared<'a> {
    model: &'a Model,
    level_two: &'a mut LevelTwo,
    bank_passes: &'a mut BankPasses,
    profile: Option<&'a mut [Counts]>,
}

impl Pace {
    fn of(launch: &Launch) -> Self {
        let warps = u64::from(launch.block_count()) * u64::from(launch.warps_per_block());
        let actions = || launch.kernel.code.iter().map(|instruction| &instruction.action);
        if actions().any(
            |action| matches!(action, Action::Builtin(call) if call.function == Builtin::Printf),
        ) {
            // Lines come out in the order of their cycles.
            Self { window: 0, lead: 0, takes_short_cuts: false }
        } else if warps <= FEW_WARPS || launch.cooperative || launch.cluster.volume() > 1 {
            Self { window: 32, lead: 0, takes_short_cuts: false }
        } else {
            let reads_clock = actions().any(|action| matches!(action, Action::ReadCounter(_)));
            Self { window: 8192, lead: 256, takes_short_cuts: !reads_clock }
        }
    }
}

impl Timed {
    pub fn new(launch: &Launch, host: &Host, profiles: bool) -> Self {
        let parameters = Parameters::of(launch.arch);
        let pace = Pace::of(launch);
        let code = Lowered::new(&launch.kernel, parameters, pace.takes_short_cuts);
        let model = Model { parameters, pace, code };
        let count = launch.arch.multiprocessors().min(launch.block_count());
        let places = launch.max_resident_blocks().max(launch.cluster.volume() as u32);
        let data = cache::lines_in_use(launch, &host.device.memory);
        let idle = Arc::new(Multiprocessor::new(parameters, launch, count, data));
        Self {
            multiprocessors: vec![idle; count as usize],
            level_two: Arc::new(LevelTwo::new(parameters.memory.level_two_bytes, data)),
            vacancies: (0..places.min(launch.block_count()))
                .map(|place| (place % count) as usize)
                .collect(),
            bank_passes: BankPasses::default(),
            deferred: Vec::new(),
            quota: 0,
            taken: 0,
            started_clusters: 0,
            visited: count as usize,
            horizon: host.log.time,
            next_deadlock_check: host.log.time,
            profile: profiles.then(|| vec![Counts::default(); launch.kernel.code.len()]),
            model: Arc::new(model),
        }
    }

    fn start_clusters(&mut self, cycle: u64, grid: &mut Grid, host: &mut Host) {
        let launch = grid.launch.clone();
        let size = launch.cluster.volume() as u32;
        while self.started_clusters < launch.block_count() / size
            && self.vacancies.len() >= size as usize
        {
            let places = self.vacancies.drain(..size as usize);
            for (id, place) in launch.blocks_of(self.started_clusters).zip(places) {
                let seat = grid.start_block(id, place as u32, host);
                Arc::make_mut(&mut self.multiprocessors[place]).admit(
                    seat,
                    launch.warps_per_block(),
                    cycle,
                    &self.model,
                );
            }
            self.started_clusters += 1;
        }
    }

    /// Returns false if there is no point in another round.
    fn start_round(&mut self, grid: &mut Grid, host: &mut Host) -> bool {
        self.deferred.sort_unstable();
        for (cycle, place) in std::mem::take(&mut self.deferred) {
            self.vacancies.push_back(place);
            self.start_clusters(cycle, grid, host);
        }
        let left = grid.launch.block_count() - grid.finished_count() - grid.resident_count();
        self.quota = left / self.multiprocessors.len() as u32;
        let next_cycles = self.multiprocessors.iter().filter_map(|unit| unit.next_cycle());
        let Some(earliest) = next_cycles.min() else { return false };
        (self.visited, self.horizon) = (0, earliest + self.model.pace.window);
        if earliest < self.next_deadlock_check {
            return true;
        }
        self.next_deadlock_check = earliest + DEADLOCK_CHECK_CYCLES;
        !grid.is_deadlocked()
    }

    fn visit(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Stop> {
        let unit = &mut self.multiprocessors[self.visited];
        if !unit.is_due(self.horizon) {
            return Ok(Stop::Horizon);
        }
        let mut shared = Shared {
            model: &self.model,
            level_two: Arc::make_mut(&mut self.level_two),
            bank_passes: &mut self.bank_passes,
            profile: self.profile.as_deref_mut(),
        };
        Arc::make_mut(unit).run(grid, host, &mut shared, self.horizon, until)
    }
}

impl Scheduler for Timed {
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>> {
        if self.started_clusters == 0 {
            let memory = &self.model.parameters.memory;
            let source = if self.level_two.holds_all() {
                memory.level_two_latency
            } else {
                memory.dram_latency
            };
            let inward = Transit {
                cycles: source + memory.copy_latency,
                bytes_per_cycle: memory.copied_bytes_per_cycle,
            };
            grid.choose_landing(Landing::After { inward, outward: memory.bulk_store });
            self.start_clusters(self.horizon, grid, host);
        }
        loop {
            if let Some(status) = grid.outcome() {
                return Ok(Some(status));
            }
            if self.visited == self.multiprocessors.len() && !self.start_round(grid, host) {
                return Ok(Some(grid.stalled_status()));
            }
            match self.visit(grid, host, until)? {
                Stop::Paused => return Ok(None),
                Stop::Horizon => (self.visited, self.taken) = (self.visited + 1, 0),
                Stop::BlockEnded { cycle } if self.taken >= self.quota => {
                    self.deferred.push((cycle, self.visited));
                }
                Stop::BlockEnded { cycle } => {
                    self.taken += 1;
                    self.vacancies.push_back(self.visited);
                    self.start_clusters(cycle, grid, host);
                }
            }
        }
    }

    fn profile(&self) -> Option<&[Counts]> {
        self.profile.as_deref()
    }

    fn boxed_clone(&self) -> Box<dyn Scheduler> {
        Box::new(self.clone())
    }
}
