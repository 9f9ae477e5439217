//! JUnit XML: a test case for each row, classed by its module.

use std::io::{self, Write};

use super::{details, gist};
use crate::batch::row::{Row, Standing};
use crate::batch::{Results, Summary};
use crate::report::escape;

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let Summary { runs, failed, unchecked, suspect, .. } = results.summary();
    // A viewer shows only test cases, so a partial report has one that says so.
    let partial = u64::from(!results.header.complete);
    let (tests, errors) = (runs + partial, unchecked + partial);
    let totals = format!(r#"name="ptxray" tests="{tests}" failures="{failed}" errors="{errors}""#);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {totals}>\n  <testsuite {totals} skipped=\"{suspect}\">")?;
    results.rows().try_for_each(|row| case(&row?, out))?;
    if partial > 0 {
        writeln!(out, r#"    <testcase classname="ptxray" name="the batch" time="0">"#)?;
        writeln!(out, "      <error message=\"not every kernel ran\"/>\n    </testcase>")?;
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}

fn case(row: &Row, out: &mut dyn Write) -> io::Result<()> {
    let name = if row.kernel.is_some() { row.kernel_name() } else { "(the file)".to_owned() };
    let (class, name, time) = (attribute(&row.module), attribute(&name), row.seconds);
    writeln!(out, r#"    <testcase classname="{class}" name="{name}" time="{time:.3}">"#)?;
    let guessed = if row.inferred { ", under a guessed launch" } else { "" };
    let (message, body) = (attribute(&(gist(row) + guessed)), text(&details(row)));
    let kind = row.serious().next().map_or(row.status.name(), |finding| finding.kind.name());
    let mut element = |tag: &str| {
        writeln!(out, r#"      <{tag} type="{kind}" message="{message}">{body}</{tag}>"#)
    };
    match row.result {
        Standing::Failed => element("failure")?,
        Standing::Unchecked => element("error")?,
        Standing::Suspect | Standing::Passed | Standing::Known => {
            if row.result == Standing::Suspect {
                writeln!(out, r#"      <skipped message="{message}"/>"#)?;
            }
            if !body.is_empty() {
                writeln!(out, "      <system-out>{body}</system-out>")?;
            }
        }
    }
    writeln!(out, "    </testcase>")
}

fn attribute(plain: &str) -> String {
    text(&escape::one_line(plain)).replace('"', "&quot;")
}

/// XML has no way to write most control characters, nor U+FFFE and U+FFFF.
fn text(plain: &str) -> String {
    let legal = escape::visible(plain).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    legal.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
