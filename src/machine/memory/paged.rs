//! Bytes in copy-on-write pages, with a record of which were ever written.

use std::ops::Range;

use rayon::prelude::*;
use triomphe::Arc;

use super::{field, with_field};
use crate::lanes::{LaneMask, Row, gather};
use crate::machine::event::Pattern;

#[cfg(target_endian = "big")]
compile_error!("memory is kept as words and viewed as little-endian bytes");

const PAGE_BITS: u32 = 16;
pub const PAGE_BYTES: u32 = 1 << PAGE_BITS;

/// The bytes that one warp instruction touches. Offsets are in bounds and multiples of `size`.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub lanes: LaneMask,
    pub offsets: &'a Row,
    pub size: u32,
    pub pattern: Pattern,
}

impl Footprint<'_> {
    #[inline(always)]
    fn first(&self) -> u32 {
        self.offsets[self.lanes.first()]
    }

    /// Gives the start and length of each stretch that neighbouring lanes cover without a gap.
    #[inline(always)]
    pub fn for_each_stretch(&self, mut visit: impl FnMut(u32, u32)) {
        let Self { lanes, offsets, size, pattern } = *self;
        let mut between = |first: usize, last: usize| {
            visit(offsets[first], offsets[last] - offsets[first] + size)
        };
        if pattern != Pattern::Scattered {
            return between(lanes.first(), lanes.last());
        }
        let mut before = *offsets;
        before.copy_within(..31, 1);
        let gaps = Row::from_fn(|lane| offsets[lane].wrapping_sub(before[lane]) ^ size).nonzero();
        let following = (lanes & LaneMask(lanes.0 << 1)) - gaps;
        let (firsts, lasts) = (lanes - following, lanes - LaneMask(following.0 >> 1));
        for (first, last) in firsts.iter().zip(lasts.iter()) {
            between(first, last);
        }
    }

    /// The page that holds all of it, if one does.
    #[inline(always)]
    fn page(&self, page_count: usize) -> Option<usize> {
        let page = self.first() >> PAGE_BITS;
        let is_whole = match self.pattern {
            _ if page_count == 1 => true,
            Pattern::Uniform => true,
            Pattern::Contiguous => self.offsets[self.lanes.last()] >> PAGE_BITS == page,
            Pattern::Scattered => {
                !self.offsets.lanes_where(|offset| offset >> PAGE_BITS != page).overlaps(self.lanes)
            }
        };
        is_whole.then_some(page as usize)
    }
}

/// A page that is absent holds zeros that nothing wrote.
#[derive(Clone, Debug)]
pub struct Paged {
    pages: Vec<Option<Arc<Page>>>,
    size: u32,
}

#[derive(Clone, Debug)]
struct Page {
    words: Box<[u32]>,
    /// A bit for each byte that is uninitialised. Empty once none is.
    undefined: Box<[u64]>,
    undefined_count: u32,
}

#[inline(always)]
fn word_index(offset: u32) -> usize {
    (offset % PAGE_BYTES / 4) as usize
}

impl Page {
    fn new(bytes: u32) -> Self {
        let mut undefined = vec![u64::MAX; bytes.div_ceil(64) as usize];
        if let (Some(last), tail @ 1..) = (undefined.last_mut(), bytes % 64) {
            *last = (1 << tail) - 1;
        }
        let words = vec![0; bytes.div_ceil(4) as usize].into();
        Self { words, undefined: undefined.into(), undefined_count: bytes }
    }

    #[inline]
    fn define(&mut self, bytes: Range<u32>) {
        if self.undefined_count == 0 {
            return;
        }
        let mut at = bytes.start;
        while at < bytes.end {
            let length = (64 - at % 64).min(bytes.end - at);
            let bits = &mut self.undefined[at as usize / 64];
            let newly = *bits & u64::MAX >> (64 - length) << (at % 64);
            *bits ^= newly;
            self.undefined_count -= newly.count_ones();
            at += length;
        }
        if self.undefined_count == 0 {
            self.undefined = Box::default();
        }
    }

    #[inline(always)]
    fn load(&self, footprint: Footprint, into: &mut [Row]) {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        let (words, first) = (&*self.words, word_index(footprint.first()));
        match (pattern, &mut *into) {
            (Pattern::Uniform, rows) => {
                (rows.iter_mut().zip(&words[first..]))
                    .for_each(|(row, &word)| *row = Row::splat(word));
            }
            (Pattern::Contiguous, [row]) if size == 4 && lanes == LaneMask::ALL => {
                row.copy_from_slice(&words[first..first + 32]);
            }
            (_, rows) => {
                for (word, row) in rows.iter_mut().enumerate() {
                    *row = gather(
                        words,
                        &Row::from_fn(|lane| offsets[lane] % PAGE_BYTES / 4 + word as u32),
                    );
                }
            }
        }
        if size < 4 {
            into[0] = Row::from_fn(|lane| field(into[0][lane], offsets[lane], size));
        }
    }

