//! Commands that move time or the focus, or change who runs.

use super::command::{Command, Unit, rotated};
use super::keys::name_of;
use super::panes::memory;
use super::state::State;
use crate::debug::{Direction, Ending, Pace, Scope, Session, Span, Stop, ThreadState};
use crate::error::{Error, Result};
use crate::geometry::{BlockId, ThreadId};
use crate::machine::Launch;

/// Makes a move, after which the panes show where it led, even if it failed on the way.
pub fn go<T>(
    state: &mut State,
    pace: &mut Pace,
    journey: impl FnOnce(&mut Session, &mut Pace) -> Result<T>,
) -> Result<()> {
    let arrived = journey(&mut state.session, pace);
    show_arrival(state, pace);
    arrived.map(drop)
}

pub fn show_arrival(state: &mut State, pace: &mut Pace) {
    state.follow();
    let span = match state.session.stop() {
        Stop::Watchpoint(_, touch) | Stop::Writer(touch) => Some(touch.span),
        &Stop::Finding { index, .. } => (state.session.wrong_element(index))
            .or_else(|| Some(state.session.next_access(pace).ok()??.span)),
        _ => None,
    };
    if let Some(span) = span {
        memory::point_at(state, span);
    }
}

/// What the focused thread's next instruction reads or writes.
pub fn accessed_span(state: &mut State, pace: &mut Pace) -> Result<Span> {
    state.session.next_access(pace)?.map(|touch| touch.span).ok_or_else(|| {
        Error::new("the next instruction touches no memory")
            .with_help("choose a value in the memory, registers or variables pane")
    })
}

pub fn focus(state: &mut State, thread: ThreadId) -> Result<()> {
    state.session.set_focus(thread)?;
    state.follow();
    // The reason for the stop spoke of another thread.
    state.say(super::banner::whereabouts(&state.session));
    Ok(())
}

pub fn move_focus(state: &mut State, unit: Unit, way: Direction) -> Result<()> {
    focus(state, neighbour(state.session.focus(), state.session.launch(), unit, way))
}

pub fn neighbour(mut thread: ThreadId, launch: &Launch, unit: Unit, way: Direction) -> ThreadId {
    let next = |at: u32, count: u32| rotated(at as usize, way, count as usize) as u32;
    let threads = launch.threads_per_block();
    match unit {
        Unit::Thread => thread.index = next(thread.index, threads),
        Unit::Warp => {
            let warp = next(thread.warp(), launch.warps_per_block());
            thread.index = ThreadId::new(thread.block, warp, thread.lane()).index.min(threads - 1);
        }
        Unit::Block => thread.block = BlockId(next(thread.block.0, launch.block_count())),
    }
    thread
}

pub fn next_scope(state: &mut State) {
    let (scope, who) = match state.session.scope {
        Scope::Everything => (Scope::Block, "only this block"),
        Scope::Block => (Scope::Warp, "only this warp"),
        Scope::Warp => (Scope::Lane, "only this lane"),
        Scope::Lane => (Scope::Everything, "everything, as the schedule has it"),
    };
    state.session.scope = scope;
    state.say(format!("a step now runs {who}"));
}

pub fn freeze(state: &mut State, pace: &mut Pace) -> Result<()> {
    if *state.session.stop() == Stop::End(Ending::Held) {
        go(state, pace, |session, pace| session.thaw_all(pace))?;
        state.say("every warp is thawed");
        return Ok(());
    }
    let thread = state.session.focus();
    let (warp, was_frozen) =
        (thread.warp(), state.session.thread_state(thread) == ThreadState::Frozen);
    go(state, pace, |session, pace| session.set_frozen(warp, !was_frozen, pace))?;
    let (other, thaw) = (Command::Focus(Unit::Warp, Direction::Forward), Command::Freeze);
    state.say(if was_frozen {
        format!("warp {warp} is thawed")
    } else {
        let (other, thaw) = (name_of(other), name_of(thaw));
        format!(
            "warp {warp} is frozen while others run; `{other}` moves to another, `{thaw}` thaws it"
        )
    });
    Ok(())
}

pub fn stop_looking_ahead(state: &mut State) {
    if state.can_look_ahead() {
        (state.wants_look_ahead, state.look_ahead) = (false, None);
        let step = indicatif::HumanCount(state.session.horizon().0);
        state.say(format!(
            "stopped looking ahead at step {step}; running on finds what lies beyond"
        ));
    } else {
        state.say(format!("nothing is running; `{}` quits", name_of(Command::Quit)));
    }
}
