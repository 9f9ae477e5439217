//! Code that has been read, and the run of a plan on it.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Error, Options, Plan, Report};
use crate::error::Result;
use crate::input;
use crate::launch::Setup;
use crate::runner::{self, Parsed};

/// One or more modules, linked to each other, whose kernels can be run any number of times.
///
/// Of a kernel that was built for several architectures, it has the newest build.
#[derive(Clone)]
pub struct Program(Vec<Parsed>);

impl Program {
    /// Reads any code that `ptxray run` takes, such as PTX, a fatbin, an executable or a library.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_all([path])
    }

    /// As [`read`](Self::read), for modules that call each other.
    pub fn read_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        Self::of(input::read_with(&paths, Default::default(), &Default::default()))
    }

    /// Takes PTX text, or the bytes of a binary that holds some. `name` is what reports call it.
    pub fn parse(name: &str, contents: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse_all([(name, contents)])
    }

    /// As [`parse`](Self::parse), for modules that call each other.
    pub fn parse_all<N: AsRef<str>, C: AsRef<[u8]>>(
        modules: impl IntoIterator<Item = (N, C)>,
    ) -> Result<Self, Error> {
        let modules: Vec<_> = modules.into_iter().collect();
        let images: Vec<_> =
            modules.iter().map(|(n, bytes)| (n.as_ref(), bytes.as_ref())).collect();
        Self::of(input::read_images(&images, Default::default()))
    }

    fn of(units: Result<Vec<input::Unit>>) -> Result<Self, Error> {
        units.and_then(runner::parse_units).map(Self).map_err(Error::new)
    }

    /// Runs the plan's launches in order, on a fresh device.
    ///
    /// A kernel with bugs gives a [`Report`] too, even if it deadlocks or traps.
    ///
    /// # Errors
    ///
    /// Where the plan does not fit the kernels, no GPU would accept a launch, or a thread reaches
    /// an instruction that ptxray does not support.
    pub fn run(&self, plan: &Plan, options: &Options) -> Result<Report, Error> {
        let settings = options.settings().map_err(Error::new)?;
        let setup = self.set_up(plan, options).map_err(Error::new)?;
        let outcome = runner::run(&setup, &settings);
        Report::new(setup, settings, outcome, options.source_dirs.clone())
    }

    fn set_up(&self, plan: &Plan, options: &Options) -> Result<Setup> {
        let plan = plan.complete()?;
        Setup::new(&runner::link_parsed(plan, self.0.clone())?.program, plan, options.machine()?)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").finish_non_exhaustive()
    }
}
