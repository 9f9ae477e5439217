//! Texture and surface instructions (ISA 9.7.10 and 9.7.11).

use super::Decoder;
use super::memory::{ATOMIC_OPERATIONS, check_atomic_type, semantics_of};
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::lanes::Slot;
use crate::lanes::ops::Register;
use crate::program::body::Binding;
use crate::program::texture::{
    Attribute, Coordinates, Detail, Fetch, Geometry, Outside, SurfaceAccess, SurfaceOperation,
    TextureInstruction, TextureOperation,
};
use crate::program::{Action, Address, Atomic, Constant, Elements, Order, Origin};
use crate::ptx::ast::{Operand, OperandKind};
use crate::ptx::{Space, Type};

/// With whether a layer comes before the position.
const GEOMETRIES: &[(&str, (Geometry, bool))] = &[
    ("1d", (Geometry::Line, false)),
    ("2d", (Geometry::Plane, false)),
    ("3d", (Geometry::Volume, false)),
    ("cube", (Geometry::Cube, false)),
    ("a1d", (Geometry::Line, true)),
    ("a2d", (Geometry::Plane, true)),
    ("acube", (Geometry::Cube, true)),
];

const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("width", Attribute::Size(0)),
    ("height", Attribute::Size(1)),
    ("depth", Attribute::Size(2)),
    ("array_size", Attribute::Layers),
    ("num_mipmap_levels", Attribute::Levels),
    ("num_samples", Attribute::Samples),
    ("channel_data_type", Attribute::ChannelType),
    ("channel_order", Attribute::ChannelOrder),
    ("memory_layout", Attribute::IsLinearMemory),
    ("normalized_coords", Attribute::NormalizedCoordinates),
    ("force_unnormalized_coords", Attribute::ForceUnnormalized),
    ("filter_mode", Attribute::Filter),
    ("addr_mode_0", Attribute::AddressMode(0)),
    ("addr_mode_1", Attribute::AddressMode(1)),
    ("addr_mode_2", Attribute::AddressMode(2)),
];

