//! The numbers of each GPU generation, in cycles of the multiprocessor's clock.
//!
//! Only [`HOPPER`] is measured, by `benches/calibration`. The others change what NVIDIA's
//! programming guide and published micro-benchmarks say is different, and are estimates.

use super::calendar::Ticks;
use super::cost::{Cost, Pipe};
use crate::arch::Arch;
use crate::machine::asynchronous::Transit;

pub struct Parameters {
    pub units: UnitParameters,
    pub control: ControlParameters,
    pub memory: MemoryParameters,
    /// From a block's placement to its first instruction.
    pub block_start: u16,
    /// The least time between the starts of two blocks on one multiprocessor.
    pub block_interval: u16,
}

pub struct UnitParameters {
    /// Logic, shifts, comparisons and selection.
    pub logic: Cost,
    /// Integer additions, which either of two pipes can do.
    pub add: Cost,
    pub multiply: Cost,
    pub wide_multiply: Cost,
    pub bit_count: Cost,
    pub half: Cost,
    /// These go to two pipes in turn.
    pub half_pair: Cost,
    pub single: Cost,
    pub double: Cost,
    pub special: Cost,
    pub convert: Cost,
    pub double_convert: Cost,
    pub divide: Cost,
    /// By a divisor whose reciprocal is at hand.
    pub prepared_divide: Cost,
    pub wide_divide: Cost,
    pub single_routines: Routines,
    pub double_routines: Routines,
    /// One `mma` of 16 x 8 x 16 halves.
    pub tensor: Cost,
    /// As much of a `wgmma`.
    pub warpgroup_tensor: Cost,
    pub shuffle: Cost,
    /// A `match` in which all lanes agree.
    pub first_match: Cost,
    pub vote: Cost,
    pub warp_reduce: Cost,
    /// Handing an access to the memory system.
    pub access: Cost,
    /// One of 16 bytes for each lane.
    pub wide_access: Cost,
    /// An atomic addition with the votes, counts and shuffle that share it among a warp.
    pub pooled_add: Cost,
    pub texture: Cost,
}

/// The correctly rounded operations of one type.
pub struct Routines {
    pub divide: Routine,
    pub reciprocal: Routine,
    pub root: Routine,
}

pub struct Routine {
    pub usual: Cost,
    /// What it takes more if any lane's result is zero, subnormal or not finite.
    pub slow_path: Cost,
}

impl Routine {
    const fn new(usual: Cost, slow_cycles: u16, slow_slots: u8) -> Self {
        Self { usual, slow_path: Cost::plain(slow_cycles).expanded(1, slow_slots) }
    }
}

pub struct ControlParameters {
    /// What a predicate takes longer to reach a guard than an operand.
    pub guard: u16,
    /// What a result takes longer to reach another pipe than its own.
    pub change_of_pipe: u16,
    pub taken_branch: u16,
    pub untaken_branch: u16,
    /// What a branch forward adds by arranging for its lanes to meet again.
    pub rejoin: u16,
    /// Changing from some of a warp's lanes to others.
    pub divergence: Cost,
    /// From a branch until a parameter that is needed in a register has been loaded again.
    pub parameter_reload: u16,
    pub barrier: u16,
    /// Warps leave a barrier one after another.
    pub barrier_per_warp: u16,
    /// From leaving a `bar.red` to its result.
    pub barrier_vote: u16,
    pub block_fence: u16,
    pub device_fence: u16,
    pub counter: u16,
    /// For each further value of a `match`.
    pub match_round: u16,
    /// `printf`, `malloc` and `free`.
    pub driver_call: u16,
}

pub struct MemoryParameters {
    /// With the shared memory that is carved out of it.
    pub level_one_bytes: u32,
    pub level_two_bytes: u32,
    /// For all multiprocessors together.
    pub dram_bytes_per_cycle: u32,
    pub inbound_bytes_per_cycle: u32,
    pub outbound_bytes_per_cycle: u32,
    pub atomic_bytes_per_cycle: u32,
    /// For one asynchronous copy, and what it takes longer than a load.
    pub copied_bytes_per_cycle: u32,
    pub copy_latency: u32,
    /// It is complete once it has left the multiprocessor.
    pub bulk_store: Transit,
    /// How many lines L1 looks up in a pass.
    pub tags: u32,
    /// How much work may be queued before a warp has to wait to add more.
    pub queue_cycles: u32,
    pub shared_latency: u32,
    pub shared_atomic_latency: u32,
    /// Once round a compare-and-swap loop.
    pub retry_latency: u32,
    pub constant_latency: u32,
    /// For each further address.
    pub constant_replay: u32,
    pub level_one_latency: u32,
    pub level_two_latency: u32,
    /// What the other half of L2 takes longer.
    pub far_latency: u32,
    pub dram_latency: u32,
    pub bank_pass: Ticks,
    pub shuffle: Ticks,
    pub match_round: Ticks,
    /// The least that an access to L1 takes of the banks.
    pub cached_access: Ticks,
    pub store_pass: Ticks,
    /// For each address.
    pub constant: Ticks,
    /// The link from L2 takes this long for each sector, and at least this long for each line.
    pub inbound_sector: Ticks,
    pub inbound_line: Ticks,
    /// The link to L2 also sends a sector's worth of byte masks with each line of partial sectors.
    pub outbound_sector: Ticks,
    /// For each lane on one address.
    pub global_atomic: Ticks,
    pub global_float_atomic: Ticks,
}

