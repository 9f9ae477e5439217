//! The list of breakpoints and watchpoints, and the keys that set them from any pane.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet, code};
use crate::debug::{Breakpoint, Direction, Line, Pace, Trigger, WatchKind};
use crate::error::{Error, Result};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::keys::name_of;
use crate::tui::prompt::Purpose;
use crate::tui::state::State;
use crate::tui::text::{Text, span};
use crate::tui::{console, theme};

pub struct Breakpoints;

impl Behaviour for Breakpoints {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        if state.session.breakpoints().is_empty() {
            let (line, value) = (name_of(Command::Breakpoint), name_of(Command::Watch));
            return Sheet::empty(
                &format!("`{line}` breaks at the cursor's line, and `{value}` watches a value."),
                size,
            );
        }
        Sheet::of(state.session.breakpoints().iter().map(row).collect())
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::Open, "on/off"),
            (Command::Delete, "delete"),
            (Command::ConditionalBreakpoint, "condition"),
        ]
    }

    fn open(&self, state: &mut State, _: &mut Pace) -> Result<()> {
        for id in at_cursor(state) {
            state.session.breakpoint_mut(id)?.is_enabled ^= true;
        }
        Ok(())
    }
}

fn row(point: &Breakpoint) -> Text {
    let kind = match point.trigger {
        Trigger::Code(_) => "break at",
        Trigger::Memory(_, WatchKind::Write) => "watch writes of",
        Trigger::Memory(_, WatchKind::Read) => "watch reads of",
        Trigger::Memory(_, WatchKind::Access) => "watch any use of",
    };
    Text::from(vec![
        if point.is_enabled { span(" ● ", theme::WRONG) } else { span(" ○ ", theme::FAINT) },
        span(format!("{} {kind} ", point.id), theme::PLAIN),
        span(&point.label, theme::STRONG),
        span(point.condition().map_or(String::new(), |test| format!(" if {test}")), theme::PLAIN),
    ])
}

/// The line that it was set on, which may be that of a call whose first instruction is inlined.
fn named_line(state: &State, point: &Breakpoint) -> Option<Line> {
    let code = state.session.code();
    let lines = point.pcs(state.session.launch_index()).iter().flat_map(|&pc| code.lines(pc));
    lines
        .copied()
        .find(|line| point.label == format!("{}:{}", code.file_name(line.file), line.number))
}

/// The lines of the source or PTX pane that show a breakpoint.
pub fn numbers_of(state: &State, pane: Pane, point: &Breakpoint) -> Vec<u32> {
    let pcs = point.pcs(state.session.launch_index());
    match named_line(state, point).filter(|_| pane == Pane::Source) {
        Some(line) => (Some(line.file) == state.file).then_some(line.number).into_iter().collect(),
        None => pcs.iter().filter_map(|&pc| code::number_in(state, pane, pc)).collect(),
    }
}

fn at_cursor(state: &State) -> Vec<u32> {
    let points = state.session.breakpoints().iter();
    if state.active() == Pane::Breakpoints {
        return points.skip(state.scroll(Pane::Breakpoints).cursor).take(1).map(|p| p.id).collect();
    }
    let pane = code::leading(state);
    let number = code::cursor_number(state, pane);
    points.filter(|point| numbers_of(state, pane, point).contains(&number)).map(|p| p.id).collect()
}

pub fn delete(state: &mut State) -> Result<()> {
    let ids = at_cursor(state);
    let first = ids.first().ok_or_else(|| Error::new("there is no breakpoint at the cursor"))?;
    state.say(format!("breakpoint {first} is deleted"));
    ids.into_iter().try_for_each(|id| state.session.delete_breakpoint(id))
}

pub fn toggle(state: &mut State) -> Result<()> {
    if !at_cursor(state).is_empty() {
        return delete(state);
    }
    let id = state.session.add_breakpoint(&code::cursor_location(state), None)?;
    let point = state.session.breakpoint_mut(id)?.clone();
    // It may have moved down to a line that has code.
    match (named_line(state, &point), point.pcs(state.session.launch_index())) {
        (Some(line), _) => code::show_line(state, line),
        (None, &[pc, ..]) => code::show(state, pc),
        (None, []) => {}
    }
    announce(state, &format!("breakpoint {id} is at {}", point.label));
    Ok(())
}

fn announce(state: &mut State, what: &str) {
    let [forward, back] =
        [Direction::Forward, Direction::Backward].map(|way| name_of(Command::Continue(way)));
    state.say(format!("{what}; `{forward}` runs to it, and `{back}` runs backwards to it"));
}

pub fn ask_for_condition(state: &mut State) {
    let pane = code::leading(state);
    let number = code::cursor_number(state, pane);
    let file = state.file.filter(|_| pane == Pane::Source);
    let start = match at_cursor(state).first() {
        Some(id) => format!("condition {id} "),
        None => format!(
            "break {}:{number} if ",
            file.map_or("ptx", |f| state.session.code().file_name(f))
        ),
    };
    console::open(state, Purpose::Command, &start);
    state.say("a condition is a C expression, such as `threadIdx.x == 3 && %r2 > 0`");
}

pub fn watch(state: &mut State, pace: &mut Pace) -> Result<()> {
    let span = state.active().behaviour().span(state, pace)?;
    let id = state.session.watch_span(span, WatchKind::Write)?;
    announce(state, &format!("watchpoint {id} is on writes of `{}`", state.session.name_of(span)));
    Ok(())
}
