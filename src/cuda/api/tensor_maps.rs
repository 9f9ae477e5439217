//! Tiled tensor maps.

use super::abi::TensorType;
use super::{Call, Needs, Ptr, Result, Status, Table, require};
use crate::machine::asynchronous::{MapElement, TensorMap};
use crate::program::asynchronous::MapField;

type MapBytes = [u8; TensorMap::BYTES as usize];

const MOST_STRIDE: u64 = 1 << 40;
const LAST_SWIZZLE: u32 = 3;
const LAST_PROMOTION: u32 = 3;

pub fn declare(table: &mut Table) {
    table.needs = Needs::Initialisation;
    table.add("cuTensorMapEncodeTiled", encode);
    table.add("cuTensorMapReplaceAddress", replace_address);
}

/// `tensormap.replace` numbers the types as the driver does, but for three.
fn element_code(ty: TensorType) -> u64 {
    match ty {
        TensorType::Float32Ftz => MapElement::F32Ftz as u64,
        TensorType::Float64 => MapElement::F64 as u64,
        TensorType::Bfloat16 => MapElement::Bf16 as u64,
        _ => ty as u64,
    }
}

fn encode(
    call: &mut Call,
    out: Ptr<MapBytes>,
    (ty, rank, address): (u32, u32, u64),
    (extents, strides): (Ptr<u64>, Ptr<u64>),
    (box_extents, element_strides): (Ptr<u32>, Ptr<u32>),
    (interleave, swizzle, promotion, fill): (u32, u32, u32, u32),
) -> Result {
    require((1..=5).contains(&rank) && promotion <= LAST_PROMOTION && fill <= 1)?;
    require(out.0.is_multiple_of(TensorMap::ALIGN.into()))?;
    let Some(ty) = TensorType::from_repr(ty).filter(|_| interleave == 0 && swizzle <= LAST_SWIZZLE)
    else {
        return Err(
            call.unsupported("a tensor map that is interleaved, or has this type or swizzle")
        );
    };
    let count = u64::from(rank);
    let widened = |list: Vec<u32>| list.into_iter().map(u64::from).collect();
    let (extents, strides) = (call.list(extents, count)?, call.list(strides, count - 1)?);
    require(extents.iter().all(|&extent| extent <= u32::MAX.into()))?;
    require(strides.iter().all(|&stride| stride < MOST_STRIDE))?;
    let mut map = TensorMap([0; _]);
    for (field, values) in [
        (MapField::Address, vec![address]),
        (MapField::Rank, vec![count - 1]),
        (MapField::Element, vec![element_code(ty)]),
        (MapField::Swizzle, vec![swizzle.into()]),
        (MapField::Fill, vec![fill.into()]),
        (MapField::Extent, extents),
        (MapField::Stride, strides),
        (MapField::BoxExtent, widened(call.list(box_extents, count)?)),
        (MapField::ElementStride, widened(call.list(element_strides, count)?)),
    ] {
        (0..).zip(values).for_each(|(axis, value)| map.set(field, axis, value));
    }
    map.check(rank as usize).or(Err(Status::InvalidValue))?;
    call.put(out, map.0)
}

fn replace_address(call: &mut Call, at: Ptr<MapBytes>, address: u64) -> Result {
    require(address.is_multiple_of(16))?;
    let mut map = TensorMap(call.get(at)?);
    map.set(MapField::Address, 0, address);
    call.put(at, map.0)
}
