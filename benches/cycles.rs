//! The cycle model's error against the recordings in `benches/calibration`:
//! `cargo bench --bench cycles`. It needs nvcc 13.0, on the path or in `NVCC`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const SETS: [(&str, &str); 4] =
    [("held_out", "90"), ("kernels", "90"), ("grids", "90"), ("asynchronous", "90a")];
const WORDS_FOR_ONE_BLOCK: &str = "262144";

fn program(variable: &str, default: &str) -> Command {
    Command::new(std::env::var(variable).unwrap_or(default.into()))
}

/// `line` is one of a recording: a kernel, its shape, its argument and its cycles.
fn error(module: &Path, line: &str) -> f64 {
    let [kernel, shape, n, recorded] = line.split(' ').collect::<Vec<_>>()[..] else {
        panic!("`{line}` does not have four fields");
    };
    let (shape, words, cycles) = match shape.split_once('x') {
        Some((grid, block)) => (format!("--grid {grid} --block {block}"), n, "/stats/cycles"),
        None => (format!("--block {shape}"), WORDS_FOR_ONE_BLOCK, "/buffers/cycles/0"),
    };
    let flags = format!(
        "--kernel {kernel} {shape} --schedule timed --no-check --format json --print cycles \
         --arg u32[{words}]=random(0,4294967296,1) --arg f32[{words}]=random(0.5,1.5,2) \
         --arg u32[{words}]=0 --arg {n} --arg cycles=u64[1]"
    );
    let mut ptxray = program("PTXRAY", env!("CARGO_BIN_EXE_ptxray"));
    let output = ptxray.arg("run").arg(module).args(flags.split(' ')).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let modelled = report.pointer(cycles).and_then(Value::as_f64).unwrap();
    (modelled / recorded.parse::<f64>().unwrap() - 1.0).abs()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("module.ptx");
    println!("| Set | Launches | Mean | Worst |");
    for (set, target) in SETS {
        let flags =
            format!("-ptx -O3 -std=c++17 -arch=compute_{target} benches/calibration/{set}.cu");
        let built = program("NVCC", "nvcc").args(flags.split(' ')).arg("-o").arg(&module).status();
        assert!(built.expect("nvcc is needed").success());
        let recording = std::fs::read_to_string(format!("benches/calibration/{set}.txt")).unwrap();
        let errors: Vec<f64> = recording.lines().map(|line| 100.0 * error(&module, line)).collect();
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        let worst = errors.iter().copied().fold(0.0, f64::max);
        println!("| {set} | {} | {mean:.1}% | {worst:.0}% |", errors.len());
    }
}
