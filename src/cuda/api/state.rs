//! What the APIs keep for a process and for each of its threads, beside the GPU itself.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::IndexMap;

use super::abi::CaptureMode;
use super::arrays::Array;
use super::capture::Capture;
use super::contexts::Contexts;
use super::events::Event;
use super::functions::Function;
use super::graph::Graphs;
use super::launch::PushedLaunch;
use super::limits::Limits;
use super::memory::Block;
use super::modules::Module;
use super::pools::Pools;
use super::registration::Registry;
use super::streams::Stream;
use super::textures::Descriptions;
use super::{Result, Status};
use crate::cuda::gpu::Gpu;

/// What the program holds for an object.
pub type Handle = u64;

/// No address in a process is this high, so a handle never equals a kernel's host function.
const FIRST_HANDLE: Handle = 0x0c0d << 48;

/// No two objects get one handle, whatever their kinds, so a wrong or stale one finds nothing.
pub fn new_handle() -> Handle {
    static NEXT: AtomicU64 = AtomicU64::new(FIRST_HANDLE);
    NEXT.fetch_add(64, Ordering::Relaxed)
}

#[derive(Clone)]
pub struct Handles<T>(pub IndexMap<Handle, T>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> Handles<T> {
    pub fn add(&mut self, object: T) -> Handle {
        let handle = new_handle();
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<&T> {
        self.0.get(&handle).ok_or(Status::InvalidResourceHandle)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(Status::InvalidResourceHandle)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.swap_remove(&handle).ok_or(Status::InvalidResourceHandle)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Initialisation {
    NotYet,
    Done,
    /// In a child that `fork` made after the parent began to use CUDA.
    Impossible,
}

pub struct State {
    pub gpu: Gpu,
    pub(super) initialisation: Initialisation,
    pub(super) registry: Registry,
    pub(super) contexts: Contexts,
    pub(super) modules: Handles<Module>,
    /// A registered kernel's handle is the address of its host function.
    pub(super) functions: Handles<Function>,
    /// The inputs of each linker so far.
    pub(super) linkers: Handles<Vec<u8>>,
    /// Where the constants that calls have returned lie in the program.
    pub(super) constants: HashMap<Vec<u8>, u64>,
    pub(super) objects: Objects,
}

/// What a reset of the device destroys.
#[derive(Default)]
pub struct Objects {
    pub limits: Limits,
    /// By address.
    pub blocks: HashMap<u64, Block>,
    pub pools: Pools,
    pub arrays: Handles<Array>,
    pub textures: Handles<Descriptions>,
    pub streams: Handles<Stream>,
    pub events: Handles<Event>,
    pub captures: Handles<Capture>,
    pub graphs: Graphs,
}

impl State {
    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu,
            initialisation: Initialisation::NotYet,
            registry: Registry::default(),
            contexts: Contexts::new(),
            modules: Handles::default(),
            functions: Handles::default(),
            linkers: Handles::default(),
            constants: HashMap::new(),
            objects: Objects::default(),
        }
    }

    /// For a child of `fork`.
    pub fn inherit(&mut self, parent: &Self) {
        self.registry = parent.registry.clone();
        if parent.initialisation != Initialisation::NotYet {
            self.initialisation = Initialisation::Impossible;
        }
    }

    pub fn finish(mut self) {
        self.objects.graphs.release_memory(&mut self.gpu);
        self.gpu.finish();
    }
}

pub struct Thread {
    /// Also the handle of its own default stream.
    pub(super) id: Handle,
    pub(super) last_error: Option<Status>,
    /// The last one is current.
    pub(super) contexts: Vec<Handle>,
    pub(super) pushed_launches: Vec<PushedLaunch>,
    pub(super) capture_mode: CaptureMode,
    pub(super) is_in_callback: bool,
}

impl Thread {
    pub fn new() -> Self {
        Self {
            id: new_handle(),
            last_error: None,
            contexts: Vec::new(),
            pushed_launches: Vec::new(),
            capture_mode: CaptureMode::Global,
            is_in_callback: false,
        }
    }
}
