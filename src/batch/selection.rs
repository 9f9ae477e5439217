//! Which kernels run at all, and which of them on this machine.

use std::fmt;
use std::str::FromStr;

use glob::Pattern;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::program::names::spellings;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// With none, every kernel is wanted.
    pub wanted: Vec<Pattern>,
    pub skipped: Vec<Pattern>,
}

/// Part `index`, from 1, of `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Filter {
    /// A launch file's kernels run together or not at all.
    pub(super) fn admits(&self, kernels: &[String]) -> bool {
        let matches = |patterns: &[Pattern]| {
            let mut names = kernels.iter().flat_map(|kernel| spellings(kernel));
            !patterns.is_empty() && names.any(|name| patterns.iter().any(|p| p.matches(&name)))
        };
        (self.wanted.is_empty() || matches(&self.wanted)) && !matches(&self.skipped)
    }
}

impl Shard {
    /// Neighbours tend to cost alike, so dealing them out in turn keeps the shards even.
    pub(super) fn holds(self, task: u64) -> bool {
        task % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(Error::new("a shard is I/N, with I from 1 to N, such as 2/4")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
