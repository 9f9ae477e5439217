//! Each build of the user's code, set up on a lockstep and on an independent machine.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::arch::Arch;
use crate::diff::Side;
use crate::error::Result;
use crate::input::{self, cuda};
use crate::launch::{Overrides, Plan, Setup};
use crate::program::Program;
use crate::runner::{self, Job};

/// They stand for all GPUs of their kind, where the user's own is of the other.
const LOCKSTEP: Arch = Arch(35);
const INDEPENDENT: Arch = Arch(80);

pub struct Request {
    pub inputs: Vec<PathBuf>,
    pub launch: Option<PathBuf>,
    pub overrides: Overrides,
    pub cuda: cuda::Settings,
    /// `overrides` and `cuda` as flags, less the build and the architecture.
    pub flags: Vec<String>,
}

pub struct Targets {
    /// That of the first target. Its plan serves them all.
    pub job: Job,
    pub all: Vec<Target>,
    /// Why a build or a machine is missing.
    pub left_out: Vec<String>,
}

pub struct Target {
    pub build: Side,
    /// Whether this is the machine that the user named, or else the one that the code targets.
    pub is_home: bool,
    pub program: Program,
    pub plan: Plan,
    pub setup: Setup,
    /// What `ptxray run` needs to set up the same. `None` where it would guess another launch.
    pub words: Option<Vec<String>>,
}

struct Build {
    side: Side,
    code: Vec<PathBuf>,
    /// One that merely lay beside the user's file may be of other code.
    is_named: bool,
}

impl Targets {
    pub fn load(request: &Request) -> Result<Self> {
        let (launch_files, code) = runner::sort_inputs(&request.inputs);
        let launch = request.launch.as_deref().or(launch_files.first().map(PathBuf::as_path));
        let builds = builds(code, launch)?;
        let job = request.job(&builds[0], launch, request.cuda.arch)?;
        let loader =
            Loader { request, launch: launch.or(job.found_launch_file.as_deref()), job: &job };
        let loaded: Vec<_> = (builds.par_iter().enumerate())
            .map(|(at, build)| loader.both_machines(build, at == 0))
            .collect();
        let (mut all, mut left_out) = (Vec::new(), Vec::new());
        for (build, loaded) in builds.iter().zip(loaded) {
            match loaded {
                Ok((home, Ok(other))) => all.extend([home, other]),
                Ok((home, Err(error))) => {
                    let arch = other_machine(home.setup.arch);
                    left_out.push(format!("left out {arch}: {}", error.message()));
                    all.push(home);
                }
                Err(error) if build.is_named || all.is_empty() => return Err(error),
                Err(error) => {
                    left_out.push(format!("left out the {} build: {}", build.side, error.message()))
                }
            }
        }
        left_out.dedup();
        Ok(Self { job, all, left_out })
    }
}

fn other_machine(home: Arch) -> Arch {
    if home.is_lockstep() { INDEPENDENT } else { LOCKSTEP }
}

impl Request {
    fn job(&self, build: &Build, launch: Option<&Path>, arch: Option<Arch>) -> Result<Job> {
        let kind = match build.side {
            Side::Optimised => cuda::Build::Optimised,
            Side::Debug => cuda::Build::Debug,
        };
        let settings = cuda::Settings { build: kind, arch, ..self.cuda.clone() };
        Job::load_with(&build.code, launch, &self.overrides, &settings)
    }
}

struct Loader<'a> {
    request: &'a Request,
    launch: Option<&'a Path>,
    job: &'a Job,
}

