//! `ptxray debug` as a user meets it.

use portable_pty::CommandBuilder;
use vt100::Color;

use super::picture;
use super::pty::Terminal;
use crate::common::{ptxray, root};
use crate::repository::assert_current;

const RESET: &str = "ptx-samples/forum_result_read_then_reset";
const SMALL: (u16, u16) = (80, 24);

#[test]
fn from_the_start_to_a_race_backwards_and_out() {
    let mut terminal = Terminal::debug(&[RESET], SMALL, &[]);
    terminal.wait_for("error: data race on `slot[0]`").wait_for("Enter goes to");
    assert!(terminal.screen().alternate_screen());
    terminal.press("\r").wait_for("x other access");
    terminal.press("x").wait_for("▶ kernel.cu:36");
    terminal.press("N").wait_for(") is at kernel.cu:3");
    terminal.resize((200, 60)).wait_for("Registers");
    terminal.press("<").wait_for("step 0/");
    assert_eq!(terminal.press("q").finish().exit_code(), 1);
}

#[test]
fn a_resize_that_comes_together_with_a_key_is_not_lost() {
    let mut terminal = Terminal::debug(&[RESET], SMALL, &[]);
    terminal.wait_for("q quit").signal("STOP").press("6").resize((200, 60)).signal("CONT");
    terminal.wait_for("Registers");
}

#[test]
fn signals_give_the_terminal_back() {
    for signal in ["TERM", "HUP", "INT"] {
        let mut terminal = Terminal::debug(&[RESET], SMALL, &[]);
        let status = terminal.wait_for("q quit").signal(signal).finish();
        assert!(status.signal().is_some(), "{signal}: {status}");
    }
}

#[test]
fn an_endless_run_shows_progress_and_stops_at_control_c() {
    let mut terminal = Terminal::debug(&["tests/tui/endless.ptx", "--block", "32"], SMALL, &[]);
    terminal.wait_for("looking ahead: step").press("\x03").wait_for("stopped looking ahead");
    terminal.press("c").wait_for("running: step").press("\x03").wait_for("interrupted");
    assert!(terminal.press("q").finish().success());
}

#[test]
fn control_z_suspends_in_the_middle_of_a_run() {
    let job = r#""$0" debug tests/tui/endless.ptx --block 32; echo at the shell; read line; fg"#;
    let mut shell = CommandBuilder::new("sh");
    shell.args(["-mc", job, env!("CARGO_BIN_EXE_ptxray")]);
    shell.cwd(root());
    let mut terminal = Terminal::start(shell, SMALL);
    terminal.wait_for("looking ahead: step").press("c").wait_for("running: step");
    assert!(!terminal.press("\x1a").wait_for("at the shell").screen().alternate_screen());
    terminal.press("\n").wait_for("running: step").press("\x03").wait_for("interrupted");
    assert!(terminal.press("q").finish().success());
}

#[test]
fn colours_are_the_terminals_own_or_none() {
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let mut terminal = Terminal::debug(&[RESET], SMALL, &[("NO_COLOR", no_color)]);
        let screen = terminal.wait_for("q quit").screen();
        let cells = || (0..24).flat_map(|row| (0..80).filter_map(move |x| screen.cell(row, x)));
        assert!(cells().all(|cell| cell.bgcolor() == Color::Default));
        assert!(cells().all(|cell| matches!(cell.fgcolor(), Color::Default | Color::Idx(1..=6))));
        assert_eq!(cells().any(|cell| cell.fgcolor() != Color::Default), is_coloured);
        assert!(cells().any(|cell| cell.inverse()));
    }
}

#[test]
fn without_a_terminal_it_points_to_scripts() {
    let finished = ptxray(&["debug", RESET]);
    assert_eq!((finished.code, &*finished.stdout), (Some(2), ""));
    assert!(finished.stderr.contains("--script"), "{}", finished.stderr);
}

#[test]
fn the_readme_has_the_real_screen() {
    let mut terminal = Terminal::debug(&[RESET], (132, 36), &[]);
    // Closing the prompt redraws the last row, after which the screen is surely whole.
    terminal.wait_for("q quit").press("\r6:").wait_for("Esc cancels");
    let screen = terminal.press("\x03").wait_for("q quit").screen();
    assert_current("docs/debugger.svg", &picture::svg(screen));
}
