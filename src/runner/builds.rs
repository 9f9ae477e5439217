//! Finds an optimised and a debug build of one program, and one plan for both.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::inputs::{files_in, has_extension, sort_inputs};
use super::{Job, units};
use crate::error::{Error, Result};
use crate::input::cuda::{self, Build};
use crate::launch::{Overrides, Plan};
use crate::program::Program;

pub struct Builds {
    /// The optimised build. Its plan, guesses included, serves both.
    pub job: Job,
    pub debug: Program,
}

impl Builds {
    /// `inputs` are two builds with the optimised one first, or a `.cu`, or a folder, launch file
    /// or PTX file that has the builds in or beside it. The rest is as for [`Job::load_with`].
    pub fn load(
        inputs: &[PathBuf],
        launch: Option<&Path>,
        flags: &Overrides,
        cuda: &cuda::Settings,
    ) -> Result<Self> {
        let (launch_files, code) = sort_inputs(inputs);
        let launch_file = launch.or(launch_files.first().map(PathBuf::as_path));
        let [optimised, debug] = match (&code[..], launch_file) {
            ([optimised, debug], _) => [optimised.clone(), debug.clone()],
            ([only], _) => builds_at(only)?,
            ([], Some(file)) => {
                let plan = Plan::read(launch_files.first().map_or(file, PathBuf::as_path))?;
                builds_at(&plan.locate(plan.module.as_deref().unwrap_or(Path::new(""))))?
            }
            _ => {
                return Err(Error::new(format!("{} builds cannot be compared", code.len()))
                    .with_help("name the optimised build, and then the debug build"));
            }
        };
        let mut inputs: Vec<PathBuf> =
            inputs.iter().filter(|i| !code.contains(i)).cloned().collect();
        inputs.push(optimised);
        let settings = |build| cuda::Settings { build, ..cuda.clone() };
        let job = Job::load_with(&inputs, launch, flags, &settings(Build::Optimised))?;
        let debug = units::link_for(&job.plan, &[debug], &settings(Build::Debug))?.program;
        Ok(Self { job, debug })
    }
}

/// Of the PTX files in the folder, or beside the file and with it, the optimised and the debug
/// build whose names are most alike. A variant is taken only if it is named. Else a `.cu`, which is both.
pub(crate) fn builds_at(path: &Path) -> Result<[PathBuf; 2]> {
    if cuda::is_source(path) {
        return Ok([path.to_owned(), path.to_owned()]);
    }
    let is_folder = path.as_os_str().is_empty() || path.is_dir();
    let folder = if is_folder { path } else { path.parent().unwrap_or(Path::new("")) };
    if !is_folder {
        // It says why, if the file cannot be read.
        is_debug_build(path)?;
    }
    let files = files_in(folder)?;
    let (mut optimised, mut debug) = (Vec::new(), Vec::new());
    for file in files.iter().filter(|file| has_extension(file, "ptx")) {
        if is_debug_build(file)? { &mut debug } else { &mut optimised }.push(file.clone());
    }
    let is_wanted = |pair: &[&PathBuf; 2]| match is_folder {
        true => !is_variant(pair[0], &optimised),
        false => pair.iter().any(|file| file.file_name() == path.file_name()),
    };
    let is_source = |file: &&PathBuf| is_folder && has_extension(file, "cu");
    let sources: Vec<_> = files.iter().filter(is_source).collect();
    match (pairs(&optimised, &debug).filter(is_wanted).min_by_key(unlikeness), &sources[..]) {
        (Some(pair), _) => Ok(pair.map(PathBuf::clone)),
        (None, &[source]) => Ok([source.clone(), source.clone()]),
        _ => Err(Error::new(format!(
            "found no optimised and debug build to compare at `{}`",
            path.display()
        ))
        .with_help("name two PTX files, the optimised one and then the `-G` one, or one `.cu`")),
    }
}

/// Those that may be builds of the same code: a variant goes only with a variant.
fn pairs<'a>(
    optimised: &'a [PathBuf],
    debug: &'a [PathBuf],
) -> impl Iterator<Item = [&'a PathBuf; 2]> {
    let all = optimised.iter().flat_map(move |one| debug.iter().map(move |other| [one, other]));
    all.filter(move |&[one, other]| {
        let nearest = optimised.iter().map(|any| [any, other]).min_by_key(unlikeness);
        let is_near_variant = nearest.is_some_and(|[twin, _]| is_variant(twin, optimised));
        let is_of_variant = is_near_variant || is_variant(other, debug);
        is_variant(one, optimised) == is_of_variant
    })
}

fn unlikeness(pair: &[&PathBuf; 2]) -> (usize, usize) {
    let [one, other] = pair.map(|file| name(file));
    (strsim::levenshtein(&one, &other), one.len())
}

/// Whether its name is another's with a word before it, as `fixed-k.ptx` is.
pub(crate) fn is_variant(file: &Path, others: &[PathBuf]) -> bool {
    let own = name(file);
    let mut prefixes = others.iter().filter_map(|other| own.strip_suffix(&*name(other)));
    prefixes.any(|prefix| prefix.ends_with(['-', '_', '.']))
}

fn name(file: &Path) -> Cow<'_, str> {
    file.file_name().unwrap_or_default().to_string_lossy()
}

pub(crate) fn is_debug_build(path: &Path) -> Result<bool> {
    let text = crate::files::read_text_up_to(path, crate::files::MOST_BYTES)?;
    let target = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"));
    Ok(target.is_some_and(|words| words.split(',').any(|word| word.trim() == "debug")))
}
