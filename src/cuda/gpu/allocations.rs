//! The memory that a program allocates and frees, and who did.

use std::collections::BTreeMap;

use super::callers::CallId;
use super::history::Deed;
use super::queue::Work;
use super::{Failure, Gpu, Result, StreamId, Wait};
use crate::check::finding::{Element, Finding, Kind, Severity};
use crate::check::host::{Act, HostCall, Misuse, Role};
use crate::check::streams::Touch;
use crate::machine::memory::{Freed, MAX_ALLOCATION_BYTES};
use crate::machine::{AllocationId, Description, Purpose};
use crate::program::names;

/// An H100's.
const TOTAL_BYTES: u64 = 80 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Allocated in a stream's order.
    Pooled,
    Array,
    /// A module's.
    Variable,
    Pinned,
    Registered,
    Managed,
}

/// The ways to free, of which each suits some kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// Pooled and managed memory too.
    Device,
    Array,
    Pinned,
    Registered,
}

/// The live allocation that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub kind: MemoryKind,
    pub base: u64,
    pub size: u64,
    /// No two allocations share it.
    pub id: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    pub kind: MemoryKind,
    allocated: CallId,
    pub freed: Option<CallId>,
}

#[derive(Default)]
pub(super) struct Allocations {
    lifetimes: BTreeMap<AllocationId, Lifetime>,
    made: u64,
    device_bytes: u64,
}

impl MemoryKind {
    pub fn release(self) -> Option<Release> {
        match self {
            Self::Device | Self::Pooled | Self::Managed => Some(Release::Device),
            Self::Array => Some(Release::Array),
            Self::Pinned => Some(Release::Pinned),
            Self::Registered => Some(Release::Registered),
            Self::Variable => None,
        }
    }

    pub fn is_page_locked(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }
}

impl Allocations {
    pub fn lifetime(&self, id: AllocationId) -> Option<Lifetime> {
        self.lifetimes.get(&id).copied()
    }
}

impl Gpu {
    pub fn allocate(&mut self, size: u64) -> Result<u64> {
        self.make(MemoryKind::Device, size, None).map(|id| self.device.memory[id].base)
    }

    pub fn allocate_array(&mut self, size: u64) -> Result<u64> {
        self.make(MemoryKind::Array, size, None).map(|id| self.device.memory[id].base)
    }

    pub fn allocate_in(&mut self, stream: StreamId, size: u64) -> Result<u64> {
        let slot = self.order.issue(stream)?;
        let id = self.make(MemoryKind::Pooled, size, None)?;
        self.submit(slot, Work::Allocate(id));
        Ok(self.device.memory[id].base)
    }

    /// Lets kernels reach memory of the program's at its own address. All of it counts as initialised.
    pub fn adopt(&mut self, kind: MemoryKind, host_address: u64, size: u64) -> Result<()> {
        if self.mirror.overlaps(host_address..host_address.saturating_add(size)) {
            return Err(Failure::AlreadyRegistered);
        }
        let id = self.make(kind, size, Some(host_address))?;
        self.mirror.add(id, &self.device.memory[id], kind == MemoryKind::Managed);
        Ok(())
    }

    fn make(&mut self, kind: MemoryKind, size: u64, at: Option<u64>) -> Result<AllocationId> {
        let taken = if kind.is_page_locked() { 0 } else { size };
        if taken > self.memory_info().0 {
            let cause = format!("{size} bytes are more than the device has left");
            return Err(self.refuse(Failure::OutOfMemory, cause));
        } else if size > MAX_ALLOCATION_BYTES {
            let cause =
                format!("it asks for {size} bytes, and ptxray's allocations are under 4 GiB");
            return Err(self.refuse_as(Failure::OutOfMemory, Misuse::OverLimit { cause }));
        }
        self.allocations.made += 1;
        let noun = if kind == MemoryKind::Array { "array" } else { "buffer" };
        let name = format!("{noun}{}", self.allocations.made);
        let description = Description { name, purpose: Purpose::Buffer, element: None };
        let made = match at {
            Some(base) => self.device.memory.allocate_at(description, size, base),
            None => self.device.memory.allocate(description, size),
        };
        let id = made.map_err(|error| {
            let cause = error.message().to_owned();
            self.refuse_as(Failure::OutOfMemory, Misuse::OverLimit { cause })
        })?;
        let lifetime = Lifetime { kind, allocated: self.callers.present(), freed: None };
        self.allocations.lifetimes.insert(id, lifetime);
        self.allocations.device_bytes += taken;
        Ok(id)
    }

    /// Waits for all work first, as CUDA does, unless the memory is pooled.
    pub fn free(&mut self, address: u64, how: Release) -> Result<Wait> {
        let id = self.surrender(address, how)?;
        let slot = match self.allocations.lifetimes[&id].kind {
            MemoryKind::Pooled => self.order.issue_at_once(),
            _ => self.order.issue_after_all(),
        };
        let wait = Wait::of(slot.end());
        self.submit(slot, Work::Free(id));
        Ok(wait)
    }

    pub fn free_in(&mut self, stream: StreamId, address: u64) -> Result<()> {
        let slot = self.order.issue(stream)?;
        let id = self.surrender(address, Release::Device)?;
        self.submit(slot, Work::Free(id));
        Ok(())
    }

