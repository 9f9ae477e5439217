//! The memory that the focused thread can see, as typed cells.

use std::ops::Range;

use super::CellHistory;
use crate::check::finding::{Kind, Scalar};
use crate::debug::{Session, Span, Store};
use crate::ptx::{Space, Type};

/// A variable or a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    pub name: String,
    pub space: Space,
    pub span: Span,
    /// Of a cell. Set another to see the same bytes differently.
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub index: u32,
    pub span: Span,
    /// `None` where the memory does not exist at present.
    pub value: Option<Scalar>,
    /// Local memory always counts as initialised.
    pub is_initialised: bool,
    /// `None` until [`Session::track`] has been called for it at this moment or a later one.
    pub history: Option<CellHistory>,
}

impl Area {
    pub fn cell_count(&self) -> u32 {
        self.span.size / self.ty.bytes()
    }

    /// The bytes of those of these cells that exist.
    pub fn span_of(&self, cells: Range<u32>) -> Span {
        let [start, end] =
            [cells.start, cells.end].map(|at| at.min(self.cell_count()) * self.ty.bytes());
        Span { offset: self.span.offset + start, size: end.saturating_sub(start), ..self.span }
    }
}

impl Session {
    /// The focused block's shared variables, the buffers and globals, and the thread's local memory.
    pub fn areas(&self) -> Vec<Area> {
        self.scene().areas()
    }

    /// Those of these cells that exist.
    pub fn cells(&self, area: &Area, cells: Range<u32>) -> Vec<Cell> {
        let (scene, size) = (self.scene(), area.ty.bytes());
        let whole = area.span_of(cells.clone());
        let mut histories = self.histories(whole, size).map(Vec::into_iter);
        let cells = (cells.start..).take((whole.size / size) as usize).map(|index| {
            let span = area.span_of(index..index + 1);
            Cell {
                index,
                span,
                value: scene.read_scalar(span, area.ty).ok(),
                is_initialised: scene.is_initialised(span),
                history: histories.as_mut().and_then(Iterator::next),
            }
        });
        cells.collect()
    }

    /// The first element that is not as expected, if that is what one of [`Self::findings`] says.
    pub fn wrong_element(&self, index: usize) -> Option<Span> {
        let finding = &self.findings().get(index)?.finding;
        let element = finding.element.as_ref().filter(|_| finding.kind == Kind::WrongResult)?;
        let store = Store::Allocation(self.setup.buffer(&element.variable).ok()?.allocation);
        Some(Span { store, offset: element.offset.try_into().ok()?, size: element.element_size })
    }

    /// Such as `tile[3]`.
    pub fn name_of(&self, span: Span) -> String {
        self.scene().name_of(span)
    }
}
