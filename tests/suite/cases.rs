//! Runs every folder of `tests/cases` and `ptx-samples`; `tests/cases/README.md` has the format.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use half::{bf16, f16};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::common::{self, folders_in, ptxray_in};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expect {
    variants: Vec<String>,
    flags: Vec<String>,
    kind: Option<String>,
    space: Option<String>,
    lines: Vec<u64>,
    allow: Vec<String>,
    instead: Vec<String>,
    rtol: f64,
    atol: f64,
    unordered: Vec<String>,
    skip: Vec<String>,
    unrecorded: bool,
    says: Vec<String>,
    #[serde(rename = "about")]
    _about: IgnoredAny,
    #[serde(rename = "old_arch")]
    _old_arch: IgnoredAny,
    #[serde(rename = "arch")]
    _arch: IgnoredAny,
    #[serde(rename = "hangs")]
    _hangs: IgnoredAny,
}

#[derive(Deserialize)]
struct Recording {
    printf: String,
    buffers: BTreeMap<String, String>,
}

type Check = Result<(), String>;

struct Case<'a> {
    folder: &'a Path,
    expect: Expect,
}

#[test]
fn cases_give_their_findings_and_the_hardware_s_results() {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let mut folders = [folders_in("tests/cases"), folders_in("ptx-samples")].concat();
    folders.retain(|folder| folder.file_name().unwrap().to_string_lossy().contains(&wanted));
    assert!(!folders.is_empty(), "no case has `{wanted}` in its name");
    let failures: Vec<String> = folders.par_iter().flat_map(|f| Case::open(f).failures()).collect();
    assert!(failures.is_empty(), "{} builds fail:\n{}", failures.len(), failures.join("\n"));
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().expect("a JSON array").iter()
}

impl<'a> Case<'a> {
    fn open(folder: &'a Path) -> Self {
        let expect = fs::read_to_string(folder.join("expect.toml")).unwrap_or_default();
        let expect: Expect = toml::from_str(&expect).unwrap_or_else(|e| panic!("{folder:?}: {e}"));
        assert!(!expect.variants.is_empty(), "{folder:?} needs an expect.toml with `variants`");
        Self { folder, expect }
    }

    fn failures(&self) -> Vec<String> {
        let name = self.folder.file_name().unwrap().display();
        let failure =
            |variant: &String| Some(format!("{name}/{variant}: {}", self.check(variant).err()?));
        self.expect.variants.iter().filter_map(failure).collect()
    }

    fn check(&self, variant: &str) -> Check {
        let saved = tempfile::tempdir().unwrap();
        let module = format!("{variant}.ptx");
        let mut args = vec!["run", &module, "--launch", "launch.toml", "--format", "json"];
        args.extend(["--save", saved.path().to_str().unwrap()]);
        args.extend(self.expect.flags.iter().map(String::as_str));
        let run = ptxray_in(self.folder, &args);
        require(matches!(run.code, Some(0 | 1)), || {
            format!("exit {:?}\n{}", run.code, run.stderr)
        })?;

        let report = run.json();
        let serious: Vec<&Value> =
            items(&report["findings"]).filter(|f| f["severity"] != "note").collect();
        match self.expect.kind.as_ref().filter(|_| !variant.starts_with("fixed-")) {
            Some(kind) => self.check_bug(kind, &serious)?,
            None => {
                require(serious.is_empty(), || format!("false alarm: {}", serious[0]["message"]))?;
                self.check_results(variant, &report, saved.path())?;
            }
        }
        require(run.code == Some(i32::from(!serious.is_empty())), || format!("exit {:?}", run.code))
    }

    fn check_bug(&self, kind: &str, findings: &[&Value]) -> Check {
        let Expect { space, allow, instead, .. } = &self.expect;
        let is_among =
            |finding: &Value, kinds: &[String]| kinds.iter().any(|k| finding["kind"] == *k);
        for finding in findings {
            let is_allowed = finding["kind"] == kind || is_among(finding, allow);
            require(is_allowed, || format!("false alarm: {}", finding["message"]))?;
        }
        let is_the_bug = |finding: &&&Value| {
            let in_space = space.as_ref().is_none_or(|space| finding["space"] == *space);
            finding["kind"] == kind && in_space || is_among(finding, instead)
        };
        let sites: Vec<&Value> =
            findings.iter().filter(is_the_bug).flat_map(|f| items(&f["sites"])).collect();
        require(!sites.is_empty(), || format!("missed the {kind}"))?;
        let said = serde_json::to_string(findings).unwrap();
        for words in &self.expect.says {
            require(said.contains(words), || format!("no finding says \"{words}\": {said}"))?;
        }

        let (source, guilty) = self.guilty_lines();
        let in_source =
            |frame: &&Value| frame["file"].as_str().is_some_and(|f| Path::new(f).ends_with(source));
        let lines: Vec<u64> = if self.folder.join(source).exists() {
            let frames = sites.iter().flat_map(|site| items(&site["frames"])).filter(in_source);
            frames.filter_map(|frame| frame["line"].as_u64()).collect()
        } else {
            sites.iter().filter_map(|site| site["ptx_line"].as_u64()).collect()
        };
        require(guilty.is_empty() || lines.iter().any(|line| guilty.contains(line)), || {
            format!("the {kind} is placed on lines {lines:?}, and the bug is on {guilty:?}")
        })
    }

