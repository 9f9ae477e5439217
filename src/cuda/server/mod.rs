//! Starts a program over the stand-in libraries, and serves its threads until it ends.

mod libraries;
mod link;
mod memory;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use self::libraries::Libraries;
pub use self::link::{Answer, Link};
pub use self::memory::ProgramMemory;
use super::api::{self, State, Thread};
use super::gpu::{Gpu, Session};
use super::protocol::Greeting;
use crate::error::{Error, Result};
use crate::input::cuda;
use crate::panics::{contain, lock};

/// How long a new thread may wait for its first answer, and a kernel that was set aside to go on.
pub const TICK: Duration = Duration::from_millis(1);
/// Kernels are decoded and run on these threads.
const STACK_BYTES: usize = 64 << 20;

/// A process that has called CUDA. Each has a GPU to itself.
pub struct Process {
    /// It has the same as the process that it was forked from.
    lineage: u64,
    pub memory: ProgramMemory,
    pub state: Mutex<State>,
}

pub struct Server {
    pub session: Arc<Session>,
    processes: Mutex<Vec<Arc<Process>>>,
}

struct Connection<'scope> {
    /// Shared with the thread, since a copy would count against the limit on open files.
    socket: Arc<UnixStream>,
    thread: ScopedJoinHandle<'scope, ()>,
}

fn cannot_run(program: &str, cause: &io::Error) -> Error {
    let (error, path) =
        (Error::new(format!("cannot run `{program}`: {cause}")), Path::new(program));
    if cuda::is_source(path) {
        error.with_help(format!("`ptxray run {program}` builds a source and runs it"))
    } else if !program.contains('/') && path.is_file() {
        error.with_help(format!("a program in this folder is named `./{program}`"))
    } else {
        error
    }
}

/// Runs the program to its end, or until the session stops. What it does is left in the session.
pub fn serve(mut command: Command, session: &Arc<Session>) -> Result<ExitStatus> {
    let libraries = Libraries::install()?;
    let listener = libraries.listen()?;
    libraries.preload(&mut command);
    let program = command.get_program().display().to_string();
    let mut child = command.spawn().map_err(|cause| cannot_run(&program, &cause))?;
    drop(command);
    let server = Server { session: session.clone(), processes: Mutex::default() };
    let status = thread::scope(|scope| {
        let mut connections = Vec::new();
        let supervised = server.supervise(&mut child, &listener, scope, &mut connections);
        let status = child.kill().and(child.wait());
        for connection in connections {
            // It fails only where the program has hung up already.
            let _ = connection.socket.shutdown(Shutdown::Both);
        }
        supervised.and(status)
    });
    lock(&server.processes).drain(..).for_each(finish);
    status.map_err(|cause| Error::new(format!("cannot serve `{program}`: {cause}")))
}

/// A GPU that a panic left halfway through a call has nothing more to tell.
fn finish(process: Arc<Process>) {
    if let Some(process) = Arc::into_inner(process)
        && let Ok(state) = process.state.into_inner()
    {
        state.finish();
    }
}

impl Server {
    /// Returns when the program has ended, or must be ended.
    fn supervise<'scope>(
        &'scope self,
        child: &mut Child,
        listener: &UnixListener,
        scope: &'scope Scope<'scope, '_>,
        connections: &mut Vec<Connection<'scope>>,
    ) -> io::Result<()> {
        // A signal to the whole process group is an interruption, though it ends the program too.
        while !self.session.has_stopped() && child.try_wait()?.is_none() {
            match listener.accept() {
                Ok((socket, _)) => {
                    let socket = Arc::new(socket);
                    let link = Link::new(socket.clone());
                    let thread = thread::Builder::new().stack_size(STACK_BYTES);
                    let thread = thread.spawn_scoped(scope, || {
                        if let Err(error) = contain(|| self.serve_thread(link)) {
                            self.session.fail(error);
                        }
                    })?;
                    connections.push(Connection { socket, thread });
                }
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => thread::sleep(TICK),
                Err(cause) => return Err(cause),
            }
            connections.retain(|each| !each.thread.is_finished() || self.session.has_stopped());
            self.tend_processes();
        }
        Ok(())
    }

    fn tend_processes(&self) {
        let mut processes = lock(&self.processes);
        let has_ended = |process: &mut Arc<Process>| {
            Arc::strong_count(process) == 1 && !process.memory.is_alive()
        };
        processes.extract_if(.., has_ended).for_each(finish);
        for mut state in processes.iter().filter_map(|process| process.state.try_lock().ok()) {
            if state.gpu.is_busy() {
                state.gpu.progress();
            }
        }
    }

    /// A broken connection only means that the thread has ended.
    fn serve_thread(&self, mut link: Link) -> Result<()> {
        let Ok(greeting @ [id, _]) = link.greeting() else { return Ok(()) };
        let process = self.process(greeting).map_err(|cause| {
            Error::new(format!("cannot open the memory of process {id}: {cause}"))
        })?;
        let mut thread = Thread::new();
        while let Ok(message) = link.receive() {
            let value = api::answer(self, &process, &mut thread, &mut link, &message);
            if self.session.has_stopped() || link.finish_call(value).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn process(&self, [id, lineage]: Greeting) -> io::Result<Arc<Process>> {
        let (id, mut processes) = (id as u32, lock(&self.processes));
        let mut relatives = processes.iter().filter(|process| process.lineage == lineage);
        if let Some(known) = relatives.clone().find(|process| process.memory.id == id) {
            return Ok(known.clone());
        }
        let memory = ProgramMemory::open(id)?;
        let mut state = State::new(Gpu::new(self.session.clone(), Box::new(memory.clone())));
        if let Some(ancestor) = relatives.next() {
            state.inherit(&lock(&ancestor.state));
        }
        let process = Arc::new(Process { lineage, memory, state: Mutex::new(state) });
        processes.push(process.clone());
        Ok(process)
    }
}
