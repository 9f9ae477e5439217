//! A GPU as a whole program sees it: modules, memory, streams and launches. It knows nothing of C.
//!
//! Work runs as soon as it is issued. What CUDA promises about its order is kept apart from that,
//! in vector clocks (`order`), and work that they leave unordered is compared (`history`). A kernel
//! that waits for the host or for another stream is set aside with all that is behind it (`queue`).
//! Memory that the host can touch stays in the program, and is copied in and out around each kernel
//! (`mirror`). All processes of a program report to one [`Session`].

mod allocations;
mod assertions;
mod callers;
mod configure;
mod events;
mod history;
mod launch;
mod mirror;
mod modules;
mod names;
mod order;
mod queue;
mod record;
mod selection;
mod session;
mod snapshot;
mod traits;
mod transfer;

use std::io;
use std::sync::Arc;

pub use allocations::{MemoryKind, Pointer, Release};
pub use events::EventId;
pub use modules::{KernelId, ModuleId};
pub use order::{StreamId, StreamKind, Wait};
pub use record::{KernelTally, Record, Stop};
pub use selection::{KernelFilter, Selection, Unchecked};
pub use session::{DEFAULT_ARCH, Inspector, Options, Session};
pub use snapshot::Snapshot;
pub use transfer::{Extent, Mode, Strided, Transfer};

use crate::arch::Arch;
use crate::check::finding::{Finding, Kind, Severity};
use crate::check::host::{Misuse, Role};
use crate::machine::Device;
use crate::machine::texture::{Descriptor, Descriptors};

const ADDRESS_BITS: u32 = 64;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed. The last four are sticky: only [`Gpu::reset`] clears them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    InvalidValue,
    InvalidHandle,
    OutOfMemory,
    /// A kernel or variable.
    NotFound,
    InvalidPtx,
    /// The image holds only machine code.
    NoPtx,
    /// The grid, the block or the shared memory.
    InvalidShape,
    InvalidCluster,
    CooperativeTooLarge,
    AlreadyRegistered,
    NotRegistered,
    NotReady,
    Assertion,
    Trap,
    Deadlock,
    /// An unsupported instruction, or a limit.
    CannotRun,
}

/// The program that uses the GPU.
pub trait Process: Send {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()>;
    /// The operating system's number for it.
    fn id(&self) -> Option<u32>;
}

/// What kernels have written to the program's standard streams.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// The device of one process.
pub struct Gpu {
    session: Arc<Session>,
    process: Box<dyn Process>,
    device: Device,
    callers: callers::Callers,
    modules: modules::Modules,
    allocations: allocations::Allocations,
    mirror: mirror::Mirror,
    order: order::Order,
    events: events::Events,
    queue: queue::Queue,
    history: history::History,
    heap_limit: u64,
    /// The cycle at which the next kernel's clocks start.
    time: u64,
    output: Output,
}

impl Gpu {
    pub fn new(session: Arc<Session>, process: Box<dyn Process>) -> Self {
        let device = Device::new(session.arch(), ADDRESS_BITS);
        Self {
            callers: callers::Callers::new(process.id()),
            heap_limit: device.heap_room,
            session,
            process,
            device,
            modules: Default::default(),
            allocations: Default::default(),
            mirror: Default::default(),
            order: Default::default(),
            events: Default::default(),
            queue: Default::default(),
            history: Default::default(),
            time: 0,
            output: Output::default(),
        }
    }

    /// Names the API call that the next methods serve. `callers` are its return addresses,
    /// innermost first.
    pub fn enter(&mut self, name: &'static str, callers: &[u64]) {
        self.callers.enter(name, callers);
    }

    pub fn arch(&self) -> Arch {
        self.session.arch()
    }

    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.output)
    }

    /// For `malloc` in kernels.
    pub fn heap_limit(&self) -> u64 {
        self.heap_limit
    }

    pub fn set_heap_limit(&mut self, bytes: u64) {
        let used = self.heap_limit.saturating_sub(self.device.heap_room);
        (self.heap_limit, self.device.heap_room) = (bytes, bytes.saturating_sub(used));
    }

    /// Gives the handle of a new texture or surface object.
    pub fn create_descriptor(&mut self, descriptor: Descriptor) -> Result<u64> {
        self.expose_texels(&descriptor);
        let made = self.device.descriptors.create(descriptor, &self.device.memory);
        made.map_err(|error| self.refuse(Failure::InvalidValue, error.message()))
    }

    pub fn remove_descriptor(&mut self, handle: u64) -> Result<()> {
        self.device.descriptors.remove(handle).map(drop).ok_or(Failure::InvalidValue)
    }

    fn expose_texels(&mut self, descriptor: &Descriptor) {
        if let Some(layout) = descriptor.layout() {
            self.mirror.expose(&layout.address.to_le_bytes());
        }
    }

    /// Frees all memory and clears a sticky failure. Handles stay valid, and variables start afresh.
    pub fn reset(&mut self) {
        self.drain();
        self.release_everything();
        self.modules.forget_images();
        self.queue = Default::default();
        self.learn(&self.order.all_work());
        self.device.descriptors = Descriptors::default();
        self.device.heap_room = self.heap_limit;
    }

    /// The process has ended.
    pub fn finish(mut self) {
        self.drain();
        // A program that was cut short had no chance to tidy up.
        if !self.queue.has_failed() && !self.session.has_stopped() {
            self.report_leaks();
        }
        self.session.record().unflushed += &self.output.stdout;
    }

    /// Notes why the present call fails, since few programs look at every result.
    fn refuse(&mut self, failure: Failure, cause: impl Into<String>) -> Failure {
        self.refuse_as(failure, Misuse::Refused { cause: cause.into() })
    }

    fn refuse_as(&mut self, failure: Failure, misuse: Misuse) -> Failure {
        let call = self.callers.describe(self.callers.present(), Role::Culprit);
        let finding = Finding::of_calls(Kind::RefusedCall, vec![call], misuse);
        self.session.report(Finding { severity: Severity::Note, ..finding });
        failure
    }
}
