//! Launches that stopped short, in words.

use super::{Wording, phrases, words};
use crate::check::finding::Finding;
use crate::check::sync::{Rule, Standoff};

pub fn explain(finding: &Finding, standoff: &Standoff) -> Wording {
    let on = finding.element.as_ref().map(|element| format!(" on {}", phrases::element(element)));
    let on = on.unwrap_or_default();
    match standoff.rule {
        Rule::ShortOfCount => words(
            "a barrier waits for more threads than will come",
            "it opens only at its thread count, and threads that exit do not lower that",
            &[
                "make the count the total of the threads that arrive and wait, and send all of them there",
            ],
        ),
        Rule::EndlessSpin if finding.element.is_none() => words(
            "threads are in a loop that can never end",
            "each round leaves the thread as it was, and no other thread can change what it reads",
            &[
                "check the loop's condition; a flag that another thread sets must be atomic or `volatile`",
            ],
        ),
        Rule::EndlessSpin => words(
            format!("threads spin for ever{on}"),
            "every thread that could change the value has exited or is waiting too",
            &["check who should write it and that they get there; take locks in one order, and \
               hold none across a barrier"],
        ),
        Rule::StuckMbarrier(state) => super::asynchronous::stuck_mbarrier(&on, state),
        Rule::LockstepSpin => words(
            format!("lanes spin for ever{on} while the rest of their warp waits for them"),
            "up to sm_6x a warp has one program counter, so the held lanes cannot release anything \
             until the spinning ones leave the loop",
            &[
                "let one lane of a warp take the lock at a time, or work and release inside the loop",
                "`--arch sm_70` shows whether it ends where lanes run independently",
            ],
        ),
        Rule::SpinWithBlocksUnstarted(blocks) => words(
            format!("threads spin for ever{on}, and leave no room for the rest of the grid"),
            format!(
                "{} cannot start until a resident block exits, so no block may wait for them",
                phrases::amount(blocks.into(), "block")
            ),
            &[
                "split the kernel in two, or launch a smaller grid cooperatively and use `grid.sync()`",
            ],
        ),
        Rule::Limit => words(
            "the run reached its limit with threads at these places",
            "some were still making progress, or watching the clock",
            &["raise `--max-steps` if the kernel needs longer"],
        ),
        _ => words(
            "no thread can go on",
            "each waits for something that only a waiting thread could do",
            &["check that every wait has its counterpart on every path"],
        ),
    }
}
