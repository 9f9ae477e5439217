//! From the addresses of a warp's lanes to offsets in regions, and to faults.

use super::Executor;
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Row, Slot};
use crate::machine::Touch;
use crate::machine::event::{BadAccess, Fault, Object, Pattern, Region, Within};
use crate::machine::memory::{Footprint, LocalMemory};
use crate::program::{
    AccessKind, Action, Address, Origin, Pc, SHARED_START, STACK_POINTER, VariableId, Window,
    in_block, rank_of,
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
    /// See [`Touch::shape`].
    pub shape: u64,
}

/// The addresses that belong to one object.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub region: Region,
    pub space: Space,
    object: Option<Object>,
    pub start: u64,
    pub size: u32,
    /// The object's offset in its region.
    pub offset: u32,
    /// The lanes that this holds for, since each has its own stack.
    pub lanes: LaneMask,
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

    #[inline(always)]
    pub fn touch(&self, pc: Pc, size: u32) -> Touch {
        let &Self { space, region, lanes, offsets, pattern, shape } = self;
        Touch { pc, space, region, lanes, offsets, pattern, size, shape }
    }
}

/// Shared and local addresses have 32 bits, whatever register holds them.
#[inline(always)]
pub(super) fn has_high_word(address: &Address) -> bool {
    address.base.wide && !matches!(address.space, Some(Space::Shared | Space::Local))
}

impl Executor<'_> {
    pub(super) fn pending(
        &self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        lanes: LaneMask,
    ) -> Pending {
        let (base, offset) = (self.row(address.base.slot), address.offset as u32);
        let low = Row::from_fn(|lane| base[lane].wrapping_add(offset));
        let high = if has_high_word(address) {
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
                let pattern = Pattern::of(&offsets, lanes, pending.size);
                return Some(Target {
                    region: bounds.region,
                    space: bounds.space,
                    lanes,
                    offsets,
                    pattern,
                    shape: 0,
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
    fn bounds(
        &self,
        address: u64,
        space: Option<Space>,
        origin: Origin,
        lane: usize,
    ) -> Result<Bounds, Space> {
        if let Some((Window::Shared, base)) = self.window_of(address, space)
            && let within = address.wrapping_sub(base) as u32
            && let Some(rank) = rank_of(within).filter(|&rank| self.is_peer(rank))
        {
            return self.remote_bounds(origin, within, rank, base).ok_or(Space::Shared);
        }
        self.own_bounds(address, space, origin, lane)
    }

    /// As [`Self::bounds`], but another block's shared memory is out of them.
    #[inline(always)]
    pub(super) fn own_bounds(
        &self,
        address: u64,
        space: Option<Space>,
        origin: Origin,
        lane: usize,
    ) -> Result<Bounds, Space> {
        let Some((window, base)) = self.window_of(address, space) else {
            return self.allocation_bounds(address).ok_or(space.unwrap_or(Space::Global));
        };
        let bounds = match window {
            Window::Shared => self
                .shared_bounds(origin, address.wrapping_sub(base) as u32)
                .ok_or(Space::Shared)?,
            Window::Local => self.local_bounds(origin, lane),
        };
        Ok(Bounds { start: base + u64::from(bounds.offset), ..bounds })
    }

    /// With the address at which the window starts.
    #[inline(always)]
    fn window_of(&self, address: u64, space: Option<Space>) -> Option<(Window, u64)> {
        let width = self.device.memory.width();
        match space {
            Some(Space::Shared) => Some((Window::Shared, 0)),
            Some(Space::Local) => Some((Window::Local, 0)),
            Some(_) => None,
            None => width.window_of(address).map(|window| (window, width.base(window))),
        }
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

    #[inline(always)]
    fn local_bounds(&self, origin: Origin, lane: usize) -> Bounds {
        let kernel = &self.launch.kernel;

        let in_frame = self.variable_of(origin, Space::Local).and_then(|id| {
            let owner = &kernel.functions[kernel.variable(id).function?];
            // A recursive function's frame pointer is that of its innermost call only.
            let is_current = !owner.is_reentrant || origin == Origin::Variable(id);
            Some((id, owner.frame.as_ref().filter(|_| is_current)?.pointer))
        });
        let pointers = self.row(in_frame.map_or(STACK_POINTER, |(_, pointer)| pointer));
        let (pointer, start) = (pointers[lane], LocalMemory::START);
        let (start, size) = match in_frame {
            Some((id, _)) => (pointer + kernel.variable(id).offset, self.launch.variable_size(id)),
            None => (start, pointer.min(self.warp.local.size()).saturating_sub(start)),
        };
        Bounds {
            object: in_frame.map(|(id, _)| Object::Variable(id)),
            lanes: pointers.lanes_where(|other| other == pointer),
            ..Bounds::new(Region::Local, Space::Local, start, size)
        }
    }

    /// Follows an argument out through the calls in progress, to the variable that it points into.
    #[inline(always)]
    fn variable_of(&self, origin: Origin, space: Space) -> Option<VariableId> {
        let id = match origin {
            Origin::Variable(id) => id,
            Origin::Argument(_) => self.variable_passed(origin)?,
            _ => return None,
        };
        (self.launch.kernel.variable(id).space == space).then_some(id)
    }

    #[inline(never)]
    fn variable_passed(&self, mut origin: Origin) -> Option<VariableId> {
        let mut calls = self.warp.running.stack.calls();
        while let Origin::Argument(position) = origin {
            let Action::Call(call) = &self.code[calls.next()?.index()].action else { return None };
            origin = *call.origins.get(position as usize)?;
        }
        if let Origin::Variable(id) = origin { Some(id) } else { None }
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
    pub fn permits(&self, kind: AccessKind) -> bool {
        !self.is_freed
            && (kind == AccessKind::Read || !matches!(self.space, Space::Const | Space::Param))
    }
}
