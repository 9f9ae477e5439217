//! The file that a plan came from, so that an error found later can still quote its line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Excerpt, Result};
use crate::suggest;

/// A value's place in a TOML document: keys, and array indexes as text.
type KeyPath = Vec<String>;

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    name: String,
    folder: PathBuf,
    text: Arc<str>,
    /// The values that flags replaced, which the text no longer describes.
    replaced: Vec<KeyPath>,
    /// The files that came with the text, as in a bundle, by the names that it gives them.
    pub attached: Arc<IndexMap<PathBuf, Vec<u8>>>,
}

/// One value of a plan, for placing errors.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    origin: &'a Origin,
    path: KeyPath,
}

impl Origin {
    pub fn new(name: &str, folder: &Path, text: String) -> Self {
        let (name, folder) = (name.to_owned(), folder.to_owned());
        Self { name, folder, text: text.into(), ..Self::default() }
    }

    /// `None` for a plan that came from no file.
    pub fn name(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| !name.is_empty())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn entry(&self, key: &str) -> Entry<'_> {
        Entry { origin: self, path: vec![key.to_owned()] }
    }

    pub fn mark_replaced(&mut self, path: &[&str]) {
        self.replaced.push(path.iter().map(|&key| key.to_owned()).collect());
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let marked = error.span().unwrap_or_default();
            let excerpt = Excerpt::new(&self.name, &self.text, marked);
            let error = reword(error.message());
            advice(&excerpt.text).into_iter().fold(error, Error::with_help).at(excerpt)
        })
    }
}

/// Turns serde's words for Rust's types into those of a launch file.
fn reword(message: &str) -> Error {
    if message.starts_with("unknown field") {
        let mut quoted = message.split('`').skip(1).step_by(2);
        let key = quoted.next().unwrap_or_default();
        let help = suggest::instead_of(key, "keys here", quoted);
        return Error::new(format!("unknown key `{key}`")).with_help(help);
    }
    let plain = message
        .replace("missing field", "missing key")
        .replace("expected u32", "expected a whole number from 0 to 4294967295")
        .replace("expected u64", "expected a whole number that is not negative")
        .replace("a sequence", "an array")
        .replace("type: sequence", "type: array")
        .replace("type: map", "type: table");
    Error::new(plain.trim_end())
}

/// For slips that the TOML reader's own message does not make plain.
fn advice(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default().trim_matches([' ', '\t']);
    if code == "[launch]" {
        Some("each launch starts with `[[launch]]`, in double brackets")
    } else if code.starts_with("```") {
        Some("remove the Markdown fence around the file")
    } else if code.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        Some("this line has an unusual space; retype its spaces")
    } else if code.contains(['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}']) {
        Some("this line has typographic quotes; TOML needs straight ones")
    } else {
        None
    }
}

impl Entry<'_> {
    pub fn child(&self, key: impl ToString) -> Self {
        let mut child = self.clone();
        child.path.push(key.to_string());
        child
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.place(Error::new(message))
    }

    pub fn place(&self, error: Error) -> Error {
        match self.excerpt() {
            Some(excerpt) => error.at(excerpt),
            None => error,
        }
    }

    /// The value, or where it is absent, the nearest one that would hold it.
    fn excerpt(&self) -> Option<Excerpt> {
        let Origin { name, text, replaced, .. } = self.origin;
        if replaced.iter().any(|path| self.path.starts_with(path)) {
            return None;
        }
        let document = DeTable::parse(text).ok()?;
        let (first, rest) = self.path.split_first()?;
        let mut value = document.get_ref().get(first.as_str())?;
        for key in rest {
            let Some(inner) = member(value.get_ref(), key) else { break };
            value = inner;
        }
        Some(Excerpt::new(name, text, value.span()))
    }
}

fn member<'a, 't>(value: &'a DeValue<'t>, key: &str) -> Option<&'a Spanned<DeValue<'t>>> {
    match value {
        DeValue::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}
