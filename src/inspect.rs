//! What a program holds, and which of it cannot run, without running anything.

use rayon::prelude::*;

use crate::arch::Arch;
use crate::error::Error;
use crate::program::{Program, Signature};
use crate::runner::Linked;

pub struct KernelSummary<'a> {
    pub signature: &'a Signature,
    pub arch: Arch,
    /// `None` where the kernel could not be decoded at all.
    pub sizes: Option<Sizes>,
    /// In the kernel and in what it calls.
    pub unsupported: Vec<Error>,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub instructions: usize,
    pub shared_bytes: u32,
    pub local_bytes: u32,
}

/// Each kernel is dropped once summed up, so a whole library needs little memory.
pub fn kernels(programs: &[Linked]) -> Vec<KernelSummary<'_>> {
    let each = programs.par_iter();
    each.flat_map(|Linked { program, entries, .. }| {
        entries.par_iter().map(|&e| summarise(program, e))
    })
    .collect()
}

fn summarise(program: &Program, entry: usize) -> KernelSummary<'_> {
    let (sizes, unsupported) = match program.kernel(entry) {
        Ok(kernel) => {
            let sizes = Sizes {
                // Decoding ends each function with a return of its own.
                instructions: kernel.code.len() - kernel.functions.len(),
                shared_bytes: kernel.shared_bytes(),
                local_bytes: kernel.local_bytes(),
            };
            (Some(sizes), kernel.unsupported().cloned().collect())
        }
        Err(error) => (None, vec![error]),
    };
    KernelSummary { signature: &program.entries()[entry], arch: program.arch(), sizes, unsupported }
}
