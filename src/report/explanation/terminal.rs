//! Blocks for a terminal.

use annotate_snippets::renderer::Style;

use super::{Block, columns};
use crate::report::{escape, wrapping};

const WIDTH: usize = 100;
const INDENT: &str = "    ";
const BOLD: Style = Style::new().bold();

pub fn render(blocks: &[Block]) -> String {
    let indented = |rows| columns(rows).into_iter().map(|line| format!("{INDENT}{line}\n"));
    let block = |block| match block {
        &Block::Paragraph("", ref text) => wrap(text),
        Block::Paragraph(heading, text) => {
            let wrapped = wrap(&format!("{heading}: {text}"));
            format!("{BOLD}{heading}:{BOLD:#}{}", &wrapped[heading.len() + 1..])
        }
        Block::Listing(rows) | Block::Table(rows) => indented(rows).collect(),
    };
    blocks.iter().map(block).collect::<Vec<String>>().join("\n")
}

fn wrap(text: &str) -> String {
    textwrap::fill(&escape::one_line(text), wrapping(WIDTH)) + "\n"
}
