//! What surrounds the checkers: schedules, architectures, grouping, choosing and suppressing.

use std::fs;

use serde_json::Value;

use crate::common::{Finished, ptxray};

const OVERRUN: &str = "shared_tile_into_neighbour/nvcc13-O3.ptx";

fn run(build: &str, flags: &[&str]) -> Finished {
    let path = format!("tests/cases/{build}");
    ptxray(&[&["run", &path, "--format", "json"], flags].concat())
}

fn findings(run: &Finished) -> Vec<Value> {
    run.json()["findings"].as_array().unwrap().clone()
}

/// The kinds of the findings that follow from no other.
fn causes(run: &Finished) -> Vec<String> {
    let causes = findings(run).into_iter().filter(|finding| finding["consequence_of"].is_null());
    causes.map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
}

fn suppressing(entry: &str) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    fs::write(&path, entry).unwrap();
    run(OVERRUN, &["--suppressions", path.to_str().unwrap()])
}

#[test]
fn one_bug_is_one_cause_under_every_schedule() {
    let verdicts: [(&str, &[&str]); 14] = [
        ("legal_early_returns/nvcc13-O3.ptx", &[]),
        ("legal_early_returns/nvcc12-O3.ptx", &[]),
        ("legal_barrier_meetings/nvcc13-G.ptx", &[]),
        ("legal_masks/nvcc13-G.ptx", &[]),
        ("legal_masks/nvcc12-O3.ptx", &[]),
        ("barrier_skipped_then_work/nvcc13-O3.ptx", &["barrier-divergence"]),
        ("barrier_in_function_some_call/nvcc13-G.ptx", &["barrier-divergence"]),
        ("barriers_in_if_and_else/nvcc13-O3.ptx", &["barrier-divergence"]),
        ("barrier_counts_differ/nvcc13-O3.ptx", &["barrier-divergence"]),
        ("ballot_skipped_then_work/nvcc13-O3.ptx", &["warp-sync"]),
        ("report_shuffle_in_branch/nvcc13-O3.ptx", &["warp-sync"]),
        ("flag_set_after_the_barrier/nvcc13-O3.ptx", &["deadlock"]),
        ("trap_before_a_barrier/nvcc13-O3.ptx", &["assertion"]),
        (OVERRUN, &["out-of-bounds"]),
    ];
    let schedules =
        [("fast", "0"), ("timed", "0"), ("emulation", "0"), ("random", "1"), ("random", "2")];
    for (build, wanted) in verdicts {
        for (schedule, seed) in schedules {
            let run = run(build, &["--schedule", schedule, "--seed", seed]);
            assert_eq!(causes(&run), wanted, "{build} under {schedule} {seed}");
        }
    }
}

#[test]
fn the_architecture_decides_whether_a_warp_can_share_a_spin_lock() {
    let status = |arch| {
        run("spin_lock_in_lockstep_warp/nvcc12-O3.ptx", &["--arch", arch]).json()["status"].clone()
    };
    assert_eq!([status("sm_60"), status("sm_70")], ["deadlock", "completed"]);
}

#[test]
fn only_independent_lanes_can_meet_at_two_instructions() {
    let on =
        |arch| causes(&run("legal_masks/nvcc13-O3.ptx", &["--arch", arch, "--check", "warp-sync"]));
    assert_eq!([on("sm_60").len(), on("sm_70").len()], [1, 0]);
}

#[test]
fn a_limit_shows_where_the_threads_were() {
    let run = run("legal_barrier_meetings/nvcc13-O3.ptx", &["--max-steps", "5000"]);
    assert_eq!((run.code, &run.json()["status"]), (Some(2), &"limit".into()));
    assert_eq!(causes(&run), ["limit"]);
    assert!(run.stdout.contains("thread 63 is running here"), "{}", run.stdout);
}

#[test]
fn checkers_can_be_chosen() {
    let code = |flags| run(OVERRUN, flags).code.unwrap();
    assert_eq!(code(&["--check", "misaligned,out-of-bounds"]), 1);
    assert_eq!(code(&["--check", "data-race"]), 0);
    assert_eq!(code(&["--skip-check", "out-of-bounds"]), 0);
    assert_eq!(code(&["--check", "typos"]), 2);
}

#[test]
fn a_suppression_must_match_in_every_key() {
    let left =
        |keys: &str| findings(&suppressing(&format!("format = 1\n[[suppress]]\n{keys}"))).len();
    assert_eq!(left("kind = 'out-of-bounds'"), 0);
    assert_eq!(left("kernel = 'fil*'\nvariable = 't?le'\nfile = '*.cu'"), 0);
    assert_eq!(left("file = 'kernel.cu'\nline = 16"), 1);
    for other in ["kind = 'deadlock'", "kernel = 'fil'", "variable = 'gain'", "file = 'nel.cu'"] {
        assert_eq!(left(other), 2, "{other}");
    }
    assert_eq!(left("kind = 'deadlock'\nvariable = 'tile'"), 2);
}

#[test]
fn unused_suppressions_are_noted() {
    let run =
        suppressing("format = 1\n[[suppress]]\nvariable = 'tile'\n[[suppress]]\nvariable = 'gain'");
    assert_eq!(run.code, Some(0));
    assert!(run.stderr.contains("known.toml:4 matched nothing"), "{}", run.stderr);
    assert!(!run.stderr.contains("known.toml:2") && run.stderr.contains("suppressed 2 findings"));
}

#[test]
fn bad_suppression_files_are_refused_with_their_line() {
    for (text, place, cause) in [
        ("format = 2\nnovelty = 1", ":1:", "of format 2"),
        ("format = 'one'", ":1:", "invalid type"),
        ("format = 1\n[[suppress]]\nreason = 'all'", ":2:", "suppress everything"),
        ("format = 1\n[[suppress]]\nkind = 'deadlock'\nline = 3", ":2:", "needs a `file`"),
        ("format = 1\n[[suppress]]\nkernal = 'f'", ":3:", "`kernal`"),
        ("format = 1\n[[suppress]]\nkernel = 'f['", ":3:", "no glob"),
    ] {
        let run = suppressing(text);
        assert_eq!(run.code, Some(2), "{text}");
        let is_explained =
            run.stderr.contains(&format!("known.toml{place}")) && run.stderr.contains(cause);
        assert!(is_explained, "{}", run.stderr);
    }
}

#[test]
fn written_suppressions_silence_the_run_and_keep_the_file_s_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let (name, own) = (path.to_str().unwrap(), "format = 1 # ours\n");
    fs::write(&path, own).unwrap();
    for _ in 0..2 {
        assert_eq!(run(OVERRUN, &["--write-suppressions", name]).code, Some(1));
    }
    let entry = |line| {
        format!(
            "\n[[suppress]]\nkind = \"out-of-bounds\"\nkernel = \"filter\"\nvariable = \"tile\"\n\
             file = \"kernel.cu\"\nline = {line}\n"
        )
    };
    assert_eq!(fs::read_to_string(&path).unwrap(), [own, &entry(16), &entry(20)].concat());
    assert_eq!(run(OVERRUN, &["--suppressions", name]).code, Some(0));
}
