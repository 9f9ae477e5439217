//! Data races in words.

use super::{Wording, phrases};
use crate::check::finding::{Finding, Site};
use crate::check::race::{Cause, Distance, Race};
use crate::program::{AccessKind, Order, Scope, Semantics};
use crate::ptx::Space;

pub fn explain(finding: &Finding, race: &Race) -> Wording {
    let labels = finding.sites.iter().zip(race.accesses);
    let (why, help) = if race.same_value {
        same_value()
    } else if race.in_lockstep {
        in_lockstep()
    } else {
        (why(race), help(race, finding.space))
    };
    Wording {
        headline: headline(finding, race),
        labels: labels.map(|(site, access)| label(finding, site, access)).collect(),
        why: why.to_owned(),
        help: help.iter().map(|&line| line.to_owned()).collect(),
    }
}

pub fn unchecked(finding: &Finding) -> Wording {
    let label = |site| format!("{} was the first to go unchecked", phrases::thread(finding, site));
    Wording {
        headline: "some accesses were not checked for races".to_owned(),
        labels: finding.sites.iter().map(label).collect(),
        why: "a block synchronised more often, or at more places, than the race checker can count \
              in a grid this large"
            .to_owned(),
        help: vec!["run a smaller grid or fewer iterations".to_owned()],
    }
}

fn headline(finding: &Finding, race: &Race) -> String {
    let memory = finding.space.map_or("memory".to_owned(), |space| format!("{space} memory"));
    let place = match &finding.element {
        Some(element) => format!("{} in {memory}", phrases::element(element)),
        None => memory,
    };
    let threads = match race.distance {
        Distance::Lanes => "lanes of one warp",
        Distance::Warps => "warps of one block",
        Distance::Blocks => "different blocks",
    };
    if race.same_value {
        format!("{threads} write the same value to {place}")
    } else if race.in_lockstep {
        format!("{threads} rely on lockstep for {place}")
    } else {
        format!("data race on {place}, between {threads}")
    }
}

fn label(finding: &Finding, site: &Site, (kind, semantics): (AccessKind, Semantics)) -> String {
    let thread = phrases::thread(finding, site);
    let value = site.value.map(phrases::value);
    let action = match (kind, value) {
        (AccessKind::Read, Some(value)) => format!("reads {value}"),
        (AccessKind::Read, None) => "reads it".to_owned(),
        (AccessKind::Write, Some(value)) => format!("writes {value}"),
        (AccessKind::Write, None) => "writes it".to_owned(),
        (_, Some(value)) => format!("atomically updates it to {value}"),
        (_, None) => "atomically updates it".to_owned(),
    };
    let manner = match (semantics.order, semantics.scope) {
        (Order::Volatile, _) => " (volatile)",
        (Order::Weak, _) | (_, Scope::Gpu | Scope::Sys) => "",
        (_, Scope::Cta) => " (block scope)",
        (_, Scope::Cluster) => " (cluster scope)",
    };
    format!("{thread} {action}{manner}")
}

type Help = Vec<&'static str>;

fn same_value() -> (&'static str, Help) {
    let why = "nothing orders the two writes, but the result is the same in either order";
    (why, vec!["let only one thread write it, or make the writes atomic"])
}

fn in_lockstep() -> (&'static str, Help) {
    let why = "this GPU runs a warp's lanes in step, so the volatile accesses are in order here, \
               but from sm_70 they race";
    (why, vec![barrier(Distance::Lanes)])
}

