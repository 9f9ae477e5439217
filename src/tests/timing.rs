//! The clock of the timed schedule, watched from inside.

use std::collections::HashMap;

use crate::launch::{Overrides, Setup};
use crate::machine::event::{Actor, Interests};
use crate::machine::{Observer, Status};
use crate::runner::{Job, Options};
use crate::schedule::{Run, Schedule};
use crate::tests::repository::root;

/// Notes the cycle of every instruction, by launch, block and warp.
#[derive(Default)]
struct Timeline {
    is_watching: bool,
    cycles: HashMap<(u64, u32, u32), Vec<u64>>,
}

impl Observer for Timeline {
    fn interests(&self) -> Interests {
        Interests { instructions: self.is_watching, ..Interests::default() }
    }

    fn instruction(&mut self, by: &Actor, _: &crate::lanes::Registers) {
        let warp = (by.launch.id, by.block.id.0, by.warp);
        self.cycles.entry(warp).or_default().push(by.cycle.unwrap());
    }
}

fn start(launch_file: &str) -> (Setup, Run) {
    let inputs = [root().join("tests/timing").join(launch_file)];
    let job = Job::load(&inputs, None, &Overrides::default(), None).unwrap();
    let setup = Setup::new(&job.program, &job.plan, None).unwrap();
    let run = Options { schedule: Schedule::Timed, ..Options::default() }.start(&setup);
    (setup, run)
}

#[test]
fn a_run_is_the_same_however_it_is_cut_cloned_or_watched() {
    assert_same_however_cut("tickets.toml");
}

#[test]
fn a_large_grid_is_the_same_however_it_is_cut_cloned_or_watched() {
    assert_same_however_cut("large.toml");
}

fn assert_same_however_cut(launch_file: &str) {
    let (setup, start) = start(launch_file);
    let end = |steps, is_watching| {
        let (mut run, mut timeline) =
            (start.clone(), Timeline { is_watching, ..Timeline::default() });
        while run.advance(steps, &mut timeline).unwrap().is_none() {
            if run.stats().warp_instructions % 500 < 3 {
                run = run.clone();
            }
        }
        let data = setup.buffer("data").unwrap().read(&run.device.memory);
        (data.elements().collect::<Vec<_>>(), run.stats())
    };
    let whole = end(u64::MAX, false);
    for (steps, is_watching) in [(1, false), (7, false), (u64::MAX, true)] {
        assert!(end(steps, is_watching) == whole, "{steps} steps at a time");
    }
}

#[test]
fn the_clock_never_goes_back_in_a_warp_and_carries_on_across_launches() {
    let (setup, mut run) = start("tickets.toml");
    let mut timeline = Timeline { is_watching: true, ..Timeline::default() };
    assert_eq!(run.finish(&mut timeline).unwrap(), Status::Completed);
    assert!(timeline.cycles.values().all(|cycles| cycles.is_sorted()));
    let cycles_of = |launch: usize| {
        let id = setup.launches[launch].id;
        timeline.cycles.iter().filter(move |(warp, _)| warp.0 == id).flat_map(|(_, cycles)| cycles)
    };
    assert!(cycles_of(0).max() < cycles_of(1).min());
    assert_eq!(cycles_of(1).max().copied(), run.cycle());
}