const KIB: u32 = 1 << 10;
const MIB: u32 = 1 << 20;

/// The H100 SXM.
const HOPPER: Parameters = Parameters {
    units: UnitParameters {
        logic: Cost::new(Pipe::Integer, 2, 4),
        add: Cost::new(Pipe::Integer, 0, 4),
        multiply: Cost::new(Pipe::Multiply, 2, 4),
        wide_multiply: Cost::new(Pipe::Multiply, 4, 5),
        bit_count: Cost::new(Pipe::Special, 8, 17),
        half: Cost::new(Pipe::Multiply, 2, 4),
        half_pair: Cost::new(Pipe::Multiply, 0, 8),
        single: Cost::new(Pipe::Multiply, 0, 4),
        double: Cost::new(Pipe::Double, 2, 8),
        special: Cost::new(Pipe::Special, 8, 17),
        convert: Cost::new(Pipe::Special, 8, 17),
        double_convert: Cost::new(Pipe::Special, 8, 18),
        divide: Cost::new(Pipe::Special, 8, 124).chained(3, 20),
        prepared_divide: Cost::new(Pipe::Integer, 2, 58).chained(5, 12),
        wide_divide: Cost::new(Pipe::Multiply, 4, 340).chained(18, 70),
        single_routines: Routines {
            divide: Routine::new(Cost::new(Pipe::Special, 8, 55).expanded(1, 16), 225, 44),
            reciprocal: Routine::new(Cost::new(Pipe::Special, 8, 74).expanded(1, 12), 100, 14),
            root: Routine::new(Cost::new(Pipe::Special, 8, 55).expanded(1, 12), 100, 14),
        },
        double_routines: Routines {
            divide: Routine::new(Cost::new(Pipe::Double, 2, 120).expanded(8, 20), 330, 76),
            reciprocal: Routine::new(Cost::new(Pipe::Double, 2, 70).expanded(5, 13), 150, 24),
            root: Routine::new(Cost::new(Pipe::Double, 2, 90).expanded(8, 20), 150, 24),
        },
        tensor: Cost::new(Pipe::Tensor, 2, 24).expanded(3, 3),
        warpgroup_tensor: Cost::new(Pipe::Tensor, 4, 32),
        shuffle: Cost::new(Pipe::Memory, 4, 25),
        first_match: Cost::new(Pipe::Memory, 4, 28),
        vote: Cost::new(Pipe::Integer, 2, 12),
        warp_reduce: Cost::new(Pipe::Special, 8, 42),
        access: Cost::new(Pipe::Memory, 4, 8),
        wide_access: Cost::new(Pipe::Memory, 8, 8),
        pooled_add: Cost::new(Pipe::Memory, 4, 100).expanded(2, 12),
        texture: Cost::new(Pipe::Memory, 16, 90),
    },
    control: ControlParameters {
        guard: 8,
        change_of_pipe: 1,
        taken_branch: 12,
        untaken_branch: 11,
        rejoin: 5,
        divergence: Cost::plain(13).expanded(1, 3),
        parameter_reload: 13,
        barrier: 12,
        barrier_per_warp: 2,
        barrier_vote: 40,
        block_fence: 10,
        device_fence: 660,
        counter: 2,
        match_round: 10,
        driver_call: 4000,
    },
    memory: MemoryParameters {
        level_one_bytes: 248 * KIB,
        level_two_bytes: 50 * MIB,
        dram_bytes_per_cycle: 1450,
        inbound_bytes_per_cycle: 2700,
        outbound_bytes_per_cycle: 1900,
        atomic_bytes_per_cycle: 750,
        copied_bytes_per_cycle: 96,
        copy_latency: 70,
        bulk_store: Transit { cycles: 40, bytes_per_cycle: 32 },
        tags: 4,
        queue_cycles: 64,
        shared_latency: 24,
        shared_atomic_latency: 25,
        retry_latency: 90,
        constant_latency: 29,
        constant_replay: 9,
        level_one_latency: 34,
        level_two_latency: 290,
        far_latency: 200,
        dram_latency: 620,
        bank_pass: Ticks::cycles(1.0),
        shuffle: Ticks::cycles(1.0),
        match_round: Ticks::cycles(2.0),
        cached_access: Ticks::cycles(1.75),
        store_pass: Ticks::cycles(1.5),
        constant: Ticks::cycles(2.0),
        inbound_sector: Ticks::cycles(0.5),
        inbound_line: Ticks::cycles(1.0),
        outbound_sector: Ticks::cycles(1.0),
        global_atomic: Ticks::cycles(2.25),
        global_float_atomic: Ticks::cycles(3.5),
    },
    block_start: 200,
    block_interval: 158,
};

