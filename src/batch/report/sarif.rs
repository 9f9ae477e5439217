//! SARIF 2.1.0: a result for each finding, and a notification for each row that could not run.

use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Items, gist};
use crate::batch::Results;
use crate::batch::row::{Location, Row, RowFinding, Standing};
use crate::check::finding::{Kind, Severity};
use crate::program::names;
use crate::report::escape;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let rules = Vec::from_iter(Kind::value_variants().iter().map(|&kind| rule(kind)));
    let driver = json!({ "name": "ptxray", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    write!(out, r#"{{"$schema":"{SCHEMA}","version":"2.1.0","#)?;
    write!(out, r#""runs":[{{"tool":{{"driver":{driver}}},"results":["#)?;
    let mut items = Items::new(out);
    for row in results.rows() {
        let row = row?;
        let mut bugs = row.findings.iter().filter(|finding| finding.kind != Kind::Limit);
        bugs.try_for_each(|finding| items.add(&result(&row, finding)))?;
    }
    let is_whole = results.header.complete && results.summary().unchecked == 0;
    write!(out, "\n],\"invocations\":[{{\"executionSuccessful\":{is_whole},")?;
    write!(out, r#""toolExecutionNotifications":["#)?;
    let mut items = Items::new(out);
    for row in results.rows() {
        notification(&row?).iter().try_for_each(|notification| items.add(notification))?;
    }
    if !results.header.complete {
        items.add(&json!({ "level": "error", "message": message("not every kernel ran") }))?;
    }
    writeln!(out, "\n]}}]}}]}}")
}

fn rule(kind: Kind) -> Value {
    let words = kind.name().replace('-', " ");
    json!({ "id": kind.name(), "shortDescription": { "text": format!("CUDA kernel: {words}") } })
}

fn result(row: &Row, finding: &RowFinding) -> Value {
    let level = match finding.severity {
        Severity::Note => "note",
        Severity::Error if !finding.inferred || row.result == Standing::Failed => "error",
        _ => "warning",
    };
    let guessed = finding.inferred.then(|| "this rests on a guessed launch".to_owned());
    let lines =
        [&finding.message, &finding.cause].into_iter().chain(&guessed).chain(&finding.advice);
    let text = Vec::from_iter(lines.map(String::as_str)).join("\n");
    let mut places = finding.locations.iter().map(site);
    let launch_file = || place(row.launch_file.as_ref().unwrap_or(&row.module), None);
    let mut first = places.next().unwrap_or_else(launch_file);
    first["logicalLocations"] = json!([{
        "kind": "function",
        "name": names::plain_name(&finding.kernel),
        "decoratedName": finding.kernel,
    }]);
    // The schema wants them distinct, and two threads may be at one place.
    let numbered = |(id, mut place): (usize, Value)| {
        place["id"] = id.into();
        place
    };
    json!({
        "ruleId": finding.kind.name(),
        "level": level,
        "message": message(&text),
        "locations": [first],
        "relatedLocations": Vec::from_iter(places.enumerate().map(numbered)),
        "partialFingerprints": { "ptxray/v1": finding.fingerprint },
        "baselineState": if finding.known { "unchanged" } else { "new" },
        "properties": { "module": row.module, "inferred": finding.inferred },
    })
}

/// For an ending that no finding tells of.
fn notification(row: &Row) -> Option<Value> {
    row.has_wrong_ending().then(|| {
        let error = row.error.as_ref();
        let file = error.and_then(|error| error.file.as_ref()).unwrap_or(&row.module);
        let subject = if row.kernel.is_some() { row.kernel_name() } else { row.module.clone() };
        let is_error = matches!(row.result, Standing::Failed | Standing::Unchecked);
        json!({
            "level": if is_error { "error" } else { "warning" },
            "message": message(&format!("{subject}: {}", gist(row))),
            "locations": [place(file, error.and_then(|error| error.line))],
        })
    })
}

fn site(Location { file, line, label }: &Location) -> Value {
    let mut place = place(file, Some(*line));
    if let Some(label) = label {
        place["message"] = message(label);
    }
    place
}

fn place(file: &str, line: Option<u32>) -> Value {
    let mut place = json!({ "artifactLocation": { "uri": uri(file) } });
    if let Some(line @ 1..) = line {
        place["region"] = json!({ "startLine": line });
    }
    json!({ "physicalLocation": place })
}

/// In a message, `{0}` would be a placeholder and `[a](b)` a link.
fn message(text: &str) -> Value {
    json!({ "text": escape::visible(text).replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

/// From the working folder where the file is under it, since viewers start from a repository's root.
fn uri(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = Path::new(file).strip_prefix(&here).unwrap_or(Path::new(file));
    let path = path.strip_prefix(".").unwrap_or(path).to_string_lossy().replace('\\', "/");
    let encoded = utf8_percent_encode(&path, ESCAPED_IN_PATHS).to_string();
    match path.as_bytes() {
        [b'/', ..] => format!("file://{encoded}"),
        [drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("file:///{}", encoded.replacen("%3A", ":", 1))
        }
        _ => encoded,
    }
}
