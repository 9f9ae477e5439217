//! The groups of flags that subcommands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::terminal;
use super::values::{folder, input, shared_memory};
use crate::arch::Arch;
use crate::check;
use crate::check::finding::{Finding, Kind};
use crate::check::suppress::{self, Suppressions};
use crate::error::{Error, Excerpt, Result};
use crate::input::cuda;
use crate::launch::{Extent, NamedBuffer, Overrides, ShortArgument};
use crate::report::wording::phrases;
use crate::report::{Sources, text};
use crate::runner::{self, Job};
use crate::schedule::Schedule;

pub const INPUT_HELP: &str =
    "PTX files to link, a .cu, a binary, a bundle, a launch file, a folder, or sample:NAME";

const ARG_HELP: &str = "\
The kernel's next argument. Give one for each parameter, or none to guess them all.

  A number: 32, 0.5, i8:3
  A number for the parameter of that name, wherever it stands: cols=70
  An uninitialised buffer: 'f32[32]', or named, 'x=f32[32]'
  A filled one: 'x=f32[32]=0.5', 'x=u32[]=3,1,2'
  Other fills: iota, random, random(MIN,MAX[,SEED])
  A NumPy array: weights.npy, x=weights.npy
  An address in a buffer: x, x+16
  A struct: '[i32:3,x,f32:0.5]'
  A guess: _

A buffer with no name is called arg0, arg1 and so on, by its position.";

#[derive(Args, Clone)]
#[command(next_help_heading = "Launch")]
pub struct LaunchFlags {
    /// The launch file [default: NAME.toml or launch.toml beside NAME.ptx]
    #[arg(long, value_name = "FILE.toml", value_parser = input())]
    pub launch: Option<PathBuf>,
    /// The kernel, by its plain or mangled name [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Blocks in the grid [default: guessed]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    grid: Option<Extent>,
    /// Threads in a block [default: guessed]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    block: Option<Extent>,
    /// Blocks in a cluster
    #[arg(long, value_name = "X[,Y[,Z]]")]
    cluster: Option<Extent>,
    /// Dynamic shared memory for each block, such as 4096 or 4K
    #[arg(long, value_name = "BYTES", value_parser = shared_memory)]
    shared: Option<u32>,
    /// Launch cooperatively, so that the whole grid can synchronise
    #[arg(long)]
    cooperative: bool,
    /// Fuse multiplications into the additions that use them, as ptxas does without -G
    #[arg(long)]
    pub fmad: bool,
    /// The kernel's next argument: 32, 0.5, 'x=f32[32]=iota', x.npy, or _ to guess it
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true, long_help = ARG_HELP)]
    args: Vec<ShortArgument>,
    /// Add a buffer, or replace one of the launch file's: 'x=f32[64]=0'
    #[arg(long = "buffer", value_name = "NAME=BUFFER")]
    buffers: Vec<NamedBuffer>,
    /// Fill a __device__ or __constant__ variable: 'taps=f32[]=1,2,1'
    #[arg(long = "global", value_name = "NAME=BUFFER")]
    globals: Vec<NamedBuffer>,
    #[command(flatten)]
    pub cuda: CudaFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Compiling a .cu")]
pub struct CudaFlags {
    /// Build with -G in place of -O3 -lineinfo
    #[arg(short = 'G', long)]
    device_debug: bool,
    /// Look for headers here
    #[arg(short = 'I', long = "include-dir", value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<cuda::Define>,
    /// The C++ standard; -std=c++NN works too
    #[arg(long = "std", value_name = "c++NN")]
    standard: Option<cuda::Standard>,
    /// The nvcc or clang to use [default: any nvcc, else clang]
    #[arg(long, value_name = "PROGRAM")]
    compiler: Option<PathBuf>,
}

