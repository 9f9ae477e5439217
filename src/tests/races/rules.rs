//! Runs each kernel of `tests/races/rules.cu` as the comments above it say.

use std::fs;

use clap::ValueEnum;

use super::{plan, program, run};
use crate::check::finding::{Detail, Finding};
use crate::check::race::Races;
use crate::launch::Setup;
use crate::machine::Status;
use crate::program::Program;
use crate::schedule::{Options, Schedule};
use crate::tests::repository::root;

fn read(name: &str) -> String {
    fs::read_to_string(root().join("tests/races").join(name)).unwrap()
}

fn findings(
    program: &Program,
    kernel: &str,
    shape: &str,
    arch: &str,
    mut races: Races,
    options: Options,
) -> Vec<Finding> {
    let (grid, block) = shape.split_once(", ").unwrap();
    let plan = plan(format!(
        "buffers.data = {{ type = 'i32', len = 1024, fill = 0 }}\n\
         launch = [{{ kernel = '{kernel}', grid = {grid}, block = {block}, args = ['data'] }}]"
    ));
    let setup = Setup::new(program, &plan, Some(arch.parse().unwrap())).unwrap();

    assert_eq!(run(&setup, options, &mut races), Status::Completed);
    races.findings()
}

fn verdict(findings: &[Finding]) -> String {
    let describe = |finding: &Finding| match &finding.detail {
        Detail::Race(race) => format!("{:?} {:?}", finding.severity, race.cause),
        other => format!("{other:?}"),
    };
    Vec::from_iter(findings.iter().map(describe)).join(", ")
}

#[test]
fn each_kernel_gets_the_verdict_above_it_under_every_schedule() {
    let (source, mut wrong, mut count) = (read("rules.cu"), Vec::new(), 0);
    for build in ["rules-O3.ptx", "rules-G.ptx"] {
        let program = program(&read(build));
        for paragraph in source.split("\n\n").skip(1) {
            let kernel = paragraph.split_once("KERNEL(").unwrap().1.split_once(')').unwrap().0;
            for line in paragraph.lines().filter_map(|line| line.strip_prefix("// <<<")) {
                let (shape, rest) = line.split_once(">>> ").unwrap();
                let (arch, expected) = rest.split_once(':').unwrap();
                for &schedule in Schedule::value_variants() {
                    let options = Options { schedule, seed: 5, ..Options::default() };
                    let found = verdict(&findings(
                        &program,
                        kernel,
                        shape,
                        arch,
                        Races::new(false),
                        options,
                    ));
                    count += 1;
                    if found != expected.trim() {
                        wrong.push(format!("{kernel} in {build}, {arch}, {schedule:?}: {found}"));
                    }
                }
            }
        }
    }
    assert!(count > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn strict_makes_equal_stores_an_error() {
    let program = program(&read("rules-O3.ptx"));
    let found = findings(
        &program,
        "everyone_sets_a_flag",
        "2, 64",
        "sm_80",
        Races::new(true),
        Options::default(),
    );
    assert_eq!(verdict(&found), "Error SameTarget");
}

#[test]
fn a_finding_counts_each_racing_access_and_names_one_pair() {
    let program = program(&read("rules-O3.ptx"));
    let found = findings(
        &program,
        "index_without_block",
        "100, 64",
        "sm_80",
        Races::new(false),
        Options::default(),
    );
    let [Finding { count, sites, element: Some(element), .. }] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!(*count, 99 * 64);
    assert_eq!((element.variable.as_str(), element.offset), ("data", 4 * sites[0].id.index as i64));
    assert_eq!(sites[0].thread, sites[1].thread);
    for site in sites {
        assert_eq!(site.value.unwrap().bits, u64::from(site.id.block.0));
    }
}

fn stress_counts(kernel: &str, schedule: Schedule) -> Vec<u64> {
    let ptx = fs::read_to_string(root().join("benches/workloads/stress/nvcc13-O3.ptx")).unwrap();
    let plan = plan(format!(
        "buffers.words = {{ type = 'u32', len = 8192, fill = 0 }}\n\
         launch = [{{ kernel = '{kernel}', grid = 32, block = 256, args = ['words'] }}]"
    ));
    let (setup, mut races) = (Setup::new(&program(&ptx), &plan, None).unwrap(), Races::new(false));
    assert_eq!(
        run(&setup, Options { schedule, ..Options::default() }, &mut races),
        Status::Completed
    );
    races.findings().iter().map(|finding| finding.count).collect()
}

#[test]
fn races_that_are_counted_by_the_warp_miss_no_lane() {
    // Each store races with its partner's load, and the second of two stores with the first.
    assert_eq!(stress_counts("racy", Schedule::Fast), [8192 + 8192 / 2]);
    // Each store races with a load, each but the first with a store, and so does each load after
    // the first warp's.
    assert_eq!(stress_counts("racy_on_one_word", Schedule::Fast), [8192 + 8191 + (8192 - 32)]);
}

#[test]
fn each_buggy_twin_is_reported_and_its_fixed_twin_is_not() {
    for kernel in
        ["atomics", "divergent", "ticket", "byte_records", "scattered_bytes", "scattered_reads"]
    {
        assert_eq!(stress_counts(kernel, Schedule::Fast), [0u64; 0], "{kernel}");
    }
    for kernel in [
        "atomics_left_out",
        "atomics_too_narrow",
        "locks_without_acquire",
        "locks_without_release",
        "divergent_and_racy",
    ] {
        assert_ne!(stress_counts(kernel, Schedule::Fast), [0u64; 0], "{kernel}");
    }
}

#[test]
fn locks_that_many_threads_take_order_them_all() {
    for &schedule in Schedule::value_variants() {
        assert_eq!(stress_counts("locks", schedule), [0u64; 0], "{schedule:?}");
    }
}
