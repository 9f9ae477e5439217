//! Pairs of small kernels that differ in one known way.

use std::fs;

use serde_json::{Value, json};

use crate::common::ptxray_in;

/// `out` is in `o`, the thread's number in the grid in `i`, and the address of `out[i]` in `mine`.
fn module(body: &str) -> String {
    let (declarations, body) = body.split_once('|').unwrap_or(("", body));
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{declarations}
        .entry k(.param .u64 out) {{
            .reg .u64 o, mine; .reg .u32 i, x, y; .reg .pred p;
            ld.param.u64 o, [out];
            mov.u32 i, %tid.x; mov.u32 x, %ctaid.x; mov.u32 y, %ntid.x; mad.lo.u32 i, x, y, i;
            mad.wide.u32 mine, i, 4, o;
            {body}
            ret;
        }}"
    )
}

fn compare(optimised: &str, debug: &str, grid: u32, block: u32) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.ptx"), module(optimised)).unwrap();
    fs::write(folder.path().join("b.ptx"), module(debug)).unwrap();
    let length = (grid * block).max(8);
    let line = format!(
        "diff a.ptx b.ptx --grid {grid} --block {block} --arg out=u32[{length}]=0 --format json"
    );
    let run = ptxray_in(folder.path(), &line.split(' ').collect::<Vec<_>>());
    let report = run.json();
    assert_eq!(run.code, report["outputs_differ"].as_bool().map(i32::from), "{}", run.stderr);
    report
}

fn fates(report: &Value) -> Vec<&str> {
    report["changes"].as_array().unwrap().iter().map(|c| c["fate"].as_str().unwrap()).collect()
}

#[test]
fn tickets_drawn_in_another_order_are_order() {
    let draw = "atom.global.add.u32 x, [next], 1; st.global.u32 [mine], x;";
    let odd_first = format!(
        ".global .u32 next; | and.b32 y, i, 1; setp.eq.u32 p, y, 1; @!p bra WAIT; {draw}
        WAIT: bar.sync 0; @p ret; {draw}"
    );
    let report = compare(&format!(".global .u32 next; | {draw}"), &odd_first, 2, 64);
    assert_eq!(report["cause"], "order");
}

#[test]
fn other_code_is_unknown_even_beside_atomics() {
    let counting = |addend| format!("red.global.add.u32 [o], {addend};");
    assert_eq!(compare(&counting(1), &counting(2), 2, 64)["cause"], "unknown");
}

#[test]
fn an_uninitialised_value_is_named() {
    let unset = ".shared .u32 s; | ld.shared.u32 x, [s]; st.global.u32 [mine], x;";
    assert_eq!(compare("st.global.u32 [mine], 7;", unset, 1, 1)["cause"], "uninitialized-read");
}

#[test]
fn addresses_of_one_place_are_the_same_and_variables_are_outputs() {
    let pointer = "st.global.u64 [o], mine;";
    let beside_a_variable = format!(".global .u32 spare; | {pointer}");
    assert_eq!(compare(pointer, &beside_a_variable, 1, 1)["cause"], "none");

    let set = |value| format!(".global .u32 total; | st.global.u32 [total], {value};");
    assert_eq!(compare(&set(1), &set(2), 1, 1)["buffers"][0]["name"], "total");
}

#[test]
fn a_load_that_crosses_a_barrier_has_moved() {
    let load = "ld.global.u32 x, [mine];";
    let report = compare(&format!("{load} bar.sync 0;"), &format!("bar.sync 0; {load}"), 1, 32);
    assert_eq!((fates(&report), &report["changes"][0]["action"]), (vec!["moved"], &json!("load")));
}

#[test]
fn narrow_stores_merge_into_a_wide_one() {
    let narrow = "st.global.u32 [o], 1; st.global.u32 [o+4], 2;";
    let report = compare("st.global.u64 [o], 0x200000001;", narrow, 1, 1);
    assert_eq!(report["cause"], "none");
    assert!(!fates(&report).is_empty() && fates(&report).iter().all(|&fate| fate == "merged"));
}

#[test]
fn printf_in_another_order_is_shown_and_is_no_difference() {
    let printing = |first: &str, second: &str| {
        let call = |text| {
            format!(
                "{{ .param .b64 f; .param .b64 a; .param .b32 r; cvta.global.u64 o, {text};
                st.param.b64 [f], o; st.param.b64 [a], 0; call (r), vprintf, (f, a); }}"
            )
        };
        format!(
            ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
            .global .b8 one[3] = {{49, 10, 0}}; .global .b8 two[3] = {{50, 10, 0}}; | {} {}",
            call(first),
            call(second)
        )
    };
    let swapped = compare(&printing("one", "two"), &printing("two", "one"), 1, 1);
    assert_eq!([&swapped["printf"], &swapped["cause"]], ["other-order", "none"]);
    let changed = compare(&printing("one", "two"), &printing("one", "one"), 1, 1);
    assert_eq!([&changed["printf"], &changed["cause"]], ["other-text", "unknown"]);
}

#[test]
fn a_large_grid_is_sampled_where_it_differs() {
    let odd_one = "setp.eq.u32 p, i, 77777; selp.u32 x, 0, i, p; st.global.u32 [mine], x;";
    let report = compare(odd_one, "st.global.u32 [mine], i;", 400, 256);
    assert_eq!(report["threads"], json!({ "all": 102_400, "compared": 2048, "cut_short": 0 }));
    let first = &report["first_difference"];
    assert_eq!([&first["block"][0], &first["thread"][0]], [77777 / 256, 77777 % 256]);
}

#[test]
fn a_thread_that_is_cut_short_shows_no_false_difference() {
    let rounds = |each: &str| {
        format!(
            "mov.u32 x, 0; AGAIN: add.u32 x, x, 1; {each} setp.lt.u32 p, x, 9000; @p bra AGAIN;
            st.global.u32 [mine], x;"
        )
    };
    let report = compare(&rounds(""), &rounds("st.global.u32 [mine], x;"), 1, 1);
    assert_eq!(
        [&report["threads"]["cut_short"], &report["first_difference"]],
        [&json!(1), &json!(null)]
    );
}
