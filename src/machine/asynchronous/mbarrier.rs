//! The state of one mbarrier. Its bytes in shared memory are opaque, so it is kept beside them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mbarrier {
    /// How many phases have ended.
    pub phase: u32,
    pub expected: i32,
    /// Arrivals that the phase still lacks. Too many make it negative, and then it never ends.
    pub pending: i32,
    /// Expected, less completed.
    pub bytes: i32,
}

impl Mbarrier {
    pub const BYTES: u32 = 8;
    /// The manual's bound on arrivals.
    pub const MAX_COUNT: u32 = (1 << 20) - 1;

    pub fn new(count: u32) -> Self {
        Self { phase: 0, expected: count as i32, pending: count as i32, bytes: 0 }
    }

    /// Whether a wait for the phase of this parity passes.
    pub fn has_ended(self, parity: u32) -> bool {
        (self.phase ^ parity) & 1 == 1
    }

    /// Returns whether that ended the phase.
    pub(in crate::machine) fn count(&mut self, arrivals: i32, completed_bytes: i32) -> bool {
        self.pending = self.pending.wrapping_sub(arrivals);
        self.bytes = self.bytes.wrapping_sub(completed_bytes);
        let ends = self.pending == 0 && self.bytes == 0;
        if ends {
            (self.phase, self.pending) = (self.phase.wrapping_add(1), self.expected);
        }
        ends
    }
}
