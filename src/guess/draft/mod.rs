//! From one choice among the candidates to a whole plan, with the reason for each part.

mod arguments;

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::roles::{Reader, Slot};
use super::steps::{Input, Source};
use super::{Context, Guess, Subject, given_argument, lacks_more_than_grid, parameters, shape};
use crate::arch::Arch;
use crate::error::Result;
use crate::geometry::Dim3;
use crate::input::Hints;
use crate::launch::{Argument, Extent, LaunchPlan, Number, Plan};
use crate::program::{Kernel, Program};

/// The fewest that can race with each other.
const BLOCKS_PER_AXIS: u32 = 2;
const MOST_BLOCKS_PER_AXIS: u64 = 65535;
const LARGEST_TILE: u32 = 4096;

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
        let names = parameters::names_in(kernel, context);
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
        // A launch file's tables are read by name, and their order decides addresses and handles.
        builder.draft.plan.buffers.sort_keys();
        builder.draft.plan.textures.sort_keys();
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
}

/// As `--block` takes it.
fn sides(extent: Dim3) -> String {
    let count = extent.0.iter().rposition(|&side| side != 1).map_or(1, |last| last + 1);
    extent.0[..count].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}
