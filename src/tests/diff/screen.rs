//! `debug --against`, drawn on a test backend.

use std::path::PathBuf;

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};

use crate::debug::Tandem;
use crate::diff::{Side, Sides};
use crate::launch::{Overrides, Setup};
use crate::report::Sources;
use crate::runner::{Builds, Options};
use crate::tests::repository::root;
use crate::tui::against::{State, view};

const REDUCTION: &str = "ptx-samples/forum_reduction_without_volatile";

fn open(folder: &str) -> State {
    open_both(&[root().join(folder)])
}

fn open_both(inputs: &[PathBuf]) -> State {
    let (flags, cuda) = (Overrides::default(), Default::default());
    let builds = Builds::load(inputs, None, &flags, &cuda).unwrap();
    let setups = builds.setups(None, Setup::for_debugging).unwrap();
    State::new(Tandem::new(setups, &Options::default(), Sides::<Sources>::default()).unwrap())
}

fn press(state: &mut State, keys: &str) {
    for key in keys.chars() {
        state.handle(&Event::Key(KeyCode::Char(key).into()), &mut |_| true);
    }
}

fn screen(state: &State, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view(state, frame)).unwrap();
    let rows = terminal.backend().buffer().content.chunks(usize::from(width).max(1));
    let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
    rows.map(|row| row.trim_end().to_owned() + "\n").collect()
}

#[test]
fn keys_lead_to_these_screens() {
    let mut state = open(REDUCTION);
    let screens = [("e", 110, 30), ("c", 110, 30), ("n]", 80, 24)].map(|(keys, width, height)| {
        press(&mut state, keys);
        format!("=== {keys}\n{}", screen(&state, width, height))
    });
    insta::assert_snapshot!(screens.concat());
}

#[test]
fn both_builds_step_through_the_same_lines_and_back() {
    let mut state = open(REDUCTION);
    let mut lines_after = |key| {
        press(&mut state, key);
        Side::BOTH.map(|side| state.tandem.line(side).unwrap().1)
    };
    for line in [8, 18, 19, 20, 21, 22, 24] {
        assert_eq!(lines_after("n"), [line; 2]);
    }
    for line in [22, 21, 20, 19, 18, 8] {
        assert_eq!(lines_after("N"), [line; 2]);
    }
}

#[test]
fn a_thread_with_no_access_is_shown_in_its_own_launch() {
    let module = root().join("tests/debug/launches.ptx");
    let mut state = open_both(&[module.clone(), module]);
    state.handle(&Event::Key(KeyCode::Tab.into()), &mut |_| true);
    for side in Side::BOTH {
        assert_eq!(state.tandem.session(side).launch().kernel.signature.name, "idle");
    }
}

#[test]
fn any_key_at_any_size_draws_a_screen() {
    let (mut random, keys) = (fastrand::Rng::with_seed(7), "nNsSoOiIjkeEcCx<>[]{}()b");
    for folder in [REDUCTION, "ptx-samples/forum_scratch_in_global"] {
        let mut state = open(folder);
        for _ in 0..150 {
            press(
                &mut state,
                &random.choice(keys.chars().collect::<Vec<_>>()).unwrap().to_string(),
            );
            let (width, height) = (random.u16(1..140), random.u16(1..50));
            assert_eq!(screen(&state, width, height).lines().count(), usize::from(height));
        }
    }
}
