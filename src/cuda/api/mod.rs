//! CUDA's Runtime and Driver APIs, a file per family of calls, over [`Gpu`](super::gpu::Gpu).
//!
//! Each family fills the [`Table`] with plain functions whose parameters are those of the C
//! function. The two APIs share most numbers and many signatures, so one function usually serves
//! both. Where the manual leaves an error code open, it follows an H100 (`tests/cuda/calls/`).
#![allow(clippy::too_many_arguments, reason = "the signatures are CUDA's")]

pub mod abi;
mod advice;
mod arguments;
mod arrays;
mod call;
mod callbacks;
mod capture;
mod contexts;
mod copies;
mod device;
mod entry_points;
mod errors;
mod events;
mod formats;
mod functions;
mod graph;
mod images;
mod launch;
mod limits;
mod memory;
mod modules;
mod occupancy;
mod pointers;
mod pools;
pub mod properties;
mod registration;
mod sets;
mod state;
mod status;
mod streams;
mod table;
mod tensor_maps;
mod textures;
mod work;

use std::sync::LazyLock;

#[cfg(test)]
pub use self::arguments::Shape;
use self::arguments::{Arguments, Ptr};
use self::call::Call;
use self::state::{Handle, Handles};
pub(super) use self::state::{State, Thread};
pub use self::status::Status;
use self::status::{Result, require};
pub use self::table::Library;
use self::table::{Needs, Symbol, Table, Value};
use super::protocol::{Message, REGISTERS, STACK_WORDS};
use super::server::{Link, Process, Server};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let families = [
        advice::declare,
        arrays::declare,
        capture::declare,
        contexts::declare,
        copies::declare,
        device::declare,
        entry_points::declare,
        errors::declare,
        events::declare,
        functions::declare,
        graph::declare,
        images::declare,
        launch::declare,
        limits::declare,
        memory::declare,
        modules::declare,
        occupancy::declare,
        pointers::declare,
        pools::declare,
        registration::declare,
        sets::declare,
        streams::declare,
        tensor_maps::declare,
        textures::declare,
    ];
    Table::of(&families)
});

/// The calls that work, for the tests that hold them against CUDA's headers and the manual.
#[cfg(test)]
pub fn entries() -> impl Iterator<Item = &'static table::Entry> {
    TABLE.entries()
}

/// Makes the call that a stand-in sent, and gives what it returns.
pub(super) fn answer(
    server: &Server,
    process: &Process,
    thread: &mut Thread,
    link: &mut Link,
    message: &Message,
) -> u64 {
    let (registers, rest) = message[1..].split_at(REGISTERS);
    let (stack, callers) = rest.split_at(STACK_WORDS);
    let spelling = process.memory.c_string(message[0]).unwrap_or_default();
    let spelling = String::from_utf8_lossy(&spelling);
    let Some((name, symbol)) = Symbol::parse(&spelling) else { return Status::Unknown as u64 };
    let mut call = Call::new(server, process, thread, link, symbol);
    let result = match TABLE.find(name, symbol.library) {
        Some(entry) => {
            let callers: Vec<u64> = callers.iter().copied().take_while(|&at| at != 0).collect();
            call.gpu.enter(entry.plain_name(), &callers);
            let mut arguments = Arguments::new(registers, stack, entry.is_short, &process.memory);
            call.prepare(entry.needs).and_then(|()| entry.run(&mut call, &mut arguments))
        }
        None => Err(call.unsupported(name)),
    };
    result.unwrap_or_else(|status| call.fail(status) as u64)
}
