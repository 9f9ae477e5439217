//! Tells whether a command line means a whole program or one launch.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::flags::LaunchFlags;
use super::post::{self, Post};
use super::terminal;
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::input::{self, cuda};

/// A word with one of these after `--` is still an input, as its name may start with a dash.
const INPUT_EXTENSIONS: [&str; 5] = ["ptx", "cu", "cuh", "toml", "ptxray"];

pub enum Subject {
    Program(Post),
    Launch(Launch),
}

/// What to load.
#[derive(Clone)]
pub struct Launch {
    pub inputs: Vec<PathBuf>,
    pub flags: LaunchFlags,
}

impl Subject {
    /// `words` follow `--`: the arguments of a `.cu`'s `main`, or with no input a program too.
    pub fn of(
        inputs: &[PathBuf],
        words: &[OsString],
        flags: &LaunchFlags,
        arch: Option<Arch>,
    ) -> Result<Self> {
        let launch = || Self::Launch(Launch { inputs: inputs.to_vec(), flags: flags.clone() });
        match (inputs, words) {
            ([], [first, ..]) if is_input(Path::new(first)) => {
                Self::of(&Vec::from_iter(words.iter().map(PathBuf::from)), &[], flags, arch)
            }
            ([], [_, ..]) if flags.describe_anything() || flags.cuda.are_given() => {
                let help = "`ptxray exec --capture DIR` saves its launches, for flags to change";
                Err(Error::new("flags for a launch or a build cannot be used with a program")
                    .with_help(help))
            }
            ([], [_, ..]) => Ok(Self::Program(Post::of_program(words, flags, arch))),
            ([source], _) if runs_main(source, flags)? => {
                match Post::build(source, words, flags, arch) {
                    // Its kernels get the repairs and guesses that they would by themselves.
                    Err(error) if words.is_empty() => {
                        let note = "leaving out `main`, since the whole program does not build";
                        terminal::note(&format!("{note}: {}", error.message()));
                        Ok(launch())
                    }
                    built => built.map(Self::Program),
                }
            }
            (_, []) => Ok(launch()),
            _ => Err(Error::new("what follows `--` is for a `main`, and none runs").with_help(
                "name one .cu that has a `main`, and no launch; a kernel's arguments go by `--arg`",
            )),
        }
    }

    /// The one launch that the user most likely means.
    pub fn settle(self) -> Result<Launch> {
        self.study(|launch| Ok(launch.clone()), |_| false)
    }

    /// Of a program, the launches are studied in turn, up to the first whose result is telling.
    pub fn study<T>(
        self,
        mut study: impl FnMut(&Launch) -> Result<T>,
        is_telling: impl Fn(&T) -> bool,
    ) -> Result<T> {
        match self {
            Self::Program(post) => post::study(post.examples()?, study, is_telling),
            Self::Launch(launch) => study(&launch),
        }
    }
}

pub fn is_input(path: &Path) -> bool {
    let is_known = |end: &std::ffi::OsStr| INPUT_EXTENSIONS.iter().any(|known| end == *known);
    path == "-" || path.is_dir() || path.extension().is_some_and(is_known)
}

fn runs_main(source: &Path, flags: &LaunchFlags) -> Result<bool> {
    let is_described = flags.describe_anything() || input::launch_file_beside(source).is_some();
    Ok(cfg!(stand_ins) && cuda::is_source(source) && !is_described && cuda::has_main(source)?)
}
