//! `ptxray samples`.

use std::path::PathBuf;

use clap::Args;

use super::terminal;
use crate::error::{Error, Result};
use crate::input::samples::{self, Sample};
use crate::runner::Verdict;

/// List the built-in samples, or copy them out
///
/// Other subcommands open one as sample:NAME, or a file of it as sample:NAME/FILE.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Samples {
    /// Copy each of these to a new folder of its name
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Put those folders here; with no NAME, copy every sample [default: .]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  ptxray samples
  ptxray samples max_reduce_hoisted
  ptxray explain max_reduce_hoisted";

impl Samples {
    pub fn execute(&self) -> Result<Verdict> {
        if self.names.is_empty() && self.output.is_none() { list() } else { self.copy() }?;
        Ok(Verdict::Clean)
    }

    fn copy(&self) -> Result<()> {
        let named = self.names.iter().map(|name| Sample::named(name).map(Sample::name));
        let named: Vec<&str> = named.collect::<Result<_>>()?;
        let parent = self.output.clone().unwrap_or_default();
        let copies: Vec<_> = samples::all()
            .filter(|sample| named.is_empty() || named.contains(&sample.name()))
            .map(|sample| (sample, parent.join(sample.name())))
            .collect();
        if let Some((_, folder)) = copies.iter().find(|(_, folder)| folder.exists()) {
            return Err(Error::new(format!("`{}` exists already", folder.display()))
                .with_help("`--output` names another place"));
        }
        for (sample, folder) in copies {
            sample.copy_to(&folder)?;
            terminal::note(&format!("wrote `{}`", folder.display()));
        }
        Ok(())
    }
}

fn list() -> Result<()> {
    let width = samples::all().map(|sample| sample.name().len()).max().unwrap_or_default();
    let line = |sample: Sample| {
        format!("{:width$}  {}\n", sample.name(), sample.about().unwrap_or_default())
    };
    terminal::print(&samples::all().map(line).collect::<String>())?;
    terminal::note(
        "`ptxray explain sample:NAME` opens one, and `ptxray samples NAME` copies it here",
    );
    Ok(())
}
