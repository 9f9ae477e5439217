//! `ptxray completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::terminal;
use crate::error::Result;
use crate::runner::Verdict;

/// Print a script with which a shell completes subcommands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  ptxray completions bash > ~/.local/share/bash-completion/completions/ptxray";

impl Completions {
    pub fn execute(&self, mut ptxray: Command) -> Result<Verdict> {
        // The generator panics where its writer fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut ptxray, "ptxray", &mut script);
        terminal::print(&String::from_utf8_lossy(&script))?;
        Ok(Verdict::Clean)
    }
}
