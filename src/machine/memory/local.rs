//! The stacks of a warp's lanes, interleaved by word so that one offset in all lanes is one row.

use std::ops::Range;

use super::{Footprint, field, with_field};
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Pattern;

#[derive(Clone, Debug, Default)]
pub struct LocalMemory {
    rows: Vec<Row>,
}

impl LocalMemory {
    /// Where a stack starts, so that no variable has address zero.
    pub const START: u32 = 16;
    /// As on every GPU since Fermi.
    pub const MAX_BYTES: u32 = 512 << 10;

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn size(&self) -> u32 {
        4 * self.rows.len() as u32
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    /// Makes room for `bytes`, and wipes what an earlier frame left there.
    pub fn open(&mut self, lanes: LaneMask, bytes: Range<u32>) {
        let (first, end) = (bytes.start as usize / 4, bytes.end.div_ceil(4) as usize);
        self.rows.iter_mut().take(end).skip(first).for_each(|row| row.assign(lanes, &Row::ZERO));
        self.rows.resize(end.max(self.rows.len()), Row::ZERO);
    }

    #[inline]
    pub fn word(&self, lane: usize, offset: u32) -> u32 {
        self.rows[offset as usize / 4][lane]
    }

    #[inline]
    pub fn load(&self, footprint: Footprint, into: &mut [Row]) {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        for (word, row) in into.iter_mut().enumerate() {
            let holder = |lane: usize| &self.rows[offsets[lane] as usize / 4 + word];
            match pattern {
                Pattern::Uniform => *row = *holder(lanes.first()),
                _ => lanes.iter().for_each(|lane| row[lane] = holder(lane)[lane]),
            }
            if size < 4 {
                *row = Row::from_fn(|lane| field(row[lane], offsets[lane], size));
            }
        }
    }

    #[inline]
    pub fn store(&mut self, footprint: Footprint, data: &[Row]) {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        for (word, row) in data.iter().enumerate() {
            if pattern == Pattern::Uniform && size >= 4 {
                self.rows[offsets[lanes.first()] as usize / 4 + word].assign(lanes, row);
                continue;
            }
            for lane in lanes.iter() {
                let held = &mut self.rows[offsets[lane] as usize / 4 + word][lane];
                *held = with_field(*held, offsets[lane], size.min(4), row[lane]);
            }
        }
    }
}
