//! A multiprocessor's way to memory: the banks that shared memory and L1 have in common, the links
//! to and from L2, and its share of the DRAM's bandwidth.

use super::Shared;
use super::cache::{Cache, LINE_BYTES, SECTOR_BYTES};
use super::calendar::{Link, Ticks};
use super::footprint::{self, Lines};
use super::lower::{MemoryOp, Update};
use super::parameters::MemoryParameters;
use super::profile::Stall;
use super::warp::Bound;
use crate::machine::event::Region;
use crate::machine::{Launch, Touch};
use crate::program::AccessKind;
use crate::ptx::Space;

const CARVE_OUT_STEP: u32 = 32 << 10;

#[derive(Clone)]
pub struct MemoryPath {
    level_one: Cache,
    banks: Link,
    constants: Link,
    inbound: Link,
    outbound: Link,
    dram: Link,
    dram_sector: Ticks,
}

pub struct Request {
    pub op: MemoryOp,
    pub cycle: u64,
    /// The instruction, for the profile.
    pub at: usize,
    pub owner: usize,
}

pub struct Served {
    /// When the queues have room for it, so that the warp can go on.
    pub accepted: u64,
    pub done: Bound,
}

impl MemoryPath {
    pub fn new(table: &MemoryParameters, launch: &Launch, peers: u32, data_lines: u64) -> Self {
        // The driver sets aside enough for full occupancy, however few blocks there are.
        let wanted = launch.blocks_per_multiprocessor() * launch.shared_end();
        let carved_out =
            wanted.next_multiple_of(CARVE_OUT_STEP).min(table.level_one_bytes / 10 * 9);
        let dram_cycles = (SECTOR_BYTES * peers) as f32 / table.dram_bytes_per_cycle as f32;
        Self {
            level_one: Cache::new(table.level_one_bytes - carved_out, data_lines),
            banks: Link::default(),
            constants: Link::default(),
            inbound: Link::default(),
            outbound: Link::default(),
            dram: Link::default(),
            dram_sector: Ticks::cycles(dram_cycles),
        }
    }

    /// A shuffle goes through the banks' crossbar. Returns when.
    pub fn exchange(&mut self, cycle: u64, table: &MemoryParameters) -> u64 {
        self.banks.book(cycle, table.shuffle)
    }

