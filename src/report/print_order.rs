//! The table of printf lines, with who printed each and whether its place is certain.

use std::fmt::Write;

use super::escape;
use crate::machine::Printed;
use crate::trace::print_order::{self, Reason};

const HEADINGS: [&str; 6] = ["block", "thread", "cycle", "phase", "after the line above", "text"];
const LEGEND: &str = "A phase ends at each barrier of the whole block. Lines of one phase can come in \
any order, unless\none thread prints them, or flags or partial barriers that this table does not follow order them.\n";

pub fn table(lines: &[Printed]) -> String {
    if lines.is_empty() {
        return "Nothing was printed.\n".to_owned();
    }
    let cells = lines.iter().zip(print_order::reasons(lines)).map(|(line, reason)| {
        [
            line.block.to_string(),
            line.thread.to_string(),
            line.cycle.map_or("-".to_owned(), |cycle| cycle.to_string()),
            line.phase.to_string(),
            reason.map_or("", describe).to_owned(),
            escape::one_line(line.text.strip_suffix('\n').unwrap_or(&line.text)),
        ]
    });
    let rows: Vec<[String; 6]> =
        std::iter::once(HEADINGS.map(str::to_owned)).chain(cells).collect();
    let widths: [usize; 5] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut table = String::new();
    for [cells @ .., text] in &rows {
        for (cell, width) in cells.iter().zip(widths) {
            let _ = write!(table, "{cell:width$}  ");
        }
        let _ = writeln!(table, "{text}");
    }
    table + "\n" + LEGEND
}

fn describe(reason: Reason) -> &'static str {
    match reason {
        Reason::EarlierLaunch => "always: later launch",
        Reason::SameThread => "always: same thread",
        Reason::BlockBarrier => "always: __syncthreads",
        Reason::WarpBarrier => "always: __syncwarp",
        Reason::Luck => "by luck",
    }
}
