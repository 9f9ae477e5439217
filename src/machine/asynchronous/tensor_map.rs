//! Tensor maps, and the rows of the box that a tiled copy moves (ISA 5.5).
//!
//! A map's bytes are opaque to programs, so the layout is our own. All zeros is a fair start for
//! `tensormap.replace`, and a map is checked only when a copy uses it.

use super::{MapElement, Piece};
use crate::program::asynchronous::MapField;

const MAX_BOX_EXTENT: u64 = 256;
/// More than any block's shared memory.
const MAX_BOX_BYTES: u64 = 1 << 18;
/// Each half word of a NaN fill.
const NAN_FILL: u16 = 0x7ff7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMap(pub [u8; TensorMap::BYTES as usize]);

/// The arguments of `cuTensorMapEncodeTiled`, innermost dimension first.
pub struct Tiling<'a> {
    pub address: u64,
    pub element: MapElement,
    pub extents: &'a [u64],
    /// In bytes, from the second dimension on. Empty for dense rows.
    pub strides: &'a [u64],
    pub box_extents: &'a [u32],
    /// Empty for ones.
    pub element_strides: &'a [u32],
    /// In bytes.
    pub swizzle: u32,
    pub fills_with_nan: bool,
}

/// Up to 16 bytes of a box.
pub struct Stretch {
    /// From the start of the tile, before any swizzle.
    pub offset: u32,
    pub address: u64,
    /// How many of the bytes lie inside the tensor. They are the first ones.
    pub inside: u32,
}

impl TensorMap {
    pub const BYTES: u32 = 128;
    pub const ALIGN: u32 = 64;

    pub fn tiled(tiling: &Tiling) -> Result<Self, String> {
        let Tiling { element, extents, strides, box_extents, element_strides, .. } = *tiling;
        let rank = extents.len();
        if !(1..=5).contains(&rank) || rank != box_extents.len() {
            return Err("`dims` and `box` need the same number of sides, from 1 to 5".into());
        }
        if ![0, rank - 1].contains(&strides.len()) {
            return Err("`strides` needs a number for each of `dims` but the first".into());
        }
        if ![0, rank].contains(&element_strides.len()) {
            return Err("`element_strides` needs a number for each of `dims`".into());
        }
        if extents.iter().any(|&extent| extent > u32::MAX.into()) {
            return Err("each of `dims` must be below 2^32".into());
        }
        let swizzle = [0, 32, 64, 128].iter().position(|&bytes| bytes == tiling.swizzle);
        let swizzle = swizzle.ok_or("`swizzle` is 0, 32, 64 or 128")?;
        let mut map = Self([0; Self::BYTES as usize]);
        map.set(MapField::Address, 0, tiling.address);
        map.set(MapField::Rank, 0, rank as u64 - 1);
        map.set(MapField::Element, 0, element as u64);
        map.set(MapField::Swizzle, 0, swizzle as u64);
        map.set(MapField::Fill, 0, tiling.fills_with_nan.into());
        let mut dense = u64::from(element.ty().bytes());
        for (at, axis) in (0..rank).zip(0..) {
            map.set(MapField::Extent, axis, extents[at]);
            map.set(MapField::BoxExtent, axis, box_extents[at].into());
            map.set(
                MapField::ElementStride,
                axis,
                element_strides.get(at).map_or(1, |&s| s.into()),
            );
            if axis > 0 {
                map.set(MapField::Stride, axis - 1, strides.get(at - 1).copied().unwrap_or(dense));
            }
            dense = dense.saturating_mul(extents[at]);
        }
        map.check(rank).map(|_| map)
    }

    /// The offset and size of a field.
    pub fn place(field: MapField, index: u32) -> (u32, u32) {
        let start = match field {
            MapField::Address => 0,
            MapField::Stride => 8,
            MapField::Extent => 40,
            MapField::BoxExtent => 60,
            MapField::ElementStride => 80,
            MapField::Rank => 100,
            MapField::Element => 104,
            MapField::Interleave => 108,
            MapField::Swizzle => 112,
            MapField::Fill => 116,
        };
        let size = if field.is_wide() { 8 } else { 4 };
        (start + index * size, size)
    }

    fn get(&self, field: MapField, index: usize) -> u64 {
        let ((offset, size), mut bytes) = (Self::place(field, index as u32), [0; 8]);
        bytes[..size as usize].copy_from_slice(&self.0[offset as usize..][..size as usize]);
        u64::from_le_bytes(bytes)
    }

    pub fn set(&mut self, field: MapField, index: u32, value: u64) {
        let (offset, size) = Self::place(field, index);
        self.0[offset as usize..][..size as usize]
            .copy_from_slice(&value.to_le_bytes()[..size as usize]);
    }

