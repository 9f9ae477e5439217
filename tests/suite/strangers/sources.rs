//! Which files a `.file` line can bring into a report or a bundle.

use std::path::Path;

use super::{Desk, flowed, module};
use crate::common::{self, Finished};

const KERNEL: &str = "template <int N> __global__ void __launch_bounds__(64) k() { MARK; }\n";
const WITHHELD: &str = "is left out, since nothing shows that it is this kernel's source";

/// A desk with `build/k.ptx`, whose race is on line 1 of `recorded`.
fn naming(desk: &Desk, recorded: &Path) {
    let declarations = format!(".file 1 {recorded:?}\n.shared .b32 s;");
    let body = ".loc 1 1 0\nmov.u32 %r1, %tid.x; st.shared.u32 [s], %r1;";
    desk.write("build/k.ptx", module(&declarations, body));
    desk.write("build/k.toml", "[[launch]]\ngrid = 1\nblock = 2\n");
}

fn in_build(desk: &Desk, line: &str) -> Finished {
    common::ptxray_in(&desk.path("build"), &Vec::from_iter(line.split(' ')))
}

fn is_quoted(name: &str, text: &str) -> bool {
    let desk = Desk::new();
    naming(desk.write(name, text), &desk.path(name));
    let report = in_build(&desk, "run k.ptx --bundle bug").stderr;
    assert_eq!(report.contains("MARK"), desk.read("build/bug").contains("MARK"), "{name}");
    report.contains("MARK")
}

#[test]
fn a_kernels_own_source_is_quoted_wherever_it_is() {
    assert!(is_quoted("src/é k.cu", KERNEL));
    assert!(is_quoted("src/k.py", "@triton.jit  # MARK\ndef k(x, N: tl.constexpr):\n"));
    assert!(is_quoted("src/k.hpp", "CUTLASS_DEVICE void\tk(int n) { MARK; }\n"));
}

#[test]
fn a_mention_is_enough_only_where_the_user_works() {
    assert!(is_quoted("build/deep/k.cu", "KERNEL(k, MARK)\n"));
    assert!(!is_quoted("src/k.cu", "KERNEL(k, MARK)\n"));
    let desk = Desk::new();
    desk.write(".git/HEAD", "").write("src/k.cu", "KERNEL(k, MARK)\n");
    naming(&desk, Path::new("../src/k.cu"));
    assert!(in_build(&desk, "run k.ptx").stderr.contains("MARK"));
}

#[test]
fn gpu_code_in_the_project_of_the_kernels_source_is_quoted() {
    for (name, text, is_shown) in [
        ("project/src/h.cuh", "MARK\n", true),
        ("project/include/lib/h.h", "__device__ void f() { MARK; }\n", true),
        ("project/src/config.h", "MARK\n", false),
        ("other/h.cuh", "MARK\n", false),
    ] {
        let desk = Desk::new();
        naming(desk.write(name, text).write("project/src/k.cu", KERNEL), &desk.path(name));
        let ptx = desk.read("build/k.ptx").replace(".loc 1", ".loc 2 1 0\nmov.u32 %r2, 0;\n.loc 1");
        desk.write("build/k.ptx", format!("{ptx}.file 2 {:?}\n", desk.path("project/src/k.cu")));
        let report = in_build(&desk, "run k.ptx").stderr;
        assert_eq!(report.contains("MARK"), is_shown, "{name}: {report}");
    }
}

#[test]
fn unrelated_files_are_not() {
    for folder in ["build", "elsewhere"] {
        for (name, text) in [
            ("secrets.py", "def k(): return 'MARK __global__ k('\n"),
            ("config.h", "int k(int MARK);\n"),
            ("other.cu", "__global__ void other() { MARK; }\n"),
            ("notes.txt", KERNEL),
        ] {
            assert!(!is_quoted(&format!("{folder}/{name}"), text), "{folder}/{name}");
        }
    }
}

#[test]
fn no_subcommand_shows_what_is_withheld_and_each_says_so() {
    let desk = Desk::new();
    naming(desk.write("home/secrets.py", "key = 'MARK'\n"), &desk.path("home/secrets.py"));
    desk.write("build/script", "list\n");
    for line in [
        "run k.ptx --profile",
        "explain k.ptx",
        "explain k.ptx --format markdown",
        "replay k.ptx --format junit",
        "debug k.ptx --script script",
    ] {
        let seen = flowed(&in_build(&desk, line).transcript());
        assert!(!seen.contains("MARK") && seen.contains(WITHHELD), "{line}: {seen}");
    }
    assert!(in_build(&desk, "run k.ptx --source-dir ../home").stderr.contains("MARK"));
}

#[test]
#[cfg(unix)]
fn a_link_cannot_lead_out_of_a_named_folder() {
    let desk = Desk::new();
    naming(desk.write("home/secrets.py", "key = 'MARK'\n"), Path::new("k.cu"));
    std::os::unix::fs::symlink(desk.path("home/secrets.py"), desk.path("build/k.cu")).unwrap();
    assert!(!in_build(&desk, "run k.ptx --source-dir .").stderr.contains("MARK"));
}

#[test]
fn moved_sources_are_found_by_the_longest_tail_of_their_path() {
    let desk = Desk::new();
    desk.write("moved/src/k.cu", "inner\n").write("moved/k.cu", "outer\n");
    naming(desk.write("build/k.cu", KERNEL), Path::new(r"C:\gone\src\k.cu"));
    assert!(in_build(&desk, "run k.ptx --source-dir ../moved").stderr.contains("1 | inner"));
    assert!(in_build(&desk, "run k.ptx").stderr.contains("MARK"));
}

#[test]
fn a_source_past_the_limit_is_not_quoted() {
    assert!(!is_quoted("build/k.cu", &(KERNEL.to_owned() + &" ".repeat(16 << 20))));
}

#[test]
fn an_absurdly_deep_path_is_found_by_its_tail() {
    let desk = Desk::new();
    naming(desk.write("moved/k.cu", KERNEL), Path::new(&("a/".repeat(100_000) + "k.cu")));
    assert!(in_build(&desk, "run k.ptx --source-dir ../moved").stderr.contains("MARK"));
}

#[test]
fn a_bundle_reads_nothing_of_the_users() {
    let desk = Desk::new();
    naming(&desk, &desk.path("build/k.cu"));
    in_build(&desk, "run k.ptx --bundle bug");
    desk.write("build/k.cu", KERNEL).write("build/x.npy", "MARK");
    let bundle: serde_json::Value = serde_json::from_str(&desk.read("build/bug")).unwrap();
    for (keys, code) in [
        ("module = 'k.cu'", 1),
        ("buffers.x.file = 'x.npy'", 2),
        ("globals.x.file = 'x.npy'", 2),
        ("expect.x.file = 'x.npy'", 2),
    ] {
        let mut bundle = bundle.clone();
        bundle["launch"]["toml"] = format!("{keys}\n[[launch]]\ngrid = 1\nblock = 2\n").into();
        desk.write("build/bug", bundle.to_string());
        let end = in_build(&desk, "run bug --source-dir .");
        assert!(end.code == Some(code) && !end.stderr.contains("MARK"), "{}", end.transcript());
        assert_eq!(code == 2, end.stderr.contains("does not hold it"));
    }
}
