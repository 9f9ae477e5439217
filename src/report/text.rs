//! Reports for people, laid out as a compiler's are. The text is styled; `anstream` strips that.

use annotate_snippets::{AnnotationKind, Group, Level, Message, Renderer, Snippet};

use super::quote::{Quote, own_frames};
use super::wording::{self, phrases};
use super::{escape, wrapping};
use crate::arch::Arch;
use crate::check::finding::{Finding, Kind, Scalar, Severity, Site};
use crate::check::host::HostCall;
use crate::error::Error;
use crate::files::base_name;
use crate::launch::Guesses;
use crate::launch::npy::Array;
use crate::machine::Status;
use crate::program::{Frame, names};
use crate::runner::{self, Job, Outcome};
use crate::schedule::{Schedule, timed};
use crate::sources::{self, Lookup, Sources};

/// Prose is wrapped so that it ends near column 100 behind its gutter.
const PROSE_WIDTH: usize = 88;
const MOST_FRAMES: usize = 8;
const MOST_CONSEQUENCES: usize = 4;
const EXCESS: &str = "this happens at more places than a report lists, and the rest are only \
                      counted; mend these and run again to see them";

pub fn error(error: &Error) -> String {
    let mut group =
        Group::with_title(Level::ERROR.primary_title(escape::one_line(error.message())));
    if let Some(excerpt) = error.excerpt() {
        // A stand-in may be longer than its character, so the mark is measured again.
        let shown = |end| escape::one_line(&excerpt.text[..end]).len();
        let marked = shown(excerpt.marked.start)..shown(excerpt.marked.end);
        let snippet = Snippet::source(escape::one_line(&excerpt.text))
            .path(escape::one_line(&excerpt.file))
            .line_start(excerpt.line as usize);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked)));
    }
    render(group.elements(error.help().iter().map(|help| prose(Level::HELP, help))))
}

/// A remark that stands alone.
pub fn note(text: &str) -> String {
    render(Group::with_title(Level::NOTE.secondary_title(escape::one_line(text))))
}

/// What the user did not say and should know: a launch file that was found, repairs and guesses.
pub fn preamble(job: &Job) -> String {
    let found = job.found_launch_file.iter();
    let found = found.map(|file| format!("using the launch file `{}`", file.display()));
    found.chain(job.notes.iter().cloned()).map(|text| note(&text)).collect::<String>()
        + &guesses(&job.plan.guesses)
}

/// A table of what was guessed and why. Empty where nothing was.
pub fn guesses(guesses: &Guesses) -> String {
    let Some(last) = guesses.list.last() else { return String::new() };
    let settings: Vec<String> = (guesses.list.iter())
        .map(|guess| match last.launch {
            0 => format!("{} = {}", guess.subject, guess.value),
            _ => format!("launch {}: {} = {}", guess.launch + 1, guess.subject, guess.value),
        })
        .collect();
    let width = settings.iter().map(String::len).max().unwrap_or(0);
    let rows = settings.iter().zip(&guesses.list).map(|(setting, guess)| {
        format!("  {}\n", escape::one_line(&format!("{setting:width$}  {}", guess.reason)))
    });
    let heading =
        note("guessed what the launch leaves out; `ptxray init` writes it to a file to correct");
    [heading]
        .into_iter()
        .chain(rows)
        .chain(guesses.doubts.iter().map(|doubt| note(doubt)))
        .collect::<String>()
        + "\n"
}

pub fn finding(finding: &Finding, sources: &Sources) -> String {
    let mut words = wording::explain(finding);
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(escape::one_line(&words.headline)).id(finding.kind.name());
    let mut quotes: Vec<Quote> =
        finding.sites.iter().map(|s| Quote::of(&s.place, sources)).collect();

    let mut notes = vec![prose(Level::NOTE, &words.why)];
    for (call, label) in finding.calls.iter().zip(wording::call_labels(finding)) {
        match call.frame.as_ref().and_then(|frame| Quote::of_call(frame, sources)) {
            Some(quote) => {
                words.labels.resize(quotes.len(), String::new());
                words.labels.push(label);
                quotes.push(quote);
            }
            None if call.frame.is_none() && call.function.is_none() => {}
            None => notes.push(prose(Level::NOTE, &format!("{} {label}", caller(call)))),
        }
    }
    notes.extend(call_stacks(finding).map(|stack| Level::NOTE.message(stack)));
    notes.extend(occurrence(finding).map(|text| prose(Level::NOTE, &text)));
    notes.extend(finding.inferred.then(|| prose(Level::NOTE, inference(finding))));
    notes.extend(has_excess(finding).then(|| prose(Level::NOTE, EXCESS)));
    notes.extend(consequences(finding).map(|list| Level::NOTE.message(list)));
    let lacks_line = |call: &HostCall| call.frame.is_none() && call.function.is_some();
    let host_hint = (finding.severity > Severity::Note && finding.calls.iter().any(lacks_line))
        .then(|| "build with `-g` to see the lines of the host's calls".to_owned());
    let hints = source_hints(&finding.sites, &quotes, sources).into_iter().chain(host_hint);
    let help = words.help.iter().cloned().chain(hints);
    notes.extend(help.map(|help| prose(Level::HELP, &help)));
    render(title.elements(snippets(&quotes, &words.labels)).elements(notes))
}

