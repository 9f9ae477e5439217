//! Adds instructions to a build's PTX, runs it, and judges whether they mend a race and do no harm.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::distance_of;
use super::places::Point;
use super::{Insertion, Remedy};
use crate::check::finding::{Finding, Kind};
use crate::check::{self, Checkers};
use crate::error::Result;
use crate::explain::problems::{has_read, is_serious};
use crate::explain::{Config, Survey, Target, members, results};
use crate::geometry::ThreadId;
use crate::launch::Setup;
use crate::machine::event::{Actor, Arrival, Rendezvous};
use crate::machine::{Both, Observer, Status};
use crate::program::Program;
use crate::ptx::{self, Source};
use crate::runner::{self, Outcome};

/// How many schedules a fix must pass.
pub const SCHEDULES: usize = 20;

pub struct Bench<'a> {
    pub target: &'a Target,
    survey: &'a Survey,
    index: usize,
    /// The errors and warnings of the build as it is.
    known: Vec<&'a Finding>,
    /// The fixes so far, on top of which later ones are tried.
    kept: Vec<Insertion>,
    /// Whether one of them only settles which of two stores is last, which may not be what is meant.
    picks_a_winner: bool,
}

struct Patched {
    setup: Setup,
    /// Where the barriers that are on trial stand in the new text.
    barriers: FxHashSet<Point>,
}

fn serious(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    runner::flatten(findings).into_iter().map(|(finding, _)| finding).filter(|f| is_serious(f))
}

/// Races on one variable are one matter, since a barrier may only move one to other lines.
fn is_same_matter(one: &Finding, other: &Finding) -> bool {
    (one.kind, &one.kernel, one.variable()) == (other.kind, &other.kernel, other.variable())
        && (one.kind == Kind::DataRace || one.lines() == other.lines())
}

impl<'a> Bench<'a> {
    pub fn new(survey: &'a Survey, index: usize) -> Self {
        let known = survey.trials_of(index).flat_map(|trial| serious(&trial.outcome.findings));
        Self {
            target: &survey.targets[index],
            survey,
            index,
            known: known.collect(),
            kept: Vec::new(),
            picks_a_winner: false,
        }
    }

    pub fn steps(&self) -> u64 {
        self.survey.steps(self.index)
    }

    pub fn has_races(&self) -> bool {
        self.known.iter().any(|finding| distance_of(finding).is_some())
    }

