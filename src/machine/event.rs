//! What the machine tells its observers. Each event is one warp instruction, not one thread's.

use std::sync::Arc;

use super::memory::{AllocationId, Contents, Memory};
use super::undefined::{Undefined, Use};
use super::{CallStack, Common, Launch, Status, Warp, asynchronous};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::{LaneMask, Registers, Row};
use crate::program::{AccessKind, Fence, Pc, Semantics, VariableId};
use crate::ptx::Space;

/// Watches a run without changing it.
#[allow(unused_variables)]
pub trait Observer {
    /// Asked once per launch.
    fn interests(&self) -> Interests {
        Interests::default()
    }
    /// Everything in earlier launches is ordered before it. `index` counts launches from 0.
    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {}
    /// `unfinished` is empty when the launch completed.
    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {}
    fn block_started(&mut self, block: Resident) {}
    fn block_ended(&mut self, block: Resident) {}

    /// Just before [`Self::instruction`]. `by.lanes` are at it, whether or not they pass the guard.
    fn stepping(&mut self, by: &Actor, warp: &Warp, block: &Common) {}
    /// Before each instruction, with [`Interests::instructions`]. `by.lanes` passed the guard.
    fn instruction(&mut self, by: &Actor, registers: &Registers) {}
    /// The lanes that were in bounds and aligned; the others are a [`Fault`].
    fn access(&mut self, by: &Actor, access: &Access) {}
    /// The weak reads of this block that it can do without, until it next hears of anything.
    fn unheard_reads(&self, block: Resident) -> UnheardReads {
        UnheardReads::default()
    }
    /// Before the access of such an atomic, with [`Interests::deferrables`].
    fn deferrable(&mut self, update: &super::Update) {}
    fn fence(&mut self, by: &Actor, fence: Fence) {}
    fn asynchronous(&mut self, by: &Actor, event: &asynchronous::Event) {}
    /// With [`Interests::deliveries`]. `by` is the lane that issued it, at the present step.
    fn delivered(&mut self, by: &Actor, delivery: &asynchronous::Delivery) {}
    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {}
    fn barrier_released(&mut self, block: Resident, release: &Release) {}
    /// `by` is the last group of lanes to arrive.
    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {}
    /// `last_work` is the last instruction of the kernel's own function that these lanes ran while
    /// they still had more to do than to exit: a branch, a call or a memory operation.
    fn exited(&mut self, by: &Actor, last_work: Option<Pc>) {}
    /// `by` is one lane.
    fn printed(&mut self, by: &Actor, text: &str) {}
    /// `by` is the lanes at fault.
    fn fault(&mut self, by: &Actor, fault: &Fault) {}
}

/// The events and bookkeeping that cost time, and so happen only on request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interests {
    pub instructions: bool,
    /// Accesses to global and shared memory.
    pub accesses: bool,
    /// Accesses to local, constant and parameter memory, which cannot race.
    pub private_accesses: bool,
    /// What asynchronous instructions read and write, which is no part of `accesses`.
    pub deliveries: bool,
    pub definedness: bool,
    pub deferrables: bool,
}

/// Reads that cannot race, and so need not be told to an observer that only looks for races.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnheardReads {
    /// Those of allocations that the launch cannot write.
    pub unwritten: bool,
    /// Those of the block's own shared memory.
    pub shared: bool,
}

impl Interests {
    #[inline(always)]
    pub fn wants_accesses_to(&self, space: Space) -> bool {
        match space {
            Space::Global | Space::Shared => self.accesses,
            Space::Local | Space::Const | Space::Param => self.private_accesses,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            instructions: self.instructions || other.instructions,
            accesses: self.accesses || other.accesses,
            private_accesses: self.private_accesses || other.private_accesses,
            deliveries: self.deliveries || other.deliveries,
            definedness: self.definedness || other.definedness,
            deferrables: self.deferrables || other.deferrables,
        }
    }
}

/// A block that has started and not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resident {
    pub id: BlockId,
    /// A small index for per-block state, which a later block takes over.
    pub seat: usize,
}

/// Some lanes of one warp, running one instruction.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    pub block: Resident,
    /// Within the block.
    pub warp: u32,
    pub lanes: LaneMask,
    pub pc: Pc,
    pub stack: &'a CallStack,
    /// How many warp instructions the whole run had executed before this one.
    pub step: u64,
    /// Under the timed schedule. It never falls within a warp, but warps run ahead of each other.
    pub cycle: Option<u64>,
}

impl Actor<'_> {
    pub fn thread(&self, lane: usize) -> ThreadId {
        ThreadId::new(self.block.id, self.warp, lane)
    }

    pub fn standing(&self) -> Standing {
        Standing { warp: self.warp, lanes: self.lanes, pc: self.pc, stack: self.stack.clone() }
    }
}

/// Some lanes of one warp, and where they are in the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub warp: u32,
    pub lanes: LaneMask,
    pub pc: Pc,
    pub stack: CallStack,
}

