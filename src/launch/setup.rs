//! From a program and a plan to a device that is ready to run.

use std::path::Path;
use std::sync::Arc;

use super::Guesses;
use super::arguments::{Names, describe_signature};
use super::fill::Filling;
use super::npy::Array;
use super::symbols::find_symbol;
use super::{BufferPlan, ElementType, Expectation, LaunchPlan, Plan};
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::machine::memory::Freed;
use crate::machine::{
    AllocationId, Configuration, Description, Device, Image, Launch, Memory, Purpose,
};
use crate::program::{DecodeOptions, Fusion, Kernel, Program};
use crate::ptx::Type;
use crate::suggest;

/// Everything that a run starts from. A clone shares the buffers' pages until they are written.
#[derive(Clone)]
pub struct Setup {
    pub arch: Arch,
    pub device: Device,
    pub launches: Vec<Arc<Launch>>,
    /// The plan's buffers, then its globals.
    pub buffers: Vec<Buffer>,
    pub guesses: Arc<Guesses>,
    pub expectations: Arc<[Expectation]>,
}

/// A program on a device, for setting up many plans without loading or decoding it again.
#[derive(Clone)]
pub struct Loaded<'a> {
    program: &'a Program,
    device: Device,
    image: Arc<Image>,
    kernels: Vec<Arc<Kernel>>,
}

/// Memory that the plan names.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub ty: ElementType,
    pub shape: Vec<u64>,
    pub allocation: AllocationId,
}

impl Setup {
    /// With no `arch`, the machine is the one that the program targets.
    pub fn new(program: &Program, plan: &Plan, arch: Option<Arch>) -> Result<Self> {
        Self::build(program, plan, arch, DecodeOptions::default())
    }

    /// As [`Self::new`], but every register keeps its name and its value.
    pub fn for_debugging(program: &Program, plan: &Plan, arch: Option<Arch>) -> Result<Self> {
        Self::build(
            program,
            plan,
            arch,
            DecodeOptions { keep_registers: true, ..Default::default() },
        )
    }

    fn build(
        program: &Program,
        plan: &Plan,
        arch: Option<Arch>,
        decoding: DecodeOptions,
    ) -> Result<Self> {
        let setup = Self::on(&Loaded::new(program, arch)?, plan, decoding)?;
        Ok(Self { expectations: super::expect::read_all(plan, &setup)?.into(), ..setup })
    }

    fn on(loaded: &Loaded, plan: &Plan, decoding: DecodeOptions) -> Result<Self> {
        super::room::for_buffers(plan)?;
        let Loaded { program, device, image, kernels } = loaded.clone();
        let (arch, guesses) = (device.arch, Arc::new(plan.guesses.clone()));
        let fusion = if plan.fmad { Fusion::Fused } else { decoding.fusion };
        let mut builder = Builder {
            program,
            plan,
            image,
            kernels,
            decoding: DecodeOptions { fusion, ..decoding },
            names: Names::new(program.address_bits()),
            setup: Self {
                arch,
                device,
                launches: Vec::new(),
                buffers: Vec::new(),
                guesses,
                expectations: Arc::default(),
            },
        };
        for (name, buffer) in &plan.buffers {
            builder.add_buffer(name, buffer)?;
        }
        for (name, global) in &plan.globals {
            builder.add_global(name, global)?;
        }
        super::pointers::write_all(plan, &mut builder.setup)?;
        builder.add_descriptors()?;
        for (name, map) in &plan.tensor_maps {
            (map.install(name, &mut builder.setup))
                .and_then(|(map, address)| builder.names.add_tensor_map(name, map, address))
                .map_err(|error| plan.origin.entry("tensor_maps").child(name).place(error))?;
        }
        for (index, launch) in plan.launches.iter().enumerate() {
            builder.add_launch(index, launch)?;
        }
        Ok(builder.setup)
    }

    /// The same launches, with their kernels decoded again.
    pub fn with_fusion(&self, fusion: Fusion) -> Result<Self> {
        let (mut setup, mut kernels) = (self.clone(), std::collections::HashMap::new());
        for launch in &mut setup.launches {
            let kernel = (kernels.entry(Arc::as_ptr(&launch.kernel)))
                .or_insert_with(|| launch.kernel.with_fusion(fusion));
            Arc::make_mut(launch).kernel = kernel.clone()?;
        }
        Ok(setup)
    }

    /// Writes each buffer, as it stands in `memory`, to `NAME.npy` in `folder`.
    pub fn save(&self, memory: &Memory, folder: &Path) -> Result<()> {
        let path = |buffer: &Buffer| folder.join(format!("{}.npy", buffer.name));
        self.buffers.iter().try_for_each(|buffer| buffer.read(memory).write(&path(buffer)))
    }

    pub fn buffer(&self, name: &str) -> Result<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.name == name).ok_or_else(|| {
            let known = self.buffers.iter().map(|buffer| &*buffer.name);
            Error::new(format!("no buffer is named `{name}`"))
                .with_help(suggest::instead_of(name, "buffers", known))
        })
    }
}

impl<'a> Loaded<'a> {
    pub fn new(program: &'a Program, arch: Option<Arch>) -> Result<Self> {
        super::room::for_variables(program)?;
        let mut device = Device::new(arch.unwrap_or(program.arch()), program.address_bits());
        let image = device.load(program)?;
        Ok(Self { program, device, image, kernels: Vec::new() })
    }

    pub fn decode(&mut self, entry: usize) -> Result<Arc<Kernel>> {
        let kernel = self.program.kernel(entry)?;
        self.kernels.push(kernel.clone());
        Ok(kernel)
    }

    pub fn setup(&self, plan: &Plan) -> Result<Setup> {
        Setup::on(self, plan, DecodeOptions::default())
    }
}

