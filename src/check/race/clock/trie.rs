//! Times by subject, in a trie whose versions share all the nodes that they can. A join skips what
//! is shared.

use triomphe::Arc;

use super::{Subject, Times, later_of};
use crate::check::race::stamp::Time;
use crate::lanes::WARP_SIZE;

const DIGIT_BITS: u32 = 2;
const FAN_OUT: usize = 1 << DIGIT_BITS;

#[derive(Clone, Debug, Default)]
pub enum Trie {
    #[default]
    Empty,
    Leaf(Arc<(u64, Times)>),
    /// Indexed by the next digit of the key, from the low end.
    Branch(Arc<[Trie; FAN_OUT]>),
}

fn digit(key: u64, shift: u32) -> usize {
    (key >> shift) as usize % FAN_OUT
}

impl Trie {
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    pub fn times(&self, subject: Subject) -> Option<&Times> {
        let (key, mut node, mut shift) = (subject.key(), self, 0);
        loop {
            match node {
                Self::Empty => return None,
                Self::Leaf(leaf) => return (leaf.0 == key).then_some(&leaf.1),
                Self::Branch(children) => node = &children[digit(key, shift)],
            }
            shift += DIGIT_BITS;
        }
    }

    /// The time of a subject that has only one.
    pub fn time(&self, subject: Subject) -> Time {
        self.times(subject).map_or(0, |times| times[0])
    }

    pub fn raise_lanes(&mut self, subject: Subject, times: Times) {
        let earlier = self.times(subject);
        let raised = earlier.map_or(times, |earlier| later_of(earlier, &times));
        if earlier != Some(&raised) {
            self.set(subject.key(), 0, raised);
        }
    }

    fn set(&mut self, key: u64, shift: u32, times: Times) {
        if matches!(self, Self::Leaf(leaf) if leaf.0 != key) {
            *self = Self::Branch(Arc::new(std::array::from_fn(|at| self.child(at, shift).clone())));
        }
        match self {
            Self::Empty => *self = Self::Leaf(Arc::new((key, times))),
            Self::Leaf(leaf) => Arc::make_mut(leaf).1 = times,
            Self::Branch(children) => {
                Arc::make_mut(children)[digit(key, shift)].set(key, shift + DIGIT_BITS, times)
            }
        }
    }

    pub fn raise(&mut self, subject: Subject, time: Time) {
        if self.time(subject) < time {
            self.raise_lanes(subject, [time; WARP_SIZE]);
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is_same(other) {
            *self = self.joined(other, 0);
        }
    }

    /// Gives one of the two back where it can, `other` first, so that later joins find it shared.
    fn joined(&self, other: &Self, shift: u32) -> Self {
        match (self, other) {
            (_, Self::Empty) => self.clone(),
            _ if self.is_empty() || self.is_same(other) => other.clone(),
            (Self::Leaf(ours), Self::Leaf(theirs)) if ours.0 == theirs.0 => {
                match later_of(&ours.1, &theirs.1) {
                    times if times == theirs.1 => other.clone(),
                    times if times == ours.1 => self.clone(),
                    times => Self::Leaf(Arc::new((ours.0, times))),
                }
            }
            _ => {
                let children: [Self; FAN_OUT] = std::array::from_fn(|at| {
                    self.child(at, shift).joined(other.child(at, shift), shift + DIGIT_BITS)
                });
                let has_them = |side: &&Self| match side {
                    Self::Branch(own) => own.iter().zip(&children).all(|(a, b)| a.is_same(b)),
                    _ => false,
                };
                let unchanged = [other, self].into_iter().find(has_them).cloned();
                unchanged.unwrap_or_else(|| Self::Branch(Arc::new(children)))
            }
        }
    }

    /// A leaf acts as a branch with itself for its only child.
    fn child(&self, at: usize, shift: u32) -> &Self {
        match self {
            Self::Branch(children) => &children[at],
            Self::Leaf(leaf) if digit(leaf.0, shift) == at => self,
            _ => &Self::Empty,
        }
    }

    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Empty, Self::Empty) => true,
            (Self::Leaf(a), Self::Leaf(b)) => Arc::ptr_eq(a, b),
            (Self::Branch(a), Self::Branch(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::BlockId;

    fn trie(blocks: impl Iterator<Item = u32>, time: Time) -> Trie {
        let mut trie = Trie::Empty;
        blocks.for_each(|block| trie.raise(Subject::Block(BlockId(block)), time));
        trie
    }

    #[test]
    fn a_join_keeps_the_later_time_of_each_subject() {
        let mut joined = trie((0..300).step_by(2), 7);
        joined.join(&trie((0..300).step_by(3), 4));
        for block in 0..300 {
            let expected = if block % 2 == 0 { 7 } else { 4 * Time::from(block % 3 == 0) };
            assert_eq!(joined.time(Subject::Block(BlockId(block))), expected);
        }
    }

    #[test]
    fn joining_a_later_version_shares_it_whole() {
        let mut earlier = trie(0..100, 1);
        let mut later = earlier.clone();
        later.raise(Subject::Block(BlockId(42)), 2);
        earlier.join(&later);
        assert!(earlier.is_same(&later));
    }
}
