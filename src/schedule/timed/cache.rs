//! The tags of a sectored, set-associative cache that evicts the least recently used line.

use crate::machine::{Launch, Memory};

pub const LINE_BYTES: u32 = 128;
pub const SECTOR_BYTES: u32 = 32;
const WAYS: usize = 8;

#[derive(Clone)]
pub struct Cache {
    sets: Vec<Set>,
    uses: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Set {
    tags: [u32; WAYS],
    last_uses: [u32; WAYS],
    lines: [Line; WAYS],
}

/// A bit for each sector that is here or on its way, and above them the cycle at which the last
/// arrives, or the last atomic on the line ends.
#[derive(Clone, Copy, Default)]
pub struct Line(u64);

impl Line {
    #[inline(always)]
    pub fn new(sectors: u8, ready: u64) -> Self {
        Self(ready << u8::BITS | u64::from(sectors))
    }

    #[inline(always)]
    pub fn sectors(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub fn ready(self) -> u64 {
        self.0 >> u8::BITS
    }

    #[inline(always)]
    pub fn add(&mut self, sectors: u8) {
        self.0 |= u64::from(sectors);
    }

    pub fn remove(&mut self, sectors: u8) {
        self.0 &= !u64::from(sectors);
    }
}

/// One of `count` places. Multiplying by the golden ratio spreads any run of equal strides evenly.
#[inline(always)]
pub fn spread(line: u32, count: usize) -> usize {
    ((u64::from(line.wrapping_mul(0x9e37_79b9)) * count as u64) >> 32) as usize
}

/// A bound on how many lines a launch can touch, so that small launches get small tables.
pub fn lines_in_use(launch: &Launch, memory: &Memory) -> u64 {
    let threads = u64::from(launch.block_count()) * u64::from(launch.threads_per_block());
    let local = threads * u64::from(launch.kernel.local_bytes());
    let sizes = memory.allocations().map(|(_, allocation)| u64::from(allocation.size));
    sizes.chain([local]).map(|bytes| bytes.div_ceil(LINE_BYTES.into())).sum()
}

/// What all multiprocessors have behind their own caches.
#[derive(Clone)]
pub struct LevelTwo {
    /// `None` where all the data fits, and so is still there from being copied in or computed.
    tags: Option<Cache>,
    /// By the low bits of a line's number, its sectors that have been used.
    used: Vec<u8>,
    /// The lines that atomics have lately worked on.
    contended: Cache,
}

impl LevelTwo {
    const CONTENDED_BYTES: u32 = 256 * LINE_BYTES;
    const MOST_REMEMBERED_LINES: u64 = 1 << 20;

    pub fn new(bytes: u32, lines_in_use: u64) -> Self {
        let overflows = lines_in_use > u64::from(bytes / LINE_BYTES);
        Self {
            tags: overflows.then(|| Cache::new(bytes, lines_in_use)),
            used: vec![
                0;
                (2 * lines_in_use).next_power_of_two().min(Self::MOST_REMEMBERED_LINES)
                    as usize
            ],
            contended: Cache::new(Self::CONTENDED_BYTES, lines_in_use),
        }
    }

    pub fn holds_all(&self) -> bool {
        self.tags.is_none()
    }

    /// Returns whether they had to come from the other half of L2. Half the lines live there, and
    /// are copied to the near one when first used.
    #[inline(always)]
    pub fn bring_near(&mut self, number: u32, sectors: u8) -> bool {
        let index = number as usize & (self.used.len() - 1);
        let is_first_use = sectors & !self.used[index] != 0;
        self.used[index] |= sectors;
        is_first_use && spread(number, 2) == 1
    }

    /// Brings in some sectors of a line, and returns how many of them were not here.
    #[inline(always)]
    pub fn fill(&mut self, number: u32, sectors: u8) -> u32 {
        let Some(tags) = &mut self.tags else { return 0 };
        let line = tags.line(number);
        let absent = sectors & !line.sectors();
        line.add(sectors);
        absent.count_ones()
    }

    /// Queues atomics on a line that take `length` cycles from `earliest`. Returns when they end.
    pub fn occupy(&mut self, number: u32, earliest: u64, length: u32) -> u64 {
        let line = self.contended.line(number);
        *line = Line::new(0, line.ready().max(earliest) + u64::from(length));
        line.ready()
    }
}

impl Cache {
    pub fn new(bytes: u32, lines_in_use: u64) -> Self {
        let lines = u64::from(bytes / LINE_BYTES).min(2 * lines_in_use + 256);
        Self { sets: vec![Default::default(); (lines as usize / WAYS).max(1)], uses: 0 }
    }

    /// Finds line `number`, or makes room for it with no sectors.
    #[inline(always)]
    pub fn line(&mut self, number: u32) -> &mut Line {
        let index = spread(number, self.sets.len());
        let set = &mut self.sets[index];
        let way = way_of(&set.tags, number).unwrap_or_else(
            #[inline(always)]
            || {
                let oldest = set.last_uses.into_iter().fold(u32::MAX, u32::min);
                let way = way_of(&set.last_uses, oldest).unwrap_or(0);
                (set.tags[way], set.lines[way]) = (number, Line::default());
                way
            },
        );
        self.uses = self.uses.wrapping_add(1);
        set.last_uses[way] = self.uses;
        &mut set.lines[way]
    }
}

/// All ways are compared at once, since which it is cannot be predicted.
#[inline(always)]
fn way_of(words: &[u32; WAYS], wanted: u32) -> Option<usize> {
    let matches = u64::from_le_bytes(std::array::from_fn(|way| u8::from(words[way] == wanted)));
    (matches != 0).then_some(matches.trailing_zeros() as usize / 8)
}
