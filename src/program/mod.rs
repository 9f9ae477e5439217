//! Decode once: from syntax trees to kernels of typed instructions. Nothing here knows of a run.
//!
//! Linking only indexes the modules. A kernel and the functions that it calls are decoded when it
//! is asked for, so one kernel of a large library costs no more than that kernel.

mod address;
mod address_taken;
pub mod asynchronous;
mod body;
mod constant;
mod decode;
mod dominators;
mod flow;
mod fusion;
mod global;
mod instruction;
mod kernel;
mod link;
mod loops;
mod mnemonic;
pub mod names;
mod origin;
mod place;
mod resolve;
mod scope;
mod semantics;
mod signature;
mod slots;
mod special;
pub mod texture;
mod unset;
mod wgmma_paths;

use std::sync::Arc;

pub use address::{AddressWidth, LAST_RANK, RANK_SHIFT, SHARED_START, Window, in_block, rank_of};
pub use constant::Constant;
pub use decode::{Sizes, Survey};
pub use fusion::Fusion;
pub use global::{Global, GlobalId};
pub use instruction::*;
pub use kernel::{
    Dependence, FieldStep, Frame as LocalFrame, Function, Info, Kernel, NamedRegister, Variable,
    VariableId,
};
use link::Linked;
pub use loops::Loop;
pub use origin::Origin;
pub use place::{Frame, Place};
pub use semantics::{AccessKind, Fence, Order, Scope, Semantics};
pub use signature::{Parameter, Signature};
pub use slots::{CARRY, STACK_POINTER};
pub use special::{Counter, LaunchValue, WarpValue};

use crate::arch::Arch;
use crate::error::Result;
use crate::ptx::ast::Module;

/// One or more modules, linked through their `.extern` declarations.
#[derive(Clone, Debug)]
pub struct Program(Arc<Linked>);

#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeOptions {
    /// Give every register rows of its own and keep its name, for a debugger.
    pub keep_registers: bool,
    pub fusion: Fusion,
}

impl Program {
    pub fn link(modules: Vec<Module>) -> Result<Self> {
        Ok(Self(Arc::new(Linked::new(modules)?)))
    }

    /// The newest `.target` among the modules.
    pub fn arch(&self) -> Arch {
        self.0.arch
    }

    pub fn address_bits(&self) -> u32 {
        self.0.width.bits()
    }

    pub fn modules(&self) -> &[Module] {
        &self.0.modules
    }

    pub fn entries(&self) -> &[Signature] {
        &self.0.signatures
    }

    pub fn globals(&self) -> &[Global] {
        &self.0.globals
    }

    /// The bytes that a global starts with, given every global's address. Zeros follow them.
    pub fn initial_bytes(&self, global: &Global, addresses: &[u64]) -> Result<Vec<u8>> {
        global.initial_bytes(&self.0, addresses)
    }

    /// Decodes number `entry` of [`Self::entries`].
    pub fn kernel(&self, entry: usize) -> Result<Arc<Kernel>> {
        self.kernel_with(entry, DecodeOptions::default())
    }

    /// What decoding that entry would show of it.
    pub fn survey(&self, entry: usize) -> Result<Survey> {
        decode::survey(&self.0, entry)
    }

    pub fn kernel_with(&self, entry: usize, options: DecodeOptions) -> Result<Arc<Kernel>> {
        decode::kernel(&self.0, entry, options).map(Arc::new)
    }
}

impl Kernel {
    /// The same steps, constants and variables, so that it can take this one's place in a launch.
    pub fn with_fusion(&self, fusion: Fusion) -> Result<Arc<Self>> {
        self.decode_again(DecodeOptions { fusion, ..DecodeOptions::default() })
    }

    pub fn decode_again(&self, options: DecodeOptions) -> Result<Arc<Self>> {
        decode::kernel(&self.linked, self.entry, options).map(Arc::new)
    }
}
