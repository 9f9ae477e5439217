//! An optimised and a debug build under the debugger, kept at one source line of one thread.
//!
//! The builds have no step in common, so the thread's aligned accesses tie them together: each
//! build stands between the same two rows, and within that stretch seeks the other's line.

use std::ops::Range;

use super::{Direction, Pace, Session, Stop, Stride};
use crate::diff::{self, Alignment, Comparison, Fate, Side, Sides, Thread};
use crate::error::{Error, Result};
use crate::geometry::{BlockId, ThreadId};
use crate::launch::Setup;
use crate::report::Sources;
use crate::runner::Options;

/// How many source lines a build tries in search of the other's.
const MOST_LINES_TRIED: usize = 64;

pub struct Tandem {
    sessions: Sides<Session>,
    options: Options,
    comparison: Comparison,
    alignment: Alignment,
    /// The first row that has yet to run, which is their number once all have.
    row: usize,
}

impl Tandem {
    /// Stands at the first access of the thread that best shows the difference. Make the setups
    /// with [`Setup::for_debugging`].
    pub fn new(setups: Sides<Setup>, options: &Options, sources: Sides<Sources>) -> Result<Self> {
        let unchecked = Options { checks: None, ..options.clone() };
        let sessions = Sides {
            optimised: Session::new(setups.optimised, &unchecked, sources.optimised)?,
            debug: Session::new(setups.debug, &unchecked, sources.debug)?,
        };
        let setups = sessions.as_ref().map(Session::setup);
        let comparison = diff::compare(setups, options)?;
        let first = Thread::new(setups.debug, 0, ThreadId::new(BlockId(0), 0, 0));
        let thread = comparison.survey.patterns.first().map_or(first, |p| p.example.thread);
        let alignment = diff::align_thread(setups, options, thread)?;
        let mut tandem = Self { sessions, options: unchecked, comparison, alignment, row: 0 };
        tandem.go_to_row(0, &mut |_| true)?;
        Ok(tandem)
    }

    pub fn session(&self, side: Side) -> &Session {
        &self.sessions[side]
    }

    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    pub fn alignment(&self) -> &Alignment {
        &self.alignment
    }

    pub fn row(&self) -> usize {
        self.row
    }

    /// The file's name and the line at which a build stands.
    pub fn line(&self, side: Side) -> Option<(String, u32)> {
        let session = &self.sessions[side];
        session.line().map(|line| (session.code().file_name(line.file).to_owned(), line.number))
    }

    /// Turns to another thread, at the same row or else its last.
    pub fn set_thread(&mut self, launch: usize, id: ThreadId, pace: &mut Pace) -> Result<()> {
        let setups = self.sessions.as_ref().map(Session::setup);
        let thread = Thread::new(setups.debug, launch, id);
        self.alignment = diff::align_thread(setups, &self.options, thread)?;
        self.go_to_row(self.row, pace)
    }

    /// Each build stands just before its access in that row. One that has none there follows.
    pub fn go_to_row(&mut self, row: usize, pace: &mut Pace) -> Result<()> {
        self.row = row.min(self.alignment.rows.len().saturating_sub(1));
        let row = self.alignment.rows.get(self.row).copied().unwrap_or_default();
        let leader = self.alignment.leading(row).map_or(Side::Debug, |(side, _)| side);
        for side in [leader, leader.other()] {
            match row[side] {
                Some(at) => self.seek(side, self.alignment.steps[side][at].event.step, pace)?,
                None => self.follow(side, pace)?,
            }
        }
        Ok(())
    }

    /// The debug build steps, since it has all the lines, and the optimised build follows.
    pub fn step(&mut self, stride: Stride, way: Direction, pace: &mut Pace) -> Result<()> {
        if !self.step_alone(Side::Debug, stride, way, pace)? {
            return Err(Error::new(match way {
                Direction::Forward => "the thread ends here",
                Direction::Backward => "the thread starts here",
            }));
        }
        let now = self.sessions.debug.step_number();
        let has_run = |row: &Sides<Option<usize>>| {
            row.debug.is_some_and(|at| self.alignment.steps.debug[at].event.step < now)
        };
        self.row = self.alignment.rows.iter().rposition(has_run).map_or(0, |row| row + 1);
        self.follow(Side::Optimised, pace)
    }

