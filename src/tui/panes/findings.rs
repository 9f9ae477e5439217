//! What is wrong with the run, as places to go to.

use std::cmp::Reverse;

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet, code, log};
use crate::check::finding::Kind;
use crate::debug::{Direction, KnownFinding, Pace, Stop};
use crate::error::{Error, Result};
use crate::files::base_name;
use crate::report::wording::{self, phrases};
use crate::tui::command::{Command, rotated};
use crate::tui::hints::Hint;
use crate::tui::keys::name_of;
use crate::tui::state::State;
use crate::tui::text::{Text, prose, span};
use crate::tui::{theme, travel};

pub struct Findings;

/// One site of one of the session's findings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub index: usize,
    pub site: usize,
}

impl Behaviour for Findings {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        match (state.session.findings(), state.session.horizon().1) {
            ([], _) if !state.session.is_checking() => {
                Sheet::empty("The checks are turned off.", size)
            }
            ([], Some(_)) => Sheet::empty("No race or fault was found in this run.", size),
            ([], None) => Sheet::empty("Nothing has been found so far.", size),
            _ => Sheet::of(rows(state).into_iter().map(|(_, row)| row).collect()),
        }
    }

    fn hints(&self, state: &State) -> Vec<Hint> {
        let count = state.session.findings().len();
        let go = (count > 0).then_some((Command::Open, "go there"));
        let next = (count > 1).then_some((Command::Finding(Direction::Forward), "next finding"));
        go.into_iter().chain(next).collect()
    }

    fn follow(&self, state: &mut State) {
        let &Stop::Finding { index, site } = state.session.stop() else {
            state.visited = state.visited.filter(|_| state.session.step_number() > 0);
            return;
        };
        let target = Target { index, site };
        state.visited = Some(target);
        let rows = rows(state);
        let top = rows.iter().position(|(other, _)| other.index == index).unwrap_or(0);
        let is_own_row = |(other, row): &(Target, Text)| *other == target && is_site_row(row);
        let scroll = state.scroll_mut(Pane::Findings);
        (scroll.top, scroll.cursor) = (top, rows.iter().position(is_own_row).unwrap_or(top));
    }

    /// Shows the place, without going to the time.
    fn cursor_moved(&self, state: &mut State) {
        let Some(Target { index, site }) = at_cursor(state) else { return };
        let finding = &state.session.findings()[index].finding;
        if let Some(site) = finding.sites.get(site)
            && finding.launch == state.session.launch_index()
        {
            code::show(state, site.pc);
        }
    }

    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        go_to(state, at_cursor(state).ok_or_else(none_found)?, pace)
    }
}

const HERE: &str = "  ▶ ";
const ELSEWHERE: &str = "  · ";

fn is_site_row(row: &Text) -> bool {
    row.spans.first().is_some_and(|lead| [HERE, ELSEWHERE].contains(&&*lead.content))
}

/// The gravest first, each with its consequences.
fn order(state: &State) -> Vec<usize> {
    let findings = state.session.findings();
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_key(|&at| Reverse(findings[findings[at].cause.unwrap_or(at)].finding.severity));
    order
}

fn latest_site_of(state: &State, index: usize) -> Target {
    Target { index, site: state.session.findings()[index].latest_site() }
}

