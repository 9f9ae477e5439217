//! The focused thread's registers, and the one at the cursor in every lane of its warp.

use ratatui::layout::Size;

use super::memory::{point_at, show};
use super::{Behaviour, Pane, Sheet};
use crate::debug::{Direction, Pace, RegisterView, Span, Stride};
use crate::error::{Error, Result};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::keys::name_of;
use crate::tui::state::State;
use crate::tui::text::{Text, span, styled};
use crate::tui::{theme, travel};

pub struct Registers;

impl Behaviour for Registers {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let registers = state.session.registers();
        let Some(chosen) = registers.get(state.scroll(Pane::Registers).cursor).or(registers.last())
        else {
            return Sheet::empty("This thread has no registers at present.", size);
        };
        let foot = lanes(state, &chosen.name, size);

        let sheet = Sheet::new(registers.len(), move |rows| {
            registers[rows].iter().map(|register| row(state, register)).collect()
        });
        Sheet { foot, ..sheet }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::WhoWrote, "who wrote it"),
            (Command::Step(Stride::Instruction, Direction::Forward), "instruction"),
            (Command::Hexadecimal, "hex"),
        ]
    }

    /// Goes to what the next instruction uses, unless the user is watching a register.
    fn follow(&self, state: &mut State) {
        if state.active() != Pane::Registers {
            show_operand(state);
        }
    }

    fn span(&self, _: &mut State, _: &mut Pace) -> Result<Span> {
        Err(Error::new("only memory can be watched")
            .with_help("a breakpoint's condition can test a register"))
    }

    fn who_wrote(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let registers = state.session.registers();
        let Some(register) = registers.get(state.scroll(Pane::Registers).cursor) else {
            return Ok(());
        };
        travel::go(state, pace, |session, pace| {
            session.go_to_register_writer(&register.name, pace)
        })?;
        show_operand(state);
        if let Some(pc) = state.session.pc() {
            let (place, instruction) =
                (state.session.describe_pc(pc), state.session.code().instruction(pc));
            let mut message = format!("`{}` comes from `{instruction}` at {place}", register.name);
            if let Some(touch) = state.session.next_access(pace)? {
                point_at(state, touch.span);
                let (memory, who) =
                    (name_of(Command::Show(Pane::Memory)), name_of(Command::WhoWrote));
                let name = state.session.name_of(touch.span);
                message += &format!("; `{memory}` and then `{who}` finds who wrote `{name}`");
            }
            state.say(message);
        }
        Ok(())
    }
}

fn show_operand(state: &mut State) {
    let registers = state.session.registers();
    let first = |is_it: fn(&RegisterView) -> bool| registers.iter().position(is_it);
    if let Some(row) = first(|r| r.is_read).or_else(|| first(|r| r.is_written)) {
        state.jump(Pane::Registers, row);
    }
}

fn row(state: &State, register: &RegisterView) -> Text {
    let (mark, style) =
        if register.has_changed { ("*", theme::CHANGED) } else { (" ", theme::PLAIN) };
    let role = match (register.is_read, register.is_written) {
        (true, true) => "  ◀ read and written next",
        (true, false) => "  ◀ read next",
        (false, true) => "  ◀ written next",
        (false, false) => "",
    };
    Text::from(vec![
        span(mark, style),
        span(format!("{:6} ", register.name), theme::BUILTIN),
        span(format!("{:5}", register.value.ty.name()), theme::FAINT),
        span(show(state, register.value), style),
        span(role, theme::RUNNING),
    ])
}

/// As few lanes to a row as leave room for the list, with values cut short if they must be.
fn lanes(state: &State, name: &str, size: Size) -> Vec<Text> {
    const LABEL_WIDTH: usize = 3;
    let Ok(lanes) = state.session.register_lanes(name) else { return Vec::new() };
    let values = lanes.map(|lane| lane.map_or("-".into(), |value| show(state, value)));
    if values.iter().all(|value| *value == values[0]) {
        return vec![styled(format!("── {name} is {} in every lane", values[0]), theme::FAINT)];
    }
    let room = usize::from(size.width).saturating_sub(LABEL_WIDTH);
    let widest = values.iter().map(String::len).max().unwrap_or(0);
    let most_rows = usize::from(size.height).saturating_sub(4).max(4);
    let fitting = (room / (widest + 1)).clamp(1, 32);
    let columns = (1 << fitting.ilog2()).max(32_usize.div_ceil(most_rows).next_power_of_two());
    let width = widest.min((room / columns).saturating_sub(1)).max(2);
    let own = state.session.focus().lane();
    let rows = values.chunks(columns).enumerate().map(|(at, values)| {
        let mut row = styled(format!("{:>2}:", at * columns), theme::FAINT);
        row.extend((at * columns..).zip(values).map(|(lane, value)| {
            let style = if lane == own { theme::PRESENT.underlined() } else { theme::PLAIN };
            span(format!(" {:>width$}", shortened(value, width)), style)
        }));
        row
    });
    std::iter::once(styled(format!("── {name} by lane"), theme::FAINT)).chain(rows).collect()
}

/// Floats differ at their start, and addresses at their end.
fn shortened(value: &str, width: usize) -> String {
    match value.len().checked_sub(width) {
        None | Some(0) => value.to_owned(),
        Some(_) if value.contains('.') => format!("{}…", &value[..width - 1]),
        Some(excess) => format!("…{}", &value[excess + 1..]),
    }
}
