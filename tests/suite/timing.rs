//! The timed schedule and its profile.

use std::fs;

use serde_json::Value;

use crate::common::{Finished, ptxray, root};

fn run(line: &str) -> Finished {
    ptxray(&line.split(' ').collect::<Vec<_>>())
}

/// The lines of a recording: a kernel, its threads, its argument and its cycles.
fn recording(name: &str) -> Vec<[String; 4]> {
    let text = fs::read_to_string(root().join("benches/calibration").join(name)).unwrap();
    let fields = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>().try_into();
    text.lines().map(|line| fields(line).unwrap()).collect()
}

fn run_timed(module: &str, kernel: &str, shape: &str, length: &str, n: &str) -> Value {
    let report = run(&format!(
        "run tests/timing/{module} --kernel {kernel} {shape} --schedule timed \
         --arg u32[{length}]=random(0,4294967296,1) --arg f32[{length}]=random(0.5,1.5,2) \
         --arg u32[{length}]=0 --arg {n} --arg cycles=u64[1] --print cycles --no-check --format json"
    ));
    report.json()
}

fn assert_close(cases: &[[String; 4]], cycles: impl Fn(&[String; 4]) -> Option<f64>) {
    let error = |case| (cycles(case).unwrap() / case[3].parse::<f64>().unwrap() - 1.0).abs();
    let errors: Vec<_> = cases.iter().map(|case| (&case[0], error(case))).collect();
    let mean = errors.iter().map(|(_, error)| error).sum::<f64>() / errors.len() as f64;
    assert!(mean <= 0.15 && errors.iter().all(|&(_, error)| error <= 0.4), "{errors:#?}");
}

#[test]
fn cycles_are_close_to_those_of_an_h100() {
    assert_close(&recording("kernels.txt"), |[kernel, threads, n, _]| {
        let report = run_timed("kernels.ptx", kernel, &format!("--block {threads}"), "262144", n);
        report["buffers"]["cycles"][0].as_f64()
    });
}

#[test]
fn cycles_of_grids_are_close_to_those_of_an_h100() {
    let mut cases = recording("grids.txt");
    // The others take too long.
    cases.retain(|[_, _, n, _]| n.parse::<u32>().unwrap() <= 1 << 20);
    assert_close(&cases, |[kernel, shape, n, _]| {
        let shape = format!("--grid {}", shape.replace('x', " --block "));
        run_timed("grids.ptx", kernel, &shape, n, n)["stats"]["cycles"].as_f64()
    });
}

const COSTLY: &str = "run tests/timing/costly.ptx --kernel costly --block 32 --arg u32[1024]=0";

#[test]
fn a_profile_counts_conflicts_sectors_divergence_and_sleep_on_their_lines() {
    let report = run(&format!("{COSTLY} --profile --format json")).json();
    let profile = &report["profile"][0];
    let lines = profile["lines"].as_array().unwrap();
    let line = |number: u32| lines.iter().find(|line| line["line"] == number).unwrap();
    // 32 words in 32 sectors, where 4 would do.
    assert_eq!([&line(17)["sectors"], &line(17)["excess_sectors"]], [32, 28]);
    // Words 8 apart fall in 4 banks, 8 in each.
    assert_eq!(line(20)["bank_conflicts"], 7);
    assert!(line(20)["stalls"]["global_memory"].as_u64().unwrap() > 200);
    assert_eq!(line(22)["divergent_branches"], 1);
    assert_eq!(line(23)["thread_instructions"], 24);
    assert!(line(23)["stalls"]["sleep"].as_u64().unwrap() >= 1000);
    let sum = |key| lines.iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(Value::from(sum("warp_instructions")), report["stats"]["warp_instructions"]);
    assert_eq!(profile["cycles"], report["stats"]["cycles"]);
    assert_eq!([&profile["measured"], &report["stats"]["timing_measured"]], [false, false]);
}

#[test]
fn a_profile_of_a_large_grid_counts_every_instruction_and_sector() {
    let report = run("run tests/timing/large.toml --profile --format json").json();
    let sum = |launch: usize, key| {
        let lines = report["profile"][launch]["lines"].as_array().unwrap();
        lines.iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>()
    };
    let instructions = sum(0, "warp_instructions") + sum(1, "warp_instructions");
    assert_eq!(Value::from(instructions), report["stats"]["warp_instructions"]);
    // 480 warps make six accesses of four sectors, and the two that are shifted reach a fifth.
    assert_eq!([sum(0, "global_accesses"), sum(0, "sectors")], [480 * 6, 480 * 26]);
    // A block stores 8 times, sums with 4, 2 and six times 1 warp at three accesses each, and reads.
    assert_eq!([sum(1, "shared_accesses"), sum(1, "bank_conflicts")], [68 * (8 + 12 * 3 + 1), 0]);
}

#[test]
fn a_profile_quotes_its_lines_and_says_when_timing_is_unmeasured() {
    let shown = |arch| run(&format!("{COSTLY} --profile --arch {arch}")).transcript();
    assert!(shown("sm_80").contains("costly.ptx:20  st.shared.u32 [%r3], %r1;"));
    assert!(shown("sm_80").contains("unmeasured"));
    assert!(!shown("sm_90").contains("unmeasured"));
}

#[test]
fn only_the_timed_schedule_can_be_profiled() {
    let refused = run(&format!("{COSTLY} --profile --schedule fast"));
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("no cycles to profile"), "{}", refused.stderr);
}
