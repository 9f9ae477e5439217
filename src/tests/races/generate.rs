//! Small random kernels in which a few threads meet at a few words.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;

pub const BLOCKS: u32 = 4;
pub const THREADS: u32 = 66;

/// For each space. It spans two pages of the shadow, and what is most used lies at their border.
pub const BYTES: u32 = 8192;
const DATA: u32 = 4096 - 16;
const FLAGS: u32 = 64;
const LOCKS: u32 = 128;

/// The thread of the grid whose `%slipping` is not its own number.
const STRAY: u32 = 2 * THREADS + 33;

/// What a kernel may use, each with those before it. The checker has short cuts for the plainer.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Repertoire {
    BlockBarriers,
    Reductions,
    StrongReads,
    WarpBarriers,
    NamedBarriers,
    Releases,
}

/// The threads that run a step.
#[derive(Clone, Copy, Debug)]
enum Cast {
    One {
        block: u32,
        thread: u32,
    },
    InEachBlock {
        thread: u32,
    },
    Lanes {
        block: u32,
        mask: u32,
    },
    /// The slow detector is quadratic in the threads that meet, so crowds are kept small.
    FirstLanesOfEachWarp {
        mask: u32,
    },
}

impl Cast {
    /// Sets `%p`.
    fn test(self) -> String {
        match self {
            Self::One { block, thread } => {
                format!("setp.eq.u32 %p, %id, {};", block * THREADS + thread)
            }
            Self::InEachBlock { thread } => format!("setp.eq.u32 %p, %thread, {thread};"),
            Self::Lanes { block, mask } => {
                format!("{} setp.eq.and.u32 %p, %block, {block}, %p;", in_mask(mask))
            }
            Self::FirstLanesOfEachWarp { mask } => in_mask(mask),
        }
    }
}

fn in_mask(mask: u32) -> String {
    format!("and.b32 %t, %lanemask_eq, {mask}; setp.ne.u32 %p, %t, 0;")
}

fn cast() -> impl Strategy<Value = Cast> {
    let thread = || select(&[0, 0, 1, 32, 64][..]);
    prop_oneof![
        4 => (0..BLOCKS, thread()).prop_map(|(block, thread)| Cast::One { block, thread }),
        8 => thread().prop_map(|thread| Cast::InEachBlock { thread }),
        1 => (0..BLOCKS, select(&[u32::MAX, 0xff0, 0x55, 0b110][..])).prop_map(|(block, mask)| Cast::Lanes { block, mask }),
        2 => Just(Cast::FirstLanesOfEachWarp { mask: 0x3f }),
    ]
}

fn mask() -> impl Strategy<Value = u32> {
    select(&[u32::MAX, u32::MAX, 0b11, 0b110, 0b101, 0xffff, 0xffff_fffe][..])
}

fn space() -> impl Strategy<Value = &'static str> {
    select(&["global", "shared"][..])
}

fn scope() -> impl Strategy<Value = &'static str> {
    select(&["cta", "cluster", "gpu", "gpu", "gpu", "sys"][..])
}

/// Loaded values end up in `%sum`, so that every read is used.
fn access(opcode: &str, space: &str, size: u32, index: &str, start: u32) -> String {
    let (ty, value) = match size {
        1 => ("u8", "%v"),
        2 => ("u16", "%v"),
        4 => ("u32", "%v"),
        8 => ("u64", "%wide"),
        _ => ("v4.u32", "{%v, %x, %y, %z}"),
    };
    let (name, qualifiers) = opcode.split_once('.').unwrap_or((opcode, "weak"));
    let operation = match name {
        "ld" => format!("ld.{qualifiers}.{space}.{ty} {value}, [%a+{start}]"),
        "st" => format!("st.{qualifiers}.{space}.{ty} [%a+{start}], {value}"),
        "red" => format!("red.{qualifiers}.{space}.add.{ty} [%a+{start}], {value}"),
        "cas" => format!("atom.{qualifiers}.{space}.cas.b32 %v, [%a+{start}], 0, 1"),
        _ => format!("atom.{qualifiers}.{space}.add.{ty} {value}, [%a+{start}], {value}"),
    };
    format!(
        "mad.wide.u32 %a, {index}, {size}, %{space}; @%p {operation}; \
         cvt.u32.u64 %t, %wide; add.u32 %sum, %sum, %t; add.u32 %sum, %sum, %v;"
    )
}

fn index() -> impl Strategy<Value = &'static str> {
    const RARE: &[&str] =
        &["%neighbour", "%slipping", "%block", "%warp", "%half", "%double", "%column", "%round"];
    prop_oneof![3 => Just("0"), 3 => Just("%thread"), 1 => Just("%id"), 4 => select(RARE)]
}

