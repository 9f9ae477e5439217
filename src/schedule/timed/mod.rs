//! The cycle model. `docs/timing.md` says what it covers and how close it comes.
//!
//! A kernel is first lowered to what `ptxas` would make of it ([`lower`]). Warps then take turns in
//! the order of their clocks. A turn is a run of pure computation, which no other warp can see,
//! and the one instruction that follows it. Multiprocessors advance in rounds, a window of cycles
//! at a time, so that one's state stays in the host's cache.

mod cache;
mod calendar;
mod cost;
mod fold;
mod footprint;
mod lower;
mod memory;
mod multiprocessor;
mod parameters;
mod profile;
mod warp;

use std::collections::VecDeque;
use std::sync::Arc;

pub use parameters::is_measured;
pub use profile::{Counts, LaunchProfile, Stall};

use super::Scheduler;
use crate::error::Result;
use crate::machine::asynchronous::Landing;
use crate::machine::{Grid, Host, Launch, Status};
use cache::LevelTwo;
use lower::Lowered;
use multiprocessor::{Multiprocessor, Stop};
use parameters::Parameters;

/// The state of this many warps fits the host's cache, so they can afford to keep close in time.
const FEW_WARPS: u64 = 512;
const DEADLOCK_CHECK_CYCLES: u64 = 4096;
/// By one bulk copy. An estimate, from the width of a multiprocessor's link to L2.
const COPIED_BYTES_PER_CYCLE: u32 = 64;

#[derive(Clone)]
pub struct Timed {
    model: Arc<Model>,
    /// Only those that the grid is large enough to use. Clones share them until they change.
    multiprocessors: Vec<Arc<Multiprocessor>>,
    level_two: Arc<LevelTwo>,
    /// A multiprocessor for each further block that there is room for.
    vacancies: VecDeque<usize>,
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
}

/// What all multiprocessors use, lent to one for its visit.
struct Shared<'a> {
    model: &'a Model,
    level_two: &'a mut LevelTwo,
    profile: Option<&'a mut [Counts]>,
}

impl Pace {
    fn of(launch: &Launch, code: &Lowered) -> Self {
        let warps = u64::from(launch.block_count()) * u64::from(launch.warps_per_block());
        if code.prints {
            // Lines come out in the order of their cycles.
            Self { window: 0, lead: 0 }
        } else if warps <= FEW_WARPS || launch.cooperative || launch.cluster.volume() > 1 {
            Self { window: 32, lead: 0 }
        } else {
            Self { window: 8192, lead: 256 }
        }
    }
}

impl Timed {
    pub fn new(launch: &Launch, host: &Host, profiles: bool) -> Self {
        let parameters = Parameters::of(launch.arch);
        let code = Lowered::new(&launch.kernel, parameters);
        let model = Model { parameters, pace: Pace::of(launch, &code), code };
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
    fn start_round(&mut self, grid: &Grid) -> bool {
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
            profile: self.profile.as_deref_mut(),
        };
        Arc::make_mut(unit).run(grid, host, &mut shared, self.horizon, until)
    }
}

impl Scheduler for Timed {
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>> {
        if self.started_clusters == 0 {
            let memory = &self.model.parameters.memory;
            let (cycles, bytes_per_cycle) = (memory.dram_latency, COPIED_BYTES_PER_CYCLE);
            grid.choose_landing(Landing::After { cycles, bytes_per_cycle });
            self.start_clusters(self.horizon, grid, host);
        }
        loop {
            if let Some(status) = grid.outcome() {
                return Ok(Some(status));
            }
            if self.visited == self.multiprocessors.len() && !self.start_round(grid) {
                return Ok(Some(grid.stalled_status()));
            }
            match self.visit(grid, host, until)? {
                Stop::Paused => return Ok(None),
                Stop::Horizon => self.visited += 1,
                Stop::BlockEnded { cycle } => {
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
