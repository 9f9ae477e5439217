//! The commands that were typed, and their answers.

use std::cell::{Ref, RefCell};

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::keys::name_of;
use crate::tui::state::State;
use crate::tui::text::{Text, expand_tabs, styled};
use crate::tui::theme;

pub struct Log;

#[derive(Default)]
pub struct Transcript {
    lines: Vec<Text>,
    /// Kept from one frame to the next, since an answer may have a million lines.
    wrapped: RefCell<Wrapped>,
}

#[derive(Default)]
struct Wrapped {
    width: usize,
    /// How many of the lines the rows hold.
    lines: usize,
    rows: Vec<Text>,
}

impl Behaviour for Log {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        if state.log.lines.is_empty() {
            let key = name_of(Command::OpenConsole);
            return Sheet::empty(
                &format!("Answers to commands appear here. Try `{key}help`."),
                size,
            );
        }
        let rows = rows(state);
        Sheet::new(rows.len(), move |range| rows[range].to_vec())
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![(Command::Show(Pane::Findings), "findings"), (Command::Back, "source")]
    }
}

/// Long lines are wrapped; the others keep their columns.
fn rows(state: &State) -> Ref<'_, [Text]> {
    let Transcript { lines, wrapped } = &state.log;
    let width = usize::from(state.area_of(Pane::Log).width).max(8);
    if wrapped.borrow().width != width {
        wrapped.replace(Wrapped { width, ..Wrapped::default() });
    }
    let options = textwrap::Options::new(width).subsequent_indent("    ");
    let done = wrapped.borrow().lines;
    for line in &lines[done..] {
        let (whole, mut wrapped) = (line.to_string(), wrapped.borrow_mut());
        let parts = textwrap::wrap(&whole, &options).into_iter();
        wrapped.rows.extend(parts.map(|part| Text::from(part.into_owned()).style(line.style)));
        wrapped.lines += 1;
    }
    Ref::map(wrapped.borrow(), |wrapped| &wrapped.rows[..])
}

pub fn record(state: &mut State, question: &str, answer: &str) {
    let start = rows(state).len();
    state.log.lines.push(styled(format!(":{question}"), theme::PLAIN).style(theme::KEY));
    state.log.lines.extend(answer.lines().map(|line| Text::from(expand_tabs(line))));
    let scroll = state.scroll_mut(Pane::Log);
    (scroll.top, scroll.cursor) = (start, start);
}

/// Records it and shows it.
pub fn answer(state: &mut State, question: &str, answer: &str) {
    state.activate(Pane::Log);
    record(state, question, answer);
}
