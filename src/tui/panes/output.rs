//! What printf prints, in order, with who printed it and when. What is still to come is faint.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet};
use crate::debug::Pace;
use crate::error::Result;
use crate::machine::Printed;
use crate::trace::print_order::{Reason, reason};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, expand_tabs, span, styled};
use crate::tui::{theme, travel};

pub struct Output;

impl Behaviour for Output {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let (all, so_far) = (state.session.all_printed(), state.session.printed().len());
        let Some(last) = all.last() else { return Sheet::empty("Nothing is printed.", size) };
        let has_blocks =
            state.session.setup().launches.iter().any(|launch| launch.block_count() > 1);
        let columns = move |block: &str, thread: &str, time: &str, phase: &str| {
            let block = if has_blocks { format!("{block:>5} ") } else { String::new() };
            format!("{block}{thread:>6} {time:>7} {phase:>5} ")
        };
        let row = move |at: usize| {
            let line: &Printed = &all[at];
            let numbers = [
                line.id.block.0.into(),
                line.id.index.into(),
                line.cycle.unwrap_or(line.step),
                line.phase.into(),
            ];
            let [block, thread, time, phase] = numbers.map(|number: u64| number.to_string());
            let is_luck = at > 0 && reason(&all[at - 1], line) == Reason::Luck;
            let style = if at < so_far { theme::PLAIN } else { theme::FAINT };
            Text::from(vec![
                span(if at == so_far { "▶" } else { " " }, theme::PRESENT),
                span(columns(&block, &thread, &time, &phase), theme::FAINT),
                span(if is_luck { "~ " } else { "  " }, theme::WAITING),
                span(expand_tabs(line.text.strip_suffix('\n').unwrap_or(&line.text)), style),
            ])
        };
        let unit = if last.cycle.is_some() { "cycle" } else { "step" };
        let head = vec![styled(
            format!(" {}  text", columns("block", "thread", unit, "phase")),
            theme::STRONG,
        )];
        let legend = format!(" {so_far} printed  ▶ next  ~ follows by luck: no barrier orders it");
        let sheet = Sheet::new(all.len(), move |rows| rows.map(row).collect());
        Sheet { head, foot: vec![styled(legend, theme::FAINT)], pinned: 3, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![(Command::Open, "go to this printf"), (Command::Search, "search")]
    }

    fn follow(&self, state: &mut State) {
        // Lanes that print in one step share its place in time.
        let session = &state.session;
        let own = session.all_printed().iter().skip(session.printed().len());
        let ahead = own
            .take_while(|line| line.step == session.step_number())
            .position(|line| line.id == session.focus());
        state.jump(Pane::Output, session.printed().len() + ahead.unwrap_or(0));
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let line = state.session.all_printed().get(state.scroll(Pane::Output).cursor);
        let Some(&Printed { step, id, .. }) = line else { return Ok(()) };
        travel::go(state, pace, |session, pace| Ok(session.go_to_thread(step, id, pace)))
    }
}
