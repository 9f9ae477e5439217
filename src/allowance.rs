//! Limits on the time and the memory of what one thread does, for long loops to look at.
//!
//! They belong to the thread because memory is counted by the allocator, which knows nothing else
//! of its caller. So one kernel's limit holds whatever runs beside it.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;
use mimalloc::MiMalloc;

use crate::error::{Error, Result};

thread_local! {
    /// Bytes that this thread has allocated, less those that it has freed.
    static BALANCE: Cell<isize> = const { Cell::new(0) };
    static CURRENT: Cell<Option<Account>> = const { Cell::new(None) };
    /// Whether the code that is running copes with being refused memory.
    static IS_FALLIBLE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub time: Duration,
    /// It holds only in a program whose global allocator is [`Metered`].
    pub bytes: u64,
}

#[derive(Clone, Copy)]
struct Account {
    allowance: Allowance,
    opened: Instant,
    opening_balance: isize,
    /// Once it is, it stays so, though the memory be freed.
    overdrawn: Option<Resource>,
}

#[derive(Clone, Copy)]
enum Resource {
    Time,
    Memory,
}

/// The allowance ends when this is dropped.
pub struct Granted(());

impl Allowance {
    /// To the calling thread, from now.
    pub fn grant(self) -> Granted {
        let (opened, opening_balance) = (Instant::now(), BALANCE.get());
        CURRENT.set(Some(Account { allowance: self, opened, opening_balance, overdrawn: None }));
        Granted(())
    }
}

impl Granted {
    /// Whether a [`check`] has failed.
    pub fn was_exceeded(&self) -> bool {
        CURRENT.get().is_some_and(|account| account.overdrawn.is_some())
    }
}

impl Drop for Granted {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}

/// An error if this thread has an allowance and has used it up.
pub fn check() -> Result<()> {
    check_room_for(0)
}

/// As [`check`], before `bytes` more are allocated.
pub fn check_room_for(bytes: u64) -> Result<()> {
    let Some(account) = CURRENT.get() else { return Ok(()) };
    let Account { allowance, opened, opening_balance, overdrawn } = account;
    let held = BALANCE.get().wrapping_sub(opening_balance).max(0) as u64;
    let overdrawn = overdrawn
        .or((held.saturating_add(bytes) > allowance.bytes).then_some(Resource::Memory))
        .or((opened.elapsed() > allowance.time).then_some(Resource::Time));
    CURRENT.set(Some(Account { overdrawn, ..account }));
    let (limit, flag) = match overdrawn {
        None => return Ok(()),
        Some(Resource::Time) => (format!("{} s", allowance.time.as_secs_f64()), "--max-seconds"),
        Some(Resource::Memory) => (HumanBytes(allowance.bytes).to_string(), "--max-memory"),
    };
    Err(Error::new(format!("it needs more than {limit}"))
        .with_help(format!("`{flag}` sets the limit")))
}

/// An allocator with a count for each thread. The system's would spend a quarter of a large run on
/// page faults, and make threads wait for each other.
pub struct Metered;

fn count(change: isize) {
    BALANCE.set(BALANCE.get().wrapping_add(change));
}

/// For `try_reserve` and what rests on it, whose failure would otherwise end the process.
pub fn fallibly<T>(attempt: impl FnOnce() -> T) -> T {
    let before = IS_FALLIBLE.replace(true);
    let result = attempt();
    IS_FALLIBLE.set(before);
    result
}

#[inline]
fn unless_refused(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        end_for_want_of_memory();
    }
    block
}

/// Rust's own answer is to abort, which looks like a crash.
#[cold]
fn end_for_want_of_memory() {
    const MESSAGE: &str = "error: out of memory: the system refused ptxray any more\n  \
        = help: try smaller buffers, a smaller grid, `--jobs 1` or `--no-check`\n";
    if !IS_FALLIBLE.replace(true) {
        // The lock is never released, so that other threads do not say it again.
        let mut stderr = std::io::stderr().lock();
        let _ = stderr.write_all(MESSAGE.as_bytes());
        std::process::exit(2);
    }
}

// SAFETY: every call is passed on unchanged. The count has a constant initialiser and no destructor,
// so reaching it neither allocates nor panics.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unless_refused(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unless_refused(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unless_refused(unsafe { MiMalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
