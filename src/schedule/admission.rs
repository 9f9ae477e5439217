//! Starts a grid's blocks in order, a cluster at a time, as far as the GPU has room.

use smallvec::SmallVec;

use crate::machine::{Grid, Host};

#[derive(Clone, Debug, Default)]
pub struct Admission {
    started_blocks: u32,
}

impl Admission {
    /// Returns the seats that the cluster took, or `None` if there is none to start or no room.
    pub fn start_cluster(
        &mut self,
        grid: &mut Grid,
        host: &mut Host,
    ) -> Option<SmallVec<[usize; 4]>> {
        let size = grid.launch.cluster.volume() as u32;
        let is_full = || grid.resident_count() + size > grid.launch.max_resident_blocks().max(size);
        if self.started_blocks == grid.launch.block_count() || is_full() {
            return None;
        }
        let blocks: SmallVec<[_; 4]> = grid.launch.blocks_of(self.started_blocks / size).collect();
        self.started_blocks += size;

        Some(blocks.into_iter().map(|id| grid.start_block_anywhere(id, host)).collect())
    }
}
