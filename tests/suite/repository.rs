//! The repository's own files. The tests in `src/tests` share this module.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folders inside `parent`, which is relative to the repository's root, by name.
pub fn folders_in(parent: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root().join(parent)).expect("the folder exists");
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    folders
}

/// The files that a pattern names, from the repository's root.
pub fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let root = glob::Pattern::escape(root().to_str().unwrap());
    glob::glob(&format!("{root}/{pattern}")).unwrap().map(Result::unwrap)
}

/// The flag that refreshes snapshots refreshes the generated parts of the docs too.
pub fn assert_current(path: &str, wanted: &str) {
    let file = root().join(path);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&file, wanted).unwrap();
    }
    let is_current = fs::read_to_string(&file).is_ok_and(|found| found == wanted);
    assert!(is_current, "{path} is out of date: run `INSTA_UPDATE=always cargo test tui`");
}
