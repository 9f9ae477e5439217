//! The help that covers the panes: the key table, and what the marks mean.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use super::command::{Command, Motion};
use super::keys::{self, Binding};
use super::scroll::Scroll;
use super::state::State;
use super::text::{self, Text, span, styled};
use super::theme;

const COLUMN_WIDTH: usize = 76;
const MARKS: [(&str, &str); 7] = [
    ("▶", "The focused thread runs this next"),
    ("▷", "Other threads of its block stand here"),
    ("┃", "Source and PTX that belong together"),
    ("!", "A finding, or memory that is raced on"),
    ("● ○", "A breakpoint, enabled or not"),
    ("*", "A register that changed since the last stop"),
    ("Mouse", "Click to choose, again to go there; the gutter sets breakpoints"),
];

fn lines() -> Vec<Text> {
    let entry = |keys: &str, meaning: &str| -> Text {
        vec![span(format!("{keys:>15}  "), theme::KEY), span(meaning, theme::PLAIN)].into()
    };
    let mut lines = Vec::new();
    for (title, bindings) in keys::table() {
        lines.push(styled(format!(" {title}"), theme::STRONG));
        lines.extend(bindings.iter().map(|Binding { keys, meaning }| {
            let names: Vec<String> = keys.iter().map(|(key, _)| key.to_string()).collect();
            entry(&names.join(" "), meaning)
        }));
        lines.push(Text::default());
    }
    lines.push(styled(" Marks", theme::STRONG));
    lines.extend(MARKS.map(|(mark, meaning)| entry(mark, meaning)));
    lines
}

/// The lines are dealt into as many columns as fit, each this long.
fn column_length(inside: Rect) -> usize {
    lines().len().div_ceil((usize::from(inside.width) / COLUMN_WIDTH).max(1))
}

pub fn update(state: &mut State, command: Command) {
    let inside = state.screen().body.inner(Margin::new(1, 1));
    let height = usize::from(inside.height);
    let positions = column_length(inside).saturating_sub(height) + 1;
    match (command, &mut state.help) {
        (Command::Move(Motion::Column(_)), _) => {}
        (Command::Move(motion), Some(scroll)) => scroll.apply(motion, positions, height),
        _ => state.help = None,
    }
}

/// The scroll's cursor is the first line on show.
pub fn draw(buffer: &mut Buffer, area: Rect, scroll: Scroll) {
    let inside = area.inner(Margin::new(1, 1));
    let length = column_length(inside);
    let more =
        if scroll.cursor + usize::from(inside.height) < length { " more below " } else { "" };
    let frame = Block::bordered().border_type(BorderType::Thick).border_style(theme::ACTIVE);
    frame.title(" Help ").title_bottom(more).render(area, buffer);
    for (at, column) in lines().chunks(length).enumerate() {
        let area = text::right_of(inside, at * COLUMN_WIDTH);
        text::put_all(buffer, area, &column[scroll.cursor.min(column.len())..]);
    }
}
