//! The focused thread's calls, innermost first.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet};
use crate::debug::Pace;
use crate::error::Result;
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span};
use crate::tui::theme;

pub struct Stack;

impl Behaviour for Stack {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let frames = state.session.call_stack();
        if frames.is_empty() {
            return Sheet::empty("This thread is not running.", size);
        }
        let rows = frames.iter().enumerate().map(|(at, frame)| {
            let is_inlined = frames.get(at + 1).is_some_and(|caller| caller.inlined > 0);
            Text::from(vec![
                span(if at == state.session.selected_frame() { "▶" } else { " " }, theme::PRESENT),
                span(format!("#{at} "), theme::FAINT),
                span(&frame.function, theme::STRONG),
                span(format!(" at {}", frame.location), theme::PLAIN),
                span(if is_inlined { " (inlined)" } else { "" }, theme::FAINT),
            ])
        });
        Sheet::of(rows.collect())
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        let out = Command::Step(crate::debug::Stride::Out, crate::debug::Direction::Forward);
        vec![(Command::Open, "select frame"), (out, "step out")]
    }

    fn follow(&self, state: &mut State) {
        state.scroll_mut(Pane::Stack).cursor = state.session.selected_frame();
    }

    fn open(&self, state: &mut State, _: &mut Pace) -> Result<()> {
        state.session.select_frame(state.scroll(Pane::Stack).cursor)?;
        state.follow();
        Ok(())
    }
}
