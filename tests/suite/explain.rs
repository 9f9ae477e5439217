//! `ptxray explain`. See `tests/explain/README.md`.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Finished, folders_in, ptxray, ptxray_in, root};

const REDUCTION: &str = "ptx-samples/forum_reduction_without_volatile";
const ROLL_CALL: &str = "ptx-samples/forum_result_read_then_reset";
const CHECKPOINTS: &str = "ptx-samples/forum_printf_order";
const ROUNDING: &str = "tests/explain/report_fma_breaks_symmetry";

fn answer(args: &[&str]) -> Value {
    let run = ptxray(&[&["explain", "--format", "json"], args].concat());
    assert_eq!(run.code, Some(0), "{}", run.transcript());
    run.json()
}

fn judged(input: &str, seen: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("seen.txt");
    fs::write(&file, seen).unwrap();
    answer(&[input, "--observed", file.to_str().unwrap()])["observed"].take()
}

fn pasted(command: &Value) -> Finished {
    let words = shlex::split(command.as_str().unwrap()).unwrap();
    assert_eq!(words[0], "ptxray");
    ptxray(&words[1..].iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn each_sample_gets_its_story() {
    for folder in folders_in("ptx-samples") {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let (sample, seen) = (format!("ptx-samples/{name}"), format!("tests/explain/{name}.txt"));
        let observed = root().join(&seen).exists().then_some(["--observed", &seen]);
        let args = ["explain", &sample].into_iter().chain(observed.into_iter().flatten());
        insta::assert_snapshot!(name, ptxray(&args.collect::<Vec<_>>()).transcript());
    }
}

#[test]
fn races_get_the_fix_of_their_twins_and_no_other() {
    for folder in folders_in("tests/explain/fixes") {
        let answer = answer(&[folder.to_str().unwrap()]);
        assert_eq!(answer["verdict"], "bug");
        let fixes = answer["fixes"].as_array().unwrap();
        let checked = fixes.iter().filter(|fix| fix["verified"] == true);
        let row = |added: &Value| {
            let text = |key: &str| added[key].as_str().unwrap().to_owned();
            format!("{} {} {}\n", text("statement"), text("position"), added["line"])
        };
        let rows: String =
            checked.flat_map(|fix| fix["insertions"].as_array().unwrap()).map(row).collect();
        assert_eq!(rows, fs::read_to_string(folder.join("fix.txt")).unwrap(), "{folder:?}");
        assert!(!fixes.is_empty(), "{folder:?}");
    }
}

#[test]
fn fusion_is_rounding_and_a_mended_kernel_is_clean() {
    assert_eq!(answer(&[ROUNDING])["verdict"], "rounding");
    let mended = answer(&[&format!("{ROLL_CALL}/fixed-nvcc13-O3.ptx")]);
    assert_eq!((&mended["verdict"], &mended["fixes"]), (&json!("clean"), &json!([])));
}

#[test]
fn a_hang_on_older_machines_only_is_no_bug() {
    let case = "tests/cases/spin_lock_in_lockstep_warp";
    assert_eq!(answer(&[case, "--arch", "sm_60"])["verdict"], "bug");
    let newer = answer(&[case, "--arch", "sm_80"]);
    assert_eq!(newer["verdict"], "clean");
    assert_eq!(newer["other_machine_findings"][0]["kind"], "deadlock");
}

/// The first warp raises a flag. The second runs `unlucky` if it looks before that, which the fast
/// schedule never lets it do.
fn explain_early_look(unlucky: &str) -> Finished {
    let body = format!(
        "setp.lt.u32 %p0, %t, 32; @%p0 atom.global.exch.b32 %r1, [%out], 1; @%p0 ret;
        atom.global.or.b32 %r1, [%out], 0; setp.ne.u32 %p1, %r1, 0; @%p1 ret; {unlucky}"
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), crate::snippet::kernel(&body)).unwrap();
    let line = "explain k.ptx --grid 1 --block 64 --arg u32[1]=0";
    ptxray_in(folder.path(), &Vec::from_iter(line.split(' ')))
}

#[test]
fn an_instruction_that_cannot_run_is_an_error_under_any_schedule() {
    let finished = explain_early_look("frobnicate.u32 %r1, %r1;");
    assert_eq!(finished.code, Some(2), "{}", finished.transcript());
    assert!(finished.stderr.contains("frobnicate"), "{}", finished.stderr);
}

#[test]
fn a_run_that_does_not_complete_is_no_sign_that_outputs_vary() {
    let text =
        ptxray(&["explain", "tests/cases/spin_lock_in_lockstep_warp", "--arch", "sm_80"]).stdout;
    assert!(text.contains("Those that complete give the same outputs"), "{text}");
}

#[test]
fn values_are_read_as_people_paste_them() {
    for seen in [
        "16.000000, 17.000000, 18.000000",
        "expected: 31 31 31\ngot: 16 17 18 \u{2026}",
        "> h_data[16] = 24\n> h_data[2] = 18.0f\nElapsed: 3 ms",
        "array([16., 17., 18., ..., 31., 31., 31.], dtype=float32)",
        "Results:\r\n0: 16\r\n1: 17\r\n",
    ] {
        let judged = judged(REDUCTION, seen);
        assert_eq!(judged["legal"], true, "{seen}: {judged}");
        assert!(pasted(&judged["reproduced_by"][0]).stdout.starts_with("data = 16 17 18 "));
    }
}

#[test]
fn only_a_proof_makes_an_output_illegal() {
    for (input, seen, legal) in [
        // A race reaches these, so no run of ours settles them.
        (REDUCTION, "data = 3 1 4", Value::Null),
        (ROLL_CALL, "scores[5] = 1234.5", Value::Null),
        (ROLL_CALL, "Segmentation fault", Value::Null),
        (ROLL_CALL, "thread 9 counts 64\nthread 3 counts 64", json!(true)),
        (ROLL_CALL, "thread 9 counts 65.0", json!(false)),
        (ROUNDING, "plain[0] = 7.5", json!(false)),
        (
            CHECKPOINTS,
            "pass 1 checkpoint 2: thread 0\npass 1 checkpoint 1: thread 33",
            json!(false),
        ),
    ] {
        assert_eq!(judged(input, seen)["legal"], legal, "{seen}");
    }
}

/// Copies alone take the time on to `out[0]`, and a constant to `out[3]`.
#[test]
fn chance_reaches_an_output_through_an_asynchronous_copy() {
    let body = "mov.u32 %r1, %clock; st.global.u32 [%out+4], %r1; st.global.u32 [%out+8], 7;
        cp.async.ca.shared.global [cells], [%out+4], 4; cp.async.ca.shared.global [cells+4], [%out+8], 4;
        cp.async.wait_all; ld.shared.u32 %r2, [cells]; ld.shared.u32 %r3, [cells+4];
        st.global.u32 [%out], %r2; st.global.u32 [%out+12], %r3;";
    let folder = tempfile::tempdir().unwrap();
    let launch = "buffers.out = { type = 'u32', len = 4 }\nlaunch = [{ grid = 1, block = 1, args = ['out'] }]";
    fs::write(folder.path().join("launch.toml"), launch).unwrap();
    fs::write(folder.path().join("snippet.ptx"), crate::snippet::kernel(body)).unwrap();
    let legal = |seen| judged(folder.path().to_str().unwrap(), seen)["legal"].take();
    assert_eq!([legal("out[0] = 123457"), legal("out[3] = 8")], [Value::Null, json!(false)]);
}

#[test]
fn the_log_of_an_h100_is_legal() {
    let recorded = fs::read_to_string(root().join(CHECKPOINTS).join("h100.json")).unwrap();
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    let judged = judged(CHECKPOINTS, recorded["nvcc13-O3"]["printf"].as_str().unwrap());
    assert_eq!((&judged["legal"], &judged["hypothesis"]), (&json!(true), &Value::Null));
}

#[test]
fn the_fault_reproduces_a_count_without_making_it_legal() {
    let judged = judged(ROLL_CALL, "thread 7 counts 63.0\n");
    assert_eq!((&judged["legal"], &judged["unrelated_findings"]), (&json!(false), &json!([0])));
    let run = pasted(&judged["reproduced_by"][0]);
    assert!(run.stdout.contains("thread 7 counts 63.0\n") && run.stderr.contains("hypothesis"));
}

#[test]
fn commands_keep_the_launch_flags() {
    let module = format!("{REDUCTION}/nvcc13-G.ptx");
    let flags = [&module, "--block", "32", "--grid", "1", "--arg", "x=f32[32]=7"];
    let answer = answer(&flags);
    let command = answer["runs"][0]["command"].as_str().unwrap();
    let run = pasted(&json!(format!("{command} --print x")));
    assert_eq!(run.stdout, format!("x ={}\n", " 7".repeat(32)));
}

#[test]
fn markdown_keeps_users_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let sample = root().join("ptx-samples/max_reduce_hoisted");
    let read = |name: &str| fs::read_to_string(sample.join(name)).unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let name = "<b>*k*`[x](y).cu";
    write(name, read("kernel.cu").replace("best[lane + step]", "best[lane /*```\x1b*/ + step]"));
    write("k.ptx", read("nvcc13-G.ptx").replace("kernel.cu", name));
    write("launch.toml", read("launch.toml").replace("nvcc13-O3", "k"));
    let run = ptxray(&["explain", folder.path().to_str().unwrap(), "--format", "markdown"]);
    insta::assert_snapshot!(run.transcript());
}

