use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::ptx::{self, Type};

fn read(paths: &[PathBuf], options: Options) -> Result<Vec<Unit>> {
    read_with(paths, options, &cuda::Settings::default())
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

fn folder(files: &[(&str, Vec<u8>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

fn module(target: u32, items: &str) -> Vec<u8> {
    format!(".version 8.0\n.target sm_{target}\n{items}\n").into_bytes()
}

fn kernel(target: u32, body: &str) -> Vec<u8> {
    module(target, &format!(".visible .entry k() {{ {body} }}"))
}

/// A row for each unit (its sources, and what is superseded in it) and for each error.
fn rows(root: &Path, arch: Option<u32>) -> Vec<String> {
    let row = |found: Result<Unit, Unreadable>| match found {
        Ok(unit) => {
            let names: Vec<_> = unit.sources.iter().map(|source| source.name.as_str()).collect();
            let superseded: String =
                unit.superseded.iter().map(|name| format!(" -{name}")).collect();
            names.join(" + ") + &superseded
        }
        Err(unreadable) => unreadable.error.to_string(),
    };
    let prefix = format!("{}/", root.display());
    walk(&[root.to_owned()], Options { arch })
        .map(|found| row(found).replace(&prefix, ""))
        .collect()
}

fn only_source(name: &str, arch: Option<u32>) -> Source {
    let units = read(&[fixture(name)], Options { arch }).unwrap();
    let [Unit { sources, .. }] = &units[..] else { panic!("{name} gave {} units", units.len()) };
    assert_eq!(sources.len(), 1);
    sources[0].clone()
}

#[test]
fn the_best_target_is_taken_from_fatbins_and_dumps() {
    for (name, arch, target) in [
        ("plain.fatbin", None, "sm_75"),
        ("lz4.fatbin", None, "sm_80"),
        ("lz4.fatbin", Some(75), "sm_50"),
        ("zstd.fatbin", None, "sm_90a"),
        ("zstd.fatbin", Some(120), "sm_90"),
        ("zstd.fatbin", Some(52), "sm_75"),
        ("dump.txt", None, "sm_90a"),
        ("dump.txt", Some(86), "sm_75"),
    ] {
        let module = ptx::parse(only_source(name, arch)).unwrap();
        assert_eq!(module.text(module.targets[0]), target, "{name} for {arch:?}");
        assert_eq!(module.text(module.functions[0].name), "arch");
    }
}

#[test]
fn a_module_in_a_dump_keeps_the_dumps_line_numbers() {
    let module = ptx::parse(only_source("dump.txt", None)).unwrap();
    let dump = String::from_utf8(bytes("dump.txt")).unwrap();
    let line = dump.lines().position(|line| line == ".target sm_90a").unwrap() as u32 + 1;
    assert_eq!(module.source.line_of(module.targets[0]), line);
    assert_eq!(module.source.excerpt(module.targets[0]).line, line);
    assert_eq!(module.source.line(line), Some(".target sm_90a"));
}

#[test]
fn text_is_read_as_people_save_it() {
    let text = ".version 8.0\r\n.target\u{a0}sm_80 // caf\u{e9}\r\n.entry k() { ret; }\r\n";
    let marked = format!("\u{feff}{text}");
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.replace('\u{a0}', " ").chars().map(|latin1| latin1 as u8).collect(),
        format!("{text}\0\0").into_bytes(),
    ] {
        let mut units = read_bytes("k.ptx", &saved, Options::default()).unwrap();
        let module = ptx::parse(units.remove(0).sources.remove(0)).unwrap();
        assert_eq!(module.source.line_of(module.functions[0].name), 3);
    }
}

#[test]
fn separately_compiled_code_is_linked() {
    for (names, expected) in [
        (&["twice.o", "caller.o"][..], ["caller.o", "twice.o"]),
        (&["librdc.a"], ["librdc.a(caller.o)", "librdc.a(twice.o)"]),
        (&["librdc.so"], ["librdc.so#1", "librdc.so#2"]),
    ] {
        let paths: Vec<_> = names.iter().map(|name| fixture(name)).collect();
        let units = read(&paths, Options::default()).unwrap();
        assert_eq!(units.len(), 1);
        let found: Vec<_> =
            units[0].sources.iter().map(|source| PathBuf::from(&source.name)).collect();
        assert_eq!(found, expected.map(fixture));
    }
}

#[test]
fn kernels_that_share_a_variable_share_a_unit_unless_they_clash() {
    let user = |name, body| {
        module(80, &format!(".extern .global .u32 n; .visible .entry {name}() {{ {body} }}"))
    };
    let files = folder(&[
        ("a.ptx", user("a", "ret;")),
        ("b.ptx", user("b", "ret;")),
        ("c.ptx", user("a", "exit;")),
        ("n.ptx", module(80, ".visible .global .u32 n;")),
        ("old.ptx", module(60, ".visible .global .u32 n;")),
    ]);
    assert_eq!(rows(files.path(), None), ["a.ptx + n.ptx + b.ptx", "c.ptx + n.ptx"]);
}

#[test]
fn a_kernel_runs_once_unless_its_code_differs_or_it_has_a_launch_file() {
    let files = folder(&[
        ("copy.ptx", kernel(90, "ret; // the same code\n")),
        ("fixed.ptx", kernel(90, "exit;")),
        ("new.ptx", kernel(90, "ret;")),
        ("old.ptx", module(60, ".entry k() { ret; } .entry other() { ret; }")),
        ("own.ptx", kernel(50, "ret;")),
        ("own.toml", Vec::new()),
    ]);
    assert_eq!(rows(files.path(), None), ["copy.ptx", "fixed.ptx", "old.ptx -k", "own.ptx"]);
    assert_eq!(rows(files.path(), Some(70)), ["old.ptx", "own.ptx"]);
}

#[test]
fn a_build_folder_gives_each_kernel_once() {
    let files = folder(&[
        ("bin/librdc.so", bytes("librdc.so")),
        ("bin/plain.fatbin", bytes("plain.fatbin")),
        ("a_dlink.fatbin", bytes("sass.fatbin")),
        ("arch.cu", bytes("arch.cu")),
        ("arch.cubin", bytes("arch.cubin")),
        ("arch.fatbin", bytes("plain.fatbin")),
        ("arch.module_id", Vec::new()),
        ("arch.ptx", bytes("arch.ptx")),
        ("caller.o", bytes("caller.o")),
        ("no_ptx.fatbin", bytes("sass.fatbin")),
        ("twice.o", bytes("twice.o")),
    ]);
    assert_eq!(rows(files.path(), None), ["arch.ptx", "caller.o + twice.o"]);
}

#[test]
fn a_bad_file_does_not_end_the_walk() {
    let files = folder(&[
        ("a/cut.fatbin", bytes("zstd.fatbin")[..100].to_vec()),
        ("a/sass.fatbin", bytes("sass.fatbin")),
        ("a/syntax.ptx", kernel(80, "mov ,")),
        ("b/k.s", kernel(80, "ret;")),
        ("c/only.cubin", bytes("arch.cubin")),
    ]);
    let expected = [
        "cannot read a fatbin in a/cut.fatbin: it is truncated or damaged",
        "a/sass.fatbin holds GPU code, but no PTX",
        "a/syntax.ptx",
        "b/k.s",
        "c/only.cubin is a cubin, which holds machine code and no PTX",
    ];
    assert_eq!(rows(files.path(), None), expected);
}

#[test]
fn files_that_left_the_cache_are_read_again() {
    let padding = format!("/*{}*/", " ".repeat(700_000));
    let large = |name| module(80, &format!("{padding} .entry {name}() {{ ret; }}"));
    let files = folder(&[("a.ptx", large("a")), ("b.ptx", large("b")), ("c.ptx", large("c"))]);
    assert_eq!(rows(files.path(), None), ["a.ptx", "b.ptx", "c.ptx"]);
}

#[test]
fn an_input_without_ptx_says_how_to_get_some() {
    let empty = TempDir::new().unwrap();
    for (path, advice) in [
        (fixture("sass.fatbin"), "code=compute_80"),
        (fixture("arch.cubin"), "nvcc -ptx"),
        (empty.path().to_owned(), "nvcc --keep"),
    ] {
        let error = read(&[path], Options::default()).unwrap_err();
        assert!(error.help()[0].contains(advice), "{error}");
    }
}

#[test]
fn a_fatbin_in_memory_tells_its_length_and_is_capped() {
    let mut image = bytes("zstd.fatbin");
    assert_eq!(fatbin_length(&image[..FATBIN_HEADER_BYTES]), Some(image.len()));
    assert_eq!(fatbin_length(b".version 8.0\n.target"), None);
    let plain_size_of_first_entry = FATBIN_HEADER_BYTES + 56;
    image[plain_size_of_first_entry..][..8].copy_from_slice(&(1u64 << 31 | 1).to_le_bytes());
    let error = read_bytes("image", &image, Options { arch: Some(75) }).unwrap_err();
    assert_eq!(error.message(), "cannot read a fatbin in image: it claims more than 2 GiB of PTX");
}

#[test]
fn tritons_cache_gives_hints() {
    let hints = read(&[fixture("triton")], Options::default()).unwrap().remove(0).hints.unwrap();
    assert_eq!((hints.kernel.as_str(), hints.warps, hints.shared_bytes), ("scale", 2, 8));
    let arguments: Vec<_> =
        hints.arguments.iter().map(|a| (a.name.as_str(), a.ty, a.divisibility)).collect();
    let expected = [
        ("x", ArgumentType::Pointer(Type::F16), 16),
        ("out", ArgumentType::Pointer(Type::F32), 1),
        ("factor", ArgumentType::Scalar(Type::F32), 1),
        ("n", ArgumentType::Scalar(Type::S32), 16),
    ];
    assert_eq!(arguments, expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_modules_or_an_error_that_names_it(
        name in prop::sample::select(&["zstd.fatbin", "lz4.fatbin", "librdc.a", "caller.o", "dump.txt"][..]),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
    ) {
        let mut image = bytes(name);
        for (at, byte) in edits {
            *at.get_mut(&mut image) = byte;
        }
        match read_bytes("image", &image, Options::default()) {
            Ok(units) => prop_assert!(units.iter().all(|unit| !unit.sources.is_empty())),
            Err(error) => prop_assert!(error.to_string().contains("image")),
        }
    }
}
