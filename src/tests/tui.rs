//! Each `tests/tui/NAME.keys` names a module and a screen size, and then has lines of keys. Its
//! snapshot is the screen after each line. `<Enter>`, `<click 3 7>` and the like stand for the rest.

use std::fs;

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Size;

use crate::debug::{Session, Stop};
use crate::launch::{Overrides, Setup};
use crate::report::Sources;
use crate::runner::{Job, Options};
use crate::schedule::Schedule;
use crate::tests::repository::{assert_current, root};
use crate::tui::{State, handle, keys, view};

const RESET: &str = "ptx-samples/forum_result_read_then_reset/nvcc13-O3.ptx";

struct Screen {
    state: State,
    size: Size,
}

impl Screen {
    fn open(module: &str, size: Size) -> Self {
        let job = Job::load(&[root().join(module)], None, &Overrides::default(), None).unwrap();
        let setup = Setup::for_debugging(&job.program, &job.plan, None).unwrap();
        // The timed schedule would tie every snapshot to the cycle model.
        let options = Options { schedule: Schedule::Fast, ..Options::default() };
        let session = Session::new(setup, &options, Sources::default()).unwrap();
        let mut screen = Self { state: State::new(session, size), size };
        screen.send(Event::FocusGained);
        screen
    }

    fn send(&mut self, event: Event) {
        if let Event::Resize(width, height) = event {
            self.size = Size::new(width, height);
        }
        handle(&mut self.state, event, &mut |_| true);
        if self.state.can_look_ahead() {
            self.state.look_ahead(&mut |_| true);
        }
    }

    fn press(&mut self, mut keys: &str) -> &mut Self {
        while let Some(c) = keys.chars().next() {
            let named = keys.strip_prefix('<').and_then(|rest| rest.split_once('>'));
            let (event, rest) = (named.and_then(|(name, rest)| Some((named_event(name)?, rest))))
                .unwrap_or((Event::Key(KeyCode::Char(c).into()), &keys[c.len_utf8()..]));
            self.send(event);
            keys = rest;
        }
        self
    }

    fn buffer(&self) -> Buffer {
        let mut terminal =
            Terminal::new(TestBackend::new(self.size.width, self.size.height)).unwrap();
        terminal.draw(|frame| view(&self.state, frame)).unwrap();
        terminal.backend().buffer().clone()
    }

