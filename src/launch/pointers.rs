//! Addresses inside buffers: arrays of pointers, and pointers in structs.

use serde::{Deserialize, Serialize};

use super::{Plan, Setup};
use crate::error::{Error, Result};

/// Written over the buffer's contents. All distances are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { to = \"x\", at = 8 }")]
pub struct PointerPlan {
    /// A buffer or global.
    pub to: String,
    #[serde(default)]
    pub at: u32,
    /// How far into `to` it points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    /// Repeats the pointer this far apart, to the buffer's end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<u32>,
    /// How much further into `to` each repetition points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
}

pub(super) fn write_all(plan: &Plan, setup: &mut Setup) -> Result<()> {
    for (key, table) in [("buffers", &plan.buffers), ("globals", &plan.globals)] {
        for (name, buffer) in table {
            let at = plan.origin.entry(key).child(name).child("pointers");
            for (index, pointer) in buffer.pointers.iter().enumerate() {
                pointer.write(name, setup).map_err(|error| at.child(index).place(error))?;
            }
        }
    }
    Ok(())
}

impl PointerPlan {
    fn write(&self, holder: &str, setup: &mut Setup) -> Result<()> {
        let (id, target) = (setup.buffer(holder)?.allocation, setup.buffer(&self.to)?.allocation);
        let memory = &mut setup.device.memory;
        let width = memory.width().bits() / 8;
        let mut address = memory[target].base.wrapping_add_signed(self.offset.unwrap_or(0));
        let last = memory[id].size.checked_sub(width).filter(|&last| self.at <= last);
        let last = last.ok_or_else(|| {
            Error::new(format!("`{holder}` has no room for a pointer at byte {}", self.at))
        })?;
        if self.step.is_some() && self.every.is_none() {
            return Err(Error::new("`step` goes with `every`"));
        }
        let every = self.every.unwrap_or(u32::MAX);
        if every < width {
            return Err(Error::new(format!("`every` is less than a pointer's {width} bytes")));
        }
        for offset in (self.at..=last).step_by(every as usize) {
            memory[id].write(offset, &address.to_le_bytes()[..width as usize]);
            address = address.wrapping_add(self.step.unwrap_or(0));
        }
        Ok(())
    }
}
