//! Arguments to the bytes of a kernel's parameters.

use indexmap::IndexMap;

use super::number::fits;
use super::origin::Entry;
use super::{Argument, ElementType, Number};
use crate::error::{Error, Result};
use crate::machine::asynchronous::TensorMap;
use crate::program::{Parameter, Signature};
use crate::ptx::Type;
use crate::suggest;

/// What each name in a plan passes to a kernel.
pub(super) struct Names {
    /// With its size in bytes.
    addresses: IndexMap<String, (u64, usize)>,
    address_bytes: usize,
    /// These are passed whole, unless the parameter is only a pointer.
    tensor_maps: IndexMap<String, TensorMap>,
}

/// A value as C lays it out.
struct Field {
    bytes: Vec<u8>,
    align: usize,
}

impl Names {
    pub fn new(address_bits: u32) -> Self {
        Self {
            addresses: IndexMap::new(),
            tensor_maps: IndexMap::new(),
            address_bytes: address_bits as usize / 8,
        }
    }

    pub fn add_address(&mut self, name: &str, address: u64) -> Result<()> {
        self.add(name, address, self.address_bytes)
    }

    /// A handle has 64 bits, even where an address has 32.
    pub fn add_handle(&mut self, name: &str, handle: u64) -> Result<()> {
        self.add(name, handle, size_of::<u64>())
    }

    pub fn add_tensor_map(&mut self, name: &str, map: TensorMap, address: u64) -> Result<()> {
        self.tensor_maps.insert(name.to_owned(), map);
        self.add_address(name, address)
    }

    fn add(&mut self, name: &str, bits: u64, size: usize) -> Result<()> {
        match self.addresses.insert(name.to_owned(), (bits, size)) {
            Some(_) => Err(Error::new(format!("the name `{name}` is given to two things"))),
            None => Ok(()),
        }
    }

    /// `at` is the launch's `args`.
    pub fn pack(&self, signature: &Signature, args: &[Argument], at: &Entry) -> Result<Vec<u8>> {
        let (wanted, given) = (signature.parameters.len(), args.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!("the kernel takes {wanted} argument{plural}, not {given}");
            let error = with_signature(at.error(message), signature);
            return Err(if given < wanted {
                error.with_help("an argument `_` is guessed")
            } else {
                error
            });
        }
        let mut bytes = vec![0; signature.parameter_bytes as usize];
        for (index, (parameter, argument)) in signature.parameters.iter().zip(args).enumerate() {
            let field = match argument {
                Argument::Name { name, offset } if parameter.size != TensorMap::BYTES => {
                    self.named(name, *offset).map_err(|error| at.child(index).place(error))?
                }
                _ => self.field(argument, parameter, &at.child(index))?,
            };
            let value = fit(argument, field, parameter).map_err(|cause| {
                let ty = parameter_type(parameter);
                let message = format!("argument {} of {wanted} is `{ty}`, but {cause}", index + 1);
                with_signature(at.child(index).error(message), signature)
            })?;
            bytes[parameter.offset as usize..][..value.len()].copy_from_slice(&value);
        }
        Ok(bytes)
    }

    /// A bare number has no parameter to take its width from here, and so has 8 bytes.
    fn field(&self, argument: &Argument, parameter: &Parameter, at: &Entry) -> Result<Field> {
        let typed = |ty: ElementType, number| match ty.encode(number) {
            Ok(bits) => Ok(Field::scalar(bits, ty.bytes())),
            Err(error) => Err(at.place(error)),
        };
        match *argument {
            Argument::Number(Number::Integer(integer)) => Ok(Field::scalar(integer as u64, 8)),
            Argument::Number(float) => typed(ElementType::F64, float),
            Argument::Typed(ty, number) => typed(ty, number),
            Argument::Name { ref name, offset: 0 }
                if let Some(map) = self.tensor_maps.get(name) =>
            {
                // CUDA 13 aligns a map to 128 bytes, and CUDA 12 to 64.
                let align = parameter.align.clamp(TensorMap::ALIGN, TensorMap::BYTES);
                Ok(Field { bytes: map.0.into(), align: align as usize })
            }
            Argument::Name { ref name, offset } => {
                self.named(name, offset).map_err(|error| at.place(error))
            }
            Argument::Struct(ref members) => {
                let mut whole = Field { bytes: Vec::new(), align: 1 };
                for (index, member) in members.iter().enumerate() {
                    let member = self.field(member, parameter, &at.child(index))?;
                    whole.pad_to(member.align);
                    whole.bytes.extend(member.bytes);
                    whole.align = whole.align.max(member.align);
                }
                whole.pad_to(whole.align);
                Ok(whole)
            }
        }
    }

