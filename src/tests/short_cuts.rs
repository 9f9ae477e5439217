//! The interpreter's short cuts, against the path that takes one instruction at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::check::Checkers;
use crate::launch::{Overrides, Setup};
use crate::machine::event::Interests;
use crate::machine::{Both, Observer};
use crate::runner::{Job, Options};
use crate::schedule::{Run, Schedule};
use crate::tests::repository::matching;

/// Enough for several blocks of a large grid, so that habits form.
const MOST_STEPS: u64 = 30_000;
/// Larger modules take long to decode, and are mostly instructions that have no short cut.
const MOST_BYTES: u64 = 64 << 10;

pub fn fingerprint(run: &Run) -> u64 {
    let mut hasher = DefaultHasher::new();
    format!("{:?} {:?}", run.stats(), run.printed()).hash(&mut hasher);
    run.device.memory.allocations().for_each(|(_, memory)| memory.to_vec().hash(&mut hasher));
    for block in run.grid().into_iter().flat_map(|grid| grid.blocks()) {
        format!("{:?}", block.common).hash(&mut hasher);
        for warp in &block.warps {
            (&warp.rows, warp.local.rows()).hash(&mut hasher);
            format!("{:?}", warp.strands().collect::<Vec<_>>()).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Whoever wants to hear of each instruction rules out the short cuts.
pub struct EachInstruction;

impl Observer for EachInstruction {
    fn interests(&self) -> Interests {
        Interests { instructions: true, ..Interests::default() }
    }
}

fn modules(pattern: &str) -> Vec<PathBuf> {
    matching(&format!("{pattern}/*.ptx"))
        .filter(|ptx| ptx.with_file_name("launch.toml").exists())
        .filter(|ptx| ptx.metadata().unwrap().len() < MOST_BYTES)
        .collect()
}

fn assert_same_either_way(module: &Path, schedule: Schedule) {
    let launch = module.with_file_name("launch.toml");
    let job = Job::load(&[module.to_owned()], Some(&launch), &Overrides::default(), None).unwrap();
    let setup = Setup::new(&job.program, &job.plan, None).unwrap();
    let options = Options { schedule, seed: 2, max_steps: Some(MOST_STEPS), ..Options::default() };
    let [mut quick, mut slow] = [(); 2].map(|()| options.start(&setup));
    let [mut quick_checks, mut slow_checks] = [(); 2].map(|()| Checkers::new(Default::default()));
    let place = format!("{} under {schedule}", module.display());
    for steps in [3, 38, 401, 4003, MOST_STEPS] {
        let status = quick.advance(steps, &mut quick_checks);
        let watched = &mut Both(&mut slow_checks, &mut EachInstruction);
        assert_eq!(status, slow.advance(steps, watched), "{place}");
        assert_eq!(fingerprint(&quick), fingerprint(&slow), "{place}, {steps} steps on");
        if status != Ok(None) {
            break;
        }
    }
    assert_eq!(quick_checks.findings(), slow_checks.findings(), "{place}");
}

#[test]
fn samples_and_cases_end_in_the_same_state_with_the_same_findings() {
    let modules = [modules("ptx-samples/*"), modules("tests/cases/*")].concat();
    assert!(modules.len() > 50);
    for module in &modules {
        assert_same_either_way(module, Schedule::Fast);
        assert_same_either_way(module, Schedule::Random);
    }
}

#[test]
fn so_do_the_workloads_that_the_short_cuts_serve_most() {
    let modules = modules("benches/workloads/*");
    assert!(modules.len() >= 16);
    modules.iter().for_each(|module| assert_same_either_way(module, Schedule::Fast));
}
