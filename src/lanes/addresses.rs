//! The tests that every memory access makes of its row of addresses. They are written for AVX2 by
//! hand, since the compiler's versions of the plain loops spill rows and take twice as long.
#![allow(unsafe_code)]

use super::{LaneMask, Row, Vectors};

impl Vectors {
    /// Whether each of `lanes` holds `start` plus its distance.
    #[inline(always)]
    pub fn follows(self, row: &Row, start: u32, distances: &Row, lanes: LaneMask) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            // SAFETY: the processor has the feature.
            return unsafe { avx2::follows(row, start, distances, lanes) };
        }
        Row::from_fn(|lane| row[lane] ^ start.wrapping_add(distances[lane])).is_zero_in(lanes)
    }

    /// Whether each of `lanes` holds `floor` plus a multiple of `size`, a power of two, up to `room`.
    #[inline(always)]
    pub fn steps_within(self, row: &Row, [floor, room, size]: [u32; 3], lanes: LaneMask) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            // SAFETY: the processor has the feature.
            return unsafe { avx2::steps_within(row, [floor, room, size], lanes) };
        }
        let error = |advance: u32| advance.saturating_sub(room) | advance & (size - 1);
        Row::from_fn(|lane| error(row[lane].wrapping_sub(floor))).is_zero_in(lanes)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{LaneMask, Row};

    type Groups = [__m256i; 4];

    #[inline]
    #[target_feature(enable = "avx2")]
    fn are_zero(mut errors: Groups, lanes: LaneMask) -> bool {
        if lanes != LaneMask::ALL {
            let chosen: Groups = bytemuck::cast(Row::selector(lanes).0);
            for at in 0..4 {
                errors[at] = _mm256_and_si256(errors[at], chosen[at]);
            }
        }
        let [a, b, c, d] = errors;
        let all = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
        _mm256_testz_si256(all, all) == 1
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn follows(row: &Row, start: u32, distances: &Row, lanes: LaneMask) -> bool {
        let (mut groups, distances): (Groups, Groups) =
            (bytemuck::cast(row.0), bytemuck::cast(distances.0));
        for at in 0..4 {
            let expected = _mm256_add_epi32(_mm256_set1_epi32(start as i32), distances[at]);
            groups[at] = _mm256_xor_si256(groups[at], expected);
        }
        are_zero(groups, lanes)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn steps_within(row: &Row, [floor, room, size]: [u32; 3], lanes: LaneMask) -> bool {
        let (mut groups, room): (Groups, _) =
            (bytemuck::cast(row.0), _mm256_set1_epi32(room as i32));
        for group in &mut groups {
            let advance = _mm256_sub_epi32(*group, _mm256_set1_epi32(floor as i32));
            let allowed = _mm256_and_si256(advance, _mm256_set1_epi32(size.wrapping_neg() as i32));
            let beyond = _mm256_xor_si256(_mm256_min_epu32(advance, room), advance);
            *group = _mm256_or_si256(beyond, _mm256_xor_si256(allowed, advance));
        }
        are_zero(groups, lanes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_lane_is_seen_unless_it_is_inactive() {
        let mut dice = fastrand::Rng::with_seed(5);
        for vectors in [Vectors::detect(), Vectors::BASELINE].repeat(500) {
            let (floor, size, wrong) = (dice.u32(..), 1 << dice.u32(1..5), dice.usize(..32));
            let distances = Row::from_fn(|_| size * dice.u32(..=20));
            let mut row = Row::from_fn(|lane| floor.wrapping_add(distances[lane]));
            let error = [distances[wrong] + 1, 21 * size, size.wrapping_neg()][dice.usize(..3)];
            let lanes = LaneMask([u32::MAX, dice.u32(..)][dice.usize(..2)]);
            for is_right in [true, !lanes.has(wrong)] {
                assert_eq!(vectors.follows(&row, floor, &distances, lanes), is_right);
                assert_eq!(
                    vectors.steps_within(&row, [floor, 20 * size + 1, size], lanes),
                    is_right
                );
                row[wrong] = floor.wrapping_add(error);
            }
        }
    }
}
