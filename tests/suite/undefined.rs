//! Which uses of an undefined value matter, by the rules of `docs/findings/uninitialized-read.md`.

use crate::snippet::{self, PRINT};

/// Runs `body` in one warp, with an uninitialised shared word in `%r1`.
fn kinds_with_undefined(body: &str) -> Vec<String> {
    let body = format!("ld.shared.u32 %r1, [%cell];\n{body}");
    let run = snippet::run(&body, "--grid 1 --block 32 --arg out=u32[128]=0");
    assert_ne!(run.code, Some(2), "{}", run.stderr);
    snippet::kinds(&run.json()).into_iter().map(str::to_owned).collect()
}

#[test]
fn a_value_that_matters_is_reported_once() {
    for body in [
        "st.global.u32 [%own], %r1;",
        "mul.lo.u32 %r2, %r1, 0; st.global.u32 [%own], %r2;",
        "setp.eq.u32 %p0, %r1, 7; @%p0 bra END; st.global.u32 [%own], 1; END:",
        "mad.wide.u32 %d0, %r1, 4, %own; ld.global.u32 %r2, [%d0];",
        PRINT,
        "setp.eq.u32 %p0, %t, 3; selp.u32 %r2, %r1, 0, %p0; st.global.u32 [%own], %r2;",
        "setp.eq.u32 %p0, %t, 99; selp.u32 %r2, %r1, 0, !%p0; st.global.u32 [%own], %r2;",
        "setp.eq.u32 %p0, %r1, 3; selp.u32 %r2, 1, 0, %p0; st.global.u32 [%own], %r2;",
        "st.shared.u32 [%cell+128], %r1; ld.shared.u32 %r2, [%cell+128]; st.global.u32 [%own], %r2;",
        "shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1; st.global.u32 [%own], %r2;",
        "atom.shared.add.u32 %r2, [%cell], 1; ld.shared.u32 %r2, [%cell]; st.global.u32 [%own], %r2;",
    ] {
        assert_eq!(kinds_with_undefined(body), ["uninitialized-read"], "{body}");
    }
}

#[test]
fn a_value_that_does_not_matter_is_not() {
    for body in [
        "add.u32 %r2, %r1, 1;",
        "mov.u32 %r1, 5; st.global.u32 [%own], %r1;",
        "setp.eq.u32 %p0, %t, 99; selp.u32 %r2, %r1, 0, %p0; st.global.u32 [%own], %r2;",
        "setp.eq.u32 %p0, %t, 99; selp.u32 %r2, 0, %r1, !%p0; st.global.u32 [%own], %r2;",
        "and.b32 %r2, %r1, 0; st.global.u32 [%own], %r2;",
        "setp.eq.u32 %p0, %t, 99; setp.eq.u32 %p1, %r1, 0; and.pred %p2, %p0, %p1; @%p2 trap;",
        "setp.eq.u32 %p0, %t, 0; @%p0 mov.u32 %r1, 9; shfl.sync.idx.b32 %r2, %r1, 0, 31, -1;
         st.global.u32 [%own], %r2;",
        "atom.shared.exch.b32 %r2, [%cell], 1; ld.shared.u32 %r2, [%cell]; st.global.u32 [%own], %r2;",
    ] {
        assert_eq!(kinds_with_undefined(body), [""; 0], "{body}");
    }
}

#[test]
fn padding_may_be_copied_but_not_used() {
    // struct { int tag; double value; }
    let load = ".local .align 16 .b8 item[16]; st.local.u32 [item], 1; st.local.u64 [item+8], 2;
        ld.local.v4.u32 {%r2, %r3, %r4, %r5}, [item]; mad.wide.u32 %d0, %t, 16, %out;";
    let store = "st.global.v4.u32 [%d0], {%r2, %r3, %r4, %r5};";
    assert_eq!(kinds_with_undefined(&format!("{load} {store}")), [""; 0]);
    assert_eq!(
        kinds_with_undefined(&format!("{load} add.u32 %r3, %r3, 1; {store}")),
        ["uninitialized-read"]
    );
}

