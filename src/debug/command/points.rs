//! The commands for breakpoints and watchpoints.

use super::{Call, first_word, number};
use crate::debug::{Breakpoint, Location, Session, Trigger, WatchKind};
use crate::error::{Error, Result};
use crate::program::Pc;

fn split_condition(arguments: &str) -> (&str, Option<&str>) {
    let stands_alone = |&(at, _): &(usize, &str)| {
        let (before, after) =
            (arguments[..at].chars().next_back(), arguments[at + 2..].chars().next());
        before.is_none_or(char::is_whitespace)
            && after.is_none_or(|c| c.is_whitespace() || c == '(')
    };
    match arguments.match_indices("if").find(stands_alone) {
        Some((at, _)) => (arguments[..at].trim(), Some(arguments[at + 2..].trim())),
        None => (arguments, None),
    }
}

fn location(session: &Session, text: &str) -> Result<Location> {
    let (code, pc) = (session.code(), session.pc());
    let line = session.line().or_else(|| code.pcs().find_map(|pc| code.line(pc)));
    let (file, last) = text.rsplit_once(':').unwrap_or(("", text));
    if text.is_empty() {
        let pc =
            pc.ok_or_else(|| Error::new("the focused thread is not running, so name a place"))?;
        return Ok(Location::of_instruction(code, pc));
    }
    let Ok(number) = last.parse() else { return Ok(Location::Name(text.to_owned())) };
    Ok(match (file, line) {
        ("", Some(line)) => Location::Line { file: code.file(line.file).0.clone(), number },
        ("" | "ptx", _) => {
            Location::Ptx { module: code.ptx(pc.unwrap_or(Pc(0))).name.clone(), number }
        }
        _ if file.ends_with(".ptx") => Location::Ptx { module: file.to_owned(), number },
        _ => Location::Line { file: file.to_owned(), number },
    })
}

fn describe(point: &Breakpoint) -> String {
    let (id, label) = (point.id, &point.label);
    let mut text = match point.trigger {
        Trigger::Code(_) => format!("breakpoint {id} at {label}"),
        Trigger::Memory(_, WatchKind::Write) => format!("watchpoint {id} on stores to `{label}`"),
        Trigger::Memory(_, WatchKind::Read) => format!("watchpoint {id} on loads from `{label}`"),
        Trigger::Memory(_, WatchKind::Access) => {
            format!("watchpoint {id} on accesses to `{label}`")
        }
    };
    text.extend(point.condition().map(|condition| format!(" if {condition}")));
    text.extend(point.is_temporary.then_some(", once"));
    text.extend((!point.is_enabled).then_some(", disabled"));
    text
}

fn say_point(call: &mut Call, id: u32) -> Result<()> {
    let text = describe(call.session.breakpoint_mut(id)?);
    call.say(text);
    Ok(())
}

pub fn add(call: &mut Call, is_temporary: bool) -> Result<()> {
    let (place, condition) = split_condition(call.arguments);
    let id = call.session.add_breakpoint(&location(call.session, place)?, condition)?;
    call.session.breakpoint_mut(id)?.is_temporary = is_temporary;
    say_point(call, id)
}

pub fn watch(call: &mut Call, kind: WatchKind) -> Result<()> {
    let (expression, condition) = split_condition(call.arguments);
    let id = call.session.add_watchpoint(expression, kind, condition)?;
    say_point(call, id)
}

pub fn condition(call: &mut Call) -> Result<()> {
    let (id, condition) = first_word(call.arguments);
    call.session.set_condition(number(id)?, Some(condition).filter(|text| !text.is_empty()))?;
    say_point(call, number(id)?)
}

/// Those that are named, all of which exist, or else all.
fn chosen(call: &mut Call) -> Result<Vec<u32>> {
    if call.arguments.is_empty() {
        return Ok(call.session.breakpoints().iter().map(|point| point.id).collect());
    }
    let ids = call.arguments.split_whitespace();
    ids.map(|id| Ok(call.session.breakpoint_mut(number(id)?)?.id)).collect()
}

pub fn delete(call: &mut Call) -> Result<()> {
    chosen(call)?.into_iter().try_for_each(|id| call.session.delete_breakpoint(id))
}

pub fn enable(call: &mut Call, is_enabled: bool) -> Result<()> {
    for id in chosen(call)? {
        call.session.breakpoint_mut(id)?.is_enabled = is_enabled;
    }
    Ok(())
}

pub fn catch(call: &mut Call) -> Result<()> {
    call.session.stops_at_findings = match call.arguments {
        "on" => true,
        "off" => false,
        _ => return Err(Error::new("`catch` is `on` or `off`")),
    };
    Ok(())
}

pub fn list(call: &mut Call) -> Result<()> {
    call.list(call.session.breakpoints().iter().map(describe).collect(), "there are no breakpoints")
}
