//! Tells an observer quickly whether an instruction is on one of a few source lines.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::check::finding::Site;
use crate::machine::event::Actor;
use crate::program::Pc;

/// A finding names one instruction of a line, which the compiler may have copied many times.
#[derive(Clone, Default)]
pub struct LineTags {
    tags: FxHashMap<(String, u32), u32>,
    /// By launch, instruction and calls.
    known: FxHashMap<(u64, Pc, SmallVec<[Pc; 4]>), u32>,
}

impl LineTags {
    /// Sets these bits in the tag of the site's line.
    pub fn add(&mut self, site: &Site, bits: u32) {
        let (file, line) = site.line();
        *self.tags.entry((file.to_owned(), line)).or_default() |= bits;
    }

    /// Zero for a line that has none.
    pub fn of(&mut self, by: &Actor) -> u32 {
        let key = (by.launch.id, by.pc, by.stack.calls().collect());
        *self.known.entry(key).or_insert_with(|| {
            let site = Site::of(by);
            let (file, line) = site.line();
            self.tags.get(&(file.to_owned(), line)).copied().unwrap_or(0)
        })
    }
}
