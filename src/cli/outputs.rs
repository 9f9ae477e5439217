//! Where the reports of `replay` and `merge` go.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::terminal;
use crate::batch::report::{json, junit, sarif, table};
use crate::batch::{Baseline, Results};
use crate::error::{Error, Result};
use crate::files;
use crate::report::text;
use crate::report::wording::phrases;
use crate::runner::Verdict;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// What goes to standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Leave the rows that pass out of the table
    #[arg(long, short)]
    quiet: bool,
    /// Also write the JSON report here
    #[arg(long, visible_alias = "report", value_name = "FILE.json")]
    json: Option<PathBuf>,
    /// Also write JUnit XML here
    #[arg(long, value_name = "FILE.xml")]
    junit: Option<PathBuf>,
    /// Also write SARIF 2.1.0 here
    #[arg(long, value_name = "FILE.sarif")]
    sarif: Option<PathBuf>,
    /// Write all that is wrong now as a baseline, in place of what the file held
    #[arg(long, value_name = "FILE.json")]
    write_baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Sarif,
}

impl OutputFlags {
    /// One output that cannot be written does not keep the user from the others.
    pub fn write(&self, results: &Results) -> Verdict {
        let files = [
            (Format::Json, &self.json),
            (Format::Junit, &self.junit),
            (Format::Sarif, &self.sarif),
        ];
        let mut attempts = Vec::from_iter(results.lost_bundle.clone().map(Err));
        for (format, path) in files {
            attempts.extend(path.iter().map(|path| {
                files::write_atomically(path, |file| self.render(format, results, file))
            }));
        }
        attempts.push(self.show(results).map_err(|cause| Error::new(cause.to_string())));
        attempts.extend(self.write_baseline.iter().map(|path| {
            let entries = phrases::amount(Baseline::write(path, results)? as u64, "fingerprint");
            terminal::note(&format!("wrote {entries} to `{}`", path.display()));
            Ok(())
        }));
        terminal::report(&table::totals(results));
        let mut verdict = results.verdict();
        for error in attempts.into_iter().filter_map(Result::err) {
            terminal::report(&text::error(&error));
            verdict = Verdict::CouldNotRun;
        }
        verdict
    }

    fn show(&self, results: &Results) -> io::Result<()> {
        if self.format == Format::Text {
            table::write_failures(results, &mut Stream::Reports)?;
        }
        self.render(self.format, results, &mut Stream::Results)
    }

    fn render(&self, format: Format, results: &Results, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        match format {
            Format::Text => table::write(results, self.quiet, &mut out),
            Format::Json => json::write(results, &mut out),
            Format::Junit => junit::write(results, &mut out),
            Format::Sarif => sarif::write(results, &mut out),
        }?;
        out.flush()
    }
}

/// The terminal as a writer, for text that comes in whole characters.
enum Stream {
    Results,
    Reports,
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        match self {
            Self::Results => drop(terminal::print(&text).map_err(io::Error::other)?),
            Self::Reports => terminal::report(&text),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
