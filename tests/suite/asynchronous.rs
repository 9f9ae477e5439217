//! The rules for mbarriers, clusters, tensor maps and the registers of `wgmma`, a few instructions at a time.

use std::fs;

use crate::common::{Finished, ptxray_in};
use crate::snippet;

const PARTS: [(&str, &str); 17] = [
    ("FIRST", "setp.eq.u32 %p0, %t, 0;"),
    ("INIT", "mbarrier.init.shared.b64 [cells+128], 64;"),
    ("ARRIVE", "mbarrier.arrive.shared.b64 _, [cells+128];"),
    ("SINGLE", "@%p0 mbarrier.init.shared.b64 [cells+128], 1; fence.proxy.async; bar.sync 0;"),
    ("LOAD", "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [cells+128], 16;
        @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [cells], [%out], 16, [cells+128];"),
    ("TEST", "mbarrier.try_wait.parity.shared.b64 %p1, [cells+128], 0;"),
    ("INVAL", "bar.sync 0; @%p0 mbarrier.inval.shared.b64 [cells+128]; bar.sync 0;"),
    ("MEET", "barrier.cluster.arrive; barrier.cluster.wait;"),
    ("VISIT", "mapa.shared::cluster.u32 %r2, %cell, %r1; st.shared::cluster.u32 [%r2], 1;"),
    ("STORE", "cp.async.bulk.global.shared::cta.bulk_group [%out], [cells], 16; cp.async.bulk.commit_group;"),
    ("DRAIN", "cp.async.bulk.wait_group 0;"),
    ("READY", "@%p0 st.shared.v4.b32 [cells], {1, 2, 3, 4}; fence.proxy.async; bar.sync 0;"),
    ("ONES", "setp.lt.u32 %p1, %t, 64; @%p1 st.shared.b32 [%cell], 0x3c003c00; fence.proxy.async; bar.sync 0;
        mov.u64 %d0, cells; shr.u64 %d0, %d0, 4; mov.b32 %r1, 0; mov.b32 %r2, 0; mov.b32 %r3, 0x3c003c00;"),
    ("FENCE", "wgmma.fence.sync.aligned;"),
    ("PRODUCT", "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1, %r2}, {%r3, %r3, %r3, %r3}, %d0, 1, 1, 1, 0;
        wgmma.commit_group.sync.aligned;"),
    ("WAIT", "wgmma.wait_group.sync.aligned 0;"),
    ("SAVE", "st.global.b32 [%own], %r1;"),
];
/// Two `.f16` sums of 16 ones.
const SIXTEENS: u32 = 0x4c00_4c00;
const CLUSTER: &str = "--grid 2 --cluster 2 --block 32";

fn run(body: &str, flags: &str) -> Finished {
    let body = PARTS.iter().fold(body.to_owned(), |body, (name, code)| body.replace(name, code));
    snippet::run(&body, &format!("--arch sm_90 --arg out=u32[128]=0 {flags}"))
}

/// Each body with the words of its one finding, or with none.
fn check(flags: &str, cases: &[(&str, &str)]) {
    check_under(&["fast", "timed", "random"], flags, cases);
}

fn check_under(schedules: &[&str], flags: &str, cases: &[(&str, &str)]) {
    for schedule in schedules {
        for (body, words) in cases {
            let report = run(body, &format!("{flags} --schedule {schedule}")).json();
            let findings = report["findings"].as_array().unwrap();
            let says =
                |finding: &serde_json::Value| finding["message"].as_str().unwrap().contains(words);
            let holds =
                if words.is_empty() { findings.is_empty() } else { findings.iter().any(says) };
            assert!(holds, "{body} under {schedule} should give `{words}`: {findings:#?}");
        }
    }
}

#[test]
fn an_mbarrier_is_published_before_it_is_used() {
    let early = "is used with nothing to order that after its `init`";
    check(
        "--grid 1 --block 64",
        &[
            ("FIRST @%p0 INIT bar.sync 0; ARRIVE", ""),
            ("FIRST @%p0 INIT ARRIVE bar.sync 0;", early),
            ("FIRST @%p0 INIT bar.warp.sync -1; ARRIVE", early),
            ("setp.eq.u32 %p0, %t, 63; @%p0 INIT bar.warp.sync -1; ARRIVE", early),
        ],
    );
}

#[test]
fn a_test_of_an_mbarrier_needs_its_loop() {
    let (flags, read) = ("--grid 1 --block 64", "ld.shared.b32 %r1, [cells];");
    check(flags, &[(&format!("FIRST SINGLE LOAD again: TEST @!%p1 bra again; {read}"), "")]);
    let unlooped = format!("FIRST SINGLE LOAD TEST {read}");
    check_under(&["fast", "timed"], flags, &[(&unlooped, "is read before a wait on its mbarrier")]);
}

#[test]
fn an_mbarrier_lives_from_its_init_to_its_inval() {
    let (never, dead) = ("is used before any `mbarrier.init`", "is used after `mbarrier.inval`");
    check(
        "--grid 1 --block 64",
        &[
            ("ARRIVE", never),
            ("TEST", never),
            ("FIRST SINGLE INVAL @%p0 ARRIVE", dead),
            ("FIRST SINGLE INVAL LOAD", dead),
            ("FIRST SINGLE @%p0 ARRIVE INVAL TEST", ""),
            ("FIRST SINGLE INVAL SINGLE @%p0 ARRIVE", ""),
        ],
    );
}

#[test]
fn an_arrival_counts_for_no_more_than_its_phase_lacks() {
    let arrive = |count| format!("@%p0 mbarrier.arrive.shared.b64 _, [cells+128], {count};");
    let twice = |first, second| format!("FIRST @%p0 INIT {} {}", arrive(first), arrive(second));
    check(
        "--grid 1 --block 32",
        &[
            (&twice(60, 4), ""),
            (&twice(64, 64), ""),
            (&twice(60, 5), "counts for 5 on the mbarrier at `cells[16]`, which lacks only 4"),
            (&twice(64, 65), "which lacks only 64"),
            ("FIRST SINGLE LOAD again: TEST @!%p1 bra again; bar.sync 0; @%p0 ARRIVE", ""),
        ],
    );
}

#[test]
fn a_copy_takes_no_more_than_its_size() {
    let copy = |supplied| {
        format!(
            "mov.b32 %r1, {supplied}; cp.async.ca.shared.global [%cell], [%own], 4, %r1; cp.async.wait_all;"
        )
    };
    let long = "a `cp.async` of 4 bytes has a source size of";
    check("--grid 1 --block 32", &[(&copy(4), ""), (&copy(5), long), (&copy(-1), long)]);
}

#[test]
fn a_deadlock_tells_apart_the_mbarriers_of_one_line() {
    let body = "FIRST @%p0 mbarrier.init.shared.b64 [cells], 1; @%p0 mbarrier.init.shared.b64 [cells+8], 2;
        @%p0 mbarrier.arrive.shared.b64 _, [cells+8]; bar.sync 0;
        shr.u32 %r1, %t, 5; mov.u32 %r2, cells; mad.lo.u32 %r2, %r1, 8, %r2;
        again: mbarrier.test_wait.parity.shared.b64 %p1, [%r2], 0; @!%p1 bra again;";
    let report = run(body, "--grid 1 --block 64").json()["findings"][0].to_string();
    for words in [
        "for ever on `cells[1]`",
        "threads 32-63 spin here\"",
        "threads 0-31 spin here on `cells[0]`",
    ] {
        assert!(report.contains(words), "{words}: {report}");
    }
}

#[test]
fn each_thread_arrives_once_and_then_waits_at_the_clusters_barrier() {
    let unarrived = "wait at the cluster's barrier without having arrived";
    check(
        CLUSTER,
        &[
            ("MEET MEET", ""),
            ("barrier.cluster.wait;", unarrived),
            ("MEET barrier.cluster.wait;", unarrived),
        ],
    );
    check_under(
        &["fast"],
        CLUSTER,
        &[("barrier.cluster.arrive; MEET", "arrive twice in one phase")],
    );
}

#[test]
fn a_block_visits_only_a_member_of_its_cluster_that_has_started() {
    check(
        CLUSTER,
        &[
            ("xor.b32 %r1, %b, 1; MEET VISIT MEET", ""),
            ("xor.b32 %r1, %b, 1; VISIT MEET", "a block that may not have started"),
            ("mov.b32 %r1, %b; VISIT MEET", ""),
            ("add.u32 %r1, %b, 1; MEET VISIT MEET", "rank 2, which is outside the cluster"),
            ("sub.u32 %r1, %b, 1; MEET VISIT MEET", "a negative or huge rank"),
        ],
    );
    check("--grid 1 --block 32", &[("mov.b32 %r1, 1; VISIT", "rank 1, which is outside")]);
}

#[test]
fn a_race_on_another_blocks_shared_memory_asks_for_the_clusters_barrier() {
    let body = "xor.b32 %r1, %b, 1; MEET VISIT ld.shared.b32 %r3, [%cell]; MEET";
    let report = run(body, CLUSTER).json()["findings"][0].to_string();
    assert!(
        report.contains("put `cluster.sync()` between") && !report.contains("grid.sync"),
        "{report}"
    );
}

#[test]
fn a_bulk_store_needs_its_fence_and_its_wait() {
    let unfenced = "with no proxy fence between";
    let write = "FIRST @!%p0 ret; st.shared.v4.b32 [cells], {1, 2, 3, 4};";
    check(
        "--grid 1 --block 64",
        &[
            (&format!("{write} fence.proxy.async.shared::cta; STORE DRAIN"), ""),
            (&format!("{write} fence.proxy.async.global; STORE DRAIN"), unfenced),
            (&format!("{write} fence.proxy.async; STORE"), "a block exits before any wait covers"),
            ("FIRST READY STORE DRAIN", ""),
            ("FIRST READY STORE STORE DRAIN", "before `cp.async.bulk.wait_group` covers"),
        ],
    );
}

#[test]
fn a_running_wgmma_owns_its_registers() {
    let read = "an accumulator is read before `wgmma.wait_group`";
    check(
        "--grid 1 --block 128",
        &[
            ("ONES FENCE PRODUCT WAIT SAVE", ""),
            ("ONES FENCE PRODUCT SAVE WAIT", read),
            ("ONES FENCE PRODUCT PRODUCT wgmma.wait_group.sync.aligned 1; SAVE WAIT", read),
            (
                "ONES FENCE PRODUCT add.u32 %r1, %t, 1; WAIT SAVE",
                "an accumulator is written before",
            ),
            ("ONES FENCE PRODUCT add.u32 %r3, %t, 1; WAIT SAVE", "a register of A is overwritten"),
            ("ONES FENCE PRODUCT mov.b32 %r4, %r1; WAIT st.global.b32 [%own], %r4;", ""),
            ("ONES FENCE PRODUCT mov.b32 %r4, %r1; st.global.b32 [%own], %r4; WAIT", read),
            ("ONES PRODUCT WAIT SAVE", "first `wgmma` has no `wgmma.fence`"),
            ("ONES FENCE PRODUCT WAIT PRODUCT WAIT SAVE", ""),
            (
                "ONES FENCE PRODUCT WAIT add.u32 %r1, %r1, 1; PRODUCT WAIT",
                "no `wgmma.fence` between",
            ),
            ("ONES FENCE PRODUCT WAIT add.u32 %r1, %r1, 1; FENCE PRODUCT WAIT", ""),
        ],
    );
}

#[test]
fn sums_arrive_at_the_wait_even_where_they_were_moved() {
    for (body, wanted) in [
        ("ONES FENCE PRODUCT WAIT SAVE", SIXTEENS),
        ("ONES FENCE PRODUCT SAVE WAIT", 0),
        ("ONES FENCE PRODUCT mov.b32 %r4, %r1; WAIT st.global.b32 [%own], %r4;", SIXTEENS),
        ("ONES FENCE PRODUCT sub.u32 %r3, %t, %t; WAIT SAVE", SIXTEENS),
    ] {
        assert_eq!(run(body, "--grid 1 --block 128").json()["buffers"]["out"][0], wanted, "{body}");
    }
}

/// An H100 stops on each of these as an illegal instruction, or its driver refuses the map.
#[test]
fn a_tensor_copy_that_the_hardware_refuses_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group";
    let reduce = |operation| {
        format!("cp.reduce.async.bulk.tensor.2d.global.shared::cta.{operation}.bulk_group")
    };
    for (keys, instruction, corner, cause) in [
        ("type = 'u32'", store.to_owned(), "0, -1", "cannot start before the tensor"),
        ("type = 'u32'", store.to_owned(), "1, 0", "not a multiple of 16 bytes"),
        ("type = 'f32'", reduce("min"), "0, 0", "not defined on the tensor map's type"),
        ("type = 'i64'", reduce("xor"), "0, 0", "not defined on the tensor map's type"),
        ("nan_fill = true", store.to_owned(), "0, 0", "only floats can be filled with NaN"),
        ("strides = [32, 32]", store.to_owned(), "0, 0", "`strides` needs a number for each"),
    ] {
        let launch = format!(
            "buffers.x = {{ type = 'u32', len = 128, fill = 0 }}
             tensor_maps.map = {{ buffer = 'x', dims = [8, 8], box = [4, 2], {keys} }}
             launch = [{{ grid = 1, block = 1, args = ['map'] }}]"
        );
        let body = format!("{instruction} [%out, {{{corner}}}], [cells];");
        fs::write(folder.path().join("launch.toml"), launch).unwrap();
        fs::write(folder.path().join("copy.ptx"), snippet::kernel(&body)).unwrap();
        let finished = ptxray_in(folder.path(), &["run", "copy.ptx", "--launch", "launch.toml"]);
        assert!(finished.code == Some(2) && finished.stderr.contains(cause), "{}", finished.stderr);
    }
}
