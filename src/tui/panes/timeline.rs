//! The focused block's warps over time, with their waits, copies, printfs and findings, and its
//! mbarriers with the ends of their phases.

use std::ops::{Range, RangeInclusive};

use ratatui::layout::Size;
use ratatui::style::Style;

use super::findings::{self, Target};
use super::{Behaviour, Click, Pane, Sheet};
use crate::debug::{self, Direction, Mark, MarkKind, Pace, Stage, TimelineRow};
use crate::error::Result;
use crate::report::wording;
use crate::tui::command::{Command, Motion, shifted};
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span, styled};
use crate::tui::{theme, travel};

pub struct Timeline;

/// The warp is the list's cursor.
#[derive(Default)]
pub struct Cursor {
    /// `None` at the present.
    time: Option<u64>,
    /// Each level halves the time that a column stands for.
    zoom: u32,
}

/// A warp's label takes the least; an mbarrier's name may take more.
const LABEL_WIDTHS: RangeInclusive<usize> = 5..=14;
type Glyph = (&'static str, Style);
const RUNS: Glyph = ("━", theme::RUNNING);
const WAITS: Glyph = ("░", theme::WAITING);
const PRINTS: Glyph = ("p", theme::KEY);
const FINDS: Glyph = ("!", theme::WRONG);
const ISSUES: Glyph = ("↑", theme::ACTIVE);
const LANDS: Glyph = ("↓", theme::ACTIVE);
const COUNTS: Glyph = ("─", theme::FAINT);
const FLIPS: Glyph = ("◆", theme::OTHER);

/// Maps the block's whole life to columns, of which the cursor's page is on show.
#[derive(Clone, Copy)]
struct Scale {
    start: u64,
    duration: u128,
    columns: usize,
    label_width: usize,
    width: usize,
    cursor: usize,
}

impl Scale {
    fn of(state: &State, timeline: &debug::Timeline) -> Self {
        let names = timeline.rows.iter().filter_map(|row| row.mbarrier);
        let longest = names.map(|span| state.session.name_of(span).chars().count() + 2).max();
        let label_width = longest.unwrap_or(0).clamp(*LABEL_WIDTHS.start(), *LABEL_WIDTHS.end());
        let width =
            usize::from(state.area_of(Pane::Timeline).width).saturating_sub(label_width).max(1);
        let (start, end) = (*timeline.extent.start(), *timeline.extent.end());
        let duration = u128::from(end - start) + 1;
        let columns = duration.min((width as u128) << state.timeline.zoom) as usize;
        let scale = Self { start, duration, columns, label_width, width, cursor: 0 };
        let time = state.timeline.time.unwrap_or(timeline.now).clamp(start, end);
        Self { cursor: scale.column_of(time), ..scale }
    }

    fn column_of(self, time: u64) -> usize {
        (u128::from(time.saturating_sub(self.start)) * self.columns as u128 / self.duration)
            as usize
    }

    /// The first time in a column.
    fn time_of(self, column: usize) -> u64 {
        self.start + (column as u128 * self.duration).div_ceil(self.columns as u128) as u64
    }

    fn page(self) -> Range<usize> {
        let first = self.cursor / self.width * self.width;
        first..self.columns.min(first + self.width)
    }
}

impl Behaviour for Timeline {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let timeline = state.session.timeline();
        if timeline.rows.is_empty() {
            let why = if timeline.is_cut_short {
                "The run is too long for this block to be recorded."
            } else {
                "The run has not reached this block yet."
            };
            return Sheet::empty(why, size);
        }
        let scale = Scale::of(state, &timeline);
        let (head, foot) = (
            vec![axis(&timeline, scale)],
            vec![caption(state, &timeline, scale), legend(&timeline)],
        );
        let sheet = Sheet::new(timeline.rows.len(), move |warps| {
            warps.map(|warp| row(state, warp, &timeline.rows[warp], scale)).collect()
        });
        Sheet { head, foot, has_row_cursor: false, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::Move(Motion::Column(Direction::Forward)), "later"),
            (Command::Open, "jump there"),
            (Command::Zoom(Direction::Forward), "zoom in"),
            (Command::Zoom(Direction::Backward), "out"),
        ]
    }

    fn follow(&self, state: &mut State) {
        state.timeline.time = None;
        state.scroll_mut(Pane::Timeline).cursor = state.session.focus().warp() as usize;
    }

    fn steer(&self, state: &mut State, motion: Motion) -> Result<bool> {
        let scale = Scale::of(state, &state.session.timeline());
        let (way, by) = match motion {
            Motion::Column(way) => (way, 1),
            Motion::Page(way) => (way, scale.width.div_ceil(4)),
            Motion::Edge(way) => (way, scale.columns),
            Motion::Row(_) => return Ok(false),
        };
        state.timeline.time = Some(scale.time_of(shifted(scale.cursor, way, by, scale.columns)));
        Ok(true)
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let (timeline, warp) = (state.session.timeline(), state.scroll(Pane::Timeline).cursor);
        let scale = Scale::of(state, &timeline);
        match timeline.rows.get(warp).and_then(|row| mark_at_cursor(row, scale)) {
            Some(Mark { kind: MarkKind::Finding(index), .. }) => {
                let site = state.session.findings()[index].latest_site();
                findings::go_to(state, Target { index, site }, pace)
            }
            Some(Mark { at, thread, .. }) => travel::go(state, pace, |session, pace| {
                Ok(session.go_to_thread(at.step, thread, pace))
            }),
            None => {
                let time = scale.time_of(scale.cursor);
                let is_warp = timeline.rows.get(warp).is_none_or(|row| row.mbarrier.is_none());
                let warp = if is_warp { warp as u32 } else { state.session.focus().warp() };
                travel::go(state, pace, |session, pace| session.go_to_time(warp, time, pace))
            }
        }
    }

    fn click(&self, state: &mut State, click: Click, pace: &mut Pace) -> Result<()> {
        let scale = Scale::of(state, &state.session.timeline());
        let column = scale.page().start + click.column.saturating_sub(scale.label_width);
        state.timeline.time = Some(scale.time_of(column.min(scale.columns - 1)));
        self.open(state, pace)
    }
}

