//! One access by one thread, in 64 bits.

use super::cause::Distance;
use super::site::SiteId;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;

/// A block's logical clock. It starts at 1 and ticks at each of the block's synchronisations.
pub type Time = u32;

/// From the low bits up: thread, block, time and site. So a lane's stamp is its warp's plus the
/// lane, and no stamp is zero. The top bit is left for the shadow.
pub type Stamp = u64;

pub const NO_STAMP: Stamp = 0;

/// Some lanes of one warp at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub block: BlockId,
    pub warp: u32,
    pub lanes: LaneMask,
    pub time: Time,
}

/// Where a stamp's fields start. A small grid leaves more bits for time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    block_shift: u32,
    time_shift: u32,
    site_shift: u32,
}

impl Layout {
    pub fn new(blocks: u64, warps_per_block: u32, instructions: usize) -> Self {
        let bits_for = |count: u64| count.next_power_of_two().ilog2();
        let block_shift = 5 + bits_for(warps_per_block.into());
        let time_shift = block_shift + bits_for(blocks);
        let spare = 63 - time_shift;
        let site_bits = (bits_for(instructions as u64) + 2).max(12).min(spare / 2);
        let time_bits = (spare - site_bits).min(31);
        Self { block_shift, time_shift, site_shift: time_shift + time_bits }
    }

    #[inline]
    pub fn last_time(self) -> Time {
        (1 << (self.site_shift - self.time_shift)) - 1
    }

    pub fn site_capacity(self) -> usize {
        1 << (63 - self.site_shift).min(20)
    }

    /// The bits that tell threads apart.
    #[inline]
    pub fn thread_bits(self) -> u64 {
        (1 << self.time_shift) - 1
    }

    /// How many they are.
    #[inline]
    pub fn thread_width(self) -> u32 {
        self.time_shift
    }

    /// The stamp of the warp's lane 0.
    #[inline]
    pub fn stamp(self, site: SiteId, time: Time, block: BlockId, warp: u32) -> Stamp {
        u64::from(site.0) << self.site_shift
            | u64::from(time) << self.time_shift
            | u64::from(block.0) << self.block_shift
            | u64::from(warp) << 5
    }

    #[inline]
    pub fn site(self, stamp: Stamp) -> SiteId {
        SiteId((stamp >> self.site_shift) as u32)
    }

    #[inline]
    pub fn thread(self, stamp: Stamp) -> ThreadId {
        let block = BlockId(((stamp & self.thread_bits()) >> self.block_shift) as u32);
        ThreadId { block, index: stamp as u32 & ((1 << self.block_shift) - 1) }
    }

    #[inline]
    pub fn time(self, stamp: Stamp) -> Time {
        (stamp >> self.time_shift) as Time & self.last_time()
    }

    /// Between their threads, with one thread counting as two lanes.
    #[inline]
    pub fn distance(self, one: Stamp, other: Stamp) -> Distance {
        match (one ^ other) & self.thread_bits() {
            0..32 => Distance::Lanes,
            differing if differing >> self.block_shift == 0 => Distance::Warps,
            _ => Distance::Blocks,
        }
    }

    #[inline]
    pub fn moment(self, stamp: Stamp) -> Moment {
        let thread = self.thread(stamp);
        let lanes = LaneMask::only(thread.lane());
        Moment { block: thread.block, warp: thread.warp(), lanes, time: self.time(stamp) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_fields_do_not_spill_into_each_other() {
        for (blocks, warps) in [(1, 1), (3, 5), (1 << 20, 8), (1 << 32, 32)] {
            let layout = Layout::new(blocks, warps, 5000);
            let site = SiteId(layout.site_capacity() as u32 - 1);
            let (block, warp, time) = (BlockId((blocks - 1) as u32), warps - 1, layout.last_time());
            let stamp = layout.stamp(site, time, block, warp) + 31;
            assert_eq!(stamp >> 63, 0);
            assert_eq!(layout.site(stamp), site);
            let lanes = LaneMask::only(31);
            assert_eq!(layout.moment(stamp), Moment { block, warp, lanes, time });
        }
    }
}
