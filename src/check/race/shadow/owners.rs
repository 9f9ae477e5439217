//! A word for each cell of a page where no two threads have met, as after a scatter.
//!
//! A thread's plain access stands for its earlier ones of the same kind, so a cell needs only its
//! thread, its last read and its last write. Many cells have the same two, which are kept once.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::check::race::context::Context;
use crate::check::race::stamp::{Layout, NO_STAMP, Stamp};
use crate::lanes::prefetch;

/// A long loop with barriers makes new ones without end.
const MOST_SHAPES: usize = 1 << 12;

/// The stamps of a read and of a write, less their thread.
type Shape = [Stamp; 2];

/// Those of one shadow, numbered from 1. Number 0 has neither stamp.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    all: IndexSet<Shape, FxBuildHasher>,
    /// The last question to [`Self::after`], and its answer.
    latest: ((u32, Stamp), u32),
}

impl Shapes {
    fn get(&self, number: u32) -> Shape {
        number.checked_sub(1).map_or([NO_STAMP; 2], |at| self.all[at as usize])
    }

    /// The number of a shape after one more access, whose stamp has no thread.
    #[inline(always)]
    fn after(&mut self, number: u32, stamp: Stamp, context: &Context) -> Option<u32> {
        if self.latest.0 != (number, stamp) {
            self.latest = ((number, stamp), self.look_up(number, stamp, context)?);
        }
        Some(self.latest.1)
    }

    #[inline(never)]
    fn look_up(&mut self, number: u32, stamp: Stamp, context: &Context) -> Option<u32> {
        let mut shape = self.get(number);
        shape[place_of(stamp, context)] = stamp;
        let has_room = self.all.len() < MOST_SHAPES;
        let at = self.all.get_index_of(&shape);
        Some(at.or_else(|| has_room.then(|| self.all.insert_full(shape).0))? as u32 + 1)
    }
}

fn place_of(stamp: Stamp, context: &Context) -> usize {
    context.site_of(stamp).writes().into()
}

/// Each word has the thread's bits of a stamp, and above them the number of a shape.
#[derive(Clone, Debug)]
pub struct Owners(Box<[u32]>);

impl Owners {
    pub fn new(cell_count: usize) -> Self {
        Self(vec![0; cell_count].into())
    }

    /// `None` if these stamps do not fit the form.
    pub fn of(
        cell_count: usize,
        mut stamps: impl Iterator<Item = (usize, Stamp)>,
        shapes: &mut Shapes,
        context: &Context,
    ) -> Option<Self> {
        let mut owners = Self::new(cell_count);
        let fits = stamps.all(|(cell, stamp)| {
            let shape = shapes.get(owners.unpack(cell, context.layout).1);
            shape[place_of(stamp, context)] == NO_STAMP && owners.take(cell, stamp, shapes, context)
        });
        fits.then_some(owners)
    }

    pub fn cell_count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn prefetch(&self, cell: usize) {
        prefetch(&self.0[cell]);
    }

    /// The thread's bits and the shape's number.
    #[inline(always)]
    fn unpack(&self, cell: usize, layout: Layout) -> (Stamp, u32) {
        let word = u64::from(self.0[cell]);
        (word & layout.thread_bits(), (word >> layout.thread_width()) as u32)
    }

    /// Adds a plain access, unless the cell is another thread's or its word has no room.
    #[inline(always)]
    pub fn take(
        &mut self,
        cell: usize,
        stamp: Stamp,
        shapes: &mut Shapes,
        context: &Context,
    ) -> bool {
        let layout = context.layout;
        let (thread, (owner, number)) = (stamp & layout.thread_bits(), self.unpack(cell, layout));
        if number != 0 && owner != thread {
            return false;
        }
        let Some(number) = shapes.after(number, stamp - thread, context) else { return false };
        let word = u32::try_from(u64::from(number) << layout.thread_width() | thread);
        word.map(|word| self.0[cell] = word).is_ok()
    }

    pub fn stamps_of(
        &self,
        cell: usize,
        shapes: &Shapes,
        layout: Layout,
    ) -> impl Iterator<Item = Stamp> + use<> {
        let (thread, number) = self.unpack(cell, layout);
        let stamps = shapes.get(number).into_iter().filter(|&stamp| stamp != NO_STAMP);
        stamps.map(move |stamp| stamp | thread)
    }

    pub fn stamps_by_cell(
        &self,
        shapes: &Shapes,
        layout: Layout,
    ) -> impl Iterator<Item = (usize, Stamp)> {
        (0..self.cell_count()).flat_map(move |cell| {
            self.stamps_of(cell, shapes, layout).map(move |stamp| (cell, stamp))
        })
    }

    pub fn halve_cells(&mut self) {
        self.0 = self.0.iter().flat_map(|&word| [word; 2]).collect();
    }
}
