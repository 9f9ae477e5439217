//! The race checker and the slow detector agree on random kernels.

use std::collections::BTreeSet;

use clap::ValueEnum;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::generate::{self, BLOCKS, BYTES, THREADS};
use super::oracle::{Lines, Oracle, lines};
use super::{plan, program, run};
use crate::check::finding::{Detail, Finding};
use crate::check::race::Races;
use crate::launch::Setup;
use crate::machine::Status;
use crate::schedule::{Options, Schedule};

fn setup(ptx: &str, cluster: u32) -> Setup {
    let plan = plan(format!(
        "buffers.memory = {{ type = 'u8', len = {BYTES}, fill = 0 }}\n\
         buffers.counts = {{ type = 'u8', len = {BYTES}, fill = 0 }}\n\
         buffers.sums = {{ type = 'u32', len = {} }}\n\
         [[launch]]\n\
         grid = {BLOCKS}\nblock = {THREADS}\ncluster = {cluster}\nargs = ['memory', 'counts', 'sums']",
        BLOCKS * THREADS
    ));
    Setup::new(&program(ptx), &plan, None).unwrap_or_else(|error| panic!("{error}"))
}

fn lines_of<'a>(findings: impl Iterator<Item = &'a Finding>) -> BTreeSet<Lines> {
    findings.map(|race| lines(race.sites[0].place.ptx_line, race.sites[1].place.ptx_line)).collect()
}

fn is_of_equal_stores(finding: &Finding) -> bool {
    matches!(&finding.detail, Detail::Race(race) if race.same_value)
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        cases: std::env::var("PROPTEST_CASES").map_or(200, |cases| cases.parse().unwrap()),
        ..Config::default()
    })]

    /// Each reported pair of lines races. Each race is reported, at worst with a later access that
    /// the earlier one is ordered before. Stores that differ are not taken for equal.
    #[test]
    fn the_checker_agrees_with_the_slow_detector(
        ptx in generate::kernel(),
        cluster in select(&[1, 1, 2][..]),
        schedule in select(Schedule::value_variants()),
        seed: u64,
        sweeps: bool,
    ) {
        let options = Options { schedule, seed, ..Options::default() };
        let setup = setup(&ptx, cluster);
        let mut races = if sweeps { Races::new(false).sweeping_eagerly() } else { Races::new(false) };
        let mut oracle = Oracle::default();
        prop_assert_eq!(run(&setup, options, &mut races), Status::Completed);
        run(&setup, options, &mut oracle);

        let findings = races.findings();
        let reported = lines_of(findings.iter());
        let grave = lines_of(findings.iter().filter(|finding| !is_of_equal_stores(finding)));
        let real = oracle.races.iter().map(|race| lines(race.earlier, race.later)).collect();
        let invented = Vec::from_iter(reported.difference(&real));
        prop_assert!(invented.is_empty(), "false races {invented:?} in\n{ptx}");
        for race in &oracle.races {
            let mut stand_ins = race.successors.iter().chain([&race.earlier]);
            let is_reported = stand_ins.any(|&line| reported.contains(&lines(line, race.later)));
            prop_assert!(is_reported, "missed {race:?} in\n{ptx}");
            let is_excused = !grave.contains(&lines(race.earlier, race.later));
            let may_be = race.same_value || !race.successors.is_empty();
            prop_assert!(may_be || !is_excused, "excused {race:?} in\n{ptx}");
        }
    }
}
