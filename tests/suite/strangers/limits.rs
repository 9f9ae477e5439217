//! Each limit of `docs/limits.md` that is quick to reach, under a cap on memory and processor time.

use std::fs::File;
use std::process::Command;

use super::{Desk, PRINT, assert_refused, flowed, module, printing};
use crate::common::{self, Finished};

const RUN: &str = "run k.ptx --grid 1 --block 1";
const LAUNCH: &str = "[[launch]]\ngrid = 1\nblock = 1\n";

fn capped(desk: &Desk, line: &str) -> Finished {
    if !cfg!(target_os = "linux") {
        return desk.run(line);
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -v 2000000 && ulimit -t 60 && exec \"$@\"", "sh"]);
    shell.arg(env!("CARGO_BIN_EXE_ptxray")).args(line.split(' ')).args(["--jobs", "1"]);
    common::finish(shell.current_dir(desk.path("")).env_remove("CLICOLOR_FORCE"))
}

fn with_kernel(declarations: &str, body: &str) -> Desk {
    let desk = Desk::new();
    desk.write("k.ptx", module(declarations, body));
    desk
}

fn numbered(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
#[cfg(unix)]
fn files() {
    let desk = with_kernel("", "");
    for name in ["huge.ptx", "huge.npy", "huge.cu"] {
        File::create(desk.path(name)).unwrap().set_len(9 << 30).unwrap();
    }
    for (line, cause) in [
        ("run huge.ptx", "it has 9.00 GiB, and the limit is 8.00 GiB"),
        ("run k.ptx --launch huge.ptx", "the limit is 256.00 MiB"),
        ("run k.ptx --launch /dev/zero", "goes on past the limit of 256.00 MiB"),
        ("run k.ptx --suppressions .", "it is a folder"),
        ("run k.ptx --buffer x=huge.npy", "the limit is 8.00 GiB"),
        ("run huge.cu", "the limit is 256.00 MiB"),
        ("replay k.ptx --baseline huge.ptx", "the limit is 256.00 MiB"),
        ("debug k.ptx --script huge.ptx", "the limit is 256.00 MiB"),
        ("explain k.ptx --observed huge.ptx", "the limit is 256.00 MiB"),
    ] {
        assert_refused(&capped(&desk, line), cause);
    }
}

#[test]
fn code() {
    let nested = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    let variables = numbered(200, |index| format!(".global .b8 g{index}[4000000000];"));
    for (declarations, body, cause) in [
        ("", &*nested("{", "}"), "nested too deeply"),
        ("", &format!("mov.u32 %r1, {};", nested("(", ")")), "nested too deeply"),
        (&*format!(".global .b8 g{};", "[1]".repeat(101)), "", "too many dimensions"),
        (".global .b8 g[99999999999];", "", "must be under 4 GiB"),
        (&variables, "", "the limit is 512.00 GiB"),
        ("", ".local .b8 l[600000]; st.local.u8 [l], 1;", "512 KiB of local memory"),
        ("", "mov.u64 %d2, 4000000000; alloca.u64 %d1, %d2;", "512 KiB of local memory"),
        (".func f() { call f; ret; }", "call f;", "nested 4096 deep"),
    ] {
        assert_refused(&capped(&with_kernel(declarations, body), RUN), cause);
    }
}

#[test]
fn parameters() {
    let desk = Desk::new();
    desk.write("k.ptx", module("", "").replace("k()", "k(.param .b8 p[32765])"));
    assert_refused(&capped(&desk, RUN), "at most 32764 bytes");
}

#[test]
fn code_at_its_limits_runs() {
    let nested = |open: &str, inner: &str, close: &str, depth| {
        open.repeat(depth) + inner + &close.repeat(depth)
    };
    let countdown = ".func f(.reg .u32 n) { .reg .pred q; .reg .u32 m;\n\
                     sub.u32 m, n, 1; setp.eq.u32 q, m, 0; @q ret; call f, (m); ret; }";
    for (declarations, body) in [
        ("", &*nested("{", "", "}", 1000)),
        ("", &format!("mov.u32 %r1, {};", nested("(", "1", ")", 100))),
        (&*format!(".global .b8 g{};", "[1]".repeat(100)), ""),
        (countdown, "mov.u32 %r1, 4096; call f, (%r1);"),
    ] {
        let end = capped(&with_kernel(declarations, body), RUN);
        assert_eq!(end.code, Some(0), "{}", end.stderr);
    }
}

#[test]
fn a_full_heap_gives_null() {
    let malloc = ".extern .func (.param .b64 r) malloc(.param .b64 n);\n.global .u32 is_null;";
    for (bytes, said) in [(8_000_000, "is_null = 0\n"), (9_000_000, "is_null = 1\n")] {
        let body = format!(
            "{{ .param .b64 n; .param .b64 r; st.param.b64 [n], {bytes}; call (r), malloc, (n);\n\
             ld.param.b64 %d1, [r]; }}\n\
             setp.eq.u64 %p, %d1, 0; selp.u32 %r1, 1, 0, %p; st.global.u32 [is_null], %r1;"
        );
        let line = format!("{RUN} --global is_null=u32[1] --print is_null");
        assert_eq!(capped(&with_kernel(malloc, &body), &line).stdout, said);
    }
}

#[test]
fn registers_cost_only_where_they_are_used() {
    let desk = with_kernel("", ".reg .b32 %x<2000000000>; mov.b32 %x1999999999, 1;");
    assert_eq!(capped(&desk, RUN).code, Some(0));
}

#[test]
fn launch_files() {
    let desk = with_kernel("", "");
    let buffers = numbered(200, |index| format!("b{index} = {{ type = 'u8', len = 4000000000 }}"));
    let texture = "x = { type = 'f32', len = 4 }\n\
                   [textures]\nt = { buffer = 'x', size = [4000000000, 4000000000, 4000000000] }";
    for (tables, cause) in [
        ("x = { type = 'f32', len = 2000000000, fill = 0 }", "must be under 4 GiB"),
        ("x = { type = 'f64', len = 9000000000000000000 }", "must be under 4 GiB"),
        (&buffers, "the limit is 512.00 GiB"),
        (&format!("x = {{ values = {}", "[".repeat(100_000)), "recursion depth"),
        (texture, "bytes"),
    ] {
        desk.write("l.toml", format!("[buffers]\n{tables}\n{LAUNCH}"));
        assert_refused(&capped(&desk, "run k.ptx --launch l.toml"), cause);
    }
}

#[test]
fn array_headers() {
    let desk = with_kernel("", "");
    let array = |header: &str| {
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
    };
    for (file, cause) in [
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "claims 4294967295 bytes"),
        (array(&format!("{}1{}", "{".repeat(40), "}".repeat(40))), "array of plain numbers"),
        (array("{'descr': '<f4', 'fortran_order': True, 'shape': (4000000000000,)}"), "cut short"),
    ] {
        desk.write("x.npy", file);
        assert_refused(&capped(&desk, &format!("{RUN} --buffer x=x.npy")), cause);
    }
}

