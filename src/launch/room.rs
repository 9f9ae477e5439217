//! Refuses, before anything is allocated, what no GPU or not this machine has the memory for.

use indicatif::HumanBytes;

use super::{BufferPlan, Plan};
use crate::error::{Error, Result};
use crate::machine::memory::MAX_ALLOCATION_BYTES;
use crate::program::Program;

/// More than any GPU has. Even memory that is never touched costs a table of its pages.
const MOST_DEVICE_BYTES: u64 = 512 << 30;

pub fn for_variables(program: &Program) -> Result<()> {
    let total = program.globals().iter().map(|global| u64::from(global.size)).sum();
    require("the module's variables", total, "the limit is", MOST_DEVICE_BYTES)
}

pub fn for_buffers(plan: &Plan) -> Result<()> {
    // One that is too large by itself gets an error of its own, with its place.
    let size = |buffer: &BufferPlan| {
        let bytes = buffer.len?.checked_mul(buffer.ty?.bytes() as u64)?;
        (bytes <= MAX_ALLOCATION_BYTES).then_some(bytes)
    };
    let total = plan.buffers.values().filter_map(size).sum();
    require("the buffers", total, "the limit is", MOST_DEVICE_BYTES)?;
    let filled = plan.buffers.values().filter(|buffer| buffer.fill.is_some()).filter_map(size);
    require(
        "the filled buffers",
        filled.sum(),
        "this machine has",
        physical_bytes().unwrap_or(u64::MAX),
    )
}

fn require(subject: &str, needed: u64, bound: &str, most: u64) -> Result<()> {
    if needed <= most {
        return Ok(());
    }
    let (needed, most) = (HumanBytes(needed), HumanBytes(most));
    Err(Error::new(format!("{subject} need {needed} of memory, and {bound} {most}")))
}

/// Linux promises more than it has, and then kills the process that takes it at its word.
fn physical_bytes() -> Option<u64> {
    static BYTES: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| {
        let table = std::fs::read_to_string("/proc/meminfo").ok()?;
        let kibibytes =
            |key| table.split_once(key)?.1.split_whitespace().next()?.parse::<u64>().ok();
        Some((kibibytes("MemTotal:")? + kibibytes("SwapTotal:")?) << 10)
    });
    *BYTES
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::launch::{ElementType, Fill};

    #[test]
    fn more_than_the_machine_has_cannot_be_filled() {
        let (ty, len) = (Some(ElementType::U8), 1 << 30);
        let buffer =
            BufferPlan { ty, len: Some(len), fill: Some(Fill::Iota), ..Default::default() };
        let mut plan = Plan::default();
        for index in 0..physical_bytes().unwrap().min(MOST_DEVICE_BYTES) / len {
            plan.set_buffer(&format!("b{index}"), buffer.clone());
        }
        assert_eq!(for_buffers(&plan), Ok(()));
        plan.set_buffer("one more", buffer);
        assert!(for_buffers(&plan).unwrap_err().message().contains("buffers need"));
    }
}
