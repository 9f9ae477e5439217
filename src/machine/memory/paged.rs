//! Bytes in copy-on-write pages, with a record of which were ever written.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use triomphe::Arc;

use super::page::{Page, word_index};
use super::{Footprint, PAGE_BYTES, field, with_field};
use crate::lanes::Row;
use crate::machine::to_mut;

/// A page that is absent holds zeros that nothing wrote.
#[derive(Clone, Debug)]
pub struct Paged {
    pages: Vec<Option<Arc<Page>>>,
    size: u32,
    /// Set by any use of a decoy, or of a clone of it.
    tripwire: Option<Arc<AtomicBool>>,
}

impl Paged {
    pub fn new(size: u32) -> Self {
        Self { pages: vec![None; size.div_ceil(PAGE_BYTES) as usize], size, tripwire: None }
    }

    /// Stands for bytes that are elsewhere, and notes whether they were wanted.
    pub fn decoy(size: u32) -> Self {
        Self { tripwire: Some(Arc::default()), ..Self::new(size) }
    }

    pub fn is_tripped(&self) -> bool {
        self.tripwire.as_ref().is_some_and(|wire| wire.load(Ordering::Relaxed))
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
            let (bytes, length) = ((total - start).min(PAGE_BYTES), (size - start).min(PAGE_BYTES));
            let new = if length == bytes { Page::zeroed } else { Page::undefined };
            let page = Arc::make_mut(page.get_or_insert_with(|| Arc::new(new(bytes))));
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

    /// As [`Self::forget`], for bytes that will soon be used again.
    pub fn recycle(&mut self) {
        for (index, slot) in (0..).zip(&mut self.pages) {
            match slot.as_mut().and_then(Arc::get_mut) {
                Some(page) => {
                    page.words.fill(0);
                    page.undefine_all((self.size - index * PAGE_BYTES).min(PAGE_BYTES));
                }
                None => *slot = None,
            }
        }
    }

    #[inline(always)]
    fn page_mut(&mut self, index: usize) -> &mut Page {
        let bytes = || (self.size - index as u32 * PAGE_BYTES).min(PAGE_BYTES);
        to_mut(self.pages[index].get_or_insert_with(|| {
            trip(&self.tripwire);
            Arc::new(Page::undefined(bytes()))
        }))
    }

    /// The page of this byte, if it is there.
    #[inline(always)]
    pub fn page_at(&self, offset: u32) -> Option<&Page> {
        self.pages.get((offset / PAGE_BYTES) as usize)?.as_deref()
    }

    /// The page of this byte, which is then there and no longer shared with a clone.
    #[inline(always)]
    pub fn page_to_write(&mut self, offset: u32) -> &mut Page {
        self.page_mut((offset / PAGE_BYTES) as usize)
    }

    #[inline(always)]
    fn sole_page(&self, footprint: Footprint) -> Option<usize> {
        if self.pages.len() == 1 { Some(0) } else { footprint.page().map(|page| page as usize) }
    }

    /// The word that holds the byte at `offset`.
    #[inline(always)]
    pub fn word(&self, offset: u32) -> u32 {
        let page = self.pages[(offset / PAGE_BYTES) as usize].as_ref();
        if page.is_none() {
            trip(&self.tripwire);
        }
        page.map_or(0, |page| page.words[word_index(offset)])
    }

    /// Fills one row for each word of the access; other lanes get anything. Returns whether it is
    /// worth asking [`Self::any_undefined`].
    #[inline(always)]
    pub fn load(&self, footprint: Footprint, into: &mut [Row]) -> bool {
        match self.sole_page(footprint).and_then(|index| self.pages[index].as_deref()) {
            Some(page) => {
                page.load(footprint, into);
                page.has_undefined()
            }
            None => self.load_by_lane(footprint, into),
        }
    }

    #[inline(never)]
    fn load_by_lane(&self, footprint: Footprint, into: &mut [Row]) -> bool {
        let (Footprint { lanes, offsets, size, .. }, mut is_unsure) = (footprint, false);
        trip(&self.tripwire);
        for (word, row) in into.iter_mut().enumerate() {
            for lane in lanes.iter() {
                let page = self.pages[(offsets[lane] / PAGE_BYTES) as usize].as_deref();
                is_unsure |= page.is_none_or(Page::has_undefined);
                row[lane] = page.map_or(0, |page| page.words[word_index(offsets[lane]) + word]);
            }
        }
        if size < 4 {
            into[0] = Row::from_fn(|lane| field(into[0][lane], offsets[lane], size));
        }
        is_unsure
    }

    /// The highest lane wins. Returns whether any byte changed.
    #[inline(always)]
    pub fn store(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        match self.sole_page(footprint) {
            Some(index) => self.page_mut(index).store(footprint, data),
            None => self.store_by_lane(footprint, data),
        }
    }

    #[inline(never)]
    fn store_by_lane(&mut self, footprint: Footprint, data: &[Row]) -> bool {
        let Footprint { lanes, offsets, size, .. } = footprint;
        let changes = footprint.would_change(|lane| {
            (offsets[lane]..).step_by(4).zip(data).any(|(offset, row)| {
                let old = self.word(offset);
                with_field(old, offset, size.min(4), row[lane]) != old
            })
        });
        for lane in lanes.iter() {
            self.store_lane(offsets[lane], size, |word| data[word][lane]);
        }
        changes
    }

    /// One lane's store, of the words that `data` gives.
    #[inline]
    pub fn store_lane(&mut self, offset: u32, size: u32, data: impl Fn(usize) -> u32) -> bool {
        let page = self.page_mut((offset / PAGE_BYTES) as usize);
        page.define(offset % PAGE_BYTES..offset % PAGE_BYTES + size);
        let words = &mut page.words[word_index(offset)..][..size.div_ceil(4) as usize];
        words.iter_mut().enumerate().fold(false, |changed, (at, word)| {
            let new = with_field(*word, offset, size.min(4), data(at));
            changed | (std::mem::replace(word, new) != new)
        })
    }

    pub fn read(&self, offset: u32, into: &mut [u8]) {
        trip(&self.tripwire);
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
        match self.sole_page(footprint).and_then(|index| self.pages[index].as_deref()) {
            Some(page) => page.any_undefined(footprint),
            None => lanes.iter().any(|lane| self.undefined_bytes(offsets[lane], size) != 0),
        }
    }

    /// Replaces each lane's word with what `update` makes of it, lowest lane first, or leaves it
    /// unwritten where that is `None`. `found` gets what each lane found there.
    #[inline(always)]
    pub fn update_words(
        &mut self,
        footprint: Footprint,
        found: &mut Row,
        update: impl Fn(usize, u32) -> Option<u32>,
    ) {
        let Footprint { lanes, offsets, .. } = footprint;
        let indices = Row::from_fn(|lane| word_index(offsets[lane]) as u32);
        match self.sole_page(footprint).map(|index| self.page_mut(index)) {
            Some(page) if !page.any_undefined(footprint) => {
                let words = &mut *page.words;
                lanes.for_each(
                    #[inline(always)]
                    |lane| {
                        let word = &mut words[indices[lane] as usize];
                        (found[lane], *word) = (*word, update(lane, *word).unwrap_or(*word));
                    },
                );
            }
            _ => {
                for lane in lanes.iter() {
                    let page = self.page_mut((offsets[lane] / PAGE_BYTES) as usize);
                    found[lane] = page.words[indices[lane] as usize];
                    if let Some(new) = update(lane, found[lane]) {
                        page.words[indices[lane] as usize] = new;
                        page.define(offsets[lane] % PAGE_BYTES..offsets[lane] % PAGE_BYTES + 4);
                    }
                }
            }
        }
    }

    /// The reverse of writing, for the bytes of an aligned access.
    pub fn undefine(&mut self, offset: u32, size: u32) {
        let page = self.page_mut((offset / PAGE_BYTES) as usize);
        page.undefine(offset % PAGE_BYTES..offset % PAGE_BYTES + size);
    }

    /// A bit for each of the `size` bytes of an aligned access that nothing has written.
    #[inline]
    pub fn undefined_bytes(&self, offset: u32, size: u32) -> u32 {
        let page = self.pages[(offset / PAGE_BYTES) as usize].as_deref();
        page.map_or(u32::MAX >> (32 - size), |page| page.undefined_bytes(offset, size))
    }

    /// Makes every byte an initialised zero. Whole pages share one copy until they are written.
    pub fn zero(&mut self) {
        let defined = |bytes: u32| Some(Arc::new(Page::zeroed(bytes)));
        if let Some((last, whole)) = self.pages.split_last_mut() {
            *last = defined(self.size - whole.len() as u32 * PAGE_BYTES);
            if !whole.is_empty() {
                whole.fill(defined(PAGE_BYTES));
            }
        }
    }
}

#[inline]
fn trip(wire: &Option<Arc<AtomicBool>>) {
    if let Some(wire) = wire {
        wire.store(true, Ordering::Relaxed);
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
