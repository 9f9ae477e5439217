//! Texture instructions. Their reads are checked as loads from global memory are.

use smallvec::SmallVec;

use super::Executor;
use super::address::{Pending, Target};
use super::transfer::word_count;
use crate::alu::float::Format;
use crate::error::{Error, Result};
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Row, Slot, WARP_SIZE};
use crate::machine::texture::{Descriptor, Request, Taps, Texel, Texture, filter};
use crate::program::names::plain_name;
use crate::program::texture::{Detail, Fetch, Geometry, TextureInstruction, TextureOperation};
use crate::program::{AccessKind, Origin, Rows, Semantics};
use crate::ptx::{Space, Type};

pub(super) type PerLane<T> = [T; WARP_SIZE];

/// Some bytes of an access, and the register that is undefined if they are.
pub(super) struct Flow {
    pub within: u32,
    pub size: u32,
    pub to: Register,
}

/// `tld4` goes anticlockwise from the lower left.
const GATHER_ORDER: [usize; 4] = [2, 3, 1, 0];

impl Executor<'_> {
    pub(super) fn texture(
        &mut self,
        instruction: &TextureInstruction,
        active: LaneMask,
    ) -> Result<()> {
        let mut rest = active;
        while !rest.is_empty() {
            let (handle, mut lanes) = self.first_handle(instruction.handle, rest);
            match &instruction.operation {
                TextureOperation::Fetch(fetch) => {
                    let texture;
                    (texture, lanes) = self.sampled_texture(handle, fetch.sampler, lanes)?;
                    if fetch.at.geometry == Geometry::Cube
                        && matches!(fetch.detail, Detail::Gradients(_))
                        && texture.layout.levels() > 1
                    {
                        return Err(self.error("gradients on a mipmapped cube are not supported"));
                    }
                    self.fetch(fetch, &texture, lanes);
                }
                TextureOperation::Surface(access) => match self.device.descriptors.get(handle) {
                    Some(&Descriptor::Surface(layout)) => self.surface(access, &layout, lanes)?,
                    _ => return Err(self.unbound(handle, "surface")),
                },
                &TextureOperation::Query { to, attribute, level } => {
                    let descriptor = self.device.descriptors.get(handle);
                    let descriptor = descriptor.ok_or_else(|| self.unbound(handle, "texture"))?;
                    let mut answers = level.map_or(Row::ZERO, |slot| *self.row(slot));
                    for lane in lanes.iter() {
                        answers[lane] = (descriptor.attribute(attribute, answers[lane]))
                            .ok_or_else(|| {
                                self.error(format!("a {} has no such attribute", descriptor.ty()))
                            })?;
                    }
                    self.write(to, lanes, &answers);
                }
                &TextureOperation::IsType { to, ty } => {
                    let bound = self.device.descriptors.get(handle).map(Descriptor::ty);
                    let declared = self.reference_at(handle).map(|(_, ty)| ty);
                    self.write(to, lanes, &Row::splat((bound.or(declared) == Some(ty)).into()));
                }
            }
            rest -= lanes;
        }
        Ok(())
    }

    /// The first lane's handle, and the lanes that hold the same.
    fn first_handle(&mut self, register: Register, lanes: LaneMask) -> (u64, LaneMask) {
        let handles = self.values(register);
        let first = handles[lanes.first()];
        (first, lanes.filter(|lane| handles[lane] == first))
    }

    /// With the lanes that share the first one's sampler.
    fn sampled_texture(
        &mut self,
        handle: u64,
        sampler: Option<Register>,
        lanes: LaneMask,
    ) -> Result<(Texture, LaneMask)> {
        let Some(&Descriptor::Texture(texture)) = self.device.descriptors.get(handle) else {
            return Err(self.unbound(handle, "texture"));
        };
        let Some(register) = sampler else { return Ok((texture, lanes)) };
        let (handle, lanes) = self.first_handle(register, lanes);
        match self.device.descriptors.get(handle) {
            Some(&Descriptor::Sampler(sampler)) => Ok((texture.sampled_by(sampler), lanes)),
            _ => Err(self.unbound(handle, "sampler")),
        }
    }

    fn reference_at(&self, address: u64) -> Option<(&str, Type)> {
        let description = &self.device.memory[self.device.memory.find(address)?].description;
        Some((&description.name, description.element.filter(|ty| ty.is_opaque())?))
    }

    #[cold]
    fn unbound(&self, handle: u64, noun: &str) -> Error {
        match self.reference_at(handle) {
            Some((name, _)) => {
                self.error(format!("`{}` is bound to no {noun}", plain_name(name))).with_help(
                    format!("describe it by this name under `[{noun}s]` in the launch file"),
                )
            }
            None if self.device.descriptors.was_destroyed(handle) => self
                .error(format!("the {noun} object {handle:#x} is used after it was destroyed"))
                .with_help("destroy it only after the last launch that uses it has ended"),
            None => {
                self.error(format!("{handle:#x} is not the handle of a {noun}")).with_help(format!(
                    "pass a {noun} object that the program has created, or the name of one under \
                     `[{noun}s]` in a launch file"
                ))
            }
        }
    }

    fn request(&self, fetch: &Fetch, lane: usize) -> Request {
        let word = |slot: Slot| self.row(slot)[lane];
        Request {
            geometry: fetch.at.geometry,
            layer: word(fetch.at.layer),
            position: fetch.at.position.map(word),
            offsets: fetch.offsets.map(word),
            detail: match fetch.detail {
                Detail::Base => Detail::Base,
                Detail::Level(level) => Detail::Level(word(level)),
                Detail::Gradients(both) => Detail::Gradients(both.map(|one| one.map(word))),
            },
        }
    }

    fn fetch(&mut self, fetch: &Fetch, texture: &Texture, lanes: LaneMask) {
        let taps: PerLane<Taps> = std::array::from_fn(|lane| match fetch.gathers {
            _ if !lanes.has(lane) => Taps::new(),
            Some(_) => texture.gather(&self.request(fetch, lane)),
            None if fetch.is_integer => texture.texel_at(&self.request(fetch, lane)),
            None => texture.sample(&self.request(fetch, lane)),
        });
        let texels = self.read_taps(fetch, texture, &taps);
        for lane in lanes.iter() {
            let channels = match fetch.gathers {
                Some(channel) => GATHER_ORDER.map(|at| texture.returned(texels[lane][at])[channel]),
                None => filter(texture, &taps[lane], &texels[lane]),
            };
            let words = if fetch.result.ty.bytes() == 4 && fetch.result.ty != Type::F16x2 {
                channels
            } else {
                let [r, g, b, a] =
                    channels.map(|bits| Format::F16.nearest(f32::from_bits(bits).into()));
                [g << 16 | r, a << 16 | b, 0, 0]
            };
            self.grid.loaded.iter_mut().zip(words).for_each(|(row, word)| row[lane] = word);
        }
        self.unpack(&fetch.result, lanes);
        fetch.is_resident.iter().for_each(|&to| self.write(to, lanes, &Row::splat(1)));
    }

    /// A texel with no weight is not read, since neither its value nor a race on it could matter.
    fn read_taps(
        &mut self,
        fetch: &Fetch,
        texture: &Texture,
        taps: &PerLane<Taps>,
    ) -> PerLane<SmallVec<[Texel; 4]>> {
        let (format, border) = (texture.layout.format, texture.border());
        let mut texels = taps.each_ref().map(|taps| SmallVec::from_elem(border, taps.len()));
        for at in 0..taps.iter().map(Taps::len).max().unwrap_or(0) {
            let addresses =
                taps.each_ref().map(|taps| taps.get(at).filter(|tap| tap.weight > 0)?.address);
            let (registers, size) = (&fetch.result.registers, format.channel.bytes());
            let flows = (0..format.channels as usize).filter_map(|channel| {
                let result = match fetch.gathers {
                    Some(gathered) if gathered != channel => return None,
                    Some(_) => GATHER_ORDER.iter().position(|&tap| tap == at)?,
                    None => channel,
                };
                let to = registers[result * registers.len() / 4];
                Some(Flow { within: channel as u32 * size, size, to })
            });
            let bytes = self.read_global(&addresses, format.bytes(), flows);
            for ((own, bytes), address) in texels.iter_mut().zip(bytes).zip(addresses) {
                if address.is_some() {
                    own[at] = format.texel(bytes);
                }
            }
        }
        texels
    }

    /// Up to 16 bytes for each lane. One that has no address, or that faults, gets zero.
    pub(super) fn read_global(
        &mut self,
        addresses: &PerLane<Option<u64>>,
        size: u32,
        flows: impl Iterator<Item = Flow> + Clone,
    ) -> PerLane<u128> {
        let mut values = [0; WARP_SIZE];
        let mut pending = pending_at(addresses, size, AccessKind::Read);
        while let Some(target) = self.next_target(&mut pending) {
            self.read_target(&target, size, Semantics::WEAK);
            if self.may_be_undefined(&target, size) {
                flows.clone().for_each(|flow| self.mark_flow(flow, &target));
            }
            for lane in target.lanes.iter() {
                let words = self.grid.loaded[..word_count(size)].iter().rev();
                let all = words.fold(0, |all, row| all << 32 | u128::from(row[lane]));
                values[lane] = all & u128::MAX >> (128 - 8 * size);
            }
        }
        values
    }

    #[cold]
    fn mark_flow(&mut self, flow: Flow, target: &Target) {
        if let Some(mark) = self.mark_in_memory(target, flow.within, flow.size, false) {
            for to in Rows::of(flow.to).slots() {
                self.warp.marks.set(to, mark.lanes, Some(mark.clone()));
            }
        }
    }
}

pub(super) fn lanes_with(addresses: &PerLane<Option<u64>>) -> LaneMask {
    LaneMask::ALL.filter(|lane| addresses[lane].is_some())
}

pub(super) fn pending_at(addresses: &PerLane<Option<u64>>, size: u32, kind: AccessKind) -> Pending {
    let half = |shift: u32| Row::from_fn(|lane| (addresses[lane].unwrap_or(0) >> shift) as u32);
    Pending {
        lanes: lanes_with(addresses),
        low: half(0),
        high: half(32),
        space: Some(Space::Global),
        origin: Origin::Unknown,
        size,
        kind,
        faulted: LaneMask::NONE,
    }
}
