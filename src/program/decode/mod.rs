//! Builds a [`Kernel`]: finds the functions that it calls, lays out their storage, and decodes
//! each instruction with the file for its family.

mod cluster;
mod control;
mod copies;
mod data;
mod fused;
mod joins;
mod layout;
mod matrix;
mod mbarrier;
mod memory;
mod operands;
mod parameters;
mod polls;
mod survey;
mod sync;
mod texture;
mod wgmma;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::body::{Binding, Body};
use super::fusion::{self, Fusion, Roles};
use super::link::{FunctionId, Linked, target_of};
use super::mnemonic::{Mnemonic, Opcode};
use super::origin::Origins;
use super::resolve;
use super::slots::MAX_ROWS;
use super::{
    Action, Constant, DecodeOptions, Dependence, Info, Instruction, Kernel, Origin, Pc,
    ReadCounter, Signature, WarpValue,
};
use crate::alu::{Modifiers, Unit};
use crate::error::{Error, Result};
use crate::lanes::{Compute, Slot};
use crate::ptx::Span;
use crate::ptx::ast::{Arena, Statement};
use layout::{Layout, Storage};
use operands::Decoder;
pub use survey::{Sizes, Survey, survey};

type Statements<'a> = typed_arena::Arena<Vec<Statement<'a>>>;
type Bodies<'a> = IndexMap<FunctionId, Body<'a>, FxBuildHasher>;

/// Room enough for a small kernel.
const USUAL_CONSTANTS: usize = 28;
const ARENA_BYTES: usize = 8000;

/// What the instructions of a kernel add to as they are decoded.
#[derive(Default)]
struct Pools {
    constants: IndexSet<Constant, FxBuildHasher>,
    warp_values: IndexSet<WarpValue, FxBuildHasher>,
    written: IndexSet<Origin, FxBuildHasher>,
}

impl Pools {
    fn new() -> Self {
        let constants = IndexSet::with_capacity_and_hasher(USUAL_CONSTANTS, FxBuildHasher);
        Self { constants, ..Self::default() }
    }
}

/// What the instructions of one function are decoded against.
struct Context<'a> {
    linked: &'a Linked,
    signature: &'a Signature,
    bodies: &'a Bodies<'a>,
    body: &'a Body<'a>,
    layout: &'a Layout,
    storage: &'a Storage,
    /// `None` in a survey.
    origins: Option<Origins<'a>>,
    /// The function's number in the kernel.
    index: usize,
    start: Pc,
    target: u32,
    fusion: Fusion,
    roles: Roles,
}

impl<'a> Context<'a> {
    /// For function `index`, with none of what only a run needs.
    fn new(
        linked: &'a Linked,
        entry: usize,
        bodies: &'a Bodies<'a>,
        layout: &'a Layout,
        index: usize,
    ) -> Self {
        Self {
            linked,
            signature: &linked.signatures[entry],
            bodies,
            body: &bodies[index],
            layout,
            storage: &layout.storage[index],
            origins: None,
            index,
            start: Pc(0),
            target: target_of(bodies[index].module).unwrap_or(linked.arch).0,
            fusion: Fusion::AsWritten,
            roles: Roles::default(),
        }
    }

    fn origin_of(&self, binding: Binding) -> Origin {
        self.origins.as_ref().map_or(Origin::Unknown, |origins| origins.of(binding))
    }
}

pub fn kernel(linked: &Arc<Linked>, entry: usize, options: DecodeOptions) -> Result<Kernel> {
    let signature = &linked.signatures[entry];
    let (operands, statements) = (Arena::with_capacity(ARENA_BYTES), Statements::with_capacity(1));
    let (mut bodies, calls) = gather(linked, entry, &operands, &statements)?;
    let fusing = bodies.values_mut().filter(|_| options.fusion == Fusion::Fused);
    let mut roles = fusing.map(|body| fusion::plan(linked, body)).collect::<Vec<_>>().into_iter();
    let (layout, mut functions) = layout::plan(linked, &bodies, &calls, options)?;
    let length = functions.last().map_or(0, |function| function.end.index());
    let (mut code, mut infos) = (Vec::with_capacity(length), Vec::with_capacity(length));
    let mut pools = Pools::new();
    for (index, body) in bodies.values().enumerate() {
        let variable = |binding| layout.storage[index].variable(binding);
        let context = Context {
            origins: Some(Origins::trace(body, signature, linked.width, &variable)),
            start: functions[index].start,
            fusion: options.fusion,
            roles: roles.next().unwrap_or_default(),
            ..Context::new(linked, entry, &bodies, &layout, index)
        };
        if let Some(first) = body.steps.first() {
            Decoder::new(&context, &mut pools, first).decode_all(&mut code, &mut infos);
        }
        code.push(Instruction::new(Action::Return));
        infos.push(final_return(body, index));
        joins::mark(&functions[index], &mut code);
    }
    polls::strengthen(&mut code, &infos);
    for (function, body) in functions.iter_mut().zip(bodies.into_values()) {
        function.locations = body.locations.all;
    }
    let warp_value_slots = (0..).map(|index| layout.warp_value_slot(index));
    let mut kernel = Kernel {
        signature: signature.clone(),
        code,
        functions,
        constants: pools.constants.into_iter().collect(),
        rows: layout.warp_value_slot(pools.warp_values.len()).index() as u32,
        warp_values: pools.warp_values.into_iter().zip(warp_value_slots).collect(),
        written: pools.written.into_iter().collect(),
        variables: layout.variables,
        static_shared_end: layout.static_shared_end,
        shared_bytes: layout.shared_bytes,
        local_bytes: layout.local_bytes,
        infos,
        linked: linked.clone(),
        entry,
        loops: Default::default(),
    };
    kernel.find_unset_registers();
    Ok(kernel)
}

