//! Blocks as Markdown. Every character is either in code or escaped, so none becomes markup.

use super::{Block, columns};
use crate::report::escape;

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Paragraph("", text) => prose(text) + "\n",
        Block::Paragraph(heading, text) => format!("**{heading}:** {}\n", prose(text)),
        Block::Listing(rows) => fenced(&columns(rows).join("\n")),
        Block::Table(rows) => table(rows),
    };
    blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn prose(text: &str) -> String {
    let text = escape::one_line(text);
    let (mut rest, mut marked) = (text.as_str(), String::new());
    while let Some((before, after)) = rest.split_once('`') {
        marked += &escaped(before);
        // Two spans in a row would run together, and their backticks pair up otherwise.
        let span =
            after.split_once('`').filter(|(code, next)| !code.is_empty() && !next.starts_with('`'));
        rest = match span {
            Some((code, next)) => {
                marked += &format!("`{code}`");
                next
            }
            None => {
                marked += "&#96;";
                after
            }
        };
    }
    marked + &escaped(rest)
}

fn escaped(text: &str) -> String {
    let escape = |c: char| "\\*_[]<>&|~#$@".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

pub fn fenced(code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{code}\n{fence}\n")
}

fn table(rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<String> = rows
        .iter()
        .map(|row| line(row.iter().map(|cell| escaped(&escape::one_line(cell))).collect()))
        .collect();
    if let Some(header) = rows.first() {
        lines.insert(1, line(vec!["---".to_owned(); header.len()]));
    }
    lines.concat()
}
