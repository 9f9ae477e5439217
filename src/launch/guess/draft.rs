//! From one choice among the candidates to a whole plan, with the reason for each part.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::roles::{Contents, Data, Reader, Role, Slot};
use super::steps::{Input, Source};
use super::{Context, Guess, Subject, given_argument, lacks_more_than_grid, shape};
use crate::arch::Arch;
use crate::error::Result;
use crate::geometry::Dim3;
use crate::input::{Hints, cuda};
use crate::launch::{
    Argument, BufferPlan, ElementType, Extent, Fill, LaunchPlan, Number, Plan, PointerPlan,
    TexturePlan,
};
use crate::program::{Kernel, Program, names};

/// The fewest that can race with each other.
const BLOCKS_PER_AXIS: u32 = 2;
const MOST_BLOCKS_PER_AXIS: u64 = 65535;
const LARGEST_TILE: u32 = 4096;
/// Enough to pass through an unrolled loop, and to reuse every stage of a pipeline.
const USUAL_COUNT: u64 = 8;
const USUAL_SHIFT: u64 = 2;
const USUAL_RANGE: u64 = 100;
/// The middle of the range of random floats, so that a threshold splits them.
const USUAL_FLOAT: f64 = 0.5;
/// The room that each pointer of an array has to itself.
const BYTES_PER_POINTER: u64 = 4096;

/// One launch that is to be completed.
pub struct Problem<'a> {
    plan: &'a Plan,
    launch: usize,
    pub kernel: &'a Kernel,
    hints: Option<&'a Hints>,
    evidence: Evidence,
    /// Of the parameters that were left out.
    pub slots: Vec<Slot>,
    pub blocks: Vec<(Dim3, &'static str)>,
    /// A launch that lacks at most its grid has no dynamic shared memory unless it says so.
    is_partial: bool,
    pub arch: Arch,
}

/// The default is the likeliest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    /// An index into [`Problem::blocks`].
    pub block: usize,
    pub has_one_block: bool,
    /// Upper bounds for scalars, by slot.
    pub caps: BTreeMap<usize, u64>,
    /// An upper bound for the integers in buffers.
    pub range: Option<u64>,
}

/// The bytes that trial runs have found a need for.
#[derive(Clone, Debug, Default)]
pub struct Room {
    pub buffers: BTreeMap<String, u64>,
    pub shared: u32,
}

pub struct Draft {
    pub plan: Plan,
    /// The buffers whose length is ours to choose.
    pub growing: Vec<String>,
    pub has_growing_shared: bool,
    pub warps: u64,
}

struct Builder<'a> {
    problem: &'a Problem<'a>,
    choice: &'a Choice,
    room: &'a Room,
    block: Dim3,
    grid: Dim3,
    draft: Draft,
}

impl<'a> Problem<'a> {
    pub fn new(
        program: &Program,
        kernel: &'a Kernel,
        plan: &'a Plan,
        launch: usize,
        context: Context<'a>,
    ) -> Result<Self> {
        let (signature, given) = (&kernel.signature, &plan.launches[launch]);
        let hints = context.hints.filter(|hints| hints.kernel == signature.name);
        let (evidence, arch) =
            (Evidence::of(program, kernel), context.arch.unwrap_or(program.arch()));
        let names = context
            .source
            .and_then(|path| cuda::parameter_names(path, &names::plain_name(&signature.name)));
        let names =
            names.filter(|names| names.len() == signature.parameters.len()).unwrap_or_default();
        let address_bytes = program.address_bits() / 8;
        let reader = Reader { signature, evidence: &evidence, hints, names, address_bytes };
        let mut slots = Vec::new();
        for index in (0..signature.parameters.len()).filter(|&i| given_argument(given, i).is_none())
        {
            slots.extend(reader.slots(index)?);
        }
        let blocks = match given.block.map(|block| block.0).or(signature.required_block) {
            Some(block) => vec![(block, "")],
            None => shape::blocks(signature, hints, &evidence, arch),
        };
        let is_partial = lacks_more_than_grid(given, signature, context);
        Ok(Self { plan, launch, kernel, hints, evidence, slots, blocks, is_partial, arch })
    }

