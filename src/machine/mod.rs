//! The interpreter: registers, memory, warps and barriers. A schedule says which warp runs next,
//! and observers hear what it did.

pub mod asynchronous;
mod barrier;
mod block;
mod both;
mod device;
pub mod event;
mod exec;
mod grid;
mod habit;
mod holds;
mod launch;
pub mod memory;
pub mod printf;
mod rehearsal;
mod spin;
mod stack;
pub mod texture;
pub mod undefined;
mod warp;

use serde::{Deserialize, Serialize};

pub use block::{Block, Common};
pub use both::Both;
pub use device::{Device, Image};
pub use event::Observer;
pub use exec::{CYCLES_PER_NANOSECOND, Update};
pub use grid::{Grid, Host, Log, Onward, Printed, Touch, Turn};
pub use holds::{Holds, Threads};
pub use launch::{Configuration, Launch};
pub use memory::{Allocation, AllocationId, Contents, Description, Memory, Purpose};
pub use stack::CallStack;
pub use warp::{Divergence, State, Strand, Warp};

/// How a launch or a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Completed,
    Deadlock,
    /// An assertion failed or `trap` ran. The launch's other threads went on to their end.
    Trapped,
    Limit,
}

/// `Arc::make_mut`, with no call where nothing is to be copied.
#[inline(always)]
pub fn to_mut<T: Clone>(shared: &mut triomphe::Arc<T>) -> &mut T {
    if !shared.is_unique() {
        return triomphe::Arc::make_mut(shared);
    }
    triomphe::Arc::get_mut(shared).expect("it has one owner")
}

/// `Vec::push`, with the value made where it goes, which for a large one is much quicker.
#[inline(always)]
fn push_in_place<T>(list: &mut Vec<T>, value: impl FnOnce() -> T) {
    loop {
        if list.len() < list.capacity() {
            return list.push(value());
        }
        list.reserve(1);
    }
}
