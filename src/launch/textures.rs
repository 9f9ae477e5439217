//! The `[textures]`, `[surfaces]` and `[samplers]` of a launch file, and their descriptors.

use serde::{Deserialize, Serialize};

use super::symbols::find_symbol;
use super::{ElementType, Number, Setup};
use crate::error::{Error, Result};
use crate::machine::Image;
use crate::machine::texture::{
    AddressMode, Arrangement, Descriptor, Filter, Format, Layout, Sampler, Texture,
};
use crate::program::Program;
use crate::ptx::Type;

/// The keys of all three tables. A surface takes only those that place its texels, and a sampler
/// only the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { buffer = \"x\", channels = 4 }")]
pub struct TexturePlan {
    pub buffer: Option<String>,
    /// That of a channel, where it is not the buffer's.
    #[serde(rename = "type")]
    pub ty: Option<ElementType>,
    pub channels: Option<u32>,
    /// In bytes, as is `pitch`.
    pub offset: Option<u32>,
    /// With none, it is linear memory.
    pub size: Option<Vec<u32>>,
    pub pitch: Option<u32>,
    pub layers: Option<u32>,
    pub cube: Option<bool>,
    pub levels: Option<u32>,
    pub normalized_read: Option<bool>,
    pub normalized_coords: Option<bool>,
    pub filter: Option<Filter>,
    pub address: Option<AddressModes>,
    pub border: Option<[Number; 4]>,
    pub level_filter: Option<Filter>,
    pub level_bias: Option<f32>,
    pub level_range: Option<[f32; 2]>,
    /// The number by which kernels know the object, where their data holds it already.
    pub handle: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected "wrap", "clamp", "mirror", "border" or an array of these"#
)]
pub enum AddressModes {
    All(AddressMode),
    ByAxis(Vec<AddressMode>),
}

impl TexturePlan {
    /// The keys that give this descriptor, whose texels lie at `offset` in `buffer`.
    pub(super) fn of(descriptor: &Descriptor, buffer: String, offset: u32) -> Self {
        let mut plan = Self { buffer: Some(buffer), offset: Some(offset), ..Self::default() };
        if let Some(&Layout { format, size, arrangement, .. }) = descriptor.layout() {
            plan.ty = ElementType::ALL.into_iter().find(|ty| ty.ptx_type() == format.channel);
            plan.channels = Some(format.channels);
            plan.size = Some(size.into_iter().take_while(|&side| side > 0).collect());
            match arrangement {
                Arrangement::Linear => plan.size = None,
                Arrangement::Pitched(pitch) => plan.pitch = Some(pitch),
                Arrangement::Array { layers, is_cube, levels } => {
                    (plan.layers, plan.cube, plan.levels) =
                        (Some(layers), Some(is_cube), Some(levels));
                }
            }
        }
        let Descriptor::Texture(Texture { layout, sampler, normalized_read }) = *descriptor else {
            return plan;
        };
        let number = |bits| match normalized_read || layout.format.channel.is_float() {
            true => Number::Float(f32::from_bits(bits).into()),
            false => Number::Integer((bits as i32).into()),
        };
        Self {
            normalized_read: Some(normalized_read),
            normalized_coords: Some(sampler.normalized_coords),
            filter: Some(sampler.filter),
            address: Some(AddressModes::ByAxis(sampler.address.into())),
            border: Some(sampler.border.map(number)),
            level_filter: Some(sampler.level_filter),
            level_bias: Some(sampler.level_bias),
            level_range: Some(sampler.level_range),
            ..plan
        }
    }

    /// Binds the module's reference of that name and type, or else makes an object. Gives the handle.
    pub(super) fn install(
        &self,
        name: &str,
        ty: Type,
        (program, image): (&Program, &Image),
        setup: &mut Setup,
    ) -> Result<u64> {
        let globals = program.globals().iter().zip(&image.globals);
        let references: Vec<_> = globals.filter(|(global, _)| global.ty == ty).collect();
        let symbols: Vec<&str> = references.iter().map(|(global, _)| &*global.name).collect();
        let reference = find_symbol(name, "reference", &symbols).ok().map(|at| references[at]);
        let sampler = match reference {
            Some((global, _)) => Sampler::declared(program, global)?,
            None => Sampler { normalized_coords: ty == Type::SamplerRef, ..Sampler::default() },
        };
        let descriptor = self.descriptor(ty, sampler, setup)?;
        let (descriptors, memory) = (&mut setup.device.descriptors, &setup.device.memory);
        match reference.map(|(_, &id)| memory[id].base).or(self.handle) {
            Some(address) => descriptors.bind(address, descriptor, memory).map(|()| address),
            None => descriptors.create(descriptor, memory),
        }
    }

