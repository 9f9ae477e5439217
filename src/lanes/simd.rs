//! What lane loops need and safe Rust cannot say: turning a row into a mask with one instruction,
//! gathering, and calling code that was compiled for a processor chosen at run time.
#![allow(unsafe_code)]

use super::{Compute, LaneMask, LaneOp, Registers, Row};

#[cfg(any(test, not(target_arch = "x86_64")))]
fn portable_nonzero(row: &Row) -> LaneMask {
    LaneMask(row.iter().rev().fold(0, |mask, &word| mask << 1 | u32::from(word != 0)))
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn nonzero(row: &Row) -> LaneMask {
    portable_nonzero(row)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn nonzero(row: &Row) -> LaneMask {
    use std::arch::x86_64::*;
    let [a, b, c, d, e, f, g, h]: [__m128i; 8] = bytemuck::cast(row.0);
    // SAFETY: every x86-64 processor has SSE2, and none of these touches memory.
    let zeros = |a, b, c, d| unsafe {
        // Packing saturates, so only a zero word becomes a zero byte.
        let bytes = _mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d));
        _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())) as u32
    };
    LaneMask(!(zeros(a, b, c, d) | zeros(e, f, g, h) << 16))
}

/// Boxes `op`, compiled for AVX2 and FMA where this processor has them. Its `run` must be
/// `#[inline(always)]` for that to reach its loop.
pub fn accelerated(op: impl LaneOp) -> Compute {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        return Box::new(avx2::Avx2(op));
    }
    Box::new(op)
}

/// Runs `work` likewise, for loops that are long enough to pay for choosing each time.
#[inline(always)]
pub fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::call(work) };
    }
    work()
}

/// What the words of some lanes have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub lowest: u32,
    pub highest: u32,
    /// The `or` of them all.
    pub bits: u32,
}

#[inline(never)]
fn portable_spread(row: &Row, lanes: LaneMask) -> Spread {
    let nothing = Spread { lowest: u32::MAX, highest: 0, bits: 0 };
    lanes.iter().map(|lane| row[lane]).fold(nothing, |Spread { lowest, highest, bits }, word| {
        Spread { lowest: lowest.min(word), highest: highest.max(word), bits: bits | word }
    })
}

#[inline(always)]
pub fn spread(row: &Row, lanes: LaneMask) -> Spread {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::spread(row, lanes) };
    }
    portable_spread(row, lanes)
}

#[inline(never)]
fn portable_gather(words: &[u32], indices: &Row) -> Row {
    let last = words.len().saturating_sub(1);
    Row::from_fn(|lane| words.get(last.min(indices[lane] as usize)).copied().unwrap_or(0))
}

