//! The names that are visible at one point of a function's body.

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Nested scopes of names, each bound to a `T`. `%r<8>` is one entry for `%r0` to `%r7`.
pub struct Scopes<'a, T> {
    entries: Vec<Entry<'a, T>>,
    /// The innermost entry for each name.
    visible: FxHashMap<Key<'a>, usize>,
    /// How many entries there were when each scope opened.
    opened_at: Vec<usize>,
    /// A bit for the first byte of each range that there has been, which few other names share.
    range_initials: u128,
    /// Ranges such as `%rd<8>` that nothing hides in any part. Nearly every name is in one of them.
    shortcuts: [Option<Shortcut<T>>; SHORTCUTS],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    /// With its prefix.
    Range(&'a str),
    Plain(&'a str),
}

struct Entry<'a, T> {
    key: Key<'a>,
    count: u32,
    value: T,
    hides: Option<usize>,
}

const SHORTCUTS: usize = 32;
/// In the number of a register, which has 32 bits.
const MOST_DIGITS: usize = 10;

#[derive(Clone, Copy)]
struct Shortcut<T> {
    letters: Letters,
    count: u32,
    value: T,
}

/// The one or two letters between the `%` and the number of a compiler's register.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Letters([u8; 2]);

impl Letters {
    /// Those that start `name`, and what follows them.
    #[inline(always)]
    fn of(name: &[u8]) -> Option<(Self, &[u8])> {
        match name {
            [b'%', first, second @ b'a'..=b'z', rest @ ..] => Some((Self([*first, *second]), rest)),
            [b'%', first, rest @ ..] => Some((Self([*first, 0]), rest)),
            _ => None,
        }
    }

    /// It differs for all that nvcc and clang use.
    #[inline(always)]
    fn place(self) -> usize {
        usize::from(self.0[0] ^ self.0[1]) % SHORTCUTS
    }
}

/// Of a name that is `%`, letters and a number of at most six digits.
#[inline(always)]
fn letters_and_number(name: &[u8]) -> Option<(Letters, u32)> {
    let digit = |byte: &u8| char::from(*byte).to_digit(10);
    let (letters, digits) = Letters::of(name)?;
    let number = match digits {
        [a] => digit(a)?,
        [a, b] => 10 * digit(a)? + digit(b)?,
        [a, b, c] => 100 * digit(a)? + 10 * digit(b)? + digit(c)?,
        [a, b, c, d] => 1000 * digit(a)? + 100 * digit(b)? + 10 * digit(c)? + digit(d)?,
        [_, _, _, _, _] | [_, _, _, _, _, _] => {
            digits.iter().try_fold(0, |number, byte| Some(10 * number + digit(byte)?))?
        }
        _ => return None,
    };
    Some((letters, number))
}

fn initial(name: &str) -> u128 {
    name.bytes().next().map_or(0, |byte| 1 << (byte % 128))
}

impl<'a, T: Copy> Scopes<'a, T> {
    pub fn with_capacity(names: usize) -> Self {
        Self {
            entries: Vec::with_capacity(names),
            visible: FxHashMap::with_capacity_and_hasher(names, FxBuildHasher),
            opened_at: Vec::new(),
            range_initials: 0,
            shortcuts: [None; SHORTCUTS],
        }
    }

    pub fn open(&mut self) {
        self.opened_at.push(self.entries.len());
    }

    pub fn close(&mut self) {
        let kept = self.opened_at.pop().unwrap_or(self.entries.len());
        while self.entries.len() > kept
            && let Some(Entry { key, hides, .. }) = self.entries.pop()
        {
            self.drop_shortcut(key);
            match hides {
                Some(hidden) => self.visible.insert(key, hidden),
                None => self.visible.remove(&key),
            };
        }
    }

