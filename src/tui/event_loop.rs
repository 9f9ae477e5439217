//! Draws, waits for a key and obeys it, and looks ahead in the run while no key is waiting.

use std::io;
use std::time::Instant;

use super::display::{Display, FRAME_TIME, on_terminal};
use super::state::State;
use super::{handle, view};
use crate::debug::Session;
use crate::error::Result;

/// Debugs on the terminal until the user quits.
pub fn run(session: Session) -> Result<Session> {
    on_terminal(|display| interact(session, display))
}

fn interact(session: Session, display: &mut Display) -> io::Result<Session> {
    let mut state = State::new(session, display.size());
    while !state.is_done {
        // A short run is known whole before the next screen is drawn, or the next key obeyed.
        if state.can_look_ahead() && state.look_ahead.is_none() {
            look_ahead(&mut state, &mut || false);
        }
        display.draw(&mut |frame| view(&state, frame))?;
        if state.can_look_ahead() && !display.has_input() {
            look_ahead(&mut state, &mut || display.has_input());
            continue;
        }
        let event = display.next_event()?;
        handle(&mut state, event, &mut |progress| display.pace(progress));
    }
    Ok(state.session)
}

/// For the time of one frame, though always until something new has been learnt.
fn look_ahead(state: &mut State, is_needed: &mut dyn FnMut() -> bool) {
    let (started, known) = (Instant::now(), state.session.horizon().0);
    state
        .look_ahead(&mut |at| !is_needed() && (at.step <= known || started.elapsed() < FRAME_TIME));
}
