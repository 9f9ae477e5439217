//! The first pass over a function, which finds what each name in its instructions means.

use rustc_hash::FxHashMap;

use super::body::{Binding, Body, Mention, Scalar, Step, Virtual};
use super::global::size_in_bytes;
use super::link::{FunctionId, Linked, Symbol};
use super::mnemonic::{Mnemonics, Opcode};
use super::place::Locations;
use super::scope::Scopes;
use super::slots;
use super::special::Special;
use crate::error::Result;
use crate::ptx::ast::{self, Operand, OperandKind, Statement, Storage};
use crate::ptx::{Space, Span};

pub fn body<'a>(
    linked: &'a Linked,
    id: FunctionId,
    statements: &'a [Statement<'a>],
) -> Result<Body<'a>> {
    let (module_index, syntax) = linked.function(id);
    let module = &linked.modules[module_index];
    let outlook = Outlook::of(statements);
    let body = Body {
        id,
        module_index,
        module,
        syntax,
        steps: Vec::with_capacity(outlook.steps as usize),
        mentions: Vec::with_capacity(4 * outlook.steps as usize),
        virtuals: Vec::with_capacity(statements.len()),
        locals: Vec::new(),
        shared: Vec::new(),
        tables: Vec::new(),
        labels: outlook.labels.iter().map(|label| (label.name, label.step)).collect(),
        locations: Locations::with_capacity(outlook.locations),
    };
    let names = outlook.labels.len() + syntax.parameters.len() + outlook.declarations;
    let mut resolver = Resolver {
        linked,
        text: module.source.text(),
        body,
        scopes: Scopes::with_capacity(names),
        members: Vec::with_capacity(4 * statements.len()),
        far_members: FxHashMap::default(),
        shared_places: FxHashMap::default(),
    };
    resolver.declare_interface()?;
    Mnemonics::of_this_thread(|known| resolver.walk(statements, &outlook.labels, known))?;
    Ok(resolver.body)
}

/// What must be known ahead: a branch may come before its label.
#[derive(Default)]
struct Outlook {
    /// Sorted by scope.
    labels: Vec<Label>,
    steps: u32,
    locations: usize,
    declarations: usize,
}

struct Label {
    name: Span,
    step: u32,
    /// Scopes count in the order in which they open.
    scope: u32,
}

impl Outlook {
    fn of(statements: &[Statement]) -> Self {
        let mut outlook = Self { labels: Vec::with_capacity(16), ..Self::default() };
        let (mut open, mut scopes) = (Vec::new(), 0);
        for statement in statements {
            match statement {
                Statement::Instruction(_) => outlook.steps += 1,
                Statement::Location(_) => outlook.locations += 1,
                Statement::Declaration(_) => outlook.declarations += 1,
                Statement::Label(name) => {
                    let scope = open.last().copied().unwrap_or(0);
                    outlook.labels.push(Label { name: *name, step: outlook.steps, scope });
                }
                Statement::OpenScope => {
                    scopes += 1;
                    open.push(scopes);
                }
                Statement::CloseScope => drop(open.pop()),
                Statement::BranchTargets { .. } | Statement::CallTargets { .. } => {}
            }
        }
        outlook.labels.sort_by_key(|label| label.scope);
        outlook
    }
}

#[derive(Clone, Copy)]
enum Declared<'a> {
    Bound(Binding),
    Range(Range<'a>),
}

/// Each register of a range becomes a virtual when it is first named.
#[derive(Clone, Copy)]
struct Range<'a> {
    declaration: &'a ast::Variable,
    /// Its part of [`Resolver::members`], which may be too short for all of it.
    start: u32,
    room: u32,
}

struct Resolver<'a> {
    linked: &'a Linked,
    text: &'a str,
    body: Body<'a>,
    scopes: Scopes<'a, Declared<'a>>,
    /// The virtuals of the ranges. It never grows, since a short text may declare billions.
    members: Vec<Option<u32>>,
    /// Those that have no room there, by where the range's name starts and by number.
    far_members: FxHashMap<(u32, u32), Option<u32>>,
    /// In [`Body::shared`], by module and by where the name starts.
    shared_places: FxHashMap<(usize, u32), u32>,
}

impl<'a> Resolver<'a> {
    fn declare_interface(&mut self) -> Result<()> {
        let Body { module, syntax, .. } = self.body;
        if !syntax.is_entry {
            for variable in syntax.results.iter().chain(&syntax.parameters) {
                let index = self.add_virtual(variable, 0)?;
                self.bind(variable.name, Binding::Virtual(index));
            }
            return Ok(());
        }
        // Before PTX 3.0, registers and locals could be declared outside any function.
        let is_per_thread = |variable: &&ast::Variable| {
            matches!(variable.storage, Storage::Register | Storage::Memory(Space::Local))
        };
        if module.version.0 < 3 {
            module.variables.iter().filter(is_per_thread).try_for_each(|v| self.declare(v))?;
        }
        for (index, parameter) in (0..).zip(&syntax.parameters) {
            self.bind(parameter.name, Binding::KernelParameter(index));
        }
        Ok(())
    }

