//! Which cells of a matrix each lane holds.
//!
//! Every layout is linear: each bit of a lane's number, and each bit of a cell's position among
//! that lane's cells, moves a fixed number of rows or columns.

use std::iter::successors;

use super::element::{Element, Major};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub row: usize,
    pub column: usize,
}

const fn down(row: usize) -> Place {
    Place { row, column: 0 }
}

const fn right(column: usize) -> Place {
    Place { row: 0, column }
}

/// `first`, twice that and so on, while below `end`.
fn doublings(first: usize, end: usize) -> impl Iterator<Item = usize> {
    successors(Some(first), |step| Some(2 * step)).take_while(move |&step| step < end)
}

/// Every sum of some of `steps`, in the order of the numbers whose bits choose them.
fn sums(steps: &[Place]) -> Vec<Place> {
    let mut places = vec![Place::default()];
    for step in steps {
        let moved = |at: &Place| Place { row: at.row + step.row, column: at.column + step.column };
        places.extend(places.iter().map(moved).collect::<Vec<_>>());
    }
    places
}

/// A lane's cell lies at the sum of a place from `lanes` and one from `cells`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub rows: usize,
    pub columns: usize,
    pub lanes: Vec<Place>,
    pub cells: Vec<Place>,
}

impl Layout {
    /// Tiles of 8 rows, in which each four lanes share a row and hold `run` cells apiece.
    /// `tiles` are the steps from tile to tile.
    fn tiled(rows: usize, columns: usize, run: usize, tiles: impl Iterator<Item = Place>) -> Self {
        let lanes = sums(&[right(run), right(2 * run), down(1), down(2), down(4)]);
        let steps: Vec<_> = doublings(1, run).map(right).chain(tiles).collect();
        let mut cells = sums(&steps);
        // A width that is no power of two ends early.
        cells.retain(|cell| cell.column < columns);
        Self { rows, columns, lanes, cells }
    }

    /// Tiles go down in pairs, then across, then further down.
    fn in_pairs(rows: usize, columns: usize, run: usize) -> Self {
        let (pair, rest) = (doublings(8, rows.min(16)), doublings(16, rows));
        let across = doublings(4 * run, columns).map(right);
        Self::tiled(rows, columns, run, pair.map(down).chain(across).chain(rest.map(down)))
    }

    pub fn of_a(m: usize, k: usize, element: Element) -> Self {
        Self::in_pairs(m, element.cells(k), element.per_register())
    }

    pub fn of_b(k: usize, n: usize, element: Element) -> Self {
        // The hardware has no wide B: it swaps the factors and computes the transposed product.
        if n == 32 {
            return Self::of_a(n, k, element).transposed();
        }
        let (k, run) = (element.cells(k), element.per_register());
        let tiles = doublings(4 * run, k).map(right).chain(doublings(8, n).map(down));
        Self::tiled(n, k, run, tiles).transposed()
    }

    /// C and D.
    pub fn of_sums(m: usize, n: usize) -> Self {
        if (m, n) == (8, 32) {
            Self::in_pairs(n, m, 2).transposed()
        } else {
            Self::in_pairs(m, n, 2)
        }
    }

    /// Four matrices of 8 rows, one below the other, each held by two quads of lanes.
    fn stacked(columns: usize, [first, second]: [Place; 2], cells: &[Place]) -> Self {
        let lanes = sums(&[first, second, down(8), down(16), down(4)]);
        Self { rows: 32, columns, lanes, cells: sums(cells) }
    }

    /// The four As of `mma.m8n8k4` on halves.
    pub fn of_stacked_a(major: Major) -> Self {
        let (along_row, along_column) = ([right(1), right(2)], [down(1), down(2)]);
        match major {
            Major::Row => Self::stacked(4, along_column, &along_row),
            Major::Column => Self::stacked(4, along_row, &along_column),
        }
    }

    /// Its four Bs, side by side.
    pub fn of_stacked_b(major: Major) -> Self {
        let other = if major == Major::Row { Major::Column } else { Major::Row };
        Self::of_stacked_a(other).transposed()
    }

    pub fn of_stacked_sums(element: Element) -> Self {
        match element {
            Element::F16 => Self::stacked(8, [down(1), down(2)], &[right(1), right(2), right(4)]),
            _ => Self::stacked(8, [down(1), right(2)], &[right(1), down(2), right(4)]),
        }
    }

    pub fn transposed(mut self) -> Self {
        for place in self.lanes.iter_mut().chain(&mut self.cells) {
            *place = Place { row: place.column, column: place.row };
        }
        Self { rows: self.columns, columns: self.rows, ..self }
    }
}
