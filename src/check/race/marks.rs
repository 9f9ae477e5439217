//! Tells, with an `or` for each lane, whether any accesses to a cell of shared memory might race.

use super::site::Reach;
use crate::lanes::{LaneMask, Row, with_vectors};
use crate::program::AccessKind;

/// Lanes are marked a vector at a time where they reach neighbouring cells.
const GROUP: usize = 8;

/// A mark is the `or` of the tags of a cell's accesses. A tag's low half holds the thread and the
/// class, and its high half their complement, so a bit is set in both once two accesses differ.
type Mark = u32;

const THREAD_BITS: Mark = 0x03ff;
const CLASS_BITS: Mark = 0xfc00;

/// Accesses of one class cannot race with each other, except for stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(Mark);

impl Class {
    pub const STORE: Self = Self(CLASS_BITS << 16 | CLASS_BITS);

    /// `reach` and `unit` are as in an access site.
    pub fn of(kind: AccessKind, reach: Option<Reach>, unit: u32) -> Self {
        let number = match (kind, reach) {
            (AccessKind::Read, _) => 0,
            (AccessKind::Write, _) | (_, None) => return Self::STORE,
            (_, Some(reach)) => 1 + 3 * unit.ilog2() + reach as u32,
        };
        Self(number << 10 | (!(number << 10) & CLASS_BITS) << 16)
    }

    #[inline(always)]
    fn tag(self, thread: u32) -> Mark {
        self.0 | thread | (thread ^ THREAD_BITS) << 16
    }
}

/// Not zero if accesses that differ in both thread and class have been there.
#[inline(always)]
fn contest(mark: Mark) -> Mark {
    let differing = mark & mark >> 16;
    (differing & THREAD_BITS).min(differing & CLASS_BITS)
}

/// A mark for each cell, up to the last one in use.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    cells: Vec<Mark>,
    cell_shift: u32,
}

impl Marks {
    pub fn cell_size(&self) -> u32 {
        1 << self.cell_shift
    }

    pub fn reset(&mut self, cell_size: u32) {
        self.cells.clear();
        self.cell_shift = cell_size.ilog2();
    }

    /// Says whether all the cells of the access are still uncontested.
    pub fn add(
        &mut self,
        class: Class,
        warp: u32,
        lanes: LaneMask,
        offsets: &Row,
        size: u32,
    ) -> bool {
        with_vectors(
            #[inline(always)]
            || {
                // An idle lane adds nothing to a cell that is surely there.
                let (mut tags, mut starts) = (Row::ZERO, Row::from_fn(|lane| lane as u32));
                tags.assign(lanes, &Row::from_fn(|lane| class.tag(32 * warp + lane as u32)));
                starts.assign(lanes, &Row::from_fn(|lane| offsets[lane] >> self.cell_shift));
                let width = (size >> self.cell_shift) as usize;
                let length = starts.extremes(LaneMask::ALL).1 as usize + width + GROUP;
                if length > self.cells.len() {
                    self.cells.resize(length.next_multiple_of(256), 0);
                }
                let strays = Row::from_fn(|lane| {
                    starts[lane] ^ (starts[lane / GROUP * GROUP] + (lane % GROUP) as u32)
                });
                let (strays, mut marks) = (strays.nonzero() & lanes, Row::ZERO);
                (0..width).all(|index| {
                    add_tags(&mut self.cells[index..], [lanes, strays], &starts, &tags, &mut marks);
                    marks.iter().fold(0, |any, &mark| any | contest(mark)) == 0
                })
            },
        )
    }
}

/// Leaves in `marks` what the cells of `lanes` have become.
#[inline(always)]
fn add_tags(
    cells: &mut [Mark],
    [lanes, strays]: [LaneMask; 2],
    starts: &Row,
    tags: &Row,
    marks: &mut Row,
) {
    for first in [0, GROUP, 2 * GROUP, 3 * GROUP] {
        let group = LaneMask(LaneMask::below(GROUP).0 << first);
        if strays.overlaps(group) {
            for lane in first..first + GROUP {
                let cell = &mut cells[starts[lane] as usize];
                *cell |= tags[lane];
                marks[lane] = *cell;
            }
        } else if lanes.overlaps(group) {
            let run = &mut cells[starts[first] as usize..][..GROUP];
            let marked: [Mark; GROUP] = std::array::from_fn(|at| run[at] | tags[first + at]);
            run.copy_from_slice(&marked);
            marks[first..first + GROUP].copy_from_slice(&marked);
        }
    }
}
