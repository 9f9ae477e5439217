//! From a name to a value, and from memory back to a name.

use std::cell::OnceCell;
use std::rc::Rc;

use super::scene::not_running;
use super::symbols::{Place, Variable};
use super::types::{Home, Member, Record};
use super::{Scene, Ty, Value, read_register, untyped};
use crate::debug::{Area, Span, Store};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::machine::Purpose;
use crate::program::{VariableId, Window, names};
use crate::ptx::{Space, Type};
use crate::suggest;

const BUILT_IN: [&str; 9] = [
    "threadIdx",
    "blockIdx",
    "blockDim",
    "gridDim",
    "warpSize",
    "$lane",
    "$warp",
    "$step",
    "$cycle",
];

/// A variable or buffer in memory.
struct Object<'a> {
    /// As the PTX spells it.
    symbol: &'a str,
    space: Space,
    span: Span,
    ty: Ty,
}

impl<'a> Scene<'a> {
    /// A source variable comes first, then a built-in, memory by its name, a parameter and a register.
    pub(super) fn lookup(&self, name: &str) -> Result<Value> {
        if let Some(variable) = self.variables().filter(|variable| variable.name == name).last() {
            return self.variable(variable);
        }
        if let Some(value) = self.built_in(name) {
            return Ok(value);
        }
        if !name.starts_with(['%', '$']) {
            let plain = || self.objects().find(|object| names::plain_name(object.symbol) == name);
            if let Some(value) = self.symbol(name).or_else(|| plain().map(|o| self.value_of(o))) {
                return Ok(value);
            }
        }
        match self.register(name) {
            Ok((warp, register)) => {
                let value = read_register(warp, register, self.thread.lane());
                let ty = if value.ty == Type::Pred { Ty::Bool } else { Ty::Scalar(value.ty) };
                Ok(Value::of_bits(value.bits, ty))
            }
            Err(error) if name.starts_with(['%', '$']) => Err(error),
            Err(_) => Err(self.unknown(name)),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let error = Error::new(format!("nothing here is named `{name}`"))
            .with_help(suggest::instead_of(name, "names", self.names().iter().map(String::as_str)));
        match self.pc {
            _ if !self.symbols.has_variables() => {
                error.with_help("local variables need a build with `-G`")
            }
            None => error.with_help("the focused thread is not running, so it has no variables"),
            Some(_) => error,
        }
    }

    /// All but those of registers.
    pub fn names(&self) -> Vec<String> {
        let variables = self.variables().map(|variable| variable.name.clone());
        let objects = self.objects().map(|object| names::plain_name(object.symbol));
        variables.chain(objects).chain(BUILT_IN.map(String::from)).collect()
    }

    fn built_in(&self, name: &str) -> Option<Value> {
        let (launch, thread) = (self.launch, self.thread);
        let number = |bits: u64, ty| Value::of_bits(bits, Ty::Scalar(ty));
        Some(match name {
            "threadIdx" | "%tid" => triple(launch.block.position(thread.index)),
            "blockIdx" | "%ctaid" => triple(launch.grid.position(thread.block.0)),
            "blockDim" | "%ntid" => triple(launch.block),
            "gridDim" | "%nctaid" => triple(launch.grid),
            "warpSize" => number(32, Type::S32),
            "$lane" | "%laneid" => number(thread.lane() as u64, Type::S32),
            "$warp" | "%warpid" => number(thread.warp().into(), Type::S32),
            "$step" => number(self.step, Type::U64),
            "$cycle" => number(self.cycle.unwrap_or(self.step), Type::U64),
            "true" | "false" => Value::of_bits((name == "true").into(), Ty::Bool),
            _ => return None,
        })
    }

    /// Outermost first.
    pub fn variables(&self) -> impl Iterator<Item = &'a Variable> + use<'a> {
        let (symbols, inlined) = (self.symbols, self.inlined);
        self.pc.into_iter().flat_map(move |pc| symbols.in_scope(pc, inlined))
    }

    pub fn variable(&self, variable: &Variable) -> Result<Value> {
        let pc = self.pc.ok_or_else(not_running)?;
        let absent = || Error::new("optimised out");
        let (_, place) =
            variable.places.iter().find(|(pcs, _)| pcs.contains(&pc)).ok_or_else(absent)?;
        let ty = variable.ty.clone();
        let register = |name| {
            let (warp, register) = self.register(name).map_err(|_| absent())?;
            Ok::<_, Error>(read_register(warp, register, self.thread.lane()).bits)
        };
        let value = match place {
            Place::Constant(bits) => Value::of_bits(*bits, ty),
            Place::Register(name) => Value::of_bits(register(name)?, ty),
            Place::Symbol(symbol, offset) => {
                let whole = self.symbol(symbol).ok_or_else(absent)?;
                // The launch sets the length of dynamic shared memory.
                let ty = match ty {
                    Ty::Array(element, 0) => {
                        Ty::Array(element.clone(), whole.ty.size() / element.size().max(1))
                    }
                    ty => ty,
                };
                whole.part(*offset, ty)
            }
            Place::Indirect(name, offset, window) => {
                let base = window.map_or(0, |window| self.memory.width().base(window));
                Value::at(register(name)?.wrapping_add(base).wrapping_add_signed(*offset), ty)
            }
        };
        self.through_reference(value)
    }

    /// Memory or a parameter, by the name that the PTX gives it.
    fn symbol(&self, symbol: &str) -> Option<Value> {
        if let Some(object) = self.objects().find(|object| object.symbol == symbol) {
            return Some(self.value_of(object));
        }
        let parameters = &self.launch.kernel.signature.parameters;
        if let Some(parameter) = parameters.iter().find(|parameter| parameter.name == symbol) {
            let bytes = self.launch.parameters.get(parameter.offset as usize..)?.to_vec();
            return Some(Value {
                ty: array_of(parameter.ty, parameter.size),
                home: Home::Bytes(bytes),
            });
        }
        let (warp, register) = self.register(symbol).ok().filter(|(_, r)| r.name == symbol)?;
        let words = register.rows.slots().map(|slot| warp.rows[slot.index()][self.thread.lane()]);
        let home = Home::Bytes(words.flat_map(u32::to_le_bytes).collect());
        Some(Value { ty: Ty::Scalar(read_register(warp, register, 0).ty), home })
    }

    fn value_of(&self, object: Object) -> Value {
        Value::at(self.address_of(object.span), object.ty)
    }

    /// Shared variables, then allocations, then the selected frame's local variables.
    fn objects(&self) -> impl Iterator<Item = Object<'a>> {
        let ids = (0..self.launch.kernel.variables.len() as u32).map(VariableId);
        let allocations = self.memory.allocations().filter(|(_, allocation)| {
            allocation.freed.is_none() && allocation.description.purpose != Purpose::Parameters
        });
        let allocations = allocations.map(|(id, allocation)| {
            let (symbol, size) = (&*allocation.description.name, allocation.size);
            let element = allocation.description.element.or(self.symbols.accessed_as(symbol));
            let element = element.unwrap_or(untyped(size));
            let ty = match allocation.description.purpose {
                Purpose::Buffer => Ty::Array(Ty::Scalar(element).into(), size / element.bytes()),
                _ => self.symbols.declared(symbol).unwrap_or_else(|| array_of(element, size)),
            };
            let span = Span { store: Store::Allocation(id), offset: 0, size };
            Object { symbol, space: allocation.space(), span, ty }
        });
        let shared = ids.clone().filter_map(|id| self.kernel_variable(id, Space::Shared));
        shared.chain(allocations).chain(ids.filter_map(|id| self.kernel_variable(id, Space::Local)))
    }

