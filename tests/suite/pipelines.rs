//! Triton's and CUTLASS's pipelines under every schedule, and with each of their waits removed.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::common::{Finished, ptxray_in, root};

/// A case, its build and its output. `cases.rs` compares the fast schedule's with the hardware's.
const CASES: [[&str; 3]; 3] = [
    ["triton_attention", "triton-sm90.ptx", "out"],
    ["triton_matmul_specialised", "triton-sm90.ptx", "c"],
    ["cutlass_gemm", "nvcc13-O3.ptx", "d"],
];
const WAITS: [&str; 4] = ["try_wait", "wait_group", "cluster.wait", "fence."];

fn folder_of(case: &str) -> PathBuf {
    root().join("tests/cases").join(case)
}

fn run(case: &str, module: &Path, flags: &[&str]) -> Finished {
    let args = ["run", module.to_str().unwrap(), "--launch", "launch.toml"];
    ptxray_in(&folder_of(case), &[&args, flags].concat())
}

/// A test of an mbarrier passes at once, and any other wait goes.
fn run_without(case: &str, ptx: &str, number: usize, flags: &[&str]) -> Finished {
    let mut lines: Vec<String> = ptx.lines().map(String::from).collect();
    let line = &mut lines[number - 1];
    *line = match line.split_whitespace().nth(1).filter(|_| line.contains("try_wait")) {
        Some(result) => format!("mov.pred {result} 1;"),
        None => String::new(),
    };
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("mutant.ptx");
    fs::write(&module, lines.join("\n")).unwrap();
    run(case, &module, flags)
}

#[test]
fn every_schedule_is_silent_and_gives_the_same_result() {
    CASES.par_iter().for_each(|[case, module, output]| {
        let result = |schedule, seed| {
            let flags = ["--print", output, "--schedule", schedule, "--seed", seed];
            let finished = run(case, Path::new(module), &flags);
            assert_eq!(finished.code, Some(0), "{case}, {schedule} {seed}:\n{}", finished.stderr);
            finished.stdout
        };
        let fast = result("fast", "0");
        assert!(fast.starts_with(&format!("{output} = ")));
        for (schedule, seed) in [("timed", "0"), ("random", "1"), ("random", "2")] {
            assert!(result(schedule, seed) == fast, "{case} differs under {schedule} {seed}");
        }
    });
}

#[test]
fn removing_a_wait_is_reported_unless_it_is_redundant() {
    for [case, module, _] in CASES {
        let read = |name| fs::read_to_string(folder_of(case).join(name)).unwrap();
        let (ptx, table) = (read(module), read("waits.txt"));
        let rows = table.lines().map(|row| row.split_once(' ').unwrap());
        let rows: Vec<(usize, &str)> = rows.map(|(at, rest)| (at.parse().unwrap(), rest)).collect();
        let waits = (1..).zip(ptx.lines()).filter(|(_, l)| WAITS.iter().any(|w| l.contains(w)));
        assert!(waits.map(|(at, _)| at).eq(rows.iter().map(|row| row.0)), "{case} lacks a row");

        rows.par_iter().for_each(|&(number, wanted)| {
            let finished = run_without(case, &ptx, number, &[]);
            let holds = match wanted.starts_with("redundant: ") {
                true => finished.code == Some(0),
                false => finished.stderr.contains(wanted),
            };
            assert!(holds, "{case}:{number} should give `{wanted}`:\n{}", finished.stderr);
        });
    }
}

#[test]
fn a_missing_wait_gives_wrong_numbers() {
    let [case, module, output] = CASES[0];
    let ptx = fs::read_to_string(folder_of(case).join(module)).unwrap();
    let flags = ["--print", output, "--no-check"];
    let right = run(case, Path::new(module), &flags).stdout;
    for wait in ["cp.async.wait_group", "wgmma.wait_group"] {
        let number = 1 + ptx.lines().position(|line| line.contains(wait)).unwrap();
        let wrong = run_without(case, &ptx, number, &flags);
        assert!(wrong.code == Some(0) && wrong.stdout != right, "without the first {wait}");
    }
}