    pub fn given(&self) -> &LaunchPlan {
        &self.plan.launches[self.launch]
    }

    pub fn launch(&self) -> usize {
        self.launch
    }

    pub fn draft(&self, choice: &Choice, room: &Room) -> Draft {
        let draft =
            Draft { plan: self.plan.clone(), growing: vec![], has_growing_shared: false, warps: 0 };
        let (block, grid) = (self.blocks[choice.block].0, Dim3::ONE);
        let mut builder = Builder { problem: self, choice, room, block, grid, draft };
        builder.shape();
        builder.arguments();
        builder.draft
    }

    /// How far the index along `axis` should reach, going by the arguments that the user gave, and
    /// whether the kernel checks that.
    fn given_extent(&self, axis: usize) -> Option<(u64, bool)> {
        let usage = |offset| self.evidence.usage(Source::Input(Input::at(offset)));
        let parameters = &self.kernel.signature.parameters;
        let given = || parameters.iter().zip(&self.given().args);
        let bound = given().find_map(|(parameter, argument)| match *argument {
            Argument::Number(Number::Integer(n @ 1..))
            | Argument::Typed(_, Number::Integer(n @ 1..)) => {
                usage(parameter.offset).bounds[axis].then_some((n as u64, true))
            }
            _ => None,
        });
        let is_flat = !self.evidence.addresses.contains(&Source::Block(1));
        let length = given().filter(|_| is_flat).find_map(|(_, argument)| {
            let Argument::Name { name, .. } = argument else { return None };
            let buffer = self.plan.buffers.get(name)?;
            buffer.len.or(buffer.values.as_ref().map(|values| values.len() as u64))
        });
        let is_checked = parameters.iter().any(|parameter| usage(parameter.offset).bounds[axis]);
        bound.or(length.filter(|&length| length > 1).map(|length| (length, is_checked)))
    }
}