#[test]
fn no_answer_is_an_error() {
    let unended = ptxray(&["explain", CHECKPOINTS, "--max-steps", "10", "--format", "json"]);
    assert_eq!((unended.code, &unended.json()["status"]), (Some(2), &json!("error")));
    let missing = ptxray(&["explain", CHECKPOINTS, "--observed", "missing.txt"]);
    assert!(missing.code == Some(2) && missing.stderr.contains("missing.txt"));
}

#[test]
fn the_fault_is_named_for_a_count_that_it_gives_only_other_threads() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("seen.txt");
    fs::write(&file, "thread 0 counts 63.0\n").unwrap();
    let told = ptxray(&["explain", ROLL_CALL, "--observed", file.to_str().unwrap()]).transcript();
    let told = told.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(told.contains("The reconvergence fault gives such a number"), "{told}");
}

#[test]
fn an_unrolled_warp_sum_gets_checked_warp_barriers() {
    let fix = answer(&["tests/explain/unrolled_warp_sum"])["fixes"][0].take();
    assert_eq!(fix["verified"], true);
    let added = fix["insertions"].as_array().unwrap();
    assert!(added.iter().all(|insertion| insertion["statement"] == "__syncwarp();"));
    // Line 8 races only with the next line, and still needs a barrier after it.
    assert!(
        added.iter().any(|insertion| insertion["position"] == "after" && insertion["line"] == 8)
    );
}