#[test]
fn grids() {
    let desk = with_kernel("", "");
    assert_refused(&capped(&desk, "run k.ptx --grid 2000000000,3 --block 1"), "2^32 blocks");
    let end = capped(&desk, "run k.ptx --grid 2000000000 --block 1024 --max-steps 1000");
    assert_refused(&end, "reached its limit");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_system_refuses() {
    let line = format!("{RUN} --buffer x=f32[1000000000] --save out");
    assert_refused(&capped(&with_kernel("", ""), &line), "out of memory");
}

#[test]
fn printf() {
    let run = |format: &str| capped(&with_kernel(&printing(format), PRINT), RUN);
    assert_eq!(run("%100000d").stdout, " ".repeat(99_999) + "0");
    for format in ["%2000000000d", "%.2000000000f", &"%65536c".repeat(1000)] {
        assert_refused(&run(format), "this one call prints over 1 MiB");
    }
    let endless = with_kernel(
        &printing("%1000000c"),
        &format!("again: {PRINT}\nadd.u32 %r1, %r1, 1; setp.ne.u32 %p, %r1, 0; @%p bra again;"),
    );
    let end = capped(&endless, RUN);
    assert_refused(&Finished { stdout: String::new(), ..end }, "the run has printed over 256 MiB");
}

#[test]
fn findings_past_the_limit_are_counted_and_not_hidden() {
    let races = numbered(1100, |index| format!("st.shared.u32 [s+{}], %r1;", 4 * index));
    let desk =
        with_kernel(".shared .align 4 .b8 s[4400];", &format!("mov.u32 %r1, %tid.x;\n{races}"));
    let report = capped(&desk, "run k.ptx --grid 1 --block 2 --format json").json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 1001);
    assert_eq!(
        findings.iter().map(|finding| finding["count"].as_u64().unwrap()).sum::<u64>(),
        1100
    );
    assert_eq!(findings.iter().filter(|finding| finding["stands_for_more"] == true).count(), 1);
}

#[test]
fn a_line_cannot_suppress_the_places_that_a_finding_stands_for() {
    let desk = with_kernel(".shared .align 4 .b8 s[4];", &"st.shared.u32 [s+8], 1;\n".repeat(70));
    let lines =
        numbered(8 + 64, |line| format!("[[suppress]]\nfile = 'k.ptx'\nline = {}", line + 1));
    desk.write("known.toml", format!("format = 1\n{lines}"));
    let end = desk.run(&format!("{RUN} --suppressions known.toml"));
    assert_eq!(end.code, Some(1));
    assert!(flowed(&end.stderr).contains("at more places than a report lists"), "{}", end.stderr);
}
