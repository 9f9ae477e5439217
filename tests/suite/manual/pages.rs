//! The commands that a page shows.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};

use crate::common::{matching, ptxray, root, subcommands};

#[derive(Clone)]
pub struct Page {
    pub name: String,
    pub blocks: Vec<Vec<Step>>,
}

#[derive(Clone)]
pub struct Step {
    pub line: String,
    pub status: i32,
    pub output: Option<String>,
}

pub fn markdown_files() -> Vec<PathBuf> {
    ["README.md", "docs/**/*.md", "ptx-samples/README.md"].into_iter().flat_map(matching).collect()
}

impl Page {
    pub fn in_markdown() -> Vec<Self> {
        let read = |path: PathBuf| {
            let name = path.strip_prefix(root()).unwrap().display().to_string();
            Self::parse(name, &fs::read_to_string(path).unwrap())
        };
        markdown_files().into_iter().map(read).collect()
    }

    /// Each is named by the words that come before `--help`.
    pub fn in_help() -> Vec<Self> {
        let page = |words: Vec<&str>| {
            let help = ptxray(&[&words[..], &["--help"]].concat()).stdout;
            let examples = help.lines().skip_while(|&line| line != "Examples:").skip(1);
            let examples = examples.take_while(|line| line.is_empty() || line.starts_with(' '));
            let name = [&["ptxray"], &words[..]].concat().join(" ");
            Self { name, blocks: vec![steps(&examples.collect::<Vec<_>>().join("\n"))] }
        };
        subcommands().iter().map(|name| vec![&**name]).chain([Vec::new()]).map(page).collect()
    }

    pub fn parse(name: String, markdown: &str) -> Self {
        let mut blocks: Vec<Vec<Step>> = Vec::new();
        let mut events = TextMergeStream::new(Parser::new(markdown));
        while let Some(event) = events.next() {
            let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else {
                continue;
            };
            let Some(Event::Text(text)) = events.next() else { continue };
            match &*language {
                "" | "sh" | "bash" => blocks.push(steps(&text)),
                "yaml" => {
                    let mut steps = steps(&text);
                    steps.retain(|step| step.line.starts_with("- run:"));
                    blocks.push(steps);
                }
                "output" => {
                    let step = blocks.last_mut().and_then(|block| block.last_mut());
                    step.expect("output follows a command").output = Some(text.to_string());
                }
                _ => {}
            }
        }
        Self { name, blocks }
    }
}

fn steps(block: &str) -> Vec<Step> {
    let (mut steps, mut status) = (Vec::new(), 0);
    for line in block.replace("\\\n", "").lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            let digit = line.split_once("exits ").and_then(|(_, rest)| rest.get(..1));
            status = digit.and_then(|digit| digit.parse().ok()).unwrap_or(0);
        } else {
            steps.push(Step { line: line.to_owned(), status, output: None });
        }
    }
    steps
}
