//! The first pass over a function: which instructions it has, and what each name in them means.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::global::size_in_bytes;
use super::link::{FunctionId, Linked, Symbol};
use super::place::SourceLocation;
use super::scope::Scopes;
use super::special::Special;
use super::{GlobalId, slots};
use crate::error::Result;
use crate::ptx::ast::{self, Module, Operand, OperandKind, Position, Statement, Storage};
use crate::ptx::{Space, Span};

pub struct Body<'a> {
    pub id: FunctionId,
    pub module_index: usize,
    pub module: &'a Module,
    pub syntax: &'a ast::Function,
    pub steps: Vec<Step<'a>>,
    pub mentions: Vec<Mention>,
    /// Results first, then parameters, unless this is a kernel.
    pub virtuals: Vec<Virtual<'a>>,
    pub locals: Vec<&'a ast::Variable>,
    /// Each with its module.
    pub shared: Vec<(usize, &'a ast::Variable)>,
    /// The steps that each `.branchtargets` lists.
    pub tables: Vec<Vec<Option<u32>>>,
    pub labels: Vec<(Span, u32)>,
    pub locations: Vec<SourceLocation>,
}

pub struct Step<'a> {
    pub syntax: &'a ast::Instruction<'a>,
    pub opcode: &'a str,
    pub location: Option<u32>,
    mentions: Range<u32>,
}

/// One name in one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub start: u32,
    pub binding: Binding,
    /// The operand that holds it; `None` in the guard.
    pub operand: Option<u16>,
    /// Whether the instruction always writes all of it.
    pub defines: bool,
    /// Whether it goes on after a dot, as `%r1.b0` does.
    pub has_selector: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Virtual(u32),
    Special(Special),
    Local(u32),
    Shared(u32),
    Global(GlobalId),
    KernelParameter(u32),
    Function(FunctionId),
    /// The step that follows it.
    Label(u32),
    Table(u32),
    Prototype,
    /// Declared `.extern`, and defined nowhere.
    Unlinked,
    Undeclared,
}

/// A register, or a `.param` variable of a call, which lives in registers too.
pub struct Virtual<'a> {
    pub declaration: &'a ast::Variable,
    /// Its number in a range such as `%r<8>`.
    pub number: u32,
    pub words: u32,
    /// Rows after its own, for the factors of a fused product.
    pub spare_words: u32,
    /// A parameter whose address is taken is kept in the function's frame.
    pub in_frame: bool,
}

impl Virtual<'_> {
    pub fn row_count(&self) -> u32 {
        self.words + self.spare_words
    }

    pub fn is_parameter(&self) -> bool {
        self.declaration.storage != Storage::Register
    }
}

impl<'a> Body<'a> {
    pub fn resolve(
        linked: &'a Linked,
        id: FunctionId,
        statements: &'a [Statement<'a>],
    ) -> Result<Self> {
        let (module_index, syntax) = linked.function(id);
        let body = Body {
            id,
            module_index,
            module: &linked.modules[module_index],
            syntax,
            steps: Vec::with_capacity(statements.len()),
            mentions: Vec::with_capacity(3 * statements.len()),
            virtuals: Vec::with_capacity(statements.len()),
            locals: Vec::new(),
            shared: Vec::new(),
            tables: Vec::new(),
            labels: Vec::new(),
            locations: Vec::new(),
        };
        let mut resolver = Resolver {
            linked,
            body,
            scopes: Scopes::new(),
            in_ranges: FxHashMap::with_capacity_and_hasher(statements.len(), Default::default()),
            latest_locations: FxHashMap::default(),
        };
        resolver.declare_interface()?;
        resolver.walk(statements)?;
        Ok(resolver.body)
    }

    pub fn mentions_in(&self, step: &Step) -> &[Mention] {
        &self.mentions[step.mentions.start as usize..step.mentions.end as usize]
    }

    /// What the first name in an operand means.
    pub fn binding_of(&self, step: &Step, operand: usize) -> Option<Binding> {
        let is_in_operand = |mention: &&Mention| mention.operand == Some(operand as u16);
        self.mentions_in(step).iter().find(is_in_operand).map(|mention| mention.binding)
    }

    /// What a `call` names or goes through.
    pub fn callee(&self, step: &Step) -> Option<Binding> {
        let is_list = |operand: &Operand| matches!(operand.kind, OperandKind::List(_));
        let position = || step.syntax.operands.iter().position(|operand| !is_list(operand));
        self.binding_of(step, (step.opcode == "call").then(position)??)
    }

    /// How many of `virtuals` are results and parameters.
    pub fn interface_len(&self) -> usize {
        if self.syntax.is_entry {
            0
        } else {
            self.syntax.results.len() + self.syntax.parameters.len()
        }
    }
}

#[derive(Clone, Copy)]
enum Declared<'a> {
    Bound(Binding),
    /// Each register of a range becomes a virtual when it is first named.
    Range(&'a ast::Variable),
}

