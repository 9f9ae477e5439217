//! `ptxray exec` around programs that never call CUDA.

use std::fs;
use std::process::Stdio;

use crate::common::{command, finish, ptxray, ptxray_in};

#[test]
fn streams_arguments_and_the_status_pass_through() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input"), "typed\n").unwrap();
    let script = r#"cat; echo "$1|$2"; echo said >&2; exit 7"#;
    let mut exec = command(folder.path(), &["exec", "sh", "-c", script, "sh", "--help", "a b"]);
    let done =
        finish(exec.stdin(Stdio::from(fs::File::open(folder.path().join("input")).unwrap())));
    assert_eq!((done.code, &*done.stdout), (Some(7), "typed\n--help|a b\n"));
    let result =
        "result: no findings in 0 launches; the program exited with 7 (sm_90, fast schedule)";
    assert_eq!(done.stderr, format!("said\n{result}\n"));
}

#[test]
fn the_report_can_go_to_files() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["exec", "--report", "out/r.json", "--log-file", "%q{JOB}-100%%.log", "--"];
    let words = [&flags[..], &["sh", "-c", "kill -KILL $$"]].concat();
    let done = finish(command(folder.path(), &words).env("JOB", "nightly"));
    assert_eq!((done.code, &*done.stderr), (Some(128 + 9), ""));
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let report: serde_json::Value = serde_json::from_str(&read("out/r.json")).unwrap();
    assert_eq!((&report["status"], &report["program"]["signal"]), (&"completed".into(), &9.into()));
    assert!(read("nightly-100%.log").contains("the program ended with signal: 9"));
}

#[test]
fn what_cannot_start_or_end_exits_with_2() {
    let folder = tempfile::tempdir().unwrap();
    let absent = ptxray_in(folder.path(), &["exec", "--report", "r.json", "--", "./absent"]);
    assert!(absent.code == Some(2) && absent.stderr.contains("cannot run `./absent`"));
    assert!(
        fs::read_to_string(folder.path().join("r.json")).unwrap().contains(r#""status": "error""#)
    );
    let slow = ptxray(&["exec", "--max-seconds", "0.05", "--", "sleep", "600"]);
    assert!(slow.code == Some(2) && slow.stderr.contains("was stopped by `--max-seconds`"));
    for flag in ["--kernel-name=name=k", "--kernel-name=regex=(", "--log-file=%z"] {
        assert_eq!(ptxray(&["exec", flag, "--", "true"]).code, Some(2), "{flag}");
    }
}

#[test]
fn sigterm_ends_the_program_and_leaves_only_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo $$; kill -TERM $PPID; kill -TERM $PPID; exec sleep 600";
    let done =
        finish(command(folder.path(), &["exec", "sh", "-c", script]).env("TMPDIR", folder.path()));
    assert!(done.code == Some(2) && done.stderr.contains("the program was interrupted"));
    assert!(!fs::exists(format!("/proc/{}", done.stdout.trim())).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
