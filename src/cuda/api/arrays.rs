//! Arrays and mipmaps, which are device memory with dense rows.

use super::abi::{ArrayDescriptor, ArrayDescriptor3d, ChannelFormat, Extent, PitchedPtr, flag};
use super::arguments::Returned;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, Value, formats, require};
use crate::cuda::gpu::Release;
use crate::machine::texture::{Arrangement, Format, Layout};

const ALL_FLAGS: u32 =
    flag::ARRAY_LAYERED | flag::ARRAY_SURFACE | flag::ARRAY_CUBEMAP | flag::ARRAY_GATHER;
const MOST_TEXELS: [u64; 3] = [131_072, 65_536, 32_768];
const CUBE_FACES: u64 = 6;

#[derive(Clone)]
pub struct Array {
    pub layout: Layout,
    /// As it was asked for: the depth counts layers and faces too.
    extent: Extent,
    flags: u32,
    /// A mipmap's levels, each an array in its memory.
    levels: Vec<Handle>,
}

impl Array {
    /// As linear memory, and the number of its slices.
    pub fn rows(&self) -> (PitchedPtr, u64) {
        let level = self.layout.level(0);
        let (address, pitch, height) = (level.address, level.pitch, level.size[1].into());
        (
            PitchedPtr { address, pitch, width: pitch, height },
            u64::from(level.size[2] * level.images),
        )
    }

    fn level(&self, index: u32) -> Self {
        let shrunk = |side: u32| if side == 0 { 0 } else { (side >> index).max(1) };
        let (mut layout, size) = (self.layout, self.layout.size.map(shrunk));
        (layout.address, layout.size) = (self.layout.level(index).address, size);
        if let Arrangement::Array { levels, .. } = &mut layout.arrangement {
            *levels = 1;
        }
        let depth = if size[2] == 0 { self.extent.depth } else { size[2].into() };
        let extent = Extent { width: size[0].into(), height: size[1].into(), depth };
        Self { layout, extent, flags: self.flags, levels: Vec::new() }
    }
}

pub fn declare(table: &mut Table) {
    table.add("cudaMallocArray", create_flat);
    table.add("cudaMallocMipmappedArray", create_in_runtime).short("cudaMalloc3DArray");
    table.add("cuArrayCreate_v2", create_flat_in_driver);
    table.add("cuMipmappedArrayCreate", create_in_driver).short("cuArray3DCreate_v2");
    table.add(
        "cudaFreeArray cudaFreeMipmappedArray cuArrayDestroy cuMipmappedArrayDestroy",
        destroy,
    );
    table.add("cudaGetMipmappedArrayLevel cuMipmappedArrayGetLevel", level);
    table.add("cudaArrayGetInfo", information);
    table.add("cudaGetChannelDesc", format);
    table.add("cuArrayGetDescriptor_v2", flat_descriptor);
    table.add("cuArray3DGetDescriptor_v2", descriptor);
    table.needs = Needs::Nothing;
    table.add("cudaCreateChannelDesc", make_format);
}

fn layout(format: Format, extent: Extent, flags: u32, levels: u32) -> Result<Layout> {
    let Extent { width, height, depth } = extent;
    let (is_layered, is_cube) =
        (flags & flag::ARRAY_LAYERED != 0, flags & flag::ARRAY_CUBEMAP != 0);
    require(
        width > 0
            && [width, height, depth].iter().zip(MOST_TEXELS).all(|(&side, most)| side <= most),
    )?;
    require(
        flags & !ALL_FLAGS == 0 && if is_layered { depth > 0 } else { height > 0 || depth == 0 },
    )?;
    require(
        !is_cube
            || width == height && depth % CUBE_FACES == 0 && (is_layered || depth == CUBE_FACES),
    )?;
    let layers = if is_layered { depth / if is_cube { CUBE_FACES } else { 1 } } else { 0 } as u32;
    let size =
        [width, height, if is_layered || is_cube { 0 } else { depth }].map(|side| side as u32);
    let levels = levels.clamp(1, size[0].max(size[1]).max(size[2]).ilog2() + 1);
    Ok(Layout {
        address: 0,
        format,
        size,
        arrangement: Arrangement::Array { layers, is_cube, levels },
    })
}

