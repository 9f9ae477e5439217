//! The stacks of a warp's lanes, interleaved by word so that one offset in all lanes is one row.

use std::ops::Range;

use super::{Footprint, field, with_field};
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Pattern;
use crate::machine::undefined::Trails;

#[derive(Clone, Debug, Default)]
pub struct LocalMemory {
    rows: Vec<Row>,
    /// For each byte, the lanes in which it is uninitialised.
    undefined: Vec<LaneMask>,
    pub(in crate::machine) trails: Trails,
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
        self.undefined.clear();
        self.trails.clear();
    }

    /// Makes room for `bytes`, and wipes what an earlier frame left there.
    pub fn open(&mut self, lanes: LaneMask, bytes: Range<u32>) {
        let (first, end) = (bytes.start as usize / 4, bytes.end.div_ceil(4) as usize);
        self.rows.iter_mut().take(end).skip(first).for_each(|row| row.assign(lanes, &Row::ZERO));
        self.rows.resize(end.max(self.rows.len()), Row::ZERO);
        self.undefined.resize(4 * self.rows.len(), LaneMask::ALL);
        self.undefined[4 * first..4 * end].iter_mut().for_each(|undefined| *undefined |= lanes);
        if !self.trails.is_empty() {
            self.trails.retain(|&word, _| !(first..end).contains(&(word as usize)));
        }
    }

    #[inline(always)]
    pub fn any_undefined(&self, Footprint { lanes, offsets, size, pattern }: Footprint) -> bool {
        let has_any = |lane: usize, among: LaneMask| {
            self.undefined[offsets[lane] as usize..][..size as usize]
                .iter()
                .any(|byte| byte.overlaps(among))
        };
        match pattern {
            Pattern::Uniform => has_any(lanes.first(), lanes),
            _ => lanes.iter().any(|lane| has_any(lane, LaneMask::only(lane))),
        }
    }

    /// A bit for each byte.
    pub fn undefined_bytes(&self, lane: usize, offset: u32, size: u32) -> u32 {
        let bytes = self.undefined[offset as usize..][..size as usize].iter();
        bytes.rev().fold(0, |bits, undefined| bits << 1 | u32::from(undefined.has(lane)))
    }

    pub fn undefine(&mut self, lane: usize, offset: u32, size: u32) {
        self.undefined[offset as usize..][..size as usize]
            .iter_mut()
            .for_each(|byte| *byte |= LaneMask::only(lane));
    }

    #[inline]
    pub fn word(&self, lane: usize, offset: u32) -> u32 {
        self.rows[offset as usize / 4][lane]
    }

    #[inline(always)]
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

    #[inline(always)]
    pub fn store(&mut self, footprint: Footprint, data: &[Row]) {
        let Footprint { lanes, offsets, size, pattern } = footprint;
        let mut define = |lane: usize, among: LaneMask| {
            self.undefined[offsets[lane] as usize..][..size as usize]
                .iter_mut()
                .for_each(|byte| *byte -= among);
        };
        match pattern {
            Pattern::Uniform => define(lanes.first(), lanes),
            _ => lanes.iter().for_each(|lane| define(lane, LaneMask::only(lane))),
        }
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
