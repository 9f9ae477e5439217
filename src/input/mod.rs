//! Turns what users have into PTX text.

mod triton;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::triton::{ArgumentHint, ArgumentType, Hints};
use crate::error::{Error, Result};
use crate::ptx::Source;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Among builds of one kernel, take the best for this `sm_` number instead of the newest.
    pub arch: Option<u32>,
}

/// Modules that link together.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The file that the first source came from; `-` for standard input.
    pub path: PathBuf,
    /// Never empty.
    pub sources: Vec<Source>,
    /// Kernels of these sources that another unit has for a better target, or has already.
    pub superseded: Vec<String>,
    pub hints: Option<Hints>,
}

/// Reads files, or standard input for `-`.
pub fn read(paths: &[PathBuf], _options: Options) -> Result<Vec<Unit>> {
    paths.iter().map(|path| read_one(path)).collect()
}

fn read_one(path: &Path) -> Result<Unit> {
    let mut bytes = Vec::new();
    let (name, outcome) = if path == "-" {
        ("<stdin>".to_owned(), std::io::stdin().read_to_end(&mut bytes))
    } else {
        let file = std::fs::File::open(path);
        (path.display().to_string(), file.and_then(|mut file| file.read_to_end(&mut bytes)))
    };
    outcome.map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
    let mut source = Source::new(name, encoding_rs::UTF_8.decode(&bytes).0);
    source.folder = path.parent().map(Path::to_owned);
    let hints = triton::hints_beside(path)?;
    Ok(Unit { path: path.to_owned(), sources: vec![source], superseded: Vec::new(), hints })
}
