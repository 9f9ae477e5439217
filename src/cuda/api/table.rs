//! From the name of an export to the function that answers it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::arguments::{Argument, Arguments, Handler, Shape};
use super::work::Work;
use super::{Call, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Driver,
    Runtime12,
    Runtime13,
}

impl Library {
    pub const ALL: [Self; 3] = [Self::Driver, Self::Runtime12, Self::Runtime13];

    /// By its major version, as our own tables spell it.
    pub(super) fn runtime(major: &str) -> Self {
        match major {
            "12" => Self::Runtime12,
            "13" => Self::Runtime13,
            _ => unreachable!("no stand-in is runtime {major}"),
        }
    }

    pub fn soname(self) -> &'static str {
        match self {
            Self::Driver => "libcuda.so.1",
            Self::Runtime12 => "libcudart.so.12",
            Self::Runtime13 => "libcudart.so.13",
        }
    }
}

/// Which variant of a function the program called.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub library: Library,
    /// Whether stream 0 is the thread's own, and not the legacy stream.
    pub is_per_thread: bool,
}

impl Symbol {
    /// Takes `cudaMemcpy_ptds@libcudart.so.12`, and gives `cudaMemcpy` too.
    pub fn parse(spelling: &str) -> Option<(&str, Self)> {
        let (name, soname) = spelling.split_once('@')?;
        let library = Library::ALL.into_iter().find(|library| library.soname() == soname)?;
        let stem = name.strip_suffix("_ptds").or(name.strip_suffix("_ptsz"));
        Some((stem.unwrap_or(name), Self { library, is_per_thread: stem.is_some() }))
    }
}

/// What must hold before a call. The runtime sees to it, and the driver only checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    Initialisation,
    /// No kernel has failed. The call's handles tell the driver their context.
    Health,
    /// The thread has a current context, too.
    #[default]
    Context,
}

/// What a function returns in place of an error code.
pub struct Value(pub u64);

pub trait Reply {
    fn word(self) -> u64;
}

impl Reply for () {
    fn word(self) -> u64 {
        0
    }
}

impl Reply for Value {
    fn word(self) -> u64 {
        self.0
    }
}

type Run = dyn Fn(&mut Call, &mut Arguments) -> Result<u64> + Send + Sync;

#[derive(Clone)]
pub struct Entry {
    pub name: &'static str,
    /// Where the two runtimes give one name different parameters.
    pub only_in: Option<Library>,
    pub(super) needs: Needs,
    pub(super) is_short: bool,
    describe: fn(bool, &mut Vec<Shape>),
    run: Arc<Run>,
}

impl Entry {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test holds it against the headers"))]
    pub fn parameters(&self) -> Vec<Shape> {
        let mut shapes = Vec::new();
        (self.describe)(self.is_short, &mut shapes);
        shapes
    }

    /// As programs spell it, without a version such as `_v2`.
    pub fn plain_name(&self) -> &'static str {
        self.name.split_once("_v").map_or(self.name, |(stem, _)| stem)
    }

    pub(super) fn run(&self, call: &mut Call, arguments: &mut Arguments) -> Result<u64> {
        (self.run)(call, arguments)
    }
}

#[derive(Default)]
pub struct Table {
    entries: IndexMap<&'static str, Vec<Entry>>,
    /// That of the calls that are added next.
    pub needs: Needs,
}

pub struct Added<'a>(&'a mut Table, Entry);

impl Added<'_> {
    /// More names for the function, which lack its `Option` parameters.
    pub fn short(self, names: &'static str) {
        self.0.insert(names, &Entry { is_short: true, ..self.1 });
    }
}

impl Table {
    pub fn of(families: &[fn(&mut Self)]) -> Self {
        let mut table = Self::default();
        for declare in families {
            table.needs = Needs::default();
            declare(&mut table);
        }
        table
    }

    /// Spaces part the names. One that ends in `@12` or `@13` is only in that runtime.
    pub fn add<A: Argument, R: Reply>(
        &mut self,
        names: &'static str,
        handler: impl Handler<A, Result<R>>,
    ) -> Added<'_> {
        let run = move |call: &mut Call, arguments: &mut Arguments| {
            handler.apply(call, A::take(arguments)?).map(R::word)
        };
        self.add_erased(names, A::describe, Arc::new(run))
    }

    /// For calls whose middle arguments describe work, and whose others say where it goes.
    pub fn add_work<Before: Argument + 'static, A: Argument, After: Argument + 'static>(
        &mut self,
        names: &'static str,
        decode: impl Handler<A, Result<Work>>,
        deliver: fn(&mut Call, Before, Work, After) -> Result,
    ) -> Added<'_> {
        let run = move |call: &mut Call, arguments: &mut Arguments| {
            let (before, described, after) = Argument::take(arguments)?;
            let work = decode.apply(call, described)?;
            deliver(call, before, work, after).map(Reply::word)
        };
        self.add_erased(names, <(Before, A, After)>::describe, Arc::new(run))
    }

    fn add_erased(
        &mut self,
        names: &'static str,
        describe: fn(bool, &mut Vec<Shape>),
        run: Arc<Run>,
    ) -> Added<'_> {
        let entry =
            Entry { name: "", only_in: None, needs: self.needs, is_short: false, describe, run };
        self.insert(names, &entry);
        Added(self, entry)
    }

    fn insert(&mut self, names: &'static str, entry: &Entry) {
        for name in names.split_whitespace() {
            let (name, only_in) = match name.split_once('@') {
                Some((name, major)) => (name, Some(Library::runtime(major))),
                None => (name, None),
            };
            self.entries.entry(name).or_default().push(Entry { name, only_in, ..entry.clone() });
        }
    }

    pub fn find(&self, name: &str, library: Library) -> Option<&Entry> {
        let mut entries = self.entries.get(name)?.iter();
        entries.find(|entry| entry.only_in.is_none_or(|only| only == library))
    }

    #[cfg(test)]
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flatten()
    }
}
