//! How many blocks fit, by threads and shared memory. PTX does not tell a kernel's registers.

use super::abi::LaunchConfig;
use super::properties::shared_per_multiprocessor;
use super::{Call, Handle, Ptr, Result, Table, require};

const SHARED_GRANULE: u32 = 128;
/// `cudaOccupancyDisableCachingOverride`.
const ALL_FLAGS: u32 = 1;

pub fn declare(table: &mut Table) {
    table
        .add(
            "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
             cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
            active_blocks,
        )
        .short(
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor
             cuOccupancyMaxActiveBlocksPerMultiprocessor",
        );
    table
        .add("cuOccupancyMaxPotentialBlockSizeWithFlags", best_block)
        .short("cuOccupancyMaxPotentialBlockSize");
    table.add(
        "cudaOccupancyAvailableDynamicSMemPerBlock cuOccupancyAvailableDynamicSMemPerBlock",
        spare_shared,
    );
    table.add("cudaOccupancyMaxActiveClusters cuOccupancyMaxActiveClusters", active_clusters);
    table.add(
        "cudaOccupancyMaxPotentialClusterSize cuOccupancyMaxPotentialClusterSize",
        largest_cluster,
    );
}

/// On one multiprocessor.
fn blocks(call: &mut Call, function: Handle, threads: u64, dynamic_shared: u64) -> Result<u32> {
    let kernel = call.function(function)?.kernel;
    let (facts, arch) = (call.gpu.attributes(kernel)?, call.gpu.arch());
    require((1..1 << 31).contains(&threads))?;
    if threads > arch.max_threads_per_block().into()
        || dynamic_shared > facts.max_dynamic_shared.into()
    {
        return Ok(0);
    }
    let shared = (facts.shared_bytes + dynamic_shared as u32).next_multiple_of(SHARED_GRANULE);
    Ok(arch.blocks_per_multiprocessor(threads as u32, shared))
}

fn active_blocks(
    call: &mut Call,
    out: Ptr<u32>,
    function: Handle,
    threads: u32,
    shared: u64,
    flags: Option<u32>,
) -> Result {
    require(flags.unwrap_or(0) <= ALL_FLAGS)?;
    let blocks = blocks(call, function, threads.into(), shared)?;
    call.put(out, blocks)
}

/// The largest block that keeps the most threads busy, and the grid that then fills the device.
fn best_block(
    call: &mut Call,
    (grid, block): (Ptr<u32>, Ptr<u32>),
    function: Handle,
    (shared_by_threads, fixed_shared): (u64, u64),
    limit: u32,
    flags: Option<u32>,
) -> Result {
    require(flags.unwrap_or(0) <= ALL_FLAGS)?;
    let kernel = call.function(function)?.kernel;
    let most = call.gpu.attributes(kernel)?.max_threads;
    let limit = if limit == 0 { most } else { limit.min(most) };
    let (mut best_blocks, mut best_threads) = (0, 0);
    for threads in (1..=limit.div_ceil(32)).rev().map(|warps| limit.min(32 * warps)) {
        let shared = match shared_by_threads {
            0 => fixed_shared,
            host_function => call.call_host(host_function, [threads.into(), 0, 0])?,
        };
        let blocks = blocks(call, function, threads.into(), shared)?;
        if blocks * threads > best_blocks * best_threads {
            (best_blocks, best_threads) = (blocks, threads);
        }
    }
    call.put(grid, best_blocks * call.gpu.arch().multiprocessors())?;
    call.put(block, best_threads)
}

/// As on the H100, it leaves out what the system reserves for each block.
fn spare_shared(
    call: &mut Call,
    out: Ptr<u64>,
    function: Handle,
    wanted: u32,
    threads: u32,
) -> Result {
    require((1..=blocks(call, function, threads.into(), 0)?).contains(&wanted))?;
    let kernel = call.function(function)?.kernel;
    let facts = call.gpu.attributes(kernel)?;
    let each =
        shared_per_multiprocessor(call.gpu.arch()) / wanted / SHARED_GRANULE * SHARED_GRANULE;
    call.put(out, each.saturating_sub(facts.shared_bytes).min(facts.max_dynamic_shared).into())
}

fn active_clusters(
    call: &mut Call,
    out: Ptr<u32>,
    function: Handle,
    config: Ptr<LaunchConfig>,
) -> Result {
    let shape = call.extended_launch(config)?.configuration;
    let cluster = shape.cluster.or(call.function(function)?.required_cluster());
    let each = blocks(call, function, shape.block.volume(), shape.dynamic_shared.into())?;
    let resident = u64::from(each * call.gpu.arch().multiprocessors());
    call.put(out, cluster.map_or(0, |cluster| resident / cluster.volume()) as u32)
}

fn largest_cluster(
    call: &mut Call,
    out: Ptr<u32>,
    function: Handle,
    config: Ptr<LaunchConfig>,
) -> Result {
    call.get(config)?;
    let function = call.function(function)?;
    let required = function.required_cluster().map(|cluster| cluster.volume() as u32);
    let most = if call.gpu.arch().0 >= 90 { function.most_cluster_blocks() } else { 1 };
    call.put(out, required.unwrap_or(most))
}