/// Memory in which an offset names a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    Allocation(AllocationId),
    /// Offsets are shared-memory addresses; see [`Launch::shared_variable_at`].
    Shared(Resident),
    /// Each lane's own stack.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// All active lanes have one offset.
    Uniform,
    /// Each lane's offset is `size` more than that of the lane before, and the active lanes are one
    /// unbroken run.
    Contiguous,
    Scattered,
}

/// An instruction whose lanes reach several regions gives one of these for each.
pub struct Access<'a> {
    pub kind: AccessKind,
    pub semantics: Semantics,
    pub region: Region,
    /// Multiples of `size`, in the actor's lanes.
    pub offsets: &'a Row,
    pub pattern: Pattern,
    /// Bytes per lane, for the whole of a vector: a power of two up to 32.
    pub size: u32,
    /// What was read, as little-endian words. Empty for a write.
    pub loaded: &'a [Row],
    /// What is written. Empty for a read. The lanes of an atomic take turns, lowest first.
    pub stored: &'a [Row],
    /// The actor's lanes, less those whose compare-and-swap failed; none for a read.
    pub writers: LaneMask,
    /// The region before a write, but after an atomic.
    pub contents: Contents<'a>,
}

/// Some lanes reaching a block barrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub at: Standing,
    pub barrier: u8,
    pub thread_count: Option<u32>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// `bar` and `barrier.aligned`, which the whole warp must run together.
    pub aligned: bool,
    /// On a lockstep machine, the live lanes of the warp that these stand in for.
    pub absent: Vec<Standing>,
}

pub struct Release<'a> {
    pub arrivals: &'a [Arrival],
    /// Whether every thread that has not exited waited here.
    pub whole_block: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RendezvousKind {
    /// `bar.warp.sync`, the only one that orders memory.
    WarpBarrier,
    Shuffle,
    Vote,
    Match,
    Reduce,
    Elect,
    /// `mma`, `ldmatrix` and the like, which name the whole warp.
    Matrix,
}

/// Lanes with one member mask passing a `.sync` instruction.
pub struct Rendezvous<'a> {
    pub kind: RendezvousKind,
    /// The mask, less the lanes that a partial warp never had.
    pub named: LaneMask,
    pub present: LaneMask,
    /// The other lanes that came, where they ran another copy of the instruction.
    pub partners: &'a [Standing],
    /// Named lanes that are live and can never come. Hardware would hang or give garbage; the run
    /// goes on without them. Named lanes that are neither here nor present have exited.
    pub missing: &'a [Standing],
}

/// What an address was meant to stay inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Allocation(AllocationId),
    /// A shared or local variable.
    Variable(VariableId),
}

/// The first faulting lane's access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    pub kind: AccessKind,
    pub space: Space,
    pub address: u64,
    pub size: u32,
    /// `None` for a null or wild pointer.
    pub within: Option<Within>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Within {
    pub object: Object,
    pub object_size: u32,
    /// From the object's start.
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A read gives zero and a write is dropped, as for the next three.
    OutOfBounds(BadAccess),
    Misaligned(BadAccess),
    UseAfterFree(BadAccess),
    /// A write to constant or parameter memory.
    ReadOnly(BadAccess),
    /// `access` is at the nearest texel. Both arrays hold x in bytes, y, z and the layer.
    OutsideSurface {
        access: BadAccess,
        at: [i64; 4],
        extent: [i64; 4],
    },
    /// `free` of what is freed already (`Some`), or of what `malloc` never returned.
    BadFree {
        address: u64,
        freed: Option<AllocationId>,
    },
    /// The lanes run a `.sync` instruction with a mask that leaves them out.
    NotInOwnMask {
        mask: LaneMask,
    },
    /// Lanes at one instruction name masks that overlap and differ.
    MasksDisagree {
        mask: LaneMask,
        other_lane: usize,
        other_mask: LaneMask,
    },
    /// A value that nothing defined has come to matter.
    Undefined {
        source: Arc<Undefined>,
        used: Use,
    },
    Breach(asynchronous::Breach),
    /// The lanes end, as for the next.
    Assertion {
        expression: String,
        file: String,
        line: u32,
        function: String,
    },
    Trap,
}

/// Lanes that had not exited when a launch stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfinished {
    pub block: Resident,
    pub at: Standing,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// In a loop that only a change to memory can end. The place is the read that it polls with,
    /// where that is known, else the loop's branch.
    Spinning {
        polls: Option<(Region, u32)>,
    },
    AtBarrier {
        barrier: u8,
        arrived: u32,
        expected: u32,
    },
    /// Spinning on a test of an mbarrier.
    AtMbarrier {
        at: asynchronous::Spot,
        state: asynchronous::Mbarrier,
    },
    /// Waiting for the rest of the cluster, or of the warpgroup.
    Gated,
    AtRendezvous {
        named: LaneMask,
    },
    /// Waiting for, or on a lockstep machine held back by, other lanes of its warp.
    Diverged,
}
