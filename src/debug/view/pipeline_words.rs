//! Work in flight and mbarriers in words, for the command line and the screen alike.

use super::words::of_block;
use super::{FlightView, MbarrierView, MbarrierWaiters};
use crate::debug::{Session, Span, Stage, Work};
use crate::geometry::ThreadId;
use crate::machine::asynchronous::{Completion, MbarrierStatus, Operation};
use crate::program::asynchronous::Queue;
use crate::report::wording::phrases;

fn name_of(operation: Operation) -> &'static str {
    match operation {
        Operation::Copy => "cp.async",
        Operation::BulkLoad => "bulk copy",
        Operation::BulkStore => "bulk store",
        Operation::Store => "st.async",
        Operation::Wgmma => "wgmma",
    }
}

/// What the queue's `commit_group` and `wait_group` start with.
fn prefix_of(queue: Queue) -> &'static str {
    match queue {
        Queue::Copy => "cp.async",
        Queue::Bulk => "cp.async.bulk",
        Queue::Wgmma => "wgmma",
    }
}

impl Session {
    fn describe_work(&self, work: Work) -> String {
        format!("{} ({})", name_of(work.operation), self.describe_pc(work.pc))
    }

    pub fn describe_stage(&self, stage: Stage) -> String {
        match stage {
            Stage::Issued(work) => format!("issues {}", self.describe_work(work)),
            Stage::Landed(work) => format!("{} lands", self.describe_work(work)),
            Stage::PhaseEnded(phase) => format!("phase {phase} ends"),
        }
    }

    /// Who issued it, what it moves, and what will complete it.
    pub fn describe_flight(&self, flight: &FlightView) -> [String; 3] {
        let FlightView { thread, lanes, issued, .. } = *flight;
        let threads = lanes.iter().map(|lane| ThreadId::new(thread.block, thread.warp(), lane));
        let mut who = phrases::numbered("thread", threads.map(|thread| thread.index));
        who.extend(
            (thread.block != self.focus.block).then(|| of_block(self.launch().grid, thread.block)),
        );
        let completion = match flight.completion {
            Some(Completion::OpenGroup(queue)) => {
                format!("its group is open, and needs `{}.commit_group`", prefix_of(queue))
            }
            Some(Completion::Group(queue, later)) => {
                let or_less = if later > 0 { " or less" } else { "" };
                format!("complete at `{}.wait_group {later}`{or_less}", prefix_of(queue))
            }
            Some(Completion::Mbarrier(at)) => {
                format!("complete with a phase of {}", self.describe_span(self.mbarrier_span(at)))
            }
            None => "nothing completes it: its mbarrier's address is at fault".into(),
        };
        let issue = format!("{} by {who} in step {issued}", self.describe_work(flight.work));
        [issue, self.describe_route(flight), completion]
    }

    fn describe_route(&self, flight: &FlightView) -> String {
        let extents = |spans: &[Span]| {
            phrases::list(&Vec::from_iter(spans.iter().map(|&span| self.describe_extent(span))))
        };
        let (from, to) = (extents(&flight.sources), extents(&flight.destinations));
        let bytes = phrases::amount(flight.bytes.into(), "byte");
        let onto = if flight.reduces { "reduced into" } else { "to" };
        match (flight.work.operation, flight.bytes_without_source) {
            (Operation::Wgmma, _) => format!("reads {bytes} of {from}"),
            (Operation::Store, _) => format!("{bytes} from registers {onto} {to}"),
            (_, 0) => format!("{bytes} from {from} {onto} {to}"),
            (_, fill) if fill == flight.bytes => format!("{bytes} of fill {onto} {to}"),
            (_, fill) => format!("{bytes}, {fill} of them fill, from {from} {onto} {to}"),
        }
    }

    /// By its first cell and its last.
    fn describe_extent(&self, span: Span) -> String {
        let size = self.cell_type(span).map_or(1, |ty| ty.bytes()).min(span.size);
        let (span, owner) = self.brought_home(span);
        let cell = |offset| self.name_of(Span { offset, size, ..span });
        match (cell(span.offset), cell(span.end() - size)) {
            (first, last) if first == last => format!("`{first}`{owner}"),
            (first, last) => format!("`{first}`..`{last}`{owner}"),
        }
    }

    /// Its state, and then what is on its way to it, if anything is.
    pub fn describe_mbarrier(&self, barrier: &MbarrierView) -> (String, Option<String>) {
        let MbarrierStatus { state, bytes_underway, arrivals_underway, .. } = barrier.status;
        let (name, phase) = (self.describe_span(barrier.span), state.phase);
        let bytes = phrases::amount(state.bytes.unsigned_abs().into(), "byte");
        let bytes = match state.bytes {
            ..0 => format!(", {bytes} more than expected"),
            0 => String::new(),
            1.. => format!(", {bytes} missing"),
        };
        let (pending, expected) = (state.pending, state.expected);
        let amounts = [(bytes_underway, "byte"), (arrivals_underway.into(), "arrival")];
        let amounts = amounts.into_iter().filter(|&(count, _)| count > 0);
        let amounts: Vec<_> = amounts.map(|(count, noun)| phrases::amount(count, noun)).collect();
        (
            format!("{name}: phase {phase}, {pending} of {expected} arrivals pending{bytes}"),
            (!amounts.is_empty()).then(|| format!("in flight: {}", phrases::list(&amounts))),
        )
    }

    pub fn describe_waiters(&self, barrier: &MbarrierView, waiters: &MbarrierWaiters) -> String {
        let who = phrases::numbered("thread", waiters.threads.iter().map(|thread| thread.index));
        let (place, parity) = (self.describe_pc(waiters.pc), waiters.parity);
        let over = if barrier.status.state.has_ended(parity) { ", which has ended" } else { "" };
        format!("waiting: {who} at {place}, for parity {parity}{over}")
    }
}
