//! `suld`, `sust` and `sured`, which are checked as other accesses to global memory are.

use super::Executor;
use super::texture::{Flow, PerLane, lanes_with, pending_at};
use crate::error::Result;
use crate::lanes::{LaneMask, Row};
use crate::machine::event::{BadAccess, Fault, Object, Within};
use crate::machine::texture::Layout;
use crate::program::texture::{Outside, SurfaceAccess, SurfaceOperation};
use crate::program::{AccessKind, Elements, Semantics};
use crate::ptx::Space;

type Addresses = PerLane<Option<u64>>;

/// The offsets and the size of the aligned pieces that an access is made in. A real array pads its
/// rows; our dense ones may misalign an access that is wider than a texel.
fn pieces(layout: &Layout, size: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
    let piece = 1 << (u64::from(size) | layout.address | layout.level(0).pitch).trailing_zeros();
    (0..size).step_by(piece as usize).map(move |offset| (offset, piece))
}

fn advanced(addresses: &Addresses, offset: u32) -> Addresses {
    addresses.map(|address| Some(address? + u64::from(offset)))
}

impl Executor<'_> {
    pub(super) fn surface(
        &mut self,
        access: &SurfaceAccess,
        layout: &Layout,
        lanes: LaneMask,
    ) -> Result<()> {
        match &access.operation {
            SurfaceOperation::Load(data) => self.surface_load(access, layout, data, lanes),
            SurfaceOperation::Store(data) => self.surface_store(access, layout, data, lanes),
            SurfaceOperation::Reduce { unsigned, signed } => {
                let atomic = if layout.format.channel.is_signed() { signed } else { unsigned };
                let (size, kind) = (atomic.operand.bytes(), atomic.kind());
                let addresses = self.surface_addresses(access, layout, size, kind, lanes);
                let (pending, rows) =
                    (pending_at(&addresses, size, kind), atomic.address.base.slot);
                self.write(rows, lanes, &pending.low);
                self.write(rows.word(1), lanes, &pending.high);
                self.atomic(atomic, lanes_with(&addresses))?;
            }
        }
        Ok(())
    }

    fn surface_load(
        &mut self,
        access: &SurfaceAccess,
        layout: &Layout,
        data: &Elements,
        lanes: LaneMask,
    ) {
        let addresses =
            self.surface_addresses(access, layout, data.bytes(), AccessKind::Read, lanes);
        let mut values = PerLane::<u128>::default();
        for (offset, size) in pieces(layout, data.bytes()) {
            let flows = (0..).zip(&data.registers).filter_map(|(index, &to)| {
                let within =
                    (index * data.ty.bytes()).checked_sub(offset).filter(|&at| at < size)?;
                Some(Flow { within, size: data.ty.bytes().min(size), to })
            });
            let piece = self.read_global(&advanced(&addresses, offset), size, flows);
            values.iter_mut().zip(piece).for_each(|(value, piece)| *value |= piece << (8 * offset));
        }
        self.grid.loaded[..4].copy_from_slice(&rows_of(&values));
        self.unpack(data, lanes);
    }

    fn surface_store(
        &mut self,
        access: &SurfaceAccess,
        layout: &Layout,
        data: &Elements,
        lanes: LaneMask,
    ) {
        self.grid.stored = Default::default();
        self.pack(data);
        let size = if access.is_formatted { layout.format.bytes() } else { data.bytes() };
        let values: PerLane<u128> = std::array::from_fn(|lane| {
            let words = std::array::from_fn(|word| self.grid.stored[word][lane]);
            if access.is_formatted {
                layout.format.encoded(words)
            } else {
                words.iter().rev().fold(0, |all, &word| all << 32 | u128::from(word))
            }
        });
        let mut kept = data.clone();
        if access.is_formatted {
            kept.registers.truncate(layout.format.channels as usize);
        }
        let addresses = self.surface_addresses(access, layout, size, AccessKind::Write, lanes);
        for (offset, size) in pieces(layout, size) {
            let piece = values.map(|value| value >> (8 * offset) & u128::MAX >> (128 - 8 * size));
            self.grid.stored[..4].copy_from_slice(&rows_of(&piece));
            let mut pending = pending_at(&advanced(&addresses, offset), size, AccessKind::Write);
            while let Some(target) = self.next_target(&mut pending) {
                self.write_target(&target, size, Semantics::WEAK);
                if self.warp.marks.any() {
                    self.mark_stored(&kept, &target);
                }
            }
        }
    }

    /// Reports the lanes that would trap. They, and those that `.zero` drops, get no address.
    fn surface_addresses(
        &self,
        access: &SurfaceAccess,
        layout: &Layout,
        size: u32,
        kind: AccessKind,
        lanes: LaneMask,
    ) -> Addresses {
        let (level, step) = (layout.level(0), i64::from(size));
        let last_x = (level.row_bytes() as i64 / step - 1) * step;
        let [height, depth, images] = [level.size[1], level.size[2], level.images].map(i64::from);
        let limits = [last_x, height - 1, depth - 1, images - 1];
        let wanted = |lane: usize| {
            let [x, y, z] = access.at.position.map(|slot| i64::from(self.row(slot)[lane] as i32));
            let x = if access.is_formatted { x * step } else { x };
            [x, y, z, self.row(access.at.layer)[lane].into()]
        };
        let nearest = |lane: usize| [0, 1, 2, 3].map(|at| wanted(lane)[at].min(limits[at]).max(0));
        let address = |lane: usize| {
            let [x, y, z, image] = nearest(lane);
            level.row_address(image as u32, y as u32, z as u32) + x as u64
        };
        let misaligned = lanes.filter(|lane| wanted(lane)[0] % step != 0);
        let outside =
            (lanes - misaligned).filter(|lane| last_x < 0 || wanted(lane) != nearest(lane));
        let bad_access = |address| self.bad_surface_access(address, size, kind);
        if !misaligned.is_empty() {
            let lane = misaligned.first();
            let row = address(lane) - nearest(lane)[0] as u64;
            self.fault(
                misaligned,
                &Fault::Misaligned(bad_access(row.wrapping_add_signed(wanted(lane)[0]))),
            );
        }
        if !outside.is_empty() && access.outside == Outside::Trap {
            let lane = outside.first();
            let extent = [level.row_bytes() as i64, height, depth, images];
            let (access, at) = (bad_access(address(lane)), wanted(lane));
            self.fault(outside, &Fault::OutsideSurface { access, at, extent });
        }
        let is_clamped = access.outside == Outside::Clamp && last_x >= 0;
        let valid = lanes - misaligned - if is_clamped { LaneMask::NONE } else { outside };
        std::array::from_fn(|lane| valid.has(lane).then(|| address(lane)))
    }

    fn bad_surface_access(&self, address: u64, size: u32, kind: AccessKind) -> BadAccess {
        let memory = &self.device.memory;
        let within = memory.find(address).map(|id| Within {
            object: Object::Allocation(id),
            object_size: memory[id].size,
            offset: address.wrapping_sub(memory[id].base) as i64,
        });
        BadAccess { kind, space: Space::Global, address, size, within }
    }
}

fn rows_of(values: &PerLane<u128>) -> [Row; 4] {
    std::array::from_fn(|word| Row::from_fn(|lane| (values[lane] >> (32 * word)) as u32))
}
