//! What decides how a kernel's launches are run.

use std::sync::atomic::AtomicBool;

use crate::guess::parameters;
use crate::program::{Action, Address, Builtin, Kernel, Origin};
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
            follows_pointers: follows_pointers(kernel),
            may_wait: kernel.code.iter().any(|instruction| polls(&instruction.action)),
            was_short: AtomicBool::new(false),
            is_entangled: AtomicBool::new(false),
        }
    }
}

/// Whether the kernel may use an address that is neither a parameter nor that of a variable.
fn follows_pointers(kernel: &Kernel) -> bool {
    kernel.is_asynchronous() || kernel.code.iter().any(|instruction| follows(&instruction.action))
}

fn follows(action: &Action) -> bool {
    let is_direct = |address: &Address| {
        matches!(address.space, Some(Space::Shared | Space::Local | Space::Param | Space::Const))
            || matches!(
                address.origin,
                Origin::Parameter(_) | Origin::Global(_) | Origin::Variable(_)
            )
    };
    match action {
        Action::Load(transfer) | Action::Store(transfer) => !is_direct(&transfer.address),
        Action::Atomic(atomic) => !is_direct(&atomic.address),
        Action::Builtin(call) => call.function == Builtin::Printf,
        Action::LoadMatrix(matrix) | Action::StoreMatrix(matrix) => !is_direct(&matrix.address),
        Action::Aligned(inner) => follows(inner),
        Action::Texture(_) => true,
        _ => false,
    }
}
