//! A multiprocessor's way to memory: the banks that shared memory and L1 have in common, the links
//! to and from L2, and its share of the DRAM's bandwidth.

use super::Shared;
use super::cache::{Cache, LINE_BYTES, Line, SECTOR_BYTES};
use super::calendar::{Link, Ticks};
use super::footprint::{self, Lines, Reach};
use super::lower::{MemoryOp, Update};
use super::multiprocessor::SCHEDULERS;
use super::outbox::{Outbox, Store};
use super::parameters::MemoryParameters;
use super::profile::Stall;
use super::warp::Bound;
use crate::lanes::with_vectors;
use crate::machine::event::{Pattern, Region};
use crate::machine::{Launch, Touch};
use crate::program::AccessKind;
use crate::ptx::Space;

const CARVE_OUT_STEP: u32 = 32 << 10;
/// The least that DRAM delivers at once.
const BURST_SECTORS: u32 = 2;

#[derive(Clone)]
pub struct MemoryPath {
    level_one: Cache,
    banks: Link,
    constants: Link,
    inbound: Link,
    outbound: Link,
    dram: Link,
    outbox: Outbox,
    /// What a sector takes of each link, given that all multiprocessors share what lies beyond.
    inbound_sector: Ticks,
    outbound_sector: Ticks,
    atomic_sector: Ticks,
    dram_sector: Ticks,
}

pub struct Request<'a> {
    pub op: &'a MemoryOp,
    pub cycle: u64,
    pub owner: usize,
    /// Its offset in the vector that it was merged into, or 0.
    pub within_vector: u32,
    /// How many stores its warp has made.
    pub stores: u32,
}

pub struct Served {
    /// When the queues have room for it, so that the warp can go on.
    pub accepted: u64,
    pub done: Bound,
}

/// Of an access to shared memory, which it counts for the profile.
#[inline(always)]
pub fn bank_passes(op: &MemoryOp, within_vector: u32, touch: &Touch, shared: &mut Shared) -> u32 {
    let passes = match op.update {
        // A vector's second half takes a pass of its own.
        _ if within_vector > 0 => u32::from(within_vector == 8),
        None | Some(Update::Count | Update::Pooled) => shared.bank_passes.of(touch),
        Some(Update::Native | Update::Loop) => footprint::exclusive_passes(touch),
    };
    if let Some(profile) = &mut shared.profile {
        let counts = &mut profile[touch.pc.index()];
        counts.shared_accesses += 1;
        counts.bank_conflicts +=
            u64::from(passes.saturating_sub(footprint::fewest(touch, LINE_BYTES)));
    }
    passes
}

impl MemoryParameters {
    /// A lane receives at most 8 bytes in a pass.
    #[inline(always)]
    pub fn bank_time(&self, passes: u32, touch: &Touch) -> Ticks {
        self.bank_pass.times(passes.max(touch.size / 8))
    }
}

impl MemoryPath {
    pub fn new(table: &MemoryParameters, launch: &Launch, peers: u32, data_lines: u64) -> Self {
        // The driver sets aside enough for full occupancy, however few blocks there are.
        let wanted = launch.blocks_per_multiprocessor() * launch.shared_end();
        let carved_out =
            wanted.next_multiple_of(CARVE_OUT_STEP).min(table.level_one_bytes / 10 * 9);
        let share =
            |bytes_per_cycle| Ticks::cycles((SECTOR_BYTES * peers) as f32 / bytes_per_cycle as f32);
        let warps = launch.warps_per_block().saturating_mul(launch.block_count().div_ceil(peers));
        Self {
            level_one: Cache::new(table.level_one_bytes - carved_out, data_lines),
            banks: Link::default(),
            constants: Link::default(),
            inbound: Link::default(),
            outbound: Link::default(),
            dram: Link::default(),
            outbox: Outbox::new(warps.min(SCHEDULERS as u32)),
            inbound_sector: table.inbound_sector.max(share(table.inbound_bytes_per_cycle)),
            outbound_sector: table.outbound_sector.max(share(table.outbound_bytes_per_cycle)),
            atomic_sector: table.outbound_sector.max(share(table.atomic_bytes_per_cycle)),
            dram_sector: share(table.dram_bytes_per_cycle),
        }
    }

