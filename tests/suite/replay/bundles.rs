use super::*;
use crate::common::{ptxray, root};

const STORED: &str = include_str!("../../compatibility/bundle-1.ptxray");

fn edited(edit: impl FnOnce(&mut Value)) -> Folder {
    let mut bundle: Value = serde_json::from_str(STORED).unwrap();
    edit(&mut bundle);
    Folder::with(&[("b", &bundle.to_string())])
}

#[test]
fn a_bundle_gives_the_same_report_elsewhere() {
    let folder = Folder::with(&[("commands", "continue\n")]);
    let bundle = format!("--bundle={}", folder.path("b").display());
    let run = ["run", "ptx-samples/forum_result_read_then_reset/nvcc13-G.ptx", &bundle];
    let run = [&run[..], &["--schedule=random", "--seed=5", "--arch=sm_90", "--strict"]].concat();
    let (text, json) = (ptxray(&run), ptxray(&[&run[..], &["--format=json"]].concat()).json());

    let again = folder.ptxray("run b");
    assert!(again.stderr.contains("(sm_90, random schedule, seed 5)"), "{}", again.stderr);
    assert!(text.stderr.ends_with(&again.stderr), "{}", again.stderr);
    assert_eq!((again.code, again.stdout), (text.code, text.stdout));
    assert_eq!(folder.ptxray("run b --format json").json(), json);
    let replayed = folder.ptxray("replay . --format json").json();
    assert_eq!(findings_as_in_run(&replayed["runs"][0]), json["findings"]);
    assert_eq!(folder.ptxray("debug b --script commands").code, Some(1));
    assert!(folder.ptxray("run b --seed 6").stderr.contains("(sm_90, random schedule, seed 6)"));
}

#[test]
fn failing_rows_get_bundles_that_keep_their_guesses() {
    let folder = Folder::with(&[("k.ptx", KERNELS)]);
    let replay = || folder.ptxray("replay . --fail-on-guessed --bundles out --format json").json();
    let report = replay();
    let [racy, twice] = runs(&report) else { panic!("{report}") };
    assert!(twice["bundle"].is_null());
    let again = folder.ptxray(&format!("run {} --format json", racy["bundle"].as_str().unwrap()));
    assert_eq!(again.json()["findings"], findings_as_in_run(racy));
    assert_eq!(again.json()["guesses"], racy["guesses"]);
    assert_eq!(runs(&replay()).len(), 2, "its own bundles are not replayed");
}

#[test]
fn names_in_a_bundle_reach_no_file() {
    let folder = edited(|bundle| bundle["code"]["sources"] = serde_json::json!({}));
    let source = root().join("ptx-samples/max_reduce_hoisted/kernel.cu");
    fs::copy(source, folder.path("kernel.cu")).unwrap();
    assert!(!folder.ptxray("run b").stderr.contains("--> kernel.cu"));
    assert!(folder.ptxray("init b").stderr.contains("cannot name the arrays inside a bundle"));

    let folder = edited(|bundle| bundle["launch"]["arrays"] = serde_json::json!({}));
    folder.write("array0.npy", "outside");
    assert!(folder.ptxray("run b").stderr.contains("needs `array0.npy`, and does not hold it"));
}

#[test]
fn damaged_and_huge_bundles_are_refused() {
    let folder = Folder::with(&[("cut", &STORED[..200]), ("huge", STORED)]);
    let huge = fs::File::options().write(true).open(folder.path("huge")).unwrap();
    huge.set_len(257 << 20).unwrap();
    for (name, message) in [("cut", "is damaged"), ("huge", "the limit is 256.00 MiB")] {
        let run = folder.ptxray(&format!("run {name}"));
        assert!(run.code == Some(2) && run.stderr.contains(message), "{}", run.stderr);
    }
}
