//! The two things that lane loops need and safe Rust cannot say: turning a row into a mask with
//! one instruction, and calling code that was compiled for a processor chosen at run time.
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
pub fn with_vectors(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has both features.
        return unsafe { avx2::call(work) };
    }
    work();
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::{LaneMask, LaneOp, Registers};

    /// Made only where [`is_available`].
    pub struct Avx2<Op>(pub(super) Op);

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    #[target_feature(enable = "avx2,fma")]
    fn run(op: &impl LaneOp, registers: &mut Registers, lanes: LaneMask) {
        op.run(registers, lanes);
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn call(work: impl FnOnce()) {
        work();
    }

    impl<Op: LaneOp> LaneOp for Avx2<Op> {
        fn run(&self, registers: &mut Registers, lanes: LaneMask) {
            // SAFETY: `self` exists, so the processor has both features.
            unsafe { run(&self.0, registers, lanes) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
