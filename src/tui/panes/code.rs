//! The source and the PTX, which are linked: each follows the other's cursor.

use ratatui::layout::Size;

use super::{Behaviour, Click, Pane, Sheet, breakpoints, findings};
use crate::check::finding::Severity;
use crate::debug::{Code, Direction, Line, Location, Pace, Stop, Stride};
use crate::error::Result;
use crate::files::base_name;
use crate::program::Pc;
use crate::report::wording::{self, phrases};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::listing::{Listing, Marks, Presence};
use crate::tui::state::State;
use crate::tui::syntax::Language;
use crate::tui::text::styled;
use crate::tui::{theme, travel};

pub struct Source;
pub struct Ptx;

/// A click this near the left edge is in the gutter.
const GUTTER_COLUMNS: usize = 3;

impl Behaviour for Source {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let Some(file) = state.file else {
            return Sheet::empty(
                "This PTX has no line numbers. Build it with `-lineinfo` or `-G`.",
                size,
            );
        };
        let name = state.session.code().file_name(file);
        let Some(source) = state.session.source(file) else {
            return Sheet::empty(&state.session.why_no_source(file), size);
        };
        let sheet = Sheet::new(source.text.lines().count(), move |rows| {
            let listing = Listing { text: &source.text, first_number: 1, language: Language::Cuda };
            listing.rows(rows, size.width.into(), &marks(state, Pane::Source))
        });
        Sheet { title: name.into(), pinned: Listing::GUTTER_SPANS, has_row_cursor: false, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![(Command::Breakpoint, "break"), (Command::Open, "run to line")]
    }

    fn follow(&self, state: &mut State) {
        let session = &state.session;
        let line = session.line().or_else(|| session.code().line(present(state)?));
        let first = || session.code().pcs().find_map(|pc| session.code().line(pc));
        if let Some(line) = line.or_else(|| first().filter(|_| state.file.is_none())) {
            show_line(state, line);
        }
    }

    fn cursor_moved(&self, state: &mut State) {
        let pc = cursor_line(state).and_then(|line| state.session.code().pcs_of(line).next());
        pc.into_iter().for_each(|pc| show_instruction(state, pc));
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        run_to_cursor(state, pace)
    }

    fn click(&self, state: &mut State, click: Click, _: &mut Pace) -> Result<()> {
        self.cursor_moved(state);
        click_gutter(state, click)
    }
}

impl Behaviour for Ptx {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let ptx = state.session.code().ptx(state.anchor);
        let listing =
            Listing { text: ptx.text(), first_number: ptx.first_line(), language: Language::Ptx };
        let sheet = Sheet::new(ptx.text().lines().count(), move |rows| {
            listing.rows(rows, size.width.into(), &marks(state, Pane::Ptx))
        });
        let title = base_name(&ptx.name).into();
        Sheet { title, pinned: Listing::GUTTER_SPANS, has_row_cursor: false, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        let step = |way| Command::Step(Stride::Instruction, way);
        vec![
            (step(Direction::Forward), "instruction"),
            (step(Direction::Backward), "back one"),
            (Command::Breakpoint, "break"),
            (Command::Open, "run to here"),
        ]
    }

    fn follow(&self, state: &mut State) {
        present(state).into_iter().for_each(|pc| show_instruction(state, pc));
    }

    fn cursor_moved(&self, state: &mut State) {
        let (code, number) = (state.session.code(), cursor_number(state, Pane::Ptx));
        let pc = code.pcs().find(|&pc| number_in(state, Pane::Ptx, pc) == Some(number));
        pc.and_then(|pc| code.line(pc)).into_iter().for_each(|line| show_line(state, line));
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        run_to_cursor(state, pace)
    }

    fn click(&self, state: &mut State, click: Click, _: &mut Pace) -> Result<()> {
        self.cursor_moved(state);
        click_gutter(state, click)
    }
}

fn click_gutter(state: &mut State, click: Click) -> Result<()> {
    if click.row.is_some() && click.column < GUTTER_COLUMNS {
        breakpoints::toggle(state)
    } else {
        Ok(())
    }
}

/// The selected frame's instruction, or the first where the thread has yet to start.
fn present(state: &State) -> Option<Pc> {
    let session = &state.session;
    let frame = session.call_stack().get(session.selected_frame()).map(|frame| frame.pc);
    frame.or((session.step_number() == 0).then_some(Pc(0)))
}

/// Moves both cursors.
pub fn show(state: &mut State, pc: Pc) {
    show_instruction(state, pc);
    state.session.code().line(pc).into_iter().for_each(|line| show_line(state, line));
}

pub fn show_line(state: &mut State, line: Line) {
    state.file = Some(line.file);
    state.jump(Pane::Source, line.number.saturating_sub(1) as usize);
}

fn show_instruction(state: &mut State, pc: Pc) {
    let code = state.session.code();
    let row = code.ptx_line(pc) - code.ptx(pc).first_line();
    state.anchor = pc;
    state.jump(Pane::Ptx, row as usize);
}

/// The one of the two that commands on "the cursor's line" mean.
pub fn leading(state: &State) -> Pane {
    let has_source = state.file.is_some_and(|file| state.session.source(file).is_some());
    if has_source && state.active() != Pane::Ptx { Pane::Source } else { Pane::Ptx }
}

