//! Races between streams, and calls of the CUDA API that go wrong, in words.

use super::{Wording, phrases};
use crate::check::finding::{Detail, Element, Finding};
use crate::check::host::{Act, HostCall, Misuse, Party, Role, StreamName, Unordered};
use crate::program::names;

pub fn explain(finding: &Finding, misuse: &Misuse) -> Wording {
    let call = finding.calls.first().map_or("a call", |call| call.name);
    let buffer = format!("`{}`", finding.variable().unwrap_or_default());
    let words = |headline: String, why: String, help: &str| Wording {
        headline,
        labels: Vec::new(),
        why,
        help: vec![help.to_owned()],
    };
    match misuse {
        Misuse::Unordered(pair) => unordered(finding, pair),
        Misuse::Overrun { act, bytes } => {
            let Element { offset, variable_size, .. } = *element(finding);
            let side = if offset < 0 { "before the start" } else { "past the end" };
            words(
                format!("`{call}` {} {side} of {buffer}", verb(*act)),
                format!(
                    "it spans {} from offset {offset}, and {buffer} has {}; CUDA returns an \
                     error and moves nothing",
                    phrases::amount(*bytes, "byte"),
                    phrases::amount(variable_size.into(), "byte")
                ),
                "check the size, which counts bytes, and the offset against those of the allocation",
            )
        }
        Misuse::Freed(Act::Free) => words(
            format!("{buffer} is freed twice"),
            "another allocation may have been given the address by now, and would be freed".into(),
            "free it once, and set the pointer to null when you do",
        ),
        Misuse::Freed(act) => words(
            format!("`{call}` {} {buffer} after it was freed", verb(*act)),
            "another allocation may have been given the memory by now".into(),
            "free the buffer after its last use",
        ),
        Misuse::Leak { bytes } => words(
            match (finding.count, phrases::amount(*bytes, "byte")) {
                (1, bytes) => format!("{buffer}, of {bytes}, is never freed"),
                (count, bytes) => format!(
                    "{} of {bytes} in all are never freed, {buffer} among them",
                    phrases::amount(count, "allocation")
                ),
            },
            "it was still allocated when the program ended".into(),
            "free it after its last use, or pass `--skip-check leak`",
        ),
        Misuse::Refused { cause } => words(
            format!("`{call}` failed: {cause}"),
            "it returned an error and did nothing, as it would with a GPU".into(),
            "look at the result of each call, and at `cudaGetLastError` after each launch",
        ),
        Misuse::OverLimit { cause } => words(
            format!("`{call}` failed: {cause}"),
            "the limit is ptxray's own, and with a GPU the call may succeed".into(),
            "run the program on a smaller problem, or split the allocation",
        ),
    }
}

/// What each of [`Finding::calls`] did.
pub fn call_labels(finding: &Finding) -> Vec<String> {
    let label = |(at, call): (usize, &HostCall)| match (call.role, &finding.detail) {
        (Role::Culprit, Detail::Misuse(Misuse::Unordered(pair))) => {
            let party = &pair.parties[at];
            match &party.kernel {
                Some(_) => format!("launches {} in {}", doer(party, call), stream(party.stream)),
                None => format!("{} it in {}", verb(party.act), stream(party.stream)),
            }
        }
        (Role::Culprit, Detail::Misuse(Misuse::Overrun { act, bytes })) => {
            format!("{} {}", verb(*act), phrases::amount(*bytes, "byte"))
        }
        (Role::Culprit, Detail::Misuse(Misuse::Freed(Act::Free))) => "frees it again".to_owned(),
        (Role::Culprit, Detail::Misuse(Misuse::Freed(act))) => format!("{} it", verb(*act)),
        (Role::Culprit, Detail::Misuse(Misuse::Refused { .. } | Misuse::OverLimit { .. })) => {
            "returned an error".to_owned()
        }
        (Role::Freed, _) => "freed it".to_owned(),
        _ => "allocated it".to_owned(),
    };
    finding.calls.iter().enumerate().map(label).collect()
}

fn element(finding: &Finding) -> &Element {
    static NONE: Element =
        Element { variable: String::new(), offset: 0, element_size: 1, variable_size: 0 };
    finding.element.as_ref().unwrap_or(&NONE)
}

fn verb(act: Act) -> &'static str {
    match act {
        Act::Read => "reads",
        Act::Write => "writes",
        Act::Update => "updates",
        Act::Allocate => "allocates",
        Act::Free => "frees",
    }
}

fn stream(name: StreamName) -> String {
    match name {
        StreamName::Legacy => "the default stream".to_owned(),
        StreamName::PerThread => "a thread's default stream".to_owned(),
        StreamName::Numbered { number, .. } => format!("stream {number}"),
        StreamName::GraphBranch => "a branch of a graph".to_owned(),
    }
}

fn doer(party: &Party, call: &HostCall) -> String {
    format!("`{}`", party.kernel.as_deref().map_or(call.name.to_owned(), names::plain_name))
}

fn unordered(finding: &Finding, pair: &Unordered) -> Wording {
    let element = element(finding);
    let [first, second] = &pair.parties;
    let [one, other] = [0, 1].map(|side| doer(&pair.parties[side], &finding.calls[side]));
    let headline = format!(
        "{other} {} `{}` while {one} {} it in another stream",
        verb(second.act),
        element.variable,
        verb(first.act)
    );
    let with_sites = (pair.parties.iter().zip([&one, &other])).filter(|(party, _)| party.has_site);
    let labels = with_sites.zip(&finding.sites).map(|((party, kernel), site)| {
        let (thread, place) = (phrases::thread(finding, site), phrases::element(element));
        format!("{thread} of {kernel} {} {place}", verb(party.act))
    });
    let outcome = match (first.act, second.act) {
        _ if pair.same_value => "both write the same values, so the order does not matter here",
        (Act::Free, _) | (_, Act::Free) => "the memory may be gone while it is still in use",
        (Act::Allocate, _) => "the memory may be used before it exists",
        _ => "either may run first, or both at once",
    };
    let why = format!(
        "nothing orders {one} in {} and {other} in {}, and both touch bytes {} to {}: {outcome}",
        stream(first.stream),
        stream(second.stream),
        pair.bytes.start,
        pair.bytes.end.saturating_sub(1),
    );
    let help = match finding.calls[1].name {
        "cudaFree" | "cuMemFree" => vec![format!(
            "{other} does not wait for memory from `cudaMallocAsync`: synchronise first, or use \
             `cudaFreeAsync`"
        )],
        _ => remedies(pair, &one, &other),
    };
    Wording { headline, labels: labels.collect(), why, help }
}

fn remedies(pair: &Unordered, one: &str, other: &str) -> Vec<String> {
    let streams = pair.parties.each_ref().map(|party| party.stream);
    if streams == [StreamName::GraphBranch; 2] {
        return vec![format!("make the node of {other} depend on that of {one}")];
    }
    let mut help = vec![format!(
        "call `cudaEventRecord` after {one} and `cudaStreamWaitEvent` before {other}, or put both \
         in one stream"
    )];
    let is_non_blocking =
        |name: &_| matches!(name, StreamName::Numbered { is_blocking: false, .. });
    if streams.contains(&StreamName::Legacy) && streams.iter().any(is_non_blocking) {
        help.push(
            "a non-blocking stream and the default stream do not wait for each other, and \
             `cudaMemset` and copies within the device return before they are done"
                .to_owned(),
        );
    }
    help
}
