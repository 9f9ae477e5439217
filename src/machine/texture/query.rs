//! The answers of `txq` and `suq`.

use super::{AddressMode, Arrangement, Descriptor, Filter, Format, Layout, Sampler};
use crate::program::texture::Attribute;
use crate::ptx::Type;

impl Descriptor {
    /// `None` where this kind of descriptor has no such attribute.
    pub(in crate::machine) fn attribute(&self, attribute: Attribute, level: u32) -> Option<u32> {
        match self {
            Self::Texture(texture) => {
                of_layout(&texture.layout, attribute, level, texture.normalized_read)
                    .or(of_sampler(&texture.sampler, attribute))
            }
            Self::Surface(layout) => of_layout(layout, attribute, level, false),
            Self::Sampler(sampler) => of_sampler(sampler, attribute),
        }
    }
}

fn of_layout(layout: &Layout, attribute: Attribute, level: u32, normalized: bool) -> Option<u32> {
    Some(match attribute {
        Attribute::Size(_) if level >= layout.levels() => 0,
        Attribute::Size(1) if layout.arrangement == Arrangement::Linear => 0,
        Attribute::Size(2) if layout.size[2] == 0 => layout.layers(),
        Attribute::Size(axis) => layout.level(level).size[axis],
        Attribute::Layers => layout.layers(),
        Attribute::Levels => layout.levels(),
        Attribute::Samples => 0,
        Attribute::ChannelType => opencl_type(layout.format, normalized),
        // `CL_R`, `CL_RG` and `CL_RGBA`.
        Attribute::ChannelOrder => {
            [0x10b0, 0x10b2, 0x10b5][layout.format.channels.ilog2() as usize]
        }
        Attribute::IsLinearMemory => {
            (!matches!(layout.arrangement, Arrangement::Array { .. })).into()
        }
        _ => return None,
    })
}

/// OpenCL is the only language that gives these a number (ISA 5.3.3).
fn opencl_type(format: Format, normalized: bool) -> u32 {
    let first = match format.channel {
        Type::F16 => return 0x10dd,
        Type::F32 => return 0x10de,
        ty if ty.is_signed() && normalized => 0x10d0,
        _ if normalized => 0x10d2,
        ty if ty.is_signed() => 0x10d7,
        _ => 0x10da,
    };
    first + format.channel.bytes().ilog2()
}

fn of_sampler(sampler: &Sampler, attribute: Attribute) -> Option<u32> {
    Some(match attribute {
        Attribute::NormalizedCoordinates => sampler.normalized_coords.into(),
        Attribute::ForceUnnormalized => (!sampler.normalized_coords).into(),
        Attribute::Filter => (sampler.filter == Filter::Linear).into(),
        Attribute::AddressMode(axis) => match sampler.address[axis] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Clamp => 3,
            AddressMode::Border => 4,
        },
        _ => return None,
    })
}
