//! The descriptors with which `wgmma` finds a matrix in shared memory (ISA 9.7.15.5.1.2).
//!
//! Both factors are seen as rows along K: those of A, and the columns of B. Memory is read in
//! chunks, which no swizzle splits.

use std::ops::Range;

use super::cells::Matrix;
use super::element::Element;

pub const CHUNK_BYTES: u32 = 16;
/// A descriptor's addresses have 18 bits.
const ADDRESS_MASK: u32 = 0x3ffff;

/// The words at one address.
pub type Chunk = [u32; CHUNK_BYTES as usize / 4];

struct Descriptor {
    start: u32,
    leading_offset: u32,
    stride_offset: u32,
    base_offset: u32,
    /// The chunks in a line of the swizzle's pattern, which is 1 for no swizzle.
    width: u32,
}

impl Descriptor {
    fn new(bits: u64) -> Self {
        let field = |shift: u32| ((bits >> shift) as u32) << 4 & ADDRESS_MASK;
        Self {
            start: field(0),
            leading_offset: field(16),
            stride_offset: field(32),
            base_offset: (bits >> 49) as u32 & 7,
            width: [1, 8, 4, 2][(bits >> 62) as usize],
        }
    }

    /// Eight lines of `width` chunks make a tile.
    fn address(&self, line: u32, chunk: u32, is_transposed: bool) -> u32 {
        let (to_next_lines, to_next_chunks) = match is_transposed && self.width == 1 {
            true => (self.leading_offset, self.stride_offset),
            false => (self.stride_offset, self.leading_offset),
        };
        let tile = line / 8 * to_next_lines + chunk / self.width * to_next_chunks;
        let plain = self.start + tile + (line % 8 * self.width + chunk % self.width) * CHUNK_BYTES;
        let swizzle = (plain >> 7).wrapping_sub(self.base_offset) % self.width;
        (plain ^ (swizzle * CHUNK_BYTES)) & ADDRESS_MASK
    }
}

/// A factor in shared memory, as far as one warp reads it.
pub(super) struct SharedFactor {
    pub element: Element,
    /// Along M or N.
    pub rows: usize,
    /// Elements along K.
    pub depth: usize,
    /// Whether it is contiguous along M or N, and not along K.
    pub is_transposed: bool,
}

impl SharedFactor {
    fn chunks_of(&self, elements: usize) -> u32 {
        (elements * self.element.bits() / 8) as u32 / CHUNK_BYTES
    }

    /// The lines that hold the rows from `first`, and the chunks of each.
    fn extent(&self, first: usize) -> (Range<u32>, Range<u32>) {
        let end = first + self.rows;
        match self.is_transposed {
            true => (0..self.depth as u32, self.chunks_of(first)..self.chunks_of(end)),
            false => (first as u32..end as u32, 0..self.chunks_of(self.depth)),
        }
    }

    /// The address of each chunk of the rows from `first`.
    pub fn addresses(&self, descriptor: u64, first: usize) -> Vec<u32> {
        let (descriptor, (lines, chunks)) = (Descriptor::new(descriptor), self.extent(first));
        let places = lines.flat_map(|line| chunks.clone().map(move |chunk| (line, chunk)));
        places.map(|(line, chunk)| descriptor.address(line, chunk, self.is_transposed)).collect()
    }

    /// The cell at a row and a place along K, given what lies at [`Self::addresses`].
    fn cells<'a>(&self, chunks: &'a [Chunk]) -> impl Fn(usize, usize) -> u32 + 'a {
        let (words, bits) = (chunks.as_flattened(), self.element.cell_bits());
        let (per_row, per_step) =
            if self.is_transposed { (1, self.rows) } else { (self.element.cells(self.depth), 1) };
        move |row, step| {
            let bit = (row * per_row + step * per_step) * bits;
            words[bit / 32] >> (bit % 32) & u32::MAX >> (32 - bits)
        }
    }

    pub fn as_a(&self, chunks: &[Chunk]) -> Matrix {
        Matrix::from_fn(self.rows, self.element.cells(self.depth), self.cells(chunks))
    }

    pub fn as_b(&self, chunks: &[Chunk]) -> Matrix {
        let cell = self.cells(chunks);
        Matrix::from_fn(self.element.cells(self.depth), self.rows, |step, row| cell(row, step))
    }
}
