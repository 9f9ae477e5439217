//! The other blocks, lent to a warp for its turn so that it can reach their shared memory.

use crate::machine::event::Resident;
use crate::machine::{Block, Common, to_mut};

type Seat = Option<triomphe::Arc<Block>>;

const CHECKED: &str = "an address is checked before it is used";

pub struct Peers<'a> {
    before: &'a mut [Seat],
    after: &'a mut [Seat],
}

impl<'a> Peers<'a> {
    /// The block at `seat`, and the rest.
    #[inline(always)]
    pub fn around(seats: &'a mut [Seat], seat: usize) -> Option<(&'a mut Block, Self)> {
        let (before, rest) = seats.split_at_mut(seat);
        let (own, after) = rest.split_first_mut()?;
        Some((to_mut(own.as_mut()?), Self { before, after }))
    }

    #[inline(always)]
    pub fn common<'b>(&'b self, own: &'b Common, owner: Resident) -> &'b Common {
        if owner.seat == own.resident.seat { own } else { self.remote(owner.seat) }
    }

    #[inline(always)]
    pub fn common_mut<'b>(&'b mut self, own: &'b mut Common, owner: Resident) -> &'b mut Common {
        if owner.seat == own.resident.seat { own } else { self.remote_mut(owner.seat) }
    }

    #[cold]
    fn remote(&self, seat: usize) -> &Common {
        let later = seat.checked_sub(self.before.len() + 1);
        &later
            .map_or_else(|| &self.before[seat], |at| &self.after[at])
            .as_ref()
            .expect(CHECKED)
            .common
    }

    #[cold]
    fn remote_mut(&mut self, seat: usize) -> &mut Common {
        let block = match seat.checked_sub(self.before.len() + 1) {
            Some(at) => &mut self.after[at],
            None => &mut self.before[seat],
        };
        &mut triomphe::Arc::make_mut(block.as_mut().expect(CHECKED)).common
    }
}
