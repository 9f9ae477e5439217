//! One buffer or variable as typed cells, and who wrote and read the one at the cursor.

use std::ops::Range;

use ratatui::layout::Size;

use super::{Behaviour, Click, Pane, Sheet};
use crate::check::finding::Scalar;
use crate::debug::{
    Area, Cell, CellHistory, Direction, Ending, Pace, Session, Span, Stop, Store, Visit,
};
use crate::error::{Error, Result};
use crate::machine::Status;
use crate::ptx::{Space, Type};
use crate::report::wording::phrases;
use crate::tui::command::{Command, Motion, rotated, shifted};
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span, styled};
use crate::tui::theme;

pub struct Memory;

/// The row is the list's cursor.
#[derive(Default)]
pub struct Cursor {
    area: usize,
    column: usize,
    /// In place of the area's own.
    ty: Option<Type>,
}

/// Later in a run, the replay that finds writers and readers waits until the pane is active.
const MOST_STEPS_UNASKED: u64 = 1 << 16;
#[rustfmt::skip]
const TYPES: [Type; 12] = [
    Type::F32, Type::S32, Type::U32, Type::F64, Type::S64, Type::U64,
    Type::F16, Type::Bf16, Type::S16, Type::U16, Type::S8, Type::U8,
];

/// How an area's cells are laid out in the pane.
struct Grid {
    area: Area,
    columns: usize,
    label_width: usize,
    /// Without the mark before it.
    cell_width: usize,
}

impl Grid {
    fn of(state: &State) -> Option<Self> {
        let mut areas = state.session.areas();
        let mut area = areas.swap_remove(state.memory.area.min(areas.len().checked_sub(1)?));
        area.ty = state.memory.ty.unwrap_or(area.ty);
        let cell_width = match area.ty.bytes() as usize {
            bytes if state.is_hexadecimal => 2 + 2 * bytes.min(8),
            1 => 4,
            2 if !area.ty.is_float() => 6,
            2 | 4 if area.ty.is_float() => 7,
            4 => 11,
            _ if area.ty.is_float() => 11,
            _ => 20,
        };
        let label_width = area.cell_count().to_string().len() + 1;
        let room = usize::from(state.area_of(Pane::Memory).width).saturating_sub(label_width);
        let columns = 1 << (room / (cell_width + 2)).max(1).ilog2();
        Some(Self { area, columns, label_width, cell_width })
    }

    fn count(&self) -> usize {
        self.area.cell_count() as usize
    }

    fn cells_in(&self, rows: Range<usize>) -> Range<u32> {
        let cell = |row: usize| (row * self.columns).min(self.count()) as u32;
        cell(rows.start)..cell(rows.end)
    }

    fn cursor(&self, state: &State) -> u32 {
        let column = state.memory.column.min(self.columns - 1);
        let cell = state.scroll(Pane::Memory).cursor * self.columns + column;
        cell.min(self.count().saturating_sub(1)) as u32
    }

    fn put_cursor(&self, state: &mut State, cell: usize) {
        state.memory.column = cell % self.columns;
        state.scroll_mut(Pane::Memory).cursor = cell / self.columns;
    }

    fn row(&self, state: &State, cells: &[Cell]) -> Text {
        let (width, cursor) = (self.cell_width, self.cursor(state));
        let mut row =
            styled(format!("{:>1$}:", cells[0].index, self.label_width - 1), theme::FAINT);
        for cell in cells {
            let is_raced = cell.history.as_ref().is_some_and(|history| history.is_raced);
            let (value, style) = match cell.value {
                None => ("-".into(), theme::FAINT),
                Some(_) if !cell.is_initialised => ("?".into(), theme::FAINT),
                Some(value) => (fitted(state, value, width), theme::PLAIN),
            };
            let style = if is_raced { theme::WRONG } else { style };
            let style = if cell.index == cursor { style.reversed() } else { style };
            row.push_span(" ");
            row.push_span(span(
                format!("{value:>width$}{}", if is_raced { "!" } else { " " }),
                style,
            ));
        }
        row
    }
}

