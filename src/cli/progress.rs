//! What the user sees of a run while it lasts, and how they stop it.

use std::io::IsTerminal;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::{self, Reader};
use crate::error::{Error, Result};
use crate::schedule::Run;

/// A shorter run shows no bar.
const QUIET_TIME: Duration = Duration::from_secs(1);

/// Passes on a run's printf and shows its progress.
pub struct Watcher {
    started: Instant,
    bar: Option<ProgressBar>,
    prints: bool,
    lines_printed: usize,
    /// The bar would draw over a line that printf has begun.
    line_is_open: bool,
    /// Standard output failed, for a reason other than that its reader left.
    failure: Option<Error>,
}

impl Watcher {
    pub fn new(prints: bool) -> Self {
        let started = Instant::now();
        Self { started, bar: None, prints, lines_printed: 0, line_is_open: false, failure: None }
    }

    pub fn watch(&mut self, run: &Run) -> Result<()> {
        if self.prints {
            self.print(run)?;
        }
        if self.started.elapsed() < QUIET_TIME {
            return Ok(());
        }
        if was_interrupted() {
            return Err(Error::new("the run was interrupted"));
        }
        if !self.line_is_open {
            let (done, all) = run.progress();
            let bar = self.bar.get_or_insert_with(|| block_bar(self.started.elapsed()));
            bar.set_length(all);
            bar.set_position(done);
            bar.set_message(HumanCount(run.stats().thread_instructions).to_string());
        }
        Ok(())
    }

    fn print(&mut self, run: &Run) -> Result<()> {
        let text: String = run.printed()[self.lines_printed..].iter().map(|p| &*p.text).collect();
        self.lines_printed = run.printed().len();
        if text.is_empty() {
            return Ok(());
        }
        self.bar = None;
        self.line_is_open = !text.ends_with('\n');
        match terminal::print(&text).inspect_err(|error| self.failure = Some(error.clone()))? {
            Reader::Present => Ok(()),
            Reader::Gone => Err(Error::new("standard output was closed")),
        }
    }

    /// Clears the bar, and ends on a terminal a line that printf left open.
    pub fn finish(self) -> Result<()> {
        if self.line_is_open && std::io::stdout().is_terminal() {
            terminal::print("\n")?;
        }
        self.failure.map_or(Ok(()), Err)
    }
}

/// For work that comes in `count` pieces. It is drawn only where standard error is a terminal.
pub fn counting_bar(count: u64, pieces: &'static str) -> ProgressBar {
    styled(ProgressBar::new(count), "{msg}").with_message(pieces)
}

fn block_bar(elapsed: Duration) -> ProgressBar {
    styled(ProgressBar::no_length(), "blocks, {msg} instructions").with_elapsed(elapsed)
}

fn styled(bar: ProgressBar, ending: &str) -> ProgressBar {
    let template = ["{elapsed:>4} [{bar:24}] {human_pos}/{human_len} ", ending].concat();
    let style = ProgressStyle::with_template(&template).expect("the template is a constant");
    bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}

/// From its first call, Ctrl-C asks the work to stop and report; a second one ends the process.
pub fn was_interrupted() -> bool {
    const EXIT_INTERRUPTED: i32 = 130;
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| {
        // If this fails, Ctrl-C still ends the process, only with no report.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(EXIT_INTERRUPTED);
            }
        });
    });
    INTERRUPTED.load(Ordering::Relaxed)
}
