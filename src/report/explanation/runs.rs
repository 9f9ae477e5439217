//! Which configurations go wrong, and what the answer rests on.

use indexmap::IndexSet;

use super::Block;
use crate::check::finding::Scalar;
use crate::diff::{BufferDifference, Outputs, Side};
use crate::explain::{Config, Explanation, Grade, SEEDS, Standard, Survey};
use crate::files::base_name;
use crate::report::wording::phrases;
use crate::schedule::Schedule;

const SCHEDULES: [Schedule; 4] =
    [Schedule::Fast, Schedule::Timed, Schedule::Random, Schedule::Emulation];
const MOST_VALUES: usize = 6;
/// A cell with more kinds of result than this gives their number.
const MOST_LETTERS: usize = 2;

pub fn build_name(build: Side) -> &'static str {
    match build {
        Side::Optimised => "optimised",
        Side::Debug => "-G",
    }
}

/// Such as "the optimised build on sm_80 under the random schedule with seed 3".
pub fn describe(survey: &Survey, config: Config) -> String {
    let target = &survey.targets[config.target];
    let (build, arch) = (build_name(target.build), target.setup.arch);
    match config.schedule {
        Schedule::Emulation => format!("the {build} build under emulation"),
        Schedule::Random => format!("the {build} build on {arch} with seed {}", config.seed),
        schedule => format!("the {build} build on {arch} under the {schedule} schedule"),
    }
}

pub fn listed(command: String) -> Block {
    Block::Listing(vec![vec![command]])
}

pub fn outcomes(explanation: &Explanation) -> Vec<Block> {
    let Explanation { survey, results, .. } = explanation;
    let count = survey.trials.len();
    let is_uniform = |grade| results.grades.iter().all(|&other| other == grade);
    let has_bug = !explanation.problems.serious.is_empty();
    if is_uniform(Grade::Right) || is_uniform(Grade::Like(0)) {
        let hiding =
            if is_uniform(Grade::Right) { ", the right ones, but only by luck" } else { "" };
        let text = format!("All {count} give the same outputs{hiding}.");
        return Vec::from_iter(has_bug.then_some(Block::Paragraph("Runs", text)));
    } else if is_uniform(Grade::Hangs) || is_uniform(Grade::Traps) {
        let end = if is_uniform(Grade::Hangs) { "hang" } else { "trap" };
        return vec![Block::Paragraph("Runs", format!("All {count} {end}."))];
    }
    let mut text = match results.standard {
        Some(Standard::FixedKernel) => "Right is what the kernel gives with the fix below.",
        Some(Standard::UndisturbedRun) => {
            "Right is what it gives when each thread reads back only its own values."
        }
        None if has_bug => {
            "Those with one letter give the same outputs. Which is right cannot be told."
        }
        None if !results.grades.contains(&Grade::Like(1)) => {
            "Those that complete give the same outputs."
        }
        None => {
            "The outputs depend on the order of the threads. Runs with one letter give the same."
        }
    }
    .to_owned();
    let mut emulated = survey
        .trials
        .iter()
        .zip(&results.grades)
        .filter(|(t, _)| t.config.schedule == Schedule::Emulation)
        .peekable();
    if emulated.peek().is_some() && emulated.all(|(_, &grade)| grade == Grade::Right) {
        text += " Emulation hides the bug, since it runs one thread at a time.";
    }
    let table = [Block::Paragraph("Runs", text), table(explanation)];
    table.into_iter().chain(example(explanation)).collect()
}

fn table(Explanation { survey, results, .. }: &Explanation) -> Block {
    let header = SCHEDULES.map(|schedule| match schedule {
        Schedule::Random => format!("{SEEDS} random seeds"),
        _ => schedule.to_string(),
    });
    let mut rows = vec![["build", "machine"].map(String::from).into_iter().chain(header).collect()];
    let mut letters = IndexSet::new();
    for (index, target) in survey.targets.iter().enumerate() {
        let arch = target.setup.arch;
        let machine = format!("{arch}{}", if arch.is_lockstep() { " (lockstep)" } else { "" });
        let cells = SCHEDULES.map(|schedule| {
            let graded = survey.trials.iter().zip(&results.grades);
            let own =
                graded.filter(|(t, _)| (t.config.target, t.config.schedule) == (index, schedule));
            cell(&Vec::from_iter(own.map(|(_, &grade)| grade)), &mut letters)
        });
        rows.push(
            [build_name(target.build).to_owned(), machine].into_iter().chain(cells).collect(),
        );
    }
    Block::Table(rows)
}

