//! Standard output carries results, and standard error carries reports.

use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::report::escape;

/// Whether anyone still reads standard output. That nobody does, as after `| head`, is no fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Present,
    Gone,
}

/// Writes styled text, in colour where the terminal and `NO_COLOR` allow.
pub fn report(styled: &str) {
    // There is nowhere left to tell of a failure.
    let _ = anstream::stderr().write_all(styled.as_bytes());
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
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Error::new(format!("cannot write to standard output: {error}"))),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<Reader> {
    print(&json(value)?)
}

pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value)
        .map_err(|error| Error::new(format!("cannot write JSON: {error}")))?;
    Ok(json + "\n")
}
