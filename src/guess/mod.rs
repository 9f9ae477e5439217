//! Fills in what a plan leaves out: the grid, the block and any argument.
//!
//! `steps`, `values` and `evidence` read from the code what each parameter and index is used for.
//! `roles` and `shape` turn that into candidates, `draft` makes a plan of one, and `search` tries
//! them with `trial`. The result is an ordinary plan, so the machine knows nothing of guesses and
//! a launch file can repeat the run.

mod blame;
mod draft;
mod evidence;
mod file;
pub mod parameters;
mod roles;
mod search;
mod shape;
mod steps;
mod trial;
mod values;

use std::path::Path;

use self::draft::Problem;
pub use self::file::launch_file;
use crate::arch::Arch;
use crate::error::Result;
use crate::input::Hints;
use crate::launch::{Argument, Extent, Guess, Guesses, LaunchPlan, Loaded, Plan, Subject};
use crate::program::{Program, Signature};

/// The argument that asks for a guess.
pub const LEFT_OUT: &str = "_";

/// What is known beside the code and the plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    pub arch: Option<Arch>,
    pub hints: Option<&'a Hints>,
    /// The `.cu` that was compiled, which names the parameters.
    pub source: Option<&'a Path>,
}

/// Leaves a plan that says everything as it is. Otherwise `plan.guesses` lists what was added.
pub fn complete(program: &Program, plan: &mut Plan, context: Context) -> Result<()> {
    let symbols: Vec<&str> = program.entries().iter().map(|entry| &*entry.name).collect();
    let mut loaded = None;
    for launch in 0..plan.launches.len() {
        let entry = plan.find_kernel(launch, &symbols)?;
        let (given, signature) = (&plan.launches[launch], &program.entries()[entry]);
        if given.grid.is_some() && !lacks_more_than_grid(given, signature, context) {
            continue;
        }
        let loaded = match &mut loaded {
            Some(loaded) => loaded,
            none => none.insert(Loaded::new(program, context.arch)?),
        };
        let kernel = loaded.decode(entry)?;
        let problem = Problem::new(program, &kernel, plan, launch, context)?;
        *plan = search::best_plan(&problem, loaded)?;
    }
    Ok(())
}

fn lacks_more_than_grid(launch: &LaunchPlan, signature: &Signature, context: Context) -> bool {
    launch.block.or(signature.required_block.map(Extent)).is_none()
        || launch.shared.is_none() && context.hints.is_some_and(|hints| hints.shared_bytes > 0)
        || (0..signature.parameters.len()).any(|index| given_argument(launch, index).is_none())
}

/// A list that is merely too short leaves nothing out: a value may be missing from its middle.
fn given_argument(launch: &LaunchPlan, index: usize) -> Option<&Argument> {
    let argument = launch.args.get(index).or(launch.args.iter().find(|a| !a.is_left_out()));
    argument.filter(|argument| !argument.is_left_out())
}

impl Argument {
    fn is_left_out(&self) -> bool {
        matches!(self, Self::Name { name, offset: 0 } if name == LEFT_OUT)
    }
}