    /// The problems' races as this build has them.
    pub fn races_of(&self, problems: &[Finding]) -> Vec<&'a Finding> {
        let is_its = |race: &&Finding| {
            problems.iter().flat_map(members).any(|member| is_same_matter(member, race))
        };
        self.known
            .iter()
            .copied()
            .filter(|known| distance_of(known).is_some())
            .filter(is_its)
            .collect()
    }

    pub fn has_mended(&self, races: &[&Finding]) -> bool {
        !self.kept.is_empty() && self.check(&[], races)
    }

    pub fn keep(&mut self, insertions: &[Insertion], races: &[&Finding]) {
        self.kept.extend_from_slice(insertions);
        self.picks_a_winner |= !races.iter().any(|race| has_read(race));
    }

    /// How many of the races one run has left. `None` if the insertions do harm.
    pub fn screen(&self, insertions: &[Insertion], races: &[&Finding]) -> Option<usize> {
        self.races_left(&self.patch(insertions).ok()?, Config::fast(self.index), races)
            .map(|left| left.0)
    }

    /// Whether no schedule has any of the races, and the threads that raced come to the barriers.
    /// A barrier that the others skip by exiting does not diverge, but nobody would call it a fix.
    pub fn check(&self, insertions: &[Insertion], races: &[&Finding]) -> bool {
        let Ok(patched) = self.patch(insertions) else { return false };
        let run = |config| self.races_left(&patched, config, races).filter(|left| left.0 == 0);
        let runs: Option<Vec<_>> = self.configs().into_par_iter().map(run).collect();
        let has_come =
            |thread: &ThreadId| runs.iter().flatten().any(|(_, came)| came.contains(thread));
        let mut racers = races.iter().flat_map(|race| &race.sites).map(|site| &site.id);
        runs.is_some() && (patched.barriers.is_empty() || racers.all(has_come))
    }

    /// What the kernel gives with the fixes that were kept, if that is one thing and has no race.
    pub fn into_outputs(self) -> Option<(Setup, Outcome)> {
        let setup =
            self.patch(&[]).ok().filter(|_| !self.kept.is_empty() && !self.picks_a_winner)?.setup;
        let run = |config: Config| runner::run(&setup, &config.options(self.step_limit()));
        let is_sound = |outcome: &Outcome| {
            outcome.status == Ok(Status::Completed)
                && serious(&outcome.findings).all(|finding| finding.kind != Kind::DataRace)
        };
        let first = Some(run(Config::fast(self.index))).filter(is_sound)?;
        let agrees = |config| {
            let other = run(config);
            is_sound(&other) && results::agree((&setup, &first), (&setup, &other))
        };
        self.configs().into_par_iter().skip(1).all(agrees).then_some((setup, first))
    }

    fn configs(&self) -> Vec<Config> {
        Config::schedules(self.index).take(SCHEDULES).collect()
    }

    fn step_limit(&self) -> u64 {
        self.survey.step_limit(self.index)
    }

    /// With the threads that came to a new barrier.
    fn races_left(
        &self,
        patched: &Patched,
        config: Config,
        races: &[&Finding],
    ) -> Option<(usize, FxHashSet<ThreadId>)> {
        let mut checkers = Checkers::new(check::Options::default());
        let mut roll = Roll { barriers: &patched.barriers, came: FxHashSet::default() };
        let mut run = config.options(self.step_limit()).start(&patched.setup);
        run.finish(&mut Both(&mut checkers, &mut roll))
            .ok()
            .filter(|&end| end == Status::Completed)?;
        let mut findings = checkers.findings();
        patched.setup.guesses.qualify(&mut findings);
        let is_among = |all: &[&Finding], one: &Finding| all.iter().any(|o| is_same_matter(one, o));
        let left = serious(&findings).filter(|finding| is_among(races, finding)).count();
        let is_harmless = serious(&findings).all(|finding| is_among(&self.known, finding));
        is_harmless.then_some((left, roll.came))
    }

    /// Each instruction goes on the line of its neighbour, so that all lines keep their numbers.
    fn patch(&self, insertions: &[Insertion]) -> Result<Patched> {
        let all = (self.kept.iter().map(|kept| (kept, false)))
            .chain(insertions.iter().map(|new| (new, true)));
        let mut edits: Vec<(Point, Remedy, bool)> = all
            .flat_map(|(one, is_new)| {
                one.place.points.iter().map(move |&at| (at, one.remedy, is_new))
            })
            .collect();
        edits.sort_by_key(|&(at, ..)| at);
        let (mut modules, mut barriers) =
            (self.target.program.modules().to_vec(), FxHashSet::default());
        for edits in edits.chunk_by(|one, other| one.0.module == other.0.module) {
            let module = edits[0].0.module;
            let old = &modules[module].source;
            let (mut text, mut copied) = (String::new(), 0);
            for &(at, remedy, is_new) in edits {
                text += &old.text()[copied..at.offset as usize];
                copied = at.offset as usize;
                if is_new && remedy != Remedy::Fence {
                    barriers.insert(Point { module, offset: text.len() as u32 });
                }
                text += remedy.ptx();
            }
            text += &old.text()[copied..];
            let mut source = Source::new(&old.name, text).starting_at_line(old.first_line());
            source.home.clone_from(&old.home);
            modules[module] = ptx::parse(source)?;
        }
        let arch = Some(self.target.setup.arch);
        Ok(Patched {
            setup: Setup::new(&Program::link(modules)?, &self.target.plan, arch)?,
            barriers,
        })
    }
}

/// Takes down the threads that come to some barriers.
struct Roll<'a> {
    barriers: &'a FxHashSet<Point>,
    came: FxHashSet<ThreadId>,
}

impl Roll<'_> {
    fn note(&mut self, by: &Actor, lanes: impl Iterator<Item = usize>) {
        let kernel = &by.launch.kernel;
        let at = Point {
            module: kernel.function_of(by.pc).module,
            offset: kernel.info(by.pc).span.start,
        };
        if self.barriers.contains(&at) {
            self.came.extend(lanes.map(|lane| by.thread(lane)));
        }
    }
}

impl Observer for Roll<'_> {
    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.note(by, arrival.at.lanes.iter());
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.note(by, rendezvous.present.iter());
    }
}
