//! Deletes each barrier and fence of the correct programs, one at a time. The race checker must
//! report the mutant, unless the slow detector finds no race in it either.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::oracle::Oracle;
use super::{program, run};
use crate::check::finding::Severity;
use crate::check::race::Races;
use crate::launch::{Plan, Setup};
use crate::machine::Status;
use crate::schedule::{Options, Run};
use crate::tests::repository::folders_in;

/// `bar.red` is left alone, since its result is needed.
const OPCODES: [&str; 9] = [
    "bar.sync",
    "bar.arrive",
    "bar.warp.sync",
    "bar.cta.sync",
    "barrier.sync",
    "barrier.arrive",
    "barrier.cta.sync",
    "membar.",
    "fence.",
];

#[derive(Debug, PartialEq)]
enum Fate {
    Reported,
    RaceFree,
    Missed(String),
}

/// The builds of a case that have no bug.
fn correct_builds(case: &Path) -> Vec<PathBuf> {
    let expect: toml::Table =
        fs::read_to_string(case.join("expect.toml")).unwrap().parse().unwrap();
    let variants = expect["variants"].as_array().unwrap().iter().filter_map(toml::Value::as_str);
    variants
        .filter(|variant| variant.starts_with("fixed-") || !expect.contains_key("kind"))
        .map(|variant| case.join(format!("{variant}.ptx")))
        .collect()
}

/// Each mutant with the line that it lacks an instruction on.
fn mutants(ptx: &str) -> impl Iterator<Item = (usize, String)> {
    let starts = OPCODES.iter().flat_map(|opcode| ptx.match_indices(opcode)).map(|(at, _)| at);
    starts.filter_map(|start| {
        let line_start = ptx[..start].rfind('\n')? + 1;
        let before = ptx[line_start..start].trim();
        let end = start + ptx[start..].find(';')? + 1;
        (before.is_empty() || before.starts_with('@') && !before.contains(' '))
            .then(|| (ptx[..start].lines().count(), [&ptx[..line_start], &ptx[end..]].concat()))
    })
}

fn is_reported(races: &Races) -> bool {
    races.findings().iter().any(|finding| finding.severity > Severity::Note)
}

/// `None` for a build that uses what cannot run.
fn fates(build: &Path) -> Option<Vec<Fate>> {
    let ptx = fs::read_to_string(build).unwrap();
    if mutants(&ptx).next().is_none() {
        return Some(Vec::new());
    }
    let plan = Plan::read(&build.with_file_name("launch.toml")).unwrap();
    let setup = Setup::new(&program(&ptx), &plan, None).ok()?;
    let mut original = Run::new(setup.device, setup.launches, Options::default());
    let mut races = Races::new(false);
    assert_eq!(original.finish(&mut races).ok()?, Status::Completed, "{build:?}");
    assert!(!is_reported(&races), "{build:?} has a race as it is");

    // A mutant may loop for ever on the data that it races for.
    let max_steps = Some(2 * original.stats().warp_instructions + 10_000);
    let options = || Options { max_steps, ..Options::default() };
    let fate = |(line, mutant): (usize, String)| {
        let setup = Setup::new(&program(&mutant), &plan, None).unwrap();
        let (mut races, mut oracle) = (Races::new(false), Oracle::default());
        run(&setup, options(), &mut races);
        if is_reported(&races) {
            return Fate::Reported;
        }
        run(&setup, options(), &mut oracle);
        match oracle.races.iter().find(|race| !race.same_value) {
            Some(race) => Fate::Missed(format!("{build:?} without line {line}: {race:?}")),
            None => Fate::RaceFree,
        }
    };
    Some(mutants(&ptx).map(fate).collect())
}

#[test]
fn deleting_a_barrier_or_fence_is_reported_or_harmless() {
    let cases = match std::env::var("MUTATE") {
        Ok(folder) => folders_in(&folder),
        Err(_) => [folders_in("tests/cases"), folders_in("ptx-samples")].concat(),
    };
    let builds = Vec::from_iter(cases.iter().flat_map(|case| correct_builds(case)));
    let by_build: Vec<_> = builds.par_iter().map(|build| fates(build)).collect();
    let cannot_run = by_build.iter().filter(|fates| fates.is_none()).count();
    let fates = Vec::from_iter(by_build.into_iter().flatten().flatten());
    let count = |wanted: Fate| fates.iter().filter(|&fate| *fate == wanted).count();
    let (reported, race_free) = (count(Fate::Reported), count(Fate::RaceFree));
    println!(
        "{} builds ({cannot_run} cannot run), {} mutants: {reported} reported, {race_free} race-free",
        builds.len(),
        fates.len()
    );
    let missed = Vec::from_iter(fates.iter().filter(|fate| matches!(fate, Fate::Missed(_))));
    assert!(reported > 0 && missed.is_empty(), "{missed:#?}");
}
