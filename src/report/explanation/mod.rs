//! The answer of `explain`. `story` puts it into words as a list of blocks, which `terminal` and
//! `markdown` lay out.

mod fixes;
mod json;
mod markdown;
mod observed;
mod runs;
mod story;
mod terminal;

pub use json::ExplanationReport;

use super::Sources;
use crate::explain::Explanation;

/// Users' text may stand anywhere in one, and is escaped by whoever lays it out.
enum Block {
    /// With a heading of a word or two, or an empty one. Code and names stand in backticks.
    Paragraph(&'static str, String),
    /// Rows of cells that line up, shown letter for letter.
    Listing(Vec<Vec<String>>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

/// Styled for a terminal.
pub fn text(explanation: &Explanation, sources: &Sources) -> String {
    terminal::render(&story::tell(explanation, sources))
}

pub fn markdown(explanation: &Explanation, sources: &Sources) -> String {
    markdown::render(&story::tell(explanation, sources))
}

/// A styled report as it stands, in a block of code.
pub fn markdown_quote(styled: &str) -> String {
    markdown::fenced(anstream::adapter::strip_str(styled).to_string().trim_end())
}

/// One line for each row, with the cells in columns.
fn columns(rows: &[Vec<String>]) -> Vec<String> {
    let cells = |row: &Vec<String>| {
        Vec::from_iter(row.iter().map(|cell| super::escape::one_line(cell).replace('\t', " ")))
    };
    let rows: Vec<Vec<String>> = rows.iter().map(cells).collect();
    let width = |column: usize| {
        let followed = rows.iter().filter(|row| column + 1 < row.len());
        followed.map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let pad = |(column, cell): (usize, &String)| {
            cell.clone() + &" ".repeat(2 + width(column).saturating_sub(cell.chars().count()))
        };
        row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// With a capital and a full stop.
fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}
