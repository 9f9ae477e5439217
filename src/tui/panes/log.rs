//! The commands that were typed, and their answers.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::keys::name_of;
use crate::tui::state::State;
use crate::tui::text::{Text, expand_tabs, styled};
use crate::tui::theme;

pub struct Log;

impl Behaviour for Log {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        if state.log.is_empty() {
            let key = name_of(Command::OpenConsole);
            return Sheet::empty(
                &format!("Answers to commands appear here. Try `{key}help`."),
                size,
            );
        }
        Sheet::of(rows(state))
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![(Command::Show(Pane::Findings), "findings"), (Command::Back, "source")]
    }
}

/// Long lines are wrapped; the others keep their columns.
fn rows(state: &State) -> Vec<Text> {
    let width = usize::from(state.area_of(Pane::Log).width).max(8);
    let options = textwrap::Options::new(width).subsequent_indent("    ");
    let wrapped = |line: &Text| {
        let whole = line.to_string();
        let parts = textwrap::wrap(&whole, &options).into_iter();
        parts.map(|part| Text::from(part.into_owned()).style(line.style)).collect::<Vec<_>>()
    };
    state.log.iter().flat_map(wrapped).collect()
}

pub fn record(state: &mut State, question: &str, answer: &str) {
    let start = rows(state).len();
    state.log.push(styled(format!(":{question}"), theme::PLAIN).style(theme::KEY));
    state.log.extend(answer.lines().map(|line| Text::from(expand_tabs(line))));
    let scroll = state.scroll_mut(Pane::Log);
    (scroll.top, scroll.cursor) = (start, start);
}

/// Records it and shows it.
pub fn answer(state: &mut State, question: &str, answer: &str) {
    state.activate(Pane::Log);
    record(state, question, answer);
}
