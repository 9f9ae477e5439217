//! The JSON report of a batch, which `merge` also reads.

use std::io::{self, Write};

use serde::Serialize;

use super::Items;
use crate::batch::{Header, Results, Summary};
use crate::report::json::FORMAT;

#[derive(Serialize)]
struct Opening<'a> {
    format: u32,
    #[serde(flatten)]
    header: &'a Header,
    summary: Summary,
}

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let opening = Opening { format: FORMAT, header: &results.header, summary: results.summary() };
    let object = serde_json::to_string(&opening)?;
    write!(out, "{},\"runs\":[", &object[..object.len() - "}".len()])?;
    let mut runs = Items::new(out);
    results.rows().try_for_each(|row| runs.add(&row?))?;
    writeln!(out, "\n]}}")
}
