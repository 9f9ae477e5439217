//! Runs the tasks on several threads, one kernel to a thread.

use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::execute::{Finished, execute};
use super::tasks::Tasks;
use super::{Batch, Header, Results, Summary};
use crate::error::{Error, Result};
use crate::files;
use crate::panics::lock;

/// As much as a main thread has, and more.
const STACK_BYTES: usize = 16 << 20;
const TIME_PER_LOOK: Duration = Duration::from_millis(100);

/// Shows `keep_going` the totals after each row and ten times a second. When it says no, the rows
/// so far are returned at once, and each thread ends when its kernel does.
pub fn replay(batch: &Arc<Batch>, keep_going: &mut dyn FnMut(&Summary) -> bool) -> Result<Results> {
    let header = Header { shard: batch.shard, ..Header::default() };
    let mut results = Results::new(header)?;
    let threads = batch.options.workers();
    let tasks = Arc::new(Mutex::new(Tasks::new(batch.clone())));
    let (sender, receiver) = mpsc::sync_channel(threads);
    for _ in 0..threads {
        start_worker(batch.clone(), tasks.clone(), sender.clone())?;
    }
    drop(sender);
    while keep_going(&results.summary()) {
        match receiver.recv_timeout(TIME_PER_LOOK) {
            Ok(finished) => keep(finished, &mut results)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                let (total, digest) = lock(&tasks).extent();
                let header = &mut results.header;
                (header.complete, header.total, header.digest) = (true, Some(total), Some(digest));
                break;
            }
        }
    }
    Ok(results)
}

/// Each is a pool of one, so that work which would fan out stays where its memory is counted.
fn start_worker(
    batch: Arc<Batch>,
    tasks: Arc<Mutex<Tasks>>,
    sender: SyncSender<Finished>,
) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
    pool.spawn(move || {
        let next = || lock(&tasks).next();
        while next().is_some_and(|task| sender.send(execute(&batch, &task)).is_ok()) {}
    });
    Ok(())
}

/// Files are written here and not by the workers, which an interruption does not wait for.
fn keep(Finished { mut row, bundle }: Finished, results: &mut Results) -> Result<()> {
    if let Some((path, bytes)) = row.bundle.take().zip(bundle) {
        match files::write_atomically(Path::new(&path), |file| file.write_all(&bytes)) {
            Ok(()) => row.bundle = Some(path),
            Err(error) => {
                row.notes.push(error.to_string());
                results.lost_bundle.get_or_insert(error);
            }
        }
    }
    results.add(&row)
}
