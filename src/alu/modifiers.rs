//! The dotted words after an opcode. A decoder takes those it knows, and any left over make the
//! instruction unsupported, so that none is ever ignored.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::ptx::Type;

#[derive(Clone, Debug)]
pub struct Modifiers<'a>(SmallVec<[&'a str; 8]>);

/// Without the spaces that may part modifiers, or the bank of the old `.const[2]`.
fn bare(word: &str) -> &str {
    if word.starts_with("const[") { "const" } else { word.trim_ascii_end() }
}

impl<'a> Modifiers<'a> {
    /// Splits `ld.global.f32` into its opcode and modifiers.
    pub fn split(mnemonic: &'a str) -> (&'a str, Self) {
        let mut words = mnemonic.split(['.']).map(bare);
        (words.next().unwrap_or_default(), Self(words.collect()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(&name)
    }

    /// Takes `name` if it is there.
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| (word == name).then_some(())).is_some()
    }

    /// Takes the first modifier that `table` lists.
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|word| table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    /// Takes the first modifier that `read` understands.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, value) = self.0.iter().enumerate().find_map(|(at, w)| Some((at, read(w)?)))?;
        self.0.remove(at);
        Some(value)
    }

    /// Takes the first type that is left.
    pub fn ty(&mut self) -> Result<Type> {
        self.take(Type::from_name).ok_or_else(|| match self.0.last() {
            Some(last) => Error::new(format!("`.{last}` is not a type that is supported here")),
            None => Error::new("the instruction lacks a type"),
        })
    }

    pub fn finish(&self) -> Result<()> {
        match self.0.first() {
            Some(word) => Err(Error::new(format!("`.{word}` is not supported here"))),
            None => Ok(()),
        }
    }
}
