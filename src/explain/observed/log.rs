//! Lines of printf, compared by their words and numbers, and by the order that barriers give them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::{self, Token, Words, tokens};
use crate::machine::Printed;
use crate::trace::print_order::{self, Reason};

/// Orders are compared pair by pair, so only among this many lines.
const MOST_ORDERED: usize = 4096;

#[derive(Clone, Debug)]
pub struct Line {
    pub text: String,
    pub content: Content,
}

/// What is left of a line without its spacing and its trailing zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Content {
    /// With one mark for every number.
    pub shape: String,
    numbers: Vec<String>,
}

/// What a run printed.
pub struct Log<'a> {
    calls: &'a [Printed],
    pub lines: Vec<Line>,
    /// For each line, the call that printed it, if only one did.
    origins: Vec<Option<usize>>,
}

/// Two lines in an order that no correct machine gives them.
#[derive(Clone, Debug)]
pub struct Overtaking {
    pub early: Line,
    pub overtaken: Line,
    pub reason: Reason,
}

impl Line {
    pub fn new(text: &str) -> Self {
        let (mut shape, mut numbers) = (String::new(), Vec::new());
        for token in tokens(text, Words::LettersOnly) {
            match token {
                Token::Word(word) => shape += word,
                Token::Mark(mark) => shape.push(mark),
                Token::Gap => {}
                Token::Number(number) => {
                    let has_fraction = number.contains('.') && !number.contains(['e', 'E']);
                    let short = if has_fraction { number.trim_end_matches('0') } else { number };
                    numbers.push(short.trim_end_matches('.').to_ascii_lowercase());
                    shape.push('\0');
                }
            }
        }
        Self { text: text.trim().to_owned(), content: Content { shape, numbers } }
    }

    /// Whether this has the numbers of `seen` wherever those differ from the ones of `usual`.
    pub fn is_wrong_like(&self, seen: &Self, usual: &Self) -> bool {
        let [own, wrong, right] = [self, seen, usual].map(|line| &line.content.numbers);
        self.content.shape == seen.content.shape
            && own
                .iter()
                .zip(wrong)
                .zip(right)
                .all(|((own, wrong), right)| wrong == right || own == wrong)
    }

    /// Whether a GPU might print `seen` for this line, rounding otherwise or with other addresses.
    pub fn is_near(&self, seen: &Self) -> bool {
        let is_near = |(own, seen): (&String, &String)| {
            let is_rounded = [own, seen].iter().any(|number| tokens::integer(number).is_none());
            own == seen
                || own.starts_with("0x")
                || is_rounded && tokens::is_near(tokens::float(seen), tokens::float(own), 1.0)
                || is_rounded && tokens::float(own).is_nan() && tokens::float(seen).is_nan()
        };
        self.content.shape == seen.content.shape && self.numbers_with(seen).all(is_near)
    }

    /// How many of the first numbers agree. Those usually say which thread and which step.
    pub fn likeness(&self, other: &Self) -> usize {
        self.numbers_with(other).take_while(|(one, other)| one == other).count()
    }

    fn numbers_with<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.content.numbers.iter().zip(&other.content.numbers)
    }
}

impl<'a> Log<'a> {
    pub fn new(calls: &'a [Printed]) -> Self {
        let mut log = Self { calls, lines: Vec::new(), origins: Vec::new() };
        let (mut open, mut first) = (String::new(), 0);
        for (call, printed) in calls.iter().enumerate() {
            for piece in printed.text.split_inclusive('\n') {
                first = if open.trim().is_empty() { call } else { first };
                open += piece;
                if piece.ends_with('\n') {
                    log.push(&std::mem::take(&mut open), (first == call).then_some(call));
                }
            }
        }
        log.push(&open, (first + 1 == calls.len()).then_some(first));
        log
    }

    fn push(&mut self, text: &str, origin: Option<usize>) {
        if !text.trim().is_empty() {
            self.lines.push(Line::new(text));
            self.origins.push(origin);
        }
    }

    /// The position among the run's calls of the one that printed line `at`.
    pub fn origin(&self, at: usize) -> Option<usize> {
        self.origins[at]
    }

    pub fn with_shape_of(&self, line: &Line) -> impl Iterator<Item = usize> + Clone {
        (0..self.lines.len()).filter(move |&at| self.lines[at].content.shape == line.content.shape)
    }

    pub fn has(&self, line: &Line) -> bool {
        self.lines.iter().any(|own| own.content == line.content)
    }

    /// People paste excerpts, so other lines may lie between.
    pub fn has_in_order(&self, seen: &[Line]) -> bool {
        let mut own = self.lines.iter();
        seen.iter().all(|line| own.any(|own| own.content == line.content))
    }

    fn positions(&self) -> FxHashMap<&Content, Vec<usize>> {
        let mut positions = FxHashMap::<_, Vec<usize>>::default();
        self.lines
            .iter()
            .enumerate()
            .for_each(|(at, l)| positions.entry(&l.content).or_default().push(at));
        positions
    }

    /// Why line `earlier` comes before line `later` in every run, if it does.
    fn must_precede(&self, earlier: usize, later: usize) -> Option<Reason> {
        let [one, other] =
            [earlier, later].map(|at| self.origins[at].map(|call| &self.calls[call]));
        let reason = print_order::reason(one?, other?);
        (earlier < later && reason != Reason::Luck).then_some(reason)
    }

    /// The run's own line for each that was seen, if they differ only in orders that are luck.
    pub fn matched_in_any_order(&self, seen: &[Line]) -> Option<Vec<usize>> {
        let mut positions = self.positions();
        positions.values_mut().for_each(|all| all.reverse());
        let own: Vec<usize> = seen
            .iter()
            .map(|line| positions.get_mut(&line.content)?.pop())
            .collect::<Option<_>>()?;
        let is_free = |at: usize| {
            self.origins[own[at]].is_some()
                && own[..at].iter().all(|&above| self.must_precede(own[at], above).is_none())
        };
        (own.len() <= MOST_ORDERED && (0..own.len()).all(is_free)).then_some(own)
    }

    /// The first two of `seen` that are out of order, among those whose copies here are all firm.
    /// Only a line's first appearance counts, since a paste may hold several runs.
    pub fn overtaking(&self, seen: &[Line], is_firm: &dyn Fn(usize) -> bool) -> Option<Overtaking> {
        let (positions, mut appeared) = (self.positions(), FxHashSet::default());
        let known: Vec<(&Line, &Vec<usize>)> = (seen.iter())
            .filter(|line| appeared.insert(&line.content))
            .filter_map(|line| Some((line, positions.get(&line.content)?)))
            .filter(|(_, copies)| copies.iter().all(|&at| is_firm(at)))
            .take(MOST_ORDERED)
            .collect();
        (0..known.len()).find_map(|at| {
            let (overtaken, its_copies) = known[at];
            known[..at].iter().rev().find_map(|&(early, copies)| {
                let mut pairs = its_copies
                    .iter()
                    .flat_map(|&one| copies.iter().map(move |&other| (one, other)));
                let reason = pairs
                    .try_fold(None, |_, (one, other)| self.must_precede(one, other).map(Some))??;
                Some(Overtaking { early: early.clone(), overtaken: overtaken.clone(), reason })
            })
        })
    }
}
