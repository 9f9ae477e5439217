//! `ptxray man`.

use std::iter;
use std::path::PathBuf;

use clap::{Args, Command};
use clap_mangen::roff::{Roff, roman};

use super::terminal;
use crate::error::Result;
use crate::files;
use crate::runner::Verdict;

/// Write the man pages: one for ptxray, and one for each subcommand
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Man {
    /// The folder for ptxray.1, ptxray-run.1 and the rest
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

const EXAMPLES: &str = "\
Examples:
  ptxray man ~/.cargo/share/man/man1
  man ptxray-run";

impl Man {
    pub fn execute(&self, ptxray: Command) -> Result<Verdict> {
        let mut ptxray = ptxray.disable_help_subcommand(true);
        ptxray.build();
        for command in iter::once(&ptxray).chain(ptxray.get_subcommands()) {
            let page = clap_mangen::Man::new(command.clone().after_help(None::<&str>))
                .source(concat!("ptxray ", env!("CARGO_PKG_VERSION")));
            let path = self.folder.join(page.get_filename());
            files::write_atomically(&path, |file| {
                page.render(file)?;
                last_sections(command).to_writer(file)
            })?;
        }
        terminal::note(&format!("wrote the pages to `{}`", self.folder.display()));
        Ok(Verdict::Clean)
    }
}

/// The crate's own layout would put the examples and exit statuses under one heading, "EXTRA".
fn last_sections(command: &Command) -> Roff {
    let mut roff = Roff::new();
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        match line.strip_prefix("  ") {
            Some(line) => roff.text([roman(line)]),
            None if line.is_empty() => roff.control("sp", []),
            None => {
                roff.control("SH", [&*line.trim_end_matches(':').to_uppercase()]).control("nf", [])
            }
        };
    }
    roff
}
