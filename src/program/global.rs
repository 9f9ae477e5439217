//! Variables that outlive a launch, and the sizes and initial bytes of variables.

use super::link::{Linked, Symbol};
use crate::alu::literal_bits;
use crate::error::{Error, Result};
use crate::ptx::ast::{Initializer, Module, SymbolAddress, Variable};
use crate::ptx::{Space, Type};

const MAX_ALIGNMENT: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalId(pub u32);

/// A `.global` or `.const` variable.
#[derive(Clone, Debug)]
pub struct Global {
    /// As the PTX spells it.
    pub name: String,
    pub space: Space,
    pub ty: Type,
    pub size: u32,
    pub managed: bool,
    pub module: usize,
    pub declaration: Variable,
}

/// `None` for an array whose length is left to the launch or to another module.
pub(super) fn size_in_bytes(module: &Module, variable: &Variable) -> Result<Option<u32>> {
    let mut size = u64::from(variable.ty.bytes() * variable.vector);
    for (axis, extent) in variable.dimensions.iter().enumerate() {
        let extent = match (extent, &variable.initializer) {
            (Some(extent), _) => *extent,
            (None, Some(Initializer::List(items))) if axis == 0 => items.len() as u64,
            (None, Some(Initializer::Bytes(bytes))) if axis == 0 => bytes.len() as u64,
            (None, _) => return Ok(None),
        };
        size = size.saturating_mul(extent);
    }
    let too_large = |_| module.source.error(variable.name, "a variable must be under 4 GiB");
    u32::try_from(size).map(Some).map_err(too_large)
}

pub(super) fn alignment(module: &Module, variable: &Variable) -> Result<u32> {
    let align = variable.align.unwrap_or(variable.ty.bytes() * variable.vector);
    if !align.is_power_of_two() || align > MAX_ALIGNMENT {
        let message = format!("the alignment must be a power of two up to {MAX_ALIGNMENT}");
        return Err(module.source.error(variable.name, message));
    }
    Ok(align)
}

impl Global {
    pub(super) fn initial_bytes(&self, linked: &Linked, addresses: &[u64]) -> Result<Vec<u8>> {
        let mut writer = Writer { global: self, linked, addresses, bytes: Vec::new() };
        if let Some(initializer) = &self.declaration.initializer {
            writer.write(initializer, 0)?;
        }
        writer.check_room(writer.bytes.len() as u64)?;
        Ok(writer.bytes)
    }
}

struct Writer<'a> {
    global: &'a Global,
    linked: &'a Linked,
    addresses: &'a [u64],
    bytes: Vec<u8>,
}

impl Writer<'_> {
    fn write(&mut self, initializer: &Initializer, depth: usize) -> Result<()> {
        let Global { ty, declaration, module, .. } = self.global;
        let bits = match initializer {
            Initializer::Number(number) => literal_bits(*number, *ty).map_err(|error| {
                error.at(self.linked.modules[*module].source.excerpt(declaration.name))
            })?,
            Initializer::Address(address) => self.address(address)?,
            Initializer::Fields(_) => return Ok(()),
            Initializer::List(items) => {
                let start = self.bytes.len();
                items.iter().try_for_each(|item| self.write(item, depth + 1))?;
                return self.fill_row(start, depth);
            }
            Initializer::Bytes(bytes) => {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(bytes);
                return self.fill_row(start, depth);
            }
        };
        self.bytes.extend(&u128::from(bits).to_le_bytes()[..ty.bytes() as usize]);
        Ok(())
    }

    /// A short inner list leaves zeros up to the next row.
    fn fill_row(&mut self, start: usize, depth: usize) -> Result<()> {
        let Variable { ty, vector, dimensions, .. } = &self.global.declaration;
        if depth > 0 && depth < dimensions.len() {
            let extents = dimensions[depth..].iter().flatten().copied();
            let row = extents.fold(u64::from(ty.bytes() * vector), u64::saturating_mul);
            let end = row.saturating_add(start as u64);
            self.check_room(end)?;
            if self.bytes.len() as u64 > end {
                return Err(self.too_many_values());
            }
            self.bytes.resize(end as usize, 0);
        }
        Ok(())
    }

    fn check_room(&self, end: u64) -> Result<()> {
        if end > self.global.size.into() { Err(self.too_many_values()) } else { Ok(()) }
    }

    fn too_many_values(&self) -> Error {
        let source = &self.linked.modules[self.global.module].source;
        source.error(self.global.declaration.name, "the initialiser has too many values")
    }

    fn address(&self, address: &SymbolAddress) -> Result<u64> {
        let module = &self.linked.modules[self.global.module];
        let name = module.text(address.name);
        let base = match self.linked.symbol(self.global.module, name) {
            Some(Symbol::Global(id)) => self.addresses[id.0 as usize],
            Some(Symbol::Function(id)) => id.address(),
            _ => {
                let message = format!("`{name}` is not a function or a global variable here");
                return Err(module.source.error(address.name, message));
            }
        };
        let whole = base.wrapping_add_signed(address.offset);
        Ok(address.mask.map_or(whole, |mask| (whole & mask) >> (mask.trailing_zeros() % 64)))
    }
}
