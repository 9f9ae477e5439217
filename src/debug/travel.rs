//! Going somewhere: a step number, the next breakpoint or finding, a store, a point of the timeline.

use super::history::{Footstep, SPACING};
use super::probe::{Accesses, Writers};
use super::sentry::{Hit, Sentry};
use super::{Direction, Interrupted, KnownFinding, Pace, Session, Span, Stop, Store};
use crate::check::finding::{Kind, Severity};
use crate::error::{Error, Result};
use crate::geometry::ThreadId;

impl Session {
    /// Goes to a step, or to the end if that comes first.
    pub fn seek(&mut self, step: u64, pace: &mut Pace) -> Stop {
        self.depart();
        self.travel(step, Stop::Arrived, pace)
    }

    pub(super) fn travel(&mut self, step: u64, stop: Stop, pace: &mut Pace) -> Stop {
        let stop = self.history.seek(step, pace).map_or(Stop::Interrupted, |()| stop);
        if let Stop::Breakpoint(id) = stop {
            self.breakpoints.all.retain(|point| !(point.is_temporary && point.id == id));
        }
        self.arrive(stop)
    }

    /// Runs to the end and comes back, so that every finding and the whole timeline are known.
    /// Returns false if it was interrupted; another call goes on from where it got to.
    pub fn survey(&mut self, pace: &mut Pace) -> bool {
        self.horizon().1.is_some() || self.history.excursion(|h| h.seek(u64::MAX, pace)).is_ok()
    }

    /// Continues to a breakpoint, a watchpoint or a finding, or else to the end or the start.
    pub fn resume(&mut self, way: Direction, pace: &mut Pace) -> Stop {
        self.depart();
        let hit = match way {
            Direction::Forward => self.next_hit(pace),
            Direction::Backward => self.previous_hit(pace),
        };
        match hit {
            Ok(hit) => {
                self.focus = hit.thread;
                self.travel(hit.step, hit.stop, pace)
            }
            Err(Interrupted) => self.arrive(Stop::Interrupted),
        }
    }

    fn next_hit(&mut self, pace: &mut Pace) -> Result<Hit, Interrupted> {
        // An interruption comes before its step has been looked at.
        let is_unseen = matches!(self.stop, Stop::Start | Stop::Interrupted);
        let from = self.step_number() + u64::from(!is_unseen);
        let programs = (&self.programs[..], self.setup.launches[0].id);
        let mut sentry =
            Sentry::new(&self.breakpoints, programs, self.focus, Direction::Forward, from);
        let history = &mut self.history;
        loop {
            let played = history.play(history.step() + SPACING, &mut sentry, pace);
            let findings =
                finding_hits(&history.witness.findings, self.stops_at_findings, self.focus);
            let findings = findings.filter(|hit| (from..=history.step()).contains(&hit.step));
            if let Some(hit) = sentry.hit.take().into_iter().chain(findings).min_by_key(|h| h.step)
            {
                return Ok(hit);
            }
            played?;
            if history.ending().is_some() {
                return Ok(Hit { step: history.step(), thread: self.focus, stop: Stop::Arrived });
            }
        }
    }

    fn previous_hit(&mut self, pace: &mut Pace) -> Result<Hit, Interrupted> {
        let now = self.step_number();
        let findings = finding_hits(self.findings(), self.stops_at_findings, self.focus);
        let start = Hit { step: 0, thread: self.focus, stop: Stop::Start };
        let last = findings.filter(|hit| hit.step < now).min_by_key(|hit| now - hit.step);
        let last = last.unwrap_or(start);
        let programs = (&self.programs[..], self.setup.launches[0].id);
        let mut sentry =
            Sentry::new(&self.breakpoints, programs, self.focus, Direction::Backward, 0);
        if !sentry.is_idle() {
            self.history.probe_back(last.step, now, &mut sentry, pace)?;
        }
        Ok(sentry.hit.unwrap_or(last))
    }

    /// Goes back to the store, or the issue of the copy, that left the present value in some memory.
    pub fn go_to_writer(&mut self, span: Span, pace: &mut Pace) -> Result<Stop> {
        let mut probe = Writers { span, found: None };
        let (floor, now) = (self.first_step_of(span.store), self.step_number());
        self.history.probe_back(floor, now, &mut probe, pace)?;
        let touch = probe.found.ok_or_else(|| {
            Error::new(format!("no thread has written `{}` so far", self.name_of(span)))
        })?;
        self.depart();
        self.focus = touch.thread;
        Ok(self.travel(touch.issued.unwrap_or(touch.at.step), Stop::Writer(touch), pace))
    }

    /// Nothing touches the memory before this step.
    pub(super) fn first_step_of(&self, store: Store) -> u64 {
        let (launch, chronicle) = (self.launch_index(), &self.history.witness.chronicle);
        let start = chronicle.steps_of(launch).start;
        let block = match store {
            Store::Allocation(_) => return 0,
            Store::Shared { .. } if self.launch().cluster.volume() > 1 => return start,
            Store::Shared { block, .. } => block,
            Store::Local { thread, .. } => thread.block,
        };
        chronicle.nearest(launch, block, start, Direction::Forward).unwrap_or(start)
    }

