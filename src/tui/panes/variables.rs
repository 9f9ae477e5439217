//! The source's own variables, in the selected frame.

use ratatui::layout::Size;

use super::{Behaviour, Pane, Sheet, memory};
use crate::debug::{Pace, Span};
use crate::error::{Error, Result};
use crate::tui::command::Command;
use crate::tui::hints::Hint;
use crate::tui::state::State;
use crate::tui::text::{Text, span};
use crate::tui::theme;

pub struct Variables;

impl Behaviour for Variables {
    fn sheet<'a>(&self, state: &'a State, size: Size) -> Sheet<'a> {
        let variables = state.session.variables();
        if variables.is_empty() {
            return Sheet::empty(
                "No variable is recorded here. Only a build with `-G` records any.",
                size,
            );
        }
        let width = variables.iter().map(|variable| variable.name.len()).max().unwrap_or(0);
        let rows = variables.into_iter().map(|variable| {
            let is_missing = variable.value.starts_with('<');
            Text::from(vec![
                span(format!(" {:width$} ", variable.name), theme::BUILTIN),
                span(variable.value, if is_missing { theme::FAINT } else { theme::PLAIN }),
                span(format!("  {}", variable.type_name), theme::FAINT),
            ])
        });
        Sheet { pinned: 1, ..Sheet::of(rows.collect()) }
    }

    fn hints(&self, _: &State) -> Vec<Hint> {
        vec![
            (Command::Open, "in memory"),
            (Command::WhoWrote, "who wrote it"),
            (Command::Watch, "watch"),
        ]
    }

    /// A pointer leads to what it points at.
    fn open(&self, state: &mut State, pace: &mut Pace) -> Result<()> {
        let variables = state.session.variables();
        let chosen = variables.get(state.scroll(Pane::Variables).cursor);
        let pointee = chosen.and_then(|v| state.session.span_of(&format!("*{}", v.name)).ok());
        let span = pointee.map_or_else(|| self.span(state, pace), Ok)?;
        state.activate(Pane::Memory);
        memory::point_at(state, span);
        Ok(())
    }

    fn span(&self, state: &mut State, _: &mut Pace) -> Result<Span> {
        let variables = state.session.variables();
        let chosen = variables.get(state.scroll(Pane::Variables).cursor);
        let variable = chosen.ok_or_else(|| Error::new("no variable is in scope"))?;
        variable.span.ok_or_else(|| {
            Error::new(format!("`{}` is not in memory", variable.name))
                .with_help("the registers pane traces values that are in registers")
        })
    }
}
