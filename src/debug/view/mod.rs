//! The present moment as plain data, a file per pane.

mod barriers;
mod ledger;
mod memory;
mod pipeline;
mod pipeline_words;
mod registers;
mod stack;
mod threads;
mod timeline;
mod words;

pub(super) use ledger::Ledger;
pub use ledger::{CellHistory, Visit};
pub use memory::{Area, Cell};
pub use pipeline::{FlightView, MbarrierView, MbarrierWaiters};
pub use registers::RegisterView;
pub use threads::{BlockState, StrandView, ThreadState};
pub use timeline::{Mark, MarkKind, Timeline, TimelineRow};