    fn named(&self, name: &str, offset: i64) -> Result<Field> {
        let &(address, size) = self.addresses.get(name).ok_or_else(|| {
            let help = match name.parse::<Number>() {
                Ok(_) => "write a number without quotes".to_owned(),
                Err(_) if is_c_literal(name) => "write a number without C's suffix".to_owned(),
                Err(_) => suggest::instead_of(name, "buffers", self.addresses.keys().map(|n| &**n)),
            };
            Error::new(format!("no buffer is named `{name}`")).with_help(help)
        })?;
        Ok(Field::scalar(address.wrapping_add_signed(offset), size))
    }
}

/// Such as `0.5f` or `32u`.
fn is_c_literal(word: &str) -> bool {
    word.to_ascii_lowercase().trim_end_matches(['f', 'l', 'u']).parse::<Number>().is_ok()
}

impl Field {
    fn scalar(bits: u64, size: usize) -> Self {
        Self { bytes: bits.to_le_bytes()[..size].to_vec(), align: size }
    }

    fn pad_to(&mut self, align: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
    }
}

/// The bytes to pass, or the rest of a sentence on why there are none.
fn fit(argument: &Argument, field: Field, parameter: &Parameter) -> Result<Vec<u8>, String> {
    let (size, given) = (parameter.size as usize, field.bytes.len());
    let is_float = parameter.ty.is_float();
    match argument {
        Argument::Number(number) => fit_number(*number, parameter),
        Argument::Name { name, .. } if is_float || given != size => {
            Err(format!("`{name}` stands for an address, of {given} bytes"))
        }
        Argument::Struct(_) if !is_padded_size(given, size) => Err(format!(
            "these fields take {given} bytes; a field with no type, unlike `i32:3`, takes 8"
        )),
        Argument::Typed(ty, _) if given != size => Err(format!("`{ty}` takes {given} bytes")),
        _ => Ok(field.bytes),
    }
}

/// A struct with an `alignas` may end in more padding than its fields call for.
fn is_padded_size(fields: usize, size: usize) -> bool {
    fields <= size && size - fields < 1 << size.trailing_zeros().min(7)
}

fn fit_number(number: Number, parameter: &Parameter) -> Result<Vec<u8>, String> {
    let size = parameter.size as usize;
    let is_untyped = matches!(parameter.ty, Type::B8 | Type::B16 | Type::B32 | Type::B64);
    match number {
        Number::Integer(integer) if !parameter.ty.is_float() => {
            if !fits(integer, size) {
                return Err(format!("{number} does not fit in that"));
            }
            let mut bytes = integer.to_le_bytes().to_vec();
            bytes.resize(size, if integer < 0 { 0xff } else { 0 });
            Ok(bytes)
        }
        _ if is_untyped || parameter.ty.is_float() => {
            let ty = match size {
                2 if parameter.ty == Type::Bf16 => ElementType::Bf16,
                2 => ElementType::F16,
                4 => ElementType::F32,
                8 => ElementType::F64,
                _ => return Err(format!("no float such as {number} has that size")),
            };
            let bits = ty.encode(number).map_err(|error| error.to_string())?;
            Ok(Field::scalar(bits, size).bytes)
        }
        _ => Err(format!("{number} is a float")),
    }
}

/// `u32`, or `b8[16]` for a struct.
pub fn parameter_type(parameter: &Parameter) -> String {
    let name = parameter.ty.name();
    if parameter.is_array {
        return format!("{name}[{}]", parameter.size / parameter.ty.bytes());
    }
    name.to_owned()
}

/// The C++ signature where the name holds one, else the name with the types that PTX gives.
pub fn describe_signature(signature: &Signature) -> String {
    let demangled = crate::program::names::demangle(&signature.name);
    if demangled != signature.name {
        return demangled;
    }
    let types: Vec<String> = signature.parameters.iter().map(parameter_type).collect();
    format!("{}({})", signature.name, types.join(", "))
}

fn with_signature(error: Error, signature: &Signature) -> Error {
    error.with_help(format!("the kernel is `{}`", describe_signature(signature)))
}