struct Resolver<'a> {
    linked: &'a Linked,
    body: Body<'a>,
    scopes: Scopes<'a, Declared<'a>>,
    /// By where the range's name starts, and the number.
    in_ranges: FxHashMap<(u32, u32), u32>,
    latest_locations: FxHashMap<Position, u32>,
}

/// The labels of each scope, in the order in which scopes open. A branch may come before its label.
fn labels_by_scope(statements: &[Statement]) -> Vec<Vec<(Span, u32)>> {
    let (mut labels, mut open, mut steps) = (vec![Vec::new()], Vec::new(), 0);
    for statement in statements {
        match statement {
            Statement::Instruction(_) => steps += 1,
            Statement::Label(name) => labels[*open.last().unwrap_or(&0)].push((*name, steps)),
            Statement::OpenScope => {
                open.push(labels.len());
                labels.push(Vec::new());
            }
            Statement::CloseScope => drop(open.pop()),
            _ => {}
        }
    }
    labels
}

impl<'a> Resolver<'a> {
    fn declare_interface(&mut self) -> Result<()> {
        let Body { module, syntax, .. } = self.body;
        // Before PTX 3.0, registers and locals could be declared outside any function.
        let is_per_thread = |variable: &&ast::Variable| {
            matches!(variable.storage, Storage::Register | Storage::Memory(Space::Local))
        };
        if !syntax.is_entry {
            return syntax.results.iter().chain(&syntax.parameters).try_for_each(|variable| {
                let binding = Binding::Virtual(self.add_virtual(variable, 0)?);
                self.scopes.declare(module.text(variable.name), None, Declared::Bound(binding));
                Ok(())
            });
        }
        if module.version.0 < 3 {
            module.variables.iter().filter(is_per_thread).try_for_each(|v| self.declare(v))?;
        }
        for (index, parameter) in syntax.parameters.iter().enumerate() {
            let binding = Declared::Bound(Binding::KernelParameter(index as u32));
            self.scopes.declare(module.text(parameter.name), None, binding);
        }
        Ok(())
    }

