//! A cursor in a list, and the part of the list that is on screen.

use std::ops::Range;

use super::command::{Motion, shifted};
use crate::debug::Direction;

#[derive(Clone, Copy, Debug, Default)]
pub struct Scroll {
    pub cursor: usize,
    pub top: usize,
    /// Columns scrolled out to the left.
    pub left: usize,
}

impl Scroll {
    pub fn apply(&mut self, motion: Motion, count: usize, height: usize) {
        const SIDEWAYS: usize = 8;
        match motion {
            Motion::Row(way) => self.cursor = shifted(self.cursor, way, 1, count),
            Motion::Edge(way) => self.cursor = shifted(self.cursor, way, count, count),
            Motion::Page(way) => self.roll(way, height.max(1), count),
            Motion::Column(way) => self.left = shifted(self.left, way, SIDEWAYS, usize::MAX),
        }
    }

    /// Moves the window, and the cursor with it.
    pub fn roll(&mut self, way: Direction, rows: usize, count: usize) {
        self.top = shifted(self.top, way, rows, count);
        self.cursor = shifted(self.cursor, way, rows, count);
    }

    /// Moves the cursor, and centres it if it is not well inside the window.
    pub fn jump(&mut self, row: usize, height: usize) {
        self.cursor = row;
        let margin = height / 5;
        if !(self.top + margin..self.top + height - margin).contains(&row) {
            self.top = row.saturating_sub(height / 2);
        }
    }

    /// Brings the cursor into the list, and the window round the cursor.
    pub fn settle(&mut self, count: usize, height: usize) {
        self.cursor = self.cursor.min(count.saturating_sub(1));
        let lowest = (self.cursor + 1).saturating_sub(height.max(1));
        self.top = self.top.min(count.saturating_sub(height)).clamp(lowest, self.cursor);
    }

    pub fn window(&self, count: usize, height: usize) -> Range<usize> {
        self.top.min(count)..count.min(self.top + height)
    }
}
