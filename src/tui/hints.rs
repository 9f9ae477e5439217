//! The keys on offer at the foot of the screen, named from the key table.

use super::command::{Command, Motion};
use super::keys::name_of;
use super::state::State;
use super::text::{Text, span};
use super::theme;
use crate::debug::{Direction, Stride};

pub type Hint = (Command, &'static str);

const STEPPING: [Hint; 8] = [
    (Command::Step(Stride::Over, Direction::Forward), "next"),
    (Command::Step(Stride::Over, Direction::Backward), "back"),
    (Command::Continue(Direction::Forward), "continue"),
    (Command::OpenConsole, "command"),
    (Command::Step(Stride::Into, Direction::Forward), "into"),
    (Command::Step(Stride::Barrier, Direction::Forward), "to barrier"),
    (Command::NextPane(Direction::Forward), "pane"),
    (Command::Maximise, "full screen"),
];
const ALWAYS: [Hint; 2] = [(Command::Help, "help"), (Command::Quit, "quit")];
const IN_HELP: [Hint; 3] = [
    (Command::Move(Motion::Row(Direction::Forward)), "scroll"),
    (Command::Move(Motion::Page(Direction::Forward)), "page"),
    (Command::Back, "close"),
];

pub fn line(hints: &[Hint]) -> Text {
    let spans = |&(command, words): &Hint| {
        [
            span(format!(" {}", name_of(command)), theme::KEY),
            span(format!(" {words} "), theme::PLAIN),
        ]
    };
    hints.iter().flat_map(spans).collect()
}

/// The active pane's own and then the common ones, as many as fit.
pub fn footer(state: &State) -> Vec<Hint> {
    if state.help.is_some() {
        return IN_HELP.into();
    }
    let mut hints = state.active().behaviour().hints(state);
    hints.extend(STEPPING);
    let room = usize::from(state.size.width).saturating_sub(line(&ALWAYS).width());
    while line(&hints).width() > room {
        hints.pop();
    }
    hints.extend(ALWAYS);
    hints
}

pub fn command_at(state: &State, column: usize) -> Option<Command> {
    let hints = footer(state);
    let at = (0..hints.len()).find(|&at| column < line(&hints[..=at]).width())?;
    Some(hints[at].0)
}
