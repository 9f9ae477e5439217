//! Sound inputs for each target, made from the repository's samples and cases.

use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;

use super::runs::{Case, Header};
use crate::arch::Arch;
use crate::debug;
use crate::report::Sources;
use crate::runner::bundle::{self, Settings};

/// A larger module costs more time than its variety is worth.
const MOST_BYTES: usize = 32 << 10;
const MOST_BUNDLED_BYTES: usize = 8 << 10;
const FORM_LAUNCH: &str = r#"# fast
buffers.in = { type = "u64", len = 256, fill = "random" }
buffers.out = { type = "u64", len = 256 }
launch = [{ grid = 1, block = 32, args = ["in", "out"] }]
"#;

pub fn path(in_repository: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(in_repository)
}

/// In the order of their names.
pub fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    glob::glob(&pattern).expect("the pattern is valid").flatten()
}

fn contents(patterns: &[&str]) -> Vec<Vec<u8>> {
    let paths = patterns.iter().flat_map(|pattern| matching(pattern));
    paths.map(|path| fs::read(path).expect("a listed file can be read")).collect()
}

fn case(ptx: &Path, launch: &Path) -> Option<String> {
    let (ptx, launch) = (fs::read_to_string(ptx).ok()?, fs::read_to_string(launch).ok()?);
    let lines = ptx[ptx.find(".version")?..].lines().map(str::trim);
    let code: Vec<&str> = lines.filter(|l| !l.is_empty() && !l.starts_with("//")).collect();
    Some(format!("# fast\n{launch}\n{}\n", code.join("\n"))).filter(|case| case.len() < MOST_BYTES)
}

fn every_case() -> impl Iterator<Item = String> {
    let modules = matching("ptx-samples/*/*.ptx").chain(matching("tests/cases/*/*.ptx"));
    let variables = case(&path("tests/debug/variables.ptx"), &path("tests/debug/variables.toml"));
    modules.filter_map(|ptx| case(&ptx, &ptx.with_file_name("launch.toml"))).chain(variables)
}

pub fn cases() -> Vec<Vec<u8>> {
    every_case().chain(forms()).map(String::into_bytes).collect()
}

/// One recorded form for each opcode and first modifier, since the cases use few instructions.
fn forms() -> impl Iterator<Item = String> {
    #[derive(Deserialize)]
    struct Form {
        name: String,
        ptx: String,
    }
    let mut chosen = IndexMap::new();
    for packed in contents(&["tests/forms/*.zst"]) {
        let lines = BufReader::new(StreamingDecoder::new(&*packed).expect("the file is zstd"));
        for form in serde_json::Deserializer::from_reader(lines).into_iter() {
            let Form { name, ptx } = form.expect("each line is a form");
            chosen.insert(name.split('.').take(2).collect::<String>(), ptx);
        }
    }
    chosen.into_values().map(|ptx| format!("{FORM_LAUNCH}{ptx}"))
}

pub fn debug_builds() -> Vec<Vec<u8>> {
    every_case().filter(|case| case.contains(".debug_info")).map(String::into_bytes).collect()
}

pub fn modules() -> Vec<Vec<u8>> {
    let mut all = contents(&["src/ptx/**/*.ptx", "ptx-samples/*/*.ptx", "tests/*/*/*.ptx"]);
    all.retain(|module| module.len() < MOST_BYTES);
    all
}

/// One that cuobjdump printed, and one of a library whose members call each other.
pub fn dumps() -> Vec<Vec<u8>> {
    let member = |code: &str| {
        let module = format!(".version 8.0\n.target sm_80\n.address_size 64\n{code}");
        format!("member k.o:\n\nFatbin ptx code:\n================\narch = sm_80\n\n{module}\n")
    };
    let caller = member(".extern .func f ( ) ;\n.visible .entry k ( )\n{\ncall f ;\n}");
    let callee = member(".weak .global .u32 v ;\n.visible .func f ( )\n{\nret ;\n}");
    [contents(&["tests/inputs/dump.txt"]), vec![(caller + &callee).into_bytes()]].concat()
}

pub fn binaries() -> Vec<Vec<u8>> {
    contents(&["tests/inputs/*bin", "tests/inputs/*.[ao]", "tests/inputs/*.so"])
}

pub fn formats() -> Vec<Vec<u8>> {
    let formats = ["%d %-5i %+.3u", "%#llx %hho %zu", "%*.*f %Le", "%#g %010.4a", "%.2s %3c %p %%"];
    let arguments = [3, 1.5f64.to_bits(), u64::MAX, f64::MAX.to_bits()].map(u64::to_le_bytes);
    formats.map(|format| [format.as_bytes(), &[0], arguments.as_flattened()].concat()).into()
}

pub fn bundles() -> Vec<Vec<u8>> {
    let pack = |case: String| {
        let Case { program, plan, .. } = Case::read(case.as_bytes()).ok()?;
        let settings = Settings::new(Arch(90), &Header::of("fast").options);
        bundle::pack(&program, &plan, settings, &Sources::default()).ok()
    };
    let small = every_case().filter(|case| case.len() < MOST_BUNDLED_BYTES);
    small.filter_map(pack).chain(contents(&["tests/**/*.ptxray"])).collect()
}

/// The debugger's test scripts, and some that have every command between them.
pub fn scripts() -> Vec<Vec<u8>> {
    let arguments = ["1", "list[t % 3] << 2", "*(int*)out@2", "%r1 ? -point.x : ~$lane", "warp 1"];
    let lines: Vec<String> = (debug::command_names().zip(arguments.iter().cycle()))
        .map(|(name, argument)| format!("{name}\n{name} {argument}\n"))
        .collect();
    let tours = lines.chunks(8).map(|lines| format!("# timed\nnext 9\n{}", lines.concat()));
    tours.map(String::into_bytes).chain(contents(&["tests/debug/*.script"])).collect()
}