/// The closing line. `setting` says how the run was made, such as `sm_80, fast schedule`.
pub fn summary(outcome: &Outcome, checked: bool, setting: &str) -> String {
    let found = counts(&outcome.findings, checked);
    let end = match outcome.status {
        Ok(Status::Completed) => "completed",
        Ok(Status::Deadlock) => "ended in a deadlock",
        Ok(Status::Trapped) => "trapped",
        Ok(Status::Limit) => "reached its limit before it finished",
        Err(_) => "stopped before it finished",
    };
    let is_clean = outcome.verdict() == runner::Verdict::Clean;
    result(&format!("{found}; the run {end} ({setting})"), is_clean)
}

/// `sm_80, fast schedule`, with the seed where one was given.
pub fn setting(arch: Arch, options: &runner::Options) -> String {
    let runner::Options { schedule, seed, reconvergence_fault, .. } = *options;
    let fault =
        if reconvergence_fault { ", with the hypothetical reconvergence fault" } else { "" };
    let seed = if seed == 0 { String::new() } else { format!(", seed {seed}") };
    let is_estimate = schedule == Schedule::Timed && !timed::is_measured(arch);
    let caveat = if is_estimate { " with unmeasured timing" } else { "" };
    format!("{arch}{caveat}, {schedule} schedule{seed}{fault}")
}

pub(super) fn result(title: &str, is_clean: bool) -> String {
    let level = if is_clean { Level::NOTE } else { Level::ERROR };
    render(Group::with_title(level.with_name("result").primary_title(title)))
}

/// `1 error and 2 notes`, or that there are none.
pub(super) fn counts(findings: &[Finding], checked: bool) -> String {
    let count = |severity, noun| {
        let count = findings.iter().filter(|f| f.severity == severity).count();
        (count > 0).then(|| phrases::amount(count as u64, noun))
    };
    let kinds =
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")];
    let counts: Vec<String> = kinds.into_iter().filter_map(|(s, noun)| count(s, noun)).collect();
    match (checked, counts.is_empty()) {
        (false, true) => "nothing was checked".to_owned(),
        (true, true) => "no findings".to_owned(),
        (_, false) => phrases::list(&counts),
    }
}

/// `name = 1 2 3`, on one line for other programs to cut up.
pub fn buffer(name: &str, array: &Array) -> String {
    let mut line = format!("{} =", escape::one_line(name));
    for bits in array.elements() {
        let value = phrases::value(Scalar { ty: array.ty.ptx_type(), bits });
        line.push(' ');
        line.push_str(value.strip_suffix(".0").unwrap_or(&value));
    }
    line + "\n"
}

fn render(group: Group) -> String {
    Renderer::styled().render(&[group]) + "\n"
}

fn prose<'a>(level: Level<'a>, text: &str) -> Message<'a> {
    level.message(wrap(text, ""))
}

fn wrap(text: &str, hanging: &str) -> String {
    let options = wrapping(PROSE_WIDTH).subsequent_indent(hanging);
    textwrap::fill(&escape::visible(text), options)
}

/// One snippet for each file, with the first site's mark as the primary one.
fn snippets<'a>(
    quotes: &'a [Quote],
    labels: &[String],
) -> Vec<Snippet<'a, annotate_snippets::Annotation<'a>>> {
    let mark = |index: usize| {
        let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        kind.span(quotes[index].marked()).label(labels.get(index).map(|l| escape::one_line(l)))
    };
    let peers =
        |of: usize| (0..quotes.len()).filter(move |&i| quotes[i].shares_snippet_with(&quotes[of]));
    (0..quotes.len())
        .filter(|&index| peers(index).next() == Some(index))
        .map(|first| quotes[first].snippet().annotations(peers(first).map(mark)))
        .collect()
}

/// Only where the quoted line does not say it all. Threads with the same stack share one note.
fn call_stacks(finding: &Finding) -> impl Iterator<Item = String> {
    let mut stacks = indexmap::IndexMap::<String, indexmap::IndexSet<String>>::new();
    for site in &finding.sites {
        let frames = own_frames(&site.place);
        if frames.len() > 1 {
            stacks.entry(stack_lines(&frames)).or_default().insert(phrases::thread(finding, site));
        }
    }
    stacks.into_iter().map(|(lines, threads)| {
        format!("calls of {}, innermost first:{lines}", phrases::list(&Vec::from_iter(threads)))
    })
}

