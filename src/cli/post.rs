//! A whole program, such as a complete forum post: it is run, so that its launches need not be
//! described or guessed.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;

use super::flags::LaunchFlags;
use super::program::{self, Finished};
use super::subject::Launch;
use super::terminal::note;
use crate::arch::Arch;
use crate::cuda::gpu::{self, Selection, Snapshot, Stop};
use crate::cuda::inspectors::{Bundler, Keeper, Wanted};
use crate::error::{Error, Result};
use crate::input::cuda;
use crate::program::names;
use crate::runner::{self, Verdict};

/// A timing loop adds nothing to an explanation.
const CHECKS_PER_KERNEL: u64 = 16;

pub struct Post {
    /// The program and its arguments.
    words: Vec<OsString>,
    /// Where we built it: the `.cu`, and the folder that holds the program.
    built: Option<(PathBuf, TempDir)>,
    flags: LaunchFlags,
    arch: Option<Arch>,
}

/// One launch that the program made.
pub struct Example {
    launch: Launch,
    /// The launch file or bundle that holds it.
    file: PathBuf,
    index: usize,
    kernel: String,
}

impl Post {
    pub fn build(
        source: &Path,
        arguments: &[OsString],
        flags: &LaunchFlags,
        arch: Option<Arch>,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(cannot_keep)?;
        let program = folder.path().join(source.file_stem().unwrap_or("program".as_ref()));
        let notes = cuda::build_program(source, &flags.cuda.settings(arch), &program)?;
        notes.iter().for_each(|text| note(text));
        note("running its `main` on this machine; `--kernel NAME` runs only a kernel");
        let words = [&[program.into()], arguments].concat();
        Ok(Self { words, built: Some((source.to_owned(), folder)), flags: flags.clone(), arch })
    }

    pub fn of_program(words: &[OsString], flags: &LaunchFlags, arch: Option<Arch>) -> Self {
        Self { words: words.to_vec(), built: None, flags: flags.clone(), arch }
    }

    pub fn has_source(&self) -> bool {
        self.built.is_some()
    }

    /// The program has the standard streams.
    pub fn run(&self, options: runner::Options) -> Result<Finished> {
        program::run(program::command(&self.words), program::options(self.arch, options))
    }

    /// Also gives the program's standard output.
    pub fn run_quietly(&self, options: runner::Options) -> Result<(Finished, String)> {
        self.run_with(program::options(self.arch, options))
    }

    fn run_with(&self, options: gpu::Options) -> Result<(Finished, String)> {
        let mut output = tempfile::tempfile().map_err(cannot_keep)?;
        let mut command = program::command(&self.words);
        command.stdin(Stdio::null()).stdout(output.try_clone().map_err(cannot_keep)?);
        let finished = program::run(command, options)?;
        let mut bytes = Vec::new();
        output.rewind().and_then(|()| output.read_to_end(&mut bytes)).map_err(cannot_keep)?;
        Ok((finished, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The first launch that has a finding, or else the first of each kernel.
    pub fn examples(&self) -> Result<(Finished, Vec<Example>)> {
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
        let snapshots = keeper.take();
        let examples = snapshots.iter().enumerate().map(|(at, snapshot)| self.keep(at, snapshot));
        Ok((finished, examples.collect::<Result<_>>()?))
    }

    /// A launch file serves both builds of a source. Without one, a bundle holds the code too.
    fn keep(&self, position: usize, snapshot: &Snapshot) -> Result<Example> {
        let (launch, file) = match &self.built {
            Some((source, _)) => {
                let file = cuda::launch_folder(source)?.join(format!("{position}/launch.toml"));
                snapshot.plan()?.write_with_arrays(&file)?;
                let flags = self.flags.with_launch(file.clone());
                (Launch { inputs: vec![source.clone()], flags }, file)
            }
            None => {
                let folder = cuda::launch_folder(Path::new(&self.words[0]))?;
                let file = Bundler::new(folder, Vec::new(), Default::default()).write(snapshot)?;
                (Launch { inputs: vec![file.clone()], flags: self.flags.clone() }, file)
            }
        };
        let kernel = names::plain_name(&snapshot.launch.kernel.signature.name);
        Ok(Example { launch, file, index: snapshot.index, kernel })
    }
}

/// Studies the launches in turn, up to the first whose result is `telling`, and gives the last result.
pub fn study<T>(
    (finished, examples): (Finished, Vec<Example>),
    mut study: impl FnMut(&Launch) -> Result<T>,
    is_telling: impl Fn(&T) -> bool,
) -> Result<T> {
    let mut last = None;
    for example in &examples {
        let (_, result) = last.insert((example, study(&example.launch)?));
        if is_telling(result) {
            break;
        }
    }
    let Some((Example { file, index, kernel, .. }, result)) = last else {
        let none = || {
            Error::new("the program launched no kernel")
                .with_help("`ptxray run` shows what it does")
        };
        return Err(finished.record.errors.first().cloned().unwrap_or_else(none));
    };
    if finished.has_host_fault() {
        note("the program has a fault that no launch by itself shows; `ptxray run` reports it");
    } else if finished.verdict() == Verdict::Clean && !finished.has_crashed() {
        note("a run of the whole program found no fault");
    }
    let (number, file) = (index + 1, file.display());
    note(&format!("this is launch {number}, of `{kernel}`, as recorded in `{file}`"));
    Ok(result)
}

fn cannot_keep(cause: std::io::Error) -> Error {
    Error::new(format!("cannot use a temporary file: {cause}"))
}
