//! The verdict and its cause in words, and the order of the whole answer.

use std::collections::BTreeSet;

use super::{Block, fixes, observed, runs, sentence};
use crate::check::finding::{Detail, Finding, Kind, Site};
use crate::diff::{Cause, Side};
use crate::explain::fix::{Edge, Repair};
use crate::explain::observed::Bearing;
use crate::explain::{Explanation, Looping, Trial, Verdict, members, race_of};
use crate::files::base_name;
use crate::program::AccessKind;
use crate::ptx::Space;
use crate::report::diff::words;
use crate::report::quote::Quote;
use crate::report::wording::{self, phrases};
use crate::report::{Sources, why_withheld};
use crate::runner;

const MOST_PROBLEMS: usize = 4;
const MOST_SITES: usize = 3;
const LONGEST_QUOTE: usize = 100;

pub fn tell(explanation: &Explanation, sources: &Sources) -> Vec<Block> {
    let (problems, order) = (&explanation.problems.serious, order(explanation));
    let mut blocks = vec![Block::Paragraph("Verdict", verdict(explanation))];
    if let Some(&lead) = order.first() {
        blocks.push(sites(&problems[lead], sources));
        blocks.push(Block::Paragraph("Cause", cause(explanation, lead)));
        blocks.extend(explanation.looping.iter().flat_map(|found| looping(explanation, found)));
    }
    blocks.extend(runs::outcomes(explanation));
    blocks.extend(
        order.first().map(|&lead| Block::Paragraph("Fix", fixes::advice(explanation, lead))),
    );
    for &other in order.iter().take(MOST_PROBLEMS).skip(1) {
        let text = [
            summary(&problems[other]),
            reason(&problems[other]),
            fixes::advice(explanation, other),
        ];
        blocks.push(Block::Paragraph("Also", text.join(" ")));
    }
    if let Some(more) = order.len().checked_sub(MOST_PROBLEMS).filter(|&more| more > 0) {
        let amount = phrases::amount(more as u64, "more problem");
        blocks.push(Block::Paragraph("", format!("`--format json` lists {amount}.")));
    }
    blocks.extend(elsewhere(explanation));
    blocks.extend(explanation.observed.iter().flat_map(|seen| observed::tell(explanation, seen)));
    blocks.extend(runs::basis(explanation));
    let withheld = sources.withheld().into_iter();
    blocks.extend(withheld.map(|path| Block::Paragraph("", why_withheld(&path) + ".")));
    blocks
}

/// The problems, with those first that the observed output is computed from.
fn order(explanation: &Explanation) -> Vec<usize> {
    let mut order: Vec<usize> = (0..explanation.problems.serious.len()).collect();
    if let Some(seen) = &explanation.observed {
        order.sort_by_key(|&problem| seen.bearings[problem] != Bearing::Direct);
    }
    order
}

pub fn verdict(explanation: &Explanation) -> String {
    if let Some(&lead) = order(explanation).first() {
        return format!("The kernel has a bug. {}", summary(&explanation.problems.serious[lead]));
    }
    let comparison = explanation.comparison.as_ref();
    let difference = comparison.filter(|found| !matches!(found.cause, Cause::None));
    match (explanation.verdict(), difference.map(words::cause)) {
        (Verdict::Rounding, Some(cause)) => format!("Rounding, and no bug. {cause}"),
        (Verdict::Rounding, None) => "Rounding, and no bug. The outputs differ only in their last \
            digits from one schedule to another, as they do when floats are added in another order."
            .to_owned(),
        (_, Some(cause)) => format!("No bug was found, but the builds' outputs differ. {cause}"),
        (_, None) if explanation.survey.targets[0].setup.guesses.has_arguments() => {
            "The code is correct on this guessed launch: no run found a race or any other fault. A \
            guess has round sizes and roomy buffers, which hide bugs at a ragged edge or a buffer's \
            end, so try your own too, as with `--arg NAME=70`."
                .to_owned()
        }
        (_, None) => {
            "The code is correct on this launch: no run found a race or any other fault.".to_owned()
        }
    }
}

/// `line 9 of k.cu`, or `lines 5, 7-10 of k.cu`.
pub fn lines_of(problem: &Finding) -> String {
    let sites =
        || members(problem).filter(|one| one.kind == problem.kind).flat_map(|one| &one.sites);
    let Some((file, _)) = sites().next().map(Site::line) else { return "no line".to_owned() };
    let numbers: BTreeSet<u32> =
        sites().map(Site::line).filter(|at| at.0 == file).map(|at| at.1).collect();
    format!("{} of {}", phrases::numbered("line", numbers), base_name(file))
}

fn summary(problem: &Finding) -> String {
    sentence(&format!("{} ({})", wording::explain(problem).headline, lines_of(problem)))
}

