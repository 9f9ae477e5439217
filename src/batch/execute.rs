//! From one task to its row.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use super::row::{Ending, Row, RowError, Standing};
use super::tasks::{Code, Task, Work};
use super::{Batch, DEFAULT_MAX_STEPS};
use crate::allowance;
use crate::arch::Arch;
use crate::error::Result;
use crate::guess;
use crate::input::cuda;
use crate::launch::{LaunchPlan, Overrides, Plan, Setup};
use crate::panics::contain;
use crate::program::names::spellings;
use crate::report::Sources;
use crate::runner::bundle::{self, Settings};
use crate::runner::{self, Job, Options};

const LONGEST_NAME_IN_FILE_NAME: usize = 60;

pub(super) struct Finished {
    pub row: Row,
    /// The contents of the file that `row.bundle` names.
    pub bundle: Option<Vec<u8>>,
}

/// A run that was made, as a bundle needs it.
struct Made {
    job: Job,
    settings: Settings,
}

pub(super) fn execute(batch: &Batch, task: &Task) -> Finished {
    let started = Instant::now();
    let sources = Sources::new(batch.source_dirs.clone());
    let launch_file = task.launch_file.as_ref().map(|file| file.path.display().to_string());
    let mut row = Row::new(task.index, &task.module, &task.kernels, launch_file);
    let granted = batch.allowance.grant();
    let made = contain(|| run(batch, task, &sources, &mut row));
    if let Err(error) = &made {
        row.error = Some(RowError::new(error));
    }
    if row.status == Ending::Error && granted.was_exceeded() {
        row.status = Ending::Limit;
    }
    drop(granted);
    row.judge(&batch.baseline, batch.fail_on_guessed);
    row.seconds = started.elapsed().as_millis() as f64 / 1000.0;

    let is_worth_a_bundle = matches!(row.result, Standing::Failed | Standing::Unchecked)
        && !matches!(task.work, Ok(Work::Bundle(_)));
    let wanted = batch.bundles.as_deref().filter(|_| is_worth_a_bundle).zip(made.ok());
    let bundle = wanted.and_then(|(folder, made)| pack(folder, made, &sources, &mut row));
    Finished { row, bundle }
}

fn run(batch: &Batch, task: &Task, sources: &Sources, row: &mut Row) -> Result<Made> {
    let (job, arch, mut options) = prepare(batch, task)?;
    row.notes.extend(job.notes.iter().chain(&job.plan.guesses.doubts).cloned());
    row.inferred = !job.plan.guesses.is_empty();
    allowance::check()?;
    let setup = Setup::new(&job.program, &job.plan, arch)?;
    options.jobs = Some(NonZeroUsize::MIN);
    options.max_steps = options.max_steps.or(setup.guesses.step_limit).or(Some(DEFAULT_MAX_STEPS));
    let mut was_stopped = false;
    let outcome = runner::run_watched(&setup, &options, &mut |_| {
        allowance::check().inspect_err(|_| was_stopped = true)
    });
    row.record(&outcome, sources)?;
    if was_stopped && outcome.status.is_err() {
        // Another machine has another speed, so a bundle stops by steps where this run stopped.
        options.max_steps = Some(outcome.stats.warp_instructions);
    }
    Ok(Made { job, settings: Settings::new(setup.arch, &options) })
}

fn prepare(batch: &Batch, task: &Task) -> Result<(Job, Option<Arch>, Options)> {
    let plan = || match &task.launch_file {
        Some(file) => file.plan.clone(),
        None => Ok(Plan::default()),
    };
    let job = match task.work.clone()? {
        Work::Bundle(path) => {
            let settings = Settings::read(&path)?;
            let arch = Some(settings.arch.parse()?);
            let job = Job::load(&[path], None, &Overrides::default(), arch)?;
            return Ok((job, arch, settings.over(&batch.options)));
        }
        Work::Beside(code) => complete(batch, task, &code, plan()?)?,
        Work::Alone(code) => complete(batch, task, &code, aimed_at(&task.kernels[0], plan()?))?,
    };
    Ok((job, batch.cuda.arch, batch.options.clone()))
}

/// One launch file may serve every instance of a template, or name no kernel at all.
fn aimed_at(kernel: &str, mut plan: Plan) -> Plan {
    if plan.launches.is_empty() {
        plan.launches.push(LaunchPlan::default());
    }
    let names = spellings(kernel);
    for launch in &mut plan.launches {
        if launch.kernel.as_ref().is_none_or(|name| names.contains(name)) {
            launch.kernel = Some(kernel.to_owned());
        }
    }
    plan
}

fn complete(batch: &Batch, task: &Task, code: &Code, mut plan: Plan) -> Result<Job> {
    let symbols: Vec<&str> = code.kernels.keys().map(String::as_str).collect();
    for launch in 0..plan.launches.len() {
        match (plan.find_kernel(launch, &symbols), &task.launch_file) {
            (Ok(kernel), _) => plan.launches[launch].kernel = Some(symbols[kernel].to_owned()),
            // It may be in another module of the same file, which `run` would link with this one.
            (Err(_), Some(file)) if code.path.is_file() => {
                let inputs = std::slice::from_ref(&code.path);
                return Job::load_with(
                    inputs,
                    Some(&file.path),
                    &Overrides::default(),
                    &batch.cuda,
                );
            }
            (Err(error), _) => return Err(error),
        }
    }
    let source = Some(&*code.path).filter(|path| cuda::is_source(path));
    let context = guess::Context { arch: batch.cuda.arch, hints: code.hints.as_ref(), source };
    guess::complete(&code.program, &mut plan, context)?;
    let (program, notes) = (code.program.clone(), code.notes.clone());
    Ok(Job { program, plan, found_launch_file: None, notes })
}

/// A bundle that cannot be made is a note on its row.
fn pack(folder: &Path, made: Made, sources: &Sources, row: &mut Row) -> Option<Vec<u8>> {
    let Made { job, settings } = made;
    let bytes = contain(|| bundle::pack(&job.program, &job.plan, settings, sources));
    let bytes = bytes.inspect_err(|error| row.notes.push(error.to_string())).ok()?;
    let name = row.kernel_name().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let name = &name[..name.len().min(LONGEST_NAME_IN_FILE_NAME)];
    row.bundle = Some(folder.join(format!("{}-{name}.ptxray", row.index)).display().to_string());
    Some(bytes)
}