    /// Returns whether any byte changed.
    #[inline(always)]
    fn store(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        let mut difference = 0;
        let mut put = |word: &mut u32, new: u32| difference |= std::mem::replace(word, new) ^ new;
        match data {
            [row] if pattern == Pattern::Contiguous && size == 4 && lanes == LaneMask::ALL => {
                let words = &mut self.words[word_index(offsets[0])..][..32];
                words.iter_mut().zip(row.iter()).for_each(|(word, &new)| put(word, new));
            }
            [row] if size < 4 => {
                for lane in lanes.iter() {
                    let word = &mut self.words[word_index(offsets[lane])];
                    put(word, with_field(*word, offsets[lane], size, row[lane]));
                }
            }
            _ => {
                let words = &mut *self.words;
                for (word, row) in data.iter().enumerate() {
                    lanes.for_each(
                        #[inline(always)]
                        |lane| put(&mut words[word_index(offsets[lane]) + word], row[lane]),
                    );
                }
            }
        }
        self.define_all(footprint);
        difference != 0
    }

    #[inline(always)]
    fn define_all(&mut self, footprint: Footprint) {
        if self.undefined_count > 0 {
            footprint.for_each_stretch(|start, length| {
                self.define(start % PAGE_BYTES..start % PAGE_BYTES + length)
            });
        }
    }
}

impl Paged {
    pub fn new(size: u32) -> Self {
        Self { pages: vec![None; size.div_ceil(PAGE_BYTES) as usize], size }
    }

    /// The address and size of each page, which clones share until they write to it.
    pub fn storage(&self) -> impl Iterator<Item = (usize, usize)> {
        self.pages.iter().flatten().map(|page| (page.as_ptr().addr(), size_of_val(&*page.words)))
    }

    /// Whether a page is still the very one that a copy of these bytes has.
    pub fn shares_page(&self, page: u32, with: &Self) -> bool {
        let address = |paged: &Self| paged.pages[page as usize].as_ref().map(Arc::as_ptr);
        address(self) == address(with)
    }

    /// Takes one whole page from a copy of these bytes.
    pub fn share_page(&mut self, page: u32, from: &Self) {
        self.pages[page as usize].clone_from(&from.pages[page as usize]);
    }

    /// Initialises the first `size` bytes, a page at a time and on all threads. `fill` gets the offset.
    pub fn fill_with(&mut self, size: u32, fill: &(dyn Fn(u32, &mut [u8]) + Sync)) {
        let total = self.size;
        let fill_page = |(index, page): (usize, &mut Option<Arc<Page>>)| {
            let start = index as u32 * PAGE_BYTES;
            let page = Arc::make_mut(
                page.get_or_insert_with(|| Arc::new(Page::new((total - start).min(PAGE_BYTES)))),
            );
            let length = (size - start).min(PAGE_BYTES);
            page.define(0..length);
            fill(start, &mut bytemuck::cast_slice_mut(&mut page.words)[..length as usize]);
        };
        match &mut self.pages[..size.div_ceil(PAGE_BYTES) as usize] {
            // Starting the threads would take longer.
            few @ ([] | [_] | [_, _]) => few.iter_mut().enumerate().for_each(fill_page),
            many => many.par_iter_mut().enumerate().for_each(fill_page),
        }
    }

    /// Makes every byte uninitialised again.
    pub fn forget(&mut self) {
        self.pages.fill(None);
    }

    #[inline(always)]
    fn page_mut(&mut self, index: usize) -> &mut Page {
        let bytes = (self.size - index as u32 * PAGE_BYTES).min(PAGE_BYTES);
        Arc::make_mut(self.pages[index].get_or_insert_with(|| Arc::new(Page::new(bytes))))
    }

    /// The word that holds the byte at `offset`.
    #[inline(always)]
    pub fn word(&self, offset: u32) -> u32 {
        let page = self.pages[(offset >> PAGE_BITS) as usize].as_ref();
        page.map_or(0, |page| page.words[word_index(offset)])
    }

    /// Fills one row for each word of the access. Other lanes get anything.
    #[inline(always)]
    pub fn load(&self, footprint: Footprint, into: &mut [Row]) {
        match footprint.page(self.pages.len()).map(|index| &self.pages[index]) {
            Some(Some(page)) => page.load(footprint, into),
            Some(None) => into.fill(Row::ZERO),
            None => {
                let Footprint { lanes, offsets, size, .. } = footprint;
                for (word, row) in (0..).zip(into) {
                    for lane in lanes.iter() {
                        let offset = offsets[lane] + 4 * word;
                        row[lane] = field(self.word(offset), offset, size.min(4));
                    }
                }
            }
        }
    }

    /// The highest lane wins. Returns whether any byte changed.
    #[inline(always)]
    pub fn store(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        match footprint.page(self.pages.len()) {
            Some(index) => self.page_mut(index).store(footprint, data),
            None => footprint.lanes.iter().fold(false, |changed, lane| {
                self.store_lane(footprint.offsets[lane], footprint.size, |word| data[word][lane])
                    | changed
            }),
        }
    }

