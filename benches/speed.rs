//! Times the built `ptxray` as a user runs it: `cargo bench --bench speed`. `docs/performance.md`
//! has the figures. Each is the best of three runs of the whole process.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

const WORKLOADS: [&str; 8] =
    ["bitonic", "histogram", "mandelbrot", "matmul", "nbody", "reduce", "saxpy", "stencil"];
/// Each buggy kernel follows its fixed twin.
const STRESSES: [&str; 15] = [
    "twin",
    "racy",
    "racy_on_one_word",
    "atomics",
    "atomics_left_out",
    "atomics_too_narrow",
    "locks",
    "locks_without_acquire",
    "locks_without_release",
    "divergent",
    "divergent_and_racy",
    "ticket",
    "byte_records",
    "scattered_bytes",
    "scattered_reads",
];
const REPEATS: usize = 3;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: u64,
}

/// `PTXRAY` names another build to measure.
fn ptxray(words: &str) -> Command {
    let mut command =
        Command::new(std::env::var("PTXRAY").unwrap_or(env!("CARGO_BIN_EXE_ptxray").into()));
    command.args(words.split_whitespace()).stderr(Stdio::null());
    command
}

fn measure(words: &str) -> Cost {
    let once = |_| {
        let started = Instant::now();
        let usage =
            ptxray(words).stdout(Stdio::null()).spawn().and_then(|child| child.wait4()).unwrap();
        assert!(matches!(usage.status.code(), Some(0 | 1)), "`ptxray {words}` could not run");
        Cost { seconds: started.elapsed().as_secs_f64(), megabytes: usage.rusage.maxrss >> 20 }
    };
    (0..REPEATS).map(once).min_by(|one, other| one.seconds.total_cmp(&other.seconds)).unwrap()
}

/// The words that run one build of a workload.
fn workload(name: &str, build: &str, launch: &str) -> String {
    let folder = format!("benches/workloads/{name}");
    format!("run {folder}/nvcc13-{build}.ptx --launch {folder}/{launch}.toml")
}

fn seconds(run: &str, flags: &str) -> f64 {
    measure(&format!("{run} {flags}")).seconds
}

fn instructions(run: &str) -> f64 {
    let output = ptxray(&format!("{run} --no-check --format json")).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    report["stats"]["thread_instructions"].as_f64().unwrap()
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn all_cores() -> String {
    format!("-j{}", std::thread::available_parallelism().unwrap())
}

/// A row for each workload, and their geometric means. A column has a title and so many decimals.
fn print_table<const N: usize>(columns: [(&str, usize); N], row_of: impl Fn(&str) -> [f64; N]) {
    println!("\n| Workload | {} |", columns.map(|(title, _)| title).join(" | "));
    let print_row = |name: &str, row: [f64; N]| {
        let cells: [String; N] = std::array::from_fn(|at| format!("{:.*}", columns[at].1, row[at]));
        println!("| {name} | {} |", cells.join(" | "));
        row
    };
    let rows = WORKLOADS.map(|name| print_row(name, row_of(name)));
    let means = std::array::from_fn(|at| geometric_mean(&rows.map(|row| row[at])));
    print_row("Geometric mean", means);
}

fn workloads() {
    let all = format!("`{}` gain", all_cores());
    let columns = [
        ("Checked, s", 3),
        ("`--no-check`, s", 3),
        ("Peak, MB", 0),
        ("`timed` / `fast`", 1),
        ("`-j2` gain", 2),
        (&all, 1),
        ("`-G` rate / `-O3`", 2),
    ];
    print_table(columns, |name| {
        let [run, debug] = ["O3", "G"].map(|build| workload(name, build, "launch"));
        let checked = measure(&format!("{run} -j1"));
        [
            checked.seconds,
            seconds(&run, "-j1 --no-check"),
            checked.megabytes as f64,
            seconds(&run, "-j1 --schedule timed") / checked.seconds,
            checked.seconds / seconds(&run, "-j2"),
            checked.seconds / seconds(&run, &all_cores()),
            instructions(&debug) / seconds(&debug, "-j1") / (instructions(&run) / checked.seconds),
        ]
    });
}

fn larger_grids() {
    let all = format!("`{}` gain", all_cores());
    let columns = [
        ("Times the instructions", 1),
        ("Times the time", 1),
        ("Peak, MB", 0),
        ("`-j2` gain", 2),
        (&all, 1),
    ];
    print_table(columns, |name| {
        let [usual, larger] = ["launch", "tenfold"].map(|launch| workload(name, "O3", launch));
        let checked = measure(&format!("{larger} -j1"));
        [
            instructions(&larger) / instructions(&usual),
            checked.seconds / seconds(&usual, "-j1"),
            checked.megabytes as f64,
            checked.seconds / seconds(&larger, "-j2"),
            checked.seconds / seconds(&larger, &all_cores()),
        ]
    });
}

fn stress() {
    let all = all_cores();
    println!(
        "\n| Kernel | Threads | Checked, s | `--no-check`, s | Peak, MB | `-j2` gain | `{all}` gain |"
    );
    let million = STRESSES.map(|kernel| (kernel, 4096, 256));
    for (kernel, grid, block) in
        million.into_iter().chain([("twin", 40_960, 256), ("empty", 1 << 20, 32)])
    {
        let (threads, module) = (grid * block, "benches/workloads/stress/nvcc13-O3.ptx");
        let words = if kernel == "empty" { 1 } else { threads };
        let run = format!(
            "run {module} --kernel {kernel} --grid {grid} --block {block} --arg u32[{words}]=0"
        );
        let with = |flags: &str| measure(&format!("{run} {flags}"));
        let (checked, unchecked) = (with("-j1"), with("-j1 --no-check"));
        let [two, every] = ["-j2", &all].map(|jobs| checked.seconds / with(jobs).seconds);
        println!(
            "| {kernel} | {threads} | {:.3} | {:.3} | {} | {two:.2} | {every:.1} |",
            checked.seconds, unchecked.seconds, checked.megabytes
        );
    }
}

/// Many renamed copies of the workloads' optimised kernels, as one module.
fn write_large_module(path: &Path) -> usize {
    let mut module = String::from(".version 9.0\n.target sm_80\n.address_size 64\n");
    for name in WORKLOADS {
        let text =
            std::fs::read_to_string(format!("benches/workloads/{name}/nvcc13-O3.ptx")).unwrap();
        let kernel = &text[text.find(".visible .entry").unwrap()..text.find("\t.file").unwrap()];
        for copy in 0..1000 {
            writeln!(
                module,
                "{}",
                kernel.replace(&format!(".entry {name}"), &format!(".entry {name}{copy}"))
            )
            .unwrap();
        }
    }
    std::fs::write(path, &module).unwrap();
    module.len()
}

fn main() {
    workloads();
    larger_grids();
    stress();
    let small = measure("run ptx-samples/max_reduce_hoisted");
    println!("\nA small sample, from start to report: {:.1} ms", 1e3 * small.seconds);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.ptx");
    let megabytes = write_large_module(&path) as f64 / 1e6;
    let seconds = measure(&format!("inspect {} -j1", path.display())).seconds;
    println!("`inspect` on {megabytes:.0} MB: {:.0} MB/s", megabytes / seconds);
}
