//! Finds the source files that `.file` lines name.
//!
//! The PTX may be a stranger's and the report may be posted, so a file is quoted only where the
//! user has vouched for it, or where it shows itself to be the kernel's source (`evidence`).

mod evidence;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;

use self::evidence::Evidence;
use crate::escape;
use crate::files;
use crate::input::bundle;
use crate::program::{Frame, Place};
use crate::ptx::Home;

const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "c++", "cc", "cl", "cpp", "cu", "cuf", "cuh", "cxx", "f", "f90", "h", "hh", "hip", "hpp",
    "hxx", "inc", "inl", "ipp", "jl", "mojo", "py", "rs", "slang", "tcc", "tpp", "zig",
];
const LARGEST_SOURCE: u64 = 16 << 20;
/// Every tail of a recorded path is tried, so an absurd one would take long.
const DEEPEST_TAIL: usize = 64;

/// The home of a module, and a path that the module records.
type Key = (Home, String);

#[derive(Default)]
pub struct Sources {
    folders: Vec<PathBuf>,
    known: RefCell<HashMap<Key, Rc<[Candidate]>>>,
    /// For each file that was asked for and exists, whether it was ever given out.
    was_given: RefCell<IndexMap<PathBuf, bool>>,
}

pub struct SourceFile {
    pub path: PathBuf,
    /// With control characters made visible.
    pub text: String,
}

pub enum Lookup {
    Found(Rc<SourceFile>),
    /// It exists, but may be any file of the user's.
    Withheld(PathBuf),
    Missing,
}

/// A file that a recorded path may mean.
struct Candidate {
    file: Rc<SourceFile>,
    /// Where links lead.
    target: PathBuf,
    /// `None` where the user has vouched for it.
    evidence: Option<Evidence>,
}

impl Candidate {
    fn is_source_of(&self, frame: &Frame) -> bool {
        self.evidence.as_ref().is_none_or(|evidence| evidence.supports(frame))
    }
}

pub fn why_withheld(path: &Path) -> String {
    format!(
        "`{}` is left out, since nothing shows that it is this kernel's source; if it is, name its \
         folder with `--source-dir`",
        path.display()
    )
}

