//! The focused block's mbarriers, and the asynchronous work in flight that concerns it.

use indexmap::IndexMap;

use crate::debug::code::as_written;
use crate::debug::{Session, Span, Store, Work};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::asynchronous::{Completion, MbarrierStatus, Piece, Spot, Underway};
use crate::machine::event::Region;
use crate::program::Pc;

const MBARRIER_BYTES: u32 = 8;

/// A copy or a `wgmma` that has been issued and has not landed.
#[derive(Clone, Debug)]
pub struct FlightView {
    pub work: Work,
    /// The first of `lanes`.
    pub thread: ThreadId,
    pub lanes: LaneMask,
    pub issued: u64,
    /// From the first byte to the last, in each variable.
    pub sources: Vec<Span>,
    pub destinations: Vec<Span>,
    pub bytes: u32,
    /// Those of them that come from a fill or from registers.
    pub bytes_without_source: u32,
    pub reduces: bool,
    pub completion: Option<Completion>,
}

#[derive(Clone, Debug)]
pub struct MbarrierView {
    pub span: Span,
    pub status: MbarrierStatus,
    pub waiters: Vec<MbarrierWaiters>,
}

/// Threads at one place whose last test of the barrier failed.
#[derive(Clone, Debug)]
pub struct MbarrierWaiters {
    pub threads: Vec<ThreadId>,
    pub pc: Pc,
    pub parity: u32,
}

fn is_in(block: BlockId, at: Spot) -> bool {
    matches!(at.region, Region::Shared(owner) if owner.id == block)
}

impl Session {
    /// What the focused block has issued, and what others of its cluster send it, oldest first.
    pub fn flights(&self) -> Vec<FlightView> {
        let block = self.focus.block;
        let concerns_it = |work: &Underway| {
            let mut ends = work.pieces.iter().filter_map(|piece| piece.to);
            work.issuer.block.id == block || ends.any(|at| is_in(block, at))
        };
        let all = self.run().grid().into_iter().flat_map(|grid| grid.underway(block));
        all.filter(concerns_it).map(|work| self.view_of(&work)).collect()
    }

    fn view_of(&self, work: &Underway) -> FlightView {
        let Underway { operation, ref issuer, lanes, ref pieces, reduces, completion } = *work;
        let pc = as_written(&self.launch().kernel, issuer.pc, &issuer.stack);
        FlightView {
            work: Work { operation, pc },
            thread: ThreadId::new(issuer.block.id, issuer.warp, lanes.first()),
            lanes,
            issued: issuer.step,
            sources: self.extents(pieces, |piece| piece.from),
            destinations: self.extents(pieces, |piece| piece.to),
            bytes: pieces.iter().map(|piece| piece.size).sum(),
            bytes_without_source: pieces.iter().filter(|p| p.from.is_none()).map(|p| p.size).sum(),
            reduces,
            completion,
        }
    }

    fn extents(&self, pieces: &[Piece], end: fn(&Piece) -> Option<Spot>) -> Vec<Span> {
        let mut extents = IndexMap::new();
        for (at, size) in pieces.iter().filter_map(|piece| Some((end(piece)?, piece.size))) {
            let is_shared = matches!(at.region, Region::Shared(_));
            let variable = is_shared.then(|| self.launch().shared_variable_at(at.offset));
            let new = self.span_at(at, size);
            let extent = extents.entry((at.region, variable)).or_insert(new);
            let (offset, end) = (extent.offset.min(new.offset), extent.end().max(new.end()));
            *extent = Span { offset, size: end - offset, ..new };
        }
        extents.into_values().collect()
    }

    fn span_at(&self, at: Spot, size: u32) -> Span {
        let store = Store::seen_by(self.focus, self.launch().id, at.region);
        Span { store, offset: at.offset, size }
    }

    pub(super) fn mbarrier_span(&self, at: Spot) -> Span {
        self.span_at(at, MBARRIER_BYTES)
    }

    /// The focused block's, at this shared address.
    pub(super) fn own_mbarrier_span(&self, offset: u32) -> Span {
        let store = Store::Shared { launch: self.launch().id, block: self.focus.block };
        Span { store, offset, size: MBARRIER_BYTES }
    }

    /// Those that have been initialised, by address.
    pub fn mbarriers(&self) -> Vec<MbarrierView> {
        let block = self.focus.block;
        let all = self.run().grid().into_iter().flat_map(|grid| grid.mbarriers(block));
        let own = all.filter(|status| is_in(block, status.at) && self.block(block).is_some());
        let view = |status: MbarrierStatus| MbarrierView {
            span: self.mbarrier_span(status.at),
            waiters: self.waiters_at(status.at),
            status,
        };
        let mut views: Vec<_> = own.map(view).collect();
        views.sort_by_key(|view| view.span.offset);
        views
    }

    fn waiters_at(&self, barrier: Spot) -> Vec<MbarrierWaiters> {
        let (block, kernel) = (self.focus.block, &self.launch().kernel);
        let mut groups = IndexMap::<_, MbarrierWaiters>::new();
        for warp in self.block(block).into_iter().flat_map(|block| &block.warps) {
            for (at, parity, strand, lanes) in warp.mbarrier_waits(kernel) {
                if at == barrier {
                    let pc = as_written(kernel, strand.pc, &strand.stack);
                    let empty = MbarrierWaiters { threads: Vec::new(), pc, parity };
                    let group = groups.entry((self.describe_pc(pc), parity)).or_insert(empty);
                    group.threads.extend(lanes.iter().map(|l| ThreadId::new(block, warp.index, l)));
                }
            }
        }
        let in_order = |mut group: MbarrierWaiters| {
            group.threads.sort_unstable();
            group.threads.dedup();
            group
        };
        groups.into_values().map(in_order).collect()
    }
}
