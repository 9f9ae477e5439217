//! Runs an optimised and a debug build, and finds what the optimiser did to their memory accesses
//! and why their outputs differ. It sees only PTX, and so nothing that `ptxas` does later.
//!
//! `outputs` compares what the runs leave, `record` takes down what chosen threads do, `pair` and
//! `align` line up one thread's two records, `survey` sums up all threads, and `cause` concludes.

mod align;
mod cause;
mod outputs;
mod pair;
mod record;
mod select;
mod sides;
mod survey;

pub use align::{Alignment, Fate, Step};
pub use cause::{Cause, Confirmation};
pub use outputs::{BufferDifference, Outputs};
pub use record::{Action, Event, Source, Variable};
pub use select::Thread;
pub use sides::{Side, Sides};
pub use survey::{Change, MissedStore, Parting, Pattern, Survey};

use crate::arch::Arch;
use crate::check::finding::{Finding, Severity};
use crate::error::{Error, Result};
use crate::launch::{Plan, Setup};
use crate::machine::Status;
use crate::program::Program;
use crate::runner::{self, Builds, Options, Outcome};

pub struct Comparison {
    /// The names of the modules that hold the first kernel.
    pub modules: Sides<String>,
    pub outcomes: Sides<Outcome>,
    pub outputs: Outputs,
    pub survey: Survey,
    pub cause: Cause,
    /// Whether the outputs differ, and are the same without fusion. A race may hide behind that.
    pub is_only_fusion: bool,
}

impl Builds {
    /// Both on one machine, by default the one that the optimised build targets. `make` is
    /// [`Setup::new`] or [`Setup::for_debugging`].
    pub fn setups(
        &self,
        arch: Option<Arch>,
        make: fn(&Program, &Plan, Option<Arch>) -> Result<Setup>,
    ) -> Result<Sides<Setup>> {
        let arch = arch.unwrap_or(self.job.program.arch());
        let programs = Sides { optimised: &self.job.program, debug: &self.debug };
        programs.map(|program| make(program, &self.job.plan, Some(arch))).transpose()
    }
}

/// The setups come from one plan. A build that cannot run to an end is an error.
pub fn compare(setups: Sides<&Setup>, options: &Options) -> Result<Comparison> {
    let outcomes = run_both(setups, options);
    Side::BOTH.into_iter().try_for_each(|side| check_ended(side, &outcomes[side]))?;
    let outputs = Outputs::between(setups, outcomes.as_ref());
    let findings = serious_findings(outcomes.as_ref());
    let chosen = select::threads(setups, options, &outputs, &findings)?;
    let survey = Survey::of(align::all(record::both(setups, options, &chosen)?), setups.debug);
    let evidence =
        cause::Evidence { setups, options, outcomes: outcomes.as_ref(), outputs: &outputs };
    let (cause, is_only_fusion) = evidence.cause(&findings, survey.parting.as_ref())?;
    let modules = setups.map(|setup| {
        let kernel = setup.launches.first().map(|launch| &launch.kernel);
        kernel.map(|kernel| kernel.module_of(Default::default()).source.name.clone())
    });
    Ok(Comparison {
        modules: modules.map(Option::unwrap_or_default),
        outcomes,
        outputs,
        survey,
        cause,
        is_only_fusion,
    })
}

/// What one thread does in both builds.
pub fn align_thread(setups: Sides<&Setup>, options: &Options, thread: Thread) -> Result<Alignment> {
    let records = record::both(setups, options, &[(thread, select::MOST_EVENTS_OF_A_THREAD)])?;
    align::all(records).pop().ok_or_else(|| Error::new("the thread was not recorded"))
}

impl Comparison {
    /// The errors and warnings of either build, each once.
    pub fn findings(&self) -> Vec<&Finding> {
        serious_findings(self.outcomes.as_ref())
    }
}

fn run_both(setups: Sides<&Setup>, options: &Options) -> Sides<Outcome> {
    let run = |setup| runner::run(setup, options);
    let (optimised, debug) = rayon::join(|| run(setups.optimised), || run(setups.debug));
    Sides { optimised, debug }
}

fn check_ended(side: Side, outcome: &Outcome) -> Result<()> {
    match outcome.status.clone()? {
        Status::Limit => Err(Error::new(format!(
            "the {side} build reached the limit on steps, so it has no outputs to compare"
        ))
        .with_help("raise the limit with `--max-steps`")),
        _ => Ok(()),
    }
}

fn serious_findings(outcomes: Sides<&Outcome>) -> Vec<&Finding> {
    let mut distinct = indexmap::IndexMap::new();
    for finding in outcomes.into_iter().flat_map(|outcome| &outcome.findings) {
        if finding.severity > Severity::Note {
            distinct.entry((finding.kind, finding.space, finding.lines())).or_insert(finding);
        }
    }
    distinct.into_values().collect()
}
