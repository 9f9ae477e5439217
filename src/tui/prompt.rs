//! The line at the foot of the screen, on which commands and searches are typed.

use ratatui::crossterm::event::KeyCode;
use tui_input::{Input, InputRequest};

use super::command::{rotated, shifted};
use super::keys::Key;
use crate::debug::Direction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Command,
    Search,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// Whole lines that the typed one could become, and which of them Tab has reached.
    pub completions: Vec<String>,
    pub chosen: Option<usize>,
    /// Earlier lines, and last the one being typed.
    lines: Vec<String>,
    at: usize,
}

pub enum Outcome {
    Editing,
    Cancelled,
    Entered(String),
}

impl Prompt {
    pub fn new(purpose: Purpose, start: &str, history: &[String]) -> Self {
        Self {
            purpose,
            input: Input::new(start.to_owned()),
            completions: Vec::new(),
            chosen: None,
            lines: [history, &[String::new()]].concat(),
            at: history.len(),
        }
    }

    pub fn press(&mut self, key: Key, complete: &dyn Fn(&str) -> Vec<String>) -> Outcome {
        use KeyCode::{BackTab, Backspace, Down, Enter, Esc, Tab, Up};
        if !matches!(key, Key::Named(Tab | BackTab)) {
            (self.completions, self.chosen) = (Vec::new(), None);
        }
        match key {
            Key::Named(Enter) => return Outcome::Entered(self.input.value().to_owned()),
            Key::Named(Esc) | Key::Control('c') => return Outcome::Cancelled,
            Key::Named(Backspace) if self.input.value().is_empty() => return Outcome::Cancelled,
            Key::Named(Tab) => self.complete(Direction::Forward, complete),
            Key::Named(BackTab) => self.complete(Direction::Backward, complete),
            Key::Named(Up) | Key::Control('p') => self.recall(Direction::Backward),
            Key::Named(Down) | Key::Control('n') => self.recall(Direction::Forward),
            key => {
                edit_of(key).and_then(|edit| self.input.handle(edit));
            }
        }
        Outcome::Editing
    }

    /// Pasted text is only typed: a line break in it enters nothing.
    pub fn paste(&mut self, text: &str) {
        for c in text.trim_end().chars() {
            self.input.handle(InputRequest::InsertChar(if c.is_control() { ' ' } else { c }));
        }
    }

    fn recall(&mut self, way: Direction) {
        self.lines[self.at] = self.input.value().to_owned();
        self.at = shifted(self.at, way, 1, self.lines.len());
        self.input = Input::new(self.lines[self.at].clone());
    }

    fn complete(&mut self, way: Direction, complete: &dyn Fn(&str) -> Vec<String>) {
        if self.completions.len() <= 1 && self.purpose == Purpose::Command {
            (self.completions, self.chosen) = (complete(self.input.value()), None);
        }
        let chosen = self.chosen.map_or(0, |at| rotated(at, way, self.completions.len()));
        if let Some(line) = self.completions.get(chosen) {
            (self.input, self.chosen) = (Input::new(line.clone()), Some(chosen));
        }
    }
}

/// As in a shell.
fn edit_of(key: Key) -> Option<InputRequest> {
    Some(match key {
        Key::Char(c) if !c.is_control() => InputRequest::InsertChar(c),
        Key::Named(KeyCode::Backspace) | Key::Control('h') => InputRequest::DeletePrevChar,
        Key::Named(KeyCode::Delete) | Key::Control('d') => InputRequest::DeleteNextChar,
        Key::Named(KeyCode::Left) | Key::Control('b') => InputRequest::GoToPrevChar,
        Key::Named(KeyCode::Right) | Key::Control('f') => InputRequest::GoToNextChar,
        Key::Named(KeyCode::Home) | Key::Control('a') => InputRequest::GoToStart,
        Key::Named(KeyCode::End) | Key::Control('e') => InputRequest::GoToEnd,
        Key::Control('w') => InputRequest::DeletePrevWord,
        Key::Control('u') => InputRequest::DeleteFromStart,
        Key::Control('k') => InputRequest::DeleteTillEnd,
        _ => return None,
    })
}
