//! A batch for people: what went wrong in full, a table with a line for each row, and the totals.

use std::io::{self, Write};

use super::{details, gist};
use crate::batch::row::{Row, Standing};
use crate::batch::{Results, Summary};
use crate::report::escape;
use crate::report::wording::phrases;

const HEADINGS: [&str; 5] = ["result", "launch", "module", "kernel", "found"];
/// A longer cell pushes its own line out, and not the whole column.
const WIDEST: [usize; 5] = [20, 20, 120, 60, 20];
const LONGEST_KERNEL_NAME: usize = 120;

/// With `is_quiet`, it leaves out the rows that need no attention.
pub fn write(results: &Results, is_quiet: bool, out: &mut dyn Write) -> io::Result<()> {
    let is_hidden =
        |row: &Row| is_quiet && matches!(row.result, Standing::Passed | Standing::Known);
    let rows = || results.rows().filter(|row| !row.as_ref().is_ok_and(is_hidden));
    let mut widths = None;
    for row in rows() {
        let widths = widths.get_or_insert(HEADINGS.map(str::len));
        for ((width, widest), cell) in widths.iter_mut().zip(WIDEST).zip(cells(&row?)) {
            *width = cell.chars().count().clamp(*width, widest);
        }
    }
    let Some(widths) = widths else { return Ok(()) };
    let mut line = |cells: [String; 5]| {
        let padded = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(out, "{}", padded.collect::<String>().trim_end())
    };
    line(HEADINGS.map(String::from))?;
    rows().try_for_each(|row| line(cells(&row?)))
}

fn cells(row: &Row) -> [String; 5] {
    let launch = match &row.launch_file {
        _ if row.inferred => "guessed",
        Some(_) => "file",
        None if row.stats.is_null() => "-",
        None => "given",
    };
    let mut kernel = row.kernel_name();
    if let Some((end, _)) = kernel.char_indices().nth(LONGEST_KERNEL_NAME) {
        kernel.replace_range(end.., "...");
    }
    let kernel = if kernel.is_empty() { "-" } else { &kernel };
    [row.result.name(), launch, &row.module, kernel, &gist(row)].map(escape::one_line)
}

/// The reports of the rows that make the batch fail.
pub fn write_failures(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    for row in results.rows() {
        let row = row?;
        if matches!(row.result, Standing::Failed | Standing::Unchecked) {
            let title = format!("{}: {} {}", row.result.name(), row.module, row.kernel_name());
            let details = details(&row);
            let details = if details.is_empty() { gist(&row) } else { details };
            let (title, details) = (escape::one_line(title.trim_end()), escape::visible(&details));
            writeln!(out, "==== {title}\n{}\n", details.trim_end())?;
        }
    }
    Ok(())
}

/// The closing line.
pub fn totals(results: &Results) -> String {
    let Summary { runs, passed, known, suspect, unchecked, failed } = results.summary();
    let counts = [
        (failed, "failed"),
        (unchecked, "could not be checked"),
        (suspect, "suspect under a guessed launch"),
        (known, "known to the baseline"),
        (passed, "passed"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = Vec::from_iter(counts.map(|(count, words)| format!("{count} {words}")));
    let mut line = match results.header.total {
        Some(0) => "no kernel was found, or the filters leave none".to_owned(),
        _ if runs == 0 => "no runs".to_owned(),
        _ => format!("{}: {}", phrases::amount(runs, "run"), phrases::list(&counts)),
    };
    line.extend(results.header.shard.map(|shard| format!(" (shard {shard})")));
    if !results.header.complete {
        line += "; this report is partial, since not every kernel ran";
    }
    format!("result: {line}\n")
}
