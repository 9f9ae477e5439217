//! A kernel and its callees as one flat list, with names resolved.

use rustc_hash::FxHashMap;

use crate::program::{Kernel, Program};
use crate::ptx::ast::{self, Module, Number, Operand, OperandKind, Statement, Storage};
use crate::ptx::{Space, Type};

/// Where a value can come from. An axis is 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    Lane,
    /// Any register about clusters.
    Cluster,
    /// The registers that point to a cooperative grid's barrier.
    GridBarrier,
    Input(Input),
    /// What is loaded through the input.
    Contents(Input),
    /// The address of the kernel's parameters.
    Parameters,
    /// The address of a local variable, or of a function's parameter.
    Frame(usize),
    /// The address of one of [`Kernel::variables`].
    Shared(usize),
    /// Any other register or variable.
    Elsewhere,
}

/// The value at an offset in the kernel's parameters, or at `field` in what that points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub offset: u32,
    pub field: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Register(usize),
    Literal(i64),
    /// With an addend.
    Source(Source, i64),
}

/// An instruction. A call is a `mov` for each argument and result, between frames where need be.
pub struct Step<'a> {
    pub opcode: &'a str,
    mnemonic: &'a str,
    /// The last that the mnemonic names.
    pub ty: Option<Type>,
    pub outputs: Vec<Term>,
    pub inputs: Vec<Term>,
    /// Each a base and an offset.
    pub addresses: Vec<(Term, i64)>,
}

pub struct Steps<'a> {
    pub list: Vec<Step<'a>>,
    pub registers: usize,
}

/// The instructions whose first operand is read.
const WITHOUT_RESULT: [&str; 7] = ["bra", "brx", "bar", "barrier", "nanosleep", "ret", "wgmma"];

struct Lowering<'a> {
    kernel: &'a Kernel,
    module: &'a Module,
    names: FxHashMap<&'a str, Term>,
    /// By function: its results, then its parameters.
    interfaces: FxHashMap<&'a str, Vec<Term>>,
    frames: usize,
    steps: Steps<'a>,
}

impl Input {
    pub fn at(offset: u32) -> Self {
        Self { offset, field: None }
    }
}

impl<'a> Step<'a> {
    fn new(mnemonic: &'a str) -> Self {
        let opcode = mnemonic.split('.').next().unwrap_or_default();
        let ty = mnemonic.rsplit('.').find_map(Type::from_name);
        Self { opcode, mnemonic, ty, outputs: vec![], inputs: vec![], addresses: vec![] }
    }

    /// Whether it has this modifier, with or without a `::` part.
    pub fn has(&self, modifier: &str) -> bool {
        self.mnemonic.split(['.', ':']).skip(1).any(|part| part == modifier)
    }

    pub fn first_type(&self) -> Option<Type> {
        self.mnemonic.split('.').find_map(Type::from_name)
    }
}

impl<'a> Steps<'a> {
    pub fn of(program: &'a Program, kernel: &'a Kernel) -> Self {
        let definitions = kernel.functions.iter().filter_map(|function| {
            let module = &program.modules()[function.module];
            let is_it =
                |f: &&ast::Function| f.body.is_some() && module.text(f.name) == function.name;
            Some((module, module.functions.iter().find(is_it)?))
        });
        let definitions: Vec<_> = definitions.collect();
        let mut lowering = Lowering {
            kernel,
            module: &program.modules()[kernel.functions[0].module],
            names: FxHashMap::default(),
            interfaces: FxHashMap::default(),
            frames: 0,
            steps: Self { list: Vec::new(), registers: 0 },
        };
        for &(module, function) in &definitions {
            let interface = lowering.interface(function);
            lowering.interfaces.insert(module.text(function.name), interface);
        }
        for (module, function) in definitions {
            lowering.function(module, function);
        }
        lowering.steps
    }
}

impl<'a> Lowering<'a> {
    fn interface(&mut self, function: &ast::Function) -> Vec<Term> {
        if function.is_entry {
            let parameters = self.kernel.signature.parameters.iter();
            return parameters.map(|p| Term::Source(Source::Parameters, p.offset.into())).collect();
        }
        function.results.iter().chain(&function.parameters).map(|v| self.fresh(v.storage)).collect()
    }

    fn fresh(&mut self, storage: Storage) -> Term {
        if storage == Storage::Register {
            self.steps.registers += 1;
            return Term::Register(self.steps.registers - 1);
        }
        self.frames += 1;
        Term::Source(Source::Frame(self.frames), 0)
    }

