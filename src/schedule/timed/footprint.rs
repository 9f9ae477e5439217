//! What the addresses of one warp's access cost: passes through the banks, and cache sectors.

use smallvec::SmallVec;

use super::cache::{LINE_BYTES, SECTOR_BYTES};
use crate::lanes::{Row, with_vectors};
use crate::machine::Touch;
use crate::machine::event::Pattern;

const BANKS: u32 = 32;
const WORD_BYTES: u32 = 4;

/// What an access reaches of one line, or of one row of the banks.
#[derive(Clone, Copy)]
pub struct Reach {
    pub line: u32,
    /// A bit for each sector, and for each word at which a lane's bytes begin.
    pub sectors: u8,
    words: u32,
}

pub type Lines = SmallVec<[Reach; 32]>;

/// The fewest passes or sectors of `unit` bytes that could serve this many lanes.
#[inline(always)]
pub fn fewest(touch: &Touch, unit: u32) -> u32 {
    (touch.lanes.count() * touch.size).div_ceil(unit)
}

/// The passes that recent shapes of access needed. Moving a shape by whole words changes nothing.
#[derive(Clone)]
pub struct BankPasses([(u64, u32); 64]);

impl Default for BankPasses {
    fn default() -> Self {
        Self([(0, 0); _])
    }
}

impl BankPasses {
    /// Each bank gives one word a pass, to all the lanes that want it.
    #[inline(always)]
    pub fn of(&mut self, touch: &Touch) -> u32 {
        match touch.pattern {
            Pattern::Uniform => return 1,
            Pattern::Contiguous => return fewest(touch, BANKS * WORD_BYTES),
            Pattern::Scattered => {}
        }
        let (shape, passes) = &mut self.0[touch.pc.index() % self.0.len()];
        if *shape != touch.shape || touch.shape == 0 || touch.size < WORD_BYTES {
            *shape = touch.shape;
            *passes = with_vectors(
                #[inline(always)]
                || scattered_passes(touch),
            );
        }
        *passes
    }
}

#[inline(always)]
fn scattered_passes(touch: &Touch) -> u32 {
    if is_plainly_one_pass(touch) {
        return 1;
    }
    passes_within_few_lines(touch).unwrap_or_else(
        #[inline(always)]
        || {
            let mut lines = Lines::new();
            find_lines(touch, &mut lines);
            passes_over(&lines)
        },
    )
}

/// Where the lines are so close that one word has a bit for each.
#[inline(always)]
fn passes_within_few_lines(touch: &Touch) -> Option<u32> {
    let (offsets, (lowest, highest)) = (filled(touch), touch.offsets.extremes(touch.lanes));
    let first = lowest / LINE_BYTES;
    if highest / LINE_BYTES - first >= u32::BITS {
        return None;
    }
    let bits = Row::from_fn(|lane| 1 << (offsets[lane] / LINE_BYTES - first));
    let mut lines_by_bank = Row::ZERO;
    for (offset, bit) in offsets.iter().zip(bits.iter()) {
        lines_by_bank[(offset / WORD_BYTES % BANKS) as usize] |= bit;
    }
    Some(lines_by_bank.iter().fold(1, |most, lines| most.max(lines.count_ones())))
}

/// Whether the words lie within one row's length, or each lane has a bank of its own.
#[inline(always)]
fn is_plainly_one_pass(touch: &Touch) -> bool {
    let offsets = filled(touch);
    let first = offsets[0] / WORD_BYTES;
    or_of(&offsets, |offset| (offset / WORD_BYTES).wrapping_sub(first)) < BANKS
        || or_of(&offsets, bank_bit).count_ones() == touch.lanes.count()
}

/// The most of these lines that need one bank. An aligned vector takes a whole group of banks, so
/// only its first word need be looked at.
#[inline(always)]
pub fn passes_over(lines: &[Reach]) -> u32 {
    if let [one, other] = lines {
        return 1 + u32::from(one.words & other.words != 0);
    }
    let mut depths = Row::ZERO;
    for reach in lines {
        depths = Row::from_fn(|bank| depths[bank] + (reach.words >> bank & 1));
    }
    depths.iter().fold(1, |most, &depth| most.max(depth))
}

/// The offsets, with an active lane's in the others.
#[inline(always)]
fn filled(touch: &Touch) -> Row {
    let mut offsets = Row::splat(touch.offsets[touch.lanes.first()]);
    offsets.assign(touch.lanes, &touch.offsets);
    offsets
}

#[inline(always)]
fn or_of(row: &Row, bits: impl Fn(u32) -> u32) -> u32 {
    row.iter().fold(0, |all, &word| all | bits(word))
}

#[inline(always)]
fn bank_bit(offset: u32) -> u32 {
    1 << (offset / WORD_BYTES % BANKS)
}

/// The same where lanes cannot share a word, as in an atomic.
pub fn exclusive_passes(touch: &Touch) -> u32 {
    let mut depths = [0u8; BANKS as usize];
    for lane in touch.lanes.iter() {
        depths[(touch.offsets[lane] / WORD_BYTES % BANKS) as usize] += 1;
    }
    depths.into_iter().max().unwrap_or(1).into()
}