    /// From here on the host may not use the memory, though earlier work still may.
    fn surrender(&mut self, address: u64, how: Release) -> Result<AllocationId> {
        let memory = &self.device.memory;
        let id = memory.find(address).filter(|&id| memory[id].base == address);
        let found = id.and_then(|id| Some((id, self.allocations.lifetime(id)?)));
        match found.filter(|(_, lifetime)| lifetime.kind.release() == Some(how)) {
            Some((id, lifetime @ Lifetime { freed: None, .. })) => {
                if !lifetime.kind.is_page_locked() {
                    self.allocations.device_bytes -= u64::from(memory[id].size);
                }
                let freed = Some(self.callers.present());
                self.allocations.lifetimes.insert(id, Lifetime { freed, ..lifetime });
                Ok(id)
            }
            _ if how == Release::Registered => Err(Failure::NotRegistered),
            Some((id, _)) => Err(self.report_misuse(id, 0, Misuse::Freed(Act::Free))),
            None => Err(self.refuse(Failure::InvalidValue, self.why_not_freeable(address))),
        }
    }

    fn why_not_freeable(&self, address: u64) -> String {
        match self.pointer(address).map(|pointer| address - pointer.base) {
            Some(0) => "this kind of memory is freed by another call, or by none".to_owned(),
            Some(offset) => format!("the address is {offset} bytes into an allocation"),
            None => "the address is not one that CUDA allocated".to_owned(),
        }
    }

    pub(super) fn allocation_deed(&self, id: AllocationId) -> Deed {
        self.deed_on_whole(id, Touch::Allocate)
    }

    pub(super) fn release(&mut self, id: AllocationId) -> Deed {
        self.mirror.remove(id, &self.device.memory[id]);
        self.device.memory.free(id, Freed::ByHost);
        self.deed_on_whole(id, Touch::Free)
    }

    fn deed_on_whole(&self, id: AllocationId, touch: Touch) -> Deed {
        let mut deed = Deed::default();
        deed.footprint.add(id, touch, std::iter::once(0..self.device.memory[id].size));
        deed
    }

    pub(super) fn release_everything(&mut self) {
        let owned = (self.device.memory.allocations()).filter(|(_, old)| {
            old.freed.is_none() && old.description.purpose != Purpose::Parameters
        });
        for id in owned.map(|(id, _)| id).collect::<Vec<_>>() {
            self.release(id);
        }
        self.allocations = Allocations { made: self.allocations.made, ..Allocations::default() };
    }

    pub fn pointer(&self, address: u64) -> Option<Pointer> {
        let id = self.device.memory.find(address)?;
        let allocation = &self.device.memory[id];
        let kind = match self.allocations.lifetime(id) {
            Some(lifetime) => lifetime.freed.is_none().then_some(lifetime.kind)?,
            None if self.mirror.holds(id) => MemoryKind::Managed,
            None if allocation.description.purpose == Purpose::Heap => MemoryKind::Device,
            None => MemoryKind::Variable,
        };
        let (base, size) = (allocation.base, allocation.size.into());
        let is_inside = allocation.freed.is_none() && address.wrapping_sub(base) < size;
        is_inside.then_some(Pointer { kind, base, size, id: u64::from(id.0) + 1 })
    }

    /// The bytes that are free, and all that there are.
    pub fn memory_info(&self) -> (u64, u64) {
        (TOTAL_BYTES - self.allocations.device_bytes, TOTAL_BYTES)
    }

    pub(super) fn element(&self, id: AllocationId, offset: i64, element_size: u32) -> Element {
        let allocation = &self.device.memory[id];
        let variable = names::plain_name(&allocation.description.name);
        Element { variable, offset, element_size, variable_size: allocation.size }
    }

    pub(super) fn allocating_call(&mut self, id: AllocationId) -> Option<HostCall> {
        Some(self.callers.describe(self.allocations.lifetime(id)?.allocated, Role::Allocated))
    }

    /// The calls that freed and allocated the memory, as far as there were any.
    pub(super) fn calls_about(&mut self, id: AllocationId) -> Vec<HostCall> {
        let freed = self.allocations.lifetime(id).and_then(|lifetime| lifetime.freed);
        let freed = freed.map(|call| self.callers.describe(call, Role::Freed));
        freed.into_iter().chain(self.allocating_call(id)).collect()
    }

    /// The present call is wrong about an allocation, and fails.
    pub(super) fn report_misuse(
        &mut self,
        id: AllocationId,
        offset: i64,
        misuse: Misuse,
    ) -> Failure {
        let kind =
            if matches!(misuse, Misuse::Freed(_)) { Kind::UseAfterFree } else { Kind::OutOfBounds };
        let mut calls = vec![self.callers.describe(self.callers.present(), Role::Culprit)];
        calls.extend(self.calls_about(id));
        self.session.report(Finding {
            space: Some(self.device.memory[id].space()),
            element: Some(self.element(id, offset, 1)),
            ..Finding::of_calls(kind, calls, misuse)
        });
        Failure::InvalidValue
    }

    pub(super) fn report_leaks(&mut self) {
        for (id, lifetime) in std::mem::take(&mut self.allocations.lifetimes) {
            if lifetime.freed.is_none() && lifetime.kind != MemoryKind::Registered {
                let call = self.callers.describe(lifetime.allocated, Role::Culprit);
                let leak = Misuse::Leak { bytes: self.device.memory[id].size.into() };
                self.session.report(Finding {
                    severity: Severity::Note,
                    space: Some(self.device.memory[id].space()),
                    element: Some(self.element(id, 0, 1)),
                    ..Finding::of_calls(Kind::Leak, vec![call], leak)
                });
            }
        }
    }
}
