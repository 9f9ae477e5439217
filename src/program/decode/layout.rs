//! Where each function's registers, frame and shared variables go.
//!
//! A function's window of rows lies above those of all its callers, so functions that are never
//! on one stack together overlap. Lanes in different functions coexist, as every write is masked.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::{Bodies, too_many_registers};
use crate::error::Result;
use crate::lanes::Slot;
use crate::program::body::{Binding, Body};
use crate::program::flow::Flow;
use crate::program::global::{alignment, size_in_bytes};
use crate::program::link::Linked;
use crate::program::mnemonic::Opcode;
use crate::program::slots::{self, Assignment, MAX_ROWS, RESERVED_ROWS};
use crate::program::{
    DecodeOptions, Function, LocalFrame, NamedRegister, Pc, Rows, SHARED_START, Variable,
    VariableId,
};
use crate::ptx::Space;
use crate::ptx::ast::{self, Module};

/// No GPU has nearly this much shared or local memory, and sums of such sizes cannot overflow.
const MAX_BYTES: u32 = 1 << 24;

#[derive(Default)]
pub struct Layout {
    pub storage: Vec<Storage>,
    pub variables: Vec<Variable>,
    /// Up to the end of the highest window.
    pub rows: u32,
    pub shared_bytes: u32,
    pub static_shared_end: u32,
    pub local_bytes: u32,
}

/// One function's.
pub struct Storage {
    pub assignment: Assignment,
    window_start: u32,
    is_reentrant: bool,
    /// The row of the frame pointer in the window, if there is a frame.
    frame_row: Option<u32>,
    frame_size: u32,
    frame_align: u32,
    locals: Vec<VariableId>,
    shared: Vec<VariableId>,
    /// By virtual.
    framed_parameters: Vec<(u32, VariableId)>,
}

impl Storage {
    #[inline]
    pub fn slot(&self, virtual_index: u32) -> Slot {
        Slot::register(self.window_start + self.assignment.rows[virtual_index as usize])
    }

    pub fn frame_pointer(&self) -> Option<Slot> {
        self.frame_row.map(|row| Slot::register(self.window_start + row))
    }

    pub fn variable(&self, binding: Binding) -> Option<VariableId> {
        match binding {
            Binding::Local(index) => Some(self.locals[index as usize]),
            Binding::Shared(index) => Some(self.shared[index as usize]),
            Binding::Virtual(index) => {
                self.framed_parameters.iter().find(|(at, _)| *at == index).map(|&(_, id)| id)
            }
            _ => None,
        }
    }

    fn window_rows(&self) -> u32 {
        self.assignment.row_count.saturating_add(2 * u32::from(self.frame_row.is_some()))
    }
}

pub fn plan(
    linked: &Linked,
    bodies: &Bodies,
    calls: &[(usize, usize)],
    options: DecodeOptions,
) -> Result<(Layout, Vec<Function>)> {
    let flows: Vec<Flow> = bodies.values().map(|body| Flow::new(linked, body)).collect();
    let assign = |(body, flow)| slots::assign(body, flow, !options.keep_registers);
    let layout = Layout::new(linked, bodies, calls, bodies.values().zip(&flows).map(assign))?;
    let mut functions: Vec<Function> = Vec::new();
    for ((body, flow), storage) in bodies.values().zip(flows).zip(&layout.storage) {
        let start = functions.last().map_or(Pc(0), |previous| previous.end);
        functions.push(layout.function(body, storage, flow, start, options));
    }
    Ok((layout, functions))
}

impl Layout {
    pub fn new(
        linked: &Linked,
        bodies: &Bodies,
        calls: &[(usize, usize)],
        assignments: impl Iterator<Item = Assignment>,
    ) -> Result<Self> {
        let mut layout = Self::default();
        for (body, assignment) in bodies.values().zip(assignments) {
            layout.add_storage(body, assignment)?;
        }
        layout.place_shared(linked, bodies)?;
        layout.place_windows(bodies, calls)?;
        Ok(layout)
    }

    /// Places a variable at or after `end`, and moves `end` past it.
    fn add_variable(
        &mut self,
        module: &Module,
        declaration: &ast::Variable,
        function: Option<usize>,
        end: &mut u32,
    ) -> Result<VariableId> {
        let size = size_in_bytes(module, declaration)?;
        let offset = end.next_multiple_of(alignment(module, declaration)?);
        let space = if function.is_some() { Space::Local } else { Space::Shared };
        *end = offset.saturating_add(size.unwrap_or(0));
        if *end > MAX_BYTES {
            let message = format!("no GPU has the {end} bytes of {space} memory that this needs");
            return Err(module.source.error(declaration.name, message));
        }
        let name = module.text(declaration.name).to_owned();
        self.variables.push(Variable { name, space, ty: declaration.ty, offset, size, function });
        Ok(VariableId(self.variables.len() as u32 - 1))
    }

    fn add_storage(&mut self, body: &Body, assignment: Assignment) -> Result<()> {
        let (function, mut frame_size, mut frame_align) = (Some(self.storage.len()), 0, 16);
        let mut add = |declaration| {
            frame_align = frame_align.max(alignment(body.module, declaration)?);
            self.add_variable(body.module, declaration, function, &mut frame_size)
        };
        let locals = body.locals.iter().map(|local| add(local)).collect::<Result<Vec<_>>>()?;
        let framed_parameters = (0..)
            .zip(&body.virtuals[..body.interface_len()])
            .filter(|(_, parameter)| parameter.in_frame)
            .map(|(index, parameter)| Ok((index, add(parameter.declaration)?)))
            .collect::<Result<Vec<_>>>()?;
        let has_frame = !locals.is_empty()
            || !framed_parameters.is_empty()
            || body.steps.iter().any(|step| step.opcode == Opcode::Alloca);
        self.storage.push(Storage {
            frame_row: has_frame.then_some(assignment.row_count),
            assignment,
            window_start: RESERVED_ROWS,
            is_reentrant: false,
            frame_size,
            frame_align,
            locals,
            shared: Vec::new(),
            framed_parameters,
        });
        Ok(())
    }

