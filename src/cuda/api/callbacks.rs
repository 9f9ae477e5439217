//! Host functions, which run inside the call that enqueues them. A GPU's driver has a thread for
//! them, so where that difference stops a program, the user is told.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use super::abi::HostNode;
use super::{Call, Result};
use crate::cuda::gpu::{Failure, Wait};
use crate::error::Error;

const LIMIT: &str = "ptxray runs a host function inside the call that enqueues it \
                     (`cudaLaunchHostFunc`, `cudaStreamAddCallback` or `cudaGraphLaunch`)";

impl Call<'_> {
    pub fn run_host_function(&mut self, earlier: &Wait, node: HostNode) -> Result {
        // After a failed kernel it is not called, and the next call tells why.
        if self.reach_callback(earlier).is_ok() {
            self.run_callback(node.function, [node.data, 0, 0])?;
        }
        Ok(())
    }

    pub fn reach_callback(&mut self, earlier: &Wait) -> Result {
        let is_held_back = self.gpu.is_busy();
        let reached = self.synchronize(earlier);
        if is_held_back && self.gpu.sticky_failure() == Some(Failure::Deadlock) {
            let error = Error::new("a host function is enqueued behind a kernel that waits")
                .with_help(format!(
                    "{LIMIT}, so the deadlock is not real if that thread releases the kernel \
                     afterwards; release it first, or from another thread"
                ));
            self.session().fail(error);
        }
        reached
    }

    pub fn run_callback(&mut self, function: u64, arguments: [u64; 3]) -> Result {
        let patience = self.session().options.patience;
        let (_running, ended) = mpsc::channel::<()>();
        // Without a thread to spare, only the hint is lost.
        let _ = thread::Builder::new().spawn(move || {
            if !patience.is_zero() && ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)
            {
                let _ = writeln!(
                    io::stderr(),
                    "ptxray: a host function has not returned after {patience:?}; {LIMIT}, so one \
                     that waits for that thread never does"
                );
            }
        });
        self.call_host(function, arguments).map(drop)
    }
}
