//! The values and buffers of the arguments that were left out.

use super::Builder;
use crate::guess::roles::{Contents, Data, Role, Slot};
use crate::guess::{LEFT_OUT, Subject, given_argument};
use crate::launch::{
    Argument, BufferPlan, ElementType, Fill, Number, Plan, PointerPlan, TexturePlan,
};

/// Enough to pass through an unrolled loop, and to reuse every stage of a pipeline.
const USUAL_COUNT: u64 = 8;
const USUAL_SHIFT: u64 = 2;
const USUAL_RANGE: u64 = 100;
/// The middle of the range of random floats, so that a threshold splits them.
const USUAL_FLOAT: f64 = 0.5;
/// The room that each pointer of an array has to itself.
const BYTES_PER_POINTER: u64 = 4096;

impl Builder<'_> {
    pub(super) fn arguments(&mut self) {
        let problem = self.problem;
        let (given, parameters) = (problem.given(), &problem.kernel.signature.parameters);
        if !given.args.is_empty() && !given.args.iter().any(Argument::is_left_out) {
            return;
        }
        let mut args = given.args.clone();
        for (index, parameter) in
            parameters.iter().enumerate().filter(|(i, _)| given_argument(given, *i).is_none())
        {
            let slots =
                problem.slots.iter().enumerate().filter(|(_, slot)| slot.parameter == index);
            let mut fields: Vec<_> =
                slots.map(|(number, slot)| (slot, self.value(number, slot))).collect();
            let argument = match fields.pop_if(|_| !parameter.is_array) {
                Some((slot, Argument::Typed(_, number)))
                    if !slot.ty.is_float() || parameter.ty.is_float() =>
                {
                    Argument::Number(number)
                }
                Some((_, argument)) => argument,
                None => padded(fields, parameter.size),
            };
            match args.get_mut(index) {
                Some(left_out) => *left_out = argument,
                None => args.push(argument),
            }
        }
        self.launch().args = args;
    }

    fn value(&mut self, number: usize, slot: &Slot) -> Argument {
        let (usual, reason) = match &slot.role {
            Role::Pointer(data) => return named(self.buffer(&slot.name, data)),
            Role::Texture(data) => return self.texture(&slot.name, data),
            Role::Scratch(bytes) => return self.scratch(&slot.name, *bytes),
            Role::Float => {
                self.guess(Subject::Argument(slot.name.clone()), USUAL_FLOAT, "a float");
                return Argument::Typed(slot.ty, Number::Float(USUAL_FLOAT));
            }
            Role::Size => (self.size(), "it bounds or moves an index, so it matches the grid"),
            Role::Count => (USUAL_COUNT, "a count, or plain data"),
            Role::Shift => (USUAL_SHIFT, "a shift count"),
            Role::Flag => (1, "a flag, or a byte of data"),
            Role::Unused => (0, "it is not used"),
        };
        let (value, reason) = match self.choice.caps.get(&number) {
            Some(&cap) if cap < usual => (cap, "larger values did worse in trial runs"),
            _ => (usual, reason),
        };
        let value =
            value.next_multiple_of(slot.multiple_of).min(u64::MAX >> (65 - 8 * slot.ty.bytes()));
        self.guess(Subject::Argument(slot.name.clone()), value, reason);
        Argument::Typed(slot.ty, Number::Integer(value.into()))
    }

    /// All sizes are equal, so that whichever is a row's length and whichever its stride, rows
    /// never overlap.
    fn size(&self) -> u64 {
        let covered = (0..3).map(|axis| self.tile(axis) * u64::from(self.grid.0[axis])).max();
        let given = self.problem.given_extent(0).map(|(extent, _)| extent);
        covered.into_iter().chain(given).min().unwrap_or(1)
    }

    fn texture(&mut self, name: &str, data: &Data) -> Argument {
        let buffer = self.buffer(&format!("{name}_texels"), data);
        let texture = TexturePlan { buffer: Some(buffer), ..TexturePlan::default() };
        let name = self.unused_name(name);
        self.draft.plan.textures.insert(name.clone(), texture);
        self.guess(Subject::Argument(name.clone()), "a texture", "texture instructions take it");
        named(name)
    }

    fn scratch(&mut self, name: &str, bytes: u64) -> Argument {
        let len = Some(bytes.saturating_mul(self.grid.volume()));
        let fill = Some(Fill::Constant(Number::Integer(0)));
        let plan = BufferPlan { ty: Some(ElementType::U8), len, fill, ..BufferPlan::default() };
        let name = self.unused_name(name);
        named(self.add_buffer(name, plan, "Triton's scratch space"))
    }

    /// Returns its name. A buffer that the user has given that name is taken as it is.
    fn buffer(&mut self, name: &str, data: &Data) -> String {
        let Plan { buffers, guesses, .. } = self.problem.plan;
        if buffers.contains_key(name) && !guesses.has_buffer(name) {
            self.guess(Subject::Argument(name.to_owned()), name, "a buffer has its name");
            return name.to_owned();
        }
        let name = self.unused_name(name);
        let needed =
            self.room.buffers.get(&name).map_or(0, |bytes| bytes.div_ceil(data.ty.bytes() as u64));
        let threads = self.grid.volume().saturating_mul(self.block.volume());
        let last_pointer = data.pointers.iter().map(|pointer| u64::from(pointer.at) / 4 + 2).max();
        let len = needed.max(threads).max(last_pointer.unwrap_or(0));
        let (mut plan, reason) = self.contents(data, len);
        for inner in &data.pointers {
            let to = self.buffer(&format!("{name}_{}", inner.at), &inner.data);
            let step = inner.every.map(|_| BYTES_PER_POINTER);
            plan.pointers.push(PointerPlan {
                offset: None,
                to,
                at: inner.at,
                every: inner.every,
                step,
            });
        }
        self.draft.growing.push(name.clone());
        self.add_buffer(name, plan, reason)
    }

    fn contents(&self, data: &Data, len: u64) -> (BufferPlan, &'static str) {
        let empty = BufferPlan { ty: Some(data.ty), len: Some(len), ..BufferPlan::default() };
        let filled = |fill| BufferPlan { fill: Some(fill), ..empty.clone() };
        let constant = |value: i64| filled(Fill::Constant(Number::Integer(value.into())));
        let random = BufferPlan {
            seed: Some(self.draft.plan.buffers.len() as u64 + 1),
            ..filled(Fill::Random)
        };
        match data.contents {
            Contents::Output => (constant(0), "a pointer that is only written through"),
            Contents::Signal(start)
                if data.ty.is_float() || data.ty.encode(Number::Integer(start.into())).is_err() =>
            {
                (constant(0), "a pointer to totals, flags or locks")
            }
            Contents::Signal(start) => (constant(start), "a pointer to totals, flags or locks"),
            Contents::Links => (constant(0), "a pointer to further pointers, which are null"),
            Contents::Destinations if self.choice.range.is_none() => {
                (filled(Fill::Iota), "a pointer to the indexes of stores, which are kept distinct")
            }
            _ if data.ty.is_float() => (random, "a pointer that floats are read through"),
            _ => {
                let max = Some(Number::Integer(self.choice.range.unwrap_or(USUAL_RANGE).into()));
                // Where the usual range faults, zero may be why: a divisor, or an index from 1.
                let min = self.choice.range.filter(|&range| range > 2).map(|_| Number::Integer(1));
                let reason = match data.pointers.is_empty() {
                    true => "a pointer that integers are read through",
                    false => "a pointer to further pointers",
                };
                (BufferPlan { min, max, ..random }, reason)
            }
        }
    }

    fn add_buffer(&mut self, name: String, plan: BufferPlan, reason: &str) -> String {
        self.guess(Subject::Buffer(name.clone()), shorthand(&plan), reason);
        self.draft.plan.buffers.insert(name.clone(), plan);
        name
    }

    fn unused_name(&self, wanted: &str) -> String {
        let Plan { buffers, globals, textures, surfaces, samplers, tensor_maps, .. } =
            &self.draft.plan;
        let taken = || {
            let descriptors = textures.keys().chain(surfaces.keys()).chain(samplers.keys());
            buffers.keys().chain(globals.keys()).chain(descriptors).chain(tensor_maps.keys())
        };
        let mut name = wanted.to_owned();
        while name == LEFT_OUT || taken().any(|other| *other == name) {
            name.push('_');
        }
        name
    }
}

