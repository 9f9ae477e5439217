//! Reading and writing whole files, with errors that name them.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::error::{Error, Result};

/// UTF-8, or what a byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    match fs::read(path) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Err(error) => Err(Error::new(format!("cannot read `{}`: {error}", path.display()))),
    }
}

/// A reader finds the old contents or the new, never a part. Missing folders are made.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        // Made by hand, since a temporary file would keep permissions that hide it from others.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write(draft.as_file_mut())?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    attempt().map_err(|error| Error::new(format!("cannot write `{}`: {error}", path.display())))
}