    /// The source file's name, and its lines that `expect.toml` lists or a comment marks.
    fn guilty_lines(&self) -> (&'static str, Vec<u64>) {
        let source = if self.folder.join("kernel.py").exists() { "kernel.py" } else { "kernel.cu" };
        let text = fs::read_to_string(self.folder.join(source)).unwrap_or_default();
        let marked =
            (1..).zip(text.lines()).filter(|(_, l)| l.contains("// BUG") || l.contains("# BUG"));
        (source, marked.map(|(number, _)| number).chain(self.expect.lines.clone()).collect())
    }

    fn check_results(&self, variant: &str, report: &Value, saved: &Path) -> Check {
        require(report["status"] == "completed", || format!("status {}", report["status"]))?;
        if self.expect.unrecorded {
            return Ok(());
        }
        let recordings =
            fs::read(self.folder.join("h100.json")).map_err(|e| format!("h100.json: {e}"))?;
        let recordings: Value = serde_json::from_slice(&recordings).unwrap();
        let recording = Recording::deserialize(&recordings[variant]).map_err(|e| e.to_string())?;

        let printed: String = items(&report["printf"]).filter_map(|p| p["text"].as_str()).collect();
        let mut lines = [&printed, &recording.printf].map(|text| text.lines().collect::<Vec<_>>());
        lines.iter_mut().for_each(|lines| lines.sort_unstable());
        require(lines[0] == lines[1], || {
            format!("printf differs from the hardware's:\n{printed}")
        })?;

        let mut compared =
            recording.buffers.iter().filter(|(name, _)| !self.expect.skip.contains(name));
        compared.try_for_each(|(name, digest)| self.check_buffer(name, digest, saved))
    }

    fn check_buffer(&self, name: &String, digest: &str, saved: &Path) -> Check {
        let (saved_type, got) = common::saved(&saved.join(format!("{name}.npy")));
        if format!("{:x}", Sha256::digest(&got))[..16] == *digest {
            return Ok(());
        }
        let differs = || format!("`{name}` differs from the hardware's");
        let wanted = fs::read(self.folder.join("h100").join(digest)).map_err(|_| differs())?;
        require(wanted.len() == got.len(), differs)?;

        let ty = if self.is_bf16(name) { "bf16" } else { &saved_type };
        let size = saved_type[2..].parse().unwrap();
        let join = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let mut values = [got, wanted].map(|bytes| Vec::from_iter(bytes.chunks(size).map(join)));
        if self.expect.unordered.contains(name) {
            values.iter_mut().for_each(|values| values.sort_unstable());
        }
        match values[0].iter().zip(&values[1]).position(|(&a, &b)| !self.agree(ty, a, b)) {
            Some(at) => Err(format!(
                "{}: [{at}] is {:#x}, not {:#x}",
                differs(),
                values[0][at],
                values[1][at]
            )),
            None => Ok(()),
        }
    }

    /// NumPy has no such type, so only the launch file tells.
    fn is_bf16(&self, name: &str) -> bool {
        let plan = fs::read_to_string(self.folder.join("launch.toml")).unwrap();
        let plan: Value = toml::from_str(&plan).unwrap();
        ["buffers", "globals"].iter().any(|table| plan[table][name]["type"] == "bf16")
    }

    fn agree(&self, ty: &str, got: u64, wanted: u64) -> bool {
        let float = |bits: u64| match ty {
            "<f2" => Some(f16::from_bits(bits as u16).to_f64()),
            "bf16" => Some(bf16::from_bits(bits as u16).to_f64()),
            "<f4" => Some(f32::from_bits(bits as u32).into()),
            "<f8" => Some(f64::from_bits(bits)),
            _ => None,
        };
        let is_near = |(got, wanted): (f64, f64)| {
            wanted.is_finite()
                && (got - wanted).abs() <= self.expect.atol + self.expect.rtol * wanted.abs()
        };
        got == wanted || float(got).zip(float(wanted)).is_some_and(is_near)
    }
}
