//! What lane loops need and safe Rust cannot say: turning a row into a mask with one instruction,
//! gathering, and calling code that was compiled for a processor chosen at run time.
#![allow(unsafe_code)]

use std::ops::Range;

use super::{Compute, LaneMask, LaneOp, Row};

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

/// Which vector instructions there are. Inside [`Self::call`] the compiler knows, so asking is free.
#[derive(Clone, Copy)]
pub struct Vectors {
    has_avx2: bool,
}

impl Vectors {
    pub(super) const BASELINE: Self = Self { has_avx2: false };

    #[inline(always)]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_available() {
            return Self { has_avx2: true };
        }
        Self::BASELINE
    }

    #[inline(always)]
    pub(super) fn has_avx2(self) -> bool {
        cfg!(target_arch = "x86_64") && self.has_avx2
    }

    /// Runs `work` as a function of its own, compiled for these instructions. It must be
    /// `#[inline(always)]` for that to reach its loops.
    #[inline(always)]
    pub fn call<R>(self, work: impl FnOnce(Self) -> R) -> R {
        #[inline(never)]
        fn portably<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors::BASELINE)
        }
        if self.has_avx2() {
            // SAFETY: the processor has the features.
            #[cfg(target_arch = "x86_64")]
            return unsafe { avx2::call(work) };
        }
        portably(work)
    }
}

/// [`Vectors::call`], for work that has no need to ask.
#[inline(always)]
pub fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    Vectors::detect().call(
        #[inline(always)]
        |_| work(),
    )
}

/// Asks for the cache line of a word that will be read soon.
#[inline(always)]
pub fn prefetch(word: &u32) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(word).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = word;
}

#[inline(never)]
fn portable_gather(words: &[u32], keys: &Row, bits: Range<u32>) -> Row {
    let last = words.len().saturating_sub(1);
    let index = |lane: usize| (keys[lane] % (1 << bits.end)) as usize >> bits.start;
    Row::from_fn(|lane| words.get(last.min(index(lane))).copied().unwrap_or(0))
}

