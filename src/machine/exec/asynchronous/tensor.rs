//! Tensor copies, and the instructions that edit tensor maps.

use super::Executor;
use super::copy::Cargo;
use crate::error::Result;
use crate::lanes::ops::Register;
use crate::machine::asynchronous::{Effect, Piece, Spot, TensorMap};
use crate::program::AccessKind::{self, Read, Write};
use crate::program::asynchronous::MapField;
use crate::program::{Address, AtomicOperation, Origin};
use crate::ptx::Space;

const TILE_ALIGN: u32 = 128;

impl Executor<'_> {
    /// `start` is the tile's address.
    pub(super) fn tensor_cargo(
        &self,
        map: &Address,
        corner: &[i32],
        (tile, start): (&Address, u64),
        stores: bool,
        reduction: Option<AtomicOperation>,
        lane: usize,
    ) -> Result<Cargo> {
        let Some(map) = self.read_map(map, lane) else { return Ok(Cargo::default()) };
        let element = map.check(corner.len()).map_err(|cause| {
            self.error(format!("this tensor map cannot be used: {cause}"))
                .with_help("pass one from `[tensor_maps]` in the launch file")
        })?;
        let size = Piece::MAX_BYTES;
        if !(corner[0] as u32).wrapping_mul(element.bytes()).is_multiple_of(size) {
            let first = corner[0];
            return Err(self.error(format!("the box starts at element {first}, which is not a multiple of {size} bytes into a row")));
        }
        if !start.is_multiple_of(TILE_ALIGN.into()) {
            // For its report alone.
            self.locate(tile, start, TILE_ALIGN, if stores { Read } else { Write }, lane);
        }
        let tensor = Address { space: Some(Space::Global), origin: Origin::Unknown, ..*tile };
        let effect =
            Effect { fill: map.fill(), reduction: reduction.map(|operation| (operation, element)) };
        let mut cargo = Cargo { effect, ..Cargo::default() };
        for stretch in map.stretches(corner, element) {
            let (at, inside) =
                (map.swizzled(start.wrapping_add(stretch.offset.into())), stretch.inside);
            cargo.bytes += size;
            if stores {
                let source = self.locate_part(tile, at, inside, Read, lane);
                let target = self.locate_part(&tensor, stretch.address, inside, Write, lane);
                cargo.add(lane, target, inside, source, inside);
            } else {
                let source = self.locate_part(&tensor, stretch.address, inside, Read, lane);
                cargo.add(lane, self.locate(tile, at, size, Write, lane), size, source, inside);
            }
        }
        Ok(cargo)
    }

    fn locate_map(&self, map: &Address, kind: AccessKind, lane: usize) -> Option<Spot> {
        let at = self.address_in(map, lane);
        let spot = self.locate(map, at, TensorMap::ALIGN, kind, lane)?;
        self.locate(map, at.wrapping_add(TensorMap::ALIGN.into()), TensorMap::ALIGN, kind, lane)?;
        Some(spot)
    }

    fn read_map(&self, address: &Address, lane: usize) -> Option<TensorMap> {
        let mut map = TensorMap([0; TensorMap::BYTES as usize]);
        self.read_at(self.locate_map(address, Read, lane)?, &mut map.0);
        Some(map)
    }

    pub(super) fn replace_field(
        &mut self,
        map: &Address,
        field: MapField,
        index: u32,
        value: Register,
        lane: usize,
    ) {
        let Some(map) = self.locate_map(map, Write, lane) else { return };
        let (within, size) = TensorMap::place(field, index);
        let bytes = value.get(&self.registers(), lane).to_le_bytes();
        let to = Spot { offset: map.offset + within, ..map };
        self.write_now(lane, None, to, &bytes[..size as usize]);
    }

    pub(super) fn copy_map(&mut self, to: &Address, from: &Address, lane: usize) {
        let ends = (self.locate_map(from, Read, lane), self.locate_map(to, Write, lane));
        if let (Some(from), Some(to)) = ends {
            let mut map = [0; TensorMap::BYTES as usize];
            self.read_at(from, &mut map);
            self.write_now(lane, Some(from), to, &map);
        }
    }
}
