//! A lazy walk over files and folders, in an order that depends only on their names.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{self, Contents, Kind};
use super::group::Group;
use super::plan::Plan;
use super::{Options, Unit, Unreadable, bundle, cuda};
use crate::error::{Error, Result};

/// What nvcc and CMake put in the names of their device link step's files, which never have PTX.
const DEVICE_LINK_NAMES: [&str; 2] = ["dlink", "device_link"];

/// The launch file for a module: `NAME.toml` beside `NAME.ptx`, else the folder's `launch.toml`.
pub fn launch_file_beside(path: &Path) -> Option<PathBuf> {
    let places = [path.with_extension("toml"), path.with_file_name("launch.toml")];
    places.into_iter().find(|place| path != file::STANDARD_INPUT && place.is_file())
}

/// Every unit under `paths` that has a kernel: named files first, then folder by folder.
pub fn walk(paths: &[PathBuf], options: Options) -> Walk {
    Walk::new(paths, options, Purpose::Batch)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// One launch file serves all the inputs, and one build of each kernel is wanted.
    OneRun,
    /// A PTX file that has a launch file is a test of its own.
    Batch,
}

pub struct Walk {
    options: Options,
    purpose: Purpose,
    cuda: cuda::Settings,
    /// Files that are units of their own: bundles, and each `.cu` that is named.
    whole_units: VecDeque<PathBuf>,
    named_files: Vec<PathBuf>,
    named_folders: VecDeque<PathBuf>,
    /// The named folder that is being walked, while it has shown no PTX and no error.
    barren_folder: Option<PathBuf>,
    /// The next is last.
    folders: Vec<PathBuf>,
    group: Group,
    pending: VecDeque<Result<Plan, Unreadable>>,
    /// Fingerprints of the modules given so far, and where each was first seen.
    seen: FxHashMap<u64, Kind>,
}

impl Walk {
    fn new(paths: &[PathBuf], options: Options, purpose: Purpose) -> Self {
        let is_folder = |path: &PathBuf| path != Path::new(file::STANDARD_INPUT) && path.is_dir();
        let (named_folders, files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_folder);
        let (whole_units, named_files): (Vec<_>, _) =
            files.into_iter().partition(|path| cuda::is_source(path) || bundle::is_bundle(path));
        Self {
            options,
            purpose,
            cuda: cuda::Settings::default(),
            whole_units: whole_units.into(),
            named_files,
            named_folders: named_folders.into(),
            barren_folder: None,
            folders: Vec::new(),
            group: Group::new(options),
            pending: VecDeque::new(),
            seen: FxHashMap::default(),
        }
    }

    pub(super) fn for_one_run(paths: &[PathBuf], options: Options) -> Self {
        Self::new(paths, options, Purpose::OneRun)
    }

    /// With the settings for the `.cu` files among the paths.
    pub fn compiling(self, cuda: &cuda::Settings) -> Self {
        Self { cuda: cuda.clone(), ..self }
    }

    fn whole_unit(&self, path: PathBuf) -> Result<Unit, Unreadable> {
        let contents = match bundle::is_bundle(&path) {
            true => bundle::modules(&path).map(|sources| (sources, Vec::new())),
            false => {
                cuda::compile(&path, &self.cuda).map(|built| (vec![built.source], built.notes))
            }
        };
        match contents {
            Ok((sources, notes)) => {
                Ok(Unit { path, sources, superseded: Vec::new(), hints: None, notes })
            }
            Err(error) => Err(Unreadable { path, error }),
        }
    }

    /// Moves on to the next group. `None` at the end.
    fn advance(&mut self) -> Option<()> {
        self.group = Group::new(self.options);
        if !self.named_files.is_empty() {
            self.add_named_files();
        } else if let Some(folder) = self.folders.pop() {
            self.add_folder(&folder);
            if !(self.group.is_empty() && self.pending.is_empty() && self.whole_units.is_empty()) {
                self.barren_folder = None;
            }
        } else if let Some(folder) = self.barren_folder.take() {
            self.fail(&folder, lacks_ptx(&folder));
        } else {
            let folder = self.named_folders.pop_front()?;
            self.barren_folder = Some(folder.clone());
            self.folders.push(folder);
        }
        let mut plans = self.group.plans();
        if plans.is_empty() && self.purpose == Purpose::OneRun {
            plans = self.group.leftovers(&plans);
        }
        self.pending.extend(plans.into_iter().map(Ok));
        Some(())
    }

    fn add_named_files(&mut self) {
        let paths = std::mem::take(&mut self.named_files);
        let is_sole =
            self.purpose == Purpose::OneRun && paths.len() + self.named_folders.len() == 1;
        for path in paths {
            match file::load(&path, self.options) {
                Ok(Contents::Modules(mut sources)) if is_sole && sources.len() == 1 => {
                    self.group = Group::of_one(&path, sources.remove(0));
                }
                contents => self.add(&path, contents),
            }
        }
    }