impl Builder<'_> {
    fn launch(&mut self) -> &mut LaunchPlan {
        &mut self.draft.plan.launches[self.problem.launch]
    }

    fn guess(&mut self, subject: Subject, value: impl ToString, reason: &str) {
        let (launch, value, reason) = (self.problem.launch, value.to_string(), reason.to_owned());
        self.draft.plan.guesses.list.push(Guess { launch, subject, value, reason });
    }

    fn shape(&mut self) {
        let Problem { kernel, evidence, hints, .. } = self.problem;
        let given = self.problem.given();
        if given.block.is_none() && kernel.signature.required_block.is_none() {
            self.launch().block = Some(Extent(self.block));
            self.guess(Subject::Block, sides(self.block), self.problem.blocks[self.choice.block].1);
        }
        let cluster = given.cluster.map(|extent| extent.0).or(kernel.signature.required_cluster);
        let cluster = cluster.or_else(|| self.cluster()).unwrap_or(Dim3::ONE);
        self.grid = given.grid.map_or_else(|| self.grid(cluster), |grid| grid.0);
        self.draft.warps = self.grid.volume().saturating_mul(self.block.volume().div_ceil(32));
        if !self.problem.is_partial {
            return;
        }
        if !given.cooperative
            && (evidence.uses_grid_barrier || hints.is_some_and(|h| h.cooperative))
        {
            self.launch().cooperative = true;
            self.guess(Subject::Cooperative, true, "it synchronises the whole grid");
        }
        if given.shared.is_none() && kernel.variables.iter().any(|variable| variable.size.is_none())
        {
            let (bytes, reason) = match hints {
                Some(hints) => (hints.shared_bytes, "Triton's metadata gives it"),
                None => (
                    self.room.shared,
                    "bytes of dynamic shared memory, grown to hold what trial runs touched",
                ),
            };
            self.draft.has_growing_shared = hints.is_none();
            self.launch().shared = Some(bytes);
            self.guess(Subject::Shared, bytes, reason);
        }
    }

    fn cluster(&mut self) -> Option<Dim3> {
        let Problem { evidence, hints, is_partial, arch, .. } = self.problem;
        let blocks = match hints {
            Some(hints) => hints.blocks_per_cluster,
            None if evidence.uses_cluster && *is_partial && arch.0 >= 90 => BLOCKS_PER_AXIS,
            None => 1,
        };
        let grid = self.problem.given().grid.map_or(blocks, |grid| grid.0.0[0]);
        let cluster = (blocks > 1 && grid.is_multiple_of(blocks)).then_some(Dim3::line(blocks))?;
        self.launch().cluster = Some(Extent(cluster));
        self.guess(Subject::Cluster, blocks, "its blocks work in clusters");
        Some(cluster)
    }

    /// How many elements one block covers along `axis`.
    fn tile(&self, axis: usize) -> u64 {
        self.block.0[axis].max(self.problem.evidence.block_steps[axis].min(LARGEST_TILE)).into()
    }

    fn grid(&mut self, cluster: Dim3) -> Dim3 {
        let evidence = &self.problem.evidence;
        let uses = |axis| {
            if axis == 0 { &evidence.matters } else { &evidence.addresses }
                .contains(&Source::Block(axis))
        };
        let mut reason = "it never indexes by blockIdx";
        let grid = Dim3(std::array::from_fn(|axis| {
            let (blocks, why) = match self.problem.given_extent(axis) {
                _ if !uses(axis) => return cluster.0[axis],
                _ if self.choice.has_one_block => (1, "more blocks fault"),
                Some((extent, true)) => {
                    (extent.div_ceil(self.tile(axis)), "enough to cover the arguments")
                }
                Some((extent, false)) => {
                    (extent / self.tile(axis), "as many as the first buffer has room for")
                }
                None => (
                    (BLOCKS_PER_AXIS * cluster.0[axis].min(16)).into(),
                    "it indexes by blockIdx, and two blocks can race",
                ),
            };
            reason = why;
            (blocks.clamp(1, MOST_BLOCKS_PER_AXIS) as u32)
                .next_multiple_of(cluster.0[axis].clamp(1, 16))
        }));
        self.launch().grid = Some(Extent(grid));
        // To a kernel that cannot tell blocks apart, one block is the plain default.
        if (0..3).any(uses) || self.problem.is_partial {
            self.guess(Subject::Grid, sides(grid), reason);
        }
        grid
    }

    fn arguments(&mut self) {
        let problem = self.problem;
        let (given, parameters) = (problem.given(), &problem.kernel.signature.parameters);
        if !given.args.is_empty() && !given.args.iter().any(Argument::is_left_out) {
            return;
        }
        let mut args = given.args.clone();
        for (index, parameter) in
            parameters.iter().enumerate().filter(|(i, _)| given_argument(given, *i).is_none())
        {
            let slots =
                problem.slots.iter().enumerate().filter(|(_, slot)| slot.parameter == index);
            let mut fields: Vec<_> =
                slots.map(|(number, slot)| (slot, self.value(number, slot))).collect();
            let argument = match fields.pop_if(|_| !parameter.is_array) {
                Some((slot, Argument::Typed(_, number)))
                    if !slot.ty.is_float() || parameter.ty.is_float() =>
                {
                    Argument::Number(number)
                }
                Some((_, argument)) => argument,
                None => padded(fields, parameter.size),
            };
            match args.get_mut(index) {
                Some(left_out) => *left_out = argument,
                None => args.push(argument),
            }
        }
        self.launch().args = args;
    }

    fn value(&mut self, number: usize, slot: &Slot) -> Argument {
        let (usual, reason) = match &slot.role {
            Role::Pointer(data) => return named(self.buffer(&slot.name, data)),
            Role::Texture(data) => return self.texture(&slot.name, data),
            Role::Scratch(bytes) => return self.scratch(&slot.name, *bytes),
            Role::Float => {
                self.guess(Subject::Argument(slot.name.clone()), USUAL_FLOAT, "a float");
                return Argument::Typed(slot.ty, Number::Float(USUAL_FLOAT));
            }
            Role::Size => (self.size(), "it bounds or moves an index, so it matches the grid"),
            Role::Count => (USUAL_COUNT, "a count, or plain data"),
            Role::Shift => (USUAL_SHIFT, "a shift count"),
            Role::Flag => (1, "a flag, or a byte of data"),
            Role::Unused => (0, "it is not used"),
        };
        let (value, reason) = match self.choice.caps.get(&number) {
            Some(&cap) if cap < usual => (cap, "larger values did worse in trial runs"),
            _ => (usual, reason),
        };
        let value =
            value.next_multiple_of(slot.multiple_of).min(u64::MAX >> (65 - 8 * slot.ty.bytes()));
        self.guess(Subject::Argument(slot.name.clone()), value, reason);
        Argument::Typed(slot.ty, Number::Integer(value.into()))
    }

    /// All sizes are equal, so that whichever is a row's length and whichever its stride, rows
    /// never overlap.
    fn size(&self) -> u64 {
        let covered = (0..3).map(|axis| self.tile(axis) * u64::from(self.grid.0[axis])).max();
        let given = self.problem.given_extent(0).map(|(extent, _)| extent);
        covered.into_iter().chain(given).min().unwrap_or(1)
    }

    fn texture(&mut self, name: &str, data: &Data) -> Argument {
        let buffer = self.buffer(&format!("{name}_texels"), data);
        let texture = TexturePlan { buffer: Some(buffer), ..TexturePlan::default() };
        let name = self.unused_name(name);
        self.draft.plan.textures.insert(name.clone(), texture);
        self.guess(Subject::Argument(name.clone()), "a texture", "texture instructions take it");
        named(name)
    }

    fn scratch(&mut self, name: &str, bytes: u64) -> Argument {
        let len = Some(bytes.saturating_mul(self.grid.volume()));
        let fill = Some(Fill::Constant(Number::Integer(0)));
        let plan = BufferPlan { ty: Some(ElementType::U8), len, fill, ..BufferPlan::default() };
        let name = self.unused_name(name);
        named(self.add_buffer(name, plan, "Triton's scratch space"))
    }

    /// Returns its name. A buffer that the user has given that name is taken as it is.
    fn buffer(&mut self, name: &str, data: &Data) -> String {
        let Plan { buffers, guesses, .. } = self.problem.plan;
        if buffers.contains_key(name) && !guesses.has_buffer(name) {
            self.guess(Subject::Argument(name.to_owned()), name, "a buffer has its name");
            return name.to_owned();
        }
        let name = self.unused_name(name);
        let needed =
            self.room.buffers.get(&name).map_or(0, |bytes| bytes.div_ceil(data.ty.bytes() as u64));
        let threads = self.grid.volume().saturating_mul(self.block.volume());
        let last_pointer = data.pointers.iter().map(|pointer| u64::from(pointer.at) / 4 + 2).max();
        let len = needed.max(threads).max(last_pointer.unwrap_or(0));
        let (mut plan, reason) = self.contents(data, len);
        for inner in &data.pointers {
            let to = self.buffer(&format!("{name}_{}", inner.at), &inner.data);
            let step = inner.every.map(|_| BYTES_PER_POINTER);
            plan.pointers.push(PointerPlan { to, at: inner.at, every: inner.every, step });
        }
        self.draft.growing.push(name.clone());
        self.add_buffer(name, plan, reason)
    }

    fn contents(&self, data: &Data, len: u64) -> (BufferPlan, &'static str) {
        let empty = BufferPlan { ty: Some(data.ty), len: Some(len), ..BufferPlan::default() };
        let filled = |fill| BufferPlan { fill: Some(fill), ..empty.clone() };
        let constant = |value: i64| filled(Fill::Constant(Number::Integer(value.into())));
        let random = BufferPlan {
            seed: Some(self.draft.plan.buffers.len() as u64 + 1),
            ..filled(Fill::Random)
        };
        match data.contents {
            Contents::Output => (constant(0), "a pointer that is only written through"),
            Contents::Signal(start)
                if data.ty.is_float() || data.ty.encode(Number::Integer(start.into())).is_err() =>
            {
                (constant(0), "a pointer to totals, flags or locks")
            }
            Contents::Signal(start) => (constant(start), "a pointer to totals, flags or locks"),
            Contents::Links => (constant(0), "a pointer to further pointers, which are null"),
            Contents::Destinations if self.choice.range.is_none() => {
                (filled(Fill::Iota), "a pointer to the indexes of stores, which are kept distinct")
            }
            _ if data.ty.is_float() => (random, "a pointer that floats are read through"),
            _ => {
                let max = Some(Number::Integer(self.choice.range.unwrap_or(USUAL_RANGE).into()));
                (BufferPlan { max, ..random }, "a pointer that integers are read through")
            }
        }
    }

    fn add_buffer(&mut self, name: String, plan: BufferPlan, reason: &str) -> String {
        self.guess(Subject::Buffer(name.clone()), shorthand(&plan), reason);
        self.draft.plan.buffers.insert(name.clone(), plan);
        name
    }

    fn unused_name(&self, wanted: &str) -> String {
        let Plan { buffers, globals, textures, surfaces, samplers, tensor_maps, .. } =
            &self.draft.plan;
        let taken = || {
            let descriptors = textures.keys().chain(surfaces.keys()).chain(samplers.keys());
            buffers.keys().chain(globals.keys()).chain(descriptors).chain(tensor_maps.keys())
        };
        let mut name = wanted.to_owned();
        while name == super::LEFT_OUT || taken().any(|other| *other == name) {
            name.push('_');
        }
        name
    }
}

