//! `ptxray merge`.

use std::path::PathBuf;

use clap::Args;

use super::outputs::OutputFlags;
use super::terminal;
use crate::batch;
use crate::error::Result;
use crate::runner::Verdict;

/// Join the JSON reports of replay's shards
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Merge {
    /// What replay --json wrote for each shard, in any order
    #[arg(value_name = "REPORT.json", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

const EXAMPLES: &str = "\
Examples:
  ptxray replay sample:forum_printf_order --shard 1/2 --json shard-1.json
  ptxray replay sample:forum_printf_order --shard 2/2 --json shard-2.json
  ptxray merge shard-*.json --junit all.xml --sarif all.sarif";

impl Merge {
    pub fn execute(&self) -> Result<Verdict> {
        let (results, gaps) = batch::merge(&self.reports)?;
        let verdict = self.output.write(&results);
        gaps.iter().for_each(|gap| terminal::note(gap));
        Ok(verdict)
    }
}
