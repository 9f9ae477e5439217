//! Reads the terminal and draws on it, also in the middle of a long run.

use std::collections::VecDeque;
use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event, KeyEventKind, MouseEventKind};
use ratatui::layout::Size;
use ratatui::widgets::{Clear, Widget};

use super::command::Command;
use super::keys::Key;
use super::terminal::Lease;
use super::{banner, text, theme};
use crate::debug::Progress;
use crate::error::{Error, Result};

/// Work that takes longer shows its progress, this often.
pub const FRAME_TIME: Duration = Duration::from_millis(200);

pub struct Display {
    terminal: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    has_colour: bool,
    /// The last screen, over which progress is drawn while the state is busy.
    shown: Buffer,
    /// What was typed during a long run.
    typed_ahead: VecDeque<Event>,
    /// When the work in hand began, or last showed its progress.
    quiet_since: Instant,
    /// Last, so that the terminal is given back after all else is written.
    lease: Lease,
}

pub fn on_terminal<T>(interact: impl FnOnce(&mut Display) -> io::Result<T>) -> Result<T> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(Error::new("the debugger's screen needs a terminal")
            .with_help("`--script FILE` runs commands without one"));
    }
    let ended = Display::open().and_then(|mut display| interact(&mut display));
    ended.map_err(|error| Error::new(format!("cannot use the terminal: {error}")))
}

pub fn command_of(event: &Event) -> Option<Command> {
    let key = event.as_key_event().filter(|key| key.kind != KeyEventKind::Release)?;
    Key::of(key)?.command()
}

impl Display {
    fn open() -> io::Result<Self> {
        let lease = Lease::take()?;
        let terminal = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        Ok(Self {
            shown: Buffer::empty(terminal.size()?.into()),
            terminal,
            has_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),

            typed_ahead: VecDeque::new(),
            quiet_since: Instant::now(),
            lease,
        })
    }

    pub fn size(&self) -> Size {
        self.shown.area.as_size()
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
        // crossterm loses a resize that comes together with a key.
        if drawn.area != self.shown.area {
            self.typed_ahead.push_back(Event::Resize(drawn.area.width, drawn.area.height));
        }
        self.shown.clone_from(drawn.buffer);
        Ok(())
    }

    /// A terminal that fails counts as having input, so that the next read reports it.
    pub fn has_input(&self) -> bool {
        !self.typed_ahead.is_empty() || event::poll(Duration::ZERO).unwrap_or(true)
    }

    pub fn next_event(&mut self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.typed_ahead.pop_front() {
                self.quiet_since = Instant::now();
                return Ok(event);
            }
            self.read()?;
        }
    }

    /// Waits for an event and queues it, unless it concerns only the terminal.
    fn read(&mut self) -> io::Result<()> {
        match event::read()? {
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => {}
            event if command_of(&event) == Some(Command::Suspend) => self.suspend()?,
            event => self.typed_ahead.push_back(event),
        }
        Ok(())
    }

    /// The window may have another size afterwards.
    fn suspend(&mut self) -> io::Result<()> {
        self.lease.suspend()?;
        let size = self.terminal.size()?;
        self.typed_ahead.push_back(Event::Resize(size.width, size.height));
        self.terminal.resize(size.into())
    }

    /// Whether a long operation should go on.
    pub fn pace(&mut self, progress: Progress) -> bool {
        if self.quiet_since.elapsed() < FRAME_TIME {
            return true;
        }
        self.quiet_since = Instant::now();
        self.draw_progress(progress).and_then(|()| self.is_interrupted()).is_ok_and(|is| !is)
    }

    fn is_interrupted(&mut self) -> io::Result<bool> {
        while event::poll(Duration::ZERO)? {
            self.read()?;
            if self.typed_ahead.back().and_then(command_of) == Some(Command::Interrupt) {
                self.typed_ahead.retain(Event::is_resize);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn draw_progress(&mut self, progress: Progress) -> io::Result<()> {
        let shown = self.shown.clone();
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
