//! Special registers (ISA chapter 10), sorted by how often their value changes.

/// The same in every warp of a launch. An axis is 0 to 3, and `w` is always 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    BlockSize(u8),
    GridSize(u8),
    ClusterSize(u8),
    ClusterCount(u8),
    BlocksPerCluster,
    IsExplicitCluster,
    Multiprocessors,
    GridId,
    DynamicShared,
    TotalShared,
    /// Where the shared memory starts that cooperative groups use for tiles wider than a warp.
    ReservedShared,
    Environment(u8),
    Lane,
    LanesEqual,
    LanesBelow,
    LanesUpTo,
    LanesAbove,
    LanesFrom,
}

/// Fixed when a warp starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpValue {
    Thread(u8),
    Block(u8),
    Cluster(u8),
    BlockInCluster(u8),
    RankInCluster,
    Warp,
    Multiprocessor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Cycles,
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Fixed(u32),
    Launch(LaunchValue),
    Warp(WarpValue),
    /// A counter, and which of its words comes first.
    Counter(Counter, u32),
}

impl Special {
    pub fn from_name(name: &str) -> Option<Self> {
        use {LaunchValue as L, WarpValue as W};
        let name = name.strip_prefix('%')?;
        if let Some((vector, component)) = name.split_once('.') {
            let axis = component_index(component)? as u8;
            return Some(match vector {
                "tid" | "ntid" | "ctaid" | "nctaid" if axis == 3 => Self::Fixed(0),
                _ if axis == 3 => return None,
                "tid" => Self::Warp(W::Thread(axis)),
                "ctaid" => Self::Warp(W::Block(axis)),
                "clusterid" => Self::Warp(W::Cluster(axis)),
                "cluster_ctaid" => Self::Warp(W::BlockInCluster(axis)),
                "ntid" => Self::Launch(L::BlockSize(axis)),
                "nctaid" => Self::Launch(L::GridSize(axis)),
                "cluster_nctaid" => Self::Launch(L::ClusterSize(axis)),
                "nclusterid" => Self::Launch(L::ClusterCount(axis)),
                _ => return None,
            });
        }
        Some(match name {
            "laneid" => Self::Launch(L::Lane),
            "lanemask_eq" => Self::Launch(L::LanesEqual),
            "lanemask_lt" => Self::Launch(L::LanesBelow),
            "lanemask_le" => Self::Launch(L::LanesUpTo),
            "lanemask_gt" => Self::Launch(L::LanesAbove),
            "lanemask_ge" => Self::Launch(L::LanesFrom),
            "nsmid" => Self::Launch(L::Multiprocessors),
            "gridid" => Self::Launch(L::GridId),
            "cluster_nctarank" => Self::Launch(L::BlocksPerCluster),
            "is_explicit_cluster" => Self::Launch(L::IsExplicitCluster),
            "dynamic_smem_size" => Self::Launch(L::DynamicShared),
            "total_smem_size" | "aggr_smem_size" => Self::Launch(L::TotalShared),
            "warpid" => Self::Warp(W::Warp),
            "smid" => Self::Warp(W::Multiprocessor),
            "cluster_ctarank" => Self::Warp(W::RankInCluster),
            "clock" | "clock64" => Self::Counter(Counter::Cycles, 0),
            "clock_hi" => Self::Counter(Counter::Cycles, 1),
            "globaltimer" | "globaltimer_lo" => Self::Counter(Counter::Nanoseconds, 0),
            "globaltimer_hi" => Self::Counter(Counter::Nanoseconds, 1),
            "nwarpid" => Self::Fixed(64),
            "reserved_smem_offset_end" | "reserved_smem_offset_cap" => {
                Self::Fixed(super::SHARED_START)
            }
            "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1" => {
                Self::Launch(L::ReservedShared)
            }
            "current_graph_exec" => Self::Fixed(0),
            _ => return Self::numbered(name),
        })
    }

    fn numbered(name: &str) -> Option<Self> {
        if let Some(index) = name.strip_prefix("envreg") {
            let index = index.parse().ok().filter(|&index| index < 32)?;
            return Some(Self::Launch(LaunchValue::Environment(index)));
        }
        // No profiler has armed the performance counters.
        let counter: u8 = name.strip_prefix("pm")?.trim_end_matches("_64").parse().ok()?;
        (counter < 8).then_some(Self::Fixed(0))
    }
}

/// The position that `.x` or `.r` names in a vector.
pub fn component_index(component: &str) -> Option<u32> {
    match component {
        "x" | "r" => Some(0),
        "y" | "g" => Some(1),
        "z" | "b" => Some(2),
        "w" | "a" => Some(3),
        _ => None,
    }
}