pub fn cursor_number(state: &State, pane: Pane) -> u32 {
    let first =
        if pane == Pane::Ptx { state.session.code().ptx(state.anchor).first_line() } else { 1 };
    first + state.scroll(pane).cursor as u32
}

fn cursor_line(state: &State) -> Option<Line> {
    state.file.map(|file| Line { file, number: cursor_number(state, Pane::Source) })
}

pub fn cursor_location(state: &State) -> Location {
    let code = state.session.code();
    match cursor_line(state).filter(|_| leading(state) == Pane::Source) {
        Some(line) => Location::of_line(code, line),
        None => {
            let module = code.ptx(state.anchor).name.clone();
            Location::Ptx { module, number: cursor_number(state, Pane::Ptx) }
        }
    }
}

/// From the end of the run it goes backwards.
fn run_to_cursor(state: &mut State, pace: &mut Pace) -> Result<()> {
    let id = state.session.add_breakpoint(&cursor_location(state), None)?;
    let has_ended = matches!(state.session.stop(), Stop::End(_));
    let way = if has_ended { Direction::Backward } else { Direction::Forward };
    travel::go(state, pace, |session, pace| {
        session.resume(way, pace);
        session.delete_breakpoint(id)
    })?;
    if *state.session.stop() == Stop::Breakpoint(id) {
        state.say(crate::tui::banner::whereabouts(&state.session));
    }
    Ok(())
}

/// The line of a pane on which an instruction shows, if it is in the text on show.
pub fn number_in(state: &State, pane: Pane, pc: Pc) -> Option<u32> {
    let code: &Code = state.session.code();
    if pane == Pane::Ptx {
        return std::ptr::eq(code.ptx(pc), code.ptx(state.anchor)).then(|| code.ptx_line(pc));
    }
    code.lines(pc).iter().rfind(|line| Some(line.file) == state.file).map(|line| line.number)
}

fn marks(state: &State, pane: Pane) -> Marks {
    let mut marks = Marks::new();
    mark_links(state, pane, &mut marks);
    mark_threads(state, pane, &mut marks);
    mark_findings(state, pane, &mut marks);
    for point in state.session.breakpoints() {
        for number in breakpoints::numbers_of(state, pane, point) {
            *marks.entry(number).or_default().breakpoint.get_or_insert(false) |= point.is_enabled;
        }
    }
    marks.entry(cursor_number(state, pane)).or_default().has_cursor = state.active() == pane;
    marks
}

fn mark_links(state: &State, pane: Pane, marks: &mut Marks) {
    let Some(line) = cursor_line(state) else { return };
    let numbers: Vec<u32> = match pane {
        Pane::Source => vec![line.number],
        _ => {
            state.session.code().pcs_of(line).filter_map(|pc| number_in(state, pane, pc)).collect()
        }
    };
    for number in numbers {
        marks.entry(number).or_default().presence = Presence::Linked;
    }
}

fn mark_threads(state: &State, pane: Pane, marks: &mut Marks) {
    let (session, focus) = (&state.session, state.session.focus());
    let mut others = session.strands(focus.block);
    others.retain(|strand| strand.warp != focus.warp() || !strand.lanes.has(focus.lane()));
    let mut stands: Vec<_> =
        others.iter().filter_map(|s| Some((number_in(state, pane, s.pc)?, s.warp))).collect();
    stands.sort_unstable();
    stands.dedup();
    for group in stands.chunk_by(|a, b| a.0 == b.0) {
        let mark = marks.entry(group[0].0).or_default();
        mark.presence = Presence::Others;
        mark.note =
            styled(phrases::numbered("warp", group.iter().map(|stand| stand.1)), theme::OTHER);
    }
    let own = match (pane, session.line()) {
        (Pane::Source, Some(line)) => Some(line.number).filter(|_| Some(line.file) == state.file),
        _ => session.pc().and(present(state)).and_then(|pc| number_in(state, pane, pc)),
    };
    if let Some(number) = own {
        marks.entry(number).or_default().presence = Presence::Focus;
    }
}

/// The chosen finding's places also say what happens there.
fn mark_findings(state: &State, pane: Pane, marks: &mut Marks) {
    let (session, chosen) = (&state.session, findings::chosen(state).map(|target| target.index));
    for (index, known) in session.findings().iter().enumerate() {
        let (finding, is_chosen) = (&known.finding, chosen == Some(index));
        if finding.launch != session.launch_index()
            || finding.severity == Severity::Note && !is_chosen
        {
            continue;
        }
        let labels = if is_chosen { wording::explain(finding).labels } else { Vec::new() };
        let mut labelled = Vec::new();
        for (at, site) in finding.sites.iter().enumerate() {
            let Some(number) = number_in(state, pane, site.pc) else { continue };
            let mark = marks.entry(number).or_default();
            mark.has_finding = true;
            if let Some(label) = labels.get(at) {
                let before = if labelled.contains(&number) {
                    format!("{}; ", mark.note)
                } else {
                    "◀ ".into()
                };
                mark.note = styled(before + label, theme::WRONG);
                labelled.push(number);
            }
        }
    }
}
