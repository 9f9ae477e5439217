//! What the schedules and architectures change, and what they must not.

use serde_json::{Value, json};

use crate::common::{ptxray, root};
use crate::snippet::{self, PRINT};

fn sample(name: &str, build: &str, flags: &str) -> Value {
    let (module, launch) =
        (format!("ptx-samples/{name}/{build}.ptx"), format!("ptx-samples/{name}/launch.toml"));
    let mut args = vec!["run", &module, "--launch", &launch, "--format", "json"];
    args.extend(flags.split(' '));
    ptxray(&args).json()
}

fn printed(report: &Value) -> Vec<&str> {
    report["printf"].as_array().unwrap().iter().map(|line| line["text"].as_str().unwrap()).collect()
}

#[test]
fn emulation_hides_a_shared_scratch_array_but_not_its_race() {
    let run = |build, schedule| {
        sample("forum_scratch_in_global", build, &format!("--print totals --schedule {schedule}"))
    };
    let totals = |report: &Value| -> Vec<f64> {
        serde_json::from_value(report["buffers"]["totals"].clone()).unwrap()
    };
    let right = totals(&run("fixed-nvcc13-O3", "fast"));
    let is_right = |report: &Value| {
        totals(report).iter().zip(&right).all(|(a, b)| (a - b).abs() <= 1e-5 + 1e-5 * b.abs())
    };
    for build in ["nvcc13-O3", "nvcc13-G"] {
        let (emulated, timed) = (run(build, "emulation"), run(build, "timed"));
        assert!(is_right(&emulated) && !is_right(&timed), "{build}");
        assert!(
            [emulated, timed].iter().all(|report| snippet::kinds(report).contains(&"data-race"))
        );
    }
}

#[test]
fn only_the_fault_lets_checkpoints_overtake_a_barrier() {
    let is_in_order = |flags: &str| {
        let report = sample("forum_printf_order", "nvcc13-O3", flags);
        let stages: Vec<&str> =
            printed(&report).iter().map(|line| line.split(':').next().unwrap()).collect();
        assert_eq!(stages.len(), 40, "{flags}");
        assert_eq!(report["hypothesis"].is_string(), flags.contains("fault"));
        stages.is_sorted()
    };
    for arch in ["sm_20", "sm_35", "sm_60", "sm_70", "sm_90"] {
        for schedule in ["fast", "timed", "emulation", "random --seed 1", "random --seed 2"] {
            assert!(
                is_in_order(&format!("--arch {arch} --schedule {schedule}")),
                "{arch} {schedule}"
            );
        }
    }
    assert!(!is_in_order("--arch sm_35 --reconvergence-fault"));
}

#[test]
fn the_fault_needs_a_lockstep_machine() {
    let run = ptxray(&["run", "ptx-samples/forum_printf_order", "--reconvergence-fault"]);
    assert_eq!(run.code, Some(2));
    assert!(run.stderr.contains("--arch sm_35"), "{}", run.stderr);
}

#[test]
fn printf_order_tells_barriers_from_luck() {
    let report = sample("forum_printf_order", "nvcc13-O3", "--schedule timed");
    // Four threads print between each two barriers.
    for (index, line) in report["printf"].as_array().unwrap().iter().enumerate().skip(1) {
        assert_eq!(line["phase"], index / 4);
        assert_eq!(line["follows_by"], if index % 4 == 0 { "block-barrier" } else { "luck" });
    }
}

#[test]
fn each_explored_outcome_comes_with_a_command_that_repeats_it() {
    let body = "mov.u32 %r1, %warpid; st.volatile.global.u32 [%out], %r1;";
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("last writer.ptx");
    std::fs::write(&module, snippet::kernel(body)).unwrap();
    let mut args = vec!["run", module.to_str().unwrap()];
    args.extend(
        "--grid 1 --block 96 --arg out=u32[1]=9 --print out --format json --explore 40".split(' '),
    );
    let report = ptxray(&args).json();
    let outcomes = report["exploration"]["outcomes"].as_array().unwrap();
    assert_eq!(outcomes.iter().map(|outcome| outcome["count"].as_u64().unwrap()).sum::<u64>(), 40);
    let repeat = |outcome: &Value| {
        let words = shlex::split(outcome["command"].as_str().unwrap()).unwrap();
        let words: Vec<&str> = words[1..].iter().map(String::as_str).collect();
        crate::common::ptxray_in(root(), &words).json()["buffers"]["out"][0].as_u64().unwrap()
    };
    let mut winners: Vec<u64> = outcomes.iter().map(repeat).collect();
    winners.sort_unstable();
    assert_eq!(winners, [0, 1, 2]);
}

