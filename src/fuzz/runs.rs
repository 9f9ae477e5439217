//! The targets that run kernels under the checkers.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::ValueEnum;

use super::readers::link;
use crate::arch::Arch;
use crate::error::Result;
use crate::launch::{Overrides, Plan, Setup};
use crate::program::Program;
use crate::ptx::Source;
use crate::report::json::RunReport;
use crate::report::{Sources, print_order, profile, text};
use crate::runner::{self, Job, Options, bundle};
use crate::schedule::Schedule;
use crate::{check, guess};

const MAX_STEPS: u64 = 8_000;

/// How to run, by the words of an input's first line. Words that mean nothing here are ignored.
pub struct Header {
    pub options: Options,
    pub arch: Option<Arch>,
}

impl Header {
    pub fn of(input: &str) -> Self {
        let words = || input.lines().next().unwrap_or_default().split(' ');
        let has = |wanted| words().any(|word| word == wanted);
        let schedule = words().find_map(|word| Schedule::from_str(word, false).ok());
        let checks = check::Options { strict: has("--strict"), ..Default::default() };
        let options = Options {
            schedule: schedule.unwrap_or(Schedule::Timed),
            seed: words().find_map(|word| word.parse().ok()).unwrap_or(0),
            max_steps: Some(MAX_STEPS),
            reconvergence_fault: has("--reconvergence-fault"),
            profile: has("--profile"),
            checks: (!has("--no-check")).then_some(checks),
            jobs: NonZeroUsize::new(1 + usize::from(has("--jobs"))),
        };
        let arch = words().filter(|word| word.starts_with("sm_")).find_map(|w| w.parse().ok());
        Self { options, arch }
    }
}

/// A launch file, whose first line is a comment with the [`Header`], and then a module.
pub struct Case {
    pub header: Header,
    pub program: Program,
    pub plan: Plan,
}

impl Case {
    pub fn read(input: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(input);
        let (launch, ptx) = text.split_at(text.find(".version").unwrap_or(0));
        let (header, program) = (Header::of(launch), link(vec![Source::new("input.ptx", ptx)])?);
        let mut plan = Plan::parse("launch.toml", Path::new(""), launch.to_owned())?;
        // An edit could name any file on the machine.
        plan.files_mut().for_each(|file| *file = "absent.npy".into());
        Overrides::default().apply(&mut plan)?;
        let context = guess::Context { arch: header.arch, ..Default::default() };
        guess::complete(&program, &mut plan, context)?;
        Ok(Self { header, program, plan })
    }
}

pub fn case(input: &[u8]) -> Result<()> {
    let Case { header, program, plan } = Case::read(input)?;
    run(&Setup::new(&program, &plan, header.arch)?, &header.options)
}

pub fn bundle(input: &[u8]) -> Result<()> {
    let file = tempfile::NamedTempFile::new().expect("there is a folder for temporary files");
    std::fs::write(&file, input).expect("a temporary file can be written");
    let settings = bundle::Settings::read(file.path())?;
    let arch = settings.arch.parse().ok();
    let job = Job::load(&[file.path().to_owned()], None, &Overrides::default(), arch)?;
    text::preamble(&job);
    let mut options = settings.over(&Header::of("").options);
    options.max_steps = options.max_steps.min(Some(MAX_STEPS));
    run(&Setup::new(&job.program, &job.plan, arch)?, &options)?;
    bundle::pack(&job.program, &job.plan, settings, &Sources::default()).map(drop)
}

fn run(setup: &Setup, options: &Options) -> Result<()> {
    let (outcome, sources) = (runner::run(setup, options), Sources::default());
    for finding in &outcome.findings {
        assert!(!text::finding(finding, &sources).is_empty());
    }
    print_order::table(&outcome.printed);
    profile::tables(&outcome.profiles, &sources);
    text::summary(&outcome, options.checks.is_some(), "");
    serde_json::to_vec(&RunReport::new(&outcome)).expect("a report can be written as JSON");
    outcome.status.map(drop)
}
