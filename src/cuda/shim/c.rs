//! The parts of Linux's C library that the stand-ins use. They are alike on x86-64 and AArch64.

use core::ffi::{c_char, c_int, c_uint, c_void};

pub const AF_UNIX: u16 = 1;
/// `SOCK_STREAM | SOCK_CLOEXEC`.
pub const STREAM_CLOSED_ON_EXEC: c_int = 1 | 0x80000;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const EINTR: c_int = 4;
pub const CLOCK_MONOTONIC: c_int = 1;
pub const RTLD_LAZY: c_int = 1;
/// `PROT_READ | PROT_WRITE`.
pub const READ_WRITE: c_int = 3;
/// `MAP_PRIVATE | MAP_ANONYMOUS`.
pub const ANONYMOUS: c_int = 0x22;
pub const FIXED: c_int = 0x10;
pub const MAP_FAILED: *mut c_void = usize::MAX as *mut c_void;

#[repr(C)]
pub struct SocketAddress {
    pub family: u16,
    pub path: [u8; 108],
}

unsafe extern "C" {
    pub static stdout: *mut c_void;
    pub static stderr: *mut c_void;

    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn getpid() -> c_int;
    pub safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub safe fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    pub safe fn connect(socket: c_int, address: &SocketAddress, length: c_uint) -> c_int;
    pub fn backtrace(frames: *mut u64, count: c_int) -> c_int;
    pub fn close(file: c_int) -> c_int;
    pub fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn fwrite(bytes: *const c_void, size: usize, count: usize, to: *mut c_void) -> usize;
    pub fn getenv(name: *const c_char) -> *const c_char;
    pub fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn pthread_getspecific(key: c_uint) -> usize;
    pub fn pthread_key_create(key: *mut c_uint, destroy: extern "C" fn(usize)) -> c_int;
    pub fn pthread_once(state: *mut c_int, run: extern "C" fn()) -> c_int;
    pub fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
    pub fn recv(socket: c_int, bytes: *mut u8, length: usize, flags: c_int) -> isize;
    pub fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
}
