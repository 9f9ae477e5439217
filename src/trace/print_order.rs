//! Which orders among printf lines every run has, and which this run only happened to have.

use serde::Serialize;

use crate::machine::Printed;

/// Why one line comes after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    EarlierLaunch,
    SameThread,
    BlockBarrier,
    WarpBarrier,
    /// None of those. Flags, locks and barriers of part of a block or warp are not followed.
    Luck,
}

pub fn reason(earlier: &Printed, later: &Printed) -> Reason {
    let same_block = earlier.id.block == later.id.block;
    if earlier.launch < later.launch {
        Reason::EarlierLaunch
    } else if earlier.id == later.id {
        Reason::SameThread
    } else if same_block && earlier.phase < later.phase {
        Reason::BlockBarrier
    } else if same_block
        && earlier.id.warp() == later.id.warp()
        && earlier.warp_phase < later.warp_phase
    {
        Reason::WarpBarrier
    } else {
        Reason::Luck
    }
}

/// For each line, why it follows the one before. The first has none.
pub fn reasons(lines: &[Printed]) -> impl Iterator<Item = Option<Reason>> {
    let later = lines.windows(2).map(|pair| Some(reason(&pair[0], &pair[1])));
    lines.first().map(|_| None).into_iter().chain(later)
}