/// The A100.
const AMPERE: Parameters = Parameters {
    units: UnitParameters {
        single: Cost::new(Pipe::Multiply, 2, 4),
        double: Cost::new(Pipe::Double, 4, 8),
        tensor: Cost::new(Pipe::Tensor, 8, 25),
        ..HOPPER.units
    },
    memory: MemoryParameters {
        level_one_bytes: 192 * KIB,
        level_two_bytes: 40 * MIB,
        dram_bytes_per_cycle: 1100,
        ..HOPPER.memory
    },
    ..HOPPER
};

/// Graphics cards from sm_86, which have next to no double precision.
const GRAPHICS: Parameters = Parameters {
    units: UnitParameters {
        double: Cost::new(Pipe::Double, 32, 48),
        double_routines: Routines {
            divide: Routine::new(Cost::new(Pipe::Double, 32, 500).expanded(8, 16), 700, 76),
            reciprocal: Routine::new(Cost::new(Pipe::Double, 32, 300).expanded(5, 13), 200, 24),
            root: Routine::new(Cost::new(Pipe::Double, 32, 400).expanded(8, 16), 200, 24),
        },
        tensor: Cost::new(Pipe::Tensor, 16, 33),
        ..HOPPER.units
    },
    memory: MemoryParameters {
        level_one_bytes: 128 * KIB,
        level_two_bytes: 6 * MIB,
        far_latency: 0,
        dram_bytes_per_cycle: 550,
        ..HOPPER.memory
    },
    ..HOPPER
};

/// The V100.
const VOLTA: Parameters = Parameters {
    units: UnitParameters { tensor: Cost::new(Pipe::Tensor, 16, 32), ..AMPERE.units },
    memory: MemoryParameters {
        level_one_bytes: 128 * KIB,
        level_two_bytes: 6 * MIB,
        dram_bytes_per_cycle: 600,
        shared_latency: 19,
        level_one_latency: 28,
        level_two_latency: 193,
        far_latency: 0,
        dram_latency: 400,
        ..HOPPER.memory
    },
    ..HOPPER
};

/// The P100, and Maxwell before it.
const PASCAL: Parameters = Parameters {
    units: UnitParameters {
        logic: Cost::new(Pipe::Integer, 2, 6),
        add: Cost::new(Pipe::Integer, 0, 6),
        multiply: Cost::new(Pipe::Multiply, 2, 18).expanded(3, 3),
        wide_multiply: Cost::new(Pipe::Multiply, 2, 24).expanded(5, 5),
        single: Cost::new(Pipe::Multiply, 2, 6),
        ..VOLTA.units
    },
    memory: MemoryParameters {
        level_one_bytes: 88 * KIB,
        level_two_bytes: 4 * MIB,
        dram_bytes_per_cycle: 500,
        shared_latency: 24,
        level_one_latency: 82,
        level_two_latency: 234,
        far_latency: 0,
        dram_latency: 500,
        ..HOPPER.memory
    },
    ..HOPPER
};

/// The K40, and everything older.
const KEPLER: Parameters = Parameters {
    units: UnitParameters {
        logic: Cost::new(Pipe::Integer, 2, 9),
        add: Cost::new(Pipe::Integer, 0, 9),
        multiply: Cost::new(Pipe::Multiply, 4, 9),
        wide_multiply: Cost::new(Pipe::Multiply, 4, 18).expanded(2, 2),
        single: Cost::new(Pipe::Multiply, 0, 9),
        double: Cost::new(Pipe::Double, 2, 10),
        ..VOLTA.units
    },
    memory: MemoryParameters {
        level_one_bytes: 64 * KIB,
        level_two_bytes: 1536 * KIB,
        dram_bytes_per_cycle: 330,
        shared_latency: 33,
        shared_atomic_latency: 100,
        // Global loads do not stop in L1.
        level_one_latency: 200,
        level_two_latency: 220,
        far_latency: 0,
        dram_latency: 500,
        ..HOPPER.memory
    },
    ..HOPPER
};

impl Parameters {
    pub fn of(arch: Arch) -> &'static Self {
        match arch.0 {
            ..50 => &KEPLER,
            50..70 => &PASCAL,
            70..80 => &VOLTA,
            80..86 => &AMPERE,
            86..90 | 120.. => &GRAPHICS,
            90..120 => &HOPPER,
        }
    }
}

/// Whether the architecture's cycle counts were fitted to hardware.
pub fn is_measured(arch: Arch) -> bool {
    arch == Arch(90)
}