    /// Takes the banks, or their crossbar for a shuffle, for so long. Returns when that ends.
    #[inline(always)]
    pub fn book_banks(&mut self, cycle: u64, length: Ticks) -> u64 {
        self.banks.book(cycle, length)
    }

    #[inline(always)]
    pub fn serve(&mut self, request: &Request, touch: &Touch, shared: &mut Shared) -> Served {
        let table = &shared.model.parameters.memory;
        let (passed, done) = match touch.space {
            Space::Shared => self.shared(request, touch, shared),
            Space::Global | Space::Local => with_vectors(
                #[inline(always)]
                || self.cached(request, touch, shared),
            ),
            Space::Const | Space::Param => {
                let (addresses, _) = footprint::sharing(touch);
                let passed = self.constants.book(request.cycle, table.constant.times(addresses));
                let latency = table.constant_latency + (addresses - 1) * table.constant_replay;
                (passed, Bound::new(passed + u64::from(latency), Stall::GlobalMemory))
            }
        };
        Served { accepted: passed.saturating_sub(table.queue_cycles.into()), done }
    }

    /// Returns when the access has passed the banks, and when it is done.
    #[inline(always)]
    fn shared(&mut self, request: &Request, touch: &Touch, shared: &mut Shared) -> (u64, Bound) {
        let (table, op) = (&shared.model.parameters.memory, request.op);
        let passes = bank_passes(op, request.within_vector, touch, shared);
        let (work, latency) = match op.update {
            None | Some(Update::Count) => (passes, table.shared_latency + passes.max(1) - 1),
            Some(Update::Native | Update::Pooled) => {
                (passes, table.shared_atomic_latency + passes - 1)
            }
            // Each try lets one lane through in each bank.
            Some(Update::Loop) => (3 * passes, passes * table.retry_latency),
        };
        let length = table.bank_time(work, touch);
        let passed = if work == 0 { request.cycle } else { self.banks.book(request.cycle, length) };
        let done = passed + u64::from(latency);
        // The warp itself goes round a compare-and-swap loop.
        let is_loop = op.update == Some(Update::Loop);
        let released = if is_loop { done + u64::from(table.queue_cycles) } else { passed };
        (released, Bound::new(done, Stall::SharedMemory))
    }

    #[inline(always)]
    fn cached(&mut self, request: &Request, touch: &Touch, shared: &mut Shared) -> (u64, Bound) {
        let (table, op) = (&shared.model.parameters.memory, request.op);
        let mut lines = Lines::new();
        // Any spread of the regions over the line numbers will do.
        let first_line = match touch.region {
            Region::Allocation(id) => {
                footprint::find_lines(touch, &mut lines);
                (id.0 + 1).wrapping_mul(0x0a3d_70a5)
            }
            _ => {
                footprint::find_local_lines(touch, &mut lines);
                (!request.owner as u32).wrapping_mul(4099)
            }
        };
        let sectors: u32 = lines.iter().map(|reach| reach.sectors.count_ones()).sum();
        if let Some(profile) = &mut shared.profile {
            let counts = &mut profile[touch.pc.index()];
            let excess = sectors.saturating_sub(footprint::fewest(touch, SECTOR_BYTES));
            counts.global_accesses += 1;
            counts.uncoalesced_accesses += u64::from(excess > 0);
            counts.sectors += u64::from(sectors);
            counts.excess_sectors += u64::from(excess);
        }
        let passes = match touch.space {
            Space::Local => lines.len() as u32,
            _ if lines.len() == 1 => 1,
            _ if touch.pattern == Pattern::Contiguous => footprint::fewest(touch, LINE_BYTES),
            _ => footprint::passes_over(&lines).max((lines.len() as u32).div_ceil(table.tags)),
        };
        let pass = if op.kind == AccessKind::Read { table.bank_pass } else { table.store_pass };
        // A lane receives at most 4 bytes in a pass.
        let length = pass.times(passes.max(touch.size / 4)).max(table.cached_access);
        let passed = self.banks.book(request.cycle, length);
        lines.iter_mut().for_each(|reach| reach.line = reach.line.wrapping_add(first_line));
        let (passed, done) = match op.kind {
            AccessKind::Read => {
                let hit = passed + u64::from(table.level_one_latency + passes - 1);
                (passed, hit.max(self.read(&lines, passed, op.skips_level_one, shared)))
            }
            AccessKind::Write => self.write(&lines, request, touch, passed, shared),
            _ => self.update(&lines, op, touch, passed, shared),
        };
        (passed, Bound::new(done, Stall::GlobalMemory))
    }

