//! PTX that compilers do not write, but people and generators may.

use serde_json::Value;

use crate::common::{Finished, ptxray_in};

/// Runs one thread, and stores its `%r1`.
fn run(declarations: &str, body: &str) -> Finished {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 out) {{
        .reg .b32 %r<3>; .reg .b64 %out, %d<2>; .reg .pred %p<2>; ld.param.u64 %out, [out];
        {body}
        st.global.u32 [%out], %r1; }}\n"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), text).unwrap();
    let line = "run k.ptx --grid 1 --block 1 --arg out=u32[2]=0 --print out --format json";
    ptxray_in(folder.path(), &Vec::from_iter(line.split(' ')))
}

#[track_caller]
fn result(declarations: &str, body: &str) -> Value {
    let end = run(declarations, body);
    assert_eq!(end.code, Some(0), "{body}\n{}", end.transcript());
    end.json()["buffers"]["out"][0].clone()
}

#[track_caller]
fn assert_refused(declarations: &str, body: &str, cause: &str) {
    let end = run(declarations, body);
    assert!(end.code == Some(2) && end.stderr.contains(cause), "{}", end.transcript());
}

#[test]
fn any_instruction_may_take_a_function_s_address() {
    let functions = ".func (.reg .b32 r) seven() { mov.u32 r, 7; }
        .func (.reg .b64 r) same(.reg .b64 a) { mov.u64 r, a; }";
    for taking in [
        "mov.u64 %d0, seven;",
        "selp.b64 %d0, 0, seven, %p0;",
        "st.global.u64 [%out], seven; ld.global.u64 %d0, [%out];",
        "call (%d0), same, (seven);",
    ] {
        let body =
            format!("{taking} P: .callprototype (.reg .b32 _) _ (); call (%r1), %d0, (), P;");
        assert_eq!(result(functions, &body), 7);
    }
}

#[test]
fn a_call_passes_the_component_that_is_named() {
    let body = ".reg .v2 .b32 %v; mov.v2.b32 %v, {3, 4}; call (%r1), same, (%v.y);";
    assert_eq!(result(".func (.reg .b32 r) same(.reg .b32 a) { mov.u32 r, a; }", body), 4);
}

#[test]
fn a_predicate_may_be_negated_as_it_is_moved() {
    let body = "setp.eq.u32 %p0, 1, 2; mov.pred %p1, !%p0; selp.u32 %r1, 5, 6, %p1;";
    assert_eq!(result("", body), 5);
}

#[test]
fn a_label_may_be_repeated_only_in_another_scope() {
    let skipping = "bra END; add.u32 %r1, %r1, 10; END: add.u32 %r1, %r1, 1;";
    assert_eq!(result("", &format!("mov.u32 %r1, 0; {{ {skipping} }} {skipping}")), 2);
    assert_refused("", &skipping.repeat(2), "the label `END` is defined twice");
}

#[test]
fn an_initialiser_keeps_to_its_rows() {
    assert_eq!(result(".global .u32 a[2][2] = {{1}, {2}};", "ld.global.u32 %r1, [a+8];"), 2);
    for variable in [
        ".u32 a[2][2] = {{1, 2, 3}}",
        ".u32 a[2][2] = {{1}, {2}, {3}}",
        ".b8 a[0][0x1000000000000000] = {{1}}",
        ".b8 a[0][0x100000000][0x100000000] = {{{1}}}",
    ] {
        assert_refused(&format!(".global {variable};"), "", "the initialiser has too many values");
    }
}

#[test]
fn a_large_argument_is_zero_where_nothing_was_stored() {
    let function = ".func (.reg .b32 r) sum(.param .align 4 .b8 a[4000]) {
        .reg .b32 first; ld.param.u32 first, [a]; ld.param.u32 r, [a+3996]; add.u32 r, r, first; }";
    let call = |store: &str| {
        format!("{{ .param .align 4 .b8 a[4000]; st.param.u32 {store}; call (%r1), sum, (a); }}")
    };
    assert_eq!(result(function, &(call("[a+3996], 9") + &call("[a], 1"))), 1);
}
