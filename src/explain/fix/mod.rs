//! Looks for barriers and fences that mend a race, and checks them by running the mended code.
//!
//! `places` finds where a statement could be added to the source, `bench` adds it to the PTX and
//! judges the runs, and this file chooses what to try.

mod bench;
mod places;
mod statement;

use std::ops::ControlFlow;

use rayon::prelude::*;
use serde::Serialize;

use self::bench::Bench;
pub use self::bench::SCHEDULES;
pub use self::places::{Edge, Place};
use self::places::{Level, Places};
use super::{Survey, race_of};
use crate::check::finding::{Detail, Finding};
use crate::check::race::{Cause, Distance, Flaw, Hazard, Race};
use crate::diff::Side;
use crate::launch::Setup;
use crate::runner::Outcome;
use crate::sources::Sources;

/// How many of the nearest places are tried alone, and how many of those together.
const MOST_PLACES: usize = 24;
const MOST_COMBINED: usize = 12;
const MOST_INSERTIONS: usize = 4;
/// The warp instructions that one round of the search may take, which cuts it short in long runs.
const STEPS_PER_ROUND: u64 = 50_000_000;
const FEWEST_PER_ROUND: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    WarpBarrier,
    BlockBarrier,
    Fence,
}

#[derive(Clone, Debug)]
pub struct Insertion {
    pub remedy: Remedy,
    pub place: Place,
}

pub enum Repair {
    /// Checked together with the repairs of the problems before it.
    Checked { insertions: Vec<Insertion>, build: Side },
    /// Those repairs remove this problem too.
    Included,
    /// The remedy was tried at this many places, and helped at none.
    Failed { remedy: Remedy, places: usize },
    /// No barrier or fence could help.
    NotTried,
}

pub struct Repairs {
    /// One for each problem.
    pub each: Vec<Repair>,
    /// What the mended kernel gives, if it has no race left and gives the same on every schedule.
    pub outputs: Option<(Setup, Outcome)>,
}

impl Remedy {
    pub fn cuda(self) -> &'static str {
        match self {
            Self::WarpBarrier => "__syncwarp()",
            Self::BlockBarrier => "__syncthreads()",
            Self::Fence => "__threadfence()",
        }
    }

    pub fn ptx(self) -> &'static str {
        match self {
            Self::WarpBarrier => "bar.warp.sync -1;",
            Self::BlockBarrier => "bar.sync 0;",
            Self::Fence => "membar.gl;",
        }
    }

    /// Those that could order the races, the cheapest first.
    fn for_races(races: &[&Finding]) -> Vec<Self> {
        let mut remedies = match races.iter().filter_map(|race| distance_of(race)).max() {
            Some(Distance::Lanes) => vec![Self::WarpBarrier, Self::BlockBarrier],
            Some(Distance::Warps) => vec![Self::BlockBarrier],
            Some(Distance::Blocks) | None => Vec::new(),
        };
        let has_flag = |race: &Race| {
            matches!(race.cause, Cause::NoRelease | Cause::NoAcquire | Cause::FenceScopeTooNarrow)
        };
        remedies.extend(
            races.iter().filter_map(|race| race_of(race)).any(has_flag).then_some(Self::Fence),
        );
        remedies
    }
}

/// How far apart the threads of a race are, unless it is one that no barrier or fence could mend.
fn distance_of(finding: &Finding) -> Option<Distance> {
    match &finding.detail {
        Detail::Race(race) => Some(race.distance),
        // The whole block uses what an asynchronous copy fills.
        Detail::Hazard(Hazard { flaw: Flaw::IssuedEarly | Flaw::WaitedElsewhere, .. }) => {
            Some(Distance::Warps)
        }
        _ => None,
    }
}

impl Repairs {
    pub fn search(survey: &Survey, problems: &[Finding], sources: &Sources) -> Self {
        // The debug build keeps the source's order, so a place in it is a place in the source.
        let mut benches = survey.homes().rev().map(|target| Bench::new(survey, target));
        let mut bench = benches.find(Bench::has_races);
        let mut each = Vec::new();
        for (at, problem) in problems.iter().enumerate() {
            each.push(match (&mut bench, distance_of(problem)) {
                (Some(bench), Some(_)) => repair(bench, &problems[at..], sources),
                _ => Repair::NotTried,
            });
        }
        // What the optimiser made of a race stays wrong, whatever barriers are added afterwards.
        let faithful = bench.filter(|bench| bench.target.build == Side::Debug);
        Self { each, outputs: faithful.and_then(Bench::into_outputs) }
    }
}

