//! Chooses the line that stands for a place, and the part of it to mark.

use std::ops::Range;
use std::rc::Rc;

use annotate_snippets::{Annotation, Snippet};

use super::escape;
use crate::program::{Frame, Place};
use crate::ptx::Home;
use crate::sources::{SourceFile, Sources};

pub enum Quote {
    Source { file: Rc<SourceFile>, marked: Range<usize> },
    Ptx { module: String, line: u32, text: String },
}

impl Quote {
    /// The innermost line that the user wrote and that can be read, else the instruction.
    pub fn of(place: &Place, sources: &Sources) -> Self {
        let quote = |frame: &Frame| Self::of_frame(frame, sources.at(place, &frame.file)?);
        own_frames(place).into_iter().find_map(quote).unwrap_or_else(|| Self::Ptx {
            module: escape::one_line(&place.module),
            line: place.ptx_line,
            text: escape::one_line(place.ptx_text.trim()),
        })
    }

    /// For a line of the host's code.
    pub fn of_call(frame: &Frame, sources: &Sources) -> Option<Self> {
        Self::of_frame(frame, sources.find(&Home::Program, &frame.file, &[])?)
    }

    fn of_frame(frame: &Frame, file: Rc<SourceFile>) -> Option<Self> {
        let marked = statement_at(&file.text, frame.line, frame.column)?;
        Some(Self::Source { file, marked })
    }

    pub fn marked(&self) -> Range<usize> {
        match self {
            Self::Source { marked, .. } => marked.clone(),
            Self::Ptx { text, .. } => 0..text.len(),
        }
    }

    pub fn shares_snippet_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Source { file, .. }, Self::Source { file: other, .. }) => {
                file.path == other.path
            }
            (Self::Ptx { module, line, text }, Self::Ptx { module: m, line: l, text: t }) => {
                (module, line, text) == (m, l, t)
            }
            _ => false,
        }
    }

    pub fn snippet(&self) -> Snippet<'_, Annotation<'_>> {
        match self {
            Self::Source { file, .. } => {
                Snippet::source(&file.text).path(escape::one_line(&file.path.to_string_lossy()))
            }
            Self::Ptx { module, line, text } => {
                Snippet::source(text).path(module).line_start(*line as usize)
            }
        }
    }
}

/// The frames outside toolkits' and libraries' headers, or all of them if there are none such.
pub fn own_frames(place: &Place) -> Vec<&Frame> {
    let own: Vec<&Frame> = place.frames.iter().filter(|frame| !frame.is_library()).collect();
    if own.is_empty() { place.frames.iter().collect() } else { own }
}

/// From the column to the end of its statement or bracket; without a column, the line's code.
fn statement_at(text: &str, line: u32, column: u32) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let offset: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(str::len).sum();
    let line = lines.next()?;
    let code = line.split_once("//").map_or(line, |(code, _)| code).trim_end();
    let indent = code.len() - code.trim_start().len();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let starts_token = |&at: &usize| {
        code.split_at_checked(at).is_some_and(|(before, rest)| {
            let splits_word = before.ends_with(is_word) && rest.starts_with(is_word);
            !splits_word && rest.starts_with(|c: char| !c.is_whitespace() && !")]};".contains(c))
        })
    };
    let Some(start) = (column as usize).checked_sub(1).filter(starts_token) else {
        let end = code.trim_end_matches([';', '{', ' ']).len().max(indent);
        return Some(offset + indent..offset + end);
    };
    let mut depth = 0;
    let length = code[start..].find(|c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth < 0 || depth == 0 && matches!(c, ';' | '{')
    });
    let marked = length.filter(|&n| n > 0).map_or(&code[start..], |n| &code[start..start + n]);
    Some(offset + start..offset + start + marked.trim_end().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_run_to_the_end_of_the_statement() {
        let text = "{\n    if (i < n) out[i] = f(a[i]);  // é\n}";
        let marked = |column| &text[statement_at(text, 2, column).unwrap()];
        assert_eq!(marked(16), "out[i] = f(a[i])");
        assert_eq!(marked(27), "a[i]");
        for useless in [0, 17, 40, 99] {
            assert_eq!(marked(useless), "if (i < n) out[i] = f(a[i])");
        }
        assert_eq!(statement_at("void f() { a(); b(); }", 1, 0), Some(0..22));
        assert_eq!([statement_at(text, 0, 1), statement_at(text, 4, 1)], [None, None]);
    }
}
