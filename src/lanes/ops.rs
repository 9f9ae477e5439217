//! Turns a function on one lane's values into an operation on a warp's registers.
//!
//! `map1` to `map4` compile a vector loop for each closure, and run it in inactive lanes too, so
//! the closure must not panic on any bits. [`per_lane`] is one shared scalar loop for rare forms.

use std::marker::PhantomData;

use super::{LaneMask, Registers, Row, Slot, Value, WARP_SIZE, simd};

/// An instruction that reads and writes registers and does nothing else.
pub trait LaneOp: Send + Sync + 'static {
    fn run(&self, registers: &mut Registers, lanes: LaneMask);

    /// The same, with arguments that all travel in the host's registers.
    fn run_on(&self, rows: &mut [Row], constants: &[Row], lanes: LaneMask) {
        self.run(&mut Registers { rows, constants }, lanes);
    }
}

pub type Compute = Box<dyn LaneOp>;

#[inline(always)]
fn evaluate<R: Value>(value: impl Fn(usize) -> R) -> [Row; 2] {
    let [mut low, mut high] = [Row::ZERO; 2];
    for lane in 0..WARP_SIZE {
        let bits = value(lane).to_bits();
        low[lane] = bits as u32;
        high[lane] = (bits >> 32) as u32;
    }
    [low, high]
}

struct Map<R, F> {
    to: Slot,
    rows: F,
    result: PhantomData<fn() -> R>,
}

impl<R: Value, F: Fn(&Registers) -> [Row; 2] + Send + Sync + 'static> LaneOp for Map<R, F> {
    #[inline(always)]
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        let rows = (self.rows)(registers);
        if R::WIDE {
            registers.write_pair(self.to, lanes, &rows);
        } else {
            registers.write_row(self.to, lanes, &rows[0]);
        }
    }
}

fn map<R: Value, F>(to: Slot, rows: F) -> Compute
where
    F: Fn(&Registers) -> [Row; 2] + Send + Sync + 'static,
{
    simd::accelerated(Map::<R, F> { to, rows, result: PhantomData })
}

pub fn map1<A: Value, R: Value>(
    to: Slot,
    [a]: [Slot; 1],
    f: impl Fn(A) -> R + Send + Sync + 'static,
) -> Compute {
    map::<R, _>(
        to,
        #[inline(always)]
        move |registers| {
            let a = registers.reader(a);
            evaluate(
                #[inline(always)]
                |lane| f(a(lane)),
            )
        },
    )
}

pub fn map2<A: Value, B: Value, R: Value>(
    to: Slot,
    [a, b]: [Slot; 2],
    f: impl Fn(A, B) -> R + Send + Sync + 'static,
) -> Compute {
    map::<R, _>(
        to,
        #[inline(always)]
        move |registers| {
            let (a, b) = (registers.reader(a), registers.reader(b));
            evaluate(
                #[inline(always)]
                |lane| f(a(lane), b(lane)),
            )
        },
    )
}

pub fn map3<A: Value, B: Value, C: Value, R: Value>(
    to: Slot,
    [a, b, c]: [Slot; 3],
    f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Compute {
    map::<R, _>(
        to,
        #[inline(always)]
        move |registers| {
            let (a, b, c) = (registers.reader(a), registers.reader(b), registers.reader(c));
            evaluate(
                #[inline(always)]
                |lane| f(a(lane), b(lane), c(lane)),
            )
        },
    )
}

pub fn map4<A: Value, B: Value, C: Value, D: Value, R: Value>(
    to: Slot,
    [a, b, c, d]: [Slot; 4],
    f: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Compute {
    map::<R, _>(
        to,
        #[inline(always)]
        move |registers| {
            let (a, b) = (registers.reader(a), registers.reader(b));
            let (c, d) = (registers.reader(c), registers.reader(d));
            evaluate(
                #[inline(always)]
                |lane| f(a(lane), b(lane), c(lane), d(lane)),
            )
        },
    )
}

struct MapRows<const N: usize, F> {
    to: [Slot; N],
    rows: F,
}

impl<const N: usize, F> LaneOp for MapRows<N, F>
where
    F: Fn(&Registers) -> [Row; N] + Send + Sync + 'static,
{
    #[inline(always)]
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        let rows = (self.rows)(registers);
        for (&to, row) in self.to.iter().zip(&rows) {
            registers.write_row(to, lanes, row);
        }
    }
}

/// For several destinations. All rows are computed before the first is written, and `rows` must
/// be `#[inline(always)]`.
pub fn map_rows<const N: usize>(
    to: [Slot; N],
    rows: impl Fn(&Registers) -> [Row; N] + Send + Sync + 'static,
) -> Compute {
    simd::accelerated(MapRows { to, rows })
}

/// A register whose width is known only once an instruction is decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub slot: Slot,
    /// Whether it takes two rows.
    pub wide: bool,
}

impl Register {
    #[inline]
    pub fn get(self, registers: &Registers, lane: usize) -> u64 {
        if self.wide {
            registers.get(self.slot, lane)
        } else {
            registers.get::<u32>(self.slot, lane).into()
        }
    }

    #[inline]
    pub fn set(self, registers: &mut Registers, lane: usize, bits: u64) {
        if self.wide {
            registers.set(self.slot, lane, bits);
        } else {
            registers.set(self.slot, lane, bits as u32);
        }
    }
}

struct PerLane<const IN: usize, const OUT: usize> {
    to: [Register; OUT],
    from: [Register; IN],
    f: Box<dyn Fn([u64; IN]) -> [u64; OUT] + Send + Sync>,
}

impl<const IN: usize, const OUT: usize> LaneOp for PerLane<IN, OUT> {
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        for lane in lanes.iter() {
            let results = (self.f)(self.from.map(|from| from.get(registers, lane)));
            for (to, bits) in self.to.iter().zip(results) {
                to.set(registers, lane, bits);
            }
        }
    }
}

/// Runs `f` on the raw bits of each active lane.
pub fn per_lane<const IN: usize, const OUT: usize>(
    to: [Register; OUT],
    from: [Register; IN],
    f: impl Fn([u64; IN]) -> [u64; OUT] + Send + Sync + 'static,
) -> Compute {
    Box::new(PerLane { to, from, f: Box::new(f) })
}