fn data_access() -> impl Strategy<Value = String> {
    let opcode = select(&["ld", "st"][..]);
    let size = select(&[1, 2, 4, 4, 4, 4, 8, 16][..]);
    let value = select(&["", "", "mov.u32 %v, 1; ", "mov.u32 %v, %block; "][..]);
    (opcode, space(), size, index(), 0..24u32, value).prop_map(
        |(opcode, space, size, index, offset, value)| {
            let size = if matches!(index, "%id" | "%column") { size.min(4) } else { size };
            value.to_owned() + &access(opcode, space, size, index, DATA + offset / size * size)
        },
    )
}

/// Each warp takes one cell of several lines, which no other thread has unless sizes or starts differ.
fn scatter() -> impl Strategy<Value = Vec<String>> {
    let slip = select(&[(0, 1), (0, 1), (0, 1), (0, 1), (0, 1), (4, 1), (0, 2)][..]);
    let accesses = prop::collection::vec((select(&["ld", "st"][..]), slip), 1..4);
    let shape = select(&[(4, 0x3f), (4, 0x3f), (2, 0x3f), (1, 0xf_ffff), (2, 0xf_ffff)][..]);
    (shape, select(&["%global", "%counts"][..]), accesses).prop_map(
        |((size, mask), buffer, accesses)| {
            let lines = accesses.into_iter().map(|(opcode, (start, divisor))| {
                let size = u32::div_ceil(size, divisor);
                access(opcode, "global", size, "%scattered", DATA + 32 + start)
                    .replace("%global", buffer)
            });
            [in_mask(mask)].into_iter().chain(lines).collect()
        },
    )
}

/// Each thread keeps to its own element of shared memory, until one strays in a late block. So the
/// blocks before it leave a proof that does not hold for it.
fn late_slip() -> impl Strategy<Value = Vec<String>> {
    let index = select(&["%thread", "%thread", "%slipping"][..]);
    let accesses = prop::collection::vec((select(&["ld", "st"][..]), index), 1..5);
    (select(&[1, 4, 4][..]), accesses).prop_map(|(size, accesses)| {
        let lines =
            accesses.iter().map(|(opcode, index)| access(opcode, "shared", size, index, DATA));
        ["bar.sync 0;".into(), in_mask(u32::MAX)].into_iter().chain(lines).collect()
    })
}

/// Each thread has a run of small elements, with an instruction for each. Runs of nine overlap.
fn records() -> impl Strategy<Value = Vec<String>> {
    const OPCODES: &[&[&str]] = &[&["st"], &["ld", "st"]];
    (select(&[1, 2][..]), 3..10u32, select(OPCODES)).prop_map(|(size, length, opcodes)| {
        let fields =
            (0..length).flat_map(|field| opcodes.iter().map(move |opcode| (field, opcode)));
        let lines = fields.map(|(field, opcode)| {
            access(opcode, "global", size, "%record", DATA - 64 + field * size)
                .replace("%global", "%counts")
        });
        [in_mask(0xff)].into_iter().chain(lines).collect()
    })
}

/// Several sites in every block go to a few words, so that later blocks meet cells full of orphans.
fn histogram(repertoire: Repertoire) -> impl Strategy<Value = Vec<String>> {
    const OPCODES: &[&str] = &["ld", "st", "ld", "st", "red.relaxed.gpu", "red.relaxed.cta"];
    let opcodes = if repertoire >= Repertoire::Reductions { OPCODES } else { &OPCODES[..2] };
    let value = select(&["", "mov.u32 %v, 1; ", "mov.u32 %v, 1; ", "mov.u32 %v, %block; "][..]);
    let index = select(&["0", "%thread", "%neighbour", "%half", "%slipping"][..]);
    let accesses = prop::collection::vec((select(opcodes), index, value), 2..7);
    (select(&[1, 0b111][..]), accesses).prop_map(|(mask, accesses)| {
        let lines = accesses.into_iter().map(|(opcode, index, value)| {
            value.to_owned() + &access(opcode, "global", 4, index, DATA + 16)
        });
        [in_mask(mask)].into_iter().chain(lines).collect()
    })
}

/// Strong accesses that order nothing else. Those to `%counts` often have that buffer to themselves.
fn relaxed_access(repertoire: Repertoire) -> impl Strategy<Value = String> {
    const OPCODES: &[&str] =
        &["red.relaxed", "red.relaxed", "atom.relaxed", "atom.relaxed", "ld.relaxed", "st.relaxed"];
    let opcodes = if repertoire == Repertoire::Reductions { &OPCODES[..1] } else { OPCODES };
    let scope = prop_oneof![5 => Just("gpu"), 1 => scope()];
    let size = prop_oneof![15 => Just(4), 1 => Just(8)];
    (select(opcodes), scope, space(), size, index(), any::<bool>()).prop_map(
        |(opcode, scope, space, size, index, is_apart)| {
            let index = if size == 8 && index == "%column" { "%thread" } else { index };
            let text = access(&format!("{opcode}.{scope}"), space, size, index, DATA);
            if is_apart { text.replace("%global", "%counts") } else { text }
        },
    )
}

