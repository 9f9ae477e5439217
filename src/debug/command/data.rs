//! The commands that show values.

use super::{Call, first_word, number};
use crate::debug::value::{Expression, Format, Ty, Value, untyped};
use crate::debug::{Area, Cell, Session};
use crate::error::{Error, Result};
use crate::geometry::ThreadId;
use crate::ptx::{Space, Type};
use crate::report::wording::phrases;

const MOST_EXAMINED: u32 = 1 << 12;
const MOST_CELLS: u32 = 64;

/// The letters after a leading `/`, and the expression.
fn split_format(arguments: &str) -> Result<(&str, Expression)> {
    let (letters, text) = arguments.strip_prefix('/').map_or(("", arguments), first_word);
    Ok((letters, Expression::parse(text)?))
}

fn format_of(letters: &str) -> Result<Format> {
    letters.chars().try_fold(Format::Natural, |_, letter| {
        Format::from_letter(letter).ok_or_else(|| {
            Error::new(format!("`{letter}` is not a format"))
                .with_help("the formats are x, d, u, t, f and c")
        })
    })
}

pub fn print(call: &mut Call) -> Result<()> {
    let ((letters, expression), scene) = (split_format(call.arguments)?, call.session.scene());
    let text = scene.show(&scene.evaluate(&expression)?, format_of(letters)?)?;
    call.list(vec![text], "")
}

pub fn whatis(call: &mut Call) -> Result<()> {
    let value = call.session.scene().evaluate(&Expression::parse(call.arguments)?)?;
    call.list(vec![value.ty.to_string()], "")
}

pub fn lanes(call: &mut Call) -> Result<()> {
    let ((letters, expression), session) = (split_format(call.arguments)?, &*call.session);
    let (scene, focus, format) = (session.scene(), session.focus(), format_of(letters)?);
    let warp = scene.warp.ok_or_else(|| Error::new("the focused warp is not running"))?;
    let mut values = Vec::new();
    for lane in warp.live.iter() {
        let mut scene = scene;
        scene.thread = ThreadId::new(focus.block, focus.warp(), lane);
        values.push((lane as u32, scene.show(&scene.evaluate(&expression)?, format)?));
    }
    let runs = values.chunk_by(|a, b| a.1 == b.1).map(|run| {
        format!("{}: {}", phrases::numbered("lane", run.iter().map(|(lane, _)| *lane)), run[0].1)
    });
    call.list(runs.collect(), "the focused warp has exited")
}

pub fn examine(call: &mut Call) -> Result<()> {
    const PER_LINE: u32 = 8;
    const SIZES: [(char, Type); 4] =
        [('b', Type::B8), ('h', Type::B16), ('w', Type::B32), ('g', Type::B64)];
    let ((letters, expression), scene) = (split_format(call.arguments)?, call.session.scene());
    let (digits, letters) =
        letters.split_at(letters.find(|c: char| !c.is_ascii_digit()).unwrap_or(letters.len()));
    let count = if digits.is_empty() { 1 } else { number::<u32>(digits)?.min(MOST_EXAMINED) };
    let format = format_of(&letters.replace(SIZES.map(|(letter, _)| letter), ""))?;
    let value = scene.evaluate(&expression)?;
    let own = scene.pointee(&value).ok().and_then(|first| first.ty.element().0.scalar());
    let sized = SIZES.iter().find(|(letter, _)| letters.contains(*letter)).map(|&(_, ty)| ty);
    let ty =
        sized.or((format == Format::Character).then_some(Type::B8)).or(own).unwrap_or(Type::B32);
    let first = Value::at(scene.integer(&value)? as u64, Ty::Scalar(ty));
    let nth = |index: u32| first.part((index * ty.bytes()).into(), Ty::Scalar(ty));
    let mut lines = Vec::new();
    for start in (0..count).step_by(PER_LINE as usize) {
        let values =
            (start..count.min(start + PER_LINE)).map(|index| scene.show(&nth(index), format));
        let values = values.collect::<Result<Vec<_>>>()?;
        lines.push(format!("{}: {}", scene.name_of(scene.span(&nth(start))?), values.join("  ")));
    }
    call.list(lines, "")
}

pub fn registers(call: &mut Call) -> Result<()> {
    let scene = call.session.scene();
    let names = call.arguments.split_whitespace().map(|name| Ok(&scene.register(name)?.1.name));
    let names = names.collect::<Result<Vec<_>>>()?;
    let chosen = call
        .session
        .registers()
        .into_iter()
        .filter(|r| names.is_empty() || names.contains(&&r.name));
    let lines = chosen.map(|register| {
        let mark = if register.has_changed { '*' } else { ' ' };
        format!("{mark} {:<8} {}", register.name, phrases::value(register.value))
    });
    call.list(lines.collect(), "the focused thread is not running")
}

pub fn variables(call: &mut Call, are_parameters: bool) -> Result<()> {
    let chosen = call.session.variables().into_iter().filter(|v| v.is_parameter == are_parameters);
    let lines = chosen.map(|v| format!("{} {} = {}", v.type_name, v.name, v.value)).collect();
    let has_any = call.session.scene().symbols.has_variables();
    call.list(lines, if has_any { "none are in scope" } else { "variables need a build with `-G`" })
}

pub fn memory(call: &mut Call) -> Result<()> {
    if call.arguments.is_empty() {
        let areas = call.session.areas().into_iter();
        let lines = areas.map(|a| {
            format!("{:<6} {}: {}[{}]", a.space.name(), a.name, a.ty.name(), a.cell_count())
        });
        return call.list(lines.collect(), "there is no memory");
    }
    let span = call.session.span_of(call.arguments)?;
    let value = call.session.scene().evaluate(&Expression::parse(call.arguments)?)?;

    let ty = value.ty.element().0.scalar().unwrap_or(untyped(span.size));
    let area = Area { name: String::new(), space: Space::Global, span, ty };
    call.session.track(area.span_of(0..MOST_CELLS), call.pace)?;
    let cells = call.session.cells(&area, 0..MOST_CELLS);
    let mut lines: Vec<_> = cells.iter().map(|cell| describe_cell(call.session, cell)).collect();
    let more = area.cell_count().saturating_sub(MOST_CELLS);
    lines.extend((more > 0).then(|| format!("and {more} more")));
    call.list(lines, "it is empty")
}

fn describe_cell(session: &Session, cell: &Cell) -> String {
    let value = match cell.value {
        Some(value) if cell.is_initialised => phrases::value(value),
        Some(_) => "<uninitialised>".into(),
        None => "<absent>".into(),
    };
    let mut text = format!("{} = {value}", session.name_of(cell.span));
    let Some(history) = &cell.history else { return text };
    text.extend(
        history.writer.map(|writer| format!("; written by {}", session.describe_visit(writer))),
    );
    text.extend((!history.is_complete).then_some("; too many accesses to keep, so use `who`"));
    text.extend(history.readers.first().map(|&last| {
        format!(
            "; {}, last by {}",
            phrases::amount(history.read_count, "read"),
            session.describe_visit(last)
        )
    }));
    text.extend(history.is_raced.then_some("; raced"));
    text
}
