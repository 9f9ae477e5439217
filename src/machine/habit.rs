//! What each memory instruction did last time.
//!
//! From warp to warp and round to round, an instruction's addresses mostly stay in one object and
//! keep their distances. One comparison of rows then stands for finding the object, checking each
//! lane and recognising the pattern.

use super::AllocationId;
use super::event::Pattern;
use super::memory::Way;
use crate::lanes::{LaneMask, Row, Slot, Vectors, with_vectors};
use crate::program::Pc;
use crate::ptx::Space;

/// Instructions this far apart share an entry.
const MOST_HABITS: usize = 256;
/// No instruction has it.
const NOWHERE: Pc = Pc(u32::MAX);

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Allocation(AllocationId),
    /// That of whichever block runs.
    Shared,
    Local,
}

/// Addresses here are the low words of the base register, without the instruction's offset.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Habit {
    pub shape: Shape,
    pub reach: Reach,
    /// The instruction, unless the object's bounds may be others next time.
    owner: Pc,
    /// How many times in a row the shape did not fit.
    misses: u32,
    pub routine: Routine,
}

/// All that it takes to repeat a weak load or store without looking at the instruction.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    /// `NOWHERE` while there is none.
    pub pc: Pc,
    pub base: Slot,
    pub size: u32,
    /// The register of each word.
    pub rows: [Slot; 4],
    pub way: Way,
}

/// The addresses that stay in the object: `floor` plus multiples of the size, up to `room`.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub home: Home,
    pub space: Space,
    /// Whether the launch may write to the object.
    pub is_written: bool,
    pub high_word: Option<u32>,
    pub floor: u32,
    pub room: u32,
    /// From an address to an offset in the region.
    pub shift: u32,
}

/// How the lanes' addresses lie among themselves.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Shape {
    /// From the lowest address to each lane's.
    pub distances: Row,
    pub lanes: LaneMask,
    /// The greatest of the distances.
    pub spread: u32,
    /// Tells it from all other shapes of the launch.
    pub serial: u64,
    pub pattern: Pattern,
}

#[derive(Clone, Copy)]
pub enum Fit {
    /// The lanes are among the shape's and keep its distances. Its lowest byte is at this offset.
    Shape { start: u32 },
    /// They only stay in the object.
    Object,
}

/// The rows of a base register.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub low: &'a Row,
    /// With what it should hold.
    high: Option<(&'a Row, u32)>,
}

#[derive(Debug)]
pub struct Habits {
    entries: Box<[Habit]>,
    shapes: u64,
}

impl Reach {
    #[inline(always)]
    pub fn base<'a>(&self, slot: Slot, rows: &'a [Row], constants: &'a [Row]) -> Base<'a> {
        Base {
            low: slot.among(rows, constants),
            high: self.high_word.map(|word| (slot.word(1).among(rows, constants), word)),
        }
    }

    #[inline(always)]
    pub fn holds(&self, vectors: Vectors, base: Base, lanes: LaneMask, size: u32) -> bool {
        vectors.steps_within(base.low, [self.floor, self.room, size], lanes)
            && base.keeps_high_word(vectors, lanes)
    }

    #[inline(always)]
    pub fn offsets(&self, addresses: &Row) -> Row {
        Row::from_fn(|lane| addresses[lane].wrapping_add(self.shift))
    }
}

impl Base<'_> {
    #[inline(always)]
    fn keeps_high_word(&self, vectors: Vectors, lanes: LaneMask) -> bool {
        match self.high {
            Some((row, word)) => vectors.follows(row, word, &Row::ZERO, lanes),
            None => true,
        }
    }
}

impl Habit {
    #[inline(always)]
    pub fn is_of(&self, pc: Pc) -> bool {
        self.owner == pc
    }

    /// `None` where the access is unusual, or its shape is worth learning.
    #[inline(always)]
    pub fn fit(&mut self, vectors: Vectors, base: Base, lanes: LaneMask, size: u32) -> Option<Fit> {
        if let Some(start) = self.start_of(vectors, base, lanes, size) {
            self.misses = 0;
            return Some(Fit::Shape { start });
        }
        // Shapes that never come again are learnt ever more seldom.
        let is_due = self.misses & self.misses.wrapping_sub(1) == 0;
        if is_due || !self.reach.holds(vectors, base, lanes, size) {
            return None;
        }
        self.misses = self.misses.wrapping_add(1);
        Some(Fit::Object)
    }

