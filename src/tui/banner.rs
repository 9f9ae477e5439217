//! The top of the screen: where the session stands, why, and which key leads on from there.

use indicatif::HumanCount;
use ratatui::text::Span;

use super::command::Command;
use super::hints::{self, Hint};
use super::keys::name_of;
use super::panes::{Pane, findings};
use super::state::State;
use super::text::{Text, prose, span};
use super::theme;
use crate::check::finding::{Finding, Kind, Severity};
use crate::debug::{Direction, Ending, Progress, Scope, Session, Stop, ThreadState};
use crate::machine::Status;
use crate::program::names::plain_name;
use crate::report::wording;

/// The kernel gives way first on a narrow screen.
pub fn status(state: &State) -> Text {
    let session = &state.session;
    let (horizon, ending) = session.horizon();
    let (step, horizon) = (HumanCount(session.step_number()), HumanCount(horizon));
    let mut parts = vec![
        session.describe_thread(session.focus()),
        format!("step {step}/{horizon}{}", if ending.is_some() { "" } else { "+" }),
    ];
    parts.extend(session.cycle().map(|cycle| format!("cycle {}", HumanCount(cycle))));
    parts.extend(match session.scope {
        Scope::Everything => None,
        Scope::Block => Some("block alone".into()),
        Scope::Warp => Some("warp alone".into()),
        Scope::Lane => Some("lane alone".into()),
    });
    parts.extend(session.is_overridden().then(|| "reordered".into()));
    let (launch, launches) = (session.launch(), session.setup().launches.len());
    parts.extend(
        (launches > 1).then(|| format!("launch {}/{launches}", session.launch_index() + 1)),
    );
    parts.push(format!("{} on {}", plain_name(&launch.kernel.signature.name), launch.arch));
    let rest = format!(" {}", parts.join(" │ "));
    vec![span(" ptxray ", theme::CURSOR.bold()), span(rest, theme::PLAIN)].into()
}

pub fn progress(doing: &str, at: Progress) -> String {
    let (done, all) = (HumanCount(at.blocks_done), HumanCount(at.blocks));
    let blocks = if at.blocks > 1 { format!(", {done} of {all} blocks") } else { String::new() };
    let key = name_of(Command::Interrupt);
    format!("{doing}: step {}{blocks}; `{key}` stops", HumanCount(at.step))
}

pub fn lines(state: &State) -> Vec<Text> {
    let (session, width) = (&state.session, usize::from(state.size.width));
    let say = |message: &str| prose(span(" ", theme::PLAIN), message, width);
    let mut lines = match (&state.notice, session.stop()) {
        (Some(Ok(message)), _) => say(message),
        (Some(Err(error)), _) => {
            let parts = std::iter::once(error.to_string()).chain(error.help().iter().cloned());
            prose(span(" ✗ ", theme::WRONG), &parts.collect::<Vec<_>>().join("; "), width)
        }
        (None, Stop::Start) => opening(state),
        (None, &Stop::Finding { index, site }) => at_finding(state, index, site),
        (None, stop) => {
            let mut lines = say(&session.describe_stop().unwrap_or_else(|| whereabouts(session)));
            lines.push(hints::line(ways_on(stop)));
            lines
        }
    };
    if let Some(at) = state.look_ahead.filter(|_| state.can_look_ahead())
        && lines.get(1).is_none_or(|line| line.width() == 0)
    {
        lines.truncate(1);
        lines.extend(say(&progress("looking ahead", at)));
    }
    lines
}

pub fn whereabouts(session: &Session) -> String {
    let thread = session.focus();
    let name = format!(
        "{} (warp {}, lane {})",
        session.describe_thread(thread),
        thread.warp(),
        thread.lane()
    );
    match (session.thread_state(thread), session.pc().map(|pc| session.describe_pc(pc))) {
        (ThreadState::Running, Some(place)) => format!("{name} is at {place}"),
        (doing, Some(place)) => format!("{name} is at {place}, {}", doing.describe()),
        (doing, None) => format!("{name} has {}", doing.describe()),
    }
}

