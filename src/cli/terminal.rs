//! Standard output carries results, and standard error carries reports.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::escape;
use crate::report::json::RunReport;
use crate::report::text;

static HAS_LOST_A_REPORT: AtomicBool = AtomicBool::new(false);

/// Whether anyone still reads standard output. That nobody does, as after `| head`, is no fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Present,
    Gone,
}

/// Writes styled text, in colour where the terminal and `NO_COLOR` allow.
pub fn report(styled: &str) {
    if write(&mut anstream::stderr(), styled).is_err() {
        HAS_LOST_A_REPORT.store(true, Ordering::Relaxed);
    }
}

/// A remark that stands alone.
pub fn note(remark: &str) {
    report(&text::note(remark));
}

/// Where standard error fails, only the exit status is left to tell of it.
pub fn has_lost_a_report() -> bool {
    HAS_LOST_A_REPORT.load(Ordering::Relaxed)
}

/// A pipe gets the text exactly. A terminal is shown its control characters, not sent them.
pub fn print(text: &str) -> Result<Reader> {
    let text = if io::stdout().is_terminal() { escape::visible(text) } else { text.into() };
    write(&mut io::stdout().lock(), &text)
}

/// For a result whose only control characters are its own styles.
pub fn print_styled(styled: &str) -> Result<Reader> {
    write(&mut anstream::stdout(), styled)
}

fn write(out: &mut dyn Write, text: &str) -> Result<Reader> {
    reader_after(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

pub fn reader_after(writing: io::Result<()>) -> Result<Reader> {
    match writing {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Error::new(format!("cannot write to standard output: {error}"))),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<Reader> {
    print(&json(value)?)
}

/// Passes the error on, once a program that waits for JSON has had it in that form.
pub fn refuse<T>(error: Error, in_json: bool) -> Result<T> {
    if in_json {
        // The first error says more than a failure to write it would.
        let _ = print_json(&RunReport::refused(&error));
    }
    Err(error)
}

pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value)
        .map_err(|error| Error::new(format!("cannot write JSON: {error}")))?;
    Ok(json + "\n")
}