impl Buffer {
    pub fn read(&self, memory: &Memory) -> Array {
        let mut bytes = vec![0; self.shape.iter().product::<u64>() as usize * self.ty.bytes()];
        memory[self.allocation].read(0, &mut bytes);
        Array { ty: self.ty, shape: self.shape.clone(), bytes }
    }
}

struct Builder<'a> {
    program: &'a Program,
    plan: &'a Plan,
    image: Arc<Image>,
    kernels: Vec<Arc<Kernel>>,
    decoding: DecodeOptions,
    names: Names,
    setup: Setup,
}

impl Builder<'_> {
    fn add_buffer(&mut self, name: &str, buffer: &BufferPlan) -> Result<()> {
        let at = self.plan.origin.entry("buffers").child(name);
        let filling = Filling::new(self.plan, buffer, &at, None)?;
        crate::allowance::check_room_for(filling.size()).map_err(|error| at.place(error))?;
        let element = Some(filling.ty.ptx_type());
        let description = Description { name: name.into(), purpose: Purpose::Buffer, element };
        (self.setup.device.memory.allocate(description, filling.size()))
            .and_then(|allocation| self.fill(name, allocation, filling, buffer))
            .map_err(|error| at.place(error))
    }

    fn add_global(&mut self, name: &str, global: &BufferPlan) -> Result<()> {
        let at = self.plan.origin.entry("globals").child(name);
        let symbols: Vec<&str> = self.program.globals().iter().map(|g| &*g.name).collect();
        let index = find_symbol(name, "variable", &symbols).map_err(|error| at.place(error))?;
        let allocation = self.image.globals[index];
        let room = u64::from(self.setup.device.memory[allocation].size);
        let filling = Filling::new(self.plan, global, &at, Some(room))?;
        if filling.size() > room {
            let size = filling.size();
            return Err(at.error(format!("this is {size} bytes, and `{name}` has only {room}")));
        }
        self.fill(name, allocation, filling, global).map_err(|error| at.place(error))
    }

    fn fill(
        &mut self,
        name: &str,
        allocation: AllocationId,
        filling: Filling,
        plan: &BufferPlan,
    ) -> Result<()> {
        // The name becomes that of a file, which must stay in the folder that the user chose.
        let has_drive = name.get(1..2) == Some(":") && cfg!(windows);
        if name.is_empty() || name.contains(['/', '\\', '\0']) || has_drive {
            return Err(Error::new(format!("`{name}` cannot name a buffer"))
                .with_help("`--save` uses it as a file name, so it cannot be empty or be a path"));
        }
        let memory = &mut self.setup.device.memory[allocation];
        self.names.add_address(name, memory.base)?;
        filling.pour(&mut memory.bytes);
        for &[start, end] in &plan.uninitialized {
            if start > end || end > memory.size {
                let size = memory.size;
                return Err(Error::new(format!(
                    "[{start}, {end}] is no stretch of its {size} bytes"
                )));
            }
            memory.undefine(start..end);
        }
        if plan.freed {
            self.setup.device.memory.free(allocation, Freed::ByHost);
        }
        let Filling { ty, shape, .. } = filling;
        self.setup.buffers.push(Buffer { name: name.to_owned(), ty, shape, allocation });
        Ok(())
    }

    fn add_descriptors(&mut self) -> Result<()> {
        let Plan { textures, surfaces, samplers, origin, .. } = self.plan;
        for (key, table, ty) in [
            ("textures", textures, Type::TexRef),
            ("surfaces", surfaces, Type::SurfRef),
            ("samplers", samplers, Type::SamplerRef),
        ] {
            for (name, plan) in table {
                (plan.install(name, ty, (self.program, &self.image), &mut self.setup))
                    .and_then(|handle| self.names.add_handle(name, handle))
                    .map_err(|error| origin.entry(key).child(name).place(error))?;
            }
        }
        Ok(())
    }

    fn add_launch(&mut self, index: usize, plan: &LaunchPlan) -> Result<()> {
        let at = self.plan.origin.entry("launch").child(index);
        let symbols: Vec<&str> = self.program.entries().iter().map(|entry| &*entry.name).collect();
        let entry = self.plan.find_kernel(index, &symbols)?;
        let signature = &self.program.entries()[entry];
        let parameters = self.names.pack(signature, &plan.args, &at.child("args"))?;
        let block = plan.block.map(|block| block.0).or(signature.required_block);
        let block = block.ok_or_else(|| {
            at.error(format!("`{}` has no block size", describe_signature(signature)))
                .with_help("give one with `--block`, or with `block` in the launch file")
        })?;
        let configuration = Configuration {
            grid: plan.grid.map_or(Dim3::ONE, |grid| grid.0),
            block,
            cluster: plan.cluster.map(|cluster| cluster.0),
            dynamic_shared: plan.shared.unwrap_or(0),
            cooperative: plan.cooperative,
        };
        let (kernel, image) = (self.kernel(entry)?, self.image.clone());
        let launch = Launch::new(&mut self.setup.device, kernel, image, configuration, parameters)
            .map_err(|error| at.place(error))?;
        self.setup.launches.push(Arc::new(launch));
        Ok(())
    }

    /// Decodes a kernel once, however often it is launched.
    fn kernel(&self, entry: usize) -> Result<Arc<Kernel>> {
        let name = &self.program.entries()[entry].name;
        let mut decoded =
            self.setup.launches.iter().map(|launch| &launch.kernel).chain(&self.kernels);
        match decoded.find(|kernel| kernel.signature.name == *name) {
            Some(earlier) => Ok(earlier.clone()),
            None => self.program.kernel_with(entry, self.decoding),
        }
    }
}
