//! Going on after a panic, which is a bug of ours and should not cost the user other results.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// Turns a panic into an error.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::new(format!("ptxray itself failed: {cause}"))
            .with_help("please report this, with the PTX"))
    })
}

/// Whoever catches a panic reports it, so a poisoned lock is no news.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_cause() {
        let lane = 32;
        let error = contain::<()>(|| panic!("no lane {lane}")).unwrap_err();
        assert_eq!(error.message(), "ptxray itself failed: no lane 32");
    }
}
