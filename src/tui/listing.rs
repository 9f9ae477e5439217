//! Code with a gutter of marks. It knows no session, so any two texts can stand side by side.

use std::collections::BTreeMap;
use std::ops::Range;

use super::syntax::{self, Language};
use super::text::{Text, span};
use super::theme;

pub struct Listing<'a> {
    pub text: &'a str,
    /// The number of the first line.
    pub first_number: u32,
    pub language: Language,
}

/// What is shown beside one line.
#[derive(Clone, Default)]
pub struct Mark {
    pub presence: Presence,
    /// Whether a breakpoint is here, and if so whether it is enabled.
    pub breakpoint: Option<bool>,
    pub has_finding: bool,
    pub has_cursor: bool,
    /// Stands at the right edge.
    pub note: Text,
}

/// Ordered by which is shown, where several apply.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    #[default]
    None,
    /// The line belongs with the cursor's line in the neighbouring listing.
    Linked,
    Others,
    Focus,
}

/// By line number.
pub type Marks = BTreeMap<u32, Mark>;

impl Listing<'_> {
    /// How many spans of each line are its gutter.
    pub const GUTTER_SPANS: usize = 3;

    /// These rows, counted from 0, for a pane `width` columns wide.
    pub fn rows(&self, rows: Range<usize>, width: usize, marks: &Marks) -> Vec<Text> {
        let digits = (self.first_number as usize + self.text.lines().count()).to_string().len();
        let mut is_in_comment = syntax::ends_in_comment(self.text.lines().take(rows.start));
        let numbered = (self.first_number..).zip(self.text.lines());
        let line = |(number, code)| {
            let mark = marks.get(&number).cloned().unwrap_or_default();
            let mut line = gutter(&mark, format!("{number:>digits$}"));
            line.extend(syntax::highlight(&self.tidy(code), self.language, &mut is_in_comment));
            if mark.presence == Presence::Focus {
                line.style = theme::STRONG;
            }
            // The note gives way to the code, of which a narrow pane has little enough.
            let spare = width.saturating_sub(line.width());
            if spare > mark.note.width() {
                line.push_span(" ".repeat(spare - mark.note.width()));
                line.extend(mark.note);
            }
            line
        };
        numbered.skip(rows.start).take(rows.len()).map(line).collect()
    }

    /// Compilers pad PTX with tabs, which would push the operands out of the pane.
    fn tidy(&self, line: &str) -> String {
        if self.language == Language::Cuda {
            return line.to_owned();
        }
        let indent = if line.starts_with(char::is_whitespace) { " " } else { "" };
        indent.to_owned() + &line.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

fn gutter(mark: &Mark, number: String) -> Text {
    let flag = match mark.breakpoint {
        Some(true) => span("●", theme::WRONG),
        Some(false) => span("○", theme::FAINT),
        None if mark.has_finding => span("!", theme::WRONG),
        None => span(" ", theme::PLAIN),
    };
    let (arrow, style) = match mark.presence {
        Presence::Focus => ("▶", theme::PRESENT),
        Presence::Others => ("▷", theme::OTHER),
        Presence::Linked => ("┃", theme::ACTIVE),
        Presence::None => (" ", theme::FAINT),
    };
    let number = span(number, if mark.has_cursor { theme::CURSOR } else { style });
    vec![flag, number, span(arrow, style)].into()
}