fn named(name: String) -> Argument {
    Argument::Name { name, offset: 0 }
}

/// A struct with zeros between and after the fields that the kernel reads.
fn padded(fields: Vec<(&Slot, Argument)>, size: u32) -> Argument {
    let (mut members, mut at) = (Vec::new(), 0);
    let fields = fields.into_iter().map(|(slot, value)| (slot.offset, Some((slot.ty, value))));
    for (start, field) in fields.chain([(size, None)]) {
        while at < start {
            let fits = |ty: &ElementType| {
                let bytes = ty.bytes() as u32;
                (at | size).is_multiple_of(bytes) && at + bytes <= start
            };
            let ty = [ElementType::U64, ElementType::U32]
                .into_iter()
                .find(fits)
                .unwrap_or(ElementType::U8);
            members.push(Argument::Typed(ty, Number::Integer(0)));
            at += ty.bytes() as u32;
        }
        if let Some((ty, value)) = field {
            members.push(value);
            at += ty.bytes() as u32;
        }
    }
    Argument::Struct(members)
}

/// As `--arg` takes it.
fn shorthand(plan: &BufferPlan) -> String {
    let fill = match plan.fill {
        Some(Fill::Constant(number)) => number.to_string(),
        Some(Fill::Iota) => "iota".to_owned(),
        _ => format!(
            "random({},{},{})",
            plan.min.unwrap_or(Number::Integer(0)),
            plan.max.unwrap_or(Number::Integer(1)),
            plan.seed.unwrap_or(0)
        ),
    };
    let pointers: Vec<String> =
        plan.pointers.iter().map(|p| format!(", pointing to {}", p.to)).collect();
    let (ty, len) = (plan.ty.map_or("", ElementType::name), plan.len.unwrap_or(0));
    format!("{ty}[{len}]={fill}{}", pointers.concat())
}
