//! The one table of keys. The help, the hints on screen and the manual's table all come from it.

use std::fmt;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::command::{Command, Motion, Unit};
use super::panes::Pane;
use crate::debug::Direction::{Backward, Forward};
use crate::debug::Stride;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Control(char),
    Named(KeyCode),
}

/// Keys that one line of help explains.
pub struct Binding {
    pub keys: Vec<(Key, Command)>,
    pub meaning: &'static str,
}

impl Key {
    pub fn of(event: KeyEvent) -> Option<Self> {
        match event.code {
            _ if event.modifiers.contains(KeyModifiers::ALT) => None,
            KeyCode::Char(c) if event.modifiers.contains(KeyModifiers::CONTROL) => {
                Some(Self::Control(c))
            }
            KeyCode::Char(c) => Some(Self::Char(c)),
            code => Some(Self::Named(code)),
        }
    }

    pub fn command(self) -> Option<Command> {
        all_keys().find(|&(key, _)| key == self).map(|(_, command)| command)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Char(c) => write!(f, "{c}"),
            Self::Control(c) => write!(f, "Ctrl-{}", c.to_ascii_uppercase()),
            Self::Named(KeyCode::Up) => f.write_str("↑"),
            Self::Named(KeyCode::Down) => f.write_str("↓"),
            Self::Named(KeyCode::Left) => f.write_str("←"),
            Self::Named(KeyCode::Right) => f.write_str("→"),
            Self::Named(KeyCode::BackTab) => f.write_str("Shift-Tab"),
            Self::Named(code) => write!(f, "{code:?}"),
        }
    }
}

/// The first key that gives a command.
pub fn name_of(command: Command) -> String {
    let found = all_keys().find(|&(_, bound)| bound == command);
    found.map(|(key, _)| key.to_string()).unwrap_or_default()
}

fn all_keys() -> impl Iterator<Item = (Key, Command)> {
    table().into_iter().flat_map(|(_, bindings)| bindings).flat_map(|binding| binding.keys)
}