/// The kernel, every function that it can reach, and the calls between them.
fn gather<'a, 'operands>(
    linked: &'operands Linked,
    entry: usize,
    operands: &'operands Arena,
    statements: &'a Statements<'operands>,
) -> Result<(Bodies<'a>, Vec<(usize, usize)>)> {
    let mut wanted: IndexSet<FunctionId, FxBuildHasher> =
        IndexSet::from_iter([linked.entries[entry]]);
    let (mut bodies, mut calls) = (Bodies::default(), IndexSet::<_, FxBuildHasher>::default());
    while let Some(&id) = wanted.get_index(bodies.len()) {
        let (module, function) = linked.function(id);
        let syntax = statements.alloc(linked.modules[module].statements(function, operands));
        let body = resolve::body(linked, id, syntax)?;
        let mut calls_indirectly = false;
        for binding in body.steps.iter().filter_map(|step| body.callee(step)) {
            let callees = match &binding {
                Binding::Function(id) => std::slice::from_ref(id),
                _ if std::mem::replace(&mut calls_indirectly, true) => continue,
                _ => linked.address_taken(),
            };
            for &callee in callees.iter().filter(|&&callee| linked.is_callable(callee)) {
                calls.insert((bodies.len(), wanted.insert_full(callee).0));
            }
        }
        bodies.insert(id, body);
    }
    Ok((bodies, calls.into_iter().collect()))
}

fn too_many_registers(body: &Body) -> Error {
    let message = format!("this function and its callers need over {MAX_ROWS} registers");
    body.module.source.error(body.syntax.name, message)
}

fn final_return(body: &Body, index: usize) -> Info {
    let last = body.steps.last();
    Info {
        span: last.map_or(body.syntax.name, |step| step.syntax.span),
        reads: SmallVec::new(),
        writes: SmallVec::new(),
        unit: Unit::Control,
        dependence: Dependence::Everything,
        data_type: None,
        function: index as u32,
        mnemonic: Span::default(),
        location: last.and_then(|step| step.location),
    }
}

impl Instruction {
    fn new(action: Action) -> Self {
        Self {
            action,
            guard: None,
            is_join: false,
            is_finishing: false,
            skips_simple_body: false,
            is_plain: false,
        }
    }
}

impl Layout {
    /// After all windows come two rows for a counter, and then the values of special registers.
    fn counter_slot(&self) -> Slot {
        Slot::register(self.rows)
    }

    fn warp_value_slot(&self, index: usize) -> Slot {
        Slot::register(self.rows + 2 + 2 * index as u32)
    }
}

