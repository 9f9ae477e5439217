//! Failed assertions and traps in words.

use super::{Wording, phrases};
use crate::check::faults::Assertion;
use crate::check::finding::Finding;

pub fn failed(finding: &Finding, Assertion { expression, file, line }: &Assertion) -> Wording {
    Wording {
        headline: format!("assertion `{expression}` failed"),
        labels: label(finding, "finds it false"),
        why: format!(
            "on a GPU the assertion at {file}:{line} ends the launch; here it ends the thread"
        ),
        help: vec!["check the values that this thread was given".to_owned()],
    }
}

pub fn trap(finding: &Finding) -> Wording {
    Wording {
        headline: "the kernel ran `trap`".to_owned(),
        labels: label(finding, "traps"),
        why: "on a GPU a trap ends the launch; here it ends the thread".to_owned(),
        help: vec![
            "look at the condition that leads here; compilers also put a trap where they find \
             undefined behaviour"
                .to_owned(),
        ],
    }
}

pub fn uncooperative_trap(finding: &Finding) -> Wording {
    let usual = trap(finding);
    Wording {
        headline: format!("{}, as `grid.sync()` does outside a cooperative launch", usual.headline),
        help: vec![
            "launch it with `cudaLaunchCooperativeKernel` in place of `<<<...>>>` (in a launch \
             file, `cooperative = true`)"
                .to_owned(),
        ],
        ..usual
    }
}

fn label(finding: &Finding, action: &str) -> Vec<String> {
    finding
        .sites
        .iter()
        .map(|site| format!("{} {action}", phrases::thread(finding, site)))
        .collect()
}