/// Each lane's word. An index past the end gives the last.
#[inline(always)]
pub fn gather(words: &[u32], indices: &Row) -> Row {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() && (1..1 << 29).contains(&words.len()) {
        // SAFETY: the processor has the features, and the length is as required.
        return unsafe { avx2::gather(words, indices) };
    }
    portable_gather(words, indices)
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::sync::LazyLock;

    use super::{LaneMask, LaneOp, Registers, Row, Spread};

    /// Made only where [`is_available`].
    pub struct Avx2<Op>(pub(super) Op);

    #[inline(always)]
    pub fn is_available() -> bool {
        static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
            use std::is_x86_feature_detected as has;
            has!("avx2")
                && has!("fma")
                && has!("bmi1")
                && has!("bmi2")
                && has!("lzcnt")
                && has!("popcnt")
        });
        *IS_AVAILABLE
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    pub fn call<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[target_feature(enable = "avx2,fma")]
    fn run(op: &impl LaneOp, registers: &mut Registers, lanes: LaneMask) {
        op.run(registers, lanes);
    }

    impl<Op: LaneOp> LaneOp for Avx2<Op> {
        fn run(&self, registers: &mut Registers, lanes: LaneMask) {
            // SAFETY: `self` exists, so the processor has both features.
            unsafe { run(&self.0, registers, lanes) }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn spread(row: &Row, lanes: LaneMask) -> Spread {
        let words: [__m256i; 4] = bytemuck::cast(row.0);
        let chosen: [__m256i; 4] = bytemuck::cast(Row::selector(lanes).0);
        let [mut inverse, mut highest, mut bits] = [_mm256_setzero_si256(); 3];
        for group in 0..4 {
            let own = _mm256_and_si256(words[group], chosen[group]);
            inverse = _mm256_max_epu32(inverse, _mm256_andnot_si256(words[group], chosen[group]));
            highest = _mm256_max_epu32(highest, own);
            bits = _mm256_or_si256(bits, own);
        }
        // Both maxima are folded at once, the inverse's in the even words.
        let both = _mm256_max_epu32(
            _mm256_unpacklo_epi32(inverse, highest),
            _mm256_unpackhi_epi32(inverse, highest),
        );
        let both = _mm_max_epu32(_mm256_castsi256_si128(both), _mm256_extracti128_si256::<1>(both));
        let both = _mm_cvtsi128_si64(_mm_max_epu32(both, _mm_unpackhi_epi64(both, both)));
        let bits = _mm_or_si128(_mm256_castsi256_si128(bits), _mm256_extracti128_si256::<1>(bits));
        let bits = _mm_cvtsi128_si64(_mm_or_si128(bits, _mm_unpackhi_epi64(bits, bits)));
        Spread {
            lowest: !both as u32,
            highest: (both >> 32) as u32,
            bits: (bits | bits >> 32) as u32,
        }
    }

    /// Eight lanes usually read within eight words, and then a load and a permutation beat a gather.
    ///
    /// # Safety
    /// `words` has from 1 to 2^29 elements.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn gather(words: &[u32], indices: &Row) -> Row {
        let mut groups: [__m256i; 4] = bytemuck::cast(indices.0);
        for (at, group) in groups.iter_mut().enumerate() {
            let first = indices[8 * at];
            let distances = _mm256_sub_epi32(*group, _mm256_set1_epi32(first as i32));
            let window = words.get(first as usize..).and_then(<[u32]>::first_chunk::<8>);
            *group = match window {
                Some(&window) if _mm256_testz_si256(distances, _mm256_set1_epi32(!7)) == 1 => {
                    _mm256_permutevar8x32_epi32(bytemuck::cast(window), distances)
                }
                _ => {
                    let inside =
                        _mm256_min_epu32(*group, _mm256_set1_epi32(words.len() as i32 - 1));
                    // SAFETY: every index is that of an element.
                    unsafe { _mm256_i32gather_epi32::<4>(words.as_ptr().cast(), inside) }
                }
            };
        }
        Row(bytemuck::cast(groups))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreads_match_the_portable_loop() {
        let mut dice = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let row = Row::from_fn(|_| dice.u32(..) >> dice.u32(..32));
            let lanes = LaneMask(dice.u32(..) & dice.u32(..) << dice.u32(..32));
            assert_eq!(spread(&row, lanes), portable_spread(&row, lanes));
        }
    }

    #[test]
    fn gathers_match_the_portable_loop() {
        let mut dice = fastrand::Rng::with_seed(1);
        for length in [0, 1, 7, 8, 9, 40, 1000] {
            let words: Vec<u32> = (0..length).map(|_| dice.u32(..)).collect();
            for spread in [1, 8, 9, 50, u32::MAX].repeat(20) {
                let start = dice.u32(..length + 4);
                let indices = Row::from_fn(|_| start.wrapping_add(dice.u32(..spread)));
                assert_eq!(gather(&words, &indices), portable_gather(&words, &indices));
            }
        }
    }

    #[test]
    fn masks_match_the_portable_loop() {
        for lane in 0..32 {
            for bit in 0..32 {
                let one = Row::from_fn(|at| u32::from(at == lane) << bit);
                let others = Row::from_fn(|at| u32::from(at != lane) << bit);
                assert_eq!(nonzero(&one), LaneMask::only(lane));
                assert_eq!(nonzero(&others), portable_nonzero(&others));
            }
        }
    }
}
