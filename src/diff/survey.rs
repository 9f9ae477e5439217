//! What the recorded threads have in common, and where the builds' values first part.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::{Action, Alignment, Event, Fate, Side, Sides, Source, Step, Thread, Variable, select};
use crate::launch::Setup;
use crate::ptx::Space;

pub struct Survey {
    pub recorded_threads: usize,
    pub all_threads: u64,
    /// How many of the recorded threads did more than was compared.
    pub cut_threads: usize,
    /// In the order in which the threads come to them.
    pub changes: Vec<Change>,
    /// Only those with changes or the parting. That of the parting is first, then the most common.
    pub patterns: Vec<Pattern>,
    pub parting: Option<Parting>,
}

/// The accesses of one line to one variable that had one fate.
pub struct Change {
    pub fate: Fate,
    pub action: Action,
    /// The debug build, but for what only the optimised build does.
    pub side: Side,
    pub source: Arc<Source>,
    pub variable: Option<Arc<Variable>>,
    pub count: u64,
}

/// Threads in which the optimiser changed the same things.
pub struct Pattern {
    pub threads: Vec<Thread>,
    pub example: Alignment,
}

/// The first access that reads or writes another value in one build than in the other.
pub struct Parting {
    pub thread: Thread,
    pub events: Sides<Event>,
    pub missed_store: Option<MissedStore>,
}

/// The store that a load saw in the debug build, and that the optimised one had not made by then.
pub struct MissedStore {
    pub thread: Thread,
    pub event: Event,
    /// Whether the optimised build never makes it.
    pub is_dropped: bool,
    /// Whether, in the optimised build and between the same two barriers, the block loads from the
    /// variable only before it stores to it.
    pub loads_see_original: bool,
}

type ChangeKey = (Fate, Action, Side, usize, Option<usize>);

fn changes_in(alignment: &Alignment) -> impl Iterator<Item = (ChangeKey, &Step)> {
    alignment.rows.iter().filter_map(|&row| {
        let (side, at) = alignment.leading(row)?;
        let step @ Step { event, fate, partner } = &alignment.steps[side][at];
        let variable = event.location().map(|(variable, _)| variable);
        (*fate != Fate::Same && (side == Side::Debug || partner.is_none()))
            .then_some(((*fate, event.action, side, event.source.line_id, variable), step))
    })
}

impl Survey {
    pub(super) fn of(alignments: Vec<Alignment>, setup: &Setup) -> Self {
        let parted = (alignments.iter())
            .filter_map(|alignment| Some((alignment, alignment.parting()?)))
            .min_by_key(|(alignment, at)| alignment.steps.debug[at.debug].event.step);
        let parting = parted.map(|(alignment, at)| Parting::new(&alignments, alignment, at));
        let (recorded_threads, all_threads) = (alignments.len(), select::thread_count(setup));
        let cut_threads = alignments.iter().filter(|alignment| alignment.is_cut).count();
        let (changes, patterns) = fold(alignments, parting.as_ref().map(|parting| parting.thread));
        Self { recorded_threads, all_threads, cut_threads, changes, patterns, parting }
    }
}

fn fold(alignments: Vec<Alignment>, parted: Option<Thread>) -> (Vec<Change>, Vec<Pattern>) {
    let mut changes = IndexMap::<ChangeKey, Change, FxBuildHasher>::default();
    let mut patterns = IndexMap::<Vec<usize>, Pattern>::new();
    for alignment in alignments {
        let mut own = IndexSet::<usize, FxBuildHasher>::default();
        for (key @ (fate, action, side, ..), Step { event, .. }) in changes_in(&alignment) {
            let entry = changes.entry(key);
            own.insert(entry.index());
            let first = || {
                let variable = event.target.as_ref().map(|target| target.variable.clone());
                Change { fate, action, side, source: event.source.clone(), variable, count: 0 }
            };
            entry.or_insert_with(first).count += 1;
        }
        let (thread, is_parted) = (alignment.thread, Some(alignment.thread) == parted);
        if own.is_empty() && !is_parted {
            continue;
        }
        own.sort_unstable();
        let first = || Pattern { threads: Vec::new(), example: alignment.clone() };
        let pattern = patterns.entry(own.into_iter().collect()).or_insert_with(first);
        pattern.threads.push(thread);
        if is_parted {
            pattern.example = alignment;
        }
    }
    let mut patterns: Vec<Pattern> = patterns.into_values().collect();
    patterns
        .sort_by_key(|p| std::cmp::Reverse((Some(p.example.thread) == parted, p.threads.len())));
    (changes.into_values().collect(), patterns)
}

impl Parting {
    fn new(all: &[Alignment], alignment: &Alignment, at: Sides<usize>) -> Self {
        let events = Sides::from_fn(|side| alignment.steps[side][at[side]].event.clone());
        let missed_store = MissedStore::find(all, alignment.thread, events.as_ref());
        Self { thread: alignment.thread, events, missed_store }
    }
}

impl MissedStore {
    fn find(all: &[Alignment], reader: Thread, load: Sides<&Event>) -> Option<Self> {
        let read = load.debug.target.as_ref().filter(|_| load.debug.action == Action::Load)?;
        let is_global = read.variable.space == Space::Global;
        let is_in_block = |other: &&Alignment| {
            (other.thread.launch, other.thread.block) == (reader.launch, reader.block)
        };
        let is_earlier_write = |Step { event, .. }: &&Step| {
            event.action != Action::Load
                && event.location() == load.debug.location()
                && event.step < load.debug.step
        };
        let (writer, store) = (all.iter().filter(|other| is_global || is_in_block(other)))
            .flat_map(|other| {
                other.steps.debug.iter().filter(is_earlier_write).map(move |s| (other, s))
            })
            .max_by_key(|(_, store)| store.event.step)?;
        let is_dropped = store.fate == Fate::Dropped;
        let made_at = store.partner.map(|at| writer.steps.optimised[at].event.step);
        let is_missed = is_dropped || made_at.is_some_and(|step| step > load.optimised.step);
        // A thread that was not recorded may have written since.
        let is_seen =
            store.event.action == Action::Store && !store.event.has_other_value_than(load.debug);
        (is_missed && is_seen).then(|| Self {
            thread: writer.thread,
            event: store.event.clone(),
            is_dropped,
            loads_see_original: loads_come_first(all.iter().filter(is_in_block), load.optimised),
        })
    }
}

fn loads_come_first<'a>(block: impl Iterator<Item = &'a Alignment> + Clone, load: &Event) -> bool {
    let variable = |event: &Event| event.location().map(|(variable, _)| variable);
    let events = (block.clone().flat_map(|alignment| &alignment.steps.optimised))
        .map(|step| &step.event)
        .filter(|event| event.phase == load.phase && variable(event) == variable(load));
    let (loads, writes): (Vec<&Event>, Vec<&Event>) =
        events.partition(|e| e.action == Action::Load);
    let last_load = loads.iter().map(|event| event.step).max();
    !block.into_iter().any(|alignment| alignment.is_cut)
        && writes.iter().all(|write| Some(write.step) > last_load)
}