    fn walk(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        let mut labels = labels_by_scope(statements).into_iter();
        self.declare_labels(labels.next().unwrap_or_default());
        for statement in statements {
            match statement {
                Statement::Instruction(instruction) => self.add_step(instruction)?,
                Statement::Declaration(variable) => self.declare(variable)?,
                Statement::Location(location) => self.add_location(location),
                Statement::OpenScope => {
                    self.scopes.open();
                    self.declare_labels(labels.next().unwrap_or_default());
                }
                Statement::CloseScope => self.scopes.close(),
                Statement::BranchTargets { label, targets } => self.add_table(*label, targets),
                Statement::CallTargets { label } => self.bind(*label, Binding::Prototype),
                Statement::Label(_) => {}
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: Span, binding: Binding) {
        self.scopes.declare(self.body.module.text(name), None, Declared::Bound(binding));
    }

    fn declare_labels(&mut self, labels: Vec<(Span, u32)>) {
        labels.iter().for_each(|&(name, step)| self.bind(name, Binding::Label(step)));
        self.body.labels.extend(labels);
    }

    fn add_table(&mut self, label: Span, targets: &[Span]) {
        let step = |&target| match self.scopes.find(self.body.module.text(target)) {
            Some((Declared::Bound(Binding::Label(step)), _)) => Some(step),
            _ => None,
        };
        let steps = targets.iter().map(step).collect();
        self.bind(label, Binding::Table(self.body.tables.len() as u32));
        self.body.tables.push(steps);
    }

    fn add_location(&mut self, location: &ast::Location) {
        let mut add = |position, function_name, caller| {
            self.body.locations.push(SourceLocation { position, function_name, caller });
            self.body.locations.len() as u32 - 1
        };
        // The caller is the latest `.loc` at that position, which may itself be inlined.
        let caller = location.inlined_at.map(|position| {
            let latest = self.latest_locations.get(&position).copied();
            latest.unwrap_or_else(|| add(position, None, None))
        });
        let index = add(location.position, location.function_name, caller);
        self.latest_locations.insert(location.position, index);
    }

    fn declare(&mut self, variable: &'a ast::Variable) -> Result<()> {
        let binding = match variable.storage {
            Storage::Register | Storage::Memory(Space::Param) if variable.range.is_some() => {
                let name = self.body.module.text(variable.name);
                self.scopes.declare(name, variable.range, Declared::Range(variable));
                return Ok(());
            }
            Storage::Register | Storage::Memory(Space::Param) => {
                Binding::Virtual(self.add_virtual(variable, 0)?)
            }
            Storage::Memory(Space::Local) => {
                self.body.locals.push(variable);
                Binding::Local(self.body.locals.len() as u32 - 1)
            }
            Storage::Memory(Space::Shared) => self.shared(self.body.module_index, variable),
            Storage::Memory(Space::Global | Space::Const) => {
                let global = self.linked.inner_global(self.body.module_index, variable.name);
                global.map_or(Binding::Undeclared, Binding::Global)
            }
        };
        self.bind(variable.name, binding);
        Ok(())
    }

    fn shared(&mut self, module: usize, variable: &'a ast::Variable) -> Binding {
        let known = self.body.shared.iter().position(|(_, known)| std::ptr::eq(*known, variable));
        Binding::Shared(known.unwrap_or_else(|| {
            self.body.shared.push((module, variable));
            self.body.shared.len() - 1
        }) as u32)
    }

    fn add_virtual(&mut self, declaration: &'a ast::Variable, number: u32) -> Result<u32> {
        let module = self.body.module;
        let words = match declaration.storage {
            Storage::Register => declaration.ty.words() * declaration.vector,
            _ => size_in_bytes(module, declaration)?.unwrap_or(0).div_ceil(4).max(1),
        };
        if words > slots::MAX_ROWS {
            return Err(module.source.error(declaration.name, "this parameter is too large"));
        }
        self.body.virtuals.push(Virtual {
            declaration,
            number,
            words,
            spare_words: 0,
            in_frame: false,
        });
        Ok(self.body.virtuals.len() as u32 - 1)
    }

    fn add_step(&mut self, syntax: &'a ast::Instruction<'a>) -> Result<()> {
        let mnemonic = self.body.module.text(syntax.mnemonic);
        let opcode =
            &mnemonic[..mnemonic.bytes().position(|b| b == b'.').unwrap_or(mnemonic.len())];
        let first = self.body.mentions.len();
        if let Some(guard) = syntax.guard {
            self.mention(guard.predicate, None, false)?;
        }
        let defines = syntax.guard.is_none() && slots::writes_first_operand(opcode);
        for (index, operand) in syntax.operands.iter().enumerate() {
            self.mention_all(operand, index as u16, defines && index == 0)?;
        }
        if matches!(opcode, "mov" | "cvta") {
            for mention in &self.body.mentions[first..] {
                if let Binding::Virtual(index) = mention.binding {
                    let named = &mut self.body.virtuals[index as usize];
                    named.in_frame |= named.is_parameter();
                }
            }
        }
        let location = self.body.locations.len().checked_sub(1).map(|latest| latest as u32);
        let mentions = first as u32..self.body.mentions.len() as u32;
        self.body.steps.push(Step { syntax, opcode, location, mentions });
        Ok(())
    }

    fn mention_all(&mut self, operand: &Operand, index: u16, defines: bool) -> Result<()> {
        let (items, defines): (&[Operand], _) = match &operand.kind {
            OperandKind::Name(name) => return self.mention(*name, Some(index), defines),
            OperandKind::Offset(name, _) | OperandKind::Not(name) | OperandKind::Minus(name) => {
                return self.mention(*name, Some(index), false);
            }
            OperandKind::Element(name, position) => {
                self.mention(*name, Some(index), false)?;
                (std::slice::from_ref(&**position), false)
            }
            OperandKind::Vector(items) => (items, defines),
            OperandKind::Pair(items) => (&items[..], defines),
            OperandKind::Address(items) | OperandKind::List(items) => (items, false),
            OperandKind::Number(_) | OperandKind::Sink => return Ok(()),
        };
        items.iter().try_for_each(|item| self.mention_all(item, index, defines))
    }

    fn mention(&mut self, span: Span, operand: Option<u16>, defines: bool) -> Result<()> {
        let text = self.body.module.text(span);
        let name = &text[..text.bytes().position(|b| b == b'.').unwrap_or(text.len())];
        let binding = match self.scopes.find(name) {
            Some((Declared::Bound(binding), _)) => binding,
            Some((Declared::Range(variable), number)) => self.in_range(variable, number)?,
            None => self.outside(text),
        };
        let has_selector = name.len() < text.len();
        let defines = defines && !has_selector;
        self.body.mentions.push(Mention {
            start: span.start,
            binding,
            operand,
            defines,
            has_selector,
        });
        Ok(())
    }

    fn in_range(&mut self, variable: &'a ast::Variable, number: u32) -> Result<Binding> {
        let next = self.body.virtuals.len() as u32;
        let index = *self.in_ranges.entry((variable.name.start, number)).or_insert(next);
        if index == next {
            self.add_virtual(variable, number)?;
        }
        Ok(Binding::Virtual(index))
    }

    fn outside(&mut self, name: &str) -> Binding {
        match self.linked.symbol(self.body.module_index, name) {
            Some(Symbol::Function(id)) => Binding::Function(id),
            Some(Symbol::Global(id)) => Binding::Global(id),
            Some(Symbol::Shared(module, index)) => {
                self.shared(module, &self.linked.modules[module].variables[index])
            }
            Some(Symbol::Undefined) => Binding::Unlinked,
            None => Special::from_name(name).map_or(Binding::Undeclared, Binding::Special),
        }
    }
}
