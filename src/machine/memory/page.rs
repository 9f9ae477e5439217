//! One page of bytes, and a warp's ways to read and write it whole rows at a time.

use std::ops::Range;

use super::{Footprint, bit_masks, field, with_field};
use crate::lanes::{LaneMask, Row, WARP_SIZE, gather, prefetch};
use crate::machine::event::Pattern;

#[cfg(target_endian = "big")]
compile_error!("memory is kept as words and viewed as little-endian bytes");

pub const PAGE_BYTES: u32 = 1 << 16;
/// Up to this many lanes are served one by one, which is quicker than a gather.
const FEW_LANES: u32 = 4;

#[derive(Clone, Debug)]
pub struct Page {
    pub words: Box<[u32]>,
    /// A bit for each byte that is uninitialised. It may be empty once none is.
    undefined: Vec<u64>,
    undefined_count: u32,
}

#[inline(always)]
pub fn word_index(offset: u32) -> usize {
    (offset % PAGE_BYTES / 4) as usize
}

impl Page {
    /// Of zeros that nothing wrote.
    pub fn undefined(bytes: u32) -> Self {
        let mut page = Self::zeroed(bytes);
        page.undefine_all(bytes);
        page
    }

    pub fn zeroed(bytes: u32) -> Self {
        let words = vec![0; bytes.div_ceil(4) as usize].into();
        Self { words, undefined: Vec::new(), undefined_count: 0 }
    }

    pub fn undefine_all(&mut self, bytes: u32) {
        self.undefined.clear();
        self.undefined.resize(bytes.div_ceil(64) as usize, u64::MAX);
        if let (Some(last), tail @ 1..) = (self.undefined.last_mut(), bytes % 64) {
            *last = (1 << tail) - 1;
        }
        self.undefined_count = bytes;
    }

    #[inline(always)]
    pub fn define(&mut self, bytes: Range<u32>) {
        if self.undefined_count == 0 {
            return;
        }
        for (index, mask) in bit_masks(bytes) {
            let newly = self.undefined[index] & mask;
            self.undefined[index] ^= newly;
            self.undefined_count -= newly.count_ones();
        }
        if self.undefined_count == 0 && self.words.len() == PAGE_BYTES as usize / 4 {
            self.undefined = Vec::new();
        }
    }

    pub fn undefine(&mut self, bytes: Range<u32>) {
        self.undefined.resize(self.words.len().div_ceil(16), 0);
        for (index, mask) in bit_masks(bytes) {
            self.undefined_count += (!self.undefined[index] & mask).count_ones();
            self.undefined[index] |= mask;
        }
    }

    /// A bit for each of the `size` bytes of an aligned access that nothing has written.
    #[inline(always)]
    pub fn undefined_bytes(&self, offset: u32, size: u32) -> u32 {
        let bits = self.undefined.get((offset % PAGE_BYTES / 64) as usize).map_or(0, |&bits| bits);
        (bits >> (offset % 64)) as u32 & u32::MAX >> (32 - size)
    }

    #[inline(always)]
    pub fn has_undefined(&self) -> bool {
        self.undefined_count > 0
    }

    #[inline(always)]
    pub fn is_defined(&self, start: u32, length: u32) -> bool {
        !self.has_undefined()
            || bit_masks(start % PAGE_BYTES..start % PAGE_BYTES + length)
                .all(|(index, mask)| self.undefined[index] & mask == 0)
    }

    #[inline(always)]
    pub fn any_undefined(&self, footprint: Footprint) -> bool {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        if !self.has_undefined() {
            return false;
        }
        if pattern != Pattern::Scattered {
            return !self
                .is_defined(footprint.first(), offsets[lanes.last()] - footprint.first() + size);
        }
        let mut bits = Row::ZERO;
        gather(bytemuck::cast_slice(&self.undefined), offsets, 5..PAGE_BYTES.ilog2(), &mut bits);
        !Row::from_fn(|lane| bits[lane] >> (offsets[lane] % 32) << (32 - size)).is_zero_in(lanes)
    }

    /// The bytes that all 32 lanes would cover, where the active ones are contiguous.
    #[inline(always)]
    fn window(&self, footprint: Footprint) -> Option<Range<usize>> {
        let Footprint { lanes, size, pattern, .. } = footprint;
        if pattern != Pattern::Contiguous {
            return None;
        }
        let start = (footprint.first() % PAGE_BYTES).checked_sub(lanes.first() as u32 * size)?;
        let bytes = start as usize..(start + 32 * size) as usize;
        (bytes.end <= 4 * self.words.len()).then_some(bytes)
    }

    /// For the warps that come next. The processor sees too little of a stream to fetch it ahead.
    #[inline(always)]
    pub fn prefetch_after(&self, offset: usize) {
        if let Some(ahead) = self.words.get(offset / 4 + 96..offset / 4 + 128) {
            prefetch(&ahead[0]);
            prefetch(&ahead[16]);
        }
    }

    /// Fills one row for each word of the access. Other lanes get anything.
    #[inline(always)]
    pub fn load(&self, footprint: Footprint, into: &mut [Row]) {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        if size <= 16
            && let Some(window) = self.window(footprint)
        {
            self.prefetch_after(window.start);
            return deal(&bytemuck::cast_slice(&self.words)[window], size, into);
        }
        for (word, row) in into.iter_mut().enumerate() {
            if pattern == Pattern::Uniform {
                *row = Row::splat(self.words[word_index(footprint.first()) + word]);
            } else if lanes.count() <= FEW_LANES {
                for lane in lanes.iter() {
                    row[lane] = self.words[word_index(offsets[lane]) + word];
                }
            } else {
                gather(&self.words[word..], offsets, 2..PAGE_BYTES.ilog2(), row);
            }
        }
        if size < 4 {
            into[0] = Row::from_fn(|lane| field(into[0][lane], offsets[lane], size));
        }
    }

