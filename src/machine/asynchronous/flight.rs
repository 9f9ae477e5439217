//! Operations between their issue and their landing.

use super::{MapElement, Operation};
use crate::alu::matrix::wgmma::{Chunk, Issued};
use crate::lanes::{LaneMask, Row};
use crate::machine::CallStack;
use crate::machine::event::{Region, Resident};
use crate::machine::undefined::{Mark, Trail};
use crate::program::{AtomicOperation, Pc};
use crate::ptx::{Space, Type};

/// Rises through a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperationId(pub u64);

/// A byte of global or shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub region: Region,
    pub offset: u32,
}

impl Spot {
    pub fn space(self) -> Space {
        if matches!(self.region, Region::Shared(_)) { Space::Shared } else { Space::Global }
    }
}

/// Bytes that lie within one aligned stretch of [`Self::MAX_BYTES`] at each end.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub lane: usize,
    pub size: u32,
    /// `None` where the bytes are a fill, or come from registers.
    pub from: Option<Spot>,
    /// `None` for an operand of `wgmma`.
    pub to: Option<Spot>,
}

impl Piece {
    pub const MAX_BYTES: u32 = 16;
}

/// When copies land that no wait has asked for yet. The schedule chooses.
#[derive(Clone, Copy, Debug, Default)]
pub enum Landing {
    #[default]
    Late,
    /// At once, a little later or late, by this seed.
    Random(u64),
    /// And a test of their mbarrier fails until then.
    After { inward: Transit, outward: Transit },
}

/// How long copies to shared memory take, or those to global memory.
#[derive(Clone, Copy, Debug)]
pub struct Transit {
    pub cycles: u32,
    pub bytes_per_cycle: u32,
}

impl Landing {
    const MOST_RANDOM_STEPS: u64 = 1024;

    /// In cycles, or steps where the schedule has no clock.
    pub(in crate::machine) fn delay(self, id: OperationId, bytes: u32, pieces: &[Piece]) -> u64 {
        match self {
            Self::Late => u64::MAX,
            Self::After { inward, outward } => {
                let transit = match pieces.first().and_then(|piece| piece.to) {
                    Some(Spot { region: Region::Allocation(_), .. }) => outward,
                    _ => inward,
                };
                (transit.cycles + bytes / transit.bytes_per_cycle).into()
            }
            Self::Random(seed) => {
                let mut dice = fastrand::Rng::with_seed(seed ^ id.0);
                [0, dice.u64(..Self::MOST_RANDOM_STEPS), u64::MAX][dice.u8(..3) as usize]
            }
        }
    }
}

/// Who started an operation, where and when.
#[derive(Clone, Debug)]
pub struct Issuer {
    pub block: Resident,
    pub warp: u32,
    pub pc: Pc,
    pub stack: CallStack,
    pub step: u64,
}

#[derive(Clone, Debug)]
pub struct Flight {
    pub id: OperationId,
    pub operation: Operation,
    pub issuer: Issuer,
    /// Those whose pieces have not landed.
    pub lanes: LaneMask,
    pub groups: Row,
    pub pieces: Vec<Piece>,
    pub effect: Effect,
    pub signal: Option<Signal>,
    pub due: u64,
    /// A bit for each warp that has tested its mbarrier while it was in flight.
    pub tested_by: u32,
    /// Where its source was uninitialised at its issue, if anywhere.
    pub trail: Option<Trail>,
}

/// What becomes of the pieces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// The bytes of a piece with no source.
    pub fill: [u8; Piece::MAX_BYTES as usize],
    pub reduction: Option<(AtomicOperation, Type)>,
    /// That of a tensor copy.
    pub element: MapElement,
}

/// What a landing tells an mbarrier.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Bytes(Spot, u32),
    /// One for each lane, after all its earlier `cp.async`.
    Arrivals(Spot),
}

impl Signal {
    pub fn barrier(self) -> Spot {
        let (Self::Bytes(barrier, _) | Self::Arrivals(barrier)) = self;
        barrier
    }
}

/// One warp's `wgmma` that no wait of that warp has covered yet.
#[derive(Clone, Debug)]
pub struct Product {
    pub issuer: Issuer,
    pub group: u32,
    pub issued: Issued,
    /// Where each chunk of A and then of B is, unless it is out of bounds.
    pub sources: Vec<Option<Spot>>,
    /// Those chunks, once they have been read.
    pub chunks: Vec<Chunk>,
    /// All ones in their undefined words, and the mark of one such word.
    pub undefined: Option<(Vec<Chunk>, Mark)>,
    /// Whether its sums are in the registers already, because the compiler moved them.
    pub is_delivered: bool,
}
