//! SIGTERM, which ends the process at once unless something must be wound up first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

#[derive(Default)]
struct Flags {
    is_fatal: Arc<AtomicBool>,
    was_requested: Arc<AtomicBool>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags::default();
    // If this fails, the signal still ends the process, only with no report.
    #[cfg(unix)]
    let _ = {
        use signal_hook::{consts::SIGTERM, flag};
        flag::register_conditional_default(SIGTERM, flags.is_fatal.clone())
            .and_then(|_| flag::register(SIGTERM, flags.was_requested.clone()))
    };
    flags
});

/// From here on the caller must see to it that the signal ends the process.
pub fn defer() {
    FLAGS.is_fatal.store(false, Ordering::SeqCst);
}

/// The signal only sets [`was_requested`] during `work`. If it came, it stays harmless, because
/// `timeout` sends it twice.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    defer();
    let result = work();
    FLAGS.is_fatal.store(!was_requested(), Ordering::SeqCst);
    result
}

/// Only for use once the signal has been deferred.
pub fn was_requested() -> bool {
    FLAGS.was_requested.load(Ordering::SeqCst)
}
