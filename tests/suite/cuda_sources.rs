//! `.cu` inputs, built by a stand-in for nvcc that records what it is given.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use crate::common::{Finished, command, finish};

/// Refuses `“`, an undefined `MISSING` and the header `kernels.cuh` in `k.cu`. Anything else is the
/// file `entry` or an empty kernel, or a program that prints a line.
const MOCK_NVCC: &str = r#"#!/bin/sh
home=$(dirname "$0")
[ "$1" = --list-gpu-arch ] && { printf 'compute_75\ncompute_80\n'; exit; }
echo "$*" >> "$home/calls"
echo "$CPATH" > "$home/cpath"
cp input.cu "$home/given"
refuse() { echo "$home/k.cu(2): error: $1" >&2; exit 1; }
grep -q '“' input.cu && refuse 'unrecognized token'
grep -q MISSING input.cu && ! grep -q '^#define MISSING' input.cu && refuse 'identifier "MISSING" is undefined'
grep -q kernels.cuh input.cu && { echo "$home/k.cu:1:10: fatal error: kernels.cuh: No such file or directory"; exit 1; }
[ "$1" = -cudart ] && { printf '#!/bin/sh\necho from main "$@"\n' > output; chmod +x output; exit; }
echo "output : input.cu $home/own.h" > headers.d
printf '.version 7.0\n.target sm_80\n.address_size 64\n' > output
cat "$home/entry" >> output || echo '.entry _Z1kILj32EEvv() { ret; }' >> output
"#;

struct Desk(TempDir);

