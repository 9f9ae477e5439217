//! A map of the focused block, a row for each warp, under a strip of the grid's blocks.

use std::ops::Range;

use ratatui::layout::Size;
use ratatui::style::Style;

use super::{Behaviour, Click, Pane, Sheet};
use crate::debug::{BlockState, Direction, Pace, ThreadState};
use crate::error::Result;
use crate::geometry::{BlockId, ThreadId};
use crate::tui::command::{Command, Motion, Unit};
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span, styled};
use crate::tui::{theme, travel};

pub struct Threads;

/// The columns before a row's first lane, and before the strip's first block.
const LABEL_WIDTH: usize = 5;
const LEGEND: [(ThreadState, &str); 7] = [
    (ThreadState::Running, "running"),
    (ThreadState::Diverged, "diverged"),
    (ThreadState::AtBarrier(0), "barrier"),
    (ThreadState::AtWarpSync, "warp sync"),
    (ThreadState::Frozen, "frozen"),
    (ThreadState::Exited, "exited"),
    (ThreadState::NotStarted, "not started"),
];

fn glyph(state: ThreadState) -> (&'static str, Style) {
    match state {
        ThreadState::Running => ("●", theme::RUNNING),
        ThreadState::Diverged => ("○", theme::OTHER),
        ThreadState::AtBarrier(_) => ("■", theme::WAITING),
        ThreadState::AtWarpSync | ThreadState::Gated => ("□", theme::WAITING),
        ThreadState::Frozen => ("*", theme::ACTIVE),
        ThreadState::Exited => ("×", theme::FAINT),
        ThreadState::NotStarted => ("·", theme::FAINT),
    }
}

impl Behaviour for Threads {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let (session, focus) = (&state.session, state.session.focus());
        let (states, strands) = (session.thread_states(focus.block), session.strands(focus.block));
        let rows = (0..).zip(states.chunks(32)).map(|(warp, lanes)| {
            let is_focused = warp == focus.warp();
            let label = format!("{}w{warp}", if is_focused { "▶" } else { " " });
            let mut row = styled(format!("{label:LABEL_WIDTH$}"), theme::PLAIN);
            row.extend(lanes.iter().enumerate().map(|(lane, &doing)| {
                let (glyph, style) = glyph(doing);
                span(
                    glyph,
                    if is_focused && lane == focus.lane() { style.reversed() } else { style },
                )
            }));
            let own = strands.iter().filter(|strand| strand.warp == warp);
            let mut places: Vec<String> =
                own.map(|strand| session.describe_pc(strand.pc)).collect();
            places.dedup();
            row.push_span(span(format!(" {}", places.join(" ")), theme::FAINT));
            row
        });
        let is_shown = |kind| states.iter().any(|&doing| glyph(doing) == glyph(kind));
        let legend =
            LEGEND.into_iter().filter(|&(kind, _)| is_shown(kind)).flat_map(|(kind, name)| {
                let (glyph, style) = glyph(kind);
                [span(format!(" {glyph}"), style), span(format!(" {name} "), theme::FAINT)]
            });
        let (head, foot) = (block_picker(state, size), vec![legend.collect()]);
        Sheet { head, foot, has_row_cursor: false, ..Sheet::of(rows.collect()) }
    }

    fn hints(&self, state: &State) -> Vec<Hint> {
        let mut hints = vec![(Command::Move(Motion::Column(Direction::Forward)), "thread")];
        if state.session.launch().block_count() > 1 {
            hints.push((Command::Focus(Unit::Block, Direction::Forward), "next block"));
            hints.push((Command::PickBlock, "pick block"));
        }
        hints.extend([(Command::Freeze, "freeze warp"), (Command::NextScope, "who runs")]);
        hints
    }

    fn follow(&self, state: &mut State) {
        state.scroll_mut(Pane::Threads).cursor = state.session.focus().warp() as usize;
    }

    fn steer(&self, state: &mut State, motion: Motion) -> Result<bool> {
        match motion {
            Motion::Row(way) => travel::move_focus(state, Unit::Warp, way)?,
            Motion::Column(way) => travel::move_focus(state, Unit::Thread, way)?,
            Motion::Page(_) | Motion::Edge(_) => return Ok(false),
        }
        Ok(true)
    }

    fn click(&self, state: &mut State, click: Click, _: &mut Pace) -> Result<()> {
        let (focus, at) = (state.session.focus(), click.column.saturating_sub(LABEL_WIDTH));
        let strip = strip(state, state.area_of(Pane::Threads).as_size());
        let thread = match click.row {
            Some(warp) => ThreadId::new(focus.block, warp as u32, at.min(31)),
            None => {
                ThreadId { block: strip.into_iter().nth(at).map_or(focus.block, BlockId), ..focus }
            }
        };
        travel::focus(state, thread)
    }
}

/// The blocks that fit on one row, with the focused one among them.
fn strip(state: &State, size: Size) -> Range<u32> {
    let room = u32::from(size.width).saturating_sub(LABEL_WIDTH as u32).max(1);
    let first = state.session.focus().block.0 / room * room;
    first..first.saturating_add(room).min(state.session.launch().block_count())
}

fn block_picker(state: &State, size: Size) -> Vec<Text> {
    let (launch, own) = (state.session.launch(), state.session.focus().block);
    if launch.block_count() == 1 {
        return Vec::new();
    }
    let mut blocks = styled(format!("{:LABEL_WIDTH$}", "grid"), theme::PLAIN);
    blocks.extend(strip(state, size).map(BlockId).map(|block| {
        let (glyph, style) = glyph(match state.session.block_state(block) {
            BlockState::NotStarted => ThreadState::NotStarted,
            BlockState::Resident => ThreadState::Running,
            BlockState::Exited => ThreadState::Exited,
        });
        span(glyph, if block == own { style.reversed() } else { style })
    }));
    let title = format!("block {} of a grid of {}", launch.grid.position(own.0), launch.grid);
    vec![blocks, styled(title, theme::FAINT)]
}