fn ways_on(stop: &Stop) -> &'static [Hint] {
    use Direction::{Backward, Forward};
    match stop {
        Stop::End(Ending::Held) => &[(Command::Freeze, "thaw all"), (Command::Restart, "restart")],
        Stop::End(_) => &[
            (Command::Show(Pane::Memory), "see the results"),
            (Command::Show(Pane::Output), "see the output"),
            (Command::Continue(Backward), "run backwards"),
        ],
        Stop::Writer(_) => &[
            (Command::Show(Pane::Registers), "trace the value through registers"),
            (Command::WhoWrote, "the store before"),
        ],
        Stop::Waiting => &[(Command::NextScope, "change who runs")],
        Stop::Interrupted => &[(Command::Continue(Forward), "go on")],
        _ => &[],
    }
}

fn headline(finding: &Finding) -> Text {
    let (severity, style) = theme::of_severity(finding.severity);
    one_row(span(format!(" {severity}: "), style), &wording::explain(finding).headline)
}

fn one_row(lead: Span<'static>, message: &str) -> Text {
    prose(lead, message, u16::MAX.into()).swap_remove(0)
}

/// What is wrong, and the key that goes there.
fn opening(state: &State) -> Vec<Text> {
    let session = &state.session;
    let is_listing = state.active() == Pane::Findings;
    let chosen = findings::chosen(state).map(|target| &session.findings()[target.index].finding);
    let has_grave = session.findings().iter().any(|known| known.finding.severity > Severity::Note);
    let (to_end, memory) = (Command::Skip(Direction::Forward), Command::Show(Pane::Memory));
    let say = |message: &str| one_row(span(" ", theme::PLAIN), message);
    match (chosen, session.horizon().1) {
        (Some(finding), _) if has_grave => {
            let key = if is_listing { Command::Open } else { Command::Finding(Direction::Forward) };
            let mut offer = hints::line(&[(key, "goes to the moment when it happens")]);
            let count = session.findings().len();
            offer.extend(
                (count > 1).then(|| span(format!(" ({count} findings in all)"), theme::FAINT)),
            );
            vec![headline(finding), offer]
        }
        (_, Some(Ending::Finished(Status::Completed))) => vec![
            say(&format!(
                "The run completes {}. To trace a wrong value:",
                if session.is_checking() { "with no error found" } else { "unchecked" }
            )),
            hints::line(&[
                (to_end, "run to the end,"),
                (memory, "find it in memory,"),
                (Command::WhoWrote, "ask who wrote it"),
            ]),
        ],
        (_, Some(ending)) => vec![
            one_row(span(" error: ", theme::WRONG), &ending.describe()),
            hints::line(&[(to_end, "goes to where it stops")]),
        ],
        (_, None) => vec![say("At the start of the run; no error has been found so far.")],
    }
}

fn at_finding(state: &State, index: usize, site: usize) -> Vec<Text> {
    let Some(known) = state.session.findings().get(index) else { return Vec::new() };
    let finding = &known.finding;
    let label = wording::explain(finding).labels.get(site).cloned().unwrap_or_default();
    let mut here = one_row(span(" ▶ ", theme::PRESENT), &format!("{label}  │"));
    let offers: &[Hint] = match finding.kind {
        Kind::DataRace => {
            &[(Command::OtherAccess, "other access"), (Command::Flip, "flip the order")]
        }
        Kind::WrongResult => &[(Command::Show(Pane::Memory), "see it in memory")],
        _ if finding.sites.len() > 1 => &[(Command::OtherAccess, "its other place")],
        _ => &[(Command::Show(Pane::Registers), "registers")],
    };
    let offers = hints::line(offers);
    // The label is in the findings pane too, but the keys are only here.
    if label.is_empty() || here.width() + offers.width() > state.size.width.into() {
        here = Text::default();
    }
    here.extend(offers);
    vec![headline(finding), here]
}
