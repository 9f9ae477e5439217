//! The file that a bundle is, and the code in it. `runner::bundle` adds the run.
//!
//! A bundle may be a stranger's. It is never unpacked, no name in it is taken for a path on this
//! machine, and nothing in it is compressed, so its size bounds what reading it costs.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file;
use crate::error::{Error, Result};
use crate::ptx::Source;
use crate::versions;

pub const FORMAT: u32 = 1;
pub const MOST_BYTES: u64 = 256 << 20;
const FIRST_KEY: &[u8] = b"\"ptxray_bundle\"";
const HEAD_BYTES: u64 = 64;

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
    pub name: PathBuf,
    pub text: String,
}

/// Goes by the first bytes. What cannot be read twice, such as a pipe, is never one.
pub fn is_bundle(path: &Path) -> bool {
    let mut head = Vec::new();
    let mut read = || File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head);
    let is_file = path != file::STANDARD_INPUT && path.is_file() && !path.starts_with("/dev");
    is_file
        && read().is_ok()
        && (head.trim_ascii_start().strip_prefix(b"{"))
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(FIRST_KEY))
}

/// The keys of the bundle that `T` has.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let name = file::name_of(path);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| file::cannot_read(&name, cause))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(file::cannot_read(&name, too_large()));
    }
    let damaged = |cause| Error::new(format!("the bundle {name} is damaged: {cause}"));
    let Header { ptxray_bundle: format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    versions::check(&name, "a bundle", format, FORMAT)?;
    serde_json::from_slice(&bytes).map_err(damaged)
}

pub fn too_large() -> String {
    format!("a bundle holds at most {} MiB", MOST_BYTES >> 20)
}

impl Code {
    pub fn read(path: &Path) -> Result<Self> {
        read(path).map(|OnlyCode { code }| code)
    }
}

/// At least one. The bundle stands for their folder, so that their sources are looked for in it.
pub(super) fn modules(path: &Path) -> Result<Vec<Source>> {
    let source = |Module { name, first_line, ptx }| {
        let mut source = Source::new(name, ptx).starting_at_line(first_line);
        source.folder = Some(path.to_owned());
        source
    };
    match Code::read(path)?.modules {
        none if none.is_empty() => Err(Error::new(format!("{} holds no PTX", path.display()))),
        modules => Ok(modules.into_iter().map(source).collect()),
    }
}
