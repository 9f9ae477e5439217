//! Parses and links what was read. One file, such as a library, may hold many separate programs.

use std::path::PathBuf;

use rayon::prelude::*;

use crate::error::Result;
use crate::input::{self, Hints, Unit, cuda};
use crate::launch::Plan;
use crate::program::Program;
use crate::ptx::{self, ast::Module};

pub struct Linked {
    pub program: Program,
    /// What was done to make a `.cu` compile.
    pub notes: Vec<String>,
    pub hints: Option<Hints>,
    /// The file that its first module came from.
    pub path: PathBuf,
}

#[derive(Clone)]
pub struct Parsed {
    modules: Vec<Module>,
    superseded: Vec<String>,
    notes: Vec<String>,
    hints: Option<Hints>,
    path: PathBuf,
}

/// One program, from the units that hold the plan's kernels.
pub fn link_for(plan: &Plan, paths: &[PathBuf], cuda: &cuda::Settings) -> Result<Linked> {
    let mut cuda = cuda.clone();
    cuda.kernels.extend(plan.launches.iter().filter_map(|launch| launch.kernel.clone()));
    link_parsed(plan, parse(paths, &cuda)?)
}

pub fn link_parsed(plan: &Plan, units: Vec<Parsed>) -> Result<Linked> {
    let (owners, symbols): (Vec<usize>, Vec<&str>) = (units.iter().enumerate())
        .flat_map(|(owner, unit)| unit.kernels().map(move |symbol| (owner, symbol)))
        .unzip();
    let mut is_needed = vec![false; units.len()];
    for launch in 0..plan.launches.len() {
        is_needed[owners[plan.find_kernel(launch, &symbols)?]] = true;
    }
    let (mut modules, mut notes, mut hints) = (Vec::<Module>::new(), Vec::new(), None);
    let mut path = None;
    for (unit, _) in units.into_iter().zip(is_needed).filter(|&(_, is_needed)| is_needed) {
        notes.extend(unit.notes);
        hints = hints.or(unit.hints);
        path = path.or(Some(unit.path));
        for module in unit.modules {
            // Two units may each bring the module that both of them call.
            if modules.iter().all(|other| other.source.text() != module.source.text()) {
                modules.push(module);
            }
        }
    }
    let program = Program::link(modules)?;
    Ok(Linked { program, notes, hints, path: path.unwrap_or_default() })
}

fn parse(paths: &[PathBuf], cuda: &cuda::Settings) -> Result<Vec<Parsed>> {
    parse_units(input::read_with(
        paths,
        input::Options { arch: cuda.arch.map(|arch| arch.0) },
        cuda,
    )?)
}

pub fn parse_units(units: Vec<Unit>) -> Result<Vec<Parsed>> {
    let parse_unit = |Unit { sources, superseded, notes, hints, path }| {
        Ok(Parsed {
            modules: sources.into_iter().map(ptx::parse).collect::<Result<_>>()?,
            superseded,
            notes,
            hints,
            path,
        })
    };
    if units.len() == 1 {
        // Starting threads would take longer than a small module does.
        return units.into_iter().map(parse_unit).collect();
    }
    // Collected whole first, so that the error is always that of the first bad module.
    units.into_par_iter().map(parse_unit).collect::<Vec<_>>().into_iter().collect()
}

impl Parsed {
    fn kernels(&self) -> impl Iterator<Item = &str> {
        let names = self.modules.iter().flat_map(|module| {
            let kernels = module.functions.iter().filter(|f| f.is_entry && f.body.is_some());
            kernels.map(|kernel| module.text(kernel.name))
        });
        // A template that several modules instantiate is one kernel.
        let names: indexmap::IndexSet<&str> = names.collect();
        names.into_iter().filter(|name| !self.superseded.iter().any(|old| old == name))
    }
}
