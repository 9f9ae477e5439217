//! The judgement of the observed output in words.

use super::{Block, runs, story};
use crate::check::finding::Finding;
use crate::explain::observed::{Bearing, Contradiction, Judgement, Likeness, Overtaking, Ruling};
use crate::explain::{Config, Explanation};
use crate::report::wording::{self, phrases};
use crate::trace::print_order::Reason;

const MOST_LINES: usize = 2;

pub fn tell(explanation: &Explanation, seen: &Judgement) -> Vec<Block> {
    let command = |config| self::command(explanation, seen, config).map(runs::listed);
    let mut blocks = vec![Block::Paragraph("Observed", ruling(explanation, seen))];
    blocks.extend(seen.ruling.contradiction().map(|proof| evidence(explanation, proof)));
    blocks.extend(seen.reproduced_by.first().copied().and_then(command));
    let bearings = bearings(explanation, seen);
    blocks.extend((!bearings.is_empty()).then_some(Block::Paragraph("", bearings)));
    if let Some((config, likeness)) = seen.fault {
        blocks.push(Block::Paragraph("Hypothesis", hypothesis(seen, likeness)));
        blocks.extend(command(config));
    }
    blocks
}

/// One that shows the buffers that the user saw.
pub fn command(explanation: &Explanation, seen: &Judgement, config: Config) -> Option<String> {
    let prints = seen.buffers.iter().flat_map(|(name, _)| match name.starts_with('-') {
        true => vec![format!("--print={name}")],
        false => vec!["--print".to_owned(), name.clone()],
    });
    let more = prints.chain(config.has_fault.then(|| "--no-check".to_owned()));
    explanation.survey.command(config, &Vec::from_iter(more))
}

fn contents(seen: &Judgement) -> String {
    let lines =
        (seen.printf_lines > 0).then(|| phrases::amount(seen.printf_lines as u64, "printf line"));
    let values = (seen.buffers.iter())
        .map(|(name, count)| format!("{} of `{name}`", phrases::amount(*count as u64, "value")));
    let ignored = match seen.ignored_lines {
        0 => String::new(),
        count => format!(", passing over {}", phrases::amount(count as u64, "other line")),
    };
    format!("Read {}{ignored}.", phrases::list(&Vec::from_iter(lines.into_iter().chain(values))))
}

pub fn ruling(explanation: &Explanation, seen: &Judgement) -> String {
    let survey = &explanation.survey;
    let run = seen.reproduced_by.first().map(|&config| runs::describe(survey, config));
    let run = run.unwrap_or_default();
    let ruling = match &seen.ruling {
        Ruling::Unrecognised => {
            return "Undecided: nothing in the file looks like this kernel's printf lines or like \
                    the values of a buffer that it writes."
                .to_owned();
        }
        Ruling::Reproduced => format!(
            "A correct machine can give this: it is reproduced by {} of the {} runs, such as {run}.",
            seen.reproduced_by.len(),
            survey.trials.len(),
        ),
        Ruling::ReproducedInOtherOrder => format!(
            "A correct machine can give this: {run} prints the same lines, and their order differs \
             only where nothing orders them."
        ),
        Ruling::Impossible(proof) => format!("No correct machine gives this: {}.", why(proof)),
        Ruling::ImpossibleAsGuessed(proof) => format!(
            "Undecided, since the launch is a guess. With this one no correct machine gives it: {}.",
            why(proof)
        ),
        Ruling::Undecided if !survey.targets[0].setup.guesses.is_empty() => {
            "Undecided: no run reproduces it, but the launch and its data are guesses.".to_owned()
        }
        Ruling::Undecided => {
            "Undecided: no run reproduces it, and nothing shows that no other schedule or rounding could.".to_owned()
        }
    };
    format!("{} {ruling}", contents(seen))
}

fn why(proof: &Contradiction) -> &'static str {
    match proof {
        Contradiction::Order(Overtaking { reason, .. }) => match reason {
            Reason::SameThread => "one thread prints these two lines, in the other order",
            Reason::EarlierLaunch => {
                "the first of these lines is from a later launch than the second"
            }
            _ => "the first of these lines follows a barrier that the second comes before",
        },
        Contradiction::Text(_) => {
            "the text of these lines is the same in every run, and no racing or undefined value can reach it"
        }
        Contradiction::Value { .. } => {
            "this element is the same in every run, and no racing or undefined value can reach it"
        }
    }
}

fn evidence(explanation: &Explanation, proof: &Contradiction) -> Block {
    let row = |name: &str, text: &str| vec![name.to_owned(), text.to_owned()];
    Block::Listing(match proof {
        Contradiction::Order(Overtaking { early, overtaken, .. }) => {
            vec![row("seen first", &early.text), row("seen later", &overtaken.text)]
        }
        Contradiction::Text(lines) => (lines.iter().take(MOST_LINES))
            .flat_map(|(seen, always)| [row("seen", &seen.text), row("always", &always.text)])
            .collect(),
        Contradiction::Value { buffer, mismatch } => {
            let name = &explanation.survey.targets[0].setup.buffers[*buffer].name;
            let element = |value| format!("{name}[{}] = {value}", mismatch.index);
            vec![row("seen", &element(&mismatch.seen)), row("always", &element(&mismatch.computed))]
        }
    })
}

fn bearings(explanation: &Explanation, seen: &Judgement) -> String {
    if matches!(seen.ruling, Ruling::Unrecognised) {
        return String::new();
    }
    let sentence = |(problem, bearing): (&Finding, &Bearing)| {
        let variable = problem.variable().map_or_else(String::new, |name| format!(" on `{name}`"));
        let verb = match bearing {
            Bearing::Direct => "reaches this output",
            Bearing::Possible => "may bear on this output",
            Bearing::Unrelated => "is not the reason for this output",
        };
        format!(
            "The {} finding{variable} ({}) {verb}.",
            problem.kind.name(),
            story::lines_of(problem)
        )
    };
    let problems = explanation.problems.serious.iter().zip(&seen.bearings);
    problems.map(sentence).collect::<Vec<_>>().join(" ")
}

pub fn hypothesis(seen: &Judgement, likeness: Likeness) -> String {
    let what = match (likeness, seen.ruling.contradiction()) {
        (Likeness::Exact, _) => "just this output",
        (Likeness::SameKind, Some(Contradiction::Text(_))) => "such a number, in other lines",
        (Likeness::SameKind, _) => "that kind of order",
        (_, Some(Contradiction::Order(_))) => "that kind of order, with these very lines",
        (Likeness::SameSymptom, _) => "such lines",
    };
    format!(
        "The reconvergence fault gives {what}. {}",
        super::sentence(wording::RECONVERGENCE_FAULT)
    )
}
