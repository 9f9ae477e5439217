//! The file that a bundle is, and the code in it. `runner::bundle` adds the run.
//!
//! A bundle may be a stranger's. It is never unpacked, no name in it is taken for a path on this
//! machine, and nothing in it is compressed, so its size bounds what reading it costs.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use super::file;
use crate::error::{Error, Result};
use crate::ptx::{Home, Source};
use crate::{files, versions};

pub const FORMAT: u32 = 1;
pub const MOST_BYTES: u64 = 256 << 20;
const FIRST_KEY: &str = "\"ptxray_bundle\"";

#[derive(Deserialize)]
struct Header {
    ptxray_bundle: u32,
}

#[derive(Deserialize)]
struct OnlyCode {
    code: Code,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Code {
    /// In the order in which they link.
    pub modules: Vec<Module>,
    /// By the path that the PTX records.
    pub sources: IndexMap<String, SourceText>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Module {
    pub name: String,
    pub first_line: u32,
    pub ptx: String,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceText {
    /// What reports call it.
    #[serde(serialize_with = "as_shown")]
    pub name: PathBuf,
    pub text: String,
}

/// JSON cannot hold every path, and this one is never opened.
fn as_shown<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Goes by the first bytes. What cannot be read twice, such as a pipe, is never one.
pub fn is_bundle(path: &Path) -> bool {
    file::can_be_read_twice(path) && file::head_of(path).is_ok_and(|head| starts_one(&head))
}

pub(super) fn starts_one(head: &[u8]) -> bool {
    (files::decode(head).trim_start().strip_prefix('{'))
        .is_some_and(|rest| rest.trim_start().starts_with(FIRST_KEY))
}

/// The keys of the bundle that `T` has.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let name = file::name_of(path);
    let bytes = files::read(path, MOST_BYTES).map_err(|cause| file::cannot_read(&name, cause))?;
    let text = files::decode(&bytes);
    let damaged = |cause| Error::new(format!("the bundle {name} is damaged: {cause}"));
    let Header { ptxray_bundle: format } = serde_json::from_str(&text).map_err(damaged)?;
    versions::check(&name, "a bundle", format, FORMAT)?;
    serde_json::from_str(&text).map_err(damaged)
}

impl Code {
    pub fn read(path: &Path) -> Result<Self> {
        read(path).map(|OnlyCode { code }| code)
    }
}

/// At least one.
pub(super) fn modules(path: &Path) -> Result<Vec<Source>> {
    let source = |Module { name, first_line, ptx }| {
        let mut source = Source::new(name, ptx).starting_at_line(first_line);
        source.home = Home::Bundle(path.to_owned());
        source
    };
    match Code::read(path)?.modules {
        none if none.is_empty() => Err(Error::new(format!("{} holds no PTX", path.display()))),
        modules => Ok(modules.into_iter().map(source).collect()),
    }
}
