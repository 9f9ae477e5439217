//! A whole matrix, gathered from registers or memory.

/// The bits of each cell, row after row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Matrix {
    pub columns: usize,
    pub cells: Vec<u32>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { columns, cells: vec![0; rows * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> u32) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for (row, cells) in matrix.rows_mut() {
            for (column, to) in cells.iter_mut().enumerate() {
                *to = cell(row, column);
            }
        }
        matrix
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.cells[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> u32 {
        self.cells[row * self.columns + column]
    }

    /// Each row, with its number.
    #[inline(always)]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = (usize, &mut [u32])> {
        self.cells.chunks_exact_mut(self.columns).enumerate()
    }

    #[inline(always)]
    pub fn change(&mut self, change: impl Fn(u32) -> u32) {
        for cell in &mut self.cells {
            *cell = change(*cell);
        }
    }
}

/// What is multiplied.
pub(super) struct Factors {
    pub a: Matrix,
    pub b: Matrix,
    /// Where A is sparse, the row of B that each of its cells multiplies.
    pub picks: Option<Matrix>,
}

impl Factors {
    /// Where a nonzero cell stands for an undefined one, sets each sum that such a cell is part of.
    pub fn spread_undefined(&self, sums: &mut Matrix) {
        let is_stacked = self.b.columns > sums.columns;
        for (row, sums) in sums.rows_mut() {
            let first = if is_stacked { row / 8 * 8 } else { 0 };
            for (column, a) in self.a.row(row).iter().enumerate() {
                let b = &self.b.row(self.partner(row, column))[first..];
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum |= a | b);
            }
        }
    }

    /// The row of B that a cell of A multiplies.
    #[inline(always)]
    pub fn partner(&self, row: usize, column: usize) -> usize {
        self.picks.as_ref().map_or(column, |picks| picks.at(row, column) as usize)
    }
}
