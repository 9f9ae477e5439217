//! Names a buffer as the kernel that is given it does, so that a finding speaks of `values[17]`.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::mirror;
use crate::machine::{Description, Launch, Memory, Purpose};

/// Only a pointer to its start names a buffer, since indexes count from there.
pub(super) fn give(launch: &Launch, names: &[String], memory: &mut Memory) {
    // Backwards, so that a buffer that is passed twice ends up with its first name.
    for (parameter, name) in launch.kernel.signature.parameters.iter().zip(names).rev() {
        let bytes = &launch.parameters[parameter.offset as usize..][..parameter.size as usize];
        if let Ok(address) = bytes.try_into().map(u64::from_le_bytes)
            && let Some(id) = memory.find(address)
            && memory[id].base == address
            && memory[id].description.purpose == Purpose::Buffer
            && memory[id].description.name != *name
        {
            Arc::make_mut(&mut memory[id].description).name.clone_from(name);
        }
    }
}

/// Adds a number to a name that an earlier launch gave, where this one gives it to another buffer.
pub(super) fn tell_apart(launch: &Launch, memory: &mut Memory) {
    let given: FxHashSet<_> =
        mirror::words(&launch.parameters).filter_map(|word| memory.find(word)).collect();
    let taken: FxHashSet<_> = given.iter().map(|&id| memory[id].description.name.clone()).collect();
    let namesakes = memory.allocations().filter(|(id, other)| {
        let Description { name, purpose, .. } = &*other.description;
        *purpose == Purpose::Buffer && !given.contains(id) && taken.contains(name)
    });
    for id in namesakes.map(|(id, _)| id).collect::<Vec<_>>() {
        Arc::make_mut(&mut memory[id].description).name += &format!("_{}", id.0);
    }
}
