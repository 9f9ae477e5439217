//! Decoded texture and surface instructions.

use super::{Atomic, Elements};
use crate::lanes::Slot;
use crate::lanes::ops::Register;
use crate::ptx::Type;

pub struct TextureInstruction {
    /// Holds an object's handle, or the address of a reference.
    pub handle: Register,
    pub operation: TextureOperation,
}

impl TextureInstruction {
    /// The rows that decide which texels it touches.
    pub fn address_slots(&self) -> impl Iterator<Item = Slot> + Clone {
        let at = match &self.operation {
            TextureOperation::Fetch(Fetch { at, .. })
            | TextureOperation::Surface(SurfaceAccess { at, .. }) => Some(at),
            _ => None,
        };
        let coordinates = at.into_iter().flat_map(|at| at.position.into_iter().chain([at.layer]));
        coordinates.chain([self.handle.slot])
    }
}

pub enum TextureOperation {
    Fetch(Fetch),
    Surface(SurfaceAccess),
    Query { to: Slot, attribute: Attribute, level: Option<Slot> },
    IsType { to: Slot, ty: Type },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    Line,
    Plane,
    Volume,
    Cube,
}

impl Geometry {
    pub fn coordinate_count(self) -> usize {
        match self {
            Self::Line => 1,
            Self::Plane => 2,
            Self::Volume | Self::Cube => 3,
        }
    }
}

/// Those that the geometry lacks are zero.
pub struct Coordinates {
    pub geometry: Geometry,
    pub layer: Slot,
    pub position: [Slot; 3],
}

/// `tex` and `tld4`.
pub struct Fetch {
    pub sampler: Option<Register>,
    pub at: Coordinates,
    /// Whether the position and the level count texels, and so bypass the sampler.
    pub is_integer: bool,
    pub detail: Detail<Slot>,
    pub offsets: [Slot; 3],
    /// The channel that `tld4` takes from each of four texels.
    pub gathers: Option<usize>,
    pub result: Elements,
    pub is_resident: Option<Slot>,
}

/// How a fetch chooses among the levels of a mipmap.
#[derive(Clone, Copy, Debug)]
pub enum Detail<T> {
    Base,
    Level(T),
    /// How the position changes along x and along y.
    Gradients([[T; 3]; 2]),
}

/// `suld`, `sust` and `sured`.
pub struct SurfaceAccess {
    pub at: Coordinates,
    /// The `.p` forms, whose x counts samples instead of bytes.
    pub is_formatted: bool,
    pub outside: Outside,
    pub operation: SurfaceOperation,
}

pub enum SurfaceOperation {
    Load(Elements),
    Store(Elements),
    /// Both go through the same spare rows. The surface's format chooses between them.
    Reduce {
        unsigned: Box<Atomic>,
        signed: Box<Atomic>,
    },
}

/// What becomes of an access beyond a surface's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    Trap,
    Clamp,
    Zero,
}

/// What `txq` and `suq` ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Size(usize),
    Layers,
    Levels,
    Samples,
    ChannelType,
    ChannelOrder,
    IsLinearMemory,
    NormalizedCoordinates,
    ForceUnnormalized,
    Filter,
    AddressMode(usize),
}
