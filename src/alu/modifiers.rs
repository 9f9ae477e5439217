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

/// Most words of one length differ in their first letter, which saves a call of `memcmp`.
#[inline]
fn is_same(word: &str, name: &str) -> bool {
    word.as_bytes().first() == name.as_bytes().first() && word == name
}

/// And what follows its dot. `str::split` is slow to start, for so few bytes.
#[inline]
fn first_word(text: &str) -> (&str, Option<&str>) {
    match text.bytes().position(|byte| byte == b'.') {
        Some(dot) => (bare(&text[..dot]), Some(&text[dot + 1..])),
        None => (bare(text), None),
    }
}

impl<'a> Modifiers<'a> {
    /// Splits `ld.global.f32` into its opcode and modifiers.
    pub fn split(mnemonic: &'a str) -> (&'a str, Self) {
        let (opcode, mut rest) = first_word(mnemonic);
        let mut words = SmallVec::new();
        while let Some(text) = rest {
            let word;
            (word, rest) = first_word(text);
            words.push(word);
        }
        (opcode, Self(words))
    }

    #[inline]
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|word| is_same(word, name))
    }

    /// Takes `name` if it is there.
    #[inline]
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| is_same(word, name).then_some(())).is_some()
    }

    /// Takes the first modifier that `table` lists.
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|word| {
            table.iter().find(|(name, _)| is_same(word, name)).map(|&(_, value)| value)
        })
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
