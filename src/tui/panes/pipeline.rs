//! The focused block's mbarriers, and the copies and products that are in flight.

use ratatui::layout::Size;
use ratatui::text::Span;

use super::{Behaviour, Pane, Sheet};
use crate::debug::{Pace, Session};
use crate::error::Result;
use crate::geometry::ThreadId;
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, prose, span};
use crate::tui::{theme, travel};

pub struct Pipeline;

/// Where a row leads.
#[derive(Clone, Copy)]
enum Link {
    Waiter(ThreadId),
    Issue(u64, ThreadId),
}

impl Behaviour for Pipeline {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let rows = rows(&state.session, size.width);
        match state.session.phase() {
            None => Sheet::empty("This block is not running.", size),
            Some(_) if rows.is_empty() => {
                Sheet::empty("The block has no mbarrier, and no copy or wgmma in flight.", size)
            }
            Some(_) => Sheet::of(rows.into_iter().map(|(_, row)| row).collect()),
        }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::Open, "go to the issue or waiter"),
            (Command::Show(Pane::Timeline), "timeline"),
        ]
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let rows = rows(&state.session, state.area_of(Pane::Pipeline).width);
        match rows.get(state.scroll(Pane::Pipeline).cursor).and_then(|(link, _)| *link) {
            Some(Link::Waiter(thread)) => travel::focus(state, thread),
            Some(Link::Issue(step, thread)) => {
                travel::go(
                    state,
                    pace,
                    |session, pace| Ok(session.go_to_thread(step, thread, pace)),
                )
            }
            None => Ok(()),
        }
    }
}

fn rows(session: &Session, width: u16) -> Vec<(Option<Link>, Text)> {
    let mut rows = Vec::new();
    let mut add = |link, lead: Span<'static>, words: &str| {
        rows.extend(prose(lead, words, width.into()).into_iter().map(|row| (link, row)));
    };
    let indent = || span("   ", theme::PLAIN);
    for barrier in session.mbarriers() {
        let (state, underway) = session.describe_mbarrier(&barrier);
        add(None, span(" ◆ ", theme::OTHER), &state);
        underway.iter().for_each(|words| add(None, indent(), words));
        for waiters in &barrier.waiters {
            let link = waiters.threads.first().copied().map(Link::Waiter);
            add(link, span("   ■ ", theme::WAITING), &session.describe_waiters(&barrier, waiters));
        }
    }
    for flight in session.flights() {
        let link = Some(Link::Issue(flight.issued, flight.thread));
        let [issue, details @ ..] = session.describe_flight(&flight);
        add(link, span(" ↑ ", theme::ACTIVE), &issue);
        details.iter().for_each(|words| add(link, indent(), words));
    }
    rows
}
