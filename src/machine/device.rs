//! What lasts from one launch to the next.

use std::sync::Arc;

use super::texture::{Descriptor, Descriptors, Sampler};
use super::{AllocationId, Description, Memory, Purpose};
use crate::arch::Arch;
use crate::error::Result;
use crate::program::{AddressWidth, Global, Program};
use crate::ptx::{Space, Type};

/// The driver's default for `malloc` in kernels.
const DEFAULT_HEAP_BYTES: u64 = 8 << 20;
const PARAMETER_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug)]
pub struct Device {
    pub arch: Arch,
    pub memory: Memory,
    pub descriptors: Descriptors,
    /// How much more `malloc` can give.
    pub heap_room: u64,
    /// Holds the parameters of the launch in progress, once there has been one.
    parameters: Option<AllocationId>,
    launch_count: u64,
}

/// A program's variables on one device.
#[derive(Clone, Debug)]
pub struct Image {
    /// In the order of [`Program::globals`].
    pub globals: Vec<AllocationId>,
}

impl Device {
    pub fn new(arch: Arch, address_bits: u32) -> Self {
        let memory = Memory::new(AddressWidth::from_bits(address_bits));
        Self {
            arch,
            memory,
            descriptors: Descriptors::default(),
            heap_room: DEFAULT_HEAP_BYTES,
            parameters: None,
            launch_count: 0,
        }
    }

    /// Allocates and initialises the program's variables.
    pub fn load(&mut self, program: &Program) -> Result<Arc<Image>> {
        self.load_placed(program, &|_| None)
    }

    /// As [`Self::load`], with the host's address for each variable that it shares.
    pub fn load_placed(
        &mut self,
        program: &Program,
        place: &dyn Fn(&Global) -> Option<u64>,
    ) -> Result<Arc<Image>> {
        let mut globals = Vec::new();
        for global in program.globals() {
            let purpose =
                if global.space == Space::Const { Purpose::Constant } else { Purpose::Variable };
            // Compilers declare every array as bytes, which says nothing of its elements.
            let element = Some(global.ty).filter(|&ty| ty != Type::B8);
            let description = Description { name: global.name.clone(), purpose, element };
            globals.push(match place(global) {
                Some(base) => self.memory.allocate_at(description, global.size.into(), base)?,
                None => self.memory.allocate(description, global.size.into())?,
            });
        }
        let addresses: Vec<u64> = globals.iter().map(|&id| self.memory[id].base).collect();
        for (global, &id) in program.globals().iter().zip(&globals) {
            self.memory[id].bytes.zero();
            self.memory[id].write(0, &program.initial_bytes(global, &addresses)?);
            if global.ty == Type::SamplerRef {
                let sampler = Descriptor::Sampler(Sampler::declared(program, global)?);
                self.descriptors.bind(self.memory[id].base, sampler, &self.memory)?;
            }
        }
        Ok(Arc::new(Image { globals }))
    }

    pub(super) fn parameters(&mut self) -> Result<AllocationId> {
        if let Some(id) = self.parameters {
            return Ok(id);
        }
        let name = "the kernel's parameters".to_owned();
        let description = Description { name, purpose: Purpose::Parameters, element: None };
        Ok(*self.parameters.insert(self.memory.allocate(description, PARAMETER_BYTES)?))
    }

    pub(super) fn next_launch_id(&mut self) -> u64 {
        self.launch_count += 1;
        self.launch_count
    }
}
