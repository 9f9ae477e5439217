//! One thread's accesses in two columns, under their source lines.

use std::fmt::Write;

use annotate_snippets::renderer::{AnsiColor, Style};

use super::words;
use crate::diff::{Alignment, Fate, Side, Sides, Source};
use crate::report::quote::own_frames;
use crate::report::{Sources, escape};

const MOST_ROWS: usize = 24;
const LINE: Style = AnsiColor::BrightBlue.on_default();
const CHANGED: Style = AnsiColor::Yellow.on_default();
const PARTED: Style = AnsiColor::BrightRed.on_default().bold();

/// The changed rows and their neighbours, around the one where values part if there are too many.
pub fn table(alignment: &Alignment, shows_values: bool, sources: &Sources) -> String {
    let parting = alignment.parting().filter(|_| shows_values).map(|at| at.debug);
    let shown = shown_rows(alignment, parting);
    let cells = |index: usize| {
        let describe = |side, at: usize| words::event(&alignment.steps[side][at].event);
        let row = alignment.rows[index];
        Sides::from_fn(|side| {
            escape::one_line(&row[side].map_or(String::new(), |at| describe(side, at)))
        })
    };
    let lengths = shown.iter().flat_map(|&index| cells(index)).map(|cell| cell.chars().count());
    let width = lengths.fold(20, usize::max);
    let mut table = format!("      {:width$}   {}\n", Side::Optimised, Side::Debug);
    let (mut next, mut line) = (0, None);
    for index in shown.iter().copied().chain([alignment.rows.len()]) {
        if index > next {
            let _ = writeln!(table, "      ... {} more", index - next);
        }
        next = index + 1;
        let Some((side, at)) = alignment.rows.get(index).and_then(|&row| alignment.leading(row))
        else {
            break;
        };
        let source = alignment.source(side, at);
        if line.replace(source.line_id) != Some(source.line_id) {
            let _ = writeln!(table, "  {LINE}{}{LINE:#}", heading(source, sources));
        }
        let is_parting = side == Side::Debug && Some(at) == parting;
        let (style, remark) = remark(alignment, (side, at), is_parting, shows_values);
        let Sides { optimised, debug } = cells(index);
        let row = format!("{optimised:width$}   {debug:width$}   {remark}");
        let _ = writeln!(table, "      {style}{}{style:#}", row.trim_end());
    }
    table
}

fn shown_rows(alignment: &Alignment, parting: Option<usize>) -> Vec<usize> {
    let rows = &alignment.rows;
    let parted = rows.iter().position(|row| parting.is_some() && row.debug == parting);
    let stands_out = |index: usize| {
        let fate = alignment.leading(rows[index]).map(|(side, at)| alignment.steps[side][at].fate);
        fate != Some(Fate::Same) || Some(index) == parted
    };
    let is_near =
        |&index: &usize| (index.saturating_sub(2)..rows.len().min(index + 3)).any(stands_out);
    let near: Vec<usize> = (0..rows.len()).filter(is_near).collect();
    let centre = near.iter().position(|&index| Some(index) == parted).unwrap_or(0);
    let start = centre.saturating_sub(MOST_ROWS / 2).min(near.len().saturating_sub(MOST_ROWS));
    near.into_iter().skip(start).take(MOST_ROWS).collect()
}

fn remark(
    alignment: &Alignment,
    (side, at): (Side, usize),
    is_parting: bool,
    shows_values: bool,
) -> (Style, String) {
    let fate = words::fate(alignment.steps[side][at].fate, side);
    let (style, values) = match shows_values && alignment.values_differ(side, at) {
        true if is_parting => (PARTED, "<- first other value"),
        true => (AnsiColor::Red.on_default(), "another value"),
        false if fate.is_empty() => (Style::new(), ""),
        false => (CHANGED, ""),
    };
    let remarks: Vec<&str> = [fate, values].into_iter().filter(|text| !text.is_empty()).collect();
    (style, remarks.join(", "))
}

/// The file and line, and the code there if it can be read.
fn heading(source: &Source, sources: &Sources) -> String {
    let place = &source.place;
    let code = match own_frames(place).first() {
        Some(frame) => sources.at(place, &frame.file).and_then(|file| {
            file.text.lines().nth(frame.line.checked_sub(1)? as usize).map(str::to_owned)
        }),
        None => Some(place.ptx_text.clone()),
    };
    let heading = format!("{}  {}", words::line(source), code.unwrap_or_default().trim());
    escape::one_line(heading.trim_end())
}