fn named(name: String) -> Argument {
    Argument::Name { name, offset: 0 }
}

/// A struct with zeros between and after the fields that the kernel reads.
fn padded(fields: Vec<(&Slot, Argument)>, size: u32) -> Argument {
    let (mut members, mut at) = (Vec::new(), 0);
    let fields = fields.into_iter().map(|(slot, value)| (slot.offset, Some((slot.ty, value))));
    for (start, field) in fields.chain([(size, None)]) {
        while at < start {
            let fits = |ty: &ElementType| {
                let bytes = ty.bytes() as u32;
                (at | size).is_multiple_of(bytes) && at + bytes <= start
            };
            let ty = [ElementType::U64, ElementType::U32]
                .into_iter()
                .find(fits)
                .unwrap_or(ElementType::U8);
            members.push(Argument::Typed(ty, Number::Integer(0)));
            at += ty.bytes() as u32;
        }
        if let Some((ty, value)) = field {
            members.push(value);
            at += ty.bytes() as u32;
        }
    }
    Argument::Struct(members)
}

/// As `--block` takes it.
fn sides(extent: Dim3) -> String {
    let count = extent.0.iter().rposition(|&side| side != 1).map_or(1, |last| last + 1);
    extent.0[..count].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}

/// As `--arg` takes it.
fn shorthand(plan: &BufferPlan) -> String {
    let fill = match plan.fill {
        Some(Fill::Constant(number)) => number.to_string(),
        Some(Fill::Iota) => "iota".to_owned(),
        _ => format!(
            "random(0,{},{})",
            plan.max.unwrap_or(Number::Integer(1)),
            plan.seed.unwrap_or(0)
        ),
    };
    let pointers: Vec<String> =
        plan.pointers.iter().map(|p| format!(", pointing to {}", p.to)).collect();
    let (ty, len) = (plan.ty.map_or("", ElementType::name), plan.len.unwrap_or(0));
    format!("{ty}[{len}]={fill}{}", pointers.concat())
}
