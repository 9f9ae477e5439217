//! Draws the state.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::command::Command;
use super::keys::name_of;
use super::layout::{SMALLEST, Slot};
use super::panes::Pane;
use super::prompt::{Prompt, Purpose};
use super::state::State;
use super::text::{self, Text, put, put_all, span, styled};
use super::{banner, help, hints, theme};

pub fn view(state: &State, frame: &mut Frame) {
    let (area, screen) = (frame.area(), state.screen());
    let buffer = frame.buffer_mut();
    // A resize is on its way as an event.
    if area.as_size() != state.size {
        return;
    }
    if area.width < SMALLEST.width || area.height < SMALLEST.height {
        let message = format!("The debugger needs {SMALLEST}; `{}` quits", name_of(Command::Quit));
        return put_all(buffer, area, &text::prose("".into(), &message, area.width.into()));
    }
    put(buffer, screen.status, 0, &banner::status(state));
    put_all(buffer, screen.banner, &banner::lines(state));
    match state.help {
        Some(scroll) => help::draw(buffer, screen.body, scroll),
        None => screen.slots.iter().for_each(|slot| draw_slot(state, buffer, slot)),
    }
    match &state.prompt {
        Some(prompt) => {
            let cursor = draw_prompt(prompt, buffer, screen.footer);
            frame.set_cursor_position(cursor);
        }
        None => put(buffer, screen.footer, 0, &hints::line(&hints::footer(state))),
    }
}

fn draw_slot(state: &State, buffer: &mut Buffer, slot: &Slot) {
    let (pane, inside) = (state.shown_in(slot), slot.inside());
    let is_active = pane == state.active();
    let (border, style) = if is_active {
        (BorderType::Thick, theme::ACTIVE)
    } else {
        (BorderType::Plain, theme::FAINT)
    };
    Block::bordered().border_type(border).border_style(style).render(slot.area, buffer);

    let (sheet, scroll) = (state.sheet(pane), state.scroll(pane));
    let mut title: Text = tabs(state, slot).into_iter().flat_map(|(_, label)| label).collect();
    title
        .extend((!sheet.title.is_empty()).then(|| span(format!("{} ", sheet.title), theme::PLAIN)));
    let edges = slot.area.inner(Margin::new(1, 0));
    put_on_border(buffer, edges, 0, &title);

    let height = sheet.body_height(inside);
    let window = scroll.window(sheet.count, height);
    if window.len() < sheet.count {
        let place = styled(format!(" {}/{} ", scroll.cursor + 1, sheet.count), theme::FAINT);
        let corner = text::right_of(edges, usize::from(edges.width).saturating_sub(place.width()));
        put_on_border(buffer, corner, usize::from(edges.height).saturating_sub(1), &place);
    }
    let body = text::below(inside, sheet.head.len());
    let mut rows = (sheet.rows)(window.clone());
    rows.iter_mut().for_each(|row| text::scroll_sideways(row, sheet.pinned, scroll.left));
    put_all(buffer, inside, &sheet.head);
    put_all(buffer, body, &rows);
    put_all(buffer, text::below(body, height), &sheet.foot);
    if is_active && sheet.has_row_cursor && window.contains(&scroll.cursor) {
        buffer.set_style(text::row_of(body, scroll.cursor - window.start), theme::CURSOR);
    }
    if is_active && !state.search.is_empty() {
        text::mark_matches(buffer, body, &state.search);
    }
}

/// The border's style is not to show through.
fn put_on_border(buffer: &mut Buffer, area: Rect, row: usize, line: &Text) {
    let width = line.width().min(area.width.into()) as u16;
    Clear.render(Rect { width, ..text::row_of(area, row) }, buffer);
    put(buffer, area, row, line);
}

/// The hidden panes' names are cut as short as the slot needs.
fn tabs(state: &State, slot: &Slot) -> Vec<(Pane, Text)> {
    let shown = state.shown_in(slot);
    let labels = |name_of_hidden: fn(Pane) -> &'static str| -> Vec<(Pane, Text)> {
        let label = |pane: Pane| {
            let key =
                name_of(if pane == Pane::Source { Command::Back } else { Command::Show(pane) });
            let name = match name_of_hidden(pane) {
                _ if pane == shown && slot.tabs.len() > 1 => {
                    span(format!("[{}]", pane.names().0), theme::STRONG)
                }
                _ if pane == shown => span(format!(" {} ", pane.names().0), theme::STRONG),
                "" => span("", theme::FAINT),
                name => span(format!(":{name}"), theme::FAINT),
            };
            Text::from(vec![span(format!(" {key}"), theme::KEY), name])
        };
        let mut labels: Vec<_> = slot.tabs.iter().map(|&pane| (pane, label(pane))).collect();
        if let [_, .., (_, last)] = &mut labels[..] {
            last.push_span(" ");
        }
        labels
    };
    let fits = |tabs: &Vec<(Pane, Text)>| {
        tabs.iter().map(|(_, label)| label.width()).sum::<usize>() <= slot.inside().width.into()
    };
    // A key that is its pane's initial needs the name least.
    let sparing =
        |pane: Pane| if matches!(pane, Pane::Pipeline | Pane::Log) { "" } else { pane.names().1 };
    let lengths: [fn(Pane) -> &'static str; 3] =
        [|pane| pane.names().0, |pane| pane.names().1, sparing];
    lengths.into_iter().map(&labels).find(fits).unwrap_or_else(|| labels(|_| ""))
}

pub fn tab_at(state: &State, slot: &Slot, column: u16) -> Option<Pane> {
    let mut end = usize::from(slot.area.x) + 1;
    tabs(state, slot).into_iter().find_map(|(pane, label)| {
        end += label.width();
        (usize::from(column) < end).then_some(pane)
    })
}

/// Returns where the terminal's cursor belongs.
fn draw_prompt(prompt: &Prompt, buffer: &mut Buffer, area: Rect) -> Position {
    let (sign, advice) = match prompt.purpose {
        Purpose::Command => {
            (":", " Tab completes, ↑ recalls, `help` lists the commands, Esc cancels")
        }
        Purpose::Search => ("/", " Enter searches this pane, Esc cancels"),
    };
    let typed = prompt.input.value();
    let hidden = prompt.input.visual_scroll(usize::from(area.width) - 3);
    let mut line = Text::from(vec![span(sign, theme::KEY), span(typed, theme::PLAIN)]);
    line.extend(typed.is_empty().then(|| span(advice, theme::FAINT)));
    text::scroll_sideways(&mut line, 1, hidden);
    put(buffer, area, 0, &line);
    if prompt.completions.len() > 1 {
        let above = Rect { y: area.y - 1, ..area };
        Clear.render(above, buffer);
        put(buffer, above, 0, &completions(prompt));
    }
    Position::new(area.x + 1 + prompt.input.visual_cursor().saturating_sub(hidden) as u16, area.y)
}

/// The last word of each, from a little before the chosen one.
fn completions(prompt: &Prompt) -> Text {
    let first = prompt.chosen.unwrap_or(0).saturating_sub(2);
    let words = prompt.completions.iter().enumerate().skip(first).map(|(at, line)| {
        let word = line.split_whitespace().last().unwrap_or_default();
        span(
            format!(" {word} "),
            if prompt.chosen == Some(at) { theme::CURSOR } else { theme::PLAIN },
        )
    });
    words.collect()
}
