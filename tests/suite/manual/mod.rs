//! Runs the commands of the README, the docs and `--help`, each page in a folder of its own.
//!
//! - A fenced block with no language, or with `sh`, holds commands. Each must exit with 0, or with
//!   N where the last comment before it in its paragraph says "exits N".
//! - A block marked `output` is all that the command before it prints.
//! - The files that examples name are in `tests/manual/`.
//! - A command that needs another tool is only parsed, as is the rest of its block, and the test
//!   says how many were. Those that need nvcc run where `NVCC` names one.

mod desk;
mod links;
mod pages;

use std::io::Write;

use rayon::prelude::*;

use self::desk::Desk;
use self::pages::Page;

#[test]
fn every_command_works_as_written() {
    let pages = [Page::in_markdown(), Page::in_help()].concat();
    let desks: Vec<Desk> = pages.par_iter().map(Desk::following).collect();
    let problems: Vec<&str> =
        desks.iter().flat_map(|desk| &desk.problems).map(String::as_str).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));

    let ran: usize = desks.iter().map(|desk| desk.ran).sum();
    let parsed: Vec<&String> = desks.iter().flat_map(|desk| &desk.only_parsed).collect();
    assert!(ran > parsed.len(), "most commands should need no other tool");
    parsed.iter().for_each(|command| println!("only parsed: {command}"));
    // Past the harness, which hides what a passing test prints.
    let count = format!("ran {ran} commands, and parsed {} that need other tools", parsed.len());
    writeln!(std::io::stderr(), "the manual: {count}; `--nocapture` lists those").unwrap();
}

#[test]
fn each_help_has_an_example_of_its_own() {
    for page in Page::in_help() {
        let mut commands = page.blocks.iter().flatten();
        assert!(commands.any(|step| step.line.starts_with(&page.name)), "{}", page.name);
    }
}

#[test]
fn a_wrong_page_is_noticed() {
    for (text, complaint) in [
        ("```\nptxray run sample:max_reduce_hoisted\n```", "exited with 1, not 0"),
        ("```\n# It exits 1\nptxray samples\n```", "exited with 0, not 1"),
        ("```\nptxray --version\n```\n```output\nptxray 0\n```", "printed something else"),
        ("```\nptxray run kernel.ptx --blok 1 | jq .\n```", "does not parse"),
        ("```yaml\n- run: ptxray merge\n```", "does not parse"),
    ] {
        let problems = Desk::following(&Page::parse("a page".into(), text)).problems;
        assert!(matches!(&problems[..], [one] if one.contains(complaint)), "{text}: {problems:?}");
    }
}