const OUTSIDE: &[(&str, Outside)] =
    &[("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)];

const MAX_SURFACE_BYTES: u32 = 16;

fn action(handle: Register, operation: TextureOperation) -> Action {
    Action::Texture(Box::new(TextureInstruction { handle, operation }))
}

fn shape_of(modifiers: &mut Modifiers) -> Result<(Type, usize)> {
    let length = modifiers.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    Ok((modifiers.ty()?, length))
}

impl<'a> Decoder<'a> {
    /// `tex` and `tld4`.
    pub(super) fn fetch(&mut self, gathers: bool, modifiers: &mut Modifiers) -> Result<Action> {
        let (shape, is_integer) = match (shape_of(modifiers)?, modifiers.ty()?) {
            (
                shape @ ((Type::U32 | Type::S32 | Type::F32 | Type::F16, 4) | (Type::F16x2, 2)),
                coordinate @ (Type::F32 | Type::S32),
            ) => (shape, coordinate == Type::S32),
            _ => return Err(Error::new("a texture cannot be read with these types")),
        };
        let coordinate = if is_integer { Type::S32 } else { Type::F32 };
        let (items, mut next) = self.resource_operands(1)?;
        let (handle, sampler, position) = match items {
            [handle, position] => (handle, None, position),
            [handle, sampler, position] => (handle, Some(self.handle(sampler)?), position),
            _ => return Err(Error::new("expected `[texture, {coordinates}]`")),
        };
        let at = self.coordinates(position, coordinate, modifiers)?;
        let detail = self.detail(&mut next, at.geometry, coordinate, modifiers)?;
        let mut offsets = [self.zero(); 3];
        if self.vector_length(next).is_some() {
            offsets = self.next_vector(&mut next, at.geometry, Type::S32)?;
        }
        // Only depth textures compare with this operand, and CUDA cannot make one.
        if next < self.count() {
            self.source(next, Type::F32)?;
        }
        let channel = || Error::new("it needs a channel such as `.r`");
        let channels = [("r", 0), ("g", 1), ("b", 2), ("a", 3)];
        let gathers =
            gathers.then(|| modifiers.choice(&channels).ok_or_else(channel)).transpose()?;
        let (result, is_resident) = self.fetch_results(shape)?;
        let fetch =
            Fetch { sampler, at, is_integer, detail, offsets, gathers, result, is_resident };
        Ok(action(self.handle(handle)?, TextureOperation::Fetch(fetch)))
    }

    fn fetch_results(&mut self, shape: (Type, usize)) -> Result<(Elements, Option<Slot>)> {
        let operand = self.operand(0)?;
        let OperandKind::Pair(pair) = &operand.kind else {
            return Ok((self.texel_operand(operand, shape, true)?, None));
        };
        let is_resident = self.written(&pair[1], Type::Pred)?.first;
        Ok((self.texel_operand(&pair[0], shape, true)?, Some(is_resident)))
    }

    fn detail(
        &mut self,
        next: &mut usize,
        geometry: Geometry,
        ty: Type,
        modifiers: &mut Modifiers,
    ) -> Result<Detail<Slot>> {
        if modifiers.flag("grad") {
            let along_x = self.next_vector(next, geometry, Type::F32)?;
            Ok(Detail::Gradients([along_x, self.next_vector(next, geometry, Type::F32)?]))
        } else if modifiers.flag("level") {
            *next += 1;
            Ok(Detail::Level(self.source(*next - 1, ty)?.slot))
        } else {
            modifiers.flag("base");
            Ok(Detail::Base)
        }
    }

    /// `suld`, `sust` and `sured`.
    pub(super) fn surface(&mut self, opcode: &str, modifiers: &mut Modifiers) -> Result<Action> {
        let is_load = opcode == "suld";
        let is_formatted = !is_load && modifiers.flag("p");
        if !is_formatted && !modifiers.flag("b") {
            return Err(Error::new("it needs `.b`"));
        }
        self.skip_cache_hints(modifiers)?;
        let ([handle, position], next) = self.resource_operands(usize::from(is_load))? else {
            return Err(Error::new("expected `[surface, {coordinates}]`"));
        };
        let operand = self.operand(if is_load { 0 } else { next })?;
        let data = self.texel_operand(operand, shape_of(modifiers)?, is_load)?;
        if data.bytes() > MAX_SURFACE_BYTES || data.ty == Type::Pred {
            return Err(Error::new("a surface cannot be accessed with this type"));
        }
        if !is_load {
            self.pools.written.insert(Origin::Unknown);
        }
        let access = SurfaceAccess {
            at: self.coordinates(position, Type::S32, modifiers)?,
            is_formatted,
            outside: modifiers.choice(OUTSIDE).unwrap_or(Outside::Trap),
            operation: match opcode {
                "suld" => SurfaceOperation::Load(data),
                "sust" => SurfaceOperation::Store(data),
                _ => self.surface_reduction(data, modifiers)?,
            },
        };
        Ok(action(self.handle(handle)?, TextureOperation::Surface(access)))
    }

    fn surface_reduction(
        &mut self,
        data: Elements,
        modifiers: &mut Modifiers,
    ) -> Result<SurfaceOperation> {
        let operation = modifiers.choice(ATOMIC_OPERATIONS);
        let operation =
            operation.ok_or_else(|| Error::new("it needs an operation such as `.add`"))?;
        check_atomic_type(operation, data.ty)?;
        let base = Register { slot: self.context.layout.counter_slot(), wide: true };
        let address =
            Address { space: Some(Space::Global), base, offset: 0, origin: Origin::Unknown };
        let semantics = semantics_of(modifiers, Order::Relaxed);
        let atomic = |ty| {
            let operand = Elements { ty, ..data.clone() };
            Box::new(Atomic {
                is_result_unused: true,
                address,
                semantics,
                operation,
                operand,
                replacement: None,
                result: None,
            })
        };
        let signed = match data.ty {
            Type::B32 => Type::S32,
            Type::B64 => Type::S64,
            typed => typed,
        };
        Ok(SurfaceOperation::Reduce { unsigned: atomic(data.ty), signed: atomic(signed) })
    }

    /// `txq` and `suq`.
    pub(super) fn texture_query(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let attribute = modifiers.choice(ATTRIBUTES);
        let attribute = attribute.ok_or_else(|| Error::new("it needs a query such as `.width`"))?;
        modifiers.flag("b32");
        let level = modifiers.flag("level").then(|| self.word(2)).transpose()?;
        let operand = self.operand(1)?;
        let handle = match &operand.kind {
            OperandKind::Address(items) if items.len() == 1 => self.handle(&items[0])?,
            _ => self.handle(operand)?,
        };
        let to = self.word_destination(0, Type::B32)?;
        Ok(action(handle, TextureOperation::Query { to, attribute, level }))
    }

    pub(super) fn istypep(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let ty = modifiers.ty()?;
        if !ty.is_opaque() {
            return Err(Error::new("it needs `.texref`, `.samplerref` or `.surfref`"));
        }
        let (to, operand) = (self.word_destination(0, Type::Pred)?, self.operand(1)?);
        Ok(action(self.handle(operand)?, TextureOperation::IsType { to, ty }))
    }

    /// The items of `[handle, coordinates]`, and the position of the operand after them. Early PTX
    /// has no brackets.
    fn resource_operands(&mut self, index: usize) -> Result<(&'a [Operand<'a>], usize)> {
        if let OperandKind::Address(items) = &self.operand(index)?.kind {
            return Ok((items, index + 1));
        }
        self.operand(index + 1)?;
        Ok((&self.step.syntax.operands[index..index + 2], index + 2))
    }

    fn handle(&mut self, operand: &Operand) -> Result<Register> {
        self.unit = Unit::Memory;
        if let OperandKind::Name(name) = operand.kind
            && let Binding::KernelParameter(index) = self.binding(name)
        {
            let offset = self.context.signature.parameters[index as usize].offset;
            let slot = self.constant(Constant::Parameter(offset, Type::U64));
            return Ok(Register { slot, wide: true });
        }
        Ok(Register { slot: self.read(operand, Type::B64)?.first, wide: true })
    }

    fn coordinates(
        &mut self,
        operand: &Operand,
        ty: Type,
        modifiers: &mut Modifiers,
    ) -> Result<Coordinates> {
        if modifiers.has("2dms") || modifiers.has("a2dms") {
            return Err(Error::new("multisample textures are not supported"));
        }
        let (geometry, is_layered) = (modifiers.choice(GEOMETRIES))
            .ok_or_else(|| Error::new("it needs a geometry such as `.2d`"))?;
        let mut registers = self.elements(operand, ty, false)?;
        let layer = match &operand.kind {
            _ if !is_layered || registers.is_empty() => self.zero(),
            OperandKind::Vector(items) => {
                registers.remove(0);
                self.read(&items[0], Type::U32)?.first
            }
            _ => registers.remove(0).slot,
        };
        Ok(Coordinates { geometry, layer, position: self.padded(operand, &registers, geometry)? })
    }

    fn next_vector(&mut self, next: &mut usize, geometry: Geometry, ty: Type) -> Result<[Slot; 3]> {
        let operand = self.operand(*next)?;
        *next += 1;
        let registers = self.elements(operand, ty, false)?;
        self.padded(operand, &registers, geometry)
    }

    fn padded(
        &mut self,
        operand: &Operand,
        registers: &[Register],
        geometry: Geometry,
    ) -> Result<[Slot; 3]> {
        let (count, zero) = (geometry.coordinate_count(), self.zero());
        let used = (registers.get(..count))
            .ok_or_else(|| self.error(operand.span, format!("expected {count} coordinates")))?;
        Ok(std::array::from_fn(|axis| used.get(axis).map_or(zero, |register| register.slot)))
    }

    fn texel_operand(
        &mut self,
        operand: &Operand,
        (ty, length): (Type, usize),
        writes: bool,
    ) -> Result<Elements> {
        let registers = self.elements(operand, ty, writes)?;
        if registers.len() != length {
            return Err(self.error(operand.span, format!("expected {length} of {ty}")));
        }
        self.data_type = Some(ty);
        Ok(Elements { ty, registers })
    }

    fn zero(&mut self) -> Slot {
        self.constant(Constant::Bits(0))
    }
}
