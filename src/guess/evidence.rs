//! What a kernel's code says about its parameters and about the shape of its launch.

use std::collections::{BTreeMap, BTreeSet};

use super::steps::{Input, Source, Step, Steps, Term};
use super::values::{Value, Values};
use crate::program::{Kernel, Program};
use crate::ptx::Type;

const MOVES: [&str; 6] = ["mov", "ld", "ldu", "st", "selp", "shfl"];
const ATOMICS: [&str; 2] = ["atom", "red"];
const TEXTURE_READS: [&str; 3] = ["tex", "tld4", "txq"];
const WARP_WIDE: [&str; 7] = ["shfl", "vote", "match", "redux", "mma", "wmma", "ldmatrix"];
const WARPGROUP_THREADS: u32 = 128;

/// How a parameter, or a value that is loaded through one, is used.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub is_used: bool,
    /// Whether `cvta` takes it, which only an address goes through.
    pub is_converted: bool,
    pub is_multiplied: bool,
    pub is_shift: bool,
    pub as_float: Option<Type>,
    pub as_texture: Option<Type>,
    pub is_tensor_map: bool,
    pub moves_address: bool,
    /// Whether it moves the address of a store that is not atomic.
    pub moves_store: bool,
    /// The axes of the thread and block indexes that it is compared with.
    pub bounds: [bool; 3],
    pub as_pointer: Option<Accesses>,
}

#[derive(Clone, Debug, Default)]
pub struct Accesses {
    pub ty: Option<Type>,
    pub is_read: bool,
    /// By atomic or volatile accesses.
    pub synchronises: bool,
    /// The constant that a compare-and-swap looks for.
    pub expected: Option<i64>,
    /// Bytes between the places that it reads; `None` where there is only one.
    pub stride: Option<u32>,
}

/// Arrays are by axis, and sets hold numbers of threads.
#[derive(Debug, Default)]
pub struct Evidence {
    pub parameters: BTreeMap<u32, Type>,
    usages: BTreeMap<Source, Usage>,
    /// What reaches an address or a comparison.
    pub matters: BTreeSet<Source>,
    /// What reaches an address.
    pub addresses: BTreeSet<Source>,
    /// How many threads fit between the starts of two blocks' data.
    pub tiles: [BTreeSet<u32>; 3],
    /// The largest constant that the block's index is multiplied by.
    pub block_steps: [u32; 3],
    /// How many threads a shared array has elements for.
    pub shared_room: [BTreeSet<u32>; 3],
    /// The constants that `%tid.x` is compared with.
    pub thresholds: BTreeSet<u32>,
    pub barrier_threads: BTreeSet<u32>,
    pub has_block_barrier: bool,
    pub has_warp_operation: bool,
    pub has_atomic: bool,
    /// Whether it works out which warp a thread is in.
    pub tells_warps_apart: bool,
    /// Whether a step in y equals one in z, as in a template that is made for one axis.
    pub merges_axes: bool,
    pub reads_thread_index: bool,
    pub copies_tensors: bool,
    pub uses_cluster: bool,
    pub uses_grid_barrier: bool,
}

impl Evidence {
    pub fn of(program: &Program, kernel: &Kernel) -> Self {
        let steps = Steps::of(program, kernel);
        let values = Values::of(&steps, program.address_bits());
        let mut evidence = Self { parameters: values.parameters.clone(), ..Self::default() };
        let get = |&term: &Term| values.get(term).unwrap_or_default();
        for step in &steps.list {
            let inputs: Vec<Value> = step.inputs.iter().map(get).collect();
            evidence.note_operands(step, &inputs);
            evidence.note_cooperation(step, &inputs);
        }
        // Telling a base from an offset needs all of the above.
        for step in &steps.list {
            let first_input = step.inputs.first().map(get).and_then(|value| value.constant());
            for address in step.addresses.iter().map(|(base, _)| get(base)) {
                evidence.note_address(step, &address, kernel);
                for input in evidence.bases(&address, step, &values, kernel) {
                    evidence.note_access(step, input, &address, first_input);
                }
            }
        }
        values.registers().for_each(|value| evidence.note_slopes(value));
        evidence
    }

