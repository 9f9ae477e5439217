//! The commands that list threads, barriers, copies, findings and output.

use super::Call;
use crate::check::finding::Severity;
use crate::debug::{BlockState, MarkKind, Session, StrandView, TimelineRow};
use crate::error::Result;
use crate::geometry::{BlockId, ThreadId};
use crate::program::names;
use crate::report::wording::{self, phrases};

/// Of a grid's blocks, of which there can be billions.
const MOST_BLOCKS: u32 = 1 << 12;
/// Of a warp's waits and marks.
const MOST_EVENTS: usize = 24;

fn mark(is_focus: bool) -> char {
    if is_focus { '*' } else { ' ' }
}

pub fn findings(call: &mut Call) -> Result<()> {
    let is_whole = call.session.survey(call.pace);
    let lines = call.session.findings().iter().enumerate().map(|(index, known)| {
        let severity = match known.finding.severity {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let cause =
            known.cause.map(|cause| format!(", caused by {}", cause + 1)).unwrap_or_default();
        let headline = wording::explain(&known.finding).headline;
        format!("{}. {severity} at step {}{cause}: {headline}", index + 1, known.step)
    });
    let mut lines: Vec<_> = lines.collect();
    lines.extend((!is_whole).then(|| "interrupted, so there may be more".to_owned()));
    call.list(lines, "there are no findings")
}

fn describe_strand(session: &Session, strand: &StrandView) -> String {
    let (lanes, place) = (phrases::lanes(strand.lanes), session.describe_pc(strand.pc));
    format!("warp {}, {lanes}: {}, {place}", strand.warp, strand.state.describe())
}

pub fn barriers(call: &mut Call) -> Result<()> {
    let (session, mut lines) = (&*call.session, Vec::new());
    for barrier in session.barriers() {
        let (arrived, expected) = (barrier.arrived_count, barrier.expected_count);
        lines.push(format!("barrier {}: {arrived} of {expected} threads", barrier.id));
        for (title, strands) in [("arrived", &barrier.arrived), ("missing", &barrier.missing)] {
            lines.extend(
                strands.iter().map(|s| format!("  {title}: {}", describe_strand(session, s))),
            );
        }
    }
    call.list(lines, "no thread of the block is at a barrier")
}

pub fn copies(call: &mut Call) -> Result<()> {
    let lines = call.session.flights().into_iter().flat_map(|flight| {
        let [issue, route, completion] = call.session.describe_flight(&flight);
        [issue, format!("  {route}"), format!("  {completion}")]
    });
    call.list(lines.collect(), "nothing of the block's is in flight")
}

pub fn mbarriers(call: &mut Call) -> Result<()> {
    let (session, mut lines) = (&*call.session, Vec::new());
    for barrier in session.mbarriers() {
        let (state, underway) = session.describe_mbarrier(&barrier);
        let waiters = barrier.waiters.iter().map(|w| session.describe_waiters(&barrier, w));
        lines.push(state);
        lines.extend(underway.into_iter().chain(waiters).map(|line| format!("  {line}")));
    }
    call.list(lines, "the block has no mbarrier that is initialised")
}

pub fn printf(call: &mut Call) -> Result<()> {
    let lines = call.session.printed().iter().map(|line| {
        let cycle = line.cycle.map(|cycle| format!(", cycle {cycle}")).unwrap_or_default();
        let thread = call.session.describe_thread_at(line.id, line.step);
        let text = line.text.trim_end_matches('\n');
        format!("step {}{cycle}, phase {}, {thread}: {text}", line.step, line.phase)
    });
    call.list(lines.collect(), "nothing has been printed")
}

pub fn timeline(call: &mut Call) -> Result<()> {
    call.session.survey(call.pace);
    let timeline = call.session.timeline();
    let unit = if timeline.counts_cycles { "cycles" } else { "steps" };
    let (first, last) = timeline.extent.clone().into_inner();
    let mut lines = vec![format!("{unit} {first}-{last}, now {}", timeline.now)];
    let rows = timeline.rows.iter().enumerate();
    lines.extend(rows.map(|(index, row)| describe_row(call.session, index, row)));
    lines.extend(timeline.is_cut_short.then(|| "the run is too long to keep all of it".to_owned()));
    call.list(lines, "")
}

fn describe_row(session: &Session, index: usize, row: &TimelineRow) -> String {
    let Some((first, last)) = row.life else { return format!("warp {index}: never runs") };
    let waits = row.waits.iter().map(|wait| {
        let end = wait.to.map(|to| to.time.to_string()).unwrap_or_default();
        (wait.from.step, format!("{} {}-{end}", wait.obstacle.describe(), wait.from.time))
    });
    let marks = row.marks.iter().map(|mark| match mark.kind {
        MarkKind::Printf(_) => (mark.at.step, format!("printf {}", mark.at.time)),
        MarkKind::Pipeline(stage) => {
            (mark.at.step, format!("{} at {}", session.describe_stage(stage), mark.at.time))
        }
        MarkKind::Finding(index) => {
            (mark.at.step, format!("finding {} at {}", index + 1, mark.at.time))
        }
    });
    let mut events: Vec<_> = waits.chain(marks).collect();
    events.sort_by_key(|&(step, _)| step);
    events.dedup();
    let more = events.len().saturating_sub(MOST_EVENTS);
    let mut parts = vec![match row.mbarrier {
        Some(span) => {
            format!("mbarrier {}: initialised at {}", session.describe_span(span), first.time)
        }
        None => format!("warp {index}: runs {}-{}", first.time, last.time),
    }];
    parts.extend(events.into_iter().take(MOST_EVENTS).map(|(_, text)| text));
    parts.extend((more > 0).then(|| format!("and {more} more")));
    parts.join(", ")
}

pub fn kernels(call: &mut Call) -> Result<()> {
    let lines = call.session.setup().launches.iter().enumerate().map(|(index, launch)| {
        let name = names::demangle(&launch.kernel.signature.name);
        let mark = mark(index == call.session.launch_index());
        format!("{mark} {}: {name}, grid {}, block {}", index + 1, launch.grid, launch.block)
    });
    call.list(lines.collect(), "")
}

pub fn blocks(call: &mut Call) -> Result<()> {
    let (session, focus) = (&*call.session, call.session.focus().block.0);
    let first = focus.saturating_sub(MOST_BLOCKS / 2);
    let ids = (first..session.launch().block_count()).take(MOST_BLOCKS as usize);
    let states: Vec<_> = ids.map(|id| (id, session.block_state(BlockId(id)))).collect();
    let lines = states.chunk_by(|a, b| a.1 == b.1).map(|run| {
        let state = match run[0].1 {
            BlockState::NotStarted => "not started",
            BlockState::Resident => "running",
            BlockState::Exited => "exited",
        };
        let ids = run.iter().map(|&(id, _)| id);
        format!(
            "{} {}: {state}",
            mark(ids.clone().any(|id| id == focus)),
            phrases::numbered("block", ids)
        )
    });
    call.list(lines.collect(), "")
}

pub fn warps(call: &mut Call) -> Result<()> {
    let (session, focus) = (&*call.session, call.session.focus());
    let mut strands = session.strands(focus.block);
    strands.sort_by_key(|strand| (strand.warp, strand.lanes.first()));
    let lines = strands.iter().map(|strand| {
        let is_focus = strand.warp == focus.warp() && strand.lanes.has(focus.lane());
        format!("{} {}", mark(is_focus), describe_strand(session, strand))
    });
    call.list(lines.collect(), "the focused block is not running")
}

pub fn threads(call: &mut Call, only_own_warp: bool) -> Result<()> {
    let (session, focus) = (&*call.session, call.session.focus());
    let threads =
        (0..session.launch().threads_per_block()).map(|index| ThreadId { index, ..focus });
    let threads = threads.filter(|thread| !only_own_warp || thread.warp() == focus.warp());
    let place = |thread| session.strand_of(thread).map(|strand| session.describe_pc(strand.pc));
    let threads: Vec<_> = threads.map(|t| (t, session.thread_state(t), place(t))).collect();
    let lines = threads.chunk_by(|a, b| (a.1, &a.2) == (b.1, &b.2)).map(|run| {
        let who = match only_own_warp {
            true => phrases::numbered("lane", run.iter().map(|(t, ..)| t.lane() as u32)),
            false => phrases::numbered("thread", run.iter().map(|(t, ..)| t.index)),
        };
        let place = run[0].2.as_ref().map(|place| format!(", {place}")).unwrap_or_default();
        format!(
            "{} {who}: {}{place}",
            mark(run.iter().any(|(t, ..)| *t == focus)),
            run[0].1.describe()
        )
    });
    call.list(lines.collect(), "")
}