impl Loader<'_> {
    /// Each is loaded as its own command would load it, since a `.cu` is compiled for its machine.
    fn both_machines(&self, build: &Build, is_first: bool) -> Result<(Target, Result<Target>)> {
        let named = self.request.cuda.arch;
        let arch = named.unwrap_or(self.job.program.arch());
        let own = (!is_first).then(|| self.request.job(build, self.launch, named)).transpose()?;
        let job = own.as_ref().unwrap_or(self.job);
        let flag = named.or((job.program.arch() != arch).then_some(arch));
        let home = Target { is_home: true, ..self.target(build, job, arch, flag)? };
        let arch = other_machine(arch);
        let other = match self.request.job(build, self.launch, Some(arch)) {
            Ok(job) => self.target(build, &job, arch, Some(arch)),
            Err(error) if build.is_source() => Err(error),
            // A pipe cannot be read again, by us or by a command.
            Err(_) => self.target(build, job, arch, None).map(|t| Target { words: None, ..t }),
        };
        Ok((home, other))
    }

    fn target(&self, build: &Build, job: &Job, arch: Arch, flag: Option<Arch>) -> Result<Target> {
        let plan = self.job.plan.clone();
        let is_repeatable =
            (&job.plan.buffers, &job.plan.launches) == (&plan.buffers, &plan.launches);
        Ok(Target {
            build: build.side,
            is_home: false,
            setup: Setup::new(&job.program, &plan, Some(arch))?,
            program: job.program.clone(),
            plan,
            words: is_repeatable.then(|| self.words(build, flag)),
        })
    }

    fn words(&self, build: &Build, arch: Option<Arch>) -> Vec<String> {
        let word = |path: &Path| match path.to_string_lossy() {
            name if name.len() > 1 && name.starts_with('-') => format!("./{name}"),
            name => input::samples::spelling(path).unwrap_or_else(|| name.into_owned()),
        };
        let mut words: Vec<String> = build.code.iter().map(|path| word(path)).collect();
        let found_anyway = (build.code.first())
            .filter(|path| !path.is_dir() && !self.request.overrides.describe_a_launch())
            .and_then(|path| input::launch_file_beside(path));
        if let Some(file) = self.launch.filter(|&file| Some(file) != found_anyway.as_deref()) {
            words.extend(["--launch".to_owned(), word(file)]);
        }
        words.extend((build.is_source() && build.side == Side::Debug).then(|| "-G".to_owned()));
        words.extend(self.request.flags.iter().cloned());
        words.extend(arch.into_iter().flat_map(|arch| ["--arch".to_owned(), arch.to_string()]));
        words
    }
}

impl Build {
    fn is_source(&self) -> bool {
        self.code.iter().any(|path| cuda::is_source(path))
    }
}

/// One or two, the optimised one first.
fn builds(mut code: Vec<PathBuf>, launch: Option<&Path>) -> Result<Vec<Build>> {
    if let Some(file) = launch.filter(|_| code.is_empty()) {
        let plan = Plan::read(file)?;
        code.push(plan.locate(plan.module.as_deref().unwrap_or(Path::new(""))));
    }
    let build = |side, code| Build { side, code, is_named: true };
    if code.iter().any(|path| cuda::is_source(path)) {
        return Ok(Side::BOTH.map(|side| build(side, code.clone())).into());
    }
    if let [only] = &code[..] {
        let is_folder = only.as_os_str().is_empty() || only.is_dir();
        let modules = if is_folder { plain_modules_in(only) } else { vec![only.clone()] };
        let is_meant = |pair: &[PathBuf; 2]| {
            let is_among =
                |path: &PathBuf| modules.iter().any(|m| m.file_name() == path.file_name());
            // PTX that is there already needs no compiler.
            modules.is_empty()
                || pair.iter().any(is_among) && are_twins(&pair[0], &pair[1]) && is_ptx(&pair[0])
        };
        if let Some(pair) = runner::builds_at(only).ok().filter(is_meant) {
            let found = |(side, path): (_, PathBuf)| {
                let is_named = is_folder || path.file_name() == only.file_name();
                Build { side, code: vec![path], is_named }
            };
            return Ok(Side::BOTH.into_iter().zip(pair).map(found).collect());
        } else if modules.len() == 1 {
            code = modules;
        } else if launch.is_some() {
            // The launch file stands for its folder, and loading it says what is unclear there.
            code.clear();
        }
    }
    let (debug, optimised): (Vec<_>, Vec<_>) = code.into_iter().partition(|path| is_debug(path));
    let optimised =
        (!optimised.is_empty() || debug.is_empty()).then(|| build(Side::Optimised, optimised));
    let debug = (!debug.is_empty()).then(|| build(Side::Debug, debug));
    Ok(optimised.into_iter().chain(debug).collect())
}

fn is_ptx(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
}

/// Whether their names differ only in the last word, as `k-O3.ptx` or `k.ptx` and `k-G.ptx` do.
fn are_twins(optimised: &Path, debug: &Path) -> bool {
    let [optimised, debug] =
        [optimised, debug].map(|path| path.file_stem().unwrap_or_default().to_string_lossy());
    let family = |stem: &str| stem[..stem.rfind(['-', '_', '.']).unwrap_or(0)].to_owned();
    family(&debug) == family(&optimised) || family(&debug) == optimised
}

/// The optimised PTX files, or else the debug ones, less the variants.
fn plain_modules_in(folder: &Path) -> Vec<PathBuf> {
    let files = runner::files_in(folder).unwrap_or_default().into_iter().filter(|f| is_ptx(f));
    let (debug, optimised): (Vec<_>, Vec<_>) = files.partition(|file| is_debug(file));
    let modules = if optimised.is_empty() { debug } else { optimised };
    modules.iter().filter(|file| !runner::is_variant(file, &modules)).cloned().collect()
}

fn is_debug(path: &Path) -> bool {
    is_ptx(path) && runner::is_debug_build(path).unwrap_or(false)
}
