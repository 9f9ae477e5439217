//! Reads the DWARF of a `-G` build. What cannot be read is left out.
//!
//! In PTX, addresses are labels and names. They are resolved here to numbers that gimli can carry:
//! a label to its instruction, and a variable to its position in a list of names. A register's
//! number is its name, as big-endian ASCII.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Reader, UnitOffset};
use rustc_hash::FxHashMap;

use super::symbols::{InlinedCall, Place, Scope, Variable};
use super::types::{Enum, Member, Pointer, Record};
use super::{Symbols, Ty};
use crate::program::{Kernel, Pc, Window};
use crate::ptx::Type;
use crate::ptx::ast::{Module, Section, Statement};

/// The address of instruction 0. Labels of other kernels lie below it.
const CODE: u64 = 16;
/// The address of the first name. Each has this much room for an offset.
const NAMES: u64 = 1 << 30;
const NAME_ROOM: u64 = 1 << 12;
const ANYWHERE: Range<Pc> = Pc(0)..Pc(u32::MAX);
/// Bounds recursion through types, scopes and origins, which bad input can make endless.
const MOST_NESTED: u32 = 64;

/// A header with no files and no rows. Lines come from `.loc`, but gimli wants a table for each unit.
const NO_LINES: &[u8] = &[13, 0, 0, 0, 2, 0, 7, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0];

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

pub fn read(kernel: &Kernel, module_index: usize, symbols: &mut Symbols) {
    let functions = || kernel.functions.iter().filter(|function| function.module == module_index);
    let Some(module) = functions().next().map(|function| kernel.module_of(function.start)) else {
        return;
    };
    let labels = functions().flat_map(|function| &function.labels);
    let labels = labels.map(|&(name, pc)| (module.text(name), CODE + u64::from(pc.0)));
    let mut linker = Linker::new(module, labels.collect());
    let sections: Vec<_> = module.sections.iter().map(|s| (&*s.name, linker.resolve(s))).collect();
    let Ok(dwarf) = gimli::Dwarf::load(|id| {
        let bytes =
            sections.iter().find(|(name, _)| *name == id.name()).map_or(&[][..], |(_, b)| b);
        let bytes = if id == gimli::SectionId::DebugLine { NO_LINES } else { bytes };
        Ok::<_, std::convert::Infallible>(EndianSlice::new(bytes, LittleEndian))
    });
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else { continue };
        let (unit, types) = (unit.unit_ref(&dwarf), FxHashMap::default());
        let root = unit.header.root_offset();
        Unit { unit, names: &linker.names, types, symbols }.read_children(root, None, 0);
    }
}

struct Linker<'a> {
    module: &'a Module,
    addresses: FxHashMap<&'a str, u64>,
    names: Vec<&'a str>,
}

impl<'a> Linker<'a> {
    fn new(module: &'a Module, mut addresses: FxHashMap<&'a str, u64>) -> Self {
        for section in &module.sections {
            addresses.insert(&section.name, 0);
            addresses
                .extend(section.labels.iter().map(|&(name, at)| (module.text(name), at.into())));
        }
        for function in &module.functions {
            for statement in module.statements(function, &Default::default()) {
                if let Statement::Label(name) = statement {
                    addresses.entry(module.text(name)).or_insert(1);
                }
            }
        }
        Self { module, addresses, names: Vec::new() }
    }

    fn address(&mut self, name: &'a str) -> u64 {
        *self.addresses.entry(name).or_insert_with(|| {
            if name.starts_with('.') {
                return 0;
            }
            self.names.push(name);
            NAMES + (self.names.len() as u64 - 1) * NAME_ROOM
        })
    }

    fn resolve(&mut self, section: &Section) -> Vec<u8> {
        let mut bytes = section.bytes.clone();
        for reference in &section.references {
            let minus = reference.minus.map_or(0, |name| self.address(self.module.text(name)));
            let address = self.address(self.module.text(reference.symbol)).wrapping_sub(minus);
            let (start, size) = (reference.offset as usize, usize::from(reference.bytes).min(8));
            let Some(field) = bytes.get_mut(start..start + size) else { continue };
            let addend = field.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            field.copy_from_slice(&address.wrapping_add(addend).to_le_bytes()[..size]);
        }
        bytes
    }
}

