//! The record of what was guessed, which a plan carries to its report.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The parts of a plan that the user did not give.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guesses {
    pub list: Vec<Guess>,
    /// What was still wrong with the best trial run.
    pub doubts: Vec<String>,
    /// For a run that has no limit of its own, where no trial run came to an end.
    pub step_limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guess {
    /// From 0.
    pub launch: usize,
    #[serde(flatten)]
    pub subject: Subject,
    pub value: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", content = "name", rename_all = "lowercase")]
pub enum Subject {
    Block,
    Grid,
    Cluster,
    Shared,
    Cooperative,
    /// A parameter, or a field of one.
    Argument(String),
    Buffer(String),
}

impl Guesses {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Block => "block",
            Self::Grid => "grid",
            Self::Cluster => "cluster",
            Self::Shared => "shared",
            Self::Cooperative => "cooperative",
            Self::Argument(name) | Self::Buffer(name) => name,
        })
    }
}