fn why(race: &Race) -> &'static str {
    match race.cause {
        Cause::NoBarrier => "no barrier that both threads pass lies between the two accesses",
        Cause::WarpBarrierOnly => {
            "only a `__syncwarp()` lies between the two accesses, and it does not order other warps"
        }
        Cause::ReliesOnLockstep => {
            "being in one warp does not order the lanes: the compiler may reorder the accesses or \
             keep a value in a register, and from sm_70 lanes may also run apart"
        }
        Cause::ExchangeAsFence => {
            "only a shuffle or a vote lies between the two accesses, and those do not order memory"
        }
        Cause::VolatileAsBarrier if race.distance == Distance::Lanes => {
            "`volatile` keeps each thread's own accesses in order, but from sm_70 the lanes of a \
             warp need not run in step"
        }
        Cause::VolatileAsBarrier => {
            "`volatile` makes each access happen, but does not make one thread wait for another"
        }
        Cause::AccessScopeTooNarrow => {
            "the accesses are atomic only within their scope, which leaves the other thread out"
        }
        Cause::FenceScopeTooNarrow => {
            "a flag passes between the threads, but the scope of a fence, release or acquire around \
             it leaves the other thread out"
        }
        Cause::NoRelease => {
            "a flag passes between the threads, but no fence comes before it is written, so it \
             orders nothing else"
        }
        Cause::OutsideRelease => {
            "a flag passes between the threads after a fence, but that fence does not cover the first \
             access, which comes after it or is made by another thread with no barrier between"
        }
        Cause::CheckedByAtomic => {
            "the read is formally a race, but the atomic checks its value, so a stale one only costs \
             another try"
        }
        Cause::NoAcquire => {
            "the first thread released its access through a flag, but the second has no fence after \
             reading that flag, so it may use stale data"
        }
        Cause::AtomicWithPlain => {
            "an atomic is safe only against other atomics, and nothing orders it with the plain access"
        }
        Cause::MixedSizes => {
            "accesses of different sizes are not atomic with respect to each other"
        }
        Cause::NoOrderBetweenBlocks => {
            "blocks run in any order, and `__syncthreads()` orders only the threads of one block"
        }
        Cause::LostUpdate => {
            "several threads read the old value and write back a new one, so an update can be lost"
        }
        Cause::SameTarget => {
            "several threads store to the same element, and any of them may be last"
        }
        Cause::SharedScratch => {
            "every thread uses the same memory as its own work space, so each may read another's values"
        }
    }
}

fn help(race: &Race, space: Option<Space>) -> Help {
    const ACQUIRE: &str =
        "add `__threadfence()` after reading the flag, or read it with `memory_order_acquire`";
    // Only the blocks of one cluster reach each other's shared memory, and it ends with the launch.
    let is_in_cluster = race.distance == Distance::Blocks && space == Some(Space::Shared);
    let barrier = match is_in_cluster {
        true => {
            "put `cluster.sync()` between the two accesses, where every thread of the cluster reaches it"
        }
        false => barrier(race.distance),
    };
    match race.cause {
        Cause::NoBarrier
        | Cause::ReliesOnLockstep
        | Cause::ExchangeAsFence
        | Cause::VolatileAsBarrier => vec![barrier],
        Cause::WarpBarrierOnly => vec!["use `__syncthreads()` in place of the `__syncwarp()`"],
        Cause::AccessScopeTooNarrow => {
            vec![
                "use device scope on both sides, such as `atomicAdd` in place of `atomicAdd_block`",
            ]
        }
        Cause::FenceScopeTooNarrow => vec![
            "use device scope on both sides, such as `__threadfence()` in place of `__threadfence_block()`",
        ],
        Cause::NoRelease => vec![
            "add `__threadfence()` before writing the flag, or write it with `memory_order_release`",
            ACQUIRE,
        ],
        Cause::OutsideRelease => vec![
            "if one thread signals for its block, put `__syncthreads()` before its fence",
            "otherwise move the access before the fence, inside the critical section",
        ],
        Cause::CheckedByAtomic => vec!["to be exact, read it with a relaxed atomic load"],
        Cause::NoAcquire => vec![ACQUIRE],
        Cause::AtomicWithPlain if race.distance == Distance::Blocks && !is_in_cluster => {
            vec!["make the plain access atomic too, or move it to another launch"]
        }
        Cause::AtomicWithPlain => vec![barrier, "or make the plain access atomic too"],
        Cause::MixedSizes => vec!["access it with one size everywhere"],
        Cause::NoOrderBetweenBlocks => {
            vec![barrier, "if the blocks update an array in place, write to a second array instead"]
        }
        Cause::LostUpdate => vec![
            "update it with an atomic, such as `atomicAdd` or `atomicMax`",
            "if each thread should have an element of its own, check the index",
        ],
        Cause::SameTarget => vec![
            "if each thread should have an element of its own, check the index",
            "otherwise let one thread write it, or choose the winner with an atomic",
        ],
        Cause::SharedScratch => vec![
            "give each thread its own copy: a local array, or its own slice of the buffer",
            "if they all need the same values, let one thread write them, with a barrier before and after",
        ],
    }
}

fn barrier(distance: Distance) -> &'static str {
    match distance {
        Distance::Lanes => "put `__syncwarp()` between the two accesses",
        Distance::Warps => {
            "put `__syncthreads()` between the two accesses, where every thread reaches it"
        }
        Distance::Blocks => {
            "split the kernel into two launches, or put a cooperative `grid.sync()` between the accesses"
        }
    }
}
