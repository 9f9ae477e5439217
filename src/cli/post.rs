//! A `.cu` that has a `main`, such as a complete forum post: it is built and run, so that its
//! launches need not be described or guessed.

use std::io::{Read, Seek};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use super::flags::LaunchFlags;
use super::program::{self, Finished};
use super::terminal;
use crate::arch::Arch;
use crate::cuda::gpu::{self, Selection, Stop};
use crate::cuda::inspectors::{Keeper, Wanted};
use crate::error::{Error, Result};
use crate::input::{self, cuda};
use crate::program::names;
use crate::report::text;
use crate::runner;

/// A timing loop adds nothing to an explanation.
const CHECKS_PER_KERNEL: u64 = 16;

pub struct Post {
    source: PathBuf,
    folder: TempDir,
    arch: Option<Arch>,
}

/// One launch that the program made, as a launch file.
pub struct Example {
    /// The user's own, with that file added.
    pub flags: LaunchFlags,
    index: usize,
    kernel: String,
}

impl Post {
    /// `None` where the input is no whole program, or the user describes a launch. One that does
    /// not build is left to the repairs and guesses that kernels by themselves get.
    pub fn build(
        inputs: &[PathBuf],
        flags: &LaunchFlags,
        arch: Option<Arch>,
    ) -> Result<Option<Self>> {
        let [source] = inputs else { return Ok(None) };
        let is_described = flags.describe_anything() || input::launch_file_beside(source).is_some();
        if !cfg!(target_os = "linux")
            || !cuda::is_source(source)
            || is_described
            || !cuda::has_main(source)?
        {
            return Ok(None);
        }
        let post = Self {
            source: source.clone(),
            folder: tempfile::tempdir().map_err(cannot_keep)?,
            arch,
        };
        let note = |text: &str| terminal::report(&text::note(text));
        match cuda::build_program(source, &flags.cuda.settings(arch), &post.program()) {
            Ok(notes) => {
                notes.iter().for_each(|text| note(text));
                note("running its `main` on this machine; `--kernel NAME` runs only a kernel");
                Ok(Some(post))
            }
            Err(error) => {
                note(&format!(
                    "leaving out `main`, since the whole program does not build: {error}"
                ));
                Ok(None)
            }
        }
    }

    fn program(&self) -> PathBuf {
        self.folder.path().join(self.source.file_stem().unwrap_or("program".as_ref()))
    }

    /// The program has the standard streams.
    pub fn run(&self, options: runner::Options) -> Result<Finished> {
        program::run(Command::new(self.program()), program::options(self.arch, options))
    }

    /// Also gives the program's standard output.
    pub fn run_quietly(&self, options: runner::Options) -> Result<(Finished, String)> {
        self.run_with(program::options(self.arch, options))
    }

    fn run_with(&self, options: gpu::Options) -> Result<(Finished, String)> {
        let mut output = tempfile::tempfile().map_err(cannot_keep)?;
        let mut command = Command::new(self.program());
        command.stdin(Stdio::null()).stdout(output.try_clone().map_err(cannot_keep)?);
        let finished = program::run(command, options)?;
        let mut bytes = Vec::new();
        output.rewind().and_then(|()| output.read_to_end(&mut bytes)).map_err(cannot_keep)?;
        Ok((finished, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The first launch that has a finding, or else the first of each kernel.
    pub fn examples(&self, flags: &LaunchFlags) -> Result<(Finished, Vec<Example>)> {
        let keeper = Arc::new(Keeper::new(Wanted::Examples));
        let run = runner::Options { jobs: Some(NonZeroUsize::MIN), ..Default::default() };
        let (finished, _) = self.run_with(gpu::Options {
            selection: Selection { per_kernel: Some(CHECKS_PER_KERNEL), ..Selection::default() },
            inspector: Some(keeper.clone()),
            ..program::options(self.arch, run)
        })?;
        if finished.record.stop == Some(Stop::Interrupted) {
            return Err(Error::new("the program was interrupted"));
        }
        let folder = cuda::launch_folder(&self.source)?;
        let example = |(position, snapshot): (usize, gpu::Snapshot)| {
            let file = folder.join(position.to_string()).join("launch.toml");
            snapshot.plan()?.write_with_arrays(&file)?;
            let kernel = names::plain_name(&snapshot.launch.kernel.signature.name);
            Ok(Example { flags: flags.with_launch(file), index: snapshot.index, kernel })
        };
        Ok((finished, keeper.take().into_iter().enumerate().map(example).collect::<Result<_>>()?))
    }
}

/// Studies the launches in turn, up to the first whose result is `telling`, and gives the last result.
pub fn study<T>(
    (finished, examples): (Finished, Vec<Example>),
    mut study: impl FnMut(&LaunchFlags) -> Result<T>,
    is_telling: impl Fn(&T) -> bool,
) -> Result<T> {
    let mut last = None;
    for example in &examples {
        let (_, result) = last.insert((example, study(&example.flags)?));
        if is_telling(result) {
            break;
        }
    }
    let Some((Example { flags, index, kernel }, result)) = last else {
        let none = || {
            Error::new("the program launched no kernel")
                .with_help("`ptxray run` shows what it does")
        };
        return Err(finished.record.errors.first().cloned().unwrap_or_else(none));
    };
    let (number, file) = (index + 1, flags.launch.clone().unwrap_or_default());
    let note =
        format!("this is launch {number}, of `{kernel}`, as recorded in `{}`", file.display());
    terminal::report(&text::note(&note));
    Ok(result)
}

/// The flags under which the one launch runs that the user most likely means.
pub fn settle(post: Option<Post>, flags: &LaunchFlags) -> Result<LaunchFlags> {
    match post {
        Some(post) => study(post.examples(flags)?, |flags| Ok(flags.clone()), |_| false),
        None => Ok(flags.clone()),
    }
}

fn cannot_keep(cause: std::io::Error) -> Error {
    Error::new(format!("cannot use a temporary file: {cause}"))
}