    /// One lane's store, of the words that `data` gives.
    #[inline]
    pub fn store_lane(&mut self, offset: u32, size: u32, data: impl Fn(usize) -> u32) -> bool {
        let page = self.page_mut((offset >> PAGE_BITS) as usize);
        page.define(offset % PAGE_BYTES..offset % PAGE_BYTES + size);
        let words = &mut page.words[word_index(offset)..][..size.div_ceil(4) as usize];
        words.iter_mut().enumerate().fold(false, |changed, (at, word)| {
            let new = with_field(*word, offset, size.min(4), data(at));
            changed | (std::mem::replace(word, new) != new)
        })
    }

    pub fn read(&self, offset: u32, into: &mut [u8]) {
        for (index, within, part) in pieces(offset, into.len()) {
            match &self.pages[index] {
                Some(page) => {
                    into[part].copy_from_slice(&bytemuck::cast_slice(&page.words)[within])
                }
                None => into[part].fill(0),
            }
        }
    }

    pub fn write(&mut self, offset: u32, bytes: &[u8]) {
        for (index, within, part) in pieces(offset, bytes.len()) {
            let page = self.page_mut(index);
            page.define(within.start as u32..within.end as u32);
            bytemuck::cast_slice_mut(&mut page.words)[within].copy_from_slice(&bytes[part]);
        }
    }

    #[inline(always)]
    pub fn any_undefined(&self, footprint: Footprint) -> bool {
        let Footprint { lanes, offsets, size, .. } = footprint;
        match footprint.page(self.pages.len()).map(|at| &self.pages[at]) {
            Some(Some(page)) if page.undefined_count == 0 => false,
            Some(Some(page)) => {
                let bits = gather(
                    bytemuck::cast_slice(&page.undefined),
                    &Row::from_fn(|lane| offsets[lane] % PAGE_BYTES / 32),
                );
                let own = Row::from_fn(|lane| {
                    bits[lane] >> (offsets[lane] % 32) & u32::MAX >> (32 - size)
                });
                own.nonzero().overlaps(lanes)
            }
            _ => lanes.iter().any(|lane| self.undefined_bytes(offsets[lane], size) != 0),
        }
    }

    /// Replaces each lane's word with what `update` makes of it, lowest lane first. Returns whether any
    /// changed, or `None` with nothing done if they are not all in one page.
    #[inline(always)]
    pub fn update_words(
        &mut self,
        footprint: Footprint,
        mut update: impl FnMut(usize, u32) -> u32,
    ) -> Option<bool> {
        let page = self.page_mut(footprint.page(self.pages.len())?);
        let mut difference = 0;
        let words = &mut *page.words;
        footprint.lanes.for_each(
            #[inline(always)]
            |lane| {
                let word = &mut words[word_index(footprint.offsets[lane])];
                let new = update(lane, *word);
                difference |= std::mem::replace(word, new) ^ new;
            },
        );
        page.define_all(footprint);
        Some(difference != 0)
    }

    /// The reverse of writing, for the bytes of an aligned access.
    pub fn undefine(&mut self, offset: u32, size: u32) {
        let page = self.page_mut((offset >> PAGE_BITS) as usize);
        if page.undefined.is_empty() {
            page.undefined = vec![0; page.words.len().div_ceil(16)].into();
        }
        let bits = &mut page.undefined[(offset % PAGE_BYTES / 64) as usize];
        let newly = !*bits & u64::MAX >> (64 - size) << (offset % 64);
        *bits |= newly;
        page.undefined_count += newly.count_ones();
    }

    /// A bit for each of the `size` bytes of an aligned access that nothing has written.
    #[inline]
    pub fn undefined_bytes(&self, offset: u32, size: u32) -> u32 {
        let bits = match &self.pages[(offset >> PAGE_BITS) as usize] {
            Some(page) => page.undefined.get((offset % PAGE_BYTES / 64) as usize).map_or(0, |&b| b),
            None => u64::MAX,
        };
        (bits >> (offset % 64)) as u32 & u32::MAX >> (32 - size)
    }

    /// Makes every byte an initialised zero. Whole pages share one copy until they are written.
    pub fn zero(&mut self) {
        let defined = |bytes: u32| {
            let words = vec![0; bytes.div_ceil(4) as usize].into();
            Some(Arc::new(Page { words, undefined: Box::default(), undefined_count: 0 }))
        };
        if let Some((last, whole)) = self.pages.split_last_mut() {
            *last = defined(self.size - whole.len() as u32 * PAGE_BYTES);
            if !whole.is_empty() {
                whole.fill(defined(PAGE_BYTES));
            }
        }
    }
}

/// Splits a range at page boundaries: each page, the bytes in it, and the same bytes in the range.
fn pieces(offset: u32, length: usize) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    let (start, page) = (offset as usize, PAGE_BYTES as usize);
    let pages = if length == 0 { 0..0 } else { start / page..(start + length).div_ceil(page) };
    pages.map(move |index| {
        let (from, to) = (start.max(index * page), (start + length).min((index + 1) * page));
        (index, from - index * page..to - index * page, from - start..to - start)
    })
}