impl Sources {
    /// `folders` are searched first, and any source in them may be quoted.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, ..Self::default() }
    }

    /// A file that one of the place's frames names.
    pub fn at(&self, place: &Place, recorded: &str) -> Option<Rc<SourceFile>> {
        self.find(&place.home, recorded, &place.claims())
    }

    pub fn find(&self, home: &Home, recorded: &str, frames: &[Frame]) -> Option<Rc<SourceFile>> {
        match self.look_up(home, recorded, frames) {
            Lookup::Found(file) => Some(file),
            Lookup::Withheld(_) | Lookup::Missing => None,
        }
    }

    /// `frames` say which functions the module claims to have from the file.
    pub fn look_up(&self, home: &Home, recorded: &str, frames: &[Frame]) -> Lookup {
        let candidates = self.candidates(home, recorded);
        let is_allowed = |candidate: &&Candidate| {
            let Some(evidence) = &candidate.evidence else { return true };
            let mut claims = frames.iter().filter(|frame| frame.file == recorded);
            claims.any(|frame| evidence.supports(frame))
                || evidence.is_gpu_code && self.is_beside_a_source(&candidate.target, home, frames)
        };
        let mut was_given = self.was_given.borrow_mut();
        match (candidates.iter().find(is_allowed), candidates.first()) {
            (Some(Candidate { file, .. }), _) => {
                was_given.insert(file.path.clone(), true);
                Lookup::Found(file.clone())
            }
            (None, Some(Candidate { file, .. })) => {
                was_given.entry(file.path.clone()).or_insert(false);
                Lookup::Withheld(file.path.clone())
            }
            (None, None) => Lookup::Missing,
        }
    }

    /// The files that have been withheld each time that they were asked for.
    pub fn withheld(&self) -> Vec<PathBuf> {
        let was_given = self.was_given.borrow();
        was_given.iter().filter(|&(_, given)| !given).map(|(path, _)| path.clone()).collect()
    }

    /// Compilers often do not say which function they took from a header.
    fn is_beside_a_source(&self, header: &Path, home: &Home, frames: &[Frame]) -> bool {
        frames.iter().filter(|frame| !frame.is_library()).any(|frame| {
            self.candidates(home, &frame.file).iter().any(|source| {
                source.is_source_of(frame) && evidence::is_in_project_of(header, &source.target)
            })
        })
    }

    fn candidates(&self, home: &Home, recorded: &str) -> Rc<[Candidate]> {
        let (mut known, key) = (self.known.borrow_mut(), (home.clone(), recorded.to_owned()));
        known.entry(key).or_insert_with(|| self.search(home, recorded).into()).clone()
    }

    /// In the order of preference, up to the first that the user has vouched for.
    fn search(&self, home: &Home, recorded: &str) -> Vec<Candidate> {
        let folder = match home {
            Home::Bundle(bundle) => return Vec::from_iter(read_bundled(bundle, recorded)),
            Home::Folder(folder) => Some(folder.as_path()),
            Home::Compiled(source) => source.parent(),
            Home::Nowhere | Home::Program => None,
        };
        let mut candidates = Vec::new();
        for path in self.places(folder, recorded) {
            // A link is judged by what it leads to.
            let Ok(target) = path.canonicalize() else { continue };
            let is_own = matches!(home, Home::Compiled(source) if is_under(&target, source));
            let Some(text) = read_source(&target) else { continue };
            let is_vouched_for = is_own
                || *home == Home::Program
                || self.folders.iter().any(|named| is_under(&target, named));
            let evidence = (!is_vouched_for).then(|| Evidence::of(&target, &text, folder));
            let file = Rc::new(SourceFile { path: path.components().collect(), text });
            candidates.push(Candidate { file, target, evidence });
            if is_vouched_for {
                break;
            }
        }
        candidates
    }

    fn places(&self, module_folder: Option<&Path>, recorded: &str) -> Vec<PathBuf> {
        // Either separator, since the PTX may have been built on another system.
        let is_name = |part: &&str| !matches!(*part, "" | "." | "..") && !part.ends_with(':');
        let parts: Vec<&str> = recorded.split(['/', '\\']).filter(is_name).collect();
        let starts = parts.len().saturating_sub(DEEPEST_TAIL)..parts.len();
        let tails = || starts.clone().map(|start| parts[start..].iter().collect::<PathBuf>());
        let moved = self.folders.iter().flat_map(|folder| tails().map(|tail| folder.join(tail)));
        let as_recorded = module_folder.map(|folder| folder.join(recorded));
        let beside = module_folder.zip(parts.last()).map(|(folder, name)| folder.join(name));
        let all = moved.chain(as_recorded).chain([recorded.into()]).chain(beside);
        Vec::from_iter(all.collect::<indexmap::IndexSet<_>>())
    }
}

fn is_under(canonical: &Path, named: &Path) -> bool {
    named.canonicalize().is_ok_and(|named| canonical.starts_with(named))
}

/// What a bundle lacks is not looked for on this machine.
fn read_bundled(bundle: &Path, recorded: &str) -> Option<Candidate> {
    let source = bundle::Code::read(bundle).ok()?.sources.swap_remove(recorded)?;
    let file = SourceFile { path: source.name, text: escape::visible(&source.text).into() };
    Some(Candidate { file: Rc::new(file), target: bundle.to_owned(), evidence: None })
}

fn read_source(path: &Path) -> Option<String> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    if !(SOURCE_EXTENSIONS.contains(&&*extension) && path.is_file()) {
        return None;
    }
    Some(escape::visible(&files::read_text_up_to(path, LARGEST_SOURCE).ok()?).into_owned())
}