/// A crowd takes one or more locks in turn, with or without the fences that they need.
fn critical_section() -> impl Strategy<Value = String> {
    let fence = || prop_oneof![6 => Just("fence.acq_rel.gpu;"), 1 => Just(""), 1 => Just("fence.acq_rel.cta;")];
    let lock = select(&["0", "0", "%warp", "%half"][..]);
    const CASTS: &[Cast] =
        &[Cast::FirstLanesOfEachWarp { mask: 1 }, Cast::Lanes { block: 1, mask: 0b101 }];
    (select(CASTS), lock, fence(), data_access(), data_access(), fence()).prop_map(|(cast, lock, acquire, one, other, release)| {
        format!(
            "{{ .reg .pred %busy; .reg .b64 %lock; {} @!%p bra done; mad.wide.u32 %lock, {lock}, 4, %global;
take: atom.relaxed.gpu.global.cas.b32 %t, [%lock+{LOCKS}], 0, 1; setp.ne.u32 %busy, %t, 0; @%busy bra take;
{acquire}
{one}
{other}
{release}
red.relaxed.gpu.global.and.b32 [%lock+{LOCKS}], 0;
done: }}",
            cast.test()
        )
    })
}

fn flag_access(opcodes: &'static [&'static str]) -> impl Strategy<Value = String> {
    let size = prop_oneof![15 => Just(4), 1 => Just(8)];
    let start = select(&[FLAGS, FLAGS, FLAGS, FLAGS + 8, DATA][..]);
    (select(opcodes), scope(), space(), size, start).prop_map(
        |(opcode, scope, space, size, start)| {
            let size = if opcode.starts_with("cas") { 4 } else { size };
            let scoped =
                if opcode.contains('.') { format!("{opcode}.{scope}") } else { opcode.into() };
            access(&scoped, space, size, "0", start)
        },
    )
}

fn fence() -> impl Strategy<Value = String> {
    let order = select(&["sc", "acq_rel", "acq_rel", "acquire", "release"][..]);
    (order, scope()).prop_map(|(order, scope)| format!("@%p fence.{order}.{scope};"))
}

/// What one cast does in a row: any part of taking a flag, using data and passing the flag on.
fn turn() -> impl Strategy<Value = Vec<String>> {
    const READS: &[&str] = &[
        "ld.relaxed",
        "ld.acquire",
        "ld.acquire",
        "atom.relaxed",
        "atom.acq_rel",
        "cas.acquire",
        "ld",
    ];
    const WRITES: &[&str] = &[
        "st.relaxed",
        "st.release",
        "st.release",
        "atom.relaxed",
        "atom.release",
        "red.relaxed",
        "red.release",
        "cas.relaxed",
        "st",
    ];
    let maybe = |chance, step: BoxedStrategy<String>| prop::option::weighted(chance, step);
    let steps = [
        maybe(0.5, flag_access(READS).boxed()),
        maybe(0.3, fence().boxed()),
        maybe(0.8, data_access().boxed()),
        maybe(0.3, fence().boxed()),
        maybe(0.5, flag_access(WRITES).boxed()),
    ];
    (cast().boxed(), steps).prop_map(|(cast, steps)| {
        [cast.test()].into_iter().chain(steps.into_iter().flatten()).collect()
    })
}

#[derive(Clone, Debug)]
enum Step {
    Lines(Vec<String>),
    NamedBarrier { first: u32, second: u32, first_waits: bool },
}

