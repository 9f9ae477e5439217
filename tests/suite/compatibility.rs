//! What users have stored or scripted keeps working. See `tests/compatibility/README.md`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::common::{Finished, ptxray, ptxray_in, root};

const FOLDER: &str = "tests/compatibility";

fn stored(name: &str) -> String {
    fs::read_to_string(root().join(FOLDER).join(name)).unwrap()
}

/// `@` stands for the folder.
fn run(line: &str) -> Finished {
    ptxray(&Vec::from_iter(line.replace('@', FOLDER).split_whitespace()))
}

#[track_caller]
fn expect(line: &str, code: i32, says: &str) -> Finished {
    let finished = run(line);
    assert!(finished.code == Some(code) && finished.stderr.contains(says), "{}", finished.stderr);
    finished
}

#[test]
fn a_launch_file_of_format_1_keeps_its_meaning() {
    expect("run @/launch-1.toml", 0, "no findings");
}

#[test]
fn a_suppression_file_of_format_1_still_covers_its_finding() {
    let line = "run ptx-samples/max_reduce_hoisted --suppressions @/suppressions-1.toml";
    expect(line, 0, "suppressed 1 finding");
}

#[test]
fn a_baseline_of_format_1_still_holds() {
    let line = "replay ptx-samples/max_reduce_hoisted ptx-samples/forum_result_read_then_reset \
                --baseline @/baseline-1.json";
    expect(line, 0, "4 known to the baseline");
}

#[test]
fn a_bundle_of_format_1_still_runs() {
    let run = expect("run @/bundle-1.ptxray --print values", 1, "(sm_80, random schedule, seed 7)");
    assert!(run.stderr.contains("error[data-race]") && run.stderr.contains("kernel.cu:"));
    // Thread 0's maximum may be stale, but the last thread's is its own input.
    assert!(run.stdout.ends_with(" 131\n"), "{}", run.stdout);
}

#[test]
fn reports_of_format_1_still_merge_and_make_a_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let known = folder.path().join("known.json");
    let known = known.to_str().unwrap();
    let shards = ["replay-1", "replay-2"].map(|name| format!("{FOLDER}/reports/{name}.json"));
    let merged = ptxray(&["merge", &shards[0], &shards[1], "--write-baseline", known]);
    assert!(merged.stderr.contains("2 runs: 1 could not be checked and 1 suspect"));
    let replay = ["replay", "tests/replay/kernels.ptx", "--kernel=racy", "--fail-on-guessed"];
    let codes =
        [&[][..], &["--baseline", known]].map(|more| ptxray(&[&replay, more].concat()).code);
    assert_eq!(codes, [Some(1), Some(0)]);
}

/// The path of every value, alone and with its type. A null may stand for any type.
fn shape(value: &Value, path: &str) -> BTreeSet<String> {
    let (ty, inner): (_, Vec<_>) = match value {
        Value::Null => return BTreeSet::from([path.to_owned()]),
        Value::Bool(_) => ("boolean", Vec::new()),
        Value::Number(_) => ("number", Vec::new()),
        Value::String(_) => ("string", Vec::new()),
        Value::Array(items) => ("array", items.iter().map(|item| ("[]", item)).collect()),
        Value::Object(keys) => ("object", keys.iter().map(|(key, item)| (&**key, item)).collect()),
    };
    let inner = inner.into_iter().flat_map(|(step, item)| shape(item, &format!("{path}.{step}")));
    inner.chain([path.to_owned(), format!("{path}: {ty}")]).collect()
}

fn assert_keeps_shape(name: &str, report: &Value) {
    let old = serde_json::from_str(&stored(&format!("reports/{name}.json"))).unwrap();
    let lost = &shape(&old, "") - &shape(report, "");
    assert!(lost.is_empty(), "the report `{name}` has lost {lost:#?}");
    assert_eq!(report["format"], 1);
}

#[test]
fn reports_keep_every_key_and_type() {
    for line in stored("reports/commands.txt").lines() {
        let (name, command) = line.split_once(':').unwrap();
        assert_keeps_shape(name, &run(&format!("{command} --format json")).json());
    }
}

#[test]
#[cfg(stand_ins)]
fn the_report_of_a_program_keeps_every_key_and_type() {
    let folder = tempfile::tempdir().unwrap();
    let (report, client) = (folder.path().join("report.json"), &*crate::cuda_api::CLIENT);
    let exec = ["exec", "--report", report.to_str().unwrap(), "--"];
    let words = [exec.as_slice(), &[client, "13", "calls/assertion.calls"]].concat();
    ptxray_in(&root().join("tests/cuda"), &words);
    assert_keeps_shape("exec", &serde_json::from_slice(&fs::read(report).unwrap()).unwrap());
}

#[test]
fn a_later_format_is_refused_as_a_newer_ptxray_s() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(root().join("tests/replay/kernels.ptx"), folder.path().join("k.ptx")).unwrap();
    let toml = "format = 2\nnovelty = true";
    for (contents, line) in [
        (toml, "run k.ptx --launch later"),
        (toml, "run k.ptx --kernel racy --suppressions later"),
        (r#"{"ptxray_baseline": 2}"#, "replay k.ptx --baseline later"),
        (r#"{"ptxray_bundle": 2}"#, "run later"),
        (r#"{"format": 2}"#, "merge later"),
    ] {
        fs::write(folder.path().join("later"), contents).unwrap();
        let Finished { code, stderr, .. } =
            ptxray_in(folder.path(), &Vec::from_iter(line.split(' ')));
        assert!(code == Some(2) && stderr.contains("format 2, made by a newer ptxray"), "{stderr}");
    }
}

#[test]
fn every_subcommand_and_flag_is_still_accepted() {
    let is_known = |subcommand, flag| {
        let said = ptxray(&[subcommand, flag, "--help"]).stderr;
        !said.contains("unexpected argument") && !said.contains("unrecognized subcommand")
    };
    for line in stored("flags.txt").lines() {
        let (subcommand, flags) = line.split_once(':').unwrap();
        assert!(!is_known(subcommand, "--no-such-flag"), "{subcommand} takes any flag");
        for flag in flags.split_whitespace() {
            assert!(is_known(subcommand, flag), "`ptxray {subcommand} {flag}` is gone");
        }
    }
}
