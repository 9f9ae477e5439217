//! The focused block's warps over time, as far as the run has been. Time is in cycles, or in steps
//! under a schedule that has no clock.

use std::ops::RangeInclusive;

use crate::debug::history::Milestone;
use crate::debug::{Moment, Session, Span, Stage, Wait};
use crate::geometry::ThreadId;
use crate::machine::Printed;

#[derive(Clone, Debug)]
pub struct Timeline<'a> {
    pub extent: RangeInclusive<u64>,
    /// The time of the block's latest instruction, or of its next if the session stands at that.
    pub now: u64,
    pub counts_cycles: bool,
    /// For each warp, and then each mbarrier. There are none if the run has not reached the block.
    pub rows: Vec<TimelineRow<'a>>,
    /// Whether the run is so long that later blocks and waits were left out.
    pub is_cut_short: bool,
}

#[derive(Clone, Debug)]
pub struct TimelineRow<'a> {
    /// `None` in a warp's row.
    pub mbarrier: Option<Span>,
    /// Its first instruction and its last.
    pub life: Option<(Moment, Moment)>,
    pub waits: &'a [Wait],
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub at: Moment,
    pub thread: ThreadId,
    pub kind: MarkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// One of [`Session::all_printed`].
    Printf(usize),
    /// One of [`Session::findings`], at its latest site.
    Finding(usize),
    Pipeline(Stage),
}

impl Mark {
    fn of(&Milestone { at, thread, stage }: &Milestone) -> Self {
        Self { at, thread, kind: MarkKind::Pipeline(stage) }
    }
}

impl Session {
    pub fn timeline(&self) -> Timeline<'_> {
        let (launch, block) = (self.launch_index(), self.focus.block);
        let chronicle = &self.history.witness.chronicle;
        let record = chronicle.block(launch, block);
        let warps = record.into_iter().flat_map(|record| &record.warps);
        let mut rows: Vec<_> = warps
            .map(|warp| TimelineRow {
                mbarrier: None,
                life: warp.first.map(|first| (first, warp.last)),
                waits: &warp.waits,
                marks: Vec::new(),
            })
            .collect();
        let operations = record.into_iter().flat_map(|record| &record.pipeline.operations);
        let marks = self.marks().filter(|mark| mark.thread.block == block);
        for mark in operations.map(Mark::of).chain(marks) {
            if let Some(row) = rows.get_mut(mark.thread.warp() as usize) {
                row.marks.push(mark);
            }
        }
        let lives = || rows.iter().filter_map(|row| row.life);
        let first = lives().map(|(first, _)| first.time).min().unwrap_or(0);
        let last = lives().map(|(_, last)| last.time).max().unwrap_or(0);
        let now = self.present_time(&rows).unwrap_or(first).clamp(first, last);
        let end = lives().map(|(_, last)| last).max_by_key(|last| last.time).unwrap_or_default();
        let mbarriers = record.into_iter().flat_map(|record| &record.pipeline.mbarriers);
        let warp_count = rows.len();
        rows.extend(mbarriers.map(|(&address, phases)| TimelineRow {
            mbarrier: Some(self.own_mbarrier_span(address)),
            life: Some((phases.initialised, end)),
            waits: &[],
            marks: phases.ends.iter().map(Mark::of).collect(),
        }));
        rows[warp_count..].sort_by_key(|row| row.mbarrier.map(|span| span.offset));
        Timeline {
            extent: first..=last,
            now,
            counts_cycles: self.cycle().is_some(),
            rows,
            is_cut_short: chronicle.is_full(),
        }
    }

    fn present_time(&self, rows: &[TimelineRow]) -> Option<u64> {
        let block = self.focus.block;
        let (trail, step) = (&self.history.trail, self.step_number());
        let near = trail.get(step).into_iter().chain(trail.before(step).copied());
        let near = near.filter(|footstep| footstep.block == block).map(|f| f.at.time).next();
        let known = rows.iter().flat_map(|row| {
            let life = row.life.into_iter().flat_map(|(first, last)| [first, last]);
            life.chain(row.waits.iter().map(|wait| wait.from))
        });
        near.or_else(|| known.filter(|at| at.step <= step).map(|at| at.time).max())
    }

    fn marks(&self) -> impl Iterator<Item = Mark> {
        let (launch, id) = (self.launch_index(), self.launch().id);
        let printed = self.all_printed().iter().enumerate().filter(move |(_, p)| p.launch == id);
        let printed = printed.map(|(index, line)| Mark {
            at: Moment { step: line.step, time: line.cycle.unwrap_or(line.step) },
            thread: line.id,
            kind: MarkKind::Printf(index),
        });
        let findings = self.findings().iter().enumerate();
        let findings = findings.filter(move |(_, known)| known.finding.launch == launch);
        printed.chain(findings.filter_map(|(index, known)| {
            let at = Moment { step: known.step, time: known.time };
            let thread = known.finding.sites.get(known.latest_site())?.id;
            Some(Mark { at, thread, kind: MarkKind::Finding(index) })
        }))
    }

    /// What has been printed by now.
    pub fn printed(&self) -> &[Printed] {
        self.run().printed()
    }

    /// The same, and then what is printed from now to the [`Self::horizon`].
    pub fn all_printed(&self) -> &[Printed] {
        &self.history.witness.printed
    }
}
