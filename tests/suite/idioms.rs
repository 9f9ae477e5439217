//! Correct code that looks wrong, and wrong code whose cause is easy to mistake.

use serde_json::{Value, json};

use crate::snippet;

fn report(body: &str, flags: &str) -> Value {
    snippet::run(body, &format!("--grid 2 --block 32 --arg out=u32[128]=0{flags}")).json()
}

#[test]
fn the_read_that_starts_a_compare_and_swap_loop_is_only_a_note() {
    let body = "ld.global.u32 %r1, [%out];
        AGAIN: add.u32 %r2, %r1, 1; atom.global.cas.b32 %r3, [%out], %r1, %r2;
        setp.ne.u32 %p0, %r3, %r1; mov.u32 %r1, %r3; @%p0 bra AGAIN;";
    let lenient = report(body, "");
    assert_eq!((snippet::kinds(&lenient), &lenient["buffers"]["out"][0]), (vec![], &json!(64)));
    assert_eq!(snippet::kinds(&report(body, " --strict")), ["data-race"]);

    let unchecked = "ld.global.u32 %r1, [%out]; st.global.u32 [%own+4], %r1; atom.global.cas.b32 %r3, [%out], 0, 1;";
    assert_eq!(snippet::kinds(&report(unchecked, "")), ["data-race"]);
}

#[test]
fn reserved_shared_memory_is_there_for_those_who_ask() {
    let body =
        "mov.u32 %r1, %reserved_smem_offset_1; atom.shared.add.u32 %r2, [%r1+8], 1; bar.sync 0;
        ld.shared.u32 %r2, [%r1+8]; st.global.u32 [%own], %r2;";
    let asked = report(body, "");
    assert_eq!((snippet::kinds(&asked), &asked["buffers"]["out"][0]), (vec![], &json!(32)));
    assert_eq!(snippet::kinds(&report("ld.shared.u32 %r2, [8];", "")), ["out-of-bounds"]);
}

#[test]
fn buffers_may_be_swapped_with_xor() {
    let body = ".shared .align 4 .b32 others[64]; mov.u32 %r1, cells; mov.u32 %r2, others;
        xor.b32 %r3, %r1, %r2; xor.b32 %r4, %r1, %r3; mad.lo.u32 %r5, %t, 4, %r4; st.shared.u32 [%r5], 1;";
    assert_eq!(snippet::kinds(&report(body, "")), [""; 0]);
}

#[test]
fn a_fence_by_one_thread_does_not_release_its_block_s_stores() {
    let body = "st.global.u32 [%own+4], 1; setp.ne.u32 %p0, %t, 0; @%p0 ret;
        membar.gl; atom.global.add.u32 %r1, [%out], 1; setp.eq.u32 %p0, %r1, 0; @%p0 ret;
        membar.gl; ld.global.u32 %r2, [%out+8]; st.global.u32 [%out+400], %r2;";
    let advice = report(body, "")["findings"][0]["advice"][0].to_string();
    assert!(advice.contains("`__syncthreads()` before its fence"), "{advice}");
}

#[test]
fn a_block_that_polls_between_barriers_soon_lets_others_run() {
    let body = "setp.eq.u32 %p0, %b, 1; @%p0 red.global.add.u32 [%out], 1; @%p0 ret;
        POLL: bar.sync 0; ld.relaxed.gpu.global.u32 %r1, [%out]; bar.sync 0; setp.eq.u32 %p1, %r1, 0; @%p1 bra POLL;";
    assert_eq!(report(body, " --max-steps 1000")["status"], "completed");
}

#[test]
fn loads_past_the_first_cache_are_volatile_only_where_one_polls() {
    let flagged = |advance: &str| {
        let body = format!(
            "setp.eq.u32 %p0, %r0, 32; @%p0 st.global.cg.u32 [%out], 1; setp.ne.u32 %p0, %r0, 0; @%p0 ret;
            mov.u64 %d0, %out; mov.u32 %r2, 0;
            OUTER: ld.global.cg.u32 %r1, [%d0]; {advance}
            INNER: add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 2; @%p1 bra INNER;
            setp.eq.u32 %p1, %r1, 0; @%p1 bra OUTER;"
        );
        snippet::kinds(&report(&body, "")).contains(&"data-race")
    };
    assert!(!flagged(""));
    assert!(flagged("add.u64 %d0, %d0, 0;"));
}
