//! A stand-in for one of CUDA's libraries, which `build.rs` compiles once for each list in
//! `exports/`. It knows nothing of CUDA: every export sends its name and raw arguments to ptxray.
//!
//! It is loaded into every process that the program starts, so it does nothing before the first
//! call, and needs only the C library.
#![no_std]

mod c;
mod connection;
mod protocol;
mod trampolines;

use core::ffi::{c_char, c_void};
use core::ptr::null_mut;

use connection::Connection;
use protocol::{CALLERS, Message, REGISTERS, Request, STACK_WORDS, request};

/// This function's and the trampoline's.
const OWN_FRAMES: usize = 2;

/// Where every export leads.
///
/// # Safety
///
/// The pointers are those that `trampolines` passes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptxray_forward(
    name: *const c_char,
    registers: *const [u64; REGISTERS],
    stack: *const [u64; STACK_WORDS],
) -> u64 {
    let mut frames = [0; OWN_FRAMES + CALLERS];
    // SAFETY: `frames` has this many entries. Above the arguments lies the caller's own frame.
    let (registers, stack) = unsafe {
        c::backtrace(frames.as_mut_ptr(), frames.len() as i32);
        (registers.read(), stack.read_volatile())
    };
    let words = [name as u64].into_iter().chain(registers).chain(stack);
    let connection = Connection::of_this_thread();
    connection.send(&message(words.chain(frames.into_iter().skip(OWN_FRAMES))));
    loop {
        match connection.receive() {
            [request::RETURN, value, ..] => return value,
            // SAFETY: ptxray passes on the program's own functions, and memory that it mapped.
            request => connection.send(&message([0, unsafe { serve(request) }].into_iter())),
        }
    }
}

fn message(mut words: impl Iterator<Item = u64>) -> Message {
    core::array::from_fn(|_| words.next().unwrap_or(0))
}

/// # Safety
///
/// The operands must be what [`request`] says of each kind.
unsafe fn serve([kind, first, second, third, fourth]: Request) -> u64 {
    type Function = extern "C" fn(u64, u64, u64) -> u64;
    let (address, length) = (first as *mut c_void, second as usize);
    // SAFETY: the caller vouches for the operands.
    unsafe {
        match kind {
            request::CALL => {
                core::mem::transmute::<*mut c_void, Function>(address)(second, third, fourth)
            }
            request::MAP => {
                match c::mmap(null_mut(), first as usize, c::READ_WRITE, c::ANONYMOUS, -1, 0) {
                    c::MAP_FAILED => 0,
                    mapped => mapped as u64,
                }
            }
            request::RETIRE => c::mmap(address, length, 0, c::ANONYMOUS | c::FIXED, -1, 0) as u64,
            request::PRINT => {
                c::fwrite(address, 1, length, if third == 2 { c::stderr } else { c::stdout }) as u64
            }
            request::FIND => {
                c::dlsym(c::dlopen(c"libcuda.so.1".as_ptr(), c::RTLD_LAZY), address.cast()) as u64
            }
            _ => connection::give_up(),
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    connection::give_up()
}