fn step(repertoire: Repertoire) -> impl Strategy<Value = Step> {
    let line = |text: String| Step::Lines(vec![text]);
    let named = (0..3u32, 1..3u32, any::<bool>()).prop_map(|(first, gap, first_waits)| {
        Step::NamedBarrier { first, second: (first + gap) % 3, first_waits }
    });
    let by_cast = |access: BoxedStrategy<String>, mask| {
        let cast = prop_oneof![4 => cast(), 1 => Just(Cast::FirstLanesOfEachWarp { mask })];
        (cast, access).prop_map(|(cast, access)| Step::Lines(vec![cast.test(), access])).boxed()
    };
    let warp_barrier = move |mask| line(format!("{} @%p bar.warp.sync {mask};", in_mask(mask)));
    let steps = [
        (Repertoire::BlockBarriers, 10, by_cast(data_access().boxed(), u32::MAX)),
        (Repertoire::BlockBarriers, 1, scatter().prop_map(Step::Lines).boxed()),
        (Repertoire::BlockBarriers, 1, late_slip().prop_map(Step::Lines).boxed()),
        (Repertoire::BlockBarriers, 1, records().prop_map(Step::Lines).boxed()),
        (Repertoire::BlockBarriers, 1, histogram(repertoire).prop_map(Step::Lines).boxed()),
        (Repertoire::BlockBarriers, 5, Just(line("bar.sync 0;".into())).boxed()),
        (
            Repertoire::BlockBarriers,
            1,
            Just(line("setp.eq.u32 %p, %thread, 1; @%p exit;".into())).boxed(),
        ),
        (Repertoire::Reductions, 6, by_cast(relaxed_access(repertoire).boxed(), 0b111)),
        (Repertoire::WarpBarriers, 7, mask().prop_map(warp_barrier).boxed()),
        (Repertoire::NamedBarriers, 7, named.boxed()),
        (Repertoire::Releases, 36, turn().prop_map(Step::Lines).boxed()),
        (Repertoire::Releases, 4, critical_section().prop_map(line).boxed()),
    ];
    let allowed = steps.into_iter().filter(|(needs, ..)| *needs <= repertoire);
    Union::new_weighted(allowed.map(|(_, weight, step)| (weight, step)).collect())
}

/// The PTX of a kernel whose parameters are two buffers of [`BYTES`] and a word for each thread.
pub fn kernel() -> impl Strategy<Value = String> {
    use Repertoire::*;
    const PLAINER: &[Repertoire] =
        &[BlockBarriers, Reductions, StrongReads, WarpBarriers, NamedBarriers];
    let repertoire = prop_oneof![Just(Releases), select(PLAINER)];
    let steps =
        repertoire.prop_flat_map(|repertoire| prop::collection::vec(step(repertoire), 2..15));
    (steps, 1..3u32).prop_map(|(steps, rounds)| {
        let (mut body, mut runs_ahead) = (String::new(), false);
        for (id, step) in (1..).zip(steps) {
            let text = match step {
                Step::Lines(lines) => lines.join("\n"),
                Step::NamedBarrier { first, second, first_waits } => {
                    runs_ahead |= !first_waits;
                    let opcode = if first_waits { "sync" } else { "arrive" };
                    format!(
                        "setp.eq.u32 %p, %warp, {first}; @%p barrier.{opcode} {id}, 64; \
                         setp.eq.u32 %p, %warp, {second}; @%p barrier.sync {id}, 64;"
                    )
                }
            };
            writeln!(body, "{text}").unwrap();
        }
        // A warp must not arrive twice at a barrier before its partner has come.
        let end_of_round = if runs_ahead { "bar.sync 0;" } else { "" };
        format!(
            ".version 8.7
.target sm_90
.address_size 64
.visible .entry random(.param .u64 memory, .param .u64 counts, .param .u64 sums) {{
.shared .align 16 .b8 tile[{BYTES}];
.reg .pred %p; .reg .b64 %a, %global, %counts, %shared, %wide;
.reg .b32 %thread, %block, %id, %warp, %neighbour, %half, %double, %column, %scattered, %slipping, %record;
.reg .b32 %round, %sum, %t, %v, %x, %y, %z;
ld.param.u64 %global, [memory]; cvta.to.global.u64 %global, %global; mov.u64 %shared, tile;
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %id, %block, {THREADS}, %thread;
shr.u32 %warp, %thread, 5; xor.b32 %neighbour, %thread, 1; shr.u32 %half, %thread, 1;
shl.b32 %double, %thread, 1; and.b32 %column, %thread, 15; mad.lo.u32 %column, %column, 32, %warp;
mad.lo.u32 %column, %block, 3, %column; ld.param.u64 %counts, [counts]; cvta.to.global.u64 %counts, %counts;
mad.lo.u32 %scattered, %block, 3, %warp; mad.lo.u32 %scattered, %laneid, 40, %scattered;
setp.eq.u32 %p, %id, {STRAY}; selp.u32 %slipping, 0, %thread, %p;
mad.lo.u32 %record, %block, 3, %warp; mad.lo.u32 %record, %record, 8, %laneid; shl.b32 %record, %record, 3;
mov.u32 %round, 0; mov.u32 %sum, 0; mov.u32 %v, %id; mov.u64 %wide, 0;
again:
{body}{end_of_round}
add.u32 %round, %round, 1; setp.lt.u32 %p, %round, {rounds}; @%p bra again;
ld.param.u64 %a, [sums]; mad.wide.u32 %a, %id, 4, %a; st.u32 [%a], %sum;
}}
"
        )
    })
}
