//! What the addresses of one warp's access cost: passes through the banks, and cache sectors.

use smallvec::SmallVec;

use super::cache::{LINE_BYTES, SECTOR_BYTES};
use crate::lanes::{LaneMask, Row};
use crate::machine::Touch;
use crate::machine::event::Pattern;

const BANKS: u32 = 32;
const WORD_BYTES: u32 = 4;

/// Each line that an access reaches, with a bit for each of its sectors that it does.
pub type Lines = SmallVec<[(u32, u8); 32]>;

/// The fewest passes or sectors of `unit` bytes that could serve this many lanes.
pub fn fewest(touch: &Touch, unit: u32) -> u32 {
    (touch.lanes.count() * touch.size).div_ceil(unit)
}

/// How many passes the banks need. Each gives one word a pass, to all the lanes that want it.
#[inline]
pub fn bank_passes(touch: &Touch) -> u32 {
    match touch.pattern {
        Pattern::Uniform => 1,
        Pattern::Contiguous => fewest(touch, BANKS * WORD_BYTES),
        Pattern::Scattered => scattered_passes(touch),
    }
}

/// An aligned vector takes a whole group of banks, so only its first word need be looked at.
fn scattered_passes(touch: &Touch) -> u32 {
    let words = Row::from_fn(|lane| touch.offsets[lane] / WORD_BYTES);
    let first = words[touch.lanes.first()];
    // Words within one row of the banks cannot conflict.
    if !words.lanes_where(|word| word.wrapping_sub(first) >= BANKS).overlaps(touch.lanes) {
        return 1;
    }
    let (mut depths, mut seen) = ([0u8; BANKS as usize], [0u32; BANKS as usize]);
    for lane in touch.lanes.iter() {
        let (word, bank) = (words[lane], (words[lane] % BANKS) as usize);
        let is_new = depths[bank] == 0
            || seen[bank] != word
                && !words.lanes_where(|w| w == word).overlaps(touch.lanes & LaneMask::below(lane));
        depths[bank] += u8::from(is_new);
        seen[bank] = word;
    }
    depths.into_iter().max().unwrap_or(1).into()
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

/// Whether every lane is at one place within its 16 bytes, and not at their start.
#[inline]
pub fn continues_vector(touch: &Touch) -> bool {
    let within = Row::from_fn(|lane| touch.offsets[lane] % 16);
    within.uniform(touch.lanes).is_some_and(|offset| offset != 0)
}

#[inline]
pub fn find_lines(touch: &Touch, lines: &mut Lines) {
    let mut add = |offset: u32| {
        let (line, sector) = (offset / LINE_BYTES, 1 << (offset % LINE_BYTES / SECTOR_BYTES));
        match lines.iter_mut().rfind(|(known, _)| *known == line) {
            Some((_, sectors)) => *sectors |= sector,
            None => lines.push((line, sector)),
        }
    };
    if touch.pattern == Pattern::Scattered {
        touch.lanes.iter().for_each(|lane| add(touch.offsets[lane]));
    } else {
        let (first, last) = (touch.offsets[touch.lanes.first()], touch.offsets[touch.lanes.last()]);
        (first / SECTOR_BYTES..=last / SECTOR_BYTES).for_each(|sector| add(sector * SECTOR_BYTES));
    }
}

/// Local memory is interleaved: a line holds the same word of every lane.
pub fn find_local_lines(touch: &Touch, lines: &mut Lines) {
    let mut left = touch.lanes;
    while !left.is_empty() {
        let word = touch.offsets[left.first()] / WORD_BYTES;
        let same = left & touch.offsets.lanes_where(|offset| offset / WORD_BYTES == word);
        let sectors = (0..4).map(|at| u8::from(same.0.to_le_bytes()[at] != 0) << at).sum();
        lines.extend((0..touch.size.div_ceil(WORD_BYTES)).map(|later| (word + later, sectors)));
        left -= same;
    }
}
