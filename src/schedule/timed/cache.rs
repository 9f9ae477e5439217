//! The tags of a sectored, set-associative cache that evicts the least recently used line.

use crate::machine::{Launch, Memory};

pub const LINE_BYTES: u32 = 128;
pub const SECTOR_BYTES: u32 = 32;
const WAYS: usize = 8;

#[derive(Clone)]
pub struct Cache {
    /// The most recently used line of a set comes first.
    sets: Vec<[Line; WAYS]>,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    tag: u32,
    /// A bit for each sector that is here or on its way.
    pub sectors: u8,
    /// When the last of them arrives, or the last atomic on the line ends.
    pub ready: u64,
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
    /// The lines that atomics have lately worked on.
    contended: Cache,
}

impl LevelTwo {
    const CONTENDED_BYTES: u32 = 256 * LINE_BYTES;

    pub fn new(bytes: u32, lines_in_use: u64) -> Self {
        let overflows = lines_in_use > u64::from(bytes / LINE_BYTES);
        Self {
            tags: overflows.then(|| Cache::new(bytes, lines_in_use)),
            contended: Cache::new(Self::CONTENDED_BYTES, lines_in_use),
        }
    }

    /// Brings in some sectors of a line, and returns how many of them were not here.
    #[inline]
    pub fn fill(&mut self, number: u32, sectors: u8) -> u32 {
        let Some(tags) = &mut self.tags else { return 0 };
        let line = tags.line(number);
        let absent = sectors & !line.sectors;
        line.sectors |= sectors;
        absent.count_ones()
    }

    /// Queues atomics on a line that take `length` cycles from `earliest`. Returns when they end.
    pub fn occupy(&mut self, number: u32, earliest: u64, length: u32) -> u64 {
        let line = self.contended.line(number);
        line.ready = line.ready.max(earliest) + u64::from(length);
        line.ready
    }
}

impl Cache {
    pub fn new(bytes: u32, lines_in_use: u64) -> Self {
        let lines = u64::from(bytes / LINE_BYTES).min(2 * lines_in_use + 256);
        Self { sets: vec![Default::default(); (lines as usize / WAYS).max(1)] }
    }

    /// Finds line `number`, or makes room for it with no sectors.
    #[inline]
    pub fn line(&mut self, number: u32) -> &mut Line {
        // Multiplying by the golden ratio spreads any run of equal strides evenly over the sets.
        let spread = u64::from(number.wrapping_mul(0x9e37_79b9));
        let index = (spread * self.sets.len() as u64) >> 32;
        let set = &mut self.sets[index as usize];
        if set[0].tag != number {
            let way = set.iter().position(|line| line.tag == number);
            let line = way.map_or(Line { tag: number, ..Line::default() }, |way| set[way]);
            set.copy_within(..way.unwrap_or(WAYS - 1), 1);
            set[0] = line;
        }
        &mut set[0]
    }
}