    pub fn usage(&self, source: Source) -> Usage {
        self.usages.get(&source).cloned().unwrap_or_default()
    }

    /// The offsets of the pointers inside what the parameter at `offset` points to.
    pub fn pointer_fields(&self, offset: u32) -> impl Iterator<Item = u32> {
        self.usages.iter().filter_map(move |(source, usage)| match source {
            Source::Input(input) if input.offset == offset && usage.as_pointer.is_some() => {
                input.field
            }
            _ => None,
        })
    }

    fn mark(&mut self, sources: &BTreeSet<Source>, mark: impl Fn(&mut Usage)) {
        let inputs = sources.iter().filter(|s| matches!(s, Source::Input(_) | Source::Contents(_)));
        inputs.for_each(|&source| mark(self.usages.entry(source).or_default()));
    }

    fn note_operands(&mut self, step: &Step, inputs: &[Value]) {
        let float = step.ty.filter(|ty| ty.is_float() && !MOVES.contains(&step.opcode));
        for (index, input) in inputs.iter().enumerate() {
            self.mark(&input.copies, |usage| {
                usage.is_used = true;
                usage.as_float = usage.as_float.or(float.filter(|_| step.addresses.is_empty()));
                usage.is_converted |= step.opcode == "cvta";
                usage.is_multiplied |= matches!(step.opcode, "mul" | "mad" | "shl") && index < 2;
                usage.is_shift |= matches!(step.opcode, "shl" | "shr") && index == 1;
            });
            self.reads_thread_index |=
                input.copies.iter().any(|s| matches!(s, Source::Thread(_) | Source::Lane));
            self.uses_cluster |= input.depends.contains(&Source::Cluster);
            self.uses_grid_barrier |= input.depends.contains(&Source::GridBarrier);
        }
        if let ("setp" | "set" | "min" | "max", [a, b, ..]) = (step.opcode, inputs) {
            self.note_comparison(a, b);
            self.note_comparison(b, a);
        }
        if let ("and", [a, mask]) = (step.opcode, inputs) {
            let drops_lane = mask.constant().is_some_and(|mask| mask & 31 == 0);
            self.tells_warps_apart |= drops_lane && a.is_only(Source::Thread(0));
        }
    }

    fn note_comparison(&mut self, index: &Value, bound: &Value) {
        self.matters.extend(&index.depends);
        for axis in 0..3 {
            if [Source::Thread(axis), Source::Block(axis)].iter().any(|s| index.depends.contains(s))
            {
                self.mark(&bound.depends, |usage| usage.bounds[axis] = true);
            }
        }
        if index.is_only(Source::Thread(0))
            && index.per_thread[0] > 0.0
            && let Some(constant @ 1..=1024) = bound.constant()
        {
            self.thresholds.insert((constant as f64 / index.per_thread[0]) as u32);
        }
    }

    fn note_cooperation(&mut self, step: &Step, inputs: &[Value]) {
        let is_barrier = matches!(step.opcode, "bar" | "barrier");
        self.uses_cluster |= step.opcode == "mapa" || is_barrier && step.has("cluster");
        self.copies_tensors |= step.has("tensor");
        self.has_atomic |= ATOMICS.contains(&step.opcode);
        self.has_warp_operation |= WARP_WIDE.contains(&step.opcode) || step.has("warp");
        self.has_block_barrier |= is_barrier && !step.has("warp") || step.opcode == "mbarrier";
        if is_barrier && let Some(threads @ 32..=1024) = inputs.get(1).and_then(Value::constant) {
            self.barrier_threads.insert(threads as u32);
        } else if step.opcode == "wgmma" {
            self.barrier_threads.insert(WARPGROUP_THREADS);
        }
    }

