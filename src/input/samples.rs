//! The folders of `ptx-samples/`, which the binary carries.
//!
//! `sample:NAME` stands for a copy in the user's cache, so all else sees plain files, and an editor
//! can open the paths that a report gives.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::{files, suggest};

static FOLDERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/ptx-samples");

const PREFIX: &str = "sample:";
const EXPECTATIONS: &str = "expect.toml";
/// What makes a sample a test case, which is of no use outside the repository.
const TEST_FILES: [&str; 2] = [EXPECTATIONS, "h100.json"];

#[derive(Clone, Copy)]
pub struct Sample(&'static Dir<'static>);

pub fn all() -> impl Iterator<Item = Sample> {
    FOLDERS.dirs().map(Sample)
}

/// Turns `sample:NAME` into a folder and `sample:NAME/FILE` into a file. Other paths stay.
pub fn resolve(path: PathBuf) -> Result<PathBuf> {
    let Some(rest) = path.to_str().and_then(|word| word.strip_prefix(PREFIX)) else {
        return Ok(path);
    };
    let (name, file) = rest.split_once('/').unwrap_or((rest, ""));
    let sample = Sample::named(name)?;
    let names = || sample.files().map(|(name, _)| name);
    if !file.is_empty() && !names().any(|name| name == file) {
        return Err(Error::new(format!("the sample `{name}` has no file `{file}`"))
            .with_help(suggest::instead_of(file, "files", names())));
    }
    let folder = sample.cached().map_err(|error| {
        error.with_help(format!("set `XDG_CACHE_HOME`, or copy it with `ptxray samples {name}`"))
    })?;
    Ok(if file.is_empty() { folder } else { folder.join(file) })
}

/// The reverse of [`resolve`]: a spelling that holds on any machine.
pub fn spelling(path: &Path) -> Option<String> {
    let inside = path.strip_prefix(cache()?).ok()?.components();
    let parts: Option<Vec<_>> = inside.map(|part| part.as_os_str().to_str()).collect();
    Some(format!("{PREFIX}{}", parts?.join("/")))
}

fn cache() -> Option<PathBuf> {
    Some(files::cache_folder()?.join("samples"))
}

impl Sample {
    pub fn named(name: &str) -> Result<Self> {
        let name = name.strip_prefix(PREFIX).unwrap_or(name);
        all().find(|sample| sample.name() == name).ok_or_else(|| {
            Error::new(format!("no sample is named `{name}`")).with_help(suggest::instead_of(
                name,
                "samples",
                all().map(Self::name),
            ))
        })
    }

    pub fn name(self) -> &'static str {
        last_part(self.0.path())
    }

    /// Its story in one sentence.
    pub fn about(self) -> Option<String> {
        #[derive(Deserialize)]
        struct Expectations {
            about: String,
        }
        let file = self.0.get_file(self.0.path().join(EXPECTATIONS))?;
        Some(toml::from_str::<Expectations>(file.contents_utf8()?).ok()?.about)
    }

    /// Makes `folder`, which must be new, and leaves none if a file cannot be written.
    pub fn copy_to(self, folder: &Path) -> Result<()> {
        let copy = || -> io::Result<()> {
            fs::create_dir_all(folder.parent().unwrap_or(folder))?;
            fs::create_dir(folder)?;
            let mut files = self.files();
            files
                .try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
                .inspect_err(|_| drop(fs::remove_dir_all(folder)))
        };
        copy().map_err(|cause| files::cannot_write(folder, cause))
    }

    /// A file that was edited there, or that another release left, is written anew.
    fn cached(self) -> Result<PathBuf> {
        let cache = cache().ok_or_else(|| Error::new("there is no folder to unpack the sample in"));
        let folder = cache?.join(self.name());
        for (name, bytes) in self.files() {
            let path = folder.join(name);
            if fs::read(&path).ok().as_deref() != Some(bytes) {
                files::write(&path, bytes)?;
            }
        }
        Ok(folder)
    }

    fn files(self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        let named = |file: &'static File<'static>| (last_part(file.path()), file.contents());
        self.0.files().map(named).filter(|(name, _)| !TEST_FILES.contains(name))
    }
}

fn last_part(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