    fn function(&mut self, module: &'a Module, function: &'a ast::Function) {
        self.module = module;
        let variables = self.kernel.variables.iter().enumerate();
        let shared = variables.filter(|(_, variable)| variable.space == Space::Shared);
        self.names =
            shared.map(|(id, v)| (&*v.name, Term::Source(Source::Shared(id), 0))).collect();
        let own = function.results.iter().chain(&function.parameters);
        let interface = self.interfaces[module.text(function.name)].iter().copied();
        self.names.extend(own.map(|variable| module.text(variable.name)).zip(interface));
        for statement in &module.statements(function, &ast::Arena::new()) {
            match statement {
                Statement::Instruction(instruction) => self.instruction(instruction),
                Statement::Declaration(variable) => {
                    if let Storage::Register | Storage::Memory(Space::Local | Space::Param) =
                        variable.storage
                    {
                        let term = self.fresh(variable.storage);
                        self.names.insert(module.text(variable.name), term);
                    }
                }
                _ => {}
            }
        }
    }

    fn instruction(&mut self, instruction: &ast::Instruction) {
        let mut step = Step::new(self.module.text(instruction.mnemonic));
        if step.opcode == "call" {
            return self.call(instruction.operands);
        }
        let has_result = !WITHOUT_RESULT.contains(&step.opcode) || step.has("red");
        for (index, operand) in instruction.operands.iter().enumerate() {
            match &operand.kind {
                OperandKind::Address(items) => {
                    let Some(base) = items.first() else { continue };
                    let offset = if let OperandKind::Offset(_, by) = base.kind { by } else { 0 };
                    step.addresses.extend(self.terms(base).first().map(|&term| (term, offset)));
                    step.inputs.extend(items[1..].iter().flat_map(|item| self.terms(item)));
                }
                _ if index == 0 && has_result => step.outputs = self.terms(operand),
                _ => step.inputs.extend(self.terms(operand)),
            }
        }
        self.steps.list.push(step);
    }

    fn call(&mut self, operands: &[Operand]) {
        let is_callee = |operand: &Operand| matches!(operand.kind, OperandKind::Name(_));
        let Some(callee) = operands.iter().position(is_callee) else { return };
        let name = self.module.text(operands[callee].span);
        let Some(mut theirs) = self.interfaces.get(name).cloned().map(Vec::into_iter) else {
            return;
        };
        for (index, operand) in operands.iter().enumerate().filter(|&(index, _)| index != callee) {
            for (ours, theirs) in self.terms(operand).into_iter().zip(&mut theirs) {
                let (to, from) = if index < callee { (ours, theirs) } else { (theirs, ours) };
                self.steps.list.push(Step {
                    outputs: vec![to],
                    inputs: vec![from],
                    ..Step::new("mov")
                });
            }
        }
    }

    fn terms(&mut self, operand: &Operand) -> Vec<Term> {
        use OperandKind::*;
        match &operand.kind {
            Name(name) | Offset(name, _) | Element(name, _) | Not(name) | Minus(name) => {
                vec![self.named(self.module.text(*name))]
            }
            OperandKind::Number(self::Number::Integer(integer)) => {
                vec![Term::Literal(*integer as i64)]
            }
            Vector(items) | List(items) => items.iter().flat_map(|item| self.terms(item)).collect(),
            Pair(items) => items.iter().flat_map(|item| self.terms(item)).collect(),
            _ => vec![Term::Source(Source::Elsewhere, 0)],
        }
    }

    /// A register of a range such as `%r<9>` is made when it is first named.
    fn named(&mut self, name: &'a str) -> Term {
        let (stem, selector) = name.split_once('.').unwrap_or((name, ""));
        if let Some(&term) = self.names.get(stem) {
            return term;
        }
        let axis = "xyz".find(selector).unwrap_or_default();
        let source = match stem {
            "%tid" => Source::Thread(axis),
            "%ctaid" => Source::Block(axis),
            "%ntid" => Source::BlockSize(axis),
            "%nctaid" => Source::GridSize(axis),
            "%clusterid" => Source::Block(axis),
            "%envreg1" | "%envreg2" => Source::GridBarrier,
            _ if stem.starts_with("%lane") => Source::Lane,
            _ if stem.starts_with("%cluster") => Source::Cluster,
            _ if stem.ends_with(|last: char| last.is_ascii_digit()) && !stem.starts_with('_') => {
                let register = self.fresh(Storage::Register);
                self.names.insert(stem, register);
                return register;
            }
            _ => Source::Elsewhere,
        };
        Term::Source(source, 0)
    }
}
