//! The names that are visible at one point of a function's body.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

/// Nested scopes of names, each bound to a `T`. `%r<8>` is one entry for `%r0` to `%r7`.
pub struct Scopes<'a, T> {
    entries: Vec<Entry<'a, T>>,
    /// The innermost entry for a name, or for a range's prefix.
    visible: FxHashMap<Key<'a>, usize>,
    /// How many entries there were when each scope opened.
    opened_at: Vec<usize>,
}

/// Nearly every look-up is of a prefix such as `%rd`, which as a number is quick to hash and compare.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key<'a> {
    ShortRange(u64),
    Range(&'a str),
    Plain(&'a str),
}

impl Hash for Key<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::ShortRange(prefix) => prefix.hash(state),
            Self::Range(name) | Self::Plain(name) => name.hash(state),
        }
    }
}

impl<'a> Key<'a> {
    #[inline]
    fn of_range(prefix: &'a str) -> Self {
        match prefix.len() {
            ..=8 => Self::ShortRange(prefix.bytes().fold(0, |all, b| all << 8 | u64::from(b))),
            _ => Self::Range(prefix),
        }
    }
}

struct Entry<'a, T> {
    key: Key<'a>,
    count: u32,
    value: T,
    hides: Option<usize>,
}

impl<'a, T: Copy> Scopes<'a, T> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), visible: FxHashMap::default(), opened_at: Vec::new() }
    }

    pub fn open(&mut self) {
        self.opened_at.push(self.entries.len());
    }

    pub fn close(&mut self) {
        let kept = self.opened_at.pop().unwrap_or(self.entries.len());
        for entry in self.entries.drain(kept..).rev() {
            match entry.hides {
                Some(hidden) => self.visible.insert(entry.key, hidden),
                None => self.visible.remove(&entry.key),
            };
        }
    }

    pub fn declare(&mut self, name: &'a str, range: Option<u32>, value: T) {
        let key = if range.is_some() { Key::of_range(name) } else { Key::Plain(name) };
        let hides = self.visible.insert(key, self.entries.len());
        self.entries.push(Entry { key, count: range.unwrap_or(0), value, hides });
    }

    /// What `name` is bound to, and its number if it is one of a range.
    #[inline]
    pub fn find(&self, name: &str) -> Option<(T, u32)> {
        let ranged = self.find_in_range(name);
        let innermost = self.opened_at.last().copied().unwrap_or(0);
        let (entry, number) = match ranged {
            Some((entry, _)) if entry >= innermost => ranged,
            _ => {
                let plain = self.visible.get(&Key::Plain(name));
                ranged.max(plain.map(|&entry| (entry, 0)))
            }
        }?;
        Some((self.entries[entry].value, number))
    }

    #[inline]
    fn find_in_range(&self, name: &str) -> Option<(usize, u32)> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        (name.len() - digits..name.len()).find_map(|split| {
            let (prefix, number) = name.split_at(split);
            let innermost = *self.visible.get(&Key::of_range(prefix))?;
            let number = number
                .bytes()
                .try_fold(0u32, |n, digit| n.checked_mul(10)?.checked_add((digit - b'0').into()))?;
            std::iter::successors(Some(innermost), |&entry| self.entries[entry].hides)
                .find(|&entry| number < self.entries[entry].count)
                .map(|entry| (entry, number))
        })
    }
}
