//! What shuffles, votes, matches and reductions compute, once their lanes have met.

use super::Executor;
use super::atomic::combine;
use crate::alu::float::Format;
use crate::lanes::{LaneMask, Row, gather, with_vectors};
use crate::program::{Collective, CollectiveOperation, ShuffleMode, Tally};
use crate::ptx::Space;

/// The lanes that came to a meeting through one instruction.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub collective: &'a Collective,
    pub lanes: LaneMask,
}

impl Executor<'_> {
    pub(super) fn exchange(&mut self, parts: &[Part]) {
        with_vectors(
            #[inline(always)]
            || self.exchange_rows(parts),
        );
    }

    #[inline(always)]
    fn exchange_rows(&mut self, parts: &[Part]) {
        let operation = parts[0].collective.operation;
        if operation == CollectiveOperation::WarpBarrier {
            let present = parts.iter().fold(LaneMask::NONE, |lanes, part| lanes | part.lanes);
            self.warp.phase += u32::from(present.contains(self.warp.live));
            return;
        }
        // Lanes that are not present keep a zero here, which is what a shuffle reads from them.
        let (mut inputs, mut present) = ([Row::ZERO; 3], LaneMask::NONE);
        for &Part { collective, lanes } in parts {
            for (input, &slot) in inputs.iter_mut().zip(&collective.inputs) {
                input.assign(lanes, self.row(slot));
            }
            if collective.negated {
                inputs[0].assign(lanes, &Row::from_mask(!inputs[0].nonzero()));
            }
            present |= lanes;
        }
        if self.warp.marks.any() || self.grid.interests.definedness && present != LaneMask::ALL {
            self.propagate_exchange(parts, &inputs, present);
        }
        let (values, predicate) = results(operation, &inputs, present);
        for &Part { collective, lanes } in parts {
            if let Some(to) = collective.to {
                self.write(to, lanes, &values);
            }
            if let Some(to) = collective.to_predicate {
                self.write(to, lanes, &Row::from_mask(predicate));
            }
        }
    }
}

#[inline(always)]
fn results(
    operation: CollectiveOperation,
    [a, b, c]: &[Row; 3],
    present: LaneMask,
) -> (Row, LaneMask) {
    let for_all = |value: u32| (Row::splat(value), LaneMask::NONE);
    let alike = |lane: usize| {
        present - Row::from_fn(|other| a[other] ^ a[lane] | b[other] ^ b[lane]).nonzero()
    };
    let values = present.iter().map(|lane| a[lane]);
    match operation {
        CollectiveOperation::WarpBarrier => for_all(0),
        CollectiveOperation::Shuffle(mode) => {
            let (sources, in_range) = shuffle_sources(mode, b, c);
            let mut values = Row::ZERO;
            gather(&a[..], &sources, 0..5, &mut values);
            (values, in_range)
        }
        CollectiveOperation::Vote(tally) => {
            let ayes = a.nonzero();
            for_all(match tally {
                Tally::All => (ayes == present).into(),
                Tally::Any => (!ayes.is_empty()).into(),
                Tally::Uniform => (ayes == present || ayes.is_empty()).into(),
                Tally::Ballot => ayes.0,
                Tally::Count => ayes.count(),
            })
        }
        CollectiveOperation::MatchAny => (Row::from_fn(|lane| alike(lane).0), LaneMask::NONE),
        CollectiveOperation::MatchAll if alike(present.first()) == present => {
            (Row::splat(present.0), present)
        }
        CollectiveOperation::MatchAll => for_all(0),
        CollectiveOperation::Reduce(operation, ty) => {
            let step = |total: u32, next: u32| {
                combine(operation, ty, Space::Shared, total.into(), next.into()) as u32
            };
            for_all(values.reduce(step).unwrap_or(0))
        }
        CollectiveOperation::ReduceFloat { max, absolute, keeps_nan } => {
            let format = Format::F32;
            let values = values.map(|value| if absolute { value & !format.sign() } else { value });
            let has_nan = keeps_nan && present.iter().any(|lane| format.is_nan(a[lane]));
            let extreme = values.fold(format.nan(), |best, next| format.extreme(best, next, max));
            for_all(if has_nan { format.nan() } else { extreme })
        }
        CollectiveOperation::Elect => {
            (Row::splat(present.first() as u32), LaneMask::only(present.first()))
        }
    }
}

/// The lane that each lane reads, and the lanes whose source was in range. The others read their own.
#[inline(always)]
pub(super) fn shuffle_sources(mode: ShuffleMode, operands: &Row, clamps: &Row) -> (Row, LaneMask) {
    let segment = |lane: usize| clamps[lane] >> 8 & 31;
    let within =
        |lane: usize, place: u32| lane as u32 & segment(lane) | place & 31 & !segment(lane);
    let sources = match mode {
        ShuffleMode::Up => Row::from_fn(|lane| (lane as u32).wrapping_sub(operands[lane] & 31)),
        ShuffleMode::Down => Row::from_fn(|lane| lane as u32 + (operands[lane] & 31)),
        ShuffleMode::Butterfly => Row::from_fn(|lane| lane as u32 ^ operands[lane] & 31),
        ShuffleMode::Index => Row::from_fn(|lane| within(lane, operands[lane])),
    };
    let in_range = Row::from_fn(|lane| {
        let excess = sources[lane] as i32 - within(lane, clamps[lane]) as i32;
        u32::from(if mode == ShuffleMode::Up { excess >= 0 } else { excess <= 0 })
    });
    let chosen = Row::from_fn(|lane| if in_range[lane] != 0 { sources[lane] } else { lane as u32 });
    (chosen, in_range.nonzero())
}
