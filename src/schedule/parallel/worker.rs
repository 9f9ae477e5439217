//! One host thread's share of a launch.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::footprint::{Footprint, Pages, Recorder};
use super::{Dealer, Progress, Witness};
use crate::error::Result;
use crate::geometry::BlockId;
use crate::machine::{
    Device, Divergence, Grid, Host, Launch, Log, Memory, Observer, Status, Update,
};
use crate::schedule::fast::Visit;

/// How many steps pass between two looks at the time.
const STEPS_PER_LOOK: u64 = 1 << 13;
/// Logged atomics are applied on one thread, so with fewer steps for each, threads gain nothing.
const STEPS_PER_UPDATE: u64 = 16;
/// A worker that has logged this many, about 14 MB, rests until they are applied.
const MOST_UNAPPLIED: u64 = 1 << 15;

/// Aligned, so that no cache line holds the counts of two threads.
#[repr(align(128))]
pub struct Worker {
    device: Device,
    grid: Grid,
    log: Log,
    recorder: Recorder,
    visit: Option<Visit>,
    /// The blocks of the chunk in hand that have not started.
    waiting: Range<u32>,
    chunks: Vec<Chunk>,
    /// Logged atomics that have yet to be applied, each list with the first block of its chunk.
    filed: Vec<(u32, Vec<Update>)>,
    applied: u64,
    has_yielded: bool,
    is_done: bool,
}

/// Consecutive blocks, and their parts of the worker's records.
pub struct Chunk {
    pub first_block: u32,
    pub steps: Range<u64>,
    pub printed: Range<usize>,
}

impl Worker {
    pub fn new(
        launch: &Arc<Launch>,
        divergence: Divergence,
        mut device: Device,
        time: u64,
        witness: Box<dyn Witness>,
    ) -> Result<Self> {
        let passes_accesses = witness.interests().accesses;
        let mut recorder = Recorder { witness, footprint: Footprint::default(), passes_accesses };
        let mut log = Log { time, ..Log::default() };
        let mut host =
            Host { device: &mut device, observer: &mut recorder, log: &mut log, cycle: None };
        let grid = Grid::new(launch.clone(), divergence, &mut host)?;
        recorder.launch_started(0, launch, &device.memory);
        let (visit, waiting, chunks) = Default::default();
        Ok(Self {
            device,
            grid,
            log,
            recorder,
            visit,
            waiting,
            chunks,
            filed: Vec::new(),
            applied: 0,
            has_yielded: false,
            is_done: false,
        })
    }

    pub(super) fn run(&mut self, dealer: &Dealer, deadline: Instant) -> Progress {
        while !self.is_done && Instant::now() < deadline && !self.has_full_log() {
            // An error, like a finding, is left for the run on one thread to meet again.
            if self.run_steps(dealer).is_none() || self.is_in_vain() {
                return Progress::Failed;
            }
        }
        match (self.recorder.witness.has_found_anything(), self.is_done) {
            (true, _) => Progress::Failed,
            (false, true) => Progress::Done,
            (false, false) => Progress::Going,
        }
    }

    fn has_full_log(&self) -> bool {
        self.footprint().update_count - self.applied >= MOST_UNAPPLIED
    }

    fn is_in_vain(&self) -> bool {
        let Footprint { update_count, is_spoilt, .. } = *self.footprint();
        is_spoilt || update_count * STEPS_PER_UPDATE > self.log.steps + 4 * STEPS_PER_LOOK
    }

    /// `None` if a block cannot be run to its end by itself.
    fn run_steps(&mut self, dealer: &Dealer) -> Option<()> {
        let until = self.log.steps + STEPS_PER_LOOK;
        loop {
            if self.visit.is_none() && self.waiting.is_empty() && !self.take_chunk(dealer) {
                self.recorder.launch_ended(Status::Completed, &[], &self.device.memory);
                self.is_done = true;
                return Some(());
            }
            let mut host = Host {
                device: &mut self.device,
                observer: &mut self.recorder,
                log: &mut self.log,
                cycle: None,
            };
            let visit = match &mut self.visit {
                Some(visit) => visit,
                none => none.insert(Visit::of(
                    self.grid.start_block_anywhere(BlockId(self.waiting.next()?), &mut host),
                )),
            };
            if !visit.go_on(&mut self.grid, &mut host, until).ok()? {
                return Some(());
            }
            self.has_yielded |= visit.has_yielded;
            self.visit = None;
            if self.grid.resident_count() > 0 {
                return None;
            }
        }
    }

    fn take_chunk(&mut self, dealer: &Dealer) -> bool {
        let (steps, printed) = (self.log.steps, self.log.printed.len());
        self.file_updates();
        if let Some(chunk) = self.chunks.last_mut() {
            (chunk.steps.end, chunk.printed.end) = (steps, printed);
        }
        let Some(blocks) = dealer.deal() else { return false };
        let first_block = blocks.start;
        self.chunks.push(Chunk { first_block, steps: steps..steps, printed: printed..printed });
        self.waiting = blocks;
        true
    }

    fn file_updates(&mut self) {
        let updates = std::mem::take(&mut self.recorder.footprint.updates);
        if let Some(chunk) = self.chunks.last().filter(|_| !updates.is_empty()) {
            self.filed.push((chunk.first_block, updates));
        }
    }

    /// The first block of the chunk that it has not finished.
    pub fn chunk_in_hand(&self) -> Option<u32> {
        self.chunks.last().filter(|_| !self.is_done).map(|chunk| chunk.first_block)
    }

    /// Gives up the atomics of the chunks that start by this block, oldest first.
    pub fn take_updates(&mut self, last: u32) -> Vec<(u32, Vec<Update>)> {
        self.file_updates();
        let taken: Vec<_> = self.filed.extract_if(.., |(first, _)| *first <= last).collect();
        self.applied += taken.iter().map(|(_, updates)| updates.len() as u64).sum::<u64>();
        taken
    }

    pub fn commit_writes(&self, memory: &mut Memory, taken: &mut Pages) {
        self.footprint().copy_written(&self.device.memory, memory, taken);
    }

    pub fn footprint(&self) -> &Footprint {
        &self.recorder.footprint
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn time(&self) -> u64 {
        self.grid.time()
    }

    pub fn finished_blocks(&self) -> u32 {
        self.grid.finished_count()
    }

    pub fn has_yielded(&self) -> bool {
        self.has_yielded
    }
}
