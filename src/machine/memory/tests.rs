//! Holds the row-at-a-time paths to a plain list of bytes.

use super::{Footprint, PAGE_BYTES, Paged};
use crate::lanes::{LaneMask, Row, with_vectors};
use crate::machine::event::Pattern;

/// `None` is a byte that nothing wrote.
type Plain = Vec<Option<u8>>;

fn some_lanes(dice: &mut fastrand::Rng) -> LaneMask {
    let run = LaneMask::below(dice.usize(17..=32)) - LaneMask::below(dice.usize(..16));
    let sparse = LaneMask(dice.u32(..) & dice.u32(..) & dice.u32(..) | 1 << dice.u32(..32));
    [LaneMask::ALL, LaneMask::ALL, run, sparse][dice.usize(..4)]
}

/// Rows, broadcasts, strides, tiles and noise, often across the edge of a page.
fn some_offsets(dice: &mut fastrand::Rng, bytes: u32, size: u32) -> Row {
    let (count, shape) = (bytes / size, dice.u32(..7));
    let start = [0, PAGE_BYTES / size - dice.u32(..40), dice.u32(..count)][dice.usize(..3)];
    Row::from_fn(|lane| {
        let lane = lane as u32;
        let tile = lane / 8 * 18 + lane % 8;
        let steps = [0, lane, lane, 2 * lane, tile, dice.u32(..20), dice.u32(..count)];
        (start + steps[shape as usize]) % count * size
    })
}

fn byte_of(rows: &[Row], lane: usize, at: usize) -> u8 {
    rows[at / 4][lane].to_le_bytes()[at % 4]
}

fn check_load(paged: &Paged, plain: &Plain, footprint: Footprint, rows: &mut [Row]) {
    let is_unsure = with_vectors(|| paged.load(footprint, rows));
    let mut is_undefined = false;
    for lane in footprint.lanes.iter() {
        let own = &plain[footprint.offsets[lane] as usize..][..footprint.size as usize];
        is_undefined |= own.contains(&None);
        for at in 0..4 * rows.len() {
            assert_eq!(byte_of(rows, lane, at), own.get(at).copied().flatten().unwrap_or(0));
        }
    }
    assert_eq!(is_unsure && paged.any_undefined(footprint), is_undefined);
}

fn check_store(paged: &mut Paged, plain: &mut Plain, footprint: Footprint, rows: &[Row]) {
    let has_changed = with_vectors(|| paged.store(footprint, rows));
    let places = footprint.lanes.iter().flat_map(|lane| {
        (0..footprint.size as usize)
            .map(move |at| (lane, at, footprint.offsets[lane] as usize + at))
    });
    let places: Vec<_> = places.map(|(lane, at, byte)| (lane, at, byte, plain[byte])).collect();
    for &(lane, at, byte, _) in &places {
        plain[byte] = Some(byte_of(rows, lane, at));
    }
    assert_eq!(has_changed, places.iter().any(|&(.., byte, old)| old.or(Some(0)) != plain[byte]));
}

#[test]
fn warps_read_what_a_list_of_bytes_would_hold() {
    let mut dice = fastrand::Rng::with_seed(3);
    for bytes in [1312, 2 * PAGE_BYTES + 96].repeat(4) {
        let (mut paged, mut plain) = (Paged::new(bytes), vec![None; bytes as usize]);
        for _ in 0..1500 {
            let (size, lanes) = (1 << dice.u32(..6), some_lanes(&mut dice));
            let offsets = &some_offsets(&mut dice, bytes, size);
            let footprint =
                Footprint { lanes, offsets, size, pattern: Pattern::of(offsets, lanes, size) };
            let mut rows = vec![Row::ZERO; size.div_ceil(4) as usize];
            rows.fill_with(|| Row::from_fn(|_| dice.u32(..)));
            // The second time changes nothing, even where lanes overwrite each other.
            for _ in 0..[2, 0, 0, 0][dice.usize(..4)] {
                check_store(&mut paged, &mut plain, footprint, &rows);
            }
            check_load(&paged, &plain, footprint, &mut rows);
            if dice.u32(..200) == 0 {
                paged.recycle();
                plain.fill(None);
            }
        }
    }
}
