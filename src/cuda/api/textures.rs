//! Texture and surface objects. The driver's descriptions are turned into the runtime's, and back.

use super::abi::{self, DriverResource, DriverSampling, Resource, ResourceType, Sampling, flag};
use super::{Call, Handle, Ptr, Result, Status, Table, formats, require};
use crate::machine::texture::{
    AddressMode, Arrangement, Descriptor, Filter, Layout, Sampler, Texture,
};

const ADDRESS_ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u32 = 32;

/// What an object was made from.
#[derive(Clone, Copy)]
pub struct Descriptions(Resource, Sampling);

pub fn declare(table: &mut Table) {
    table.add("cudaCreateTextureObject cuTexObjectCreate", create_texture);
    table.add("cudaCreateSurfaceObject cuSurfObjectCreate", create_surface);
    table.add("cudaDestroyTextureObject cuTexObjectDestroy", destroy);
    table.add("cudaDestroySurfaceObject cuSurfObjectDestroy", destroy);
    table.add("cudaGetTextureObjectResourceDesc cuTexObjectGetResourceDesc", put_resource);
    table.add("cudaGetSurfaceObjectResourceDesc cuSurfObjectGetResourceDesc", put_resource);
    table.add("cudaGetTextureObjectTextureDesc cuTexObjectGetTextureDesc", put_sampling);
}

fn is_linear(kind: u32) -> bool {
    kind == ResourceType::Linear as u32 || kind == ResourceType::Pitch2D as u32
}

fn resource(call: &Call, address: u64) -> Result<Resource> {
    if !call.is_driver() {
        return call.get(Ptr::at(address));
    }
    let DriverResource { kind, memory, format, channels, width, height, pitch, .. } =
        call.get(Ptr::at(address))?;
    let format = is_linear(kind).then(|| call.driver_format(format, channels)).transpose()?;
    let format = format.map(formats::for_runtime).unwrap_or_default();
    Ok(Resource { kind, memory, format, width, height, pitch, ..Resource::default() })
}

fn put_resource(call: &mut Call, out: u64, object: Handle) -> Result {
    let Descriptions(resource, _) = *call.objects.textures.get(object)?;
    if !call.is_driver() {
        return call.put(Ptr::at(out), resource);
    }
    let Resource { kind, memory, format, width, height, pitch, .. } = resource;
    let format = is_linear(kind).then(|| call.runtime_format(format)).transpose()?;
    let (format, channels) =
        format.map_or((0, 0), |format| (formats::for_driver(format), format.channels));
    call.put(
        Ptr::at(out),
        DriverResource { kind, padding: 0, memory, format, channels, width, height, pitch },
    )
}

fn can_be_normalized(layout: &Layout) -> bool {
    !layout.format.channel.is_float() && layout.format.channel.bytes() <= 2
}

fn sampling(call: &Call, address: u64, layout: &Layout) -> Result<Sampling> {
    if !call.is_driver() {
        return call.get(Ptr::at(address));
    }
    let DriverSampling { address, filter, flags, levels, border, .. } =
        call.get(Ptr::at(address))?;
    let has = |flag: u32| u32::from(flags & flag != 0);
    Ok(Sampling {
        address,
        filter,
        normalized_read: (has(flag::TEXTURE_READ_AS_INTEGER) == 0 && can_be_normalized(layout))
            .into(),
        srgb: has(flag::TEXTURE_SRGB),
        border,
        normalized_coords: has(flag::TEXTURE_NORMALIZED_COORDINATES),
        levels,
        exact_trilinear: has(flag::TEXTURE_EXACT_TRILINEAR),
        seamless: has(flag::TEXTURE_SEAMLESS_CUBEMAP),
    })
}

fn put_sampling(call: &mut Call, out: u64, object: Handle) -> Result {
    let Descriptions(_, sampling) = *call.objects.textures.get(object)?;
    if !call.is_driver() {
        return call.put(Ptr::at(out), sampling);
    }
    let Sampling { address, filter, levels, border, .. } = sampling;
    let flags = [
        (sampling.normalized_read == 0, flag::TEXTURE_READ_AS_INTEGER),
        (sampling.normalized_coords != 0, flag::TEXTURE_NORMALIZED_COORDINATES),
        (sampling.exact_trilinear != 0, flag::TEXTURE_EXACT_TRILINEAR),
        (sampling.seamless != 0, flag::TEXTURE_SEAMLESS_CUBEMAP),
    ];
    let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).sum();
    call.put(
        Ptr::at(out),
        DriverSampling { address, filter, flags, levels, border, reserved: [0; 12] },
    )
}