    fn walk(
        &mut self,
        statements: &'a [Statement<'a>],
        labels: &[Label],
        known: &mut Mnemonics,
    ) -> Result<()> {
        let (mut labels, mut scope) = (labels.iter().peekable(), 0);
        let mut declare_labels = |resolver: &mut Self| -> Result<()> {
            while let Some(label) = labels.next_if(|label| label.scope == scope) {
                resolver.declare_label(label)?;
            }
            scope += 1;
            Ok(())
        };
        declare_labels(self)?;
        for statement in statements {
            match statement {
                Statement::Instruction(instruction) => self.add_step(instruction, known)?,
                Statement::Declaration(variable) => self.declare(variable)?,
                Statement::Location(location) => self.body.locations.add(location),
                Statement::OpenScope => {
                    self.scopes.open();
                    declare_labels(self)?;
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
        self.scopes.declare(&self.text[name.range()], None, Declared::Bound(binding));
    }

    fn declare_label(&mut self, &Label { name, step, .. }: &Label) -> Result<()> {
        let text = &self.text[name.range()];
        if let Some(Declared::Bound(Binding::Label(_))) = self.scopes.find_innermost(text) {
            let message = format!("the label `{text}` is defined twice");
            return Err(self.body.module.source.error(name, message).with_help(
                "inline assembly that is used more than once needs `{` and `}` around it",
            ));
        }
        self.bind(name, Binding::Label(step));
        Ok(())
    }

    fn add_table(&mut self, label: Span, targets: &[Span]) {
        let step = |target: &Span| match self.scopes.find(&self.text[target.range()]) {
            Some((Declared::Bound(Binding::Label(step)), _)) => Some(step),
            _ => None,
        };
        let steps = targets.iter().map(step).collect();
        self.bind(label, Binding::Table(self.body.tables.len() as u32));
        self.body.tables.push(steps);
    }

    fn declare(&mut self, variable: &'a ast::Variable) -> Result<()> {
        let binding = match (variable.storage, variable.range) {
            (Storage::Register | Storage::Memory(Space::Param), Some(count)) => {
                self.declare_range(variable, count);
                return Ok(());
            }
            (Storage::Register | Storage::Memory(Space::Param), None) => {
                Binding::Virtual(self.add_virtual(variable, 0)?)
            }
            (Storage::Memory(Space::Local), _) => {
                self.body.locals.push(variable);
                Binding::Local(self.body.locals.len() as u32 - 1)
            }
            (Storage::Memory(Space::Shared), _) => self.shared(self.body.module_index, variable),
            (Storage::Memory(Space::Global | Space::Const), _) => {
                let global = self.linked.inner_global(self.body.module_index, variable.name);
                global.map_or(Binding::Undeclared, Binding::Global)
            }
        };
        self.bind(variable.name, binding);
        Ok(())
    }

    fn declare_range(&mut self, declaration: &'a ast::Variable, count: u32) {
        let start = self.members.len();
        let room = (self.members.capacity() - start).min(count as usize);
        self.members.resize(start + room, None);
        let range = Range { declaration, start: start as u32, room: room as u32 };
        let name = &self.text[declaration.name.range()];
        self.scopes.declare(name, Some(count), Declared::Range(range));
    }

    fn shared(&mut self, module: usize, variable: &'a ast::Variable) -> Binding {
        let known = self.shared_places.entry((module, variable.name.start));
        Binding::Shared(*known.or_insert_with(|| {
            self.body.shared.push((module, variable));
            self.body.shared.len() as u32 - 1
        }))
    }

    #[inline(always)]
    fn add_virtual(&mut self, declaration: &'a ast::Variable, number: u32) -> Result<u32> {
        let words = match declaration.storage {
            Storage::Register => declaration.ty.words() * declaration.vector,
            _ => self.parameter_words(declaration)?,
        };
        let index = self.body.virtuals.len() as u32;
        self.body.virtuals.push(Virtual::new(declaration, number, words));
        Ok(index)
    }

    fn parameter_words(&self, declaration: &ast::Variable) -> Result<u32> {
        let module = self.body.module;
        let words = size_in_bytes(module, declaration)?.unwrap_or(0).div_ceil(4).max(1);
        if words > slots::MAX_ROWS {
            return Err(module.source.error(declaration.name, "this parameter is too large"));
        }
        Ok(words)
    }

    #[inline(always)]
    fn add_step(&mut self, syntax: &'a ast::Instruction<'a>, known: &mut Mnemonics) -> Result<()> {
        let mnemonic = known.get(&self.text.as_bytes()[syntax.mnemonic.range()]);
        let (opcode, first) = (mnemonic.opcode, self.body.mentions.len());
        if let Some(guard) = syntax.guard {
            self.mention(guard.predicate, None, false)?;
        }
        let mut defines = syntax.guard.is_none() && mnemonic.writes_first_operand;
        let (mut scalars, mut has_vector) = ([None; 4], false);
        for (index, operand) in syntax.operands.iter().enumerate() {
            match operand.kind {
                OperandKind::Name(name) => {
                    let found = self.mention(name, Some(index as u16), defines)?;
                    if let Some(scalar) = scalars.get_mut(index) {
                        *scalar = found;
                    }
                }
                OperandKind::Number(_) => {}
                OperandKind::Address([only]) => self.mention_all(only, index as u16, false)?,
                kind => {
                    has_vector |= matches!(kind, OperandKind::Vector(_));
                    self.mention_all(operand, index as u16, defines)?;
                }
            }
            defines = false;
        }
        if matches!(opcode, Opcode::Mov | Opcode::Cvta) {
            self.take_addresses(first);
        }
        let mentions = first as u32..self.body.mentions.len() as u32;
        let location = self.body.locations.latest();
        let step = Step { syntax, mnemonic, opcode, scalars, has_vector, location, mentions };
        self.body.steps.push(step);
        Ok(())
    }

    /// Of any parameters among the mentions from `first` on.
    fn take_addresses(&mut self, first: usize) {
        for mention in &self.body.mentions[first..] {
            if let Binding::Virtual(index) = mention.binding {
                let named = &mut self.body.virtuals[index as usize];
                named.in_frame |= named.is_parameter();
            }
        }
    }

    fn mention_all(&mut self, operand: &Operand, index: u16, defines: bool) -> Result<()> {
        let (name, items, defines): (_, &[Operand], _) = match operand.kind {
            OperandKind::Name(name) => (Some(name), &[], defines),
            OperandKind::Offset(name, _) | OperandKind::Not(name) | OperandKind::Minus(name) => {
                (Some(name), &[], false)
            }
            OperandKind::Element(name, at) => (Some(name), std::slice::from_ref(at), false),
            OperandKind::Vector(items) => (None, items, defines),
            OperandKind::Pair(items) => (None, items, defines),
            OperandKind::Address(items) | OperandKind::List(items) => (None, items, false),
            OperandKind::Number(_) | OperandKind::Sink => return Ok(()),
        };
        if let Some(name) = name {
            self.mention(name, Some(index), defines)?;
        }
        items.iter().try_for_each(|item| self.mention_all(item, index, defines))
    }

    #[inline(always)]
    fn mention(
        &mut self,
        span: Span,
        operand: Option<u16>,
        defines: bool,
    ) -> Result<Option<Scalar>> {
        let found = self.scopes.find_quickly(&self.text.as_bytes()[span.range()]);
        let Some((Declared::Range(range), number)) = found else {
            return self.mention_slowly(span, operand, defines).map(|()| None);
        };
        let index = self.member(range, number)?;
        let (start, binding) = (span.start, Binding::Virtual(index));
        self.body.mentions.push(Mention { start, binding, operand, defines, has_selector: false });
        let &ast::Variable { storage, vector, ty, .. } = range.declaration;
        Ok((storage == Storage::Register && vector == 1).then_some(Scalar { index, ty }))
    }

    fn mention_slowly(&mut self, span: Span, operand: Option<u16>, defines: bool) -> Result<()> {
        let text = &self.text[span.range()];
        let name = &text[..memchr::memchr(b'.', text.as_bytes()).unwrap_or(text.len())];
        let binding = match self.scopes.find(name) {
            Some((Declared::Bound(binding), _)) => binding,
            Some((Declared::Range(range), number)) => Binding::Virtual(self.member(range, number)?),
            None => self.outside(text),
        };
        let has_selector = name.len() < text.len();
        let (start, defines) = (span.start, defines && !has_selector);
        self.body.mentions.push(Mention { start, binding, operand, defines, has_selector });
        Ok(())
    }

    #[inline(always)]
    fn member(&mut self, range: Range<'a>, number: u32) -> Result<u32> {
        let member = if number < range.room {
            &mut self.members[(range.start + number) as usize]
        } else {
            self.far_members.entry((range.declaration.name.start, number)).or_default()
        };
        if let Some(index) = *member {
            return Ok(index);
        }
        *member = Some(self.body.virtuals.len() as u32);
        self.add_virtual(range.declaration, number)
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