impl Desk {
    fn with(source: &str) -> Self {
        let desk =
            Self(tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap());
        desk.write("k.cu", source);
        // A copy by another process, since a file that this one has open for writing cannot be run.
        desk.write("mock", MOCK_NVCC);
        finish(std::process::Command::new("cp").args(["mock", "nvcc"]).current_dir(desk.0.path()));
        fs::set_permissions(desk.0.path().join("nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
        desk
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, flags: &[&str]) -> Finished {
        let mut run = command(self.0.path(), &["run", "k.cu", "--compiler"]);
        run.arg(self.0.path().join("nvcc")).args(flags);
        finish(run.env("XDG_CACHE_HOME", self.0.path().join("cache")))
    }
}

const KERNEL: &str = "template <unsigned N> __global__ void k() {\n}\n";

#[test]
fn flags_reach_the_compiler_but_not_its_command_line() {
    let desk = Desk::with(KERNEL);
    let flags = [
        "-G",
        "-std=c++17",
        "-DTEXT=$(a b) --c",
        "-I",
        "my, headers",
        "--kernel",
        "k<32>",
        "--arch",
        "sm_52",
    ];
    let run = desk.run(&flags);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    assert!(run.stderr.contains("built for sm_75") && run.stderr.contains("(sm_52, "));
    assert_eq!(
        desk.read("calls"),
        "-ptx -G -arch=compute_75 --expt-relaxed-constexpr -std=c++17 -w -MD -MF headers.d -o output input.cu\n"
    );
    let given = desk.read("given");
    assert!(given.contains("\n#define TEXT $(a b) --c\n") && given.contains("(void*)k<32>;"));
    assert!(desk.read("cpath").contains("/my, headers"));
    for refused in [["--std", "c++17 -o"], ["-D", "A=1\n#error"], ["--kernel", "k<1>; int x<2>"]] {
        assert_eq!(desk.run(&refused).code, Some(2), "{refused:?}");
    }
    assert_eq!(desk.read("calls").lines().count(), 1);
}

#[test]
fn a_build_is_kept_until_what_went_into_it_changes() {
    let desk = Desk::with(KERNEL);
    let builds_after = |flags: &[&str]| {
        assert_eq!(desk.run(flags).code, Some(0));
        desk.read("calls").lines().count()
    };
    desk.write("own.h", "1");
    assert_eq!([builds_after(&[]), builds_after(&[]), builds_after(&["-DA"])], [1, 1, 2]);
    desk.write("own.h", "2");
    assert_eq!([builds_after(&[]), builds_after(&[])], [3, 3]);
    desk.write("k.cu", &KERNEL.replace('N', "M"));
    assert_eq!(builds_after(&[]), 4);
}

#[test]
fn a_repair_is_made_on_a_copy_and_said_every_time() {
    let source = "__global__ void k() {\n  printf(“hi”);\n}\n";
    let desk = Desk::with(source);
    for run in [desk.run(&[]), desk.run(&[])] {
        assert!(
            run.stderr.contains("on a copy of k.cu: straightened typographic quotes on line 2")
        );
    }
    assert!(desk.read("given").contains("printf(\"hi\");"));
    assert_eq!(desk.read("k.cu"), source);
}

#[test]
fn an_undefined_name_is_quoted_and_gets_a_stub_that_is_never_overwritten() {
    let desk = Desk::with("__global__ void k() {\n  int x = MISSING;\n}\n");
    let run = desk.run(&[]);
    assert_eq!(run.code, Some(2));
    for part in ["k.cu:2:11", "int x = MISSING;", "`-D MISSING=32`", "to `k.stub.h`"] {
        assert!(run.stderr.contains(part), "{}", run.stderr);
    }
    assert!(!desk.0.path().join("k.stub.h").exists(), "nothing is made beside the source");
    let draft = run.stderr.split('`').find(|part| part.ends_with("/k.stub.h")).unwrap();
    let stub = desk.read(draft) + "// mine\n";
    desk.write("k.stub.h", &stub);
    assert_eq!((desk.run(&[]).code, desk.read("k.stub.h")), (Some(2), stub.clone()));
    desk.write("k.stub.h", &stub.replace("// #define", "#define"));
    assert_eq!(desk.run(&[]).code, Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_main_runs_unless_a_flag_describes_a_launch() {
    let desk = Desk::with("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    let whole = desk.run(&[]);
    assert_eq!((whole.code, &*whole.stdout), (Some(0), "from main\n"), "{}", whole.stderr);
    assert_eq!(desk.run(&["--", "--size", "70"]).stdout, "from main --size 70\n");
    assert!(whole.stderr.contains("running its `main` on this machine"));
    assert_eq!(desk.run(&["--format", "json"]).json()["program"]["stdout"], "from main\n");
    assert!(desk.run(&["--print", "x"]).stderr.contains("the program launched no kernel"));
    let alone = desk.run(&["--block", "1"]);
    assert_eq!((alone.code, &*alone.stdout), (Some(0), ""), "{}", alone.stderr);
}

#[test]
#[cfg(target_os = "linux")]
fn a_whole_program_is_told_apart_and_linked_to_the_shared_runtime() {
    for (source, call) in [
        ("// int main() {}\n__global__ void k() {}\n", "-ptx "),
        ("__global__ void k() {}\nint main(void) { k<<<1, 1>>>(); }\n", "-cudart shared -g -O3"),
    ] {
        let desk = Desk::with(source);
        assert_eq!(desk.run(&[]).code, Some(0));
        assert!(desk.read("calls").starts_with(call), "{}", desk.read("calls"));
    }
}

#[test]
fn parameters_keep_their_names_beside_a_namesake_and_in_a_wrapped_function() {
    for (source, names) in [
        ("__global__ void k(int rows, int cols) {}\nvoid k(int a, int b) {}\n", ["rows", "cols"]),
        ("__device__ int k(int tid, int rows) { return 1; }\n", ["rows", "result"]),
    ] {
        let desk = Desk::with(source);
        desk.write("entry", ".entry k(.param .u32 a, .param .u32 b) { ret; }\n");
        let report = desk.run(&["--format", "json"]).json();
        let guesses = report["guesses"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(guesses.filter_map(|guess| guess["name"].as_str())), names);
        assert_eq!(desk.run(&["--arg", "rows=3"]).code, Some(0));
    }
}

#[test]
fn a_source_with_no_kernel_is_told_what_was_left_out() {
    let desk = Desk::with("#include \"kernels.cuh\"\n");
    desk.write("entry", "");
    let said = desk.run(&[]).stderr;
    assert!(said.contains("has no kernel") && said.contains("left out `kernels.cuh`"), "{said}");
}

#[test]
fn a_compiler_named_with_its_folder_is_not_looked_for_on_the_path() {
    let (desk, other) = (Desk::with(KERNEL), Desk::with(KERNEL));
    let path = format!("{}:{}", other.0.path().display(), std::env::var("PATH").unwrap());
    let mut inspect = command(desk.0.path(), &["inspect", "k.cu", "--compiler", "./nvcc"]);
    finish(inspect.env("PATH", path).env("XDG_CACHE_HOME", desk.0.path().join("cache")));
    assert_eq!([desk, other].map(|one| one.0.path().join("calls").exists()), [true, false]);
}
