//! Reading and writing whole files, with errors that name them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::error::{Error, Result};

/// UTF-8, or what a byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    match fs::read(path) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Err(error) => Err(Error::new(format!("cannot read `{}`: {error}", path.display()))),
    }
}

/// A reader finds the old contents or the new, never a part. Missing folders are made.
///
/// A pipe or a device is written to and not replaced, and its reader may leave early.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        if is_stream(path) {
            return write(&mut File::options().append(true).open(path)?);
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        // Made by hand, since a temporary file would keep permissions that hide it from others.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write(draft.as_file_mut())?;
        if path.exists() {
            // A network's file system may tell only now that it is full.
            draft.as_file().sync_data()?;
        }
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    match attempt() {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(path, cause)),
        _ => Ok(()),
    }
}

fn is_stream(path: &Path) -> bool {
    // These may lead to a plain file, which others are writing to as well.
    const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    OPEN_FILES.iter().any(|open| path.starts_with(open))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

pub fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::new(format!("cannot write `{}`: {cause}", path.display()))
}

/// For what can be made again. `None` where the user has no such folder.
pub fn cache_folder() -> Option<PathBuf> {
    let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = named("XDG_CACHE_HOME")
        .or_else(|| named("LOCALAPPDATA"))
        .or_else(|| Some(named("HOME")?.join(".cache")));
    Some(caches?.join("ptxray"))
}
