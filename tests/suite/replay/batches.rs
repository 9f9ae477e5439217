use super::*;
use crate::common::{ptxray, root};

fn without_times(mut report: Value) -> Value {
    report["runs"].as_array_mut().unwrap().iter_mut().for_each(|run| run["seconds"] = 0.into());
    report
}

#[test]
fn rows_equal_single_runs() {
    let batch = ptxray(&["replay", "ptx-samples", "--format", "json"]);
    assert_eq!(batch.code, Some(1));
    let report = batch.json();
    let modules = glob::glob(&format!("{}/ptx-samples/*/*.ptx", root().display())).unwrap();
    assert_eq!(runs(&report).len(), modules.count());
    for run in runs(&report) {
        let single = ptxray(&["run", run["module"].as_str().unwrap(), "--format", "json"]);
        assert_eq!(run["result"] == "failed", single.code == Some(1));
        let single = single.json();
        assert_eq!((&run["status"], &run["stats"]), (&single["status"], &single["stats"]));
        assert_eq!(findings_as_in_run(run), single["findings"]);
    }
}

#[test]
fn neither_jobs_nor_shards_change_the_report() {
    let replay = |more: &[&str]| {
        ptxray(&[&["replay", "ptx-samples", "--format", "json"], more].concat()).stdout
    };
    let parse = |text: &str| without_times(serde_json::from_str(text).unwrap());
    let whole = parse(&replay(&["--jobs", "1"]));
    assert_eq!(parse(&replay(&["--jobs", "5"])), whole);
    let folder = Folder::with(&[]);
    for index in 1..=3 {
        folder.write(&format!("{index}.json"), &replay(&["--shard", &format!("{index}/3")]));
    }
    let merged = folder.ptxray("merge 3.json 1.json 2.json --format json");
    assert_eq!((merged.code, parse(&merged.stdout)), (Some(1), whole));
}

#[test]
fn merge_refuses_what_is_not_one_whole_batch() {
    let folder = Folder::with(&[("k.ptx", KERNELS)]);
    folder.ptxray("replay k.ptx --shard 1/2 --json 1.json");
    folder.ptxray("replay k.ptx --shard 2/2 --json other.json --kernel twice");
    for (words, message) in [
        ("1.json", "there is no report for shard 2 of 2"),
        ("1.json 1.json", "are both shard 1/2"),
        ("1.json other.json", "is from another batch"),
        ("k.ptx", "is not a report of `replay`"),
        ("1.json --write-baseline b.json", "since not every kernel ran"),
    ] {
        let merged = folder.ptxray(&format!("merge {words}"));
        assert!(merged.code == Some(2) && merged.stderr.contains(message), "{}", merged.stderr);
    }
    assert!(!folder.path("b.json").exists());
}

#[test]
fn the_launch_is_the_modules_then_the_folders_then_the_kernels_then_a_guess() {
    let folder = Folder::with(&[
        ("in/a.ptx", KERNELS),
        ("in/a.toml", RACY_LAUNCH),
        ("in/b.ptx", KERNELS),
        ("in/launch.toml", TWICE_LAUNCH),
        ("by-name/twice.toml", &TWICE_LAUNCH.replace("kernel = 'twice'", "")),
    ]);
    let report = folder.ptxray("replay in --launch-dir by-name --format json").json();
    let launch = |run: &Value| format!("{} {} {}", brief(run), run["launch_file"], run["inferred"]);
    assert_eq!(
        Vec::from_iter(runs(&report).iter().map(launch)),
        [
            r#"in/a.ptx racy completed failed "in/a.toml" false"#,
            r#"in/a.ptx twice completed passed "by-name/twice.toml" false"#,
            r#"in/b.ptx twice completed passed "in/launch.toml" false"#,
            "in/b.ptx racy completed suspect null true",
        ]
    );
}

#[test]
fn findings_under_a_guess_fail_only_on_request() {
    let folder = Folder::with(&[("k.ptx", KERNELS)]);
    let twice = "k.ptx twice completed passed";
    expect(folder.replay("k.ptx"), 0, &["k.ptx racy completed suspect", twice]);
    expect(folder.replay("k.ptx --fail-on-guessed"), 1, &["k.ptx racy completed failed", twice]);
    expect(folder.replay("k.ptx --kernel t*"), 0, &[twice]);
    expect(folder.replay("k.ptx --skip-kernel racy"), 0, &[twice]);
    expect(folder.replay("k.ptx --kernel nothing"), 2, &[]);
}

