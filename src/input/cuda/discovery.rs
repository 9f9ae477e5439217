//! Finds a CUDA compiler.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const SYSTEM_TOOLKIT: &str = "/usr/local/cuda";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compiler {
    pub family: Family,
    /// Absolute.
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Nvcc,
    Clang,
}

impl Compiler {
    pub fn find(named: Option<&Path>) -> Result<Self> {
        let Some(named) = named else {
            return search(&|name| env::var_os(name), Path::new(SYSTEM_TOOLKIT));
        };
        // As in a shell, a name with a folder in it is not looked for on `PATH`.
        let folders = env::var_os("PATH").filter(|_| named.components().count() == 1);
        let on_path = folders.iter().flat_map(env::split_paths).map(|folder| folder.join(named));
        let is_clang = named.file_name().is_some_and(|n| n.to_string_lossy().contains("clang"));
        let family = if is_clang { Family::Clang } else { Family::Nvcc };
        first(family, on_path.chain([named.to_owned()]))
            .ok_or_else(|| Error::new(format!("there is no compiler at `{}`", named.display())))
    }
}

fn search(variable: &dyn Fn(&str) -> Option<OsString>, system: &Path) -> Result<Compiler> {
    let folder = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let path: Vec<PathBuf> = env::split_paths(&variable("PATH").unwrap_or_default()).collect();
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(folder);
    let pythons = (["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder))
        .chain(path.iter().filter_map(|bin| bin.parent().map(Path::to_owned)))
        .chain(folder("HOME").map(|home| home.join(".local")));
    let roots = toolkits.chain([system.to_owned()]).chain(pythons.flat_map(|p| pip_toolkits(&p)));
    let bins = path.iter().cloned().chain(roots.map(|root| root.join("bin")));
    let clangs = || {
        let plain = path.iter().flat_map(|bin| ["clang++", "clang"].map(|n| executable(bin, n)));
        plain.chain(path.iter().flat_map(|bin| entries(bin, "clang++-")))
    };
    first(Family::Nvcc, bins.map(|bin| executable(&bin, "nvcc")))
        .or_else(|| first(Family::Clang, clangs()))
        .ok_or_else(|| {
            Error::new("a .cu file needs a CUDA compiler, and there is no nvcc or clang here")
                .with_help(
                    "install one, which needs no GPU: `pip install \"cuda-toolkit[nvcc,cccl]\"`",
                )
        })
}

fn first(family: Family, mut places: impl Iterator<Item = PathBuf>) -> Option<Compiler> {
    let path = std::path::absolute(places.find(|place| place.is_file())?).ok()?;
    Some(Compiler { family, path })
}

fn executable(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{}", env::consts::EXE_SUFFIX))
}

/// The folders such as `lib/python3.12/site-packages/nvidia/cu13` under a Python prefix.
fn pip_toolkits(prefix: &Path) -> Vec<PathBuf> {
    let libraries = entries(&prefix.join("lib"), "python").into_iter().chain([prefix.join("Lib")]);
    libraries
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)))
        .flat_map(|packages| entries(&packages.join("nvidia"), "cu"))
        .collect()
}

/// Those whose names start with `prefix`, highest version first.
fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut names: Vec<_> = names.filter(|n| n.to_string_lossy().starts_with(prefix)).collect();
    names.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    names.into_iter().map(|name| folder.join(name)).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn nvcc_anywhere_beats_clang_and_with_neither_one_command_is_named() {
        let root = tempfile::tempdir().unwrap();
        let variable = |name: &str| Some(root.path().join(name).into_os_string());
        let find = || search(&variable, &root.path().join("system"));
        assert!(find().unwrap_err().help()[0].contains("pip install"));
        let from_worst_to_best = [
            "PATH/clang++-9",
            "PATH/clang++-19",
            "PATH/clang++",
            "VIRTUAL_ENV/lib/python3.12/site-packages/nvidia/cu13/bin/nvcc",
            "system/bin/nvcc",
            "CONDA_PREFIX/bin/nvcc",
            "CUDA_HOME/bin/nvcc",
            "PATH/nvcc",
        ];
        for place in from_worst_to_best.map(|place| root.path().join(place)) {
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            fs::write(&place, "").unwrap();
            assert_eq!(find().unwrap().path, place);
        }
    }
}
