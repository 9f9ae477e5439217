//! Barrier divergence in words.

use super::{Wording, words};
use crate::check::sync::{Rule, Standoff};

const HOIST: &str =
    "move the barrier out of the branch, and put the condition around the work on either side";
const SAME_ROUNDS: &str = "in a loop, give every thread the same number of rounds";

pub fn explain(standoff: &Standoff) -> Wording {
    match standoff.rule {
        Rule::SkippedBarrier => words(
            "some threads skip a barrier that others wait at",
            "every thread that has not returned must come to a barrier; these threads are not \
             ordered by it, and a GPU may hang or pair it with their next barrier",
            &[HOIST, SAME_ROUNDS],
        ),
        Rule::LanesAtDifferentBarriers => words(
            "lanes of one warp meet at different barriers",
            "a warp must run `__syncthreads()` or `bar.sync` as one instruction, or a GPU may \
             hang or count it twice",
            &[HOIST],
        ),
        Rule::UnconvergedBarrier => words(
            "a warp comes to a barrier in parts",
            "up to sm_6x the first lanes to arrive stand for their whole warp, so the others are \
             not ordered, and count again when they come",
            &[HOIST, SAME_ROUNDS],
        ),
        Rule::WarpsAtUnalignedBarriers => words(
            "warps meet at different calls of `block.sync()`",
            "from sm_70 the hardware pairs them, but CUDA requires a group's threads to make the same call",
            &[HOIST],
        ),
        Rule::CountsDiffer => words(
            "threads give one barrier different thread counts",
            "all that meet at a barrier must name the same count, or it opens at a time that \
             depends on who comes first",
            &[
                "give both sides the total of the threads that arrive and wait, or another barrier number",
            ],
        ),
        Rule::DifferentNumbers => words(
            "threads wait for ever at different barriers",
            "each of these barriers has no thread count, and so waits for the threads at the other",
            &["give each barrier the number of threads that use it, as in `bar.sync 1, 64`"],
        ),
        _ => words(
            "warps meet at different barriers",
            "the whole block must run the same barrier instruction unless it has a thread count",
            &[
                HOIST,
                "warps with different jobs can meet at a barrier with a count, as in `bar.sync 1, 128`",
            ],
        ),
    }
}
