//! Watches a play of the run for breakpoints and watchpoints, and tests their conditions.

use std::rc::Rc;

use super::breakpoints::Breakpoints;
use super::probe::Probe;
use super::session::Decoded;
use super::value::Scene;
use super::{Breakpoint, Direction, Stop, Touch, Trigger, WatchKind};
use crate::error::Result;
use crate::geometry::ThreadId;
use crate::lanes::LaneMask;
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{Access, Actor};
use crate::machine::{Common, Observer, Warp};
use crate::program::Action;

pub struct Hit {
    pub step: u64,
    pub thread: ThreadId,
    pub stop: Stop,
}

/// Finds the first hit of a play that goes forward, and the last of one that looks backward.
pub struct Sentry<'a> {
    points: Vec<&'a Breakpoint>,
    programs: &'a [Rc<Decoded>],
    first_launch: u64,
    focus: ThreadId,
    way: Direction,
    /// Hits before this step do not count.
    from: u64,
    /// For each point, the lanes of the instruction in hand that meet its condition.
    passed: Vec<Result<LaneMask>>,
    pub hit: Option<Hit>,
}

impl<'a> Sentry<'a> {
    pub fn new(
        breakpoints: &'a Breakpoints,
        (programs, first_launch): (&'a [Rc<Decoded>], u64),
        focus: ThreadId,
        way: Direction,
        from: u64,
    ) -> Self {
        let points: Vec<_> = breakpoints.all.iter().filter(|point| point.is_enabled).collect();
        let passed = vec![Ok(LaneMask::ALL); points.len()];
        Self { points, programs, first_launch, focus, way, from, passed, hit: None }
    }

    pub fn is_idle(&self) -> bool {
        self.points.is_empty()
    }

    fn is_looking(&self, by: &Actor) -> bool {
        by.step >= self.from && (self.way == Direction::Backward || self.hit.is_none())
    }

    /// A condition that cannot be worked out stops them all.
    fn passing(&self, at: usize) -> LaneMask {
        self.passed[at].as_ref().map_or(LaneMask::ALL, |&passed| passed)
    }

    /// The lanes of an access that a point watches for, and the offset that it watches.
    fn watched(&self, at: usize, by: &Actor, access: &Access) -> Option<(LaneMask, u32)> {
        let Trigger::Memory(span, kind) = self.points[at].trigger else { return None };
        let lanes = match kind {
            WatchKind::Write => access.writers,
            WatchKind::Read if access.loaded.is_empty() => return None,
            WatchKind::Read | WatchKind::Access => by.lanes,
        };
        Some((lanes & span.touched_by(by, access), span.offset))
    }

    /// Stays with the focused thread if it is among `lanes`.
    fn note(&mut self, by: &Actor, at: usize, lanes: LaneMask, stop: &dyn Fn(usize) -> Stop) {
        if lanes.is_empty() || !self.is_looking(by) {
            return;
        }
        let own = self.focus.lane();
        let lane = if lanes.has(own) && by.thread(own) == self.focus { own } else { lanes.first() };
        let stop = match &self.passed[at] {
            Ok(_) => stop(lane),
            Err(error) => Stop::BadCondition(self.points[at].id, error.clone()),
        };
        self.hit = Some(Hit { step: by.step, thread: by.thread(lane), stop });
    }
}

impl Observer for Sentry<'_> {
    fn stepping(&mut self, by: &Actor, warp: &Warp, block: &Common) {
        let launch = (by.launch.id - self.first_launch) as usize;
        for at in 0..self.points.len() {
            let point = self.points[at];
            let is_here = point.pcs(launch).contains(&by.pc);
            let may_touch = || {
                let action = &by.launch.kernel.code[by.pc.index()].action;
                matches!(point.trigger, Trigger::Memory(..))
                    && !matches!(action, Action::Compute(_))
            };
            if let Some((_, condition)) = &point.condition
                && (is_here || may_touch())
                && self.is_looking(by)
            {
                let symbols = self.programs[launch].symbols();
                self.passed[at] = by.lanes.iter().try_fold(LaneMask::NONE, |passed, lane| {
                    let holds = Scene::of(by, lane, warp, block, symbols).holds(condition)?;
                    Ok(if holds { passed | LaneMask::only(lane) } else { passed })
                });
            }
            if is_here {
                self.note(by, at, by.lanes & self.passing(at), &|_| Stop::Breakpoint(point.id));
            }
        }
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        for at in 0..self.points.len() {
            let Some((lanes, from)) = self.watched(at, by, access) else { continue };
            let id = self.points[at].id;
            let stop = |lane| Stop::Watchpoint(id, Touch::new(by, access, lane, from));
            self.note(by, at, lanes & self.passing(at), &stop);
        }
    }

    /// The issuer may be anywhere by now, so a condition is that of the lanes which are running.
    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        for access in delivery.accesses() {
            for at in 0..self.points.len() {
                let watched = self.watched(at, by, access).filter(|_| !self.passing(at).is_empty());
                let Some((lanes, from)) = watched else { continue };
                let (id, issued) = (self.points[at].id, delivery.issued);
                let stop = |_| Stop::Watchpoint(id, Touch::delivered(by, issued, access, from));
                self.note(by, at, lanes, &stop);
            }
        }
    }
}

impl Probe for Sentry<'_> {
    fn has_found(&self) -> bool {
        self.hit.is_some()
    }
}
