//! The dotted words after an opcode. A decoder takes those it knows, and any left over make the
//! instruction unsupported, so that none is ever ignored.

use crate::error::{Error, Result};
use crate::ptx::Type;

/// All those of one mnemonic.
#[derive(Debug)]
pub struct ModifierList(Box<[Modifier]>);

#[derive(Debug)]
struct Modifier {
    word: Box<str>,
    ty: Option<Type>,
}

/// Those that a decoder has not taken yet.
#[derive(Clone, Debug)]
pub struct Modifiers<'a> {
    all: &'a [Modifier],
    /// A bit for each.
    left: u32,
}

/// No instruction has nearly so many. Any more are part of the last, which no decoder then knows.
const MOST_MODIFIERS: usize = 31;

/// Without the spaces that may part modifiers, or the bank of the old `.const[2]`.
fn bare(word: &str) -> &str {
    if word.starts_with("const[") && !word.contains('.') { "const" } else { word.trim_ascii_end() }
}

/// Most words of one length differ in their first letter, which saves a call of `memcmp`.
#[inline(always)]
fn is_same(word: &str, name: &str) -> bool {
    word.len() == name.len() && word.as_bytes().first() == name.as_bytes().first() && word == name
}

impl ModifierList {
    /// Splits `ld.global.f32` into its opcode and modifiers.
    pub fn split(mnemonic: &str) -> (&str, Self) {
        let mut words = mnemonic.splitn(1 + MOST_MODIFIERS, '.').map(bare);
        let opcode = words.next().unwrap_or_default();
        let modifiers = words.map(|word| Modifier { word: word.into(), ty: Type::from_name(word) });
        (opcode, Self(modifiers.collect()))
    }

    #[inline]
    pub fn all(&self) -> Modifiers<'_> {
        Modifiers { all: &self.0, left: (1 << self.0.len()) - 1 }
    }

    /// The type that they end with.
    #[inline]
    pub fn last_type(&self) -> Option<Type> {
        self.0.last()?.ty
    }
}

impl<'a> Modifiers<'a> {
    /// Each with its bit.
    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = (u32, &'a Modifier)> + use<'a> {
        let Self { all, mut left } = *self;
        std::iter::from_fn(move || {
            let (bit, at) = (left & left.wrapping_neg(), left.trailing_zeros());
            left ^= bit;
            (bit != 0).then(|| (bit, &all[at as usize]))
        })
    }

    #[inline(always)]
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|(_, modifier)| is_same(&modifier.word, name))
    }

    /// Takes `name` if it is there.
    #[inline(always)]
    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| is_same(word, name).then_some(())).is_some()
    }

    /// Takes the first modifier that `table` lists.
    #[inline]
    pub fn choice<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|word| {
            table.iter().find(|(name, _)| is_same(word, name)).map(|&(_, value)| value)
        })
    }

    /// Takes the first modifier that `read` understands.
    #[inline(always)]
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        self.take_modifier(|modifier| read(&modifier.word))
    }

    #[inline(always)]
    fn take_modifier<T>(&mut self, read: impl Fn(&'a Modifier) -> Option<T>) -> Option<T> {
        let (bit, value) = self.iter().find_map(|(bit, modifier)| Some((bit, read(modifier)?)))?;
        self.left ^= bit;
        Some(value)
    }

    /// Takes the first type that is left.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        self.take_modifier(|modifier| modifier.ty).ok_or_else(|| self.lack_of_type())
    }

    #[cold]
    fn lack_of_type(&self) -> Error {
        Error::new(match self.iter().last() {
            Some((_, last)) => format!("`.{}` is not a type that is supported here", last.word),
            None => "the instruction lacks a type".to_owned(),
        })
    }

    #[inline]
    pub fn finish(&self) -> Result<()> {
        match self.iter().next() {
            Some((_, left)) => Err(Error::new(format!("`.{}` is not supported here", left.word))),
            None => Ok(()),
        }
    }
}
