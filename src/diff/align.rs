//! One thread's events in both builds, side by side, with what became of each.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use similar::{Algorithm, DiffOp};

use super::pair::{self, Partners};
use super::record::Record;
use super::{Action, Event, Side, Sides, Source, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Same,
    /// A store that is overwritten or never read, or a load that is not used.
    Dropped,
    /// A load that is left out, since the thread has read or written the element already.
    KeptInRegister,
    Moved,
    /// Part of a wider access in the optimised build.
    Merged,
    /// In one build only: a speculative load, a poll, or on a path that the other did not take.
    Unmatched,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub event: Event,
    pub fate: Fate,
    /// Its position in the other build.
    pub partner: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Alignment {
    pub thread: Thread,
    pub steps: Sides<Vec<Step>>,
    /// Positions in `steps`, rising on both sides. Partners that changed order have a row each.
    pub rows: Vec<Sides<Option<usize>>>,
    /// Whether the thread did more than this.
    pub is_cut: bool,
}

/// For the order in which the optimised build has the debug build's events, those that stay in
/// line. Most threads have the same order.
type Orders = FxHashMap<Vec<usize>, Vec<usize>>;

pub fn all(records: Sides<Vec<Record>>) -> Vec<Alignment> {
    let mut orders = Orders::default();
    let both = records.optimised.into_iter().zip(records.debug);
    both.map(|(optimised, debug)| Alignment::new(Sides { optimised, debug }, &mut orders)).collect()
}

impl Alignment {
    fn new(records: Sides<Record>, orders: &mut Orders) -> Self {
        let thread = records.debug.thread;
        let is_cut = records.optimised.is_cut || records.debug.is_cut;
        let mut events = records.map(|record| record.events);
        if is_cut {
            let ends = common_end(events.as_ref().map(Vec::as_slice));
            Side::BOTH.into_iter().for_each(|side| events[side].truncate(ends[side]));
        }
        let slices = events.as_ref().map(Vec::as_slice);
        let partners = pair::partners(slices);
        let in_line = in_line(slices, &partners, orders);
        let fates = fates(slices, &partners, &in_line);
        let rows = rows(&partners, &in_line);
        let steps = Sides::from_fn(|side| {
            let all = std::mem::take(&mut events[side]).into_iter().zip(&fates[side]);
            let step = |((event, &fate), &partner)| Step { event, fate, partner };
            all.zip(&partners[side]).map(step).collect()
        });
        Self { thread, steps, rows, is_cut }
    }

    /// The first pair with different values, in the debug build's order.
    pub fn parting(&self) -> Option<Sides<usize>> {
        let mut pairs = (self.steps.debug.iter().enumerate())
            .filter_map(|(debug, step)| Some(Sides { optimised: step.partner?, debug }));
        pairs.find(|&at| self.values_differ(Side::Debug, at.debug))
    }

    /// Whether the step has a partner with another value.
    pub fn values_differ(&self, side: Side, at: usize) -> bool {
        let step = &self.steps[side][at];
        let partner = step.partner.map(|partner| &self.steps[side.other()][partner]);
        partner.is_some_and(|partner| partner.event.has_other_value_than(&step.event))
    }

    /// The other row of a pair that changed order.
    pub fn partner_row(&self, row: usize) -> Option<usize> {
        let (side, at) = self.leading(*self.rows.get(row)?)?;
        let partner = Some(self.steps[side][at].partner?);
        self.rows.iter().position(|other| other[side.other()] == partner).filter(|&at| at != row)
    }

    /// Where a step is in the source. The optimiser loses lines, so its twin says, if it has one.
    pub fn source(&self, side: Side, at: usize) -> &Source {
        let step = &self.steps[side][at];
        let twin = step.partner.filter(|_| side == Side::Optimised);
        &twin.map_or(step, |at| &self.steps.debug[at]).event.source
    }

    /// What stands for a row: the debug build's step, whose line is surer, if there is one.
    pub fn leading(&self, row: Sides<Option<usize>>) -> Option<(Side, usize)> {
        let on = |side| row[side].map(|at| (side, at));
        on(Side::Debug).or(on(Side::Optimised))
    }
}

/// Records that were cut short end at different points of the program. This is the last point that
/// is plain in both: a barrier, or the only load of an element.
fn common_end(events: Sides<&[Event]>) -> Sides<usize> {
    let mut landmarks = FxHashMap::<_, Sides<Vec<usize>>>::default();
    for side in Side::BOTH {
        for (at, event) in events[side].iter().enumerate() {
            if matches!(event.action, Action::Load | Action::Barrier | Action::WarpBarrier) {
                landmarks.entry((event.location(), event.phase)).or_default()[side].push(at);
            }
        }
    }
    let ends = landmarks.values().filter_map(|at| match (&at.optimised[..], &at.debug[..]) {
        ([optimised], [debug]) => Some(Sides { optimised: optimised + 1, debug: debug + 1 }),
        _ => None,
    });
    ends.max_by_key(|end| end.debug).unwrap_or_default()
}

/// The most of the debug build's paired events that kept their order. One that crossed a barrier
/// has moved, and the barrier has not.
fn in_line(events: Sides<&[Event]>, partners: &Partners, orders: &mut Orders) -> Vec<usize> {
    let staying =
        events.optimised.iter().zip(&partners.optimised).filter_map(|(event, partner)| {
            partner.filter(|&at| event.target.is_none() || events.debug[at].phase == event.phase)
        });
    let common = |order: &Vec<usize>| {
        let mut sorted = order.clone();
        sorted.sort_unstable();
        let edits = similar::capture_diff_slices(Algorithm::Myers, &sorted, order);
        let kept = edits.iter().filter(|edit| matches!(edit, DiffOp::Equal { .. }));
        kept.flat_map(|edit| &sorted[edit.old_range()]).copied().collect()
    };
    orders.entry(staying.collect()).or_insert_with_key(common).clone()
}

fn rows(partners: &Partners, in_line: &[usize]) -> Vec<Sides<Option<usize>>> {
    let pairs = (in_line.iter())
        .filter_map(|&debug| Some(Sides { optimised: partners.debug[debug]?, debug }));
    let (mut rows, mut next) = (Vec::new(), Sides::<usize>::default());
    for pair in pairs.map(Some).chain([None]) {
        let end = pair.unwrap_or(partners.as_ref().map(Vec::len));
        for side in Side::BOTH {
            let alone = |at| Sides::from_fn(|this| (this == side).then_some(at));
            rows.extend((next[side]..end[side]).map(alone));
        }
        rows.extend(pair.map(|pair| pair.map(Some)));
        next = end.map(|at| at + 1);
    }
    rows
}

fn fates(events: Sides<&[Event]>, partners: &Partners, in_line: &[usize]) -> Sides<Vec<Fate>> {
    let width = |event: &Event| event.target.as_ref().map(|target| target.width);
    let inner_bytes = inner_bytes(events.optimised);
    let (mut touched, mut has_parted) = (FxHashSet::default(), false);
    let last_stores: FxHashMap<_, usize> = (events.debug.iter().enumerate())
        .filter(|(_, event)| event.action == Action::Store)
        .map(|(at, event)| (event.location(), at))
        .collect();
    let fate = |(at, event): (usize, &Event)| {
        let is_known = !touched.insert(event.location());
        if let Some(twin) = partners.debug[at].map(|partner| &events.optimised[partner]) {
            has_parted |= twin.has_other_value_than(event);
            return match in_line.binary_search(&at) {
                _ if width(twin) > width(event) => Fate::Merged,
                Ok(_) => Fate::Same,
                Err(_) => Fate::Moved,
            };
        }
        match event.action {
            _ if !event.target.as_ref().is_some_and(|target| target.is_weak) => Fate::Unmatched,
            _ if inner_bytes.contains(&(event.action, event.location())) => Fate::Merged,
            Action::Load if is_known => Fate::KeptInRegister,
            Action::Store if last_stores[&event.location()] > at => Fate::Dropped,
            // With other values it may have taken another path.
            _ if has_parted => Fate::Unmatched,
            _ => Fate::Dropped,
        }
    };
    let debug: Vec<Fate> = events.debug.iter().enumerate().map(fate).collect();
    let shared = |partner: &Option<usize>| partner.map_or(Fate::Unmatched, |at| debug[at]);
    Sides { optimised: partners.optimised.iter().map(shared).collect(), debug }
}

/// Where a narrower access would lie inside one of these, but not at its start.
fn inner_bytes(events: &[Event]) -> FxHashSet<(Action, Option<(usize, u32)>)> {
    let mut inner = FxHashSet::default();
    for (action, target) in events.iter().filter_map(|e| Some((e.action, e.target.as_ref()?))) {
        let offsets = (1..target.value.ty.bytes()).map(|byte| target.offset.wrapping_add(byte));
        inner.extend(offsets.map(|offset| (action, Some((target.variable.id, offset)))));
    }
    inner
}
