//! What each parameter is for, from its use, its C++ type and Triton's hints.

use super::evidence::{Evidence, Usage};
use super::steps::{Input, Source};
use crate::error::{Error, Result};
use crate::input::{ArgumentType, Hints};
use crate::launch::ElementType;
use crate::launch::mangled::{cpp_element, cpp_types};
use crate::program::{Parameter, Signature};
use crate::ptx::Type;

const TENSOR_MAP_BYTES: u32 = 128;

/// A scalar parameter, or a field of a struct that the kernel reads.
pub struct Slot {
    pub parameter: usize,
    /// Within the parameter.
    pub offset: u32,
    pub name: String,
    /// How a number is written to it.
    pub ty: ElementType,
    pub role: Role,
    pub multiple_of: u64,
}

pub enum Role {
    Pointer(Data),
    Texture(Data),
    /// Triton's, with the bytes that each block needs.
    Scratch(u64),
    Float,
    /// A length, stride or offset.
    Size,
    Count,
    Shift,
    Flag,
    Unused,
}

/// What a pointer points to.
pub struct Data {
    pub ty: ElementType,
    pub contents: Contents,
    pub pointers: Vec<InnerPointer>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Nothing reads it.
    Output,
    /// A counter, flag or lock, and its value at the start.
    Signal(i64),
    /// Indexes of stores, which must differ.
    Destinations,
    /// Pointers that are not followed further.
    Links,
    Values,
}

pub struct InnerPointer {
    pub at: u32,
    /// The distance to the next such pointer, in an array.
    pub every: Option<u32>,
    pub data: Data,
}

/// What the mangled name or the hints say of one parameter.
#[derive(Clone, Copy, Default)]
struct Declared {
    is_pointer: Option<bool>,
    element: Option<ElementType>,
}

pub struct Reader<'a> {
    pub signature: &'a Signature,
    pub evidence: &'a Evidence,
    pub hints: Option<&'a Hints>,
    pub names: Vec<String>,
    pub address_bytes: u32,
}

