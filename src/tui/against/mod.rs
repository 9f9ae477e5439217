//! The screen for two builds, side by side. Its keys are those of the other screen, where they
//! have a meaning here.

mod accesses;
mod view;

use std::io;

use ratatui::crossterm::event::Event;

pub use view::view;

use super::command::{Command, Motion, Unit, rotated, shifted};
use super::display::{Display, command_of, on_terminal};
use crate::debug::{Direction, Pace, Stride, Tandem};
use crate::diff::{Side, Thread};
use crate::error::{Error, Result};
use crate::geometry::{BlockId, ThreadId};
use crate::report::diff::words;

const ROWS_PER_PAGE: usize = 10;

pub struct State {
    pub tandem: Tandem,
    /// Why the last key did nothing.
    complaint: Option<String>,
    story: String,
    pub is_done: bool,
}

/// Debugs both builds on the terminal until the user quits.
pub fn run(tandem: Tandem) -> Result<Tandem> {
    on_terminal(|display| interact(State::new(tandem), display))
}

fn interact(mut state: State, display: &mut Display) -> io::Result<Tandem> {
    while !state.is_done {
        display.draw(&mut |frame| view(&state, frame))?;
        let event = display.next_event()?;
        state.handle(&event, &mut |progress| display.pace(progress));
    }
    Ok(state.tandem)
}

impl State {
    pub fn new(tandem: Tandem) -> Self {
        let story = words::story(tandem.comparison()).join(" ");
        Self { tandem, complaint: None, story, is_done: false }
    }

    pub fn handle(&mut self, event: &Event, pace: &mut Pace) {
        if let Some(command) = command_of(event) {
            self.complaint = self.update(command, pace).err().map(|error| error.message().into());
        }
    }

    fn update(&mut self, command: Command, pace: &mut Pace) -> Result<()> {
        let tandem = &mut self.tandem;
        let by = |way, rows| shifted(tandem.row(), way, rows, tandem.alignment().rows.len());
        let row = match command {
            Command::Step(Stride::Instruction, way) | Command::Move(Motion::Row(way)) => by(way, 1),
            Command::Move(Motion::Page(way)) => by(way, ROWS_PER_PAGE),
            Command::Skip(way) | Command::Move(Motion::Edge(way)) => by(way, usize::MAX),
            Command::Finding(way) => tandem.next_change(way).ok_or_else(|| none("change", way))?,
            Command::Continue(way) => {
                tandem.next_difference(way).ok_or_else(|| none("differing value", way))?
            }
            Command::OtherAccess => (tandem.alignment().partner_row(tandem.row()))
                .ok_or_else(|| Error::new("no line leads from this row to another"))?,
            Command::Step(stride @ (Stride::Over | Stride::Into | Stride::Out), way) => {
                return tandem.step(stride, way, pace);
            }
            Command::Focus(unit, way) => return move_focus(tandem, unit, way, pace),
            Command::NextPane(way) => return move_launch(tandem, way, pace),
            Command::Quit => {
                self.is_done = true;
                return Ok(());
            }
            Command::Help => return Ok(()),
            _ => return Err(Error::new("that key works only with one build, without `--against`")),
        };
        tandem.go_to_row(row, pace)
    }
}

fn none(thing: &str, way: Direction) -> Error {
    let side = if way == Direction::Forward { "after" } else { "before" };
    Error::new(format!("this thread has no {thing} {side} this row"))
}

fn move_focus(tandem: &mut Tandem, unit: Unit, way: Direction, pace: &mut Pace) -> Result<()> {
    let Thread { launch, id, .. } = tandem.alignment().thread;
    let shape = &tandem.session(Side::Debug).setup().launches[launch];
    tandem.set_thread(launch, super::travel::neighbour(id, shape, unit, way), pace)
}

fn move_launch(tandem: &mut Tandem, way: Direction, pace: &mut Pace) -> Result<()> {
    let count = tandem.session(Side::Debug).setup().launches.len();
    let launch = rotated(tandem.alignment().thread.launch, way, count);
    tandem.set_thread(launch, ThreadId::new(BlockId(0), 0, 0), pace)
}
