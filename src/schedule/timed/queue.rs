//! Which of a multiprocessor's warps is due first.

/// A cycle and a place in one word, which sorts by cycle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Appointment(u64);

impl Appointment {
    const PLACE_BITS: u32 = 12;
    const NEVER: Self = Self(u64::MAX);

    #[inline(always)]
    pub fn cycle(self) -> u64 {
        self.0 >> Self::PLACE_BITS
    }

    #[inline(always)]
    pub fn place(self) -> usize {
        self.0 as usize % (1 << Self::PLACE_BITS)
    }
}

/// A tournament, which unlike a heap is updated without a branch that the host could mispredict.
/// Node `n` is the earlier of `2n` and `2n + 1`, and the second half has a leaf for each place.
#[derive(Clone)]
pub struct Queue(Vec<Appointment>);

impl Queue {
    pub fn new(places: usize) -> Self {
        Self(vec![Appointment::NEVER; 2 * places.next_power_of_two()])
    }

    #[inline(always)]
    pub fn first(&self) -> Option<Appointment> {
        Some(self.0[1]).filter(|&first| first != Appointment::NEVER)
    }

    /// Replaces the place's appointment.
    #[inline(always)]
    pub fn set(&mut self, place: usize, cycle: Option<u64>) {
        let at = |cycle| Appointment(cycle << Appointment::PLACE_BITS | place as u64);
        let (mut node, mut winner) =
            (self.0.len() / 2 + place, cycle.map_or(Appointment::NEVER, at));
        while node > 1 {
            self.0[node] = winner;
            (node, winner) = (node / 2, Appointment(winner.0.min(self.0[node ^ 1].0)));
        }
        self.0[1] = winner;
    }

    pub fn make_room(&mut self, places: usize) {
        if 2 * places > self.0.len() {
            let old = std::mem::replace(self, Self::new(places)).0;
            for leaf in old[old.len() / 2..].iter().filter(|&&leaf| leaf != Appointment::NEVER) {
                self.set(leaf.place(), Some(leaf.cycle()));
            }
        }
    }
}
