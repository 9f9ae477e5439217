//! `diff` and `--fmad`.

mod causes;
mod fusion;

use serde_json::json;

use crate::common::{folders_in, ptxray};

const HOISTED: &str = "ptx-samples/max_reduce_hoisted";
const FMA: &str = "tests/diff/fma_breaks_symmetry";

#[test]
fn reports_read_as_reviewed() {
    let (forum, scratch) =
        ("ptx-samples/forum_reduction_without_volatile", "ptx-samples/forum_scratch_in_global");
    for folder in [HOISTED, forum, scratch, FMA] {
        let name = folder.rsplit('/').next().unwrap();
        insta::assert_snapshot!(name, ptxray(&["diff", folder]).transcript());
    }
}

/// By the source: 4 of 5 stores go, in each of 32 threads, and only the first of 6 loads of the
/// thread's own element stays.
#[test]
fn json_counts_the_changes_and_places_the_first_difference() {
    let report = ptxray(&["diff", HOISTED, "--format", "json"]).json();
    assert_eq!([&report["outputs_differ"], &report["cause"]], [&json!(true), &json!("data-race")]);
    let count = |fate: &str| -> u64 {
        let changes = report["changes"].as_array().unwrap().iter();
        changes.filter(|c| c["fate"] == fate).map(|c| c["count"].as_u64().unwrap()).sum()
    };
    assert_eq!([count("dropped"), count("kept-in-register")], [4 * 32, 5 * 32]);
    let first = &report["first_difference"];
    assert_eq!([&first["optimised"]["value"], &first["debug"]["value"]], ["8.0", "24.0"]);
    assert_eq!(report["patterns"][0]["threads"], 32);
}

#[test]
fn correct_programs_differ_at_most_in_order_or_rounding() {
    let mut compared = 0;
    for folder in [folders_in("tests/cases"), folders_in("ptx-samples")].concat() {
        let expect = std::fs::read_to_string(folder.join("expect.toml")).unwrap();
        let expect: toml::Table = expect.parse().unwrap();
        let prefix = if expect.contains_key("kind") { "fixed-" } else { "" };
        let builds = ["O3", "G"].map(|build| folder.join(format!("{prefix}nvcc13-{build}.ptx")));
        if builds.iter().all(|build| build.exists()) && !expect.contains_key("flags") {
            let [folder, optimised, debug] =
                [&folder, &builds[0], &builds[1]].map(|p| p.to_str().unwrap());
            let report = ptxray(&["diff", folder, optimised, debug, "--format", "json"]).json();
            let cause = report["cause"].as_str().unwrap_or("an error");
            assert!(["none", "order", "rounding"].contains(&cause), "{folder}: {cause}");
            compared += 1;
        }
    }
    assert!(compared > 5);
}

#[test]
fn one_file_finds_its_twin_or_says_that_it_has_none() {
    let fixed = ptxray(&["diff", &format!("{HOISTED}/fixed-nvcc13-G.ptx"), "--format", "json"]);
    let optimised = fixed.json()["modules"]["optimised"].as_str().unwrap().to_owned();
    assert!(optimised.ends_with("fixed-nvcc13-O3.ptx"), "{optimised}");
    assert_eq!((fixed.code, &fixed.json()["cause"]), (Some(0), &json!("none")));

    let alone = ptxray(&["diff", "tests/command_line/kernels.ptx"]);
    assert_eq!(alone.code, Some(2));
    assert!(alone.stderr.contains("found no optimised and debug build"), "{}", alone.stderr);
}

#[test]
fn a_build_that_does_not_end_has_no_outputs() {
    let run = ptxray(&["diff", HOISTED, "--max-steps", "50"]);
    assert_eq!(run.code, Some(2));
    assert!(run.stderr.contains("the debug build reached the limit"), "{}", run.stderr);
}