fn stack_lines(frames: &[&Frame]) -> String {
    let describe = |frame: &&Frame| match &frame.function {
        Some(function) => format!("`{function}` at {}", file_and_line(frame)),
        None => file_and_line(frame),
    };
    let mut lines: Vec<String> = frames.iter().map(describe).collect();
    if lines.len() > MOST_FRAMES {
        let hidden = MOST_FRAMES - 3..lines.len() - 2;
        lines.splice(hidden.clone(), [format!("... {} more", hidden.len())]);
    }
    lines.iter().flat_map(|line| ["\n  ".to_owned(), escape::one_line(line)]).collect()
}

fn file_and_line(frame: &Frame) -> String {
    format!("{}:{}", base_name(&frame.file), frame.line)
}

fn caller(call: &HostCall) -> String {
    match (&call.frame, &call.function) {
        (Some(frame), _) => format!("`{}` at {}", call.name, file_and_line(frame)),
        (None, Some(function)) => format!("`{}` in `{function}`", call.name),
        (None, None) => format!("`{}`", call.name),
    }
}

fn occurrence(finding: &Finding) -> Option<String> {
    if finding.kernel.is_empty() {
        let is_repeated = finding.count > 1 && finding.kind != Kind::Leak;
        return is_repeated.then(|| format!("seen {}", phrases::amount(finding.count, "time")));
    }
    let kernel = names::plain_name(&finding.kernel);
    let launch = match finding.launch {
        0 => String::new(),
        index => format!(" (launch {})", index + 1),
    };
    Some(match finding.count {
        _ if finding.kind == Kind::WrongResult => format!("checked after `{kernel}`{launch}"),
        ..=1 => format!("seen once, in `{kernel}`{launch}"),
        count => format!("seen {} in `{kernel}`{launch}", phrases::amount(count, "time")),
    })
}

fn inference(finding: &Finding) -> &'static str {
    match (finding.severity, finding.kind) {
        (Severity::Note, Kind::OutOfBounds | Kind::Assertion) => {
            "inferred: the guessed arguments are the likely cause, so this is only a note"
        }
        _ => "inferred: this rests on the guessed launch",
    }
}

fn has_excess(finding: &Finding) -> bool {
    finding.stands_for_more || finding.consequences.iter().any(has_excess)
}

fn consequences(cause: &Finding) -> Option<String> {
    let effects = runner::flatten(&cause.consequences);
    let describe = |(effect, _): &(&Finding, _)| {
        let places: indexmap::IndexSet<String> = effect.sites.iter().map(short_place).collect();
        let places = phrases::list(&Vec::from_iter(places));
        let headline = wording::explain(effect).headline;
        wrap(&format!("- {} at {places}: {headline}", effect.kind.name()), "  ")
    };
    let mut lines: Vec<String> = effects.iter().take(MOST_CONSEQUENCES).map(describe).collect();
    if effects.len() > lines.len() {
        lines.push(format!(
            "- and {} more, which `--format json` lists",
            effects.len() - lines.len()
        ));
    }
    (!lines.is_empty()).then(|| format!("mending this is likely to remove:\n{}", lines.join("\n")))
}

fn short_place(site: &Site) -> String {
    match own_frames(&site.place).first() {
        Some(frame) => file_and_line(frame),
        None => format!("PTX line {}", site.place.ptx_line),
    }
}

/// How to see the source lines that could not be quoted.
fn source_hints(sites: &[Site], quotes: &[Quote], sources: &Sources) -> Vec<String> {
    let (mut missing, mut hints) = (indexmap::IndexSet::new(), indexmap::IndexSet::new());
    for (Site { place, .. }, quote) in sites.iter().zip(quotes) {
        let frame = own_frames(place).first().copied();
        let lookup = frame.map(|frame| sources.look_up(&place.home, &frame.file, &place.claims()));
        match (frame, lookup, quote) {
            (_, Some(Lookup::Withheld(path)), _) => hints.insert(sources::why_withheld(&path)),
            (Some(frame), _, _) if frame.is_supplied() => false,
            (Some(frame), _, Quote::Ptx { .. }) => {
                missing.insert(format!("{}:{}", frame.file, frame.line))
            }
            (None, _, _) => hints.insert("build with `-lineinfo` to see source lines".to_owned()),
            (_, _, Quote::Source { .. }) => false,
        };
    }
    if !missing.is_empty() {
        let missing = phrases::list(&Vec::from_iter(missing));
        hints.insert(format!(
            "this is {missing}; to see the source, name its folder with `--source-dir`"
        ));
    }
    Vec::from_iter(hints)
}

/// A note for each source that was found and has been left out of all that `sources` served.
pub fn withheld(sources: &Sources) -> String {
    sources.withheld().iter().map(|path| note(&sources::why_withheld(path))).collect()
}