    fn place_shared(&mut self, linked: &Linked, bodies: &Bodies) -> Result<()> {
        let mut placed: FxHashMap<(usize, u32), VariableId> = FxHashMap::default();
        let mut end = SHARED_START;
        let all = || bodies.values().flat_map(|body| &body.shared);
        for dynamic in [false, true] {
            if dynamic {
                self.shared_bytes = end - SHARED_START;
                let aligns = all().filter(|(_, v)| is_dynamic(v));
                let aligns = aligns.map(|(module, v)| alignment(&linked.modules[*module], v));
                end = end.next_multiple_of(aligns.flatten().fold(16, u32::max));
            }
            for &(module, declaration) in all().filter(|(_, v)| is_dynamic(v) == dynamic) {
                if let std::collections::hash_map::Entry::Vacant(entry) =
                    placed.entry((module, declaration.name.start))
                {
                    entry.insert(self.add_variable(
                        &linked.modules[module],
                        declaration,
                        None,
                        &mut end,
                    )?);
                }
            }
        }
        self.static_shared_end = end;
        for (storage, body) in self.storage.iter_mut().zip(bodies.values()) {
            let id = |(module, v): &(usize, &ast::Variable)| placed[&(*module, v.name.start)];
            storage.shared = body.shared.iter().map(id).collect();
        }
        Ok(())
    }

    fn place_windows(&mut self, bodies: &Bodies, calls: &[(usize, usize)]) -> Result<()> {
        if calls.is_empty() {
            (self.rows, self.local_bytes) = self.place_window(bodies, 0, (RESERVED_ROWS, 0))?;
            return Ok(());
        }
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = bodies.keys().map(|_| graph.add_node(())).collect();
        graph.extend_with_edges(
            calls.iter().map(|&(caller, callee)| (nodes[caller], nodes[callee])),
        );
        // Where each function's rows and frame end.
        let mut ends = vec![(RESERVED_ROWS, 0u32); nodes.len()];
        for cycle in kosaraju_scc(&graph).iter().rev() {
            let callers =
                cycle.iter().flat_map(|&f| graph.neighbors_directed(f, petgraph::Incoming));
            let mut end = callers
                .map(|caller| ends[caller.index()])
                .fold((RESERVED_ROWS, 0), |most, end| (most.0.max(end.0), most.1.max(end.1)));
            for &function in cycle {
                self.storage[function.index()].is_reentrant =
                    cycle.len() > 1 || graph.contains_edge(function, function);
                end = self.place_window(bodies, function.index(), end)?;
            }
            cycle.iter().for_each(|function| ends[function.index()] = end);
            self.rows = self.rows.max(end.0);
            self.local_bytes = self.local_bytes.max(end.1);
        }
        Ok(())
    }

    /// Puts a function above so many rows and bytes of frames, and returns where it ends.
    fn place_window(
        &mut self,
        bodies: &Bodies,
        function: usize,
        (rows, bytes): (u32, u32),
    ) -> Result<(u32, u32)> {
        let storage = &mut self.storage[function];
        storage.window_start = rows;
        let rows = rows.saturating_add(storage.window_rows());
        if rows > MAX_ROWS {
            return Err(too_many_registers(&bodies[function]));
        }
        Ok((rows, bytes.saturating_add(storage.frame_size)))
    }

    fn function(
        &self,
        body: &Body,
        storage: &Storage,
        flow: Flow,
        start: Pc,
        options: DecodeOptions,
    ) -> Function {
        let rows = |index: u32| Rows {
            first: storage.slot(index),
            count: body.virtuals[index as usize].words,
        };
        let interface = body.interface_len() as u32;
        let results = interface.min(body.syntax.results.len() as u32);
        let framed = |is_result: bool| {
            let chosen =
                storage.framed_parameters.iter().filter(|(at, _)| (*at < results) == is_result);
            chosen.map(|&(at, id)| (rows(at), self.variables[id.0 as usize].offset)).collect()
        };
        let named = |index: u32| {
            let register = &body.virtuals[index as usize];
            let mut name = body.module.text(register.declaration.name).to_owned();
            name.extend(register.declaration.range.map(|_| register.number.to_string()));
            NamedRegister { name, ty: register.declaration.ty, rows: rows(index) }
        };
        let kept = if options.keep_registers { body.virtuals.len() as u32 } else { 0 };
        Function {
            name: body.module.text(body.syntax.name).to_owned(),
            module: body.module_index,
            start,
            end: Pc(start.0 + body.steps.len() as u32 + 1),
            address: body.id.address(),
            window: Rows {
                first: Slot::register(storage.window_start),
                count: storage.window_rows(),
            },
            is_reentrant: storage.is_reentrant,
            results: (0..results).map(rows).collect(),
            parameters: (results..interface).map(rows).collect(),
            cleared: storage.assignment.cleared.iter().copied().map(rows).collect(),
            unset: Vec::new(),
            frame: storage.frame_pointer().map(|pointer| LocalFrame {
                pointer,
                size: storage.frame_size,
                align: storage.frame_align,
                parameters: framed(false),
                results: framed(true),
            }),
            labels: body.labels.iter().map(|&(name, step)| (name, Pc(start.0 + step))).collect(),
            registers: (0..kept).map(named).collect(),
            flow,
            locations: Vec::new(),
        }
    }
}

fn is_dynamic(variable: &ast::Variable) -> bool {
    variable.dimensions.contains(&None)
}
