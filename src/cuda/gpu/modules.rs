//! Modules, with their kernels and variables. Each is parsed, decoded or allocated when it is first
//! needed, since a program may bring thousands of kernels that it never launches.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::traits::Traits;
use super::{Failure, Gpu, Result};
use crate::arch::Arch;
use crate::error::Error;
use crate::input;
use crate::machine::Image;
use crate::program::{Global, Kernel, Program, Signature};
use crate::ptx::{self, Space};

/// What a block may have unless its kernel asks for more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    pub module: ModuleId,
    pub target: Arch,
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub constant_bytes: u32,
    pub max_threads: u32,
    pub max_dynamic_shared: u32,
}

#[derive(Default)]
pub(super) struct Modules {
    by_id: FxHashMap<ModuleId, Module>,
    kernels: FxHashMap<KernelId, Entry>,
    handles: u64,
}

struct Module {
    name: String,
    code: Code,
    /// The host's address of each managed variable.
    places: FxHashMap<String, u64>,
    kernels: FxHashMap<String, KernelId>,
}

enum Code {
    Unread(Vec<u8>),
    Units(Vec<Unit>),
    Broken(Failure, Error),
}

/// Sources that link together.
struct Unit {
    program: Program,
    superseded: Vec<String>,
    image: Option<Arc<Image>>,
}

pub(super) struct Entry {
    module: ModuleId,
    unit: usize,
    pub program: Program,
    index: usize,
    decoded: Option<(Arc<Kernel>, Arc<Traits>)>,
    max_dynamic_shared: Option<u32>,
}

impl Module {
    fn units(&mut self, arch: Arch) -> Result<&mut [Unit], (Failure, Error)> {
        if let Code::Unread(image) = &self.code {
            self.code = match read(&self.name, image, arch) {
                Ok(units) => Code::Units(units),
                Err((failure, error)) => Code::Broken(failure, error),
            };
        }
        match &mut self.code {
            Code::Broken(failure, error) => Err((*failure, error.clone())),
            Code::Units(units) => Ok(units),
            Code::Unread(_) => Ok(&mut []),
        }
    }
}

fn read(name: &str, image: &[u8], arch: Arch) -> Result<Vec<Unit>, (Failure, Error)> {
    let units = input::read_bytes(name, image, input::Options { arch: Some(arch.0) });
    let link = |unit: input::Unit| {
        let modules = unit.sources.into_iter().map(ptx::parse).collect::<Result<_, _>>()?;
        Ok(Unit { program: Program::link(modules)?, superseded: unit.superseded, image: None })
    };
    let units = units.map_err(|error| (Failure::NoPtx, error))?.into_iter().map(link);
    units.collect::<Result<_, Error>>().map_err(|error| (Failure::InvalidPtx, error))
}

impl Modules {
    fn module(&mut self, id: ModuleId) -> Result<&mut Module> {
        self.by_id.get_mut(&id).ok_or(Failure::InvalidHandle)
    }

    pub fn entry(&self, id: KernelId) -> Result<&Entry> {
        self.kernels.get(&id).ok_or(Failure::InvalidHandle)
    }

    fn entry_mut(&mut self, id: KernelId) -> Result<&mut Entry> {
        self.kernels.get_mut(&id).ok_or(Failure::InvalidHandle)
    }

    pub fn forget_images(&mut self) {
        for module in self.by_id.values_mut() {
            if let Code::Units(units) = &mut module.code {
                units.iter_mut().for_each(|unit| unit.image = None);
            }
        }
    }
}

impl Gpu {
    /// `image` is PTX text, a fatbin, or fatbins laid end to end, which are linked.
    pub fn add_module(&mut self, name: &str, image: Vec<u8>) -> ModuleId {
        self.modules.handles += 1;
        let id = ModuleId(self.modules.handles);
        let (name, code, (places, kernels)) =
            (name.into(), Code::Unread(image), Default::default());
        self.modules.by_id.insert(id, Module { name, code, places, kernels });
        id
    }

    /// Reads it now, for a program that looks at the result and may have another image to try.
    pub fn load_module(&mut self, module: ModuleId) -> Result<()> {
        let read = self.modules.module(module)?.units(self.session.arch()).map(drop);
        read.map_err(|(failure, error)| self.refuse(failure, error.to_string()))
    }

    pub fn module_error(&self, module: ModuleId) -> Option<String> {
        match &self.modules.by_id.get(&module)?.code {
            Code::Broken(_, error) => Some(error.to_string()),
            _ => None,
        }
    }

    pub fn remove_module(&mut self, module: ModuleId) -> Result<()> {
        let removed = self.modules.by_id.remove(&module).ok_or(Failure::InvalidHandle)?;
        for kernel in removed.kernels.values() {
            self.modules.kernels.remove(kernel);
        }
        // Work that was set aside may still use the variables.
        if let (Code::Units(units), false) = (removed.code, self.is_busy()) {
            for image in units.into_iter().filter_map(|unit| unit.image) {
                image.globals.iter().for_each(|&id| drop(self.release(id)));
            }
        }
        Ok(())
    }

    /// The program needs the module, so one that cannot be read is an error of the whole run.
    fn units(&mut self, module: ModuleId) -> Result<&mut [Unit]> {
        let units = self.modules.module(module)?.units(self.session.arch());
        units.map_err(|(failure, error)| {
            self.session.fail(error);
            failure
        })
    }

    pub fn kernel_names(&mut self, module: ModuleId) -> Result<Vec<String>> {
        let names = self.units(module)?.iter().flat_map(|unit| {
            let names = unit.program.entries().iter().map(|entry| entry.name.clone());
            names.filter(|name| !unit.superseded.contains(name))
        });
        Ok(names.collect())
    }