    /// As in [`Fit::Shape`].
    #[inline(always)]
    pub fn start_of(
        &self,
        vectors: Vectors,
        base: Base,
        lanes: LaneMask,
        size: u32,
    ) -> Option<u32> {
        let (Self { shape, reach, .. }, first) = (self, lanes.first());
        let lowest = base.low[first].wrapping_sub(shape.distances[first]);
        let advance = lowest.wrapping_sub(reach.floor);
        let is_same = shape.lanes.contains(lanes)
            && advance <= reach.room - shape.spread
            && advance & (size - 1) == 0
            && vectors.follows(base.low, lowest, &shape.distances, lanes)
            && base.keeps_high_word(vectors, lanes);
        if is_same { Some(lowest.wrapping_add(reach.shift)) } else { None }
    }

    /// For a shape that has come twice.
    #[inline(always)]
    pub fn find_way(&mut self, is_signed: bool) {
        let (Shape { distances, lanes, pattern, .. }, routine) = (&self.shape, &mut self.routine);
        with_vectors(
            #[inline(always)]
            || routine.way = Way::of(*pattern, distances, *lanes, (routine.size, is_signed)),
        );
    }
}

impl Habits {
    pub fn new(instructions: usize) -> Self {
        let (distances, lanes, pattern) = (Row::ZERO, LaneMask::NONE, Pattern::Uniform);
        let reach = Reach {
            home: Home::Local,
            space: Space::Local,
            is_written: true,
            high_word: None,
            floor: 0,
            room: 0,
            shift: 0,
        };
        let shape = Shape { distances, lanes, spread: 0, serial: 0, pattern };
        let slot = Slot::register(0);
        let routine =
            Routine { pc: NOWHERE, base: slot, size: 0, rows: [slot; 4], way: Way::Unknown };
        let none = Habit { shape, reach, owner: NOWHERE, misses: 0, routine };
        let entries = vec![none; instructions.next_power_of_two().min(MOST_HABITS)].into();
        Self { entries, shapes: 0 }
    }

    /// For when objects may have come or gone.
    pub fn forget(&mut self) {
        self.entries
            .iter_mut()
            .for_each(|habit| (habit.owner, habit.routine.pc) = (NOWHERE, NOWHERE));
    }

    #[inline(always)]
    pub fn at(&self, pc: Pc) -> &Habit {
        &self.entries[pc.index() & (self.entries.len() - 1)]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, pc: Pc) -> &mut Habit {
        &mut self.entries[pc.index() & (self.entries.len() - 1)]
    }

    /// `reach` must hold the addresses. Unless it `lasts`, the habit serves only this access.
    #[inline(always)]
    pub fn learn(&mut self, pc: Pc, (reach, lasts): (Reach, bool), access: (&Row, LaneMask, u32)) {
        let (addresses, lanes, size) = access;
        let pattern = Pattern::of(addresses, lanes, size);
        let (least, most) = match pattern {
            Pattern::Scattered => addresses.extremes(lanes),
            _ => (addresses[lanes.first()], addresses[lanes.last()]),
        };
        self.shapes += 1;
        let (serial, habit) = (self.shapes, self.at_mut(pc));
        let distances = Row::from_fn(|lane| addresses[lane].wrapping_sub(least));
        habit.shape = Shape { distances, lanes, spread: most - least, serial, pattern };
        habit.misses = if habit.is_of(pc) { habit.misses.wrapping_add(1) } else { 0 };
        (habit.reach, habit.routine.pc) = (reach, NOWHERE);
        habit.owner = if lasts { pc } else { NOWHERE };
    }
}

impl Clone for Habits {
    /// A clone starts small, as most are checkpoints that never run.
    fn clone(&self) -> Self {
        Self { shapes: self.shapes, ..Self::new(self.entries.len().min(32)) }
    }
}