impl Behaviour for Memory {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let Some(grid) = Grid::of(state) else {
            return Sheet::empty("This kernel has no buffer or variable in memory.", size);
        };
        let cursor = grid.cursor(state);
        let chosen = state.session.cells(&grid.area, cursor..cursor + 1).pop();
        let foot = chosen.map_or_else(Vec::new, |cell| story(state, &grid.area, &cell));
        let head = vec![area_names(state).into_iter().map(|(_, name)| name).collect()];
        let sheet = Sheet::new(grid.count().div_ceil(grid.columns), move |rows| {
            let cells = state.session.cells(&grid.area, grid.cells_in(rows));
            cells.chunks(grid.columns).map(|cells| grid.row(state, cells)).collect()
        });
        Sheet { head, foot, has_row_cursor: false, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::WhoWrote, "who wrote it"),
            (Command::NextBuffer(Direction::Forward), "next buffer"),
            (Command::Watch, "watch"),
            (Command::NextType, "type"),
            (Command::Hexadecimal, "hex"),
        ]
    }

    /// Shared and local memory are gone once the run ends, so it turns to a buffer of results.
    fn follow(&self, state: &mut State) {
        let session = &state.session;
        let is_gone = Grid::of(state)
            .is_some_and(|grid| !matches!(grid.area.span.store, Store::Allocation(_)));
        let mut buffers = session.setup().buffers.iter().map(|buffer| buffer.allocation);
        if is_gone
            && *session.stop() == Stop::End(Ending::Finished(Status::Completed))
            && let Some(results) = buffers.rfind(|&buffer| session.launch().may_write(buffer))
        {
            point_at(state, Span { store: Store::Allocation(results), offset: 0, size: 1 });
        }
    }

    fn prepare(&self, state: &mut State, pace: &mut Pace) {
        let Some(grid) = Grid::of(state) else { return };
        if state.active() == Pane::Memory || state.session.step_number() <= MOST_STEPS_UNASKED {
            let (count, height) = state.extent(Pane::Memory);
            let cells = grid.cells_in(state.scroll(Pane::Memory).window(count, height));
            // If it is interrupted, the cells say that their history is not known.
            let _ = state.session.track(grid.area.span_of(cells), pace);
        }
    }

    fn steer(&self, state: &mut State, motion: Motion) -> Result<bool> {
        let Some(grid) = Grid::of(state) else { return Ok(false) };
        let (way, by) = match motion {
            Motion::Column(way) => (way, 1),
            Motion::Edge(way) => (way, grid.count()),
            Motion::Row(_) | Motion::Page(_) => return Ok(false),
        };
        grid.put_cursor(state, shifted(grid.cursor(state) as usize, way, by, grid.count()));
        Ok(true)
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        self.who_wrote(state, pace)
    }

    fn click(&self, state: &mut State, click: Click, pace: &mut Pace) -> Result<()> {
        let Some(grid) = Grid::of(state) else { return Ok(()) };
        if click.row.is_none() {
            let mut end = 0;
            let clicked = area_names(state).into_iter().find(|(_, name)| {
                end += name.width();
                click.column < end
            });
            clicked.into_iter().for_each(|(area, _)| choose_area(state, area));
            return Ok(());
        }
        let column = click.column.saturating_sub(grid.label_width) / (grid.cell_width + 2);
        let was_there = std::mem::replace(&mut state.memory.column, column) == column;
        if click.is_again && was_there { self.open(state, pace) } else { Ok(()) }
    }

    fn span(&self, state: &mut State, _: &mut Pace) -> Result<Span> {
        span_at_cursor(state).ok_or_else(|| Error::new("there is no memory to choose from"))
    }
}

fn span_at_cursor(state: &State) -> Option<Span> {
    Grid::of(state).map(|grid| grid.area.span_of(grid.cursor(state)..grid.cursor(state) + 1))
}

pub fn show(state: &State, value: Scalar) -> String {
    if state.is_hexadecimal { format!("{:#x}", value.bits) } else { phrases::value(value) }
}

/// A float loses digits until it fits. The foot of the pane has all of them.
fn fitted(state: &State, value: Scalar, width: usize) -> String {
    let exact = show(state, value);
    let Some(number) = exact.parse::<f64>().ok().filter(|_| exact.len() > width) else {
        return exact;
    };
    let plain = (0..width).rev().map(|digits| format!("{number:.digits$}"));
    let scientific = (0..width).rev().map(|digits| format!("{number:.digits$e}"));
    let mut candidates = plain.filter(|_| number.abs() >= 0.01).chain(scientific);
    candidates.find(|text| text.len() <= width).unwrap_or(exact)
}