    fn note_address(&mut self, step: &Step, address: &Value, kernel: &Kernel) {
        self.matters.extend(&address.depends);
        self.addresses.extend(&address.depends);
        self.mark(&address.depends, |usage| {
            (usage.is_used, usage.moves_address) = (true, true);
            usage.moves_store |= step.opcode == "st" && !step.has("local");
        });
        if TEXTURE_READS.contains(&step.opcode) {
            self.mark(&address.copies, |usage| usage.as_texture = step.first_type());
        }
        for source in &address.copies {
            let &Source::Shared(id) = source else { continue };
            let Some(size) = kernel.variables[id].size else { continue };
            // Each axis ends where the next larger step begins.
            for (axis, &slope) in address.per_thread.iter().enumerate().filter(|(_, s)| **s != 0.0)
            {
                let larger = address.per_thread.iter().filter(|other| **other > slope.abs());
                let end = larger.copied().fold(f64::from(size), f64::min);
                self.shared_room[axis].insert((end / slope.abs()) as u32);
            }
        }
    }

    /// The inputs that are the base of the address, and not an offset that is added to it.
    fn bases(&self, address: &Value, step: &Step, values: &Values, kernel: &Kernel) -> Vec<Input> {
        let is_copy = step.opcode == "cp";
        let is_elsewhere = ["shared", "local", "param", "const"].iter().any(|s| step.has(s));
        if is_elsewhere && !is_copy || TEXTURE_READS.contains(&step.opcode) {
            return Vec::new();
        }
        let inputs = address.copies.iter().filter_map(|source| match *source {
            Source::Input(input) if values.is_wide(input) => Some(input),
            _ => None,
        });
        let usage = |input: &Input| self.usage(Source::Input(*input));
        let (mut bases, others): (Vec<_>, Vec<_>) = inputs.partition(|i| usage(i).is_converted);
        // In a function, the addresses of all its callers are mixed.
        if bases.is_empty() || kernel.functions.len() > 1 {
            bases.extend(others.into_iter().filter(|input| !usage(input).is_multiplied));
        }
        bases
    }

    fn note_access(&mut self, step: &Step, input: Input, address: &Value, operand: Option<i64>) {
        let usage = self.usages.entry(Source::Input(input)).or_default();
        usage.is_tensor_map |= step.has("tensor");
        let accesses = usage.as_pointer.get_or_insert_default();
        let is_strong = ["volatile", "acquire", "relaxed"].iter().any(|order| step.has(order));
        accesses.ty = accesses.ty.filter(|ty| ty.is_float()).or(step.ty).or(accesses.ty);
        accesses.is_read |= step.opcode != "st";
        accesses.synchronises |= ATOMICS.contains(&step.opcode) || is_strong && step.opcode == "ld";
        accesses.expected = accesses.expected.or(operand.filter(|_| step.has("cas")));
        if address.addend.is_none() {
            let slope = address.per_thread.iter().chain(&address.per_block).find(|s| **s >= 1.0);
            accesses.stride = accesses.stride.max(Some(slope.map_or(0, |&slope| slope as u32)));
        }
    }

    fn note_slopes(&mut self, value: &Value) {
        let [x, y, z] = value.per_thread;
        self.merges_axes |= x != 0.0 && y != 0.0 && y == z;
        self.tells_warps_apart |= value.per_thread[0] > 0.0 && value.per_thread[0] <= 1.0 / 32.0;
        for axis in 0..3 {
            let (thread, block) = (value.per_thread[axis].abs(), value.per_block[axis].abs());
            if thread > 0.0 && block > 0.0 {
                self.tiles[axis].insert((block / thread) as u32);
            }
            let is_index = value.depends.iter().all(|source| *source <= Source::Lane);
            if is_index && (thread == 1.0 || value.depends.contains(&Source::Lane)) {
                self.block_steps[axis] = self.block_steps[axis].max(block as u32);
            }
        }
    }
}
