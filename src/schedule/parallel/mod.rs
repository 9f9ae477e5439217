//! Runs a launch's blocks on several host threads, with the very result of the fast schedule.
//!
//! Each worker runs some blocks on its own copy-on-write device, under checkers of its own, and
//! notes which bytes it touched. If no worker touched what another wrote and no checker found
//! anything, the order of blocks cannot have mattered, and the workers' writes are put together.
//! Otherwise all of it is thrown away and the launch runs on one thread. So findings only ever come
//! from that one order, and no checker has to merge its state.
//!
//! Atomics whose result is dropped are no conflict: they are logged, and applied in block order.

mod footprint;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::error::Result;
use crate::machine::{Device, Divergence, Launch, Log, Memory, Observer};
use crate::program::{Action, Builtin};
use footprint::{Footprint, Pages};
use worker::{Chunk, Worker};

/// Workers stop to compare notes, soon at first so that a hopeless attempt costs little.
const FIRST_WAVE: Duration = Duration::from_millis(2);
const LONGEST_WAVE: Duration = Duration::from_millis(250);
/// A smaller grid is over before other threads could help.
const FEWEST_THREADS: u64 = 2048;
const LONGEST_CHUNK: u32 = 256;

/// An observer that watches one worker's blocks.
pub trait Witness: Observer + Send {
    fn has_found_anything(&self) -> bool;
}

/// The means for [`super::Run::try_in_parallel`].
pub struct Crew<'a> {
    pub workers: usize,
    pub witness: &'a (dyn Fn() -> Box<dyn Witness> + Sync),
}

/// Hands out blocks in order, in chunks that shrink towards the end.
struct Dealer {
    next: AtomicU32,
    blocks: u32,
    workers: u32,
}

impl Dealer {
    fn deal(&self) -> Option<std::ops::Range<u32>> {
        let end_from = |first: u32| {
            let share = ((self.blocks - first) / (2 * self.workers)).clamp(1, LONGEST_CHUNK);
            // Powers of two tend to end where pages do.
            first + (1 << share.ilog2())
        };
        let take = |first| (first < self.blocks).then(|| end_from(first));
        let first = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(first..end_from(first))
    }
}

pub(super) struct Attempt {
    dealer: Dealer,
    workers: Vec<Worker>,
    /// As the launch began, with the logged atomics that have been applied.
    memory: Memory,
    wave: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Going,
    Done,
    Failed,
}

/// Whether all that the action does to memory shows as an access.
fn is_transparent(action: &Action) -> bool {
    use Action::*;
    match action {
        Builtin(call) => matches!(call.function, self::Builtin::Printf | self::Builtin::AssertFail),
        Aligned(inner) => is_transparent(inner),
        Compute(_) | Pieces(_) | Nothing | ReadCounter(_) | IsSpace { .. } => true,
        Load(_) | Store(_) | Atomic(_) | Fence(_) | Alloca { .. } => true,
        Branch { .. } | BranchTable(_) | Call(_) | Return | Exit | Trap | Unsupported(_) => true,
        Sleep { .. } | Barrier(_) | Collective(_) | ActiveMask { .. } => true,
        Transpose { .. } | Mma(_) | LoadMatrix(_) | StoreMatrix(_) => true,
        _ => false,
    }
}

impl Attempt {
    pub fn is_worth_making(launch: &Launch, crew: &Crew) -> bool {
        crew.workers > 1
            && launch.block_count() > 1
            && launch.grid.volume() * launch.block.volume() >= FEWEST_THREADS
            && !launch.cooperative
            && launch.cluster.volume() == 1
            && launch.kernel.code.iter().all(|instruction| is_transparent(&instruction.action))
    }

    pub fn new(
        launch: &Arc<Launch>,
        divergence: Divergence,
        device: &Device,
        log: &Log,
        crew: &Crew,
    ) -> Result<Self> {
        let count = launch.block_count().min(crew.workers as u32);
        let worker =
            |_| Worker::new(launch, divergence, device.clone(), log.time, (crew.witness)());
        Ok(Self {
            dealer: Dealer {
                next: AtomicU32::new(0),
                blocks: launch.block_count(),
                workers: count,
            },
            workers: (0..count).into_par_iter().map(worker).collect::<Result<_>>()?,
            memory: device.memory.clone(),
            wave: FIRST_WAVE,
        })
    }

    /// Which worker gets which blocks depends on the host's timing, and the result does not.
    pub fn run_wave(&mut self) -> Progress {
        let deadline = Instant::now() + self.wave;
        self.wave = (8 * self.wave).min(LONGEST_WAVE);
        let workers = self.workers.par_iter_mut().with_max_len(1);
        let states: Vec<Progress> =
            workers.map(|worker| worker.run(&self.dealer, deadline)).collect();
        let footprints: Vec<&Footprint> = self.workers.iter().map(Worker::footprint).collect();
        // A spinning warp's turns depend on whether atomics change memory, which no worker knows.
        let is_unsure = self.workers.iter().any(Worker::has_yielded)
            && footprints.iter().any(|f| f.update_count > 0);
        if states.contains(&Progress::Failed) || is_unsure || Footprint::any_clash(&footprints) {
            return Progress::Failed;
        }
        self.apply_updates();
        if states.contains(&Progress::Going) { Progress::Going } else { Progress::Done }
    }

    /// In block order, as far as no earlier block can log any more.
    fn apply_updates(&mut self) {
        let last = self.workers.iter().filter_map(Worker::chunk_in_hand).min().unwrap_or(u32::MAX);
        let mut lists: Vec<_> =
            self.workers.iter_mut().flat_map(|worker| worker.take_updates(last)).collect();
        lists.sort_by_key(|&(first_block, _)| first_block);
        for update in lists.iter().flat_map(|(_, updates)| updates) {
            update.apply(&mut self.memory);
        }
    }

    /// The sums over all workers.
    pub fn totals(&self) -> (Log, u32) {
        let mut total = Log::default();
        for log in self.workers.iter().map(Worker::log) {
            total.steps += log.steps;
            total.thread_instructions += log.thread_instructions;
            total.printed_bytes += log.printed_bytes;
        }
        (total, self.workers.iter().map(Worker::finished_blocks).sum())
    }

    pub fn commit(self, device: &mut Device, log: &mut Log) {
        let mut chunks: Vec<(&Chunk, &Worker)> = Vec::new();
        let footprints = self.workers.iter().map(Worker::footprint);
        let mut taken: Pages = footprints.flat_map(Footprint::updated_pages).collect();
        device.memory = self.memory;
        for worker in &self.workers {
            worker.commit_writes(&mut device.memory, &mut taken);
            chunks.extend(worker.chunks().iter().map(|chunk| (chunk, worker)));
            log.thread_instructions += worker.log().thread_instructions;
            log.printed_bytes += worker.log().printed_bytes;
            log.time = log.time.max(worker.time());
        }
        chunks.sort_unstable_by_key(|(chunk, _)| chunk.first_block);
        for (chunk, worker) in chunks {
            for line in &worker.log().printed[chunk.printed.clone()] {
                let step = log.steps + (line.step - chunk.steps.start);
                log.printed.push(crate::machine::Printed { step, ..line.clone() });
            }
            log.steps += chunk.steps.end - chunk.steps.start;
        }
        // Freeing the workers' shadows takes long enough to be worth sharing too.
        self.workers.into_par_iter().for_each(drop);
    }
}
