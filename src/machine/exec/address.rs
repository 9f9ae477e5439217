//! From the addresses of a warp's lanes to offsets in regions, and to faults.

use super::Executor;
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Row, Slot, Spread, spread};
use crate::machine::event::{BadAccess, Fault, Object, Pattern, Region, Within};
use crate::machine::memory::{Footprint, LocalMemory};
use crate::program::{
    AccessKind, Action, Address, Origin, SHARED_START, STACK_POINTER, VariableId, Window, in_block,
    rank_of,
};
use crate::ptx::Space;

/// One instruction's accesses that have not been placed yet.
pub(super) struct Pending {
    pub lanes: LaneMask,
    pub low: Row,
    pub high: Row,
    pub space: Option<Space>,
    pub origin: Origin,
    pub size: u32,
    pub kind: AccessKind,
    /// The lanes that were reported and dropped.
    pub faulted: LaneMask,
}

/// Lanes whose accesses are all valid and in one region.
pub(super) struct Target {
    pub region: Region,
    pub space: Space,
    pub lanes: LaneMask,
    pub offsets: Row,
    pub pattern: Pattern,
}

/// The addresses that belong to one object.
#[derive(Clone, Copy)]
struct Bounds {
    region: Region,
    space: Space,
    object: Option<Object>,
    start: u64,
    size: u32,
    /// The object's offset in its region.
    offset: u32,
    /// The lanes that this holds for, since each has its own stack.
    lanes: LaneMask,
    is_freed: bool,
}

impl Pending {
    #[inline(always)]
    fn address(&self, lane: usize) -> u64 {
        u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])
    }

    /// The lanes whose access is aligned and lies within `bounds`.
    #[inline(always)]
    fn inside(&self, bounds: &Bounds) -> LaneMask {
        let Some(last) = bounds.size.checked_sub(self.size) else { return LaneMask::NONE };
        let (start_low, start_high) = (bounds.start as u32, (bounds.start >> 32) as u32);
        let wrong = Row::from_fn(|lane| {
            let (low, high) = (self.low[lane], self.high[lane]);
            let distance_high =
                high.wrapping_sub(start_high).wrapping_sub((low < start_low).into());
            distance_high | u32::from(low.wrapping_sub(start_low) > last) | low & (self.size - 1)
        });
        (self.lanes & bounds.lanes) - wrong.nonzero()
    }
}

impl Target {
    #[inline(always)]
    pub fn footprint(&self, size: u32) -> Footprint<'_> {
        Footprint { lanes: self.lanes, offsets: &self.offsets, size, pattern: self.pattern }
    }
}

fn pattern_of(offsets: &Row, lanes: LaneMask, size: u32) -> Pattern {
    match offsets.uniform(lanes) {
        Some(_) => Pattern::Uniform,
        None if is_contiguous(offsets, lanes, size) => Pattern::Contiguous,
        None => Pattern::Scattered,
    }
}

#[inline(always)]
fn is_contiguous(offsets: &Row, lanes: LaneMask, size: u32) -> bool {
    let (first, last, shift) = (lanes.first(), lanes.last(), size.trailing_zeros());
    offsets[last].wrapping_sub(offsets[first]) == ((last - first) as u32) << shift
        && lanes == LaneMask::below(last + 1) - LaneMask::below(first)
        && Row::from_fn(|lane| offsets[lane].wrapping_sub((lane as u32) << shift))
            .uniform(lanes)
            .is_some()
}

