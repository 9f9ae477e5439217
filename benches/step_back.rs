//! How long a step back takes in a 384 x 384 matrix product, under the timed schedule with all checks.
//!
//! It jumps to seeded moments of the run, focuses on a thread of a running block, and steps back
//! several times in a row by instruction and then by line. It fails if the target is missed.
//! Times are processor time, so that a busy machine matters little. It needs Linux.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use ptxray::debug::{Direction, Session, Stride};
use ptxray::error::Result;
use ptxray::geometry::ThreadId;
use ptxray::launch::{Overrides, Setup};
use ptxray::report::Sources;
use ptxray::runner::{Job, Options};
use ptxray::schedule::Schedule;

const MOMENTS: usize = 100;
const STEPS_IN_A_ROW: usize = 10;
const MOST_TIME: Duration = Duration::from_millis(50);
const MOST_MEGABYTES: u64 = 1000;

fn main() -> Result<ExitCode> {
    let mut session = matmul()?;
    let started = clock();
    session.survey(&mut |_| true);
    let (steps, _) = session.horizon();
    println!("{steps} steps, first run in {:.2?}", clock() - started);

    let mut dice = fastrand::Rng::with_seed(1);
    let mut series =
        [("instruction", Stride::Instruction, Vec::new()), ("line", Stride::Over, Vec::new())];
    for _ in 0..MOMENTS {
        session.seek(dice.u64(..steps), &mut |_| true);
        let blocks = session.run().grid().into_iter().flat_map(|grid| grid.blocks());
        let blocks: Vec<_> = blocks.map(|block| block.common.resident.id).collect();
        let index = dice.u32(..session.launch().threads_per_block());
        session.set_focus(ThreadId { block: blocks[dice.usize(..blocks.len())], index })?;
        for (_, stride, times) in &mut series {
            for _ in 0..STEPS_IN_A_ROW {
                let (from, started) = (session.step_number(), clock());
                session.step(*stride, Direction::Backward, &mut |_| true)?;
                times.extend((session.step_number() < from).then(|| clock() - started));
            }
        }
    }

    let mut is_met = true;
    for (name, _, mut times) in series {
        times.sort();
        let [median, rare, worst] = [50, 99, 100].map(|part| times[(times.len() - 1) * part / 100]);
        let count = times.len();
        println!(
            "{count} steps back by {name}: median {median:.1?}, 99% {rare:.1?}, worst {worst:.1?}"
        );
        is_met &= worst < MOST_TIME;
    }
    println!("peak memory {} MB", peak_megabytes());
    is_met &= peak_megabytes() < MOST_MEGABYTES;
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn matmul() -> Result<Session> {
    let module =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/workloads/matmul/nvcc13-O3.ptx");
    let job = Job::load(&[module], None, &Overrides::default(), None)?;
    let setup = Setup::for_debugging(&job.program, &job.plan, None)?;
    Session::new(
        setup,
        &Options { schedule: Schedule::Timed, ..Options::default() },
        Sources::default(),
    )
}

/// The first number after `label` in one of the files that Linux keeps about this thread.
fn statistic(file: &str, label: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/thread-self/{file}")).expect("this is Linux");
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.and_then(|word| word.parse().ok()).expect("the label is followed by a number")
}

fn clock() -> Duration {
    // The kernel brings the count up to date when the thread yields.
    std::thread::yield_now();
    Duration::from_nanos(statistic("schedstat", ""))
}

fn peak_megabytes() -> u64 {
    statistic("status", "VmHWM:") * 1024 / 1_000_000
}
