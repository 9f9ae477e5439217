//! `ptxray init`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::LaunchFlags;
use super::terminal;
use super::values::input;
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::files;
use crate::guess;
use crate::input::{cuda, samples};
use crate::launch::{Plan, Setup};
use crate::report::text;
use crate::runner::Verdict;

/// Write a commented launch file, with guesses for all that the flags leave out
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    /// PTX files to link, a .cu, a binary, or sample:NAME
    #[arg(value_name = "INPUT", required = true, value_parser = input())]
    inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output [default: NAME.toml beside the input; - for a sample]
    #[arg(long, short, value_name = "FILE.toml")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// The GPU generation of the trial runs [default: the module's .target]
    #[arg(long, value_name = "sm_NN", help_heading = "Machine")]
    arch: Option<Arch>,
    #[command(flatten)]
    launch: LaunchFlags,
}

const EXAMPLES: &str = "\
Examples:
  ptxray init sample:max_reduce_hoisted/nvcc13-G.ptx --kernel warp_max

  # Writes kernel.toml, which run then finds
  ptxray init kernel.ptx --block 64
  ptxray run kernel.ptx";

impl Init {
    pub fn execute(&self) -> Result<Verdict> {
        let output = self.destination();
        if let Some(path) = output.as_ref().filter(|path| path.is_file() && !self.force) {
            return Err(Error::new(format!("`{}` exists already", path.display()))
                .with_help("`--force` replaces it, and `--output` names another file"));
        }
        let mut job = self.launch.load(&self.inputs, self.arch)?;
        if job.plan.has_packed_files() {
            return Err(Error::new("a launch file cannot name the arrays inside a bundle")
                .with_help("`run` takes the bundle itself, with flags for what should change"));
        }
        // What cannot be launched is not worth writing.
        Setup::new(&job.program, &job.plan, self.arch)?;
        terminal::report(&text::preamble(&job));
        self.relocate(&mut job.plan, output.as_deref().and_then(Path::parent));
        let contents = guess::launch_file(&job.plan)?;
        match output {
            Some(path) => {
                files::write(&path, contents)?;
                terminal::note(&format!("wrote `{}`", path.display()));
            }
            None => drop(terminal::print(&contents)?),
        }
        Ok(Verdict::Clean)
    }

    /// `None` for standard output.
    fn destination(&self) -> Option<PathBuf> {
        let input = &self.inputs[0];
        let beside = || match input.is_dir() {
            _ if input == Path::new("-") || samples::spelling(input).is_some() => "-".into(),
            true => input.join("launch.toml"),
            false => input.with_extension("toml"),
        };
        Some(self.output.clone().unwrap_or_else(beside)).filter(|path| path != Path::new("-"))
    }

    /// Makes the plan's paths hold for a file in `folder`.
    fn relocate(&self, plan: &mut Plan, folder: Option<&Path>) {
        let folder = std::path::absolute(Path::new(".").join(folder.unwrap_or(Path::new(""))));
        let moved = |path: PathBuf| {
            let path = std::path::absolute(&path).unwrap_or(path);
            let inside = folder.as_ref().ok().and_then(|folder| path.strip_prefix(folder).ok());
            inside.unwrap_or(&path).to_owned()
        };
        let old = plan.clone();
        let is_code = |path: &Path| {
            cuda::is_source(path)
                || path.is_file() && path.extension().is_none_or(|end| end != "toml")
        };
        let module = match &self.inputs[..] {
            [input] if is_code(input) => Some(input.clone()),
            _ => old.module.as_ref().map(|module| old.locate(module)),
        };
        plan.module = module.map(moved);
        for file in plan.files_mut() {
            *file = moved(old.locate(file));
        }
    }
}