    /// The highest lane wins. Returns whether any byte changed.
    #[inline(always)]
    pub fn store(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        let Footprint { lanes, size, .. } = footprint;
        let window = self.window(footprint).filter(|_| size <= 16);
        let changed = match window.map(|at| &mut bytemuck::cast_slice_mut(&mut self.words)[at]) {
            Some(bytes) => match size {
                1 => collect::<1>(bytes, lanes, data),
                2 => collect::<2>(bytes, lanes, data),
                4 => collect::<4>(bytes, lanes, data),
                8 => collect::<8>(bytes, lanes, data),
                _ => collect::<16>(bytes, lanes, data),
            },
            None => self.scatter(footprint, data),
        };
        self.define_all(footprint);
        changed
    }

    /// One word each, wherever they go. What is written has yet to be marked as defined.
    #[inline(always)]
    pub fn scatter_words(&mut self, offsets: &Row, lanes: LaneMask, new: &Row) -> bool {
        let (indices, words) =
            (Row::from_fn(|lane| word_index(offsets[lane]) as u32), &mut *self.words);
        let footprint = Footprint { lanes, offsets, size: 4, pattern: Pattern::Scattered };
        let changes = footprint.would_change(|lane| words[indices[lane] as usize] != new[lane]);
        lanes.iter().for_each(|lane| words[indices[lane] as usize] = new[lane]);
        changes
    }

    #[inline(always)]
    fn scatter(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        let words = &mut *self.words;
        let writers =
            if pattern == Pattern::Uniform { LaneMask::only(lanes.last()) } else { lanes };
        let changes = Footprint { lanes: writers, ..footprint }.would_change(|lane| {
            let held = &words[word_index(offsets[lane])..];
            let differs = |(&old, row): (&u32, &Row)| {
                with_field(old, offsets[lane], size.min(4), row[lane]) != old
            };
            held.iter().zip(data).any(differs)
        });
        // The rows of a tile: each eight lanes write eight words in a row.
        if size == 4 && footprint.following().contains(LaneMask(0xfefe_fefe)) {
            for (eighth, new) in data[0].as_chunks::<8>().0.iter().enumerate() {
                words[word_index(offsets[8 * eighth])..][..8].copy_from_slice(new);
            }
            return changes;
        }
        for (word, row) in data.iter().enumerate() {
            writers.for_each(
                #[inline(always)]
                |lane| {
                    let old = &mut words[word_index(offsets[lane]) + word];
                    *old = match size {
                        ..4 => with_field(*old, offsets[lane], size, row[lane]),
                        _ => row[lane],
                    };
                },
            );
        }
        changes
    }

    #[inline(always)]
    pub fn define_all(&mut self, footprint: Footprint) {
        // A tile with padding is never all defined, and is written again and again.
        let is_rewritten = || {
            self.undefined_bytes(footprint.first(), footprint.size) == 0
                && !self.any_undefined(footprint)
        };
        if self.has_undefined() && !is_rewritten() {
            footprint.for_each_stretch(
                #[inline(always)]
                |start, length| self.define(start % PAGE_BYTES..start % PAGE_BYTES + length),
            );
        }
    }
}

/// Gives each lane its bytes, up to 16, as a row for each word.
#[inline(always)]
pub fn deal(bytes: &[u8], size: u32, into: &mut [Row]) {
    match size {
        1 => deal_sized::<1>(bytes, into),
        2 => deal_sized::<2>(bytes, into),
        4 => deal_sized::<4>(bytes, into),
        8 => deal_sized::<8>(bytes, into),
        _ => deal_sized::<16>(bytes, into),
    }
}

#[inline(always)]
fn deal_sized<const SIZE: usize>(bytes: &[u8], into: &mut [Row]) {
    let elements = &bytes.as_chunks::<SIZE>().0[..WARP_SIZE];
    for (word, row) in into[..SIZE.div_ceil(4)].iter_mut().enumerate() {
        *row = Row::from_fn(
            #[inline(always)]
            |lane| {
                let mut own = [0; 4];
                own[..SIZE.min(4)].copy_from_slice(&elements[lane][4 * word..][..SIZE.min(4)]);
                u32::from_le_bytes(own)
            },
        );
    }
}

/// The reverse of [`deal`], for `lanes`. Returns whether any byte changed.
#[inline(always)]
fn collect<const SIZE: usize>(bytes: &mut [u8], lanes: LaneMask, data: &[Row]) -> bool {
    let (words, mut rows, mut changed) = (SIZE.div_ceil(4), [Row::ZERO; 4], false);
    deal_sized::<SIZE>(bytes, &mut rows);
    for (row, new) in rows.iter_mut().zip(&data[..words]) {
        let unused_bits = 32 - 8 * SIZE.min(4);
        changed |= !Row::from_fn(|lane| (row[lane] ^ new[lane]) << unused_bits).is_zero_in(lanes);
        row.assign(lanes, new);
    }
    let elements = &mut bytes.as_chunks_mut::<SIZE>().0[..WARP_SIZE];
    for (lane, element) in elements.iter_mut().enumerate() {
        for (word, row) in rows[..words].iter().enumerate() {
            element[4 * word..][..SIZE.min(4)]
                .copy_from_slice(&row[lane].to_le_bytes()[..SIZE.min(4)]);
        }
    }
    changed
}
