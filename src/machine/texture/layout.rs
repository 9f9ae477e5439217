//! Where the texels of a texture or surface lie.

use super::Format;
use crate::error::{Error, Result};
use crate::machine::Memory;

const CUBE_FACES: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// That of the first texel, in global memory.
    pub address: u64,
    pub format: Format,
    /// In texels, with 0 for each dimension that it lacks.
    pub size: [u32; 3],
    pub arrangement: Arrangement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// Only integer coordinates reach it.
    Linear,
    /// Rows that start this many bytes apart.
    Pitched(u32),
    /// Dense rows, then slices or a cube's faces, then layers, then levels from the largest.
    Array {
        /// 0 where it is not layered.
        layers: u32,
        is_cube: bool,
        levels: u32,
    },
}

/// One level of a mipmap, or all of any other texture.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub address: u64,
    /// No side is 0.
    pub size: [u32; 3],
    pub texel_bytes: u32,
    pub pitch: u64,
    /// The layers, or the faces of all layers.
    pub images: u32,
}

impl Level {
    fn bytes(&self) -> u64 {
        let rows = [self.size[1], self.size[2], self.images];
        rows.into_iter().fold(self.pitch, |bytes, count| bytes.saturating_mul(count.into()))
    }

    pub fn row_bytes(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.texel_bytes)
    }

    pub fn row_address(&self, image: u32, y: u32, z: u32) -> u64 {
        let slice = u64::from(image) * u64::from(self.size[2]) + u64::from(z);
        self.address + (slice * u64::from(self.size[1]) + u64::from(y)) * self.pitch
    }

    /// `None` outside the level.
    pub fn texel_address(&self, image: u32, [x, y, z]: [u32; 3]) -> Option<u64> {
        (image < self.images && x < self.size[0] && y < self.size[1] && z < self.size[2])
            .then(|| self.row_address(image, y, z) + u64::from(x) * u64::from(self.texel_bytes))
    }
}

impl Layout {
    pub fn layers(&self) -> u32 {
        match self.arrangement {
            Arrangement::Array { layers, .. } => layers,
            _ => 0,
        }
    }

    pub fn levels(&self) -> u32 {
        match self.arrangement {
            Arrangement::Array { levels, .. } => levels,
            _ => 1,
        }
    }

    pub(super) fn faces(&self) -> u32 {
        match self.arrangement {
            Arrangement::Array { is_cube: true, .. } => CUBE_FACES,
            _ => 1,
        }
    }

    /// `index` is less than the number of levels.
    pub fn level(&self, index: u32) -> Level {
        let unplaced = |index: u32| {
            let (size, texel_bytes) = (self.size.map(|s| (s >> index).max(1)), self.format.bytes());
            let pitch = match self.arrangement {
                Arrangement::Pitched(pitch) => pitch.into(),
                _ => u64::from(size[0]) * u64::from(texel_bytes),
            };
            let images = self.layers().max(1).saturating_mul(self.faces());
            Level { address: 0, size, texel_bytes, pitch, images }
        };
        let before = (0..index).map(|earlier| unplaced(earlier).bytes());
        Level { address: before.fold(self.address, u64::saturating_add), ..unplaced(index) }
    }

    /// From the first texel to the end of the last. There must be a level.
    pub fn bytes(&self) -> u64 {
        let last = self.level(self.levels() - 1);
        let padding = last.pitch.saturating_sub(last.row_bytes());
        (last.address - self.address).saturating_add(last.bytes()) - padding
    }

    pub(super) fn check(&self, memory: &Memory) -> Result<()> {
        self.format.check()?;
        self.check_shape().map_err(Error::new)?;
        let allocation = memory.find(self.address).map(|id| &memory[id]);
        let allocation = allocation.ok_or_else(|| Error::new("it is not in device memory"))?;
        let offset = self.address.wrapping_sub(allocation.base);
        let (room, needed) = (u64::from(allocation.size).saturating_sub(offset), self.bytes());
        if needed > room {
            let name = &allocation.description.name;
            return Err(Error::new(format!(
                "its texels take {needed} bytes, and `{name}` has {room}"
            )));
        }
        Ok(())
    }

    fn check_shape(&self) -> Result<(), String> {
        let ([width, height, depth], texel) = (self.size, u64::from(self.format.bytes()));
        let most_levels = width.max(height).max(depth).max(1).ilog2() + 1;
        if width == 0 || height == 0 && depth > 0 {
            return Err("it has no texels".into());
        }
        if !self.address.is_multiple_of(texel) {
            return Err(format!("it must start at a multiple of a texel's {texel} bytes"));
        }
        if !(1..=most_levels).contains(&self.levels()) {
            return Err(format!("this size allows 1 to {most_levels} levels"));
        }
        let base = self.level(0);
        match self.arrangement {
            Arrangement::Pitched(_) if height == 0 || depth > 0 => {
                Err("pitched memory has a width and a height".into())
            }
            _ if base.pitch < base.row_bytes() || !base.pitch.is_multiple_of(texel) => {
                Err(format!(
                    "the pitch must be a multiple of {texel} bytes, and at least {}",
                    base.row_bytes()
                ))
            }
            Arrangement::Array { is_cube: true, .. } if width != height || depth > 0 => {
                Err("the faces of a cube are square".into())
            }
            _ if self.layers() > 0 && depth > 0 => Err("a 3-D array has no layers".into()),
            _ => Ok(()),
        }
    }
}
