//! Finds the source files that `.file` lines name.
//!
//! The PTX may be a stranger's and the report may be posted, so a `.file` line can bring in only a
//! file that looks like source code, and only from the few places where that belongs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::escape;
use crate::files;
use crate::input::bundle;

const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "c++", "cc", "cl", "cpp", "cu", "cuf", "cuh", "cxx", "f", "f90", "h", "hh", "hip", "hpp",
    "hxx", "inc", "inl", "ipp", "jl", "mojo", "py", "rs", "slang", "tcc", "tpp", "zig",
];
const LARGEST_SOURCE: u64 = 16 << 20;

/// The folder of a module, and a path that the module records.
type Key = (Option<PathBuf>, String);

#[derive(Default)]
pub struct Sources {
    folders: Vec<PathBuf>,
    known: RefCell<HashMap<Key, Option<Rc<SourceFile>>>>,
}

pub struct SourceFile {
    pub path: PathBuf,
    /// With control characters made visible.
    pub text: String,
}

impl Sources {
    /// `folders` are searched first, for sources that have moved since the build.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, known: RefCell::default() }
    }

    pub fn find(&self, module_folder: Option<&Path>, recorded: &str) -> Option<Rc<SourceFile>> {
        let search = || match module_folder.filter(|folder| bundle::is_bundle(folder)) {
            Some(bundle) => read_bundled(bundle, recorded),
            None => self.candidates(module_folder, recorded).into_iter().find_map(read_source),
        };
        let key = (module_folder.map(Path::to_owned), recorded.to_owned());
        self.known.borrow_mut().entry(key).or_insert_with(search).clone()
    }

    fn candidates(&self, module_folder: Option<&Path>, recorded: &str) -> Vec<PathBuf> {
        // Either separator, since the PTX may have been built on another system.
        let is_name = |part: &&str| !matches!(*part, "" | "." | "..") && !part.ends_with(':');
        let parts: Vec<&str> = recorded.split(['/', '\\']).filter(is_name).collect();
        let tails = || (0..parts.len()).map(|start| parts[start..].iter().collect::<PathBuf>());
        let moved = self.folders.iter().flat_map(|folder| tails().map(|tail| folder.join(tail)));
        let as_recorded = module_folder.map(|folder| folder.join(recorded));
        let beside = module_folder.zip(parts.last()).map(|(folder, name)| folder.join(name));
        moved.chain(as_recorded).chain([recorded.into()]).chain(beside).collect()
    }
}

/// What a bundle lacks is not looked for on this machine.
fn read_bundled(bundle: &Path, recorded: &str) -> Option<Rc<SourceFile>> {
    let source = bundle::Code::read(bundle).ok()?.sources.swap_remove(recorded)?;
    Some(Rc::new(SourceFile { path: source.name, text: escape::visible(&source.text).into() }))
}

fn read_source(path: PathBuf) -> Option<Rc<SourceFile>> {
    // A link is judged by what it leads to.
    let target = path.canonicalize().ok()?;
    let extension = target.extension()?.to_str()?.to_ascii_lowercase();
    let file = target.metadata().ok()?;
    if !(SOURCE_EXTENSIONS.contains(&&*extension) && file.is_file() && file.len() <= LARGEST_SOURCE)
    {
        return None;
    }
    let text = escape::visible(&files::read_text(&target).ok()?).into_owned();
    Some(Rc::new(SourceFile { path: path.components().collect(), text }))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn moved_sources_are_found_by_the_longest_tail_of_their_path() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("src")).unwrap();
        fs::write(root.path().join("src/k.cu"), "inner").unwrap();
        fs::write(root.path().join("k.cu"), "outer").unwrap();
        let text = |sources: Sources, folder| sources.find(folder, r"C:\gone\src\k.cu");
        assert_eq!(text(Sources::new(vec![root.path().into()]), None).unwrap().text, "inner");
        assert_eq!(text(Sources::default(), Some(root.path())).unwrap().text, "outer");
        assert!(text(Sources::default(), None).is_none());
    }

    #[test]
    fn only_source_code_is_read() {
        let root = tempfile::tempdir().unwrap();
        let notes = root.path().join("notes.txt");
        fs::write(&notes, "private").unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(&notes, root.path().join("link.cu")).unwrap();
        for recorded in ["notes.txt", notes.to_str().unwrap(), "link.cu"] {
            assert!(Sources::default().find(Some(root.path()), recorded).is_none(), "{recorded}");
        }
    }
}