struct Unit<'a, 'b> {
    unit: gimli::UnitRef<'a, Bytes<'a>>,
    names: &'a [&'a str],
    types: FxHashMap<UnitOffset, Ty>,
    symbols: &'b mut Symbols,
}

fn number(entry: &Entry, name: gimli::DwAt) -> Option<u64> {
    let attribute = entry.attr(name)?;
    let raw = attribute.raw_value();
    raw.udata_value().or(raw.sdata_value().map(|value| value as u64))
}

fn window(entry: &Entry) -> Option<Window> {
    match number(entry, gimli::DW_AT_address_class)? {
        6 => Some(Window::Local),
        8 => Some(Window::Shared),
        _ => None,
    }
}

fn instructions(range: gimli::Range) -> Range<Pc> {
    let pc = |address: u64| Pc(address.saturating_sub(CODE) as u32);
    pc(range.begin)..pc(range.end)
}

impl<'a> Unit<'a, '_> {
    fn children(&self, parent: UnitOffset) -> Vec<Entry<'a>> {
        let mut children = Vec::new();
        let Ok(mut tree) = self.unit.entries_tree(Some(parent)) else { return children };
        let Ok(root) = tree.root() else { return children };
        let mut nodes = root.children();
        while let Ok(Some(node)) = nodes.next() {
            children.push(node.entry().clone());
        }
        children
    }

    /// An inlined copy or a definition has the attributes of what it stands for.
    fn attribute(&self, entry: &Entry<'a>, name: gimli::DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        let origins = std::iter::successors(Some(entry.clone()), |entry| {
            let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
            self.target(origin.or(entry.attr_value(gimli::DW_AT_specification))?)
        });
        origins.take(MOST_NESTED as usize).find_map(|entry| entry.attr_value(name))
    }

    fn target(&self, reference: AttributeValue<Bytes<'a>>) -> Option<Entry<'a>> {
        let offset = match reference {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.unit.header)?,
            _ => return None,
        };
        self.unit.entry(offset).ok()
    }

    fn name(&self, entry: &Entry<'a>) -> String {
        let name =
            self.attribute(entry, gimli::DW_AT_name).and_then(|n| self.unit.attr_string(n).ok());
        name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
    }

    /// `scope` is the one that `parent` made, or is inside.
    fn read_children(&mut self, parent: UnitOffset, scope: Option<usize>, nesting: u32) {
        if nesting == MOST_NESTED {
            return;
        }
        for entry in self.children(parent) {
            let depth = scope.map_or(0, |scope| self.symbols.scopes[scope].depth);
            let depth = match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    self.read_variable(&entry, scope);
                    continue;
                }
                gimli::DW_TAG_namespace => {
                    self.read_children(entry.offset(), scope, nesting + 1);
                    continue;
                }
                gimli::DW_TAG_subprogram => 0,
                gimli::DW_TAG_lexical_block => depth,
                gimli::DW_TAG_inlined_subroutine => depth + 1,
                _ => continue,
            };
            let Ok(mut ranges) = self.unit.die_ranges(&entry) else { continue };
            let ranges = std::iter::from_fn(|| ranges.next().ok().flatten());
            let pcs: Vec<_> = ranges.map(instructions).filter(|pcs| !pcs.is_empty()).collect();
            if !pcs.is_empty() {
                let call = self.inlined_call(&entry);
                self.symbols.scopes.push(Scope { pcs, depth, call, variables: Vec::new() });
                self.read_children(
                    entry.offset(),
                    Some(self.symbols.scopes.len() - 1),
                    nesting + 1,
                );
            }
        }
    }

    fn inlined_call(&self, entry: &Entry<'a>) -> Option<InlinedCall> {
        let [file, line] =
            [gimli::DW_AT_call_file, gimli::DW_AT_call_line].map(|at| number(entry, at));
        Some(InlinedCall { file: file? as u32, line: line? as u32, function: self.name(entry) })
    }

    fn read_variable(&mut self, entry: &Entry<'a>, scope: Option<usize>) {
        let (name, ty, places) = (self.name(entry), self.type_of(entry, 0), self.places(entry));
        if let [(_, Place::Symbol(symbol, 0))] = &places[..] {
            self.symbols.declared.entry(symbol.clone()).or_insert_with(|| ty.clone());
        }
        if let Some(scope) = scope.filter(|_| !name.is_empty()) {
            let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
            self.symbols.scopes[scope].variables.push(Variable { name, ty, is_parameter, places });
        }
    }

    fn places(&self, entry: &Entry<'a>) -> Vec<(Range<Pc>, Place)> {
        let Some(location) = entry.attr_value(gimli::DW_AT_location) else {
            let constant = number(entry, gimli::DW_AT_const_value);
            return constant.map(|bits| (ANYWHERE, Place::Constant(bits))).into_iter().collect();
        };
        if let Some(expression) = location.exprloc_value() {
            return self
                .place(expression.0, entry)
                .map(|place| (ANYWHERE, place))
                .into_iter()
                .collect();
        }
        let Ok(Some(mut list)) = self.unit.attr_locations(location) else { return Vec::new() };
        let list = std::iter::from_fn(|| list.next().ok().flatten());
        list.filter_map(|item| Some((instructions(item.range), self.place(item.data.0, entry)?)))
            .collect()
    }

    /// gimli's own evaluator takes no register number as large as these.
    fn place(&self, mut code: Bytes<'a>, entry: &Entry<'a>) -> Option<Place> {
        let register = |code: &mut Bytes| {
            let name = code.read_uleb128().ok()?.to_be_bytes();
            Some(String::from_utf8_lossy(&name).trim_start_matches('\0').to_owned())
        };
        let mut place = match gimli::DwOp(code.read_u8().ok()?) {
            gimli::DW_OP_regx => Place::Register(register(&mut code)?),
            gimli::DW_OP_bregx => {
                Place::Indirect(register(&mut code)?, code.read_sleb128().ok()?, window(entry))
            }
            gimli::DW_OP_addr => {
                let address = code.read_address(self.unit.encoding().address_size).ok()?;
                let at = address.checked_sub(NAMES)?;
                let name = self.names.get((at / NAME_ROOM) as usize)?;
                Place::Symbol((*name).to_owned(), (at % NAME_ROOM) as i64)
            }
            gimli::DW_OP_constu => Place::Constant(code.read_uleb128().ok()?),
            gimli::DW_OP_consts => Place::Constant(code.read_sleb128().ok()? as u64),
            _ => return None,
        };
        while let Ok(operation) = code.read_u8() {
            match (gimli::DwOp(operation), &mut place) {
                (
                    gimli::DW_OP_plus_uconst,
                    Place::Symbol(_, offset) | Place::Indirect(_, offset, _),
                ) => {
                    *offset = offset.wrapping_add_unsigned(code.read_uleb128().ok()?);
                }
                (gimli::DW_OP_stack_value, Place::Constant(_) | Place::Register(_)) => {}
                (gimli::DW_OP_stack_value, Place::Indirect(name, 0, _)) => {
                    place = Place::Register(name.clone())
                }
                _ => return None,
            }
        }
        Some(place)
    }

    fn type_of(&mut self, owner: &Entry<'a>, nesting: u32) -> Ty {
        let entry = self.attribute(owner, gimli::DW_AT_type).and_then(|ty| self.target(ty));
        let Some(entry) = entry.filter(|_| nesting < MOST_NESTED) else { return Ty::Void };
        if let Some(known) = self.types.get(&entry.offset()) {
            return known.clone();
        }
        let size = number(&entry, gimli::DW_AT_byte_size).map(|size| size as u32);
        let ty = match entry.tag() {
            gimli::DW_TAG_base_type => base_type(&entry, size.unwrap_or(0)),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => Ty::Pointer(Rc::new(Pointer {
                target: self.type_of(&entry, nesting + 1),
                bytes: size.unwrap_or(self.unit.encoding().address_size.into()),
                window: window(&entry),
                is_reference: entry.tag() != gimli::DW_TAG_pointer_type,
            })),
            gimli::DW_TAG_array_type => self.array(&entry, nesting),
            gimli::DW_TAG_enumeration_type => self.enumeration(&entry, size.unwrap_or(4)),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                self.record(&entry, size.unwrap_or(0), nesting)
            }
            // A typedef or a qualifier.
            _ => self.type_of(&entry, nesting + 1),
        };
        self.types.insert(entry.offset(), ty.clone());
        ty
    }

    fn array(&mut self, entry: &Entry<'a>, nesting: u32) -> Ty {
        let extents = self.children(entry.offset());
        let extents = extents.iter().take(MOST_NESTED as usize).rev().map(|extent| {
            let last = number(extent, gimli::DW_AT_upper_bound).map(|last| last.wrapping_add(1));
            number(extent, gimli::DW_AT_count)
                .or(last)
                .and_then(|n| u32::try_from(n).ok())
                .unwrap_or(0)
        });
        extents.fold(self.type_of(entry, nesting + 1), |ty, count| Ty::Array(ty.into(), count))
    }

    fn enumeration(&self, entry: &Entry<'a>, size: u32) -> Ty {
        let value = |child: &Entry<'a>| {
            Some((self.name(child), number(child, gimli::DW_AT_const_value)? as i64))
        };
        let values = self.children(entry.offset()).iter().filter_map(value).collect();
        let ty = by_size([Type::S8, Type::S16, Type::S32, Type::S64], size).unwrap_or(Type::S32);
        Ty::Enum(Rc::new(Enum { name: self.name(entry), ty, values }))
    }

    fn record(&mut self, entry: &Entry<'a>, size: u32, nesting: u32) -> Ty {
        let name = self.name(entry);
        match (&*name, size) {
            ("__half", 2) => return Ty::Scalar(Type::F16),
            ("__nv_bfloat16", 2) => return Ty::Scalar(Type::Bf16),
            _ => {}
        }
        let record = Rc::new(Record { name, size, members: OnceCell::new() });
        self.types.insert(entry.offset(), Ty::Record(record.clone()));
        let children = self.children(entry.offset());
        let members = children.iter().filter_map(|child| self.member(child, nesting)).collect();
        record.members.get_or_init(|| members);
        Ty::Record(record)
    }

    fn member(&mut self, entry: &Entry<'a>, nesting: u32) -> Option<Member> {
        let is_stored = matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        if !is_stored || entry.has_attr(gimli::DW_AT_declaration) {
            return None;
        }
        let location = entry.attr_value(gimli::DW_AT_data_member_location);
        let offset = match location.and_then(|location| location.exprloc_value()) {
            Some(gimli::Expression(mut code)) => {
                code.skip(1).and_then(|()| code.read_uleb128()).ok()?
            }
            None => number(entry, gimli::DW_AT_data_member_location).unwrap_or(0),
        };
        let ty = self.type_of(entry, nesting + 1);
        // DWARF 2 counts a bit field's position from the top of its storage.
        let bits = match number(entry, gimli::DW_AT_bit_size).filter(|&width| width > 0) {
            Some(width) => {
                let above = number(entry, gimli::DW_AT_bit_offset)?.checked_add(width)?;
                Some((u64::from(ty.scalar()?.bits()).checked_sub(above)? as u32, width as u32))
            }
            None => None,
        };
        Some(Member { name: self.name(entry), offset: u32::try_from(offset).ok()?, ty, bits })
    }
}

fn by_size(types: [Type; 4], size: u32) -> Option<Type> {
    types.into_iter().find(|ty| ty.bytes() == size)
}

fn base_type(entry: &Entry, size: u32) -> Ty {
    let types = match gimli::DwAte(number(entry, gimli::DW_AT_encoding).unwrap_or(0) as u8) {
        gimli::DW_ATE_boolean => return Ty::Bool,
        gimli::DW_ATE_signed_char => return Ty::Char,
        gimli::DW_ATE_float => [Type::B8, Type::F16, Type::F32, Type::F64],
        gimli::DW_ATE_signed => [Type::S8, Type::S16, Type::S32, Type::S64],
        _ => [Type::U8, Type::U16, Type::U32, Type::U64],
    };
    by_size(types, size).map_or(Ty::Array(Ty::Scalar(Type::U8).into(), size), Ty::Scalar)
}
