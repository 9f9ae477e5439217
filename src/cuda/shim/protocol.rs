//! What a stand-in and ptxray say to each other, as 64-bit words in the machine's byte order.
//!
//! Each thread has a connection, which opens with a [`Greeting`]. The stand-in sends a [`Message`]
//! for a call, and answers each [`Request`] with another until it is told to return. Strings and
//! buffers stay in the program, whose memory ptxray reads and writes through `/proc`.

/// The environment variable that holds the socket's path.
pub const SOCKET_VARIABLE: &core::ffi::CStr = c"PTXRAY_SOCKET";

/// The process id, and a number that `fork` keeps and `exec` changes.
pub type Greeting = [u64; 2];

/// The integer argument registers. AArch64's `x8`, which points to a large result, is the last.
pub const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 9 } else { 6 };
/// More than any CUDA function has of arguments on the stack.
pub const STACK_WORDS: usize = 8;
pub const CALLERS: usize = 12;

/// For a call, the address of `NAME@SONAME` and then the registers, the stack and the return
/// addresses. For an answer, zero and then its value.
pub type Message = [u64; 1 + REGISTERS + STACK_WORDS + CALLERS];

/// One of [`request`], and its operands.
pub type Request = [u64; 5];

pub mod request {
    /// Return this value from the call. It has no answer.
    pub const RETURN: u64 = 0;
    /// Call this function with three arguments.
    pub const CALL: u64 = 1;
    /// Map this many zeroed bytes. The answer is their address, or 0.
    pub const MAP: u64 = 2;
    /// Give back the pages at this address and of this length, and never use the addresses again.
    pub const RETIRE: u64 = 3;
    /// Write the bytes at this address and of this length to C's `stdout`, or with 2 to `stderr`.
    pub const PRINT: u64 = 4;
    /// Find the function of the driver's stand-in whose name is at this address.
    pub const FIND: u64 = 5;
}