pub fn zoom(state: &mut State, way: Direction) {
    state.activate(Pane::Timeline);
    let scale = Scale::of(state, &state.session.timeline());
    match way {
        Direction::Forward => {
            state.timeline.zoom += u32::from((scale.columns as u128) < scale.duration)
        }
        Direction::Backward => state.timeline.zoom = state.timeline.zoom.saturating_sub(1),
    }
}

/// With its rank: where marks share a column, the lowest shows.
fn glyph_of(mark: &Mark) -> (u8, Glyph) {
    match mark.kind {
        MarkKind::Finding(_) => (0, FINDS),
        MarkKind::Printf(_) => (1, PRINTS),
        MarkKind::Pipeline(Stage::PhaseEnded(_)) => (2, FLIPS),
        MarkKind::Pipeline(Stage::Issued(_)) => (2, ISSUES),
        MarkKind::Pipeline(Stage::Landed(_)) => (3, LANDS),
    }
}

fn mark_at_cursor(row: &TimelineRow, scale: Scale) -> Option<Mark> {
    let marks = row.marks.iter().filter(|mark| scale.column_of(mark.at.time) == scale.cursor);
    marks.min_by_key(|mark| glyph_of(mark).0).copied()
}

/// A column shows a wait if the warp spends half of it or more at barriers.
fn glyphs(row: &TimelineRow, scale: Scale) -> Vec<Glyph> {
    let Some((first, last)) = row.life else { return Vec::new() };
    let page = scale.page();
    let glyph = |column| {
        let (from, to) = (scale.time_of(column), scale.time_of(column + 1));
        let earlier = row.waits.partition_point(|wait| wait.to.is_some_and(|end| end.time <= from));
        let waits = row.waits[earlier..].iter().take_while(|wait| wait.from.time < to);
        let end_of = |wait: &debug::Wait| wait.to.map_or(to, |end| end.time.min(to));
        let waited: u64 =
            waits.map(|wait| end_of(wait).saturating_sub(wait.from.time.max(from))).sum();
        match () {
            () if 2 * waited >= to - from => WAITS,
            () if first.time < to && from <= last.time => row.mbarrier.map_or(RUNS, |_| COUNTS),
            () => (" ", theme::PLAIN),
        }
    };
    let mut glyphs: Vec<Glyph> = page.clone().map(glyph).collect();
    let mut ranks = vec![u8::MAX; glyphs.len()];
    for mark in &row.marks {
        let (rank, glyph) = glyph_of(mark);
        let at = scale.column_of(mark.at.time).checked_sub(page.start);
        if let Some(at) = at.filter(|&at| ranks.get(at).is_some_and(|&shown| rank < shown)) {
            (ranks[at], glyphs[at]) = (rank, glyph);
        }
    }
    glyphs
}