    fn descriptor(&self, ty: Type, declared: Sampler, setup: &Setup) -> Result<Descriptor> {
        let (placing, sampling) = self.split();
        match ty {
            Type::SurfRef if sampling != Self::default() || self.normalized_read.is_some() => {
                Err(Error::new("a surface is not sampled; keys such as `filter` are for textures"))
            }
            Type::SurfRef => self.layout(setup).map(Descriptor::Surface),
            Type::SamplerRef if placing != Self::default() => {
                Err(Error::new("a sampler has no texels; keys such as `buffer` are for textures"))
            }
            Type::SamplerRef => self.sampler(declared, ElementType::F32).map(Descriptor::Sampler),
            _ => {
                let (layout, normalized_read) =
                    (self.layout(setup)?, self.normalized_read == Some(true));
                let gives_floats = normalized_read || layout.format.channel.is_float();
                let border = if gives_floats { ElementType::F32 } else { ElementType::I32 };
                let sampler = self.sampler(declared, border)?;
                Ok(Descriptor::Texture(Texture { layout, sampler, normalized_read }))
            }
        }
    }

    /// The keys about texels, and those about sampling.
    fn split(&self) -> (Self, Self) {
        let mut placing = self.clone();
        let sampling = Self {
            normalized_coords: placing.normalized_coords.take(),
            filter: placing.filter.take(),
            address: placing.address.take(),
            border: placing.border.take(),
            level_filter: placing.level_filter.take(),
            level_bias: placing.level_bias.take(),
            level_range: placing.level_range.take(),
            ..Self::default()
        };
        (placing, sampling)
    }

    fn layout(&self, setup: &Setup) -> Result<Layout> {
        let name = self.buffer.as_ref().ok_or_else(|| Error::new("`buffer` is missing"))?;
        let buffer = setup.buffer(name)?;
        let allocation = &setup.device.memory[buffer.allocation];
        let channel = self.ty.unwrap_or(buffer.ty).ptx_type();
        let format = Format { channel, channels: self.channels.unwrap_or(1) };
        format.check()?;
        let offset = self.offset.unwrap_or(0);
        let size = match self.size.as_deref() {
            None => [allocation.size.saturating_sub(offset) / format.bytes(), 0, 0],
            Some(sides) if (1..=3).contains(&sides.len()) && !sides.contains(&0) => {
                std::array::from_fn(|axis| sides.get(axis).copied().unwrap_or(0))
            }
            Some(_) => return Err(Error::new("`size` has 1 to 3 sides, and none of them is 0")),
        };
        let address = allocation.base + u64::from(offset);
        Ok(Layout { address, format, size, arrangement: self.arrangement()? })
    }

    fn arrangement(&self) -> Result<Arrangement> {
        let is_plain = self.layers.is_none() && self.cube.is_none() && self.levels.is_none();
        match (&self.size, self.pitch) {
            (None, None) if is_plain => Ok(Arrangement::Linear),
            (None, _) => Err(Error::new("`size` is missing")),
            (Some(_), Some(pitch)) if is_plain => Ok(Arrangement::Pitched(pitch)),
            (Some(_), Some(_)) => Err(Error::new("pitched memory has no layers, faces or levels")),
            (Some(_), None) => Ok(Arrangement::Array {
                layers: self.layers.unwrap_or(0),
                is_cube: self.cube == Some(true),
                levels: self.levels.unwrap_or(1),
            }),
        }
    }

    fn sampler(&self, mut sampler: Sampler, border: ElementType) -> Result<Sampler> {
        match &self.address {
            None => {}
            Some(AddressModes::All(mode)) => sampler.address = [*mode; 3],
            Some(AddressModes::ByAxis(modes)) => (sampler.address.get_mut(..modes.len()))
                .ok_or_else(|| Error::new("`address` has at most 3 modes"))?
                .copy_from_slice(modes),
        }
        for (bits, &number) in sampler.border.iter_mut().zip(self.border.iter().flatten()) {
            *bits = border.encode(number)? as u32;
        }
        Ok(Sampler {
            filter: self.filter.unwrap_or(sampler.filter),
            normalized_coords: self.normalized_coords.unwrap_or(sampler.normalized_coords),
            level_filter: self.level_filter.unwrap_or(sampler.level_filter),
            level_bias: self.level_bias.unwrap_or(sampler.level_bias),
            level_range: self.level_range.unwrap_or(sampler.level_range),
            ..sampler
        })
    }
}