impl Executor<'_> {
    /// The usual case, in one pass: every lane's access is valid and in one object.
    #[inline(always)]
    pub(super) fn sole_target(
        &self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        active: LaneMask,
    ) -> Option<Target> {
        let (low, lane) = (self.row(address.base.slot), active.first());
        let Spread { lowest, highest, bits } = spread(low, active);
        let start =
            if address.base.wide && !matches!(address.space, Some(Space::Shared | Space::Local)) {
                let high = self.row(address.base.slot.word(1)).uniform(active)?;
                (u64::from(high) << 32 | u64::from(lowest)).wrapping_add_signed(address.offset)
            } else {
                lowest.wrapping_add(address.offset as u32).into()
            };
        let bounds = self.bounds(start, address.space, address.origin, lane).ok()?;
        let distance = start.checked_sub(bounds.start)?;
        let is_inside = distance.saturating_add(u64::from(highest - lowest) + u64::from(size))
            <= bounds.size.into();
        let is_aligned = (bits | address.offset as u32) & (size - 1) == 0;
        if !(is_inside && is_aligned && bounds.permits(kind) && bounds.lanes.contains(active)) {
            return None;
        }
        let pattern = if lowest == highest {
            Pattern::Uniform
        } else if is_contiguous(low, active, size) {
            Pattern::Contiguous
        } else {
            Pattern::Scattered
        };
        let shift = (bounds.offset + distance as u32).wrapping_sub(lowest);
        let offsets = Row::from_fn(|lane| low[lane].wrapping_add(shift));
        Some(Target { region: bounds.region, space: bounds.space, lanes: active, offsets, pattern })
    }

    pub(super) fn pending(
        &self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        lanes: LaneMask,
    ) -> Pending {
        let (base, offset) = (self.row(address.base.slot), address.offset as u32);
        let low = Row::from_fn(|lane| base[lane].wrapping_add(offset));
        // Shared and local addresses have 32 bits, whatever register holds them.
        let high =
            if address.base.wide && !matches!(address.space, Some(Space::Shared | Space::Local)) {
                let (base, offset_high) =
                    (self.row(address.base.slot.word(1)), (address.offset >> 32) as u32);
                Row::from_fn(|lane| {
                    base[lane].wrapping_add(offset_high).wrapping_add((low[lane] < offset).into())
                })
            } else {
                Row::ZERO
            };
        let Address { space, origin, .. } = *address;
        Pending { lanes, low, high, space, origin, size, kind, faulted: LaneMask::NONE }
    }

    /// Takes the next group of lanes out of `pending`, reporting those at fault on the way.
    pub(super) fn next_target(&self, pending: &mut Pending) -> Option<Target> {
        while !pending.lanes.is_empty() {
            let lane = pending.lanes.first();
            if let Ok(bounds) =
                self.bounds(pending.address(lane), pending.space, pending.origin, lane)
                && bounds.permits(pending.kind)
                && let lanes = pending.inside(&bounds)
                && lanes.has(lane)
            {
                pending.lanes -= lanes;
                let shift = bounds.offset.wrapping_sub(bounds.start as u32);
                let offsets = Row::from_fn(|lane| pending.low[lane].wrapping_add(shift));
                let pattern = pattern_of(&offsets, lanes, pending.size);
                return Some(Target {
                    region: bounds.region,
                    space: bounds.space,
                    lanes,
                    offsets,
                    pattern,
                });
            }
            self.report_faults(pending);
        }
        None
    }

    /// Reports the first pending lane, together with the others that are wrong in the same way.
    #[cold]
    fn report_faults(&self, pending: &mut Pending) {
        let first = self.fault_of(pending, pending.lanes.first());
        let kind = |fault: &Option<Fault>| fault.as_ref().map(std::mem::discriminant);
        let lanes =
            pending.lanes.filter(|lane| kind(&self.fault_of(pending, lane)) == kind(&first));
        first.iter().for_each(|fault| self.fault(lanes, fault));
        pending.lanes -= lanes;
        pending.faulted |= lanes;
    }

    fn fault_of(&self, pending: &Pending, lane: usize) -> Option<Fault> {
        let (address, &Pending { kind, size, .. }) = (pending.address(lane), pending);
        let bounds = match self.bounds(pending.address(lane), pending.space, pending.origin, lane) {
            Ok(bounds) => bounds,
            Err(space) => {
                return Some(Fault::OutOfBounds(BadAccess {
                    kind,
                    space,
                    address,
                    size,
                    within: None,
                }));
            }
        };
        let distance = address.wrapping_sub(bounds.start);
        let offset = if address >> 32 == 0 { (distance as i32).into() } else { distance as i64 };
        let within =
            bounds.object.map(|object| Within { object, object_size: bounds.size, offset });
        let access = BadAccess { kind, space: bounds.space, address, size, within };
        if bounds.is_freed {
            Some(Fault::UseAfterFree(access))
        } else if !address.is_multiple_of(size.into()) && distance < bounds.size.into() {
            Some(Fault::Misaligned(access))
        } else if distance.saturating_add(size.into()) > bounds.size.into() {
            Some(Fault::OutOfBounds(access))
        } else {
            (!bounds.permits(kind)).then_some(Fault::ReadOnly(access))
        }
    }

    /// The object that a lane's address belongs to, or else the space in which it belongs to none.
    #[inline(always)]
    fn bounds(
        &self,
        address: u64,
        space: Option<Space>,
        origin: Origin,
        lane: usize,
    ) -> Result<Bounds, Space> {
        let width = self.device.memory.width();
        let (window, base) = match space {
            Some(Space::Shared) => (Window::Shared, 0),
            Some(Space::Local) => (Window::Local, 0),
            None if let Some(window) = width.window_of(address) => (window, width.base(window)),
            space => return self.allocation_bounds(address).ok_or(space.unwrap_or(Space::Global)),
        };
        let bounds = match window {
            Window::Shared
                if let Some(rank) = rank_of(address.wrapping_sub(base) as u32)
                    && self.is_peer(rank) =>
            {
                return self
                    .remote_bounds(origin, address.wrapping_sub(base) as u32, rank, base)
                    .ok_or(Space::Shared);
            }
            Window::Shared => self
                .shared_bounds(origin, address.wrapping_sub(base) as u32)
                .ok_or(Space::Shared)?,
            Window::Local => self.local_bounds(origin, lane),
        };
        Ok(Bounds { start: base + u64::from(bounds.offset), ..bounds })
    }

    #[inline(always)]
    fn allocation_bounds(&self, address: u64) -> Option<Bounds> {
        let id = self.device.memory.find(address)?;
        let allocation = &self.device.memory[id];
        let bounds = Bounds::new(Region::Allocation(id), allocation.space(), 0, allocation.size);
        let (object, is_freed) = (Some(Object::Allocation(id)), allocation.freed.is_some());
        Some(Bounds { object, start: allocation.base, is_freed, ..bounds })
    }

    #[inline(always)]
    fn shared_bounds(&self, origin: Origin, offset: u32) -> Option<Bounds> {
        let Some(id) = self
            .variable_of(origin, Space::Shared)
            .or_else(|| self.launch.shared_variable_at(offset))
        else {
            let reserved =
                Bounds::new(Region::Shared(self.block.resident), Space::Shared, 0, SHARED_START);
            return self.launch.uses_reserved_shared.then_some(reserved);
        };
        let (start, size) = (self.launch.kernel.variable(id).offset, self.launch.variable_size(id));
        let bounds = Bounds::new(Region::Shared(self.block.resident), Space::Shared, start, size);
        Some(Bounds { object: Some(Object::Variable(id)), ..bounds })
    }

    #[cold]
    fn is_peer(&self, rank: u32) -> bool {
        let size = self.launch.cluster.volume();
        size > 1 && u64::from(rank) < size
    }

    /// Of an address in the shared memory of the block of this rank.
    #[cold]
    fn remote_bounds(&self, origin: Origin, address: u32, rank: u32, base: u64) -> Option<Bounds> {
        let own = self.shared_bounds(origin, in_block(address, None))?;
        let id = self
            .launch
            .blocks_of(self.launch.cluster_of(self.block.resident.id))
            .nth(rank as usize)?;
        let owner = self.grid.clusters.residents.get(&id);
        let region = owner.map_or(own.region, |&owner| Region::Shared(owner));
        let start = base + u64::from(in_block(own.offset, Some(rank)));
        Some(Bounds { region, start, is_freed: owner.is_none(), ..own })
    }

    #[inline(never)]
    fn local_bounds(&self, origin: Origin, lane: usize) -> Bounds {
        let kernel = &self.launch.kernel;
        let sharing = |slot: Slot| {
            let (row, own) = (self.row(slot), self.row(slot)[lane]);
            (own, row.lanes_where(|word| word == own))
        };
        let in_frame = self.variable_of(origin, Space::Local).and_then(|id| {
            let owner = &kernel.functions[kernel.variable(id).function?];
            // A recursive function's frame pointer is that of its innermost call only.
            let is_current = !owner.is_reentrant || origin == Origin::Variable(id);
            Some((id, owner.frame.as_ref().filter(|_| is_current)?.pointer))
        });
        match in_frame {
            Some((id, pointer)) => {
                let (frame, lanes) = sharing(pointer);
                let (start, size) =
                    (frame + kernel.variable(id).offset, self.launch.variable_size(id));
                let object = Some(Object::Variable(id));
                Bounds { object, lanes, ..Bounds::new(Region::Local, Space::Local, start, size) }
            }
            None => {
                let (top, lanes) = sharing(STACK_POINTER);
                let size = top.min(self.warp.local.size()).saturating_sub(LocalMemory::START);
                Bounds {
                    lanes,
                    ..Bounds::new(Region::Local, Space::Local, LocalMemory::START, size)
                }
            }
        }
    }

    /// Follows an argument out through the calls in progress, to the variable that it points into.
    #[inline(always)]
    fn variable_of(&self, mut origin: Origin, space: Space) -> Option<VariableId> {
        let mut calls = self.warp.running.stack.calls();
        loop {
            match origin {
                Origin::Variable(id) => {
                    return (self.launch.kernel.variable(id).space == space).then_some(id);
                }
                Origin::Argument(position) => {
                    let Action::Call(call) = &self.code[calls.next()?.index()].action else {
                        return None;
                    };
                    origin = *call.origins.get(position as usize)?;
                }
                _ => return None,
            }
        }
    }

    pub(super) fn is_space(&mut self, to: Slot, address: Register, space: Space, active: LaneMask) {
        let addresses = self.values(address);
        let memory = &self.device.memory;
        let space_of = |address| match memory.width().window_of(address) {
            Some(Window::Shared) => Space::Shared,
            Some(Window::Local) => Space::Local,
            None => memory.find(address).map_or(Space::Global, |id| memory[id].space()),
        };
        // The window of kernel parameters lies inside the global one.
        let is_inside = |found| found == space || (found, space) == (Space::Param, Space::Global);
        let inside = active.filter(|lane| is_inside(space_of(addresses[lane])));
        self.write(to, active, &Row::from_mask(inside));
    }

    pub(super) fn values(&mut self, register: Register) -> [u64; 32] {
        let registers = self.registers();
        std::array::from_fn(|lane| register.get(&registers, lane))
    }
}

impl Bounds {
    #[inline(always)]
    fn new(region: Region, space: Space, offset: u32, size: u32) -> Self {
        let (start, lanes) = (offset.into(), LaneMask::ALL);
        Self { region, space, object: None, start, size, offset, lanes, is_freed: false }
    }

    #[inline(always)]
    fn permits(&self, kind: AccessKind) -> bool {
        !self.is_freed
            && (kind == AccessKind::Read || !matches!(self.space, Space::Const | Space::Param))
    }
}