/// `letters` are the kinds of result that have been given one so far.
fn cell(grades: &[Grade], letters: &mut IndexSet<usize>) -> String {
    let distinct: IndexSet<Grade> = grades.iter().copied().collect();
    let kinds = distinct.iter().filter(|grade| matches!(grade, Grade::Like(_))).count();
    let name = |&grade: &Grade| {
        let share = |name: &str| match grades.iter().filter(|&&other| other == grade).count() {
            all if all == grades.len() => name.to_owned(),
            some => format!("{name} in {some}"),
        };
        match grade {
            Grade::Right => (distinct.len() == 1).then(|| "right".to_owned()),
            Grade::Like(_) if kinds > MOST_LETTERS => Some(format!("{kinds} results")),
            Grade::Like(kind) => Some(char::from(b'A' + letters.insert_full(kind).0 as u8).into()),
            Grade::Wrong => Some(share("wrong")),
            Grade::Hangs => Some(share("hangs")),
            Grade::Traps => Some(share("traps")),
            Grade::Unfinished => Some(share("unfinished")),
        }
    };
    let names: IndexSet<String> = distinct.iter().filter_map(name).collect();
    if names.is_empty() { "-".to_owned() } else { Vec::from_iter(names).join(", ") }
}

/// Some outputs of one run beside the right ones, or else beside those of the first run.
fn example(Explanation { survey, results, .. }: &Explanation) -> Vec<Block> {
    let Some((trial, outputs)) = &results.example else { return Vec::new() };
    let run = describe(survey, survey.trials[*trial].config);
    let (against, names) = match results.standard {
        Some(_) => ("is wrong", ["wrong", "right"]),
        None => ("differs from the first run", ["this run", "first run"]),
    };
    let Some(buffer) = outputs.buffers.iter().rev().find(|buffer| !buffer.is_slight) else {
        return vec![
            Block::Paragraph("", format!("In {run}, printf's text {against}.")),
            lines(outputs, names),
        ];
    };
    let text = format!(
        "In {run}, `{}` {against} in {} of {}{}.",
        buffer.name,
        indicatif::HumanCount(buffer.count as u64),
        phrases::amount(buffer.length as u64, "element"),
        if buffer.ty.is_float() { ", by too much to be rounding" } else { "" },
    );
    vec![Block::Paragraph("", text), values(buffer, names)]
}

fn values(buffer: &BufferDifference, names: [&str; 2]) -> Block {
    let shown =
        || buffer.examples.iter().take(MOST_VALUES / (1 + usize::from(buffer.ty.bytes() == 8)));
    let header =
        ["index".to_owned()].into_iter().chain(shown().map(|(index, _)| index.to_string()));
    let rows = Side::BOTH.into_iter().zip(names).map(|(side, name)| {
        let values =
            shown().map(|(_, bits)| phrases::value(Scalar { ty: buffer.ty, bits: bits[side] }));
        [name.to_owned()].into_iter().chain(values).collect()
    });
    Block::Listing([header.collect()].into_iter().chain(rows).collect())
}

fn lines(outputs: &Outputs, names: [&str; 2]) -> Block {
    let row = |(side, name): (Side, &str)| {
        let line = outputs.first_lines[side]
            .as_ref()
            .map_or("(no such line)", |line| line.text.trim_end());
        vec![name.to_owned(), line.to_owned()]
    };
    Block::Listing(Side::BOTH.into_iter().zip(names).map(row).collect())
}

pub fn basis(Explanation { survey, results, .. }: &Explanation) -> Vec<Block> {
    let module = |target: usize| {
        let name = &survey.targets[target].program.modules().first()?.source.name;
        Some(format!("`{}`", base_name(name)))
    };
    let machines: IndexSet<String> =
        survey.targets.iter().map(|t| t.setup.arch.to_string()).collect();
    let mut text = format!(
        "{} runs of {} by ptxray, on models of {}.",
        survey.trials.len(),
        phrases::list(&Vec::from_iter(survey.homes().filter_map(module))),
        phrases::list(&Vec::from_iter(machines)),
    );
    if results.grades.contains(&Grade::Unfinished) {
        text += " Some did not finish, at the limit on steps or at an instruction that cannot run.";
    }
    if survey.homes().count() == 1 {
        text += " With both an optimised and a `-G` build, it would compare them too.";
    }
    let guesses = &survey.targets[0].setup.guesses.list;
    if guesses.is_empty() {
        return vec![Block::Paragraph("Basis", text)];
    }
    let rows = guesses.iter().map(|guess| vec![guess.subject.to_string(), guess.value.clone()]);
    vec![
        Block::Paragraph("Basis", text + " All of it rests on these guesses:"),
        Block::Listing(rows.collect()),
    ]
}
