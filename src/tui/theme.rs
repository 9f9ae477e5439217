//! Styles by meaning. They use only the terminal's own palette and never set a background, so they
//! suit dark and light alike. Whatever a colour says, a glyph or a word says too.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

use crate::check::finding::Severity;

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const CURSOR: Style = Style::new().reversed();
pub const MATCH: Style = Style::new().bold().underlined();
pub const KEY: Style = Style::new().fg(Color::Cyan).bold();
pub const ACTIVE: Style = Style::new().fg(Color::Cyan);
pub const PRESENT: Style = Style::new().fg(Color::Green).bold();
pub const RUNNING: Style = Style::new().fg(Color::Green);
pub const WAITING: Style = Style::new().fg(Color::Yellow);
pub const OTHER: Style = Style::new().fg(Color::Magenta);
pub const CHANGED: Style = Style::new().fg(Color::Yellow).bold();
pub const WRONG: Style = Style::new().fg(Color::Red).bold();

pub const KEYWORD: Style = Style::new().fg(Color::Magenta);
pub const BUILTIN: Style = Style::new().fg(Color::Cyan);
pub const LITERAL: Style = Style::new().fg(Color::Green);

pub fn of_severity(severity: Severity) -> (&'static str, Style) {
    match severity {
        Severity::Error => ("error", WRONG),
        Severity::Warning => ("warning", CHANGED),
        Severity::Note => ("note", KEY),
    }
}

/// For `NO_COLOR`, which leaves bold, dim and reversed text alone.
pub fn remove_colour(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        cell.fg = Color::Reset;
    }
}
