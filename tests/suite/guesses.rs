//! Guessed launches and `ptxray init`, on the kernels of `tests/guess/kernels.cu`.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Finished, ptxray, ptxray_in, root};

const MODULE: &str = "tests/guess/kernels.ptx";

fn run(kernel: &str, flags: &str) -> Finished {
    let mut args = vec!["run", MODULE, "--format", "json", "--kernel", kernel];
    args.extend(flags.split_whitespace());
    ptxray(&args)
}

/// The value that was guessed for an argument or buffer of this name, or for this key.
fn guessed(report: &Value, name: &str) -> Option<String> {
    let mut guesses = report["guesses"].as_array()?.iter();
    let guess = guesses.find(|guess| guess["what"] == name || guess["name"] == name)?;
    Some(guess["value"].as_str()?.to_owned())
}

#[test]
fn correct_kernels_get_a_launch_that_fits_and_no_finding() {
    let expected = [
        ("saxpy", "block=128 grid=2 arg0=256 arg1=0.5"),
        ("fixed_tile", "block=96 grid=2"),
        ("transpose", "block=16x16 grid=2x2 arg2=32"),
        ("reverse", "block=64 grid=1 shared=512"),
        ("scatter", "grid=1 arg0=i32[128]=iota"),
        ("by_value", "arg0_0=1 arg0_4=128"),
        ("rows", "block=128"),
    ];
    for (kernel, guesses) in expected {
        let report = run(kernel, "").json();
        assert_eq!(
            (&report["status"], &report["findings"]),
            (&json!("completed"), &json!([])),
            "{kernel}"
        );
        for (name, value) in guesses.split(' ').filter_map(|guess| guess.split_once('=')) {
            assert_eq!(guessed(&report, name).as_deref(), Some(value), "{name} of {kernel}");
        }
    }
}

#[test]
fn what_is_given_is_kept_and_the_rest_agrees_with_it() {
    let report = run("saxpy", "--block 64 --arg 1000 --arg 2.0 --arg x=f32[1000]=3 --arg _").json();
    assert_eq!(guessed(&report, "grid").as_deref(), Some("16"));
    assert_eq!(["block", "arg0", "x"].map(|name| guessed(&report, name)), [None, None, None]);
    assert_eq!(report["findings"], json!([]));

    let whole = run("fixed_tile", "--grid 1 --block 96 --arg i32[96]").json();
    assert_eq!((&whole["inferred"], &whole["guesses"]), (&json!(false), &Value::Null));
    let short = run("saxpy", "--arg 1000");
    assert!(short.stderr.contains("takes 4 arguments, not 1"), "{}", short.stderr);
}

#[test]
fn a_race_survives_the_search_and_is_marked() {
    let finished = run("racy_count", "");
    let report = finished.json();
    assert_eq!((finished.code, guessed(&report, "arg1").as_deref()), (Some(1), Some("4")));
    for finding in report["findings"].as_array().unwrap() {
        assert_eq!((&finding["kind"], &finding["inferred"]), (&json!("data-race"), &json!(true)));
    }
    let text = ptxray(&["run", MODULE, "--kernel", "racy_count"]).stderr;
    assert!(
        text.contains("larger values did worse") && text.contains("rests on the guessed launch")
    );
}

#[test]
fn only_the_kernels_own_faults_are_errors() {
    let outcome = |kernel, flags| {
        let finished = run(kernel, flags);
        (finished.code, finished.json()["findings"][0]["severity"].clone())
    };
    assert_eq!(outcome("picky", ""), (Some(2), json!("note")));
    assert_eq!(outcome("picky", "--arg 7"), (Some(1), json!("error")));
    assert_eq!(outcome("unset_global", ""), (Some(0), json!("note")));
    assert_eq!(outcome("before_start", ""), (Some(1), json!("error")));
    assert_eq!(outcome("fixed_tile", "--grid 1 --arg i32[8]"), (Some(1), json!("error")));
}

#[test]
fn the_debugger_blames_the_guess_as_a_run_does() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("script");
    fs::write(&script, "info findings").unwrap();
    let script = script.to_str().unwrap();
    let finished = ptxray(&["debug", MODULE, "--kernel", "unset_global", "--script", script]);
    assert!(finished.stdout.contains("1. note at step"), "{}", finished.transcript());
    assert_eq!(finished.code, Some(0));
}

#[test]
fn the_file_that_init_writes_repeats_the_run() {
    for (kernel, buffer) in [("saxpy", "arg3"), ("by_value", "arg0_8"), ("rows", "arg0")] {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(root().join(MODULE), folder.path().join("k.ptx")).unwrap();
        let init = || ptxray_in(folder.path(), &["init", "k.ptx", "--kernel", kernel]);
        assert_eq!(init().code, Some(0));
        let written = fs::read_to_string(folder.path().join("k.toml")).unwrap();
        assert!(written.contains("# Guessed: "), "{written}");
        assert!(init().stderr.contains("exists already"));

        let guess = run(kernel, &format!("--print {buffer}")).json();
        let again =
            ptxray_in(folder.path(), &["run", "k.toml", "--format", "json", "--print", buffer])
                .json();
        assert_eq!(again["inferred"], json!(false));
        assert_eq!((&again["buffers"], &again["stats"]), (&guess["buffers"], &guess["stats"]));
    }
}

#[test]
fn a_pointer_must_fit_its_buffer() {
    let folder = tempfile::tempdir().unwrap();
    let plan = "buffers.p = { type = 'u8', len = 8, pointers = [{ to = 'p', at = 4 }] }\n\
                [[launch]]\nkernel = 'rows'\ngrid = 1\nblock = 1\nargs = ['p']";
    fs::write(folder.path().join("p.toml"), plan).unwrap();
    let module = root().join(MODULE);
    let stderr = ptxray_in(folder.path(), &["run", module.to_str().unwrap(), "p.toml"]).stderr;
    assert!(stderr.contains("no room for a pointer at byte 4") && stderr.contains("p.toml:1:"));
}
