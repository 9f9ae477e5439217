//! What someone who has read only the README tries, and what they are told.

use std::fs;

use serde_json::json;

use crate::common::{Finished, ptxray, ptxray_in, root};

const MATVEC: &str = "tests/cases/matvec_ragged_last_tile";

/// In a folder that holds copies of these files of the repository, under new names.
fn beside(files: &[(&str, &str)], line: &str) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    for (name, original) in files {
        fs::copy(root().join(original), folder.path().join(name)).unwrap();
    }
    ptxray_in(folder.path(), &Vec::from_iter(line.split(' ')))
}

fn on_matvec(line: &str) -> Finished {
    beside(&[("k.ptx", &format!("{MATVEC}/nvcc13-O3.ptx"))], line)
}

/// The race needs a whole tile of 64 and a part of one.
#[test]
fn a_clean_guess_says_what_it_hides_and_one_argument_can_be_corrected() {
    let guessed = on_matvec("explain k.ptx").stdout;
    assert!(guessed.contains("on this guessed launch") && guessed.contains("ragged"), "{guessed}");
    let ragged = on_matvec("run k.ptx --block 64 --grid 1 --arg arg3=70 --format json").json();
    assert_eq!(ragged["findings"][0]["kind"], "data-race");

    let unknown = on_matvec("run k.ptx --arg columns=70");
    assert!(unknown.stderr.contains("no parameter named `columns`"), "{}", unknown.stderr);
    assert!(unknown.stderr.contains("`arg0`, `arg1`, `arg2`, `arg3`"), "{}", unknown.stderr);
}

#[test]
fn an_argument_by_name_replaces_a_launch_file_s_and_joins_those_in_order() {
    let module = format!("{MATVEC}/nvcc13-O3.ptx");
    let round = ptxray(&["run", &module, "--arg", "arg3=64", "--format", "json"]).json();
    assert_eq!([&round["findings"], &round["inferred"]], [&json!([]), &json!(false)]);

    let buffers = "--arg f32[3]=2 --arg f32[3]=5 --arg y=f32[1]";
    let sum = on_matvec(&format!("run k.ptx --grid 1 --block 1 --arg arg3=1 {buffers} --print y"));
    assert_eq!(sum.stdout, "y = 10\n", "{}", sum.stderr);
}

#[test]
fn a_build_is_not_compared_with_that_of_its_mended_twin() {
    let [optimised, debug] =
        ["O3", "G"].map(|build| format!("ptx-samples/max_reduce_hoisted/nvcc13-{build}.ptx"));
    let files =
        [("k-O3.ptx", &*optimised), ("fixed-k-O3.ptx", &optimised), ("fixed-k-G.ptx", &debug)];
    for line in ["diff .", "diff k-O3.ptx"] {
        let refused = beside(&files, line).stderr;
        assert!(refused.contains("found no optimised and debug build"), "{line}: {refused}");
    }
    let twins = beside(&files, "diff fixed-k-G.ptx --format json").json();
    assert_eq!(twins["modules"], json!({"optimised": "fixed-k-O3.ptx", "debug": "fixed-k-G.ptx"}));
}

#[test]
fn an_input_of_the_wrong_kind_is_told_the_right_way() {
    let source = format!("{MATVEC}/kernel.cu");
    for (file, line, advice) in [
        (("k.txt", &*source), "run k.txt", "this is CUDA C++"),
        (("k.cu", &source), "run .", "such as `./k.cu`"),
        (("k.ptx", &source), "run k.ptx -- 70", "go by `--arg`"),
        (("k.ptx", &source), "run -- k.ptx", "this is CUDA C++"),
        (("k.ptx", &source), "debug -- k.ptx", "this is CUDA C++"),
        (("app", &source), "diff -- ./app", "a program holds one build"),
        #[cfg(stand_ins)]
        (("k.cu", &source), "exec k.cu", "`ptxray run k.cu` builds"),
        #[cfg(stand_ins)]
        (("built-here", &source), "exec built-here", "`./built-here`"),
        (("app", "tests/cuda/kernels.fatbin"), "run app --kernel add", "name it as `-- ./app`"),
    ] {
        let said = beside(&[file], line).stderr;
        assert!(said.contains(advice), "{line}: {said}");
    }
}

#[test]
fn no_source_is_asked_for_where_ptxray_wrote_the_code() {
    let ptx = fs::read_to_string(root().join("tests/cases/accumulator_never_set/nvcc13-O3.ptx"));
    let (ptx, folder) = (ptx.unwrap(), tempfile::tempdir().unwrap());
    for (file, is_asked_for) in [("moved.cu", true), ("build/<ptxray>", false)] {
        fs::write(folder.path().join("k.ptx"), ptx.replace("kernel.cu", file)).unwrap();
        let run = ptxray_in(folder.path(), &["run", "k.ptx"]);
        assert_eq!((run.code, run.stderr.contains("--source-dir")), (Some(1), is_asked_for));
    }
}