#[test]
fn a_shuffle_from_a_lane_that_left_matters_only_if_it_is_kept() {
    let shuffle = "setp.ge.u32 %p0, %t, 20; @%p0 ret; shfl.sync.down.b32 %r2, %t, 4, 31, 0xfffff;";
    let keep_below =
        |lanes| format!("{shuffle} setp.lt.u32 %p1, %t, {lanes}; @%p1 st.global.u32 [%own], %r2;");
    assert_eq!(kinds_with_undefined(&keep_below(16)), [""; 0]);
    assert_eq!(kinds_with_undefined(&keep_below(17)), ["warp-sync"]);
}

#[test]
fn writing_a_bit_field_initialises_its_word() {
    let used = "ld.shared.u32 %r2, [%cell]; st.global.u32 [%own], %r2;";
    for write in [
        "and.b32 %r2, %r1, -8; or.b32 %r2, %r2, 5;",
        "and.b32 %r2, %r1, -8;",
        "bfi.b32 %r2, %t, %r1, 3, 9;",
    ] {
        assert_eq!(
            kinds_with_undefined(&format!("{write} st.shared.u32 [%cell], %r2; {used}")),
            [""; 0],
            "{write}"
        );
    }
    for misuse in ["and.b32 %r2, %r1, 255;", "or.b32 %r2, %r1, 4;"] {
        assert_eq!(
            kinds_with_undefined(&format!("{misuse} st.global.u32 [%own], %r2;")),
            ["uninitialized-read"],
            "{misuse}"
        );
    }
}

#[test]
fn the_unwritten_half_of_a_pair_is_no_padding() {
    let body =
        "mad.lo.u32 %r2, %t, 4, %cell; st.shared.u32 [%r2], 1; ld.shared.v2.u32 {%r3, %r4}, [%r2];
        mad.wide.u32 %d0, %t, 8, %out; st.global.v2.u32 [%d0], {%r3, %r4};";
    let run = snippet::run(body, "--grid 1 --block 32 --arg out=u32[64]");
    assert_eq!(snippet::kinds(&run.json()), ["uninitialized-read"]);
}

/// Runs a loop of three rounds around `update`, which has the register `%r5` that nothing has set.
fn kinds_in_loop(update: &str, after: &str) -> Vec<String> {
    let body = format!(
        ".loc 1 1 1\nmov.u32 %r1, 0; LOOP: {update}
        add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3; @%p0 bra LOOP; {after}"
    );
    let run = snippet::run(&body, "--grid 2 --block 32 --arg out=u32[64]=0");
    assert_ne!(run.code, Some(2), "{}", run.stderr);
    snippet::kinds(&run.json()).into_iter().map(str::to_owned).collect()
}

#[test]
fn a_register_that_is_only_ever_updated_is_undefined() {
    let store = "st.global.u32 [%own], %r5;";
    for update in [
        "add.u32 %r5, %r5, %t;",
        "max.u32 %r5, %r5, %t;",
        // As `-G` writes it.
        "mov.b32 %r6, %r5; bra NEXT; NEXT: mad.lo.u32 %r7, %t, %t, %r6; mov.b32 %r5, %r7;",
    ] {
        assert_eq!(kinds_in_loop(update, store), ["uninitialized-read"], "{update}");
        assert_eq!(kinds_in_loop(update, ""), [""; 0], "unused: {update}");
    }
    for update in [
        "setp.eq.u32 %p1, %r1, 0; @%p1 mov.u32 %r5, 0; add.u32 %r5, %r5, %t;",
        "setp.eq.u32 %p1, %r1, 0; selp.u32 %r6, 0, %r5, %p1; add.u32 %r5, %r6, %t;",
        "prmt.b32 %r5, %r5, %t, 0x1054;",
    ] {
        assert_eq!(kinds_in_loop(update, store), [""; 0], "{update}");
    }
}