/// For the first of `problems`. One place that mends the later ones too is best.
fn repair(bench: &mut Bench, problems: &[Finding], sources: &Sources) -> Repair {
    let races = bench.races_of(&problems[..1]);
    if races.is_empty() {
        return Repair::NotTried;
    } else if bench.has_mended(&races) {
        return Repair::Included;
    }
    let all = bench.races_of(problems);
    let is_scratch = race_of(&problems[0]).is_some_and(|race| race.cause == Cause::SharedScratch);
    // Barriers around every access would silence shared work space too, but it needs more memory.
    let most = if is_scratch { 2 } else { MOST_INSERTIONS };
    // The optimiser's lines may be too muddled to name a place by. Between lanes, though, it has
    // often built the race into the code, which a barrier in the PTX would only silence.
    let is_between_warps = distance_of(&problems[0]) > Some(Distance::Lanes);
    let tries_ptx = bench.target.build == Side::Optimised && is_between_warps && !is_scratch;
    let goals = [
        (all.len() > races.len()).then_some((&all, Level::Source, 1)),
        Some((&races, Level::Source, most)),
        tries_ptx.then_some((&races, Level::Ptx, most)),
    ];
    let mut failure = Repair::NotTried;
    for (races, level, most) in goals.into_iter().flatten() {
        let kernel = &bench.target.setup.launches[races[0].launch].kernel;
        let places = Places::new(kernel, bench.target.build, level, races, sources);
        let mut nearest = places.nearest_first();
        nearest.truncate(MOST_PLACES);
        let splits = if most == MOST_INSERTIONS { places.splits() } else { Vec::new() };
        for remedy in Remedy::for_races(races) {
            let search = Search { bench, races, remedy };
            if let ControlFlow::Break(insertions) = search.run(&nearest, &splits, most) {
                bench.keep(&insertions, races);
                return Repair::Checked { insertions, build: bench.target.build };
            } else if !nearest.is_empty() && most > 1 {
                failure = Repair::Failed { remedy, places: nearest.len().min(search.room()) };
            }
        }
    }
    failure
}

struct Search<'a, 'b> {
    bench: &'a Bench<'b>,
    races: &'a [&'a Finding],
    remedy: Remedy,
}

type Attempt<'a> = Vec<&'a Place>;

impl Search<'_, '_> {
    /// Single places, then statements split in two, then pairs, and then one more place at a time
    /// for as long as that helps.
    fn run(
        &self,
        places: &[Place],
        splits: &[Vec<Place>],
        most: usize,
    ) -> ControlFlow<Vec<Insertion>> {
        let singles = self.round(places.iter().map(|place| vec![place]).collect())?;
        self.round(splits.iter().map(|split| split.iter().collect()).collect())?;
        let combined = if most > 1 { MOST_COMBINED } else { 0 };
        let harmless: Vec<&Place> =
            singles.iter().take(combined).map(|(attempt, _)| attempt[0]).collect();
        let pairs = (0..harmless.len()).flat_map(|far| (0..far).map(move |near| [near, far]));
        let mut results =
            self.round(pairs.map(|pair| pair.map(|at| harmless[at]).into()).collect())?;
        let mut fewest = usize::MAX;
        while let Some((best, left)) = results.into_iter().min_by_key(|&(_, left)| left)
            && left < fewest
            && best.len() < most
        {
            fewest = left;
            let others = harmless.iter().filter(|place| !best.contains(place));
            results = self.round(others.map(|&place| [&best[..], &[place]].concat()).collect())?;
        }
        ControlFlow::Continue(())
    }

    fn room(&self) -> usize {
        ((STEPS_PER_ROUND / self.bench.steps().max(1)) as usize).max(FEWEST_PER_ROUND)
    }

    /// Breaks with the first attempt that passes the check. Otherwise gives those that do no harm,
    /// each with how many races it leaves.
    fn round<'p>(
        &self,
        mut attempts: Vec<Attempt<'p>>,
    ) -> ControlFlow<Vec<Insertion>, Vec<(Attempt<'p>, usize)>> {
        attempts.truncate(self.room());
        let mut harmless = Vec::new();
        for batch in attempts.chunks(rayon::current_num_threads()) {
            let screen =
                |attempt: &Attempt| self.bench.screen(&self.insertions(attempt), self.races);
            for (attempt, left) in
                batch.iter().zip(batch.par_iter().map(screen).collect::<Vec<_>>())
            {
                let insertions = self.insertions(attempt);
                if left == Some(0) && self.bench.check(&insertions, self.races) {
                    return ControlFlow::Break(insertions);
                }
                harmless.extend(left.map(|left| (attempt.clone(), left)));
            }
        }
        ControlFlow::Continue(harmless)
    }

    fn insertions(&self, attempt: &Attempt) -> Vec<Insertion> {
        let insertion = |&place: &&Place| Insertion { remedy: self.remedy, place: place.clone() };
        let mut insertions: Vec<Insertion> = attempt.iter().map(insertion).collect();
        insertions.sort_by_key(|insertion| (insertion.place.line.clone(), insertion.place.edge));
        insertions
    }
}