    fn text(&self) -> String {
        let buffer = self.buffer();
        let rows = buffer.content.chunks(usize::from(self.size.width).max(1));
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

fn named_event(name: &str) -> Option<Event> {
    use KeyCode::*;
    if let [word, x, y] = name.split(' ').collect::<Vec<_>>()[..] {
        let (x, y) = (x.parse().ok()?, y.parse().ok()?);
        return match word {
            "click" => Some(mouse(MouseEventKind::Down(MouseButton::Left), x, y)),
            "wheel" => Some(mouse(MouseEventKind::ScrollDown, x, y)),
            "resize" => Some(Event::Resize(x, y)),
            _ => None,
        };
    }
    let codes = [Enter, Esc, Tab, Backspace, Up, Down, Left, Right, PageUp, PageDown, Home, End];
    codes.into_iter().find(|code| format!("{code:?}") == name).map(|code| Event::Key(code.into()))
}

#[test]
fn keys_lead_to_these_screens() {
    for entry in fs::read_dir(root().join("tests/tui")).unwrap() {
        let path = entry.unwrap().path();
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".keys") else {
            continue;
        };
        let script = fs::read_to_string(&path).unwrap();
        let mut lines = script.lines().filter(|line| !line.starts_with("# "));
        let first: Vec<&str> = lines.next().unwrap().split(' ').collect();
        let mut screen =
            Screen::open(first[0], Size::new(first[1].parse().unwrap(), first[2].parse().unwrap()));
        let screens: String =
            lines.map(|keys| format!("=== {keys}\n{}", screen.press(keys).text())).collect();
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(root().join("tests/tui"));
        settings.set_prepend_module_to_snapshot(false);
        settings.bind(|| insta::assert_snapshot!(name, screens));
    }
}

#[test]
fn each_step_has_its_reverse() {
    for [forward, back] in [["n", "N"], ["s", "S"], ["i", "I"], ["t", "T"], ["a", "A"]] {
        let mut screen = Screen::open(RESET, Size::new(80, 24));
        let before = screen.press(&forward.repeat(2)).state.session.step_number();
        assert!(screen.press(forward).state.session.step_number() > before, "{forward}");
        assert_eq!(screen.press(back).state.session.step_number(), before, "{back}");
    }
}

#[test]
fn a_wrong_result_leads_to_its_element_and_then_to_the_store() {
    let mut screen = Screen::open("tests/debug/launches.ptx", Size::new(100, 30));
    assert!(screen.text().contains("error: `out[13]` is 13"), "{}", screen.text());
    assert!(screen.press("ex5").text().contains(" out[13] = 13"), "{}", screen.text());
    assert!(screen.press("w").text().contains("about to write 13"), "{}", screen.text());
}

#[test]
fn an_interrupted_run_says_so() {
    let mut screen =
        Screen::open("ptx-samples/forum_scratch_in_global/nvcc13-G.ptx", Size::new(80, 24));
    handle(&mut screen.state, Event::Key(KeyCode::Char('>').into()), &mut |_| false);
    assert_eq!(*screen.state.session.stop(), Stop::Interrupted);
    assert!(screen.text().contains("interrupted"));
}

/// Nothing panics, and no control character reaches a cell, whatever is pressed at whatever size.
#[test]
fn any_input_draws_a_safe_screen() {
    let bindings = keys::table().into_iter().flat_map(|(_, bindings)| bindings);
    let event_of = |key| match key {
        keys::Key::Char(c) => KeyEvent::from(KeyCode::Char(c)),
        keys::Key::Control(c) => KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL),
        keys::Key::Named(code) => code.into(),
    };
    let all: Vec<_> =
        bindings.flat_map(|binding| binding.keys).map(|(key, _)| event_of(key)).collect();
    for module in [RESET, "tests/tui/controls.ptx", "ptx-samples/max_reduce_hoisted/nvcc13-G.ptx"] {
        let (mut random, mut screen) =
            (fastrand::Rng::with_seed(6), Screen::open(module, Size::new(80, 24)));
        for _ in 0..1500 {
            let (x, y) = (random.u16(..=screen.size.width), random.u16(..=screen.size.height));
            let event = match random.u8(..24) {
                0 => Event::Resize(random.u16(..220), random.u16(..70)),
                1 => mouse(MouseEventKind::ScrollDown, x, y),
                2 => Event::Paste("\x1b[2J é漢".into()),
                3..=6 => mouse(MouseEventKind::Down(MouseButton::Left), x, y),
                _ => Event::Key(all[random.usize(..all.len())]),
            };
            screen.send(event);
            assert!(!screen.text().contains(|c: char| c.is_control() && c != '\n'));
        }
    }
}

/// The table as `docs/debugger.md` has it.
fn key_table() -> String {
    let mut text = String::from("| Keys | What they do |\n| --- | --- |\n");
    for (title, bindings) in keys::table() {
        text += &format!("| | **{title}** |\n");
        for keys::Binding { keys, meaning } in bindings {
            let names: Vec<String> = keys.iter().map(|(key, _)| format!("`{key}`")).collect();
            text += &format!("| {} | {meaning} |\n", names.join(" "));
        }
    }
    text
}

#[test]
fn the_manual_has_the_key_table() {
    const PAGE: &str = "docs/debugger.md";
    let page = fs::read_to_string(root().join(PAGE)).unwrap();
    let start = page.find("| Keys |").expect("the page has a table of keys");
    let end = page[start..].find("\n\n").map_or(page.len(), |length| start + length + 1);
    assert_current(PAGE, &[&page[..start], &key_table(), &page[end..]].concat());
}

#[test]
fn each_key_has_one_meaning() {
    let bindings = keys::table().into_iter().flat_map(|(_, bindings)| bindings);
    for (key, command) in bindings.flat_map(|binding| binding.keys) {
        assert_eq!(key.command(), Some(command), "{key}");
    }
}