/// From as far before the chosen one as the pane has room for.
fn area_names(state: &State) -> Vec<(usize, ratatui::text::Span<'static>)> {
    let areas = state.session.areas();
    let chosen = state.memory.area.min(areas.len().saturating_sub(1));
    let name = |(at, area): (usize, Area)| match at == chosen {
        true => (at, span(format!(" [{}]", area.name), theme::KEY)),
        false => (at, span(format!(" {}", area.name), theme::FAINT)),
    };
    let mut names: Vec<_> = areas.into_iter().enumerate().map(name).collect();
    let mut room = usize::from(state.area_of(Pane::Memory).width);
    let hidden = names[..names.len().min(chosen + 1)].iter().rposition(|(_, name)| {
        room = room.saturating_sub(name.width());
        room == 0
    });
    names.split_off(hidden.map_or(0, |last| chosen.min(last + 1)))
}

fn story(state: &State, area: &Area, cell: &Cell) -> Vec<Text> {
    let session = &state.session;
    let value = match cell.value {
        None => "does not exist now".into(),
        Some(_) if !cell.is_initialised => "is uninitialised".into(),
        Some(value) => format!("= {}", show(state, value)),
    };
    let index = if area.cell_count() > 1 { format!("[{}]", cell.index) } else { String::new() };
    let mut first = Text::from(vec![
        span(format!(" {}{index} {value}", area.name), theme::STRONG),
        span(format!("  {} {}", area.space.name(), area.ty.name()), theme::FAINT),
    ]);
    let Some(history) = &cell.history else {
        return vec![
            first,
            styled(" its history has not been replayed", theme::FAINT),
            Text::default(),
        ];
    };
    first.extend(history.is_raced.then(|| span("  ! raced", theme::WRONG)));
    let written = match history.writer {
        Some(writer) => format!(" written by {}", visit(session, writer)),
        None if !history.is_complete => " last written too long ago to show here".into(),
        None if cell.is_initialised && area.space == Space::Global => " as the host left it".into(),
        None => " not written so far".into(),
    };
    vec![first, written.into(), readers(session, history).into()]
}

fn visit(session: &Session, visit: Visit) -> String {
    format!("{}, step {}", session.describe_visit(visit), visit.at.step)
}

fn readers(session: &Session, history: &CellHistory) -> String {
    let Some(&last) = history.readers.first() else { return " not read since".into() };
    let count = phrases::amount(history.read_count, "read");
    format!(" {count} since, last by {}", visit(session, last))
}

fn choose_area(state: &mut State, area: usize) {
    state.memory = Cursor { area, ..Cursor::default() };
    *state.scroll_mut(Pane::Memory) = Default::default();
}

pub fn next_area(state: &mut State, way: Direction) {
    state.activate(Pane::Memory);
    choose_area(state, rotated(state.memory.area, way, state.session.areas().len()));
}

pub fn next_type(state: &mut State) {
    state.activate(Pane::Memory);
    let at = Grid::of(state).and_then(|grid| TYPES.iter().position(|&ty| ty == grid.area.ty));
    let next = at.map_or(0, |at| rotated(at, Direction::Forward, TYPES.len()));
    reshape(state, |state| state.memory.ty = Some(TYPES[next]));
}

/// Keeps the cursor on its bytes through a change that may lay the cells out differently.
pub fn reshape(state: &mut State, change: impl FnOnce(&mut State)) {
    let span = span_at_cursor(state);
    change(state);
    span.into_iter().for_each(|span| point_at(state, span));
}

/// Does nothing for bytes that belong to no area.
pub fn point_at(state: &mut State, span: Span) {
    let holds_it = |area: &Area| {
        let within = span.offset.checked_sub(area.span.offset);
        area.span.store == span.store && within.is_some_and(|within| within < area.span.size)
    };
    let Some(area) = state.session.areas().iter().position(holds_it) else { return };
    if area != state.memory.area {
        choose_area(state, area);
    }
    let Some(grid) = Grid::of(state) else { return };
    let cell = ((span.offset - grid.area.span.offset) / grid.area.ty.bytes()) as usize;
    state.jump(Pane::Memory, cell / grid.columns);
    grid.put_cursor(state, cell);
}
