//! The symbol tables of several modules, with each `.extern` bound to its definition.

use std::sync::OnceLock;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::global::size_in_bytes;
use super::{AddressWidth, Global, GlobalId, Signature, address_taken};
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::ptx::ast::{Function, Linkage, Module, Storage, Variable};
use crate::ptx::{Space, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(u32);

/// Above the small integers that a bad pointer is made of, and below all data.
const FIRST_FUNCTION_ADDRESS: u64 = 0x0800_0000;
const FUNCTION_SPACING: u64 = 16;

impl FunctionId {
    pub fn address(self) -> u64 {
        FIRST_FUNCTION_ADDRESS + FUNCTION_SPACING * u64::from(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Function(FunctionId),
    Global(GlobalId),
    /// A shared variable, of which each kernel has its own: a module and its variable.
    Shared(usize, usize),
    /// An `.extern` variable that no module defines.
    Undefined,
}

type Table = IndexMap<String, Symbol, FxBuildHasher>;

#[derive(Debug)]
pub struct Linked {
    pub modules: Vec<Module>,
    pub arch: Arch,
    pub width: AddressWidth,
    pub signatures: Vec<Signature>,
    pub entries: Vec<FunctionId>,
    pub globals: Vec<Global>,
    /// A module and its function.
    functions: Vec<(usize, usize)>,
    tables: Vec<Table>,
    /// Globals declared inside functions, by module and by where their name starts.
    inner_globals: FxHashMap<(usize, u32), GlobalId>,
    address_taken: OnceLock<Vec<FunctionId>>,
}

/// The architecture that a module's `.target` names.
pub fn target_of(module: &Module) -> Option<Arch> {
    module.targets.iter().find_map(|&word| module.text(word).parse().ok())
}

fn width_of(module: &Module) -> AddressWidth {
    // `.address_size` came with PTX 2.3. Before it, only the code shows the width.
    let has_wide_parameter = || {
        let mut parameters = module.functions.iter().flat_map(|function| &function.parameters);
        parameters.any(|parameter| parameter.ty == crate::ptx::Type::U64)
    };
    match module.address_size {
        Some(bits) => AddressWidth::from_bits(bits),
        None if module.version < (2, 3) && has_wide_parameter() => AddressWidth::Wide,
        None => AddressWidth::Narrow,
    }
}

impl Linked {
    pub fn new(modules: Vec<Module>) -> Result<Self> {
        let first = modules.first().ok_or_else(|| Error::new("there is no PTX module to run"))?;
        let width = width_of(first);
        if let Some(other) = modules.iter().find(|module| width_of(module) != width) {
            let (one, other) = (&first.source.name, &other.source.name);
            return Err(Error::new(format!("{one} and {other} differ in `.address_size`")));
        }
        let arch = modules.iter().filter_map(target_of).max().ok_or_else(|| {
            Error::new(format!("{} has no `.target` such as `sm_80`", first.source.name))
        })?;
        let mut linked = Self {
            modules: Vec::new(),
            arch,
            width,
            signatures: Vec::new(),
            entries: Vec::new(),
            globals: Vec::new(),
            functions: Vec::new(),
            tables: vec![Table::default(); modules.len()],
            inner_globals: FxHashMap::default(),
            address_taken: OnceLock::new(),
        };
        let mut exported = Table::default();
        // Strong definitions go first, so that they win over weak ones.
        for weak in [false, true] {
            for (index, module) in modules.iter().enumerate() {
                linked.define(index, module, weak, &mut exported)?;
            }
        }
        for (index, module) in modules.iter().enumerate() {
            linked.bind_aliases(index, module, &mut exported)?;
        }
        for (index, module) in modules.iter().enumerate() {
            linked.bind_declarations(index, module, &exported);
        }
        linked.modules = modules;
        Ok(linked)
    }

    fn define(
        &mut self,
        at: usize,
        module: &Module,
        weak: bool,
        exported: &mut Table,
    ) -> Result<()> {
        let is_due = |linkage| matches!(linkage, Linkage::Weak | Linkage::Common) == weak;
        for (index, variable) in module.variables.iter().enumerate() {
            if variable.linkage != Linkage::Extern && is_due(variable.linkage) {
                self.add_name(at, module, (variable.name, variable.linkage), exported, |linked| {
                    Ok(match variable.storage {
                        Storage::Memory(space @ (Space::Global | Space::Const)) => {
                            Some(Symbol::Global(linked.add_global(at, module, variable, space)?))
                        }
                        Storage::Memory(Space::Shared) => Some(Symbol::Shared(at, index)),
                        _ => None,
                    })
                })?;
            }
        }
        for (index, function) in module.functions.iter().enumerate() {
            if function.body.is_some() && is_due(function.linkage) {
                self.add_name(at, module, (function.name, function.linkage), exported, |linked| {
                    linked.add_definition(at, module, index).map(|id| Some(Symbol::Function(id)))
                })?;
            }
        }
        Ok(())
    }

    fn add_name(
        &mut self,
        at: usize,
        module: &Module,
        (span, linkage): (Span, Linkage),
        exported: &mut Table,
        make: impl FnOnce(&mut Self) -> Result<Option<Symbol>>,
    ) -> Result<()> {
        let name = module.text(span);
        let earlier = exported.get(name).copied().filter(|_| linkage != Linkage::Internal);
        if self.tables[at].contains_key(name) || earlier.is_some() && linkage == Linkage::Visible {
            return Err(module.source.error(span, format!("`{name}` is defined twice")));
        }
        let symbol = if earlier.is_some() { earlier } else { make(self)? };
        if let Some(symbol) = symbol {
            self.tables[at].insert(name.to_owned(), symbol);
            if linkage != Linkage::Internal {
                exported.insert(name.to_owned(), symbol);
            }
        }
        Ok(())
    }

    fn add_global(
        &mut self,
        at: usize,
        module: &Module,
        variable: &Variable,
        space: Space,
    ) -> Result<GlobalId> {
        self.globals.push(Global {
            name: module.text(variable.name).to_owned(),
            space,
            ty: variable.ty,
            size: size_in_bytes(module, variable)?.unwrap_or(0),
            managed: variable.managed,
            module: at,
            declaration: variable.clone(),
        });
        Ok(GlobalId(self.globals.len() as u32 - 1))
    }

    fn add_function(&mut self, at: usize, index: usize) -> FunctionId {
        self.functions.push((at, index));
        FunctionId(self.functions.len() as u32 - 1)
    }

    fn add_definition(&mut self, at: usize, module: &Module, index: usize) -> Result<FunctionId> {
        let (id, function) = (self.add_function(at, index), &module.functions[index]);
        if function.is_entry {
            self.signatures.push(Signature::of(module, function)?);
            self.entries.push(id);
        }
        for variable in function.body.iter().flat_map(|body| &body.globals) {
            if let Storage::Memory(space) = variable.storage {
                let global = self.add_global(at, module, variable, space)?;
                self.inner_globals.insert((at, variable.name.start), global);
            }
        }
        Ok(id)
    }

    fn bind_aliases(&mut self, at: usize, module: &Module, exported: &mut Table) -> Result<()> {
        for &(alias, existing) in &module.aliases {
            let symbol = self.symbol(at, module.text(existing)).ok_or_else(|| {
                module.source.error(existing, "an alias must name a function of its own module")
            })?;
            self.tables[at].insert(module.text(alias).to_owned(), symbol);
            exported.entry(module.text(alias).to_owned()).or_insert(symbol);
        }
        Ok(())
    }

    fn bind_declarations(&mut self, at: usize, module: &Module, exported: &Table) {
        for (index, variable) in module.variables.iter().enumerate() {
            let name = module.text(variable.name);
            if variable.linkage == Linkage::Extern && !self.tables[at].contains_key(name) {
                let is_dynamic = variable.storage == Storage::Memory(Space::Shared);
                let fallback =
                    if is_dynamic { Symbol::Shared(at, index) } else { Symbol::Undefined };
                self.tables[at].insert(name.to_owned(), *exported.get(name).unwrap_or(&fallback));
            }
        }
        for (index, function) in module.functions.iter().enumerate() {
            let name = module.text(function.name);
            if !self.tables[at].contains_key(name) {
                let declared = || Symbol::Function(self.add_function(at, index));
                let symbol = exported.get(name).copied().unwrap_or_else(declared);
                self.tables[at].insert(name.to_owned(), symbol);
            }
        }
    }

    pub fn symbol(&self, module: usize, name: &str) -> Option<Symbol> {
        self.tables[module].get(name).copied()
    }

    pub fn inner_global(&self, module: usize, name: Span) -> Option<GlobalId> {
        self.inner_globals.get(&(module, name.start)).copied()
    }

    /// A function's module and its syntax.
    pub fn function(&self, id: FunctionId) -> (usize, &Function) {
        let (module, index) = self.functions[id.0 as usize];
        (module, &self.modules[module].functions[index])
    }

    /// Whether it is defined, and is no kernel.
    pub fn is_callable(&self, id: FunctionId) -> bool {
        let (_, function) = self.function(id);
        function.body.is_some() && !function.is_entry
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionId> {
        let index = address.checked_sub(FIRST_FUNCTION_ADDRESS)? / FUNCTION_SPACING;
        let id = (index < self.functions.len() as u64).then_some(FunctionId(index as u32));
        id.filter(|id| id.address() == address)
    }

    pub fn function_name(&self, id: FunctionId) -> &str {
        let (module, function) = self.function(id);
        self.modules[module].text(function.name)
    }

    /// What an indirect call may reach.
    pub fn address_taken(&self) -> &[FunctionId] {
        self.address_taken.get_or_init(|| address_taken::find(self))
    }
}
