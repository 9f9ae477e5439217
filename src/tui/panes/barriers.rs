//! The focused block's barriers: who has arrived, and who is missing and where they are.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet};
use crate::debug::{Direction, Pace, StrandView, Stride};
use crate::error::Result;
use crate::geometry::ThreadId;
use crate::report::wording::phrases;
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span, styled};
use crate::tui::{theme, travel};

pub struct Barriers;

impl Behaviour for Barriers {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let rows: Vec<Text> = rows(state).into_iter().map(|(_, row)| row).collect();
        match state.session.phase() {
            None => Sheet::empty("This block is not running.", size),
            Some(phase) if rows.is_empty() => {
                let passed = phrases::amount(phase.into(), "barrier");
                Sheet::empty(
                    &format!("No thread waits at a barrier. The block has passed {passed}."),
                    size,
                )
            }
            Some(_) => Sheet::of(rows),
        }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        let step = |way| Command::Step(Stride::Barrier, way);
        vec![
            (Command::Open, "focus these"),
            (step(Direction::Forward), "next barrier"),
            (step(Direction::Backward), "previous"),
        ]
    }

    fn open(&self, state: &mut State, _: &mut Pace) -> Result<()> {
        let chosen = rows(state).into_iter().nth(state.scroll(Pane::Barriers).cursor);
        chosen.and_then(|(thread, _)| thread).map_or(Ok(()), |thread| travel::focus(state, thread))
    }
}

/// Threads that stand at one place share a row, which leads to the first of them.
fn rows(state: &State) -> Vec<(Option<ThreadId>, Text)> {
    let (session, block) = (&state.session, state.session.focus().block);
    let mut rows = Vec::new();
    for barrier in session.barriers() {
        let (id, arrived, expected) = (barrier.id, barrier.arrived_count, barrier.expected_count);
        let title = format!(" barrier {id}: {arrived} of {expected} threads have arrived");
        rows.push((None, styled(title, theme::STRONG)));
        let sides = [
            (barrier.arrived, "  ■ arrived ", theme::WAITING),
            (barrier.missing, "  ✗ missing ", theme::WRONG),
        ];
        for (mut strands, label, style) in sides {
            strands.sort_by_cached_key(|strand| (session.describe_pc(strand.pc), strand.warp));
            let is_together = |a: &StrandView, b: &StrandView| {
                session.describe_pc(a.pc) == session.describe_pc(b.pc)
            };
            for group in strands.chunk_by(is_together) {
                let ids = group
                    .iter()
                    .flat_map(|s| s.lanes.iter().map(move |l| ThreadId::new(block, s.warp, l)));
                let mut ids: Vec<ThreadId> = ids.collect();
                ids.sort_unstable();
                let who = phrases::numbered("thread", ids.iter().map(|id| id.index));
                let place = format!("{who} at {}", session.describe_pc(group[0].pc));
                rows.push((
                    ids.first().copied(),
                    vec![span(label, style), span(place, theme::PLAIN)].into(),
                ));
            }
        }
    }
    rows
}
