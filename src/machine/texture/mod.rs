//! Textures and surfaces: what describes them, and the arithmetic of the texture unit.
//!
//! The manual leaves that arithmetic open, so it follows recordings from an H100. An array is an
//! ordinary allocation with dense rows, which lets the checkers see every texel access.

mod filter;
mod footprint;
mod format;
mod layout;
mod query;
mod sampler;

use std::collections::BTreeMap;

pub(super) use filter::filter;
pub(super) use footprint::{Request, Taps};
pub use format::{Format, Texel};
pub use layout::{Arrangement, Layout};
pub use sampler::{AddressMode, Filter, Sampler};

use super::Memory;
use crate::error::{Error, Result};
use crate::ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texture {
    pub layout: Layout,
    pub sampler: Sampler,
    /// Whether integers are read as floats from 0 or -1 to 1.
    pub normalized_read: bool,
}

/// What a handle or a reference stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Descriptor {
    Texture(Texture),
    Surface(Layout),
    Sampler(Sampler),
}

/// A device's descriptors. An object has a small handle, and a reference's handle is its address.
#[derive(Clone, Debug, Default)]
pub struct Descriptors {
    by_handle: BTreeMap<u64, Descriptor>,
    created: u64,
}

impl Descriptors {
    /// Gives the handle of a new object. No handle is zero or is used twice.
    pub fn create(&mut self, descriptor: Descriptor, memory: &Memory) -> Result<u64> {
        self.bind(self.created + 1, descriptor, memory)?;
        self.created += 1;
        Ok(self.created)
    }

    /// Binds the `.texref`, `.surfref` or `.samplerref` variable at an address.
    pub fn bind(&mut self, reference: u64, descriptor: Descriptor, memory: &Memory) -> Result<()> {
        descriptor.check(memory)?;
        self.by_handle.insert(reference, descriptor);
        Ok(())
    }

    /// Destroys an object, or unbinds a reference.
    pub fn remove(&mut self, handle: u64) -> Option<Descriptor> {
        self.by_handle.remove(&handle)
    }

    pub fn was_destroyed(&self, handle: u64) -> bool {
        (1..=self.created).contains(&handle) && !self.by_handle.contains_key(&handle)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Descriptor)> {
        self.by_handle.iter().map(|(&handle, descriptor)| (handle, descriptor))
    }

    pub fn get(&self, handle: u64) -> Option<&Descriptor> {
        self.by_handle.get(&handle)
    }
}

impl Descriptor {
    pub fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Texture(Texture { layout, .. }) | Self::Surface(layout) => Some(layout),
            Self::Sampler(_) => None,
        }
    }

    /// The type of a reference to it.
    pub fn ty(&self) -> Type {
        match self {
            Self::Texture(_) => Type::TexRef,
            Self::Surface(_) => Type::SurfRef,
            Self::Sampler(_) => Type::SamplerRef,
        }
    }

    fn check(&self, memory: &Memory) -> Result<()> {
        match self {
            Self::Texture(texture) => texture.check(memory),
            Self::Surface(layout) => layout.check(memory),
            Self::Sampler(_) => Ok(()),
        }
    }
}

impl Texture {
    fn check(&self, memory: &Memory) -> Result<()> {
        self.layout.check(memory)?;
        let channel = self.layout.format.channel;
        if self.normalized_read && (channel.is_float() || channel.bytes() > 2) {
            return Err(Error::new("only 8-bit and 16-bit integers can be read normalised"));
        }
        if self.sampler.filter == Filter::Linear && !self.gives_floats() {
            return Err(Error::new("linear filtering needs floats, or integers read normalised"));
        }
        Ok(())
    }

    fn gives_floats(&self) -> bool {
        self.normalized_read || self.layout.format.channel.is_float()
    }

    /// The texture as a separate sampler shows it, which can only turn normalised coordinates off.
    pub(super) fn sampled_by(self, mut sampler: Sampler) -> Self {
        sampler.normalized_coords &= self.sampler.normalized_coords;
        Self { sampler, ..self }
    }

    /// What a fetch returns for a texel that it does not filter.
    pub(super) fn returned(&self, texel: Texel) -> [u32; 4] {
        texel.map(|stored| self.layout.format.widened(stored, self.normalized_read))
    }

    pub(super) fn border(&self) -> Texel {
        self.layout.format.border(self.sampler.border, self.normalized_read)
    }
}
