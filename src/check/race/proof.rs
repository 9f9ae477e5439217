//! Accesses to shared memory that have been shown not to race with each other.
//!
//! Showing that takes an `or` for each lane, and nothing at all while every access is a read. Most
//! blocks then make just the accesses that the block before them did, so its proof serves again, for
//! one comparison of rows each. At the first difference, the rest of the old proof is dropped.

use super::marks::{Class, Marks};
use crate::lanes::{LaneMask, Row};

/// How far back to look for the read that a store follows.
const RECENT_CLAIMS: usize = 4;

/// A warp's access, less its offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub lanes: LaneMask,
    pub class: Class,
    pub size: u8,
    pub warp: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub offsets: Row,
    pub usage: Use,
}

impl Claim {
    #[inline(always)]
    fn is_at(&self, offsets: &Row, lanes: LaneMask) -> bool {
        self.offsets[lanes.first()] == offsets[lanes.first()]
            && Row::from_fn(|lane| self.offsets[lane] ^ offsets[lane]).is_zero_in(lanes)
    }
}

/// Why no two claims race.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Ground {
    /// They are all of one harmless class.
    #[default]
    OneClass,
    /// No cell has two threads, so a claim serves for any class.
    Exclusive,
    /// No cell has both two threads and two classes.
    Shared,
}

#[derive(Clone, Debug, Default)]
pub struct Proof {
    claims: Vec<Claim>,
    ground: Ground,
    /// How many claims the present accesses have come to. The rest are from an earlier time.
    reached: usize,
    /// How many are in the marks.
    marked: usize,
    /// Whether [`Ground::Exclusive`] has failed before.
    has_shared_cells: bool,
}

impl Proof {
    pub fn rewind(&mut self) {
        (self.reached, self.marked) = (0, 0);
    }

    pub fn is_of_one_class(&self) -> bool {
        self.ground == Ground::OneClass
    }

    pub fn is_exclusive(&self) -> bool {
        self.ground == Ground::Exclusive
    }

    pub fn capacity(&self) -> usize {
        self.claims.capacity()
    }

    pub fn offsets(&self, claim: u32) -> &Row {
        &self.claims[claim as usize].offsets
    }

    pub fn newest(&self) -> u32 {
        self.reached as u32 - 1
    }

    /// A claim that takes in the access: the next one, or one that its warp has just come to.
    #[inline(always)]
    pub fn find(&mut self, usage: Use, offsets: &Row) -> Option<u32> {
        if self
            .claims
            .get(self.reached)
            .is_some_and(|next| next.usage == usage && next.is_at(offsets, usage.lanes))
        {
            self.reached += 1;
            return Some(self.newest());
        }
        for at in (self.reached.saturating_sub(RECENT_CLAIMS)..self.reached).rev() {
            let (claim, theirs) = (&self.claims[at], self.claims[at].usage);
            if theirs.warp != usage.warp {
                break;
            }
            if theirs.size == usage.size
                && (theirs.class == usage.class || self.is_exclusive())
                && theirs.lanes.contains(usage.lanes)
                && claim.is_at(offsets, usage.lanes)
            {
                return Some(at as u32);
            }
        }
        None
    }

    /// Adds `new` if that keeps the proof whole. `older` are further accesses, of the first class.
    pub fn extend(
        &mut self,
        new: &Claim,
        marks: &mut Marks,
        older: impl Iterator<Item = Claim> + Clone,
    ) -> bool {
        self.claims.truncate(self.reached);
        if self.claims.is_empty() {
            self.ground = Ground::OneClass;
        }
        self.claims.push(*new);
        let class = new.usage.class;
        if self.is_of_one_class() && (class == Class::STORE || class != self.claims[0].usage.class)
        {
            self.ground = if self.has_shared_cells { Ground::Shared } else { Ground::Exclusive };
        }
        let holds = self.is_of_one_class() || self.mark(new.usage.size, marks, older);
        if holds {
            self.reached += 1;
        } else {
            self.claims.pop();
            self.marked = 0;
        }
        holds
    }

    /// Brings the marks up to date, in cells no wider than `size`, and says whether none is contested.
    fn mark(
        &mut self,
        size: u8,
        marks: &mut Marks,
        mut older: impl Iterator<Item = Claim> + Clone,
    ) -> bool {
        let is_exclusive = self.is_exclusive();
        let add = |marks: &mut Marks, Claim { offsets, usage }: &Claim| {
            let class = if is_exclusive { Class::STORE } else { usage.class };
            marks.add(class, usage.warp.into(), usage.lanes, offsets, usage.size.into())
        };
        if self.marked == 0 || u32::from(size) < marks.cell_size() {
            let sizes = self.claims.iter().map(|claim| claim.usage.size);
            let sizes = sizes.chain(older.clone().map(|claim| claim.usage.size));
            marks.reset(sizes.fold(size, u8::min).into());
            self.marked = 0;
            if !older.all(|claim| add(marks, &claim)) {
                return false;
            }
        }
        let unmarked = std::mem::replace(&mut self.marked, self.claims.len())..;
        self.claims[unmarked].iter().all(|claim| add(marks, claim))
    }

    /// Gives up on exclusive cells. Each of `accesses`, which were taken in by the claims of these
    /// numbers, then needs a claim of its own.
    pub fn share(&mut self, accesses: impl Iterator<Item = (Use, u32)>) {
        let claim = |(usage, at)| Claim { offsets: *self.offsets(at), usage };
        self.claims = accesses.map(claim).collect();
        (self.reached, self.marked) = (self.claims.len(), 0);
        (self.ground, self.has_shared_cells) = (Ground::Shared, true);
    }

    /// For a proof of one class.
    pub fn keep_only(&mut self, claim: u32) {
        self.claims.swap(0, claim as usize);
        self.claims.truncate(1);
        self.reached = 1;
    }
}
