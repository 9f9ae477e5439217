//! The commands that move time, or change the order of the run.

use std::cmp::Reverse;

use super::{Call, first_word, focus, number};
use crate::debug::{Direction, Scope, Stop, Stride};
use crate::error::{Error, Result};
use crate::report::wording::{self, phrases};

const SCOPES: [(&str, Scope); 4] = [
    ("lane", Scope::Lane),
    ("warp", Scope::Warp),
    ("block", Scope::Block),
    ("all", Scope::Everything),
];

/// Says why the session stopped, and where.
fn report(call: &mut Call) -> Result<()> {
    if let Some(reason) = call.session.describe_stop() {
        call.say(reason);
    }
    focus::position(call)
}

pub fn resume(call: &mut Call, way: Direction) -> Result<()> {
    call.session.resume(way, call.pace);
    report(call)
}

pub fn step(call: &mut Call, stride: Stride, way: Direction) -> Result<()> {
    for _ in 0..call.number::<u32>()?.unwrap_or(1) {
        if call.session.step(stride, way, call.pace)? != Stop::Arrived {
            break;
        }
    }
    report(call)
}

pub fn goto(call: &mut Call) -> Result<()> {
    let now = call.session.step_number();
    let step = match first_word(call.arguments) {
        ("cycle", cycle) => {
            call.session.go_to_time(call.session.focus().warp(), number(cycle)?, call.pace)?;
            return report(call);
        }
        ("start", "") => 0,
        ("end", "") => u64::MAX,
        _ if call.arguments.starts_with(['+', '-']) => {
            now.saturating_add_signed(number(call.arguments)?)
        }
        _ => number(call.arguments)?,
    };
    call.session.seek(step, call.pace);
    report(call)
}

pub fn run(call: &mut Call) -> Result<()> {
    call.session.restart();
    resume(call, Direction::Forward)
}

pub fn start(call: &mut Call) -> Result<()> {
    call.session.restart();
    report(call)
}

pub fn scope(call: &mut Call) -> Result<()> {
    let wanted = call.arguments;
    if !wanted.is_empty() {
        let found = SCOPES.iter().find(|(name, _)| name.starts_with(wanted));
        let unknown =
            || Error::new(format!("a scope is `lane`, `warp`, `block` or `all`, not `{wanted}`"));
        call.session.scope = found.ok_or_else(unknown)?.1;
    }
    call.say(match call.session.scope {
        Scope::Lane => "a step runs the focused lane alone",
        Scope::Warp => "a step runs the focused warp alone",
        Scope::Block => "a step runs the focused block alone",
        Scope::Everything => "a step runs everything, in the schedule's order",
    });
    Ok(())
}

pub fn freeze(call: &mut Call) -> Result<()> {
    let warp = call.number()?.unwrap_or(call.session.focus().warp());
    call.session.set_frozen(warp, true, call.pace)?;
    say_frozen(call)
}

pub fn thaw(call: &mut Call) -> Result<()> {
    match call.number()? {
        Some(warp) => call.session.set_frozen(warp, false, call.pace)?,
        None => call.session.thaw_all(call.pace)?,
    }
    say_frozen(call)
}

fn say_frozen(call: &mut Call) -> Result<()> {
    let (block, frozen) = (call.session.focus().block, call.session.holds().frozen);
    let mut warps: Vec<_> =
        frozen.iter().filter(|t| t.block == block).filter_map(|t| t.warp).collect();
    warps.sort_unstable();
    call.say(format!("frozen in this block: {}", phrases::numbered("warp", warps)));
    Ok(())
}

pub fn who(call: &mut Call) -> Result<()> {
    let span = call.session.span_of(call.arguments)?;
    call.session.go_to_writer(span, call.pace)?;
    report(call)
}

/// The finding with this number, or else the one that the session stands at, or else the first
/// of the gravest.
fn chosen_finding(call: &mut Call, word: &str) -> Result<usize> {
    let index = match (word, call.session.stop()) {
        ("", Stop::Finding { index, .. }) => *index,
        ("", _) => {
            call.session.survey(call.pace);
            let findings = call.session.findings().iter().enumerate();
            findings
                .min_by_key(|(_, known)| Reverse(known.finding.severity))
                .map_or(0, |(at, _)| at)
        }
        _ => number::<usize>(word)?.wrapping_sub(1),
    };
    if index >= call.session.findings().len() {
        call.session.survey(call.pace);
    }
    call.session.finding(index).map(|_| index)
}

pub fn finding(call: &mut Call) -> Result<()> {
    let (word, place) = first_word(call.arguments);
    let index = chosen_finding(call, word)?;
    let known = call.session.finding(index)?;
    let (words, latest) = (wording::explain(&known.finding), known.latest_site());
    let site = match place {
        "" => latest,
        "first" => 0,
        "second" => 1,
        _ => number::<usize>(place)?.saturating_sub(1),
    };
    call.session.go_to_finding(index, site, call.pace)?;
    report(call)?;
    if place.is_empty() {
        call.say(format!("why: {}", words.why));
        words.help.iter().for_each(|help| call.say(format!("help: {help}")));
    }
    Ok(())
}

pub fn flip(call: &mut Call) -> Result<()> {
    let index = chosen_finding(call, call.arguments)?;
    let flip = call.session.flip(index, call.pace)?;
    call.session.describe_flip(&flip).iter().for_each(|line| call.say(line));
    report(call)
}