fn sites(problem: &Finding, sources: &Sources) -> Block {
    let row = |(site, label): (&Site, String)| {
        let (place, code) = match Quote::of(&site.place, sources) {
            Quote::Source { file, marked } => {
                let number = file.text[..marked.start].matches('\n').count() + 1;
                let name = file.path.file_name().unwrap_or_default().to_string_lossy();
                (format!("{name}:{number}"), file.text[marked].to_owned())
            }
            Quote::Ptx { text, .. } => {
                (format!("{}:{}", base_name(site.line().0), site.line().1), text)
            }
        };
        let cut = code.chars().nth(LONGEST_QUOTE).map(|_| "...");
        vec![
            place,
            code.chars().take(LONGEST_QUOTE).chain(cut.unwrap_or("").chars()).collect(),
            label,
        ]
    };
    let labelled = problem.sites.iter().zip(wording::explain(problem).labels);
    Block::Listing(labelled.take(MOST_SITES).map(row).collect())
}

fn reason(problem: &Finding) -> String {
    let fault = match (problem.kind, problem.space, &problem.detail) {
        (Kind::OutOfBounds, Some(Space::Shared), Detail::Misaccess(bad))
            if bad.neighbour.is_none() =>
        {
            " Hardware may also fault there, as an H100 does beyond a block's shared memory."
        }
        (Kind::OutOfBounds, Some(Space::Global), _) => " Hardware may also fault there.",
        _ => "",
    };
    sentence(&wording::explain(problem).why) + fault
}

/// Which access comes too soon, as the place of the one barrier that mends them shows.
fn haste(problem: &Finding, repair: &Repair) -> Option<String> {
    let Repair::Checked { insertions, .. } = repair else { return None };
    let ([fix], [one, other]) = (&insertions[..], &problem.sites[..]) else { return None };
    let (read, store) = match race_of(problem)?.accesses.map(|(kind, _)| kind) {
        [AccessKind::Read, AccessKind::Write] => (one, other),
        [AccessKind::Write, AccessKind::Read] => (other, one),
        _ => return None,
    };
    let (line, element) = (&fix.place.line, phrases::element(problem.element.as_ref()?));
    let is_plain = |site: &Site| site.place.frames.len() == 1 && site.line().0 == line.file;
    let [reading, storing] = [read, store].map(|site| site.line().1);
    let above = line.number - u32::from(fix.place.edge == Edge::Before);
    let is_between = (reading.min(storing)..reading.max(storing)).contains(&above);
    let verb = if store.value.is_some_and(|value| value.bits == 0) { "clear" } else { "overwrite" };
    let text = if (reading < storing) == is_between {
        format!(
            "Line {storing} can {verb} {element} while other threads still read it on line {reading}."
        )
    } else {
        format!(
            "Line {reading} can read {element} before another thread has stored it on line {storing}."
        )
    };
    (is_plain(read) && is_plain(store) && reading != storing).then_some(text)
}

fn cause(explanation: &Explanation, index: usize) -> String {
    let problem = &explanation.problems.serious[index];
    let is_this = |cause: &Cause| match cause {
        Cause::Finding(blamed) => {
            (blamed.kind, blamed.variable()) == (problem.kind, problem.variable())
        }
        _ => false,
    };
    let survey = explanation.comparison.as_ref().filter(|c| is_this(&c.cause)).map(|c| &c.survey);
    let optimisation =
        survey.and_then(|survey| words::optimisation(survey, survey.parting.as_ref()?));
    let haste = haste(problem, &explanation.repairs.each[index]);
    let sentences = haste.into_iter().chain([reason(problem)]).chain(optimisation);
    sentences.chain(only_in_debug(explanation, problem)).collect::<Vec<_>>().join(" ")
}

/// Since `run` and `exec`, on their usual build, would then seem to contradict the answer.
fn only_in_debug(Explanation { survey, .. }: &Explanation, problem: &Finding) -> Option<String> {
    let trials = survey.trials_of(survey.home(Side::Optimised)?);
    let is_missed = |trial: &Trial| {
        let findings = runner::flatten(&trial.outcome.findings);
        trial.outcome.status.is_ok() && findings.iter().all(|(one, _)| one.kind != problem.kind)
    };
    trials.into_iter().all(is_missed).then(|| "Only the `-G` build shows it.".to_owned())
}

fn looping(explanation: &Explanation, looping: &Looping) -> Vec<Block> {
    let Looping { config, line, warps: [(one, count), (other, other_count)], undisturbed_count } =
        *looping;
    let text = format!(
        "Warps then loop differently on data that others are changing. With seed {}, warp {one} \
         stores on line {line} {} and warp {other} {}; undisturbed, each does so {}.",
        config.seed,
        phrases::amount(count, "time"),
        phrases::amount(other_count, "time"),
        phrases::amount(undisturbed_count, "time"),
    );
    let command = explanation.survey.command(config, &[]);
    [Block::Paragraph("", text)].into_iter().chain(command.map(runs::listed)).collect()
}

fn elsewhere(explanation: &Explanation) -> Option<Block> {
    let problem = explanation.problems.elsewhere.first()?;
    let arch = explanation.survey.targets.iter().find(|target| !target.is_home)?.setup.arch;
    let text = format!("On {arch} it would go wrong. {} {}", summary(problem), reason(problem));
    Some(Block::Paragraph("Other GPUs", text))
}