    /// Goes to a site of one of [`Self::findings`], such as either access of a race.
    pub fn go_to_finding(&mut self, index: usize, site: usize, pace: &mut Pace) -> Result<Stop> {
        let known = self.finding(index)?.clone();
        // A wrong result is no one thread's doing.
        if known.finding.sites.is_empty() && site == 0 {
            self.depart();
            return Ok(self.travel(known.step, Stop::Finding { index, site }, pace));
        }
        let Some(thread) = known.finding.sites.get(site).map(|site| site.id) else {
            let (number, count) = (index + 1, known.finding.sites.len());
            return Err(Error::new(format!(
                "finding {number} has no place {}; it has {count}",
                site + 1
            )));
        };
        let step = self.locate(&known, site, pace)?;
        self.depart();
        self.focus = thread;
        Ok(self.travel(step, Stop::Finding { index, site }, pace))
    }

    pub(super) fn finding(&self, index: usize) -> Result<&KnownFinding> {
        self.findings().get(index).ok_or_else(|| {
            Error::new(format!("there is no finding {}", index.wrapping_add(1)))
                .with_help("`info findings` lists them")
        })
    }

    /// The step of a site. Checkers keep none for a race's first access, so a replay finds it.
    pub(super) fn locate(
        &mut self,
        known: &KnownFinding,
        at: usize,
        pace: &mut Pace,
    ) -> Result<u64> {
        let (finding, site) = (&known.finding, &known.finding.sites[at]);
        if let Some(step) = site.step {
            return Ok(step);
        }
        let Some(later) = finding.sites.iter().find(|site| site.step == Some(known.step)) else {
            return Ok(known.step);
        };
        if finding.kind == Kind::DataRace
            && let Some(touch) = self.history.touch_at(known.step, later.id, pace)?
        {
            let (span, thread, pc) = (Some(touch.span), Some(site.id), Some(site.pc));
            let mut probe = Accesses { span, thread, pc, ..Accesses::default() };
            let floor = self.history.witness.chronicle.steps_of(finding.launch).start;
            self.history.probe_back(floor, known.step + 1, &mut probe, pace)?;
            if let Some(earlier) = probe.found {
                return Ok(earlier.at.step);
            }
        }
        let is_site = &mut |footstep: &Footstep| footstep.pc == site.pc && footstep.is_by(site.id);
        let block = (finding.launch, site.id.block);
        let found = self.history.search(block, known.step, Direction::Backward, pace, is_site)?;
        Ok(found.map_or(known.step, |footstep| footstep.at.step))
    }

    /// Goes to a step and puts a thread in focus, as for a mark of the timeline or a line of printf.
    pub fn go_to_thread(&mut self, step: u64, thread: ThreadId, pace: &mut Pace) -> Stop {
        self.depart();
        self.focus = thread;
        self.travel(step, Stop::Arrived, pace)
    }

    /// Goes to the first instruction that a warp of the focused block runs from `time` on, as the
    /// timeline counts it, or else to its last.
    pub fn go_to_time(&mut self, warp: u32, time: u64, pace: &mut Pace) -> Result<Stop> {
        let (launch, block) = (self.launch_index(), self.focus.block);
        let chronicle = &self.history.witness.chronicle;
        let record = chronicle.block(launch, block).and_then(|b| b.warps.get(warp as usize));
        let waits = record.into_iter().flat_map(|record| &record.waits);
        let from = waits.map(|wait| wait.from).rfind(|from| from.time <= time);
        let from = from.map_or(chronicle.steps_of(launch).start, |from| from.step);
        let mut latest = None;
        self.history.search((launch, block), from, Direction::Forward, pace, &mut |footstep| {
            latest = (footstep.warp == warp).then_some(*footstep).or(latest);
            footstep.warp == warp && footstep.at.time >= time
        })?;
        let footstep = latest.ok_or_else(|| Error::new(format!("warp {warp} never runs")))?;
        let own = self.focus.lane();
        let lane = if footstep.lanes.has(own) { own } else { footstep.lanes.first() };
        Ok(self.go_to_thread(footstep.at.step, ThreadId::new(block, warp, lane), pace))
    }
}

/// Errors and warnings, each at its latest site. Consequences are passed over.
fn finding_hits(
    findings: &[KnownFinding],
    are_wanted: bool,
    focus: ThreadId,
) -> impl Iterator<Item = Hit> {
    let is_grave =
        |known: &KnownFinding| known.finding.severity > Severity::Note && known.cause.is_none();
    let grave = findings.iter().enumerate().filter(move |(_, known)| are_wanted && is_grave(known));
    grave.map(move |(index, known)| {
        let site = known.latest_site();
        let thread = known.finding.sites.get(site).map_or(focus, |site| site.id);
        Hit { step: known.step, thread, stop: Stop::Finding { index, site } }
    })
}
