//! Tensor copies, and the instructions that edit tensor maps.

use super::Executor;
use super::copy::Cargo;
use crate::error::Result;
use crate::lanes::LaneMask;
use crate::lanes::ops::Register;
use crate::machine::asynchronous::{Effect, Event, MapElement, Object, Piece, Spot, TensorMap};
use crate::machine::event::Region;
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
        let Some(at) = self.locate_map(map, Read, lane) else { return Ok(Cargo::default()) };
        self.tell_event(LaneMask::only(lane), Event::Used(Object::TensorMap, at));
        let map = self.map_at(at);
        let element = map.check(corner.len()).map_err(|cause| {
            self.error(format!("this tensor map cannot be used: {cause}"))
                .with_help("pass one from `[tensor_maps]` in the launch file")
        })?;
        self.check_box(corner, element, stores, reduction)?;
        if !start.is_multiple_of(TILE_ALIGN.into()) {
            // For its report alone.
            self.locate(tile, start, TILE_ALIGN, if stores { Read } else { Write }, lane);
        }
        let tensor = Address { space: Some(Space::Global), origin: Origin::Unknown, ..*tile };
        let reduction = reduction.map(|operation| (operation, element.ty()));
        let (effect, size) = (Effect { fill: map.fill(), reduction, element }, Piece::MAX_BYTES);
        let mut cargo = Cargo { effect, ..Cargo::default() };
        for stretch in map.stretches(corner, element) {
            let (at, inside) =
                (map.swizzled(start.wrapping_add(stretch.offset.into())), stretch.inside);
            cargo.bytes += size;
            if stores {
                let target = self.locate_part(&tensor, stretch.address, inside, Write, lane);
                let Some(stored) = target.map(|to| self.room_at(to).min(size)) else { continue };
                cargo.add(
                    lane,
                    target,
                    stored,
                    self.locate_part(tile, at, stored, Read, lane),
                    stored,
                );
            } else {
                let source = self.locate_part(&tensor, stretch.address, inside, Read, lane);
                cargo.add(lane, self.locate(tile, at, size, Write, lane), size, source, inside);
            }
        }
        Ok(cargo)
    }

    /// What an H100 stops on as an illegal instruction.
    fn check_box(
        &self,
        corner: &[i32],
        element: MapElement,
        stores: bool,
        reduction: Option<AtomicOperation>,
    ) -> Result<()> {
        let (first, size, ty) = (corner[0], Piece::MAX_BYTES, element.ty());
        let cause = if !(first as u32).wrapping_mul(ty.bytes()).is_multiple_of(size) {
            format!(
                "the box starts at element {first}, which is not a multiple of {size} bytes into a row"
            )
        } else if stores && corner.iter().any(|&at| at < 0) {
            format!(
                "the box starts at {corner:?}, and that of a store cannot start before the tensor"
            )
        } else if reduction.is_some_and(|operation| !element.allows(operation)) {
            format!("this reduction is not defined on the tensor map's type, which is {ty}")
        } else {
            return Ok(());
        };
        Err(self.error(cause))
    }

    /// A store writes all 16 bytes that hold a row's end. Past a buffer's end, those are padding.
    fn room_at(&self, at: Spot) -> u32 {
        match at.region {
            Region::Allocation(id) => self.device.memory[id].size - at.offset,
            _ => 0,
        }
    }

    fn locate_map(&self, map: &Address, kind: AccessKind, lane: usize) -> Option<Spot> {
        let at = self.address_in(map, lane);
        let spot = self.locate(map, at, TensorMap::ALIGN, kind, lane)?;
        self.locate(map, at.wrapping_add(TensorMap::ALIGN.into()), TensorMap::ALIGN, kind, lane)?;
        Some(spot)
    }

    fn map_at(&self, at: Spot) -> TensorMap {
        let mut map = TensorMap([0; TensorMap::BYTES as usize]);
        self.read_at(at, &mut map.0);
        map
    }

    /// The fence touches no memory, so any address will do.
    pub(super) fn acquire_map(&self, map: &Address, lane: usize) {
        let (memory, address) = (&self.device.memory, self.address_in(map, lane));
        if let Some(id) = memory.find(address) {
            let offset = address.wrapping_sub(memory[id].base) as u32;
            let at = Spot { region: Region::Allocation(id), offset };
            self.tell_event(LaneMask::only(lane), Event::MapAcquired(at));
        }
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
        if map.space() == Space::Global {
            self.tell_event(LaneMask::only(lane), Event::MapWritten(map));
        }
    }

    pub(super) fn copy_map(&mut self, to: &Address, from: &Address, active: LaneMask) {
        let lane = active.first();
        let ends = (self.locate_map(from, Read, lane), self.locate_map(to, Write, lane));
        if let (Some(from), Some(to)) = ends {
            self.write_now(lane, Some(from), to, &self.map_at(from).0);
            self.tell_event(active, Event::MapWritten(to));
        }
    }
}
