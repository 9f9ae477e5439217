//! The functions that the driver supplies: `printf`, `malloc`, `free` and `assert`.

use super::address::Pending;
use super::{Executor, Next};
use crate::error::Result;
use crate::geometry::ThreadId;
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Fault;
use crate::machine::memory::Freed;
use crate::machine::undefined::Use;
use crate::machine::{Description, Log, Printed, Purpose, printf};
use crate::program::{AccessKind, Builtin, BuiltinCall, Origin, Semantics};

/// What one call of `printf` counts for besides its text.
const BYTES_PER_CALL: usize = size_of::<Printed>();
/// What `malloc` rounds sizes up to when it counts the heap.
const HEAP_GRAIN: u64 = 16;

/// One lane's view of generic memory. Its reads are checked like any others.
struct LaneReader<'e, 'a> {
    executor: &'e mut Executor<'a>,
    lane: usize,
}

impl printf::Memory for LaneReader<'_, '_> {
    fn pointer_bytes(&self) -> u32 {
        self.executor.device.memory.width().bits() / 8
    }

    fn read(&mut self, address: u64, size: u32) -> u64 {
        let (low, high) = (Row::splat(address as u32), Row::splat((address >> 32) as u32));
        let (lanes, faulted, kind) = (LaneMask::only(self.lane), LaneMask::NONE, AccessKind::Read);
        let mut pending =
            Pending { lanes, low, high, space: None, origin: Origin::Unknown, size, kind, faulted };
        let Some(target) = self.executor.next_target(&mut pending) else { return 0 };
        self.executor.read_target(&target, size, Semantics::WEAK);
        if self.executor.may_be_undefined(&target, size)
            && let Some(mark) = self.executor.mark_in_memory(&target, 0, size, false)
        {
            self.executor.report_undefined(&mark, Use::Printed);
        }
        self.executor.contents(target.region, self.lane).read(target.offsets[self.lane], size)
    }

    fn string(&mut self, address: u64, most: u64) -> Vec<u8> {
        let bytes = (0..most).map(|at| self.read(address.wrapping_add(at), 1) as u8);
        bytes.take_while(|&byte| byte != 0).collect()
    }
}

impl Executor<'_> {
    pub(super) fn builtin(&mut self, call: &BuiltinCall, active: LaneMask) -> Result<Next> {
        let arguments: Vec<[u64; 32]> =
            call.arguments.iter().map(|&register| self.values(register)).collect();
        for lane in active.iter() {
            let argument = |position: usize| arguments[position][lane];
            let result = match call.function {
                Builtin::Printf => self.printf(lane, argument(0), argument(1))?,
                Builtin::Malloc => self.malloc(argument(0))?,
                Builtin::Free => {
                    self.free(lane, argument(0));
                    0
                }
                Builtin::AssertFail => {
                    let mut reader = LaneReader { executor: self, lane };
                    let [expression, file, function] = [0, 1, 3].map(|position| {
                        let bytes = printf::Memory::string(
                            &mut reader,
                            argument(position),
                            printf::MAX_CALL_BYTES,
                        );
                        String::from_utf8_lossy(&bytes).into_owned()
                    });
                    let line = argument(2) as u32;
                    return Ok(
                        self.trap(active, &Fault::Assertion { expression, file, line, function })
                    );
                }
            };
            call.result.iter().for_each(|to| to.set(&mut self.registers(), lane, result));
        }
        Ok(Next::Following)
    }

    fn thread(&self, lane: usize) -> ThreadId {
        ThreadId::new(self.block.resident.id, self.warp.index, lane)
    }

    fn printf(&mut self, lane: usize, format: u64, arguments: u64) -> Result<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let printed = printf::format(&mut LaneReader { executor: self, lane }, format, arguments);
        let (text, count) = printed.ok_or_else(|| {
            self.error(format!("this one call prints over {} MiB", printf::MAX_CALL_BYTES >> 20))
        })?;
        self.log.printed_bytes += text.len() + BYTES_PER_CALL;
        if self.log.printed_bytes > Log::MAX_PRINTED_BYTES {
            return Err(self
                .error(format!("the run has printed over {} MiB", Log::MAX_PRINTED_BYTES >> 20)));
        }
        self.tell(LaneMask::only(lane), |observer, by| observer.printed(by, &text));
        let id = self.thread(lane);
        self.log.printed.push(Printed {
            text,
            block: self.launch.grid.position(id.block.0),
            thread: self.launch.block.position(id.index),
            cycle: self.cycle,
            id,
            launch: self.launch.id,
            pc: self.warp.running.pc,
            step: self.log.steps,
            phase: self.block.phase,
            warp_phase: self.warp.phase,
        });
        Ok(count.into())
    }

    /// Gives null when the heap is full, as CUDA does.
    fn malloc(&mut self, size: u64) -> Result<u64> {
        let taken = size.max(1).checked_next_multiple_of(HEAP_GRAIN);
        let Some(room) = taken.and_then(|taken| self.device.heap_room.checked_sub(taken)) else {
            return Ok(0);
        };
        let name = format!("malloc({size})");
        let description = Description { name, purpose: Purpose::Heap, element: None };
        let id = self.device.memory.allocate(description, size);
        let id = id.map_err(|limit| self.error(limit.message()))?;
        self.device.heap_room = room;
        Ok(self.device.memory[id].base)
    }

    fn free(&mut self, lane: usize, address: u64) {
        let memory = &self.device.memory;
        let is_from_malloc =
            |&id: &_| memory[id].base == address && memory[id].description.purpose == Purpose::Heap;
        match memory.find(address).filter(is_from_malloc) {
            None if address == 0 => {}
            Some(id) if memory[id].freed.is_none() => {
                self.device.heap_room +=
                    u64::from(memory[id].size).max(1).next_multiple_of(HEAP_GRAIN);
                let (pc, stack) = (self.warp.running.pc, self.warp.running.stack.clone());
                let by = Freed::ByThread {
                    launch: self.launch.id,
                    thread: self.thread(lane),
                    pc,
                    stack,
                };
                self.device.memory.free(id, by);
                self.grid.changes += 1;
            }
            freed => self.fault(LaneMask::only(lane), &Fault::BadFree { address, freed }),
        }
    }
}
