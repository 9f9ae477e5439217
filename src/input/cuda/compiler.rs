//! Runs nvcc or clang in a folder of its own.
//!
//! The command line holds only words of ours: the source is a copy under a fixed name, macros are
//! written into it, and include folders go by `CPATH`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use super::diagnostics::Failure;
use super::discovery::{Compiler, Family};
use super::{Build, Original, Settings};
use crate::arch::Arch;
use crate::error::{Error, Result};

const INPUT: &str = "input.cu";
const OUTPUT: &str = "output";
const HEADER_LIST: &str = "headers.d";
const PRELUDE: &str = "prelude.h";
const DEFAULT_TARGET: Arch = Arch(80);
/// Those that every clang since 11 has.
const CLANG_TARGETS: [u32; 7] = [50, 52, 60, 61, 70, 75, 80];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Ptx,
    Program,
}

pub struct Workshop<'a> {
    compiler: &'a Compiler,
    settings: &'a Settings,
    folder: TempDir,
    includes: Vec<PathBuf>,
    target: Arch,
    /// Whether our prelude stands in for CUDA's headers.
    lacks_headers: bool,
}

impl<'a> Workshop<'a> {
    pub fn new(
        compiler: &'a Compiler,
        original: &Original,
        settings: &'a Settings,
    ) -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(|cause| Error::new(format!("cannot make a folder to build in: {cause}")))?;
        let includes = include_folders(original, settings);
        let target = DEFAULT_TARGET;
        let mut workshop =
            Self { compiler, settings, folder, includes, target, lacks_headers: false };
        workshop.target = nearest(&workshop.targets()?, settings.arch.unwrap_or(DEFAULT_TARGET));
        if compiler.family == Family::Clang && workshop.build("", Product::Ptx)?.is_err() {
            workshop.write(PRELUDE, include_str!("headers/prelude.h"))?;
            workshop.lacks_headers = true;
        }
        Ok(workshop)
    }

    pub fn include_folders(&self) -> &[PathBuf] {
        &self.includes
    }

    pub fn notes(&self) -> Vec<String> {
        let target = self.target;
        let other_target = self.settings.arch.filter(|&arch| arch != target).map(|arch| {
            format!(
                "built for {target}, the compiler's nearest target, to run on an {arch} machine"
            )
        });
        let prelude = self.lacks_headers.then(|| {
            "built with clang and without CUDA's headers, so `exp`, `log`, `pow` and the \
             trigonometric functions are single-precision approximations"
                .to_owned()
        });
        other_target.into_iter().chain(prelude).collect()
    }

    /// The file that was built, or why the compiler refused the text.
    pub fn build(&self, text: &str, product: Product) -> Result<Result<PathBuf, Failure>> {
        self.write(INPUT, text)?;
        let mut arguments = match (self.compiler.family, product) {
            (Family::Nvcc, _) => self.nvcc_arguments(product),
            (Family::Clang, Product::Ptx) => self.clang_arguments(),
            (Family::Clang, Product::Program) => {
                return Err(Error::new("a whole program needs nvcc, and there is only clang"));
            }
        };
        arguments.extend(self.settings.standard.map(|standard| format!("-std={standard}")));
        arguments.extend(words(&format!("-w -MD -MF {HEADER_LIST} -o {OUTPUT} {INPUT}")));
        let Output { status, stdout, stderr } = self.run(&arguments)?;
        if status.success() {
            return Ok(Ok(self.folder.path().join(OUTPUT)));
        }
        Ok(Err(Failure::parse(&String::from_utf8_lossy(&[stderr, stdout].concat()))))
    }

    /// Of the last build.
    pub fn headers_read(&self) -> Vec<PathBuf> {
        let rule = fs::read(self.folder.path().join(HEADER_LIST)).unwrap_or_default();
        let mut headers = prerequisites(&String::from_utf8_lossy(&rule));
        headers.retain(|path| path.is_absolute() && !path.starts_with(self.folder.path()));
        headers
    }

    fn nvcc_arguments(&self, product: Product) -> Vec<String> {
        let product = if product == Product::Ptx { "-ptx" } else { "-cudart shared -g" };
        let build = if self.settings.build == Build::Debug { "-G" } else { "-O3 -lineinfo" };
        let number = self.target.0;
        words(&format!("{product} {build} -arch=compute_{number} --expt-relaxed-constexpr"))
    }

    fn clang_arguments(&self) -> Vec<String> {
        let build =
            if self.settings.build == Build::Debug { "-O0 -g" } else { "-O3 -gline-tables-only" };
        let mut line = format!("-x cuda --cuda-device-only -S {build} -ferror-limit=0");
        line += &format!(" --cuda-gpu-arch={}", self.target);
        if self.lacks_headers {
            line += " -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx70";
            line += &format!(" -include {PRELUDE}");
        }
        words(&line)
    }

    fn targets(&self) -> Result<Vec<u32>> {
        if self.compiler.family == Family::Clang {
            return Ok(CLANG_TARGETS.to_vec());
        }
        let listed = self.run(&words("--list-gpu-arch"))?.stdout;
        let listed = String::from_utf8_lossy(&listed);
        Ok(listed.lines().filter_map(|name| Some(name.trim().parse::<Arch>().ok()?.0)).collect())
    }

    fn run(&self, arguments: &[String]) -> Result<Output> {
        let inherited = env::var_os("CPATH").filter(|folders| !folders.is_empty());
        let folders =
            self.includes.iter().cloned().chain(inherited.iter().flat_map(env::split_paths));
        let folders = env::join_paths(folders)
            .map_err(|cause| Error::new(format!("cannot search a folder for headers: {cause}")))?;
        let program = &self.compiler.path;
        Command::new(program)
            .args(arguments)
            .current_dir(self.folder.path())
            .env("CPATH", folders)
            .env("LC_ALL", "C")
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| Error::new(format!("cannot run `{}`: {cause}", program.display())))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.folder.path().join(name), text)
            .map_err(|cause| Error::new(format!("cannot write a copy to build: {cause}")))
    }
}

/// The source's own folder, then those of `-I`, all absolute.
pub fn include_folders(original: &Original, settings: &Settings) -> Vec<PathBuf> {
    let own = original.path.parent().map(Path::to_owned);
    let named = settings.includes.iter().filter_map(|folder| std::path::absolute(folder).ok());
    own.into_iter().chain(named).collect()
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// The newest target that `wanted` can run, else the oldest there is.
fn nearest(targets: &[u32], wanted: Arch) -> Arch {
    let runs = targets.iter().filter(|&&target| target <= wanted.0).max();
    runs.or(targets.iter().min()).map_or(wanted, |&target| Arch(target))
}

/// The files after the colon of a Makefile rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").map_or("", |(_, list)| list);
    let list = list.replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let names = list.split_ascii_whitespace().filter(|&name| name != "\\");
    names.map(|name| name.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_that_the_compiler_lacks_gives_way_to_the_nearest() {
        let picks = [50, 80, 89, 130].map(|wanted| nearest(&[75, 80, 86, 90], Arch(wanted)).0);
        assert_eq!(picks, [75, 80, 86, 90]);
    }

    #[test]
    fn header_lists_keep_their_spaces() {
        let files = prerequisites("output : input.cu \\\n    /a\\ b/c.h \\\n /d$$.h\n");
        assert_eq!(files, ["input.cu", "/a b/c.h", "/d$.h"].map(PathBuf::from));
    }
}
