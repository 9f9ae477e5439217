//! The panes, a file each. Every pane is a list of rows, so all scroll, search and click alike.

mod barriers;
pub mod breakpoints;
pub mod code;
pub mod findings;
pub mod log;
pub mod memory;
mod output;
mod pipeline;
mod registers;
mod stack;
mod threads;
pub mod timeline;
mod variables;

use std::ops::Range;

use ratatui::layout::{Rect, Size};

use super::command::Motion;
use super::hints::Hint;
use super::state::State;
use super::text::{Text, prose};
use super::travel;
use crate::debug::{Pace, Span};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Source,
    Ptx,
    Findings,
    Threads,
    Variables,
    Registers,
    Memory,
    Timeline,
    Output,
    Barriers,
    Stack,
    Breakpoints,
    Pipeline,
    Log,
}

impl Pane {
    /// In the order of their declaration.
    pub const ALL: [Self; 14] = [
        Self::Source,
        Self::Ptx,
        Self::Findings,
        Self::Threads,
        Self::Variables,
        Self::Registers,
        Self::Memory,
        Self::Timeline,
        Self::Output,
        Self::Barriers,
        Self::Stack,
        Self::Breakpoints,
        Self::Pipeline,
        Self::Log,
    ];

    /// In full, and for a narrow screen.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Source => ("Source", "Src"),
            Self::Ptx => ("PTX", "PTX"),
            Self::Findings => ("Findings", "Find"),
            Self::Threads => ("Threads", "Thr"),
            Self::Variables => ("Variables", "Var"),
            Self::Registers => ("Registers", "Reg"),
            Self::Memory => ("Memory", "Mem"),
            Self::Timeline => ("Timeline", "Time"),
            Self::Output => ("Output", "Out"),
            Self::Barriers => ("Barriers", "Bar"),
            Self::Stack => ("Stack", "Stk"),
            Self::Breakpoints => ("Breakpoints", "Brk"),
            Self::Pipeline => ("Pipeline", "Pipe"),
            Self::Log => ("Log", "Log"),
        }
    }

    pub(super) fn behaviour(self) -> &'static dyn Behaviour {
        match self {
            Self::Source => &code::Source,
            Self::Ptx => &code::Ptx,
            Self::Findings => &findings::Findings,
            Self::Threads => &threads::Threads,
            Self::Variables => &variables::Variables,
            Self::Registers => &registers::Registers,
            Self::Memory => &memory::Memory,
            Self::Timeline => &timeline::Timeline,
            Self::Output => &output::Output,
            Self::Barriers => &barriers::Barriers,
            Self::Stack => &stack::Stack,
            Self::Breakpoints => &breakpoints::Breakpoints,
            Self::Pipeline => &pipeline::Pipeline,
            Self::Log => &log::Log,
        }
    }
}

/// What a pane shows: a list that scrolls, between a head and a foot that stay.
pub struct Sheet<'a> {
    pub title: String,
    pub head: Vec<Text>,
    pub count: usize,
    /// Makes rows on demand, since there may be millions.
    pub rows: Box<dyn Fn(Range<usize>) -> Vec<Text> + 'a>,
    pub foot: Vec<Text>,
    /// How many spans at the start of a row do not scroll sideways.
    pub pinned: usize,
    /// False where the rows show the cursor themselves.
    pub has_row_cursor: bool,
}

impl<'a> Sheet<'a> {
    fn new(count: usize, rows: impl Fn(Range<usize>) -> Vec<Text> + 'a) -> Self {
        let (title, head, foot) = Default::default();
        Self { title, head, count, rows: Box::new(rows), foot, pinned: 0, has_row_cursor: true }
    }

    fn of(rows: Vec<Text>) -> Self {
        Self::new(rows.len(), move |range| rows[range].to_vec())
    }

    /// Says why there is nothing to list.
    fn empty(why: &str, size: Size) -> Self {
        Self { head: prose(" ".into(), why, size.width.into()), ..Self::of(Vec::new()) }
    }

    pub fn body_height(&self, area: Rect) -> usize {
        let room = usize::from(area.height).saturating_sub(self.head.len());
        room.saturating_sub(self.foot.len()).max(room.min(1))
    }
}

#[derive(Clone, Copy)]
pub struct Click {
    /// `None` in the head. The cursor has already moved to the row.
    pub row: Option<usize>,
    pub column: usize,
    /// Whether the cursor was there before.
    pub is_again: bool,
}

pub trait Behaviour {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a>;

    /// The most useful first.
    fn hints(&self, state: &State) -> Vec<Hint>;

    /// Time or the focus has moved.
    fn follow(&self, _: &mut State) {}

    /// The pane is about to be drawn.
    fn prepare(&self, _: &mut State, _: &mut Pace) {}

    /// Returns false to leave the motion to the list.
    fn steer(&self, _: &mut State, _: Motion) -> Result<bool> {
        Ok(false)
    }

    fn cursor_moved(&self, _: &mut State) {}

    fn open(&self, _: &mut State, _: &mut Pace) -> Result<()> {
        Ok(())
    }

    fn click(&self, state: &mut State, click: Click, pace: &mut Pace) -> Result<()> {
        self.cursor_moved(state);
        if click.is_again { self.open(state, pace) } else { Ok(()) }
    }

    /// The memory that the user means by "this value".
    fn span(&self, state: &mut State, pace: &mut Pace) -> Result<Span> {
        travel::accessed_span(state, pace)
    }

    fn who_wrote(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let span = self.span(state, pace)?;
        travel::go(state, pace, |session, pace| session.go_to_writer(span, pace))
    }
}