impl Decoder<'_> {
    fn decode_all(&mut self, code: &mut Vec<Instruction>, infos: &mut Vec<Info>) {
        for (at, step) in self.context.body.steps.iter().enumerate() {
            self.turn_to(at, step);
            code.push(self.instruction());
            infos.push(Info {
                dependence: self.dependence(),
                span: step.syntax.span,
                reads: std::mem::take(&mut self.reads),
                writes: std::mem::take(&mut self.writes),
                unit: self.unit,
                data_type: self.data_type,
                function: self.context.index as u32,
                mnemonic: step.syntax.mnemonic,
                location: step.location,
            });
        }
    }

    #[inline(always)]
    fn instruction(&mut self) -> Instruction {
        match self.guard() {
            Ok(guard) => {
                let action = self.checked_action().unwrap_or_else(|error| self.refusal(error));
                Instruction { guard, ..Instruction::new(action) }
            }
            Err(error) => Instruction::new(Action::Unsupported(error)),
        }
    }

    #[cold]
    fn refusal(&self, error: Error) -> Action {
        let (source, mnemonic) = (&self.context.body.module.source, self.step.syntax.mnemonic);
        let reason = format!("cannot run `{}`: {}", source.slice(mnemonic), error.message());
        let place = error.excerpt().cloned().unwrap_or_else(|| source.excerpt(mnemonic));
        let placed = Error::new(reason).at(place);
        Action::Unsupported(error.help().iter().fold(placed, Error::with_help))
    }

    #[inline(always)]
    fn checked_action(&mut self) -> Result<Action> {
        let mnemonic = &*self.step.mnemonic;
        let modifiers = &mut mnemonic.modifiers.all();
        let action = match mnemonic.opcode {
            Opcode::Mov if !self.has_vector_operand() => self.mov(modifiers)?,
            _ if mnemonic.family.is_some() => Action::Compute(self.computation(modifiers)?),
            _ => self.action(&mnemonic.name, modifiers)?,
        };
        modifiers.finish()?;
        self.check_all_used()?;
        if self.counter.is_none() && self.context.fusion == Fusion::AsWritten {
            return Ok(action);
        }
        match (self.counter, action) {
            (None, Action::Compute(op)) => self.apply_fusion(op).map(Action::Compute),
            (None, action) => Ok(action),
            (Some(counter), Action::Compute(then)) => {
                let rows = self.context.layout.counter_slot();
                Ok(Action::ReadCounter(Box::new(ReadCounter { counter, rows, then })))
            }
            _ => Err(Error::new("a clock must first be moved into a register")),
        }
    }

    #[inline(never)]
    fn action(&mut self, opcode: &str, modifiers: &mut Modifiers) -> Result<Action> {
        match opcode {
            "cvta" => self.cvta(modifiers),
            "isspacep" => self.isspacep(modifiers),
            "ld" | "ldu" => self.load(modifiers),
            "st" | "red" if modifiers.has("async") => self.store_async(opcode == "red", modifiers),
            "cp" => self.cp(modifiers),
            "mbarrier" => self.mbarrier(modifiers),
            "tensormap" => self.tensormap(modifiers),
            "mapa" => self.mapa(modifiers),
            "getctarank" => self.getctarank(modifiers),
            "barrier" if modifiers.has("cluster") => self.cluster_barrier(modifiers),
            "st" => self.store(modifiers),
            "atom" | "red" => self.atomic(opcode == "atom", modifiers),
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent" | "brkpt" => {
                Ok(self.hint(modifiers))
            }
            // Launches never overlap, and registers never run out.
            "griddepcontrol" | "setmaxnreg" => Ok(self.hint(modifiers)),
            "createpolicy" => self.createpolicy(modifiers),
            "tex" | "tld4" => self.fetch(opcode == "tld4", modifiers),
            "suld" | "sust" | "sured" => self.surface(opcode, modifiers),
            "txq" | "suq" => self.texture_query(modifiers),
            "istypep" => self.istypep(modifiers),
            "alloca" => self.alloca(modifiers),
            "stacksave" | "stackrestore" => self.stack_pointer(opcode == "stacksave", modifiers),
            "bra" => self.branch(modifiers),
            "brx" => self.branch_table(modifiers),
            "call" => self.call(modifiers),
            "ret" => {
                modifiers.flag("uni");
                Ok(Action::Return)
            }
            "exit" => Ok(Action::Exit),
            "trap" => Ok(Action::Trap),
            "nanosleep" => self.nanosleep(modifiers),
            "bar" | "barrier" => self.barrier(opcode == "bar", modifiers),
            "fence" => self.fence(modifiers),
            "membar" => self.membar(modifiers),
            "shfl" => self.shuffle(modifiers),
            "vote" => self.vote(modifiers),
            "match" => self.match_values(modifiers),
            "redux" => self.redux(modifiers),
            "elect" => self.elect(modifiers),
            "activemask" => self.activemask(modifiers),
            "ldmatrix" | "stmatrix" | "movmatrix" | "mma" | "wmma" => {
                self.matrix(opcode, modifiers)
            }
            "wgmma" => self.wgmma(modifiers),
            "tcgen05" => Err(Error::new("Blackwell's tensor cores are not supported")),
            _ => self.computation(modifiers).map(Action::Compute),
        }
    }

    #[inline(always)]
    fn computation(&mut self, modifiers: &mut Modifiers) -> Result<Compute> {
        let Mnemonic { name, family, .. } = &*self.step.mnemonic;
        let family = family.ok_or_else(|| Error::new("this instruction is not supported"))?;
        let computation = family.decode(name, modifiers, self)?;
        self.unit = computation.unit;
        Ok(computation.op)
    }
}
