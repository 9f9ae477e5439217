//! `ptxray explain`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Args, Command, ValueEnum};

use super::flags::{HostFlags, LaunchFlags, SourceFlags};
use super::habits;
use super::post;
use super::program::Finished;
use super::subject::{Launch, Subject};
use super::terminal;
use super::values::input;
use crate::arch::Arch;
use crate::cuda::gpu::DEFAULT_ARCH;
use crate::error::Result;
use crate::explain::observed::Observation;
use crate::explain::{self, Explanation, Request, Targets};
use crate::report::explanation::{self, ExplanationReport};
use crate::report::program::{self, ProgramReport};
use crate::report::{Sources, text};
use crate::runner::Verdict;

/// Give one answer to a bug report: verdict, cause and a checked fix
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("device_debug", |flag| flag.hide(true)))]
pub struct Explain {
    /// A .cu, the optimised and the -G PTX, a launch file, a folder, or sample:NAME
    #[arg(value_name = "INPUT", required_unless_present_any = ["launch", "program"], value_parser = input())]
    inputs: Vec<PathBuf>,
    /// Arguments for the `main` of a .cu; or, with no INPUT, a whole program and its arguments
    #[arg(value_name = "ARG", last = true)]
    program: Vec<OsString>,
    /// The output that you saw: printf lines or a buffer's values as text, or a .npy file
    #[arg(long, value_name = "FILE")]
    observed: Option<PathBuf>,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Your GPU's generation, on which the verdict rests [default: the module's .target]
    #[arg(long, value_name = "sm_NN", help_heading = "Machine")]
    arch: Option<Arch>,
    /// Stop each run after this many warp instructions [default: 100000000]
    #[arg(long, value_name = "N", help_heading = "Machine")]
    max_steps: Option<u64>,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    sources: SourceFlags,
    /// How to write the answer
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For the terminal
    Text,
    /// To paste into a thread
    Markdown,
    /// One object, for programs
    Json,
}

enum Answer {
    Kernel(Box<Explanation>),
    Program(Box<Finished>),
}

const EXAMPLES: &str = "\
Examples:
  ptxray explain sample:max_reduce_hoisted

  # Can a correct GPU give the output that you saw?
  echo 'values = 16 17 18 19' > output.txt
  ptxray explain sample:max_reduce_hoisted --observed output.txt --format markdown

  # Your own kernel
  ptxray explain release.ptx debug.ptx --format json
  ptxray explain kernel.cu --block 64

Exit status:
  0 with any answer, a bug included; 2 if the input could not be run";

impl Explain {
    pub fn execute(&self) -> Result<Verdict> {
        let sources = self.sources.open();
        let answer = self
            .answer(&sources)
            .or_else(|error| terminal::refuse(error, self.format == Format::Json))?;
        let answer = match answer {
            Answer::Kernel(explanation) => explanation,
            Answer::Program(finished) => return self.write_program(&finished, &sources),
        };
        match self.format {
            Format::Text => terminal::print_styled(&explanation::text(&answer, &sources)),
            Format::Markdown => terminal::print(&explanation::markdown(&answer, &sources)),
            Format::Json => terminal::print_json(&ExplanationReport::new(&answer)),
        }?;
        Ok(Verdict::Clean)
    }

    fn answer(&self, sources: &Sources) -> Result<Answer> {
        self.host.start_threads()?;
        let explain = |launch: &Launch| self.explain(launch, sources);
        let post = match Subject::of(&self.inputs, &self.program, &self.launch, self.arch)? {
            Subject::Program(post) => post,
            Subject::Launch(launch) => return Ok(Answer::Kernel(Box::new(explain(&launch)?))),
        };
        let (finished, examples) = post.examples()?;
        let has_no_launch = examples.is_empty() && finished.record.errors.is_empty();
        if has_no_launch || finished.has_crashed() || finished.has_host_fault() {
            return Ok(Answer::Program(Box::new(finished)));
        }
        let is_telling = |answer: &Explanation| answer.verdict() != explain::Verdict::Clean;
        Ok(Answer::Kernel(Box::new(post::study((finished, examples), explain, is_telling)?)))
    }

    fn write_program(&self, finished: &Finished, sources: &Sources) -> Result<Verdict> {
        let Finished { record, exit } = finished;
        let text =
            program::text(record, *exit, sources, &self.arch.unwrap_or(DEFAULT_ARCH).to_string());
        match self.format {
            Format::Text => terminal::print_styled(&text),
            Format::Markdown => terminal::print(&explanation::markdown_quote(&text)),
            Format::Json => {
                terminal::print_json(&ProgramReport::new(record, *exit, None).answering(record))
            }
        }?;
        Ok(Verdict::Clean)
    }

    fn explain(&self, launch: &Launch, sources: &Sources) -> Result<Explanation> {
        let Launch { inputs, flags: launch } = launch;
        let observation = self.observed.as_deref().map(Observation::read).transpose()?;
        let Targets { job, all, left_out } = Targets::load(&Request {
            inputs: inputs.clone(),
            launch: launch.launch.clone(),
            overrides: launch.overrides(),
            cuda: launch.cuda.settings(self.arch),
            flags: launch_flags(),
        })?;
        terminal::report(&text::preamble(&job));
        left_out.iter().for_each(|note| terminal::note(note));
        explain::explain(all, self.max_steps, observation.as_ref(), sources)
    }
}

/// The launch flags as the user gave them, less those that differ from run to run.
fn launch_flags() -> Vec<String> {
    let all = Explain::augment_args(Command::new("explain"));
    let Ok(given) = all.try_get_matches_from(&habits::arguments()[1..]) else { return Vec::new() };
    let mut words = Vec::new();
    for flag in LaunchFlags::augment_args(Command::new("launch")).get_arguments() {
        let (id, name) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if ["launch", "device_debug"].contains(&id)
            || given.value_source(id) != Some(ValueSource::CommandLine)
        {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            match value.to_string_lossy() {
                _ if !flag.get_action().takes_values() => words.push(format!("--{name}")),
                value if value.starts_with('-') => words.push(format!("--{name}={value}")),
                value => words.extend([format!("--{name}"), value.into_owned()]),
            }
        }
    }
    words
}
