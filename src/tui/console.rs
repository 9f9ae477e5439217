//! Carries out what is typed at the prompt.

use super::keys::Key;
use super::panes::log;
use super::prompt::{Outcome, Prompt, Purpose};
use super::state::State;
use super::{search, travel};
use crate::debug::{Direction, Pace, Session};
use crate::error::Result;

pub fn open(state: &mut State, purpose: Purpose, start: &str) {
    let history = if purpose == Purpose::Command { &state.history[..] } else { &[] };
    state.prompt = Some(Prompt::new(purpose, start, history));
}

pub fn press(state: &mut State, key: Key, pace: &mut Pace) {
    let Some(mut prompt) = state.prompt.take() else { return };
    match prompt.press(key, &|line| state.session.complete(line)) {
        Outcome::Editing => state.prompt = Some(prompt),
        Outcome::Cancelled => state.notice = None,
        Outcome::Entered(line) => {
            state.notice = None;
            if let Err(error) = enter(state, prompt.purpose, line, pace) {
                state.notice = Some(Err(error));
            }
        }
    }
}

/// An empty line repeats the last one, as in gdb.
fn enter(state: &mut State, purpose: Purpose, line: String, pace: &mut Pace) -> Result<()> {
    if purpose == Purpose::Search {
        if !line.is_empty() {
            state.search = line;
        }
        return search::next(state, Direction::Forward, pace);
    }
    if !line.trim().is_empty() && state.history.last() != Some(&line) {
        state.history.push(line);
    }
    state.history.last().cloned().map_or(Ok(()), |line| execute(state, &line, pace))
}

/// A short answer goes in the banner, and the panes themselves show where a move led.
fn execute(state: &mut State, line: &str, pace: &mut Pace) -> Result<()> {
    /// A move answers with its reason, the position, the source line and the instruction.
    const LINES_OF_A_MOVE: usize = 4;
    let standing = |s: &Session| (s.step_number(), s.focus(), s.selected_frame(), s.stop().clone());
    let before = standing(&state.session);
    let answer = state.session.execute(line, pace);
    let has_moved = standing(&state.session) != before;
    if has_moved {
        travel::show_arrival(state, pace);
    }
    let answer = answer?;
    state.is_done = answer.quits;
    let (text, room) = (answer.text.trim_end(), usize::from(state.size.width));
    match text.lines().count() {
        ..=LINES_OF_A_MOVE if has_moved => {
            log::record(state, line, text);
            if state.session.step_number() == before.0 {
                state.say(super::banner::whereabouts(&state.session));
            }
        }
        ..=1 if text.len() < room => {
            log::record(state, line, text);
            state.say(text);
        }
        _ => log::answer(state, line, text),
    }
    Ok(())
}