    pub fn declare(&mut self, name: &'a str, range: Option<u32>, value: T) {
        let key = if range.is_some() { Key::Range(name) } else { Key::Plain(name) };
        let hides = self.visible.insert(key, self.entries.len());
        self.entries.push(Entry { key, count: range.unwrap_or(0), value, hides });
        self.range_initials |= range.map_or(0, |_| initial(name));
        match (range, Letters::of(name.as_bytes())) {
            (Some(count), Some((letters, []))) if letters.0[0].is_ascii_lowercase() => {
                self.shortcuts[letters.place()] = Some(Shortcut { letters, count, value });
            }
            _ => self.drop_shortcut(key),
        }
    }

    /// What `name` is bound to in the innermost scope itself, ranges apart.
    pub fn find_innermost(&self, name: &str) -> Option<T> {
        let entry = *self.visible.get(&Key::Plain(name))?;
        (entry >= self.innermost_start()).then(|| self.entries[entry].value)
    }

    fn innermost_start(&self) -> usize {
        self.opened_at.last().copied().unwrap_or(0)
    }

    /// Drops the one that shares names with `key`.
    fn drop_shortcut(&mut self, (Key::Range(name) | Key::Plain(name)): Key) {
        if let Some((letters, rest)) = Letters::of(name.as_bytes())
            && rest.iter().all(u8::is_ascii_digit)
        {
            self.shortcuts[letters.place()].take_if(|shortcut| shortcut.letters == letters);
        }
    }

    /// As [`Self::find`], but it may miss a name.
    #[inline(always)]
    pub fn find_quickly(&self, name: &[u8]) -> Option<(T, u32)> {
        let (letters, number) = letters_and_number(name)?;
        let shortcut = self.shortcuts[letters.place()].as_ref()?;
        (shortcut.letters == letters && number < shortcut.count).then_some((shortcut.value, number))
    }

    /// What `name` is bound to, and its number if it is one of a range.
    pub fn find(&self, name: &str) -> Option<(T, u32)> {
        let may_be_ranged = self.range_initials & initial(name) != 0;
        let ranged = may_be_ranged.then(|| self.find_in_range(name)).flatten();
        let (entry, number) = match ranged {
            Some((entry, _)) if entry >= self.innermost_start() => ranged,
            _ => {
                let plain = self.visible.get(&Key::Plain(name));
                ranged.max(plain.map(|&entry| (entry, 0)))
            }
        }?;
        Some((self.entries[entry].value, number))
    }

    fn find_in_range(&self, name: &str) -> Option<(usize, u32)> {
        let digits = name.bytes().rev().take(MOST_DIGITS).take_while(u8::is_ascii_digit).count();
        (name.len() - digits..name.len()).find_map(|split| {
            let (prefix, digits) = name.split_at(split);
            let innermost = *self.visible.get(&Key::Range(prefix))?;
            let number = digits.parse().ok()?;
            std::iter::successors(Some(innermost), |&entry| self.entries[entry].hides)
                .find(|&entry| number < self.entries[entry].count)
                .map(|entry| (entry, number))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortcut_reads_numbers_of_each_length() {
        let mut scopes = Scopes::with_capacity(0);
        scopes.declare("%rd", Some(u32::MAX), ());
        for number in [1, 12, 123, 1234, 12_345, 123_456] {
            assert_eq!(scopes.find_quickly(format!("%rd{number}").as_bytes()), Some(((), number)));
        }
    }

    #[test]
    fn a_shortcut_finds_only_what_the_search_does() {
        let names = ["%r", "%r1", "%r12", "%r01", "%rd", "%rd1", "%v", "%v1", "%1", "%11", "%r1x"];
        let (mut dice, mut hits) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..500 {
            let mut scopes = Scopes::with_capacity(0);
            for value in 0..12 {
                let name = names[dice.usize(..names.len())];
                match dice.u8(..6) {
                    0 => scopes.open(),
                    1 => scopes.close(),
                    2 => scopes.declare(name, None, value),
                    _ => scopes.declare(name, Some(dice.u32(..20)), value),
                }
                for name in names {
                    let Some(found) = scopes.find_quickly(name.as_bytes()) else { continue };
                    assert_eq!(Some(found), scopes.find(name), "{name}");
                    hits += 1;
                }
            }
        }
        assert!(hits > 1000);
    }
}