/// How many addresses there are, and the most lanes that have the same one.
pub fn sharing(touch: &Touch) -> (u32, u32) {
    match touch.pattern {
        Pattern::Uniform => return (1, touch.lanes.count()),
        Pattern::Contiguous => return (touch.lanes.count(), 1),
        Pattern::Scattered => {}
    }
    let (mut left, mut addresses, mut most) = (touch.lanes, 0, 0);
    while !left.is_empty() {
        let offset = touch.offsets[left.first()];
        let same = left & touch.offsets.lanes_where(|other| other == offset);
        (addresses, most) = (addresses + 1, most.max(same.count()));
        left -= same;
    }
    (addresses, most)
}

/// Where every lane is within its 16 bytes, or 0 if they differ.
#[inline(always)]
pub fn place_in_vector(touch: &Touch) -> u32 {
    let within = Row::from_fn(|lane| touch.offsets[lane] % 16);
    within.uniform(touch.lanes).unwrap_or(0)
}

#[inline(always)]
pub fn find_lines(touch: &Touch, lines: &mut Lines) {
    const SECTORS: u32 = LINE_BYTES / SECTOR_BYTES;
    if touch.pattern != Pattern::Scattered {
        let [first, last] = [
            touch.offsets[touch.lanes.first()] / SECTOR_BYTES,
            touch.offsets[touch.lanes.last()] / SECTOR_BYTES,
        ];
        for line in first / SECTORS..last / SECTORS + 1 {
            let (from, to) =
                (first.saturating_sub(line * SECTORS), (last - line * SECTORS).min(SECTORS - 1));
            lines.push(Reach { line, sectors: (2 << to) - (1 << from), words: 0 });
        }
        return;
    }
    let (offsets, mut left) = (filled(touch), touch.lanes);
    while !left.is_empty() {
        let line = offsets[left.first()] / LINE_BYTES;
        let bits = Row::from_fn(|lane| {
            if offsets[lane] / LINE_BYTES == line { bank_bit(offsets[lane]) } else { 0 }
        });
        let words = or_of(&bits, |bit| bit);
        let [a, b, c, d] = words.to_le_bytes();
        let sectors = u8::from(a != 0)
            | u8::from(b != 0) << 1
            | u8::from(c != 0) << 2
            | u8::from(d != 0) << 3;
        lines.push(Reach { line, sectors, words });
        left -= bits.nonzero();
    }
}

/// How many whole words of each lane the elements of a fragment come to. Some are read twice.
pub fn fragment_words(touches: &[Touch]) -> usize {
    let is_new = |&(at, touch): &(usize, &Touch)| {
        touches[..at].iter().all(|other| other.offsets != touch.offsets)
    };
    let bytes: u32 = touches
        .iter()
        .enumerate()
        .filter(is_new)
        .map(|(_, touch)| touch.size.min(WORD_BYTES))
        .sum();
    bytes.div_ceil(WORD_BYTES) as usize
}

/// Local memory is interleaved: a line holds the same word of every lane.
pub fn find_local_lines(touch: &Touch, lines: &mut Lines) {
    let mut left = touch.lanes;
    while !left.is_empty() {
        let word = touch.offsets[left.first()] / WORD_BYTES;
        let same = left & touch.offsets.lanes_where(|offset| offset / WORD_BYTES == word);
        let sectors = (0..4).map(|at| u8::from(same.0.to_le_bytes()[at] != 0) << at).sum();
        lines.extend((0..touch.size.div_ceil(WORD_BYTES)).map(|later| Reach {
            line: word + later,
            sectors,
            words: 0,
        }));
        left -= same;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::lanes::LaneMask;
    use crate::machine::event::Region;
    use crate::program::Pc;
    use crate::ptx::Space;

    #[test]
    fn an_access_takes_as_many_passes_as_one_bank_has_words_in_it() {
        let mut dice = fastrand::Rng::with_seed(8);
        for span in [8, 40, 256, 1024, 1100, 9000].repeat(50) {
            let (start, lanes) = (dice.u32(..100), LaneMask(dice.u32(1..) | dice.u32(..)));
            let offsets = Row::from_fn(|_| WORD_BYTES * (start + dice.u32(..span)));
            let words: BTreeSet<u32> = lanes.iter().map(|l| offsets[l] / WORD_BYTES).collect();
            let in_bank = |bank| words.iter().filter(|&word| word % BANKS == bank).count() as u32;
            let (space, region, pattern) = (Space::Shared, Region::Local, Pattern::Scattered);
            let (pc, size, shape) = (Pc(0), WORD_BYTES, 0);
            let touch = Touch { pc, space, region, lanes, offsets, pattern, size, shape };
            assert_eq!(Some(BankPasses::default().of(&touch)), (0..BANKS).map(in_bank).max());
        }
    }
}
