//! How long a step back takes in a 384 x 384 matrix product, under the timed schedule with all checks.
//!
//! It jumps to seeded moments of the run, focuses on a thread of a running block, and steps back
//! several times in a row by instruction and then by line. It fails if the target is missed.
//! Times are the debugger's processor time, so that a busy machine matters little. It needs Linux.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::time::Duration;

const MATMUL: &str = "benches/workloads/matmul/nvcc13-O3.ptx";
const THREADS_PER_BLOCK: u32 = 256;
const MOMENTS: usize = 100;
const STEPS_IN_A_ROW: usize = 10;
const MOST_TIME: Duration = Duration::from_millis(50);
const MOST_MEGABYTES: u64 = 1000;

fn main() -> ExitCode {
    let mut debugger = Debugger::start();
    let steps = debugger.ask("goto end").step;
    println!("{steps} steps, first run in {:.2?}", debugger.clock());

    let mut dice = fastrand::Rng::with_seed(1);
    let mut series = [("reverse-stepi", Vec::new()), ("reverse-next", Vec::new())];
    for _ in 0..MOMENTS {
        debugger.ask(&format!("goto {}", dice.u64(..steps)));
        let blocks = running_blocks(&debugger.ask("info cuda blocks").text);
        let (block, thread) = (blocks[dice.usize(..blocks.len())], dice.u32(..THREADS_PER_BLOCK));
        let mut from = debugger.ask(&format!("cuda block {block} thread {thread}")).step;
        for (command, times) in &mut series {
            for _ in 0..STEPS_IN_A_ROW {
                let started = debugger.clock();
                let to = debugger.ask(command).step;
                times.extend((to < from).then(|| debugger.clock() - started));
                from = to;
            }
        }
    }

    let mut is_met = true;
    for (command, mut times) in series {
        times.sort();
        let [median, rare, worst] = [50, 99, 100].map(|part| times[(times.len() - 1) * part / 100]);
        let count = times.len();
        println!("{count} of {command}: median {median:.1?}, 99% {rare:.1?}, worst {worst:.1?}");
        is_met &= worst < MOST_TIME;
    }
    let megabytes = debugger.statistic("status", "VmHWM:") * 1024 / 1_000_000;
    println!("peak memory {megabytes} MB");
    debugger.process.wait().expect("the debugger ends with its input");
    if is_met && megabytes < MOST_MEGABYTES { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// From lines such as `* blocks 0-3, 7: running`.
fn running_blocks(answer: &str) -> Vec<u32> {
    let lists = answer.lines().filter_map(|line| line.strip_suffix(": running"));
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    lists.flat_map(|list| list.split([' ', ','])).filter_map(range).flatten().collect()
}

struct Debugger {
    process: Child,
    output: BufReader<ChildStdout>,
}

struct Answer {
    text: String,
    /// Where the run then stands.
    step: u64,
}

impl Debugger {
    fn start() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ptxray"));
        command.args(["debug", MATMUL, "--script", "-"]).current_dir(env!("CARGO_MANIFEST_DIR"));
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.expect("ptxray starts");
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn ask(&mut self, command: &str) -> Answer {
        writeln!(self.process.stdin.as_ref().unwrap(), "{command}\nprint $step").unwrap();
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        let text = lines.by_ref().take_while(|line| line != "(ptxray) print $step");
        let text = text.map(|line| line + "\n").collect();
        let step = lines.next().and_then(|line| line.parse().ok());
        Answer { text, step: step.unwrap_or_else(|| panic!("`{command}` failed")) }
    }

    /// One of the files that Linux keeps about the process.
    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).expect("this is Linux")
    }

    /// The first number after `label`.
    fn statistic(&self, file: &str, label: &str) -> u64 {
        let text = self.read(file);
        let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
        word.and_then(|word| word.parse().ok()).expect("the label is followed by a number")
    }

    fn clock(&self) -> Duration {
        // The kernel brings the count up to date when the process waits for the next command.
        while self.read("status").contains("(running)") {
            std::thread::sleep(Duration::from_micros(100));
        }
        Duration::from_nanos(self.statistic("schedstat", ""))
    }
}
