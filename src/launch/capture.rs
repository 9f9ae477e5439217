//! From a launch on a live device back to a plan, which repeats it with no host program.
//!
//! Addresses differ from run to run, so each aligned word that points into an allocation becomes a
//! pointer by name, and only what can be reached in that way is kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::npy::Array;
use super::number::bits_of;
use super::{
    Argument, BufferPlan, ElementType, Extent, LaunchPlan, Number, Plan, PointerPlan, TexturePlan,
};
use crate::error::Result;
use crate::files;
use crate::machine::texture::Descriptor;
use crate::machine::{AllocationId, Device, Launch, Purpose};
use crate::program::{Action, Parameter, Program, names};

struct Capture<'a> {
    launch: &'a Launch,
    device: &'a Device,
    /// What has been reached, in order.
    names: IndexMap<AllocationId, String>,
    taken: IndexSet<String>,
    types: IndexMap<AllocationId, ElementType>,
}

impl Plan {
    /// `device` is as the launch finds it.
    pub fn capture(program: &Program, launch: &Launch, device: &Device) -> Result<Self> {
        let taken = program.globals().iter().map(|global| global.name.clone()).collect();
        let (names, types) = Default::default();
        let mut capture = Capture { launch, device, names, taken, types };
        let mut plan = Self { launches: vec![capture.launch()], ..Self::default() };
        capture.reach_changed_variables(program)?;
        capture.add_descriptors(&mut plan);
        let (mut attached, mut next) = (IndexMap::new(), 0);
        while let Some((&id, name)) = capture.names.get_index(next) {
            let (name, file) = (name.clone(), PathBuf::from(format!("array{next}.npy")));
            let (mut buffer, contents) = capture.buffer(id);
            if let Some(contents) = contents {
                attached.insert(file.clone(), contents.encode());
                buffer.file = Some(file);
            }
            let is_own = launch.image.globals.contains(&id);
            if is_own { &mut plan.globals } else { &mut plan.buffers }.insert(name, buffer);
            next += 1;
        }
        plan.origin.attached = Arc::new(attached);
        Ok(plan)
    }

    /// Writes a launch file, and beside it the arrays that the plan holds.
    pub fn write_with_arrays(&self, path: &Path) -> Result<()> {
        for (name, bytes) in self.origin.attached.iter() {
            files::write(&path.with_file_name(name), bytes)?;
        }
        let text = self.to_toml()?;
        files::write(path, text)
    }
}

