//! What a key asks for.

use super::panes::Pane;
use crate::debug::{Direction, Stride};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Step(Stride, Direction),
    Continue(Direction),
    /// To the end of the run, or its start.
    Skip(Direction),
    Restart,
    NextScope,
    Freeze,
    Finding(Direction),
    OtherAccess,
    Flip,
    WhoWrote,
    Breakpoint,
    ConditionalBreakpoint,
    Watch,
    Delete,
    Focus(Unit, Direction),
    PickBlock,
    Show(Pane),
    NextPane(Direction),
    Maximise,
    Move(Motion),
    /// Acts on what the cursor is on.
    Open,
    Back,
    ShowPresent,
    Zoom(Direction),
    NextBuffer(Direction),
    NextType,
    Hexadecimal,
    OpenConsole,
    Search,
    NextMatch(Direction),
    Help,
    Interrupt,
    Suspend,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Thread,
    Warp,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Row(Direction),
    Column(Direction),
    Page(Direction),
    Edge(Direction),
}

/// Moves `by` places among `count`, and stops at either end.
pub fn shifted(at: usize, way: Direction, by: usize, count: usize) -> usize {
    let moved = match way {
        Direction::Forward => at.saturating_add(by),
        Direction::Backward => at.saturating_sub(by),
    };
    moved.min(count.saturating_sub(1))
}

/// Moves one place among `count`, and goes round at either end.
pub fn rotated(at: usize, way: Direction, count: usize) -> usize {
    match way {
        Direction::Forward if at + 1 >= count => 0,
        Direction::Forward => at + 1,
        Direction::Backward => at.checked_sub(1).unwrap_or(count.saturating_sub(1)),
    }
}
