//! The rules for mbarriers, tensor maps and the registers of `wgmma`, a few instructions at a time.

use std::fs;

use crate::common::{Finished, ptxray_in};
use crate::snippet;

const PARTS: [(&str, &str); 11] = [
    ("FIRST", "setp.eq.u32 %p0, %t, 0;"),
    ("INIT", "mbarrier.init.shared.b64 [cells+128], 64;"),
    ("ARRIVE", "mbarrier.arrive.shared.b64 _, [cells+128];"),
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

fn run(body: &str, flags: &str) -> Finished {
    let body = PARTS.iter().fold(body.to_owned(), |body, (name, code)| body.replace(name, code));
    snippet::run(&body, &format!("--arch sm_90 --grid 1 --arg out=u32[128]=0 {flags}"))
}

/// Each body with the words of its one finding, or with none.
fn check(flags: &str, cases: &[(&str, &str)]) {
    for schedule in ["fast", "timed", "random"] {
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
        "--block 64",
        &[
            ("FIRST @%p0 INIT bar.sync 0; ARRIVE", ""),
            ("FIRST @%p0 INIT ARRIVE bar.sync 0;", early),
            ("FIRST @%p0 INIT bar.warp.sync -1; ARRIVE", early),
            ("setp.eq.u32 %p0, %t, 63; @%p0 INIT bar.warp.sync -1; ARRIVE", early),
        ],
    );
}

#[test]
fn a_bulk_store_needs_its_fence_and_its_wait() {
    let unfenced = "with no proxy fence between";
    let write = "FIRST @!%p0 ret; st.shared.v4.b32 [cells], {1, 2, 3, 4};";
    check(
        "--block 64",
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
        "--block 128",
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
        assert_eq!(run(body, "--block 128").json()["buffers"]["out"][0], wanted, "{body}");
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
