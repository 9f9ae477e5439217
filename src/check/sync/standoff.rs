//! A synchronisation finding as data: which rule was broken, and who was where.

use crate::check::finding::{Detail, Element, Finding, Kind, Severity, Site};
use crate::check::ledger::Spot;
use crate::geometry::{BlockId, Dim3, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::asynchronous::Mbarrier;
use crate::machine::event::Standing;
use crate::machine::{CallStack, Launch};
use crate::program::Pc;

const MOST_PARTIES: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Standoff {
    pub rule: Rule,
    /// The first site's instruction, without what follows `.sync`.
    pub opcode: String,
    /// The shape of a block.
    pub block: Dim3,
    /// One for each site.
    pub parties: Vec<Party>,
    /// How many more places had threads.
    pub omitted: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Threads go past a barrier, to later work or to a later barrier.
    SkippedBarrier,
    LanesAtDifferentBarriers,
    WarpsAtDifferentBarriers,
    /// The same without `.aligned`, which the ISA allows and CUDA C++ does not.
    WarpsAtUnalignedBarriers,
    /// A lockstep warp comes to one barrier in parts.
    UnconvergedBarrier,
    CountsDiffer,
    /// A hang, at barriers that have different numbers and each need the whole block.
    DifferentNumbers,

    NotInOwnMask,
    MasksDisagree,
    /// A hang, since lanes that the mask names wait for something else.
    MissingLanes,
    SkippedSync,
    /// On a lockstep machine, lanes that the mask names are on another path.
    UnconvergedSync,
    /// A matrix instruction lacks lanes that have exited or never were.
    PartialWarp,

    /// Fewer threads come to a barrier than its count.
    ShortOfCount,
    EndlessSpin,
    /// Threads wait for a phase that cannot end.
    StuckMbarrier(Mbarrier),
    /// Spinning lanes hold back the rest of their lockstep warp.
    LockstepSpin,
    /// Spinning blocks leave no room for this many others to start.
    SpinWithBlocksUnstarted(u32),
    /// Any other hang.
    Stuck,
    /// No bug: the run was stopped.
    Limit,
}

/// Threads of one block that do one thing at one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Party {
    pub role: Role,
    pub threads: Threads,
    /// How many other blocks have threads that do the same.
    pub other_blocks: u32,
    /// The one that they spin on.
    pub mbarrier: Option<Element>,
}

/// Ordered by how much each says about a hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    Spins,
    /// At a barrier with a thread count that has not been reached.
    Awaits {
        barrier: u8,
        arrived: u32,
        expected: u32,
    },
    Syncs {
        mask: LaneMask,
    },
    AtBarrier {
        barrier: u8,
        count: Option<u32>,
    },
    WaitsForCluster,
    WaitsForWarpgroup,
    /// Passed a phase of an mbarrier that it had passed before.
    PassesAgain,
    /// Waits for something other than the first party does.
    Elsewhere,
    /// Stands until other lanes of its warp move.
    Held,
    Runs,
    /// Works on beyond the first party's instruction, without having run it.
    GoesOn,
    /// The place is the last thing that they did.
    Exited,
}

/// Some of a block's threads, by warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Threads([LaneMask; 32]);

/// A [`Party`] and its place, before any names are looked up.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub party: Party,
    pub block: BlockId,
    pub spot: Spot,
}

impl Rule {
    pub fn kind(self) -> Kind {
        use Rule::*;
        match self {
            SkippedBarrier
            | LanesAtDifferentBarriers
            | WarpsAtDifferentBarriers
            | WarpsAtUnalignedBarriers
            | UnconvergedBarrier
            | CountsDiffer
            | DifferentNumbers => Kind::BarrierDivergence,
            NotInOwnMask | MasksDisagree | MissingLanes | SkippedSync | UnconvergedSync
            | PartialWarp => Kind::WarpSync,
            ShortOfCount
            | EndlessSpin
            | StuckMbarrier(_)
            | LockstepSpin
            | SpinWithBlocksUnstarted(_)
            | Stuck => Kind::Deadlock,
            Limit => Kind::Limit,
        }
    }

    fn severity(self) -> Severity {
        match self {
            Self::Limit => Severity::Note,
            Self::WarpsAtUnalignedBarriers => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

impl Threads {
    pub fn of(warp: u32, lanes: LaneMask) -> Self {
        let mut threads = Self::default();
        threads.add(warp, lanes);
        threads
    }

    pub(super) fn from_fn(lanes_of: impl Fn(u32) -> LaneMask) -> Self {
        Self(std::array::from_fn(|warp| lanes_of(warp as u32)))
    }

    #[inline]
    pub(super) fn add(&mut self, warp: u32, lanes: LaneMask) {
        self.0[warp as usize] |= lanes;
    }

    pub fn lanes(&self, warp: u32) -> LaneMask {
        self.0[warp as usize]
    }

    pub fn warps(&self) -> impl Iterator<Item = u32> {
        (0..32).filter(|&warp| !self.lanes(warp).is_empty())
    }

    /// Their numbers in the block, rising.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..32).flat_map(|warp| self.lanes(warp).iter().map(move |lane| 32 * warp + lane as u32))
    }

    pub fn is_empty(&self) -> bool {
        self.warps().next().is_none()
    }
}

impl Group {
    pub fn new(role: Role, block: BlockId, at: &Standing) -> Self {
        let party = Party {
            role,
            threads: Threads::of(at.warp, at.lanes),
            other_blocks: 0,
            mbarrier: None,
        };
        Self { party, block, spot: (at.pc, at.stack.clone()) }
    }

    /// At an instruction of the kernel's own function.
    pub fn in_kernel(role: Role, block: BlockId, pc: Pc, threads: Threads) -> Self {
        let party = Party { role, threads, other_blocks: 0, mbarrier: None };
        Self { party, block, spot: (pc, CallStack::default()) }
    }

    pub fn site(&self, launch: &Launch) -> Site {
        let id =
            ThreadId { block: self.block, index: self.party.threads.iter().next().unwrap_or(0) };
        Site::new(launch, id, self.spot.0, &self.spot.1)
    }
}

/// `groups` is not empty, and begins with those who wait.
pub(super) fn finding(launch: &Launch, index: usize, rule: Rule, groups: &[Group]) -> Finding {
    let shown = &groups[..groups.len().min(MOST_PARTIES)];
    let mnemonic = launch.kernel.mnemonic(groups[0].spot.0);
    let standoff = Standoff {
        rule,
        opcode: mnemonic.split_inclusive(".sync").next().unwrap_or_default().to_owned(),
        block: launch.block,
        parties: shown.iter().map(|group| group.party.clone()).collect(),
        omitted: groups.len() - shown.len(),
    };
    let sites = shown.iter().map(|group| group.site(launch)).collect();
    let finding = Finding::error(rule.kind(), launch, index, sites, Detail::Standoff(standoff));
    Finding { severity: rule.severity(), ..finding }
}