fn row(state: &State, warp: usize, row: &TimelineRow, scale: Scale) -> Text {
    let is_focused = warp == state.session.focus().warp() as usize;
    let has_cursor =
        state.active() == Pane::Timeline && warp == state.scroll(Pane::Timeline).cursor;
    let name = row.mbarrier.map_or(format!("w{warp}"), |span| state.session.name_of(span));
    // The end of a name has its index.
    let room = scale.label_width - 2;
    let name: String = name.chars().skip(name.chars().count().saturating_sub(room)).collect();
    let label = format!("{}{name:room$} ", if is_focused { "▶" } else { " " });
    let mut line = styled(label, theme::PLAIN);
    line.extend(scale.page().zip(glyphs(row, scale)).map(|(column, (glyph, style))| {
        span(glyph, if has_cursor && column == scale.cursor { style.reversed() } else { style })
    }));
    line
}

/// The page's first and last times, and an arrow at the present.
fn axis(timeline: &debug::Timeline, scale: Scale) -> Text {
    let page = scale.page();
    let (first, last) = (scale.time_of(page.start), (scale.time_of(page.end) - 1).to_string());
    let mut ruler = format!("{first:<0$}{last}", page.len().saturating_sub(last.len()));
    let mut line = styled(" ".repeat(scale.label_width), theme::PLAIN);
    match scale.column_of(timeline.now).checked_sub(page.start).filter(|&at| at < page.len()) {
        Some(at) => {
            // A number that the arrow would break is left out.
            let start = ruler[..=at].rfind(' ').map_or(0, |space| space + 1).min(at);
            let end = ruler[at..].find(' ').map_or(ruler.len(), |space| at + space);
            ruler.replace_range(start..end, &" ".repeat(end - start));
            let (before, after) = (&ruler[..at], &ruler[at + 1..]);
            line.extend([
                span(before, theme::FAINT),
                span("▼", theme::PRESENT),
                span(after, theme::FAINT),
            ]);
        }
        None => line.push_span(span(ruler, theme::FAINT)),
    }
    line
}

fn caption(state: &State, timeline: &debug::Timeline, scale: Scale) -> Text {
    let (session, warp) =
        (&state.session, state.scroll(Pane::Timeline).cursor.min(timeline.rows.len() - 1));
    let row = &timeline.rows[warp];
    let mark = mark_at_cursor(row, scale);
    let time = mark.map_or(state.timeline.time.unwrap_or(timeline.now), |mark| mark.at.time);
    let holds =
        |wait: &&debug::Wait| wait.from.time <= time && wait.to.is_none_or(|to| time < to.time);
    let what = match (mark.map(|mark| mark.kind), row.waits.iter().find(holds), row.life) {
        (Some(MarkKind::Finding(index)), ..) => {
            wording::explain(&session.findings()[index].finding).headline
        }
        (Some(MarkKind::Printf(index)), ..) => {
            format!("prints {}", session.all_printed()[index].text.trim_end())
        }
        (Some(MarkKind::Pipeline(stage)), ..) => session.describe_stage(stage),
        (None, Some(wait), _) => format!("waits at {}", wait.obstacle.describe()),
        (None, _, Some((first, _))) if row.mbarrier.is_some() => phase_at(row, first.time, time),
        (None, None, Some((first, last))) if (first.time..=last.time).contains(&time) => {
            "runs".into()
        }
        _ => "does not run".into(),
    };
    let unit = if timeline.counts_cycles { "cycle" } else { "step" };
    let who = row.mbarrier.map_or(format!("warp {warp}"), |span| session.name_of(span));
    vec![span(format!(" {unit} {time}, {who}: "), theme::STRONG), span(what, theme::PLAIN)].into()
}

fn phase_at(row: &TimelineRow, initialised: u64, time: u64) -> String {
    match row.marks.iter().rfind(|mark| mark.at.time <= time).map(|mark| mark.kind) {
        Some(MarkKind::Pipeline(Stage::PhaseEnded(phase))) => format!("in phase {}", phase + 1),
        _ if time < initialised => "is not initialised".into(),
        _ => "in phase 0".into(),
    }
}

/// A block with asynchronous work has the room of the plainer glyphs for its own.
fn legend(timeline: &debug::Timeline) -> Text {
    let now = ("▼", theme::PRESENT);
    let mut marks = timeline.rows.iter().flat_map(|row| &row.marks);
    let mut entries = match marks.any(|mark| matches!(mark.kind, MarkKind::Pipeline(_))) {
        true => {
            vec![(WAITS, "waits"), (ISSUES, "issue"), (LANDS, "landing"), (FLIPS, "phase ends")]
        }
        false => vec![(now, "now"), (RUNS, "runs"), (WAITS, "barrier")],
    };
    entries.extend([(PRINTS, "printf"), (FINDS, "finding")]);
    let spans = |((glyph, style), name): (Glyph, &str)| {
        [span(format!(" {glyph}"), style), span(format!(" {name} "), theme::FAINT)]
    };
    entries.into_iter().flat_map(spans).collect()
}
