//! Values that nothing defined.

use super::{Wording, phrases};
use crate::check::finding::Finding;
use crate::check::undefined::{Supplier, UndefinedValue};
use crate::machine::undefined::Use;

const PARTLY_FILLED: &str = "if the host did fill it, check the index, and that the copy's size is \
                             in bytes: a copy leaves a pitched row's padding unwritten";

pub fn explain(finding: &Finding, &UndefinedValue { from, used }: &UndefinedValue) -> Wording {
    let [getter, user] = [0, 1].map(|site| phrases::thread(finding, &finding.sites[site]));
    let (matters, does) = match used {
        Use::Branch => ("decides a branch", "branches on it"),
        Use::Address => ("decides an address", "uses it as an address"),
        Use::Printed => ("is printed", "prints it"),
        Use::StoredGlobally => ("reaches global memory", "stores what came of it"),
    };
    let place = finding.element.as_ref().map_or("a local variable".to_owned(), phrases::element);
    let (headline, gets) = match from {
        Supplier::InactiveLane(lane) => (
            format!("a value shuffled from a lane that does not take part {matters}"),
            format!("{getter} shuffles from lane {lane}"),
        ),
        Supplier::Register => (
            format!("a variable is updated before anything sets it, and the value {matters}"),
            format!("{getter} updates a variable that has no value"),
        ),
        _ => (
            format!("{place} is read before anything writes it, and the value {matters}"),
            format!("{getter} reads {place}"),
        ),
    };
    let (why, help) = advice(from);
    let help = [help].into_iter().chain((from == Supplier::Buffer).then_some(PARTLY_FILLED));
    Wording {
        headline,
        labels: vec![gets, format!("{user} {does}")],
        why: why.to_owned(),
        help: help.map(str::to_owned).collect(),
    }
}

fn advice(from: Supplier) -> (&'static str, &'static str) {
    match from {
        Supplier::Buffer => (
            "`cudaMalloc` does not clear memory, so on a GPU this is whatever was there before, which is often zero on a first run",
            "clear the buffer before the launch (`cudaMemset`, or `fill = 0` in the launch file), or write it before reading it",
        ),
        Supplier::Heap => (
            "`malloc` does not clear memory, so on a GPU this is whatever was there before",
            "set every field that is read later",
        ),
        Supplier::Shared => (
            "shared memory is not cleared, so on a GPU this is whatever an earlier block left there",
            "write every element that is read, also where the data is shorter than the array, and put a `__syncthreads()` before the read",
        ),
        Supplier::Local => (
            "a local array or struct is not cleared, so on a GPU this is whatever was on the stack",
            "initialise all of it (`= {}`), or check the bounds of the loop that fills it",
        ),
        Supplier::Register => (
            "a local variable does not start as zero, so on a GPU this is whatever its register held",
            "give it a value where it is declared, as in `float sum = 0;`",
        ),
        Supplier::InactiveLane(_) => (
            "a shuffle from a lane that has exited, does not exist or is outside the mask gives an undefined value",
            "let every lane take part, with a neutral value such as 0, or ignore the result where the source lane is inactive",
        ),
    }
}
