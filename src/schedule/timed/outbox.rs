//! The lines that stores have queued for L2. A store to one that still waits is merged with it.

use super::cache::spread;
use super::footprint::Reach;

/// How many lines can wait.
const CAPACITY: u32 = 28;

#[derive(Clone)]
pub struct Outbox {
    /// By the hash of their line.
    entries: [Entry; 128],
    /// How many lines have been queued.
    position: u32,
    /// How many warp schedulers take turns to add theirs.
    streams: u32,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    line: u32,
    sectors: u8,
    position: u32,
    store: Store,
}

/// Which of a warp's stores this is.
#[derive(Clone, Copy, Default)]
pub struct Store {
    pub warp: u32,
    pub number: u32,
}

impl Outbox {
    pub fn new(streams: u32) -> Self {
        Self { entries: [Entry::default(); _], position: 0, streams }
    }

    /// Queues a store, and returns how many sectors and how many lines more there are to send.
    #[inline(always)]
    pub fn add(&mut self, lines: &[Reach], store: Store) -> (u32, u32) {
        let (mut new_sectors, first_position) = (0, self.position);
        let round = lines.len() as u32 * self.streams;
        for &Reach { line, sectors, .. } in lines {
            let entry = &mut self.entries[spread(line, self.entries.len())];
            // A warp's stores follow each other in hardware, though here other warps come between.
            let rounds = store.number.wrapping_sub(entry.store.number);
            let is_close = self.position.wrapping_sub(entry.position) <= CAPACITY
                || entry.store.warp == store.warp && rounds.saturating_mul(round) <= CAPACITY;
            if entry.line != line || !is_close {
                *entry = Entry { line, sectors: 0, position: self.position, store };
                self.position = self.position.wrapping_add(1);
            }
            new_sectors += (sectors & !entry.sectors).count_ones();
            (entry.sectors, entry.store) = (entry.sectors | sectors, store);
        }
        (new_sectors, self.position.wrapping_sub(first_position))
    }
}