    /// Returns when the last sector is here.
    #[inline(always)]
    fn read(&mut self, lines: &Lines, cycle: u64, skips_cache: bool, shared: &mut Shared) -> u64 {
        let (table, mut done) = (&shared.model.parameters.memory, 0);
        for &Reach { line: number, sectors, .. } in lines {
            let line = self.level_one.line(number);
            let missing = if skips_cache { sectors } else { sectors & !line.sectors() };
            if missing != 0 {
                let absent = shared.level_two.fill(number, missing);
                let mut found = cycle;
                if absent > 0 {
                    found =
                        self.dram.book(cycle, self.dram_sector.times(absent.max(BURST_SECTORS)))
                            + u64::from(table.dram_latency - table.level_two_latency);
                }
                let length = self.inbound_sector.times(missing.count_ones());
                let sent = self.inbound.book(found, length.max(table.inbound_line));
                let detour =
                    u32::from(shared.level_two.bring_near(number, missing)) * table.far_latency;
                *line = Line::new(
                    line.sectors() | missing,
                    sent + u64::from(table.level_two_latency + detour),
                );
            }
            done = done.max(line.ready());
        }
        done
    }

    /// Stores are written through. Returns when the last has left, and when it has arrived.
    #[inline(always)]
    fn write(
        &mut self,
        lines: &Lines,
        request: &Request,
        touch: &Touch,
        cycle: u64,
        shared: &mut Shared,
    ) -> (u64, u64) {
        let table = &shared.model.parameters.memory;
        let (mut reached, mut fresh) = (0, 0);
        for &Reach { line: number, sectors, .. } in lines {
            self.level_one.line(number).add(sectors);
            fresh += shared.level_two.fill(number, sectors);
            shared.level_two.bring_near(number, sectors);
            reached += sectors.count_ones();
        }
        let store = Store { warp: request.owner as u32, number: request.stores };
        let (sectors, new_lines) = self.outbox.add(lines, store);
        let are_whole = touch.lanes.count() * touch.size >= reached * SECTOR_BYTES;
        let sent = sectors + if are_whole { 0 } else { new_lines };
        if fresh > 0 {
            self.dram.book(cycle, self.dram_sector.times(fresh));
        }
        let left = self.outbound.book(cycle, self.outbound_sector.times(sent));
        (left, left + u64::from(table.level_two_latency))
    }

    /// Atomics work in L2, where those on one address take turns.
    fn update(
        &mut self,
        lines: &Lines,
        op: &MemoryOp,
        touch: &Touch,
        cycle: u64,
        shared: &mut Shared,
    ) -> (u64, u64) {
        let table = &shared.model.parameters.memory;
        let (addresses, deepest) = match op.update {
            Some(Update::Pooled) => (touch.lanes.count(), 1),
            _ => footprint::sharing(touch),
        };
        let is_float = op.update == Some(Update::Loop);
        let turns =
            if is_float { table.global_float_atomic } else { table.global_atomic }.times(deepest);
        // A lone word needs no masks, and lanes that repeat an address are sent in later rounds.
        let sizes = lines.iter().map(|reach| reach.sectors.count_ones());
        let first: u32 = sizes
            .map(|size| size + u32::from(size > 1 || lines.len() == 1 && touch.lanes.count() > 1))
            .sum();
        let sent = first + (2 * (touch.lanes.count() - addresses)).min((deepest - 1) * first);
        let mut left = self.outbound.book(cycle, turns.max(self.atomic_sector.times(sent)));
        // Those that queued before it may have run up to a window ahead.
        let earliest =
            cycle.saturating_sub(shared.model.pace.window + u64::from(table.queue_cycles));
        for &Reach { line: number, sectors, .. } in lines {
            self.level_one.line(number).remove(sectors);
            let length = turns.whole_cycles().div_ceil(lines.len() as u32);
            left = left.max(shared.level_two.occupy(number, earliest, length));
        }
        (left, left + u64::from(table.level_two_latency))
    }
}
