//! The block sizes that fit a kernel, likeliest first.
//!
//! A block that is too large shows itself by a fault, and one that is too small may not, so where
//! the evidence leaves a choice the larger comes first. A block that makes its threads' data
//! overlap would give races of our own making, and trial runs do not judge by races; so whatever
//! bounds the block from above is obeyed before they start.

use indexmap::IndexMap;

use super::evidence::Evidence;
use super::steps::Source;
use crate::arch::Arch;
use crate::geometry::Dim3;
use crate::input::Hints;
use crate::program::Signature;

const WARP: u32 = 32;
const USUAL_THREADS: u32 = 128;
const OTHER_THREADS: [u32; 7] = [256, 64, 32, 96, 192, 512, 1024];
const PLANES: [[u32; 2]; 7] = [[16, 16], [32, 8], [16, 8], [32, 4], [8, 8], [32, 32], [4, 4]];
const SOLIDS: [[u32; 3]; 4] = [[8, 4, 4], [4, 4, 4], [4, 4, 2], [2, 2, 2]];
const BY_TILE: &str = "each block's data starts that many threads on";

/// Sizes with their reasons.
type Candidates = Vec<(Dim3, &'static str)>;

/// Never empty.
pub fn blocks(
    signature: &Signature,
    hints: Option<&Hints>,
    evidence: &Evidence,
    arch: Arch,
) -> Candidates {
    if let Some(hints) = hints {
        return vec![(Dim3::line(hints.warps.saturating_mul(WARP)), "Triton's metadata gives it")];
    }
    let bound = signature.max_block.map_or(u64::MAX, Dim3::volume);
    let most = bound.min(arch.max_threads_per_block().into()).max(1) as u32;
    let candidates = match [1, 2].map(|axis| evidence.addresses.contains(&Source::Thread(axis))) {
        [_, true] if !evidence.merges_axes => {
            let usual = SOLIDS.map(|sides| (Dim3(sides), "it indexes by threadIdx.z"));
            whole_tile(evidence, 3).into_iter().chain(usual).collect()
        }
        [true, false] => whole_tile(evidence, 2).into_iter().chain(planes(evidence)).collect(),
        _ => lines(evidence, signature.max_block.map(|_| most)),
    };
    let mut distinct = IndexMap::new();
    for (block, reason) in candidates.into_iter().chain([(Dim3::line(most), "it allows no more")]) {
        if (1..=most.into()).contains(&block.volume()) {
            distinct.entry(block).or_insert(reason);
        }
    }
    distinct.into_iter().collect()
}

fn lines(evidence: &Evidence, launch_bound: Option<u32>) -> Candidates {
    let cooperates =
        evidence.has_block_barrier || evidence.has_warp_operation || evidence.has_atomic;
    if !cooperates && !evidence.reads_thread_index {
        return vec![(Dim3::ONE, "it never asks which thread it is")];
    }
    let mut sizes = Vec::new();
    // Data that only the threads below a bound touch says nothing of how many more there are.
    let is_guarded = |tile: u32| evidence.thresholds.range(tile - 1..=tile).next().is_some();
    let tile = evidence.tiles[0].range(WARP..).copied().find(|&tile| !is_guarded(tile));
    let adapts = evidence.matters.contains(&Source::BlockSize(0));
    let counts_warps =
        evidence.tells_warps_apart || evidence.thresholds.range(WARP..).next().is_some();
    sizes.extend(launch_bound.map(|most| (most, "its launch bounds allow that many")));
    if evidence.has_warp_operation
        && !(evidence.has_block_barrier || counts_warps || adapts)
        && tile.is_none()
    {
        sizes.push((WARP, "it works as one warp and never tells warps apart"));
    }
    sizes.extend(tile.filter(|_| !adapts).map(|tile| (tile, BY_TILE)));

    let mut hinted = Vec::new();
    // An array with an element for each warp is usually made for the largest block there can be.
    let rooms = evidence.shared_room[0].range(WARP..=if adapts { 512 } else { 1024 });
    hinted.extend(
        rooms.map(|room| (room / WARP * WARP, "a shared array has room for that many threads")),
    );
    hinted.extend(
        evidence.barrier_threads.iter().map(|&n| (n, "a barrier waits for that many threads")),
    );
    if let Some(&threshold) =
        evidence.thresholds.range(USUAL_THREADS - 1..=512).last().filter(|_| !adapts)
    {
        hinted.push((threshold.next_multiple_of(WARP), "threadIdx.x is compared with about that"));
    }
    if hinted.is_empty() || adapts || evidence.barrier_threads.is_empty() {
        hinted.push((USUAL_THREADS, "a common size, with several warps"));
    }
    hinted
        .sort_by_key(|&(size, _)| (tile.is_some_and(|tile| size > tile), std::cmp::Reverse(size)));
    sizes.extend(hinted);
    sizes.extend(evidence.tiles[0].range(WARP..).map(|&tile| (tile, BY_TILE)));
    sizes.extend(OTHER_THREADS.map(|size| (size, "it did best in trial runs")));
    let small = evidence.shared_room[0].range(2..WARP).rev();
    sizes.extend(small.map(|&room| (room, "a shared array has room for that many threads")));
    sizes.into_iter().map(|(size, reason)| (Dim3::line(size), reason)).collect()
}

/// A thread for each element of a block's tile, where the shared arrays have room for that.
fn whole_tile(evidence: &Evidence, axes: usize) -> Option<(Dim3, &'static str)> {
    let mut block = Dim3::ONE;
    for axis in 0..axes {
        let side = *evidence.tiles[axis].range(2..).next()?;
        block.0[axis] =
            evidence.shared_room[axis].range(2..side).next().is_none().then_some(side)?;
    }
    Some((block, BY_TILE))
}

fn planes(evidence: &Evidence) -> Candidates {
    let side = |axis: usize| {
        let bounds = evidence.tiles[axis].range(4..).chain(evidence.shared_room[axis].range(4..));
        // A row of 33 is one of 32 with padding, and one of 18 is one of 16 with a halo.
        bounds.min().map(|&bound| 1 << bound.ilog2())
    };
    let mut sizes = Vec::new();
    if let Some(width) = side(0) {
        let heights = std::iter::successors(side(1).or(Some(width)), |&h| (h > 2).then_some(h / 2));
        sizes.extend(
            heights.map(|h| (Dim3([width, h, 1]), "it indexes tiles of that width by x and y")),
        );
    }
    let fits = |&[x, y]: &[u32; 2]| {
        side(0).is_none_or(|most| x <= most) && side(1).is_none_or(|most| y <= most)
    };
    let usual = PLANES.into_iter().filter(fits).chain(PLANES);
    sizes.extend(usual.map(|[x, y]| (Dim3([x, y, 1]), "it indexes by threadIdx.y")));
    sizes
}
