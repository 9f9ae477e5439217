//! One call in progress: its process's state, its thread, and the ways back into the program.

use std::io::{self, Write};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::MutexGuard;
use std::thread;

use bytemuck::Pod;

use super::state::Initialisation;
use super::{Library, Needs, Ptr, Result, State, Status, Symbol, Thread, require};
use crate::cuda::gpu::{Session, Wait};
use crate::cuda::protocol::{Request, request};
use crate::cuda::server::{Answer, Link, Process, Server, TICK};
use crate::machine::memory::SHORT_GAP;
use crate::panics::lock;

/// A larger image or list is a wild argument, which must not exhaust our own memory.
const MOST_BYTES_READ: u64 = 4 << 30;
const BYTES_PER_READ: usize = 1 << 20;

pub struct Call<'a> {
    server: &'a Server,
    process: &'a Process,
    /// `None` only while other threads have their turn.
    state: Option<MutexGuard<'a, State>>,
    link: &'a mut Link,
    pub thread: &'a mut Thread,
    pub symbol: Symbol,
}

impl Deref for Call<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("a call holds the state")
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("a call holds the state")
    }
}

impl<'a> Call<'a> {
    pub fn new(
        server: &'a Server,
        process: &'a Process,
        thread: &'a mut Thread,
        link: &'a mut Link,
        symbol: Symbol,
    ) -> Self {
        Self { server, process, state: Some(lock(&process.state)), link, thread, symbol }
    }

    pub fn is_driver(&self) -> bool {
        self.symbol.library == Library::Driver
    }

    pub fn prepare(&mut self, needs: Needs) -> Result {
        if needs >= Needs::Initialisation {
            if !self.is_driver() {
                self.initialise()?;
            }
            Status::InitializationError.unless(self.initialisation == Initialisation::Done)?;
        }
        if needs >= Needs::Health {
            Status::NotPermitted.unless(!self.thread.is_in_callback)?;
            if needs == Needs::Context || !self.is_driver() {
                self.context()?;
            }
            self.gpu.sticky_failure().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    pub fn initialise(&mut self) -> Result {
        Status::InitializationError.unless(self.initialisation != Initialisation::Impossible)?;
        self.initialisation = Initialisation::Done;
        Ok(())
    }

    /// Gives the code to return. The runtime keeps it for `cudaGetLastError`.
    pub fn fail(&mut self, status: Status) -> Status {
        if self.is_driver() {
            return status.of_driver();
        }
        if status != Status::NotReady {
            self.thread.last_error = Some(status);
        }
        status
    }

    /// `what` is a call, or a use of one. The user is told once in a run.
    pub fn unsupported(&self, what: &str) -> Status {
        let code =
            if self.is_driver() { "CUDA_ERROR_NOT_SUPPORTED" } else { "cudaErrorNotSupported" };
        if self.session().note_unsupported(what) {
            let _ = writeln!(io::stderr(), "ptxray: {what} is not implemented, and returns {code}");
        }
        Status::NotSupported
    }

    pub fn session(&self) -> &Session {
        &self.server.session
    }
}

/// The program's memory.
impl Call<'_> {
    pub fn get<T: Pod>(&self, from: Ptr<T>) -> Result<T> {
        let mut value = T::zeroed();
        self.process.memory.read(from.0, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// It grows as it is read, so a wild count fails where the program's memory ends.
    pub fn list<T: Pod>(&self, from: Ptr<T>, count: u64) -> Result<Vec<T>> {
        require(count <= MOST_BYTES_READ / size_of::<T>() as u64)?;
        let (mut values, step) = (Vec::new(), BYTES_PER_READ / size_of::<T>());
        for start in (0..count as usize).step_by(step) {
            values.resize((start + step).min(count as usize), T::zeroed());
            let address = from.0 + (start * size_of::<T>()) as u64;
            self.process.memory.read(address, bytemuck::cast_slice_mut(&mut values[start..]))?;
        }
        Ok(values)
    }

    /// One of Linux's files about the process.
    pub fn proc_file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.memory.id).into()
    }

    pub fn c_string(&self, address: u64) -> Result<Vec<u8>> {
        Ok(self.process.memory.c_string(address)?)
    }

    pub fn text(&self, address: u64) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.c_string(address)?).into_owned())
    }

    pub fn put<T: Pod>(&self, to: Ptr<T>, value: T) -> Result {
        self.put_list(to, &[value])
    }

    pub fn put_list<T: Pod>(&self, to: Ptr<T>, values: &[T]) -> Result {
        Ok(self.process.memory.write(to.0, bytemuck::cast_slice(values))?)
    }

    /// For a result that the program need not ask for.
    pub fn offer<T: Pod>(&self, to: Ptr<T>, value: T) -> Result {
        if to.is_null() { Ok(()) } else { self.put(to, value) }
    }

    /// Fills a buffer of `room` bytes, cutting the text short if it must.
    pub fn put_text(&self, to: u64, room: usize, text: &str) -> Result {
        require(room > 0)?;
        self.put_list(Ptr::at(to), &[&text.as_bytes()[..text.len().min(room - 1)], &[0]].concat())
    }

    /// The address of a copy that lasts as long as the program.
    pub fn constant(&mut self, bytes: &[u8]) -> Result<u64> {
        if let Some(&address) = self.constants.get(bytes) {
            return Ok(address);
        }
        // The zero after it makes text a C string.
        let address = self.map(bytes.len() as u64 + 1)?;
        self.put_list(Ptr::at(address), bytes)?;
        self.constants.insert(bytes.to_vec(), address);
        Ok(address)
    }
}