    /// The driver's rules, for a copy with `rank` coordinates. Gives the type of the elements.
    pub fn check(&self, rank: usize) -> Result<MapElement, String> {
        use MapField::*;
        let require = |holds: bool, cause: &str| if holds { Ok(()) } else { Err(cause.to_owned()) };
        let all =
            |field, count, test: fn(u64) -> bool| (0..count).all(|at| test(self.get(field, at)));
        require(self.get(Rank, 0) + 1 == rank as u64, "its rank is not that of the copy")?;
        let element = MapElement::from_number(self.get(Element, 0));
        let element = element.ok_or("its element type is not supported")?;
        require(
            self.get(Fill, 0) == 0 || element.ty().is_float(),
            "only floats can be filled with NaN",
        )?;
        require(self.get(Interleave, 0) == 0, "interleaved layouts are not supported")?;
        require(self.get(Swizzle, 0) <= 3, "its swizzle is not supported")?;
        require(all(Extent, rank, |extent| extent > 0), "a side of the tensor is 0")?;
        require(
            all(BoxExtent, rank, |extent| (1..=MAX_BOX_EXTENT).contains(&extent)),
            "each side of the box must be from 1 to 256",
        )?;
        require(
            all(ElementStride, rank, |stride| (1..=8).contains(&stride)),
            "each element stride must be from 1 to 8",
        )?;
        let row = self.get(BoxExtent, 0) * u64::from(element.ty().bytes());
        require(
            all(Address, 1, |address| address.is_multiple_of(16))
                && all(Stride, rank - 1, |stride| stride.is_multiple_of(16))
                && row.is_multiple_of(16),
            "the address, and the rows of the tensor and of the box, must be multiples of 16 bytes",
        )?;
        require(
            self.swizzle_bytes().is_none_or(|span| row <= span.into()),
            "a row of the box is wider than the swizzle",
        )?;
        require(
            row * self.row_count(rank) <= MAX_BOX_BYTES,
            "the box does not fit in shared memory",
        )?;
        Ok(element)
    }

    fn swizzle_bytes(&self) -> Option<u32> {
        let mode = self.get(MapField::Swizzle, 0);
        (mode > 0).then(|| 16 << mode)
    }

    /// Where the swizzle puts a shared address: the row of 128 bytes permutes the chunks of 16.
    pub fn swizzled(&self, address: u64) -> u64 {
        self.swizzle_bytes().map_or(address, |span| address ^ (address >> 3) & u64::from(span - 16))
    }

    /// What a load gives outside the tensor.
    pub fn fill(&self) -> [u8; Piece::MAX_BYTES as usize] {
        let half = if self.get(MapField::Fill, 0) == 0 { 0 } else { NAN_FILL };
        std::array::from_fn(|at| half.to_le_bytes()[at % 2])
    }

    fn count_along(&self, axis: usize) -> u64 {
        self.get(MapField::BoxExtent, axis).div_ceil(self.get(MapField::ElementStride, axis))
    }

    fn row_count(&self, rank: usize) -> u64 {
        (1..rank).map(|axis| self.count_along(axis)).product()
    }

    /// The address of a row of the tensor, unless row number `row` of the box lies outside.
    fn row_address(&self, corner: &[i32], mut row: u64) -> Option<u64> {
        (1..corner.len()).try_fold(self.get(MapField::Address, 0), |address, axis| {
            let step = row % self.count_along(axis) * self.get(MapField::ElementStride, axis);
            row /= self.count_along(axis);
            let at = step.checked_add_signed(corner[axis].into())?;
            (at < self.get(MapField::Extent, axis)).then(|| {
                address.wrapping_add(at.wrapping_mul(self.get(MapField::Stride, axis - 1)))
            })
        })
    }

    /// The box at `corner`, of a map that passed [`Self::check`]. The first element stride is ignored.
    pub fn stretches(&self, corner: &[i32], element: MapElement) -> Vec<Stretch> {
        let element = element.ty();
        let (size, most) = (i64::from(element.bytes()), i64::from(Piece::MAX_BYTES));
        let width = self.get(MapField::BoxExtent, 0) as u32 * element.bytes();
        let (start, end) =
            (i64::from(corner[0]) * size, self.get(MapField::Extent, 0) as i64 * size);
        // A row that is narrower than the swizzle takes its whole span.
        let pitch = self.swizzle_bytes().unwrap_or(width);
        let rows = (0..self.row_count(corner.len())).flat_map(|row| {
            let address = self.row_address(corner, row);
            (0..width).step_by(most as usize).map(move |within| {
                let at = start + i64::from(within);
                let inside =
                    if address.is_none() || at < 0 { 0 } else { (end - at).clamp(0, most) };
                let address = address.unwrap_or(0).wrapping_add_signed(at);
                Stretch { offset: row as u32 * pitch + within, address, inside: inside as u32 }
            })
        });
        rows.collect()
    }
}