    pub fn kernel(&mut self, module: ModuleId, mangled: &str) -> Result<KernelId> {
        if let Some(&known) = self.modules.module(module)?.kernels.get(mangled) {
            return Ok(known);
        }
        let entry = self.units(module)?.iter().enumerate().find_map(|(at, unit)| {
            let index = unit.program.entries().iter().position(|entry| entry.name == mangled)?;
            let (program, decoded, max_dynamic_shared) = (unit.program.clone(), None, None);
            let entry = Entry { module, unit: at, program, index, decoded, max_dynamic_shared };
            unit.superseded.iter().all(|name| name != mangled).then_some(entry)
        });
        self.modules.handles += 1;
        let id = KernelId(self.modules.handles);
        self.modules.kernels.insert(id, entry.ok_or(Failure::NotFound)?);
        self.modules.module(module)?.kernels.insert(mangled.to_owned(), id);
        Ok(id)
    }

    pub fn signature(&self, kernel: KernelId) -> Result<&Signature> {
        self.modules.entry(kernel).map(|entry| &entry.program.entries()[entry.index])
    }

    pub(super) fn decoded(&mut self, kernel: KernelId) -> Result<(Arc<Kernel>, Arc<Traits>)> {
        let entry = self.modules.entry_mut(kernel)?;
        if let Some(decoded) = &entry.decoded {
            return Ok(decoded.clone());
        }
        let kernel = entry.program.kernel(entry.index).map_err(|error| {
            self.session.fail(error);
            Failure::InvalidPtx
        })?;
        let traits = Arc::new(Traits::of(&kernel));
        Ok(entry.decoded.insert((kernel, traits)).clone())
    }

    pub fn attributes(&mut self, id: KernelId) -> Result<Attributes> {
        let (kernel, _) = self.decoded(id)?;
        let Entry { module, ref program, max_dynamic_shared, .. } = *self.modules.entry(id)?;
        let constants = program.globals().iter().filter(|global| global.space == Space::Const);
        let bound = kernel.signature.required_block.or(kernel.signature.max_block);
        let most = self.arch().max_threads_per_block();
        let default_shared = DEFAULT_SHARED_BYTES.saturating_sub(kernel.shared_bytes());
        Ok(Attributes {
            module,
            target: program.arch(),
            shared_bytes: kernel.shared_bytes(),
            local_bytes: kernel.local_bytes(),
            constant_bytes: constants.map(|global| global.size).fold(0, u32::saturating_add),
            max_threads: bound.map_or(most, |bound| bound.volume().min(most.into()) as u32),
            max_dynamic_shared: max_dynamic_shared.unwrap_or(default_shared),
        })
    }

    pub fn set_max_dynamic_shared(&mut self, kernel: KernelId, bytes: u32) -> Result<()> {
        let fixed = self.decoded(kernel)?.0.shared_bytes();
        let room = self.arch().max_shared_per_block().saturating_sub(fixed);
        if bytes > room {
            let cause = format!("{} leaves this kernel {room} bytes of shared memory", self.arch());
            return Err(self.refuse(Failure::InvalidValue, cause));
        }
        self.modules.entry_mut(kernel)?.max_dynamic_shared = Some(bytes);
        Ok(())
    }

    /// The name and size of each `__managed__` variable.
    pub fn managed_variables(&mut self, module: ModuleId) -> Result<Vec<(String, u64)>> {
        let globals = self.units(module)?.iter().flat_map(|unit| unit.program.globals());
        Ok(globals.filter(|g| g.managed).map(|g| (g.name.clone(), g.size.into())).collect())
    }

    /// Says where a managed variable lies in the program, before the module is first used.
    pub fn place_variable(
        &mut self,
        module: ModuleId,
        name: &str,
        host_address: u64,
    ) -> Result<()> {
        self.modules.module(module)?.places.insert(name.to_owned(), host_address);
        Ok(())
    }

    /// Its address and size.
    pub fn variable(&mut self, module: ModuleId, name: &str) -> Result<(u64, u64)> {
        let found = self.units(module)?.iter().enumerate().find_map(|(at, unit)| {
            Some((at, unit.program.globals().iter().position(|global| global.name == name)?))
        });
        let (unit, index) = found.ok_or(Failure::NotFound)?;
        let id = self.image(module, unit)?.globals[index];
        Ok((self.device.memory[id].base, self.device.memory[id].size.into()))
    }

    pub(super) fn image_of(&mut self, kernel: KernelId) -> Result<Arc<Image>> {
        let Entry { module, unit, .. } = *self.modules.entry(kernel)?;
        self.image(module, unit)
    }

    fn image(&mut self, module: ModuleId, unit: usize) -> Result<Arc<Image>> {
        let program = match &self.units(module)?[unit] {
            Unit { image: Some(image), .. } => return Ok(image.clone()),
            Unit { program, .. } => program.clone(),
        };
        let places = &self.modules.module(module)?.places;
        let place = |global: &Global| places.get(&global.name).copied();
        let image = self.device.load_placed(&program, &place).map_err(|error| {
            self.session.fail(error);
            Failure::InvalidPtx
        })?;
        for (_, &id) in
            program.globals().iter().zip(&image.globals).filter(|(g, _)| place(g).is_some())
        {
            let variable = &self.device.memory[id];
            self.mirror.add(id, variable, true);
            self.process
                .write(variable.base, &variable.to_vec())
                .map_err(|_| Failure::InvalidValue)?;
        }
        self.units(module)?[unit].image = Some(image.clone());
        Ok(image)
    }
}
