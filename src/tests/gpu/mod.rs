//! The GPU that whole programs see, driven from Rust with a block of bytes for the program.

mod flags;
mod launches;
mod memory;
mod streams;
mod waiting;

use std::io;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use crate::check::finding::{Kind, Severity};
use crate::cuda::gpu::*;
use crate::geometry::Dim3;
use crate::machine::Configuration;
use crate::report::{Sources, program};

/// Where the program's memory starts. Its first page stays pageable.
const HOST: u64 = 0x7000_0000_0000;
const HOST_BYTES: usize = 1 << 20;
const PAGE: u64 = 4096;
const DEFAULT: StreamId = StreamId::LEGACY;

#[derive(Clone, Default)]
struct Host(Arc<Mutex<HostState>>);

#[derive(Default)]
struct HostState {
    bytes: Vec<u8>,
    bytes_read: usize,
    /// The address and length of each write, in order.
    writes: Vec<(u64, usize)>,
}

impl HostState {
    fn at(&mut self, address: u64, length: usize) -> io::Result<&mut [u8]> {
        self.bytes.resize(HOST_BYTES, 0);
        let rest = self.bytes.get_mut(address.wrapping_sub(HOST) as usize..);
        rest.and_then(|rest| rest.get_mut(..length)).ok_or(io::ErrorKind::InvalidInput.into())
    }
}

impl Process for Host {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let mut state = self.0.lock().unwrap();
        state.bytes_read += into.len();
        state.at(address, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.lock().unwrap();
        state.writes.push((address, bytes.len()));
        state.at(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn id(&self) -> Option<u32> {
        None
    }
}

struct Rig {
    gpu: Gpu,
    session: Arc<Session>,
    host: Host,
    module: ModuleId,
    shared_pages: u64,
}

impl Rig {
    fn new() -> Self {
        Self::with(Options::default())
    }

    fn with(options: Options) -> Self {
        let (session, host) = (Session::new(options), Host::default());
        let mut gpu = Gpu::new(session.clone(), Box::new(host.clone()));
        let module =
            gpu.add_module("kernels.ptx", include_bytes!("../../../tests/cuda/gpu.ptx").to_vec());
        Self { gpu, session, host, module, shared_pages: 0 }
    }

    fn allocate(&mut self, words: u64) -> u64 {
        self.gpu.enter("cudaMalloc", &[]);
        self.gpu.allocate(4 * words).unwrap()
    }

    /// Set to zero, with nothing left to wait for.
    fn zeros(&mut self, words: u64) -> u64 {
        let address = self.allocate(words);
        self.set(DEFAULT, address, 0, words).unwrap();
        self.synchronise().unwrap();
        address
    }

    /// A page of the host's.
    fn share(&mut self, kind: MemoryKind) -> u64 {
        self.shared_pages += 1;
        let address = HOST + self.shared_pages * PAGE;
        self.gpu.enter("cudaHostAlloc", &[]);
        self.gpu.adopt(kind, address, PAGE).unwrap();
        address
    }

    /// So much of the host's that it is not brought in at every launch.
    fn share_much(&mut self, kind: MemoryKind) -> u64 {
        let half = HOST_BYTES as u64 / 2;
        self.gpu.adopt(kind, HOST + half, half).unwrap();
        HOST + half
    }

    fn stream(&mut self) -> StreamId {
        self.gpu.create_stream(StreamKind::NonBlocking)
    }

    fn launch(&mut self, stream: StreamId, name: &str, threads: u32, args: &[u64]) {
        let (grid, block) = (Dim3::line(threads.div_ceil(64)), Dim3::line(threads.min(64)));
        self.launch_as(stream, name, shape(grid, block), args).unwrap();
    }

    fn launch_as(
        &mut self,
        stream: StreamId,
        name: &str,
        shape: Configuration,
        args: &[u64],
    ) -> Result<()> {
        self.gpu.enter("cudaLaunchKernel", &[]);
        let kernel = self.gpu.kernel(self.module, name)?;
        self.gpu.launch(
            stream,
            kernel,
            shape,
            args.iter().flat_map(|arg| arg.to_le_bytes()).collect(),
        )
    }

    fn copy(&mut self, stream: StreamId, to: u64, from: u64, words: u64, mode: Mode) -> Result<()> {
        self.gpu.enter(if mode == Mode::Async { "cudaMemcpyAsync" } else { "cudaMemcpy" }, &[]);
        let (to, from, extent) = (Strided::at(to), Strided::at(from), Extent::bytes(4 * words));
        let transfer = Transfer { to, from, extent, to_device: false, from_device: false };
        let wait = self.gpu.copy(stream, transfer, mode)?;
        self.wait(&wait)
    }

    fn set(&mut self, stream: StreamId, to: u64, value: u32, words: u64) -> Result<()> {
        self.gpu.enter("cudaMemset", &[]);
        let (to, extent) = (Strided::at(to), Extent::bytes(4 * words));
        let wait = self.gpu.set(stream, to, extent, &value.to_le_bytes(), Mode::Blocking)?;
        self.wait(&wait)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.gpu.enter("cudaFree", &[]);
        let wait = self.gpu.free(address, Release::Device)?;
        self.wait(&wait)
    }

    /// Puts `later` after all that `earlier` has so far.
    fn link(&mut self, earlier: StreamId, later: StreamId) {
        let event = self.gpu.create_event();
        self.gpu.record(event, earlier).unwrap();
        self.gpu.wait_for_event(later, event).unwrap();
        self.gpu.destroy_event(event).unwrap();
    }

    fn wait(&mut self, wait: &Wait) -> Result<()> {
        while !self.gpu.wait(wait)? {}
        Ok(())
    }

    fn synchronise(&mut self) -> Result<()> {
        self.wait(&self.gpu.all_work())
    }

    fn poke(&mut self, address: u64, words: &[u32]) {
        self.host
            .write(address, &Vec::from_iter(words.iter().flat_map(|w| w.to_le_bytes())))
            .unwrap();
    }

    fn peek(&mut self, address: u64, words: u64) -> Vec<u32> {
        let mut bytes = vec![0; 4 * words as usize];
        self.host.read(address, &mut bytes).unwrap();
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    fn download(&mut self, from: u64, words: u64) -> Vec<u32> {
        self.synchronise().unwrap();
        self.copy(DEFAULT, HOST, from, words, Mode::Blocking).unwrap();
        self.peek(HOST, words)
    }

    /// Those of the errors and warnings.
    fn kinds(&self) -> Vec<Kind> {
        let record = self.session.record();
        record.findings.iter().filter(|f| f.severity > Severity::Note).map(|f| f.kind).collect()
    }

    fn report(&self) -> String {
        report(&self.session)
    }
}

fn shape(grid: Dim3, block: Dim3) -> Configuration {
    Configuration { grid, block, cluster: None, dynamic_shared: 0, cooperative: false }
}

fn report(session: &Session) -> String {
    let styled =
        program::text(&session.record(), ExitStatus::default(), &Sources::default(), "sm_90");
    anstream::adapter::strip_str(&styled).to_string()
}
