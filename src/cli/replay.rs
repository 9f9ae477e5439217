//! `ptxray replay`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use glob::Pattern;
use indicatif::ProgressBar;

use super::flags::{CudaFlags, RunFlags};
use super::outputs::OutputFlags;
use super::progress::{counting_bar, was_interrupted};
use super::values::{input, memory, seconds};
use crate::allowance::Allowance;
use crate::batch::{self, Baseline, Batch, Filter, LaunchFolders, Shard, Summary};
use crate::error::Result;
use crate::input::{self, cuda};
use crate::runner::Verdict;

/// Run every kernel under these files and folders, and give a row for each
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("max_steps", |flag| flag.help(MAX_STEPS_HELP)))]
#[command(mut_arg("jobs", |flag| flag.help("Kernels that run at once [default: one per core]")))]
pub struct Replay {
    /// PTX, dumps, binaries, bundles, folders of them, or sample:NAME
    #[arg(value_name = "PATH", required = true, value_parser = input())]
    paths: Vec<PathBuf>,
    /// The launch file for every module [default: NAME.toml or launch.toml beside NAME.ptx]
    #[arg(long, value_name = "FILE.toml", value_parser = input())]
    launch: Option<PathBuf>,
    /// Look here for KERNEL.toml before guessing a launch
    #[arg(long = "launch-dir", value_name = "DIR")]
    launch_dirs: Vec<PathBuf>,
    /// Run only the kernels whose plain or mangled name matches
    #[arg(long = "kernel", value_name = "GLOB")]
    kernels: Vec<Pattern>,
    /// Leave out the kernels whose name matches
    #[arg(long = "skip-kernel", value_name = "GLOB")]
    skipped_kernels: Vec<Pattern>,
    /// Run part I, from 1, of N; ptxray merge joins the reports
    #[arg(long, value_name = "I/N", conflicts_with = "write_baseline")]
    shard: Option<Shard>,
    /// Stop a kernel after this many seconds
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    max_seconds: Duration,
    /// Stop a kernel that needs more memory than this, such as 512M or 4G
    #[arg(long, value_name = "SIZE", default_value = "2G", value_parser = memory)]
    max_memory: u64,
    /// Fail only on what is not in this file, which --write-baseline makes
    #[arg(long, value_name = "FILE.json")]
    baseline: Option<PathBuf>,
    /// Fail on findings under a guessed launch too
    #[arg(long)]
    fail_on_guessed: bool,
    /// Write a bundle here for each run that fails or cannot finish
    #[arg(long, value_name = "DIR")]
    bundles: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    cuda: CudaFlags,
    #[command(flatten)]
    output: OutputFlags,
}

const MAX_STEPS_HELP: &str = "Stop a kernel after this many warp instructions [default: 100000000]";

const EXAMPLES: &str = "\
Examples:
  ptxray samples --output samples
  # Most of them have a bug, so this exits 1
  ptxray replay samples --junit report.xml --bundles failures
  ptxray replay samples --write-baseline known.json

  # From now on, only a new finding fails
  ptxray replay samples --baseline known.json";

impl Replay {
    pub fn execute(&self) -> Result<Verdict> {
        let batch = Arc::new(self.batch()?);
        let bar = progress_bar(&batch);
        let results = batch::replay(&batch, &mut |&Summary { runs, failed, .. }| {
            bar.set_position(runs);
            bar.set_message(format!("runs, {failed} failed"));
            !was_interrupted()
        });
        bar.finish_and_clear();
        Ok(self.output.write(&results?))
    }

    fn batch(&self) -> Result<Batch> {
        Ok(Batch {
            paths: self.paths.clone(),
            cuda: self.cuda.settings(self.run.machine.arch),
            launch_file: self.launch.clone(),
            launch_folders: LaunchFolders::read(&self.launch_dirs)?,
            filter: Filter { wanted: self.kernels.clone(), skipped: self.skipped_kernels.clone() },
            shard: self.shard,
            options: self.run.options()?,
            allowance: Allowance { time: self.max_seconds, bytes: self.max_memory },
            baseline: self.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default(),
            fail_on_guessed: self.fail_on_guessed,
            source_dirs: self.run.sources.folders.clone(),
            bundles: self.bundles.clone(),
        })
    }
}

/// The work is listed lazily, so a second walk counts it, where someone looks and it can be read twice.
fn progress_bar(batch: &Arc<Batch>) -> ProgressBar {
    let bar = counting_bar(0, "runs");
    bar.unset_length();
    let reads_twice = |path: &PathBuf| {
        path != "-" && path.is_dir() || input::can_be_read_twice(path) && !cuda::is_source(path)
    };
    if !bar.is_hidden() && batch.paths.iter().all(reads_twice) {
        let (bar, batch) = (bar.clone(), batch.clone());
        std::thread::spawn(move || bar.set_length(batch.count()));
    }
    bar
}
