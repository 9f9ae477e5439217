//! Turns the terminal's events into commands: keys, clicks, the wheel, pasting and resizing.

use ratatui::crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Size};

use super::command::{Command, Motion};
use super::keys::Key;
use super::layout::Slot;
use super::panes::Click;
use super::state::State;
use super::update::update;
use super::{console, hints, view};
use crate::debug::{Direction, Pace};

const WHEEL_ROWS: usize = 3;

pub fn handle(state: &mut State, event: Event, pace: &mut Pace) {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => match Key::of(key) {
            Some(key) if state.prompt.is_some() => console::press(state, key, pace),
            key => key.and_then(Key::command).into_iter().for_each(|c| update(state, c, pace)),
        },
        Event::Mouse(event) if state.prompt.is_none() => mouse(state, event, pace),
        Event::Paste(text) => state.prompt.iter_mut().for_each(|prompt| prompt.paste(&text)),
        Event::Resize(width, height) => {
            super::panes::memory::reshape(state, |state| state.size = Size::new(width, height));
        }
        _ => {}
    }
    state.settle(pace);
}

fn mouse(state: &mut State, event: MouseEvent, pace: &mut Pace) {
    let (at, screen) = (Position::new(event.column, event.row), state.screen());
    let slot = screen.slots.iter().find(|slot| slot.area.contains(at));
    match (event.kind, slot) {
        (MouseEventKind::ScrollDown, Some(slot)) => wheel(state, slot, Direction::Forward, pace),
        (MouseEventKind::ScrollUp, Some(slot)) => wheel(state, slot, Direction::Backward, pace),
        (MouseEventKind::Down(MouseButton::Left), _) if screen.footer.contains(at) => {
            let hinted = hints::command_at(state, at.x.into());
            hinted.into_iter().for_each(|command| update(state, command, pace));
        }
        (MouseEventKind::Down(MouseButton::Left), Some(slot)) if state.help.is_none() => {
            click(state, slot, at, pace);
        }
        _ => {}
    }
}

fn wheel(state: &mut State, slot: &Slot, way: Direction, pace: &mut Pace) {
    if state.help.is_some() {
        return (0..WHEEL_ROWS).for_each(|_| update(state, Command::Move(Motion::Row(way)), pace));
    }
    let pane = state.shown_in(slot);
    let (count, _) = state.extent(pane);
    state.scroll_mut(pane).roll(way, WHEEL_ROWS, count);
}

fn click(state: &mut State, slot: &Slot, at: Position, pace: &mut Pace) {
    let (pane, inside) = (state.shown_in(slot), slot.inside());
    if !inside.contains(at) {
        let tab = view::tab_at(state, slot, at.x).filter(|_| at.y == slot.area.y);
        return update(state, Command::Show(tab.unwrap_or(pane)), pace);
    }
    let (column, y) = (usize::from(at.x - inside.x), usize::from(at.y - inside.y));
    let (heads, (count, height)) = (state.sheet(pane).head.len(), state.extent(pane));
    let scroll = state.scroll(pane);
    let row = y.checked_sub(heads).map(|y| scroll.top + y);
    let is_again = state.active() == pane && row == Some(scroll.cursor);
    update(state, Command::Show(pane), pace);
    if let Some(row) = row {
        if !scroll.window(count, height).contains(&row) {
            return;
        }
        state.scroll_mut(pane).cursor = row;
    }
    let click = Click { row, column, is_again };
    if let Err(error) = pane.behaviour().click(state, click, pace) {
        state.notice = Some(Err(error));
    }
}
