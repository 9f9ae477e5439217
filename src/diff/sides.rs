//! One value for each of the two builds.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Optimised,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Sides<T> {
    pub optimised: T,
    pub debug: T,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Optimised, Self::Debug];

    pub fn other(self) -> Self {
        match self {
            Self::Optimised => Self::Debug,
            Self::Debug => Self::Optimised,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Optimised => "optimised",
            Self::Debug => "debug",
        })
    }
}

impl<T> Sides<T> {
    pub fn from_fn(mut value: impl FnMut(Side) -> T) -> Self {
        Self { optimised: value(Side::Optimised), debug: value(Side::Debug) }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides { optimised: change(self.optimised), debug: change(self.debug) }
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides { optimised: &self.optimised, debug: &self.debug }
    }

    pub fn differ(&self) -> bool
    where
        T: PartialEq,
    {
        self.optimised != self.debug
    }
}

impl<T, E> Sides<Result<T, E>> {
    pub fn transpose(self) -> Result<Sides<T>, E> {
        Ok(Sides { optimised: self.optimised?, debug: self.debug? })
    }
}

impl<T> IntoIterator for Sides<T> {
    type Item = T;
    type IntoIter = std::array::IntoIter<T, 2>;

    fn into_iter(self) -> Self::IntoIter {
        [self.optimised, self.debug].into_iter()
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Optimised => &self.optimised,
            Side::Debug => &self.debug,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Optimised => &mut self.optimised,
            Side::Debug => &mut self.debug,
        }
    }
}
