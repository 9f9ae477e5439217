//! Bundles: one file from which a run can be repeated on another machine.

use std::path::Path;

use clap::ValueEnum;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::arch::Arch;
use crate::check::{self, finding::Kind};
use crate::error::{Error, Result};
use crate::input::bundle::{self, Code, Module, SourceText};
use crate::launch::{PackedPlan, Plan};
use crate::program::{Frame, Pc, Program};
use crate::schedule::Schedule;
use crate::sources::Sources;

#[derive(Serialize)]
struct Document {
    ptxray_bundle: u32,
    written_by: &'static str,
    settings: Settings,
    launch: PackedPlan,
    code: Code,
}

/// All beside the code and the launch that decides how a run ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub arch: String,
    pub schedule: Schedule,
    pub seed: u64,
    pub max_steps: Option<u64>,
    pub reconvergence_fault: bool,
    /// `None` where the checkers were off.
    pub checks: Option<Checks>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checks {
    pub strict: bool,
    pub skipped: Vec<Kind>,
}

/// The contents of the bundle's file.
pub fn pack(
    program: &Program,
    plan: &Plan,
    settings: Settings,
    sources: &Sources,
) -> Result<Vec<u8>> {
    let module = |module: &crate::ptx::ast::Module| Module {
        name: module.source.name.clone(),
        first_line: module.source.first_line(),
        ptx: module.source.text().to_owned(),
    };
    let modules = program.modules().iter().map(module).collect();
    let document = Document {
        ptxray_bundle: bundle::FORMAT,
        written_by: concat!("ptxray ", env!("CARGO_PKG_VERSION")),
        settings,
        launch: with_symbols(program, plan)?.pack()?,
        code: Code { modules, sources: own_sources(program, plan, sources)? },
    };
    let cannot = |cause: String| Error::new(format!("cannot make the bundle: {cause}"));
    let mut bytes = serde_json::to_vec_pretty(&document).map_err(|e| cannot(e.to_string()))?;
    bytes.push(b'\n');
    if bytes.len() as u64 > bundle::MOST_BYTES {
        return Err(cannot(format!("a bundle holds at most {} MiB", bundle::MOST_BYTES >> 20))
            .with_help("a `fill` takes no room, as a `file` does"));
    }
    Ok(bytes)
}

/// With each kernel named as the PTX spells it, so that a bundle can be listed without parsing it.
fn with_symbols(program: &Program, plan: &Plan) -> Result<Plan> {
    let symbols: Vec<&str> = program.entries().iter().map(|entry| &*entry.name).collect();
    let mut exact = plan.clone();
    for (index, launch) in exact.launches.iter_mut().enumerate() {
        launch.kernel = Some(symbols[plan.find_kernel(index, &symbols)?].to_owned());
    }
    Ok(exact)
}

/// The files that a report on these launches could quote, less the headers of toolkits and libraries.
fn own_sources(
    program: &Program,
    plan: &Plan,
    sources: &Sources,
) -> Result<IndexMap<String, SourceText>> {
    let symbols: Vec<&str> = program.entries().iter().map(|entry| &*entry.name).collect();
    let launched = (0..plan.launches.len()).map(|index| plan.find_kernel(index, &symbols));
    let mut by_home = IndexMap::<_, IndexSet<Frame>>::new();
    for entry in launched.collect::<Result<IndexSet<usize>>>()? {
        let kernel = program.kernel(entry)?;
        for pc in (0..kernel.code.len() as u32).map(Pc) {
            let place = kernel.place(pc, std::iter::empty());
            by_home.entry(place.home.clone()).or_default().extend(place.claims());
        }
    }
    let mut found: IndexMap<String, Option<SourceText>> = IndexMap::new();
    for (home, frames) in &by_home {
        let outline = Frame::outline(frames.iter().filter(|frame| !frame.is_library()));
        for recorded in IndexSet::<_>::from_iter(outline.iter().map(|frame| &frame.file)) {
            let file = sources.find(home, recorded, &outline);
            let text =
                file.map(|file| SourceText { name: file.path.clone(), text: file.text.clone() });
            // Two modules may mean different files by one path, and no quote beats a wrong one.
            let is_clash = found.get(recorded).is_some_and(|earlier| *earlier != text);
            found.insert(recorded.clone(), text.filter(|_| !is_clash));
        }
    }
    Ok(found.into_iter().filter_map(|(recorded, text)| Some((recorded, text?))).collect())
}

pub fn read_plan(path: &Path) -> Result<Plan> {
    #[derive(Deserialize)]
    struct OnlyLaunch {
        launch: PackedPlan,
    }
    let OnlyLaunch { launch } = bundle::read(path)?;
    launch.unpack(&format!("{} (launch)", path.display()))
}

impl Settings {
    pub fn new(arch: Arch, options: &Options) -> Self {
        let Options { schedule, seed, max_steps, reconvergence_fault, .. } = *options;
        let checks = (options.checks.as_ref())
            .map(|checks| Checks { strict: checks.strict, skipped: checks.skipped.clone() });
        Self { arch: arch.to_string(), schedule, seed, max_steps, reconvergence_fault, checks }
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct OnlySettings {
            settings: Settings,
        }
        bundle::read(path).map(|OnlySettings { settings }| settings)
    }

    /// `options`, with all that was recorded in place of its own.
    pub fn over(&self, options: &Options) -> Options {
        let Self { schedule, seed, reconvergence_fault, .. } = *self;
        let checks = self.checks.clone().map(|Checks { strict, skipped }| check::Options {
            strict,
            skipped,
            ..options.checks.clone().unwrap_or_default()
        });
        let max_steps = self.max_steps.or(options.max_steps);
        Options { schedule, seed, max_steps, reconvergence_fault, checks, ..options.clone() }
    }
}

impl Checks {
    /// The kinds that were skipped, as `--skip-check` takes them.
    pub fn skipped_names(&self) -> Vec<&'static str> {
        let kinds = self.skipped.iter().filter(|kind| kind.to_possible_value().is_some());
        kinds.map(|kind| kind.name()).collect()
    }
}
