//! Shows observers the bytes that asynchronous instructions move, as accesses of their issuers.

use super::Executor;
use crate::lanes::{LaneMask, Row};
use crate::machine::Contents;
use crate::machine::asynchronous::{Delivery, Issuer, Piece, Spot};
use crate::machine::event::{Access, Actor, Pattern};
use crate::program::{AccessKind, Semantics};

const MOST_WORDS: usize = Piece::MAX_BYTES as usize / 4;

/// One end of an aligned part of a piece.
struct End {
    at: Spot,
    offsets: Row,
    held: [Row; MOST_WORDS],
}

fn rows_of(bytes: &[u8]) -> [Row; MOST_WORDS] {
    let byte = |at: usize| bytes.get(at).copied().unwrap_or_default();
    let word = |word: usize| u32::from_le_bytes(std::array::from_fn(|at| byte(4 * word + at)));
    std::array::from_fn(|index| Row::splat(word(index)))
}

impl Executor<'_> {
    /// The instruction in hand.
    pub(super) fn issuer(&self) -> Issuer {
        let (block, warp, running) = (self.block.resident, self.warp.index, &self.warp.running);
        Issuer { block, warp, pc: running.pc, stack: running.stack.clone(), step: self.log.steps }
    }

    /// For what the instruction in hand writes at once: an mbarrier or a tensor map.
    pub(super) fn write_now(&mut self, lane: usize, from: Option<Spot>, to: Spot, data: &[u8]) {
        let piece = Piece { lane, size: data.len() as u32, from, to: Some(to) };
        self.tell_delivery(&self.issuer(), &piece, data, false);
        self.write_at(to, data);
    }

    /// Call it before `data` is written, if the piece has a destination.
    #[inline]
    pub(super) fn tell_delivery(&self, issuer: &Issuer, piece: &Piece, data: &[u8], reduces: bool) {
        let mut done = 0;
        while self.grid.interests.deliveries && done < piece.size {
            // An access is a power of two long, and aligned.
            let [from, to] = [piece.from, piece.to]
                .map(|end| end.map(|at| Spot { offset: at.offset + done, ..at }));
            let longest = 1 << (piece.size - done).min(Piece::MAX_BYTES).ilog2();
            let bits = from.iter().chain(&to).fold(longest, |bits, at| bits | at.offset);
            let size = 1 << bits.trailing_zeros();
            let data = data.get(done as usize..(done + size) as usize).unwrap_or_default();
            self.tell_part(issuer, &Piece { lane: piece.lane, size, from, to }, data, reduces);
            done += size;
        }
    }

    #[cold]
    fn tell_part(&self, issuer: &Issuer, part: &Piece, data: &[u8], reduces: bool) {
        let (lanes, words) = (LaneMask::only(part.lane), part.size.div_ceil(4) as usize);
        let [from, to] = [part.from, part.to].map(|at| Some(self.end_at(at?, part.size)));
        let stored = rows_of(data);
        let read = from.as_ref().and_then(|end| self.read_of(end, part.size));
        let write = to.as_ref().and_then(|end| self.read_of(end, part.size)).map(|read| Access {
            kind: if reduces { AccessKind::Reduction } else { AccessKind::Write },
            loaded: if reduces { read.loaded } else { &[] },
            stored: &stored[..words],
            writers: lanes,
            ..read
        });
        let Issuer { block, warp, pc, ref stack, step: issued } = *issuer;
        let delivery = Delivery { issued, read, write };
        self.tell(lanes, |observer, by| {
            observer.delivered(&Actor { block, warp, pc, stack, ..*by }, &delivery);
        });
    }

    fn end_at(&self, at: Spot, size: u32) -> End {
        let mut held = [0; Piece::MAX_BYTES as usize];
        self.read_at(at, &mut held[..size as usize]);
        End { at, offsets: Row::splat(at.offset), held: rows_of(&held) }
    }

    /// `None` in the shared memory of a block that has exited.
    fn read_of<'e>(&'e self, end: &'e End, size: u32) -> Option<Access<'e>> {
        Some(Access {
            kind: AccessKind::Read,
            semantics: Semantics::WEAK,
            region: end.at.region,
            offsets: &end.offsets,
            pattern: Pattern::Uniform,
            size,
            loaded: &end.held[..size.div_ceil(4) as usize],
            stored: &[],
            writers: LaneMask::NONE,
            contents: Contents::Paged(self.bytes_of(end.at.region)?),
        })
    }
}
