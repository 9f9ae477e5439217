//! Styled text on the screen. Everything is drawn through [`put`], which disarms control characters.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::theme;
use crate::report::escape;

pub type Text = Line<'static>;

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

pub fn styled(text: impl Into<String>, style: Style) -> Text {
    span(text, style).into()
}

pub fn width(text: &str) -> usize {
    Span::raw(text).width()
}

/// Draws on one row of `area`, if it has that row. An ellipsis ends a line that is too long.
pub fn put(buffer: &mut Buffer, area: Rect, row: usize, line: &Line) {
    let area = row_of(area, row);
    if area.is_empty() {
        return;
    }
    let safe = |part: &Span| span(escape::one_line(&part.content).replace('\t', " "), part.style);
    let line = line.iter().map(safe).collect::<Text>().style(line.style);
    (&line).render(area, buffer);
    if line.width() > area.width.into() {
        buffer[(area.right() - 1, area.y)].set_symbol("…");
    }
}

pub fn put_all(buffer: &mut Buffer, area: Rect, lines: &[Text]) {
    for (row, line) in lines.iter().enumerate() {
        put(buffer, area, row, line);
    }
}

/// It is empty where the area has no such row.
pub fn row_of(area: Rect, row: usize) -> Rect {
    let rest = below(area, row);
    Rect { height: rest.height.min(1), ..rest }
}

/// All but the first rows.
pub fn below(area: Rect, rows: usize) -> Rect {
    let rows = rows.min(area.height.into()) as u16;
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// All but the first columns.
pub fn right_of(area: Rect, columns: usize) -> Rect {
    let columns = columns.min(area.width.into()) as u16;
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

/// Wraps a message, and shows in bold what stands in backticks. `lead` starts the first line.
pub fn prose(lead: Span<'static>, message: &str, width: usize) -> Vec<Text> {
    let indent = " ".repeat(lead.width());
    let room = width.saturating_sub(indent.len()).max(1);
    let mut lead = Some(lead);
    let mut is_code = false;
    let line = |wrapped: std::borrow::Cow<str>| {
        let mut line = Text::from(lead.take().unwrap_or_else(|| span(&indent, theme::PLAIN)));
        for (index, part) in wrapped.split('`').enumerate() {
            is_code ^= index > 0;
            let tick = if index > 0 { "`" } else { "" };
            line.push_span(span(tick, theme::FAINT));
            line.push_span(span(part, if is_code { theme::STRONG } else { theme::PLAIN }));
        }
        line
    };
    textwrap::wrap(message, room).into_iter().map(line).collect()
}

pub fn expand_tabs(line: &str) -> String {
    const TAB_STOP: usize = 4;
    let mut pieces = line.split('\t');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |so_far, piece| {
        let padding = " ".repeat(TAB_STOP - width(&so_far) % TAB_STOP);
        so_far + &padding + piece
    })
}

/// Drops the first characters after the `pinned` spans, for scrolling sideways.
pub fn scroll_sideways(line: &mut Text, pinned: usize, mut skip: usize) {
    for part in line.spans.iter_mut().skip(pinned) {
        let kept: String = part.content.chars().skip(skip).collect();
        skip = skip.saturating_sub(part.content.chars().count());
        part.content = kept.into();
    }
}

/// Searches ignore the case of ASCII letters.
pub fn matches(text: &str, wanted: &str) -> bool {
    text.to_ascii_lowercase().contains(&wanted.to_ascii_lowercase())
}

/// Marks each occurrence of a search in what has been drawn.
pub fn mark_matches(buffer: &mut Buffer, area: Rect, wanted: &str) {
    let wanted: Vec<String> = wanted.chars().map(String::from).collect();
    for start in area.positions() {
        let cells = (start.x..area.right()).take(wanted.len());
        let is_same =
            |(x, c): (u16, &String)| buffer[(x, start.y)].symbol().eq_ignore_ascii_case(c);
        if cells.len() == wanted.len() && cells.clone().zip(&wanted).all(is_same) {
            buffer.set_style(Rect::new(start.x, start.y, cells.len() as u16, 1), theme::MATCH);
        }
    }
}