fn layout(call: &Call, resource: &Resource) -> Result<Layout> {
    let kind = ResourceType::from_repr(resource.kind).ok_or(Status::InvalidValue)?;
    if !is_linear(resource.kind) {
        return Ok(call.objects.arrays.get(resource.memory)?.layout);
    }
    let format = call.runtime_format(resource.format)?;
    let narrow = |size: u64| u32::try_from(size).or(Err(Status::InvalidValue));
    let (size, arrangement) = if kind == ResourceType::Linear {
        ([narrow(resource.width / u64::from(format.bytes()))?, 0, 0], Arrangement::Linear)
    } else {
        let pitch = narrow(resource.pitch)?;
        require(pitch.is_multiple_of(PITCH_ALIGNMENT))?;
        ([narrow(resource.width)?, narrow(resource.height)?, 0], Arrangement::Pitched(pitch))
    };
    require(resource.memory.is_multiple_of(ADDRESS_ALIGNMENT))?;
    Ok(Layout { address: resource.memory, format, size, arrangement })
}

fn sampler(sampling: &Sampling) -> Result<Sampler> {
    let filter = |number: u32| {
        [Filter::Point, Filter::Linear].get(number as usize).copied().ok_or(Status::InvalidValue)
    };
    let [x, y, z] = sampling.address.map(|number| match abi::AddressMode::from_repr(number) {
        Some(abi::AddressMode::Wrap) => Ok(AddressMode::Wrap),
        Some(abi::AddressMode::Clamp) => Ok(AddressMode::Clamp),
        Some(abi::AddressMode::Mirror) => Ok(AddressMode::Mirror),
        Some(abi::AddressMode::Border) => Ok(AddressMode::Border),
        None => Err(Status::InvalidValue),
    });
    Ok(Sampler {
        filter: filter(sampling.filter)?,
        address: [x?, y?, z?],
        normalized_coords: sampling.normalized_coords != 0,
        border: sampling.border,
        level_filter: filter(sampling.levels.filter)?,
        level_bias: sampling.levels.bias,
        level_range: sampling.levels.range,
    })
}

fn keep(
    call: &mut Call,
    out: Ptr<Handle>,
    descriptor: Descriptor,
    descriptions: Descriptions,
) -> Result {
    let object = call.gpu.create_descriptor(descriptor)?;
    call.objects.textures.0.insert(object, descriptions);
    call.put(out, object)
}

fn create_texture(
    call: &mut Call,
    out: Ptr<Handle>,
    resource_at: u64,
    sampling_at: u64,
    view: u64,
) -> Result {
    let resource = resource(call, resource_at)?;
    let layout = layout(call, &resource)?;
    let sampling = sampling(call, sampling_at, &layout)?;
    let is_cube = matches!(layout.arrangement, Arrangement::Array { is_cube: true, .. });
    if view != 0 || sampling.srgb != 0 || is_cube && sampling.seamless != 0 {
        return Err(call.unsupported("a texture with a view, sRGB or seamless faces"));
    }
    let (sampler, normalized_read) = (sampler(&sampling)?, sampling.normalized_read != 0);
    Status::InvalidNormSetting.unless(!normalized_read || can_be_normalized(&layout))?;
    let gives_floats = normalized_read || layout.format.channel.is_float();
    Status::InvalidFilterSetting.unless(sampler.filter == Filter::Point || gives_floats)?;
    let texture = Descriptor::Texture(Texture { layout, sampler, normalized_read });
    keep(call, out, texture, Descriptions(resource, sampling))
}

fn create_surface(call: &mut Call, out: Ptr<Handle>, resource_at: u64) -> Result {
    let resource = resource(call, resource_at)?;
    require(resource.kind == ResourceType::Array as u32)?;
    let surface = Descriptor::Surface(layout(call, &resource)?);
    keep(call, out, surface, Descriptions(resource, Sampling::default()))
}

fn destroy(call: &mut Call, object: Handle) -> Result {
    if object != 0 {
        call.gpu.remove_descriptor(object)?;
        call.objects.textures.remove(object)?;
    }
    Ok(())
}
