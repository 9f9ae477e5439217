//! Why an input could not be read or run. A bug in the user's kernel is a finding instead.

use std::fmt;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A cause, with the place in the user's file and advice where there are any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    excerpt: Option<Excerpt>,
    help: Vec<String>,
}

/// One line of a file, with a part of it marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    pub text: String,
    /// Bytes of `text`.
    pub marked: Range<usize>,
}

impl Excerpt {
    /// The line of `contents` on which the byte range `marked` starts.
    pub fn new(file: &str, contents: &str, marked: Range<usize>) -> Self {
        let at = contents.floor_char_boundary(marked.start);
        let start = contents[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let text = contents[start..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(start));
        Self {
            file: file.to_owned(),
            line: memchr::memchr_iter(b'\n', &contents.as_bytes()[..start]).count() as u32 + 1,
            text: text.to_owned(),
            marked: within(at)..within(marked.end.max(at)),
        }
    }

    /// Counted in characters, from 1.
    pub fn column(&self) -> usize {
        self.text[..self.marked.start].chars().count() + 1
    }
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), excerpt: None, help: Vec::new() }))
    }

    /// Places the error, unless it has a place already, which is then the more exact one.
    pub(crate) fn at(mut self, excerpt: Excerpt) -> Self {
        self.0.excerpt.get_or_insert(excerpt);
        self
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help.push(help.into());
        self
    }

    /// The cause, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn excerpt(&self) -> Option<&Excerpt> {
        self.0.excerpt.as_ref()
    }

    /// What the user can do about it.
    pub fn help(&self) -> &[String] {
        &self.0.help
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(excerpt) = self.excerpt() {
            write!(f, "{}:{}:{}: ", excerpt.file, excerpt.line, excerpt.column())?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}
