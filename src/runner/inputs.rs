//! Finds the program and the plan in what the user names: code, a launch file, or a folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::units::{self, Linked};
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::guess;
use crate::input::cuda;
use crate::launch::{Overrides, Plan};
use crate::program::Program;
use crate::{input, suggest};

const FOLDER_LAUNCH_FILE: &str = "launch.toml";

pub struct Job {
    pub program: Program,
    /// With guesses for all that the user left out.
    pub plan: Plan,
    /// A launch file that the user did not name, and so should be told of.
    pub found_launch_file: Option<PathBuf>,
    /// What was done to make a `.cu` compile, which the user should be told of too.
    pub notes: Vec<String>,
}

impl Job {
    pub fn load(
        inputs: &[PathBuf],
        launch: Option<&Path>,
        flags: &Overrides,
        arch: Option<Arch>,
    ) -> Result<Self> {
        Self::load_with(inputs, launch, flags, &cuda::Settings { arch, ..Default::default() })
    }

    /// `cuda` says how to build a `.cu`, and its `arch` picks among builds too.
    pub fn load_with(
        inputs: &[PathBuf],
        launch: Option<&Path>,
        flags: &Overrides,
        cuda: &cuda::Settings,
    ) -> Result<Self> {
        let (mut launch_files, mut modules) = sort_inputs(inputs);
        match launch {
            // A folder's own launch file gives way; one that was named is a contradiction.
            Some(launch) if inputs.iter().any(|input| input.is_dir()) => {
                launch_files = vec![launch.to_owned()];
            }
            Some(launch) => launch_files.push(launch.to_owned()),
            None => {}
        }
        if let [first, second, ..] = &launch_files[..] {
            let (first, second) = (first.display(), second.display());
            return Err(Error::new(format!("both `{first}` and `{second}` are launch files")));
        }
        let bundle = modules.iter().find(|module| input::bundle::is_bundle(module));
        let found_launch_file = (modules.first().filter(|_| bundle.is_none()))
            .filter(|module| {
                !module.is_dir() && launch_files.is_empty() && !flags.describe_a_launch()
            })
            .and_then(|module| input::launch_file_beside(module));
        let mut plan = match launch_files.first().or(found_launch_file.as_ref()) {
            Some(path) => Plan::read(path)?,
            None => {
                bundle.map_or_else(|| Ok(Plan::default()), |path| super::bundle::read_plan(path))?
            }
        };
        if modules.is_empty() {
            modules.push(module_of(&plan, inputs)?);
        }
        flags.apply(&mut plan)?;
        let Linked { program, mut notes, hints, path } = units::link_for(&plan, &modules, cuda)?;
        let source = modules.iter().map(PathBuf::as_path).find(|path| cuda::is_source(path));
        let context = guess::Context { arch: cuda.arch, hints: hints.as_ref(), source };
        guess::parameters::give_by_name(flags, &program, &mut plan, context)?;
        guess::complete(&program, &mut plan, context)?;
        if !plan.guesses.is_empty() && input::is_program(&path) {
            let command = Path::new(".").join(path.strip_prefix(".").unwrap_or(&path));
            notes.push(format!(
                "`{}` is a program, which is only read here; name it as `-- {}` to run it, and \
                 check the launches that it really makes",
                path.display(),
                command.display()
            ));
        }
        Ok(Self { program, plan, found_launch_file, notes })
    }
}

/// Every unit, with no plan, from the same kinds of input as [`Job::load`].
pub fn read_units(inputs: &[PathBuf], cuda: &cuda::Settings) -> Result<Vec<input::Unit>> {
    let (launch_files, mut modules) = sort_inputs(inputs);
    if modules.is_empty() {
        let plan = launch_files.first().map(|path| Plan::read(path)).transpose()?;
        modules.push(module_of(&plan.unwrap_or_default(), inputs)?);
    }
    input::read_with(&modules, input::Options { arch: cuda.arch.map(|arch| arch.0) }, cuda)
}

/// The launch files, with a folder that has one standing for it, and the code.
pub(crate) fn sort_inputs(inputs: &[PathBuf]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut launch_files, mut modules) = (Vec::new(), Vec::new());
    for input in inputs {
        if input.join(FOLDER_LAUNCH_FILE).is_file() {
            launch_files.push(input.join(FOLDER_LAUNCH_FILE));
        } else if has_extension(input, "toml") {
            launch_files.push(input.clone());
        } else {
            modules.push(input.clone());
        }
    }
    (launch_files, modules)
}

/// The module that the launch file names, else the only one in its folder, else all the code there.
fn module_of(plan: &Plan, inputs: &[PathBuf]) -> Result<PathBuf> {
    if let Some(module) = &plan.module {
        return Ok(plan.locate(module));
    }
    let named_folder = inputs.iter().find(|input| input.is_dir());
    let folder = named_folder.cloned().unwrap_or_else(|| plan.locate(Path::new("")));
    let (listed, mut files) = (or_here(&folder), files_in(&folder)?);
    let has_ptx = files.iter().any(|file| has_extension(file, "ptx"));
    files.retain(|file| has_extension(file, if has_ptx { "ptx" } else { "cu" }));
    match &files[..] {
        [] => return Ok(listed.to_owned()),
        [only] => return Ok(only.clone()),
        // They may be builds of one kernel that differ in just what the user wants to see.
        _ => {}
    }
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    let help = suggest::instead_of("", "PTX files there", names);
    Err(Error::new(format!("cannot tell which module in `{}` is meant", listed.display()))
        .with_help(help)
        .with_help("name one on the command line, or as `module` in the launch file"))
}

/// In the order of their names.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = or_here(folder);
    let entries = fs::read_dir(listed)
        .map_err(|error| Error::new(format!("cannot read `{}`: {error}", listed.display())))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| folder.join(entry.file_name())).collect();
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

/// The parent of a bare name is empty, which the system does not take.
fn or_here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