/// Only the finding last gone to, or else the first, has its cause and its cure spelt out.
fn rows(state: &State) -> Vec<(Target, Text)> {
    let width = usize::from(state.area_of(Pane::Findings).width);
    let opened = state.visited.map(|target| target.index).or(order(state).first().copied());
    let mut rows = Vec::new();
    for index in order(state) {
        let known = &state.session.findings()[index];
        let (finding, words) = (&known.finding, wording::explain(&known.finding));
        let mut add = |site, lead, message: &str| {
            rows.extend(
                prose(lead, message, width).into_iter().map(|row| (Target { index, site }, row)),
            );
        };
        let (latest, (severity, style)) =
            (known.latest_site(), theme::of_severity(finding.severity));
        add(
            latest,
            span(format!("{} {severity}: ", index + 1), style),
            &(words.headline + &aside(known)),
        );
        for (at, (site, label)) in finding.sites.iter().zip(&words.labels).enumerate() {
            let is_here = *state.session.stop() == Stop::Finding { index, site: at };
            let lead =
                if is_here { span(HERE, theme::PRESENT) } else { span(ELSEWHERE, theme::FAINT) };
            let (file, line) = site.line();
            add(at, lead, &format!("{}:{line}  {label}", base_name(file)));
        }
        if Some(index) == opened {
            let why = Some(("  why: ", &words.why)).filter(|(_, why)| !why.is_empty());
            for (lead, sentence) in words.help.iter().map(|help| ("  fix: ", help)).chain(why) {
                add(latest, span(lead, theme::KEY), sentence);
            }
        }
    }
    rows
}

fn aside(known: &KnownFinding) -> String {
    match (known.cause, known.finding.count) {
        (Some(cause), _) => format!(" (follows from {})", cause + 1),
        (None, 0 | 1) => String::new(),
        (None, count) => format!(" ({})", phrases::amount(count, "time")),
    }
}

fn at_cursor(state: &State) -> Option<Target> {
    let rows = rows(state);
    rows.get(state.scroll(Pane::Findings).cursor).or(rows.last()).map(|&(target, _)| target)
}

/// The finding that the user means: the one at the cursor, or else last gone to, or else the first.
pub fn chosen(state: &State) -> Option<Target> {
    let findings = state.session.findings();
    let first = || order(state).first().map(|&index| latest_site_of(state, index));
    match state.active() {
        Pane::Findings => at_cursor(state),
        _ => state.visited.filter(|target| target.index < findings.len()).or_else(first),
    }
}

fn none_found() -> Error {
    Error::new("there is no finding to go to")
}

pub fn go_to(state: &mut State, Target { index, site }: Target, pace: &mut Pace) -> Result<()> {
    travel::go(state, pace, |session, pace| session.go_to_finding(index, site, pace))
}

pub fn go_to_next(state: &mut State, way: Direction, pace: &mut Pace) -> Result<()> {
    let order = order(state);
    let last = state.visited.and_then(|target| order.iter().position(|&at| at == target.index));
    let next = order.get(last.map_or(0, |at| rotated(at, way, order.len())));
    go_to(state, latest_site_of(state, *next.ok_or_else(none_found)?), pace)
}

pub fn go_to_other_site(state: &mut State, pace: &mut Pace) -> Result<()> {
    let Target { index, site } = chosen(state).ok_or_else(none_found)?;
    let sites = state.session.findings()[index].finding.sites.len();
    go_to(state, Target { index, site: rotated(site, Direction::Forward, sites) }, pace)
}

pub fn flip(state: &mut State, pace: &mut Pace) -> Result<()> {
    let index = chosen(state).ok_or_else(none_found)?.index;
    if state.session.findings()[index].finding.kind != Kind::DataRace {
        return Err(Error::new(format!(
            "finding {} is not a race, so it has no other order",
            index + 1
        )));
    }
    let flip = state.session.flip(index, pace);
    state.follow();
    let flip = flip?;
    super::memory::point_at(state, flip.advanced.1.span);
    let lines = state.session.describe_flip(&flip);
    log::answer(state, &format!("flip {}", index + 1), &lines.join("\n"));
    let names: Vec<String> =
        flip.buffers.iter().map(|change| format!("`{}`", change.name)).collect();
    let result = match &names[..] {
        [] if flip.printed[0] != flip.printed[1] => "the output changes".into(),
        [] => "the results stay the same this time".into(),
        names => format!("the results change in {}", phrases::list(names)),
    };
    let undo = name_of(Command::Restart);
    state.say(format!("With the two accesses in the other order, {result}.\nThis is now that run; `{undo}` brings the first one back."));
    Ok(())
}