impl Capture<'_> {
    fn launch(&mut self) -> LaunchPlan {
        let (signature, configuration) =
            (&self.launch.kernel.signature, self.launch.configuration());
        let args = signature.parameters.iter().enumerate();
        LaunchPlan {
            // Another build may mangle an anonymous namespace differently.
            kernel: Some(names::demangle(&signature.name)),
            grid: Some(Extent(configuration.grid)),
            block: Some(Extent(configuration.block)),
            shared: Some(configuration.dynamic_shared).filter(|&bytes| bytes > 0),
            cluster: configuration.cluster.map(Extent),
            cooperative: configuration.cooperative,
            args: args.map(|(index, parameter)| self.argument(index, parameter)).collect(),
        }
    }

    fn argument(&mut self, index: usize, parameter: &Parameter) -> Argument {
        let bytes = &self.launch.parameters[parameter.offset as usize..][..parameter.size as usize];
        if let Some((id, _)) = self.target(bytes)
            && let Some(ty) = super::mangled::pointee(&self.launch.kernel.signature.name, index)
        {
            self.types.entry(id).or_insert(ty);
        }
        let widest = 1 << (parameter.offset | parameter.size | 8).trailing_zeros();
        let mut fields: Vec<Argument> =
            bytes.chunks(widest).map(|field| self.field(field)).collect();
        match fields.len() {
            1 if !parameter.is_array => fields.remove(0),
            _ => Argument::Struct(fields),
        }
    }

    fn field(&mut self, bytes: &[u8]) -> Argument {
        if let Some((id, offset)) = self.target(bytes) {
            return Argument::Name { name: self.reach(id), offset };
        }
        Argument::Typed(unsigned(bytes.len() as u32), Number::Integer(bits_of(bytes).into()))
    }

    /// The allocation that these bytes point into or near, if they are an address.
    fn target(&self, bytes: &[u8]) -> Option<(AllocationId, i64)> {
        const NEAR: i64 = 1 << 24;
        let address = u64::from_le_bytes(bytes.try_into().ok()?);
        let id = self.device.memory.find(address)?;
        let allocation = &self.device.memory[id];
        let offset = address.wrapping_sub(allocation.base) as i64;
        // A short address is as likely to be a number.
        let margin = if address >> 32 == 0 { 0 } else { NEAR };
        let is_near = (-margin..i64::from(allocation.size) + margin).contains(&offset);
        (is_near && allocation.description.purpose != Purpose::Parameters).then_some((id, offset))
    }

    fn reach(&mut self, id: AllocationId) -> String {
        if let Some(name) = self.names.get(&id) {
            return name.clone();
        }
        let given = &self.device.memory[id].description.name;
        let name = if self.launch.image.globals.contains(&id) {
            given.clone()
        } else {
            let plain: String = names::plain_name(given)
                .chars()
                .filter(|c| c.is_alphanumeric() || *c == '_')
                .collect();
            let is_free = !self.taken.contains(&plain) && plain.parse::<Number>().is_err();
            if is_free { plain } else { format!("{plain}_{}", id.0) }
        };
        self.taken.insert(name.clone());
        self.names.insert(id, name.clone());
        name
    }

    fn reach_changed_variables(&mut self, program: &Program) -> Result<()> {
        let (memory, ids) = (&self.device.memory, &self.launch.image.globals);
        let addresses: Vec<u64> = ids.iter().map(|&id| memory[id].base).collect();
        for (global, &id) in program.globals().iter().zip(ids) {
            let mut initial = program.initial_bytes(global, &addresses)?;
            initial.resize(global.size as usize, 0);
            if memory[id].to_vec() != initial {
                self.reach(id);
            }
        }
        Ok(())
    }

    fn add_descriptors(&mut self, plan: &mut Plan) {
        if !self.launch.kernel.code.iter().any(|step| matches!(step.action, Action::Texture(_))) {
            return;
        }
        let memory = &self.device.memory;
        for (handle, descriptor) in self.device.descriptors.iter() {
            let texels =
                descriptor.layout().and_then(|texels| self.target(&texels.address.to_le_bytes()));
            let Some((id, offset)) = texels.filter(|&(id, _)| memory[id].freed.is_none()) else {
                continue;
            };
            let described = TexturePlan::of(descriptor, self.reach(id), offset as u32);
            let (name, described) = match memory.find(handle) {
                Some(reference) => (memory[reference].description.name.clone(), described),
                None => {
                    (format!("object#{handle}"), TexturePlan { handle: Some(handle), ..described })
                }
            };
            let is_surface = matches!(descriptor, Descriptor::Surface(_));
            if is_surface { &mut plan.surfaces } else { &mut plan.textures }
                .insert(name, described);
        }
    }

    /// With its contents, unless nothing has written any of it.
    fn buffer(&mut self, id: AllocationId) -> (BufferPlan, Option<Array>) {
        let allocation = &self.device.memory[id];
        let declared = self.types.get(&id).copied();
        let ty = declared.filter(|ty| allocation.size.is_multiple_of(ty.bytes() as u32));
        let ty = ty.unwrap_or(unsigned(1 << (allocation.size | 4).trailing_zeros()));
        let len = u64::from(allocation.size) / ty.bytes() as u64;
        let freed = allocation.freed.is_some();
        let mut buffer =
            BufferPlan { ty: Some(ty), len: Some(len), freed, ..BufferPlan::default() };
        let gaps = allocation.undefined(0..allocation.size);
        if matches!(&gaps[..], [only] if only.len() == allocation.size as usize) {
            return (buffer, None);
        }
        buffer.uninitialized = gaps.into_iter().map(|gap| [gap.start, gap.end]).collect();
        let bytes = allocation.to_vec();
        for (at, word) in (0..).step_by(8).zip(bytes.chunks(8)) {
            if let Some((target, offset)) = self.target(word) {
                let (to, offset) = (self.reach(target), Some(offset).filter(|&offset| offset != 0));
                buffer.pointers.push(PointerPlan { to, at, offset, every: None, step: None });
            }
        }
        (buffer, Some(Array { ty, shape: vec![len], bytes }))
    }
}

fn unsigned(bytes: u32) -> ElementType {
    match bytes {
        1 => ElementType::U8,
        2 => ElementType::U16,
        4 => ElementType::U32,
        _ => ElementType::U64,
    }
}