    #[inline]
    pub fn serve(&mut self, request: &Request, touch: &Touch, shared: &mut Shared) -> Served {
        let table = &shared.model.parameters.memory;
        let (passed, done) = match touch.space {
            Space::Shared => self.shared(request, touch, shared),
            Space::Global | Space::Local => self.cached(request, touch, shared),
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
    #[inline]
    fn shared(&mut self, request: &Request, touch: &Touch, shared: &mut Shared) -> (u64, Bound) {
        let (table, op) = (&shared.model.parameters.memory, request.op);
        let is_merged = op.may_join_vector && footprint::continues_vector(touch);
        let passes = match op.update {
            _ if is_merged => 0,
            None | Some(Update::Count) => footprint::bank_passes(touch),
            Some(Update::Native | Update::Loop) => footprint::exclusive_passes(touch),
        };
        let (work, latency) = match op.update {
            None | Some(Update::Count) => (passes, table.shared_latency + passes.max(1) - 1),
            Some(Update::Native) => (passes, table.shared_atomic_latency + passes - 1),
            Some(Update::Loop) => {
                let (_, tries) = footprint::sharing(touch);
                (3 * passes, tries * table.retry_latency)
            }
        };
        // A lane receives at most 8 bytes in a pass.
        let length = table.bank_pass.times(work.max(touch.size / 8));
        if let Some(profile) = &mut shared.profile {
            let counts = &mut profile[request.at];
            counts.shared_accesses += 1;
            counts.bank_conflicts +=
                u64::from(passes.saturating_sub(footprint::fewest(touch, LINE_BYTES)));
        }
        let passed = if is_merged { request.cycle } else { self.banks.book(request.cycle, length) };
        let done = passed + u64::from(latency);
        // The warp itself goes round a compare-and-swap loop.
        let is_loop = op.update == Some(Update::Loop);
        let released = if is_loop { done + u64::from(table.queue_cycles) } else { passed };
        (released, Bound::new(done, Stall::SharedMemory))
    }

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
        let sectors: u32 = lines.iter().map(|(_, sectors)| sectors.count_ones()).sum();
        if let Some(profile) = &mut shared.profile {
            let counts = &mut profile[request.at];
            let excess = sectors.saturating_sub(footprint::fewest(touch, SECTOR_BYTES));
            counts.global_accesses += 1;
            counts.uncoalesced_accesses += u64::from(excess > 0);
            counts.sectors += u64::from(sectors);
            counts.excess_sectors += u64::from(excess);
        }
        let passes = match touch.space {
            Space::Local => lines.len() as u32,
            _ if lines.len() == 1 => 1,
            _ => footprint::bank_passes(touch).max((lines.len() as u32).div_ceil(table.tags)),
        };
        let pass = if op.kind == AccessKind::Read { table.bank_pass } else { table.store_pass };
        let length = pass.times(passes).max(table.cached_access);
        let passed = self.banks.book(request.cycle, length);
        lines.iter_mut().for_each(|(line, _)| *line = line.wrapping_add(first_line));
        let (passed, done) = match op.kind {
            AccessKind::Read => {
                let hit = passed + u64::from(table.level_one_latency + passes - 1);
                (passed, hit.max(self.read(&lines, passed, op.skips_level_one, shared)))
            }
            AccessKind::Write => self.write(&lines, touch, passed, shared),
            _ => self.update(&lines, touch, passed, shared),
        };
        (passed, Bound::new(done, Stall::GlobalMemory))
    }

    /// Returns when the last sector is here.
    #[inline]
    fn read(&mut self, lines: &Lines, cycle: u64, skips_cache: bool, shared: &mut Shared) -> u64 {
        let (table, mut done) = (&shared.model.parameters.memory, 0);
        for &(number, sectors) in lines {
            let line = self.level_one.line(number);
            let missing = if skips_cache { sectors } else { sectors & !line.sectors };
            if missing != 0 {
                let absent = shared.level_two.fill(number, missing);
                let mut found = cycle;
                if absent > 0 {
                    found = self.dram.book(cycle, self.dram_sector.times(absent))
                        + u64::from(table.dram_latency - table.level_two_latency);
                }
                let length = table.inbound_sector.times(missing.count_ones());
                let sent = self.inbound.book(found, length.max(table.inbound_line));
                line.sectors |= missing;
                line.ready = sent + u64::from(table.level_two_latency);
            }
            done = done.max(line.ready);
        }
        done
    }

    /// Stores are written through. Returns when the last has left, and when it has arrived.
    fn write(
        &mut self,
        lines: &Lines,
        touch: &Touch,
        cycle: u64,
        shared: &mut Shared,
    ) -> (u64, u64) {
        let table = &shared.model.parameters.memory;
        let are_whole = touch.lanes.count() * touch.size >= lines.len() as u32 * LINE_BYTES;
        let (mut sent, mut fresh) = (0, 0);
        for &(number, sectors) in lines {
            self.level_one.line(number).sectors |= sectors;
            fresh += shared.level_two.fill(number, sectors);
            sent += sectors.count_ones() + u32::from(!are_whole);
        }
        if fresh > 0 {
            self.dram.book(cycle, self.dram_sector.times(fresh));
        }
        let left = self.outbound.book(cycle, table.outbound_sector.times(sent));
        (left, left + u64::from(table.level_two_latency))
    }

    /// Atomics work in L2, where those on one address take turns.
    fn update(
        &mut self,
        lines: &Lines,
        touch: &Touch,
        cycle: u64,
        shared: &mut Shared,
    ) -> (u64, u64) {
        let table = &shared.model.parameters.memory;
        let turns = table.global_atomic.times(footprint::sharing(touch).1);
        let sent = match lines[..] {
            [(_, sectors)] => sectors.count_ones() + 1,
            _ => touch.lanes.count(),
        };
        let mut left = self.outbound.book(cycle, turns.max(table.outbound_sector.times(sent)));
        // Those that queued before it may have run up to a window ahead.
        let earliest =
            cycle.saturating_sub(shared.model.pace.window + u64::from(table.queue_cycles));
        for &(number, sectors) in lines {
            self.level_one.line(number).sectors &= !sectors;
            let length = turns.whole_cycles().div_ceil(lines.len() as u32);
            left = left.max(shared.level_two.occupy(number, earliest, length));
        }
        (left, left + u64::from(table.level_two_latency))
    }
}
