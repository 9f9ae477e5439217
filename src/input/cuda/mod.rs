//! CUDA C++ to PTX, with whichever compiler is installed.
//!
//! Code that compiles is left as it is. Otherwise `repair` mends a copy, one step for each failed
//! build, and every step leaves a note. Lines keep their numbers, so that errors and findings
//! point into the user's own file.

mod cache;
mod characters;
mod compiler;
mod diagnostics;
mod discovery;
mod outline;
mod repair;
mod settings;
mod stub;
mod supplies;
mod wrap;

use std::fs;
use std::path::{Path, PathBuf};

use self::cache::Entry;
use self::compiler::{Product, Workshop};
use self::discovery::Compiler;
use self::outline::Outline;
use self::repair::Draft;
pub use self::settings::{Build, Define, Settings, Standard};
use super::file;
use crate::error::{Error, Result};
use crate::files;
use crate::ptx::{Home, Source};

#[derive(Clone, Debug)]
pub struct Compiled {
    pub source: Source,
    /// What was repaired or supplied, for the user to read.
    pub notes: Vec<String>,
}

/// The user's file, as it is on disk.
struct Original {
    /// What messages call it.
    name: String,
    /// Absolute.
    path: PathBuf,
    bytes: Vec<u8>,
    /// The contents of its stub file.
    stub: Option<String>,
}

pub fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["cu", "cuh"].iter().any(|own| end.eq_ignore_ascii_case(own)))
}

/// The PTX of the build that `settings` names, from the cache if nothing has changed.
pub fn compile(path: &Path, settings: &Settings) -> Result<Compiled> {
    let original = Original::read(path)?;
    let compiler = Compiler::find(settings.compiler.as_deref())?;
    let slot = cache::Slot::new(&original, &compiler, settings);
    let Entry { ptx, notes, .. } = match slot.read() {
        Some(entry) => entry,
        None => slot.write(build_ptx(&original, &compiler, settings)?),
    };
    let mut source = Source::new(format!("{} ({} PTX)", original.name, settings.build), ptx);
    source.home = Home::Compiled(path.to_owned());
    Ok(Compiled { source, notes })
}

/// Whether the file is a whole program, and not only kernels.
pub fn has_main(path: &Path) -> Result<bool> {
    let text = characters::repair(&Original::read(path)?.bytes).text;
    Ok(Outline::of(&text).functions().any(|function| function.name == "main"))
}

/// Builds an executable that holds PTX and loads the CUDA runtime as a shared library. Only its
/// characters are repaired; the notes on that are returned.
pub fn build_program(path: &Path, settings: &Settings, output: &Path) -> Result<Vec<String>> {
    let original = Original::read(path)?;
    let compiler = Compiler::find(settings.compiler.as_deref())?;
    let workshop = Workshop::new(&compiler, &original, settings)?;
    let mut draft = Draft::new(&original, settings)?;
    loop {
        match workshop.build(&draft.text(), Product::Program)? {
            Ok(built) => {
                fs::copy(built, output).map_err(|cause| files::cannot_write(output, cause))?;
                return Ok([workshop.notes(), draft.into_notes()].concat());
            }
            Err(failure) if failure.is_of_linking() => {
                return Err(Error::new(format!(
                    "{} needs other files or libraries; build the program with `nvcc -cudart \
                     shared -lineinfo`, and name it after `--`",
                    original.name
                )));
            }
            Err(_) if draft.repair_characters() => {}
            Err(failure) => return Err(failure.into_error(&original, &draft.into_notes())),
        }
    }
}

/// Where the launches that a whole program made are kept, for the commands that a report suggests.
pub fn launch_folder(source: &Path) -> Result<PathBuf> {
    cache::launch_folder(source).ok_or_else(|| {
        Error::new("there is no folder to record the launch in").with_help("set `XDG_CACHE_HOME`")
    })
}

/// What the source calls the `count` parameters of the kernel with this plain name, or of the one
/// that is made to call a `__device__` function, if it can be told.
pub fn parameter_names(path: &Path, kernel: &str, count: usize) -> Option<Vec<String>> {
    let text = characters::repair(&files::read(path, files::MOST_TEXT_BYTES).ok()?).text;
    let (outline, name) = (Outline::of(&text), kernel.split('<').next()?);
    let namesakes: Vec<_> = outline.functions().filter(|function| function.name == name).collect();
    // The host function that launches a kernel often has its name.
    let has_kernel = namesakes.iter().any(|function| function.is("__global__"));
    let names = |function: &outline::Function| match function.is("__device__") {
        true => Some(wrap::parameter_names(function)),
        false => function.parameters().iter().map(|p| p.name.map(str::to_owned)).collect(),
    };
    let kernels = namesakes.iter().filter(|function| !has_kernel || function.is("__global__"));
    let mut lists = kernels.filter_map(names).filter(|names: &Vec<String>| names.len() == count);
    let first = lists.next()?;
    lists.all(|other| other == first).then_some(first)
}

fn build_ptx(original: &Original, compiler: &Compiler, settings: &Settings) -> Result<Entry> {
    let workshop = Workshop::new(compiler, original, settings)?;
    let mut draft = Draft::new(original, settings)?;
    let ptx = loop {
        match workshop.build(&draft.text(), Product::Ptx)? {
            Ok(built) => {
                let ptx = files::read_text_up_to(&built, files::MOST_BYTES)?;
                if ptx.contains(".entry") {
                    break ptx;
                } else if !draft.add_kernel() {
                    let error = draft.why_no_kernel();
                    return Err(draft.into_notes().into_iter().fold(error, Error::with_help));
                }
            }
            Err(failure) if draft.repair(&failure) => {}
            Err(failure) => {
                let advice = stub::offer(original, draft.code(), &failure);
                let error = failure.into_error(original, &draft.into_notes());
                return Err(advice.into_iter().fold(error, Error::with_help));
            }
        }
    };
    let mut headers = workshop.headers_read();
    // A header that was left out may turn up later.
    for missing in draft.missing_headers() {
        headers.extend(workshop.include_folders().iter().map(|folder| folder.join(missing)));
    }
    Ok(Entry::new(ptx, [workshop.notes(), draft.into_notes()].concat(), headers))
}

impl Original {
    fn read(path: &Path) -> Result<Self> {
        let name = file::name_of(path);
        let bytes = files::read(path, files::MOST_TEXT_BYTES)
            .map_err(|cause| file::cannot_read(&name, cause))?;
        let path = std::path::absolute(path).map_err(|cause| file::cannot_read(&name, cause))?;
        let stub = stub::path_for(&path);
        let stub = stub.is_file().then(|| files::read_text(&stub)).transpose()?;
        Ok(Self { name, path, bytes, stub })
    }
}