/// For each lane, the word whose index is in these bits of its key, which are below bit 29. An index
/// past the end gives the last.
#[inline(always)]
pub fn gather(words: &[u32], keys: &Row, bits: Range<u32>, into: &mut Row) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() && (16..1 << 29).contains(&words.len()) {
        // SAFETY: the processor has the features, and the length is as required.
        *into = unsafe { avx2::gather(words, keys, bits) };
        return;
    }
    *into = portable_gather(words, keys, bits);
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::ops::Range;
    use std::sync::atomic::{AtomicU8, Ordering};

    use super::super::Registers;
    use super::{LaneMask, LaneOp, Row, Vectors};

    /// Made only where [`is_available`].
    pub struct Avx2<Op>(pub(super) Op);

    /// A `LazyLock` would cost a call wherever the compiler does not inline it.
    #[inline(always)]
    pub fn is_available() -> bool {
        const UNKNOWN: u8 = 2;
        static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
        #[cold]
        fn find_out() -> bool {
            use std::is_x86_feature_detected as has;
            let has_vectors = has!("avx2") && has!("fma");
            let has_all =
                has_vectors && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
            ANSWER.store(has_all.into(), Ordering::Relaxed);
            has_all
        }
        let answer = ANSWER.load(Ordering::Relaxed);
        answer == 1 || answer == UNKNOWN && find_out()
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    pub fn call<R>(work: impl FnOnce(Vectors) -> R) -> R {
        work(Vectors { has_avx2: true })
    }

    #[target_feature(enable = "avx2,fma")]
    fn run(op: &impl LaneOp, rows: &mut [Row], constants: &[Row], lanes: LaneMask) {
        op.run(&mut Registers { rows, constants }, lanes);
    }

    impl<Op: LaneOp> LaneOp for Avx2<Op> {
        fn run(&self, registers: &mut Registers, lanes: LaneMask) {
            self.run_on(registers.rows, registers.constants, lanes);
        }

        fn run_on(&self, rows: &mut [Row], constants: &[Row], lanes: LaneMask) {
            // SAFETY: `self` exists, so the processor has both features.
            unsafe { run(&self.0, rows, constants, lanes) }
        }
    }

    /// Eight lanes usually read within sixteen words, and then loads and permutations beat a gather.
    ///
    /// # Safety
    /// `words` has from 16 to 2^29 elements.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn gather(words: &[u32], keys: &Row, bits: Range<u32>) -> Row {
        let (kept, in_order) = ((1 << bits.end) - 1, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        let mut groups: [__m256i; 4] = bytemuck::cast(keys.0);
        let (mut starts, mut distances) = ([0; 4], groups);
        let [mut all, mut disorder] = [_mm256_setzero_si256(); 2];
        for at in 0..4 {
            let masked = _mm256_and_si256(groups[at], _mm256_set1_epi32(kept as i32));
            groups[at] = _mm256_srl_epi32(masked, _mm_cvtsi32_si128(bits.start as i32));
            starts[at] = ((keys[8 * at] & kept) as usize >> bits.start).min(words.len() - 16);
            distances[at] = _mm256_sub_epi32(groups[at], _mm256_set1_epi32(starts[at] as i32));
            all = _mm256_or_si256(all, distances[at]);
            disorder = _mm256_or_si256(disorder, _mm256_xor_si256(distances[at], in_order));
        }
        // SAFETY: sixteen words follow every start.
        let eight = |at: usize, skipped: usize| unsafe {
            _mm256_loadu_ps(words.as_ptr().add(starts[at] + skipped).cast())
        };
        let pick = |at: usize, skipped| _mm256_permutevar8x32_ps(eight(at, skipped), distances[at]);
        if _mm256_testz_si256(disorder, disorder) == 1 {
            return Row(bytemuck::cast([eight(0, 0), eight(1, 0), eight(2, 0), eight(3, 0)]));
        }
        if _mm256_testz_si256(all, all) == 1 {
            let one = |at: usize| _mm256_broadcastss_ps(_mm256_castps256_ps128(eight(at, 0)));
            return Row(bytemuck::cast([one(0), one(1), one(2), one(3)]));
        }
        if _mm256_testz_si256(all, _mm256_set1_epi32(!7)) == 1 {
            return Row(bytemuck::cast([pick(0, 0), pick(1, 0), pick(2, 0), pick(3, 0)]));
        }
        if _mm256_testz_si256(all, _mm256_set1_epi32(!15)) == 1 {
            for (at, group) in groups.iter_mut().enumerate() {
                let is_far = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(distances[at]));
                *group = _mm256_castps_si256(_mm256_blendv_ps(pick(at, 0), pick(at, 8), is_far));
            }
        } else {
            for group in &mut groups {
                let inside = _mm256_min_epu32(*group, _mm256_set1_epi32(words.len() as i32 - 1));
                // SAFETY: every index is that of an element.
                *group = unsafe { _mm256_i32gather_epi32::<4>(words.as_ptr().cast(), inside) };
            }
        }
        Row(bytemuck::cast(groups))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathers_match_the_portable_loop() {
        let mut dice = fastrand::Rng::with_seed(1);
        for length in [0, 1, 15, 16, 17, 40, 1000] {
            let words: Vec<u32> = (0..length).map(|_| dice.u32(..)).collect();
            for (spread, stride) in
                [(1, 0), (1, 4), (32, 0), (64, 0), (68, 0), (u32::MAX, 0)].repeat(20)
            {
                let (start, mut got) = (4 * dice.u32(..length + 4), Row::ZERO);
                let keys = Row::from_fn(|lane| {
                    (start + lane as u32 * stride).wrapping_add(dice.u32(..spread))
                });
                gather(&words, &keys, 2..16, &mut got);
                assert_eq!(got, portable_gather(&words, &keys, 2..16));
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
