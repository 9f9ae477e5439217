//! What each memory instruction did last time.
//!
//! From warp to warp and round to round, an instruction's addresses mostly keep their distances
//! and stay in one object. One comparison of rows then stands for finding the object, checking
//! each lane and recognising the pattern.

use super::AllocationId;
use super::event::Pattern;
use crate::lanes::{LaneMask, Row};
use crate::program::Pc;
use crate::ptx::Space;

/// Instructions this far apart share an entry.
const MOST_HABITS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Allocation(AllocationId),
    /// That of whichever block runs.
    Shared,
    Local,
}

/// Addresses here are the low words of the base register, without the instruction's offset.
#[derive(Clone, Debug)]
pub struct Habit {
    /// `None` where the object's bounds may be others next time.
    pub pc: Option<Pc>,
    pub lanes: LaneMask,
    /// How far each lane's address is from that of the first.
    pub distances: Row,
    pub pattern: Pattern,
    pub home: Home,
    pub space: Space,
    pub high_word: u32,
    /// With these distances all lanes are valid, if the first lane's address is `lowest` plus a
    /// multiple of the access size up to `room`.
    pub lowest: u32,
    pub room: u32,
    /// From an address to an offset in the region.
    pub shift: u32,
}

#[derive(Debug)]
pub struct Habits(Box<[Habit]>);

impl Habit {
    #[inline(always)]
    pub fn fits(&self, pc: Pc, addresses: &Row, lanes: LaneMask, size: u32) -> bool {
        let first = addresses[lanes.first()];
        let advance = first.wrapping_sub(self.lowest);
        self.pc == Some(pc)
            && self.lanes == lanes
            && advance <= self.room
            && advance & (size - 1) == 0
            && Row::from_fn(|lane| addresses[lane] ^ first.wrapping_add(self.distances[lane]))
                .is_zero_in(lanes)
    }
}

impl Habits {
    pub fn new(instructions: usize) -> Self {
        let none = Habit {
            pc: None,
            lanes: LaneMask::NONE,
            distances: Row::ZERO,
            pattern: Pattern::Uniform,
            home: Home::Local,
            space: Space::Local,
            high_word: 0,
            lowest: 0,
            room: 0,
            shift: 0,
        };
        Self(vec![none; instructions.next_power_of_two().min(MOST_HABITS)].into())
    }

    #[inline(always)]
    pub fn at(&self, pc: Pc) -> &Habit {
        &self.0[pc.index() & (self.0.len() - 1)]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, pc: Pc) -> &mut Habit {
        &mut self.0[pc.index() & (self.0.len() - 1)]
    }
}

impl Clone for Habits {
    /// A clone starts small, as most are checkpoints that never run.
    fn clone(&self) -> Self {
        Self::new(self.0.len().min(32))
    }
}
