//! Finds text in the active pane, going round at its ends.

use std::ops::Range;

use super::state::State;
use super::text::{self, Text};
use crate::debug::{Direction, Pace, Progress};
use crate::error::{Error, Result};

/// A pane may list a whole buffer, so its rows are made a few at a time.
const ROWS_AT_ONCE: usize = 4096;

pub fn next(state: &mut State, way: Direction, pace: &mut Pace) -> Result<()> {
    if state.search.is_empty() {
        return Err(Error::new("nothing has been searched for"));
    }
    let (pane, row) = (state.active(), find(state, way, pace)?);
    state.jump(pane, row);
    pane.behaviour().cursor_moved(state);
    Ok(())
}

fn find(state: &State, way: Direction, pace: &mut Pace) -> Result<usize> {
    let (pane, wanted) = (state.active(), &state.search);
    let sheet = state.sheet(pane);
    let turn =
        (state.scroll(pane).cursor + usize::from(way == Direction::Forward)).min(sheet.count);
    let mut chunks: Vec<_> = chunks_of(turn..sheet.count).chain(chunks_of(0..turn)).collect();
    if way == Direction::Backward {
        chunks.reverse();
    }
    for chunk in chunks {
        if !pace(Progress { step: state.session.step_number(), blocks_done: 0, blocks: 0 }) {
            return Err(Error::new("interrupted"));
        }
        let has_it = |row: &Text| text::matches(&row.to_string(), wanted);
        let rows = (sheet.rows)(chunk.clone());
        let found = match way {
            Direction::Forward => rows.iter().position(has_it),
            Direction::Backward => rows.iter().rposition(has_it),
        };
        if let Some(at) = found {
            return Ok(chunk.start + at);
        }
    }
    Err(Error::new(format!("`{wanted}` is not in the {} pane", pane.names().0)))
}

fn chunks_of(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(ROWS_AT_ONCE).map(move |start| start..end.min(start + ROWS_AT_ONCE))
}