fn create(
    call: &mut Call,
    out: Ptr<Handle>,
    format: Format,
    extent: Extent,
    flags: u32,
    levels: Option<u32>,
) -> Result {
    call.put(out, 0).and(call.refuse_if_unsafe())?;
    let mut layout = layout(format, extent, flags, levels.unwrap_or(1))?;
    layout.address = call.gpu.allocate_array(layout.bytes())?;
    call.own(layout.address)?;
    let mut array = Array { layout, extent, flags, levels: Vec::new() };
    if levels.is_some() {
        array.levels =
            (0..layout.levels()).map(|at| call.objects.arrays.add(array.level(at))).collect();
    }
    let handle = call.objects.arrays.add(array);
    call.put(out, handle)
}

fn create_in_runtime(
    call: &mut Call,
    out: Ptr<Handle>,
    format: Ptr<ChannelFormat>,
    extent: Extent,
    levels: Option<u32>,
    flags: u32,
) -> Result {
    let format = call.runtime_format(call.get(format)?)?;
    create(call, out, format, extent, flags, levels)
}

fn create_flat(
    call: &mut Call,
    out: Ptr<Handle>,
    format: Ptr<ChannelFormat>,
    width: u64,
    height: u64,
    flags: u32,
) -> Result {
    create_in_runtime(call, out, format, Extent { width, height, depth: 0 }, None, flags)
}

fn create_in_driver(
    call: &mut Call,
    out: Ptr<Handle>,
    descriptor: Ptr<ArrayDescriptor3d>,
    levels: Option<u32>,
) -> Result {
    let ArrayDescriptor3d { extent, format, channels, flags, .. } = call.get(descriptor)?;
    let format = call.driver_format(format, channels)?;
    create(call, out, format, extent, flags, levels)
}

fn create_flat_in_driver(
    call: &mut Call,
    out: Ptr<Handle>,
    descriptor: Ptr<ArrayDescriptor>,
) -> Result {
    let ArrayDescriptor { width, height, format, channels } = call.get(descriptor)?;
    let format = call.driver_format(format, channels)?;
    create(call, out, format, Extent { width, height, depth: 0 }, 0, None)
}

fn destroy(call: &mut Call, handle: Handle) -> Result {
    if handle == 0 && !call.is_driver() {
        return Ok(());
    }
    let Array { layout, levels, .. } = call.objects.arrays.get(handle)?.clone();
    call.release(layout.address, Release::Array)?;
    call.objects.arrays.0.retain(|other, _| *other != handle && !levels.contains(other));
    Ok(())
}

fn level(call: &mut Call, out: Ptr<Handle>, mipmap: Handle, index: u32) -> Result {
    let levels = &call.objects.arrays.get(mipmap)?.levels;
    call.put(out, *levels.get(index as usize).ok_or(Status::InvalidValue)?)
}

fn information(
    call: &mut Call,
    format: Ptr<ChannelFormat>,
    extent: Ptr<Extent>,
    flags: Ptr<u32>,
    array: Handle,
) -> Result {
    let array = call.objects.arrays.get(array)?;
    call.offer(format, formats::for_runtime(array.layout.format))?;
    call.offer(extent, array.extent).and(call.offer(flags, array.flags))
}

fn format(call: &mut Call, out: Ptr<ChannelFormat>, array: Handle) -> Result {
    call.put(out, formats::for_runtime(call.objects.arrays.get(array)?.layout.format))
}

fn descriptor(call: &mut Call, out: Ptr<ArrayDescriptor3d>, array: Handle) -> Result {
    let &Array { layout, extent, flags, .. } = call.objects.arrays.get(array)?;
    let (format, channels) = (formats::for_driver(layout.format), layout.format.channels);
    call.put(out, ArrayDescriptor3d { extent, format, channels, flags, padding: 0 })
}

fn flat_descriptor(call: &mut Call, out: Ptr<ArrayDescriptor>, array: Handle) -> Result {
    let &Array { layout, extent: Extent { width, height, .. }, .. } =
        call.objects.arrays.get(array)?;
    let (format, channels) = (formats::for_driver(layout.format), layout.format.channels);
    call.put(out, ArrayDescriptor { width, height, format, channels })
}

fn make_format(
    call: &mut Call,
    Returned(out): Returned<ChannelFormat>,
    bits: (u32, u32, u32, u32),
    kind: u32,
) -> Result<Value> {
    call.put(out, ChannelFormat { bits: bits.into(), kind }).map(|()| Value(out.0))
}
