//! Between ranges of bytes and sets that have a bit for each byte.

use std::ops::Range;

/// For each word of a bit set that `bits` reach: its index, and the bits in it.
#[inline(always)]
pub fn bit_masks(bits: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let mut at = bits.start;
    std::iter::from_fn(move || {
        let length = (at < bits.end).then(|| (64 - at % 64).min(bits.end - at))?;
        let found = (at as usize / 64, u64::MAX >> (64 - length) << (at % 64));
        at += length;
        Some(found)
    })
}

/// Adds a stretch for each run of ones in `word`, whose lowest bit stands for `base`.
#[inline]
pub fn add_runs(stretches: &mut Vec<Range<u32>>, base: u32, mut word: u64) {
    while word != 0 {
        let skipped = word.trailing_zeros();
        let (start, end) = (base + skipped, base + skipped + (word >> skipped).trailing_ones());
        match stretches.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => stretches.push(start..end),
        }
        word &= word.wrapping_add(1 << skipped);
    }
}