    /// The nearest row that way which the optimiser changed.
    pub fn next_change(&self, way: Direction) -> Option<usize> {
        self.find_row(way, |side, at| self.alignment.steps[side][at].fate != Fate::Same)
    }

    /// The nearest row that way whose value differs between the builds.
    pub fn next_difference(&self, way: Direction) -> Option<usize> {
        self.find_row(way, |side, at| self.alignment.values_differ(side, at))
    }

    fn find_row(&self, way: Direction, test: impl Fn(Side, usize) -> bool) -> Option<usize> {
        let rows = &self.alignment.rows;
        let passes =
            |&row: &usize| self.alignment.leading(rows[row]).is_some_and(|(s, at)| test(s, at));
        match way {
            Direction::Forward => (self.row + 1..rows.len()).find(passes),
            Direction::Backward => (0..self.row).rev().find(passes),
        }
    }

    fn seek(&mut self, side: Side, step: u64, pace: &mut Pace) -> Result<()> {
        match self.sessions[side].go_to_thread(step, self.alignment.thread.id, pace) {
            Stop::Interrupted => Err(super::Interrupted.into()),
            _ => Ok(()),
        }
    }

    /// Stays, and returns false, where the step would leave the thread.
    fn step_alone(
        &mut self,
        side: Side,
        stride: Stride,
        way: Direction,
        pace: &mut Pace,
    ) -> Result<bool> {
        let (session, thread) = (&mut self.sessions[side], self.alignment.thread);
        let before = session.step_number();
        if session.step(stride, way, pace)? == Stop::Interrupted {
            return Err(super::Interrupted.into());
        }
        let has_moved = session.step_number() != before
            && (session.launch_index(), session.focus()) == (thread.launch, thread.id)
            && session.pc().is_some();
        if !has_moved {
            self.seek(side, before, pace)?;
        }
        Ok(has_moved)
    }

    /// The steps after a build's last access that has run, up to and with its next.
    fn stretch(&self, side: Side) -> Range<u64> {
        let step_of =
            |row: &Sides<Option<usize>>| Some(self.alignment.steps[side][row[side]?].event.step);
        let (past, future) = self.alignment.rows.split_at(self.row);
        let end = future.iter().find_map(step_of).map_or(u64::MAX, |step| step + 1);
        past.iter().rev().find_map(step_of).map_or(0, |step| step + 1)..end
    }

    /// The first step of the thread's launch.
    fn launch_start(&mut self, side: Side, pace: &mut Pace) -> Result<u64> {
        let (session, launch) = (&mut self.sessions[side], self.alignment.thread.launch);
        if launch > session.launch_index() && !session.survey(pace) {
            return Err(super::Interrupted.into());
        }
        Ok(session.history.witness.chronicle.steps_of(launch).start)
    }

    /// Goes to the other build's line, if this one has it before its next access.
    fn follow(&mut self, side: Side, pace: &mut Pace) -> Result<()> {
        let (wanted, stretch) = (self.line(side.other()), self.stretch(side));
        let (start, way) = match stretch.end {
            u64::MAX => (stretch.start.max(self.launch_start(side, pace)?), Direction::Forward),
            end => (end - 1, Direction::Backward),
        };
        self.seek(side, start, pace)?;
        for _ in 0..MOST_LINES_TRIED {
            if self.line(side) == wanted {
                return Ok(());
            }
            if !self.step_alone(side, Stride::Into, way, pace)? {
                break;
            }
            // The line began before the access that has run, so only its rest is left.
            if self.sessions[side].step_number() < stretch.start {
                self.seek(side, stretch.start.min(start), pace)?;
                break;
            }
        }
        if self.line(side) == wanted { Ok(()) } else { self.seek(side, start, pace) }
    }
}
