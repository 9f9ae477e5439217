//! `wgmma.mma_async`. Each warp reads its own rows of A, and all of B, when a wait covers it.

use super::Executor;
use crate::alu::matrix::wgmma::{CHUNK_BYTES, Chunk, Wgmma};
use crate::lanes::{LaneMask, Row, WARP_SIZE};
use crate::machine::asynchronous::{Cluster, Event, Issue, Operation, Piece, Product, Role, Spot};
use crate::machine::exec::address::Pending;
use crate::program::asynchronous::Queue;
use crate::program::{AccessKind, Action, Origin};
use crate::ptx::Space;

impl Executor<'_> {
    pub(in crate::machine::exec) fn wgmma(&mut self, wgmma: &Wgmma, active: LaneMask) {
        let (warp, lane) = (self.warp.index, active.first());
        let issued = wgmma.issue(&self.registers(), warp, active);
        let sources = self.locate_chunks(&[&issued.a_addresses[..], &issued.b_addresses].concat());
        let piece = |&from| Piece { lane, size: CHUNK_BYTES, from: Some(from), to: None };
        let pieces: Vec<Piece> = sources.iter().flatten().map(piece).collect();
        self.with_cluster(|this, cluster| {
            let state = &mut cluster.warps[this.place_of(warp)];
            let (id, groups) = (this.next_operation(), &state.committed(Queue::Wgmma));
            let issue =
                Issue { id, operation: Operation::Wgmma, groups, pieces: &pieces, reduces: false };
            this.tell_event(active, Event::Issued(issue));
            let (issuer, group, chunks) = (this.issuer(), groups[lane], Vec::new());
            this.lend_registers(state, (wgmma, &issued), group, active);
            let (undefined, is_delivered) = (None, false);
            state.products.push(Product {
                issuer,
                group,
                issued,
                sources,
                chunks,
                undefined,
                is_delivered,
            });
        });
    }

    /// The hardware reads for the whole warp, so the chunks are dealt out among its lanes.
    fn locate_chunks(&self, addresses: &[u32]) -> Vec<Option<Spot>> {
        let mut spots = vec![None; addresses.len()];
        for (addresses, spots) in addresses.chunks(WARP_SIZE).zip(spots.chunks_mut(WARP_SIZE)) {
            let mut pending = Pending {
                lanes: LaneMask::below(addresses.len()),
                low: Row::from_fn(|lane| addresses.get(lane).copied().unwrap_or_default()),
                high: Row::ZERO,
                space: Some(Space::Shared),
                origin: Origin::Unknown,
                size: CHUNK_BYTES,
                kind: AccessKind::Read,
                faulted: LaneMask::NONE,
            };
            while let Some(target) = self.next_target(&mut pending) {
                for lane in target.lanes.iter() {
                    spots[lane] =
                        Some(Spot { region: target.region, offset: target.offsets[lane] });
                }
            }
        }
        spots
    }

    /// Of the first `groups` groups: the whole warpgroup's operands are read, and this warp gets its sums.
    pub(super) fn finish_products(&mut self, cluster: &mut Cluster, groups: u32) {
        let products =
            cluster.warps[self.warpgroup()].iter_mut().flat_map(|warp| &mut warp.products);
        products
            .filter(|product| product.group < groups)
            .for_each(|product| self.read_operands(product));
        let own = &mut cluster.warps[self.place_of(self.warp.index)];
        own.products
            .extract_if(.., |product| product.group < groups)
            .for_each(|mut product| self.deliver(&mut product));
        own.fencing = own.fencing.after_wait(self.warp.running.pc);
        self.warp.loans.retain(|_, loan| loan.group >= groups);
    }

    /// Gives this warp all its sums ahead of the wait.
    pub(super) fn deliver_sums(&mut self) {
        self.with_cluster(|this, cluster| {
            let own = &mut cluster.warps[this.place_of(this.warp.index)];
            own.products.iter_mut().for_each(|product| this.deliver(product));
        });
        let sums = self.warp.loans.values_mut().filter(|loan| loan.is_sum());
        sums.for_each(|loan| loan.role = Role::MovedSum);
    }

    fn read_operands(&mut self, product: &mut Product) {
        if !product.chunks.is_empty() {
            return;
        }
        let blank = vec![Chunk::default(); product.sources.len()];
        product.chunks = blank.clone();
        // An undefined operand is blamed on the product, and not on the wait.
        let wait = std::mem::replace(&mut self.warp.running.pc, product.issuer.pc);
        for (at, &source) in product.sources.iter().enumerate() {
            let Some(source) = source else { continue };
            let piece = Piece { lane: 0, size: CHUNK_BYTES, from: Some(source), to: None };
            self.tell_delivery(&product.issuer, &piece, &[], false);
            self.block
                .shared
                .read(source.offset, bytemuck::cast_slice_mut(&mut product.chunks[at]));
            if let Some(mark) = self.undefined_word(source, CHUNK_BYTES, 0) {
                let bytes = self.undefined_at(source, CHUNK_BYTES);
                let word = |word: usize| if bytes >> (4 * word) & 15 == 15 { u32::MAX } else { 0 };
                product.undefined.get_or_insert_with(|| (blank.clone(), mark)).0[at] =
                    std::array::from_fn(word);
            }
        }
        self.warp.running.pc = wait;
    }

    fn deliver(&mut self, product: &mut Product) {
        if std::mem::replace(&mut product.is_delivered, true) {
            return;
        }
        let launch = self.launch;
        let Action::Wgmma(wgmma) = launch.kernel.inner_action(product.issuer.pc) else { return };
        self.read_operands(product);
        self.mark_wgmma(wgmma, &product.issued, product.undefined.take());
        let (a, b) = product.chunks.split_at(product.issued.a_addresses.len());
        wgmma.complete(&product.issued, a, b, &mut self.registers());
    }
}
