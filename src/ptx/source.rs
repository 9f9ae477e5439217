//! The text of a module, and places in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::ast::Module;
use crate::error::{Error, Excerpt};

/// A range of bytes in a [`Source`]. Names in the syntax tree are spans, so parsing copies no text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a module came from, which decides what its `.file` lines may bring into a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Home {
    /// Text in memory.
    #[default]
    Nowhere,
    /// A file in this folder.
    Folder(PathBuf),
    Bundle(PathBuf),
    /// We built it from this `.cu`.
    Compiled(PathBuf),
    /// A program that the user runs, and so trusts with their files.
    Program,
}

/// The text of one PTX module. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub home: Home,
    text: Arc<String>,
    /// Of the text in its file, which may hold other modules before it.
    first_line: u32,
    line_starts: OnceLock<Vec<u32>>,
    /// What [`super::preview`] has left for [`super::parse`], less its source.
    pub(super) previewed: Arc<Mutex<Option<Module>>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            home: Home::default(),
            text: Arc::new(text.into()),
            first_line: 1,
            line_starts: OnceLock::new(),
            previewed: Arc::default(),
        }
    }

    /// For a module that is a part of a larger file, whose line numbers it keeps.
    pub fn starting_at_line(self, first_line: u32) -> Self {
        Self { first_line, ..self }
    }

    /// The number of the text's first line.
    pub fn first_line(&self) -> u32 {
        self.first_line
    }

    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    #[inline]
    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// The line, counted from 1, on which `span` starts.
    pub fn line_of(&self, span: Span) -> u32 {
        self.first_line.saturating_add(self.line_index(span) as u32)
    }

    /// The text of a line, counted from 1.
    pub fn line(&self, line: u32) -> Option<&str> {
        let start = *self.line_starts().get(line.checked_sub(self.first_line)? as usize)?;
        self.text[start as usize..].lines().next()
    }

    pub fn excerpt(&self, span: Span) -> Excerpt {
        let line = self.line_of(span);
        let start = self.line_starts()[self.line_index(span)];
        let marked = (span.start - start) as usize..(span.end - start) as usize;
        Excerpt { line, ..Excerpt::new(&self.name, &self.text[start as usize..], marked) }
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        Error::new(message).at(self.excerpt(span))
    }

    fn line_index(&self, span: Span) -> usize {
        self.line_starts().partition_point(|&start| start <= span.start) - 1
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let newlines = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(newlines.map(|at| at as u32 + 1)).collect()
        })
    }
}
