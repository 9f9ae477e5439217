//! Which operations have used each byte since it was last written.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::hazard::{Mode, Party};
use super::lapse::Deed;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::Row;
use crate::machine::CallStack;
use crate::machine::asynchronous::{Issue, Operation, OperationId, Piece, Spot};
use crate::machine::event::{Actor, Region, Resident};
use crate::program::Pc;

const GRANULE: u32 = Piece::MAX_BYTES;

#[derive(Debug)]
pub struct Owner {
    pub id: OperationId,
    pub operation: Operation,
    pub groups: Row,
    block: BlockId,
    warp: u32,
    pc: Pc,
    stack: CallStack,
    step: u64,
    /// Where its first piece comes from and goes to.
    route: Option<[Option<Spot>; 2]>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub owner: Arc<Owner>,
    pub mode: Mode,
    lane: u8,
    /// A bit for each byte of the granule.
    bytes: u16,
}

type Granules = FxHashMap<u32, SmallVec<[Claim; 1]>>;

#[derive(Clone, Debug, Default)]
pub struct Claims {
    regions: FxHashMap<Region, Arc<Granules>>,
    /// The running blocks whose claims may outlive them.
    claiming_elsewhere: FxHashSet<BlockId>,
}

/// Each granule that the bytes touch, and which bytes of it.
fn granules(offset: u32, size: u32) -> impl Iterator<Item = (u32, u16)> {
    let bits = ((1u64 << size) - 1) << (offset % GRANULE);
    let count = (offset % GRANULE + size).div_ceil(GRANULE);
    (0..count).map(move |at| (offset / GRANULE + at, (bits >> (at * GRANULE)) as u16))
}

impl Owner {
    pub fn new(by: &Actor, issue: &Issue) -> Self {
        let (Actor { warp, pc, step, .. }, Issue { id, operation, .. }) = (*by, issue);
        let (block, stack) = (by.block.id, by.stack.clone());
        let route = issue.pieces.first().map(|piece| [piece.from, piece.to]);
        Self {
            id: *id,
            operation: *operation,
            groups: *issue.groups,
            block,
            warp,
            pc,
            stack,
            step,
            route,
        }
    }
}

impl Claim {
    pub fn new(owner: &Arc<Owner>, lane: usize, mode: Mode, at: Spot, size: u32) -> Self {
        let bytes = granules(at.offset, size).next().map_or(0, |(_, bytes)| bytes);
        Self { owner: owner.clone(), mode, lane: lane as u8, bytes }
    }

    pub fn thread(&self) -> ThreadId {
        ThreadId::new(self.owner.block, self.owner.warp, self.lane.into())
    }

    pub fn deed(&self) -> Deed {
        let Owner { pc, ref stack, step, .. } = *self.owner;
        Deed { thread: self.thread(), pc, stack: stack.clone(), step: Some(step) }
    }

    pub fn party(&self) -> Party<'_> {
        let Owner { pc, ref stack, step, operation, .. } = *self.owner;
        Party {
            thread: self.thread(),
            pc,
            stack,
            step: Some(step),
            operation: Some(operation),
            mode: self.mode,
        }
    }

    /// Whether they are of one operation, or of one store that several threads issue, as in CUTLASS.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let store = |claim: &Self| {
            let Owner { pc, route, groups, .. } = *claim.owner;
            (pc, route, groups[claim.lane as usize])
        };
        self.owner.id == other.owner.id
            || self.owner.operation == Operation::BulkStore
                && self.thread() != other.thread()
                && store(self) == store(other)
    }

    /// A thread's later operation of the same kind is waited for no sooner.
    fn supersedes(&self, earlier: &Self) -> bool {
        self.mode == Mode::Write
            || (self.mode, self.owner.operation, self.thread())
                == (earlier.mode, earlier.owner.operation, earlier.thread())
    }
}

impl Claims {
    pub fn on(&self, at: Spot, size: u32) -> impl Iterator<Item = &Claim> {
        self.regions.get(&at.region).into_iter().flat_map(move |region| {
            granules(at.offset, size).flat_map(move |(granule, bytes)| {
                region
                    .get(&granule)
                    .into_iter()
                    .flatten()
                    .filter(move |claim| claim.bytes & bytes != 0)
            })
        })
    }

    pub fn add(&mut self, at: Spot, claim: Claim) {
        if !matches!(at.region, Region::Shared(owner) if owner.id == claim.owner.block) {
            self.claiming_elsewhere.insert(claim.owner.block);
        }
        let region = Arc::make_mut(self.regions.entry(at.region).or_default());
        let claims = region.entry(at.offset / GRANULE).or_default();
        claims.retain(|earlier| {
            if claim.supersedes(earlier) {
                earlier.bytes &= !claim.bytes;
            }
            earlier.bytes != 0
        });
        claims.push(claim);
    }

    pub fn overwrite(&mut self, at: Spot, size: u32) {
        let Some(region) = self.regions.get_mut(&at.region).map(Arc::make_mut) else { return };
        for (granule, bytes) in granules(at.offset, size) {
            if let Some(claims) = region.get_mut(&granule) {
                claims.retain(|claim| {
                    claim.bytes &= !bytes;
                    claim.bytes != 0
                });
            }
        }
    }

    /// One claim of each bulk copy or asynchronous store in the region, oldest first.
    pub fn transfers_in(&self, region: Region) -> impl Iterator<Item = &Claim> {
        let claims = self.regions.get(&region).into_iter().flat_map(|all| all.values().flatten());
        let is_transfer =
            |claim: &&Claim| !matches!(claim.owner.operation, Operation::Copy | Operation::Wgmma);
        let mut by_id = BTreeMap::new();
        by_id.extend(claims.filter(is_transfer).map(|claim| (claim.owner.id, claim)));
        by_id.into_values()
    }

    /// Returns whether the block may have claims left.
    pub fn block_ended(&mut self, block: Resident) -> bool {
        self.regions.remove(&Region::Shared(block));
        self.claiming_elsewhere.remove(&block.id)
    }
}