    fn kernel_variable(&self, id: VariableId, space: Space) -> Option<Object<'a>> {
        let kernel = &self.launch.kernel;
        let variable = Some(kernel.variable(id)).filter(|variable| variable.space == space)?;
        let (window, base) = match space {
            Space::Shared => (Window::Shared, 0),
            _ => {
                let pc = self
                    .pc
                    .filter(|&pc| variable.function == Some(kernel.info(pc).function as usize))?;
                let pointer = kernel.function_of(pc).frame.as_ref()?.pointer;
                (Window::Local, self.warp?.rows[pointer.index()][self.thread.lane()])
            }
        };
        let (symbol, size) = (&*variable.name, self.launch.variable_size(id));
        let element = self.symbols.accessed_as(symbol).unwrap_or(variable.ty);
        let ty = match self.symbols.declared(symbol).filter(|_| space == Space::Shared) {
            Some(Ty::Array(element, 0)) => Ty::Array(element.clone(), size / element.size().max(1)),
            declared => declared.unwrap_or_else(|| array_of(element, size)),
        };
        let span = Span { store: self.store_of(window), offset: base + variable.offset, size };
        Some(Object { symbol, space, span, ty })
    }

    pub fn areas(&self) -> Vec<Area> {
        let area = |name: String, space, span: Span, ty: &Ty, fallback: Option<Type>| {
            let ty = ty.element().0.scalar().or(fallback).unwrap_or(untyped(span.size));
            Area { name, space, span, ty }
        };
        let locals = self.variables().filter_map(|variable| {
            let value = self.variable(variable).ok()?;
            let span =
                self.span(&value).ok().filter(|span| matches!(span.store, Store::Local { .. }))?;
            Some(area(variable.name.clone(), Space::Local, span, &value.ty, None))
        });
        let objects = self.objects().map(|Object { symbol, space, span, ty }| {
            area(names::plain_name(symbol), space, span, &ty, self.symbols.accessed_as(symbol))
        });
        let (frames, others): (Vec<_>, Vec<_>) =
            objects.partition(|area| area.space == Space::Local);
        others.into_iter().chain(locals).chain(frames).collect()
    }

    pub fn name_of(&self, span: Span) -> String {
        let holds =
            |area: &Area| area.span.store == span.store && area.span.overlaps(span.offset, 1);
        let Some(area) = self.areas().into_iter().find(holds) else {
            return format!("the memory at offset {}", span.offset);
        };
        if area.span == span {
            return area.name;
        }
        let offset = span.offset - area.span.offset;
        let ty = self.lookup(&area.name).ok().map(|value| value.ty);
        let (path, rest) = match ty.filter(|ty| ty.size() == area.span.size) {
            Some(ty) => path_in(&ty, offset, span.size),
            None => path_in(&array_of(area.ty, area.span.size), offset, span.size),
        };
        if rest == 0 { area.name + &path } else { format!("{}{path}+{rest}", area.name) }
    }
}

