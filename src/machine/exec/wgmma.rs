//! `wgmma.mma_async`. Each warp reads its own rows of A, and all of B.

use super::Executor;
use super::address::Pending;
use crate::alu::matrix::wgmma::{CHUNK_BYTES, Chunk, Issued, Wgmma};
use crate::lanes::{LaneMask, Row, WARP_SIZE};
use crate::program::{AccessKind, Origin, Semantics};
use crate::ptx::Space;

impl Executor<'_> {
    pub(super) fn wgmma(&mut self, wgmma: &Wgmma, active: LaneMask) {
        let warp = self.warp.index;
        let issued = wgmma.issue(&self.registers(), warp, active);
        self.complete_wgmma(wgmma, &issued);
    }

    /// Reads the operands, and writes the sums.
    fn complete_wgmma(&mut self, wgmma: &Wgmma, issued: &Issued) {
        let (a, b) = (self.read_chunks(&issued.a_addresses), self.read_chunks(&issued.b_addresses));
        self.mark_wgmma(wgmma, issued);
        wgmma.complete(issued, &a, &b, &mut self.registers());
    }

    /// The hardware reads for the whole warp, so the chunks are dealt out among its lanes.
    fn read_chunks(&mut self, addresses: &[u32]) -> Vec<Chunk> {
        let mut chunks = vec![Chunk::default(); addresses.len()];
        for (addresses, chunks) in addresses.chunks(WARP_SIZE).zip(chunks.chunks_mut(WARP_SIZE)) {
            let mut pending = Pending {
                lanes: LaneMask::below(addresses.len()),
                low: Row::from_fn(|lane| addresses.get(lane).copied().unwrap_or_default()),
                high: Row::ZERO,
                space: Some(Space::Shared),
                origin: Origin::Unknown,
                size: CHUNK_BYTES,
                kind: AccessKind::Read,
                faulted: LaneMask::NONE,
            };
            while let Some(target) = self.next_target(&mut pending) {
                self.read_target(&target, CHUNK_BYTES, Semantics::WEAK);
                for lane in target.lanes.iter() {
                    chunks[lane] = std::array::from_fn(|word| self.grid.loaded[word][lane]);
                }
            }
        }
        chunks
    }
}
