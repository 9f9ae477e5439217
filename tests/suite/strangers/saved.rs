//! Files as people save them give the same result, and broken ones a message with the cause.

use std::fs;

use super::{Desk, assert_refused};
use crate::common::{command, finish, root};

type Saving = fn(&str) -> Vec<u8>;

const SAVINGS: [(&str, Saving); 8] = [
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("byte-order mark", |text| format!("\u{feff}{text}").into()),
    ("PowerShell", |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
    ("big-endian UTF-16", |text| utf16(text, u16::to_be_bytes)),
    ("trailing NUL", |text| format!("{text}\0").into()),
    ("no final newline", |text| text.trim_end().into()),
    ("web page", |text| text.replace(' ', "\u{a0}").into()),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    std::iter::once(0xfeff).chain(text.encode_utf16()).flat_map(bytes).collect()
}

fn input(name: &str) -> Vec<u8> {
    fs::read(root().join("tests/inputs").join(name)).unwrap()
}

fn sample() -> Desk {
    let desk = Desk::new();
    for name in ["kernel.cu", "launch.toml", "nvcc13-O3.ptx", "nvcc13-G.ptx"] {
        desk.write(
            name,
            fs::read(root().join("ptx-samples/max_reduce_hoisted").join(name)).unwrap(),
        );
    }
    desk
}

/// The command must do the same however these files are saved. Returns what it prints.
#[track_caller]
fn same_however_saved(desk: &Desk, names: &[&str], line: &str) -> String {
    let expected = desk.run(line).transcript();
    assert!(!expected.starts_with("exit 2"), "{expected}");
    let originals = Vec::from_iter(names.iter().map(|name| desk.read(name)));
    for (manner, save) in SAVINGS {
        for (name, text) in names.iter().zip(&originals) {
            desk.write(name, save(text));
        }
        assert_eq!(desk.run(line).transcript(), expected, "{manner}: {line}");
    }
    for (name, text) in names.iter().zip(&originals) {
        desk.write(name, text);
    }
    expected
}

#[test]
fn code_sources_and_launch_files() {
    let names = ["kernel.cu", "launch.toml", "nvcc13-O3.ptx", "nvcc13-G.ptx"];
    let desk = sample();
    assert!(same_however_saved(&desk, &names, "run . --print values").contains("--> ./kernel.cu"));
    same_however_saved(&desk, &names, "diff nvcc13-O3.ptx nvcc13-G.ptx");
    same_however_saved(&desk, &names, "replay .");
}

#[test]
fn suppressions_baselines_and_reports() {
    let desk = sample();
    desk.run("run . --write-suppressions known.toml");
    desk.run("replay . --write-baseline known.json --json report.json");
    for (name, line) in [
        ("known.toml", "run . --suppressions known.toml"),
        ("known.json", "replay . --baseline known.json"),
    ] {
        assert!(same_however_saved(&desk, &[name], line).starts_with("exit 0"));
    }
    same_however_saved(&desk, &["report.json"], "merge report.json");
}

#[test]
fn scripts_and_observed_output() {
    let desk = sample();
    desk.write("script", "continue\ninfo findings\n");
    desk.write("seen.txt", format!("values =\n{}", "31 31\n".repeat(16)));
    same_however_saved(&desk, &["script"], "debug . --script script");
    same_however_saved(&desk, &["seen.txt"], "explain nvcc13-O3.ptx --observed seen.txt");
}

#[test]
fn dumps_and_triton_caches() {
    let desk = Desk::new();
    let names = ["dump.txt", "triton/scale.json", "triton/scale.ptx", "triton/scale.ttir"];
    for name in names {
        desk.write(name, input(name));
    }
    same_however_saved(&desk, &names[..1], "inspect .");
    same_however_saved(&desk, &names[1..], "run triton");
}

#[test]
fn a_bundle_from_powershell() {
    let desk = sample();
    desk.run("run . --bundle bug");
    let expected = desk.run("run bug").transcript();
    desk.write("bug", utf16(&desk.read("bug").replace('\n', "\r\n"), u16::to_le_bytes));
    assert_eq!(desk.run("run bug").transcript(), expected);
}

#[test]
#[cfg(target_os = "linux")]
fn a_bundle_is_made_in_a_latin_1_folder_and_read_from_shared_memory() {
    use std::os::unix::ffi::OsStrExt;
    let (desk, memory) = (sample(), tempfile::tempdir_in("/dev/shm").unwrap());
    let (folder, bundle) = (std::ffi::OsStr::from_bytes(b"caf\xe9"), memory.path().join("bug"));
    std::os::unix::fs::symlink(".", desk.path(folder)).unwrap();
    finish(command(&desk.path(""), &["run", "--bundle"]).arg(&bundle).arg(folder));
    let again = desk.run_words(&["run", bundle.to_str().unwrap()]);
    assert!(again.stderr.contains("--> caf\u{fffd}/kernel.cu"), "{}", again.stderr);
}

#[test]
fn what_must_be_unpacked_or_saved_first_is_named() {
    let desk = sample();
    desk.write("k.ptx.gz", b"\x1f\x8b\x08\x00").run("run . --bundle bug");
    assert_refused(&desk.run("run k.ptx.gz"), "k.ptx.gz is compressed");
    let bundle = fs::File::open(desk.path("bug")).unwrap();
    let piped = finish(command(&desk.path(""), &["run", "-"]).stdin(bundle));
    assert_refused(&piped, "<stdin> is a bundle");
}

#[test]
fn latin_1_comments_are_read_and_kept() {
    let desk = sample();
    let held = b"format = 1\r\n# caf\xe9\r\n";
    desk.write("known.toml", held);
    desk.write("nvcc13-O3.ptx", [b"// caf\xe9\n", desk.read("nvcc13-O3.ptx").as_bytes()].concat());
    assert_eq!(desk.run("run . --write-suppressions known.toml").code, Some(1));
    assert!(fs::read(desk.path("known.toml")).unwrap().starts_with(held));
    assert_eq!(desk.run("run . --suppressions known.toml").code, Some(0));
}

#[test]
fn arrays_that_numpy_wrote() {
    let desk = Desk::new();
    desk.write("k.ptx", super::module("", ""));
    let values = Vec::from_iter((0..24).map(|index| (257 * index + 1).to_string())).join(" ");
    for entry in fs::read_dir(root().join("tests/inputs/numpy")).unwrap() {
        let path = entry.unwrap().path();
        desk.write("x.npy", fs::read(&path).unwrap());
        let end = desk.run("run k.ptx --block 1 --buffer x=x.npy --print x");
        assert_eq!(end.stdout, format!("x = {values}\n"), "{}: {}", path.display(), end.stderr);
    }
}

#[test]
fn a_dump_that_is_cut_anywhere_but_between_functions_is_called_truncated() {
    let (desk, dump) = (Desk::new(), String::from_utf8(input("dump.txt")).unwrap());
    for cut in (2..dump.len()).step_by(9).map(|length| &dump[..length]) {
        let is_whole = cut.trim_end().ends_with('}')
            || cut.ends_with('\n') && cut.trim_end().ends_with(".address_size 64");
        // The header of a module may end with `.version` or `.target`.
        let ends_a_directive = cut.ends_with('\n')
            && cut.trim_end().lines().last().is_some_and(|line| line.starts_with(".target"));
        if !is_whole && !ends_a_directive {
            assert_refused(&desk.write("dump", cut).run("run dump --block 1"), "truncated");
        }
    }
}

#[test]
fn machine_code_is_named() {
    let desk = Desk::new();
    let sass = "\tcode for sm_80\n\t\tFunction : k\n        /*0000*/    MOV R1, c[0x0][0x28] ;\n";
    let dumped =
        format!("\nFatbin elf code:\n====\narch = sm_80\n{sass}\nFatbin ptx code:\n====\n");
    for (contents, cause) in [
        (sass.as_bytes(), "is SASS"),
        (dumped.as_bytes(), "is SASS"),
        (&input("arch.cubin"), "is a cubin"),
    ] {
        desk.write("k.ptx", contents);
        for line in ["run k.ptx", "inspect k.ptx", "explain k.ptx", "replay k.ptx"] {
            assert_refused(&desk.run(line), cause);
        }
    }
}

#[test]
fn a_launch_that_no_gpu_accepts_is_refused_with_the_cause() {
    let desk = Desk::new();
    for (directive, flags, cause) in [
        ("", "--grid 0 --block 1", "a whole number from 1"),
        ("", "--grid 1,70000 --block 1", "the largest is (2147483647,65535,65535)"),
        ("", "--grid 70000 --block 1 --arch sm_20", "the largest is (65535,65535,65535)"),
        ("", "--grid 1 --block 33,32", "at most 1024 threads"),
        ("", "--grid 1 --block 1,1,65", "64 in z"),
        ("", "--grid 1 --block 1 --shared 4000000000", "bytes of shared memory"),
        ("", "--grid 3 --block 1 --cluster 2", "must divide the grid"),
        ("", "--grid 32 --block 1 --cluster 32", "at most 16 blocks"),
        ("", "--grid 2 --block 1 --cluster 2 --arch sm_80", "clusters need sm_90"),
        ("", "--grid 100000 --block 32 --cooperative", "must be resident"),
        (".reqntid 64", "--grid 1 --block 32", "`.reqntid` demands"),
        (".maxntid 64", "--grid 1 --block 65", "launch bounds allow 64"),
        (".reqnctapercluster 2", "--grid 4 --block 1 --cluster 4", "the kernel demands"),
        (".maxclusterrank 2", "--grid 4 --block 1 --cluster 4", "allows 2 blocks"),
        (".explicitcluster", "--grid 4 --block 1", "demands a cluster size"),
    ] {
        desk.write("k.ptx", format!("{}.entry k() {directive} {{ ret; }}\n", super::HEADER));
        assert_refused(&desk.run(&format!("run k.ptx {flags}")), cause);
    }
}