/// Returns the report, once it is the same on one host thread as on three.
fn same_on_any_threads(body: &str, flags: &str) -> Value {
    let run = |jobs| snippet::run(body, &format!("--grid 96 --block 64 {flags} --jobs {jobs}"));
    let (alone, shared) = (run(1), run(3));
    assert_eq!((alone.code, &alone.stdout), (shared.code, &shared.stdout), "{body}");
    alone.json()
}

#[test]
fn host_threads_change_nothing() {
    let own = same_on_any_threads("st.global.u32 [%own], %r0;", "--arg out=u32[6144]");
    assert_eq!(own["buffers"]["out"], json!((0..6144).collect::<Vec<_>>()));

    let sum = "cvt.rn.f32.u32 %r1, %r0; rcp.rn.f32 %r1, %r1; setp.ne.u32 %p0, %r0, 0; @%p0 red.global.add.f32 [%out], %r1;";
    let total = (1..6144).fold(0.0, |total, n| total + 1.0 / n as f32);
    assert_eq!(
        same_on_any_threads(sum, "--arg out=f32[1]=0")["buffers"]["out"][0].as_f64().unwrap()
            as f32,
        total
    );

    let lines = same_on_any_threads(
        &format!("setp.ne.u32 %p0, %t, 0; @%p0 ret; mov.u32 %r1, %b; {PRINT}"),
        "--arg out=u32[1]",
    );
    assert_eq!(printed(&lines), (0..96).map(|block| format!("{block}\n")).collect::<Vec<_>>());

    let tickets = "atom.global.add.u32 %r1, [%out], 1; st.global.u32 [%own+4], %r1;";
    assert_eq!(same_on_any_threads(tickets, "--arg out=u32[6145]=0")["buffers"]["out"][6144], 6143);

    // Only the first and the last block meet.
    let far_race =
        "st.global.u32 [%own], 1; setp.eq.u32 %p0, %r0, 6143; @%p0 st.global.u32 [%out], 2;";
    assert_eq!(
        snippet::kinds(&same_on_any_threads(far_race, "--arg out=u32[6144]")),
        ["data-race"]
    );
    assert_eq!(
        same_on_any_threads(far_race, "--arg out=u32[6144] --no-check")["buffers"]["out"][0],
        2
    );

    let limited =
        same_on_any_threads("st.global.u32 [%own], 1;", "--arg out=u32[6144] --max-steps 1000");
    assert_eq!(limited["status"], "limit");
}

#[test]
fn more_atomics_than_host_threads_can_log_are_applied_in_order() {
    const ROUNDS: u32 = 600;
    let work = "add.u32 %r3, %r3, 1;".repeat(16);
    let body = format!(
        "add.u32 %r1, %r0, 1; cvt.rn.f32.u32 %r1, %r1; rcp.rn.f32 %r1, %r1; st.global.u32 [%own+8], %r1;
         AGAIN: {work} red.global.add.f32 [%out], %r1;
         add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, {ROUNDS}; @%p0 bra AGAIN;
         red.global.add.u32 [%out+4], %r0;"
    );
    let report = same_on_any_threads(&body, "--arg out=u32[6146]=0 --no-check");
    let threads = (0..192).flat_map(|warp| (0..32 * ROUNDS).map(move |at| 32 * warp + at % 32));
    let total = threads.fold(0.0, |total, thread| total + 1.0 / (thread + 1) as f32);
    let out = &report["buffers"]["out"];
    assert_eq!([&out[0], &out[1], &out[3]], [total.to_bits(), (0..6144).sum(), 0.5f32.to_bits()]);
}

#[test]
fn a_spin_whose_lanes_overwrite_each_other_is_a_deadlock() {
    for word in ["and.b32 %r1, %t, 0;", "shr.u32 %r1, %t, 4;", "and.b32 %r1, %t, 7;"] {
        let body = format!(
            "{word} mad.wide.u32 %d0, %r1, 4, %out;
             AGAIN: st.global.u32 [%d0+4], %t; ld.volatile.global.u32 %r2, [%out];
             setp.eq.u32 %p0, %r2, 0; @%p0 bra AGAIN;"
        );
        let run = snippet::run(&body, "--grid 1 --block 32 --arg out=u32[64]=0 --max-steps 100000");
        assert_eq!(run.json()["status"], "deadlock", "{word}");
    }
}

#[test]
fn equal_stores_are_a_note_unless_strict() {
    let run = |flag| {
        snippet::run(
            "st.global.u32 [%out], 7;",
            &format!("--grid 2 --block 32 --arg out=u32[1]{flag}"),
        )
    };
    let (lenient, strict) = (run(""), run(" --strict"));
    assert_eq!(
        (lenient.code, &lenient.json()["findings"][0]["severity"]),
        (Some(0), &json!("note"))
    );
    assert_eq!((strict.code, snippet::kinds(&strict.json())), (Some(1), vec!["data-race"]));
}
