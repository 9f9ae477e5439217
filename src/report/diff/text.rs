//! The whole comparison for people. The text is styled; `anstream` strips that.

use annotate_snippets::renderer::Style;

use super::table::table;
use super::words;
use crate::check::finding::{Finding, Scalar};
use crate::diff::{BufferDifference, Cause, Comparison, Outputs, Side, Sides, Survey};
use crate::machine::Printed;
use crate::report::wording::phrases;
use crate::report::{Sources, escape, json, wrapping};
use crate::runner;
use crate::trace::explore::Printing;

const WIDTH: usize = 100;
const MOST_PATTERNS: usize = 2;
const MOST_ITEMS: usize = 8;
const BOLD: Style = Style::new().bold();

/// `setting` says how the runs were made, such as `sm_80, fast schedule`.
pub fn text(comparison: &Comparison, sources: &Sources, setting: &str) -> String {
    let Comparison { modules, outputs, survey, cause, .. } = comparison;
    let others = comparison.findings().into_iter().filter(|&finding| match cause {
        Cause::Finding(blamed) => **blamed != *finding,
        _ => true,
    });
    let optimised = runner::flatten(&comparison.outcomes.optimised.findings);
    let item = |finding: &Finding| match optimised.iter().any(|(own, _)| own.kind == finding.kind) {
        true => words::finding(finding),
        false => format!("in the debug build only: {}", words::finding(finding)),
    };
    let others: Vec<String> = others.map(item).collect();
    let story = words::story(comparison).join(" ");
    let sections = [
        two_lines("", modules.as_ref().map(|name| escape::one_line(name))),
        changes(survey),
        patterns(survey, outputs.differ(), sources),
        differences(comparison),
        section("Also found; `ptxray run` reports each in full", &items(others)),
        section(
            &format!("Cause: {} ({setting})", cause.name()),
            &(prose(&story) + &prose(words::ONLY_PTX)),
        ),
        crate::report::text::withheld(sources),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Empty where the body is.
fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{BOLD}{title}{BOLD:#}\n{body}") }
}

fn wrap(text: &str, hanging: &str) -> String {
    let options = wrapping(WIDTH).initial_indent("  ").subsequent_indent(hanging);
    textwrap::fill(&escape::one_line(text), options) + "\n"
}

fn prose(text: &str) -> String {
    wrap(text, "  ")
}

fn items(mut items: Vec<String>) -> String {
    if items.len() > MOST_ITEMS {
        let rest = items.split_off(MOST_ITEMS - 1).len();
        items.push(format!("and {rest} more, which `--format json` lists"));
    }
    items.iter().map(|item| wrap(item, "    ")).collect()
}

fn two_lines(indent: &str, texts: Sides<String>) -> String {
    Side::BOTH.map(|side| format!("{indent}{side:9}  {}\n", texts[side])).concat()
}

fn changes(survey: &Survey) -> String {
    let list = match words::changes(survey) {
        none if none.is_empty() => {
            prose("Nothing: the threads make the same accesses in the same order.")
        }
        changes => items(changes),
    };
    let coverage = words::coverage(survey).map(|text| prose(&text)).unwrap_or_default();
    section("What the optimiser changed in shared and global accesses", &(list + &coverage))
}

fn patterns(survey: &Survey, shows_values: bool, sources: &Sources) -> String {
    if !shows_values && survey.changes.is_empty() {
        return String::new();
    }
    let most = if shows_values { MOST_PATTERNS } else { 1 };
    let (shown, rest) = survey.patterns.split_at(survey.patterns.len().min(most));
    let mut tables: Vec<String> = (shown.iter())
        .map(|pattern| {
            let example = words::thread(pattern.example.thread);
            let title = match &pattern.threads[..] {
                [_] => format!("In {example}"),
                threads => format!("In {}, shown for {example}", words::threads(threads)),
            };
            section(&title, &table(&pattern.example, shows_values, sources))
        })
        .collect();
    if !rest.is_empty() {
        let threads = rest.iter().map(|pattern| pattern.threads.len() as u64).sum();
        tables.push(prose(&format!(
            "Not shown: {} in {}.",
            phrases::amount(rest.len() as u64, "other pattern"),
            phrases::amount(threads, "thread")
        )));
    }
    tables.join("\n")
}

fn differences(Comparison { outputs, outcomes, .. }: &Comparison) -> String {
    let mut body: String = outputs.buffers.iter().map(buffer).collect();
    body += &printing(outputs);
    if outputs.status.differ() {
        let endings = outcomes.as_ref().map(|outcome| json::status(&outcome.status).to_owned());
        body += &(prose("the runs end differently") + &two_lines("    ", endings));
    }
    section("Outputs", &body)
}

fn buffer(buffer: &BufferDifference) -> String {
    let mut rows = [
        format!("{:9}", "element"),
        format!("{:9}", Side::Optimised),
        format!("{:9}", Side::Debug),
    ];
    for (index, bits) in &buffer.examples {
        let values = bits.map(|bits| phrases::value(Scalar { ty: buffer.ty, bits }));
        let cells = [index.to_string(), values.optimised, values.debug];
        let width = cells.iter().map(String::len).fold(0, usize::max);
        if rows[0].len() + width + 6 > WIDTH {
            break;
        }
        rows.iter_mut().zip(cells).for_each(|(row, cell)| *row += &format!("  {cell:>width$}"));
    }
    prose(&words::buffer(buffer)) + &rows.map(|row| format!("    {row}\n")).concat()
}

fn printing(outputs: &Outputs) -> String {
    let heading = match outputs.printing {
        Printing::Same => return String::new(),
        Printing::OtherOrder => "printf gives the same lines in another order, first here",
        Printing::OtherText => "printf gives other text; the first line that only one build prints",
    };
    let describe = |line: &Option<Printed>| match line {
        Some(Printed { text, block, thread, .. }) => {
            format!("block {block} thread {thread}: {}", escape::one_line(text.trim_end()))
        }
        None => "(none)".to_owned(),
    };
    prose(heading) + &two_lines("    ", outputs.first_lines.as_ref().map(describe))
}
