//! A block's shared-memory accesses since its last barrier, for as long as they plainly cannot race.
//!
//! Between two barriers, most kernels only read a word, or only update it atomically, or leave it
//! to one thread. Checking that takes an `or` per lane, and nothing at all while every access is a
//! read. The next barrier then throws the journal away. An access that breaks the pattern has the
//! journal replayed into the shadow, so the short cut loses nothing.

use rustc_hash::FxHashMap;

use super::marks::{Class, Marks};
use super::site::AccessSite;
use super::stamp::{Layout, Stamp};
use crate::lanes::{LaneMask, Row};
use crate::machine::event::{Access, Pattern};

/// This bounds the journal of a long loop with no barrier, at about 2 MB.
const MOST_RECORDS: usize = 1 << 14;

/// How far back to look for the read that a store follows.
const RECENT_RECORDS: usize = 4;

/// Records whose order does not matter are folded this often, until that takes about 8 MB.
const RECORDS_PER_FOLD: usize = 1 << 10;
const MOST_FOLDED_CELLS: usize = 1 << 21;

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
    /// The marks are not kept while the records are all of one harmless class.
    is_marked: bool,
    /// Until two threads are seen at one cell, in this block or an earlier one, every access is marked
    /// as a store. A thread's second access to a cell then needs no mark.
    has_shared_cells: bool,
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
        if self.records.len() == RECORDS_PER_FOLD && !self.is_marked && !self.has_ordered_updates {
            self.fold();
        }
        self.has_ordered_updates |= site.writes() && site.observes();
        let Access { pattern, offsets, size, .. } = *access;
        let is_scattered = pattern == Pattern::Scattered;
        let origin = if is_scattered { self.rows.len() as u32 } else { offsets[lanes.first()] };
        let (class, size, warp) = (Class::of(site), size as u8, warp as u8);
        let record = Record { stamp, lanes, pattern, origin, class, size, warp };
        let is_more_of_the_same = !self.is_marked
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

    #[inline(never)]
    fn mark(&mut self, record: &Record, offsets: &Row) -> bool {
        let is_safe = self.mark_earlier(record.size)
            && (!self.has_shared_cells && self.repeats(record, offsets)
                || add_mark(&mut self.marks, self.has_shared_cells, record, offsets));
        self.is_marked = true;
        if is_safe || self.has_shared_cells {
            return is_safe;
        }
        (self.has_shared_cells, self.is_marked) = (true, false);
        self.mark(record, offsets)
    }

    /// Brings the marks up to date, in cells no wider than `size`.
    #[inline]
    fn mark_earlier(&mut self, size: u8) -> bool {
        if self.is_marked && u32::from(size) >= self.marks.cell_size() {
            return true;
        }
        let folded = self.folded.values().map(|(earlier, _)| earlier);
        let sizes = self.records.iter().chain(folded).map(|earlier| earlier.size);
        self.marks.reset(sizes.fold(size, u8::min).into());
        let mut all = self.folded.values().flat_map(unfolded).chain(self.records.iter().copied());
        all.all(|earlier| {
            add_mark(
                &mut self.marks,
                self.has_shared_cells,
                &earlier,
                &offsets_of(&earlier, &self.rows),
            )
        })
    }

    /// Whether each of its lanes has just been to the same bytes.
    #[inline]
    fn repeats(&self, record: &Record, offsets: &Row) -> bool {
        let recent = self.records.iter().rev().take(RECENT_RECORDS);
        recent.take_while(|earlier| earlier.warp == record.warp).any(|earlier| {
            let is_there = |theirs: Row| {
                let first = record.lanes.first();
                theirs[first] == offsets[first]
                    && !Row::from_fn(|lane| theirs[lane] ^ offsets[lane])
                        .nonzero()
                        .overlaps(record.lanes)
            };
            earlier.size == record.size
                && earlier.lanes.contains(record.lanes)
                && is_there(offsets_of(earlier, &self.rows))
        })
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
        if self.folded_cells > 0 {
            self.folded.clear();
        }
        (self.is_marked, self.folded_cells, self.has_ordered_updates) = (false, 0, false);
    }
}

#[inline]
fn add_mark(marks: &mut Marks, by_class: bool, record: &Record, offsets: &Row) -> bool {
    let class = if by_class { record.class } else { Class::STORE };
    marks.add(class, record.warp.into(), record.lanes, offsets, record.size.into())
}

fn unfolded((record, cells): &(Record, Vec<LaneMask>)) -> impl Iterator<Item = Record> {
    (0..).zip(cells).filter(|(_, lanes)| !lanes.is_empty()).map(|(cell, &lanes)| Record {
        lanes,
        pattern: Pattern::Uniform,
        origin: cell * u32::from(record.size),
        ..*record
    })
}

#[inline(always)]
fn offsets_of(record: &Record, rows: &[Row]) -> Row {
    match record.pattern {
        Pattern::Scattered => rows[record.origin as usize],
        _ => regular_offsets(record),
    }
}

#[inline(always)]
fn regular_offsets(record: &Record) -> Row {
    let stride = if record.pattern == Pattern::Contiguous { record.size.into() } else { 0 };
    let base = record.origin.wrapping_sub(stride * record.lanes.first() as u32);
    Row::from_fn(|lane| base.wrapping_add(stride * lane as u32))
}
