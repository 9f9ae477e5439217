//! What is known of a kernel's variables: from DWARF, and from how its instructions use memory.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{Ty, dwarf};
use crate::program::asynchronous::Asynchronous;
use crate::program::{self, Action, Address, Frame, Kernel, Origin, Pc, Window};
use crate::ptx::Type;

#[derive(Default)]
pub struct Symbols {
    /// Each after those that hold it.
    pub(super) scopes: Vec<Scope>,
    /// The types of variables in memory, by the names that the PTX gives them.
    pub(super) declared: FxHashMap<String, Ty>,
    accessed: FxHashMap<String, Type>,
}

/// A function, an inlined call or a block.
pub(super) struct Scope {
    pub pcs: Vec<Range<Pc>>,
    /// How many inlined calls it is inside.
    pub depth: usize,
    pub call: Option<InlinedCall>,
    pub variables: Vec<Variable>,
}

pub(super) struct InlinedCall {
    pub function: String,
    /// Where it was called, with the file as `.file` numbers it.
    pub file: u32,
    pub line: u32,
}

pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub is_parameter: bool,
    pub(super) places: Vec<(Range<Pc>, Place)>,
}

pub(super) enum Place {
    Register(String),
    /// At an offset from the address in a register.
    Indirect(String, i64, Option<Window>),
    /// At an offset in what the PTX calls by this name.
    Symbol(String, i64),
    Constant(u64),
}

impl Scope {
    fn contains(&self, pc: Pc) -> bool {
        self.pcs.iter().any(|pcs| pcs.contains(&pc))
    }
}

/// The shared variables that hold mbarriers, which no load or store gives a type.
fn mbarrier_variables(kernel: &Kernel) -> impl Iterator<Item = &program::Variable> {
    (0..kernel.code.len() as u32).filter_map(|at| match kernel.inner_action(Pc(at)) {
        Action::Asynchronous(instruction) => match **instruction {
            Asynchronous::Mbarrier {
                address: Address { origin: Origin::Variable(id), .. },
                ..
            } => Some(kernel.variable(id)),
            _ => None,
        },
        _ => None,
    })
}

impl Symbols {
    pub fn new(kernel: &Kernel) -> Self {
        let mut symbols = Self::default();
        let modules: IndexSet<usize> = kernel.functions.iter().map(|f| f.module).collect();
        modules.into_iter().for_each(|module| dwarf::read(kernel, module, &mut symbols));
        for (pc, instruction) in (0..).map(Pc).zip(&kernel.code) {
            let origin = match &instruction.action {
                Action::Load(transfer) | Action::Store(transfer) => transfer.address.origin,
                Action::Atomic(atomic) => atomic.address.origin,
                _ => continue,
            };
            let name = match origin {
                Origin::Variable(id) => &kernel.variable(id).name,
                Origin::Global(id) => &kernel.global(id).name,
                _ => continue,
            };
            if let Some(ty) = kernel.info(pc).data_type.filter(|ty| ty.bytes() <= 8) {
                // Compilers often move floats as integers, and never the other way round.
                let known = symbols.accessed.entry(name.clone()).or_insert(ty);
                *known = if ty.is_float() && !known.is_float() { ty } else { *known };
            }
        }
        for variable in
            mbarrier_variables(kernel).filter(|v| v.size.is_some_and(|size| size.is_multiple_of(8)))
        {
            symbols.accessed.entry(variable.name.clone()).or_insert(Type::B64);
        }
        symbols
    }

    /// An instruction's frames, innermost first. Under `-G` only DWARF tells what was inlined where.
    pub fn frames(&self, kernel: &Kernel, pc: Pc) -> Vec<Frame> {
        let mut frames = kernel.place(pc, std::iter::empty()).frames;
        if frames.len() != 1 {
            return frames;
        }
        let open = self.scopes.iter().filter(|scope| scope.call.is_some() && scope.contains(pc));
        for call in open.filter_map(|scope| scope.call.as_ref()) {
            let Some(file) = kernel.module_of(pc).files.get(&call.file) else { continue };
            let function = frames[0].function.replace(call.function.clone());
            frames.insert(1, Frame { function, file: file.clone(), line: call.line, column: 0 });
        }
        frames
    }

    pub fn has_variables(&self) -> bool {
        self.scopes.iter().any(|scope| !scope.variables.is_empty())
    }

    pub(super) fn declared(&self, symbol: &str) -> Option<Ty> {
        self.declared.get(symbol).cloned()
    }

    pub(super) fn accessed_as(&self, symbol: &str) -> Option<Type> {
        self.accessed.get(symbol).copied()
    }

    /// Those of the function at `pc`, or of the one that is `inlined` calls further out.
    pub(super) fn in_scope(&self, pc: Pc, inlined: usize) -> impl Iterator<Item = &Variable> {
        let open = self.scopes.iter().filter(move |scope| scope.contains(pc));
        let depth =
            open.clone().map(|scope| scope.depth).max().unwrap_or(0).saturating_sub(inlined);
        open.filter(move |scope| scope.depth == depth).flat_map(|scope| &scope.variables)
    }
}
