//! Wrong masks of `.sync` instructions in words.

use super::{Wording, words};
use crate::check::sync::{Rule, Standoff};

const ALL_LANES: &str = "let every lane run it, with a neutral value in those that have no work";
const BALLOT: &str =
    "or take the mask from `__ballot_sync(0xffffffff, condition)` before the branch";

pub fn explain(Standoff { rule, opcode, .. }: &Standoff) -> Wording {
    match rule {
        Rule::NotInOwnMask => words(
            format!("lanes run `{opcode}` with a mask that leaves them out"),
            "the result is undefined for a lane that is not in its own mask",
            &["run it only in the lanes of the mask, or add these lanes to it"],
        ),
        Rule::MasksDisagree => words(
            format!("lanes that name each other give `{opcode}` different masks"),
            "a lane waits until all that it names come with the very same mask, so a GPU may hang",
            &["compute the mask from the group's first lane, so that all its lanes get the same"],
        ),
        Rule::SkippedSync => words(
            format!("lanes that the mask names skip `{opcode}`"),
            "every named lane that has not returned must come; these give no value and are not \
             ordered, and a GPU may hang or pair it with their next one",
            &[ALL_LANES, BALLOT],
        ),
        Rule::UnconvergedSync => words(
            format!("`{opcode}` names lanes that are on another path"),
            "up to sm_6x a warp cannot wait for its own lanes, so all that the mask names must run \
             the instruction together",
            &[ALL_LANES, BALLOT],
        ),
        Rule::PartialWarp => words(
            format!("only part of a warp runs `{opcode}`"),
            "each of the 32 lanes holds a part of the matrices, so the result is undefined if any has exited",
            &["launch whole warps, and let lanes with no work stay and pass zeros"],
        ),
        _ => words(
            format!("`{opcode}` waits for lanes that never come"),
            "the mask names lanes that are themselves waiting for these, so a GPU may hang",
            &[ALL_LANES, BALLOT],
        ),
    }
}