/// What the calling thread does for us.
impl Call<'_> {
    fn ask(&mut self, request: Request) -> Result<u64> {
        self.link.send(request)?;
        loop {
            match self.link.answer()? {
                Answer::Value(value) => return Ok(value),
                Answer::Call(message) => {
                    let held = self.state.take().is_some();
                    let Self { server, process, thread, link, .. } = self;
                    let value = super::answer(server, process, thread, link, &message);
                    self.state = held.then(|| lock(&self.process.state));
                    self.link.finish_call(value)?;
                }
            }
        }
    }

    /// With a gap on each side, so that a kernel's overrun does not land in a neighbour.
    pub fn map(&mut self, bytes: u64) -> Result<u64> {
        let address = self.ask([request::MAP, bytes.saturating_add(2 * SHORT_GAP), 0, 0, 0])?;
        Status::MemoryAllocation.unless(address != 0).map(|()| address + SHORT_GAP)
    }

    pub fn unmap(&mut self, address: u64, bytes: u64) -> Result {
        self.ask([request::RETIRE, address - SHORT_GAP, bytes + 2 * SHORT_GAP, 0, 0]).map(drop)
    }

    pub fn find_driver_function(&mut self, name: &str) -> Result<u64> {
        let name = self.constant(name.as_bytes())?;
        self.ask([request::FIND, name, 0, 0, 0])
    }

    /// Other threads go on meanwhile, since the function may wait for one.
    pub fn call_host(&mut self, function: u64, [first, second, third]: [u64; 3]) -> Result<u64> {
        (self.state, self.thread.is_in_callback) = (None, true);
        let value = self.ask([request::CALL, function, first, second, third]);
        (self.state, self.thread.is_in_callback) = (Some(lock(&self.process.state)), false);
        value
    }

    /// What kernels printed goes through the C library, to keep its place among the host's text.
    pub fn flush_output(&mut self) -> Result {
        let output = self.gpu.take_output();
        for (text, file) in [(output.stdout, 1), (output.stderr, 2)] {
            if !text.is_empty() {
                let length = text.len() as u64;
                let address = self.map(length)?;
                self.put_list(Ptr::at(address), text.as_bytes())?;
                self.ask([request::PRINT, address, length, file, 0])?;
                self.unmap(address, length)?;
            }
        }
        Ok(())
    }

    pub fn wait(&mut self, wait: &Wait) -> Result {
        while !self.gpu.wait(wait)? && !self.session().has_stopped() {
            self.state = None;
            thread::sleep(TICK);
            self.state = Some(lock(&self.process.state));
        }
        Ok(())
    }

    /// Waits, as the calls do that also flush `printf`.
    pub fn synchronize(&mut self, wait: &Wait) -> Result {
        let waited = self.wait(wait);
        waited.and(self.flush_output())
    }

    pub fn query(&mut self, wait: &Wait) -> Result {
        let is_done = self.gpu.query(wait);
        Status::NotReady.unless(is_done != Ok(false))?;
        self.flush_output().and(is_done.map(drop).map_err(Status::from))
    }
}
