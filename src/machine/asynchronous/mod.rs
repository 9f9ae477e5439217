//! What the blocks of a cluster share: work in flight, mbarriers and the cluster's barrier. A block
//! that is launched alone is a cluster of one. `exec::asynchronous` runs the instructions.

mod breach;
mod event;
mod flight;
mod loans;
mod map_element;
mod mbarrier;
mod peers;
mod tensor_map;
mod underway;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use breach::Breach;
pub use event::{Delivery, Event, Gate, Issue, Misuse, Object, Operation};
pub(super) use flight::{Effect, Flight, Product, Signal};
pub use flight::{Issuer, Landing, OperationId, Piece, Spot, Transit};
pub(super) use loans::{Fencing, Loan, Loans, Role};
pub use map_element::MapElement;
pub use mbarrier::Mbarrier;
pub(super) use peers::Peers;
pub use tensor_map::{TensorMap, Tiling};
pub use underway::{Completion, MbarrierStatus, Underway};

use super::Launch;
use super::event::Resident;
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row};
use crate::program::Pc;
use crate::program::asynchronous::Queue;

pub const WARPS_PER_GROUP: u32 = 4;

/// Stays empty in a launch that has neither clusters nor asynchronous instructions.
#[derive(Clone, Debug, Default)]
pub(super) struct Clusters {
    pub is_used: bool,
    pub landing: Landing,
    pub by_number: FxHashMap<u32, Arc<Cluster>>,
    pub residents: FxHashMap<BlockId, Resident>,
    /// The seats whose [`super::State::Gated`] lanes should look again once the turn is over.
    pub stirred: Vec<usize>,
    pub issued: u64,
    /// What the code says about an instruction, once it has been asked.
    pub unfenced_writes: FxHashMap<(Pc, Pc), Option<Pc>>,
}

#[derive(Clone, Debug)]
pub(super) struct Cluster {
    /// Oldest first.
    pub flights: Vec<Flight>,
    pub mbarriers: FxHashMap<Spot, Mbarrier>,
    /// These keep their state, since Triton invalidates one that other warps have yet to see the end of.
    pub invalidated: FxHashSet<Spot>,
    /// By rank and warp.
    pub warps: Vec<WarpState>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct WarpState {
    pub live: LaneMask,
    /// Those that have arrived in the present phase of the cluster's barrier.
    pub arrived: LaneMask,
    /// Those that have arrived there since their last wait.
    pub may_wait: LaneMask,
    /// How many groups each lane has committed to each [`Queue`].
    committed: [Row; 3],
    /// Oldest first.
    pub products: Vec<Product>,
    pub fencing: Fencing,
}

impl Clusters {
    pub fn new(launch: &Launch) -> Self {
        let is_used = launch.cluster.volume() > 1 || launch.kernel.is_asynchronous();
        Self { is_used, ..Self::default() }
    }

    pub fn block_started(&mut self, block: Resident, launch: &Launch) {
        self.residents.insert(block.id, block);
        let number = launch.cluster_of(block.id);
        self.by_number.entry(number).or_insert_with(|| Arc::new(Cluster::new(launch)));
    }

    pub fn block_ended(&mut self, block: BlockId, launch: &Launch) {
        self.residents.remove(&block);
        let number = launch.cluster_of(block);
        if !launch.blocks_of(number).any(|id| self.residents.contains_key(&id)) {
            self.by_number.remove(&number);
        }
    }

    pub fn mbarrier(&self, block: BlockId, at: Spot, launch: &Launch) -> Option<Mbarrier> {
        self.by_number.get(&launch.cluster_of(block))?.mbarriers.get(&at).copied()
    }
}

impl Cluster {
    fn new(launch: &Launch) -> Self {
        let warps = (0..launch.cluster.volume()).flat_map(|_| 0..launch.warps_per_block());
        let state = |warp| WarpState { live: launch.lanes_of(warp), ..WarpState::default() };
        Self {
            flights: Vec::new(),
            mbarriers: Default::default(),
            invalidated: Default::default(),
            warps: warps.map(state).collect(),
        }
    }

    /// Ends the phase of the cluster's barrier, if it waits for no thread that has not exited.
    pub fn try_to_open(&mut self) -> bool {
        let is_open = self.warps.iter().all(|warp| warp.arrived.contains(warp.live))
            && self.warps.iter().any(|warp| !warp.arrived.is_empty());
        if is_open {
            self.warps.iter_mut().for_each(|warp| warp.arrived = LaneMask::NONE);
        }
        is_open
    }
}

impl WarpState {
    /// Also the number of the group that each lane's next operation joins.
    pub fn committed(&self, queue: Queue) -> Row {
        self.committed[queue as usize]
    }

    pub fn commit(&mut self, queue: Queue, lanes: LaneMask) {
        lanes.iter().for_each(|lane| self.committed[queue as usize][lane] += 1);
    }
}