impl Reader<'_> {
    pub fn slots(&self, index: usize) -> Result<Vec<Slot>> {
        let parameter = &self.signature.parameters[index];
        let hint = self.hints.and_then(|hints| hints.arguments.get(index));
        let name = self.names[index].clone();
        let fields =
            self.evidence.parameters.range(parameter.offset..parameter.offset + parameter.size);
        let usage = self.evidence.usage(Source::Input(Input::at(parameter.offset)));
        if usage.is_tensor_map || parameter.size == TENSOR_MAP_BYTES && self.is_tensor_map(index) {
            return Err(Error::new(format!("`{name}` is a tensor map, which cannot be guessed"))
                .with_help(
                    "describe it under `[tensor_maps]` in a launch file, and name it in `args`",
                ));
        }
        let slot = |name, offset, ty: Type, declared| {
            let role = self.role(parameter.offset + offset, ty, declared);
            let usage = self.evidence.usage(Source::Input(Input::at(parameter.offset + offset)));
            let ty = element_type(
                usage.as_float.filter(|float| float.bits() == ty.bits()).unwrap_or(ty),
            );
            let multiple_of = hint.map_or(1, |hint| hint.divisibility.into());
            Slot { parameter: index, offset, name, ty, role, multiple_of }
        };
        if !parameter.is_array {
            let mut slot = slot(name, 0, parameter.ty, self.declared(index, parameter));
            slot.role = self.scratch(index).map_or(slot.role, Role::Scratch);
            return Ok(vec![slot]);
        }
        let (mut slots, mut end) = (Vec::new(), 0);
        for (offset, ty) in fields.map(|(at, &ty)| (at - parameter.offset, ty)) {
            let fits = offset >= end && offset + ty.bytes() <= parameter.size;
            if fits && ty.bytes() <= 8 && offset.is_multiple_of(ty.bytes()) {
                slots.push(slot(format!("{name}_{offset}"), offset, ty, Declared::default()));
                end = offset + ty.bytes();
            }
        }
        Ok(slots)
    }

    /// A tensor map is passed by value, and the kernel only takes its address.
    fn is_tensor_map(&self, index: usize) -> bool {
        let Parameter { offset, size, .. } = self.signature.parameters[index];
        self.evidence.copies_tensors
            && self.evidence.parameters.range(offset..offset + size).next().is_none()
    }

    /// Triton adds two pointers after the kernel's own arguments.
    fn scratch(&self, index: usize) -> Option<u64> {
        let hints = self.hints.filter(|hints| !hints.arguments.is_empty())?;
        let sizes = [hints.scratch_bytes, hints.profile_scratch_bytes];
        sizes.get(index.checked_sub(hints.arguments.len())?).copied().filter(|&bytes| bytes > 0)
    }

    fn declared(&self, index: usize, parameter: &Parameter) -> Declared {
        let declared = |is_pointer, element| Declared { is_pointer: Some(is_pointer), element };
        match self.hints.and_then(|hints| hints.arguments.get(index)).map(|hint| hint.ty) {
            Some(ArgumentType::Pointer(ty)) => return declared(true, Some(element_type(ty))),
            Some(ArgumentType::Scalar(ty)) => return declared(false, Some(element_type(ty))),
            _ => {}
        }
        let types = cpp_types(&self.signature.name);
        match types.get(index).filter(|_| types.len() == self.signature.parameters.len()) {
            Some(ty) if ty.matches('*').count() == 1 && !ty.contains('(') => {
                declared(true, cpp_element(ty))
            }
            Some(ty) if cpp_element(ty).is_some() && !ty.contains('*') => {
                declared(false, cpp_element(ty))
            }
            _ if parameter.is_pointer && self.is_used(parameter) => declared(true, None),
            _ => Declared::default(),
        }
    }

    fn is_used(&self, parameter: &Parameter) -> bool {
        self.evidence.usage(Source::Input(Input::at(parameter.offset))).is_used
    }

    fn role(&self, offset: u32, ty: Type, declared: Declared) -> Role {
        let input = Input::at(offset);
        let usage = self.evidence.usage(Source::Input(input));
        let looks_like_pointer = usage.as_pointer.is_some() || usage.is_converted;
        let is_float = ty.is_float() || usage.as_float.is_some_and(|f| f.bits() == ty.bits());
        match usage {
            Usage { as_texture: Some(texel), .. } if ty.bytes() == 8 => Role::Texture(Data {
                ty: element_type(texel),
                contents: Contents::Values,
                pointers: vec![],
            }),
            _ if ty.bytes() == self.address_bytes
                && declared.is_pointer.unwrap_or(looks_like_pointer) =>
            {
                Role::Pointer(self.data(input, declared.element))
            }
            _ if is_float => Role::Float,
            Usage { is_used: false, .. } => Role::Unused,
            _ if ty.bytes() == 1 => Role::Flag,
            Usage { is_shift: true, .. } => Role::Shift,
            _ if usage.moves_address || usage.bounds.contains(&true) => Role::Size,
            _ => Role::Count,
        }
    }

    fn data(&self, input: Input, declared: Option<ElementType>) -> Data {
        let pointer = self.evidence.usage(Source::Input(input));
        let (accesses, loaded) =
            (pointer.as_pointer.clone(), self.evidence.usage(Source::Contents(input)));
        let seen = accesses.as_ref().and_then(|accesses| accesses.ty);
        let float = loaded.as_float.filter(|float| seen.is_none_or(|ty| float.bits() <= ty.bits()));
        let used_as = seen.filter(|ty| ty.is_float()).or(float).or(seen);
        let ty = declared.or(used_as.map(element_type)).unwrap_or(ElementType::I32);
        let pointers = if input.field.is_none() { self.inner_pointers(input) } else { Vec::new() };
        // What the pointers are mixed with is more likely a length than half of an address.
        let ty = if pointers.is_empty() { ty } else { ElementType::I32 };
        let contents = match accesses {
            _ if input.field.is_some() && loaded.is_converted => Contents::Links,
            Some(accesses) if accesses.synchronises => {
                Contents::Signal(accesses.expected.unwrap_or(0))
            }
            Some(accesses) if !accesses.is_read => Contents::Output,
            _ if loaded.moves_store && !ty.is_float() && pointers.is_empty() => {
                Contents::Destinations
            }
            _ => Contents::Values,
        };
        Data { ty, contents, pointers }
    }

    fn inner_pointers(&self, input: Input) -> Vec<InnerPointer> {
        let stride = self.evidence.usage(Source::Input(input)).as_pointer.and_then(|a| a.stride);
        let every = stride.map(|stride| stride.max(1).next_multiple_of(self.address_bytes));
        let mut pointers: Vec<InnerPointer> = Vec::new();
        for field in self.evidence.pointer_fields(input.offset) {
            let at = every.map_or(field, |every| field % every);
            if pointers.iter().all(|known| known.at != at) {
                let data = self.data(Input { field: Some(field), ..input }, None);
                pointers.push(InnerPointer { at, every, data });
            }
        }
        pointers
    }
}

fn element_type(ty: Type) -> ElementType {
    match (ty, ty.bytes()) {
        (Type::F16 | Type::F16x2, _) => ElementType::F16,
        (Type::Bf16 | Type::Bf16x2, _) => ElementType::Bf16,
        (Type::F32 | Type::Tf32, _) => ElementType::F32,
        (Type::F64, _) => ElementType::F64,
        (_, 1) => ElementType::U8,
        (_, 2) => ElementType::I16,
        (_, 4) => ElementType::I32,
        _ => ElementType::I64,
    }
}