pub fn table() -> [(&'static str, Vec<Binding>); 6] {
    [
        ("Finding the cause", causes()),
        ("Running: the capital letter goes backwards", running()),
        ("Breakpoints", breakpoints()),
        ("Threads", threads()),
        ("Panes", panes()),
        ("The rest", rest()),
    ]
}

fn letters(keys: &[(char, Command)], meaning: &'static str) -> Binding {
    Binding { keys: keys.iter().map(|&(c, command)| (Key::Char(c), command)).collect(), meaning }
}

fn named(keys: &[(KeyCode, Command)], meaning: &'static str) -> Binding {
    let key = |code| if let KeyCode::Char(c) = code { Key::Char(c) } else { Key::Named(code) };
    Binding { keys: keys.iter().map(|&(code, command)| (key(code), command)).collect(), meaning }
}

fn control(c: char, command: Command, meaning: &'static str) -> Binding {
    Binding { keys: vec![(Key::Control(c), command)], meaning }
}

fn causes() -> Vec<Binding> {
    use Command::{Finding, Flip, Open, OtherAccess, WhoWrote};
    vec![
        named(&[(KeyCode::Enter, Open)], "Go to the finding, line, printf or time at the cursor"),
        letters(&[('e', Finding(Forward)), ('E', Finding(Backward))], "Next or previous finding"),
        letters(&[('x', OtherAccess)], "Go to the other access of the race"),
        letters(&[('f', Flip)], "Flip the race: replay it the other way round, and compare"),
        letters(&[('w', WhoWrote)], "Who wrote this value? Go back to that store"),
    ]
}

fn running() -> Vec<Binding> {
    use Command::{Continue, Restart, Skip, Step};
    let step = |c: char, stride, meaning| {
        let capital = c.to_ascii_uppercase();
        letters(&[(c, Step(stride, Forward)), (capital, Step(stride, Backward))], meaning)
    };
    vec![
        step('n', Stride::Over, "Next source line, over calls"),
        step('s', Stride::Into, "Next source line, into calls"),
        step('o', Stride::Out, "Out of this function"),
        step('i', Stride::Instruction, "One instruction"),
        step('t', Stride::Cycle, "One tick: the next cycle in which this block runs"),
        step('a', Stride::Barrier, "Until all have arrived at a barrier"),
        letters(
            &[('c', Continue(Forward)), ('C', Continue(Backward))],
            "Continue to a breakpoint, watchpoint or finding",
        ),
        letters(&[('<', Skip(Backward)), ('>', Skip(Forward))], "Start or end of the run"),
        letters(&[('r', Restart)], "Restart, undoing flips, freezes and steps taken alone"),
    ]
}

fn breakpoints() -> Vec<Binding> {
    vec![
        letters(&[('b', Command::Breakpoint)], "Set or remove a breakpoint at the cursor"),
        letters(&[('B', Command::ConditionalBreakpoint)], "Set one with a condition"),
        letters(&[('W', Command::Watch)], "Watch the value at the cursor"),
        letters(&[('d', Command::Delete)], "Delete the breakpoint or watchpoint at the cursor"),
    ]
}

fn threads() -> Vec<Binding> {
    let focus = |[previous, next]: [char; 2], unit, meaning| {
        let way = |way| Command::Focus(unit, way);
        letters(&[(previous, way(Backward)), (next, way(Forward))], meaning)
    };
    vec![
        focus(['[', ']'], Unit::Thread, "Previous or next thread"),
        focus(['{', '}'], Unit::Warp, "Previous or next warp"),
        focus(['(', ')'], Unit::Block, "Previous or next block"),
        letters(&[('g', Command::PickBlock)], "Go to a block by its number"),
        letters(&[('v', Command::NextScope)], "Who runs in a step: all, block, warp or lane"),
        letters(&[('F', Command::Freeze)], "Freeze or thaw this warp"),
    ]
}

fn panes() -> Vec<Binding> {
    use Command::{Back, Hexadecimal, Maximise, Move, NextPane, Show, ShowPresent, Zoom};
    use KeyCode::{BackTab, Char, Down, End, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up};
    let show = |keys: &[(char, Pane)], meaning| {
        letters(&keys.iter().map(|&(c, pane)| (c, Show(pane))).collect::<Vec<_>>(), meaning)
    };
    let moves = |[back, forth]: [KeyCode; 2], [b, f]: [char; 2], to: fn(_) -> Motion, meaning| {
        let (backward, forward) = (Move(to(Backward)), Move(to(Forward)));
        named(
            &[(back, backward), (forth, forward), (Char(b), backward), (Char(f), forward)],
            meaning,
        )
    };
    vec![
        show(&[('1', Pane::Findings), ('2', Pane::Threads)], "Findings, threads"),
        show(&[('3', Pane::Variables), ('4', Pane::Registers)], "Variables, registers"),
        show(&[('5', Pane::Memory), ('6', Pane::Timeline)], "Memory, timeline"),
        show(&[('7', Pane::Output), ('8', Pane::Barriers)], "Output of printf, barriers"),
        show(&[('9', Pane::Stack), ('0', Pane::Breakpoints)], "Call stack, breakpoints"),
        show(&[('P', Pane::Pipeline)], "Pipeline: mbarriers, and copies in flight"),
        show(&[('p', Pane::Ptx), ('L', Pane::Log)], "PTX, log of answers"),
        named(&[(Esc, Back)], "Back to the source"),
        named(&[(Tab, NextPane(Forward)), (BackTab, NextPane(Backward))], "Next or previous pane"),
        letters(&[('z', Maximise)], "Give this pane the whole screen, or give it back"),
        moves([Up, Down], ['k', 'j'], Motion::Row, "Move up or down"),
        moves([Left, Right], ['h', 'l'], Motion::Column, "Move or scroll sideways"),
        named(
            &[(PageUp, Move(Motion::Page(Backward))), (PageDown, Move(Motion::Page(Forward)))],
            "Move a page",
        ),
        named(
            &[(Home, Move(Motion::Edge(Backward))), (End, Move(Motion::Edge(Forward)))],
            "Move to the first or last",
        ),
        letters(&[('.', ShowPresent)], "Move back to where the thread stands"),
        letters(&[('+', Zoom(Forward)), ('-', Zoom(Backward))], "Zoom the timeline in or out"),
        letters(
            &[('u', Command::NextBuffer(Forward)), ('U', Command::NextBuffer(Backward))],
            "Next or previous buffer or variable in the memory pane",
        ),
        letters(&[('y', Command::NextType)], "Read that memory as another type"),
        letters(&[('#', Hexadecimal)], "Show registers and memory in hexadecimal, or typed"),
    ]
}

fn rest() -> Vec<Binding> {
    use Command::{Help, Interrupt, NextMatch, OpenConsole, Quit, Search, Suspend};
    vec![
        letters(&[(':', OpenConsole)], "Type a gdb command; Tab completes, ↑ recalls"),
        letters(&[('/', Search)], "Search this pane"),
        letters(&[('m', NextMatch(Forward)), ('M', NextMatch(Backward))], "Next or previous match"),
        letters(&[('?', Help)], "Help"),
        control('c', Interrupt, "Stop a long run"),
        control('z', Suspend, "Suspend to the shell"),
        letters(&[('q', Quit)], "Quit"),
    ]
}
