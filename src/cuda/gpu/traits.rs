//! What decides how a kernel's launches are run.

use std::sync::atomic::AtomicBool;

use super::mirror;
use crate::guess::parameters;
use crate::program::{Action, Kernel};
use crate::ptx::Space;

/// What is worked out once for each kernel.
pub(super) struct Traits {
    pub parameter_names: Vec<String>,
    pub follows_pointers: bool,
    /// Whether it can put its writes in order for the host.
    pub has_fences: bool,
    /// Whether it reads global memory in a way that would see the writes of other work.
    pub may_wait: bool,
    /// Whether its last launch was too short to share among host threads.
    pub was_short: AtomicBool,
    /// Whether its blocks have turned out not to be independent.
    pub is_entangled: AtomicBool,
}

impl Traits {
    pub fn of(kernel: &Kernel) -> Self {
        let polls = |action: &Action| match action {
            Action::Load(load) => {
                !load.semantics.is_weak() && load.address.space != Some(Space::Shared)
            }
            Action::Atomic(atomic) => {
                !atomic.is_result_unused && atomic.address.space != Some(Space::Shared)
            }
            _ => false,
        };
        let fences = |action: &Action| match action {
            Action::Store(store) => store.semantics.releases(),
            Action::Atomic(atomic) => atomic.semantics.releases(),
            action => matches!(action, Action::Fence(_)),
        };
        Self {
            has_fences: kernel.code.iter().any(|instruction| fences(&instruction.action)),
            parameter_names: parameters::written_names(kernel, None),
            follows_pointers: mirror::follows_pointers(kernel),
            may_wait: kernel.code.iter().any(|instruction| polls(&instruction.action)),
            was_short: AtomicBool::new(false),
            is_entangled: AtomicBool::new(false),
        }
    }
}