#[test]
fn a_launch_file_that_fits_no_kernel_is_an_error() {
    let renamed = TWICE_LAUNCH.replace("twice", "twise");
    let folder = Folder::with(&[("in/k.ptx", KERNELS), ("in/launch.toml", &renamed)]);
    let rows = ["in/k.ptx twice completed passed", "in/k.ptx - error unchecked"];
    expect(folder.replay("in --kernel twice"), 2, &rows);
    assert!(folder.ptxray("replay in").stderr.contains("did you mean `twice`?"));
}

#[test]
fn bad_files_and_runaways_are_one_row_each() {
    let folder = Folder::with(&[
        ("a.ptx", ".version 7.0\n.target sm_80\n.entry ("),
        ("b.ptx", ENDLESS),
        ("b.toml", ENDLESS_LAUNCH),
        ("c.ptx", KERNELS),
        ("c.toml", "[[launch]"),
        ("d.ptx", KERNELS),
        ("d.toml", TWICE_LAUNCH),
    ]);
    let rows = [
        "gone.ptx - error unchecked",
        "a.ptx - error unchecked",
        "b.ptx endless limit unchecked",
        "c.ptx racy error unchecked",
        "d.ptx twice completed passed",
        "d.ptx racy completed suspect",
    ];
    expect(folder.replay("a.ptx b.ptx c.ptx d.ptx gone.ptx --max-steps 100"), 2, &rows);
}

#[test]
fn time_and_memory_are_limited() {
    let folder = Folder::with(&[("k.ptx", ENDLESS), ("k.toml", ENDLESS_LAUNCH)]);
    for (flags, message, has_run) in [
        ("--max-seconds 0.05 --max-steps 1000000000000", "it needs more than 0.05 s", None),
        ("--max-memory 1M", "it needs more than 1.00 MiB", Some(false)),
        // The buffer fits, but not with the record of which of its bytes were written.
        ("--max-memory 257M --no-check", "it needs more than 257.00 MiB", Some(true)),
    ] {
        let report = folder.ptxray(&format!("replay k.ptx --format json {flags}")).json();
        let run = &report["runs"][0];
        assert_eq!(brief(run), "k.ptx endless limit unchecked");
        assert_eq!(run["error"]["message"], message);
        assert!(has_run.is_none_or(|has_run| has_run != run["stats"].is_null()));
    }
}

#[test]
fn many_dumps_come_out_in_the_order_of_their_names() {
    let folder = Folder::with(&[("in/launch.toml", TWICE_LAUNCH)]);
    let names = Vec::from_iter((0..300).map(|number| format!("in/{number:03}.ptx")));
    names.iter().for_each(|name| folder.write(name, KERNELS));
    let rows = names.iter().map(|name| format!("{name} twice completed passed")).collect();
    assert_eq!(folder.replay("in --kernel twice --jobs 4"), (0, rows));
}

#[cfg(unix)]
#[test]
fn an_interruption_leaves_a_partial_report() {
    use std::process::{Command, Stdio};

    let folder = Folder::with(&[
        ("a.ptx", KERNELS),
        ("a.toml", RACY_LAUNCH),
        ("b.ptx", ENDLESS),
        ("b.toml", ENDLESS_LAUNCH),
    ]);
    let words = "replay a.ptx b.ptx --skip-kernel twice --jobs 1 --max-steps 1000000000000 \
                 --bundles out --json r.json --junit r.xml";
    let mut command = crate::common::command(folder.0.path(), &Vec::from_iter(words.split(' ')));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // The bundle shows that the first row is done.
    while !folder.path("out/0-racy.ptxray").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    let report: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    assert_eq!(report["complete"], false);
    assert_eq!(Vec::from_iter(runs(&report).iter().map(brief)), ["a.ptx racy completed failed"]);
    assert!(folder.read("r.xml").contains("not every kernel ran"));
}
