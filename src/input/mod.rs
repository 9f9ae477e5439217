//! Turns what users have into PTX text: files, dumps, binaries and folders of them.
//!
//! `file` gets the modules out of one file, `outline` says what each offers and needs, `plan`
//! picks among builds of a kernel and links the rest, and `group` makes units of the result.

mod binary;
pub mod bundle;
pub mod cuda;
mod dump;
mod fatbin;
mod file;
mod group;
mod outline;
mod plan;
pub mod samples;
mod target;
#[cfg(test)]
mod tests;
mod triton;
mod walk;

use std::path::{Path, PathBuf};

pub use self::fatbin::{FATBIN_HEADER_BYTES, fatbin_length, fatbin_of};
pub use self::file::can_be_read_twice;
use self::group::Group;
pub use self::triton::{ArgumentType, Hints};
pub use self::walk::{Walk, is_program, launch_file_beside, walk};
use crate::error::{Error, Result};
use crate::ptx::{Home, Source};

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
    /// What was done to make a `.cu` compile, for the user to read.
    pub notes: Vec<String>,
}

/// A file or folder that gave no unit, and why.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub error: Error,
}

/// Reads files, folders, or standard input for `-`. It gives at least one unit, or the first error.
///
/// A syntax error is left for the caller to meet, in a unit that holds only that module.
pub fn read_with(paths: &[PathBuf], options: Options, cuda: &cuda::Settings) -> Result<Vec<Unit>> {
    let units: Result<Vec<Unit>, _> = Walk::for_one_run(paths, options).compiling(cuda).collect();
    match units.map_err(|unreadable| unreadable.error)? {
        units if units.is_empty() => Err(Error::new("no input was given")),
        units => Ok(units),
    }
}

/// Reads an image that a running program loads: PTX text, a binary, or fatbins laid end to end, which are linked.
///
/// Modules that have no kernel are kept, since a host program may use their variables.
pub fn read_bytes(name: &str, bytes: &[u8], options: Options) -> Result<Vec<Unit>> {
    let mut units = read_images(&[(name, bytes)], options)?;
    // Text is what a program reads from a file, and may be anyone's.
    if binary::is_binary(bytes) {
        let sources = units.iter_mut().flat_map(|unit| &mut unit.sources);
        sources.for_each(|source| source.home = Home::Program);
    }
    Ok(units)
}

/// As [`read_bytes`], for anyone's images, which may call each other.
pub fn read_images(images: &[(&str, &[u8])], options: Options) -> Result<Vec<Unit>> {
    let mut group = Group::new(options);
    for &(name, bytes) in images {
        group.hold(Path::new(name), file::modules(name, bytes, options)?.or_error(name)?);
    }
    Ok(group.into_all_units())
}
