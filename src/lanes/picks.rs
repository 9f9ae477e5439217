//! A plan for reading the same words of a window again and again, without a gather. Permuting is
//! `unsafe`, and so is checking the bounds once for all the reads.
#![allow(unsafe_code)]

use super::{LaneMask, Row, Vectors};

/// Each eight lanes read within sixteen words.
#[derive(Clone, Copy, Debug)]
pub struct Picks {
    starts: [u16; 4],
    /// From the start of each lane's group.
    places: [[u8; 8]; 4],
    /// How many words it reads, which is at least the order's width past every start.
    reach: u16,
    order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    /// Each group reads eight words as they lie.
    Straight,
    WithinEight,
    WithinSixteen,
}

impl Picks {
    /// For `lanes` to read the words at `indices`. It reads past the highest only where it must.
    #[inline(always)]
    pub fn new(indices: &Row, lanes: LaneMask) -> Option<Self> {
        let mut picks =
            Self { starts: [0; 4], places: [[0; 8]; 4], reach: 0, order: Order::Straight };
        let end = indices.extremes(lanes).1.checked_add(1)?;
        let group = |at: usize| lanes & LaneMask(0xff << (8 * at));
        let mut lowest = [0; 4];
        for at in (0..4).filter(|&at| !group(at).is_empty()) {
            let (least, most) = indices.extremes(group(at));
            let straight = Row::from_fn(|lane| indices[lane].wrapping_sub(lane as u32 % 8));
            let straight = straight.uniform(group(at)).filter(|&start| start <= least);
            lowest[at] = straight.unwrap_or(least);
            picks.order = picks.order.max(match most - lowest[at] {
                _ if straight.is_some() => Order::Straight,
                ..8 => Order::WithinEight,
                8..16 => Order::WithinSixteen,
                _ => return None,
            });
        }
        let width = if picks.order == Order::WithinSixteen { 16 } else { 8 };
        let latest =
            if picks.order == Order::Straight { u32::MAX } else { end.saturating_sub(width) };
        for (at, places) in picks.places.iter_mut().enumerate() {
            let start = lowest[at].min(latest);
            picks.reach = picks.reach.max(start.checked_add(width)?.try_into().ok()?);
            picks.starts[at] = start as u16;
            *places = std::array::from_fn(|lane| indices[8 * at + lane].wrapping_sub(start) as u8);
        }
        Some(picks)
    }

    /// Where each eight lanes begin, if they take words as they lie, and past those of the eight before.
    #[inline(always)]
    pub fn straight_starts(&self) -> Option<[u16; 4]> {
        let are_apart = self.starts.is_sorted_by(|earlier, later| earlier + 8 <= *later);
        (self.order == Order::Straight && are_apart).then_some(self.starts)
    }

    /// `None`, with nothing written, if there are too few words. Other lanes get anything.
    #[inline(always)]
    pub fn read(&self, vectors: Vectors, words: &[u32], into: &mut Row) -> Option<()> {
        let words = words.get(..self.reach.into())?;
        if vectors.has_avx2() {
            // SAFETY: the processor has the feature, and there are `reach` words.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                self.permute(words, into)
            };
            return Some(());
        }
        for (lane, word) in into.iter_mut().enumerate() {
            let index =
                usize::from(self.starts[lane / 8]) + usize::from(self.places[lane / 8][lane % 8]);
            *word = words.get(index).copied().unwrap_or(0);
        }
        Some(())
    }

    /// # Safety
    /// `words` has at least `reach` elements.
    #[cfg(target_arch = "x86_64")]
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn permute(&self, words: &[u32], into: &mut Row) {
        use std::arch::x86_64::*;
        // SAFETY: eight words follow every start, and sixteen where the second eight are asked for.
        let eight = |at: usize, skipped: usize| unsafe {
            _mm256_loadu_ps(words.as_ptr().add(usize::from(self.starts[at]) + skipped).cast())
        };
        let places = |at: usize| {
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(self.places[at])))
        };
        let pick = |at, skipped| _mm256_permutevar8x32_ps(eight(at, skipped), places(at));
        let either = |at| {
            let is_far = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(places(at)));
            _mm256_blendv_ps(pick(at, 0), pick(at, 8), is_far)
        };
        into.0 = bytemuck::cast(match self.order {
            Order::Straight => [eight(0, 0), eight(1, 0), eight(2, 0), eight(3, 0)],
            Order::WithinEight => [pick(0, 0), pick(1, 0), pick(2, 0), pick(3, 0)],
            Order::WithinSixteen => [either(0), either(1), either(2), either(3)],
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_gets_its_own_word() {
        let mut dice = fastrand::Rng::with_seed(4);
        let words: Vec<u32> = (0..200).map(|_| dice.u32(..)).collect();
        let mut planned = 0;
        for (stride, spread) in
            [(1, 1), (0, 1), (0, 8), (2, 1), (0, 16), (1, 9), (0, 40)].repeat(50)
        {
            let lanes = LaneMask([u32::MAX, dice.u32(1..), 1 << dice.u32(..32)][dice.usize(..3)]);
            let starts = [(); 4].map(|()| dice.u32(..100));
            let indices = Row::from_fn(|lane| match lanes.has(lane) {
                true => starts[lane / 8] + lane as u32 % 8 * stride + dice.u32(..spread),
                false => dice.u32(..),
            });
            let Some(picks) = Picks::new(&indices, lanes) else {
                assert!(spread > 16);
                continue;
            };
            for vectors in [Vectors::detect(), Vectors::BASELINE] {
                let (mut row, highest) = (Row::ZERO, indices.extremes(lanes).1 as usize);
                assert_eq!(picks.read(vectors, &words[..highest], &mut row), None);
                picks.read(vectors, &words, &mut row).unwrap();
                assert!(lanes.iter().all(|lane| row[lane] == words[indices[lane] as usize]));
            }
            planned += 1;
        }
        assert!(planned >= 300);
    }
}
