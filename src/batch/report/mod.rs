//! The reports of a batch. Each is written a row at a time, however many there are.

pub mod json;
pub mod junit;
pub mod sarif;
pub mod table;

use std::io::{self, Write};

use indexmap::IndexSet;
use serde::Serialize;

use crate::batch::row::{Ending, Row};

/// What is wrong with a row, in one line. Empty where nothing is.
fn gist(row: &Row) -> String {
    let causes = row.serious().filter(|finding| finding.consequence_of.is_none());
    let new = row.serious().filter(|finding| !finding.known);
    let has_known = row.findings.iter().any(|finding| finding.known);
    let shown = causes.filter(|_| !has_known).chain(new.filter(|_| has_known));
    let mut kinds: IndexSet<&str> = shown.map(|finding| finding.kind.name()).collect();
    if kinds.is_empty() {
        kinds.extend(row.serious().map(|finding| finding.kind.name()));
    }
    let ending = match (&row.error, row.status) {
        (Some(error), _) => Some(error.message.as_str()),
        (None, Ending::Limit) => Some("it reached its limit of steps"),
        (None, Ending::Deadlock | Ending::Trapped) if kinds.is_empty() => Some(row.status.name()),
        _ => None,
    };
    Vec::from_iter(kinds.into_iter().chain(ending)).join(", ")
}

/// What `run` would say of the row's error and its new findings.
fn details(row: &Row) -> String {
    let is_shown = |at: usize| !row.findings.get(at).is_none_or(|finding| finding.known);
    let findings = row.findings.iter().filter(|finding| !finding.known);
    // A cause's report lists its consequences.
    let findings = findings.filter(|finding| !finding.consequence_of.is_some_and(is_shown));
    let reports =
        findings.map(|finding| &finding.report).chain(row.error.iter().map(|e| &e.report));
    let mut text: String = reports.flat_map(|report| [report, "\n"]).collect();
    text.extend(row.notes.iter().map(|note| format!("note: {note}\n")));
    text.extend(row.bundle.iter().map(|path| format!("note: wrote the bundle `{path}`\n")));
    crate::escape::visible(&text).into_owned()
}

/// The items of a JSON array, one to a line.
struct Items<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
}

impl<'a> Items<'a> {
    fn new(out: &'a mut dyn Write) -> Self {
        Self { out, separator: "\n" }
    }

    fn add(&mut self, item: &impl Serialize) -> io::Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, "{separator}{}", serde_json::to_string(item)?)
    }
}
