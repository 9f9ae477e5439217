//! A buffer's values, as people paste them: `16 17 ...`, `out = [1., 2.]`, `h_out[3] = 0.5`.

use indexmap::IndexMap;

use super::tokens::{self, Token, Words, tokens};
use crate::check::finding::Scalar;
use crate::launch::npy::Array;
use crate::launch::{ElementType, Number};

/// Words that wrap a list in Python, or end a float in C.
const WRAPPERS: [&str; 4] = ["array", "tensor", "f", "F"];
/// From these on, a Python line holds no values.
const TRAILERS: [&str; 2] = ["dtype", "device"];
/// The significant digits of C's `%g` and of C++'s streams.
const USUAL_DIGITS: usize = 6;

/// The values under one label, which may be empty.
#[derive(Debug, Default)]
pub struct Series {
    stretches: Vec<Stretch>,
}

/// Consecutive elements. One that follows a gap has no known start.
#[derive(Debug)]
struct Stretch {
    start: Option<usize>,
    values: Vec<String>,
}

enum Item<'a> {
    Label(String),
    Index(usize),
    Value(&'a str),
    Gap,
}

#[derive(Default)]
pub struct Reader {
    pub series: IndexMap<String, Series>,
    label: String,
}

impl Reader {
    /// Whether the line held values, or a heading for those that follow.
    pub fn read(&mut self, line: &str) -> bool {
        let items = items(&tokens(line, Words::WithDigits));
        let is_heading = line.trim_end().ends_with([':', '=', '[', '{']);
        if matches!(items.last(), Some(Item::Label(_))) && !(is_heading && items.len() == 1) {
            return false;
        }
        for item in items {
            if let Item::Label(label) = &item {
                self.label.clone_from(label);
            }
            let stretches = &mut self.series.entry(self.label.clone()).or_default().stretches;
            let stretch = |start| Stretch { start, values: Vec::new() };
            match (item, stretches.last_mut()) {
                (Item::Label(_), _) => {}
                (Item::Index(index), _) => stretches.push(stretch(Some(index))),
                (Item::Gap, _) => stretches.push(stretch(None)),
                (Item::Value(value), Some(last)) => last.values.push(value.to_owned()),
                (Item::Value(value), None) => {
                    stretches.push(Stretch { start: Some(0), values: vec![value.to_owned()] });
                }
            }
        }
        true
    }
}

fn items<'a>(mut rest: &[Token<'a>]) -> Vec<Item<'a>> {
    use Token::{Mark, Number, Word};
    let mut items = Vec::new();
    while let Some((&first, after)) = rest.split_first() {
        rest = match (first, after, items.last_mut()) {
            (Word(word), ..) if TRAILERS.contains(&word) => break,
            (Word(word), [] | [Mark(',' | '(' | '}' | ']') | Number(_), ..], _)
                if WRAPPERS.contains(&word) =>
            {
                after
            }
            (Word(word), _, Some(Item::Label(label))) => {
                *label = format!("{label} {word}");
                after
            }
            (Word(word), ..) => {
                items.push(Item::Label(word.to_owned()));
                after
            }
            (
                Number(index),
                [Mark(']'), Mark('=' | ':'), after @ ..] | [Mark('=' | ':'), after @ ..],
                _,
            ) => {
                items.extend(index.parse().ok().map(Item::Index));
                after
            }
            (Number(value), ..) => {
                items.push(Item::Value(value));
                after
            }
            (Token::Gap, ..) => {
                items.push(Item::Gap);
                after
            }
            (Mark(_), ..) => after,
        };
    }
    items
}

/// An element that the user saw with another value.
pub struct Mismatch {
    pub index: usize,
    pub seen: String,
    pub computed: String,
}

fn shown(ty: ElementType, bits: u64) -> String {
    Scalar { ty: ty.ptx_type(), bits }.to_string()
}

fn float_of(ty: ElementType, bits: u64) -> Option<f64> {
    Scalar { ty: ty.ptx_type(), bits }.as_float()
}

/// The digits after the point, and the power of ten that the last one stands for.
fn decimals(text: &str) -> (usize, i32) {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let count = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    (count, exponent.parse::<i32>().unwrap_or(0).saturating_sub(count as i32))
}

