//! A thread's socket to ptxray.

use core::ffi::{CStr, c_int};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use crate::c;
use crate::protocol::{Greeting, Request, SOCKET_VARIABLE};

static STARTED: AtomicI32 = AtomicI32::new(0);
/// Unlike a Rust thread local, a key still works in `atexit` handlers, which call CUDA.
static KEY: AtomicU32 = AtomicU32::new(0);
static LINEAGE: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Connection(c_int);

impl Connection {
    /// The key holds the socket, and above it the process id, which tells one that `fork` copied.
    pub fn of_this_thread() -> Self {
        // SAFETY: `start` makes the key before it is used.
        unsafe {
            c::pthread_once(STARTED.as_ptr(), start);
            let (kept, process) = (c::pthread_getspecific(KEY.load(Relaxed)), c::getpid() as usize);
            if kept >> 32 == process {
                return Self(kept as c_int);
            }
            let connection = Self::open();
            c::pthread_setspecific(KEY.load(Relaxed), process << 32 | connection.0 as usize);
            connection
        }
    }

    fn open() -> Self {
        // SAFETY: `getenv` takes and gives C strings.
        let path = match unsafe { c::getenv(SOCKET_VARIABLE.as_ptr()) } {
            path if path.is_null() => give_up(),
            path => unsafe { CStr::from_ptr(path) }.to_bytes(),
        };
        let path = core::array::from_fn(|at| path.get(at).copied().unwrap_or(0));
        let address = c::SocketAddress { family: c::AF_UNIX, path };
        let socket = c::socket(c::AF_UNIX.into(), c::STREAM_CLOSED_ON_EXEC, 0);
        persist(|| c::connect(socket, &address, size_of_val(&address) as u32) as isize);
        let greeting: Greeting = [c::getpid() as u64, LINEAGE.load(Relaxed)];
        Self(socket).send(&greeting);
        Self(socket)
    }

    pub fn send(self, words: &[u64]) {
        let start = words.as_ptr().cast::<u8>();
        // SAFETY: `transfer` stays inside `words`.
        transfer(size_of_val(words), |done, left| unsafe {
            c::send(self.0, start.add(done), left, c::MSG_NOSIGNAL)
        });
    }

    pub fn receive(self) -> Request {
        let mut request = Request::default();
        let start = request.as_mut_ptr().cast::<u8>();
        // SAFETY: `transfer` stays inside `request`.
        transfer(size_of::<Request>(), |done, left| unsafe {
            c::recv(self.0, start.add(done), left, 0)
        });
        request
    }
}

extern "C" fn start() {
    extern "C" fn hang_up(kept: usize) {
        // SAFETY: the socket belongs to the thread that is ending.
        unsafe { c::close(kept as c_int) };
    }
    let mut time = [0; 2];
    c::clock_gettime(c::CLOCK_MONOTONIC, &mut time);
    LINEAGE.store((time[0] << 30 | time[1]) ^ (c::getpid() as u64) << 42, Relaxed);
    // SAFETY: `pthread_once` lets no other thread touch the key meanwhile.
    unsafe { c::pthread_key_create(KEY.as_ptr(), hang_up) };
}

fn transfer(length: usize, mut step: impl FnMut(usize, usize) -> isize) {
    let mut done = 0;
    while done < length {
        match persist(|| step(done, length - done)) {
            0 => give_up(),
            moved => done += moved,
        }
    }
}

/// Repeats a system call that a signal interrupts.
fn persist(mut call: impl FnMut() -> isize) -> usize {
    loop {
        match usize::try_from(call()) {
            Ok(result) => return result,
            // SAFETY: every thread has an `errno`.
            Err(_) if unsafe { *c::__errno_location() } == c::EINTR => {}
            Err(_) => give_up(),
        }
    }
}

/// No CUDA call can be answered any more.
pub fn give_up() -> ! {
    let text = b"ptxray: this process called CUDA, and cannot reach the `ptxray exec` behind it\n";
    // SAFETY: `text` has this length.
    unsafe { c::fwrite(text.as_ptr().cast(), 1, text.len(), c::stderr) };
    c::_exit(2)
}
