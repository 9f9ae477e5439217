//! Both builds' accesses in two columns, with a line from each to its twin.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::symbols::merge::MergeStrategy;

use crate::debug::Tandem;
use crate::diff::{Alignment, Fate, Side, Sides};
use crate::report::diff::words;
use crate::tui::text::{put, row_of, styled};
use crate::tui::theme;

/// The columns in which lines run up and down. Lines share the last where there are more.
const TRACKS: u16 = 4;

/// The rows of an access that changed places.
type Link = Sides<usize>;

pub fn draw(tandem: &Tandem, buffer: &mut Buffer, area: Rect) {
    let (alignment, height) = (tandem.alignment(), usize::from(area.height));
    if alignment.rows.is_empty() {
        let text = " This thread reaches no shared or global memory.";
        return put(buffer, area, 0, &styled(text, theme::FAINT));
    }
    let first = tandem.row().saturating_sub(height / 2);
    let first = first.min(alignment.rows.len().saturating_sub(height));
    let shown = first..alignment.rows.len().min(first + height);
    let [margin, optimised, gutter, debug, remarks] = area.layout(&Layout::horizontal([
        Constraint::Length(6),
        Constraint::Fill(1),
        Constraint::Length(TRACKS + 3),
        Constraint::Fill(1),
        Constraint::Length(19),
    ]));
    for (y, index) in shown.clone().enumerate() {
        let row = alignment.rows[index];
        let Some((side, at)) = alignment.leading(row) else { continue };
        let (fate, differs) = (alignment.steps[side][at].fate, alignment.values_differ(side, at));
        let style = match fate {
            _ if differs => theme::WRONG,
            Fate::Same => theme::PLAIN,
            _ => theme::WAITING,
        };
        let (mark, line) = (index == tandem.row(), alignment.source(side, at).line);
        let number = format!("{}{line:>4}", if mark { '▶' } else { ' ' });
        put(buffer, margin, y, &styled(number, if mark { theme::PRESENT } else { theme::FAINT }));
        for side in Side::BOTH {
            let event = row[side].map(|at| words::event(&alignment.steps[side][at].event));
            put(
                buffer,
                Sides { optimised, debug }[side],
                y,
                &styled(event.unwrap_or_default(), style),
            );
        }
        let remark =
            if differs && fate == Fate::Same { "another value" } else { words::fate(fate, side) };
        put(buffer, remarks, y, &styled(format!(" {remark}"), style));
        if mark {
            buffer.set_style(row_of(area, y), theme::STRONG);
        }
    }
    if gutter.width == TRACKS + 3 {
        draw_links(alignment, tandem.row(), &shown, buffer, gutter);
    }
}

fn draw_links(
    alignment: &Alignment,
    present: usize,
    shown: &Range<usize>,
    buffer: &mut Buffer,
    gutter: Rect,
) {
    let mut taken: [Vec<Range<usize>>; TRACKS as usize] = Default::default();
    for link in links(alignment, shown) {
        let span = link.optimised.min(link.debug)..link.optimised.max(link.debug) + 1;
        let is_free = |spans: &Vec<Range<usize>>| {
            spans.iter().all(|other| other.end <= span.start || span.end <= other.start)
        };
        let track = taken.iter().position(is_free).unwrap_or(taken.len() - 1);
        taken[track].push(span.clone());
        let is_present = link.into_iter().any(|row| row == present);
        for row in span.filter(|row| shown.contains(row)) {
            let y = gutter.y + (row - shown.start) as u16;
            for (column, symbol) in strokes(link, row, track as u16 + 1) {
                let cell = &mut buffer[(gutter.x + column, y)];
                if cell.symbol() == " " {
                    cell.set_symbol(symbol).set_style(theme::WAITING);
                } else {
                    cell.merge_symbol(symbol, MergeStrategy::Fuzzy);
                }
                if is_present {
                    cell.set_style(theme::PRESENT);
                }
            }
        }
    }
}

/// Those with an end in sight.
fn links(alignment: &Alignment, shown: &Range<usize>) -> Vec<Link> {
    let link = |row: usize| {
        let other = alignment.partner_row(row)?;
        match alignment.rows[row].optimised {
            Some(_) => Some(Link { optimised: row, debug: other }),
            None => (!shown.contains(&other)).then_some(Link { optimised: other, debug: row }),
        }
    };
    shown.clone().filter_map(link).collect()
}

/// A link's symbols in one row, by column: from the left to the track, along it, and to the right.
fn strokes(link: Link, row: usize, track: u16) -> Vec<(u16, &'static str)> {
    let falls = link.optimised < link.debug;
    let (across, corner) = match row {
        _ if row == link.optimised => (0..track, if falls { "┐" } else { "┘" }),
        _ if row == link.debug => (track + 1..TRACKS + 2, if falls { "└" } else { "┌" }),
        _ => (0..0, "│"),
    };
    across.map(|column| (column, "─")).chain([(track, corner)]).collect()
}
