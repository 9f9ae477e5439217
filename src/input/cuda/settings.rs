//! What the user can say about a build. None of it reaches a command line as free text, since
//! nvcc passes its arguments through a shell.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::arch::Arch;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default, Hash)]
pub struct Settings {
    pub build: Build,
    /// The nearest target that the compiler has is taken.
    pub arch: Option<Arch>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<Define>,
    pub standard: Option<Standard>,
    /// The kernels that will be launched. A name such as `reduce<32>` instantiates its template.
    pub kernels: Vec<String>,
    /// An nvcc or a clang, in place of the search for one.
    pub compiler: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Build {
    /// `-O3 -lineinfo`.
    #[default]
    Optimised,
    /// `-G`.
    Debug,
}

/// `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`, as `-D` takes them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Define {
    name: String,
    value: String,
}

/// The `NN` of `c++NN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Standard(u8);

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Optimised => "-O3",
            Self::Debug => "-G",
        })
    }
}

impl Define {
    pub(super) fn directive(&self) -> String {
        format!("#define {} {}\n", self.name, self.value)
    }
}

impl FromStr for Define {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        let identifier = name.split('(').next().unwrap_or_default();
        if !super::outline::is_identifier(identifier) {
            return Err(Error::new(format!("`{identifier}` cannot name a macro")));
        }
        if text.contains(['\n', '\r']) || text.trim_end().ends_with('\\') {
            return Err(Error::new("a macro's definition must be one line"));
        }
        Ok(Self { name: name.to_owned(), value: value.to_owned() })
    }
}

impl FromStr for Standard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let year = text.strip_prefix("c++").and_then(|year| year.parse().ok());
        year.filter(|year| matches!(year, 11 | 14 | 17 | 20 | 23))
            .map(Self)
            .ok_or_else(|| Error::new("expected c++11, c++14, c++17, c++20 or c++23"))
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c++{}", self.0)
    }
}