/// For every subcommand that runs kernels as the user says, and reports on them.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub machine: MachineFlags,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    pub sources: SourceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineFlags {
    /// The GPU generation to model [default: the module's .target]
    #[arg(long, value_name = "sm_NN")]
    pub arch: Option<Arch>,
    /// The order in which warps run
    #[arg(long, value_enum, default_value = "fast")]
    pub schedule: Schedule,
    /// The seed of the schedule's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop after this many warp instructions
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Model a supposed fault of GPUs before sm_70, in which lanes that part never meet again
    ///
    /// Each part then counts as its whole warp at a barrier. It needs an --arch before sm_70.
    #[arg(long)]
    reconvergence_fault: bool,
    #[command(flatten)]
    pub host: HostFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct HostFlags {
    /// Host threads; results do not depend on it [default: one per core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(Args)]
#[command(next_help_heading = "Checks")]
struct CheckFlags {
    /// Only run; look for no bugs
    #[arg(long, conflicts_with_all = ["check", "skip_check", "strict", "suppressions"])]
    no_check: bool,
    /// Look only for these kinds of finding
    #[arg(long, value_enum, value_name = "KIND,...", value_delimiter = ',')]
    check: Vec<Kind>,
    /// Look for all but these kinds
    #[arg(
        long,
        value_enum,
        value_name = "KIND,...",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    skip_check: Vec<Kind>,
    /// Count races that cannot change the result, such as stores of one value, as errors
    #[arg(long)]
    strict: bool,
    /// Leave out the findings that this file lists
    #[arg(long, value_name = "FILE.toml")]
    suppressions: Vec<PathBuf>,
}

/// For the subcommands that end in a list of findings.
#[derive(Args)]
#[command(next_help_heading = "Checks")]
pub struct SuppressionFlags {
    /// Add this run's errors and warnings to a suppression file
    #[arg(long, value_name = "FILE.toml", conflicts_with = "no_check")]
    write_suppressions: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct FormatFlags {
    /// Text for people, or one JSON object on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct SourceFlags {
    /// Look here for source files that have moved since the build
    #[arg(long = "source-dir", value_name = "DIR", value_parser = folder())]
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LaunchFlags {
    /// Whether any flag says what to launch, or how.
    pub fn describe_anything(&self) -> bool {
        let Self { launch, kernel, grid, block, cluster, shared, cooperative, .. } = self;
        launch.is_some()
            || kernel.is_some()
            || grid.or(*block).or(*cluster).is_some()
            || shared.is_some()
            || *cooperative
            || !(self.args.is_empty() && self.buffers.is_empty() && self.globals.is_empty())
    }

    pub fn with_launch(&self, file: PathBuf) -> Self {
        Self { launch: Some(file), ..self.clone() }
    }

    pub fn load(&self, inputs: &[PathBuf], arch: Option<Arch>) -> Result<Job> {
        Job::load_with(inputs, self.launch.as_deref(), &self.overrides(), &self.cuda.settings(arch))
    }

    pub fn load_builds(&self, inputs: &[PathBuf], arch: Option<Arch>) -> Result<runner::Builds> {
        let cuda = self.cuda.settings(arch);
        runner::Builds::load(inputs, self.launch.as_deref(), &self.overrides(), &cuda)
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            kernel: self.kernel.clone(),
            grid: self.grid,
            block: self.block,
            cluster: self.cluster,
            shared: self.shared,
            cooperative: self.cooperative,
            fmad: self.fmad,
            args: self.args.clone(),
            buffers: self.buffers.clone(),
            globals: self.globals.clone(),
        }
    }
}

impl CudaFlags {
    pub fn are_given(&self) -> bool {
        let Self { device_debug, include_dirs, defines, standard, compiler } = self;
        let has_lists = !(include_dirs.is_empty() && defines.is_empty());
        *device_debug || has_lists || standard.is_some() || compiler.is_some()
    }

    pub fn settings(&self, arch: Option<Arch>) -> cuda::Settings {
        cuda::Settings {
            build: if self.device_debug { cuda::Build::Debug } else { cuda::Build::Optimised },
            arch,
            includes: self.include_dirs.clone(),
            defines: self.defines.clone(),
            standard: self.standard,
            kernels: Vec::new(),
            compiler: self.compiler.clone(),
        }
    }
}

impl RunFlags {
    pub fn options(&self) -> Result<runner::Options> {
        let MachineFlags { schedule, seed, max_steps, reconvergence_fault, .. } = self.machine;
        Ok(runner::Options {
            schedule,
            seed,
            max_steps,
            reconvergence_fault,
            profile: false,
            checks: self.checks.options()?,
            jobs: self.machine.host.jobs,
        })
    }
}

impl MachineFlags {
    pub fn describe(&self, arch: Arch) -> String {
        let Self { schedule, seed, reconvergence_fault, .. } = *self;
        let options = runner::Options { schedule, seed, reconvergence_fault, ..Default::default() };
        text::setting(arch, &options)
    }
}

impl HostFlags {
    /// Call it once, before any parallel work.
    pub fn start_threads(&self) -> Result<()> {
        self.start(rayon::ThreadPoolBuilder::new().use_current_thread())
    }

    /// The same, where this thread will be busy with a program.
    pub fn start_workers(&self) -> Result<()> {
        self.start(rayon::ThreadPoolBuilder::new())
    }

    fn start(&self, pool: rayon::ThreadPoolBuilder) -> Result<()> {
        let Some(jobs) = self.jobs else { return Ok(()) };
        pool.num_threads(jobs.get())
            .build_global()
            .map_err(|error| Error::new(format!("cannot start {jobs} threads: {error}")))
    }
}

impl CheckFlags {
    fn options(&self) -> Result<Option<check::Options>> {
        let is_skipped = |kind: &Kind| {
            self.skip_check.contains(kind) || !self.check.is_empty() && !self.check.contains(kind)
        };
        let skipped = Kind::value_variants().iter().copied().filter(is_skipped).collect();
        let suppressions = Suppressions::read(&self.suppressions)?.into();
        let options = check::Options { strict: self.strict, skipped, suppressions };
        Ok((!self.no_check).then_some(options))
    }
}

impl SuppressionFlags {
    /// Says what the suppressions did, and writes new ones where that was asked for.
    pub fn conclude(
        &self,
        options: &runner::Options,
        findings: &[Finding],
        suppressed: &[Finding],
    ) -> Result<()> {
        let amount = |count: usize, noun| phrases::amount(count as u64, noun);
        for unused in
            options.checks.iter().flat_map(|checks| checks.suppressions.unused(suppressed))
        {
            let Excerpt { file, line, .. } = &unused.written_at;
            terminal::note(&format!("the suppression at {file}:{line} matched nothing"));
        }
        if !suppressed.is_empty() {
            terminal::note(&format!("suppressed {}", amount(suppressed.len(), "finding")));
        }
        if let Some(path) = &self.write_suppressions {
            let all = runner::flatten(findings).into_iter().map(|(finding, _)| finding);
            let added = suppress::append(path, all)?;
            terminal::note(&format!(
                "added {} to `{}`",
                amount(added, "suppression"),
                path.display()
            ));
        }
        Ok(())
    }
}

impl FormatFlags {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }
}

impl SourceFlags {
    pub fn open(&self) -> Sources {
        Sources::new(self.folders.clone())
    }
}
