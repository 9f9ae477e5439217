//! Measures guessed launches on a corpus, with its launch files unread:
//! `cargo bench --bench guessing -- CORPUS`.
//!
//! A case is a folder in `programs`, `bugs` or `reports`, with `expect.toml` and a PTX file for each
//! build. Every kernel of a build runs on its own guess.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use ptxray::check::finding::{Finding, Kind, Severity};
use ptxray::input::cuda;
use ptxray::launch::{LaunchPlan, Plan, Setup, guess};
use ptxray::machine::Status;
use ptxray::program::Program;
use ptxray::runner::{self, Outcome};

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
                    tally.correct(&format!("correct {level} builds"), build);
                } else if name.starts_with("fixed-") {
                    tally.correct(&format!("mended {level} twins"), build);
                } else if is_race {
                    tally.racy(&format!("racy {level} builds"), build);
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

    fn correct(&mut self, group: &str, build: &Path) {
        let outcomes = run_each(build);
        let ends = outcomes.iter().map(|run| run.as_ref().map(|outcome| &outcome.status));
        let failure =
            ends.filter(|end| !matches!(end, Ok(Ok(Status::Completed)))).reduce(|_, later| later);
        let alarm = serious(&outcomes).next();
        if let Some(end) = &failure {
            let end =
                end.map_err(ToString::to_string).and_then(|s| s.clone().map_err(|e| e.to_string()));
            println!("unfinished {}: {end:?}", build.display());
        }
        if let Some(finding) = alarm {
            println!("false {} {}", finding.kind.name(), build.display());
        }
        self.count(format!("{group} that run to the end"), failure.is_none());
        self.count(format!("{group} with a false finding"), alarm.is_some());
    }

    /// Only a race on a line that the source marks counts.
    fn racy(&mut self, group: &str, build: &Path) {
        let source = fs::read_to_string(build.with_file_name("kernel.cu")).unwrap_or_default();
        let is_marked = |line: u32| {
            source.lines().zip(1..).any(|(text, n)| n == line && text.contains("// BUG"))
        };
        let outcomes = run_each(build);
        let races = serious(&outcomes).filter(|finding| finding.kind == Kind::DataRace);
        let mut frames = races.flat_map(|race| &race.sites).flat_map(|site| &site.place.frames);
        let is_found =
            frames.any(|frame| frame.file.ends_with("kernel.cu") && is_marked(frame.line));
        if !is_found {
            println!("missed {}", build.display());
        }
        self.count(format!("{group} whose race is found"), is_found);
    }
}

fn serious(outcomes: &[Result<Outcome>]) -> impl Iterator<Item = &Finding> {
    let findings = outcomes.iter().flatten().flat_map(Outcome::flat_findings);
    findings.map(|(finding, _)| finding).filter(|finding| finding.severity > Severity::Note)
}

fn run_each(build: &Path) -> Vec<Result<Outcome>> {
    match runner::load_programs(&[build.to_owned()], &cuda::Settings::default()) {
        Ok(programs) => (programs.iter())
            .flat_map(|linked| linked.entries.iter().map(|&entry| run(&linked.program, entry)))
            .collect(),
        Err(error) => vec![Err(error.into())],
    }
}

fn run(program: &Program, entry: usize) -> Result<Outcome> {
    let mut plan = Plan::default();
    let kernel = Some(program.entries()[entry].name.clone());
    plan.launches.push(LaunchPlan { kernel, ..LaunchPlan::default() });
    guess::complete(program, &mut plan, guess::Context::default())?;
    Ok(runner::run(&Setup::new(program, &plan, None)?, &runner::Options::default()))
}

fn sorted(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
