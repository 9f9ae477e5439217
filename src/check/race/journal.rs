//! A block's shared-memory accesses since its last barrier, for as long as they plainly cannot race.
//!
//! Between two barriers, most kernels only read a word, or only update it atomically, or leave it
//! to one thread. Checking that takes an `or` per lane, and nothing at all while every access is a
//! read. The next barrier then throws the journal away. An access that breaks the pattern has the
//! journal replayed into the shadow, so the short cut loses nothing.

use rustc_hash::FxHashMap;

use super::site::AccessSite;
use super::stamp::{Layout, Stamp};
use crate::lanes::{LaneMask, Row, WARP_SIZE};
use crate::machine::event::{Access, Pattern};
use crate::program::AccessKind;

/// This bounds the journal of a long loop with no barrier, at about 2 MB.
const MOST_RECORDS: usize = 1 << 14;

/// Records whose order does not matter are folded this often, until that takes about 8 MB.
const RECORDS_PER_FOLD: usize = 1 << 10;
const MOST_FOLDED_CELLS: usize = 1 << 21;

/// A mark is the `or` of the tags of a cell's accesses. A tag's low half holds the thread and the
/// class, and its high half their complement, so a bit is set in both once two accesses differ.
type Mark = u32;

const THREAD_BITS: Mark = 0x03ff;
const CLASS_BITS: Mark = 0xfc00;

/// Accesses of one class cannot race with each other, except for stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Class(Mark);

impl Class {
    const STORE: Self = Self(CLASS_BITS << 16 | CLASS_BITS);

    #[inline]
    fn of(site: &AccessSite) -> Self {
        let number = match (site.manner.kind, site.reach) {
            (AccessKind::Read, _) => 0,
            (AccessKind::Write, _) | (_, None) => return Self::STORE,
            (_, Some(reach)) => 1 + 3 * site.unit.ilog2() + reach as u32,
        };
        Self(number << 10 | (!(number << 10) & CLASS_BITS) << 16)
    }

    #[inline]
    fn tag(self, thread: u32) -> Mark {
        self.0 | thread | (thread ^ THREAD_BITS) << 16
    }
}

#[inline]
fn is_contested(mark: Mark) -> bool {
    let differing = mark & mark >> 16;
    (differing & THREAD_BITS != 0) & (differing & CLASS_BITS != 0)
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub stamp: Stamp,
    pub lanes: LaneMask,
    pub pattern: Pattern,
    /// The first lane's offset, or the index of the row of a scattered access.
    origin: u32,
    class: Class,
    size: u8,
    warp: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    records: Vec<Record>,
    rows: Vec<Row>,
    marks: Marks,
    /// How many records the marks include. It stays 0 while they are all of one harmless class.
    marked: usize,
    /// Whether the thread of some atomic can tell its place among the others.
    has_ordered_updates: bool,
    /// The oldest records, as the lanes of each stamp that accessed each place.
    folded: FxHashMap<Stamp, (Record, Vec<LaneMask>)>,
    folded_cells: usize,
}

impl Journal {
    /// Takes the access, unless it might race with one that is here.
    #[inline]
    pub fn admit(
        &mut self,
        stamp: Stamp,
        warp: u32,
        lanes: LaneMask,
        site: &AccessSite,
        access: &Access,
    ) -> bool {
        if self.records.len() == RECORDS_PER_FOLD && self.marked == 0 && !self.has_ordered_updates {
            self.fold();
        }
        self.has_ordered_updates |= site.writes() && site.observes();
        let Access { pattern, offsets, size, .. } = *access;
        let is_scattered = pattern == Pattern::Scattered;
        let origin = if is_scattered { self.rows.len() as u32 } else { offsets[lanes.first()] };
        let (class, size, warp) = (Class::of(site), size as u8, warp as u8);
        let record = Record { stamp, lanes, pattern, origin, class, size, warp };
        let is_more_of_the_same = self.marked == 0
            && class != Class::STORE
            && self.records.first().is_none_or(|first| first.class == class);
        let is_safe = is_more_of_the_same || self.mark(&record, offsets);
        if !is_safe || self.records.len() == MOST_RECORDS {
            return false;
        }
        if is_scattered {
            self.rows.push(*offsets);
        }
        self.records.push(record);
        true
    }

    fn mark(&mut self, record: &Record, offsets: &Row) -> bool {
        if self.marked == 0 || u32::from(record.size) < self.marks.cell_size() {
            let folded = self.folded.values().map(|(earlier, _)| earlier);
            let sizes = self.records.iter().chain(folded).map(|earlier| earlier.size);
            self.marks.reset(sizes.fold(record.size, u8::min).into());
            for earlier in self.folded.values().flat_map(unfolded) {
                self.marks.add(&earlier, &regular_offsets(&earlier));
            }
            self.marked = 0;
        }
        for earlier in &self.records[self.marked..] {
            match earlier.pattern {
                Pattern::Scattered => self.marks.add(earlier, &self.rows[earlier.origin as usize]),
                _ => self.marks.add(earlier, &regular_offsets(earlier)),
            };
        }
        self.marked = self.records.len() + 1;
        self.marks.add(record, offsets)
    }

