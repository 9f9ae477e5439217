//! Applies a command to the state.

use super::command::{Command, Motion, rotated};
use super::panes::{Pane, breakpoints, findings, memory, timeline};
use super::prompt::Purpose;
use super::scroll::Scroll;
use super::state::State;
use super::{console, help, search, travel};
use crate::debug::{Direction, Pace};
use crate::error::Result;

pub fn update(state: &mut State, command: Command, pace: &mut Pace) {
    state.notice = None;
    if state.help.is_some() {
        help::update(state, command);
    } else if let Err(error) = apply(state, command, pace) {
        state.notice = Some(Err(error));
    }
}

fn apply(state: &mut State, command: Command, pace: &mut Pace) -> Result<()> {
    match command {
        Command::Step(stride, way) => travel::go(state, pace, |s, pace| s.step(stride, way, pace))?,
        Command::Continue(way) => travel::go(state, pace, |s, pace| Ok(s.resume(way, pace)))?,
        Command::Skip(way) => {
            let step = if way == Direction::Forward { u64::MAX } else { 0 };
            travel::go(state, pace, |session, pace| Ok(session.seek(step, pace)))?;
        }
        Command::Restart => travel::go(state, pace, |session, _| Ok(session.restart()))?,
        Command::NextScope => travel::next_scope(state),
        Command::Freeze => travel::freeze(state, pace)?,
        Command::Finding(way) => findings::go_to_next(state, way, pace)?,
        Command::OtherAccess => findings::go_to_other_site(state, pace)?,
        Command::Flip => findings::flip(state, pace)?,
        Command::WhoWrote => state.active().behaviour().who_wrote(state, pace)?,
        Command::Breakpoint => breakpoints::toggle(state)?,
        Command::ConditionalBreakpoint => breakpoints::ask_for_condition(state),
        Command::Watch => breakpoints::watch(state, pace)?,
        Command::Delete => breakpoints::delete(state)?,
        Command::Focus(unit, way) => travel::move_focus(state, unit, way)?,
        Command::PickBlock => console::open(state, Purpose::Command, "cuda block "),
        Command::Show(pane) => state.activate(pane),
        Command::NextPane(way) => {
            state.activate(Pane::ALL[rotated(state.active() as usize, way, Pane::ALL.len())]);
        }
        Command::Maximise => state.is_maximised ^= true,
        Command::Move(motion) => steer(state, motion)?,
        Command::Open => state.active().behaviour().open(state, pace)?,
        Command::Back => {
            state.search.clear();
            state.is_maximised = false;
            state.activate(if state.file.is_some() { Pane::Source } else { Pane::Ptx });
        }
        Command::ShowPresent => state.follow(),
        Command::Zoom(way) => timeline::zoom(state, way),
        Command::NextBuffer(way) => memory::next_area(state, way),
        Command::NextType => memory::next_type(state),
        Command::Hexadecimal => memory::reshape(state, |state| state.is_hexadecimal ^= true),
        Command::OpenConsole => console::open(state, Purpose::Command, ""),
        Command::Search => console::open(state, Purpose::Search, ""),
        Command::NextMatch(way) => search::next(state, way, pace)?,
        Command::Help => state.help = Some(Scroll::default()),
        Command::Interrupt => travel::stop_looking_ahead(state),
        // It needs the terminal, so the display does it.
        Command::Suspend => {}
        Command::Quit => state.is_done = true,
    }
    Ok(())
}

fn steer(state: &mut State, motion: Motion) -> Result<()> {
    let pane = state.active();
    if !pane.behaviour().steer(state, motion)? {
        let (count, height) = state.extent(pane);
        state.scroll_mut(pane).apply(motion, count, height);
        pane.behaviour().cursor_moved(state);
    }
    Ok(())
}