impl Series {
    pub fn of_array(array: &Array) -> Self {
        let values = array.elements().map(|bits| shown(array.ty, bits)).collect();
        Self { stretches: vec![Stretch { start: Some(0), values }] }
    }

    pub fn count(&self) -> usize {
        self.stretches.iter().map(|stretch| stretch.values.len()).sum()
    }

    /// `None` for a value whose place is not known.
    pub fn indexes(&self) -> impl Iterator<Item = Option<usize>> {
        (self.stretches.iter()).flat_map(|s| (0..s.values.len()).map(|at| s.start?.checked_add(at)))
    }

    fn placed(&self) -> impl Iterator<Item = (usize, &String)> {
        let placed = self.stretches.iter().filter_map(|s| Some((s.start?, &s.values)));
        placed.flat_map(|(start, values)| (start..usize::MAX).zip(values))
    }

    /// Whether every value would be printed for its element, with as many digits as it has.
    pub fn fits(&self, array: &Array) -> bool {
        let (elements, same) = (Vec::from_iter(array.elements()), self.comparer(array.ty));
        let mut next = 0;
        self.stretches.iter().all(|Stretch { start, values }| {
            let fits_at = |&at: &usize| {
                let there = elements.get(at..).and_then(|rest| rest.get(..values.len()));
                there.is_some_and(|there| values.iter().zip(there).all(|(v, &bits)| same(v, bits)))
            };
            let found = start.map_or_else(
                || (next..=elements.len()).find(fits_at),
                |at| Some(at).filter(fits_at),
            );
            found.inspect(|at| next = at + values.len()).is_some()
        })
    }

    /// Those that no rounding explains.
    pub fn mismatches(&self, array: &Array) -> Vec<Mismatch> {
        let (elements, same) = (Vec::from_iter(array.elements()), self.comparer(array.ty));
        let sizes = elements.iter().filter_map(|&bits| float_of(array.ty, bits)).map(f64::abs);
        let scale = sizes.filter(|size| size.is_finite()).fold(0.0, f64::max);
        // The last digit of a 16-bit float is worth more than the usual tolerance.
        let scale = if array.ty.bytes() == 2 { 16.0 * scale } else { scale };
        let mismatch = |(index, seen): (usize, &String)| {
            let bits = *elements.get(index)?;
            let is_near = float_of(array.ty, bits).is_some_and(|value| {
                let last_digit = 10f64.powi(decimals(seen).1);
                let seen = tokens::float(seen);
                tokens::is_near(seen, value, scale) || (seen - value).abs() <= last_digit / 2.0
            });
            (!is_near && !same(seen, bits)).then(|| Mismatch {
                index,
                seen: seen.clone(),
                computed: shown(array.ty, bits),
            })
        };
        self.placed().filter_map(mismatch).collect()
    }

    fn comparer(&self, ty: ElementType) -> impl Fn(&str, u64) -> bool {
        let all = self.stretches.iter().flat_map(|stretch| &stretch.values);
        let most_decimals = all.map(|value| decimals(value).0).max().unwrap_or(0);
        move |text, bits| {
            let seen = tokens::float(text);
            let Some(value) = float_of(ty, bits) else {
                // The host may have printed it as signed or as unsigned.
                let whole = tokens::integer(text).or((seen.fract() == 0.0).then_some(seen as i128));
                return whole.and_then(|whole| ty.encode(Number::Integer(whole)).ok())
                    == Some(bits);
            };
            let (count, last_digit) = decimals(text);
            let digits =
                text.trim_start_matches(['-', '+', '0', '.']).matches(|c: char| c.is_ascii_digit());
            // A value that is shorter than its neighbours has lost only zeros.
            let is_cut = count > 0 && count == most_decimals || digits.count() >= USUAL_DIGITS;
            let unit = if is_cut {
                10f64.powi(last_digit)
            } else {
                value.abs() * 10f64.powi(1 - USUAL_DIGITS as i32)
            };
            seen == value
                || seen.is_nan() && value.is_nan()
                || value.is_finite() && (seen - value).abs() <= unit * 0.500_001
                || text == shown(ty, bits)
        }
    }
}