    fn add(&mut self, path: &Path, contents: Result<Contents>) {
        match contents.and_then(|contents| contents.or_error(&file::name_of(path))) {
            Ok(sources) => {
                let pinned = self.purpose == Purpose::Batch
                    && launch_file_beside(path).is_some()
                    && !is_binary(path);
                self.group.add(path, sources, pinned);
            }
            Err(error) => self.fail(path, error),
        }
    }

    fn fail(&mut self, path: &Path, error: Error) {
        self.pending.push_back(Err(Unreadable { path: path.to_owned(), error }));
    }

    /// Passes over what a build leaves beside its PTX, and reports GPU code that cannot be checked.
    fn add_folder(&mut self, folder: &Path) {
        let mut paths = self.list(folder);
        if self.purpose == Purpose::Batch {
            self.whole_units.extend(paths.extract_if(.., |path| bundle::is_bundle(path)));
        }
        // Where nvcc kept its intermediate files, they have the PTX of whatever else is there.
        let is_kept =
            paths.iter().any(|path| path.extension().is_some_and(|end| end == "module_id"));
        let mut lacking = Vec::new();
        for path in self.candidates(paths) {
            match file::load(&path, self.options) {
                Ok(Contents::NoGpuCode) => {}
                Ok(Contents::Cubin | Contents::MachineCodeOnly) if is_device_link(&path) => {}
                Ok(contents @ Contents::Cubin) => lacking.push((path, contents)),
                Ok(contents @ Contents::MachineCodeOnly) if is_kept => {
                    lacking.push((path, contents))
                }
                contents => self.add(&path, contents),
            }
        }
        if self.group.is_empty() {
            for (path, contents) in lacking {
                self.add(&path, Ok(contents));
            }
        }
    }

    /// The folder's files. Its subfolders are put by, and links to folders are not followed.
    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.unwrap_or_else(|cause| {
            self.fail(folder, file::cannot_read(&file::name_of(folder), cause));
            Vec::new()
        });
        paths.sort();
        let is_subfolder =
            |path: &&PathBuf| path.is_dir() && !path.is_symlink() && !path.ends_with(".git");
        self.folders.extend(paths.iter().rev().filter(is_subfolder).cloned());
        paths.retain(|path| path.is_file());
        paths
    }

    /// The files that may hold PTX, text first.
    fn candidates(&mut self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for path in paths {
            match file::kind_of(&path) {
                Ok(kind) => files.extend(kind.map(|kind| (kind, path))),
                Err(cause) => self.fail(&path, file::cannot_read(&file::name_of(&path), cause)),
            }
        }
        files.sort();
        // `libx.so` and `libx.so.1` are usually links to one library.
        let mut binaries = FxHashSet::default();
        files.retain(|(kind, path)| {
            *kind == Kind::Text || fs::canonicalize(path).map_or(true, |real| binaries.insert(real))
        });
        files.into_iter().map(|(_, path)| path).collect()
    }

    /// Whether the unit is only code seen before, which a build copied into or out of a binary.
    fn is_repeat(&mut self, plan: &Plan) -> bool {
        let path = self.group.path_of(plan);
        let kind = if is_binary(path) { Kind::Binary } else { Kind::Text };
        let mut is_repeat = launch_file_beside(path).is_none();
        for fingerprint in self.group.fingerprints(plan) {
            let earlier = self.seen.get(&fingerprint).copied();
            is_repeat &= earlier.is_some_and(|earlier| [earlier, kind].contains(&Kind::Binary));
            self.seen.entry(fingerprint).or_insert(kind);
        }
        is_repeat
    }
}

impl Iterator for Walk {
    type Item = Result<Unit, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(path) = self.whole_units.pop_front() {
                return Some(self.whole_unit(path));
            }
            match self.pending.pop_front() {
                Some(Ok(plan)) if self.is_repeat(&plan) => {}
                Some(planned) => return Some(planned.and_then(|plan| self.group.unit(plan))),
                None => self.advance()?,
            }
        }
    }
}

fn lacks_ptx(folder: &Path) -> Error {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let help = match files.filter(|file| cuda::is_source(file) || bundle::is_bundle(file)).min() {
        Some(file) => format!("name a source or a bundle itself, such as `{}`", file.display()),
        None => "`nvcc -ptx` writes it, and `nvcc --keep` leaves it behind".to_owned(),
    };
    Error::new(format!("there is no PTX under {}", folder.display())).with_help(help)
}

/// A binary that is, by its name, no library, object file or fatbin.
pub fn is_program(path: &Path) -> bool {
    path.extension().is_none_or(|end| end == "out") && is_binary(path)
}

fn is_binary(path: &Path) -> bool {
    file::can_be_read_twice(path) && matches!(file::kind_of(path), Ok(Some(Kind::Binary)))
}

fn is_device_link(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    DEVICE_LINK_NAMES.iter().any(|part| name.contains(part))
}