    /// Lets a long loop of reads or of atomics, such as a histogram's, stay in the journal.
    #[inline(never)]
    fn fold(&mut self) {
        if self.folded_cells > MOST_FOLDED_CELLS {
            return;
        }
        for record in &self.records {
            let offsets = offsets_of(record, &self.rows);
            let (_, cells) = self.folded.entry(record.stamp).or_insert((*record, Vec::new()));
            for lane in record.lanes.iter() {
                let cell = (offsets[lane] >> record.size.ilog2()) as usize;
                if cell >= cells.len() {
                    self.folded_cells += cell + 1 - cells.len();
                    cells.resize(cell + 1, LaneMask::NONE);
                }
                cells[cell] |= LaneMask::only(lane);
            }
        }
        // One stays, to tell the class.
        self.records.drain(..RECORDS_PER_FOLD - 1);
        let last = &mut self.records[0];
        let offsets = offsets_of(last, &self.rows);
        self.rows.clear();
        self.rows.push(offsets);
        (last.pattern, last.origin) = (Pattern::Scattered, 0);
    }

    /// Each record with its offsets, in order of time.
    pub fn records(&self, layout: Layout) -> impl Iterator<Item = (Record, Row)> {
        let mut folded = Vec::from_iter(self.folded.values());
        folded.sort_by_key(|(record, _)| (layout.moment(record.stamp).time, record.stamp));
        let records = folded.into_iter().flat_map(unfolded).chain(self.records.iter().copied());
        records.map(|record| (record, offsets_of(&record, &self.rows)))
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.rows.clear();
        self.folded.clear();
        (self.marked, self.folded_cells, self.has_ordered_updates) = (0, 0, false);
    }
}

fn unfolded((record, cells): &(Record, Vec<LaneMask>)) -> impl Iterator<Item = Record> {
    (0..).zip(cells).filter(|(_, lanes)| !lanes.is_empty()).map(|(cell, &lanes)| Record {
        lanes,
        pattern: Pattern::Uniform,
        origin: cell * u32::from(record.size),
        ..*record
    })
}

fn offsets_of(record: &Record, rows: &[Row]) -> Row {
    match record.pattern {
        Pattern::Scattered => rows[record.origin as usize],
        _ => regular_offsets(record),
    }
}

fn regular_offsets(record: &Record) -> Row {
    let stride = if record.pattern == Pattern::Contiguous { record.size.into() } else { 0 };
    let base = record.origin.wrapping_sub(stride * record.lanes.first() as u32);
    Row::from_fn(|lane| base.wrapping_add(stride * lane as u32))
}

/// A mark for each cell, up to the last one in use.
#[derive(Clone, Debug, Default)]
struct Marks {
    cells: Vec<Mark>,
    cell_shift: u32,
}

impl Marks {
    fn cell_size(&self) -> u32 {
        1 << self.cell_shift
    }

    fn reset(&mut self, cell_size: u32) {
        self.cells.clear();
        self.cell_shift = cell_size.ilog2();
    }

    #[inline]
    fn grow_to(&mut self, length: usize) {
        if length > self.cells.len() {
            self.cells.resize(length.next_multiple_of(256), 0);
        }
    }

    /// Says whether all the cells of the access are still uncontested.
    fn add(&mut self, record: &Record, offsets: &Row) -> bool {
        let Record { lanes, class, .. } = *record;
        let (shift, first_thread) = (self.cell_shift, u32::from(record.warp) * 32);
        let cells_per_lane = usize::from(record.size) >> shift;
        if record.pattern == Pattern::Contiguous && cells_per_lane == 1 {
            let start = (offsets[lanes.first()] >> shift) as usize;
            let end = start + lanes.last() + 1 - lanes.first();
            self.grow_to(end);
            let (mut contested, mut thread) = (false, first_thread + lanes.first() as u32);
            for mark in &mut self.cells[start..end] {
                *mark |= class.tag(thread);
                contested |= is_contested(*mark);
                thread += 1;
            }
            return !contested;
        }
        let tags = Row::from_fn(|lane| class.tag(first_thread + lane as u32));
        let starts = Row::from_fn(|lane| offsets[lane] >> shift);
        (0..cells_per_lane).all(|index| {
            let mut marks = Row::ZERO;
            let mut mark_lane = |lane: usize| {
                let cell = starts[lane] as usize + index;
                self.grow_to(cell + 1);
                self.cells[cell] |= tags[lane];
                marks[lane] = self.cells[cell];
            };
            if lanes == LaneMask::ALL {
                (0..WARP_SIZE).for_each(&mut mark_lane);
            } else {
                lanes.iter().for_each(&mut mark_lane);
            }
            !marks.iter().fold(false, |contested, &mark| contested | is_contested(mark))
        })
    }
}
