//! Reads the terminal and draws on it, also in the middle of a long run.

use std::collections::VecDeque;
use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event, KeyEventKind, MouseEventKind};
use ratatui::widgets::{Clear, Widget};

use super::command::Command;
use super::keys::Key;
use super::state::State;
use super::terminal::Lease;
use super::{banner, handle, text, theme, view};
use crate::debug::{Progress, Session};
use crate::error::{Error, Result};

/// Work that takes longer shows its progress, this often.
const FRAME_TIME: Duration = Duration::from_millis(200);

/// Debugs on the terminal until the user quits.
pub fn run(session: Session) -> Result<Session> {
    on_terminal(|| interact(session))
}

pub fn on_terminal<T>(interact: impl FnOnce() -> io::Result<T>) -> Result<T> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(Error::new("the debugger's screen needs a terminal")
            .with_help("`--script FILE` runs commands without one"));
    }
    interact().map_err(|error| Error::new(format!("cannot use the terminal: {error}")))
}

pub struct Display {
    terminal: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    has_colour: bool,
    /// The last screen, over which progress is drawn while the state is busy.
    shown: Buffer,
    /// What was typed during a long run.
    typed_ahead: VecDeque<Event>,
}

fn interact(session: Session) -> io::Result<Session> {
    let lease = Lease::take()?;
    let mut display = Display::open()?;
    let mut state = State::new(session, display.terminal.size()?);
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
        if command_of(&event) == Some(Command::Suspend) {
            display.suspend(&lease)?;
        }
        let mut drawn = Instant::now();
        handle(&mut state, event, &mut |progress| display.pace(progress, &mut drawn));
    }
    Ok(state.session)
}

/// For the time of one frame, though always until something new has been learnt.
fn look_ahead(state: &mut State, is_needed: &mut dyn FnMut() -> bool) {
    let (started, known) = (Instant::now(), state.session.horizon().0);
    state
        .look_ahead(&mut |at| !is_needed() && (at.step <= known || started.elapsed() < FRAME_TIME));
}

pub fn command_of(event: &Event) -> Option<Command> {
    let key = event.as_key_event().filter(|key| key.kind != KeyEventKind::Release)?;
    Key::of(key)?.command()
}

impl Display {
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            terminal: ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?,
            has_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            shown: Buffer::default(),
            typed_ahead: VecDeque::new(),
        })
    }

    pub fn suspend(&mut self, lease: &Lease) -> io::Result<()> {
        lease.suspend()?;
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())?;
        self.typed_ahead.push_front(Event::Resize(size.width, size.height));
        Ok(())
    }

    pub fn draw(&mut self, paint: &mut dyn FnMut(&mut Frame)) -> io::Result<()> {
        // A signal restores the terminal between frames, never inside one.
        let _out = io::stdout().lock();
        let drawn = self.terminal.draw(|frame| {
            paint(frame);
            if !self.has_colour {
                theme::remove_colour(frame.buffer_mut());
            }
        })?;
        self.shown.clone_from(drawn.buffer);
        Ok(())
    }

    /// A terminal that fails counts as having input, so that the next read reports it.
    fn has_input(&self) -> bool {
        !self.typed_ahead.is_empty() || event::poll(Duration::ZERO).unwrap_or(true)
    }

    pub fn next_event(&mut self) -> io::Result<Event> {
        loop {
            match self.typed_ahead.pop_front().map_or_else(event::read, Ok)? {
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => {}
                event => return Ok(event),
            }
        }
    }

    /// Whether a long operation should go on.
    pub fn pace(&mut self, progress: Progress, drawn: &mut Instant) -> bool {
        if drawn.elapsed() < FRAME_TIME {
            return true;
        }
        *drawn = Instant::now();
        self.draw_progress(progress).and_then(|()| self.is_interrupted()).is_ok_and(|is| !is)
    }

    fn is_interrupted(&mut self) -> io::Result<bool> {
        while event::poll(Duration::ZERO)? {
            let event = event::read()?;
            if command_of(&event) == Some(Command::Interrupt) {
                self.typed_ahead.retain(Event::is_resize);
                return Ok(true);
            }
            self.typed_ahead.push_back(event);
        }
        Ok(false)
    }

    fn draw_progress(&mut self, progress: Progress) -> io::Result<()> {
        let shown = std::mem::take(&mut self.shown);
        self.draw(&mut |frame| {
            let (area, buffer) = (frame.area(), frame.buffer_mut());
            if shown.area == area {
                buffer.clone_from(&shown);
            }
            let footer = text::row_of(area, usize::from(area.height).saturating_sub(1));
            Clear.render(footer, buffer);
            let words = banner::progress("running", progress);
            text::put_all(buffer, footer, &text::prose(" ".into(), &words, area.width.into()));
        })
    }
}
