//! Keeps builds between runs. An entry that cannot be read or written only costs a build.

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discovery::Compiler;
use super::{Original, Settings, compiler};
use crate::files;

/// The variables that change what a compiler makes of the same text.
const COMPILER_VARIABLES: [&str; 5] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub ptx: String,
    pub notes: Vec<String>,
    /// Each with a digest of its contents, or none where it was absent.
    headers: Vec<(PathBuf, Option<u64>)>,
}

/// Where one build is kept. `None` where the user has no cache folder.
pub struct Slot(Option<PathBuf>);

impl Entry {
    pub fn new(ptx: String, notes: Vec<String>, headers: Vec<PathBuf>) -> Self {
        let headers = headers.into_iter().map(|path| (path.clone(), digest_of_file(&path)));
        Self { ptx, notes, headers: headers.collect() }
    }
}

impl Slot {
    pub fn new(original: &Original, compiler: &Compiler, settings: &Settings) -> Self {
        let Original { name, path, bytes, stub } = original;
        // Another release of either program may build or repair differently.
        let tools = [Some(compiler.path.clone()), env::current_exe().ok()]
            .map(|tool| fs::metadata(tool?).ok().map(|file| (file.len(), file.modified().ok())));
        let includes = compiler::include_folders(original, settings);
        let variables = COMPILER_VARIABLES.map(env::var_os);
        let key = digest((name, path, bytes, stub, compiler, tools, settings, includes, variables));
        Self(
            files::cache_folder()
                .map(|folder| folder.join("builds").join(format!("{key:016x}.json"))),
        )
    }

    pub fn read(&self) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()?;
        entry.headers.iter().all(|(path, then)| digest_of_file(path) == *then).then_some(entry)
    }

    pub fn write(&self, entry: Entry) -> Entry {
        if let (Some(path), Ok(json)) = (&self.0, serde_json::to_vec(&entry)) {
            let _ = files::write(path, json);
        }
        entry
    }
}

pub fn launch_folder(source: &Path) -> Option<PathBuf> {
    folder_for("launches", source)
}

pub fn stub_folder(source: &Path) -> Option<PathBuf> {
    folder_for("stubs", source)
}

/// One for each source, so that what is new replaces the last.
fn folder_for(things: &str, source: &Path) -> Option<PathBuf> {
    let key = digest(std::path::absolute(source).ok()?);
    Some(files::cache_folder()?.join(things).join(format!("{key:016x}")))
}

fn digest_of_file(path: &Path) -> Option<u64> {
    fs::read(path).ok().map(digest)
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
