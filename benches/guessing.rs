//! Measures guessed launches on a corpus, with its launch files unread:
//! `cargo bench --bench guessing -- CORPUS`.
//!
//! A case is a folder in `programs`, `bugs` or `reports`, with `expect.toml` and a PTX file for each
//! build. Every kernel of a build runs on its own guess.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use indexmap::IndexMap;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For each question, the builds for which the answer was yes, and all of them.
#[derive(Default)]
struct Tally(IndexMap<String, (u32, u32)>);

fn main() -> Result<()> {
    let Some(corpus) = std::env::args().skip(1).find(|word| !word.starts_with('-')) else {
        println!("usage: cargo bench --bench guessing -- CORPUS");
        return Ok(());
    };
    let mut tally = Tally::default();
    for group in ["programs", "bugs", "reports"] {
        for case in sorted(&Path::new(&corpus).join(group))? {
            let expected: toml::Table = fs::read_to_string(case.join("expect.toml"))?.parse()?;
            let is_race = expected.get("kind").and_then(|kind| kind.as_str()) == Some("data-race");
            for build in sorted(&case)?.iter().filter(|p| p.extension().is_some_and(|e| e == "ptx"))
            {
                let name = build.file_stem().unwrap_or_default().to_string_lossy();
                let level = if name.ends_with("-G") { "-G" } else { "-O3" };
                if group == "programs" {
                    tally.correct(&format!("correct {level} builds"), build)?;
                } else if name.starts_with("fixed-") {
                    tally.correct(&format!("mended {level} twins"), build)?;
                } else if is_race {
                    tally.racy(&format!("racy {level} builds"), build)?;
                }
            }
        }
    }
    tally.0.sort_keys();
    for (question, (yes, all)) in tally.0 {
        println!("{question}: {yes} of {all} ({:.0}%)", 100.0 * f64::from(yes) / f64::from(all));
    }
    Ok(())
}

impl Tally {
    fn count(&mut self, question: String, answer: bool) {
        let (yes, all) = self.0.entry(question).or_default();
        (*yes, *all) = (*yes + u32::from(answer), *all + 1);
    }

    fn correct(&mut self, group: &str, build: &Path) -> Result<()> {
        let report = replay(build)?;
        let failure = items(&report["runs"]).find(|run| run["status"] != "completed");
        let alarm = serious(&report).next();
        if let Some(run) = failure {
            println!("unfinished {}: {} {}", build.display(), run["status"], run["error"]);
        }
        if let Some(finding) = alarm {
            println!("false {} {}", finding["kind"], build.display());
        }
        self.count(format!("{group} that run to the end"), failure.is_none());
        self.count(format!("{group} with a false finding"), alarm.is_some());
        Ok(())
    }

    /// Only a race on a line that the source marks counts.
    fn racy(&mut self, group: &str, build: &Path) -> Result<()> {
        let source = fs::read_to_string(build.with_file_name("kernel.cu")).unwrap_or_default();
        let is_marked = |frame: &Value| {
            let mut lines = source.lines().zip(1u32..);
            frame["file"].as_str().is_some_and(|file| file.ends_with("kernel.cu"))
                && lines.any(|(text, number)| frame["line"] == number && text.contains("// BUG"))
        };
        let report = replay(build)?;
        let races = serious(&report).filter(|finding| finding["kind"] == "data-race");
        let sites = races.flat_map(|race| items(&race["sites"]));
        let is_found = sites.flat_map(|site| items(&site["frames"])).any(is_marked);
        if !is_found {
            println!("missed {}", build.display());
        }
        self.count(format!("{group} whose race is found"), is_found);
        Ok(())
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn serious(report: &Value) -> impl Iterator<Item = &Value> {
    let findings = items(&report["runs"]).flat_map(|run| items(&run["findings"]));
    findings.filter(|finding| finding["severity"] != "note")
}

/// Runs a copy, so that no file beside the build tells how to launch it.
fn replay(build: &Path) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("build.ptx");
    fs::copy(build, &copy)?;
    let mut replay = Command::new(env!("CARGO_BIN_EXE_ptxray"));
    let output = replay.args(["replay", "--format", "json"]).arg(copy).output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn sorted(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
