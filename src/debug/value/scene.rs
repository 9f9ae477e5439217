//! What one thread can see at one moment, and reading it.

use super::types::Home;
use super::{Symbols, Value};
use crate::check::finding::Scalar;
use crate::debug::{Span, Store};
use crate::error::{Error, Result};
use crate::geometry::ThreadId;
use crate::machine::event::Actor;
use crate::machine::{Common, Contents, Launch, Memory, Warp};
use crate::program::{NamedRegister, Pc, Window};
use crate::ptx::Type;
use crate::suggest;

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub launch: &'a Launch,
    pub memory: &'a Memory,
    pub symbols: &'a Symbols,
    pub thread: ThreadId,
    /// Both are `None` unless the thread's block is resident.
    pub block: Option<&'a Common>,
    pub warp: Option<&'a Warp>,
    /// Where names are looked up, and how many inlined functions there are passed over.
    pub pc: Option<Pc>,
    pub inlined: usize,
    pub step: u64,
    pub cycle: Option<u64>,
}

pub fn read_register(warp: &Warp, register: &NamedRegister, lane: usize) -> Scalar {
    let words = register.rows.slots().take(2).map(|slot| u64::from(warp.rows[slot.index()][lane]));
    let bits = words.zip([0, 32]).fold(0, |bits, (word, shift)| bits | word << shift);
    match register.ty {
        Type::Pred => Scalar { ty: Type::Pred, bits: (bits != 0).into() },
        Type::B128 => Scalar { ty: Type::B64, bits },
        ty => Scalar { ty, bits: bits & u64::MAX >> (64 - ty.bits()) },
    }
}

impl<'a> Scene<'a> {
    pub fn of(
        by: &Actor<'a>,
        lane: usize,
        warp: &'a Warp,
        block: &'a Common,
        symbols: &'a Symbols,
    ) -> Self {
        Self {
            launch: by.launch,
            memory: by.memory,
            symbols,
            thread: by.thread(lane),
            block: Some(block),
            warp: Some(warp),
            pc: Some(by.pc),
            inlined: 0,
            step: by.step,
            cycle: by.cycle,
        }
    }

    /// Its `%` may be left out, or be gdb's `$`.
    pub fn register(&self, name: &str) -> Result<(&'a Warp, &'a NamedRegister)> {
        let (warp, pc) = self.warp.zip(self.pc).ok_or_else(not_running)?;
        let bare = name.trim_start_matches(['%', '$']);
        let registers = &self.launch.kernel.function_of(pc).registers;
        let found = registers.iter().find(|register| register.name.trim_start_matches('%') == bare);
        found.map(|register| (warp, register)).ok_or_else(|| {
            Error::new(format!("this function uses no register `{name}`")).with_help(
                suggest::instead_of(name, "registers", registers.iter().map(|r| &*r.name)),
            )
        })
    }

    pub(super) fn store_of(&self, window: Window) -> Store {
        match window {
            Window::Shared => Store::Shared { launch: self.launch.id, block: self.thread.block },
            Window::Local => Store::Local { launch: self.launch.id, thread: self.thread },
        }
    }

    /// The generic address of a span's first byte.
    pub fn address_of(&self, span: Span) -> u64 {
        u64::from(span.offset)
            + match span.store {
                Store::Allocation(id) => self.memory[id].base,
                Store::Shared { .. } => self.memory.width().base(Window::Shared),
                Store::Local { .. } => self.memory.width().base(Window::Local),
            }
    }

    pub fn span(&self, value: &Value) -> Result<Span> {
        let address = value.address().ok_or_else(|| Error::new("it is not in memory"))?;
        let outside = || Error::new(format!("there is no memory at {address:#x}"));
        let width = self.memory.width();
        let (store, base, room) = match (width.window_of(address), self.memory.find(address)) {
            (Some(window), _) => {
                let local = self.warp.map_or(0, |warp| warp.local.size());
                let room = if window == Window::Shared { self.launch.shared_end() } else { local };
                (self.store_of(window), width.base(window), room)
            }
            (None, Some(id)) => (Store::Allocation(id), self.memory[id].base, self.memory[id].size),
            (None, None) => return Err(outside()),
        };
        let offset = u32::try_from(address.wrapping_sub(base)).map_err(|_| outside())?;
        let span = Span { store, offset, size: value.ty.size() };
        (span.end() <= room).then_some(span).ok_or_else(outside)
    }

    fn contents(&self, span: Span) -> Result<Contents<'a>> {
        let (contents, room) = match span.store {
            Store::Allocation(id) => {
                let found = self.memory.allocations().nth(id.0 as usize).map(|(_, found)| found);
                let live = found.filter(|allocation| allocation.freed.is_none());
                let allocation = live.ok_or_else(|| Error::new("that memory has been freed"))?;
                (Contents::Paged(&allocation.bytes), allocation.size)
            }
            store if store == self.store_of(Window::Shared) => (
                Contents::Paged(&self.block.ok_or_else(not_running)?.shared),
                self.launch.shared_end(),
            ),
            store if store == self.store_of(Window::Local) => {
                let local = &self.warp.ok_or_else(not_running)?.local;
                (Contents::Local(local, self.thread.lane()), local.size())
            }
            _ => return Err(Error::new("that memory is not the focused thread's")),
        };
        (span.end() <= room).then_some(contents).ok_or_else(|| Error::new("that memory is gone"))
    }

    pub fn read_scalar(&self, span: Span, ty: Type) -> Result<Scalar> {
        let contents = self.contents(span)?;
        let bytes = (span.offset..span.end()).take(8).map(|offset| contents.read(offset, 1));
        Ok(Scalar { ty, bits: bytes.rev().fold(0, |bits, byte| bits << 8 | byte) })
    }

    pub fn is_initialised(&self, span: Span) -> bool {
        match self.contents(span) {
            Ok(Contents::Paged(paged)) => {
                (span.offset..span.end()).all(|at| paged.undefined_bytes(at, 1) == 0)
            }
            other => other.is_ok(),
        }
    }

    pub fn scalar(&self, value: &Value) -> Result<Scalar> {
        let ty = value
            .ty
            .scalar()
            .ok_or_else(|| Error::new(format!("`{}` is not a number", value.ty)))?;
        let Home::Bytes(bytes) = &value.home else {
            return self.read_scalar(self.span(value)?, ty);
        };
        let bytes = bytes.get(..ty.bytes() as usize).ok_or_else(|| Error::new("optimised out"))?;
        Ok(Scalar {
            ty,
            bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        })
    }
}

pub(super) fn not_running() -> Error {
    Error::new("the focused thread is not running").with_help("step to a moment at which it is")
}