/// The indices and members that lead to `size` bytes at `offset`, and the bytes that are left over.
fn path_in(mut ty: &Ty, mut offset: u32, size: u32) -> (String, u32) {
    const MOST_LEVELS: usize = 16;
    let mut path = String::new();
    for _ in 0..MOST_LEVELS {
        let holds =
            |m: &&Member| (m.offset..m.offset.saturating_add(m.ty.size())).contains(&offset);
        match (ty, super::evaluate::members(ty).iter().find(holds)) {
            _ if offset == 0 && ty.size() <= size => break,
            (Ty::Array(element, _), _) => {
                let stride = element.size().max(1);
                path += &format!("[{}]", offset / stride);
                (ty, offset) = (element, offset % stride);
            }
            (_, Some(member)) => {
                path.extend([".", &member.name].into_iter().filter(|_| !member.name.is_empty()));
                (ty, offset) = (&member.ty, offset - member.offset);
            }
            _ => break,
        }
    }
    (path, offset)
}

/// One element is a plain value.
fn array_of(element: Type, size: u32) -> Ty {
    let element = if element.bytes() > size.min(8) { Type::B8 } else { element };
    match size / element.bytes() {
        1 => Ty::Scalar(element),
        count => Ty::Array(Ty::Scalar(element).into(), count),
    }
}

fn triple(position: Dim3) -> Value {
    let member = |(name, offset): (&str, u32)| Member {
        name: name.into(),
        offset,
        ty: Ty::Scalar(Type::U32),
        bits: None,
    };
    let members = OnceCell::from(Vec::from([("x", 0), ("y", 4), ("z", 8)].map(member)));
    Value {
        ty: Ty::Record(Rc::new(Record { name: "dim3".into(), size: 12, members })),
        home: Home::Bytes(position.0.into_iter().flat_map(u32::to_le_bytes).collect()),
    }
}
