//! Who wrote and read a stretch of memory. A replay gathers that for what is being looked at.

use std::collections::VecDeque;

use crate::check::finding::Kind;
use crate::debug::code::as_written;
use crate::debug::history::SPACING;
use crate::debug::{Moment, Pace, Session, Span};
use crate::error::Result;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::{LaneMask, Row};
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{Access, Actor};
use crate::machine::{Common, Observer, Warp};
use crate::program::Pc;

/// A ledger covers whole multiples of this, so that scrolling seldom needs another replay.
const WINDOW_BYTES: u32 = 1 << 14;
/// Of about 200 bytes each. It is more than a ledger looks ahead, so the present is never dropped.
const MOST_ENTRIES: usize = 2 * SPACING as usize;
const MOST_LEDGERS: usize = 4;
const MOST_READERS: usize = 32;
/// How many of a cell's accesses are compared to see whether it is raced.
const MOST_SUSPECTS: usize = 256;

pub struct Ledger {
    span: Span,
    entries: VecDeque<Entry>,
    /// It has every access from the first step to just before the second.
    from: u64,
    until: u64,
    phase: u32,
}

struct Entry {
    at: Moment,
    block: BlockId,
    warp: u32,
    pc: Pc,
    phase: u32,
    readers: LaneMask,
    writers: LaneMask,
    size: u32,
    offsets: Row,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    pub at: Moment,
    pub thread: ThreadId,
    pub pc: Pc,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CellHistory {
    pub writer: Option<Visit>,
    /// The latest few since that write, latest first, and how many there were.
    pub readers: Vec<Visit>,
    pub read_count: u64,
    /// Whether two threads reach it, with no block barrier between, by the instructions of a race.
    pub is_raced: bool,
    /// False where there were too many accesses to keep, so that a write may have been forgotten.
    pub is_complete: bool,
}

impl Observer for Ledger {
    fn stepping(&mut self, _: &Actor, _: &Warp, block: &Common) {
        self.phase = block.phase;
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        self.enter(by, access, || by.pc);
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        for access in delivery.accesses() {
            self.enter(by, access, || as_written(&by.launch.kernel, by.pc, by.stack));
        }
    }
}

impl Ledger {
    fn enter(&mut self, by: &Actor, access: &Access, pc: impl FnOnce() -> Pc) {
        let lanes = self.span.touched_by(by, access);
        if lanes.is_empty() {
            return;
        }
        if self.entries.len() == MOST_ENTRIES {
            self.from = self.entries.pop_front().map_or(0, |oldest| oldest.at.step + 1);
        }
        self.entries.push_back(Entry {
            at: Moment::of(by),
            block: by.block.id,
            warp: by.warp,
            pc: pc(),
            phase: self.phase,
            readers: if access.loaded.is_empty() { LaneMask::NONE } else { lanes },
            writers: lanes & access.writers,
            size: access.size,
            offsets: *access.offsets,
        });
    }

    fn covers(&self, span: Span, now: u64) -> bool {
        let own = self.span;
        own.store == span.store
            && own.offset <= span.offset
            && span.end() <= own.end()
            && self.from <= now
    }
}

impl Session {
    /// Gathers the history of some memory for [`Self::cells`]. It is quick where that is known.
    pub fn track(&mut self, span: Span, pace: &mut Pace) -> Result<()> {
        let now = self.step_number();
        let known = self.ledgers.iter().position(|ledger| ledger.covers(span, now));
        let mut ledger = known.map(|at| self.ledgers.remove(at)).unwrap_or_else(|| {
            let offset = span.offset - span.offset % WINDOW_BYTES;
            let size = (span.end() - offset).next_multiple_of(WINDOW_BYTES);
            let (span, until) =
                (Span { offset, size, ..span }, self.first_step_of(span.store).min(now));
            Ledger { span, entries: VecDeque::new(), from: 0, until, phase: 0 }
        });
        let mut gathered = Ok(());
        if ledger.until <= now {
            // A little of the future shows the races that are about to happen.
            let until = self.horizon().0.min(now + SPACING);
            gathered = self.history.excursion(|history| {
                history.seek(ledger.until, pace)?;
                let played = history.play(until, &mut ledger, pace);
                ledger.until = history.step();
                played
            });
        }
        self.ledgers.truncate(MOST_LEDGERS - 1);
        self.ledgers.insert(0, ledger);
        Ok(gathered?)
    }

    /// For each `size` bytes of `span`.
    pub(super) fn histories(&self, span: Span, size: u32) -> Option<Vec<CellHistory>> {
        let now = self.step_number();
        let ledger = self.ledgers.iter().find(|l| l.covers(span, now) && now <= l.until)?;
        let races = self.racing_pairs();
        let steps = self.history.witness.chronicle.steps_of(self.launch_index());
        let blank = CellHistory { is_complete: ledger.from == 0, ..CellHistory::default() };
        let mut cells = vec![(blank, Vec::new()); (span.size / size) as usize];
        for entry in ledger.entries.iter().rev() {
            let is_suspect =
                steps.contains(&entry.at.step) && races.iter().any(|p| p.contains(&entry.pc));
            let inside = entry.offsets.lanes_where(|offset| span.overlaps(offset, entry.size));
            let lanes = inside & (entry.readers | entry.writers);
            for lane in (0..32).rev().filter(|&lane| lanes.has(lane)) {
                let thread = ThreadId::new(entry.block, entry.warp, lane);
                let visit = Visit { at: entry.at, thread, pc: entry.pc };
                let first = entry.offsets[lane].saturating_sub(span.offset) / size;
                let end = (entry.offsets[lane] + entry.size - span.offset).div_ceil(size);
                for (cell, suspects) in cells.iter_mut().take(end as usize).skip(first as usize) {
                    if entry.at.step < now {
                        cell.add(visit, entry.writers.has(lane));
                    }
                    if is_suspect && !cell.is_raced {
                        cell.is_raced = meets(suspects, (visit, entry.phase), &races);
                    }
                }
            }
        }
        Some(cells.into_iter().map(|(cell, _)| cell).collect())
    }

    fn racing_pairs(&self) -> Vec<[Pc; 2]> {
        let findings = self.findings().iter().map(|known| &known.finding);
        let races =
            findings.filter(|f| f.kind == Kind::DataRace && f.launch == self.launch_index());
        races.filter_map(|race| Some([race.sites.first()?.pc, race.sites.get(1)?.pc])).collect()
    }
}

impl CellHistory {
    /// Visits come latest first.
    fn add(&mut self, visit: Visit, writes: bool) {
        if self.writer.is_some() {
            return;
        }
        if writes {
            (self.writer, self.is_complete) = (Some(visit), true);
        } else {
            self.read_count += 1;
            self.readers.extend((self.readers.len() < MOST_READERS).then_some(visit));
        }
    }
}

/// Whether a visit, in its phase, races with one of the `suspects`, which it then joins.
fn meets(
    suspects: &mut Vec<(Visit, u32)>,
    (visit, phase): (Visit, u32),
    races: &[[Pc; 2]],
) -> bool {
    let is_raced = suspects.iter().rev().take(MOST_SUSPECTS).any(|(other, other_phase)| {
        other.thread != visit.thread
            && (other.thread.block != visit.thread.block || *other_phase == phase)
            && (races.contains(&[visit.pc, other.pc]) || races.contains(&[other.pc, visit.pc]))
    });
    suspects.push((visit, phase));
    is_raced
}
