//! Draws both builds' code, their accesses, and the story of their difference.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{Block, Widget};

use super::{State, accesses};
use crate::debug::{Direction, Session, Stride, Tandem};
use crate::diff::{Side, Sides};
use crate::report::diff::words;
use crate::tui::command::{Command, Unit};
use crate::tui::hints::{self, Hint};
use crate::tui::syntax::{self, Language};
use crate::tui::text::{self, Text, put, put_all, span, styled};
use crate::tui::theme;

const HINTS: [Hint; 8] = [
    (Command::Quit, "quit"),
    (Command::Step(Stride::Over, Direction::Forward), "line"),
    (Command::Step(Stride::Instruction, Direction::Forward), "access"),
    (Command::Step(Stride::Instruction, Direction::Backward), "back"),
    (Command::Finding(Direction::Forward), "change"),
    (Command::Continue(Direction::Forward), "other value"),
    (Command::OtherAccess, "twin"),
    (Command::Focus(Unit::Thread, Direction::Forward), "thread"),
];

pub fn view(state: &State, frame: &mut Frame) {
    let (area, tandem) = (frame.area(), &state.tandem);
    let buffer = frame.buffer_mut();
    let message = state.complaint.as_ref().unwrap_or(&state.story);
    let message = text::prose(" ".into(), message, area.width.saturating_sub(1).into());
    let message_rows = message.len().min(usize::from(area.height / 6)).max(1);
    let [status, code, table, story, footer] = area.layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Length((area.height / 3).min(12)),
        Constraint::Fill(1),
        Constraint::Length(message_rows as u16),
        Constraint::Length(1),
    ]));
    put(buffer, status, 0, &status_line(tandem));
    let [optimised, debug] = code.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
    for side in Side::BOTH {
        draw_build(tandem, side, buffer, Sides { optimised, debug }[side]);
    }
    let title = if tandem.alignment().is_cut { "The first accesses" } else { "Accesses" };
    let inside = framed(buffer, table, title);
    accesses::draw(tandem, buffer, inside);
    put_all(buffer, story, &message);
    put(buffer, footer, 0, &hints::line(&HINTS));
}

fn status_line(tandem: &Tandem) -> Text {
    let comparison = tandem.comparison();
    let verdict = match comparison.outputs.differ() {
        true => span(format!("outputs differ: {}", comparison.cause.name()), theme::WRONG),
        false => span("outputs are the same", theme::RUNNING),
    };
    let thread = words::thread(tandem.alignment().thread);
    Text::from(vec![span(format!(" {thread}   "), theme::STRONG), verdict])
}

/// Draws a border, and returns what is inside it.
fn framed(buffer: &mut Buffer, area: Rect, title: &str) -> Rect {
    let block = Block::bordered().border_style(theme::FAINT);
    let inside = block.inner(area);
    block.render(area, buffer);
    let edge = Rect { x: inside.x, width: inside.width, ..area };
    put(buffer, edge, 0, &Text::from(span(format!(" {title} "), theme::STRONG)));
    inside
}

fn draw_build(tandem: &Tandem, side: Side, buffer: &mut Buffer, area: Rect) {
    let session = tandem.session(side);
    let place = session.pc().map_or("not running".to_owned(), |pc| session.describe_pc(pc));
    let place = tandem.line(side).map_or(place, |(file, line)| format!("{file}:{line}"));
    let inside = framed(buffer, area, &format!("{side}  {place}  step {}", session.step_number()));
    let instruction = session.pc().map(|pc| session.code().instruction(pc)).unwrap_or_default();
    let variables = session.variables().into_iter().filter(|v| !v.value.starts_with('<'));
    let variables: Vec<String> = variables.map(|v| format!("{} = {}", v.name, v.value)).collect();
    let is_apart = side == Side::Optimised && tandem.line(side) != tandem.line(side.other());
    let remark = match is_apart {
        true => styled("no code for that line here", theme::WAITING),
        false => styled(variables.join(", "), theme::FAINT),
    };
    let source_rows = usize::from(inside.height).saturating_sub(2);
    put_all(buffer, inside, &source(session, source_rows));
    let instruction = syntax::highlight(&instruction, Language::Ptx, &mut false);
    put_all(buffer, text::below(inside, source_rows), &[instruction, remark]);
}

/// The lines around the present one, less the indentation that they share.
fn source(session: &Session, rows: usize) -> Vec<Text> {
    let found = session.line().and_then(|line| Some((line.number, session.source(line.file)?)));
    let Some((present, file)) = found else { return Vec::new() };
    let first = (present as usize).saturating_sub(1 + rows / 2);
    let lines: Vec<String> =
        file.text.lines().skip(first).take(rows).map(text::expand_tabs).collect();
    let indented = lines.iter().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let indent = indented.map(|line| line.len() - line.trim_start_matches(' ').len()).min();
    let indent = " ".repeat(indent.unwrap_or(0));
    let mut is_in_comment = syntax::ends_in_comment(file.text.lines().take(first));
    let numbered = |(number, line): (usize, &String)| {
        let margin = match number == present as usize {
            true => span(format!("▶{number:>3} "), theme::PRESENT),
            false => span(format!(" {number:>3} "), theme::FAINT),
        };
        let code = line.strip_prefix(&indent).unwrap_or(line);
        [margin]
            .into_iter()
            .chain(syntax::highlight(code, Language::Cuda, &mut is_in_comment))
            .collect()
    };
    (first + 1..).zip(&lines).map(numbered).collect()
}
